"""Values and tables as text, for the tools."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from engine.debug.readings import format_leaf
from engine.debug.tables import Table
from engine.debug.viewing import Look, picture
from tui.text import Line, Run, rounded, swatch, width_of
from tui.tools.tool import Effect, LazyRows, Row

_ROWS_MEASURED = 32
_GAP = 2


def numbers(value: Any, digits: int | None = 4) -> str:
    """Without `digits`, all that tell a 32-bit float from its neighbours."""
    if isinstance(value, list | tuple):
        return " ".join(numbers(each, digits) for each in value)
    if isinstance(value, float):
        return rounded(value, digits) if digits else format_leaf(np.float32(value))
    return str(value)


def colour(value: Sequence[Any], look: Look, digits: int | None = 4) -> Line:
    if len(value) < 3:
        return [(numbers(value, digits), "")]
    return [
        swatch(picture(np.array([[[*value, 1][:4]]], np.float32), look)[0, 0].tolist()),
        (" " + numbers(value, digits), ""),
    ]


def aligned(table: Iterable[Sequence[Line | Run]]) -> list[Line]:
    """Pads each cell to its column's width."""
    rows = [[_as_line(cell) for cell in row] for row in table]
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    return [
        [
            run
            for cell, width in zip(row, widths, strict=True)
            for run in ((" ", ""), *cell, (" " * (width - width_of(cell) + 1), ""))
        ]
        for row in rows
    ]


def _as_line(cell: Line | Run) -> Line:
    return [cell] if cell and isinstance(cell[0], str) else cell  # type: ignore[list-item, return-value]


def table_rows(
    table: Table, debug: Callable[[int], Effect | None] = lambda row: None
) -> tuple[Line, LazyRows]:
    """The heading and the rows. Columns are as wide as some of the rows need; none is ever cut."""
    probes = np.linspace(0, table.count - 1, min(table.count, _ROWS_MEASURED)).astype(int).tolist()
    measured = [list(table.columns), *([_text(cell.text) for cell in table.row(n)] for n in probes)]
    widths = [max(map(len, column)) for column in zip(*measured, strict=False)]
    digits = len(str(table.count))

    def line(number: str, cells: Iterable[str], role: str) -> Line:
        padded = (
            text.ljust(width) + " " * _GAP for text, width in zip(cells, widths, strict=False)
        )
        return [
            (f" {number:>{digits}}  ", "dim"),
            *((text, role or "error" * _is_special(text)) for text in padded),
        ]

    def row(index: int) -> Row:
        return Row(
            line(str(index), (_text(cell.text) for cell in table.row(index)), ""),
            debug=debug(index),
        )

    return line("#", table.columns, "heading"), LazyRows(table.count, row)


def _text(text: str) -> str:
    return text.strip("()") if text.startswith("(") else text


def _is_special(text: str) -> bool:
    return "NaN" in text or "Inf" in text
