"""A draw's vertices before and after its vertex shader, or after a later stage."""

from dataclasses import field
from typing import Any

from numpy.typing import NDArray

from engine.debug.draws.mesh import Mesh
from engine.debug.draws.produced_mesh import mesh_after
from engine.questions.answer import Answer
from engine.questions.inputs import inputs_of
from engine.replay import Replay
from hlsl.classes import dataclass
from hlsl.options import Stage


@dataclass(frozen=True, eq=False, kw_only=True)
class Vertices(Answer):
    """Arrays have a row for each place in the draw."""

    event: int
    instance: int
    mesh: Mesh = field(repr=False)

    @property
    def indices(self) -> NDArray[Any]:
        return self.mesh.indices

    @property
    def shaded(self) -> NDArray[Any]:
        return self.mesh.shaded

    @property
    def inputs(self) -> dict[str, NDArray[Any]]:
        return self.mesh.inputs

    @property
    def outputs(self) -> dict[str, NDArray[Any]]:
        return self.mesh.outputs


def vertices(replay: Replay, event: int, instance: int = 0, stage: Stage | None = None) -> Vertices:
    """By default, after the vertex or mesh shader."""
    found = mesh_after(replay, event, stage, instance)
    caveats = replay.caveats_at(event, needs=inputs_of(stage or Stage.VERTEX))
    return Vertices(event=event, instance=instance, mesh=found, caveats=caveats)
