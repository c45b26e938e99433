"""Between a texel's bits and its four channels, in the IR (functional specification, 3.2).

This serves colour, vertex and depth formats alike, with depth in channel 0. A typeless format is
read as its usual view, and an unsupported one as no channels at all.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from engine.formats.dxgi import Format
from engine.formats.table import Field, FormatInfo, Kind, info, typed
from hlsl.ir.elementary import polynomial
from hlsl.ir.nodes import Value
from hlsl.ir.types import F32, I32, U8, U16, U32, Type

ALPHA = 3

# 255 * srgb(x) + 0.5 above the linear toe, in powers of the fourth root of x. It is within 0.003
# of a step, where Direct3D allows 0.1.
_SRGB_CURVE = (-15.215575, 42.06837, 317.27457, -142.17669, 69.551822, -16.003543)
_SRGB_TOE = 0.0031308
# The way back, in powers of 255 minus the code. It is within 0.02 of a step, where 0.5 is allowed.
_LINEAR_CURVE = (1, -0.0089335345, 2.369029e-05, -1.7610606e-08, 2.6466793e-11, -7.5478796e-14)
_LAST_TOE_CODE = 10


def word_layout(format: Format) -> tuple[Type, int]:
    """The type and number of the words that make up a texel."""
    size = info(format).block_bytes or 1
    word = next(type for type in (U32, U16, U8) if size % type.size == 0)
    return word, size // word.size


def channel_type(format: Format) -> Type:
    return {Kind.UINT: U32, Kind.SINT: I32}.get(info(format).kind, F32)


def decode(format: Format, words: Sequence[Value]) -> list[Value]:
    """Four values of the format's channel type. Missing channels are 0, 0, 0, 1."""
    return normalized(format, decode_unscaled(format, words))


def normalized(format: Format, unscaled: Sequence[Value]) -> list[Value]:
    pairs = zip(unscaled, scales(format), strict=True)
    return [_divide(value, scale) if scale != 1 else value for value, scale in pairs]


def decode_unscaled(
    format: Format, words: Sequence[Value], *, blended: bool = False
) -> list[Value]:
    """Each channel times its scale, so that a filter can divide once for all of its taps. Texels
    that will be `blended` take sRGB from a curve, which is much faster than the exact table."""
    about, b = info(typed(format)), words[0].builder
    values = [b.constant(channel_type(format), channel == ALPHA) for channel in range(4)]
    for field in about.fields:
        values[field.channel] = _decode_field(about, field, words, blended)
    return values


@cache
def scales(format: Format) -> tuple[int, ...]:
    about, result = info(typed(format)), [1] * 4
    for field in about.fields:
        if about.kind in (Kind.UNORM, Kind.SNORM) and not _is_srgb(about, field):
            result[field.channel] = _limits(about, field)[1]
    return tuple(result)


def encode(format: Format, values: Sequence[Value]) -> list[Value]:
    """The texel's words. Values are 32 bits wide, and are taken as the channel type, bit for bit.
    Only the channels that the format holds are looked at."""
    about = info(typed(format))
    chosen = [values[field.channel].bitcast(channel_type(format)) for field in about.fields]
    if about.kind is Kind.SHAREDEXP:
        return [_encode_shared_exponent(chosen)]
    codes = [_encode_field(about, *pair) for pair in zip(about.fields, chosen, strict=True)]
    return _pack(about, codes, values[0])


def encode_bits(format: Format, values: Sequence[Value]) -> list[Value]:
    """Each channel takes the low bits of its value, with no conversion."""
    about = info(typed(format))
    codes = [values[field.channel].bitcast(U32) & _mask(field) for field in about.fields]
    return _pack(about, codes, values[0])


def channel_mask(format: Format, channels: int) -> list[int]:
    """For each word, the bits that belong to the channels in this write mask."""
    word, count = word_layout(format)
    bits = sum(_mask(f) << f.shift for f in info(format).fields if channels >> f.channel & 1)
    return [bits >> index * word.bits & (1 << word.bits) - 1 for index in range(count)]


@cache
def srgb_table() -> bytes:
    """The linear float for each of the 256 codes."""
    x = np.arange(256) / 255
    return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4).astype("<f4").tobytes()


def _divide(code: Value, scale: int) -> Value:
    """As exact as a division for whole codes: the larger product fits a float without rounding."""
    high = (1 << 23) // scale / (1 << 23)
    if not high:
        return code / scale
    return code * high + code * (1 / scale - high)


def _mask(field: Field) -> int:
    return (1 << field.bits) - 1


def _is_srgb(about: FormatInfo, field: Field) -> bool:
    return about.srgb and field.channel != ALPHA


def _limits(about: FormatInfo, field: Field) -> tuple[int, int]:
    high = _mask(field) >> about.is_signed
    return (-high - (about.kind is not Kind.SNORM) if about.is_signed else 0), high


