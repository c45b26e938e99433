"""The pure operations in NumPy, for the interpreter and for constant folding.

Operands are NumPy scalars (uniform) or arrays of one element a lane. Callers silence NumPy's
floating-point warnings.
"""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from hlsl.ir.details import Flush
from hlsl.ir.nodes import Detail
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, F32, F64, Type

Lanes: TypeAlias = Any
Evaluator: TypeAlias = Callable[..., Lanes]

_LEAST_NORMAL = {t.size: np.finfo(t.dtype).smallest_normal for t in (F32, F64)}


def select(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Lanes mostly agree, and their bytes tell that in a tenth of the time of any NumPy call."""
    if not condition.ndim:
        return if_true if condition else if_false
    flags = condition.tobytes()
    if 1 not in flags:
        return if_false
    return np.where(condition, if_true, if_false) if 0 in flags else if_true


def is_any(condition: Lanes) -> bool:
    return 1 in condition.tobytes() if condition.ndim else bool(condition)


def canonical(x: Lanes) -> Lanes:
    is_nan = x != x
    return select(is_nan, x.dtype.type("nan"), x) if is_any(is_nan) else x


def flushed(x: Lanes) -> Lanes:
    """A denormal becomes the zero of its sign."""
    size = x.itemsize
    if x.ndim:
        tops = x.tobytes()[size - 1 :: size]  # Each sign, and the high bits of its exponent.
        small = tops.count(0) + tops.count(0x80)
        if not small or small + np.count_nonzero(x) == len(tops):
            return x
    is_small = abs(x) < _LEAST_NORMAL[size]
    return select(is_small, np.copysign(x.dtype.type(0), x), x) if is_any(is_small) else x


def _all_ones(like: Lanes) -> Lanes:
    return ~like.dtype.type(0)


def _divide(a: Lanes, b: Lanes) -> Lanes:
    return select(b == 0, _all_ones(a), (a - np.fmod(a, b)) // b)


def _remainder(a: Lanes, b: Lanes) -> Lanes:
    return select(b == 0, _all_ones(a), np.fmod(a, b))


def _popcount(type: Type, x: Lanes) -> Lanes:
    return np.bitwise_count(x.view(type.unsigned.dtype)).astype(type.dtype)


def _leading_zeros(type: Type, x: Lanes) -> Lanes:
    bits = x.view(type.unsigned.dtype)
    for step in range(type.bits.bit_length() - 1):
        bits = bits | bits >> (1 << step)
    return _popcount(type, ~bits)


def _saturate_to(type: Type, x: Lanes) -> Lanes:
    limits, make = np.iinfo(type.dtype), type.dtype.type
    too_high, too_low = x >= float(limits.max + 1), x <= float(limits.min)
    inside = select(too_high | too_low | (x != x), x.dtype.type(0), x).astype(type.dtype)
    return select(too_high, make(limits.max), select(too_low, make(limits.min), inside))


def _converter(source: Type, result: Type) -> Evaluator:
    if result is BOOL:
        return lambda x: x != 0
    if source.is_float and result.is_integer:
        return partial(_saturate_to, result)
    return operator.methodcaller("astype", result.dtype)


def _float_to_half(x: Lanes) -> Lanes:
    bits = x.astype(np.float16).view(np.uint16).astype(np.uint32)
    return select(x != x, np.uint32(0x7E00), bits)


_ANY_TYPE: dict[Op, Evaluator] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.NEG: operator.neg,
    Op.ABS: abs,
    Op.REM: _remainder,
    Op.SQRT: np.sqrt,
    Op.FLOOR: np.floor,
    Op.CEIL: np.ceil,
    Op.TRUNC: np.trunc,
    Op.ROUND: np.rint,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.NOT: operator.invert,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.SELECT: select,
    Op.HALF_TO_FLOAT: lambda x: x.astype(np.uint16).view(np.float16).astype(np.float32),
    Op.FLOAT_TO_HALF: _float_to_half,
}
_FLOAT: dict[Op, Evaluator] = {
    Op.DIV: operator.truediv,
    Op.MIN: lambda a, b: select(b < a, b, select(a != a, b, a)),
    Op.MAX: lambda a, b: select(b > a, b, select(a != a, b, a)),
}
_INTEGER: dict[Op, Evaluator] = {Op.DIV: _divide, Op.MIN: np.minimum, Op.MAX: np.maximum}
_BY_TYPE: dict[Op, Evaluator] = {
    Op.SHL: lambda type, x, count: x << (count & (type.bits - 1)),
    Op.SHR: lambda type, x, count: x >> (count & (type.bits - 1)),
    Op.POPCOUNT: _popcount,
    Op.LEADING_ZEROS: _leading_zeros,
    Op.TRAILING_ZEROS: lambda type, x: _popcount(type, ~x & (x - 1)),
    Op.BITCAST: lambda type, x: x.view(type.dtype),
}


@cache
def evaluator(op: Op, source: Type, result: Type, flush: Detail = None) -> Evaluator:
    """The function for a pure op, given the types of its first operand and its result."""
    plain = _evaluator(op, source, result)
    if not isinstance(flush, Flush):
        return plain
    before, after = (
        flushed if type.is_float and type.bits in widths else _unchanged
        for type, widths in zip((source, result), flush, strict=True)
    )
    if len(op.operands) == 1:
        return lambda x: after(plain(before(x)))
    return lambda a, b: after(plain(before(a), before(b)))


def _unchanged(x: Lanes) -> Lanes:
    return x


def _evaluator(op: Op, source: Type, result: Type) -> Evaluator:
    if op is Op.CONVERT:
        return _converter(source, result)
    if op in _BY_TYPE:
        return partial(_BY_TYPE[op], result)
    return _ANY_TYPE.get(op) or (_FLOAT if result.is_float else _INTEGER)[op]
