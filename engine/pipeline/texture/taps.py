"""Finds and loads the texels that a filter takes from one mip.

Each lane's lie side by side, and are loaded as one block, except where a texture wraps or a cube's
faces meet. A wave that keeps away from the edges does not even apply the address modes.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from operator import or_
from typing import NamedTuple

from engine.capture.resources import AddressMode
from engine.pipeline.texture import addressing, cube
from engine.pipeline.texture.addressing import Position, Span
from engine.pipeline.texture.image import Mip, Texel, beyond
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL, I32, U32

Words = list[Value]  # Of one texel.


class Loaded(NamedTuple):
    texel: Texel
    offset: Value
    words: Words


def choices(axes: Sequence[Position] | Sequence[Span]) -> list[tuple[int, ...]]:
    """For each tap, which index it takes along each axis. They are in order of z, y and then x."""
    return [each[::-1] for each in product(*(range(len(axis.indices)) for axis in axes[::-1]))]


def load_taps(
    mip: Mip, positions: Sequence[Position], layer: Value, face: Value | None
) -> list[Loaded]:
    """With a face, the taps that leave it go on to the next one."""
    b, (first_word, *more_words) = mip.image.b, mip.word_types
    if len(positions[0].indices) == 1 or (first_word is not U32 and more_words):
        return _one_by_one(mip, positions, layer, face)
    blocks = _Blocks(mip, positions, layer if face is None else layer + face)
    slots = [
        [b.variable(type) for type in (I32, I32, I32, BOOL, U32, *mip.word_types)]
        for _ in choices(positions)
    ]

    def keep(taps: list[Loaded]) -> None:
        for slot, (texel, offset, words) in zip(slots, taps, strict=True):
            for variable, value in zip(slot, (*texel, offset, *words), strict=True):
                variable.set(value)

    # A derivative can show what the inactive lanes of a quad read.
    with b.if_(b.any(b.in_quad(blocks.meets_an_edge())) | mip.has_gaps()):
        may_part = face is not None or any(each.mode is AddressMode.WRAP for each in positions)
        keep(_one_by_one(mip, positions, layer, face) if may_part else blocks.at_edges())
    with b.else_():
        keep(blocks.within_edges())
    kept = ([variable.get() for variable in slot] for slot in slots)
    return [Loaded(Texel(*each[:4]), each[4], each[5:]) for each in kept]


def _one_by_one(
    mip: Mip, positions: Sequence[Position], layer: Value, face: Value | None
) -> list[Loaded]:
    spans = _addressed(mip, positions)
    if face is None:
        found = list(_texels(spans, layer))
    else:
        moved = cube.cross_edges(spans[0], spans[1], face, mip.size[0])
        found = [texel._replace(layer=texel.layer + layer) for texel in moved]
    offsets = [mip.offset(texel) for texel in found]
    mip.require(*offsets)
    return [Loaded(*each, mip.words(each[1])) for each in zip(found, offsets, strict=True)]


class _Blocks:
    """One has two rows, unless the texture has one dimension. It is two texels wide, or as many as
    fill a word. In a volume each lane has two."""

    def __init__(self, mip: Mip, positions: Sequence[Position], layer: Value) -> None:
        self._b, self._mip, self._positions, self._layer = mip.image.b, mip, positions, layer
        self._texel_bytes, self._rows = mip.image.about.block_bytes, min(len(positions), 2)
        self._extents = [max(4 // self._texel_bytes, 2), 2, 2][: len(positions)]

    def meets_an_edge(self) -> Value:
        axes = zip(self._positions, self._mip.size, self._extents, strict=False)
        limits = ((at, self._b.max(size - (extent - 1), 0)) for at, size, extent in axes)
        return reduce(or_, (beyond(at.indices[0], limit) for at, limit in limits))

    def within_edges(self) -> list[Loaded]:
        spans = [addressing.inside(*each.indices) for each in self._positions]
        return self._loaded(spans, [span.indices[0] for span in spans])

    def at_edges(self) -> list[Loaded]:
        """A block stays in the mip or, if that is too small for it, in the mip's padding."""
        b, spans = self._b, _addressed(self._mip, self._positions)
        self._mip.require(*map(self._mip.offset, _texels(spans, self._layer)))
        axes = zip(spans, self._mip.size, self._extents, strict=False)
        starts = [
            b.min(reduce(b.min, span.indices), b.max(size - extent, 0))
            for span, size, extent in axes
        ]
        return self._loaded(spans, starts)

    def _loaded(self, spans: Sequence[Span], starts: Sequence[Value]) -> list[Loaded]:
        found = list(_texels(spans, self._layer))
        words: list[Words] = []
        across, *down = (_within_block(*axis) for axis in zip(spans[:2], starts, strict=False))
        for texel in found[:: 2 * self._rows]:
            corner = texel._replace(x=starts[0], y=starts[1] if down else texel.y)
            rows = self._rows_from(self._mip.offset(corner))
            for row in (_chosen(rows, y) for y in down[0]) if down else rows:
                words += (self._texel_of(row, x) for x in across)
        pairs = zip(found, words, strict=True)
        return [Loaded(texel, self._mip.offset(texel), own) for texel, own in pairs]

    def _rows_from(self, offset: Value) -> list[Words]:
        mip, count = self._mip, self._extents[0] * self._texel_bytes // 4
        words = self._b.load_block(mip.image.bytes, offset, count, self._rows, mip.row_pitch)
        return [words[first : first + count] for first in range(0, len(words), count)]

    def _texel_of(self, row: Words, x: Value) -> Words:
        if len(row) > 1:
            return _chosen([row[: len(row) // 2], row[len(row) // 2 :]], x)
        return [(row[0] >> x * (8 * self._texel_bytes)).to(self._mip.word_types[0])]


def _within_block(span: Span, start: Value) -> list[Value]:
    if span.indices[0] is start:
        return [start.builder.constant(I32, step) for step in (0, 1)]
    return [index - start for index in span.indices]


def _chosen(pair: Sequence[Words], index: Value) -> Words:
    return [index.builder.select(index.eq(0), *each) for each in zip(*pair, strict=True)]


def _addressed(mip: Mip, positions: Sequence[Position]) -> list[Span]:
    return [addressing.addressed(*axis) for axis in zip(positions, mip.size, strict=False)]


def _texels(spans: Sequence[Span], layer: Value) -> Iterator[Texel]:
    rest = [addressing.inside(layer.builder.constant(I32, 0)), addressing.inside(layer)]
    spans = [*spans, *rest[len(spans) - 1 :]]
    for choice in choices(spans):
        x, y, z = (span.indices[i] for span, i in zip(spans, choice, strict=True))
        outside = (span.outside[i] for span, i in zip(spans, choice, strict=True))
        yield Texel(x, y, z, reduce(or_, outside))
