"""A frame's work as passes, from its commands alone: nothing is compiled or run.

Work is walked in the order that it runs. A pass is a row of draws into the same targets, of
dispatches under one marker (or, without markers, of one pipeline), or of copies between textures.
Clears and uploads prepare for what comes next, so they join the pass after them, and a resolve ends
the pass whose target it reads. A pass takes the name of a marker that holds it and no other.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import field
from enum import StrEnum

from engine.capture import commands
from engine.capture.model import Capture
from engine.capture.resources import Texture, TextureView
from engine.replay.events.timeline import SHADING, Action, Timeline
from engine.replay.planning.transfers import source_of
from engine.workspace.trees.events import EventTree
from engine.workspace.wording import counted
from hlsl.classes import dataclass

DEPTH_ONLY = "Depth only"


class PassKind(StrEnum):
    DRAW = "draw"
    COMPUTE = "compute"
    COPY = "copy"
    SETUP = "setup"  # Clears and uploads that no other work follows.


@dataclass(frozen=True, eq=False)
class Pass:
    kind: PassKind
    events: Sequence[int]  # All its work, in order.
    calls: Sequence[int]  # Those events that are of its kind.
    targets: Sequence[TextureView]  # Colour before depth. Dispatches have none.
    marker: int | None  # The one that it is named after.
    title: str  # That marker's label, or what it does.
    extent: str  # Its size, and how many calls.

    @property
    def name(self) -> str:
        return f"{self.title}, {self.extent}"


@dataclass
class _Gathered:
    kind: PassKind
    key: Hashable
    actions: list[Action] = field(default_factory=list)
    calls: list[Action] = field(default_factory=list)


def find_passes(timeline: Timeline, tree: EventTree) -> list[Pass]:
    capture, gathered = timeline.capture, list(_gather(timeline, tree))
    markers = _own_markers(gathered, tree)
    draws = (each.calls[0].state.targets for each in gathered if each.kind is PassKind.DRAW)
    depths_under_color = {each.depth.resource for each in draws if each.depth and any(each.colors)}
    passes = []
    for each, marker in zip(gathered, markers, strict=True):
        targets, calls = _targets(each, capture), _events(each.calls)
        title = _title(each, tree, depths_under_color) if marker is None else tree.all[marker].name
        sizes = [size_of(capture, view) for view in targets[:1]]
        extent = ", ".join([*sizes, _amount(each.kind, len(calls))])
        passes.append(Pass(each.kind, _events(each.actions), calls, targets, marker, title, extent))
    return passes


def size_of(capture: Capture, view: TextureView) -> str:
    texture = capture.resources[view.resource]
    assert isinstance(texture, Texture)
    width, height, _ = texture.extent(view.first_mip)
    return f"{width}²" if width == height else f"{width}×{height}"


def _gather(timeline: Timeline, tree: EventTree) -> Iterator[_Gathered]:
    current: _Gathered | None = None
    waiting: list[Action] = []
    for action in timeline.actions:
        kind, key = _classify(action, timeline.capture, tree)
        if current and _finishes(action, current):
            current.actions += [*waiting, action]
        elif kind is PassKind.SETUP:
            waiting.append(action)
            continue
        else:
            if not current or (current.kind, current.key) != (kind, key):
                if current:
                    yield current
                current = _Gathered(kind, key)
            current.actions += [*waiting, action]
            current.calls.append(action)
        waiting = []
    if current:
        yield current
    if waiting:
        yield _Gathered(PassKind.SETUP, None, waiting, waiting)


def _classify(action: Action, capture: Capture, tree: EventTree) -> tuple[PassKind, Hashable]:
    command, row = action.command, tree.all[action.event]
    if action.draws:
        views = (*action.state.targets.colors, action.state.targets.depth)
        places = [(view.resource, view.first_mip, view.first_slice) for view in views if view]
        return PassKind.DRAW, (row.queue, *places)
    if isinstance(command, SHADING) or getattr(command, "dispatches", False):
        return PassKind.COMPUTE, (row.queue, row.parent, row.parent is None and row.pipeline)
    if isinstance(command, commands.Copy):
        ends = source_of(command) or 0, *action.destinations
        if all(isinstance(capture.resources.get(end), Texture) for end in ends):
            return PassKind.COPY, row.queue
    return PassKind.SETUP, None


def _finishes(action: Action, current: _Gathered) -> bool:
    """An event is never split between passes, and a resolve belongs with its draws."""
    command, last = action.command, current.calls[-1]
    if action.event == current.actions[-1].event:
        return True
    if isinstance(command, commands.Resolve) and last.draws:
        return command.source.resource in last.destinations
    return False


def _events(actions: Sequence[Action]) -> list[int]:
    return list(dict.fromkeys(action.event for action in actions))


def _own_markers(gathered: Sequence[_Gathered], tree: EventTree) -> Iterator[int | None]:
    """For each pass, the outermost marker that holds all its calls, and no other's."""
    paths = [
        [
            [] if parent is None else [*(row.id for row in tree.markers(parent)), parent]
            for parent in dict.fromkeys(tree.all[action.event].parent for action in each.calls)
        ]
        for each in gathered
    ]
    holders: dict[int, set[int]] = defaultdict(set)
    for number, own in enumerate(paths):
        for marker in (marker for path in own for marker in path):
            holders[marker].add(number)
    for own in paths:
        common = (marker for marker in own[0] if all(marker in path for path in own))
        yield next((marker for marker in common if len(holders[marker]) == 1), None)


def _targets(gathered: _Gathered, capture: Capture) -> list[TextureView]:
    bound = gathered.calls[0].state.targets
    if gathered.kind is PassKind.DRAW:
        views = [view for view in (*bound.colors, bound.depth) if view]
    elif gathered.kind is PassKind.COMPUTE:
        views = []
    else:
        written = (resource for action in gathered.calls for resource in action.destinations)
        views = list(map(TextureView, dict.fromkeys(written)))
    return [view for view in views if isinstance(capture.resources.get(view.resource), Texture)]


def _title(gathered: _Gathered, tree: EventTree, depths_under_color: set[int]) -> str:
    first = gathered.calls[0]
    if gathered.kind is not PassKind.DRAW:
        return gathered.kind.capitalize()
    colors, depth = sum(map(bool, first.state.targets.colors)), first.state.targets.depth
    if not colors and depth:
        return "Depth prepass" if depth.resource in depths_under_color else DEPTH_ONLY
    title = {0: "No target", 1: "Colour"}.get(colors, f"{colors} colours")
    return f"{title}+depth" if depth else title


def _amount(kind: PassKind, calls: int) -> str:
    if kind is PassKind.COMPUTE:
        return "1 dispatch" if calls == 1 else f"{calls:,} dispatches"
    return counted(calls, "draw" if kind is PassKind.DRAW else "call")
