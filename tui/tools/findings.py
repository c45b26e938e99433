"""What is wrong with the frame."""

from collections import Counter
from functools import partial

from engine.capture.findings import Finding, Severity
from engine.workspace.wording import counted
from tui.interface.tool import Query, Report, Row, Tool, debugging
from tui.interface.ui import Ui
from tui.text import wrap

_SIGNS = {Severity.ERROR: "▲", Severity.WARNING: "△", Severity.NOTE: "·"}
_NOTHING = "✓ Nothing was found: no NaN, race, bad read or invalid call."


def _load(query: Query) -> Report:
    from engine.questions.findings import findings  # It takes 70 ms, which a launch can spare.

    found = findings(query.replay)
    listed = sorted(found.findings, key=lambda f: list(Severity).index(f.severity))
    rows = [row for finding in listed for row in _rows(finding, query.size[0])]
    counts = Counter(finding.severity for finding in listed)
    title = " · ".join(["Findings", *(counted(n, severity) for severity, n in counts.items())])
    return Report(title, rows or query.paragraph(_NOTHING, "good"), caveats=found.caveats)


def _rows(finding: Finding, width: int) -> list[Row]:
    place = f"{finding.file}:{finding.line} " if finding.file else ""
    line = [
        (f" {_SIGNS[finding.severity]} {finding.kind} ", finding.severity.value),
        ("" if finding.event is None else f"event {finding.event} ", "dim"),
        (place, "accent"),
        (finding.message, ""),
    ]
    debug = debugging(finding.invocation, finding.event, finding.file, finding.line)
    return [Row(part, debug or partial(_visit, finding), debug) for part in wrap(line, width, 3)]


def _visit(finding: Finding, ui: Ui) -> None:
    if finding.event is not None:
        ui.model.select(finding.event)
    if finding.file:
        ui.source.visit(finding.file, finding.line or 1)


FINDINGS: Tool = Tool(
    "Findings",
    "NaNs and where they were born, races, bad reads, what a debug layer would report, and what is "
    "not replayed. {open} opens the debugger on the lane and line, or else selects the event. The "
    "list is made again after each edit.",
    _load,
    hints=("why_nothing",),
)
