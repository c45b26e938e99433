"""Hooks for questions about whole draws. They add IR to the pipeline as it is being built, so a
plain replay pays nothing for them.

Hooks run on several threads at once, unless `serial` is set. They keep their results in the buffers
of `handles.OBSERVED`. Fragments at one pixel are seen in order, by one thread.
"""

from collections.abc import Sequence
from enum import IntEnum

from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Value
from hlsl.ir.types import Signature
from hlsl.options import Stage
from hlsl.reflection import Reflection


@dataclass(frozen=True)
class Place:
    """Uniform U32s that say which draw is running."""

    event: Value
    call: Value  # Its index in the batch. One event may make many calls.


@dataclass(frozen=True)
class VertexWave:
    """The active lanes are invocations of a stage before the rasteriser."""

    place: Place
    reflection: Reflection
    instance: Value
    # Of a vertex in its draw, which is only valid under `every_index`. For a later stage, that of
    # the primitive that it takes, among those of the instance.
    position: Value
    # A vertex's index, or its number in a draw without indices. For a later stage, which of the
    # primitive's invocations this is: a domain point, or a geometry shader's instance.
    part: Value
    arguments: Sequence[Value]  # All that the shader is called with.

    @property
    def stage(self) -> Stage:
        return self.reflection.stage


class PrimitiveFate(IntEnum):
    RASTERIZED = 0
    OUTSIDE = 1  # Of the view volume, or of a clip or cull distance.
    INVALID = 2  # A position is NaN or infinite.
    CULLED = 3  # By the way it faces.
    ZERO_AREA = 4
    BETWEEN_SAMPLES = 5
    SCISSORED = 6  # Outside the scissor rectangle, the viewport or the target.
    DISCARDED = 7  # The rasteriser is off.


@dataclass(frozen=True)
class PrimitiveWave:
    """The active lanes are the primitives being set up."""

    place: Place
    instance: Value
    primitive: Value
    fate: Value
    clipped: Value  # It crosses the near or far plane or the guard band.


@dataclass(frozen=True)
class FragmentWave:
    """A tile of one primitive, with a pixel in each lane. Sample sets are U32 bit masks.

    A shader that runs for each sample makes one wave for each.
    """

    place: Place
    reflection: Reflection | None
    instance: Value  # These five are uniform.
    primitive: Value
    front_facing: Value
    layer: Value
    area: Value  # Of the primitive, in pixels.
    x: Value
    y: Value
    covered: Value


@dataclass(frozen=True)
class SampleOutcome:
    """What became of one sample of each fragment. A test that is off passes."""

    sample: int
    covered: Value  # By the primitive, within the scissor rectangle.
    in_depth_range: Value  # Depth clipping, clip distances and the sample mask follow in order.
    unclipped: Value
    unmasked: Value
    kept: Value  # Not discarded, or left out by SV_Coverage or alpha to coverage.
    in_depth_bounds: Value
    stencil_passed: Value
    depth_passed: Value
    written: Value
    depth: Value  # The fragment's, as an F32.
    # Each colour target's texel as its format's words (empty if the slot is unbound), then the
    # depth plane's and the stencil plane's.
    before: Sequence[Sequence[Value]]
    after: Sequence[Sequence[Value]]


@dataclass(frozen=True)
class Observer:
    """Equal observers must build the same IR, since routines are cached under their `repr`.
    Subclass it as a frozen dataclass, and pass what varies from run to run in a buffer.

    One thread shows it all the fragments of a tile, in an order that the threads do not change."""

    serial = False
    every_index = False  # Shade a vertex for each index, reusing none.
    rasterize = True
    # Call `fragments_done` for every covered fragment, shading even those that fail an early test.
    # Their shaders are not live, so they write no memory.
    every_fragment = False

    def vertices(self, b: Builder, wave: VertexWave) -> None:
        """Just before the shader of any stage that makes vertices."""

    def vertices_done(self, b: Builder, wave: VertexWave, results: Sequence[Value]) -> None:
        pass

    def primitives(self, b: Builder, wave: PrimitiveWave) -> None:
        pass

    def covered(self, b: Builder, wave: FragmentWave) -> None:
        """Before any test. All lanes are active."""

    def shading(self, b: Builder, wave: FragmentWave, arguments: Sequence[Value]) -> None:
        """Just before the pixel shader, with its active lanes and all of its arguments."""

    def fragments_done(
        self,
        b: Builder,
        wave: FragmentWave,
        results: Sequence[Value],
        outcomes: Sequence[SampleOutcome],
    ) -> None:
        """After the output merger, in the quads that were shaded. `results` are the shader's."""

    def call_shader(
        self,
        b: Builder,
        wave: VertexWave | FragmentWave | None,
        key: Value,
        signature: Signature,
        arguments: Sequence[Value],
    ) -> Sequence[Value]:
        """Override it for shaders that take more than the ABI gives. A dispatch has no wave."""
        return b.call(key, signature, *arguments)

    def group(self, b: Builder, arguments: Sequence[Value]) -> None:
        """Just before a compute shader runs a group."""
