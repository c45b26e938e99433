"""Structures that Python packs and the IR reads, described once by a NumPy dtype."""

from typing import Any

import numpy as np

from hlsl.ir.nodes import Operand, Value
from hlsl.ir.types import U32, Type

_TYPES = {type.dtype: type for type in Type}


def record_type(**fields: Type | tuple[Type, int]) -> np.dtype[Any]:
    """A field is a type, or a type and a count."""
    items = [
        (name, field.dtype) if isinstance(field, Type) else (name, field[0].dtype, (field[1],))
        for name, field in fields.items()
    ]
    return np.dtype(items, align=True)


def field_of(layout: np.dtype[Any], name: str) -> tuple[Type, int]:
    """Its type, or that of its elements, and its offset."""
    assert layout.fields
    dtype, at, *_ = layout.fields[name]
    return _TYPES[dtype.base], at


class Record:
    """The record at a uniform index in a buffer of them. One out of range faults the machine.

    `record["count"]` loads a field, and `record["planes", i]` an element of one.
    """

    def __init__(
        self, layout: np.dtype[Any], buffer: Value, index: Operand = 0, *, mutable: bool = False
    ) -> None:
        self._builder = b = buffer.builder
        self._layout = layout
        self._mutable = mutable
        self.bytes = b.window(buffer, b.value(index, U32) * layout.itemsize, layout.itemsize)

    def __getitem__(self, key: str | tuple[str, Operand]) -> Value:
        type, offset, at = self._locate(key)
        return self._builder.load(type, self.bytes, offset, at, invariant=not self._mutable)

    def __setitem__(self, key: str | tuple[str, Operand], value: Operand) -> None:
        type, offset, at = self._locate(key)
        self._builder.store(self.bytes, offset, self._builder.value(value, type), at)

    def claim(self, name: str, amount: Operand = 1) -> Value:
        """Adds to a counter that threads share, and returns what it held."""
        type, _, at = self._locate(name)
        return self._builder.fetch_add(self.bytes, at, self._builder.value(amount, type))

    def _locate(self, key: str | tuple[str, Operand]) -> tuple[Type, Value, int]:
        name, index = (key, 0) if isinstance(key, str) else key
        type, at = field_of(self._layout, name)
        return type, self._builder.value(index, U32) * type.size, at
