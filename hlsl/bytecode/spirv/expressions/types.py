"""SPIR-V's types, each with its HLSL spelling.

A matrix's columns become HLSL's rows, so that `m[i]` means the same in both.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from hlsl.bytecode.spirv.module import Decorations, damaged
from hlsl.bytecode.writer.resources import Resource
from hlsl.classes import dataclass
from hlsl.reflection import RegisterClass, Shape

_T = TypeVar("_T")
_FLOATS = {16: "half", 32: "float", 64: "double"}


class Numeric(msgspec.Struct, frozen=True):
    kind: str  # "bool", "int", "uint" or "float".
    bits: int = 32
    width: int = 1  # Of a vector, or of each column of a matrix.
    columns: int = 0  # 0 unless it is a matrix.

    @property
    def scalar(self) -> str:
        if self.kind == "float":
            return _FLOATS[self.bits]
        return self.kind if self.bits == 32 else f"{self.kind}{self.bits}_t"

    @property
    def element(self) -> Numeric:
        return replace(self, columns=0) if self.columns else replace(self, width=1)

    @property
    def count(self) -> int:
        return self.columns or self.width

    def having(self, kind: str = "", bits: int = 0, width: int = 0) -> Numeric:
        bits = 32 if kind == "bool" else bits or self.bits
        return Numeric(kind or self.kind, bits, width or self.width, self.columns)

    def __str__(self) -> str:
        if self.columns:
            return f"{self.scalar}{self.columns}x{self.width}"
        return f"{self.scalar}{self.width}" if self.width > 1 else self.scalar


class Array(msgspec.Struct, frozen=True):
    element: Type
    length: str  # An expression, since it may be specialized. Empty if the buffer's size decides.
    stride: int = 0

    @property
    def count(self) -> int:
        if not self.length.isdecimal():
            raise damaged("an array that must have a plain length has none")
        return int(self.length)

    def __str__(self) -> str:
        return declarator(self, "").replace(" [", "[")


class Member(msgspec.Struct, frozen=True):
    name: str
    type: Type
    decorations: Decorations


@dataclass(eq=False, slots=True)
class Struct:
    name: str
    decorations: Decorations
    members: list[Member] = field(default_factory=list)

    def __str__(self) -> str:
        return self.name


class Pointer(msgspec.Struct, frozen=True):
    storage: str
    pointee: Type
    stride: int = 0
    holder: Struct | None = None  # Carries the layout of an array or matrix.

    @property
    def is_address(self) -> bool:
        """The other kinds are not values in HLSL. They are `Place`s."""
        return self.storage == "PhysicalStorageBuffer"

    def __str__(self) -> str:
        return f"vk::BufferPointer<{self.holder or self.pointee}>"


class Image(msgspec.Struct, frozen=True):
    texel: Numeric
    shape: Shape
    is_storage: bool
    is_subpass: bool = False
    is_cube: bool = False  # A storage cube has the shape of an array of faces.
    is_array: bool = False
    with_sampler: bool = False

    @property
    def resource(self) -> Resource:
        register_class = RegisterClass.UAV if self.is_storage else RegisterClass.SRV
        scalar, components = self.texel.scalar, self.texel.width
        return Resource("", register_class, self.shape, scalar=scalar, components=components)

    def __str__(self) -> str:
        if self.is_subpass:
            return f"SubpassInput{'' if self.shape is Shape.TEXTURE_2D else 'MS'}<{self.texel}>"
        return self.resource.type


@dataclass(frozen=True, slots=True)
class Opaque:
    name: str

    def __str__(self) -> str:
        return self.name


Type = Numeric | Array | Struct | Pointer | Image | Opaque

VOID, SAMPLER = Opaque("void"), Opaque("SamplerState")
ACCELERATION_STRUCTURE = Opaque("RaytracingAccelerationStructure")
RAY_QUERY = Opaque("RayQuery<RAY_FLAG_NONE>")  # SPIR-V gives all its flags at run time.
BOOL, INT, UINT, FLOAT = (Numeric(kind) for kind in ("bool", "int", "uint", "float"))
UINT64 = Numeric("uint", 64)


def expect(found: object, kind: type[_T]) -> _T:
    if not isinstance(found, kind):
        raise damaged(f"an operand is not the {kind.__name__.lower()} that its instruction needs")
    return found


def dimensions(type_: Type) -> tuple[list[Array], Type]:
    """The arrays around a type, outermost first, and what they hold."""
    arrays = []
    while isinstance(type_, Array):
        arrays.append(type_)
        type_ = type_.element
    return arrays, type_


def is_handle(type_: Type) -> bool:
    return isinstance(type_, Image) or type_ in (SAMPLER, ACCELERATION_STRUCTURE)


def declarator(type_: Type, name: str) -> str:
    arrays, inner = dimensions(type_)
    return f"{inner} {name}{''.join(f'[{array.length}]' for array in arrays)}"


def part_type(type_: Type, index: int) -> Type:
    if isinstance(type_, Struct):
        return type_.members[index].type
    return type_.element if isinstance(type_, Array) else expect(type_, Numeric).element


def member_declaration(member: Member) -> str:
    """With its layout, if it has one."""
    arrays, inner = dimensions(member.type)
    marks, attributes, order = member.decorations, [], ""
    if "Offset" in marks:
        attributes.append(f"vk::offset({marks['Offset']})")
    if arrays and all(array.stride for array in arrays):
        attributes.append(f"vk::array_stride({', '.join(str(a.stride) for a in arrays)})")
    if "MatrixStride" in marks and isinstance(inner, Numeric) and inner.columns:
        attributes.append(f"vk::matrix_stride({marks['MatrixStride']})")
        order = "column_major " if "RowMajor" in marks else "row_major "
    return f"{attributed(attributes)}{order}{declarator(member.type, member.name)};"


def struct_definition(name: str, members: Iterable[str]) -> str:
    return "\n".join([f"struct {name}", "{", *(f"    {member}" for member in members), "};"])


def attributed(attributes: list[str]) -> str:
    return f"[[{', '.join(attributes)}]] " if attributes else ""
