"""The first invocation of a draw or dispatch for which a condition holds at one line."""

from engine.capture.findings import Invocation
from engine.debug.draws.paint_and_find import find_first
from engine.questions.answer import Answer
from engine.questions.inputs import inputs_of
from engine.replay import Replay
from engine.workspace.edits.editing import find_source
from hlsl.classes import dataclass
from hlsl.options import Stage


@dataclass(frozen=True, eq=False, kw_only=True)
class Match(Answer):
    event: int
    invocation: Invocation | None  # None if it holds nowhere.
    matches: int
    file: str
    line: int  # Where a breakpoint with the same condition stops.

    @property
    def is_yes(self) -> bool:
        return self.invocation is not None


def find(
    replay: Replay, event: int, file: str, line: int, condition: str, *, stage: Stage | None = None
) -> Match:
    path = find_source(replay, file)
    first = find_first(replay, event, path, line, condition, stage=stage)
    invocation, matches, path, line = first or (None, 0, path, line)
    searched = invocation.stage if invocation else stage or Stage.PIXEL
    caveats = replay.caveats_at(event, needs=inputs_of(searched))
    return Match(
        event=event, invocation=invocation, matches=matches, file=path, line=line, caveats=caveats
    )
