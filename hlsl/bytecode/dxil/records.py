"""Variables that keep their LLVM type, such as payloads, and the structures that they need.

Other memory is a flat array of scalars. These cannot be, as another shader or function sees them.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hlsl.bytecode.dxil import expressions as e
from hlsl.bytecode.dxil.annotations import Annotations, Field
from hlsl.bytecode.dxil.expressions import Binding, Expression
from hlsl.bytecode.dxil.types import Kind, Type
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer.expressions import LANES, type_name
from hlsl.bytecode.writer.resources import Memory
from hlsl.bytecode.writer.shader import ShaderText, free_name
from hlsl.classes import dataclass

START = Expression.constant(0, "int")

_TRIANGLE_ATTRIBUTES = "BuiltInTriangleIntersectionAttributes"
_LIKE_LANES = re.compile(r"[xyzw]{1,4}")  # The vectoriser would take such members for a vector's.


@dataclass(eq=False)
class Slot(Memory):
    """A variable, a parameter, or a member of a structure."""

    name: str
    kind: Type
    scalar: str  # Empty if it holds structures.
    row_major: bool = False


class Place(NamedTuple):
    """A slot, or an element of one."""

    text: str
    kind: Type
    memory: Slot
    position: Expression = START  # Within a numeric place, in the order of memory.

    @classmethod
    def of(cls, slot: Slot) -> "Place":
        return cls(slot.name, slot.kind, slot)

    @property
    def is_numeric(self) -> bool:
        """Whether `position` chooses among its scalars."""
        kind = self.kind
        return kind.kind in (Kind.SCALAR, Kind.VECTOR) or kind.is_matrix or _is_list(kind)

    def cell(self, position: Expression) -> Expression:
        """One scalar of a numeric place."""
        known = position.bits
        if known is not None and not 0 <= known < self.kind.scalars:
            raise BytecodeError("a pointer leads outside its array, vector or matrix")
        if self.kind.is_matrix:
            step = self._matrix_selector(position)
        elif _is_list(self.kind) or (known is None and self.kind.scalars > 1):
            step = f"[{position.text}]"
        else:
            step = f".{LANES[known or 0]}" if self.kind.scalars > 1 else ""
        return Expression(self.text + step, self.memory.scalar)

    def _matrix_selector(self, position: Expression) -> str:
        rows, columns = _matrix_size(self.kind)
        order, length = (1, columns) if self.memory.row_major else (-1, rows)
        if position.bits is not None:
            return "._m{}{}".format(*divmod(position.bits, length)[::order])
        text = position.within(Binding.PRODUCT)
        return "[{}][{}]".format(*(f"{text} / {length}", f"{text} % {length}")[::order])


class Records:
    def __init__(self, annotations: Annotations, shader: ShaderText) -> None:
        self._annotations, self._shader = annotations, shader
        self._structures: dict[Type, tuple[str, list[Slot]]] = {}  # Each after those that it holds.

    def variable(self, wanted: str, kind: Type) -> Slot:
        return self._slot(self._shader.claim(wanted), kind, Field())

    def part(self, place: Place, index: Expression) -> Place:
        """A member of a structure, or an element of an array."""
        if place.kind.kind == Kind.ARRAY:
            return Place(f"{place.text}[{index.text}]", place.kind.element, place.memory)
        if index.bits is None:
            raise BytecodeError("the DXIL has a variable where a constant must be")
        member = self._structures[place.kind][1][index.bits]
        return Place(f"{place.text}.{member.name}", member.kind, member)

    def scalars(self, place: Place) -> Iterator[Expression]:
        """From where it points to its end."""
        if place.is_numeric:
            for step in range(place.kind.scalars - (place.position.bits or 0)):
                yield place.cell(e.offset(place.position, step))
        elif place.kind.scalars:
            for index in range(place.kind.count or len(place.kind.elements)):
                yield from self.scalars(self.part(place, Expression.constant(index, "int")))

    def declarator(self, place: Place, name: str = "") -> str:
        """Of a variable that is like it. Without a name, it is the type."""
        kind, slot, lengths = place.kind, place.memory, ""
        while kind.kind == Kind.ARRAY or _is_list(kind):
            kind, lengths = kind.element, f"{lengths}[{kind.count}]"
        if kind.is_matrix:
            order = "row_major " if slot.row_major else ""
            element = "{}{}{}x{}".format(order, slot.scalar, *_matrix_size(kind))
        elif slot.scalar:
            element = type_name(slot.scalar, kind.scalars)
        else:
            element = self._structures[kind][0]
        return f"{element} {name}".rstrip() + lengths

    def declaration(self, slot: Slot) -> str:
        return self.declarator(Place.of(slot), slot.name)

    def definitions(self) -> Iterator[str]:
        for name, members in self._structures.values():
            if name != _TRIANGLE_ATTRIBUTES:
                lines = "".join(f"    {self.declaration(member)};\n" for member in members)
                yield f"struct {name}\n{{\n{lines}}};"

    def _slot(self, name: str, kind: Type, field: Field) -> Slot:
        inner = kind
        while inner.kind == Kind.ARRAY:
            inner = inner.element
        if inner.kind == Kind.STRUCT and not inner.is_matrix:
            self._define(inner)
            return Slot(name, kind, "")
        if inner.kind not in (Kind.SCALAR, Kind.VECTOR, Kind.STRUCT):
            raise BytecodeError("a resource in a variable or a parameter is not supported")
        scalar = inner.leaves[0].scalar
        return Slot(name, kind, scalar if field.is_signed else e.unsigned(scalar), field.row_major)

    def _define(self, struct: Type) -> None:
        if struct in self._structures:
            return
        wanted = re.sub(r"^(struct|class)\.|(\.\d+)+$", "", struct.name) or "Record"
        fields, taken = self._annotations.fields(struct), set[str]()
        if is_built_in := wanted == _TRIANGLE_ATTRIBUTES and struct.scalars == 2:
            fields = [Field("barycentrics")]
        members = []
        for number, (kind, field) in enumerate(zip(struct.elements, fields, strict=True)):
            name = free_name(field.name or f"m{number}", taken, _LIKE_LANES)
            members.append(self._slot(name, kind, field))
        self._structures[struct] = wanted if is_built_in else self._shader.claim(wanted), members


def _matrix_size(kind: Type) -> tuple[int, int]:
    return kind.element.count, kind.element.element.count


def _is_list(kind: Type) -> bool:
    """An array of scalars, or a vector that is too long for HLSL: a matrix, taken apart."""
    if kind.kind == Kind.VECTOR:
        return kind.count > len(LANES)
    return kind.kind == Kind.ARRAY and kind.element.kind == Kind.SCALAR
