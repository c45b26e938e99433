"""Finds the shaders that rays lead to."""

from collections.abc import Sequence

from engine.capture.findings import Invocation
from engine.debug.errors import DebugError
from engine.debug.probes.calls import sandboxes_of
from engine.debug.probes.instrumenting import Instrument, Probe
from engine.debug.probes.probe_hits import ProbeHits, Reporter, collect_hits
from engine.debug.stepping.trace import Trace
from engine.replay import Replay
from hlsl.classes import dataclass
from hlsl.ir.debug_info import ThreadId
from hlsl.ir.nodes import Value
from hlsl.options import Stage


def first_callee(raygen: Trace, stage: Stage) -> Trace:
    found = next((step.trace for step in raygen.every_step() if step.trace.stage is stage), None)
    if found is None:
        raise DebugError(f"{raygen.title} leads to no {stage} shader")
    return found


class _Started(Reporter):
    def after(self, old: Value, new: Value) -> None:
        if type(old.detail) is ThreadId:
            self.report(self.b.active())


@dataclass(frozen=True)
class _Starts:
    reports = 2

    def instruments(self, probe: Probe) -> Sequence[Instrument]:
        return [_Started(probe)]


def first_ray_in(replay: Replay, event: int, stage: Stage) -> Invocation:
    """A thread that runs a shader of this stage."""
    for sandbox in sandboxes_of(replay, event):
        codes = sandbox.dispatched.items()
        recipes = {shader: _Starts() for shader, code in codes if code.reflection.stage is stage}
        if recipes and (hits := collect_hits(replay, sandbox.again, recipes, ProbeHits())):
            return min(hits, key=lambda each: each.order).invocation
    raise DebugError(f"no ray of event {event} runs a {stage} shader")
