"""The second half of a batch: threads take tiles, and set up each primitive that touches theirs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from engine.pipeline import handles
from engine.pipeline.depth_bias import depth_bias
from engine.pipeline.layouts import (
    BATCH,
    CLOCKWISE,
    CLUSTER,
    CLUSTER_PRIMITIVE_BYTES,
    LANES,
    LAYER_SHIFT,
    OUTLINED,
    PIXEL,
    PLANES,
    PRIMITIVE_BLOCK,
    ROW,
    SHAPE,
    STIPPLE_SHIFT,
    TRIANGLE,
    BoundDraw,
    PrimitiveRow,
    VertexRow,
    cluster_bounds_offset,
)
from engine.pipeline.outline import (
    POLYGON_SIZE,
    Point,
    count_parts,
    drawn_as,
    is_triangle,
    outline,
    read_point,
    shape_of,
)
from engine.pipeline.tile_order import each_tile
from engine.pipeline.topology import pattern_record
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import Op
from hlsl.ir.records import Record
from hlsl.ir.types import BUFFER, F32, F64, I32, U32, Signature, uniform

FRAGMENT_STAGE = Signature(uniform(U32, BUFFER))  # The draw, and a TRIANGLE.
_BORROWS = 0x80008000


def build_tiles() -> Function:
    b = Builder("tiles", Signature())
    batch = Record(BATCH, b.buffer(handles.BATCH))
    with each_tile(b) as (low, high):
        tile = _Tile(b, low, high)
        with (
            b.for_range(0, batch["clusters"], LANES) as first,
            tile.each_touching(
                b.buffer(handles.CLUSTER_BOUNDS), cluster_bounds_offset(first)
            ) as lane,
        ):
            tile.draw_cluster(first + lane)
    return b.finish(lanes=LANES)


def _unpacked(pixel: Value) -> list[Value]:
    return [(pixel & 0xFFFF).bitcast(I32), (pixel >> 16).bitcast(I32)]


class _Tile:
    def __init__(self, b: Builder, low: Value, high: Value) -> None:
        self.b = b
        self.low, self.high = low, high
        self.polygon = b.scratch(POLYGON_SIZE)
        self.triangle = Record(TRIANGLE, b.scratch(TRIANGLE.itemsize), mutable=True)

    @contextmanager
    def each_touching(self, buffer: Value, offset: Value) -> Iterator[Value]:
        """Yields each lane whose bounds, in a row of LOWs and then of HIGHs, meet the tile's."""
        b = self.b
        low, high = (b.load_row(U32, buffer, offset, row * ROW) for row in (0, 1))
        # One subtraction compares x and y: each half keeps its top bit unless it had to borrow.
        kept = ((self.high | _BORROWS) - low) & ((high | _BORROWS) - self.low) & _BORROWS
        remaining = b.variable(U32, b.ballot(kept.eq(_BORROWS)), uniform=True)
        with b.loop() as done:
            lanes = remaining.get()
            b.exit(done, lanes.eq(0))
            remaining.set(lanes & lanes - 1)
            yield b.unary(Op.TRAILING_ZEROS, lanes)

    def draw_cluster(self, index: Value) -> None:
        b = self.b
        cluster = Record(CLUSTER, b.buffer(handles.CLUSTERS), index)
        bound = BoundDraw(b, cluster["draw"])
        self.triangle["cluster"] = index
        pattern_record(bound)  # Its window is then checked once, and its fields are hoisted.
        count = cluster["primitives"] * cluster["instances"]
        with b.hoisting(), b.for_range(0, count, LANES) as first:
            offset = index * CLUSTER_PRIMITIVE_BYTES + first // LANES * PRIMITIVE_BLOCK
            block = b.window(b.buffer(handles.PRIMITIVES), offset, PRIMITIVE_BLOCK)
            with self.each_touching(block, b.constant(U32, 0)) as lane:
                self.triangle["number"] = first + lane
                primitive = b.window(block, lane * 4, PRIMITIVE_BLOCK - ROW + 4)
                self.draw_primitive(bound, [b.load(U32, primitive, row * ROW) for row in range(6)])

    def draw_primitive(self, bound: BoundDraw, rows: list[Value]) -> None:
        b = self.b
        flags, vertices = rows[PrimitiveRow.FLAGS], rows[PrimitiveRow.VERTICES :]
        clockwise, outlined = (flags & CLOCKWISE).ne(0), (flags & OUTLINED).ne(0)
        self.describe(bound, rows, clockwise)
        with b.if_(outlined):
            self.draw_outline(bound, vertices, flags)
        with b.else_():
            points = [_plain_corner(bound, vertex, index) for index, vertex in enumerate(vertices)]
            self.draw_triangle(bound, points, _double_area(points))

    def draw_outline(self, bound: BoundDraw, vertices: Sequence[Value], flags: Value) -> None:
        b, polygon, parts = self.b, self.polygon, count_parts(bound)
        with b.for_range(0, parts) as part:
            corners = outline(bound, vertices, part, polygon)
            self.describe_shape(flags)
            with b.for_range(2, corners) as last:
                points = [read_point(polygon, index) for index in (0, last - 1, last)]
                area, clockwise = _double_area(points), (flags & CLOCKWISE).ne(0)
                # Snapping can turn a sliver of a clipped triangle over.
                turned = is_triangle(bound) & parts.eq(1) & (area > 0).ne(clockwise)
                with b.if_(area.ne(0) & ~turned):
                    self.draw_triangle(bound, points, area)

    def describe(self, bound: BoundDraw, rows: list[Value], clockwise: Value) -> None:
        """Fills in what all the triangles of a primitive share."""
        b, triangle = self.b, self.triangle
        for name, row, limit, tighter in (
            ("low", PrimitiveRow.LOW, self.low, b.max),
            ("high", PrimitiveRow.HIGH, self.high, b.min),
        ):
            for axis, pair in enumerate(zip(_unpacked(rows[row]), _unpacked(limit), strict=True)):
                triangle[name, axis] = tighter(*pair)
        for index in range(3):
            triangle["vertices", index] = rows[PrimitiveRow.VERTICES + index]
        outcode = bound.vertex(U32, rows[PrimitiveRow.VERTICES], VertexRow.OUTCODE)
        layer = (outcode >> LAYER_SHIFT) + bound.draw["view"]
        triangle["layer"] = b.select(layer < bound.batch["layers"], layer, 0)
        triangle["viewport"] = bound.viewport_index(outcode)
        front = clockwise.eq(bound.program["front_is_clockwise"].ne(0)) | ~is_triangle(bound)
        triangle["front_facing"] = front.to(U32)
        triangle["drawn_as"] = drawn_as(bound)

    def describe_shape(self, flags: Value) -> None:
        shape = shape_of(self.polygon)
        for name in SHAPE.names or ():
            for index in range(SHAPE[name].shape[0]):
                self.triangle[name, index] = shape[name, index]
        self.triangle["stipple_start"] = (flags >> STIPPLE_SHIFT).to(F32) / PIXEL

    def draw_triangle(self, bound: BoundDraw, points: Sequence[Point], area: Value) -> None:
        b, triangle = self.b, self.triangle
        sign = b.select(area > 0, b.constant(F64, 1), -1)
        slopes = []
        for edge in range(3):
            (x0, y0, *_), (x1, y1, *_) = points[edge - 2], points[edge - 1]
            across, down = (y0 - y1) * sign, (x1 - x0) * sign
            slopes.append((across, down))
            triangle["a", edge], triangle["b", edge] = across, down
            triangle["c", edge] = -(across * x0 + down * y0)
            # A sample exactly on an edge is inside if that is a left or a top edge.
            top_or_left = (across > 0) | (across.eq(0) & (down > 0))
            triangle["threshold", edge] = b.select(top_or_left, b.constant(F64, -1), 0)
        triangle["double_area"] = abs(area)
        scale = 1.0 / abs(area)
        planes = {}
        for field, name in enumerate(PLANES, 2):
            first = points[0][field]
            planes[name] = [first, *((point[field] - first) * scale for point in points[1:])]
            for index, coefficient in enumerate(planes[name]):
                triangle[name, index] = coefficient
        triangle["depth_bias"] = 0
        program = bound.program
        with b.if_(program["depth_bias"].ne(0) | program["slope_scaled_depth_bias"].ne(0)):
            _, k1, k2 = planes["z"]
            gradient = [k1 * slopes[1][axis] + k2 * slopes[2][axis] for axis in (0, 1)]
            depths = [point[2].to(F32) for point in points]
            triangle["depth_bias"] = depth_bias(bound, triangle, depths, gradient)
        b.call(program["fragment_stage"], FRAGMENT_STAGE, bound.index, triangle.bytes)


def _double_area(points: Sequence[Point]) -> Value:
    (x0, y0, *_), (x1, y1, *_), (x2, y2, *_) = points
    return (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)


def _plain_corner(bound: BoundDraw, vertex: Value, index: int) -> Point:
    b = bound.b
    own = b.window(bound.vertices, vertex, VertexRow.Q * ROW + 4)
    x, y = (b.load(I32, own, row * ROW).to(F64) for row in (VertexRow.X, VertexRow.Y))
    z, q = (b.load(F32, own, row * ROW).to(F64) for row in (VertexRow.Z, VertexRow.Q))
    return [x, y, z, q, *(q if index == i else b.constant(F64, 0) for i in (1, 2))]
