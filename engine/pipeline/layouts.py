"""The records that the stages of a draw hand to one another."""

from enum import IntEnum, IntFlag

from engine.capture.bound import MAX_TARGETS
from engine.pipeline import handles
from hlsl.abi import BINDING
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.records import Record, record_type
from hlsl.ir.types import F32, F64, I32, U32, U64, Type

LANES = 16  # Of the pipeline's own kernels.
ROW = LANES * 4  # The bytes in a row of 32-bit values.

CLUSTER_PRIMITIVES = 256
CLUSTER_VERTICES = 768
WAVE_HEIGHT = 4
TILE_WIDTH, TILE_HEIGHT = 128, LANES * WAVE_HEIGHT

SUBPIXEL_BITS = 8
PIXEL = 1 << SUBPIXEL_BITS
# In subpixels. Products of differences stay below 2**53, so edge functions are exact in doubles.
GUARD_BAND = 1 << 23

DEPTH_SURFACE, STENCIL_SURFACE = MAX_TARGETS, MAX_TARGETS + 1
_SURFACES = (U32, MAX_TARGETS + 2)
_CACHE_LINE = (U32, 16)

BATCH = record_type(
    outline=U64,  # The keys of those routines.
    setup=U64,
    rasteriser=U64,
    stipple_counter=F32,  # Where the last line left it. Stippled clusters run in order.
    clusters=U32,
    spacing=U32,  # If not 0, a power of two: only pixels at its multiples need be drawn.
    layers=U32,
    first_sample=I32,  # How far into a pixel its first and last samples lie, in subpixels.
    last_sample=I32,
    depth_unit=F32,  # One step of a UNORM depth format; 0 for a float one.
    buffer=_SURFACES,
    offset=_SURFACES,
    row_pitch=_SURFACES,
    layer_pitch=_SURFACES,
    sample_pitch=_SURFACES,
    # Threads claim their work from these two, so each has a cache line to itself.
    before=_CACHE_LINE,
    next_cluster=U32,
    between=_CACHE_LINE,
    vertex_bytes=U32,
    after=_CACHE_LINE,
)

DRAW = record_type(
    event=U32,
    program=U32,
    dynamic=U32,
    bindings=U32,
    first_stream=U32,
    streams=U32,
    index_buffer=U32,
    index_offset=U32,  # Of the draw's first index.
    index_bytes=U32,
    index_size=U32,  # 0 without indices.
    base_vertex=U32,
    first_instance=U32,
    topology=U32,
    primitives=U32,  # In each instance.
    instances=U32,
    draw_index=U32,
    view=U32,
    joins=U32,  # If not 0, where the index buffer says which lines continue a strip.
    listed_pitch=U32,  # The bytes from one of LISTED_VERTICES to the next.
)

PROGRAM = record_type(
    vertex_stage=U64,
    vertex_shader=U64,
    fragment_stage=U64,
    quad_stage=U64,
    pixel_shader=U64,
    pixel_bindings=U32,  # Counted from the draw's.
    small_area=U32,  # In pixels. Triangles of less go to the quad stage.
    vertex_rows=U32,
    point_size_row=U32,  # 0 where every point is one pixel.
    every_index=U32,
    cull_clockwise=U32,
    cull_counter_clockwise=U32,
    front_is_clockwise=U32,
    last_provoking=U32,
    polygon_mode=U32,  # A Drawn: what a triangle is drawn as.
    discard=U32,
    outcodes=U32,  # Those that reject a primitive.
    line_width=F32,
    rectangular_lines=U32,  # Else they follow the diamond rule.
    smooth_lines=U32,
    stipple_factor=U32,
    stipple_pattern=U32,
    depth_bias=F32,
    depth_bias_clamp=F32,
    slope_scaled_depth_bias=F32,
)

STREAM = record_type(buffer=U32, offset=U32, size=U32, stride=U32)
DYNAMIC = record_type(
    first_viewport=U32,
    viewports=U32,
    stencil_reference=(U32, 2),
    blend_factor=(F32, 4),
    depth_bounds=(F32, 2),
)
VIEWPORT = record_type(
    scale=(F32, 2),  # To subpixels.
    centre=(F32, 2),
    near=F32,
    far=F32,
    low=(I32, 2),  # The first and last pixels inside the viewport, the scissor and the target.
    high=(I32, 2),
)

# Either part of one instance, or several whole ones.
CLUSTER = record_type(
    draw=U32,
    first_instance=U32,
    instances=U32,
    first_primitive=U32,
    primitives=U32,
    first_position=U32,  # Among the draw's indices.
    first_vertex_byte=U32,  # Where its vertices were put.
    vertex_bytes=U32,
)

# A corner on the screen. All of these are linear there: z is z/w, q is 1/w, and n1 and n2 are q
# times the weights of the primitive's second and third vertices.
CORNER = record_type(x=F64, y=F64, z=F64, q=F64, n1=F64, n2=F64)
PLANES = ("z", "q", "n1", "n2")
CORNER_FIELDS = 2 + len(PLANES)
MAX_CORNERS = 9

# Coordinates within a point or a line, each [0] + [1] * x + [2] * y. A point's go from 0 to 1.
# A line's are in pixels: s along it from its start, and t across from its middle.
_SHAPE = {"s": (F64, 3), "t": (F64, 3), "length": (F64, 1)}
SHAPE = record_type(**_SHAPE)

