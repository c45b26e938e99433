"""A source file made ready to show: its coloured lines, with any errors between them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from engine.debug.matching import moved_line
from engine.replay import Replay
from engine.replay.shaders import ShaderInfo
from engine.workspace.workspace import Workspace
from hlsl.diagnostics import Diagnostic, Severity
from hlsl.span import Span
from hlsl.syntax.highlight import Kind, highlight
from tui.text import Line, wrap

_TAB = 4
_MAX_COLUMNS = 2000  # Generated shaders have lines of many kilobytes.


class Row(NamedTuple):
    line: int
    remark: Line | None = None  # Part of a message about that line.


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

    def shown_line(self, running_line: int) -> int:
        return moved_line(self.running, self.text, running_line)

    def running_line(self, shown_line: int) -> int:
        return moved_line(self.text, self.running, shown_line)

    def rows(self, width: int) -> list[Row]:
        rows = [Row(number) for number in range(1, len(self.lines) + 1)]
        for problem in sorted(self.problems, key=lambda each: each.span.line)[::-1]:
            line = max(1, min(problem.span.line, len(self.lines)))
            message = [(f"▲ {problem.severity}: {problem.message}", problem.severity.value)]
            rows[line:line] = [Row(line, part) for part in wrap(message, max(width, 12), 2)]
        return rows

    def coloured(self, number: int, left: int, sought: re.Pattern[str] | None, dim: bool) -> Line:
        text = self.lines[number - 1][:_MAX_COLUMNS]
        roles = ["faint" * dim] * len(text)
        marked: list[tuple[int, int, str]] = [] if dim else list(self.runs[number - 1])
        marked += [
            (span.column - 1, span.column - 1 + span.length, "mistake")
            for span in (problem.span for problem in self.problems)
            if span.line == number and span.column
        ]
        marked += [(*found.span(), "match") for found in sought.finditer(text)] if sought else []
        for start, end, role in marked:
            roles[start:end] = [role] * len(roles[start:end])
        cells: list[tuple[str, str]] = []
        for character, role in zip(text, roles, strict=True):
            cells += (
                [(" ", role)] * (_TAB - len(cells) % _TAB)
                if character == "\t"
                else [(character, role)]
            )
        runs = groupby(cells[left:], key=lambda cell: cell[1])
        return [("".join(character for character, _ in run), role) for role, run in runs]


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
    )


def problems_of(workspace: Workspace) -> list[Diagnostic]:
    """Why the edits give no frame."""
    status = workspace.status
    if (stopped := status.finding) and stopped.file:
        return [
            Diagnostic(Severity.ERROR, Span(stopped.file, stopped.line or 1, 0, 0), stopped.message)
        ]
    return list(status.diagnostics)


def entry_place(workspace: Workspace, shader: ShaderInfo) -> tuple[str, int] | None:
    """Where its entry point is defined, which may be in an include."""
    entry = re.escape(shader.options.entry if shader.options else "main")
    for path in shader.files:
        text = workspace.text(path)
        if found := re.search(rf"(?m)^[^/\n]*?\b{entry}\s*\(", text):
            return path, text.count("\n", 0, found.start()) + 1
    return (shader.main, 1) if shader.main else None
