"""What follows from where a sample lies within a point or a line."""

from collections.abc import Sequence

from engine.pipeline.layouts import PIXEL, STIPPLE_SHIFT, BoundDraw, Drawn
from engine.pipeline.raster.triangles import Triangle
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.types import F32, F64, I32, U32


class ShapePoint:
    """The coordinates of `layouts.SHAPE`, at so many subpixels from the centre of each pixel."""

    def __init__(
        self,
        bound: BoundDraw,
        triangle: Triangle,
        pixel: Sequence[Value],
        offset: Sequence[Operand] = (0, 0),
    ) -> None:
        self._b, self._program, self._triangle = bound.b, bound.program, triangle
        x, y = ((p.to(F64) + 0.5) * PIXEL + d for p, d in zip(pixel, offset, strict=True))
        self._s, self._t = (
            triangle[name, 0] + triangle[name, 1] * x + triangle[name, 2] * y for name in "st"
        )
        self._is_line = triangle.shared["drawn_as"].eq(Drawn.LINE)

    def point_coordinates(self) -> list[Value]:
        is_point = self._triangle.shared["drawn_as"].eq(Drawn.POINT)
        return [self._b.select(is_point, each.to(F32), 0) for each in (self._s, self._t)]

    def passes_stipple(self) -> Value:
        start = (self._triangle["flags"] >> STIPPLE_SHIFT).to(F32) / PIXEL
        counter = self._s + start.to(F64)
        step = self._b.floor(counter / self._program["stipple_factor"].to(F64))
        bit = step.to(I32).bitcast(U32) & 15
        return ~self._is_line | (self._program["stipple_pattern"] >> bit & 1).ne(0)

    def line_coverage(self) -> Value:
        """The share of the pixel that a smooth line covers, as if the pixel were turned to lie
        square with it."""
        half_width = self._program["line_width"].to(F64) * 0.5
        along = self._overlap(self._s, 0, self._triangle["length", 0])
        across = self._overlap(self._t, -half_width, half_width)
        return self._b.select(self._is_line, (along * across).to(F32), 1)

    def _overlap(self, centre: Value, low: Operand, high: Value) -> Value:
        b = self._b
        return b.max(b.min(centre + 0.5, high) - b.max(centre - 0.5, low), 0)
