"""The bound targets as a framebuffer."""

from typing import NamedTuple

from msgspec.structs import replace

from engine.capture.bound import MAX_TARGETS
from engine.capture.commands import SetTargets
from engine.capture.pipelines import GraphicsPipeline
from engine.capture.resources import Plane, Texture, TextureView
from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.inputs import MAX_TARGET_SIZE, Framebuffer, Surface
from engine.pipeline.raster.blend import blends_of
from engine.pipeline.texture.stored import TextureError, Viewed, surface, viewed
from engine.replay.memory.resources import Resources
from engine.replay.planning.work import CannotRun

_DEPTH_FORMATS = {
    Format.R32_TYPELESS: Format.D32_FLOAT,
    Format.R16_TYPELESS: Format.D16_UNORM,
}


class Targets(NamedTuple):
    """The views are None where nothing is bound, or where a texture has no such plane."""

    framebuffer: Framebuffer
    colors: tuple[TextureView | None, ...]
    depth: TextureView | None
    stencil: TextureView | None

    @property
    def views(self) -> list[TextureView]:
        return [view for view in (*self.colors, self.depth, self.stencil) if view]

    def written_by(self, pipeline: GraphicsPipeline) -> list[TextureView]:
        blends = blends_of(pipeline, len(self.colors))
        views = [view for view, blend in zip(self.colors, blends, strict=True) if blend.write_mask]
        tests = pipeline.depth_stencil
        if tests.depth_test and tests.depth_write and not self.framebuffer.read_only_depth:
            views.append(self.depth)
        if tests.stencil_test and not self.framebuffer.read_only_stencil:
            views.append(self.stencil)
        return [view for view in views if view]


def resolve_targets(bound: SetTargets, resources: Resources) -> Targets:
    """Raises CannotRun."""
    if len(bound.colors) > MAX_TARGETS:
        raise CannotRun(f"{len(bound.colors)} render targets are bound: bind at most {MAX_TARGETS}")
    colors = tuple(view if view and view.resource else None for view in bound.colors)
    depth, stencil = _planes(bound.depth, resources)
    placed = [_place(view, resources) if view else None for view in (*colors, depth, stencil)]
    parts = [each[1] for each in placed if each]
    levels = [part.levels[0] for part in parts]
    if len({level.samples for level in levels}) > 1:
        raise CannotRun("the bound targets differ in their sample counts: give them all the same")
    *color_surfaces, depth_surface, stencil_surface = (each[0] if each else None for each in placed)
    framebuffer = Framebuffer(
        min((level.width for level in levels), default=MAX_TARGET_SIZE),
        min((level.height for level in levels), default=MAX_TARGET_SIZE),
        tuple(color_surfaces),
        depth_surface,
        stencil_surface,
        min((part.layers for part in parts), default=1),
        levels[0].samples if levels else 1,
        bool(bound.depth and bound.depth.read_only_depth),
        bool(bound.depth and bound.depth.read_only_stencil),
    )
    return Targets(framebuffer, colors, depth, stencil)


def _texture(view: TextureView, resources: Resources) -> Texture:
    block = resources.find(view.resource)
    if block is None or not isinstance(block.resource, Texture):
        raise CannotRun(
            f"the target, resource {view.resource}, is not a texture that can be stored"
        )
    if info(block.resource.format).compressed:
        raise CannotRun("a compressed texture is bound as a target: use an uncompressed format")
    return block.resource


def _planes(
    view: TextureView | None, resources: Resources
) -> tuple[TextureView | None, TextureView | None]:
    if view is None or not view.resource:
        return None, None
    texture = _texture(view, resources)
    own = info(texture.format)
    view = replace(view, format=view.format or _DEPTH_FORMATS.get(texture.format, texture.format))
    about = info(view.format)
    if texture.format is not Format.S8_UINT and (about.channels != (0,) or about.is_integer):
        raise CannotRun(f"the depth target is viewed as {view.format.name}: use a depth format")
    depth = None if texture.format is Format.S8_UINT else replace(view, plane=Plane.MAIN)
    stencil = replace(view, plane=Plane.STENCIL) if own.stores_stencil else None
    return depth, stencil


def _place(view: TextureView, resources: Resources) -> tuple[Surface, Viewed]:
    texture = _texture(view, resources)
    try:
        handle = resources.handle(view.resource, writing=True)
        return surface(texture, view, handle), viewed(texture, view)
    except TextureError as error:
        raise CannotRun(f"a target's view does not fit its texture: {error}") from error
