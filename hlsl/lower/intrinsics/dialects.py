"""The intrinsics and operators that mean something else in SPIR-V, or to glslang alone."""

from collections.abc import Callable
from functools import partial

from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.lower.intrinsics import arithmetic
from hlsl.lower.scalars import BINARY, Leaves
from hlsl.options import Options

_Componentwise = dict[str, Callable[..., Value | tuple[Value, ...]]]


def _signed_frexp(x: Value) -> tuple[Value, Value]:
    mantissa, exponent = arithmetic.frexp(x)
    return x.builder.select(x < 0.0, -mantissa, mantissa), exponent


def _modulo(x: Value, y: Value) -> Value:
    """OpFMod and OpSMod, whose result has the sign of the divisor."""
    b = x.builder
    if x.type.is_float:
        return x - b.floor(x / y) * y
    rest = BINARY["%"](x, y)
    if not x.type.is_signed:
        return rest
    return b.select(rest.ne(0) & ((rest ^ y) < 0), rest + y, rest)


def _lit_without_power(n_dot_l: Leaves, n_dot_h: Leaves, exponent: Leaves) -> Leaves:
    [diffuse], [highlight] = n_dot_l, n_dot_h
    b = diffuse.builder
    one = b.constant(diffuse.type, 1)
    specular = b.select(b.min(diffuse, highlight) < 0.0, 0.0, highlight * exponent[0])
    return [one, b.max(diffuse, 0.0), specular, one]


_SPIRV: _Componentwise = {
    "f32tof16": lambda x: x.builder.float_to_half(x),
    "fmod": BINARY["%"],
    "frexp": _signed_frexp,
}
_GLSLANG: _Componentwise = _SPIRV | {"fmod": _modulo}
# glslang's prefix sums and products count the lane's own value too.
_INCLUSIVE = {"WavePrefixSum": Op.ADD, "WavePrefixProduct": Op.MUL}


def operators(options: Options) -> dict[str, Callable[[Value, Value], Value]]:
    return BINARY | {"%": _modulo} if options.glslang else BINARY


def componentwise(options: Options, name: str) -> Callable[..., Value | tuple[Value, ...]] | None:
    if options.glslang:
        return _GLSLANG.get(name)
    return _SPIRV.get(name) if options.spirv else None


def whole(options: Options, name: str) -> Callable[..., Leaves] | None:
    return _lit_without_power if options.glslang and name == "lit" else None


def with_own_lane(options: Options, name: str, results: Leaves, *arguments: Leaves) -> Leaves:
    """The results of an intrinsic, made inclusive if it is a scan that this compiler has so."""
    if not (options.glslang and name in _INCLUSIVE):
        return results
    return list(map(partial(results[0].builder.binary, _INCLUSIVE[name]), results, *arguments))