def _extract(words: Sequence[Value], field: Field, signed: bool) -> Value:
    """As an I32, which converts to float in one instruction."""
    index, shift = divmod(field.shift, words[0].type.bits)
    word = words[index].to(U32)
    if signed:
        return word.bitcast(I32) << 32 - shift - field.bits >> 32 - field.bits
    topmost = shift + field.bits == words[0].type.bits
    return (word >> shift if topmost else word >> shift & _mask(field)).bitcast(I32)


def _decode_field(about: FormatInfo, field: Field, words: Sequence[Value], blended: bool) -> Value:
    code = _extract(words, field, about.is_signed)
    b = code.builder
    if about.is_integer:
        return code.bitcast(channel_type(about.format))
    if _is_srgb(about, field) and blended:
        x = code.to(F32)
        curve = polynomial(255 - x, _LINEAR_CURVE)
        return b.select(x > _LAST_TOE_CODE, curve, x * (1 / 255 / 12.92))
    if _is_srgb(about, field):
        return b.load(F32, b.table(srgb_table()), code.bitcast(U32) << 2, invariant=True)
    if about.kind is Kind.SNORM:
        return b.max(code, _limits(about, field)[0]).to(F32)
    if about.kind is Kind.SHAREDEXP:
        return code.to(F32) * _power_of_two((words[0] >> 27) - 24)
    if about.kind is not Kind.FLOAT:
        return code.to(F32)
    if field.bits == 32:
        return code.bitcast(F32)
    # Floats of 10 and 11 bits are halves without the sign and the low bits.
    return b.half_to_float(code.bitcast(U32) << max(15 - field.bits, 0))


def _encode_field(about: FormatInfo, field: Field, x: Value) -> Value:
    b = x.builder
    if field.bits == 32:
        return x.bitcast(U32)
    if about.kind is Kind.FLOAT:
        return b.float_to_half(x) if field.bits == 16 else _encode_small_float(x, field.bits - 5)
    low, high = _limits(about, field)
    if about.is_integer:
        code = b.clamp(x, low, high) if low else b.min(x, high)
    else:
        code = b.clamp(_before_truncation(about, field, x), low, high).to(I32)
    return code.bitcast(U32) & _mask(field) if low else code.bitcast(U32)


def _before_truncation(about: FormatInfo, field: Field, x: Value) -> Value:
    b, high = x.builder, _limits(about, field)[1]
    if _is_srgb(about, field):
        curve = polynomial(b.sqrt(b.sqrt(b.saturate(x))), _SRGB_CURVE)
        return b.select(x > _SRGB_TOE, curve, x * (12.92 * 255) + 0.5)
    if about.kind is Kind.UNORM:
        # At 24 bits a float has no room for the half.
        return x * high + 0.5 if field.bits < 24 else b.round(x * high)
    number = b.select(x.eq(x), x, 0)
    if about.kind is Kind.SNORM:
        return number * high + b.select(number < 0, b.constant(F32, -0.5), 0.5)
    return b.round(number)


def _encode_small_float(x: Value, mantissa: int) -> Value:
    """Rounds to nearest even, as far as the largest finite number. Negative numbers become 0."""
    b, dropped = x.builder, 23 - mantissa
    infinity = 31 << mantissa
    finite = b.clamp(x, 0, (2 - 2.0**-mantissa) * 2**15)
    bits = finite.bitcast(U32)
    rounded = bits + (bits >> dropped & 1) + ((1 << dropped - 1) - 1 - (112 << 23))
    # Adding this leaves a denormal's mantissa, rounded, in the low bits.
    denormal = (finite + 2.0 ** (dropped - 14)).bitcast(U32) & 0xFFF
    code = b.select(finite < 2.0**-14, denormal, rounded >> dropped)
    code = b.select(x.eq(float("inf")), infinity, code)
    return b.select(x.eq(x), code, infinity | (1 << mantissa) - 1)


def _encode_shared_exponent(rgb: Sequence[Value]) -> Value:
    b = rgb[0].builder
    red, green, blue = (b.clamp(x, 0, 511 * 2**7) for x in rgb)
    largest = b.max(b.max(b.max(red, green), blue), 2.0**-16)
    # Rounding the largest to nine bits may carry into its exponent.
    exponent = (largest.bitcast(U32) + (1 << 14) >> 23) - 111
    word = exponent << 27
    for index, x in enumerate((red, green, blue)):
        word |= b.clamp(x * _power_of_two(24 - exponent) + 0.5, 0, 511).to(U32) << 9 * index
    return word


def _power_of_two(exponent: Value) -> Value:
    return (exponent + 127 << 23).bitcast(F32)


def _pack(about: FormatInfo, codes: Sequence[Value], any_value: Value) -> list[Value]:
    word, count = word_layout(about.format)
    words = [any_value.builder.constant(U32, 0)] * count
    for field, code in zip(about.fields, codes, strict=True):
        index, shift = divmod(field.shift, word.bits)
        words[index] |= code << shift
    return [each.to(word) for each in words]
