"""The builder's expressions, with constant folding and common subexpressions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import TYPE_CHECKING, cast

import numpy as np

from hlsl.ir.details import Flush
from hlsl.ir.evaluate import canonical, evaluator
from hlsl.ir.nodes import Detail, Operand, Region, Value
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, F32, U32, IRError, Type
from hlsl.span import NO_SPAN

if TYPE_CHECKING:
    from hlsl.ir.builder import Builder

_COMPARISONS = frozenset({Op.EQ, Op.NE, Op.LT, Op.LE})
_SURELY_FINITE = 1e38  # In any float.
_RIGHT_IDENTITY = {Op.ADD: 0, Op.SUB: 0, Op.OR: 0, Op.XOR: 0, Op.SHL: 0, Op.SHR: 0}
_RIGHT_IDENTITY |= {Op.MUL: 1, Op.DIV: 1}


class ArithmeticBuilder:
    """The part of Builder that needs neither control flow nor memory."""

    def __init__(self) -> None:
        self.span = NO_SPAN  # Given to each new instruction.
        self._flush: Flush | None = None
        self.root = self.region = Region(0)
        self._self = cast("Builder", self)
        self._outermost: Region | None = None  # While hoisting.
        self._shared: dict[tuple[object, ...], Value] = {}
        self._constants: dict[tuple[Type, object], Value] = {}

    @property
    def flushed_widths(self) -> tuple[int, ...]:
        """New arithmetic flushes such floats' denormals."""
        return self._flush.operands if self._flush else ()

    @flushed_widths.setter
    def flushed_widths(self, widths: tuple[int, ...]) -> None:
        self._flush = Flush(widths, widths) if widths else None

    def emit(self, op: Op, type: Type, operands: tuple[Value, ...], detail: Detail = None) -> Value:
        """Appends an instruction, exactly as given."""
        region, same = self.region, not op.is_varying
        for operand in operands:
            if not operand.region.is_open:
                raise IRError(f"{operand} is used outside its region: carry it in a variable")
            if not operand.surely_uniform:
                same = op.is_uniform
        value = Value(op, type, operands, detail, self.span, region, same, self._self)
        region.nodes.append(value)
        return value

    def share(
        self, op: Op, type: Type, operands: tuple[Value, ...], detail: Detail = None
    ) -> Value:
        """As `emit`, for an instruction whose result depends on nothing but its operands."""
        if op.flushes and detail is None and operands[0].type.is_float:
            detail = self._flush
        key = (op, type, operands, detail)
        value = self._shared.get(key)
        if value is not None and value.region.is_open:
            return value
        if op.is_pure and operands[0].op is operands[-1].op is Op.CONSTANT:
            value = self._fold(op, type, operands, detail)
        else:
            value = self.emit(op, type, operands, detail)
            if self._outermost and value.surely_uniform and op is not Op.WINDOW:
                self._hoist(value, self._outermost)
        self._shared[key] = value
        return value

    @contextmanager
    def hoisting(self) -> Iterator[None]:
        """Within it, what is shared and uniform is computed as soon as its operands are, outside
        any loop or branch begun since. A window stays where it is asked for, as it may fault."""
        outer, self._outermost = self._outermost, self.region
        try:
            yield
        finally:
            self._outermost = outer

    def _hoist(self, value: Value, outermost: Region) -> None:
        regions = (outermost, *(operand.region for operand in value.operands))
        value.region = max(regions, key=lambda region: region.depth)
        if value.region is not self.region:  # Its last node is the one that is being built.
            value.region.nodes.insert(-1, self.region.nodes.pop())

    def _fold(self, op: Op, type: Type, operands: tuple[Value, ...], detail: Detail) -> Value:
        if any(operand.op is not Op.CONSTANT for operand in operands):
            return self.emit(op, type, operands, detail)
        with np.errstate(all="ignore"):
            evaluate = evaluator(op, operands[0].type, type, detail)
            result = evaluate(*(each.number for each in operands))
        return self.scalar(type, canonical(result) if type.is_float and op.rounds else result)

    def scalar(self, type: Type, number: np.generic) -> Value:
        """A constant with exactly these bits."""
        key = (type, number.tobytes())
        if (value := self._constants.get(key)) is None:
            value = Value(Op.CONSTANT, type, (), number, NO_SPAN, self.root, True, self._self)
            self._constants[key] = value
        return value

    def constant(self, type: Type, number: float) -> Value:
        """An integer wraps to fit, and a float rounds."""
        key = (type, number or str(number))  # The text tells 0.0 from -0.0.
        if (value := self._constants.get(key)) is None:
            value = self._constants[key] = self.scalar(type, _as_scalar(type, number))
        return value

    def value(self, operand: Operand, type: Type) -> Value:
        """A number as a constant of this type, or a value checked to have it."""
        if not isinstance(operand, Value):
            return self.constant(type, operand)
        if operand.type is not type:
            raise IRError(f"expected {type.name}, not {operand}")
        return operand

    def _pair(self, a: Operand, b: Operand) -> tuple[Value, Value]:
        if isinstance(a, Value):
            return a, self.value(b, a.type)
        if isinstance(b, Value):
            return self.constant(b.type, a), b
        raise IRError("one operand must be a value, to give the type")

    def unary(self, op: Op, x: Value) -> Value:
        return self.share(op, x.type, (x,))

    def binary(self, op: Op, left: Operand, right: Operand) -> Value:
        """Both operands have one type; a shift's count is converted to it."""
        if type(left) is not Value:
            a, b = self._pair(left, right)
        elif type(right) is not Value:
            a, b = left, self.value(right, left.type)
        elif left.type is right.type:
            a, b = left, right
        else:
            a, b = self._pair(left, right.to(left.type) if op in (Op.SHL, Op.SHR) else right)
        if op in _COMPARISONS:
            return self.share(op, BOOL, (a, b))
        if a.op is Op.CONSTANT and op.commutes:
            a, b = b, a
        if b.op is Op.CONSTANT and not a.type.is_float:
            number = b.constant
            if a.type is BOOL and op is not Op.XOR:
                return a if number == (op is Op.AND) else b
            if number == _RIGHT_IDENTITY.get(op):
                return a
            if number == 0 and op in (Op.MUL, Op.AND):
                return b
        return self.share(op, a.type, (a, b))

    def dot(self, u: Sequence[Value], v: Sequence[Value]) -> Value:
        """Summed in order. As one operation, it flushes only its operands and its result."""
        widths, type = self.flushed_widths, u[0].type
        if not (widths and type.is_float and len(u) > 1):
            return reduce(Value.__add__, map(Value.__mul__, u, v))
        pairs = zip(u, v, strict=False)
        products = (self.share(Op.MUL, type, pair, Flush(operands=widths)) for pair in pairs)
        total = next(products)
        for count, product in enumerate(products, 2):
            flush = Flush(result=widths if count == len(u) else ())
            total = self.share(Op.ADD, type, (total, product), flush)
        return total

    def min(self, a: Operand, b: Operand) -> Value:
        """Skips a NaN. A constant goes first, where one compare is enough."""
        return self.binary(Op.MIN, b, a) if _is_constant(b) else self.binary(Op.MIN, a, b)

    def max(self, a: Operand, b: Operand) -> Value:
        return self.binary(Op.MAX, b, a) if _is_constant(b) else self.binary(Op.MAX, a, b)

    def clamp(self, x: Value, low: Operand, high: Operand) -> Value:
        """NaN becomes `low`."""
        return self.min(self.max(x, low), high)

    def saturate(self, x: Value) -> Value:
        return self.clamp(x, 0, 1)

    def sqrt(self, x: Value) -> Value:
        return self.unary(Op.SQRT, x)

    def floor(self, x: Value) -> Value:
        return self.unary(Op.FLOOR, x)

    def round(self, x: Value) -> Value:
        return self.unary(Op.ROUND, x)

    def select(self, condition: Value, if_true: Operand, if_false: Operand) -> Value:
        a, b = self._pair(if_true, if_false)
        if self.value(condition, BOOL).op is Op.CONSTANT:
            return a if condition.detail else b
        return a if a is b else self.share(Op.SELECT, a.type, (condition, a, b))

    def convert(self, x: Value, type: Type) -> Value:
        """Float to integer is cheapest straight after a clamp to constants."""
        return x if x.type is type else self.share(Op.CONVERT, type, (x,))

    def bitcast(self, x: Value, type: Type) -> Value:
        if x.type.size != type.size or BOOL in (x.type, type):
            raise IRError(f"cannot take the bits of {x} as {type.name}")
        if x.op is Op.BITCAST:
            x = x.operands[0]
        return x if x.type is type else self.share(Op.BITCAST, type, (x,))

    def half_to_float(self, bits: Value) -> Value:
        """Halves are computed as floats, so this is the one place to flush theirs."""
        bits = self.value(bits, U32)
        if 16 in self.flushed_widths:
            bits = self.select((bits & 0x7C00).eq(0), bits & 0x8000, bits)
        return self.share(Op.HALF_TO_FLOAT, F32, (bits,))

    def float_to_half(self, x: Value) -> Value:
        return self.share(Op.FLOAT_TO_HALF, U32, (self.value(x, F32),))


def _is_constant(operand: Operand) -> bool:
    return not isinstance(operand, Value) or operand.op is Op.CONSTANT


def _as_scalar(type: Type, number: float) -> np.generic:
    if type.is_integer:
        if number != int(number):
            raise IRError(f"{number} is not an {type.name}")
        least = -(1 << type.bits - 1) if type.is_signed else 0
        number = (int(number) - least) % (1 << type.bits) + least
    elif not abs(number) < _SURELY_FINITE:
        with np.errstate(over="ignore"):
            return cast(np.generic, type.dtype.type(number))
    return cast(np.generic, type.dtype.type(number))
