"""The comparisons that depth tests, stencil tests and samplers make."""

from collections.abc import Callable

from engine.capture.resources import Comparison
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL

COMPARISONS: dict[Comparison, Callable[[Value, Value], Value]] = {
    Comparison.NEVER: lambda a, _: a.builder.constant(BOOL, False),
    Comparison.LESS: lambda a, b: a < b,
    Comparison.EQUAL: lambda a, b: a.eq(b),
    Comparison.LESS_EQUAL: lambda a, b: a <= b,
    Comparison.GREATER: lambda a, b: a > b,
    Comparison.NOT_EQUAL: lambda a, b: a.ne(b),
    Comparison.GREATER_EQUAL: lambda a, b: a >= b,
    Comparison.ALWAYS: lambda a, _: a.builder.constant(BOOL, True),
}
