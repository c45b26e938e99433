"""Versions from within a batch of draws.

Going forward runs the draws since the nearest version that is kept, and leaves checkpoints on the
way. Going back from a later version redraws only the part that the draws in between touch.
"""

import time
from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from itertools import accumulate, islice

from engine.pipeline.rects import NOWHERE, area, bytes_within, whole_waves
from engine.replay.events.timeline import Action
from engine.replay.job import Job
from engine.replay.memory.store import Key
from engine.replay.planning.plan import Plan
from engine.replay.planning.tasks import Task, Version
from engine.replay.planning.work import Draws
from engine.replay.running.evaluation import Evaluation
from engine.replay.running.runner import Memory, Runner
from hlsl.ir.machine import Bytes

_STOPS = 16  # Places in a batch where a checkpoint may be left.
_SECONDS_APART = 0.03
_LOOK_BACK = 16  # Draws: about as many as a key that is held goes through in a second.
_DRAW_OVERHEAD = 300  # What a draw costs beyond its vertices, in vertices.

Arrays = dict[int, Bytes]
_Call = tuple[Task, int]  # With how many of the task's come before it.


def evaluate(plan: Plan, version: Version, job: Job, *, browsing: bool = False) -> Bytes:
    """The array must not be written. `browsing` says that nearby draws will be wanted too."""
    owner, task, calls = version
    kept = plan.session.store.get(plan.key(version, job))
    if kept is not None:
        return kept
    if task is None or (calls == task.calls and not (browsing and calls > 1)):
        return Evaluation(plan, job).run([version])[version]
    return memory_at(plan, task, calls, job).current[owner]


def prepare(plan: Plan, rank: int, job: Job) -> None:
    """Works out what is likely to be wanted after an event: memory just before it, the results of
    the draws on either side if they are in other batches, and checkpoints in the last batch before
    it, of which a plain replay keeps only the end."""
    timeline, own = plan.session.timeline, _call_at(plan, rank, job)
    if own:
        memory_at(plan, *own, job)
    earlier = _other_draws(plan, timeline.actions_before(rank), own, _LOOK_BACK, job)
    later = _other_draws(plan, timeline.actions_after(rank), own, 1, job)
    for task, call in (*earlier[:1], *later):
        memory_at(plan, task, call + 1, job)
    if place := next(((task, call) for task, call in earlier if call), None):
        task = place[0]
        if plan.session.store.calls_kept(plan.key(Version(0, task), job).task) <= {task.calls}:
            memory_at(plan, *place, job)


def _other_draws(
    plan: Plan, actions: Iterable[Action], own: _Call | None, count: int, job: Job
) -> list[_Call]:
    """Of so many draws among the actions, those that run in another batch than `own`."""
    draws = islice((action for action in actions if action.draws), count)
    calls = (_call_at(plan, action.rank, job) for action in draws)
    return [call for call in calls if call and not (own and call[0] is own[0])]


def _call_at(plan: Plan, rank: int, job: Job) -> _Call | None:
    tasks = (task for task in plan.tasks(rank, rank + 1, job) if rank in task.work.ranks)
    return next(((task, task.work.ranks.index(rank)) for task in tasks), None)


def memory_at(plan: Plan, task: Task, calls: int, job: Job) -> Memory:
    """All that a task uses, after so many of its calls. The arrays must not be written."""
    return _Walk(plan, task, job).to(calls)


def checkpoint_before(plan: Plan, task: Task, calls: int, job: Job) -> tuple[int, Arrays]:
    """The most calls, up to so many, after which the store has the task's outputs; and those."""
    if not task.key and not task.shaders.keys().isdisjoint(plan.shaders.touched()):
        return 0, {}  # There is unlikely to be any, and the key would wait for native code.
    return _Walk(plan, task, job).last_kept(calls)


