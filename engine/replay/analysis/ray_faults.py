"""What rays did, or were given, that a GPU leaves undefined or that is past one of our limits."""

from collections.abc import Iterator

from engine.capture.findings import Finding, Severity, Thread
from engine.pipeline.observer import Observer
from engine.pipeline.rays.dispatching import dispatch_rays
from engine.pipeline.rays.tables import MAX_CALLS, Fault
from engine.replay.job import Job
from engine.replay.planning.plan import Plan
from engine.replay.planning.rays.builds import Building, initial_recipe
from engine.replay.planning.rays.dispatches import Tracing
from engine.replay.planning.tasks import Task, Version
from engine.replay.running.runner import EndlessLoop, reporting_loops
from engine.replay.running.sandbox import Sandbox
from hlsl.classes import dataclass

_PAST = "a ray asks for record {0} of the %s table, which is past its end, so no shader runs"
_MESSAGES = {
    Fault.PAST_HIT_GROUPS: _PAST % "hit group",
    Fault.PAST_MISS_SHADERS: _PAST % "miss",
    Fault.PAST_CALLABLES: _PAST % "callable",
    Fault.UNKNOWN_IDENTIFIER: "a ray asks for record {0} of a shader table, whose identifier names "
    "no group of that kind in the pipeline, so no shader runs",
    Fault.RECURSION: "a ray is traced at depth {0}, which is deeper than the pipeline declares: "
    "raise its recursion depth",
    Fault.NESTING: "shaders call one another more than {0} deep, and deeper calls do nothing",
    Fault.CALLS: f"one wave traces or calls more than {MAX_CALLS:,} times, and the rest do nothing",
}


@dataclass(frozen=True)
class _InOrder(Observer):
    serial = True


def ray_faults(plan: Plan, task: Task, job: Job) -> list[Finding]:
    """The first of each kind. It runs the dispatch, unless a run is known to have had none."""
    if not isinstance(task.work, Tracing):
        return []
    known, key = plan.session.ray_faults, plan.key(Version(0, task), job).task
    if key not in known:
        try:
            is_clean = key in plan.session.faultless or not any(_run(plan, task, job, Observer()))
            known[key] = [] if is_clean else list(_run(plan, task, job, _InOrder()))
        except EndlessLoop:  # Whatever needs its results says so.
            known[key] = []
    return known[key]


def _run(plan: Plan, task: Task, job: Job, observer: Observer) -> Iterator[Finding]:
    sandbox, event = Sandbox(plan, task, 0, 1, job, writable=True), task.work.actions[0].event
    assert sandbox.launch
    with reporting_loops(task, sandbox.machine, 0, 1):
        faults = dispatch_rays(sandbox.machine, sandbox.launch, observer=observer)
    for kind, (seen, (x, y, z), number) in zip(Fault, faults.tolist(), strict=True):
        if seen:
            message, thread = _MESSAGES[kind].format(number), Thread((int(x), int(y), int(z)))
            yield Finding("ray-fault", Severity.ERROR, event, message, invocation=thread)


def stale_bottom(plan: Plan, top: Version, rank: int, job: Job) -> tuple[int, str] | None:
    """The event that changed a bottom level between its top level's build and this rank, and what
    comes of that. A GPU would go on to the new bytes, within the old bounds."""
    capture = plan.session.capture
    if top.owner not in capture.structures:
        return None
    built = top
    while built.task and isinstance(built.task.work, Building) and built.task.work.is_copy:
        [built] = plan.sources(built.task, job)
    made = built.task.work if built.task else initial_recipe(plan.session, built.owner)
    since = built.task.work.rank if built.task else -1
    for bottom in sorted(made.reads & capture.structures.keys() - {built.owner}) if made else ():
        if (last := plan.version(bottom, rank, job).task) and last.work.rank > since:
            changed, whole = map(capture.resource_name, (bottom, top.owner))
            reason = f"it changes {changed}, but rays meet that as it was when {whole} was built"
            return plan.session.timeline.order[last.work.rank], f"{reason}: build that again"
    return None
