"""Chooses the stages that a pipeline state needs, and packs the rest of it as data."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from engine.capture.bound import MAX_TARGETS
from engine.capture.pipelines import Cull, DepthStencil, GraphicsPipeline, Rasterizer
from engine.pipeline.inputs import Framebuffer, Program
from engine.pipeline.layouts import PROGRAM, Drawn, Outcode
from engine.pipeline.observer import Observer
from engine.pipeline.raster.blend import blends_of
from engine.pipeline.raster.fragment import build_fragment_stage, build_quad_stage
from engine.pipeline.raster.fragment_variant import FragmentVariant, runs_for_each_sample
from engine.pipeline.signatures import POSITION
from engine.pipeline.vertex import (
    InputLayout,
    VertexVariant,
    build_vertex_stage,
    output_rows,
    vertex_rows,
)
from hlsl.abi import POINT_SIZE
from hlsl.ir.builder import DEFAULT_LANES
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function
from hlsl.options import Stage
from hlsl.reflection import Location, Parameter, Reflection

T = TypeVar("T")
_MAX_STIPPLE_FACTOR = 256
MANY_PRIMITIVES = 2048  # Fewer would not repay compiling a quad stage.
_SMALL_SHADED, _SMALL_UNSHADED = 256, 32  # Larger triangles are quicker in waves of their own.


class Stages(NamedTuple):
    record: tuple[Any, ...]  # A PROGRAM.
    # Those that it names by key, and which must stay alive. The last may well not be called.
    routines: tuple[Routine, ...]
    vertex_rows: int
    in_order: bool  # Its clusters cannot be shared among threads.
    writer: Routine | None  # Its pixel shader, if that writes memory.


@lru_cache(maxsize=4096)
def specialised(build: Callable[[T], Function], variant: T) -> Routine:
    return Routine(partial(build, variant), f"{build.__name__} {variant!r}")


def stages_for(
    program: Program,
    framebuffer: Framebuffer,
    observer: Observer,
    primitives: int,
    listed: tuple[Parameter, ...] | None = None,
) -> Stages:
    """For drawing so many primitives. `listed` is what each vertex holds, if producers have made
    them already."""
    pipeline, pixel, raster = program.pipeline, program.pixel, program.pipeline.rasterizer
    vertex = program.shaders[program.producers[-1]]
    shader = vertex.reflection if listed is None else Reflection(Stage.VERTEX, (), (), listed)
    variant = VertexVariant(
        interface_of(shader),
        InputLayout(pipeline.inputs, pipeline.vulkan_rules) if listed is None else None,
        vertex.flip_y,
        raster.negative_one_to_one,
        observer,
    )
    vertex_stage = specialised(build_vertex_stage, variant)
    fragment = _fragment(program, shader, framebuffer, observer)
    fragment_stage = specialised(build_fragment_stage, fragment)
    small_area = _small_area(program, observer, primitives)
    quad_stage = specialised(build_quad_stage, fragment) if small_area else fragment_stage
    front, back = (raster.cull in (side, Cull.BOTH) for side in (Cull.FRONT, Cull.BACK))
    outcodes = Outcode.SIDES | Outcode.BEHIND | Outcode.DISTANCES
    rows = vertex_rows(shader)
    fields = {
        "vertex_stage": vertex_stage.key,
        "vertex_shader": vertex.routine.key,
        "fragment_stage": fragment_stage.key,
        "pixel_shader": pixel.routine.key if pixel else 0,
        "pixel_bindings": program.first_binding(Stage.PIXEL),
        "quad_stage": quad_stage.key,
        "small_area": small_area,
        "vertex_rows": rows,
        "point_size_row": _point_size_row(shader),
        "every_index": listed is None and shades_every_index(shader, observer),
        "cull_clockwise": back if raster.front_counter_clockwise else front,
        "cull_counter_clockwise": front if raster.front_counter_clockwise else back,
        "front_is_clockwise": not raster.front_counter_clockwise,
        "last_provoking": raster.last_provoking_vertex,
        "polygon_mode": _polygon_mode(raster),
        "discard": raster.discard,
        "outcodes": outcodes | Outcode.DEPTH if raster.depth_clip else outcodes,
        "line_width": _line_width(pipeline),
        "rectangular_lines": raster.quadrilateral_lines or raster.smooth_lines,
        "smooth_lines": raster.smooth_lines,
        "stipple_factor": min(max(raster.stipple_factor, 1), _MAX_STIPPLE_FACTOR),
        "stipple_pattern": raster.stipple_pattern & 0xFFFF,
        "depth_bias": raster.depth_bias,
        "depth_bias_clamp": raster.depth_bias_clamp,
        "slope_scaled_depth_bias": raster.slope_scaled_depth_bias,
    }
    return Stages(
        tuple(fields[name] for name in PROGRAM.names or ()),
        (vertex_stage, quad_stage, fragment_stage),
        rows,
        fragment.stippled_lines or shader.writes_memory,
        pixel.routine if pixel and pixel.reflection.writes_memory else None,
    )


def _small_area(program: Program, observer: Observer, primitives: int) -> int:
    """Triangles of fewer pixels share waves. None do if anything could tell."""
    if primitives < MANY_PRIMITIVES or type(observer) is not Observer:
        return 0
    if program.pixel is None:
        return _SMALL_UNSHADED
    return _SMALL_SHADED if program.pixel.is_blind_to_waves else 0


def _polygon_mode(raster: Rasterizer) -> Drawn:
    if raster.wireframe:
        return Drawn.LINE
    return Drawn.POINT if raster.polygons_as_points else Drawn.TRIANGLE


def _line_width(pipeline: GraphicsPipeline) -> float:
    if pipeline.vulkan_rules:
        return pipeline.rasterizer.line_width
    return 1.4 if pipeline.rasterizer.quadrilateral_lines else 1.0


def _point_size_row(shader: Reflection) -> int:
    """Only Vulkan has this output, as [[vk::builtin("PointSize")]]."""
    outputs = output_rows(shader).items()
    return next((rows[0] for output, rows in outputs if output.semantic == POINT_SIZE), 0)


def interface_of(shader: Reflection) -> Reflection:
    """Less what the stages do not look at, so that more shaders and edits can share them."""
    return replace(shader, bindings=(), discards=False, sees_wave=False)


def _pixel_interface(shader: Reflection, pipeline: GraphicsPipeline) -> Reflection:
    """In Vulkan, a shader that runs for each sample is given that sample's position."""
    moves_position = pipeline.vulkan_rules and runs_for_each_sample(shader)
    inputs = tuple(
        replace(row, at=Location.SAMPLE)
        if pipeline.sample_shading or (moves_position and row.name and row.label == POSITION)
        else row
        for row in shader.inputs
    )
    return interface_of(replace(shader, inputs=inputs))


