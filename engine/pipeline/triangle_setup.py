"""Sets up a list of triangles, 16 at a time, and hands each to the stage that suits its size."""

from collections.abc import Sequence
from functools import cache, reduce
from operator import and_
from typing import NamedTuple

from engine.pipeline.depth_bias import depth_bias
from engine.pipeline.layouts import (
    CLOCKWISE,
    CORNER_FIELDS,
    LANES,
    PIXEL,
    PLANES,
    BoundDraw,
    packed,
    unpacked,
)
from engine.pipeline.outline import Point, is_triangle
from engine.pipeline.quads import QuadQueue, first_block
from engine.pipeline.triangles import FRAGMENT_STAGE, Triangle, TriangleList, Triangles
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function, Value
from hlsl.ir.records import Record
from hlsl.ir.types import BUFFER, F32, F64, I32, U32, Signature, uniform

SETUP = Signature(uniform(BUFFER))  # A list.
# So that the edge functions of a small triangle fit 32 bits all over a tile.
_LONGEST_SMALL_EDGE, _FAR = 1 << 21, 1 << 30


class _Edge(NamedTuple):
    a: Value
    b: Value
    c: Value
    threshold: Value


@cache
def setup_routine() -> Routine:
    return Routine(_build, "triangle setup")


def double_area(points: Sequence[Point]) -> Value:
    (x0, y0, *_), (x1, y1, *_), (x2, y2, *_) = points
    return (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)


def _build() -> Function:
    b = Builder("triangle setup", SETUP)
    listed = TriangleList(b.parameters[0], mutable=True)
    bound, count = BoundDraw(b, listed.header["draw"]), listed.header["triangles"]
    with b.for_range(0, count, LANES) as first:
        _set_up(bound, listed.header, Triangles(listed, first))
    queue = QuadQueue(bound, listed)
    with b.for_range(0, count) as slot:
        triangle = Triangle(listed, slot)
        with b.if_(triangle["is_small"].ne(0)):
            queue.add(triangle, slot)
            with b.if_(~queue.has_room):
                queue.draw()
        with b.else_():
            queue.draw()
            b.call(bound.program["fragment_stage"], FRAGMENT_STAGE, listed.bytes, slot)
    queue.draw()
    return b.finish(lanes=LANES)


def _set_up(bound: BoundDraw, header: Record, triangles: Triangles) -> None:
    b, program, fields = bound.b, bound.program, CORNER_FIELDS
    points = [[triangles["corners", fields * n + i] for i in range(fields)] for n in range(3)]
    area = double_area(points)
    triangles["double_area"] = abs(area)
    edges = _edges(points, area)
    for index, edge in enumerate(edges):
        for name, value in edge._asdict().items():
            triangles[name, index] = value
    _find_pixels(bound, header, triangles, edges, abs(area))
    scale, planes = 1.0 / abs(area), {}
    for field, name in enumerate(PLANES, 2):
        first = points[0][field]
        planes[name] = [first, *((point[field] - first) * scale for point in points[1:])]
        for index, coefficient in enumerate(planes[name]):
            triangles[name, index] = coefficient
    clockwise = (triangles["flags"] & CLOCKWISE).ne(0)
    front = clockwise.eq(program["front_is_clockwise"].ne(0)) | ~is_triangle(bound)
    triangles["front_facing"] = front.to(U32)
    triangles["depth_bias"] = 0
    with b.if_(program["depth_bias"].ne(0) | program["slope_scaled_depth_bias"].ne(0)):
        _, k1, k2 = planes["z"]
        gradient = [k1 * edges[1][axis] + k2 * edges[2][axis] for axis in (0, 1)]
        depths = [point[2].to(F32) for point in points]
        vertices = [triangles["vertices", index] for index in range(3)]
        triangles["depth_bias"] = depth_bias(bound, header["viewport"], vertices, depths, gradient)


def _edges(points: Sequence[Point], area: Value) -> list[_Edge]:
    b, edges = area.builder, []
    sign = b.select(area > 0, b.constant(F64, 1), -1)
    for edge in range(3):
        (x0, y0, *_), (x1, y1, *_) = points[edge - 2], points[edge - 1]
        across, down = (y0 - y1) * sign, (x1 - x0) * sign
        # A sample exactly on an edge is inside if that is a left or a top edge.
        top_or_left = (across > 0) | (across.eq(0) & (down > 0))
        threshold = b.select(top_or_left, b.constant(F64, -1), 0)
        edges.append(_Edge(across, down, -(across * x0 + down * y0), threshold))
    return edges


def _find_pixels(
    bound: BoundDraw, header: Record, triangles: Triangles, edges: Sequence[_Edge], area: Value
) -> None:
    """Cuts the bounds to the tile, and restates the edges in its pixels."""
    b, origin = bound.b, unpacked(header["low"])
    low = [*map(b.max, unpacked(triangles["low"]), origin)]
    high = [*map(b.min, unpacked(triangles["high"]), unpacked(header["high"]))]
    triangles["low"], triangles["high"] = packed(*low), packed(*high)
    triangles["start"] = packed(
        *(first_block(bound, at) - o for at, o in zip(low, origin, strict=True))
    )
    # The first pixel's samples lie in a square. Each edge is judged by its best corner of that.
    square = [
        [(at * PIXEL + bound.batch[name]).to(F64) for name in ("last_sample", "first_sample")]
        for at in origin
    ]
    conditions = [area < bound.program["small_area"].to(F64) * (2 * PIXEL**2)]
    for index, edge in enumerate(edges):
        x, y = (b.select(slope > 0, *ends) for slope, ends in zip(edge[:2], square, strict=True))
        first = b.floor((edge.a * x + edge.b * y + edge.c - edge.threshold - 1) * (1 / PIXEL))
        for name, whole in (("right", edge.a), ("down", edge.b), ("first", first)):
            triangles[name, index] = b.clamp(whole, -_FAR, _FAR).to(I32)
        conditions.append(abs(edge.a) + abs(edge.b) < _LONGEST_SMALL_EDGE)
    triangles["is_small"] = reduce(and_, conditions).to(U32)
