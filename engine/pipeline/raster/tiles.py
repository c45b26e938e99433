"""The second half of a batch: threads take tiles, and list the triangles that touch theirs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from typing import NamedTuple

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
    PRIMITIVE_ROWS,
    ROW,
    SHAPE,
    BoundDraw,
    cluster_bounds_offset,
)
from engine.pipeline.outline import (
    POLYGON_SIZE,
    count_parts,
    drawn_as,
    is_triangle,
    outline,
    read_point,
    shape_of,
)
from engine.pipeline.raster.tile_order import each_tile
from engine.pipeline.raster.triangle_setup import double_area
from engine.pipeline.raster.triangles import LIST_SIZE, TAKES_LIST, Triangle, TriangleList
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import Op
from hlsl.ir.records import Record
from hlsl.ir.types import U32, Signature

_BORROWS = 0x80008000
_MOST_PREFETCHED = 8192


@cache
def tiles_routine() -> Routine:
    return Routine(build_tiles, "tiles")


def build_tiles() -> Function:
    b = Builder("tiles", Signature())
    batch = Record(BATCH, b.buffer(handles.BATCH))
    with each_tile(b) as (low, high):
        tile = _Tile(b, batch, low, high)
        with (
            b.for_range(0, batch["clusters"], LANES) as first,
            tile.each_touching(
                b.buffer(handles.CLUSTER_BOUNDS), cluster_bounds_offset(first)
            ) as lane,
        ):
            tile.add_cluster(first + lane)
        tile.draw_list()
    return b.finish(lanes=LANES)


def _prefetch(buffer: Value, start: Value, size: Value) -> None:
    """What geometry wrote has left the nearest caches. This way the waits for it overlap."""
    b = buffer.builder
    with b.for_range(start, start + b.min(size, _MOST_PREFETCHED), 4 * ROW) as offset:
        for row in range(4):
            b.prefetch(buffer, offset + row * ROW)


class _Primitive(NamedTuple):
    """The fields that all of its TRIANGLEs share."""

    cluster: Value
    number: Value
    low: Value
    high: Value
    flags: Value
    vertices: list[Value]


class _Tile:
    def __init__(self, b: Builder, batch: Record, low: Value, high: Value) -> None:
        self.b, self.batch = b, batch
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

    def add_cluster(self, index: Value) -> None:
        b, header = self.b, self.header
        cluster = Record(CLUSTER, b.buffer(handles.CLUSTERS), index)
        bound, primitives = BoundDraw(b, cluster["draw"]), b.buffer(handles.PRIMITIVES)
        start, count = index * CLUSTER_PRIMITIVE_BYTES, cluster["primitives"] * cluster["instances"]
        _prefetch(primitives, start, (count + LANES - 1) // LANES * PRIMITIVE_BLOCK)
        _prefetch(bound.vertices, cluster["first_vertex_byte"], cluster["vertex_bytes"])
        with b.if_(header["draw"].ne(bound.index)):
            self.draw_list()
        header["draw"], header["drawn_as"] = bound.index, drawn_as(bound)
        with b.hoisting(), b.for_range(0, count, LANES) as first:
            block = b.window(primitives, start + first // LANES * PRIMITIVE_BLOCK, PRIMITIVE_BLOCK)
            with self.each_touching(block, b.constant(U32, 0)) as lane:
                own = b.window(block, lane * 4, PRIMITIVE_BLOCK - ROW + 4)
                words = [b.load(U32, own, row * ROW) for row in range(PRIMITIVE_ROWS)]
                low, high, flags, *vertices, outcode = words
                self.aim(bound, outcode)
                primitive = _Primitive(index, first + lane, low, high, flags, vertices)
                with b.if_((flags & OUTLINED).ne(0)):
                    self.add_outline(bound, primitive)
                with b.else_():
                    self.add_triangle(primitive)

    def draw_list(self) -> None:
        with self.b.if_(self.header["triangles"].ne(0)):
            self.b.call(self.batch["rasteriser"], TAKES_LIST, self.listed.bytes)
            self.header["triangles"] = 0

    def aim(self, bound: BoundDraw, outcode: Value) -> None:
        """At the layer and the viewport that a vertex chooses."""
        b, header = self.b, self.header
        layer = (outcode >> LAYER_SHIFT) + bound.draw["view"]
        layer = b.select(layer < bound.batch["layers"], layer, 0)
        viewport = bound.viewport_index(outcode)
        with b.if_(layer.ne(header["layer"]) | viewport.ne(header["viewport"])):
            self.draw_list()
            header["layer"], header["viewport"] = layer, viewport

    def add_outline(self, bound: BoundDraw, primitive: _Primitive) -> None:
        b, polygon, parts = self.b, self.polygon, count_parts(bound)
        clockwise = (primitive.flags & CLOCKWISE).ne(0)
        with (
            b.for_range(0, parts) as part,
            b.for_range(2, outline(bound, primitive.vertices, part, polygon)) as last,
        ):
            points = [read_point(polygon, index) for index in (0, last - 1, last)]
            area = double_area(points)
            # Snapping can turn a sliver of a clipped triangle over.
            turned = is_triangle(bound) & parts.eq(1) & (area > 0).ne(clockwise)
            with b.if_(area.ne(0) & ~turned):
                triangle, shape = self.add_triangle(primitive), shape_of(polygon)
                for index, value in enumerate(chain.from_iterable(points)):
                    triangle["corners", index] = value
                for name in SHAPE.names or ():
                    for index in range(SHAPE[name].shape[0]):
                        triangle[name, index] = shape[name, index]

    def add_triangle(self, primitive: _Primitive) -> Triangle:
        with self.b.if_(self.header["triangles"].eq(LISTED_TRIANGLES)):
            self.draw_list()
        slot = self.header["triangles"]
        self.header["triangles"] = slot + 1
        triangle = Triangle(self.listed, slot)
        for name in ("cluster", "number", "low", "high", "flags"):
            triangle[name] = getattr(primitive, name)
        for index, vertex in enumerate(primitive.vertices):
            triangle["vertices", index] = vertex
        return triangle
