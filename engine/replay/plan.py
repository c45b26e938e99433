"""A frame's steps under one set of edits, and which of them makes each version of a resource.

A segment is planned, and its shaders compiled, only when something is found to depend on it.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from engine.capture import commands
from engine.capture.bound import dispatches
from engine.capture.edits import Edit, ReplaceOutput
from engine.capture.resources import Buffer
from engine.replay.batching import prepare_draws
from engine.replay.compilations import digest
from engine.replay.indirect import argument_buffers, expand
from engine.replay.job import Job
from engine.replay.overrides import Overrides, skips
from engine.replay.reach import possible_writes
from engine.replay.renaming import History
from engine.replay.segments import MAX_SEGMENT_DRAWS, Segment
from engine.replay.session import Session
from engine.replay.shaders import ShaderInfo, Shaders
from engine.replay.shading import Preparation, prepare_dispatch
from engine.replay.steps import Place, Step, Version
from engine.replay.store import Key
from engine.replay.timeline import Action
from engine.replay.transfers import prepare_replacement, prepare_transfer
from engine.replay.work import CannotRun, Work
from hlsl.ir.machine import Bytes

Evaluate = Callable[["Plan", Version, Job], Bytes]


class _Prepared(NamedTuple):
    interfaces: dict[int, bytes]  # Of the shaders that were looked at.
    works: list[Work]


class Plan:
    def __init__(self, session: Session, edits: Sequence[Edit], evaluate: Evaluate) -> None:
        """`evaluate` reads the arguments of ExecuteIndirect, which decide what its steps are."""
        self.session = session
        self.shaders = Shaders(session.originals, session.compiler, edits)
        self._edits = edits
        self._evaluate = evaluate
        self._steps: dict[int, list[Step]] = {}
        self._lock = threading.RLock()
        self._planned = 0  # Every segment before this one is in `_stores`.
        self._expanded = 0  # So many of `_indirect` are planned.
        self._stores: dict[int, list[Step]] = defaultdict(list)

    @cached_property
    def overrides(self) -> Overrides:
        return Overrides(self._edits, self.session.timeline)

    @cached_property
    def histories(self) -> dict[int, History]:
        """Those of the streamed buffers whose contents no edit changes."""
        session, overrides = self.session, self.overrides
        if not session.histories:
            return {}
        skipped = set(map(session.timeline.rank, overrides.skipped_events()))
        replaced = session.resources.owners(*(each.resource for each in overrides.outputs))
        return {
            owner: history
            for owner, history in session.histories.items()
            if owner not in replaced and skipped.isdisjoint(history.ranks)
        }

    def steps(self, first: int, stop: int, job: Job) -> Iterator[Step]:
        """Those that may have an event in this range of ranks."""
        start, end = (bisect_left(self._places, (rank,)) for rank in (first, stop))
        begun_earlier = range(bisect_left(self._reached, first), start)[:1]
        for number in (*begun_earlier, *range(start, end)):
            steps = self._steps_of(number, job)
            low, high = (bisect_left(steps, r, key=lambda s: s.work.rank) for r in (first, stop))
            yield from steps[max(low - 1, 0) : high]

    def version(self, owner: int, rank: int, job: Job) -> Version:
        """As it is just before the event of this rank."""
        step = self._last_writer(owner, (rank,), job)
        return Version(owner, step, bisect_left(step.work.ranks, rank) if step else 0)

    def sources(self, step: Step, job: Job) -> list[Version]:
        """The versions that a step starts from."""
        if step.sources is None:
            replaced = step.work.paged.intersection(
                each.resource for each in self.overrides.outputs
            )
            owners = sorted(step.work.inputs | replaced)
            step.sources = [self._before(owner, step.place, job) for owner in owners]
        return step.sources

    def key(self, version: Version, job: Job) -> Key:
        if version.step is None:
            return Key.initial(version.owner)
        if not version.step.key:
            self._give_keys(version.step, job)
        return Key(version.step.key, version.calls, version.owner)

    def writers(self, owner: int, job: Job) -> list[Step]:
        if owner in self._unordered:
            self._plan_through(len(self._segments), job)
            return list(self._stores[owner])
        steps = (s for number in self._targeted.get(owner, ()) for s in self._steps_of(number, job))
        return [step for step in steps if owner in step.work.writes]

    def _before(self, owner: int, place: Place, job: Job) -> Version:
        step = self._last_writer(owner, place, job)
        return Version(owner, step, step.calls if step else 0)

    def _last_writer(self, owner: int, before: Place, job: Job) -> Step | None:
        if owner in self._unordered:
            self._plan_through(bisect_left(self._places, before), job)
            steps = self._stores.get(owner, [])
            count = bisect_left(steps, before, key=lambda step: step.place)
            return steps[count - 1] if count else None
        numbers = self._targeted.get(owner, [])
        for index in reversed(range(bisect_left(numbers, before, key=self._places.__getitem__))):
            for step in reversed(self._steps_of(numbers[index], job)):
                if step.place < before and owner in step.work.writes:
                    return step
        return None

    def _plan_through(self, stop: int, job: Job) -> None:
        """Any shader may write a UAV, so its writers are only known once all are planned."""
        if self._planned >= stop:
            return
        with job.holding(self._lock):
            while self._planned < stop:
                segment = self._segments[self._planned]
                is_streamed = isinstance(segment, Segment) and segment.is_streamed
                for step in () if is_streamed else self._steps_of(self._planned, job):
                    for owner in step.work.writes & self._unordered:
                        self._stores[owner].append(step)
                self._planned += 1

    def _give_keys(self, last: Step, job: Job) -> None:
        pending = [last]
        while pending:
            step = pending[-1]
            made = [each for each in self.sources(step, job) if each.step]
            if keyless := [each.step for each in made if each.step and not each.step.key]:
                pending += keyless
                continue
            pending.pop()
            if not step.key:
                job.check()
                work = step.work
                code = [s.compilation.behaviour for s in step.shaders.values() if s.compilation]
                inputs = [self.key(each, job) for each in made]
                step.key = digest(work.identity, step.place[2], code, inputs)

    @cached_property
    def _segments(self) -> list[Segment | ReplaceOutput]:
        timeline, outputs = self.session.timeline, self.overrides.outputs
        if not outputs:
            return list(self.session.segments)
        cuts = sorted({timeline.rank(output.event) for output in outputs})
        pieces = [piece for segment in self.session.segments for piece in segment.cut(cuts)]
        return sorted([*pieces, *outputs], key=lambda each: self._ranks_of(each)[0])

    def _ranks_of(self, segment: Segment | ReplaceOutput) -> tuple[int, int]:
        if isinstance(segment, ReplaceOutput):
            rank = self.session.timeline.rank(segment.event)
            return rank, rank
        return segment.actions[0].rank, segment.actions[-1].rank

    @cached_property
    def _places(self) -> list[Place]:
        return [(self._ranks_of(each)[0], number) for number, each in enumerate(self._segments)]

    @cached_property
    def _reached(self) -> list[int]:
        """The last rank in each segment or any before it."""
        return list(accumulate((self._ranks_of(each)[1] for each in self._segments), max))

    @cached_property
    def _not_renamed(self) -> frozenset[int]:
        return frozenset(self.session.histories.keys() - self.histories.keys())

    @cached_property
    def _unordered(self) -> frozenset[int]:
        return self.session.resources.owners(*self.session.timeline.unordered)

    @cached_property
    def _targeted(self) -> dict[int, list[int]]:
        """For each owner, the segments that name it as a target or a destination."""
        found = defaultdict(list)
        for number, segment in enumerate(self._segments):
            named = (
                [segment.resource] if isinstance(segment, ReplaceOutput) else segment.destinations
            )
            for owner in self.session.resources.owners(*named):
                found[owner].append(number)
        return dict(found)

    @cached_property
    def _indirect(self) -> list[int]:
        return [
            number
            for number, each in enumerate(self._segments)
            if isinstance(each, Segment)
            and type(each.actions[0].command) is commands.ExecuteIndirect
        ]

    def _steps_of(self, number: int, job: Job) -> list[Step]:
        if number not in self._steps:
            job.check()
            segment = self._segments[number]
            if isinstance(segment, ReplaceOutput):
                works = [prepare_replacement(self.session, segment)]
            else:
                works = self._works(number, segment, job)
            steps = [
                Step((work.rank, number, index), work, self._loaded(work.shaders, job))
                for index, work in enumerate(works)
            ]
            self._steps.setdefault(number, steps)
        return self._steps[number]

    def _loaded(self, shaders: Iterable[int], job: Job) -> dict[int, ShaderInfo]:
        return {number: self.shaders.get(number, job) for number in shaders}

    def _works(self, number: int, segment: Segment, job: Job) -> list[Work]:
        arguments = self._arguments(number, segment.actions[0], job)
        keys = tuple(self.key(version, job) for version in arguments.values())
        name = (segment.name, keys)
        edits = self.overrides.describe(segment), self._not_renamed
        kept: list[_Prepared] = self.session.prepared((name, edits))
        for interfaces, works in kept:
            if all(self.shaders.get(n, job).interface == known for n, known in interfaces.items()):
                return works
        interfaces = {}

        def load(shader: int) -> ShaderInfo:
            found = self.shaders.get(shader, job)
            interfaces[shader] = found.interface
            return found

        def read(resource: int) -> Bytes:
            block = self.session.resources.find(resource)
            if block is None or not isinstance(block.resource, Buffer):
                raise CannotRun(f"its arguments are in resource {resource}, which is not a buffer")
            return block.within(self._evaluate(self, arguments[block.owner], job)).data

        preparation = Preparation(self.session, self.overrides, self.histories, load)
        works = list(_prepare(preparation, segment, read))
        for work in works:
            work.reads |= arguments.keys()
            reach = sorted(work.reads), sorted(work.writes)
            work.identity = digest(name, work.ranks, work.variation, reach)
        kept[:] = [_Prepared(interfaces, works), *kept[:1]]
        return works

    def _arguments(self, number: int, action: Action, job: Job) -> dict[int, Version]:
        if not isinstance(action.command, commands.ExecuteIndirect):
            return {}
        # Planning them in order keeps a chain of indirect work from recursing down its length.
        with job.holding(self._lock):
            while self._indirect[self._expanded] < number:
                self._steps_of(self._indirect[self._expanded], job)
                self._expanded += 1
        owners = sorted(self.session.resources.owners(*argument_buffers(action.command)))
        return {owner: self._before(owner, self._places[number], job) for owner in owners}


def _prepare(
    preparation: Preparation, segment: Segment, read: Callable[[int], Bytes]
) -> Iterator[Work]:
    action, session = segment.actions[0], preparation.session
    command = action.command
    if isinstance(command, commands.Draw):
        yield from prepare_draws(preparation, segment.actions)
    elif skips(preparation.overrides.at(action.event)):
        return
    elif isinstance(command, commands.Dispatch):
        yield from prepare_dispatch(preparation, action)
    elif isinstance(command, commands.ExecuteIndirect):
        yield from _prepare_indirect(preparation, action, read)
    elif isinstance(command, commands.Skipped):
        omission = CannotRun(command.reason, "unsupported").at(action)
        writes = session.resources.owners(*segment.destinations)
        yield Work(rank=action.rank, omissions=[omission], writes=writes)
    else:
        yield from prepare_transfer(session.resources, action)


def _prepare_indirect(
    preparation: Preparation, action: Action, read: Callable[[int], Bytes]
) -> Iterator[Work]:
    compute = dispatches(action.command)
    try:
        actions = list(expand(action, preparation.session.capture, read))
    except CannotRun as reason:
        writes = possible_writes(preparation.session, action, compute=compute)
        yield Work(rank=action.rank, omissions=[reason.at(action)], writes=writes)
        return
    if compute:
        for each in actions:
            yield from prepare_dispatch(preparation, each)
        return
    for first in range(0, len(actions), MAX_SEGMENT_DRAWS):
        yield from prepare_draws(preparation, actions[first : first + MAX_SEGMENT_DRAWS])
