"""A quick look at what an edited draw makes: only the waves that a small picture can show."""

from engine.capture.commands import Rect
from engine.replay.job import Job
from engine.replay.planning.plan import Plan
from engine.replay.planning.tasks import Version
from engine.replay.planning.work import Draws
from engine.replay.running.runner import reporting_loops
from engine.replay.running.sandbox import Sandbox
from hlsl.ir.machine import Bytes

_WIDEST_WAVE = 8


def spacing_for(pixels_a_dot: float) -> int:
    """The power of two at whose multiples to shade, or 1 where most would be shaded anyway."""
    if pixels_a_dot < 2:
        return 1
    return max(1 << int(pixels_a_dot).bit_length() - 1, _WIDEST_WAVE)


def sparsely_drawn(
    plan: Plan, version: Version, region: Rect, spacing: int, job: Job
) -> Bytes | None:
    """The version's bytes, which are right only at those pixels of the region whose x and y are
    multiples of the spacing. None unless a batch of edited draws makes it, and has yet to."""
    owner, task, calls = version
    if not (task and isinstance(task.work, Draws)):
        return None
    session, work = plan.session, task.work
    if (
        session.store.get(plan.key(version, job)) is not None
        or task.shaders.keys().isdisjoint(plan.shaders.touched())
        # Then one pixel may depend on all the others.
        or any(shader.code.reflection.writes_memory for shader in task.shaders.values())
    ):
        return None
    targets = {session.resources.owner_of(each.buffer) for each in work.framebuffer.surfaces}
    if owner not in targets:
        return None
    machine = Sandbox(plan, task, 0, calls, job, writable=True).machine
    with reporting_loops(task, machine, 0, calls):
        batch, footprints = work.batch.spaced(spacing), task.footprints.spaced(spacing)
        batch.run(machine, task.programs, 0, calls, region=region, footprints=footprints)
    return machine.buffers[session.resources.handle(owner, writing=True)]
