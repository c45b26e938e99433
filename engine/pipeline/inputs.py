"""What the pipeline is given to draw: bound state, resolved to the machine's handles."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from engine.capture.commands import Draw, Rect, Viewport
from engine.capture.pipelines import GraphicsPipeline, Topology
from engine.capture.record import Float4
from engine.formats.dxgi import Format
from hlsl.classes import dataclass
from hlsl.ir.machine import Routine
from hlsl.options import Stage
from hlsl.reflection import Reflection

MAX_TARGET_SIZE = 16384
MAX_PRIMITIVES = 1 << 28  # In one draw, over all its instances.


@dataclass(frozen=True)
class ShaderCode:
    """The routine has the signature that hlsl.abi derives from the reflection."""

    reflection: Reflection
    routine: Routine
    flip_y: bool = False
    reciprocal_w: bool = False
    original: Routine | None = None  # As it was compiled, before any pass added to it.

    @property
    def is_blind_to_waves(self) -> bool:
        """Whether nothing depends on which of a pixel shader's quads share a wave."""
        can_tell = self.reflection.sees_wave or self.reflection.writes_memory
        return self.routine is self.original and not can_tell


@dataclass(frozen=True)
class Program:
    """A pipeline state with its compiled shaders."""

    pipeline: GraphicsPipeline
    shaders: Mapping[Stage, ShaderCode]  # In the order that they run.
    late_depth: bool = False  # Shade even those fragments that an early test could reject.

    @property
    def pixel(self) -> ShaderCode | None:
        return self.shaders.get(Stage.PIXEL)

    @property
    def producers(self) -> list[Stage]:
        """The stages before the rasteriser."""
        return [stage for stage in self.shaders if stage is not Stage.PIXEL]

    @property
    def lists_primitives(self) -> bool:
        """Whether its primitives go from stage to stage in arrays. If not, clusters shade their
        own vertices."""
        return self.producers != [Stage.VERTEX] or self.pipeline.stream_output is not None

    @property
    def writes_memory(self) -> bool:
        stores = any(code.reflection.writes_memory for code in self.shaders.values())
        return stores or self.pipeline.stream_output is not None

    def with_pixel(self, code: ShaderCode | None) -> "Program":
        others = {stage: self.shaders[stage] for stage in self.producers}
        return replace(self, shaders=others | ({Stage.PIXEL: code} if code else {}))

    def first_binding(self, stage: Stage) -> int:
        """Counted from a call's `bindings`, where the stages' rows follow one another."""
        first = 0
        for earlier, code in self.shaders.items():
            if earlier is stage:
                break
            first += len(code.reflection.bindings)
        return first


class Surface(NamedTuple):
    """One plane of a target view. Its rows and its height are padded to 16 and 8 texels."""

    format: Format  # The view's. That of a stencil plane is R8_UINT.
    buffer: int
    offset: int
    row_pitch: int
    layer_pitch: int = 0
    sample_pitch: int = 0


class Framebuffer(NamedTuple):
    """The size is what all the surfaces have in common, or MAX_TARGET_SIZE if there are none."""

    width: int
    height: int
    colors: tuple[Surface | None, ...] = ()
    depth: Surface | None = None
    stencil: Surface | None = None
    layers: int = 1
    samples: int = 1
    read_only_depth: bool = False
    read_only_stencil: bool = False

    @property
    def surfaces(self) -> list[Surface]:
        return [surface for surface in (*self.colors, self.depth, self.stencil) if surface]


class Stream(NamedTuple):
    """A vertex or index buffer view. The stride of indices is their size."""

    buffer: int = 0
    offset: int = 0
    size: int = 0
    stride: int = 0


class StreamTarget(NamedTuple):
    data: Stream
    filled: Stream  # The counter of its bytes.


class DynamicState(NamedTuple):
    viewports: tuple[Viewport, ...] = ()
    scissors: tuple[Rect, ...] = ()  # A viewport with no scissor rectangle draws nothing.
    blend_factor: Float4 = (1.0, 1.0, 1.0, 1.0)
    stencil_references: tuple[int, int] = (0, 0)  # Front and back.
    depth_bounds: tuple[float, float] = (0.0, 1.0)
    exact_viewports: bool = False  # As in Vulkan. Direct3D rounds their sides down.


class DrawCall(NamedTuple):
    """It names its program by number, so that packed calls outlast edits to the shaders."""

    event: int
    program: int
    arguments: Draw
    topology: Topology
    streams: tuple[Stream, ...]  # By slot.
    indices: Stream
    dynamic: DynamicState
    bindings: int  # The index of its first BINDING in the BINDINGS buffer.
    view: int = 0  # Of a multiview draw, which is a call for each.
    control_points: int = 0
    stream_targets: tuple[StreamTarget | None, ...] = ()
