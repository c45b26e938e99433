"""The second half of a batch: threads take tiles, and list the triangles that touch theirs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from engine.pipeline import handles
from engine.pipeline.layouts import (
    BATCH,
    CLOCKWISE,
    CLUSTER,
    CLUSTER_PRIMITIVE_BYTES,
    LANES,
    LAYER_SHIFT,
    LISTED_TRIANGLES,
    OUTLINED,
    PRIMITIVE_BLOCK,
    ROW,
    SHAPE,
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
from engine.pipeline.triangle_setup import SETUP, double_area
from engine.pipeline.triangles import LIST_SIZE, Triangle, TriangleList
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import Op
from hlsl.ir.records import Record
from hlsl.ir.types import F32, F64, I32, U32, Signature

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


class _Tile:
    def __init__(self, b: Builder, low: Value, high: Value) -> None:
        self.b = b
        self.low, self.high = low, high
        self.polygon = b.scratch(POLYGON_SIZE)
        self.listed = TriangleList(b.scratch(LIST_SIZE), mutable=True)
        self.header = self.listed.header
        self.header["low"], self.header["high"] = self.low, self.high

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
        b, header = self.b, self.header
        cluster = Record(CLUSTER, b.buffer(handles.CLUSTERS), index)
        bound = BoundDraw(b, cluster["draw"])
        header["cluster"], header["draw"], header["drawn_as"] = index, bound.index, drawn_as(bound)
        count = cluster["primitives"] * cluster["instances"]
        with b.hoisting(), b.for_range(0, count, LANES) as first:
            offset = index * CLUSTER_PRIMITIVE_BYTES + first // LANES * PRIMITIVE_BLOCK
            block = b.window(b.buffer(handles.PRIMITIVES), offset, PRIMITIVE_BLOCK)
            with self.each_touching(block, b.constant(U32, 0)) as lane:
                primitive = b.window(block, lane * 4, PRIMITIVE_BLOCK - ROW + 4)
                rows = [b.load(U32, primitive, row * ROW) for row in range(6)]
                self.add_primitive(bound, first + lane, rows)
        self.draw_list(bound)

    def draw_list(self, bound: BoundDraw) -> None:
        with self.b.if_(self.header["triangles"].ne(0)):
            self.b.call(bound.batch["setup"], SETUP, self.listed.bytes)
            self.header["triangles"] = 0

    def add_primitive(self, bound: BoundDraw, number: Value, rows: list[Value]) -> None:
        b, header, vertices = self.b, self.header, rows[PrimitiveRow.VERTICES :]
        outcode = bound.vertex(U32, vertices[0], VertexRow.OUTCODE)
        layer = (outcode >> LAYER_SHIFT) + bound.draw["view"]
        layer = b.select(layer < bound.batch["layers"], layer, 0)
        viewport = bound.viewport_index(outcode)
        with b.if_(layer.ne(header["layer"]) | viewport.ne(header["viewport"])):
            self.draw_list(bound)
            header["layer"], header["viewport"] = layer, viewport
        with b.if_((rows[PrimitiveRow.FLAGS] & OUTLINED).ne(0)):
            self.add_outline(bound, number, rows)
        with b.else_():
            triangle = self.add_triangle(bound, number, rows)
            _set_corners(triangle, [_plain_corner(bound, v, i) for i, v in enumerate(vertices)])

    def add_outline(self, bound: BoundDraw, number: Value, rows: list[Value]) -> None:
        b, polygon, parts = self.b, self.polygon, count_parts(bound)
        clockwise = (rows[PrimitiveRow.FLAGS] & CLOCKWISE).ne(0)
        with (
            b.for_range(0, parts) as part,
            b.for_range(2, outline(bound, rows[PrimitiveRow.VERTICES :], part, polygon)) as last,
        ):
            points = [read_point(polygon, index) for index in (0, last - 1, last)]
            area = double_area(points)
            # Snapping can turn a sliver of a clipped triangle over.
            turned = is_triangle(bound) & parts.eq(1) & (area > 0).ne(clockwise)
            with b.if_(area.ne(0) & ~turned):
                triangle, shape = self.add_triangle(bound, number, rows), shape_of(polygon)
                _set_corners(triangle, points)
                for name in SHAPE.names or ():
                    for index in range(SHAPE[name].shape[0]):
                        triangle[name, index] = shape[name, index]

    def add_triangle(self, bound: BoundDraw, number: Value, rows: list[Value]) -> Triangle:
        """With what all the triangles of a primitive share."""
        with self.b.if_(self.header["triangles"].eq(LISTED_TRIANGLES)):
            self.draw_list(bound)
        slot = self.header["triangles"]
        self.header["triangles"] = slot + 1
        triangle = Triangle(self.listed, slot)
        triangle["number"] = number
        triangle["low"], triangle["high"], triangle["flags"], *vertices = rows
        for index, vertex in enumerate(vertices):
            triangle["vertices", index] = vertex
        return triangle


def _set_corners(triangle: Triangle, points: Sequence[Point]) -> None:
    for index, value in enumerate(chain.from_iterable(points)):
        triangle["corners", index] = value


def _plain_corner(bound: BoundDraw, vertex: Value, index: int) -> Point:
    b = bound.b
    own = b.window(bound.vertices, vertex, VertexRow.Q * ROW + 4)
    x, y = (b.load(I32, own, row * ROW).to(F64) for row in (VertexRow.X, VertexRow.Y))
    z, q = (b.load(F32, own, row * ROW).to(F64) for row in (VertexRow.Z, VertexRow.Q))
    return [x, y, z, q, *(q if index == i else b.constant(F64, 0) for i in (1, 2))]
