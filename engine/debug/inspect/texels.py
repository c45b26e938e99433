"""One texel of a texture: its value at any event, and which transfers reach it."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from engine.capture import commands
from engine.capture.commands import Rect, TextureLocation
from engine.capture.record import Int3
from engine.capture.resources import Plane, Subresource, Texture, TextureView
from engine.debug.errors import DebugError
from engine.debug.inspect.view_formats import as_viewed, parse_format
from engine.debug.probes.variations import contains
from engine.formats.dxgi import Format
from engine.formats.storage import layout_of
from engine.formats.table import info
from engine.pipeline.texture import readback
from engine.pipeline.texture.stored import Viewed, viewed
from engine.replay import Replay
from hlsl.ir.machine import Bytes


class TexelPlace(NamedTuple):
    resource: int
    x: int
    y: int
    mip: int = 0
    slice: int = 0
    sample: int = 0
    plane: Plane = Plane.MAIN
    format: Format = Format.UNKNOWN  # That of the view it is seen through.


def view_of(
    replay: Replay,
    target: int | TextureView | None,
    event: int | None,
    mip: int = 0,
    slice: int = 0,
    format: str | None = None,
    *,
    strict: bool = False,
) -> TextureView:
    """A target of None is the image that stands for the frame at that event. The mip and slice
    count from the target's first. Without a `format`, see `as_viewed`."""
    view = replay.default_view(event) if target is None else target
    if view is None:
        when = "in this frame" if event is None else f"by event {event}"
        raise DebugError(f"nothing has been drawn {when}")
    resource = view if isinstance(view, int) else view.resource
    texture = texture_of(replay, resource)
    view = view if isinstance(view, TextureView) else TextureView(resource)
    if format is not None:
        view = replace(view, format=parse_format(texture, format))
    elif mip and target is None:  # Another event made that mip, perhaps through another view.
        view = replace(view, format=Format.UNKNOWN)
    view = replace(view, first_mip=view.first_mip + mip, first_slice=view.first_slice + slice)
    return as_viewed(replay, view, event, strict=strict)


def place_in(view: TextureView, x: int, y: int, sample: int = 0) -> TexelPlace:
    """In its first mip and slice."""
    part = view.first_mip, view.first_slice, sample, view.plane
    return TexelPlace(view.resource, x, y, *part, view.format)


def layer_in_targets(replay: Replay, view: TextureView, event: int) -> int | None:
    """Which layer of a draw's targets is the view's first mip and slice, if any is."""
    texel, targets = Texel(replay, place_in(view, 0, 0)), replay.bound(event).targets
    layers = (texel.layer_in(each) for each in (*targets.colors, targets.depth))
    return next((layer for layer in layers if layer is not None), None)


def texture_of(replay: Replay, resource: int) -> Texture:
    texture = replay.capture.resources.get(resource)
    if not isinstance(texture, Texture):
        raise DebugError(f"{replay.capture.resource_name(resource)} is not a texture")
    return texture


