"""Lays the costs out in time.

Each queue launches its work in order, and does not wait for one piece to end before launching the
next, unless a barrier says so or it has run out of contexts. Work on different queues overlaps, and
slows down where together it asks more of a unit than there is.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from enum import StrEnum
from math import inf
from typing import NamedTuple

from engine.capture import commands
from engine.capture.commands import Command
from engine.capture.model import Capture
from engine.capture.resources import ResourceState as State
from engine.profile.gpu import Gpu
from engine.profile.model.costs import Bottleneck, Cost, Unit
from hlsl.classes import dataclass

_TARGET_STATES = State.RENDER_TARGET | State.DEPTH_WRITE | State.RESOLVE_DEST
_STORING_STATES = State.UNORDERED_ACCESS | State.COPY_DEST
_SHARED = [unit for unit in Unit if unit is not Unit.FRONT_END]
_WITHOUT_BARRIERS = "Direct3D 11"


class TickKind(StrEnum):
    SUBMISSION = "submission"
    PARTIAL_FLUSH = "partial flush"
    CACHE_FLUSH = "cache flush"
    SURFACE_SYNC = "surface sync"


class Tick(NamedTuple):
    time: float
    queue: int
    event: int
    kind: TickKind


@dataclass
class Timing:
    """Of one event, in nanoseconds."""

    queue: int
    start: float
    end: float = 0
    duration: float = 0  # From the end of the event before it to its own. These add up.
    alone: float = 0  # From start to end on an idle GPU.
    overlap: float = 0  # While another queue was launching work too.
    context: int | None = None
    causes: defaultdict[Bottleneck, float] = field(default_factory=lambda: defaultdict(float))


class Launch(NamedTuple):
    cost: Cost
    start: float
    end: float


class _Signalled(NamedTuple):
    event: int


# What a queue waits for: a time, a fence, or the launch of its work.
_Wait = float | _Signalled | Cost


class Schedule:
    def __init__(
        self, capture: Capture, order: Sequence[int], costs: Mapping[int, list[Cost]], gpu: Gpu
    ) -> None:
        self.capture, self.costs, self.gpu = capture, costs, gpu
        self.timings: dict[int, Timing] = {}
        self.ticks: list[Tick] = []
        self.launches: list[Launch] = []
        self.now = 0.0
        self.shared_time = 0.0  # So far, with two queues or more launching.
        self.signalled: set[int] = set()
        self.awaited = dict(_signals_awaited(capture, order))
        queues: dict[int, list[int]] = defaultdict(list)
        for event in order:
            queues[capture.events[event].queue].append(event)
        self._run([_Queue(self, number).waits(events) for number, events in queues.items()])
        self.end = max((timing.end for timing in self.timings.values()), default=0.0)

    def _run(self, queues: list[Iterator[_Wait]]) -> None:
        waiting: dict[Iterator[_Wait], _Wait] = dict.fromkeys(queues, 0.0)
        left: dict[Cost, float] = {}  # Of the work that is launching, at full speed.
        while waiting:
            ready = [queue for queue, wait in waiting.items() if self._is_over(wait, left)]
            for queue in ready:
                if (wait := next(queue, None)) is None:
                    del waiting[queue]
                    continue
                waiting[queue] = wait
                if isinstance(wait, Cost):
                    left[wait] = wait.busy
            if not ready:
                times = (wait for wait in waiting.values() if isinstance(wait, float))
                self._advance(left, min(times, default=inf))

    def _is_over(self, wait: _Wait, left: Mapping[Cost, float]) -> bool:
        if isinstance(wait, Cost):
            return wait not in left
        return wait.event in self.signalled if isinstance(wait, _Signalled) else wait <= self.now

    def _advance(self, left: dict[Cost, float], limit: float) -> None:
        slowed = 1.0
        if len(left) > 1:
            slowed = max(1, *(sum(c.units[unit] / c.busy for c in left) for unit in _SHARED))
        done = min(min(left.values(), default=inf), (limit - self.now) / slowed)
        self.shared_time += done * slowed * (len(left) > 1)
        self.now = min(limit, self.now + done * slowed) if done in left.values() else limit
        for cost in list(left):
            left[cost] -= done
            if left[cost] <= 0:
                del left[cost]


def _signals_awaited(
    capture: Capture, order: Sequence[int]
) -> Iterator[tuple[tuple[int, Command], int]]:
    """For each event's waits, the event that ends each. That runs first, so none deadlocks."""
    signals: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for event in order:
        for command in capture.events[event].commands:
            if type(command) is commands.Wait:
                enough = (at for value, at in signals[command.fence] if value >= command.value)
                if (found := next(enough, event)) != event:
                    yield (event, command), found
            elif type(command) is commands.Signal:
                signals[command.fence].append((command.value, event))


