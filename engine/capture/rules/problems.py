"""A breach of a rule."""

from typing import NamedTuple

from engine.capture.findings import Finding, Severity


class Problem(NamedTuple):
    kind: str
    severity: Severity
    message: str  # What is wrong, and then what to change.

    def at(self, event: int) -> Finding:
        return Finding(self.kind, self.severity, event, self.message)


def error(kind: str, message: str) -> Problem:
    return Problem(kind, Severity.ERROR, message)


def warning(kind: str, message: str) -> Problem:
    return Problem(kind, Severity.WARNING, message)
