"""What the user has chosen to profile, and on which GPU."""

from dataclasses import field

from engine.profile.gpu import Gpu, load_gpu
from engine.profile.profile import Profile, Scope
from engine.questions.profile import profile
from engine.workspace.workspace import Workspace
from hlsl.classes import dataclass
from tui.interface.tool import Query


@dataclass
class Choices:
    gpu: Gpu = field(default_factory=load_gpu)
    scope: Scope = None


def _first_choices(_: Workspace) -> Choices:
    return Choices()


def choices_for(workspace: Workspace) -> Choices:
    return workspace.kept(_first_choices)


def profile_for(query: Query) -> Profile:
    return profile(query.replay, None, choices_for(query.workspace).gpu).profile


def scope_for(query: Query) -> tuple[Scope, str]:
    """With its name."""
    scope = choices_for(query.workspace).scope
    return scope, "the frame" if scope is None else f"{scope} {query.name_of(scope)}"
