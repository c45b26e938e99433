"""What the preprocessor read and produced."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError, Diagnostic, Severity
from hlsl.options import Options
from hlsl.syntax.macros import Expander, Macro
from hlsl.syntax.tokens import Token

MAX_ERRORS = 20


class LineMark(NamedTuple):
    """From `line` on, `path` holds text that came from `origin_line` of `origin`."""

    path: str
    line: int
    origin: str
    origin_line: int


@dataclass
class Transcript:
    main: str = ""
    options: Options = field(default_factory=Options)  # With what cannot matter left blank.
    tokens: list[Token] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    macros: dict[str, Macro] = field(default_factory=dict)
    marks: list[LineMark] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def expand(self, tokens: Sequence[Token]) -> list[Token]:
        """Further tokens, under the macros as they stood at the end."""
        expander = Expander(expand_pasted=False)
        expander.macros = self.macros
        return expander.expand(tokens)

    def text_of(self, file: str) -> str:
        """The text of any file that a span names.

        One that only `#line` mentions is pieced together from the lines that came from it.
        """
        if file in self.files:
            return self.files[file]
        lines: dict[int, str] = {}
        for path in dict.fromkeys(mark.path for mark in self.marks if mark.origin == file):
            held = self.files[path].split("\n")
            marks = sorted({mark for mark in self.marks if mark.path == path})
            for mark, after in zip_longest(marks, marks[1:]):
                if mark.origin == file:
                    part = held[mark.line - 1 : after.line - 2 if after else None]
                    lines.update((n, s) for n, s in enumerate(part, mark.origin_line) if s.strip())
        return "".join(lines.get(n, "") + "\n" for n in range(1, max(lines, default=0) + 1))

    def quote(self, diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
        """The diagnostics, each once, with their source lines."""
        lines: dict[str, list[str]] = {}
        quoted = []
        for diagnostic in dict.fromkeys(diagnostics):
            file, line, _, _ = diagnostic.span
            if file not in lines:
                lines[file] = self.text_of(file).split("\n")
            text = lines[file][line - 1].rstrip() if 0 < line <= len(lines[file]) else ""
            quoted.append(replace(diagnostic, source_line=text))
        return tuple(quoted)

    @contextmanager
    def quoting(self) -> Iterator[None]:
        """Errors that are raised within get their source lines, and are cut to the first few."""
        try:
            yield
        except CompileError as failure:
            raise CompileError(self.quote(failure.diagnostics)[:MAX_ERRORS]) from None

    def raise_errors(self, more: Iterable[Diagnostic] = ()) -> None:
        """Raises the first few errors, if there are any."""
        errors = [d for d in (*self.diagnostics, *more) if d.severity is Severity.ERROR]
        if errors:
            raise CompileError(self.quote(errors[:MAX_ERRORS]))
