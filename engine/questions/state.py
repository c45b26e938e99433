"""What is bound at an event, and how that differs at another."""

from typing import Any

from engine.questions.answer import Answer
from engine.questions.inputs import inputs_of
from engine.replay import Replay
from engine.replay.analysis.caveats import Caveats, merged
from engine.replay.analysis.state import How
from engine.workspace.nodes import Change, Node, differences
from engine.workspace.trees.bindings import lists_used
from engine.workspace.trees.state import state_tree
from hlsl.classes import dataclass
from hlsl.options import Stage


@dataclass(frozen=True, eq=False, kw_only=True)
class State(Answer):
    event: int
    tree: Node

    def facts(self) -> dict[str, Any]:
        return {"event": self.event, **self.tree.to_json()}


@dataclass(frozen=True, eq=False, kw_only=True)
class StateDiff(Answer):
    events: tuple[int, int]
    differences: list[Change]

    @property
    def is_yes(self) -> bool:
        return not self.differences

    def facts(self) -> dict[str, Any]:
        return {"events": self.events, "differences": [d._asdict() for d in self.differences]}


def state(replay: Replay, event: int) -> State:
    return State(event=event, tree=state_tree(replay, event), caveats=_caveats(replay, event))


def state_diff(replay: Replay, first: int, second: int) -> StateDiff:
    found = differences(state_tree(replay, first), state_tree(replay, second))
    caveats = _caveats(replay, first, second)
    return StateDiff(events=(first, second), differences=found, caveats=caveats)


def _caveats(replay: Replay, *events: int) -> Caveats:
    """The only contents that state shows are constants, predicates and the results of queries.
    But which descriptors a shader uses may follow from anything that it reads."""
    stages = (stage for event in events for stage in replay.state(event).stages)
    runs = any(lists_used(bound.binding) for stage in stages for bound in stage.bindings)
    needs = (
        inputs_of(Stage.PIXEL) if runs else lambda use: use.how in (How.CONSTANTS, How.PREDICATE)
    )
    shown = replay.caveats_at(*events, needs=needs)
    return merged(shown, *map(replay.query_caveats, events))
