"""Which parts of each texture earlier work may have changed, short of replacing all of it."""

import math
from collections.abc import Iterable
from dataclasses import field

from engine.capture import commands
from engine.capture.commands import Rect, TextureLocation, Viewport
from engine.capture.pipelines import GraphicsPipeline, Topology
from engine.formats.table import info as format_info
from engine.importers.apis.builder import Builder
from engine.importers.apis.vulkan.earlier.steps import Step
from engine.importers.apis.vulkan.effects.effects import Effects
from hlsl.classes import dataclass
from hlsl.options import Stage

_MAX_RECTS = 256
_EVERYWHERE = Rect(0, 0, 1 << 30, 1 << 30)
_TRIANGLES = (Topology.TRIANGLE_LIST, Topology.TRIANGLE_STRIP, Topology.TRIANGLE_FAN)


@dataclass
class Drawn:
    """The rectangles of all its mips and layers are taken together."""

    first_event: int  # At which the GPU did so.
    rects: set[Rect] = field(default_factory=set)

    @property
    def is_everywhere(self) -> bool:
        return _EVERYWHERE in self.rects or len(self.rects) > _MAX_RECTS


def drawn_areas(steps: list[Step], builder: Builder, effects: Effects) -> dict[int, Drawn]:
    """Of the textures that can be cleared, and that not only the CPU has changed."""
    found: dict[int, Drawn] = {}
    every: dict[int, set[Rect]] = {}
    for step in steps:
        for number in {region.resource for region in step.writes} & builder.textures.keys():
            if isinstance(step.command, commands.Discard) or effects.replaces(
                step.command, step.state
            ):
                continue
            rects = every.setdefault(number, set())
            if not isinstance(step.command, commands.WriteTexture) and number not in found:
                found[number] = Drawn(step.number, rects)
            if len(rects) <= _MAX_RECTS:
                rects.update(_rects(step, number, builder))
    formats = {number: format_info(builder.textures[number].format) for number in found}
    return {number: each for number, each in found.items() if not formats[number].compressed}


def _rects(step: Step, texture: int, builder: Builder) -> Iterable[Rect]:
    match step.command:
        case commands.ClearColor(rects=rects) | commands.ClearDepthStencil(rects=rects) if rects:
            return rects
        case commands.Blit(TextureLocation(origin=(x, y, _)), (right, bottom, _)):
            return [Rect(min(x, right), min(y, bottom), max(x, right), max(y, bottom))]
        case commands.CopyTexture(
            TextureLocation(origin=(x, y, _)), extent=(width, height, _)
        ) | commands.WriteTexture(TextureLocation(origin=(x, y, _)), (width, height, _)):
            return [Rect(x, y, x + width, y + height)]
        case commands.Draw() if _is_target(step, texture):
            return _rasterized(step, builder)
    return [_EVERYWHERE]


def _is_target(step: Step, texture: int) -> bool:
    targets = step.state.targets
    return any(view and view.resource == texture for view in (*targets.colors, targets.depth))


def _rasterized(step: Step, builder: Builder) -> Iterable[Rect]:
    """Filled triangles also stay inside the viewport, which wide points and lines may leave."""
    state, pipeline = step.state, builder.pipelines.get(step.state.graphics_pipeline)
    if (
        isinstance(pipeline, GraphicsPipeline)
        and state.topology in _TRIANGLES
        and pipeline.shaders.keys() <= {Stage.VERTEX, Stage.PIXEL}
        and not (pipeline.rasterizer.wireframe or pipeline.rasterizer.polygons_as_points)
    ):
        return map(_within, state.scissors, state.viewports)
    return state.scissors


def _within(scissor: Rect, viewport: Viewport) -> Rect:
    left, right = viewport.x, viewport.x + viewport.width
    top, bottom = sorted((viewport.y, viewport.y + viewport.height))
    if not math.isfinite(left + right + top + bottom):
        return scissor
    return Rect(
        max(scissor.left, math.floor(left)),
        max(scissor.top, math.floor(top)),
        min(scissor.right, math.ceil(right)),
        min(scissor.bottom, math.ceil(bottom)),
    )
