"""The IR itself: values in nested regions of structured control flow."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from dataclasses import field
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, TypeVar

import numpy as np

from hlsl.classes import dataclass
from hlsl.ir.details import BlockShape, Flush, Mark, Reduction, Swizzle, TexelWord
from hlsl.ir.ops import Op
from hlsl.ir.types import IRError, Signature, Type
from hlsl.keeping import Keeper
from hlsl.span import Span

if TYPE_CHECKING:
    from hlsl.ir.builder import Builder

T = TypeVar("T")


@dataclass(eq=False, slots=True, repr=False)
class Value:
    """An instruction and its result. It can be used only within the region that holds it.

    Operators build instructions, and a Python number takes the type of the other operand. `==`
    stays identity, so that values can key dictionaries: compare lanes with `eq` and `ne`.
    """

    op: Op
    type: Type
    operands: tuple[Value, ...]
    detail: Detail  # Of the kind that its Op declares.
    span: Span
    region: Region
    surely_uniform: bool  # What the builder could tell; analysis finds more.
    builder: Builder

    @property
    def constant(self) -> Any:
        """The Python number, or None if this is not a constant."""
        return self.type.python(self.number) if self.op is Op.CONSTANT else None

    @property
    def number(self) -> np.generic:
        """A constant's exact bits."""
        assert isinstance(self.detail, np.generic)
        return self.detail

    @property
    def variable(self) -> Variable:
        assert type(self.detail) is Variable
        return self.detail

    @property
    def immediate(self) -> int:
        """An offset, a size, a position or a label."""
        assert type(self.detail) is int
        return self.detail

    def detail_as(self, kind: builtins.type[T]) -> T:
        assert isinstance(self.detail, kind)
        return self.detail

    def to(self, type: Type) -> Value:
        return self if type is self.type else self.builder.convert(self, type)

    def bitcast(self, type: Type) -> Value:
        return self.builder.bitcast(self, type)

    def eq(self, other: Operand) -> Value:
        return self.builder.binary(Op.EQ, self, other)

    def ne(self, other: Operand) -> Value:
        return self.builder.binary(Op.NE, self, other)

    def __lt__(self, other: Operand) -> Value:
        return self.builder.binary(Op.LT, self, other)

    def __le__(self, other: Operand) -> Value:
        return self.builder.binary(Op.LE, self, other)

    def __gt__(self, other: Operand) -> Value:
        return self.builder.binary(Op.LT, other, self)

    def __ge__(self, other: Operand) -> Value:
        return self.builder.binary(Op.LE, other, self)

    def __add__(self, other: Operand) -> Value:
        return self.builder.binary(Op.ADD, self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.builder.binary(Op.SUB, self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.builder.binary(Op.SUB, other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.builder.binary(Op.MUL, self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self.builder.binary(Op.DIV, self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.builder.binary(Op.DIV, other, self)

    def __mod__(self, other: Operand) -> Value:
        return self.builder.binary(Op.REM, self, other)

    def __and__(self, other: Operand) -> Value:
        return self.builder.binary(Op.AND, self, other)

    def __or__(self, other: Operand) -> Value:
        return self.builder.binary(Op.OR, self, other)

    def __xor__(self, other: Operand) -> Value:
        return self.builder.binary(Op.XOR, self, other)

    def __lshift__(self, count: Operand) -> Value:
        return self.builder.binary(Op.SHL, self, count)

    def __rlshift__(self, other: Operand) -> Value:
        return self.builder.binary(Op.SHL, other, self)

    def __rshift__(self, count: Operand) -> Value:
        return self.builder.binary(Op.SHR, self, count)

    def __neg__(self) -> Value:
        return self.builder.unary(Op.NEG, self)

    def __abs__(self) -> Value:
        return self.builder.unary(Op.ABS, self)

    def __invert__(self) -> Value:
        return self.builder.unary(Op.NOT, self)

    __radd__ = __add__
    __rmul__ = __mul__
    __floordiv__ = __truediv__
    __rand__ = __and__
    __ror__ = __or__

    def __bool__(self) -> NoReturn:
        raise IRError("a value is not known while building: use if_ or select")

    def __repr__(self) -> str:
        detail = "" if self.detail is None else str(self.detail)
        return f"<{self.op.name} {self.type.name} {detail}>"


Operand: TypeAlias = Value | int | float | bool


@dataclass(eq=False, slots=True, repr=False)
class Variable:
    """A mutable slot in each lane, or an array of them, that lasts to the end of its region."""

    type: Type
    region: Region
    builder: Builder
    length: int | None = None  # None unless this is an array.
    uniform: bool = False  # A promise, which analysis checks. Analysis finds the others.
    fixed: bool = False  # A promise that it is never set again.

    def get(self, index: Operand | None = None) -> Value:
        return self.builder.get(self, index)

    def set(self, value: Operand, index: Operand | None = None) -> None:
        self.builder.set(self, value, index)


Detail: TypeAlias = (
    np.generic
    | int
    | bytes
    | Variable
    | Signature
    | BlockShape
    | Flush
    | Reduction
    | Swizzle
    | TexelWord
    | Mark
    | None
)


@dataclass(eq=False, slots=True, repr=False)
class Region:
    depth: int
    nodes: list[Node] = field(default_factory=list)
    is_open: bool = True


@dataclass(eq=False, slots=True)
class If:
    condition: Value
    then: Region
    otherwise: Region | None = None


@dataclass(eq=False, slots=True)
class Block:
    """Lanes that exit the block wait at its end for the others."""

    body: Region


@dataclass(eq=False, slots=True)
class Loop:
    """Repeats until every lane has exited some block around it."""

    body: Region
    span: Span
    unroll: bool | None = None  # What the source asks of a GPU's compiler. No executor heeds it.


@dataclass(eq=False, slots=True)
class Exit:
    block: Block
    condition: Value


Node: TypeAlias = Value | If | Block | Loop | Exit


@dataclass(eq=False, frozen=True)
class Function(Keeper):
    name: str
    signature: Signature
    parameters: tuple[Value, ...]
    body: Region
    results: tuple[Value, ...]
    lanes: int
    waves: int  # A call runs this many waves, which meet at barriers.
    loop_limit: int | None  # The loop iterations that a wave may take in one call.


def regions_of(node: Node) -> tuple[Region, ...]:
    if isinstance(node, If):
        return (node.then, node.otherwise) if node.otherwise else (node.then,)
    return (node.body,) if isinstance(node, Block | Loop) else ()


def walk(region: Region) -> Iterator[Node]:
    """Every node in the region and below it, in program order."""
    stack = [iter(region.nodes)]
    while stack:
        for node in stack[-1]:
            yield node
            if type(node) is not Value:
                stack.extend(iter(inner.nodes) for inner in reversed(regions_of(node)))
                break
        else:
            stack.pop()
