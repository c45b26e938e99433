"""Where the lines of a source have gone after an edit."""

from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

_SEARCHED_LINES = 20


class LineMap(NamedTuple):
    nearest: dict[int, int]  # From every old line to a new one.
    kept: frozenset[int]  # The old lines that are still there, changed or not.
    inherited: frozenset[int]  # The new lines that those have become.


def moved_line(old_text: str, new_text: str, line: int) -> int:
    """Where a line is after an edit, or the one after it if it is gone. For breakpoints."""
    return line if old_text == new_text else line_map(old_text, new_text).nearest.get(line, line)


@lru_cache(maxsize=32)
def line_map(old_text: str, new_text: str) -> LineMap:
    old, new = ([line.strip() for line in text.split("\n")] for text in (old_text, new_text))
    nearest, kept = {}, set()
    for _, i, i_end, j, j_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for line in range(i, i_end):
            place = (
                j if i_end - line == j_end - j else _likest(old[line], new, j, j_end, i_end - line)
            )
            nearest[line + 1] = (j if place is None else place) + 1
            if place is not None:
                kept.add(line + 1)
                j = place + 1
    return LineMap(nearest, frozenset(kept), frozenset(nearest[line] for line in kept))


def _likest(line: str, lines: list[str], start: int, stop: int, rivals: int) -> int | None:
    """Which of the new lines it became. Where there are too few to go round, it must be alike."""
    candidates = range(start, min(stop, start + _SEARCHED_LINES))
    ranked = ((SequenceMatcher(None, line, lines[at]).ratio(), -at) for at in candidates)
    likeness, negated = max(ranked, default=(-1, 0))
    return -negated if likeness > 0.5 or rivals <= len(candidates) else None
