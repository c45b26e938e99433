"""The frame as passes: what each reads and writes, and which of them feed which."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import Any, NamedTuple

from engine.capture import commands
from engine.capture.errors import CaptureError
from engine.capture.model import Capture
from engine.capture.resources import Reduction, Sampler, Texture, TextureView
from engine.debug.inspect.thumbnails import thumbnail
from engine.debug.inspect.viewing import Picture
from engine.questions.answer import Answer, caveat_mark
from engine.replay import Replay
from engine.replay.analysis.caveats import CaveatKind, Caveats, merged, of_file
from engine.replay.analysis.state import How, Use
from engine.workspace.trees.events import EventTree
from engine.workspace.trees.passes import DEPTH_ONLY, Pass, PassKind, find_passes, size_of
from hlsl.classes import dataclass

_ATTACHED = (How.TARGET, How.DEPTH)


@dataclass(frozen=True)
class PassFlow:
    title: str
    extent: str
    kind: PassKind
    first: int
    last: int
    reads: list[int]  # Resources. One that an indexed array can reach counts as read.
    writes: list[int]
    fed_by: list[int]  # Earlier passes, by their place in the list.
    unread: list[int]  # What it writes that no later pass reads, and is not presented.
    outputs: list[TextureView] = field(repr=False)  # The textures to show it by.

    @property
    def name(self) -> str:
        return f"{self.title}, {self.extent}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Passes(Answer):
    passes: list[PassFlow]

    def facts(self) -> dict[str, Any]:
        keys = "name", "kind", "first", "last", "reads", "writes", "fed_by", "unread"
        return {"passes": [{key: getattr(each, key) for key in keys} for each in self.passes]}


def passes(replay: Replay, tree: EventTree | None = None) -> Passes:
    """This compiles every shader in use. What a skipped event uses is not fully known."""
    capture, timeline = replay.capture, replay.session.timeline
    found = find_passes(timeline, tree or EventTree(capture))
    uses = _uses_by_pass(replay, found)
    flow, presentations = _Flow(replay), list(timeline.presentations)
    for number, own in enumerate(uses):
        flow.follow(number, own)
        following = found[number + 1 : number + 2]
        stop = timeline.rank(following[0].calls[0]) if following else len(timeline.order)
        for presented in (each for each in presentations if each.rank < stop):
            if presented.rank >= timeline.rank(found[number].events[0]):
                flow.present(presented.resource)
    listed = [_described(capture, n, each, uses[n], flow) for n, each in enumerate(found)]
    skipped = tuple(each for each in replay.frame_caveats() if each.kind is CaveatKind.SKIPPED)
    return Passes(passes=listed, caveats=skipped + of_file(capture))


def _described(
    capture: Capture, number: int, found: Pass, uses: Sequence[Use], flow: "_Flow"
) -> PassFlow:
    reads, writes = _resources(filter(_reads, uses)), _resources(u for u in uses if u.writes)
    # A depth buffer has done its work once it has sorted out colours.
    has_color = any(use.how is How.TARGET for use in uses)
    used = {*reads, *(use.resource for use in uses if has_color and use.how is How.DEPTH)}
    unread = [each for each in writes if each not in used and (number, each) not in flow.consumed]
    title, extent, outputs = found.title, found.extent, _outputs(capture, found, uses)
    if title == DEPTH_ONLY and found.marker is None and flow.is_compared(number):
        title = "Shadow map"
    if found.kind is PassKind.COMPUTE and outputs:
        extent = f"{size_of(capture, outputs[0])}, {extent}"
    first, last, fed_by = found.events[0], found.events[-1], sorted(flow.fed_by[number])
    return PassFlow(title, extent, found.kind, first, last, reads, writes, fed_by, unread, outputs)


def _uses_by_pass(replay: Replay, found: Sequence[Pass]) -> list[list[Use]]:
    """Each in the order of its first event. What the CPU uploads is no pass's doing."""
    pass_of = {event: number for number, each in enumerate(found) for event in each.events}
    distinct: list[dict[int, Sequence[Use]]] = [{} for _ in found]
    made: set[int] = set()
    for action, uses in replay.uses_by_action():
        own = distinct[pass_of[action.event]]
        is_upload = isinstance(action.command, commands.Copy) and not any(
            use.resource in made or isinstance(replay.capture.resources.get(use.resource), Texture)
            for use in uses
            if use.how is How.COPY_SOURCE
        )
        if not is_upload and id(uses) not in own:
            own[id(uses)] = uses
            made.update(use.resource for use in uses if use.writes)
    return [[use for uses in own.values() for use in uses] for own in distinct]


