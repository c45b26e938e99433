"""Which event made a pixel."""

from engine.capture.resources import TextureView
from engine.debug.draws.pixel_history import horizon_of, latest_writes
from engine.debug.errors import DebugError
from engine.debug.inspect.texels import place_in
from engine.questions.answer import Answer
from engine.questions.trace import explained
from engine.replay import Replay
from hlsl.classes import dataclass


@dataclass(frozen=True, eq=False, kw_only=True)
class Picked(Answer):
    event: int


def pick(replay: Replay, view: TextureView, x: int, y: int, event: int, sample: int = 0) -> Picked:
    """The last to write it, up to this event. A copy gives way to whatever made its source."""
    caveats, found = replay.caveats(view.resource, event), None
    place, horizon = place_in(view, x, y, sample), horizon_of(replay, view, event)
    while writes := latest_writes(replay, place, horizon):
        found = writes[-1]
        if not found.copied_from:
            break
        place, horizon = found.copied_from, replay.session.timeline.rank(found.event)
    if found is None:
        name = replay.capture.resource_name(view.resource)
        raise explained(DebugError(f"nothing has written {x},{y} of {name} by now"), caveats)
    return Picked(event=found.event, caveats=caveats)
