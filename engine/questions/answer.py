"""What every answer has: its caveats, a verdict, and a form for JSON."""

from dataclasses import fields
from typing import Any

from msgspec import to_builtins

from engine.replay.analysis.caveats import CaveatKind, Caveats, skipped_events
from engine.workspace.wording import counted, first_few
from hlsl.classes import dataclass

_WITHOUT_LOSS = (CaveatKind.GUESSED, CaveatKind.UNPROVEN)


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    caveats: Caveats  # What the replay lacks, and this may depend on. It has no default on purpose.

    @property
    def skipped(self) -> list[int]:
        return skipped_events(self.caveats)

    @property
    def is_complete(self) -> bool:
        """False makes a command exit with 1, unless the user has allowed for it."""
        return all(each.kind in _WITHOUT_LOSS for each in self.caveats)

    @property
    def is_yes(self) -> bool:
        """False makes a command exit with 1."""
        return True

    def facts(self) -> dict[str, Any]:
        """What JSON has of it. A field that is too large for `repr` is too large for this."""
        return {
            f.name: getattr(self, f.name) for f in fields(self) if f.repr and f.name != "caveats"
        }

    def as_json(self) -> dict[str, Any]:
        return self.facts() | caveats_as_json(self.caveats)


def caveats_as_json(caveats: Caveats) -> dict[str, Any]:
    return {"skipped": skipped_events(caveats), "caveats": to_builtins(list(caveats))}


def caveat_mark(caveats: Caveats) -> str:
    """For where there is no room to describe them."""
    if skipped_events(caveats):
        return "✗ needs skipped calls"
    if any(each.kind is not CaveatKind.UNPROVEN for each in caveats):
        return "≈ approximated"
    return "? unproven reader" if caveats else ""


def describe_caveats(caveats: Caveats) -> str:
    """Completes "this depends on ...", with the first reason of each kind."""
    skipped = [each for each in caveats if each.kind is CaveatKind.SKIPPED]
    approximated = [each for each in caveats if each.kind is CaveatKind.APPROXIMATED]
    parts = []
    if skipped:
        events = skipped_events(skipped)
        reason = skipped[0].message.removesuffix(".")
        which = "; the first" if len({each.message for each in skipped}) > 1 else ""
        listed = f"{first_few(events)}{which}: {reason}"
        parts.append(f"{counted(len(events), 'skipped event')} ({listed})")
    if approximated:
        first = approximated[0]
        where = "" if first.event is None else f"event {first.event}: "
        parts.append(f"{counted(len(approximated), 'approximation')} ({where}{first.message})")
    parts += (f"a guess ({each.message})" for each in caveats if each.kind is CaveatKind.GUESSED)
    unproven = (each for each in caveats if each.kind is CaveatKind.UNPROVEN)
    parts += (f"an unproven reader ({each.message})" for each in unproven)
    return " and ".join(parts)