def _fragment(
    program: Program, vertex: Reflection, framebuffer: Framebuffer, observer: Observer
) -> FragmentVariant:
    pipeline, pixel, raster = program.pipeline, program.pixel, program.pipeline.rasterizer
    colors = tuple(surface and surface.format for surface in framebuffer.colors[:MAX_TARGETS])
    return FragmentVariant(
        vertex_shader=replace(interface_of(vertex), inputs=()),
        shader=_pixel_interface(pixel.reflection, pipeline) if pixel else None,
        colors=colors,
        depth=framebuffer.depth.format if framebuffer.depth else None,
        has_stencil=framebuffer.stencil is not None,
        samples=framebuffer.samples,
        blends=blends_of(pipeline, len(colors)),
        depth_stencil=tests_within(pipeline.depth_stencil, framebuffer),
        depth_clip=raster.depth_clip,
        depth_clamp=raster.depth_clamp,
        provoking_vertex=2 if raster.last_provoking_vertex else 0,
        stippled_lines=raster.stipple_factor > 0,
        smooth_lines=raster.smooth_lines,
        alpha_to_one=pipeline.alpha_to_one,
        alpha_to_coverage=pipeline.alpha_to_coverage,
        sample_mask=pipeline.sample_mask,
        vulkan_rules=pipeline.vulkan_rules,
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
        depth_bounds_test=state.depth_bounds_test and framebuffer.depth is not None,
        depth_write=state.depth_write and not framebuffer.read_only_depth,
        stencil_test=state.stencil_test and framebuffer.stencil is not None,
    )


def shades_every_index(vertex: Reflection, observer: Observer) -> bool:
    """A vertex that no index names must not be seen to run. A shader could tell by its stores, or
    by wave operations, which a debugger must find in the replay's waves."""
    return observer.every_index or vertex.writes_memory or vertex.lanes != DEFAULT_LANES
