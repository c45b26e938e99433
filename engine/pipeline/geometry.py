"""The first half of a batch: threads take clusters, shade their vertices and cull their
primitives."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.pipeline import handles
from engine.pipeline.layouts import (
    BATCH,
    CLOCKWISE,
    CLUSTER,
    CLUSTER_PRIMITIVE_BYTES,
    LANES,
    NO_PIXEL,
    OUTLINED,
    PIXEL,
    PRIMITIVE_BLOCK,
    PRIMITIVE_ROWS,
    ROW,
    STIPPLE_SHIFT,
    SUBPIXEL_BITS,
    BoundDraw,
    Drawn,
    Outcode,
    VertexRow,
    cluster_bounds_offset,
    packed,
    vertex_offset,
)
from engine.pipeline.observer import Observer, Place, PrimitiveFate, PrimitiveWave
from engine.pipeline.outline import (
    POLYGON_SIZE,
    count_parts,
    determinant,
    drawn_as,
    is_triangle,
    outline,
    read_point,
    shape_of,
)
from engine.pipeline.topology import pattern_record
from engine.pipeline.vertex import NUMBERS_SIZE, VERTEX_STAGE, split_slot
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import Op
from hlsl.ir.records import Record
from hlsl.ir.types import F32, F64, I32, U8, U16, U32, Signature


class _Extent(NamedTuple):
    """What culling needs to know of a primitive. Its area has only its sign: + is clockwise."""

    area: Value
    left: Value  # In subpixels.
    top: Value
    right: Value
    bottom: Value
    first_x: Value  # The pixels that its viewport allows.
    first_y: Value
    last_x: Value
    last_y: Value
    length: Value  # Of a line, in pixels.


class _Culled(NamedTuple):
    fate: Value
    flags: Value
    pixels: list[Value]  # The first and last that it may touch.
    reach: list[Value]  # The same, were it not culled, scissored or clipped by depth.
    length: Value  # Of a line.


_LEAST_TURNS = 128  # So that threads finish together.
_NO_PIXELS = NO_PIXEL, NO_PIXEL, 0, 0
_ALL_PIXELS = 0, 0, NO_PIXEL - 1, NO_PIXEL - 1
_ENCLOSING = Op.MIN, Op.MIN, Op.MAX, Op.MAX


def build_geometry(observer: Observer) -> Function:
    b = Builder("geometry", Signature())
    batch = Record(BATCH, b.buffer(handles.BATCH))
    # Threads that took clusters in turns would write to the same cache lines.
    at_once = b.clamp(batch["clusters"] // _LEAST_TURNS, 1, LANES)
    with b.loop() as done:
        first = batch.claim("next_cluster", at_once)
        b.exit(done, first >= batch["clusters"])
        with b.for_range(first, b.min(first + at_once, batch["clusters"])) as cluster:
            _Cluster(b, cluster, observer).run()
    return b.finish(lanes=LANES)


class _Cluster:
    def __init__(self, b: Builder, index: Value, observer: Observer) -> None:
        self.b, self.index, self.observer = b, index, observer
        self.cluster = cluster = Record(CLUSTER, b.buffer(handles.CLUSTERS), index)
        self.bound = bound = BoundDraw(b, cluster["draw"])
        self.pattern = pattern = pattern_record(bound)
        self.first_position = cluster["first_position"]
        self.positions = (cluster["primitives"] - 1) * pattern["step"] + pattern["span"]
        self.numbers = b.scratch(NUMBERS_SIZE)  # Of the vertex to shade in each slot.
        self.slots = b.scratch(NUMBERS_SIZE)  # For each position in the cluster.

    def run(self) -> None:
        b, cluster, bound = self.b, self.cluster, self.bound
        per_instance = self.assign_slots()
        blocks = (per_instance * cluster["instances"] + LANES - 1) // LANES
        size = blocks * bound.program["vertex_rows"] * ROW
        start = bound.batch.claim("vertex_bytes", size)
        cluster["first_vertex_byte"], cluster["vertex_bytes"] = start, size
        arguments = self.index, self.numbers, per_instance, self.first_position, start
        b.call(bound.program["vertex_stage"], VERTEX_STAGE, *arguments)
        self.set_up_all(per_instance, start)

    def assign_slots(self) -> Value:
        """Returns how many vertices each instance shades. Where the indices lie close together,
        their whole range is shaded once, and otherwise each index on its own."""
        b, positions = self.b, self.positions
        least, most = b.variable(U32, -1), b.variable(U32, 0)
        with b.for_range(0, positions, LANES) as first, b.if_(first + b.lane() < positions):
            numbers = self.indices(self.first_position + first)
            b.store_row(self.numbers, first * 4, numbers)
            least.set(b.min(least.get(), numbers))
            most.set(b.max(most.get(), numbers))
        low, high = b.reduce(Op.MIN, least.get()), b.reduce(Op.MAX, most.get())
        shared = (high - low < positions) & self.bound.program["every_index"].eq(0)
        with b.for_range(0, positions, LANES) as first:
            numbers, own = b.load_row(U32, self.numbers, first * 4), first + b.lane()
            b.store_row(self.slots, first * 4, b.select(shared, numbers - low, own))
            b.store_row(self.numbers, first * 4, b.select(shared, low + own, numbers))
        return b.select(shared, high - low + 1, positions)

    def indices(self, first: Value) -> Value:
        b, draw = self.b, self.bound.draw
        view = b.slice(b.buffer(draw["index_buffer"]), draw["index_offset"], draw["index_bytes"])
        numbers = b.variable(U32, first + b.lane())
        for type in (U8, U16, U32):
            with b.if_(draw["index_size"].eq(type.size)):
                offset = first * type.size
                with b.if_(offset + LANES * type.size <= b.length(view)):
                    numbers.set(b.load_row(type, view, offset).to(U32))
                with b.else_():
                    numbers.set(b.load(type, view, offset + b.lane() * type.size).to(U32))
        return numbers.get()

    def set_up_all(self, per_instance: Value, start: Value) -> None:
        b, cluster, bound = self.b, self.cluster, self.bound
        total = cluster["primitives"] * cluster["instances"]
        union = [b.variable(I32, edge) for edge in _NO_PIXELS * 2]
        bound.viewport()  # Its window is then checked once.
        with b.hoisting(), b.for_range(0, total, LANES) as first:
            instance, local = split_slot(first + b.lane(), cluster["primitives"])
            slots = [instance * per_instance + slot for slot in self.corner_slots(local)]
            vertices = [start + vertex_offset(s, bound.program["vertex_rows"]) for s in slots]
            exists = first + b.lane() < total
            rows = (bound.vertex_rows(each, VertexRow.OUTCODE, VertexRow.Y) for each in vertices)
            outcodes, *screen = zip(*rows, strict=True)
            fate, flags, pixels, reach, length = _cull(bound, vertices, outcodes, screen, exists)
            flags |= self.stipple_counters(local, length, exists) << STIPPLE_SHIFT
            with b.if_(exists):
                self.observe(instance, local, fate, outcodes)
            for variable, edge, op in zip(union, pixels + reach, _ENCLOSING * 2, strict=True):
                variable.set(b.binary(op, variable.get(), edge))
            offset = self.index * CLUSTER_PRIMITIVE_BYTES + first // LANES * PRIMITIVE_BLOCK
            for row in range(PRIMITIVE_ROWS):
                b.prefetch(b.buffer(handles.PRIMITIVES), offset + (PRIMITIVE_BLOCK + row * ROW))
            block = b.window(b.buffer(handles.PRIMITIVES), offset, PRIMITIVE_BLOCK)
            for row, value in enumerate([*_packed(pixels), flags, *vertices, outcodes[0]]):
                b.store_row(block, 0, value, row * ROW)
        edges = [b.reduce(op, edge.get()) for op, edge in zip(_ENCLOSING * 2, union, strict=True)]
        for row, value in enumerate(_packed(edges)):
            b.store(
                b.buffer(handles.CLUSTER_BOUNDS),
                cluster_bounds_offset(self.index),
                value,
                row * ROW,
            )

    def corner_slots(self, local: Value) -> list[Value]:
        b, pattern = self.b, self.pattern
        odd = (self.cluster["first_primitive"] + local & 1).ne(0)
        corners = [b.select(odd, pattern["odd", i], pattern["even", i]) for i in range(3)]
        return [
            b.load_block(self.slots, (local * pattern["step"] + each) * 4, 1)[0] for each in corners
        ]

    def stipple_counters(self, local: Value, lengths: Value, exists: Value) -> Value:
        """How far into the pattern each line starts, in subpixels: where the line before it in its
        strip ended."""
        b, bound = self.b, self.bound
        counters = b.variable(U32, 0)
        with b.if_(bound.draw["joins"].ne(0)):
            batch = Record(BATCH, b.buffer(handles.BATCH), mutable=True)
            offsets = bound.draw["joins"] + (self.first_position // 2 + local) * 4
            joined = b.load(U32, b.buffer(bound.draw["index_buffer"]), offsets)
            period = (bound.program["stipple_factor"] * 16).to(F32)
            with b.each_lane(exists) as lane:
                start = b.select(b.read_lane(joined, lane).ne(0), batch["stipple_counter"], 0)
                end = start + b.read_lane(lengths, lane)
                batch["stipple_counter"] = end - b.floor(end / period) * period
                counters.set(b.select(b.lane().eq(lane), (start * PIXEL).to(U32), counters.get()))
        return counters.get()

    def observe(
        self, instance: Value, local: Value, fate: Value, outcodes: Sequence[Value]
    ) -> None:
        bound, cluster = self.bound, self.cluster
        first, second, third = outcodes
        cutting = bound.program["outcodes"] & Outcode.DEPTH | Outcode.NEEDS_CLIPPING
        wave = PrimitiveWave(
            Place(bound.draw["event"], bound.index),
            cluster["first_instance"] + instance,
            cluster["first_primitive"] + local,
            fate,
            clipped=((first | second | third) & cutting).ne(0),
        )
        self.observer.primitives(self.b, wave)


def _packed(pixels: Sequence[Value]) -> list[Value]:
    return list(map(packed, pixels[::2], pixels[1::2]))


def _either(condition: Value, pixels: Sequence[Value], otherwise: Sequence[int]) -> list[Value]:
    return [
        condition.builder.select(condition, *pair) for pair in zip(pixels, otherwise, strict=True)
    ]


def _cull(
    bound: BoundDraw,
    vertices: list[Value],
    outcodes: Sequence[Value],
    screen: Sequence[Sequence[Value]],
    exists: Value,
) -> _Culled:
    """`screen` is the vertices' X, and then their Y."""
    b, program, batch = bound.b, bound.program, bound.batch
    first, second, third = outcodes
    in_any, in_all = first | second | third, first & second & third
    invalid, outside = (in_any & Outcode.INVALID).ne(0), (in_all & program["outcodes"]).ne(0)
    triangle = is_triangle(bound)
    outlined = (in_any & Outcode.NEEDS_CLIPPING).ne(0) | drawn_as(bound).ne(Drawn.TRIANGLE)

    extents = [b.variable(field.type, field) for field in _plain_extent(bound, screen)]
    with b.each_lane(outlined & exists & ~invalid & ~outside) as lane:
        own = _outlined_extent(bound, [b.read_lane(vertex, lane) for vertex in vertices])
        for variable, field in zip(extents, own, strict=True):
            variable.set(b.select(b.lane().eq(lane), field, variable.get()))
    extent = _Extent(*(variable.get() for variable in extents))

    # A sample on the right or bottom side of the box is outside, by the top-left rule.
    x0, y0 = (low + (PIXEL - 1) - batch["last_sample"] >> SUBPIXEL_BITS for low in extent[1:3])
    x1, y1 = (high - 1 - batch["first_sample"] >> SUBPIXEL_BITS for high in extent[3:5])
    spacing = b.max(batch["spacing"], 1).bitcast(I32)
    firsts = b.max(x0, extent.first_x), b.max(y0, extent.first_y)
    pixels = [first + (spacing - 1) & -spacing for first in firsts]
    pixels += [b.min(x1, extent.last_x), b.min(y1, extent.last_y)]
    clockwise = extent.area > 0
    culls = b.select(clockwise, program["cull_clockwise"], program["cull_counter_clockwise"])
    reasons = {
        PrimitiveFate.DISCARDED: program["discard"].ne(0),
        PrimitiveFate.INVALID: invalid,
        PrimitiveFate.OUTSIDE: outside | (extent.left > extent.right),
        PrimitiveFate.ZERO_AREA: triangle & extent.area.eq(0),
        PrimitiveFate.CULLED: triangle & culls.ne(0),
        PrimitiveFate.BETWEEN_SAMPLES: (x0 > x1) | (y0 > y1),
        PrimitiveFate.SCISSORED: (pixels[0] > pixels[2]) | (pixels[1] > pixels[3]),
    }
    fate = b.constant(U32, PrimitiveFate.RASTERIZED)
    for reason, applies in reversed(reasons.items()):
        fate = b.select(applies, reason, fate)
    # Whether an outline is made at all, and of which vertices, depends on depth clipping.
    reach = _either(~outlined, [b.clamp(x, 0, NO_PIXEL - 1) for x in (x0, y0, x1, y1)], _ALL_PIXELS)
    in_view = (in_all & (Outcode.SIDES | Outcode.BEHIND)).eq(0)
    return _Culled(
        fate,
        outlined.to(U32) * OUTLINED | clockwise.to(U32) * CLOCKWISE,
        _either(exists & fate.eq(PrimitiveFate.RASTERIZED), pixels, _NO_PIXELS),
        _either(exists & in_view, reach, _NO_PIXELS),
        extent.length,
    )


