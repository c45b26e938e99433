"""Which format a texture's bytes are in, when its views do not all have the texture's own.

Bytes mean what the view that touches them says. So the format at an event is that of the event's
own view, else that of the last view before it, else that of the next. A copy brings bytes that
earlier views say nothing of, and a texture that no view ever has takes the format of its source.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from engine.capture import commands
from engine.capture.model import Capture
from engine.capture.resources import Plane, Texture, TextureView
from engine.debug.errors import DebugError
from engine.formats.dxgi import Format
from engine.formats.storage import layout_of
from engine.formats.table import STENCIL_VIEWS, Kind, info, typed
from engine.pipeline.texture.stored import TextureError, stored_format, viewed
from engine.replay import Replay
from engine.replay.analysis.state import How
from engine.replay.planning.transfers import source_of
from engine.replay.session import Session

_VIEWING = frozenset(
    (
        *(commands.Bind, commands.WriteDescriptors, commands.SetTargets),
        *(commands.ClearColor, commands.ClearDepthStencil, commands.Blit, commands.Resolve),
    )
)


def as_viewed(
    replay: Replay, view: TextureView, event: int | None, *, strict: bool = False
) -> TextureView:
    """The view, with the format that the frame gives its first mip and slice at this event, unless
    it has one. Of several that the event reads it in, this takes the first, or if `strict` raises
    DebugError."""
    if view.format:
        return view
    formats = formats_at(replay, view, event)
    if strict and formats[1:]:
        name = replay.capture.resource_name(view.resource)
        choice = " and as ".join(format.name for format in formats)
        raise DebugError(f"{name} is viewed both as {choice}: choose one with --format")
    own = getattr(replay.capture.resources.get(view.resource), "format", None)
    return replace(view, format=formats[0]) if formats and formats[0] is not own else view


def formats_at(replay: Replay, view: TextureView, event: int | None) -> list[Format]:
    """None if the frame does not say, and several if the event that decides has several views."""
    texture = replay.capture.resources.get(view.resource)
    if not isinstance(texture, Texture) or view.plane is Plane.STENCIL:
        return []
    known = known_formats(replay, view.resource)
    if len(known) == 1:
        return known
    timeline = replay.session.timeline
    stop = len(replay.order) if event is None else timeline.rank(event) + 1
    if not known:
        return _of_source(replay, texture, view.resource, stop)
    is_typed = not info(texture.format).typeless
    presented = [each.rank for each in timeline.presentations if each.resource == view.resource]
    if presented and is_typed and event is None:
        return [texture.format]
    found = next(filter(None, _nearest_first(replay, texture, view, stop)), [])
    if presented and is_typed:  # Its values must not change meaning at a draw to an sRGB view.
        found = [texture.format if _same_bits(each, texture.format) else each for each in found]
    if is_typed and (not found or _meaning(texture.format) in map(_meaning, found)):
        return [texture.format]
    return _distinct(found) or known


def known_formats(replay: Replay, resource: int) -> list[Format]:
    """The texture's own unless it is typeless, and that of every view of it, used or not.
    Finding them compiles no shader."""
    texture = replay.capture.resources[resource]
    assert isinstance(texture, Texture)
    listed = [texture.format, *sorted(replay.session.kept(_formats_of_views).get(resource, ()))]
    return _distinct(each for each in listed if _reads_texels(texture, each))


def _formats_of_views(session: Session) -> dict[int, set[Format]]:
    formats = defaultdict(set)
    for view in _every_view(session.timeline.capture):
        if isinstance(view, TextureView) and view.format and view.plane is Plane.MAIN:
            formats[view.resource].add(view.format)
    return dict(formats)


def possible_formats(texture: Texture) -> list[Format]:
    """Those of its family, less the ones that are meant for vertices."""
    family, scaled = info(texture.format).family, (Kind.USCALED, Kind.SSCALED)
    members = (f for f in Format if info(f).family is family and info(f).kind not in scaled)
    return _distinct(each for each in members if _reads_texels(texture, each))


def parse_format(texture: Texture, name: str) -> Format:
    """A DXGI format's name, or the end of one in the texture's family, such as "unorm"."""
    wanted = name.strip().upper().removeprefix("DXGI_FORMAT_")
    family = possible_formats(texture)
    endings = (each for each in family if each.name.endswith(f"_{wanted}"))
    format = Format.__members__.get(wanted) or next(endings, Format.UNKNOWN)
    if not (_reads_texels(texture, format) or format in STENCIL_VIEWS):
        choice = ", ".join(each.name for each in family)
        raise DebugError(f"{texture.format.name} cannot be read as {name}: choose from {choice}")
    return format


def is_guessed(replay: Replay, view: TextureView) -> bool:
    """Of what `as_viewed` gave: whether it is typeless still, and could mean several things."""
    texture = replay.capture.resources.get(view.resource)
    if not isinstance(texture, Texture) or view.format or view.plane is Plane.STENCIL:
        return False
    return info(texture.format).typeless and len(possible_formats(texture)) > 1


def format_of(capture: Capture, view: TextureView) -> Format:
    """What the view's texels are decoded as. It is never typeless."""
    texture = capture.resources[view.resource]
    assert isinstance(texture, Texture)
    return Format.R8_UINT if view.plane is Plane.STENCIL else typed(view.format or texture.format)


