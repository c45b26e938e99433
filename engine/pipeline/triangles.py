"""The triangles that a thread has found in its tile and has yet to draw."""

from typing import Any, TypeAlias

from engine.pipeline.layouts import LANES, LIST_HEADER, LISTED_QUADS, LISTED_TRIANGLES, TRIANGLE
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.records import Record
from hlsl.ir.types import BUFFER, U32, Signature, Type, uniform

_Key: TypeAlias = str | tuple[str, int]
_FIELDS: Any = TRIANGLE.fields
_TYPES = {type.dtype: type for type in Type}

_TABLE_SIZE = TRIANGLE.itemsize * LISTED_TRIANGLES
_QUADS_SIZE = 4 * LISTED_QUADS
LIST_SIZE = _TABLE_SIZE + _QUADS_SIZE + LIST_HEADER.itemsize
FRAGMENT_STAGE = Signature(uniform(BUFFER, U32))  # A list, and the slot of the triangle to draw.


class TriangleList:
    """They are in the order that they are drawn in, and have all of the header in common. The
    table has a row for each number of a TRIANGLE, so that a wave can set up many at once."""

    def __init__(self, buffer: Value, *, mutable: bool) -> None:
        self.b = b = buffer.builder
        self.bytes, self.mutable = b.window(buffer, 0, LIST_SIZE), mutable
        self.table = b.window(self.bytes, 0, _TABLE_SIZE)
        self.quads = b.window(self.bytes, _TABLE_SIZE, _QUADS_SIZE)
        header = b.window(self.bytes, _TABLE_SIZE + _QUADS_SIZE, LIST_HEADER.itemsize)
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


class Triangles:
    """One in each lane, from a slot on."""

    def __init__(self, listed: TriangleList, first: Value) -> None:
        self._b = b = listed.b
        spare = LISTED_TRIANGLES - LANES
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
    return buffer, b.confine(buffer, offset, size, sharing=4)


def _row(key: _Key) -> tuple[Type, int]:
    name, index = (key, 0) if isinstance(key, str) else key
    dtype, at = _FIELDS[name][:2]
    type = _TYPES[dtype.base]
    return type, (at + index * type.size) * LISTED_TRIANGLES
