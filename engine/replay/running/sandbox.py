"""Draws or a dispatch, ready to run on a throw-away copy of memory, for debuggers and profilers."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from engine.capture.commands import Rect
from engine.capture.record import Int3
from engine.capture.resources import Descriptor
from engine.pipeline.compute import dispatch
from engine.pipeline.draw import DrawBatch
from engine.pipeline.footprints import Footprints
from engine.pipeline.inputs import DrawCall, Framebuffer, Program, ShaderCode
from engine.pipeline.observer import Observer
from engine.pipeline.producers.chain import produce
from engine.pipeline.producers.stream import Primitives, Producing
from engine.pipeline.rays.dispatching import dispatch_rays
from engine.pipeline.texture import access
from engine.replay.job import Job
from engine.replay.memory.paging import Pager
from engine.replay.planning.plan import Plan
from engine.replay.planning.rays.dispatches import Tracing
from engine.replay.planning.tasks import Task
from engine.replay.planning.work import Dispatching, Draws, Shading
from engine.replay.running.checkpoints import memory_at
from engine.replay.running.parts import is_separable, memory_within
from engine.replay.running.runner import reporting_loops
from engine.replay.running.unused_bindings import UnusedBindings
from engine.replay.session import Executor
from engine.replay.shaders.catalog import ShaderInfo
from hlsl.ir.machine import Bytes, Machine, Resolver
from hlsl.options import Stage
from hlsl.reflection import Binding

T = TypeVar("T")


class DispatchCall(NamedTuple):
    code: ShaderCode
    bindings: int
    groups: Int3
    shader: int


class Sandbox:
    """The calls from `start` to `stop` of one batch, or one dispatch, with memory as it is just
    before them. Nothing that happens here reaches the replay's results.

    Only what the calls write is copied, and with `writable` off not even that: write nothing else.
    Memory is made when it is first used, so looking at the calls alone costs nothing.
    """

    def __init__(
        self,
        plan: Plan,
        task: Task,
        start: int,
        stop: int,
        job: Job,
        writable: bool,
        region: Rect | None = None,
    ) -> None:
        self.start, self.stop = start, stop
        self.place = task.place  # Tells its batch or dispatch from every other.
        self._pager = Pager(plan.session.resources, plan.session.store)
        self._plan, self._task, self._job, self._writable = plan, task, job, writable
        self._region = region if region and is_separable(task) else None
        work = task.work
        assert isinstance(work, Shading)
        self._tables = work.tables
        self._machine: Machine | None = None
        self._draws = work if isinstance(work, Draws) else None
        self.events = list(dict.fromkeys(work.events[start:stop]))
        self.writes = work.writes  # Resources; for aliases, the buffers that own their memory.
        self.calls: list[DrawCall] = self._draws.calls if self._draws else []  # The whole batch's.
        self.programs: Mapping[int, Program] = task.programs
        self.shaders = {number: each.pipeline.shaders for number, each in task.programs.items()}
        self.dispatch: DispatchCall | None = None  # Of rays, it has the raygen shader's waves.
        self.tracing = work if isinstance(work, Tracing) else None
        self.launch = self.tracing.launch(task.codes) if self.tracing else None
        if isinstance(work, Dispatching):
            self.dispatch = DispatchCall(
                task.shaders[work.shader].code, 0, work.groups, work.shader
            )

    @property
    def dispatched(self) -> dict[int, ShaderCode]:
        """By id, the shaders that a dispatch may run. The first is the one that it starts."""
        return self._task.codes if self.dispatch else {}

    @property
    def extent(self) -> Int3:
        """How many threads or rays a dispatch has along each axis."""
        assert self.dispatch, "a draw has no threads"
        (x, y, z), size = self.dispatch.groups, self.dispatch.code.reflection.group_size
        return self.launch.size if self.launch else (x * size[0], y * size[1], z * size[2])

    def again(self, region: Rect | None = None) -> "Sandbox":
        """The same calls, on fresh memory. With a region, the targets may be right only there."""
        calls = self._task, self.start, self.stop
        return Sandbox(self._plan, *calls, self._job, self._writable, region)

    @property
    def framebuffer(self) -> Framebuffer:
        assert self._draws, "a dispatch has no framebuffer"
        return self._draws.framebuffer

    @property
    def batch(self) -> DrawBatch:
        assert self._draws, "a dispatch has no batch"
        return self._draws.batch

    @property
    def footprints(self) -> Footprints:
        """Of the batch's clusters, as far as they have been replayed."""
        return self._task.footprints

    @property
    def machine(self) -> Machine:
        """It has the descriptors, bindings and resources bound, and stops if the job does."""
        # Not a cached_property, which before Python 3.12 would block every other sandbox.
        if self._machine is None:
            session, task = self._plan.session, self._task
            if self._region:
                memory = memory_within(self._plan, task, self.start, self._region, self._job)
            else:
                memory = memory_at(self._plan, task, self.start, self._job)
                memory = memory.writable(task, session) if self._writable else memory
            machine = session.machine(self._job, None, self._pager.resolver())
            memory.bind(machine, session, self._tables)
            self._pager.bind(machine, task.work.paged, memory.current)
            if self.launch:
                self.launch.bind(machine)
            self._machine = machine
        return self._machine

    def new_machine(
        self, executor: Executor | None = None, resolver: Resolver | None = None
    ) -> Machine:
        """Another machine over the very arrays that `machine` has bound now."""
        other = self._plan.session.machine(
            self._job, executor, self._pager.resolver(resolver or access.resolve)
        )
        for handle, array in enumerate(self.machine.buffers):
            if len(array):
                other.bind(handle, array)
        return other

    def unused(
        self,
        event: int,
        shader: ShaderInfo,
        bindings: Sequence[Binding],
        contents: Callable[[int], Bytes],
    ) -> UnusedBindings:
        work = self._task.work
        assert isinstance(work, Shading)
        action = next(each for each in work.actions[self.start :] if each.event == event)
        # Only draws that store halt at their wave. Others have gone on to spoil their targets.
        stores = self.dispatch or any(each.writes_memory for each in self.programs.values())
        live = work.writes if stores else work.snapshots
        return UnusedBindings(self._plan, action, shader, bindings, self.machine, live, contents)

    def bind_unused(self, machine: Machine, unused: UnusedBindings) -> None:
        """To a machine that `new_machine` made."""
        unused.bind(machine, self._pager)

    def run(
        self,
        *,
        observer: Observer | None = None,
        programs: Mapping[int, Program] | None = None,
        code: ShaderCode | None = None,
        codes: Mapping[int, ShaderCode] | None = None,
        region: Rect | None = None,
        machine: Machine | None = None,
        as_replayed: bool = False,
    ) -> None:
        """`programs` stands in for those of draws, `codes` for some of `dispatched`, and `code`
        for the first of those. `as_replayed` promises that vertices fall where they do in the
        replay, so that those far from the region need not be shaded.

        Raises EndlessLoop, and lets Halted through. Memory stays as the run left it.
        """
        machine = machine or self.machine
        with reporting_loops(self._task, machine, self.start, self.stop):
            if self.dispatch:
                _, bindings, groups, shader = self.dispatch
                codes = {**self.dispatched, **(codes or {}), **({shader: code} if code else {})}
                if self.tracing:
                    dispatch_rays(machine, self.tracing.launch(codes), observer=observer)
                else:
                    dispatch(machine, codes[shader], bindings, groups, observer=observer)
            else:
                chosen = programs or self.programs
                self.batch.run(
                    machine,
                    chosen,
                    self.start,
                    self.stop,
                    observer=observer,
                    region=region,
                    footprints=self.footprints if as_replayed else None,
                )

    def producers(self, number: int) -> list[Stage]:
        """The stages of a call before the rasteriser."""
        return self.programs[self.calls[number].program].producers

    def produced(self, number: int, stage: Stage) -> Iterator[Primitives]:
        """The primitives that leave one stage of a call. Raises EndlessLoop."""
        return self.yielded(number, partial(produce, last=stage))

    def yielded(self, number: int, producer: Callable[[Producing], Iterator[T]]) -> Iterator[T]:
        """What any part of a call's chain of producers gives. Raises EndlessLoop."""
        with reporting_loops(self._task, self.machine, number, number + 1):
            source = self.batch.producing(self.machine, self.programs, number, Observer())
            yield from producer(source)

    def first_binding(self, call: DrawCall, stage: Stage) -> int:
        return call.bindings + self.programs[call.program].first_binding(stage)

    def descriptor(self, handle: int) -> Descriptor | None:
        """The view or sampler that a shader knows by this handle."""
        return self._plan.session.descriptions.descriptor(handle)

    def resource_of(self, buffer: int) -> int | None:
        """The resource behind one of the machine's buffer handles."""
        return self._plan.session.resources.owner_of(buffer)


def sandboxes(
    plan: Plan, events: Iterable[int] | None, job: Job, writable: bool
) -> Iterator[Sandbox]:
    timeline = plan.session.timeline
    ranks = range(len(timeline.order)) if events is None else timeline.ranks_of(events)
    chosen = ranks if isinstance(ranks, range) else set(ranks)
    seen: set[Task] = set()
    index = 0
    while index < len(ranks):
        done = ranks[index]
        for task in plan.tasks(done, done + 1, job):
            if task not in seen and isinstance(task.work, Shading):
                seen.add(task)
                done = max(done, task.work.ranks[-1] - 1)
                for start, stop in _runs(bytes(map(chosen.__contains__, task.work.ranks))):
                    yield Sandbox(plan, task, start, stop, job, writable)
        index = bisect_left(ranks, done + 1)


def _runs(flags: bytes) -> Iterator[tuple[int, int]]:
    return (run.span() for run in re.finditer(b"\1+", flags))
