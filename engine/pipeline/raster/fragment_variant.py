"""The state that a fragment stage is specialised to."""

from dataclasses import dataclass

from engine.capture.pipelines import Blend, DepthStencil
from engine.formats.dxgi import Format
from engine.pipeline.layouts import PIXEL
from engine.pipeline.observer import Observer
from engine.pipeline.raster.depth_stencil import writes_on_failure
from hlsl.abi import SAMPLE_POSITION, SAMPLE_POSITIONS
from hlsl.reflection import Location, Reflection

DEPTH_OUTPUTS = ("SV_DEPTH0", "SV_DEPTHGREATEREQUAL0", "SV_DEPTHLESSEQUAL0")
STENCIL_OUTPUT = "SV_STENCILREF0"


@dataclass(frozen=True)
class FragmentVariant:
    """All that the stage's code depends on."""

    vertex_shader: Reflection
    shader: Reflection | None
    colors: tuple[Format | None, ...]
    depth: Format | None
    has_stencil: bool
    samples: int
    blends: tuple[Blend, ...]  # One for each colour.
    depth_stencil: DepthStencil
    depth_clip: bool
    depth_clamp: bool
    provoking_vertex: int  # Which corner gives flat inputs their values.
    stippled_lines: bool
    smooth_lines: bool
    alpha_to_coverage: bool
    alpha_to_one: bool
    sample_mask: int
    vulkan_rules: bool
    reciprocal_w: bool
    late_depth: bool
    observer: Observer

    @property
    def sample_offsets(self) -> list[tuple[int, int]]:
        """From the centre of the pixel, in subpixels."""
        return [(x * PIXEL // 16, y * PIXEL // 16) for x, y in SAMPLE_POSITIONS[self.samples]]

    @property
    def tests_first(self) -> bool:
        """Whether depth and stencil count before the shader, whatever it then does."""
        return self.shader is None or self.shader.early_depth

    @property
    def can_reject_early(self) -> bool:
        """Whether leaving a fragment that fails a test unshaded could not be noticed."""
        if self.shader is None or self.tests_first:
            return True
        decides = any(row.label in (*DEPTH_OUTPUTS, STENCIL_OUTPUT) for row in self.shader.outputs)
        noticed = self.shader.writes_memory or writes_on_failure(self.depth_stencil)
        return not (decides or noticed or self.late_depth)

    @property
    def shades_each_sample(self) -> bool:
        return self.shader is not None and runs_for_each_sample(self.shader)


def runs_for_each_sample(shader: Reflection) -> bool:
    return any(
        row.at is Location.SAMPLE or row.semantic in ("SV_SAMPLEINDEX", SAMPLE_POSITION)
        for row in shader.inputs
    )
