"""The pure operations in vector registers: all that vary, and those on floats."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from hlsl.ir.dataflow import bounds, is_number
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, F32, F64, I32, I64, U32, U64, Type
from hlsl.ir.x86 import instructions as x86
from hlsl.ir.x86.instructions import V_AND, V_AND_NOT, V_BLEND, V_OR, V_XOR, Form
from hlsl.ir.x86.scalars import select_scalar
from hlsl.ir.x86.selection import Register, Registers, Selection, Unsupported

_SIGN = 1 << 31
_WIDE_INTEGERS = (I64, U64)
_MIDDLE_PAIRS_SWAPPED = x86.permute_pairs((0, 2, 1, 3))


def _float_forms(prefix: str, rounding: str) -> dict[Op | str, Form]:
    """For floats or for doubles. MIN and MAX give their second operand for a NaN or a tie."""
    opcodes = {Op.ADD: "58", Op.MUL: "59", Op.SUB: "5C", Op.MIN: "5D", Op.DIV: "5E", Op.MAX: "5F"}
    tests: dict[Op | str, int] = {Op.EQ: 0, Op.LT: 1, Op.LE: 2, "unordered": 3, Op.NE: 4}
    modes = {Op.ROUND: 8, Op.FLOOR: 9, Op.CEIL: 10, Op.TRUNC: 11}
    return {
        **{op: x86.binary(f"{prefix} {n}", commutes=op.commutes) for op, n in opcodes.items()},
        **{op: x86.binary(f"{prefix} C2", test) for op, test in tests.items()},
        **{op: x86.unary(f"66.0F3A {rounding}", mode) for op, mode in modes.items()},
        Op.SQRT: x86.unary(f"{prefix} 51"),
    }


_FLOATS, _DOUBLES = _float_forms("0F", "08"), _float_forms("66.0F", "09")
_ONE_INSTRUCTION = {
    op: _FLOATS[op] for op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.EQ, Op.NE, Op.LT, Op.LE)
}
_EITHER_SIGN = {
    Op.ADD: x86.V_ADD,
    Op.SUB: x86.V_SUBTRACT,
    Op.MUL: x86.V_MULTIPLY,
    Op.AND: V_AND,
    Op.OR: V_OR,
    Op.XOR: V_XOR,
    Op.EQ: x86.V_EQUAL,
}
_UNSIGNED = _EITHER_SIGN | {Op.MIN: x86.V_MIN, Op.MAX: x86.V_MAX}
_SIGNED = _EITHER_SIGN | {Op.MIN: x86.V_MIN_SIGNED, Op.MAX: x86.V_MAX_SIGNED}


def integer_form(op: Op, type: Type) -> Form:
    return (_SIGNED if type.is_signed else _UNSIGNED)[op]


def select_pure(s: Selection, value: Value) -> Registers:
    op, type, operands = value.op, value.type, value.operands
    source, varies = operands[-1].type, value in s.varying
    if source is F32 and (form := _ONE_INSTRUCTION.get(op)) and value not in s.with_extras:
        a, b = operands
        return (s.combine(form, s.vector(a), s.vector(b)),)
    is_wide = source in _WIDE_INTEGERS or type in _WIDE_INTEGERS
    if varies and is_wide:
        raise Unsupported
    if op is Op.BITCAST and type.size >= 4:
        return s.registers(operands[0])
    if not varies and (found := select_scalar(s, value)):
        return found
    if is_wide:
        raise Unsupported
    if source is F64 or type is F64:
        results = [_finished(s, value, x) for x in _with_doubles(s, value)]
        return tuple(results) if varies else (results[0],)
    has_extras = value in s.with_extras
    registers = _flushed_operands(s, value, 0) if has_extras else list(map(s.vector, operands))
    if op in _CONVERSIONS:
        [result] = _CONVERSIONS[op](s, value, registers)
    elif op is Op.SELECT:
        result = s.let(V_BLEND, registers[0], registers[2], registers[1])
    else:
        result = (_float if source is F32 else _integer)(s, value, *registers)
    return (_finished(s, value, result) if has_extras else result,)


def _with_doubles(s: Selection, value: Value) -> list[Register]:
    op, source = value.op, value.operands[-1].type
    halves = [_flushed_operands(s, value, half) for half in range(1 + (source is F64))]
    if op in _CONVERSIONS:
        return _CONVERSIONS[op](s, value, [x for (x,) in halves])
    if op is Op.SELECT:
        masks = widened(s, halves[0][0])
        return [s.let(V_BLEND, m, b, a) for m, (_, a, b) in zip(masks, halves, strict=True)]
    results = [_float(s, value, *each) for each in halves]
    if value.type is BOOL:
        return [s.let(_MIDDLE_PAIRS_SWAPPED, s.let(x86.EVEN_WORDS, *results))]
    return results


def _flushed_operands(s: Selection, user: Value, half: int) -> list[Register]:
    registers = []
    for value in user.operands:
        x = s.vector(value, half)
        registers.append(_flushed(s, x, value.type) if (user, value) in s.flushes.operands else x)
    return registers


def _finished(s: Selection, value: Value, x: Register) -> Register:
    if value in s.flushes.results:
        x = _flushed(s, x, value.type)
    if value in s.flat.canonical:
        x = s.let(V_BLEND, _is_nan(s, x, value.type), x, s.real(math.nan, value.type))
    return x


def _halves(s: Selection, form: Form, x: Register) -> list[Register]:
    return [s.let(form, x), s.let(form, s.let(x86.HIGH_HALF, x))]


def _joined(s: Selection, form: Form, halves: Sequence[Register]) -> Register:
    return s.let(x86.JOIN_HALVES, *(s.let(form, half) for half in halves))


def widened(s: Selection, mask: Register) -> list[Register]:
    """To choose between doubles."""
    return _halves(s, x86.WIDEN_MASK, mask)


# Floats.


def _forms(type: Type) -> dict[Op | str, Form]:
    return _DOUBLES if type is F64 else _FLOATS


def _is_nan(s: Selection, x: Register, type: Type) -> Register:
    return s.let(_forms(type)["unordered"], x, x)


def _flushed(s: Selection, x: Register, type: Type) -> Register:
    """Without its mantissa, a denormal is the zero of its sign, and no other number is zero."""
    coarse = s.let(V_AND, x, s.splat(-1 << (52 if type is F64 else 23), type.size))
    return s.let(V_BLEND, s.let(_forms(type)[Op.EQ], coarse, s.splat(0)), x, coarse)


def _float(s: Selection, value: Value, *operands: Register) -> Register:
    op, type, a = value.op, value.operands[0].type, operands[0]
    if op is Op.NEG:
        return s.let(V_XOR, a, s.real(-0.0, type))
    if op is Op.ABS:
        return s.let(V_AND, a, s.splat((1 << type.bits - 1) - 1, type.size))
    if op is not Op.MIN and op is not Op.MAX:
        return s.let(_forms(type)[op], *operands)
    result = s.let(_forms(type)[op], operands[1], a)
    if is_number(value.operands[0]):
        return result
    return s.let(V_BLEND, _is_nan(s, a, type), result, operands[1])


# Integers and booleans.


def wrapped(s: Selection, x: Register, type: Type) -> Register:
    """Wraps words to a narrower integer's range."""
    if type.size >= 4 or type is BOOL:
        return x
    if not type.is_signed:
        return s.let(V_AND, x, s.splat((1 << type.bits) - 1))
    spare = s.splat(32 - type.bits)
    return s.let(x86.V_SHIFT_SIGNED, s.let(x86.V_SHIFT_LEFT, x, spare), spare)


