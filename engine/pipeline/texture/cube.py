"""Cube maps: choosing a face, and filtering across its edges (specification, 7.18.12)."""

from collections.abc import Sequence
from functools import cache, reduce
from operator import add, or_

import numpy as np

from engine.pipeline.texture.addressing import Span
from engine.pipeline.texture.image import Texel
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL, F32, I32, U32

FACES = 6

# For each face, the directions of its centre, of rising s, and of rising t.
_AXES = np.array(
    [
        [(1, 0, 0), (0, 0, -1), (0, -1, 0)],
        [(-1, 0, 0), (0, 0, 1), (0, -1, 0)],
        [(0, 1, 0), (1, 0, 0), (0, 0, 1)],
        [(0, -1, 0), (1, 0, 0), (0, 0, -1)],
        [(0, 0, 1), (1, 0, 0), (0, -1, 0)],
        [(0, 0, -1), (-1, 0, 0), (0, -1, 0)],
    ]
)

# An entry of the edge table is the next face, and these flags.
_ON_FAR_SIDE, _ALONG_X, _REVERSED = 8, 16, 32


class Face:
    """The one that a direction points at. In a tie, z wins over y, and y over x."""

    def __init__(self, direction: Sequence[Value]) -> None:
        self.b = b = direction[0].builder
        x, y, z = (abs(each) for each in direction)
        self._is_z = (z >= x) & (z >= y)
        self._is_y = y >= x
        self._negative = self._choose(*direction) < 0
        index = self._choose(*(b.constant(I32, first) for first in (0, 2, 4)))
        self.index = b.select(self._negative, index + 1, index)
        major, s, t = self._project(direction)
        self._scale = 0.5 / major
        self._centred = [s * self._scale, t * self._scale]
        self.coordinates = [b.saturate(each + 0.5) for each in self._centred]

    def gradient(self, change: Sequence[Value]) -> list[Value]:
        """How the coordinates change when the direction does."""
        major, *minors = self._project(change)
        pairs = zip(minors, self._centred, strict=True)
        return [(minor - centred * (major + major)) * self._scale for minor, centred in pairs]

    def _choose(self, for_x: Value, for_y: Value, for_z: Value) -> Value:
        return self.b.select(self._is_z, for_z, self.b.select(self._is_y, for_y, for_x))

    def _project(self, vector: Sequence[Value]) -> tuple[Value, Value, Value]:
        x, y, z = vector
        signed_x, signed_y, signed_z = (self.b.select(self._negative, -v, v) for v in (x, y, z))
        major = self._choose(signed_x, signed_y, signed_z)
        return major, self._choose(-signed_z, x, signed_x), self._choose(-y, signed_z, -y)


@cache
def _edge_table() -> bytes:
    """For each face: what lies past its left, right, top and bottom."""
    entries = []
    for centre, s, t in _AXES:
        for across, along in ((-s, t), (s, t), (-t, s), (t, s)):
            face = int(np.argmax(_AXES[:, 0] @ across))
            side, way = _AXES[face, 1:] @ centre, _AXES[face, 1:] @ along
            flags = (side.sum() > 0) * _ON_FAR_SIDE + (way[0] != 0) * _ALONG_X
            entries.append(face + flags + (way.sum() < 0) * _REVERSED)
    return np.array(entries, "<i4").tobytes()


def cross_edges(across: Span, down: Span, face: Value, size: Value) -> list[Texel]:
    """The four taps, with each that is outside its face moved to the next one. `layer` is the
    face, and `outside` marks a corner, where no texel exists."""
    b = face.builder
    pairs = [(i, j) for j in (0, 1) for i in (0, 1)]
    slots = [
        [
            b.variable(v.type, v)
            for v in (across.indices[i], down.indices[j], face, b.constant(BOOL, False))
        ]
        for i, j in pairs
    ]
    with b.if_(reduce(or_, across.outside + down.outside)):
        past_x, past_y = (
            b.load(
                I32,
                b.table(_edge_table()),
                (face * 4 + edge + span.outside[1].to(I32)).bitcast(U32) * 4,
            )
            for edge, span in ((0, across), (2, down))
        )
        for (i, j), slot in zip(pairs, slots, strict=True):
            out_x, out_y = across.outside[i], down.outside[j]
            along = b.select(out_x, down.indices[j], across.indices[i])
            moved = (*_on_next_face(b.select(out_x, past_x, past_y), along, size), out_x & out_y)
            for variable, value in zip(slot, moved, strict=True):
                variable.set(b.select(out_x | out_y, value, variable.get()))
    return [Texel(*(variable.get() for variable in slot)) for slot in slots]


def _on_next_face(entry: Value, along: Value, size: Value) -> tuple[Value, Value, Value]:
    b = entry.builder
    side = b.select((entry & _ON_FAR_SIDE).ne(0), size - 1, 0)
    along = b.select((entry & _REVERSED).ne(0), size - 1 - along, along)
    along_x = (entry & _ALONG_X).ne(0)
    return b.select(along_x, along, side), b.select(along_x, side, along), entry & 7


def fill_corners(corners: Sequence[Value], colors: Sequence[Sequence[Value]]) -> list[list[Value]]:
    """A tap at a corner takes the mean of the other three."""
    b = corners[0].builder
    filled = [[b.variable(F32, value) for value in color] for color in colors]
    with b.if_(b.any(reduce(or_, corners))):
        for channel in zip(*filled, strict=True):
            taps = [(corner, x, x.get()) for corner, x in zip(corners, channel, strict=True)]
            mean = reduce(add, (b.select(corner, 0, value) for corner, _, value in taps)) / 3
            for corner, variable, value in taps:
                variable.set(b.select(corner, mean, value))
    return [[variable.get() for variable in color] for color in filled]
