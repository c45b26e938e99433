"""Runs one task on a machine, with the memory that it reads and writes."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from engine.capture.commands import Rect
from engine.capture.errors import CaptureError
from engine.capture.findings import Finding, Severity
from engine.pipeline import handles
from engine.pipeline.compute import dispatch, start_dispatch
from engine.pipeline.pages import copy_of
from engine.pipeline.phases import working_memory
from engine.pipeline.producers.stream import OverBudget
from engine.pipeline.raster.tile_order import TileClear
from engine.pipeline.rays.dispatching import dispatch_rays
from engine.replay.events.queries import COUNTS, SampleCounter
from engine.replay.job import Job
from engine.replay.memory.paging import Pager
from engine.replay.memory.resources import CONSTANTS, Role
from engine.replay.planning.binding_tables import Tables
from engine.replay.planning.rays.builds import Building
from engine.replay.planning.rays.dispatches import Tracing
from engine.replay.planning.resolves import Counted, run_resolve
from engine.replay.planning.tasks import Task
from engine.replay.planning.transfers import run_replacement, run_transfer
from engine.replay.planning.work import (
    Dispatching,
    Draws,
    Replacement,
    Resolving,
    Shading,
    Transfer,
)
from engine.replay.session import Session
from hlsl.ir.machine import Bytes, LoopLimitExceeded, Machine, Routine


class EndlessLoop(CaptureError):
    """Or a stage that amplifies past its limit."""

    def __init__(self, finding: Finding) -> None:
        where = f"{finding.file}:{finding.line}: " if finding.file else ""
        super().__init__(f"{where}at event {finding.event}, {finding.message}")
        self.finding = finding


class Memory(NamedTuple):
    """A task's arrays, by owner. Only those that it writes are its own."""

    current: dict[int, Bytes]
    snapshots: dict[int, Bytes]
    counted: Counted = ()  # What a resolve of queries reads.
    clears: Sequence[TileClear] = ()  # That draws have yet to do, to arrays that hold anything.

    def writable(self, task: Task, session: Session) -> "Memory":
        """With copies of what the task writes."""
        copies = {each: copy_of(self.current[each], session.threads) for each in task.work.writes}
        return self._replace(current=self.current | copies)

    def bind(self, machine: Machine, session: Session, tables: Tables) -> None:
        readable = self.current | self.snapshots
        machine.bind(handles.DESCRIPTORS, session.descriptions.array)
        machine.bind(handles.BINDINGS, tables.rows)
        machine.bind(CONSTANTS, tables.filled(readable))
        for owner, array in self.current.items():
            first = session.resources.handle(owner)
            machine.bind(first + Role.SHRUNK, readable[owner])
            machine.bind(first + Role.READ, readable[owner])
            machine.bind(first + Role.WRITE, array)


