"""What a compiled shader needs and produces. Plain data, so that it can be cached on disk."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TypeVar

from msgspec import Struct

from hlsl.options import Stage

_Item = TypeVar("_Item")

# The offset of what a shader declares and its buffer lacks: past the end, where reads give 0.
NOWHERE = 0x7FF0_0000


class Scalar(StrEnum):
    """A scalar as memory holds it. The values are NumPy's names, but a bool takes four bytes."""

    BOOL = "bool"
    INT8 = "int8"
    UINT8 = "uint8"
    INT16 = "int16"
    UINT16 = "uint16"
    INT = "int32"
    UINT = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    HALF = "float16"
    FLOAT = "float32"
    DOUBLE = "float64"


class NumericLayout(Struct, frozen=True, tag="numeric"):
    """Component (row, column) lies at `row * row_stride + column * column_stride`."""

    name: str  # The type, as HLSL spells it.
    size: int
    scalar: Scalar
    rows: int  # 1 unless this is a matrix.
    columns: int
    row_stride: int
    column_stride: int
    pointee: str = ""  # For a pointer, which is a UINT64: the name of one of `Reflection.pointees`.
    held: tuple[int, int] | None = None  # The rows and columns that have bytes, unless all do.

    def offsets(self) -> list[int]:
        """Of each component, row by row."""
        rows, columns = self.held or (self.rows, self.columns)
        return [
            row * self.row_stride + column * self.column_stride
            if row < rows and column < columns
            else NOWHERE
            for row in range(self.rows)
            for column in range(self.columns)
        ]


class ArrayLayout(Struct, frozen=True, tag="array"):
    name: str
    size: int
    element: "Layout"
    count: int  # 0 for an unsized array, which runs to the end of its buffer.
    stride: int
    held: int | None = None  # How many elements have bytes, unless all do.

    def offset_of(self, index: int) -> int:
        return index * self.stride if self.held is None or index < self.held else NOWHERE


class Field(Struct, frozen=True):
    name: str
    offset: int
    layout: "Layout"
    bits: tuple[int, int] | None = None  # A bit field's first bit and width.


class StructLayout(Struct, frozen=True, tag="struct"):
    name: str
    size: int
    fields: tuple[Field, ...]


Layout = NumericLayout | ArrayLayout | StructLayout


class RegisterClass(StrEnum):
    CBV = "b"
    SRV = "t"
    UAV = "u"
    SAMPLER = "s"


class Shape(StrEnum):
    """How a shader addresses a resource, or how a view presents one."""

    CONSTANTS = "constants"
    RAW = "raw"
    STRUCTURED = "structured"
    BUFFER = "buffer"
    TEXTURE_1D = "1d"
    TEXTURE_1D_ARRAY = "1d-array"
    TEXTURE_2D = "2d"
    TEXTURE_2D_ARRAY = "2d-array"
    TEXTURE_2D_MS = "2d-ms"
    TEXTURE_2D_MS_ARRAY = "2d-ms-array"
    TEXTURE_3D = "3d"
    TEXTURE_CUBE = "cube"
    TEXTURE_CUBE_ARRAY = "cube-array"
    SAMPLER = "sampler"
    COMPARISON_SAMPLER = "comparison-sampler"
    ACCELERATION_STRUCTURE = "acceleration-structure"
    STRUCTURES = "structures"  # Every top level, for those that are named by address.
    HEAP = "heap"  # ResourceDescriptorHeap (class UAV) or SamplerDescriptorHeap, whole.
    ADDRESSES = "addresses"  # Every buffer that has a GPU address (class UAV), for pointers.


BY_ADDRESS = (
    Shape.ADDRESSES,
    Shape.STRUCTURES,
)  # No source declares these, nor program binds them.


class Binding(Struct, frozen=True):
    name: str
    register_class: RegisterClass
    register: int
    space: int
    shape: Shape
    count: int | None = 1  # None: an unbounded array.
    # A buffer's contents, or a texture's texel type. A RAW buffer has one if it is a
    # `vk::StorageBuffer`.
    element: Layout | None = None
    written: bool = False
    vulkan: tuple[int, int] | None = None  # Set and binding, from [[vk::binding]].
    push_constant: bool = False
    shader_record: bool = False  # Vulkan's: what follows the identifier in a shader table.
    subpass_input: bool = False  # It is read as an array, whether its view is one or not.


