"""Depth bias (functional specification, 15.10), which Vulkan defines in the same way."""

from collections.abc import Sequence

from engine.pipeline.layouts import PIXEL, BoundDraw, VertexRow
from engine.pipeline.outline import count_parts, determinant, is_triangle
from hlsl.ir.nodes import Value
from hlsl.ir.records import Record
from hlsl.ir.types import F32, F64, U32


def depth_bias(
    bound: BoundDraw,
    viewport_index: Value,
    vertices: Sequence[Value],
    depths: Sequence[Value],
    slopes: Sequence[Value],
) -> Value:
    """`depths` are at the corners, and `slopes` for a subpixel in x and y. The edges or vertices of
    an unfilled triangle take the triangle's bias. Other lines and points have none."""
    b, program, unit = bound.b, bound.program, bound.batch["depth_unit"]
    viewport, filled = bound.viewport(viewport_index), count_parts(bound).eq(1)
    own_depths = [bound.vertex(F32, vertex, VertexRow.Z) for vertex in vertices]
    depths = [b.select(filled, *pair) for pair in zip(depths, own_depths, strict=True)]
    pairs = zip(slopes, _slopes(bound, vertices, viewport), strict=True)
    dx, dy = (abs(b.select(filled, *pair)) for pair in pairs)

    near, scale = viewport["near"], viewport["far"] - viewport["near"]
    first, second, third = (abs(near + b.saturate(depth) * scale) for depth in depths)
    power_of_two = (b.max(b.max(first, second), third).bitcast(U32) & 0x7F800000).bitcast(F32)
    bias = program["depth_bias"] * b.select(unit > 0, unit, power_of_two * 2.0**-23)
    bias += program["slope_scaled_depth_bias"] * (b.max(dx, dy) * PIXEL).to(F32) * abs(scale)
    clamp = program["depth_bias_clamp"]
    bias = b.select(clamp > 0, b.min(bias, clamp), b.select(clamp < 0, b.max(bias, clamp), bias))
    return b.select(is_triangle(bound), bias, 0)


def _slopes(bound: BoundDraw, vertices: Sequence[Value], viewport: Record) -> list[Value]:
    """Solves z = ax + by + cw by Cramer's rule, which holds behind the eye too."""
    x, y, z, w = (
        [bound.vertex(F32, vertex, VertexRow.CLIP + axis).to(F64) for vertex in vertices]
        for axis in range(4)
    )
    whole = determinant(x, y, w)
    return [
        part / (whole * viewport["scale", axis].to(F64))
        for axis, part in enumerate((determinant(z, y, w), determinant(x, z, w)))
    ]