class _Walk:
    def __init__(self, plan: Plan, task: Task, job: Job) -> None:
        self._plan, self._task, self._job = plan, task, job
        self._session = plan.session
        self._runner = Runner(plan.session, job)

    @property
    def _key(self) -> bytes:
        """It takes the task's native code, which memory before the first call does not need."""
        return self._plan.key(Version(0, self._task), self._job).task

    @property
    def _kept(self) -> list[int]:
        return sorted(self._session.store.calls_kept(self._key))

    def last_kept(self, calls: int) -> tuple[int, Arrays]:
        return self._first_kept(count for count in self._kept[::-1] if count <= calls)

    def to(self, calls: int) -> Memory:
        start, outputs = self.last_kept(calls) if calls else (0, {})
        memory = self._with_inputs(outputs)
        if start == calls:
            return memory
        end, later = self._first_kept(n for n in self._kept if 0 < n - calls < calls - start)
        undone = self._back(memory, later, start, calls, end) if later else None
        return undone or self._forward(memory, start, calls)

    def _first_kept(self, counts: Iterable[int]) -> tuple[int, Arrays]:
        """The first at which the store has all that the task writes, or else the task's start."""
        writes = self._task.work.writes
        for count in counts:
            found = (
                (each, self._session.store.get(Key(self._key, count, each))) for each in writes
            )
            kept = {owner: array for owner, array in found if array is not None}
            if len(kept) == len(writes):
                return count, kept
        return 0, {}

    def _with_inputs(self, outputs: Arrays) -> Memory:
        snapshots = self._task.work.snapshots
        sources = self._plan.sources(self._task, self._job)
        wanted = [each for each in sources if each.owner not in outputs or each.owner in snapshots]
        found = Evaluation(self._plan, self._job).run(wanted)
        inputs = {version.owner: array for version, array in found.items()}
        return Memory(inputs | outputs, {owner: inputs[owner] for owner in snapshots})

    def _forward(self, memory: Memory, start: int, calls: int) -> Memory:
        task, seconds, is_shared = self._task, 0.0, True
        for stop in [*(stop for stop in _stops(task) if start < stop < calls), calls]:
            self._job.report("Replaying", start, calls)
            memory = memory.writable(task, self._session) if is_shared else memory
            started = time.perf_counter()
            self._runner.run(task, memory, start, stop)
            seconds += time.perf_counter() - started
            start, is_shared = stop, stop == task.calls or seconds >= _SECONDS_APART
            if is_shared:
                seconds = 0.0
                for key, array in self._results(memory, stop).items():
                    self._session.store.put(key, array)
        if not is_shared:
            self._session.store.put_passing(self._results(memory, calls))
        return memory

    def _back(
        self, early: Memory, later: Arrays, start: int, calls: int, end: int
    ) -> Memory | None:
        """`early` is after `start` calls, and `later` after `end`. Gives None if most would have
        to be drawn again, since it then pays to leave checkpoints."""
        task, session = self._task, self._session
        assert isinstance(task.work, Draws)
        framebuffer = task.work.framebuffer
        touched = self._runner.draw(task, early, calls, end, region=NOWHERE)
        region = whole_waves(touched, framebuffer)
        if 2 * area(region) > framebuffer.width * framebuffer.height:
            return None
        memory = Memory(early.current | later, early.snapshots).writable(task, session)
        for surface in framebuffer.surfaces:
            if (owner := session.resources.owner_of(surface.buffer)) in later:
                part = partial(bytes_within, region, framebuffer, surface)
                part(memory.current[owner])[...] = part(early.current[owner])
        self._runner.draw(task, memory, start, calls, region)
        session.store.put_passing(self._results(memory, calls))
        return memory

    def _results(self, memory: Memory, calls: int) -> dict[Key, Bytes]:
        writes = self._task.work.writes
        return {Key(self._key, calls, owner): memory.current[owner] for owner in writes}


def _stops(task: Task) -> list[int]:
    """Counts of calls that share out a batch's vertices about evenly."""
    if not isinstance(task.work, Draws):
        return []
    draws = (call.arguments for call in task.work.calls)
    costs = list(accumulate(draw.count * draw.instances + _DRAW_OVERHEAD for draw in draws))
    return sorted({bisect_left(costs, costs[-1] * n // _STOPS) + 1 for n in range(1, _STOPS)})
