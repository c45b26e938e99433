"""Errors and warnings, and the one routine that prints them."""

import unicodedata
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from hlsl.span import Span

_EXCERPT_WIDTH = 160  # Generated shaders have lines of many kilobytes.


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Diagnostic(Struct, frozen=True):
    severity: Severity
    span: Span
    message: str
    source_line: str = ""  # The text of the line that `span` is on, where it is known.

    def __str__(self) -> str:
        """`file:line:column: error: message`, then the source line and a caret."""
        file, line, column, length = self.span
        place = f"{file}:{line}:{column}: " if line else f"{file}: " if file else ""
        heading = _printable(f"{place}{self.severity}: {self.message}")
        if not self.source_line.strip():
            return heading
        start = max(0, column - _EXCERPT_WIDTH * 3 // 4)
        excerpt = self.source_line[start : start + _EXCERPT_WIDTH]
        before = excerpt[: column - 1 - start]
        underline = "^" + "~" * (min(length, len(excerpt) - len(before)) - 1)
        indent = " " * _cells(_printable(before))
        return f"{heading}\n{_printable(excerpt)}\n{indent}{underline}"


class CompileError(Exception):
    """A shader does not compile. `diagnostics` holds at least one error."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def error(span: Span, message: str) -> CompileError:
    """An exception that holds one error, for the caller to raise."""
    return CompileError([Diagnostic(Severity.ERROR, span, message)])


def _printable(text: str) -> str:
    """Source text must not be able to send control sequences to a terminal."""
    return "".join(c if c.isprintable() else " " for c in text.expandtabs(4))


def _cells(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
