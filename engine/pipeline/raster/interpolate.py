"""What a triangle is at a point in each pixel of a wave: coverage, depth and attributes."""

from collections.abc import Sequence
from functools import reduce
from operator import and_

from engine.pipeline.layouts import ROW, BoundDraw, VertexRow
from engine.pipeline.raster.triangles import Triangle, record_at
from engine.pipeline.signatures import Component
from engine.pipeline.vertex import output_rows, vertex_rows
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.types import F32, F64
from hlsl.reflection import Interpolation, Reflection


class SamplePoint:
    """The triangle's three edge functions, at one point for each lane.

    Each is kept as what differs between the lanes of a wave, which is the same in every wave, and
    what they have in common. All are whole numbers, so the order of the sums does not matter.
    """

    def __init__(self, triangle: Triangle, own: Sequence[Value], common: Sequence[Value]) -> None:
        self._triangle, self._own, self._common = triangle, own, common

    @classmethod
    def at(cls, triangle: Triangle, x: Value, y: Value) -> "SamplePoint":
        own = [triangle["a", edge] * x + triangle["b", edge] * y for edge in range(3)]
        return cls(triangle, own, [triangle["c", edge] for edge in range(3)])

    def moved(self, dx: Operand, dy: Operand) -> "SamplePoint":
        """By some subpixels."""
        t = self._triangle
        if isinstance(dx, int) and isinstance(dy, int) and dx == dy == 0:
            return self
        common = [each + t["b", i] * dy + t["a", i] * dx for i, each in enumerate(self._common)]
        return SamplePoint(t, self._own, common)

    def inside(self) -> Value:
        edges = enumerate(zip(self._own, self._common, strict=True))
        return reduce(and_, (own > self._triangle["threshold", i] - c for i, (own, c) in edges))

    def plane(self, name: str) -> Value:
        """One of a CORNER's fields. It is found in doubles, from the exact edge functions, so that
        it is the same for any tile size and stays accurate in a triangle that is mostly unseen."""
        t, (first, second) = self._triangle, (self._own[i] + self._common[i] for i in (1, 2))
        return (t[name, 0] + t[name, 1] * first + t[name, 2] * second).to(F32)

    def w(self) -> Value:
        return 1.0 / self.plane("q")


class DepthRange:
    """That of the triangle's viewport."""

    def __init__(self, bound: BoundDraw, triangle: Triangle, clamps: bool) -> None:
        viewport = bound.viewport(triangle.shared["viewport"])
        self._b, self._triangle, self._clamps = bound.b, triangle, clamps
        self._near, self._far = viewport["near"], viewport["far"]

    def at(self, point: SamplePoint) -> Value:
        scaled = point.plane("z") * (self._far - self._near)
        return scaled + self._near + self._triangle["depth_bias"]

    def clamped(self, depth: Value) -> Value:
        """Without Vulkan's depth clamp, it still keeps to 0 and 1 unless the viewport does not."""
        b = self._b
        low, high = b.min(self._near, self._far), b.max(self._near, self._far)
        if not self._clamps:
            low, high = b.min(low, 0), b.max(high, 1)
        raised = b.select(depth > low, depth, low)
        return b.select(raised < high, raised, high)


class Attributes:
    """The vertex shader's outputs at the triangle's three vertices."""

    def __init__(self, bound: BoundDraw, triangle: Triangle, shader: Reflection) -> None:
        self._b = bound.b
        size = (vertex_rows(shader) - 1) * ROW + 4
        self._vertices = [
            record_at(bound.vertices, triangle["vertices", i], size) for i in range(3)
        ]
        self.rows = output_rows(shader)

    def _at_vertices(self, row: int) -> list[Value]:
        return [self._b.load(F32, *vertex, row * ROW, invariant=True) for vertex in self._vertices]

    def weights(self, point: SamplePoint, mode: Interpolation) -> list[Value]:
        """Of the second and third vertices."""
        linear = mode is Interpolation.LINEAR
        scales = self._at_vertices(VertexRow.CLIP + 3)[1:] if linear else [point.w()] * 2
        return [point.plane(name) * scale for name, scale in zip(("n1", "n2"), scales, strict=True)]

    def at_vertex(self, output: Component, vertex: int) -> Value:
        return self._at_vertices(self.rows[output.row][output.number])[vertex]

    def at(self, point: SamplePoint, output: Component, mode: Interpolation) -> Value:
        a, b, c = self._at_vertices(self.rows[output.row][output.number])
        u, v = self.weights(point, mode)
        return a + (u * (b - a) + v * (c - a))


def centroid(positions: Sequence[tuple[int, int]], covered: Sequence[Value]) -> list[Value]:
    """The offset of the first covered sample, or of the centre if all or none are covered."""
    b, whole = covered[0].builder, reduce(and_, covered)
    offsets = [b.constant(F64, 0)] * 2
    for position, is_covered in zip(positions[::-1], covered[::-1], strict=True):
        offsets = [
            b.select(is_covered & ~whole, *pair) for pair in zip(position, offsets, strict=True)
        ]
    return offsets