class Runner:
    """Runs tasks one after another, on one machine where it can."""

    def __init__(self, session: Session, job: Job) -> None:
        self._session = session
        self._job = job
        self._pager = Pager(session.resources, session.store)
        self._unfinished: deque[tuple[Task, Memory]] = deque()
        self._last_finished = 0.0

    @cached_property
    def machine(self) -> Machine:
        return self._session.machine(self._job, None, self._pager.resolver())

    @contextmanager
    def overlapping(self) -> Iterator[None]:
        """Within this, tasks may be started. They are over when it is."""
        try:
            with working_memory(self.machine):
                yield
                self.machine.wait()
        except (LoopLimitExceeded, OverBudget):
            task, memory = self._unfinished[0]  # It may have come to light as the next one began.
            self._unfinished.clear()
            assert isinstance(task.work, Shading)
            with (
                self._bound(task.work, memory) as machine,
                reporting_loops(task, machine, 0, task.calls),
            ):
                raise

    def start(self, task: Task, memory: Memory) -> None:
        """Runs all of a task, as `Machine.start` runs a routine. The caller has to wait before it
        touches the task's outputs, and so before it starts a transfer that does."""
        work, machine, started = task.work, self.machine, time.perf_counter()
        if isinstance(work, Draws | Dispatching) and not isinstance(work, Tracing):
            self._unfinished.append((task, memory))
            self._start_shading(task, work, memory)
            machine.then(partial(self._finish_shading, work, started))
            return
        if not isinstance(work, Transfer):
            machine.wait()
            started = time.perf_counter()
        self.run(task, memory, 0, task.calls)
        work.seconds = time.perf_counter() - started
        if isinstance(work, Shading):
            machine.take_links()  # They must not pass for the next task's.

    def is_running(self, task: Task | None) -> bool:
        return any(each is task for each, _ in self._unfinished)

    def _start_shading(self, task: Task, work: Draws | Dispatching, memory: Memory) -> None:
        self._session.runs[work.actions[0].event] += 1
        if work.tables.fills:
            self.machine.wait()
        if work.seconds is not None:  # Otherwise it might load code that is never called.
            self.machine.link({**work.callees, **_routines_of(task)})
        with self._bound(work, memory) as machine:
            if isinstance(work, Draws):
                work.batch.start(machine, task.programs, task.footprints, memory.clears)
            else:
                start_dispatch(machine, task.shaders[work.shader].code, 0, work.groups)

    def _finish_shading(self, work: Shading, started: float) -> None:
        if found := self.machine.take_links():
            shaders = {key for task, _ in self._unfinished for key in _routines_of(task)}
            work.callees = {**work.callees, **{k: found[k] for k in found.keys() - shaders}}
        self._unfinished.popleft()
        now = time.perf_counter()
        work.seconds, self._last_finished = now - max(started, self._last_finished), now

    def run(self, task: Task, memory: Memory, start: int, stop: int) -> None:
        work, session = task.work, self._session
        if start >= stop:
            return
        session.runs[work.actions[start].event] += 1
        if isinstance(work, Transfer):
            run_transfer(work, self.machine, session.resources, memory.current)
        elif isinstance(work, Replacement):
            run_replacement(work, session.resources, memory.current)
        elif isinstance(work, Resolving):
            run_resolve(work, session, memory.current, memory.counted)
        elif isinstance(work, Draws):
            self.draw(task, memory, start, stop)
        elif isinstance(work, Building):
            work.run(session, memory.current, self.machine)
        elif isinstance(work, Tracing):
            with self._bound(work, memory) as machine, reporting_loops(task, machine, start, stop):
                faults = dispatch_rays(machine, work.launch(task.codes))
            if not faults["seen"].any():
                session.faultless.add(task.key)
        elif isinstance(work, Dispatching):
            with self._bound(work, memory) as machine, reporting_loops(task, machine, start, stop):
                dispatch(machine, task.shaders[work.shader].code, 0, work.groups)

    def count_samples(self, task: Task, memory: Memory) -> Bytes:
        """Runs all of a task, and gives its SAMPLES."""
        self.machine.wait()
        counts, started = np.zeros(task.calls, np.uint64).view(np.uint8), time.perf_counter()
        if isinstance(work := task.work, Draws):
            self._session.runs[work.actions[0].event] += 1
            with (
                self._bound(work, memory) as machine,
                machine.lent({COUNTS: counts}),
                reporting_loops(task, machine, 0, task.calls),
            ):
                work.batch.run(machine, task.programs, observer=SampleCounter())
            self.machine.take_links()
        task.work.seconds = time.perf_counter() - started
        return counts

    def draw(
        self, task: Task, memory: Memory, start: int, stop: int, region: Rect | None = None
    ) -> Rect:
        """As `DrawBatch.run`."""
        work = task.work
        assert isinstance(work, Draws)
        with self._bound(work, memory) as machine, reporting_loops(task, machine, start, stop):
            return work.batch.run(
                machine, task.programs, start, stop, region=region, footprints=task.footprints
            )

    @contextmanager
    def _bound(self, work: Shading, memory: Memory) -> Iterator[Machine]:
        machine = self.machine
        self._pager.bind(machine, work.paged, memory.current)
        memory.bind(machine, self._session, work.tables)
        yield machine
        del machine.buffers[CONSTANTS:]  # It must not keep arrays alive that the store lets go.


def _routines_of(task: Task) -> dict[int, Routine]:
    return {code.routine.key: code.routine for code in task.codes.values()}


@contextmanager
def reporting_loops(task: Task, machine: Machine, start: int, stop: int) -> Iterator[None]:
    try:
        yield
    except LoopLimitExceeded as stopped:
        event = task.work.actions[_first_endless(task, machine, stopped, start, stop)].event
        message = f"{stopped}: check its condition, or skip the event"
        if stopped.routine.sealed:
            message = "a ray meets millions of primitives: check its structure, or skip the event"
        file, line = stopped.span.file or None, stopped.span.line or None
        finding = Finding("endless-loop", Severity.ERROR, event, message, file, line)
        raise EndlessLoop(finding) from stopped
    except OverBudget as stopped:
        finding = Finding("invalid", Severity.ERROR, stopped.event, str(stopped))
        raise EndlessLoop(finding) from stopped


def _first_endless(
    task: Task, machine: Machine, stopped: LoopLimitExceeded, start: int, stop: int
) -> int:
    """Tries the calls that use the routine one by one, on memory that is spoilt already."""
    if not isinstance(task.work, Draws):
        return start
    users = {
        number
        for number, program in task.programs.items()
        if any(code.routine is stopped.routine for code in program.shaders.values())
    }
    suspects = [n for n in range(start, stop) if not users or task.work.calls[n].program in users]
    for number in suspects[:-1]:
        try:
            task.work.batch.run(machine, task.programs, number, number + 1)
        except LoopLimitExceeded:
            return number
    return suspects[-1] if suspects else start
