"""A loop as a table: expressions across, and iterations down."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from engine.debug.errors import DebugError
from engine.debug.readings import Reading
from engine.debug.stepping.breakpoints import Breakpoint
from engine.debug.stepping.loops import Iteration, Loop, loop_at
from engine.questions.answer import Answer
from engine.questions.debug_session import DebugSession, Pause
from engine.questions.trace import Traced
from engine.replay import Job
from hlsl.classes import dataclass

_USUAL_COLUMNS = 8


class LoopRow(NamedTuple):
    iteration: Iteration
    cells: list[Reading | None]  # None where the iteration ended before that was declared.
    output: list[str]  # Of log points, and then of `printf`.


@dataclass(frozen=True, eq=False, kw_only=True)
class LoopTable(Answer):
    loop: Loop
    columns: list[str]
    rows: list[LoopRow]

    def sorted_by(self, column: int, descending: bool) -> list[LoopRow]:
        """A vector goes by its length, and a NaN is the greatest. Empty cells are last."""

        def key(row: LoopRow) -> tuple[bool, float]:
            cell = row.cells[column]
            numbers = [x.item() for x in cell.leaves if isinstance(x, np.generic)] if cell else []
            size = float(numbers[0] if len(numbers) == 1 else np.linalg.norm(numbers))
            size = np.inf if np.isnan(size) else size
            return not numbers, -size if descending else size

        return sorted(self.rows, key=key)


def loop_table(
    pause: Pause,
    file: str,
    line: int,
    expressions: Sequence[str] = (),
    breakpoints: Iterable[Breakpoint] = (),
    job: Job | None = None,
) -> LoopTable:
    """Values are those at the end of each iteration, before any increment. Without expressions
    it has the variables that change. Off any loop, it takes one that the paused call is in."""
    trace, job = pause.trace, job or Job()
    loop = loop_at(trace, [(file, line), *((call.file, call.line) for call in pause.step.stack)])
    session = DebugSession(Traced(trace=trace, caveats=pause.caveats), breakpoints)
    columns = list(expressions or loop.variables[:_USUAL_COLUMNS])
    errors: dict[str, DebugError] = {}

    def cell(text: str, iteration: Iteration) -> Reading | None:
        # After a jump, other lanes may go round again before this one has its next step.
        read = session.debugger.watch_at if iteration.leaves else session.debugger.watch_after
        try:
            return read(text, iteration.last)
        except DebugError as error:
            errors[text] = error
            return None

    iterations, rows = list(loop.iterations(trace)), list[LoopRow]()
    for each in iterations:
        job.report("Tabulating the loop", len(rows), len(iterations))
        logged = session.logged(each.first.trace.steps[each.first.index : each.last.index + 1])
        printed = trace.printed_between(each.first.time, each.last.end)
        output = [*(log.text for log in logged), *(text.rstrip("\n") for _, text in printed)]
        rows.append(LoopRow(each, [cell(text, each) for text in columns], output))
    for index, text in enumerate(expressions):
        if rows and not any(row.cells[index] for row in rows):
            raise errors[text]
    return LoopTable(loop=loop, columns=columns, rows=rows, caveats=pause.caveats)
