"""An unbound resource is a fault only if some invocation uses it, which takes a run to tell.

Shaders often name a texture in a branch that their constants turn off. So the findings that
validation has for such bindings are kept only where a probe sees an access through handle 0.
"""

from collections import defaultdict
from collections.abc import Sequence, Set
from typing import NamedTuple

from engine.capture.findings import Finding
from engine.capture.rules.problems import Problem
from engine.debug.probes.instrumenting import Probe
from engine.debug.probes.probe_hits import ProbeHit, ProbeHits, Reporter, collect_hits
from engine.replay import Replay
from engine.replay.running.sandbox import Sandbox
from engine.replay.validation.bindings import binding_problems
from hlsl.abi import BINDING
from hlsl.classes import dataclass
from hlsl.ir import debug_info as marks
from hlsl.ir.dataflow import reach
from hlsl.ir.nodes import Value, walk
from hlsl.ir.ops import Op
from hlsl.reflection import BY_ADDRESS, Shape

# Their reads leave no marks to watch.
_UNMARKED = (Shape.CONSTANTS, Shape.ACCELERATION_STRUCTURE, *BY_ADDRESS)


class _Suspect(NamedTuple):
    shader: int
    binding: int  # Its place in the shader's reflection.
    problem: Problem


class _NullAccess(Reporter):
    """Accesses through handle 0, where the handle may have come from one binding."""

    def __init__(self, probe: Probe, binding: int) -> None:
        super().__init__(probe)
        self._code = [node for node in walk(probe.function.body) if type(node) is Value]
        table = probe.function.parameters[1]
        self._lookups = {
            value
            for value in self._code
            if value.op is Op.WINDOW
            and value.operands[0] is table
            and value.operands[1].constant == binding * BINDING.itemsize
        }

    def after(self, old: Value, new: Value) -> None:
        for handle in _handles(old):
            if not self._lookups.isdisjoint(reach(self._code, [handle], lambda x: x.operands)):
                self.report(self.probe.new(handle).eq(0))


def _handles(mark: Value) -> Sequence[Value]:
    if isinstance(mark.detail, marks.TextureAccess):
        return mark.operands[:2]
    return mark.operands[2:3] if isinstance(mark.detail, marks.MemoryAccess) else ()


@dataclass(frozen=True)
class _NullAccesses:
    bindings: tuple[int, ...]

    @property
    def reports(self) -> int:
        return 2 * len(self.bindings)

    def instruments(self, probe: Probe) -> list[Reporter]:
        return [_NullAccess(probe, binding) for binding in self.bindings]


def confirm_unbound(replay: Replay, findings: Sequence[Finding]) -> list[Finding]:
    """These findings, with each about an unbound resource moved to its first use, or dropped."""
    messages = {each.message for each in findings if each.kind == "unbound"}
    suspects = _suspects(replay, messages) if messages else {}
    judged = tuple(suspect.problem.message for suspect in suspects)
    kept = [each for each in findings if not each.message.startswith(judged)]
    confirmed: dict[object, Finding] = {}  # Variants of a shader share their lines.
    for whole in replay.sandboxes() if suspects else ():
        here = [each for each, events in suspects.items() if not events.isdisjoint(whole.events)]
        for suspect, first in _uses(replay, whole, here).items():
            if seen := _while_unbound(replay, whole, suspect, suspects[suspect], first):
                del suspects[suspect]
                kind, severity, message = suspect.problem
                file, line = seen.site.span[:2]
                finding = Finding(kind, severity, seen.event, message, file, line, seen.invocation)
                confirmed.setdefault((message, file, line), finding)
    return [*kept, *confirmed.values()]


def _suspects(replay: Replay, messages: Set[str]) -> dict[_Suspect, set[int]]:
    """With the events at which each is unbound."""
    found = defaultdict(set)
    for event in (event for sandbox in replay.sandboxes() for event in sandbox.events):
        for stage in replay.state(event).stages:
            for number, bound in enumerate(stage.bindings):
                if bound.binding.shape not in _UNMARKED and not any(bound.descriptors):
                    for problem in binding_problems(replay.session, stage.stage, bound):
                        if problem.message in messages:
                            found[_Suspect(stage.shader.id, number, problem)].add(event)
    return dict(found)


def _while_unbound(
    replay: Replay, whole: Sandbox, suspect: _Suspect, events: Set[int], first: ProbeHit
) -> ProbeHit | None:
    """The batch's first use may be by a draw that has a null descriptor, which is allowed."""
    if first.event in events:
        return first
    runs = replay.sandboxes(events & set(whole.events))
    return next(filter(None, (_uses(replay, run, [suspect]).get(suspect) for run in runs)), None)


def _uses(
    replay: Replay, sandbox: Sandbox, suspects: Sequence[_Suspect]
) -> dict[_Suspect, ProbeHit]:
    if not suspects:
        return {}
    recipes = {
        shader: _NullAccesses(tuple(sorted({s.binding for s in suspects if s.shader == shader})))
        for shader in {each.shader for each in suspects}
    }
    seen = collect_hits(replay, sandbox.again, recipes, ProbeHits(every_fragment=True))
    firsts: dict[tuple[int, int], ProbeHit] = {}
    for each in sorted(seen, key=lambda each: each.order):
        firsts.setdefault((each.shader, recipes[each.shader].bindings[each.reporter]), each)
    return {each: firsts[each[:2]] for each in suspects if each[:2] in firsts}