def _inverted(s: Selection, x: Register) -> Register:
    return s.let(V_XOR, x, s.splat(-1))


def less(s: Selection, a: Register, b: Register, type: Type = U32) -> Register:
    if not type.is_signed:
        a, b = (s.let(V_XOR, x, s.splat(_SIGN)) for x in (a, b))
    return s.let(x86.V_GREATER, b, a)


def _integer(s: Selection, value: Value, a: Register, b: Register | None = None) -> Register:
    op, type = value.op, value.operands[0].type
    if b is None:
        return wrapped(s, _one_integer(s, op, type, a), type)
    number = value.operands[1].constant
    if op is Op.AND and (result := _and_not(s, *value.operands)):
        return result
    if op is Op.MUL and number and number > 0 and number.bit_count() == 1:
        result = s.let(x86.shift_by(x86.V_SHIFT_LEFT, number.bit_length() - 1), a)
    elif op in _UNSIGNED:
        result = s.let(integer_form(op, type), a, b)
    elif op is Op.NE:
        result = _inverted(s, s.let(x86.V_EQUAL, a, b))
    elif op is Op.LT:
        result = less(s, a, b, type)
    elif op is Op.LE:
        result = s.let(x86.V_EQUAL, s.let(integer_form(Op.MIN, type), a, b), a)
    elif op is Op.SHL or op is Op.SHR:
        right = x86.V_SHIFT_SIGNED if type.is_signed else x86.V_SHIFT_RIGHT
        shift = x86.V_SHIFT_LEFT if op is Op.SHL else right
        if number is None:
            result = s.let(shift, a, s.let(V_AND, b, s.splat(type.bits - 1)))
        else:
            result = s.let(x86.shift_by(shift, number & type.bits - 1), a)
    else:
        result = _divide(s, value, a, b)
    return wrapped(s, result, value.type)


