"""A frame's tasks under one set of edits, and which of them makes each version of a resource.

A segment is planned, and its shaders compiled, only when something is found to depend on it.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from engine.capture.edits import Edit
from engine.capture.resources import Buffer
from engine.replay.binding.buffer_renaming import History
from engine.replay.events.queries import SAMPLES, Occlusion, Outcome
from engine.replay.events.segments import Segment
from engine.replay.events.timeline import Action
from engine.replay.job import Job
from engine.replay.memory.store import Key
from engine.replay.planning.deciding import deciding_buffers, is_data_driven
from engine.replay.planning.local_overrides import ShadersWithOverrides
from engine.replay.planning.outline import Outline
from engine.replay.planning.overrides import Output, Overrides
from engine.replay.planning.precompiling import Precompiler
from engine.replay.planning.preparing import left_out, prepare_nothing, prepare_segment
from engine.replay.planning.shading import Preparation
from engine.replay.planning.tasks import Place, Task, Version
from engine.replay.planning.transfers import prepare_replacement
from engine.replay.planning.work import CannotRun, Draws, Resolving, Work
from engine.replay.session import Session
from engine.replay.shaders.catalog import ShaderInfo
from engine.replay.shaders.compilations import digest
from hlsl.ir.machine import Bytes
from hlsl.options import Stage

Evaluate = Callable[["Plan", Version, Job], Bytes]


class _Prepared(NamedTuple):
    interfaces: dict[int, bytes]  # Of the shaders that were looked at.
    works: list[Work]


class Plan:
    def __init__(self, session: Session, edits: Sequence[Edit], evaluate: Evaluate) -> None:
        """`evaluate` reads predicates and indirect arguments, which decide what the tasks are."""
        self.session = session
        self.shaders = ShadersWithOverrides(session, edits)
        self.precompiler = Precompiler(session, self.shaders)
        self._edits = edits
        self._evaluate = evaluate
        self._tasks: dict[int, list[Task]] = {}
        self._lock = threading.RLock()
        self._planned = 0  # Every segment before this one is in `_stores`.
        self._expanded = 0  # So many of the data-driven segments are planned.
        self._stores: dict[int, list[Task]] = defaultdict(list)

    @cached_property
    def overrides(self) -> Overrides:
        return Overrides(self._edits, self.session)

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

    def tasks(self, first: int, stop: int, job: Job) -> Iterator[Task]:
        """Those that may have an event in this range of ranks."""
        start, end = (bisect_left(self._outline.places, (rank,)) for rank in (first, stop))
        begun_earlier = range(bisect_left(self._outline.reached, first), start)[:1]
        for number in (*begun_earlier, *range(start, end)):
            tasks = self._tasks_of(number, job)
            low, high = (bisect_left(tasks, r, key=lambda s: s.work.rank) for r in (first, stop))
            yield from tasks[max(low - 1, 0) : high]

    def check_locals(self, job: Job) -> None:
        """Planning an event compiles the assignments to its locals. Raises CompileError."""
        for rank in map(self.session.timeline.rank, self.overrides.events_with_locals()):
            list(self.tasks(rank, rank + 1, job))

    def version(self, owner: int, rank: int, job: Job) -> Version:
        """As it is just before the event of this rank."""
        task = self._last_writer(owner, (rank,), job)
        return Version(owner, task, bisect_left(task.work.ranks, rank) if task else 0)

    def sources(self, task: Task, job: Job) -> list[Version]:
        """The versions that a task starts from."""
        if task.sources is None:
            replaced = task.work.paged.intersection(
                each.resource for each in self.overrides.outputs
            )
            owners = sorted(task.work.inputs | replaced)
            sources = [self._before(owner, task.place, job) for owner in owners]
            if isinstance(task.work, Resolving):
                sources += self.sample_counts(task.work.outcomes, job)
            task.sources = sources
        return task.sources

    def sample_counts(self, queries: Iterable[Outcome], job: Job) -> list[Version]:
        """The SAMPLES of the batches that these queries cover, and of what was left out there."""
        ranges = {query.ranks for query in queries if isinstance(query, Occlusion)}
        tasks = {task for ranks in ranges for task in self.tasks(ranks.start, ranks.stop, job)}
        return [
            Version(SAMPLES, task, task.calls)
            for task in sorted(tasks, key=lambda task: task.place)
            if type(task.work) in (Draws, Work)
        ]

    def predicate_value(self, action: Action, job: Job) -> int:
        """Of an action that is predicated. Raises CannotRun."""
        predicate, version = action.state.predicate, self._latched(action, job)
        assert predicate
        block, start = self.session.resources.find(predicate.value.resource), predicate.value.offset
        if not (
            version
            and block
            and isinstance(block.resource, Buffer)
            and 0 <= start < start + predicate.size <= block.size
        ):
            raise CannotRun("its predicate does not lie in a buffer: correct the offset")
        data = block.within(self._evaluate(self, version, job)).data
        return int.from_bytes(data[start : start + predicate.size].tobytes(), "little")

    def _latched(self, action: Action, job: Job) -> Version | None:
        """The buffer of the action's predicate, as it was when the predicate was set."""
        if action.predicated_at is None or not action.state.predicate:
            return None
        block = self.session.resources.find(action.state.predicate.value.resource)
        before = (min(action.predicated_at + 1, action.rank),)
        return self._before(block.owner, before, job) if block else None

    def key(self, version: Version, job: Job) -> Key:
        if version.task is None:
            return Key.initial(version.owner)
        if not version.task.key:
            self._give_keys(version.task, job)
        return Key(version.task.key, version.calls, version.owner)

    def writers(self, owner: int, job: Job) -> list[Task]:
        if owner in self._unordered:
            self._plan_through(len(self._outline.segments), job)
            return list(self._stores[owner])
        tasks = (
            s
            for number in self._outline.targeted.get(owner, ())
            for s in self._tasks_of(number, job)
        )
        return [task for task in tasks if owner in task.work.writes]

    def _before(self, owner: int, place: Place, job: Job) -> Version:
        task = self._last_writer(owner, place, job)
        return Version(owner, task, task.calls if task else 0)

    def _last_writer(self, owner: int, before: Place, job: Job) -> Task | None:
        if owner in self._unordered:
            self._plan_through(bisect_left(self._outline.places, before), job)
            tasks = self._stores.get(owner, [])
            count = bisect_left(tasks, before, key=lambda task: task.place)
            return tasks[count - 1] if count else None
        numbers = self._outline.targeted.get(owner, [])
        for index in reversed(
            range(bisect_left(numbers, before, key=self._outline.places.__getitem__))
        ):
            for task in reversed(self._tasks_of(numbers[index], job)):
                if task.place < before and owner in task.work.writes:
                    return task
        return None

    def _plan_through(self, stop: int, job: Job) -> None:
        """Any shader may write a UAV, so its writers are only known once all are planned."""
        if self._planned >= stop:
            return
        with job.holding(self._lock):
            while self._planned < stop:
                segment = self._outline.segments[self._planned]
                is_streamed = isinstance(segment, Segment) and segment.is_streamed
                for task in () if is_streamed else self._tasks_of(self._planned, job):
                    for owner in task.work.writes & self._unordered:
                        self._stores[owner].append(task)
                self._planned += 1

    def _give_keys(self, last: Task, job: Job) -> None:
        pending = [last]
        while pending:
            task = pending[-1]
            made = [each for each in self.sources(task, job) if each.task]
            if keyless := [each.task for each in made if each.task and not each.task.key]:
                pending += keyless
                continue
            pending.pop()
            if not task.key:
                job.check()
                work = task.work
                code = [s.compilation.behaviour for s in task.shaders.values() if s.compilation]
                self.precompiler.expect_task(task)
                inputs = [self.key(each, job) for each in made]
                if isinstance(work, Draws):
                    _share_footprints(task, work, inputs)
                task.key = digest(work.identity, task.place[2], code, inputs)

    @cached_property
    def _outline(self) -> Outline:
        outputs = self.overrides.outputs
        return Outline(self.session, outputs) if outputs else self.session.kept(Outline)

    @cached_property
    def _not_renamed(self) -> frozenset[int]:
        return frozenset(self.session.histories.keys() - self.histories.keys())

    @cached_property
    def _unordered(self) -> frozenset[int]:
        brought = self.overrides.bound_resources() - self.session.capture.resources.keys()
        return self.session.resources.owners(*self.session.timeline.unordered, *brought)

    def _tasks_of(self, number: int, job: Job) -> list[Task]:
        if number not in self._tasks:
            job.check()
            segment = self._outline.segments[number]
            if isinstance(segment, Output):
                works = [prepare_replacement(self.session, segment)]
            else:
                works = self._works(number, segment, job)
            tasks = [
                Task((work.rank, number, index), work, self._loaded(work.shaders, job))
                for index, work in enumerate(works)
            ]
            self._tasks.setdefault(number, tasks)
        return self._tasks[number]

    def _loaded(self, shaders: Iterable[int], job: Job) -> dict[int, ShaderInfo]:
        return {number: self.shaders.get(number, job) for number in shaders}

    def _works(self, number: int, segment: Segment, job: Job) -> list[Work]:
        action = segment.actions[0]
        arguments, deciders = {}, []
        if is_data_driven(action):
            self._plan_data_driven_before(number, job)
            arguments = self._arguments(number, action, job)
            deciders = [*arguments.values(), *filter(None, [self._latched(action, job)])]
        keys = tuple(self.key(version, job) for version in deciders)
        name = (segment.name, keys)
        edits = self.overrides.describe(segment), self._not_renamed
        self.precompiler.expect_segment(segment)
        kept: list[_Prepared] = self.session.prepared((name, edits))
        for interfaces, works in kept:
            if all(self.shaders.get(n, job).interface == known for n, known in interfaces.items()):
                return works
        interfaces = {}

        def load(shader: int) -> ShaderInfo:
            found = self.shaders.get(shader, job)
            self.precompiler.expect_code(found)
            interfaces[shader] = found.interface
            return found

        read = cache(partial(self._read, arguments, job))
        preparation = Preparation(self.session, self.overrides, self.histories, load)
        try:
            runs = not self._is_predicated_off(action, job)
            works = list(prepare_segment(preparation, segment, read)) if runs else []
        except CannotRun as reason:
            works = [left_out(self.session, segment.actions, reason)]
        if deciders and not works:
            works = [prepare_nothing(preparation, segment)]
        for work in works:
            work.reads |= {version.owner for version in deciders}
            reach = sorted(work.reads), sorted(work.writes)
            work.identity = digest(name, work.ranks, work.variation, reach)
        kept[:] = [_Prepared(interfaces, works), *kept[:1]]
        return works

    def _is_predicated_off(self, action: Action, job: Job) -> bool:
        predicate = None if action.predicated_at is None else action.state.predicate
        return bool(predicate and predicate.skips(self.predicate_value(action, job)))

    def _plan_data_driven_before(self, number: int, job: Job) -> None:
        """Planning them in order keeps a chain of them from recursing down its length."""
        with job.holding(self._lock):
            while self._outline.data_driven[self._expanded] < number:
                self._tasks_of(self._outline.data_driven[self._expanded], job)
                self._expanded += 1

    def _arguments(self, number: int, action: Action, job: Job) -> dict[int, Version]:
        found: dict[int, Version] = {}
        read = partial(self._read, found, job)
        for resources in deciding_buffers(action, self.session.timeline, read):
            for owner in sorted(self.session.resources.owners(*resources) - found.keys()):
                found[owner] = self._before(owner, self._outline.places[number], job)
        return found

    def _read(self, versions: Mapping[int, Version], job: Job, resource: int) -> Bytes:
        block = self.session.resources.find(resource)
        if block is None or not isinstance(block.resource, Buffer):
            raise CannotRun(f"its arguments are in resource {resource}, which is not a buffer")
        return block.within(self._evaluate(self, versions[block.owner], job)).data


def _share_footprints(task: Task, work: Draws, inputs: Sequence[Key]) -> None:
    """Clusters fall where they did if only pixel shaders or the targets' contents have changed."""
    producers = (each for each in task.shaders.values() if each.stage is not Stage.PIXEL)
    code = [each.compilation.behaviour for each in producers if each.compilation]
    read = [each for each in inputs if each.resource in work.reads or each.resource in work.paged]
    key, known = digest(code, read), work.footprints
    if known and known[0] == key:
        task.footprints = known[1]
    else:
        work.footprints = key, task.footprints
