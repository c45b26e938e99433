"""Elementary functions of F32 values, made of IR operations so that every machine agrees on them.

Each is within 4 ULP unless it says otherwise, and exact where a shader would count on it:
exp2 and log2 at powers of two, sin 0, cos 0. The polynomials are minimax fits of relative error.
As on a GPU, exp2 gives no denormals and log2 takes them for zero.
"""

import math
from collections.abc import Sequence

from hlsl.ir.nodes import Operand, Value
from hlsl.ir.types import F32, F64, I32, U32

_EXP2 = (1.0, 0.69314706, 0.24022931, 0.055485282, 0.009675452, 0.0012467846, 0.00021612915)
_LOG2 = (2.88539, 0.96179885, 0.5767136, 0.43175474)
_SIN = (-0.1666666, 0.0083330665, -0.00019809602, 2.6057805e-06)
_ASIN = (0.16666754, 0.074952416, 0.0454771, 0.024147602, 0.042218566)
_SINH = (0.16666718, 0.008330211, 0.00020377405)
_TANH = (-0.33333284, 0.13331491, -0.053743497, 0.020650586, -0.0057170447)
_ATAN = (
    *(-0.33333167, 0.19994137, -0.14214209, 0.106789395),
    *(-0.07580576, 0.043553516, -0.016581168, 0.0029745866),
)

_LEAST_NORMAL = 2.0**-126
_SQRT_HALF_BITS = 0x3F3504F3
_SIGN = 1 << 31
_LOG2_E = math.log2(math.e)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def _odd_series(x: Value, coefficients: Sequence[float]) -> Value:
    """x + x³·P(x²), which gives a tiny x back unchanged."""
    square = x * x
    return x + x * square * polynomial(square, coefficients)


def _with_sign_of(magnitude: Value, x: Value) -> Value:
    return (magnitude.bitcast(U32) | x.bitcast(U32) & _SIGN).bitcast(F32)


def exp2(x: Value) -> Value:
    b = x.builder
    limited = b.clamp(x, -127.0, 128.0)  # The exponent fields of zero and of infinity.
    whole = b.floor(limited)
    exponent = b.clamp(whole + 127.0, 0.0, 255.0).to(I32)
    return b.select(x.ne(x), x, polynomial(limited - whole, _EXP2) * (exponent << 23).bitcast(F32))


def log2(x: Value) -> Value:
    b = x.builder
    bits = x.bitcast(I32)
    exponent = (bits - _SQRT_HALF_BITS) >> 23
    mantissa = (bits - (exponent << 23)).bitcast(F32)  # From √½ to √2.
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    result = ratio * polynomial(ratio * ratio, _LOG2) + exponent.to(F32)
    below = b.select(x > -_LEAST_NORMAL, b.constant(F32, -math.inf), math.nan)
    return b.select(x >= _LEAST_NORMAL, b.select(x < math.inf, result, x), below)


def exp(x: Value) -> Value:
    """As on a GPU, the error grows with x: by about one ULP for each unit."""
    return exp2(x * _LOG2_E)


def log(x: Value) -> Value:
    return log2(x) * math.log(2)


def log10(x: Value) -> Value:
    return log2(x) * math.log10(2)


def power(x: Value, y: Operand) -> Value:
    """exp2(y·log2 x), as on a GPU: NaN for a negative x and for 0⁰, and with the error of `exp`."""
    return exp2(log2(x) * y)


def _turns(x: Value) -> Value:
    """An angle as an F64 from -½ to ½ of a turn. Doubles keep hashes such as sin(x·1e5) right."""
    turns = x.to(F64) * (1 / math.tau)
    return turns - x.builder.round(turns)


def _sine_of_turns(turns: Value) -> Value:
    """For at most a quarter of a turn either way."""
    return _odd_series((turns * math.tau).to(F32), _SIN)


def sin(x: Value) -> Value:
    turns = _turns(x)
    nearest = x.builder.clamp(turns, -0.25, 0.25)
    return _sine_of_turns(nearest - (turns - nearest))


def cos(x: Value) -> Value:
    return _sine_of_turns(0.25 - abs(_turns(x)))


def tan(x: Value) -> Value:
    return sin(x) / cos(x)


def _folded_arcsine(x: Value) -> tuple[Value, Value]:
    """Whether |x| is above ½, and if so asin √((1 - |x|) / 2); otherwise asin x."""
    b = x.builder
    folded = abs(x) > 0.5
    return folded, _odd_series(b.select(folded, b.sqrt((1.0 - abs(x)) * 0.5), x), _ASIN)


def asin(x: Value) -> Value:
    folded, angle = _folded_arcsine(x)
    return x.builder.select(folded, _with_sign_of(math.pi / 2 - (angle + angle), x), angle)


def acos(x: Value) -> Value:
    b = x.builder
    folded, angle = _folded_arcsine(x)
    twice = angle + angle
    return b.select(folded, b.select(x < 0.0, math.pi - twice, twice), math.pi / 2 - angle)


def atan(x: Value) -> Value:
    b = x.builder
    steep = abs(x) > 1.0
    angle = _odd_series(b.select(steep, 1.0 / abs(x), abs(x)), _ATAN)
    return _with_sign_of(b.select(steep, math.pi / 2 - angle, angle), x)


def atan2(y: Value, x: Value) -> Value:
    """With DXC's rules: the sign of a zero plays no part, and atan2(0, 0) is π/2."""
    b = x.builder
    angle = atan(y / x)
    half_turn = b.select(y < 0.0, b.constant(F32, -math.pi), math.pi)
    return b.select(x < 0.0, angle + half_turn, b.select(x.eq(0.0), half_turn * 0.5, angle))


def _half_exp(x: Value) -> Value:
    """e^|x| / 2, which is still finite a little after e^|x| is not."""
    return exp2(abs(x) * _LOG2_E - 1.0)


def sinh(x: Value) -> Value:
    half = _half_exp(x)
    large = _with_sign_of(half - 0.25 / half, x)
    return x.builder.select(abs(x) < 1.0, _odd_series(x, _SINH), large)


def cosh(x: Value) -> Value:
    half = _half_exp(x)
    return half + 0.25 / half


def tanh(x: Value) -> Value:
    large = _with_sign_of(1.0 - 2.0 / (exp2(abs(x) * (2 * _LOG2_E)) + 1.0), x)
    return x.builder.select(abs(x) < 0.625, _odd_series(x, _TANH), large)
