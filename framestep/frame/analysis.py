"""Questions about a pixel, a draw, a whole frame or two frames."""

from __future__ import annotations

import os
from operator import index
from typing import TYPE_CHECKING, Any

from engine.capture.findings import Finding
from engine.debug.origins import BUDGET
from framestep.arguments import StrPath
from framestep.frame.base import (
    FrameBase,
    ResourceName,
    marked,
    name_of,
    optional_name,
    stage_called,
)
from framestep.results import Modification
from hlsl.options import Stage

if TYPE_CHECKING:
    from engine.questions.diff import Diff
    from engine.questions.explain import Explanation
    from engine.questions.find import Match
    from engine.questions.looks import ValueRange
    from engine.questions.paint import Painting
    from engine.questions.passes import Passes
    from engine.questions.unset_inputs import UnsetInputs
    from engine.questions.usage import ResourceUsage
    from engine.questions.visualize import Visualization
    from engine.questions.why_nothing import Survival


class Analysis(FrameBase):
    def explain(
        self,
        pixel: tuple[int, int],
        event: int | None = None,
        resource: ResourceName | None = None,
        *,
        channel: str | int = "",
        depth: int | None = None,
        budget: int = BUDGET,
        against: tuple[int, int] | None = None,
        mip: int = 0,
        slice: int = 0,
        sample: int = 0,
    ) -> Explanation:
        """What a pixel was made from, across statements, stages and passes. With `against`, also
        where it parts from that pixel."""
        from engine.questions.explain import explain

        found = explain(
            self._replay,
            *pixel,
            self._target(resource),
            event,
            channels=str(channel),
            depth=depth,
            budget=budget,
            against=against,
            mip=mip,
            slice=slice,
            sample=sample,
        )
        return marked(found)

    def pixel_history(
        self,
        x: int,
        y: int,
        event: int | None = None,
        resource: ResourceName | None = None,
        *,
        mip: int = 0,
        slice: int = 0,
        sample: int = 0,
        format: str | None = None,
    ) -> list[Modification]:
        """Every event and fragment that touched the pixel, in order."""
        from engine.questions.history import history

        where = index(x), index(y), self._target(resource), event
        found = history(self._replay, *where, mip=mip, slice=slice, sample=sample, format=format)
        return [
            Modification(
                entry.event,
                entry.fate.value,
                entry.before,
                entry.after,
                entry.kind,
                entry.outputs,
                getattr(entry.invocation, "primitive", None),
                getattr(entry.invocation, "instance", None),
            )
            for entry in marked(found).history
        ]

    def why_nothing(self, event: int) -> Survival:
        """How much of a draw survives each stage."""
        from engine.questions.why_nothing import why_nothing

        return marked(why_nothing(self._replay, index(event)))

    def visualize(
        self,
        event: int,
        show: str,
        resource: ResourceName | None = None,
        *,
        format: str | None = None,
        channels: str = "rgb",
        range: ValueRange = None,
        layer: int = 0,
        alone: bool = False,
    ) -> Visualization:
        """What a draw did at each pixel. `show` is as in "overdraw" or "depth-test"."""
        from engine.questions.visualize import visualize

        what = self._replay, index(event), show, optional_name(resource)
        return marked(
            visualize(*what, format=format, channels=channels, span=range, layer=layer, alone=alone)
        )

    def paint(
        self,
        event: int,
        file: StrPath,
        line: int,
        expression: str,
        *,
        hit: int = 0,
        layer: int = 0,
        stage: Stage | str | None = None,
    ) -> Painting:
        """An HLSL expression's value at a line, over a whole draw or dispatch."""
        from engine.questions.paint import paint

        where = self._replay, index(event), os.fspath(file), line
        return marked(paint(*where, expression, hit=hit, layer=layer, stage=stage_called(stage)))

    def find(
        self,
        event: int,
        file: StrPath,
        line: int,
        condition: str,
        *,
        stage: Stage | str | None = None,
    ) -> Match:
        """The first invocation for which an HLSL condition holds at a line."""
        from engine.questions.find import find

        where = self._replay, index(event), os.fspath(file), line
        return marked(find(*where, condition, stage=stage_called(stage)))

    def passes(self) -> Passes:
        """The frame's work as passes, with what each reads and writes."""
        from engine.questions.passes import passes

        return marked(passes(self._replay))

    def usage(self, resource: ResourceName) -> ResourceUsage:
        """Every event that reads or writes it."""
        from engine.questions.usage import usage

        return marked(usage(self._replay, name_of(resource)))

    def findings(self) -> list[Finding]:
        """What `framestep check` lists."""
        from engine.questions.findings import findings

        return marked(findings(self._replay)).findings

    def unset_inputs(self) -> UnsetInputs:
        """Why a shader file's image is black, with values that were seen to cure it."""
        from engine.questions.unset_inputs import unset_inputs

        return marked(unset_inputs(self._document, self._replay))

    def profile(
        self,
        event: int | None = None,
        *,
        gpu: StrPath = "console",
        experiments: bool = False,
        instructions: bool = False,
    ) -> dict[str, Any]:
        """Counted and modelled figures for the frame, or for one event or marker, as
        `framestep profile --json` gives them. `gpu` is console, desktop or a TOML file."""
        from engine.questions.profile import profile

        scope, name = None if event is None else index(event), os.fspath(gpu)
        found = profile(
            self._replay, scope, name, experiments=experiments, instructions=instructions
        )
        return marked(found).as_json()

    def profile_frames(self, *others: FrameBase, gpu: StrPath = "console") -> dict[str, Any]:
        """This frame beside others: CPU time by thread, counts, and any spike."""
        from engine.questions.frames import profile_frames

        replays = ((each._document.name, each._replay) for each in (self, *others))
        return marked(profile_frames(replays, os.fspath(gpu))).as_json()

    def diff(
        self,
        other: FrameBase | None = None,
        *,
        tolerance: float = 0,
        event: int | None = None,
        resource: ResourceName | None = None,
        format: str | None = None,
        pixel: tuple[int, int] | None = None,
        gpu: StrPath | None = None,
    ) -> Diff:
        """From this frame to another, or else from its original to it. A `gpu` adds the costs."""
        from engine.questions.diff import diff

        first, second = (self.original, self) if other is None else (self, other)
        found = diff(
            first._replay,
            second._replay,
            tolerance=tolerance,
            event=event,
            resource=optional_name(resource),
            format=format,
            pixel=pixel,
            gpu=None if gpu is None else os.fspath(gpu),
        )
        return marked(found)