class Interpolation(StrEnum):
    PERSPECTIVE = "perspective"
    LINEAR = "noperspective"
    FLAT = "nointerpolation"


class Location(StrEnum):
    """Where in the pixel an input is evaluated."""

    CENTER = "center"
    CENTROID = "centroid"
    SAMPLE = "sample"


class Parameter(Struct, frozen=True):
    """One row of a signature: up to four components under one semantic and index."""

    name: str  # As the source spells it, such as "input.uv".
    semantic: str  # In upper case, without the index.
    index: int
    scalar: Scalar
    components: int
    interpolation: Interpolation = Interpolation.PERSPECTIVE
    at: Location = Location.CENTER
    location: int | None = None  # Vulkan's. None for a system value.
    vertex: int = 0  # Which of the primitive's vertices gives a flat input its value.
    component: int = 0  # The first that it takes of its location, which other rows may share.
    per_vertex: bool = False  # It is of one `vertex` of a patch, or of a geometry shader's input.
    stream: int | None = None  # That a geometry shader appends it to. Such a row is not returned.
    per_primitive: bool = False  # Of a mesh shader's outputs. The others are of its vertices.

    @property
    def label(self) -> str:
        return f"{self.semantic}{self.index}"


def by_row(rows: Sequence[Parameter], components: Iterable[_Item]) -> dict[Parameter, list[_Item]]:
    """Deals a shader's flat list of inputs or outputs out to the rows of its signature."""
    remaining = iter(components)
    return {row: [next(remaining) for _ in range(row.components)] for row in rows}


class Domain(StrEnum):
    ISOLINE = "isoline"
    TRIANGLE = "tri"
    QUAD = "quad"


class Partitioning(StrEnum):
    INTEGER = "integer"
    POWER_OF_TWO = "pow2"
    FRACTIONAL_ODD = "fractional_odd"
    FRACTIONAL_EVEN = "fractional_even"


class OutputTopology(StrEnum):
    POINT = "point"
    LINE = "line"
    CLOCKWISE = "triangle_cw"
    COUNTER_CLOCKWISE = "triangle_ccw"


class Tessellation(Struct, frozen=True):
    """What a hull or domain shader's attributes say. In Vulkan, either of them may say it."""

    domain: Domain | None = None
    partitioning: Partitioning | None = None
    topology: OutputTopology | None = None
    control_points: int = 0  # That a hull shader makes.
    max_factor: float = 64.0


class Emission(Struct, frozen=True):
    """What a geometry shader takes and makes."""

    takes: int  # The vertices of an input primitive, with adjacency.
    corners: int  # Of the primitives in its strips.
    max_vertices: int
    instances: int = 1


class Meshing(Struct, frozen=True):
    """What an amplification shader sends, or what a group of a mesh shader takes and makes."""

    payload: Layout | None = None
    corners: int = 0  # Of each primitive.
    max_vertices: int = 0
    max_primitives: int = 0


class Reflection(Struct, frozen=True):
    stage: Stage
    bindings: tuple[Binding, ...]  # Only those that the entry point can reach.
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    lanes: int = 16  # How many invocations run together: the wave size, if the shader can tell.
    group_size: tuple[int, int, int] = (1, 1, 1)
    early_depth: bool = False
    discards: bool = False
    writes_memory: bool = False  # UAV stores, atomics or counters.
    # It has wave operations; or several loops, whose iterations a wave sums to meet its limit.
    sees_wave: bool = False
    # Set when every access to every written UAV is addressed by just these axes of
    # SV_DispatchThreadID, so that groups which differ along them cannot meet.
    disjoint_axes: tuple[int, ...] = ()
    pointees: tuple[Layout, ...] = ()  # What pointers point to. By name, as they may form cycles.
    tessellation: Tessellation | None = None
    emission: Emission | None = None
    # These two are only of a ray pipeline's shaders, which call one another.
    reads_uavs: tuple[Binding, ...] = ()
    frame_bytes: int = 0  # About the most stack that a call takes.
    meshing: Meshing | None = None