class Texel:
    """Raises CaptureError if the texture has no such texel."""

    def __init__(self, replay: Replay, place: TexelPlace) -> None:
        self.replay, self.place = replay, place
        self.texture = texture_of(replay, place.resource)
        self.view = TextureView(
            place.resource,
            place.format,
            first_mip=place.mip,
            first_slice=place.slice,
            plane=place.plane,
        )
        self.part: Viewed = viewed(self.texture, self.view)
        level, name = self.part.levels[0], replay.capture.resource_name(place.resource)
        if not (0 <= place.x < level.width and 0 <= place.y < level.height):
            size = f"{level.width}×{level.height}"
            raise DebugError(f"pixel {place.x},{place.y} is outside {name}, which is {size}")
        if not 0 <= place.sample < level.samples:
            raise DebugError(f"there is no sample {place.sample}: {name} has {level.samples}")
        self.size = level.texel_bytes
        self.offset = level.offset + place.slice * level.layer_pitch + place.y * level.row_pitch
        self.offset += place.sample * level.sample_pitch + place.x * self.size

    def read_as(self, format: Format) -> "Texel":
        return Texel(self.replay, self.place._replace(format=format))

    def value(self, event: int | None, *, before: bool = False) -> list[Any]:
        resource, x, y, mip, slice, sample, *_ = self.place
        if info(self.texture.format).compressed:
            data = self.replay.contents(resource, event, before=before)[self.offset :][: self.size]
        else:
            place = TextureLocation(
                resource, Subresource(mip, slice, Plane(self.part.plane)), (x, y, 0)
            )
            data = self.replay.texel(place, sample, event, before=before)
        return self.decode(data[None].copy())[0]

    def decode(self, rows: Bytes) -> list[list[Any]]:
        """Four channels for each row of bytes, as a shader would load them."""
        values: list[list[Any]] = readback.decode_array(
            self.replay.machine(), self.part.format, rows
        ).tolist()
        return values

    def layer_in(self, view: TextureView | None) -> int | None:
        """Its layer in a target or UAV, or None if that does not hold it."""
        if view is None or (view.resource, view.first_mip) != (self.place.resource, self.place.mip):
            return None
        part = viewed(self.texture, replace(view, plane=Plane.MAIN))
        layer = self.place.slice - part.first_layer
        return layer if 0 <= layer < part.layers else None

    def is_written_by(self, command: commands.Command) -> bool:
        match command:
            case commands.ClearColor(view=TextureView() as view, rects=rects):
                return self._is_cleared(view, rects)
            case commands.ClearDepthStencil(view=view, depth=depth, stencil=stencil, rects=rects):
                value = stencil if self.part.plane == Plane.STENCIL else depth
                return value is not None and self._is_cleared(view, rects)
            case commands.CopyResource(destination=destination):
                return destination == self.place.resource
            case commands.Blit(destination=destination, destination_end=end):
                low, high = (tuple(map(f, destination.origin, end)) for f in (min, max))
                extent = high[0] - low[0], high[1] - low[1], high[2] - low[2]
                return self._within(replace(destination, origin=low), extent) is not None
            case commands.CopyTexture() | commands.WriteTexture() | commands.Resolve():
                return self._within(command.destination, command.extent) is not None
        return False

    def copied_from(self, command: commands.Command) -> TexelPlace | None:
        """Where a transfer that writes it takes it from, if that is a texel."""
        place = self.place._replace(format=Format.UNKNOWN)
        if isinstance(command, commands.CopyResource):
            return place._replace(resource=command.source)
        if isinstance(command, commands.Blit):
            start, end = command.destination.origin, command.destination_end
            shares = [
                (at + 0.5 - a) / (b - a) for at, a, b in zip(self._at(), start, end, strict=True)
            ]
            spans = zip(shares, command.source.origin, command.source_end, strict=True)
            source, at = command.source, [int(a + share * (b - a)) for share, a, b in spans]
        elif isinstance(command, commands.CopyTexture | commands.Resolve) and isinstance(
            command.source, TextureLocation
        ):
            offsets = self._within(command.destination, command.extent) or (0, 0, 0)
            source, at = (
                command.source,
                [a + b for a, b in zip(command.source.origin, offsets, strict=True)],
            )
        else:
            return None
        part = source.subresource
        return TexelPlace(
            source.resource, at[0], at[1], part.mip, part.slice + at[2], place.sample, part.plane
        )

    def _at(self) -> Int3:
        return self.place.x, self.place.y, self.place.slice if self.texture.depth > 1 else 0

    def _is_cleared(self, view: TextureView, rects: tuple[Rect, ...]) -> bool:
        inside = not rects or any(contains(rect, self.place.x, self.place.y) for rect in rects)
        return inside and self.layer_in(view) is not None

    def _within(self, location: object, extent: Int3 | None) -> list[int] | None:
        """Its offset from the corner of a box, if it is inside."""
        place, is_volume = self.place, self.texture.depth > 1
        own = Subresource(place.mip, 0 if is_volume else place.slice, place.plane)
        if not isinstance(location, TextureLocation) or (
            location.resource,
            location.subresource,
        ) != (place.resource, own):
            return None
        offsets = [at - start for at, start in zip(self._at(), location.origin, strict=True)]
        sizes = extent or layout_of(self.texture).extent(place.mip)
        return (
            offsets
            if all(0 <= at < size for at, size in zip(offsets, sizes, strict=True))
            else None
        )
