"""Render passes and dynamic rendering, as the clears, targets and resolves that they stand for."""

from collections.abc import Iterator
from dataclasses import field

from msgspec.structs import replace

from engine.capture import commands
from engine.capture.commands import Command, Rect, ResolveMode, TextureLocation
from engine.capture.pipelines import view_indices
from engine.capture.resources import Plane, Subresource, TextureView
from engine.formats.dxgi import Format
from engine.formats.table import info as format_info
from engine.importers.apis.builder import Builder, Commands, Objects, Unsupported
from engine.importers.apis.call_stream import Fields
from engine.importers.apis.vulkan import values
from engine.importers.apis.vulkan.fixed_function import ATTACHMENT_UNUSED
from engine.importers.apis.vulkan.images import Images
from engine.importers.apis.vulkan.values import DEPTH_ASPECT, STENCIL_ASPECT
from hlsl.classes import dataclass

_SUSPENDING, _RESUMING = 2, 4
_COLOR_ASPECT = 1


@dataclass
class _Subpass:
    colors: tuple[TextureView | None, ...] = ()
    depth: TextureView | None = None
    start: list[Command] = field(default_factory=list)
    end: list[Command] = field(default_factory=list)
    view_mask: int = 0


class Passes:
    """Of all command buffers: they run one at a time, and a pass cannot outlast its own."""

    def __init__(self, builder: Builder, images: Images) -> None:
        self.undefined: list[int] = []  # The images whose contents the latest `begin` gave up.
        self.not_loaded: list[TextureView] = []  # The planes that it covers, and does not load.
        self._textures = builder.textures
        self._views = images.views
        self._render_passes: Objects[Fields] = Objects("render pass")
        self._framebuffers: Objects[Fields] = Objects("framebuffer")
        self._subpasses: list[_Subpass] = []  # The current one, and those to come.
        self._area = Rect(0, 0, 0, 0)

    def create_render_pass(self, call: Fields) -> None:
        self._render_passes[call["id"]] = call["info"]

    def create_framebuffer(self, call: Fields) -> None:
        self._framebuffers[call["id"]] = call["info"]

    @property
    def view_count(self) -> int:
        """That of the current subpass, or 1 without multiview."""
        return max(self._subpasses[0].view_mask.bit_count(), 1) if self._subpasses else 1

    def check_can_draw(self) -> None:
        if not self._subpasses:
            raise Unsupported("is not in a render pass that could be read from the capture")

    def begin(self, call: Fields) -> Commands:
        self._subpasses = []
        info = call["pRenderPassBegin"]
        self._area = values.rect(info["renderArea"])
        render_pass = self._render_passes[info["renderPass"]]
        framebuffer = self._framebuffers[info["framebuffer"]]
        attachments = info.get("VkRenderPassAttachmentBeginInfo", framebuffer)["pAttachments"]
        masks, clear_values = _view_masks(render_pass), info["pClearValues"]
        layers = max(masks, default=0).bit_length() or framebuffer["layers"]
        views = {index: self._target(view, layers) for index, view in enumerate(attachments)}
        described = zip(views.values(), render_pass["pAttachments"], strict=False)
        self.undefined = [v.resource for v, a in described if a["initialLayout"] == "UNDEFINED"]
        self.not_loaded = [
            plane
            for view, each in zip(views.values(), render_pass["pAttachments"], strict=False)
            for plane in self._covered(view, _aspects_with(each, "DONT_CARE"))
        ]
        loaded: set[tuple[int, TextureView]] = set()  # Each view of a multiview pass loads apart.
        subpasses = []
        for description, mask in zip(render_pass["pSubpasses"], masks, strict=True):
            subpass = self._subpass(description, views, mask)
            for index in _attachments_of(description):
                aspects = _aspects_with(render_pass["pAttachments"][index], "CLEAR")
                for part in _parts(views[index], mask):
                    # Without a value, the result is undefined.
                    if (index, part) not in loaded and aspects and index < len(clear_values):
                        subpass.start += self._clear(part, aspects, clear_values[index], self._area)
                    loaded.add((index, part))
            subpass.start += _ignored(subpass, render_pass | description)
            subpasses.append(subpass)
        self._subpasses = subpasses
        return self._enter()

    def _subpass(
        self, description: Fields, views: dict[int, TextureView], view_mask: int
    ) -> _Subpass:
        def view(reference: Fields | None) -> TextureView | None:
            if reference is None or reference["attachment"] == ATTACHMENT_UNUSED:
                return None
            return views[reference["attachment"]]

        colors = tuple(map(view, description["pColorAttachments"]))
        subpass = _Subpass(
            colors, view(description["pDepthStencilAttachment"]), view_mask=view_mask
        )
        for color, reference in zip(colors, description["pResolveAttachments"], strict=False):
            self._resolve(subpass, color, view(reference), Plane.MAIN, "DEFAULT")
        if resolve := description.get("VkSubpassDescriptionDepthStencilResolve"):
            target = view(resolve["pDepthStencilResolveAttachment"])
            for plane, mode in zip(Plane, ("depthResolveMode", "stencilResolveMode"), strict=True):
                self._resolve(subpass, subpass.depth, target, plane, resolve[mode])
        if subpass.depth:
            layout = description["pDepthStencilAttachment"]["layout"]
            subpass.depth = _with_layout(subpass.depth, layout)
        return subpass

    def begin_rendering(self, call: Fields) -> Commands:
        self._subpasses, self.not_loaded = [], []
        info = call["pRenderingInfo"]
        self._area = values.rect(info["renderArea"])
        subpass = _Subpass(view_mask=info["viewMask"])
        subpass.colors = tuple(
            self._attach(subpass, info, attachment, _COLOR_ASPECT)
            for attachment in info["pColorAttachments"]
        )
        depth = self._attach(subpass, info, info["pDepthAttachment"], DEPTH_ASPECT)
        stencil = self._attach(subpass, info, info["pStencilAttachment"], STENCIL_ASPECT)
        subpass.depth = depth or stencil
        if depth and stencil:
            subpass.depth = replace(depth, read_only_stencil=stencil.read_only_stencil)
        subpass.start += _ignored(subpass, info)
        self._subpasses = [subpass]
        return self._enter()

    def _attach(
        self, subpass: _Subpass, info: Fields, attachment: Fields | None, aspect: int
    ) -> TextureView | None:
        if attachment is None or not attachment["imageView"]:
            return None
        layers = subpass.view_mask.bit_length() or info["layerCount"]
        view = self._target(attachment["imageView"], layers)
        if attachment["loadOp"] == "CLEAR" and not info["flags"] & _RESUMING:
            for part in _parts(view, subpass.view_mask):
                subpass.start += self._clear(part, aspect, attachment["clearValue"], self._area)
        if attachment["loadOp"] == "DONT_CARE" and not info["flags"] & _RESUMING:
            self.not_loaded += self._covered(view, aspect)
        if attachment["resolveMode"] != "NONE" and not info["flags"] & _SUSPENDING:
            target = self._target(attachment["resolveImageView"], layers)
            (plane,) = values.planes(aspect)
            self._resolve(subpass, view, target, plane, attachment["resolveMode"])
        return _with_layout(view, attachment["imageLayout"])

    def _covered(self, view: TextureView, aspects: int) -> list[TextureView]:
        """These planes of it, if they lie wholly in the render area."""
        texture = self._textures[view.resource]
        if self._area != Rect(0, 0, *texture.extent(view.first_mip)[:2]):
            return []
        about = format_info(texture.format)
        has = {
            Plane.MAIN: about.has_depth or not about.has_stencil,
            Plane.STENCIL: about.has_stencil,
        }
        return [replace(view, plane=plane) for plane in values.planes(aspects) if has[plane]]

    def _target(self, number: int, layers: int) -> TextureView:
        view = self._views[number]
        texture = self._textures[view.resource]
        available = texture.slices * texture.extent(view.first_mip)[2] - view.first_slice
        slices = min(max(layers, 1), view.slices or available, available)
        return replace(view, mips=1, slices=slices, plane=Plane.MAIN)

    def _enter(self) -> list[Command]:
        subpass = self._subpasses[0]
        return [
            *subpass.start,
            commands.SetTargets(subpass.colors, subpass.depth, subpass.view_mask),
        ]

    def set_locations(self, call: Fields) -> Commands:
        """Clears and resolves still go by attachment."""
        self.check_can_draw()
        subpass = self._subpasses[0]
        colors = values.by_location(subpass.colors, call["info"], None)
        return [commands.SetTargets(colors, subpass.depth, subpass.view_mask)]

    def next_subpass(self, call: Fields) -> Commands:
        return [*self._subpasses.pop(0).end, *self._enter()]

    def end(self, call: Fields) -> Commands:
        resolves = self._subpasses[0].end if self._subpasses else []
        self._subpasses = []
        return [*resolves, commands.SetTargets(())]

    def clear_attachments(self, call: Fields) -> Iterator[Command]:
        self.check_can_draw()
        subpass = self._subpasses[0]
        for attachment in call["pAttachments"]:
            aspects, index, value = attachment.values()
            view = subpass.colors[index] if aspects & _COLOR_ASPECT else subpass.depth
            if view is None:
                continue
            for area in call["pRects"]:
                first = view.first_slice + area["baseArrayLayer"]
                layers = replace(view, first_slice=first, slices=area["layerCount"])
                for part in _parts(layers, subpass.view_mask):
                    yield from self._clear(part, aspects, value, values.rect(area["rect"]))

    def _clear(
        self, view: TextureView, aspects: int, value: Fields, area: Rect
    ) -> Iterator[Command]:
        width, height, _ = self._textures[view.resource].extent(view.first_mip)
        rects = () if area == Rect(0, 0, width, height) else (area,)
        about = format_info(view.format)
        if not about.has_depth and not about.has_stencil:
            if aspects & _COLOR_ASPECT:
                color = values.color(value["color"], about.is_integer)
                yield commands.ClearColor(view, color, rects, bits=about.is_integer)
            return
        depth, stencil = value["depthStencil"].values()
        depth = depth if aspects & DEPTH_ASPECT and about.has_depth else None
        stencil = stencil & 0xFF if aspects & STENCIL_ASPECT and about.has_stencil else None
        if (depth, stencil) != (None, None):
            yield commands.ClearDepthStencil(view, depth, stencil, rects)

    def _resolve(
        self,
        subpass: _Subpass,
        source: TextureView | None,
        target: TextureView | None,
        plane: Plane,
        mode: str,
    ) -> None:
        if source is None or target is None or mode == "NONE":
            return
        about = format_info(source.format)
        if not (
            about.has_stencil if plane == Plane.STENCIL else source.format is not Format.S8_UINT
        ):
            return
        if mode not in ResolveMode.__members__:
            subpass.end.append(
                commands.Skipped(f"Resolving by {mode} is not supported", (target.resource,))
            )
            return
        area = self._area
        extent = (area.right - area.left, area.bottom - area.top, 1)
        layers = min(source.slices or 1, self._textures[source.resource].slices)
        for layer in view_indices(subpass.view_mask) or range(layers):
            to, of = (
                TextureLocation(
                    view.resource,
                    Subresource(view.first_mip, view.first_slice + layer, plane),
                    (area.left, area.top, 0),
                )
                for view in (target, source)
            )
            subpass.end.append(commands.Resolve(to, of, source.format, extent, ResolveMode[mode]))


