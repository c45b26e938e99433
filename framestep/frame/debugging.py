"""Traces of one invocation."""

from __future__ import annotations

from collections.abc import Iterable
from operator import index
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.capture.findings import Pixel, PrimitiveInvocation, Thread, Vertex
from engine.debug.stepping.breakpoints import Breakpoint
from engine.workspace.edits import editing
from framestep.frame.base import (
    FrameBase,
    ResourceName,
    marked,
    stage_called,
)
from framestep.results import Step, Trace
from hlsl.options import Stage

if TYPE_CHECKING:
    from engine.questions.trace import Traced


class Debugging(FrameBase):
    def debug_pixel(
        self,
        x: int,
        y: int,
        event: int | None = None,
        *,
        instance: int | None = None,
        primitive: int | None = None,
        sample: int | None = None,
        resource: ResourceName | None = None,
        mip: int = 0,
        slice: int | None = None,
        call: int | None = None,
        breakpoints: Iterable[Breakpoint] = (),
        watches: Iterable[str] = (),
    ) -> Trace:
        """By default, of the last fragment that wrote the pixel. With `breakpoints`, the steps are
        only those at which they stop."""
        from engine.questions.trace import trace

        pixel = Pixel(index(x), index(y), instance, primitive, sample, slice, call)
        traced = trace(self._replay, pixel, event, target=self._target(resource), mip=mip)
        return self._run(traced, breakpoints, watches)

    def debug_vertex(
        self,
        vertex: int,
        event: int | None = None,
        *,
        instance: int = 0,
        breakpoints: Iterable[Breakpoint] = (),
        watches: Iterable[str] = (),
    ) -> Trace:
        """`vertex` is its place in the draw, which by default is the last."""
        from engine.questions.trace import trace

        return self._run(
            trace(self._replay, Vertex(index(vertex), instance), event), breakpoints, watches
        )

    def debug_primitive(
        self,
        stage: str,
        primitive: int,
        event: int | None = None,
        *,
        part: int = 0,
        instance: int = 0,
        call: int = 0,
        breakpoints: Iterable[Breakpoint] = (),
        watches: Iterable[str] = (),
    ) -> Trace:
        """A hull, domain or geometry shader. `part` is a domain point, or a geometry instance."""
        from engine.questions.trace import trace

        chosen = stage_called(stage) or Stage.GEOMETRY
        invocation = PrimitiveInvocation(chosen, index(primitive), part, instance, call)
        return self._run(trace(self._replay, invocation, event), breakpoints, watches)

    def debug_thread(
        self,
        x: int,
        y: int = 0,
        z: int = 0,
        event: int | None = None,
        *,
        call: int = 0,
        stage: str = "compute",
        parent: int | None = None,
        breakpoints: Iterable[Breakpoint] = (),
        watches: Iterable[str] = (),
    ) -> Trace:
        """By SV_DispatchThreadID, and by default in the last dispatch. `call` is which
        dispatch of an indirect call. `stage` may be "amplification" or "mesh", and `parent` the
        amplification group that launched the thread. Rays go by DispatchRaysIndex(), and a `stage`
        such as "closesthit" gives the first shader of that stage that the thread leads to."""
        from engine.questions.trace import trace

        chosen = stage_called(stage) or Stage.COMPUTE
        thread = Thread((index(x), index(y), index(z)), call, chosen, parent)
        return self._run(trace(self._replay, thread, event), breakpoints, watches)

    def _run(
        self, traced: Traced, breakpoints: Iterable[Breakpoint], watches: Iterable[str]
    ) -> Trace:
        from engine.questions.debug_session import DebugSession
        from engine.questions.stops import stops, values_of

        placed = [replace(b, file=editing.find_source(self._replay, b.file)) for b in breakpoints]
        answer = marked(stops(DebugSession(traced, placed, watches)), depth=2)
        found, steps = answer.trace, []
        for stop in answer.stops:
            s, seen = stop.step, (values_of(stop.variables), values_of(stop.watches), stop.logged)
            rays = [ray.as_json() for ray in s.rays]
            steps.append(Step(s.file, s.line, s.function, s.changes, s.printed, *seen, rays))
        return Trace(
            found.event,
            found.stage.value,
            steps,
            found.inputs,
            found.outputs,
            found.discarded,
            found.truncated,
            answer.caveats,
        )
