"""What each line wrote, to the right of its code or else under it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from rich.cells import cell_len

from tui.panes.listing import Listing, without_tabs
from tui.text import Line, Run, clip, width_of
from tui.widgets.brief_values import brief

if TYPE_CHECKING:
    from engine.questions.source_values import Written

_GAP = 2
_USUAL_WIDTH = 21  # Of three short numbers, with a swatch.
_MOST_VALUES = 4
_LONGEST_PARAGRAPH = 128  # Lifted text has few blank lines.


def values_line(written: Sequence[Written], code: str, exact: bool) -> Line:
    """A lone value needs no name where the code spells that out."""
    line: list[Run] = []
    for reading, is_new in written[:_MOST_VALUES]:
        role = "changed" if is_new else "dim"
        is_plain = len(written) == 1 and _is_target(reading.path, code)
        line += [(" · " if line else "", "faint"), ("" if is_plain else f"{reading.path} ", role)]
        line += brief(reading, role, exact=exact)
    line += [(" …", "faint")] if written[_MOST_VALUES:] else []
    return [*line, (" ◀", "changed")] if any(each.is_new for each in written) else line


def _is_target(path: str, code: str) -> bool:
    target = r"return\b" if path == "return" else rf"(\w+ +)*{re.escape(path)} *[-+*/|&]?=(?!=)"
    return bool(re.match(target, code.lstrip()))


def values_column(listing: Listing, line: int, width: int) -> int:
    """The lines of a paragraph share one, after the longest of them if that leaves room."""
    first = (line - 1) // _LONGEST_PARAGRAPH * _LONGEST_PARAGRAPH
    before, after = listing.lines[first:line], listing.lines[line : first + _LONGEST_PARAGRAPH]
    paragraph = (*takewhile(str.strip, reversed(before)), *takewhile(str.strip, after))
    ends = (cell_len(without_tabs(text)) + _GAP for text in paragraph)
    return min(max(ends, default=0), max(width - _USUAL_WIDTH, width // 2))


def overflows(code: str, values: Callable[[], Line], width: int) -> bool:
    """Whether a line leaves too little room for its values, which then go under it."""
    room = width - cell_len(without_tabs(code)) - _GAP
    return room < _USUAL_WIDTH and max(room, 0) < width_of(values())


def beside(code: Line, values: Line, column: int, width: int) -> Line:
    """The code is never covered."""
    start = max(width_of(code) + _GAP, min(column, width - width_of(values)))
    return [*code, (" " * (start - width_of(code)), ""), *clip(values, width - start)]