def _flush_for(command: Command) -> TickKind | None:
    if isinstance(command, commands.Transition):
        if command.before & _TARGET_STATES:
            return TickKind.SURFACE_SYNC
        return TickKind.CACHE_FLUSH if command.before & _STORING_STATES else TickKind.PARTIAL_FLUSH
    return TickKind.CACHE_FLUSH if isinstance(command, commands.MemoryBarrier) else None


class _Queue:
    def __init__(self, schedule: Schedule, number: int) -> None:
        self._schedule, self._number, self._gpu = schedule, number, schedule.gpu
        self._end = 0.0  # Of all that it has launched.
        self._contexts: deque[float] = deque()  # When each that is in use comes free.
        self._rolls = 0
        self._flushed = set(TickKind)  # What would do nothing, as nothing has run since.
        self._writing: set[int] = set()

    def waits(self, events: Sequence[int]) -> Iterator[_Wait]:
        schedule = self._schedule
        for event in events:
            for cost in schedule.costs.get(event, ()):
                yield from self._implied_barrier(event, cost)
                yield from self._launch(event, cost)
            for command in schedule.capture.events[event].commands:
                if isinstance(command, commands.Barrier | commands.Sync):
                    yield from self._synchronise(event, command)

    def _synchronise(self, event: int, command: Command) -> Iterator[_Wait]:
        schedule = self._schedule
        if kind := _flush_for(command):
            yield from self._flush(event, kind)
        elif isinstance(command, commands.Submit):
            schedule.ticks.append(Tick(schedule.now, self._number, event, TickKind.SUBMISSION))
            if TickKind.SUBMISSION not in self._flushed:
                yield from self._drain(event, self._gpu.submit_cycles)
                self._flushed = set(TickKind)
        elif isinstance(command, commands.Signal):
            yield self._end
            schedule.signalled.add(event)
        elif isinstance(command, commands.Wait) and (event, command) in schedule.awaited:
            yield _Signalled(schedule.awaited[event, command])
            self._end = max(self._end, schedule.now)

    def _implied_barrier(self, event: int, cost: Cost) -> Iterator[_Wait]:
        """Where the API has no barriers, its driver adds one as what is written changes."""
        if self._schedule.capture.api == _WITHOUT_BARRIERS and cost.work.shaders:
            writing = {target.resource for target in cost.work.targets}
            if not writing & self._writing:
                kind = TickKind.SURFACE_SYNC if self._writing else TickKind.CACHE_FLUSH
                yield from self._flush(event, kind)
            self._writing = writing

    def _flush(self, event: int, kind: TickKind) -> Iterator[_Wait]:
        for each in dict.fromkeys((TickKind.PARTIAL_FLUSH, kind)):
            if each not in self._flushed:
                self._flushed.add(each)
                self._schedule.ticks.append(Tick(self._end, self._number, event, each))
                drains_only = each is TickKind.PARTIAL_FLUSH
                yield from self._drain(event, 0 if drains_only else self._gpu.flush_cycles)

    def _drain(self, event: int, cycles: float) -> Iterator[_Wait]:
        if taken := cycles * self._gpu.cycle_ns:
            timing = self._schedule.timings.setdefault(event, Timing(self._number, self._end))
            timing.end = self._end = self._end + taken
            timing.duration += taken
            timing.alone += taken
            timing.causes[Bottleneck.SYNCHRONISATION] += taken
        yield self._end

    def _launch(self, event: int, cost: Cost) -> Iterator[_Wait]:
        schedule, asked = self._schedule, self._schedule.now
        if cost.work.counts["context_rolls"]:
            self._rolls += 1
            if len(self._contexts) >= self._gpu.contexts:
                yield self._contexts.popleft()
            self._contexts.append(0.0)
        start, shared = schedule.now, schedule.shared_time
        yield cost
        schedule.launches.append(Launch(cost, start, schedule.now))
        end = max(self._end, schedule.now + cost.latency)
        timing = schedule.timings.setdefault(event, Timing(self._number, start))
        timing.alone += cost.busy + (0 if timing.end else cost.latency)
        timing.overlap += schedule.shared_time - shared
        timing.end = end
        timing.duration += end - self._end
        if self._contexts and cost.work.is_draw:
            self._contexts[-1] = end
            timing.context = (self._rolls - 1) % self._gpu.contexts
        stalled = min(start - asked, end - self._end)
        filling = max(0, end - self._end - stalled - (schedule.now - start))
        timing.causes[Bottleneck.STATE_CHANGES] += stalled
        timing.causes[Bottleneck.SYNCHRONISATION] += filling
        timing.causes[cost.bottleneck] += end - self._end - stalled - filling
        self._end, self._flushed = end, set()