def _and_not(s: Selection, a: Value, b: Value) -> Register | None:
    """The AND of two booleans, if it can do without a NOT or a mask of all the lanes."""
    for one, other in ((a, b), (b, a)) if a.type is BOOL else ():
        if one.op is Op.NOT:
            return s.let(V_AND_NOT, s.vector(one.operands[0]), s.vector(other))
        if s.vector(one) is s.splat(-1):
            return s.vector(other)
    return None


def _one_integer(s: Selection, op: Op, type: Type, x: Register) -> Register:
    if op is Op.NOT:
        return _inverted(s, x)
    if op is Op.NEG:
        return s.let(x86.V_SUBTRACT, s.splat(0), x)
    if op is Op.ABS:
        return s.let(x86.V_ABSOLUTE, x) if type.is_signed else x
    if op is Op.TRAILING_ZEROS:
        x = s.let(V_AND_NOT, x, s.let(x86.V_ADD, x, s.splat(-1)))
    elif op is Op.LEADING_ZEROS:
        for step in (1, 2, 4, 8, 16):
            x = s.let(V_OR, x, s.let(x86.shift_by(x86.V_SHIFT_RIGHT, step), x))
        x = _inverted(s, x)
    return _popcount(s, wrapped(s, x, type.unsigned))


def _popcount(s: Selection, x: Register) -> Register:
    """Looks up each nibble, and sums the bytes in the top one."""
    table, nibbles = s.table(bytes(n.bit_count() for n in range(16)) * 2), s.splat(0x0F0F0F0F)
    both = (
        s.let(V_AND, each, nibbles) for each in (x, s.let(x86.shift_by(x86.V_SHIFT_RIGHT, 4), x))
    )
    counts = s.let(x86.V_ADD, *(s.let(x86.SHUFFLE_BYTES, table, each) for each in both))
    return s.let(x86.V_SHIFT_RIGHT, s.let(x86.V_MULTIPLY, counts, s.splat(0x01010101)), s.splat(24))


def _divide(s: Selection, value: Value, a: Register, b: Register) -> Register:
    """There is no vector integer division, but doubles are exact for 32 bits."""
    type, divisor = value.type, value.operands[1].constant
    if divisor and divisor.bit_count() == 1 and not type.is_signed:
        if value.op is Op.REM:
            return s.let(V_AND, a, s.splat(divisor - 1))
        return s.let(x86.shift_by(x86.V_SHIFT_RIGHT, divisor.bit_length() - 1), a)
    pairs = zip(_to_doubles(s, a, type), _to_doubles(s, b, type), strict=True)
    result = _from_doubles(s, [s.let(_DOUBLES[Op.DIV], *pair) for pair in pairs], type)
    if value.op is Op.REM:
        result = s.let(x86.V_SUBTRACT, a, s.let(x86.V_MULTIPLY, result, b))
    return s.let(V_OR, result, s.let(x86.V_EQUAL, b, s.splat(0)))


# Conversions.


def _to_doubles(s: Selection, x: Register, type: Type) -> list[Register]:
    if type is not U32:
        return _halves(s, x86.INT_TO_DOUBLE, x)
    centred = _halves(s, x86.INT_TO_DOUBLE, s.let(V_XOR, x, s.splat(_SIGN)))
    return [s.let(_DOUBLES[Op.ADD], half, s.real(_SIGN, F64)) for half in centred]


def _from_doubles(s: Selection, halves: Sequence[Register], type: Type) -> Register:
    """Of numbers that the type can hold."""
    if type is not U32:
        return _joined(s, x86.DOUBLE_TO_INT, halves)
    whole = (s.let(_DOUBLES[Op.TRUNC], half) for half in halves)
    centred = [s.let(_DOUBLES[Op.SUB], half, s.real(_SIGN, F64)) for half in whole]
    return s.let(V_XOR, _joined(s, x86.DOUBLE_TO_INT, centred), s.splat(_SIGN))


