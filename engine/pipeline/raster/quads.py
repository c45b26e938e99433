"""Fills waves with the 2×2 quads of several triangles, since a small one would leave most of a
wave of its own idle. The quads that they touch are queued in order, and each four make a wave."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_

import numpy as np

from engine.pipeline.layouts import (
    LANES,
    LISTED_QUADS,
    TILE_HEIGHT,
    TILE_WIDTH,
    BoundDraw,
    unpacked,
)
from engine.pipeline.raster.triangles import Triangle, TriangleList
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.ops import tile_position
from hlsl.ir.types import BUFFER, I32, U32, Signature, uniform

QUAD_STAGE = Signature(uniform(BUFFER, U32))  # A list, and how many quads it has.

# A queued quad is four bytes: its x in the tile, the pixels that it touches, its y, and its
# triangle's slot. So 0 is a quad that draws nothing, and that lies in this thread's tile.
_PLACE, _TOUCHED_SHIFT, _SLOT_SHIFT = 0x00FF00FF, 8, 24

_BLOCK = 4  # The side of the square of pixels that is tested at once.
_IN_BLOCK = [y << 16 | x for x, y in map(tile_position, range(LANES))]
_ROOM = LISTED_QUADS - TILE_WIDTH * TILE_HEIGHT // 4 - LANES  # Then any triangle still fits.


def _row(b: Builder, numbers: Sequence[int]) -> Value:
    return b.load_row(U32, b.table(np.array(numbers, np.uint32).tobytes()), 0)


class QuadQueue:
    def __init__(self, bound: BoundDraw, listed: TriangleList) -> None:
        self._b, self._bound, self._listed = bound.b, bound, listed
        self._length = bound.b.variable(U32, uniform=True)

    @property
    def has_room(self) -> Value:
        return self._length.get() <= _ROOM

    def add(self, triangle: Triangle, slot: Value) -> None:
        b, start = self._b, triangle["start"]
        step, origin = block_step(self._bound), self._listed.header["low"]
        low, high = (triangle[end] - origin for end in ("low", "high"))
        edges = [[triangle[name, edge] for name in ("right", "down", "first")] for edge in range(3)]
        block = b.variable(U32, start, uniform=True)
        with b.loop() as done:
            pixel = block.get() + _row(b, _IN_BLOCK)
            x, y = unpacked(pixel)
            # Each margin is negative in a pixel that is out.
            both = high - pixel | pixel - low
            margins = [right * x + down * y + first for right, down, first in edges]
            margin = reduce(or_, margins, (both | both << 16).bitcast(I32))
            self._add_block(block.get() + (slot << _SLOT_SHIFT), b.ballot(margin >= 0))
            beside, below = (
                block.get() + step,
                (block.get() & ~0xFFFF | start & 0xFFFF) + (step << 16),
            )
            block.set(b.select(beside & 0xFFFF > high & 0xFFFF, below, beside))
            b.exit(done, block.get() > high)

    def _add_block(self, first: Value, touched: Value) -> None:
        """Without a branch: a quad that touches no pixel is overwritten by the next."""
        end = self._length.get()
        for lane in range(0, LANES, 4):
            own = touched << _TOUCHED_SHIFT >> lane & 15 << _TOUCHED_SHIFT
            self._b.store(self._listed.quads, end % LISTED_QUADS * 4, first + _IN_BLOCK[lane] + own)
            end += own.ne(0).to(U32)
        self._length.set(end)

    def draw(self) -> None:
        b, listed, length = self._b, self._listed, self._length.get()
        with b.if_(length.ne(0)):
            b.store_row(listed.quads, length * 4, b.constant(U32, 0))
            b.call(self._bound.program["quad_stage"], QUAD_STAGE, listed.bytes, length)
            self._length.set(0)


def block_step(bound: BoundDraw) -> Value:
    return bound.b.max(bound.batch["spacing"], _BLOCK)


def first_block(bound: BoundDraw, low: Value) -> Value:
    """Along one axis. It may start at any quad, unless only some waves are to be drawn."""
    step = block_step(bound).bitcast(I32)
    return low + (step - _BLOCK) & -bound.b.select(step > _BLOCK, step, 2)


class QuadWave:
    """The next four quads of the queue."""

    def __init__(self, listed: TriangleList, drawn: Variable) -> None:
        b, self._drawn, self._first = listed.b, drawn, drawn.get()
        offsets = b.confine(listed.quads, self._first * 4 + b.lane(), 4)
        quad = b.load(U32, listed.quads, offsets)
        self._place = quad & _PLACE
        self.triangle = Triangle(listed, quad >> _SLOT_SHIFT)
        self.pixel = unpacked(self._place + listed.header["low"] + _row(b, _IN_BLOCK[:4] * 4))
        own_bits = _row(b, [1 << _TOUCHED_SHIFT + lane % 4 for lane in range(LANES)])
        self.touched = (quad & own_bits).eq(own_bits)

    def take(self, samples: Value) -> Value:
        """Given the samples that each lane covers, as bits, returns the lanes to draw now. A quad
        that covers one of an earlier quad's must wait for its result, and so must the rest."""
        b, own = samples.builder, samples.bitcast(I32)
        # Under an equal place, what is left of `own` is the samples that the other lane lacks.
        key = ((self._place << 24 | self._place) & ~0xFFFF).bitcast(I32) | own
        lane = b.lane().bitcast(I32)
        clashes = (
            ((key ^ b.swizzle(key, flip=flip)) & (own | ~0xFFFF) < own) & (lane ^ flip < lane)
            for flip in (4, 8, 12)
        )
        quads = b.first_lane(reduce(or_, clashes)) // 4
        self._drawn.set(self._first + quads)
        return lane < (quads * 4).bitcast(I32)


@contextmanager
def every_other_corner(listed: TriangleList, quads: Value) -> Iterator[list[Value]]:
    """The top left pixels of half of the quads. The rest mostly lie beside those."""
    b = listed.b
    with b.for_range(0, quads * 4, 8) as offset:
        yield unpacked((b.load(U32, listed.quads, offset) & _PLACE) + listed.header["low"])


@contextmanager
def each_wave(listed: TriangleList, quads: Value) -> Iterator[QuadWave]:
    """Each must be told what to `take`."""
    b = listed.b
    drawn = b.variable(U32, uniform=True)
    with b.loop() as done:
        b.exit(done, drawn.get() >= quads)
        yield QuadWave(listed, drawn)
