"""Intrinsics that count, reinterpret, pack and unpack bits."""

from collections.abc import Callable
from functools import partial, reduce

from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import F32, F64, I16, I32, U16, U32, Type
from hlsl.lower.intrinsics.algebra import dot
from hlsl.lower.scalars import Leaves, join_words, split_words, truncated_half

_BYTE_SCALE = 255.001953  # Just over 255, so that truncation keeps n / 255 at n.


def _first_bit_high(x: Value) -> Value:
    """In a negative number, the highest bit that is clear."""
    if x.type.is_signed:
        x ^= x >> x.type.bits - 1
    return x.type.bits - 1 - x.builder.unary(Op.LEADING_ZEROS, x).to(U32)


def _first_bit_low(x: Value) -> Value:
    return x.builder.select(x.eq(0), -1, x.builder.unary(Op.TRAILING_ZEROS, x).to(U32))


def _reverse_bits(x: Value) -> Value:
    bits = x.to(x.type.unsigned)
    for level in range(x.type.bits.bit_length() - 1):
        width = 1 << level
        mask = ((1 << x.type.bits) - 1) // ((1 << width) + 1)  # 0101…, then 0011…, and so on.
        bits = bits >> width & mask | (bits & mask) << width
    return bits


def _as_uint(x: Value) -> Value | tuple[Value, Value]:
    return split_words(x) if x.type is F64 else x.bitcast(U32)


def _as_16_bits(type_: Type, x: Value) -> Value:
    return (x.builder.float_to_half(x) if x.type.is_float else x).to(type_)


def _as_half(x: Value) -> Value:
    return x if x.type.is_float else x.builder.half_to_float(x.to(U32))


def _bytes(type_: Type, packed: Leaves) -> Leaves:
    word = packed[0].to(type_)
    return [word << 24 - shift >> 24 for shift in range(0, 32, 8)]


def _pack(limits: tuple[int, int] | None, values: Leaves) -> Value:
    if limits:
        values = [x.builder.clamp(x, *limits) for x in values]
    return reduce(Value.__or__, ((x.to(U32) & 0xFF) << 8 * i for i, x in enumerate(values)))


def _dot4add(type_: Type, u: Leaves, v: Leaves, total: Leaves) -> Value:
    return total[0] + dot(_bytes(type_, u), _bytes(type_, v))


def _msad4(reference: Leaves, source: Leaves, totals: Leaves) -> Leaves:
    """Sums of absolute differences at four alignments, skipping the reference's zero bytes."""
    wanted, window = _bytes(U32, reference), _bytes(U32, source[:1]) + _bytes(U32, source[1:])
    b, sums = reference[0].builder, []
    for start, total in enumerate(totals):
        for x, y in zip(wanted, window[start:], strict=False):
            total += b.select(x.eq(0), 0, b.max(x, y) - b.min(x, y))
        sums.append(total)
    return sums


def _add_uint64(u: Leaves, v: Leaves) -> Leaves:
    sums = (join_words(*u[i : i + 2]) + join_words(*v[i : i + 2]) for i in range(0, len(u), 2))
    return [word for total in sums for word in split_words(total)]


COMPONENTWISE: dict[str, Callable[..., Value | tuple[Value, ...]]] = {
    "asdouble": lambda low, high: join_words(low, high).bitcast(F64),
    "asfloat": lambda x: x.bitcast(F32),
    "asfloat16": _as_half,
    "asint": lambda x: x.bitcast(I32),
    "asint16": partial(_as_16_bits, I16),
    "asuint": _as_uint,
    "asuint16": partial(_as_16_bits, U16),
    "countbits": lambda x: x.builder.unary(Op.POPCOUNT, x),
    "f16tof32": lambda x: x.builder.half_to_float(x),
    "f32tof16": truncated_half,
    "firstbithigh": _first_bit_high,
    "firstbitlow": _first_bit_low,
    "reversebits": _reverse_bits,
}
WHOLE: dict[str, Callable[..., Value | Leaves]] = {
    "AddUint64": _add_uint64,
    "D3DCOLORtoUBYTE4": lambda colour: [colour[i] * _BYTE_SCALE for i in (2, 1, 0, 3)],
    "dot4add_i8packed": partial(_dot4add, I32),
    "dot4add_u8packed": partial(_dot4add, U32),
    "msad4": _msad4,
    "pack_clamp_s8": partial(_pack, (-128, 127)),
    "pack_clamp_u8": partial(_pack, (0, 255)),
    **dict.fromkeys(("pack_s8", "pack_u8"), partial(_pack, None)),
    **dict.fromkeys(("unpack_s8s16", "unpack_s8s32"), partial(_bytes, I32)),
    **dict.fromkeys(("unpack_u8u16", "unpack_u8u32"), partial(_bytes, U32)),
}
