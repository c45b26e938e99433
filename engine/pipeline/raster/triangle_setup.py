"""Sets up a list of triangles, a lane for each."""

from collections.abc import Sequence
from functools import cache, reduce
from operator import and_
from typing import NamedTuple

from engine.pipeline.layouts import (
    CLOCKWISE,
    CORNER_FIELDS,
    OUTLINED,
    PIXEL,
    PLANES,
    BoundDraw,
    VertexRow,
    packed,
    unpacked,
)
from engine.pipeline.outline import Point, is_triangle
from engine.pipeline.raster.depth_bias import depth_bias
from engine.pipeline.raster.quads import first_block
from engine.pipeline.raster.triangles import TAKES_LIST, TriangleList, Triangles
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function, Value
from hlsl.ir.records import Record
from hlsl.ir.types import F32, F64, I32, U32

_LANES = 8  # More doubles would not fit the registers, and many lists are short.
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
    b = Builder("triangle setup", TAKES_LIST)
    listed = TriangleList(b.parameters[0], mutable=True)
    bound = BoundDraw(b, listed.header["draw"])
    with b.hoisting(), b.for_range(0, listed.header["triangles"], _LANES) as first:
        _set_up(bound, listed.header, Triangles(listed, first, _LANES))
    return b.finish(lanes=_LANES)


def _set_up(bound: BoundDraw, header: Record, triangles: Triangles) -> None:
    b, program = bound.b, bound.program
    points = [_corner(bound, triangles, index) for index in range(3)]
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


def _corner(bound: BoundDraw, triangles: Triangles, index: int) -> Point:
    b, is_outlined = bound.b, (triangles["flags"] & OUTLINED).ne(0)
    words = bound.vertex_rows(triangles["vertices", index], VertexRow.X, VertexRow.Q)
    x, y, z, q = (
        word.bitcast(type).to(F64) for word, type in zip(words, (I32, I32, F32, F32), strict=True)
    )
    plain = [x, y, z, q, *(q if index == other else 0 for other in (1, 2))]
    return [
        b.select(is_outlined, triangles["corners", number], own)
        for number, own in enumerate(plain, index * CORNER_FIELDS)
    ]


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
    triangles["start"] = packed(*(first_block(bound, at) for at in low)) - header["low"]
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
