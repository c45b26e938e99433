"""A frame's work in segments, which are planned one at a time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

from engine.capture.bound import MAX_INLINE_CONSTANTS, dispatches
from engine.capture.commands import Draw, Skipped, WriteBuffer
from engine.capture.resources import Buffer
from engine.replay.events.timeline import Action, Timeline
from engine.replay.memory.resources import Resources
from hlsl.classes import dataclass

MAX_SEGMENT_DRAWS = 8192


@dataclass(eq=False)
class Segment:
    """Draws in a row with the same targets and predicate, or any one other action."""

    name: tuple[int, ...]  # No other segment of the capture has it.
    actions: list[Action]
    is_streamed: bool = False  # A write that lies within a segment of draws.

    @property
    def destinations(self) -> list[int]:
        return self.actions[0].destinations

    @cached_property
    def pipelines(self) -> list[int]:
        """Those that it runs, in order."""
        first = self.actions[0]
        if first.draws:
            return list(dict.fromkeys(action.state.graphics_pipeline for action in self.actions))
        return [first.state.compute_pipeline] if dispatches(first.command) else []

    def cut(self, after_ranks: Sequence[int]) -> Iterator["Segment"]:
        actions, start = self.actions, 0
        for rank in after_ranks:
            stop = bisect_right(actions, rank, key=lambda action: action.rank)
            if start < stop < len(actions):
                yield Segment((*self.name, start, stop), actions[start:stop])
                start = stop
        yield Segment((*self.name, start), actions[start:]) if start else self


class Segments:
    """A write from the CPU to a small buffer that nothing else writes does not end a row of draws.
    Its segment then lies within theirs, and the buffer is *streamed*: see `renaming`."""

    def __init__(self, timeline: Timeline, resources: Resources) -> None:
        writes = _cpu_writes(timeline, resources)
        runs = _runs(timeline.actions, {each.rank for own in writes.values() for each in own})
        self.all = [Segment((number,), run) for number, run in enumerate(runs)]  # By first rank.
        self.streamed: dict[int, list[Action]] = {}  # All the writes, by owner.
        reached = 0
        for segment in self.all:
            if segment.actions[0].rank < reached:
                segment.is_streamed = True
                (owner,) = resources.owners(*segment.destinations)
                self.streamed[owner] = writes[owner]
            reached = max(reached, segment.actions[-1].rank)


def _cpu_writes(timeline: Timeline, resources: Resources) -> dict[int, list[Action]]:
    """By owner, for those that may be streamed."""
    events, writes, others = timeline.capture.events, defaultdict(list), set[int]()
    for action in timeline.actions:
        command = action.command
        is_alone = type(command) is WriteBuffer and len(events[action.event].commands) == 1
        if is_alone and action.predicated_at is None:
            assert type(command) is WriteBuffer
            block = resources.find(command.destination.resource)
            if block and resources.require(block.owner).size <= MAX_INLINE_CONSTANTS:
                writes[block.owner].append(action)
        elif type(command) is not Draw:
            others.update(action.destinations)
    excluded = resources.owners(*others, *timeline.unordered) if writes else frozenset()
    return {
        owner: actions
        for owner, actions in writes.items()
        if owner not in excluded and type(timeline.capture.resources[owner]) is Buffer
    }


def _runs(actions: list[Action], passing: Container[int]) -> Iterator[list[Action]]:
    """The actions with ranks in `passing` follow the row of draws that they come in."""
    draws: list[Action] = []
    held: list[list[Action]] = []
    for action in actions:
        command = action.command
        if type(command) is Skipped and not (command.writes or command.draws or command.dispatches):
            continue
        if draws and action.rank in passing:
            held.append([action])
            continue
        if draws and not (
            type(command) is Draw
            and action.state.targets == draws[0].state.targets
            and action.predicated_at == draws[0].predicated_at
            and len(draws) < MAX_SEGMENT_DRAWS
        ):
            yield from (draws, *held)
            draws, held = [], []
        if type(command) is Draw:
            draws.append(action)
        else:
            yield [action]
    if draws:
        yield from (draws, *held)
