"""Wording that the command line and the UI share."""

from collections.abc import Sequence

_FEW = 8


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def at_events(events: Sequence[int] | None) -> str:
    """Words to follow an edit that is limited to these events. None is no limit."""
    if events is None:
        return ""
    return f" at event{'s' * (len(events) != 1)} {', '.join(map(str, events))}"


def first_few(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:_FEW])) + ", …" * (len(items) > _FEW)
