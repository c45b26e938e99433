"""Half-precision conversions from integer operations, for processors that have none."""

from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Value, walk
from hlsl.ir.ops import Op
from hlsl.ir.rewrite import Rewriter
from hlsl.ir.types import F32, U32

_INFINITY = 0x7F800000
_REBIAS = (127 - 15) << 23


def _half_to_float(b: Builder, half: Value) -> Value:
    sign, magnitude = (half & 0x8000) << 16, half & 0x7FFF
    denormal = (magnitude.to(F32) * 2.0**-24).bitcast(U32)
    bits = b.select(magnitude < 0x400, denormal, (magnitude << 13) + _REBIAS)
    bits = b.select(magnitude.eq(0x7C00), _INFINITY, bits) | sign
    return b.select(magnitude > 0x7C00, 0x7FC00000, bits).bitcast(F32)


def _float_to_half(b: Builder, x: Value) -> Value:
    bits = x.bitcast(U32)
    magnitude = bits & 0x7FFFFFFF
    # Adding 0.5 leaves the mantissa counting steps of 2**-24, and rounds to even on the way.
    denormal = (abs(x) + 0.5).bitcast(U32) - 0x3F000000
    normal = magnitude - _REBIAS + 0xFFF + (magnitude >> 13 & 1) >> 13
    half = b.select(magnitude < _REBIAS + (1 << 23), denormal, b.min(normal, 0x7C00))
    return b.select(magnitude > _INFINITY, 0x7E00, half | bits >> 16 & 0x8000)


_EXPANSIONS = {Op.HALF_TO_FLOAT: _half_to_float, Op.FLOAT_TO_HALF: _float_to_half}


class _Expander(Rewriter):
    def copy(self, old: Value) -> Value:
        expand = _EXPANSIONS.get(old.op)
        return expand(self.b, self.new(old.operands[0])) if expand else super().copy(old)


def expand_halves(function: Function) -> Function:
    needed = any(isinstance(node, Value) and node.op in _EXPANSIONS for node in walk(function.body))
    return _Expander(function).rewrite() if needed else function