def _nearest_first(
    replay: Replay, texture: Texture, view: TextureView, stop: int
) -> Iterator[list[Format]]:
    """For each event, the formats that it writes the subresource in, or else reads it in."""
    timeline = replay.session.timeline
    earlier = iter(dict.fromkeys(action.event for action in timeline.actions_before(stop)))
    later = dict.fromkeys(action.event for action in timeline.actions_after(stop - 1))

    def formats(event: int) -> list[Format]:
        uses = [use for use in replay.uses_at(event) if use.resource == view.resource]
        written = [use.view for use in uses if use.writes]
        converted = map(_transfer_views, replay.capture.events[event].commands)
        choices = written, [use.view for use in uses], list(chain(*converted))
        return next(filter(None, (_formats_over(texture, view, each) for each in choices)), [])

    for event in earlier:
        yield formats(event)
        if any(u.how is How.COPY and u.resource == view.resource for u in replay.uses_at(event)):
            break
    yield from map(formats, chain(later, earlier))


def _formats_over(texture: Texture, wanted: TextureView, views: Iterable[object]) -> list[Format]:
    """Of those views that hold its first mip and slice."""
    found = []
    for view in views:
        if isinstance(view, TextureView) and view.resource == wanted.resource:
            format = view.format or texture.format
            if _reads_texels(texture, format) and _holds(texture, view, wanted):
                found.append(format)
    return found


def _holds(texture: Texture, view: TextureView, wanted: TextureView) -> bool:
    try:
        part = viewed(texture, view)
    except TextureError:
        return False
    has_mip = 0 <= wanted.first_mip - part.first_mip < len(part.levels)
    return has_mip and not view.plane and 0 <= wanted.first_slice - part.first_layer < part.layers


def _of_source(replay: Replay, texture: Texture, resource: int, stop: int) -> list[Format]:
    for action in replay.session.timeline.actions_before(stop):
        if isinstance(action.command, commands.Copy) and resource in action.destinations:
            resource = source_of(action.command) or 0
            if not isinstance(replay.capture.resources.get(resource), Texture):
                break
            if known_formats(replay, resource):
                formats = formats_at(replay, TextureView(resource), action.event)
                return [each for each in formats if _reads_texels(texture, each)]
    return []


def _every_view(capture: Capture) -> Iterator[object]:
    for heap in capture.heaps.values():
        yield from heap.descriptors
    for command in [c for event in capture.events for c in event.commands if type(c) in _VIEWING]:
        match command:
            case commands.Bind(bindings=slots):
                yield from (view for slot in slots for view in slot.descriptors)
            case commands.WriteDescriptors(descriptors=views):
                yield from views
            case commands.SetTargets(colors=colors, depth=depth):
                yield from (*colors, depth)
            case commands.ClearColor(view=view) | commands.ClearDepthStencil(view=view):
                yield view
            case commands.Blit() | commands.Resolve():
                yield from _transfer_views(command)


def _transfer_views(command: commands.Command) -> Iterator[TextureView]:
    """A blit and a resolve convert, so they may name a format for both sides."""
    if isinstance(command, commands.Blit | commands.Resolve) and command.format:
        for place in command.destination, command.source:
            mip, slice = place.subresource.mip, place.subresource.slice
            yield TextureView(place.resource, command.format, first_mip=mip, first_slice=slice)


def _reads_texels(texture: Texture, format: Format) -> bool:
    """Whether it says what the colour or depth of this texture means."""
    if info(format).typeless or format in STENCIL_VIEWS or not info(format).supported:
        return False
    try:
        stored_format(layout_of(texture), format, Plane.MAIN)
    except TextureError:
        return False
    return True


def _meaning(format: Format) -> Hashable:
    """D32_FLOAT means what R32_FLOAT does."""
    about = info(format)
    return about.kind, about.fields, about.srgb, about.compressed and format


def _same_bits(a: Format, b: Format) -> bool:
    return (info(a).kind, info(a).fields) == (info(b).kind, info(b).fields)


def _distinct(formats: Iterable[Format]) -> list[Format]:
    by_meaning: dict[Hashable, Format] = {}
    for format in formats:
        by_meaning.setdefault(_meaning(format), format)
    return list(by_meaning.values())