def _allowed_pixels(viewport: Record) -> list[Value]:
    return [viewport[end, axis] for end in ("low", "high") for axis in (0, 1)]


def _plain_extent(bound: BoundDraw, screen: Sequence[Sequence[Value]]) -> _Extent:
    b = bound.b
    x, y = ([word.bitcast(I32) for word in axis] for axis in screen)
    dx1, dx2, dy1, dy2 = ((axis[i] - axis[0]).to(F64) for axis in (x, y) for i in (1, 2))
    box = [pick(pick(axis[0], axis[1]), axis[2]) for pick in (b.min, b.max) for axis in (x, y)]
    area, allowed = (dx1 * dy2 - dx2 * dy1).to(F32), _allowed_pixels(bound.viewport())
    return _Extent._make([area, *box, *allowed, b.constant(F32, 0)])


def _outlined_extent(bound: BoundDraw, vertices: list[Value]) -> _Extent:
    b = bound.b
    box = [b.variable(F64, start) for start in (2**30, 2**30, -(2**30), -(2**30))]
    polygon = b.scratch(POLYGON_SIZE)
    with (
        b.for_range(0, count_parts(bound)) as part,
        b.for_range(0, outline(bound, vertices, part, polygon)) as corner,
    ):
        point = read_point(polygon, corner)
        for index, edge in enumerate(box):
            edge.set((b.min if index < 2 else b.max)(edge.get(), point[index % 2]))
    viewport = bound.viewport(
        bound.viewport_index(bound.vertex(U32, vertices[0], VertexRow.OUTCODE))
    )
    # The determinant of x, y and w says which way a triangle faces, even behind the eye.
    x, y, w = (
        [bound.vertex(F32, vertex, VertexRow.CLIP + axis).to(F64) for vertex in vertices]
        for axis in (0, 1, 3)
    )
    area = determinant(x, y, w) * (viewport["scale", 0] * viewport["scale", 1]).to(F64)
    sign = (area > 0).to(F32) - (area < 0).to(F32)
    edges, length = (edge.get().to(I32) for edge in box), shape_of(polygon)["length", 0].to(F32)
    return _Extent._make([sign, *edges, *_allowed_pixels(viewport), length])
