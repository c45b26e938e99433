"""FXC's reflection data: the names of resources, and the members of constant buffers."""

import struct
from collections.abc import Iterator
from math import ceil

from hlsl.bytecode.bindings import Register
from hlsl.bytecode.container import string_at, table_at
from hlsl.bytecode.writer.constants import MAX_MEMBERS, ROW_BYTES, Member, UnnamedLayout, checked
from hlsl.reflection import RegisterClass

_CLASSES = {0: RegisterClass.CBV, 3: RegisterClass.SAMPLER} | dict.fromkeys(
    (1, 2, 5, 7), RegisterClass.SRV
)
_SCALARS = {1: "uint", 2: "int", 3: "float", 19: "uint"}  # A bool is any 32 bits.
_SCALARS |= {52: "float", 53: "float", 54: "float", 55: "int", 56: "int", 57: "uint"}
_ROW_MAJOR, _COLUMN_MAJOR, _STRUCTURE = 2, 3, 5
_MAX_DEPTH = 16


class Reflection:
    """A shader may have been stripped of its RDEF part, and then has none of this."""

    def __init__(self, data: bytes | None) -> None:
        self.names: dict[Register, str] = {}
        self.registers: dict[str, Register] = {}
        self._data = data or b""
        self._buffers: dict[str, tuple[int, int]] = {}
        self._model = (0, 0)
        self._types_read = 0
        if data:
            buffers, buffers_at, bindings, bindings_at, *model = struct.unpack_from("<4I2B", data)
            self._model = (model[1], model[0])
            self._read_bindings(bindings, bindings_at)
            for name, count, start in table_at(data, buffers_at, buffers, "<3I12x"):
                self._buffers[string_at(data, name)] = count, start

    def members(self, buffer: str) -> list[Member]:
        count, start = self._buffers.get(buffer, (0, 0))
        self._types_read = 0
        rows = table_at(self._data, start, count, "<2I8xI4x" + "16x" * (self._model >= (5, 0)))
        return checked(
            member
            for name, offset, kind in rows
            for member in self._flatten(string_at(self._data, name), offset, kind, 0)
        )

    def _read_bindings(self, count: int, start: int) -> None:
        has_spaces = self._model >= (5, 1)
        layout = "<2I12x2I4x" + "I4x" * has_spaces
        for name, kind, register, size, *space in table_at(self._data, start, count, layout):
            register_class = _CLASSES.get(kind, RegisterClass.UAV)
            text = string_at(self._data, name)
            array, _, index = text.rstrip("]").partition("[")  # An element may be listed alone.
            first = register - int(index) if index.isdecimal() else register
            self.registers.setdefault(array, Register(register_class, first, sum(space)))
            if has_spaces or size == 1:
                self.names[Register(register_class, register, sum(space))] = text
                continue
            for element in range(min(size, 128)):  # Each is declared on its own.
                self.names[Register(register_class, register + element, 0)] = f"{text}_{element}"

    def _flatten(self, name: str, offset: int, kind: int, depth: int) -> Iterator[Member]:
        shape, scalar, rows, columns, count, fields, fields_at = struct.unpack_from(
            "<6HI", self._data, kind
        )
        self._types_read += 1
        if depth > _MAX_DEPTH or self._types_read > 4 * MAX_MEMBERS:
            raise UnnamedLayout
        if shape != _STRUCTURE:
            if scalar not in _SCALARS:
                raise UnnamedLayout
            rows = rows if shape in (_ROW_MAJOR, _COLUMN_MAJOR) else 0
            yield Member(name, offset, _SCALARS[scalar], columns, rows, shape == _ROW_MAJOR, count)
            return
        inner = checked(
            member
            for field, field_kind, place in table_at(self._data, fields_at, fields, "<3I")
            for member in self._flatten(string_at(self._data, field), place, field_kind, depth + 1)
        )
        if not inner:
            raise UnnamedLayout
        stride = ROW_BYTES * ceil(max(member.offset + member.size for member in inner) / ROW_BYTES)
        for element in range(max(count, 1)):
            prefix, start = f"{name}_{element}" if count else name, offset + element * stride
            for member in inner:
                yield member._replace(name=f"{prefix}_{member.name}", offset=start + member.offset)
