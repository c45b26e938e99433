"""HLSL's types.

A value of any type is a flat run of *leaves*, each a scalar or a resource handle: arrays element
by element, structs member by member, matrices row by row whatever their order in memory.
"""

from __future__ import annotations

from dataclasses import field
from enum import Enum
from functools import cache
from string import ascii_lowercase
from typing import NamedTuple

from hlsl.classes import dataclass
from hlsl.reflection import RegisterClass, Scalar, Shape
from hlsl.span import NO_SPAN, Span


class Base(Enum):
    """A scalar type as the language sees it, in rising order of conversion rank.

    `scalar` is what it is computed and stored as: minimum precisions take their full 32 bits.
    The two literal types never appear in a checked program.
    """

    BOOL = "bool", Scalar.BOOL
    LITERAL_INT = "literal int", Scalar.INT64
    INT8 = "int8_t", Scalar.INT8
    UINT8 = "uint8_t", Scalar.UINT8
    MIN16INT = "min16int", Scalar.INT
    MIN16UINT = "min16uint", Scalar.UINT
    INT16 = "int16_t", Scalar.INT16
    UINT16 = "uint16_t", Scalar.UINT16
    INT = "int", Scalar.INT
    UINT = "uint", Scalar.UINT
    INT64 = "int64_t", Scalar.INT64
    UINT64 = "uint64_t", Scalar.UINT64
    LITERAL_FLOAT = "literal float", Scalar.DOUBLE
    MIN16FLOAT = "min16float", Scalar.FLOAT
    FLOAT16 = "float16_t", Scalar.HALF
    HALF = "half", Scalar.FLOAT  # Without -enable-16bit-types.
    FLOAT = "float", Scalar.FLOAT
    DOUBLE = "double", Scalar.DOUBLE

    def __init__(self, spelling: str, scalar: Scalar) -> None:
        self.spelling = spelling
        self.scalar = scalar
        self.rank: int = len(type(self)._member_names_)
        self.is_float = scalar.startswith("float")
        self.is_integer = "int" in scalar
        self.is_unsigned = scalar.startswith("uint")
        self.is_literal = spelling.startswith("literal")
        self.bits = 32 if scalar is Scalar.BOOL else int(scalar.lstrip(ascii_lowercase))

    __hash__ = object.__hash__  # Enum's own is written in Python, and this is a hot key.


@dataclass(frozen=True, eq=False, slots=True)
class Numeric:
    """A scalar, vector or matrix. `numeric` makes each once, so they compare by identity."""

    base: Base
    shape: tuple[int, ...]  # (), (columns,) or (rows, columns).
    scalar: Scalar
    rows: int  # 1 unless this is a matrix.
    columns: int
    size: int  # Every type's `size` is its count of leaves.

    def __str__(self) -> str:
        return self.base.spelling + "x".join(map(str, self.shape))


@cache
def numeric(base: Base, shape: tuple[int, ...], /) -> Numeric:
    rows, columns = (1, 1, *shape)[-2:]
    return Numeric(base, shape, base.scalar, rows, columns, rows * columns)


@dataclass(frozen=True, slots=True)
class Array:
    element: Type
    count: int | None  # None: unbounded, which only arrays of resources and in buffers stay.
    patch: str = field(default="", compare=False)  # "InputPatch" or "OutputPatch", if it is one.

    @property
    def size(self) -> int:
        return self.element.size * (self.count or 0)

    def __str__(self) -> str:
        dimensions, inner = f"[{self.count or ''}]", self.element
        while isinstance(inner, Array):
            dimensions, inner = f"{dimensions}[{inner.count or ''}]", inner.element
        return f"{inner}{dimensions}"


class Linkage(NamedTuple):
    """What [[vk::location]], [[vk::component]] and [[vk::builtin]] say of an input or output."""

    location: int | None = None
    component: int = 0
    builtin: str | None = None


class Strides(NamedTuple):
    """What [[vk::array_stride]] and [[vk::matrix_stride]] say, in bytes."""

    arrays: tuple[int, ...] = ()  # One for each dimension, from the outermost.
    matrix: int = 0


@dataclass(eq=False, slots=True)
class Member:
    """A data member. Neighbouring bit fields share one leaf, as they share one word in memory."""

    name: str
    type: Type
    index: int  # In `Struct.members`, and in the `fields` of the struct's layout.
    slot: int  # Its first leaf.
    bits: tuple[int, int] | None = None  # A bit field's first bit and width.
    row_major: bool = False
    semantic: str | None = None
    modifiers: frozenset[str] = frozenset()
    offset: int | None = None  # From packoffset, register(c#) or [[vk::offset]].
    strides: Strides = field(default_factory=Strides)
    linkage: Linkage = field(default_factory=Linkage)
    span: Span = NO_SPAN


