"""Versions from within a pass. Checkpoints on the way to one make its neighbours quick to reach."""

import time
from bisect import bisect_left
from itertools import accumulate

from engine.pipeline.pages import copy_of
from engine.replay.evaluation import Evaluation
from engine.replay.job import Job
from engine.replay.plan import Plan
from engine.replay.steps import Memory, Runner, Step, Version
from engine.replay.store import Key
from engine.replay.work import Draws
from hlsl.ir.machine import Bytes

_STOPS = 16  # Places in a batch where a checkpoint may be left.
_SECONDS_APART = 0.03
_NEAR_START = 2  # Calls.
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
    """Works out memory just before an event. Near the start of a batch, also leaves checkpoints in
    the batch of the draw before, since a plain replay keeps only its end."""
    place = _call_at(plan, rank, job)
    if place is None:
        return
    step, calls = place
    memory_at(plan, step, calls, job)
    earlier = reversed(plan.session.timeline.actions_between(0, step.work.rank))
    previous = next((each for each in earlier if each.draws), None) if calls < _NEAR_START else None
    if previous and (place := _call_at(plan, previous.rank, job)) and place[1]:
        memory_at(plan, *place, job)


def _call_at(plan: Plan, rank: int, job: Job) -> tuple[Step, int] | None:
    steps = (step for step in plan.steps(rank, rank + 1, job) if rank in step.work.ranks)
    return next(((step, step.work.ranks.index(rank)) for step in steps), None)


def memory_at(plan: Plan, step: Step, calls: int, job: Job) -> Memory:
    """All that a step uses, after so many of its calls. The arrays must not be written."""
    work, store = step.work, plan.session.store

    def keys(count: int) -> dict[int, Key]:
        return {owner: plan.key(Version(owner, step, count), job) for owner in work.writes}

    start, outputs = _nearest(plan, step, calls, job)
    wanted = [
        version
        for version in plan.sources(step, job)
        if version.owner not in outputs or version.owner in work.snapshots
    ]
    inputs = {version.owner: array for version, array in Evaluation(plan, job).run(wanted).items()}
    memory = Memory(inputs | outputs, {owner: inputs[owner] for owner in work.snapshots})
    if start == calls:
        return memory
    runner, stops = Runner(plan.session, job), _stops(step)
    # Coming from a draw that was only passed through, the last checkpoint may be far behind.
    seconds = 0.0 if start == 0 or start in stops else _SECONDS_APART
    memory = writable_copy(memory, step)
    for stop in [*(stop for stop in stops if start < stop < calls), calls]:
        job.report("Replaying", start, calls)
        started = time.perf_counter()
        runner.run(step, memory, start, stop)
        seconds += time.perf_counter() - started
        start, results = stop, {key: memory.current[owner] for owner, key in keys(stop).items()}
        if stop == step.calls or (stop in stops and seconds >= _SECONDS_APART):
            for key, array in results.items():
                store.put(key, array)
            seconds = 0.0
            memory = memory if stop == calls else writable_copy(memory, step)
        elif stop == calls:
            store.put_passing(results)
    return memory


def writable_copy(memory: Memory, step: Step) -> Memory:
    copies = {owner: copy_of(memory.current[owner]) for owner in step.work.writes}
    return Memory(memory.current | copies, memory.snapshots)


def _nearest(plan: Plan, step: Step, calls: int, job: Job) -> tuple[int, Arrays]:
    """The latest point, up to this one, of which the store has all that the step writes."""
    writes, store = step.work.writes, plan.session.store
    key = plan.key(Version(0, step), job).step
    for count in sorted((n for n in store.calls_kept(key) if 0 < n <= calls), reverse=True):
        found = {owner: store.get(Key(key, count, owner)) for owner in writes}
        kept = {owner: array for owner, array in found.items() if array is not None}
        if len(kept) == len(writes):
            return count, kept
    return 0, {}


def _stops(step: Step) -> list[int]:
    """Counts of calls that share out a batch's vertices about evenly."""
    if not isinstance(step.work, Draws):
        return []
    draws = (call.arguments for call in step.work.calls)
    costs = list(accumulate(draw.count * draw.instances + _DRAW_OVERHEAD for draw in draws))
    return sorted({bisect_left(costs, costs[-1] * n // _STOPS) + 1 for n in range(1, _STOPS)})
