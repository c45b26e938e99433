"""What a pointer points to, or a handle stands for, as text that HLSL can read and assign to."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from hlsl.bytecode.spirv.expressions.types import (
    UINT,
    UINT64,
    Array,
    Numeric,
    Pointer,
    Struct,
    Type,
    expect,
    part_type,
)
from hlsl.bytecode.spirv.expressions.values import (
    POSTFIX,
    Value,
    binary,
    call,
    converted,
    literal,
    reinterpreted,
    selector,
)
from hlsl.bytecode.spirv.instructions.composites import address_of
from hlsl.bytecode.spirv.module import unsupported

# What a statement can change: one of a function's symbols, a global by its name, or one of these.
Root = int | str
MEMORY = "<memory>"  # Buffers, images and groupshared memory, any of which may be the same bytes.
LANES = "<lanes>"  # Which lanes are helpers.
# The entry point's own parameter. Only that can be interpolated again: `input` may be a copy.
STAGE_INPUT = "stage_input"
ELEMENT = "\x03"  # Stands for the index in the text of a `Place.element`.
_MAX_ELEMENTS = 1024  # More than a mesh shader may make.


class Place(msgspec.Struct, frozen=True):
    type: Type
    text: str
    root: Root | None  # None if nothing can change it.
    samplers: tuple[str, ...] = ()  # Of a handle. HLSL has two types: plain, then comparing.
    members: tuple[Place, ...] = ()  # Of an interface block, whose members are declared apart.
    address: Value | None = None  # Of what a buffer device address leads to.
    indexed: Place | None = None  # What the first index that is not a constant chooses from.
    element: Place | None = None  # Of an array whose elements lie in those of another.

    def at(self, index: Value) -> Place:
        """A member, element, column or lane."""
        if self.members:
            return self.members[index.constant]
        if self.element:
            return with_texts(self.element, lambda text: text.replace(ELEMENT, index.text))
        is_fixed = index.bits is not None or isinstance(self.type, Struct)
        number = index.constant if is_fixed else 0
        step = selector(self.type, number) if is_fixed else f"[{index}]"
        return Place(
            part_type(self.type, number),
            self.text + step,
            self.root,
            tuple(sampler + step for sampler in self.samplers),
            address=self.address and self._address_of_part(self.address, index),
            indexed=self.indexed or (None if is_fixed else self),
        )

    @property
    def pieces(self) -> Sequence[Place]:
        """Its parts, if it has no one name in HLSL."""
        if not self.element:
            return self.members
        count = min(expect(self.type, Array).count, _MAX_ELEMENTS)
        return [self.at(literal(UINT, index)) for index in range(count)]

    def _address_of_part(self, address: Value, index: Value) -> Value | None:
        """None within a matrix, whose stride its type does not hold."""
        match self.type:
            case Struct(members=members):
                offset = members[index.constant].decorations.get("Offset", 0)
                return binary(address, "+", literal(UINT64, offset)) if offset else address
            case Array(stride=stride):
                return advanced(address, index, stride)
            case Numeric(columns=0, bits=bits):
                return advanced(address, index, bits // 8)
        return None

    def as_pointer(self, type_: Pointer) -> Value:
        if self.address is None:
            raise unsupported("a variable pointer")
        return call(type_, str(type_), self.address)


def advanced(address: Value, index: Value, stride: int) -> Value:
    wide = reinterpreted(converted(reinterpreted(index, "int"), UINT64.having("int")), "uint")
    return binary(address, "+", binary(wide, "*", literal(UINT64, stride)))


def pointed_to(pointer: Value) -> Place:
    type_ = expect(pointer.type, Pointer)
    text = f"{pointer.operand(POSTFIX)}.Get(){'.value' if type_.holder else ''}"
    return Place(type_.pointee, text, MEMORY, address=address_of(pointer))


def with_texts(place: Place, change: Callable[[str], str]) -> Place:
    return replace(
        place,
        text=change(place.text),
        samplers=tuple(map(change, place.samplers)),
        members=tuple(with_texts(member, change) for member in place.members),
    )
