"""Chooses the stages that a pipeline state needs, and packs the rest of it as data."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from engine.capture.bound import MAX_TARGETS
from engine.capture.pipelines import Cull, DepthStencil
from engine.pipeline.blend import blends_of
from engine.pipeline.fragment import FragmentVariant, build_fragment_stage
from engine.pipeline.inputs import Framebuffer, Program
from engine.pipeline.layouts import PROGRAM, Outcode
from engine.pipeline.observer import Observer
from engine.pipeline.vertex import VertexVariant, build_vertex_stage, output_rows, vertex_rows
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function
from hlsl.reflection import Location, Reflection

T = TypeVar("T")


class Stages(NamedTuple):
    record: tuple[Any, ...]  # A PROGRAM.
    routines: tuple[Routine, ...]  # Those that it names by key, and which must stay alive.
    vertex_rows: int
    writes_memory: bool


@lru_cache(maxsize=4096)
def specialised(build: Callable[[T], Function], variant: T) -> Routine:
    return Routine(partial(build, variant), f"{build.__name__} {variant!r}")


def stages_for(program: Program, framebuffer: Framebuffer, observer: Observer) -> Stages:
    pipeline, vertex, pixel = program.pipeline, program.vertex, program.pixel
    raster = pipeline.rasterizer
    variant = VertexVariant(
        _interface(vertex.reflection),
        pipeline.inputs,
        pipeline.vulkan_rules,
        vertex.flip_y,
        observer,
    )
    vertex_stage = specialised(build_vertex_stage, variant)
    fragment_stage = specialised(build_fragment_stage, _fragment(program, framebuffer, observer))
    front, back = (raster.cull in (side, Cull.BOTH) for side in (Cull.FRONT, Cull.BACK))
    outcodes = Outcode.SIDES | Outcode.BEHIND | Outcode.DISTANCES
    rows = vertex_rows(vertex.reflection)
    fields = {
        "vertex_stage": vertex_stage.key,
        "vertex_shader": vertex.routine.key,
        "fragment_stage": fragment_stage.key,
        "pixel_shader": pixel.routine.key if pixel else 0,
        "vertex_rows": rows,
        "point_size_row": _point_size_row(vertex.reflection),
        # A vertex that no index names must not be seen to run.
        "every_index": observer.every_index or vertex.reflection.writes_memory,
        "cull_clockwise": back if raster.front_counter_clockwise else front,
        "cull_counter_clockwise": front if raster.front_counter_clockwise else back,
        "front_is_clockwise": not raster.front_counter_clockwise,
        "wireframe": raster.wireframe,
        "discard": raster.discard,
        "outcodes": outcodes | Outcode.DEPTH if raster.depth_clip else outcodes,
        "line_width": raster.quadrilateral_lines
        * (raster.line_width if pipeline.vulkan_rules else 1.4),
        "depth_bias": raster.depth_bias,
        "depth_bias_clamp": raster.depth_bias_clamp,
        "slope_scaled_depth_bias": raster.slope_scaled_depth_bias,
    }
    return Stages(
        tuple(fields[name] for name in PROGRAM.names or ()),
        (vertex_stage, fragment_stage),
        rows,
        any(code.reflection.writes_memory for code in (vertex, pixel) if code),
    )


def _point_size_row(shader: Reflection) -> int:
    """Only Vulkan has this output, as [[vk::builtin("PointSize")]]."""
    outputs = output_rows(shader).items()
    return next((rows[0] for output, rows in outputs if output.semantic == "SV_POINTSIZE"), 0)


def _interface(shader: Reflection) -> Reflection:
    """Less what the stages do not look at, so that more shaders and edits can share them."""
    return replace(shader, bindings=(), discards=False)


def _pixel_interface(shader: Reflection, sample_shading: bool) -> Reflection:
    if sample_shading:
        inputs = tuple(replace(row, at=Location.SAMPLE) for row in shader.inputs)
        shader = replace(shader, inputs=inputs)
    return _interface(shader)


def _fragment(program: Program, framebuffer: Framebuffer, observer: Observer) -> FragmentVariant:
    pipeline, pixel = program.pipeline, program.pixel
    colors = tuple(surface and surface.format for surface in framebuffer.colors[:MAX_TARGETS])
    return FragmentVariant(
        vertex_shader=replace(_interface(program.vertex.reflection), inputs=()),
        shader=_pixel_interface(pixel.reflection, pipeline.sample_shading) if pixel else None,
        colors=colors,
        depth=framebuffer.depth.format if framebuffer.depth else None,
        has_stencil=framebuffer.stencil is not None,
        samples=framebuffer.samples,
        blends=blends_of(pipeline, len(colors)),
        depth_stencil=tests_within(pipeline.depth_stencil, framebuffer),
        depth_clip=pipeline.rasterizer.depth_clip,
        alpha_to_coverage=pipeline.alpha_to_coverage,
        sample_mask=pipeline.sample_mask,
        by_location=pipeline.vulkan_rules,
        reciprocal_w=pixel is not None and pixel.reciprocal_w,
        late_depth=program.late_depth,
        observer=observer,
    )


def tests_within(state: DepthStencil, framebuffer: Framebuffer) -> DepthStencil:
    """The state as far as the bound planes allow it."""
    if framebuffer.read_only_stencil:
        front, back = (replace(face, write_mask=0) for face in (state.front, state.back))
        state = replace(state, front=front, back=back)
    return replace(
        state,
        depth_test=state.depth_test and framebuffer.depth is not None,
        depth_write=state.depth_write and not framebuffer.read_only_depth,
        stencil_test=state.stencil_test and framebuffer.stencil is not None,
    )
