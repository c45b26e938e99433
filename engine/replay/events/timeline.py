"""What can be known of a frame without its shaders or its edits: the order of its events and
the state that each one sees. It is worked out once for each capture.

An event's *rank* is its place in the order of running.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple, get_args

from engine.capture import commands
from engine.capture.bound import (
    CHANGES,
    NOTHING_BOUND,
    OUTSIDE_LISTS,
    BoundState,
    dispatches,
    is_predicated,
    seen_by,
)
from engine.capture.commands import Command
from engine.capture.errors import CaptureError
from engine.capture.memory import AddressMap
from engine.capture.model import Capture
from engine.capture.pipelines import RootDescriptor
from engine.capture.record import Record
from engine.capture.resources import BufferView, Descriptor, Sampler, Usage
from engine.replay.events.descriptor_heaps import Heaps
from engine.replay.events.order import order_events
from engine.replay.events.queries import Queries
from engine.replay.events.structures import StructureMap
from hlsl.reflection import RegisterClass

_WORK = frozenset(get_args(commands.Work | commands.Skipped))
_NOTED = frozenset(
    (
        *(commands.WriteDescriptors, commands.Present, commands.Discard),
        *(commands.Bind, commands.SetRootDescriptor, commands.SetPredication),
        commands.SetStreamTargets,
        *get_args(commands.Query),
    )
)
SHADING = get_args(commands.Shading)


class Action(Record, frozen=True):
    """A command that changes a resource, with what it sees."""

    event: int
    rank: int
    command: Command
    state: BoundState
    descriptor_writes: int
    predicated_at: int | None = None  # The rank that set the predicate, if one decides on it.

    @property
    def draws(self) -> bool:
        """Whether it draws into the bound targets, or would have."""
        if isinstance(self.command, commands.Skipped):
            return self.command.draws
        return isinstance(self.command, SHADING) and not dispatches(self.command)

    @property
    def destinations(self) -> list[int]:
        """What it writes, other than through UAVs."""
        command, targets = self.command, self.state.targets
        if isinstance(command, commands.Clear | commands.Copy | commands.ResolveQueries):
            return [destination_of(command)]
        if isinstance(command, commands.StructureWork):
            return [command.destination]
        named = command.writes if isinstance(command, commands.Skipped) else ()
        views = (*targets.colors, targets.depth) if self.draws else ()
        return [*named, *(view.resource for view in views if view)]


def destination_of(command: commands.Clear | commands.Copy | commands.ResolveQueries) -> int:
    if isinstance(command, commands.Clear):
        return command.view.resource
    destination = command.destination
    return destination if isinstance(destination, int) else destination.resource


class Presentation(NamedTuple):
    rank: int
    resource: int


class Timeline:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.order, self.deadlocks = order_events(capture.events)
        self.ranks: Sequence[int] = self.order
        if not isinstance(self.order, range):
            self.ranks = sorted(range(len(self.order)), key=self.order.__getitem__)
        self.heaps = Heaps(capture.heaps)
        self.queries = Queries()
        self.addresses = AddressMap(capture.addresses, capture.resources)
        self.discards: dict[int, list[int]] = {}  # For each resource, the ranks of its Discards.
        self.actions: list[Action] = []
        self.presentations: list[Presentation] = []
        self._states: list[BoundState] = []  # These two are by rank.
        self._descriptor_writes: list[int] = []
        self._binding_commands: list[
            tuple[commands.Bind | commands.SetRootDescriptor, BoundState]
        ] = []
        self._streamed_to: set[int] = set()
        self._predicated_at: dict[int, int] = {}  # By queue, while commands are being followed.
        self._track()

    def rank(self, event: int) -> int:
        if not 0 <= event < len(self.ranks):
            known = f"its events are 0 to {len(self.ranks) - 1}" if self.ranks else "it has none"
            raise CaptureError(f"the capture has no event {event}: {known}")
        return self.ranks[event]

    def ranks_of(self, events: Iterable[int]) -> list[int]:
        """In order."""
        events = sorted(events)
        for event in events[:1] + events[-1:]:
            self.rank(event)
        return events if isinstance(self.ranks, range) else sorted(self.ranks[n] for n in events)

    def actions_between(self, first: int, stop: int) -> list[Action]:
        """Those in a range of ranks."""
        return self.actions[self._count_before(first) : self._count_before(stop)]

    def actions_before(self, rank: int) -> Iterator[Action]:
        """The nearest first."""
        return (self.actions[index] for index in reversed(range(self._count_before(rank))))

    def actions_after(self, rank: int) -> Iterator[Action]:
        return islice(self.actions, self._count_before(rank + 1), None)

    def _count_before(self, rank: int) -> int:
        return bisect_left(self.actions, rank, key=lambda action: action.rank)

    def view_from(self, event: int) -> Action:
        """The event's last draw or dispatch, or else its last command and the state after it."""
        rank = self.rank(event)
        own = self.capture.events[event].commands
        shading = (command for command in own[::-1] if isinstance(command, SHADING))
        command = next(shading, own[-1] if own else commands.EndMarker())
        return Action(event, rank, command, self._states[rank], self._descriptor_writes[rank])

    @cached_property
    def structures(self) -> StructureMap:
        actions = self.actions if self.capture.structures else ()
        writes = (
            (a.rank, a.command) for a in actions if isinstance(a.command, commands.StructureWork)
        )
        return StructureMap(self.capture, writes)

    @cached_property
    def unordered(self) -> frozenset[int]:
        """Every resource that some shader may be able to write."""
        descriptors: list[Descriptor | None] = list(self.heaps.every_descriptor())
        found = {span.resource for span in self.addresses.spans} | self._streamed_to
        for command, state in self._binding_commands:
            if isinstance(command, commands.Bind):
                descriptors += (each for slot in command.bindings for each in slot.descriptors)
            elif self._may_be_uav(state.root(command.compute).signature, command.parameter):
                found.add(command.address.resource)
        for view in descriptors:
            if view and not isinstance(view, Sampler) and view.usage in (Usage.UAV, Usage.ANY):
                found.add(view.resource)
                if isinstance(view, BufferView) and view.counter:
                    found.add(view.counter.resource)
        return frozenset(found)

    def _may_be_uav(self, signature: int, parameter: int) -> bool:
        found = self.capture.root_signatures.get(signature)
        if found is None or not 0 <= parameter < len(found.parameters):
            return True
        item = found.parameters[parameter]
        return isinstance(item, RootDescriptor) and item.slot.register_class is RegisterClass.UAV

    def _track(self) -> None:
        """This loop is the Python that every event pays for."""
        events, pipelines, heaps = self.capture.events, self.capture.pipelines, self.heaps
        states, writes = self._states, self._descriptor_writes
        queues: dict[int, BoundState] = {}
        for rank, number in enumerate(self.order):
            event = events[number]
            state, seen = queues.get(event.queue, NOTHING_BOUND), None
            for command in event.commands:
                kind = type(command)
                if state.closed and kind not in OUTSIDE_LISTS:
                    continue
                if kind in _WORK:
                    decided = state.predicate and is_predicated(command, state.predicate)
                    since = self._predicated_at[event.queue] if decided else None
                    own = seen_by(command, state) if state.ray_pipeline else state
                    self.actions.append(Action(number, rank, command, own, heaps.writes, since))
                    seen = own if kind in SHADING else seen
                if kind in _NOTED:
                    self._note(rank, event.queue, command, state)
                if kind in CHANGES:
                    state = CHANGES[kind](state, command, pipelines)
            queues[event.queue] = state
            states.append(seen or state)
            writes.append(heaps.writes)

    def _note(self, rank: int, queue: int, command: Command, state: BoundState) -> None:
        if isinstance(command, commands.WriteDescriptors):
            self.heaps.write(command)
        elif isinstance(command, commands.Present):
            self.presentations.append(Presentation(rank, command.resource))
        elif isinstance(command, commands.Discard):
            self.discards.setdefault(command.resource, []).append(rank)
        elif isinstance(command, commands.SetPredication):
            self._predicated_at[queue] = rank
        elif isinstance(command, commands.Query):
            self.queries.note(rank, queue, command)
        elif isinstance(command, commands.Bind | commands.SetRootDescriptor):
            self._binding_commands.append((command, state))
        elif isinstance(command, commands.SetStreamTargets):
            for view in filter(None, command.views):
                self._streamed_to.update(each.resource for each in (view, view.counter) if each)