def _ignored(subpass: _Subpass, info: Fields) -> Iterator[Command]:
    """What its draws run without, as a mark on their targets."""
    samples = info.get("VkMultisampledRenderToSingleSampledInfoEXT", {})
    density = info.get("VkRenderPassFragmentDensityMapCreateInfoEXT", {}).get("attachment", {})
    features = {
        "Multisampled rendering to single-sampled images": samples.get(
            "multisampledRenderToSingleSampledEnable"
        ),
        "A fragment density map": density.get("attachment", ATTACHMENT_UNUSED) != ATTACHMENT_UNUSED
        or info.get("VkRenderingFragmentDensityMapAttachmentInfoEXT", {}).get("imageView"),
    }
    targets = tuple(view.resource for view in (*subpass.colors, subpass.depth) if view)
    for name in filter(features.get, features):
        yield commands.Skipped(f"{name} is not supported", targets)


def _view_masks(render_pass: Fields) -> list[int]:
    """One for each subpass."""
    masks = render_pass.get("VkRenderPassMultiviewCreateInfo", {}).get("pViewMasks")
    return masks or [subpass.get("viewMask", 0) for subpass in render_pass["pSubpasses"]]


def _parts(attachment: TextureView, view_mask: int) -> list[TextureView]:
    """What a subpass uses of it: the layer of each view, or else the whole."""
    layers = (attachment.first_slice + index for index in view_indices(view_mask))
    return [replace(attachment, first_slice=layer, slices=1) for layer in layers] or [attachment]


def _attachments_of(subpass: Fields) -> list[int]:
    """An attachment is cleared by the first subpass that names it."""
    references = [
        *subpass["pColorAttachments"],
        subpass["pDepthStencilAttachment"],
        *subpass["pInputAttachments"],
    ]
    return [
        each["attachment"]
        for each in references
        if each and each["attachment"] != ATTACHMENT_UNUSED
    ]


def _aspects_with(attachment: Fields, load_op: str) -> int:
    main = _COLOR_ASPECT | DEPTH_ASPECT if attachment["loadOp"] == load_op else 0
    return main | (STENCIL_ASPECT if attachment["stencilLoadOp"] == load_op else 0)


def _with_layout(view: TextureView, layout: str | int) -> TextureView:
    name = str(layout)
    both = name.startswith(("READ_ONLY", "DEPTH_STENCIL_READ_ONLY"))
    return replace(
        view,
        read_only_depth=both or name.startswith("DEPTH_READ_ONLY"),
        read_only_stencil=both or "STENCIL_READ_ONLY" in name,
    )
