"""Tasks, and the versions of resources that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import NamedTuple

from engine.pipeline.footprints import Footprints
from engine.pipeline.inputs import Program, ShaderCode
from engine.pipeline.texture.transfer import PlaneFill
from engine.replay.planning.work import Draws, Transfer, Work
from engine.replay.shaders.catalog import ShaderInfo
from hlsl.classes import dataclass

# Sorts tasks, and points between them: a rank, then a segment's number, then a task's.
Place = tuple[int, ...]


@dataclass(eq=False)
class Task:
    """Some work, with its code."""

    place: Place
    work: Work
    shaders: Mapping[int, ShaderInfo]
    sources: "list[Version] | None" = None  # These two are worked out on demand, by the plan.
    key: bytes = b""
    footprints: Footprints = field(default_factory=Footprints)  # Of its draws, as they replay.

    @property
    def calls(self) -> int:
        return len(self.work.actions)

    @cached_property
    def codes(self) -> dict[int, ShaderCode]:
        return {number: each.code for number, each in self.shaders.items()}

    @cached_property
    def programs(self) -> dict[int, Program]:
        uses = self.work.pipelines if isinstance(self.work, Draws) else {}
        return {
            number: Program(
                pipeline,
                {stage: self.shaders[shader].code for stage, shader in pipeline.shaders.items()},
                late_depth,
            )
            for number, (pipeline, late_depth) in uses.items()
        }


class Version(NamedTuple):
    """An owner's contents after some calls of a task, or without one at the start of the frame."""

    owner: int
    task: Task | None = None
    calls: int = 0

    @property
    def fills(self) -> Sequence[PlaneFill]:
        """Of the clear that makes it, if that sets every byte."""
        return self.task.work.fills if self.task and isinstance(self.task.work, Transfer) else ()