@dataclass(eq=False, slots=True)
class Struct:
    name: str
    members: list[Member] = field(default_factory=list)  # Inherited ones come first.
    base: Struct | None = None
    size: int = 0
    complete: bool = False
    arguments: tuple[Type | int, ...] = ()  # Of a template's instance.
    is_buffer: bool = False  # The contents of a cbuffer block or of $Globals.
    has_resources: bool = False
    has_bit_fields: bool = False
    depth: int = 0  # How many structs lie one within another inside it.
    ray_flags: int | None = None  # Of a RayQuery.

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Resource:
    """A texture, buffer or sampler. Its value is one handle."""

    name: str  # Without template arguments, such as "RWTexture2D".
    register_class: RegisterClass
    shape: Shape
    element: Type | None = None  # The texel, the structure, or a constant buffer's contents.
    samples: int = 0  # As in Texture2DMS<T, samples>.
    size: int = 1
    stride: int = 0  # A structured buffer's, from [[vk::array_stride]].

    @property
    def is_block(self) -> bool:
        """Whether it holds one value and stands for it, as a constant or a storage buffer does."""
        return self.element is not None and self.shape in (Shape.CONSTANTS, Shape.RAW)

    def __str__(self) -> str:
        return self.name if self.element is None else f"{self.name}<{self.element}>"


@dataclass(frozen=True, eq=False, slots=True)
class Enumeration:
    """In a checked program an enum's values behave as its `underlying` scalar."""

    name: str
    underlying: Numeric
    scoped: bool = False
    size: int = 1

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Pointer:
    """`vk::BufferPointer`. Its value is one uint64_t, a GPU address."""

    pointee: Type  # A struct may be incomplete until the pointer is followed.
    size: int = 1

    def __str__(self) -> str:
        return f"vk::BufferPointer<{self.pointee}>"


@dataclass(frozen=True, slots=True)
class Opaque:
    """A type without values: void, a string, or an object of a stage that we do not run."""

    name: str
    feature: str = ""  # What the object belongs to, such as "geometry shaders".
    size: int = 0

    def __str__(self) -> str:
        return self.name


Type = Numeric | Array | Struct | Resource | Enumeration | Pointer | Opaque

VOID = Opaque("void")
STRING = Opaque("string")
BOOL = numeric(Base.BOOL, ())
INT = numeric(Base.INT, ())
UINT = numeric(Base.UINT, ())
UINT64 = numeric(Base.UINT64, ())
FLOAT = numeric(Base.FLOAT, ())
FLOAT4 = numeric(Base.FLOAT, (4,))
LITERAL_INT = numeric(Base.LITERAL_INT, ())


def leaf_types(type_: Type) -> list[Numeric | Resource]:
    """The type of each leaf of a value: a scalar `Numeric` or a `Resource`."""
    match type_:
        case Numeric():
            return [numeric(type_.base, ())] * type_.size
        case Array():
            return leaf_types(type_.element) * (type_.count or 0)
        case Struct() if type_.size:
            stored = (m for m in type_.members if m.bits is None or m.bits[0] == 0)
            return [leaf for member in stored for leaf in leaf_types(member.type)]
        case Resource():
            return [type_]
        case Enumeration():
            return [type_.underlying]
        case Pointer():
            return [UINT64]
    return []


def leaves(type_: Type) -> list[Scalar | Resource]:
    """What each leaf of a value is held as."""
    return [leaf.scalar if isinstance(leaf, Numeric) else leaf for leaf in leaf_types(type_)]


def innermost(type_: Type) -> Type:
    """A type without its array dimensions."""
    while isinstance(type_, Array):
        type_ = type_.element
    return type_


def is_complete(type_: Type) -> bool:
    return type_ is not VOID and (not isinstance(type_, Struct) or type_.complete)


def has_resources(type_: Type) -> bool:
    inner = innermost(type_)
    return isinstance(inner, Resource) or (isinstance(inner, Struct) and inner.has_resources)


def is_query(type_: Type) -> bool:
    """Whether this is a RayQuery, or an array of them."""
    inner = innermost(type_)
    return isinstance(inner, Struct) and inner.ray_flags is not None


def is_unsized(type_: Type) -> bool:
    """Whether this is an array of data that has no length."""
    return isinstance(type_, Array) and type_.count is None and not has_resources(type_)


def derives_from(type_: Type, base: Type) -> bool:
    """Whether `type_` is the struct `base`, or inherits from it."""
    struct = type_ if isinstance(type_, Struct) else None
    while struct is not None and struct is not base:
        struct = struct.base
    return struct is not None
