"""What is wrong with a frame."""

from typing import Any

from msgspec.structs import asdict

from engine.capture.findings import Finding, Severity
from engine.questions.answer import Answer
from engine.replay import Replay
from engine.replay.analysis.caveats import CaveatKind
from engine.workspace.findings import all_findings
from hlsl.classes import dataclass

_AT_LEAST = {
    None: (),
    Severity.ERROR: (Severity.ERROR,),
    Severity.WARNING: (Severity.ERROR, Severity.WARNING),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings(Answer):
    findings: list[Finding]
    fail_on: Severity | None  # The least severity that makes the answer no.

    @property
    def is_yes(self) -> bool:
        return not any(each.severity in _AT_LEAST[self.fail_on] for each in self.findings)

    def facts(self) -> dict[str, Any]:
        return {"findings": list(map(asdict, self.findings))}


def findings(replay: Replay, fail_on: Severity | None = Severity.ERROR) -> Findings:
    """Skipped events are findings already. Approximations become notes."""
    found, caveats = all_findings(replay), replay.frame_caveats()
    said = {(each.event, each.message) for each in found}  # A ray's fault is both.
    others = [c for c in caveats if (c.event, c.message) not in said]
    firsts = {c.message: c for c in reversed(others) if c.kind is CaveatKind.APPROXIMATED}
    notes = [Finding(c.kind.value, Severity.NOTE, c.event, c.message) for c in firsts.values()]
    return Findings(findings=[*found, *reversed(notes)], fail_on=fail_on, caveats=caveats)