def _reads(use: Use) -> bool:
    return not use.writes and use.how is not How.SKIPPED


def _resources(uses: Iterable[Use]) -> list[int]:
    return list(dict.fromkeys(use.resource for use in uses))


def _outputs(capture: Capture, found: Pass, uses: Sequence[Use]) -> list[TextureView]:
    stored = {
        use.resource: use.view
        for use in uses
        if use.how is How.UAV and use.writes and isinstance(use.view, TextureView)
    }
    views = [*found.targets, *stored.values()]
    return [view for view in views if isinstance(capture.resources.get(view.resource), Texture)]


class _Write(NamedTuple):
    by: int  # A pass.
    resource: int
    view: TextureView | None  # None may be any part of it.


class _Flow:
    """Follows each write to its readers, by mip and slice. To draw or store over what an earlier
    pass left is to read it, so only a clear cuts a target off from its past."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._live: dict[int, list[_Write]] = defaultdict(list)  # By the owner of the memory.
        self._sampled: dict[int, list[Use]] = defaultdict(list)  # By the pass that is read.
        self.fed_by: dict[int, set[int]] = defaultdict(set)
        self.consumed: set[tuple[int, int]] = set()  # A pass, and a resource that it wrote.

    def follow(self, number: int, uses: Iterable[Use]) -> None:
        for use in uses:
            view = use.view if isinstance(use.view, TextureView) else None
            for owner in self._replay.session.resources.owners(use.resource):
                live = self._live[owner]
                if use.how not in (How.CLEAR, How.COPY):
                    self._read(number, use, [w for w in live if _overlap(w.view, view, use)])
                if use.writes and (write := _Write(number, use.resource, view)) not in live[-1:]:
                    if use.how in _ATTACHED or self._clears_whole(use):
                        live[:] = [each for each in live if not _covers(view, each.view)]
                    live.append(write)

    def present(self, resource: int) -> None:
        for owner in self._replay.session.resources.owners(resource):
            self.consumed.update(write[:2] for write in self._live[owner])

    def is_compared(self, number: int) -> bool:
        """Whether a shader with a comparison sampler reads what the pass wrote."""
        return any(map(self._compares, self._sampled[number]))

    def _read(self, number: int, use: Use, writes: Iterable[_Write]) -> None:
        for write in (each for each in writes if each.by != number):
            self.consumed.add(write[:2])
            self.fed_by[number].add(write.by)
            if use.how is How.READ:
                self._sampled[write.by].append(use)

    def _clears_whole(self, use: Use) -> bool:
        return use.how is How.CLEAR and not any(
            getattr(each, "rects", ()) or getattr(each, "depth", 0) is None
            for each in self._replay.capture.events[use.event].commands
        )

    def _compares(self, use: Use) -> bool:
        stage = self._replay.state(use.event).stage(use.stage) if use.stage else None
        return any(
            isinstance(each, Sampler) and each.reduction is Reduction.COMPARISON
            for bound in (stage.bindings if stage else ())
            for each in (bound.descriptors if bound.length == 1 else ())
        )


def _covers(new: TextureView | None, old: TextureView | None) -> bool:
    if new is None or old is None:
        return False
    return all(
        getattr(new, name) == getattr(old, name)
        for name in ("resource", "first_mip", "first_slice", "slices")
    )


def _overlap(written: TextureView | None, read: TextureView | None, use: Use) -> bool:
    if written is None or read is None or written.resource != read.resource:
        return True
    mips = read.mips if use.how is How.READ else 1
    return _meet(written.first_mip, 1, read.first_mip, mips) and _meet(
        written.first_slice, written.slices, read.first_slice, read.slices
    )


def _meet(first: int, count: int | None, other: int, others: int | None) -> bool:
    """A count of None runs to the end."""
    return (count is None or other < first + count) and (others is None or first < other + others)


def sheet(replay: Replay, found: Passes) -> tuple[Picture, Caveats]:
    """Every texture that a pass draws or stores into, as the pass leaves it."""
    from engine.workspace.export.contact_sheet import Tile, contact_sheet

    tiles, caveats = [], []
    for number, each in enumerate(found.passes):
        for view in each.outputs:
            small = thumbnail(replay, view, each.last)
            notes = [
                replay.capture.resource_name(view.resource),
                "nothing reads it" if view.resource in each.unread else "",
                caveat_mark(small.caveats)[2:],
            ]
            caption = f"{number} {each.name}", ", ".join(filter(None, notes))
            tiles.append(Tile(small.picture, caption))
            caveats.append(small.caveats)
    if not tiles:
        raise CaptureError("no pass writes a texture, so there is nothing to put on a sheet")
    return contact_sheet(tiles), merged(*caveats)
