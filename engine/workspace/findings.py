"""Everything that is wrong with a frame."""

from engine.capture.findings import Finding
from engine.debug.findings import shader_findings
from engine.replay import Replay
from engine.replay.steps import EndlessLoop


def all_findings(replay: Replay) -> list[Finding]:
    """What validation finds and what running the shaders does, by event."""
    findings = list(replay.findings())
    try:
        findings += shader_findings(replay)
    except EndlessLoop as loop:
        findings.append(loop.finding)
    return sorted(findings, key=lambda finding: -1 if finding.event is None else finding.event)
