"""How threads share out the tiles of a pass, and the clears that are done a tile at a time.

A clear of its own would write a whole target to main memory, only for the pass to fetch it back.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from engine.capture.commands import Rect
from engine.formats.storage import MipLayout
from engine.pipeline import handles
from engine.pipeline.layouts import LANES, ROW, TILE_HEIGHT, TILE_WIDTH
from engine.pipeline.packing import Records
from engine.pipeline.rects import area, tiles_of
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Value
from hlsl.ir.records import Record, record_type
from hlsl.ir.types import U32

_STRIPS = 4  # The last tiles are cut into so many, so that the threads finish together.
_STRIP_HEIGHT = TILE_HEIGHT // _STRIPS

_ORDER = record_type(
    next=U32,  # Threads claim their turns from this.
    turns=U32,
    whole=U32,  # So many turns take a tile each. The rest take a strip.
    by_columns=U32,  # Tiles are taken down each column, and not along each row.
    in_line=U32,
    low=(U32, 2),  # The first and last pixels to draw.
    high=(U32, 2),
    clears=U32,
)
_CLEAR = record_type(
    row=(U32, LANES),  # The texel, repeated.
    buffer=U32,
    offset=U32,
    end=U32,
    texel_bytes=U32,
    row_pitch=U32,
    sample_pitch=U32,
)


class TileClear(NamedTuple):
    """Of every layer and sample of a plane that has the framebuffer's size."""

    buffer: int
    level: MipLayout
    texel: bytes


def can_clear_in_tiles(level: MipLayout) -> bool:
    return level.row_pitch % ROW == 0 and ROW % level.texel_bytes == 0


def pack_order(pixels: Rect, threads: int, clears: int = 0, *, may_cut: bool = False) -> Records:
    """On one thread, turn n takes the nth of the tiles that hold these pixels, by rows."""
    tiles = tiles_of(pixels)
    count, across = area(tiles), tiles.right - tiles.left
    # Threads that draw side by side would prefetch each other's cache lines.
    by_columns = threads > 1
    cut = min(count, 2 * threads) if by_columns and may_cut else 0
    in_line = count // across if by_columns else across
    corners = (pixels.left, pixels.top), (pixels.right - 1, pixels.bottom - 1)
    turns = count + cut * (_STRIPS - 1)
    return np.array([(0, turns, count - cut, by_columns, in_line, *corners, clears)], _ORDER)


def pack_clears(clears: Sequence[TileClear]) -> Records:
    rows = [
        (
            np.frombuffer(texel * (ROW // len(texel)), np.uint32),
            *(buffer, level.offset, level.end, len(texel), level.row_pitch, level.sample_pitch),
        )
        for buffer, level, texel in clears
    ]
    return np.array(rows, _CLEAR)


@contextmanager
def each_tile(b: Builder) -> Iterator[tuple[Value, Value]]:
    """Yields the first and last pixels, as x | y << 16, of each part that this thread draws."""
    order = Record(_ORDER, b.buffer(handles.TILE_ORDER))
    with b.loop() as done:
        turn = order.claim("next")
        b.exit(done, turn >= order["turns"])
        is_whole, strip = turn < order["whole"], turn - order["whole"]
        index = b.select(is_whole, turn, order["whole"] + strip // _STRIPS)
        line, along = index // order["in_line"], index % order["in_line"]
        by_columns = order["by_columns"].ne(0)
        left = (order["low", 0] // TILE_WIDTH + b.select(by_columns, line, along)) * TILE_WIDTH
        top = (order["low", 1] // TILE_HEIGHT + b.select(by_columns, along, line)) * TILE_HEIGHT
        top = b.select(is_whole, top, top + strip % _STRIPS * _STRIP_HEIGHT)
        height = b.select(is_whole, b.constant(U32, TILE_HEIGHT), _STRIP_HEIGHT)
        right = b.min(left + (TILE_WIDTH - 1), order["high", 0])
        bottom = b.min(top + height - 1, order["high", 1])
        left, top = b.max(left, order["low", 0]), b.max(top, order["low", 1])
        with b.if_(top <= bottom):
            with b.for_range(0, order["clears"]) as number:
                clear = Record(_CLEAR, b.buffer(handles.TILE_CLEARS), number)
                _clear(b, clear, left, top, right + 1, bottom + 1)
            yield top << 16 | left, bottom << 16 | right


def _clear(b: Builder, clear: Record, left: Value, top: Value, right: Value, bottom: Value) -> None:
    texels, buffer = b.load_row(U32, clear.bytes, 0), b.buffer(clear["buffer"])
    size, pitch = clear["texel_bytes"], clear["row_pitch"]
    first, length, height = top * pitch + left * size, (right - left) * size, (bottom - top) * pitch
    with (
        b.for_range(clear["offset"] + first, clear["end"], clear["sample_pitch"]) as sample,
        b.for_range(sample, sample + height, pitch) as row,
        b.for_range(row, row + length, ROW) as offset,
    ):
        b.store_row(buffer, offset, texels)
