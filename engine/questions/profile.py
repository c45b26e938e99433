"""What a frame, a marker or an event costs."""

from dataclasses import field
from typing import Any

from engine.profile.experiments import Outcome, run_experiments
from engine.profile.gpu import Gpu, load_gpu
from engine.profile.profile import Profile, Scope, profile_of
from engine.profile.shaders import uncompiled
from engine.profile.summary import summary
from engine.questions.answer import Answer
from engine.questions.inputs import inputs_of
from engine.replay import Replay
from engine.replay.analysis.caveats import Caveats, merged
from engine.workspace.trees.events import EventTree
from hlsl.classes import dataclass
from hlsl.options import Stage


@dataclass(frozen=True, eq=False, kw_only=True)
class Cost(Answer):
    profile: Profile = field(repr=False)  # Of the whole frame.
    scope: Scope
    experiments: list[Outcome] | None
    instructions: bool  # Whether each shader's are wanted too.

    def facts(self) -> dict[str, Any]:
        return summary(self.profile, self.scope, self.experiments, instructions=self.instructions)


def profile(
    replay: Replay,
    scope: Scope = None,
    gpu: Gpu | str = "console",
    *,
    experiments: bool = False,
    instructions: bool = False,
) -> Cost:
    modelled = load_gpu(gpu) if isinstance(gpu, str) else gpu
    caveats = cost_caveats(replay, scope)
    found = profile_of(replay, modelled)
    return Cost(
        profile=found,
        scope=scope,
        experiments=list(run_experiments(replay, found, scope)) if experiments else None,
        instructions=instructions,
        caveats=merged(caveats, uncompiled(found, scope)),
    )


def cost_caveats(replay: Replay, scope: Scope) -> Caveats:
    if scope is None:
        return replay.frame_caveats()
    replay.bound(scope)  # It knows how to say that there is no such event.
    tree = EventTree(replay.capture)
    inside = tree.all[scope : tree.last_in(scope) + 1]
    work = [row.id for row in inside if row.is_work and row.queue == inside[0].queue]
    return replay.caveats_at(*work, needs=inputs_of(Stage.PIXEL))
