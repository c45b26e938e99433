"""A loop as a table, with a row for each iteration."""

from dataclasses import field, replace
from functools import partial

from engine.debug.stepping.breakpoints import Breakpoint
from engine.debug.stepping.trace import Trace
from engine.questions.debug_session import at_step
from engine.questions.loop_table import LoopRow, LoopTable, loop_table
from engine.workspace.wording import counted
from hlsl.classes import dataclass
from tui.cells import aligned
from tui.debugging import Debugging
from tui.interface.tool import Query, Report, Row, Tool
from tui.interface.ui import Ui
from tui.model import Topic
from tui.text import Line, Run
from tui.widgets.brief_values import brief
from tui.widgets.prompt import Choice, Question

_HELP = (
    "Each iteration of a loop, with values as its body leaves them, and what log points and printf "
    "say in it. 2.5 is the fifth iteration of the second time that the loop runs. {open} goes to "
    "an iteration, and {view_options} sorts the rows or chooses the expressions."
)
_FOLLOWS = (Topic.PAUSE, Topic.MARKS)


@dataclass(frozen=True)
class LoopView:
    debugging: Debugging
    file: str
    line: int
    expressions: tuple[str, ...] = ()
    order: tuple[int, bool] | None = None  # The column, and whether the greatest comes first.
    # The last one alone, so that neither stepping nor sorting works it out again.
    _tables: dict[tuple[Trace, tuple[str, ...], tuple[Breakpoint, ...]], LoopTable] = field(
        default_factory=dict
    )

    def tool(self) -> Tool:
        return Tool("Loop", _HELP, self._load, _FOLLOWS, ("view_options", "log"), self._options)

    def _table(self, query: Query) -> LoopTable:
        pause, logs = query.paused(), tuple(b for b in self.debugging.breakpoints if b.log)
        key = pause.trace, self.expressions, logs
        if not (table := self._tables.get(key)):
            job = query.replay.job
            table = loop_table(pause, self.file, self.line, self.expressions, logs, job)
            self._tables.clear()
            self._tables[key] = table
        return table

    def _load(self, query: Query) -> Report:
        table, now = self._table(query), query.paused().step.index
        rows = table.sorted_by(*self.order) if self.order else table.rows
        reruns = any(row.iteration.run > 1 for row in rows)
        holding = [row.iteration.first.index <= now <= row.iteration.last.index for row in rows]

        def cells(row: LoopRow, is_current: bool) -> list[Line | Run]:
            run, number = row.iteration[:2]
            label = f"{run}.{number}" if reruns else str(number)
            return [
                [("▶" if is_current else " ", "warning"), (label, "dim")],
                *(brief(cell, digits=4) if cell else ("–", "faint") for cell in row.cells),
                (" · ".join(row.output), "note"),
            ]

        names = [" #", *table.columns, "output" if any(row.output for row in rows) else ""]
        if self.order:
            names[self.order[0] + 1] += " ↓" if self.order[1] else " ↑"
        headings = [(name, "heading") for name in names]
        heading, *lines = aligned([headings, *map(cells, rows, holding)])
        listed = [
            Row(line, partial(_go_to, row), detail=_exactly(row))
            for line, row in zip(lines, rows, strict=True)
        ]
        return Report(
            f"Loop at line {table.loop.lines[0]}",
            listed or query.paragraph(f"Its body never runs for {query.paused().trace.title}."),
            heading,
            holding.index(True) if any(holding) else 0,
            counted(len(rows), "iteration"),
            caveats=table.caveats,
        )

    def _options(self, ui: Ui) -> None:
        columns = next((table.columns for table in self._tables.values()), [*self.expressions])

        def choose(text: str) -> None:
            expressions = tuple(filter(None, map(str.strip, text.split(";"))))
            ui.tool.show(replace(self, expressions=expressions, order=None).tool())

        def sorting(label: str, order: tuple[int, bool] | None) -> Choice:
            return Choice(label, lambda: ui.tool.show(replace(self, order=order).tool(), 0))

        hint = "HLSL expressions, with ; between them. With none, the variables that change"
        question = Question("Columns", choose, "; ".join(columns), hint)
        sorts = [
            sorting(f"sort by {name}, {first} first", (index, first == "greatest"))
            for index, name in enumerate(columns)
            for first in ("greatest", "least")
        ]
        unsorted = [sorting("in order of running", None)] if self.order else []
        ui.choose("Loop", [Choice("columns", partial(ui.ask, question)), *unsorted, *sorts])


def _exactly(row: LoopRow) -> str:
    return "; ".join([*(f"{cell.path} = {cell.text}" for cell in row.cells if cell), *row.output])


def _go_to(row: LoopRow, ui: Ui) -> None:
    ui.debugging.move(at_step(row.iteration.first.index))
