"""How much of a draw, or of a dispatch of rays, survives each stage."""

from engine.capture.bound import dispatches_rays
from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation
from engine.debug.draws import why_nothing as explaining
from engine.debug.draws.explanation import Explanation, Survivors
from engine.debug.draws.why_no_hits import why_no_hits
from engine.profile.counting.counts import total
from engine.profile.counting.frame import CountedRun
from engine.questions.answer import Answer
from engine.replay import Replay
from engine.replay.analysis.caveats import Caveats, merged
from hlsl.classes import dataclass


@dataclass(frozen=True, eq=False, kw_only=True)
class Survival(Answer):
    event: int
    visible: bool
    verdict: str
    stages: list[Survivors]
    invocation: Invocation | None  # One that shows it in the debugger.

    @property
    def is_yes(self) -> bool:
        return self.visible


def why_nothing(replay: Replay, event: int) -> Survival:
    replay.bound(event)  # It knows how to say that there is no such event.
    is_rays = any(map(dispatches_rays, replay.capture.events[event].commands))
    found = (_of_rays if is_rays else explaining.why_nothing)(replay, event)
    return Survival(
        event=event,
        visible=found.visible,
        verdict=found.verdict,
        stages=found.stages,
        invocation=found.invocation,
        caveats=merged(replay.caveats_at(event), _of_what_may_hide_it(replay, event)),
    )


def _of_rays(replay: Replay, event: int) -> Explanation:
    try:
        replay.sandbox(event)
    except CaptureError as error:
        return explaining.not_run(replay, event, error)
    batches = (CountedRun(replay, sandbox).batch() for sandbox in replay.sandboxes([event]))
    return why_no_hits(replay, event, total(work.counts for each in batches for work in each.works))


def _of_what_may_hide_it(replay: Replay, event: int) -> Caveats:
    """A later draw to the same target can cover it."""
    targets = filter(None, replay.bound(event).targets.colors)
    drawn = [view.resource for view in targets if view.resource in replay.capture.resources]
    return merged(*map(replay.caveats, drawn[:1]))
