"""What became of one file's checks."""

from dataclasses import dataclass, field


class CannotRun(Exception):
    """A check needs something that framestep lacks, or that its file did not set up."""


@dataclass
class Score:
    passed: int = 0
    failed: int = 0
    rejected: int = 0
    not_rejected: int = 0
    problems: list[tuple[int, str]] = field(default_factory=list)  # A line, and what went wrong.

    def check(self, line, problem):
        if problem:
            self.failed += 1
            self.problems.append((line, problem))
        else:
            self.passed += 1

    def rejection(self, line, problem):
        if problem:
            self.not_rejected += 1
            self.problems.append((line, problem))
        else:
            self.rejected += 1

    def counts(self):
        return {
            name: getattr(self, name) for name in ("passed", "failed", "rejected", "not_rejected")
        }


def describe(error):
    """Anything but a refusal is a fault of framestep's, so its type is worth seeing."""
    first_line = str(error).partition("\n")[0]
    return first_line if isinstance(error, CannotRun) else f"{type(error).__name__}: {first_line}"
