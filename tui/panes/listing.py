"""A source file made ready to show: its coloured lines, with any errors between them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from itertools import groupby
from math import ceil
from typing import NamedTuple

from rich.cells import cell_len

from engine.debug.stepping.moved_lines import moved_line
from engine.replay import Replay
from engine.replay.shaders.catalog import ShaderInfo
from engine.workspace.workspace import Workspace
from hlsl.classes import dataclass
from hlsl.diagnostics import Diagnostic, Severity
from hlsl.span import Span
from hlsl.syntax.highlight import Kind, highlight
from tui.text import Line, Run, wrap

_TAB = "    "
_LEAST_WIDTH = 12


class Row(NamedTuple):
    """Some characters of a line, or else part of a message about it."""

    line: int
    start: int = 0
    stop: int = 0
    indent: int = 0
    remark: Line | None = None
    is_values: bool = False  # Those of its line, which leaves no room for them.


class Mark(NamedTuple):
    """A role that some characters of a line have, on top of their own."""

    start: int
    stop: int
    role: str


@dataclass(frozen=True, eq=False)
class Listing:
    path: str
    text: str  # As last applied.
    running: str  # As last replayed, which differs while `text` is broken.
    lines: list[str]
    runs: list[list[tuple[int, int, Kind]]]
    lifted: bool
    edited: bool
    problems: list[Diagnostic]
    preface: str  # Why it is not the author's text.
    _coloured: dict[object, Line] = field(default_factory=dict)

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def shown_line(self, running_line: int) -> int:
        return moved_line(self.running, self.text, running_line)

    def running_line(self, shown_line: int) -> int:
        return moved_line(self.text, self.running, shown_line)

    def rows(self, width: int, wraps: bool) -> list[Row]:
        width, remarks = max(width, _LEAST_WIDTH), defaultdict[int, list[Row]](list)
        for problem in self.problems:
            line = max(1, min(problem.span.line, len(self.lines)))
            message = [(f"▲ {problem.severity}: {problem.message}", problem.severity.value)]
            remarks[line] += (Row(line, remark=part) for part in wrap(message, width, 2))
        preface = wrap([(self.preface, "note")], width) if self.preface else []
        return [Row(0, remark=part) for part in preface] + [
            row
            for number, text in enumerate(self.lines, 1)
            for row in (
                *(_parts(number, text, width) if wraps else [Row(number, 0, len(text))]),
                *remarks.get(number, ()),
            )
        ]

    def coloured(
        self, row: Row, sought: re.Pattern[str] | None, dim: bool, marks: tuple[Mark, ...] = ()
    ) -> Line:
        if (key := (row, sought, dim, marks)) not in self._coloured:
            self._coloured[key] = self._colour(*key)
        return self._coloured[key]

    def _colour(
        self, row: Row, sought: re.Pattern[str] | None, dim: bool, marks: tuple[Mark, ...]
    ) -> Line:
        text = self.lines[row.line - 1]
        marked: list[tuple[int, int, str]] = [] if dim else list(self.runs[row.line - 1])
        marked += [
            (span.column - 1, span.column - 1 + span.length, "mistake")
            for span in (problem.span for problem in self.problems)
            if span.line == row.line and span.column
        ]
        marked += [(*found.span(), "match") for found in sought.finditer(text)] if sought else []
        part = text[row.start : row.stop]
        roles = ["faint" * dim] * len(part)
        for start, end, role in marked:
            within = slice(max(0, start - row.start), max(0, end - row.start))
            roles[within] = [role] * len(roles[within])
        for start, end, role in marks:
            within = slice(max(0, start - row.start), max(0, end - row.start))
            roles[within] = [f"{own} {role}" for own in roles[within]]
        runs = groupby(zip(part, roles, strict=True), key=lambda cell: cell[1])
        words = [(without_tabs("".join(c for c, _ in run)), role) for role, run in runs]
        return [(" " * row.indent, ""), *words]


def without_tabs(text: str) -> str:
    return text.replace("\t", _TAB)


def scrolled(line: Line, cells: int) -> Line:
    """Without its first cells."""
    kept: list[Run] = []
    for text, role in line:
        while text and cells > 0:
            cells, text = cells - cell_len(text[0]), text[1:]
        kept.append((text, role))
    return kept


def _parts(number: int, text: str, width: int) -> Iterator[Row]:
    """A long line goes on underneath, from between two words if it can."""
    start = indent = 0
    while len(text) - start > (room := width - indent) // len(_TAB):
        stop = start + room
        while (excess := cell_len(text[start:stop].replace("\t", _TAB)) - room) > 0:
            stop -= ceil(excess / len(_TAB))
        if stop >= len(text):
            break
        breaks = (text.rfind(sign, (start + stop) // 2, stop) + 1 for sign in " (.[")
        stop = next(filter(None, breaks), stop)
        yield Row(number, start, stop, indent)
        margin = len(text[: len(text) - len(text.lstrip())].replace("\t", _TAB))
        start, indent = stop, min(margin + 2, width // 3)
    yield Row(number, start, len(text), indent)


def listing_of(
    workspace: Workspace, replay: Replay, path: str, shaders: Sequence[ShaderInfo]
) -> Listing:
    text = workspace.text(path)
    source = replay.sources().get(path)
    own = [d for shader in shaders if source and source.text == text for d in shader.diagnostics]
    problems = [
        problem
        for problem in dict.fromkeys([*problems_of(workspace), *own])
        if problem.span.file == path
    ]
    return Listing(
        path,
        text,
        source.text if source else text,
        text.split("\n"),
        highlight(text),
        bool(source and source.lifted),
        not source or text != source.original,
        problems,
        next((each.note for each in shaders if each.lifted and each.main == path), ""),
    )


def problems_of(workspace: Workspace) -> list[Diagnostic]:
    """Why the edits give no frame."""
    status = workspace.status
    if (stopped := status.finding) and stopped.file:
        return [
            Diagnostic(Severity.ERROR, Span(stopped.file, stopped.line or 1, 0, 0), stopped.message)
        ]
    return list(status.diagnostics)


def remarks_on(
    listing: Listing, workspace: Workspace, fill: Callable[[str], str], *, editing: bool
) -> Iterator[Run]:
    """What goes under the file. The editor has no room for problems between its lines."""
    problems = problems_of(workspace)
    for problem in problems:
        file, line = problem.span[:2]
        if editing or file != listing.path:
            where = f"line {line}" if file == listing.path else f"{file}:{line}"
            yield f"▲ {where}: {problem.message}", problem.severity.value
    if workspace.status.problem and not problems:
        yield f"▲ {workspace.status.problem}", "error"
    if listing.path in workspace.drafts and not editing:
        yield fill("Typed text is not applied: {edit} resumes, {apply} applies"), "warning"
    if listing.lifted:
        yield "Lifted from bytecode: the first lines say why", "note"


def entry_place(workspace: Workspace, shader: ShaderInfo) -> tuple[str, int] | None:
    """Where its entry point is defined, which may be in an include."""
    entry = re.escape(shader.options.entry if shader.options else "main")
    for path in shader.files:
        text = workspace.text(path)
        if found := re.search(rf"(?m)^[^/\n]*?\b{entry}\s*\(", text):
            return path, text.count("\n", 0, found.start()) + 1
    return (shader.main, 1) if shader.main else None
