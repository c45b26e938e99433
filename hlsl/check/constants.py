"""Evaluation at compile time. It gives the bits that the executors would, or gives up."""

import math
import operator
import struct
import sys
from collections.abc import Callable, Sequence

from hlsl.check import tree
from hlsl.check.tree import Expression, Number
from hlsl.check.types import Base, Numeric, Type, leaf_types
from hlsl.syntax.conditions import COMPARISONS, INTEGER_OPERATORS

Values = tuple[Number, ...]
_PACKED = {16: struct.Struct("e"), 32: struct.Struct("f"), 64: struct.Struct("d")}
_FLOAT_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if b else a * math.copysign(math.inf, b),
    "%": lambda a, b: math.fmod(a, b) if b and math.isfinite(a) else math.nan,
}
# Only those that are exact, so that a folded value cannot differ from a computed one.
_INTRINSICS: dict[str, Callable[..., Number]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "clamp": lambda x, low, high: min(max(x, low), high),
    "floor": lambda x: math.copysign(math.floor(x), x),
    "ceil": lambda x: math.copysign(math.ceil(x), x),
    "select": lambda condition, a, b: a if condition else b,
    "countbits": lambda x: (x & 0xFFFFFFFF if x < 0 else x).bit_count(),
}


class _NotConstant(Exception):
    pass


def cast_number(value: Number, base: Base) -> Number:
    """Integers wrap. A float that an integer type cannot hold saturates, and NaN becomes 0."""
    if base.is_float:
        if base.bits == 64:
            return float(value)
        try:
            rounded: float = _PACKED[base.bits].unpack(_PACKED[base.bits].pack(value))[0]
        except OverflowError:
            return math.copysign(math.inf, value)
        return rounded
    if base is Base.BOOL:
        return value != 0
    low = 0 if base.is_unsigned else -(1 << base.bits - 1)
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, low), low + (1 << base.bits) - 1))
    return (value - low) % (1 << base.bits) + low


def from_bits(bits: int, base: Base) -> Number:
    if not base.is_float:
        return cast_number(bits, base)
    data = (bits % (1 << base.bits)).to_bytes(base.bits // 8, sys.byteorder)
    number: float = _PACKED[base.bits].unpack(data)[0]
    return number


def cast_values(values: Sequence[Number], type_: Type) -> Values:
    if isinstance(type_, Numeric):
        return tuple([cast_number(value, type_.base) for value in values])
    leaves = (leaf for leaf in leaf_types(type_) if isinstance(leaf, Numeric))
    return tuple([cast_number(v, leaf.base) for v, leaf in zip(values, leaves, strict=False)])


def evaluate(expression: Expression) -> Values | None:
    """The leaves of a constant expression, or None for any other."""
    try:
        return _values(expression)
    except _NotConstant:
        return None


def _values(node: Expression) -> Values:
    match node:
        case tree.Constant():
            return node.values
        case tree.Name() if node.variable.value is not None:
            return node.variable.value
        case tree.Convert():
            values = _values(node.operand)
            return cast_values([values[i] for i in node.picks] if node.picks else values, node.type)
        case tree.Construct():
            return cast_values([value for part in node.parts for value in _values(part)], node.type)
        case tree.Swizzle():
            values = _values(node.base)
            return tuple(values[i] for i in node.picks)
        case tree.Select():
            return _values(node.base)[node.member.slot :][: node.type.size]
        case tree.Index():
            values, start = _values(node.base), int(_values(node.index)[0]) * node.type.size
            if 0 <= start < len(values):
                return values[start : start + node.type.size]
        case tree.Unary():
            return cast_values([_unary(node.operator, v) for v in _values(node.operand)], node.type)
        case tree.Binary() if isinstance(node.left.type, Numeric):
            pairs = zip(_values(node.left), _values(node.right), strict=True)
            base = node.left.type.base
            return cast_values([_binary(node.operator, a, b, base) for a, b in pairs], node.type)
        case tree.Conditional():
            return _values(node.then if _values(node.condition)[0] else node.otherwise)
        case tree.Intrinsic() if node.name in _INTRINSICS:
            arguments = [_values(argument) for argument in node.arguments]
            if all(math.isfinite(value) for values in arguments for value in values):
                return cast_values(list(map(_INTRINSICS[node.name], *arguments)), node.type)
    raise _NotConstant


def _unary(symbol: str, value: Number) -> Number:
    return -value if symbol == "-" else ~int(value) if symbol == "~" else not value


def _binary(symbol: str, a: Number, b: Number, base: Base) -> Number:
    if symbol in COMPARISONS:
        return COMPARISONS[symbol](a, b)
    if base.is_float:
        return _FLOAT_OPERATORS[symbol](a, b)
    if symbol in ("/", "%") and not b:
        raise _NotConstant
    count_mask = base.bits - 1 if symbol in ("<<", ">>") else -1
    return INTEGER_OPERATORS[symbol](int(a), int(b) & count_mask)
