"""The triangles that a thread has found in its tile and has yet to draw."""

from itertools import accumulate
from typing import TypeAlias

from engine.pipeline import handles
from engine.pipeline.layouts import (
    CLUSTER,
    LIST_HEADER,
    LISTED_QUADS,
    LISTED_TRIANGLES,
    ROW,
    TRIANGLE,
)
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.records import Record, field_of
from hlsl.ir.types import BUFFER, U32, Signature, Type, uniform

_Key: TypeAlias = str | tuple[str, int]

_TABLE_SIZE = TRIANGLE.itemsize * LISTED_TRIANGLES
_SIZES = _TABLE_SIZE, 4 * LISTED_QUADS, 4 * ROW, LIST_HEADER.itemsize  # Of a list's four parts.
LIST_SIZE = sum(_SIZES)
TAKES_LIST = Signature(uniform(BUFFER))
FRAGMENT_STAGE = Signature(uniform(BUFFER, U32))  # A list, and the slot of the triangle to draw.


class TriangleList:
    """They are in the order that they are drawn in, and have all of the header in common. The
    table has a row for each number of a TRIANGLE, so that a wave can set up many at once."""

    def __init__(self, buffer: Value, *, mutable: bool) -> None:
        self.b = b = buffer.builder
        self.bytes, self.mutable = b.window(buffer, 0, LIST_SIZE), mutable
        places = zip(accumulate(_SIZES, initial=0), _SIZES, strict=False)
        self.table, self.quads, self.spans, header = (b.window(self.bytes, *at) for at in places)
        self.header = Record(LIST_HEADER, header, mutable=mutable)


class Triangle:
    """That in a slot of a list, read and written as a `Record` is. If the slot is not uniform, each
    quad has its own."""

    def __init__(self, listed: TriangleList, slot: Value) -> None:
        self._b, self._listed, self.shared = listed.b, listed, listed.header
        self._places = {
            size: record_at(listed.table, slot * size, _TABLE_SIZE - size * (LISTED_TRIANGLES - 1))
            for size in (4, 8)
        }

    def __getitem__(self, key: _Key) -> Value:
        type, at = _row(key)
        return self._b.load(type, *self._places[type.size], at, invariant=not self._listed.mutable)

    def __setitem__(self, key: _Key, value: Operand) -> None:
        type, at = _row(key)
        self._b.store(*self._places[type.size], self._b.value(value, type), at)

    def identity(self) -> tuple[Value, Value]:
        """Its instance, and its primitive within that."""
        b, size = self._b, CLUSTER.itemsize
        cluster = record_at(b.buffer(handles.CLUSTERS), self["cluster"] * size, size)
        instance, primitive, primitives = (
            b.load(U32, *cluster, field_of(CLUSTER, name)[1], invariant=True)
            for name in ("first_instance", "first_primitive", "primitives")
        )
        return instance + self["number"] // primitives, primitive + self["number"] % primitives


class Triangles:
    """One in each lane, from a slot on."""

    def __init__(self, listed: TriangleList, first: Value, lanes: int) -> None:
        self._b = b = listed.b
        spare = LISTED_TRIANGLES - lanes
        self._windows = {
            size: b.window(listed.table, first * size, _TABLE_SIZE - size * spare)
            for size in (4, 8)
        }

    def __getitem__(self, key: _Key) -> Value:
        type, at = _row(key)
        return self._b.load_row(type, self._windows[type.size], 0, at)

    def __setitem__(self, key: _Key, value: Operand) -> None:
        type, at = _row(key)
        self._b.store_row(self._windows[type.size], 0, self._b.value(value, type), at)


def record_at(buffer: Value, offset: Value, size: int) -> tuple[Value, Value]:
    """A buffer and an offset to load it by, unchecked. Quads may differ in the offset."""
    b = buffer.builder
    if offset.surely_uniform:
        return b.window(buffer, offset, size), b.constant(U32, 0)
    return buffer, b.confine(buffer, offset, size)


def _row(key: _Key) -> tuple[Type, int]:
    name, index = (key, 0) if isinstance(key, str) else key
    type, at = field_of(TRIANGLE, name)
    return type, (at + index * type.size) * LISTED_TRIANGLES