# One triangle, set up for one tile. Edge i is a*x + b*y + c, and a sample is inside if all three
# exceed their thresholds. A plane is its [0] + its [1] * edge 1 + its [2] * edge 2.
TRIANGLE = record_type(
    corners=(F64, 3 * CORNER_FIELDS),  # Only if it is part of an outline.
    **_SHAPE,  # Only of a point or a line.
    low=U32,  # These four are its primitive's rows, until setup cuts the bounds to the tile.
    high=U32,
    flags=U32,
    vertices=(U32, 3),
    cluster=U32,
    number=U32,  # Within that.
    front_facing=U32,  # Setup fills in the rest.
    depth_bias=F32,
    a=(F64, 3),
    b=(F64, 3),
    c=(F64, 3),
    threshold=(F64, 3),
    **dict.fromkeys(PLANES, (F64, 3)),
    double_area=F64,
    is_small=U32,
    # Only of a small one, in pixels from the tile's first. A pixel is wholly outside an edge where
    # right*x + down*y + first is negative.
    start=U32,  # The first block to test.
    right=(I32, 3),
    down=(I32, 3),
    first=(I32, 3),
)

LISTED_TRIANGLES = 32
LISTED_QUADS = 4096
LIST_HEADER = record_type(
    triangles=U32,
    low=U32,  # The tile's first and last pixels.
    high=U32,
    draw=U32,
    drawn_as=U32,
    layer=U32,
    viewport=U32,
)


class Drawn(IntEnum):
    """What a primitive is rasterised as. The value is its number of vertices."""

    POINT = 1
    LINE = 2
    TRIANGLE = 3


class VertexRow(IntEnum):
    """Shaded vertices lie in blocks of 16, with a row for each of these, then each output."""

    CLIP = 0  # Four rows.
    OUTCODE = 4
    X = 5
    Y = 6
    Z = 7
    Q = 8
    OUTPUTS = 9


class Outcode(IntFlag):
    SIDES = 0xF
    DEPTH = 0x30
    BEHIND = 0x40
    DISTANCES = 0x7F80  # Negative clip and cull distances.
    NEEDS_CLIPPING = 0x8000
    INVALID = 0x10000


VIEWPORT_SHIFT, LAYER_SHIFT = 17, 21  # The rest of an outcode's word.


OUTLINED, CLOCKWISE = 1, 2  # A primitive's flags. One that is outlined is not a plain triangle.
STIPPLE_SHIFT = 2  # The rest of that word is a line's stipple counter, in subpixels.
# A cluster has a block of these rows for every 16 primitives: the first and last pixels that each
# may touch, `packed`; its flags; the byte offsets of its three vertices; and the first vertex's
# outcode, which chooses its layer and its viewport.
PRIMITIVE_ROWS = 7
PRIMITIVE_BLOCK = PRIMITIVE_ROWS * ROW
CLUSTER_PRIMITIVE_BYTES = CLUSTER_PRIMITIVES // LANES * PRIMITIVE_BLOCK
NO_PIXEL = 0x7FFF  # A coordinate beyond every target.


def packed(x: Value, y: Value) -> Value:
    return (y << 16 | x).bitcast(U32)


def unpacked(pixel: Value) -> list[Value]:
    return [(pixel & 0xFFFF).bitcast(I32), (pixel >> 16).bitcast(I32)]


def vertex_offset(slot: Value, rows: Operand) -> Value:
    return (slot // LANES) * (rows * ROW) + (slot % LANES) * 4


def cluster_bounds_offset(cluster: Value) -> Value:
    """Of its LOW, in CLUSTER_BOUNDS. The next rows have its HIGH, then those of its reach."""
    return vertex_offset(cluster, 4)


def shader_tables(b: Builder, first_binding: Value) -> list[Value]:
    """The first two arguments of every shader."""
    bindings = b.slice(b.buffer(handles.BINDINGS), first_binding * BINDING.itemsize, -1)
    return [b.buffer(handles.DESCRIPTORS), bindings]


class BoundDraw:
    """The records of the draw at this index."""

    def __init__(self, b: Builder, index: Value) -> None:
        self.b = b
        self.index = index
        self.batch = Record(BATCH, b.buffer(handles.BATCH))
        self.draw = Record(DRAW, b.buffer(handles.DRAWS), index)
        self.program = Record(PROGRAM, b.buffer(handles.PROGRAMS), self.draw["program"])
        self.dynamic = Record(DYNAMIC, b.buffer(handles.DYNAMIC), self.draw["dynamic"])
        self.vertices = b.buffer(handles.VERTICES)

    def pixel_tables(self) -> list[Value]:
        return shader_tables(self.b, self.draw["bindings"] + self.program["pixel_bindings"])

    def vertex(self, type: Type, offset: Value, row: int) -> Value:
        return self.b.load(type, self.vertices, offset, row * ROW)

    def vertex_rows(self, offsets: Value, first: VertexRow, last: VertexRow) -> list[Value]:
        """As U32s, of a vertex in each lane."""
        return self.b.load_block(self.vertices, offsets + first * ROW, 1, last - first + 1, ROW)

    def viewport_index(self, outcode: Value) -> Value:
        """One that is out of range selects the first."""
        chosen = outcode >> VIEWPORT_SHIFT & 15
        chosen = self.b.select(chosen < self.dynamic["viewports"], chosen, 0)
        return self.dynamic["first_viewport"] + chosen

    def viewport(self, index: Value | None = None) -> Record:
        index = self.dynamic["first_viewport"] if index is None else index
        return Record(VIEWPORT, self.b.buffer(handles.VIEWPORTS), index)
