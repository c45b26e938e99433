"""Runs just the tasks that some versions need, and decides which results to keep.

An array is written only while it is private to one evaluation. It reaches the store when it is
finished, so a task that is cancelled or fails leaves nothing behind.

Tasks run in the frame's order, each on all the threads, except that independent ones which could
not keep the threads busy share them out. Python readies each task while the one before it runs.
"""

import math
import time
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from engine.capture.errors import CaptureError
from engine.pipeline.pages import copy_of, unfilled, zeroed
from engine.replay.events.queries import SAMPLES
from engine.replay.job import Job
from engine.replay.planning.plan import Plan
from engine.replay.planning.rays.builds import initial_contents
from engine.replay.planning.tasks import Task, Version
from engine.replay.planning.work import Transfer
from engine.replay.running.folded_clears import folds_into, tile_clears
from engine.replay.running.runner import Memory, Runner
from engine.replay.running.widths import is_narrow, width
from hlsl.classes import dataclass
from hlsl.ir.machine import Bytes
from hlsl.ir.threads import together

MAX_TASK_BYTES = 8 << 30  # That one task may bind.

# A version that is about to be written over is copied, and kept for later edits to start from,
# if making it again would take several times as long as the copy does.
_SECONDS_TO_KEEP_A_BYTE = 4e-9

_LOOK_AHEAD = 32  # Tasks.
# Of outputs. A larger task keeps its place, to bound the memory in use.
_SMALL_TASK_BYTES = 8 << 20


@dataclass
class _Run:
    task: Task
    memory: Memory
    earlier: dict[int, float]  # The seconds already spent on each array that it takes over.
    samples: Bytes | None = None
    failure: CaptureError | None = None


