"""The trace of a pixel, a vertex or a thread."""

from dataclasses import field
from typing import Any

from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation, Pixel
from engine.capture.model import EventKind
from engine.capture.resources import TextureView
from engine.debug.draws import locate
from engine.debug.errors import DebugError
from engine.debug.stepping.trace import Trace
from engine.questions.answer import Answer, describe_caveats
from engine.questions.inputs import inputs_of
from engine.replay import Replay
from engine.replay.analysis.caveats import Caveats, Incomplete, merged
from hlsl.classes import dataclass
from hlsl.options import Stage


@dataclass(frozen=True, eq=False, kw_only=True)
class Traced(Answer):
    trace: Trace = field(repr=False)

    def facts(self) -> dict[str, Any]:
        return self.trace.as_json()


def trace(
    replay: Replay,
    invocation: Invocation,
    event: int | None = None,
    *,
    target: int | TextureView | None = None,
    mip: int = 0,
    ahead: bool = False,
) -> Traced:
    """See `locate.trace` for which is chosen. If it is chosen by what last wrote a pixel, a
    skipped event may be the one that truly did."""

    def of_choice() -> Caveats:
        if event is not None and replay.capture.events[event].kind is EventKind.DRAW:
            return replay.caveats_at(event, needs=inputs_of(Stage.PIXEL))
        if isinstance(invocation, Pixel):
            resource = target.resource if isinstance(target, TextureView) else target
            return replay.caveats(resource, event)
        return replay.frame_caveats()

    try:
        found = locate.trace(replay, invocation, event, target=target, mip=mip, ahead=ahead)
    except DebugError as error:
        raise explained(error, of_choice()) from None
    chosen = of_choice() if isinstance(invocation, Pixel) else ()
    return Traced(trace=found, caveats=merged(chosen, caveats_of(found)))


def caveats_of(trace: Trace) -> Caveats:
    return trace.subject.replay.caveats_at(trace.event, needs=inputs_of(trace.stage))


def explained(error: DebugError, caveats: Caveats) -> CaptureError:
    """There is nothing to debug, which may only be for what the replay lacks."""
    if not caveats:
        return error
    return Incomplete(f"{error}, but that depends on {describe_caveats(caveats)}", caveats)