def _convert(s: Selection, value: Value, halves: Sequence[Register]) -> list[Register]:
    source, type, x = value.operands[0].type, value.type, halves[0]
    if source.is_float:
        return _convert_float(s, value, halves)
    if type is BOOL:
        return [_inverted(s, s.let(x86.V_EQUAL, x, s.splat(0)))]
    if source is BOOL:
        x = s.let(V_AND, x, s.splat(1))
    if type is F64:
        return _to_doubles(s, x, source)
    if type is not F32:
        return [wrapped(s, x, type)]
    if source is not U32:
        return [s.let(x86.INT_TO_FLOAT, x)]
    # Each part converts exactly, so the sum rounds just once.
    high = s.let(x86.INT_TO_FLOAT, s.let(x86.shift_by(x86.V_SHIFT_RIGHT, 16), x))
    low = s.let(x86.INT_TO_FLOAT, s.let(V_AND, x, s.splat(0xFFFF)))
    return [s.let(_FLOATS[Op.ADD], s.let(_FLOATS[Op.MUL], high, s.real(1 << 16, F32)), low)]


def _convert_float(s: Selection, value: Value, halves: Sequence[Register]) -> list[Register]:
    source, type = value.operands[0].type, value.type
    if type is BOOL:
        tests = [s.let(_forms(source)[Op.NE], half, s.splat(0)) for half in halves]
        return (
            tests
            if source is F32
            else [s.let(_MIDDLE_PAIRS_SWAPPED, s.let(x86.EVEN_WORDS, *tests))]
        )
    if type is F64:
        return _halves(s, x86.FLOAT_TO_DOUBLE, halves[0])
    if type is F32:
        return [_joined(s, x86.DOUBLE_TO_FLOAT, halves)]
    limits, known = np.iinfo(type.dtype), bounds(value.operands[0])
    if source is F32 and known and limits.min <= known[0] and known[1] < min(limits.max + 1, _SIGN):
        return [s.let(x86.FLOAT_TO_INT, halves[0])]
    numbers = [s.let(V_AND_NOT, _is_nan(s, half, source), half) for half in halves]
    if source is F32 and type.size == 4:
        return [_saturated_word(s, numbers[0], type)]
    for op, limit in ((Op.MAX, limits.min), (Op.MIN, limits.max)):
        numbers = [s.let(_forms(source)[op], each, s.real(limit, source)) for each in numbers]
    return [_from_doubles(s, numbers, type) if source is F64 else s.let(x86.FLOAT_TO_INT, *numbers)]


def _saturated_word(s: Selection, x: Register, type: Type) -> Register:
    """No float holds the upper limit. The instruction gives 0x80000000 for all beyond it."""

    def reaches(limit: int) -> Register:
        return s.let(_FLOATS[Op.LE], s.real(limit, F32), x)

    if type is I32:
        return s.let(V_XOR, s.let(x86.FLOAT_TO_INT, x), reaches(_SIGN))
    low = s.let(x86.FLOAT_TO_INT, s.let(_FLOATS[Op.MAX], x, s.splat(0)))
    excess = s.let(x86.FLOAT_TO_INT, s.let(_FLOATS[Op.SUB], x, s.real(_SIGN, F32)))
    return s.let(V_OR, s.let(V_OR, low, s.let(V_AND, excess, reaches(_SIGN))), reaches(2 * _SIGN))


def packed(s: Selection, x: Register, size: int) -> Register:
    """The low bytes of each word, side by side at the start of its half of the register."""
    picks = bytes(word + byte for word in range(0, 16, 4) for byte in range(size))
    return s.let(x86.SHUFFLE_BYTES, x, s.table(picks.ljust(16, b"\0") * 2))


def _half_to_float(s: Selection, _: Value, halves: Sequence[Register]) -> list[Register]:
    return [s.let(x86.HALF_TO_FLOAT, s.let(_MIDDLE_PAIRS_SWAPPED, packed(s, halves[0], 2)))]


def _float_to_half(s: Selection, _: Value, halves: Sequence[Register]) -> list[Register]:
    bits = s.let(x86.WIDEN_SHORTS, s.let(x86.FLOAT_TO_HALF, halves[0]))
    return [s.let(V_BLEND, _is_nan(s, halves[0], F32), bits, s.splat(0x7E00))]


_CONVERSIONS: dict[Op, Callable[[Selection, Value, Sequence[Register]], list[Register]]] = {
    Op.CONVERT: _convert,
    Op.BITCAST: _convert,  # Only between narrow integers.
    Op.HALF_TO_FLOAT: _half_to_float,
    Op.FLOAT_TO_HALF: _float_to_half,
}
