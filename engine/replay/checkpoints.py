"""Versions from within a batch of draws.

Going forward runs the draws since the nearest version that is kept, and leaves checkpoints on the
way. Going back from a later version redraws only the tiles that the draws in between touch.
"""

import time
from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from itertools import accumulate, islice

from engine.pipeline.rects import NOWHERE, area, bytes_within, whole_tiles
from engine.replay.evaluation import Evaluation
from engine.replay.job import Job
from engine.replay.plan import Plan
from engine.replay.steps import Memory, Runner, Step, Version
from engine.replay.store import Key
from engine.replay.work import Draws
from hlsl.ir.machine import Bytes

_STOPS = 16  # Places in a batch where a checkpoint may be left.
_SECONDS_APART = 0.03
_LOOK_BACK = 16  # Draws: about as many as a key that is held goes through in a second.
_DRAW_OVERHEAD = 300  # What a draw costs beyond its vertices, in vertices.

Arrays = dict[int, Bytes]


def evaluate(plan: Plan, version: Version, job: Job, *, browsing: bool = False) -> Bytes:
    """The array must not be written. `browsing` says that nearby draws will be wanted too."""
    owner, step, calls = version
    kept = plan.session.store.get(plan.key(version, job))
    if kept is not None:
        return kept
    if step is None or (calls == step.calls and not (browsing and calls > 1)):
        return Evaluation(plan, job).run([version])[version]
    return memory_at(plan, step, calls, job).current[owner]


def prepare(plan: Plan, rank: int, job: Job) -> None:
    """Works out memory just before an event. Also leaves checkpoints in any batch that ended a
    few draws earlier, since a plain replay keeps only its end."""
    earlier = (each for each in plan.session.timeline.actions_before(rank) if each.draws)
    if place := _call_at(plan, rank, job):
        memory_at(plan, *place, job)
    for action in islice(earlier, _LOOK_BACK):
        step, call = _call_at(plan, action.rank, job) or (None, 0)
        if step and call and call == step.calls - 1:
            kept = plan.session.store.calls_kept(plan.key(Version(0, step), job).step)
            if kept <= {step.calls}:
                memory_at(plan, step, call, job)


def _call_at(plan: Plan, rank: int, job: Job) -> tuple[Step, int] | None:
    steps = (step for step in plan.steps(rank, rank + 1, job) if rank in step.work.ranks)
    return next(((step, step.work.ranks.index(rank)) for step in steps), None)


def memory_at(plan: Plan, step: Step, calls: int, job: Job) -> Memory:
    """All that a step uses, after so many of its calls. The arrays must not be written."""
    return _Walk(plan, step, job).to(calls)


class _Walk:
    def __init__(self, plan: Plan, step: Step, job: Job) -> None:
        self._plan, self._step, self._job = plan, step, job
        self._session = plan.session
        self._key = plan.key(Version(0, step), job).step
        self._runner = Runner(plan.session, job)

    def to(self, calls: int) -> Memory:
        kept = sorted(self._session.store.calls_kept(self._key))
        start, outputs = self._first_kept(count for count in kept[::-1] if count <= calls)
        memory = self._with_inputs(outputs)
        if start == calls:
            return memory
        end, later = self._first_kept(count for count in kept if 0 < count - calls < calls - start)
        undone = self._back(memory, later, start, calls, end) if later else None
        return undone or self._forward(memory, start, calls)

    def _first_kept(self, counts: Iterable[int]) -> tuple[int, Arrays]:
        """The first at which the store has all that the step writes, or else the step's start."""
        writes = self._step.work.writes
        for count in counts:
            found = (
                (each, self._session.store.get(Key(self._key, count, each))) for each in writes
            )
            kept = {owner: array for owner, array in found if array is not None}
            if len(kept) == len(writes):
                return count, kept
        return 0, {}

    def _with_inputs(self, outputs: Arrays) -> Memory:
        snapshots = self._step.work.snapshots
        sources = self._plan.sources(self._step, self._job)
        wanted = [each for each in sources if each.owner not in outputs or each.owner in snapshots]
        found = Evaluation(self._plan, self._job).run(wanted)
        inputs = {version.owner: array for version, array in found.items()}
        return Memory(inputs | outputs, {owner: inputs[owner] for owner in snapshots})

    def _forward(self, memory: Memory, start: int, calls: int) -> Memory:
        step, seconds, is_shared = self._step, 0.0, True
        for stop in [*(stop for stop in _stops(step) if start < stop < calls), calls]:
            self._job.report("Replaying", start, calls)
            memory = memory.writable(step, self._session) if is_shared else memory
            started = time.perf_counter()
            self._runner.run(step, memory, start, stop)
            seconds += time.perf_counter() - started
            start, is_shared = stop, stop == step.calls or seconds >= _SECONDS_APART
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
        step, session = self._step, self._session
        assert isinstance(step.work, Draws)
        framebuffer = step.work.framebuffer
        touched = self._runner.draw(step, early, calls, end, region=NOWHERE)
        region = whole_tiles(touched, framebuffer)
        if 2 * area(region) > framebuffer.width * framebuffer.height:
            return None
        memory = Memory(early.current | later, early.snapshots).writable(step, session)
        for surface in framebuffer.surfaces:
            if (owner := session.resources.owner_of(surface.buffer)) in later:
                part = partial(bytes_within, region, framebuffer, surface)
                part(memory.current[owner])[...] = part(early.current[owner])
        self._runner.draw(step, memory, start, calls, region)
        session.store.put_passing(self._results(memory, calls))
        return memory

    def _results(self, memory: Memory, calls: int) -> dict[Key, Bytes]:
        writes = self._step.work.writes
        return {Key(self._key, calls, owner): memory.current[owner] for owner in writes}


def _stops(step: Step) -> list[int]:
    """Counts of calls that share out a batch's vertices about evenly."""
    if not isinstance(step.work, Draws):
        return []
    draws = (call.arguments for call in step.work.calls)
    costs = list(accumulate(draw.count * draw.instances + _DRAW_OVERHEAD for draw in draws))
    return sorted({bisect_left(costs, costs[-1] * n // _STOPS) + 1 for n in range(1, _STOPS)})