class Evaluation:
    def __init__(self, plan: Plan, job: Job) -> None:
        self._plan = plan
        self._job = job
        self._session = plan.session
        self._arrays: dict[Version, Bytes] = {}
        self._private: dict[Version, float] = {}  # With the seconds spent on it before its task.
        self._uses: Counter[Version] = Counter()
        self._waiting: OrderedDict[Task, None] = OrderedDict()
        self._folded: set[Task | None] = set()  # Clears that are left to the draws after them.
        self._runner = Runner(self._session, job)
        self._runners = [self._runner]

    def run(self, wanted: Iterable[Version]) -> dict[Version, Bytes]:
        """Each is the start of the frame or the end of a task. The arrays must not be written."""
        wanted = list(wanted)
        tasks = self._schedule(wanted)
        if tasks:
            self._runner.machine.drive(lambda: self._run_tasks(tasks))
        return {version: self._shared(version) for version in wanted}

    def _run_tasks(self, tasks: list[Task]) -> None:
        self._folded = {version.task for task in tasks for version in self._foldable(task)}
        self._waiting = OrderedDict.fromkeys(task for task in tasks if task not in self._folded)
        total, done = sum(task.calls for task in self._waiting), 0
        with self._runner.overlapping():
            while self._waiting:
                self._job.report("Replaying", done, total)
                for group in self._next_groups():
                    self._run_group(group)
                    done += sum(task.calls for task in group)

    def _foldable(self, task: Task) -> list[Version]:
        sources = () if self._counts_samples(task) else self._plan.sources(task, self._job)
        return [each for each in sources if self._uses[each] == 1 and folds_into(each, task)]

    def _counts_samples(self, task: Task) -> bool:
        counts = Version(SAMPLES, task, task.calls)
        return self._uses[counts] > 0 and counts not in self._arrays

    def _next_groups(self) -> Iterator[list[Task]]:
        """The next task. If it is narrow, it is joined by those soon after it that are too, and
        that wait for nothing but small clears and copies, which come first."""
        threads = self._runner.machine.threads
        group = [next(iter(self._waiting))]
        if is_narrow(group[0], threads):
            for task in list(islice(self._waiting, 1, _LOOK_AHEAD)):
                if any(each.task in self._waiting for each in self._plan.sources(task, self._job)):
                    continue
                if isinstance(task.work, Transfer) and self._size(task) <= _SMALL_TASK_BYTES:
                    yield [task]
                elif is_narrow(task, threads) and self._size(task) <= _SMALL_TASK_BYTES:
                    group.append(task)
        yield group

    def _size(self, task: Task) -> int:
        return sum(self._session.resources.require(owner).size for owner in task.work.writes)

    def _run_group(self, group: list[Task]) -> None:
        """The tasks do not depend on one another. If several fail, the first one's error counts."""
        runs = [self._gather(task) for task in group]
        if len(runs) == 1:
            self._start(runs[0], self._runner)
        else:
            self._runner.machine.wait()
            self._run_side_by_side(runs)
        for run in runs:
            if run.failure:
                raise run.failure
            self._finish(run)
            del self._waiting[run.task]

    def _run_side_by_side(self, runs: list[_Run]) -> None:
        threads = self._session.threads
        count = min(len(runs), threads // max(width(run.task, threads) or 1 for run in runs))
        self._runners += [
            Runner(self._session, self._job) for _ in range(len(self._runners), count)
        ]
        waiting, runners = iter(runs), iter(self._runners)

        def work() -> None:
            runner = next(runners)
            runner.machine.threads = threads // count
            for run in waiting:
                try:
                    with runner.overlapping():
                        self._start(run, runner)
                except CaptureError as error:
                    run.failure = error
            runner.machine.threads = threads

        together(work, count)

    def _start(self, run: _Run, runner: Runner) -> None:
        if self._counts_samples(run.task):
            run.samples = runner.count_samples(run.task, run.memory)
        else:
            runner.start(run.task, run.memory)

    def _schedule(self, wanted: list[Version]) -> list[Task]:
        needed: set[Task] = set()
        pending = list(wanted)
        while pending:
            version = pending.pop()
            self._uses[version] += 1
            if version.task is None or self._uses[version] > 1:
                continue
            kept = self._session.store.get(self._plan.key(version, self._job))
            if kept is not None:
                self._arrays[version] = kept
            elif version.task not in needed:
                needed.add(version.task)
                pending += self._plan.sources(version.task, self._job)
        return sorted(needed, key=lambda task: task.place)

    def _gather(self, task: Task) -> _Run:
        work, resources = task.work, self._session.resources
        sizes = {owner: resources.require(owner).size for owner in work.inputs | work.writes}
        if sum(sizes.values()) > MAX_TASK_BYTES:
            event = self._session.timeline.order[work.rank]
            raise CaptureError(f"event {event} uses more than {MAX_TASK_BYTES >> 30} GiB at once")
        allocate = unfilled if isinstance(work, Transfer) and work.fills else zeroed
        memory = Memory({owner: allocate(sizes[owner]) for owner in work.overwrites}, {})
        seconds, counted, clears = {}, [], []
        for version in self._plan.sources(task, self._job):
            owner = version.owner
            if version.task in self._folded:
                memory.current[owner] = unfilled(sizes[owner])
                clears += tile_clears(version, resources)
                self._arrays.pop(version, None)  # If it was kept, it would have to be copied.
                continue
            self._fetch(version)
            if isinstance(work, Transfer):
                self._wait_for(version)
            if owner == SAMPLES and version.task:
                counted.append((version.task.work.actions, self._arrays[version]))
            elif owner not in work.writes:
                memory.current[owner] = self._shared(version)
            elif owner not in work.snapshots and self._is_disposable(version):
                memory.current[owner] = self._arrays[version]
                seconds[owner] = self._cost(version)
                del self._private[version]
            else:
                self._wait_for(version)
                memory.current[owner] = copy_of(self._shared(version), self._session.threads)
                if owner in work.snapshots:
                    memory.snapshots[owner] = self._arrays[version]
            self._uses[version] -= 1
            if not self._uses[version]:
                del self._arrays[version]
        return _Run(task, memory._replace(counted=counted, clears=clears), seconds)

    def _finish(self, run: _Run) -> None:
        task = run.task
        if run.samples is not None:
            counts = Version(SAMPLES, task, task.calls)
            self._arrays[counts] = run.samples
            self._session.store.put(self._plan.key(counts, self._job), run.samples)
        for owner in task.work.writes:
            version = Version(owner, task, task.calls)
            self._arrays[version] = run.memory.current[owner]
            self._private[version] = run.earlier.get(owner, 0.0)
            if not self._uses[version]:
                self._shared(version)
                del self._arrays[version]

    def _is_disposable(self, version: Version) -> bool:
        if version not in self._private or self._uses[version] > 1:
            return False
        return self._cost(version) < len(self._arrays[version]) * _SECONDS_TO_KEEP_A_BYTE

    def _cost(self, version: Version) -> float:
        """The seconds that a private one would take to make again."""
        if version.task and version.task.work.seconds is None:
            self._wait_for(version)
        return self._private[version] + ((version.task and version.task.work.seconds) or 0.0)

    def _wait_for(self, version: Version) -> None:
        if self._runner.is_running(version.task):
            self._runner.machine.wait()

    def _fetch(self, version: Version) -> None:
        """Initial contents are unpacked only now, when they are first used."""
        if version in self._arrays:
            return
        kept = self._session.store.get(self._plan.key(version, self._job))
        if kept is None:
            self._job.check()
            kept, self._private[version] = self._unpack(version.owner)
        self._arrays[version] = kept

    def _unpack(self, owner: int) -> tuple[Bytes, float]:
        """With its cost. What is read from the file a second time is worth a copy to keep."""
        session, started = self._session, time.perf_counter()
        contents = initial_contents(session, owner, lambda: self._runner.machine)
        is_stored = getattr(session.resources.require(owner).resource, "contents", None)
        again = is_stored and owner in session.unpacked
        session.unpacked.add(owner)
        return contents, math.inf if again else time.perf_counter() - started

    def _shared(self, version: Version) -> Bytes:
        self._fetch(version)
        if self._private.pop(version, None) is not None:
            key = self._plan.key(version, self._job)
            keep = partial(self._session.store.put, key, self._arrays[version])
            if self._runner.is_running(version.task):
                self._runner.machine.then(keep)
            else:
                keep()
        return self._arrays[version]
