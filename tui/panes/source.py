"""The source pane: it reads, marks and edits one file at a time."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from engine.capture.errors import CaptureError
from engine.questions.answer import caveat_mark
from engine.replay import Job
from engine.replay.shaders.catalog import ShaderInfo
from engine.workspace.trees.events import filter_pattern
from hlsl.diagnostics import Severity
from hlsl.options import Stage
from hlsl.span import Span
from tui import subjects
from tui.interface.panes import InlineValues
from tui.interface.ui import PaneHost
from tui.model import Topic
from tui.panes.drafting import DraftEditor
from tui.panes.inline_values import beside, overflows, values_column, values_line
from tui.panes.listing import (
    Listing,
    Row,
    entry_place,
    listing_of,
    problems_of,
    remarks_on,
    scrolled,
)
from tui.panes.pane import ListPane
from tui.panes.source_cursor import WordCursor
from tui.text import Line, width_of, wrap
from tui.widgets.lines import Lines

if TYPE_CHECKING:
    from engine.debug.stepping.trace import Step, Trace
    from engine.questions.source_values import Pointed, SourceValues

_INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')
_ELSEWHERE = "{next_draw} goes to the next draw, and {files} opens any file."
_MAX_NOTE_LINES = 4
_FRAME_COLUMNS = 3  # The border and the scroll bar.


class SourcePane(ListPane):
    KEY = "source"
    HELP = (
        "The selected event's shader. ▶ is the statement about to run, ● a breakpoint and ◆ one "
        "with a condition. Lines that did not run are dimmed; the others end in what they last "
        "wrote. {left} and {right} move along the line, and the status line has the value of the "
        "name, operator or bracket there. {open} goes to a definition or an #include, {uses} "
        "finds uses, {origins} shows where a value came from, and {loop_table} makes a table of a "
        "loop. {edit} edits here: {apply} replays with the new text, and {cancel} leaves the "
        "editor. A broken edit keeps the last good frame. {scrub_up} and {scrub_down} nudge a "
        "number, and {edit_list} lists the edits."
    )

    def __init__(self, ui: PaneHost) -> None:
        super().__init__(ui)
        self.listing: Listing | None = None
        self.shader: ShaderInfo | None = None
        self.editor = DraftEditor(ui, ui.workspace)
        self._notes = Lines(ui)
        self._rows: list[Row] = []
        self._laid_out: tuple[object, ...] = ()
        self._width = 0  # Of the code.
        self._wraps = False
        self._cursor = WordCursor()
        self._columns: dict[tuple[str | None, int], int] = {}  # Where it left each line, by a jump.
        self._inline = InlineValues.SHORT
        self._values: SourceValues | None = None  # Of the paused trace, if that ran this text.
        self._pointed: Pointed | None = None
        self._paused: list[int | None] = []  # For each call, its line if that is in this file.
        self._visiting = False
        self._counts: tuple[Trace | None, str, dict[int, int]] = (None, "", {})
        self.rows.tint = self._tint
        self.rows.on_reshape = self._lay_out
        self.model.follow(self._find_shader, Topic.EVENT, Topic.FRAME)
        self.model.follow(self._place_changed, Topic.PLACE)
        self.model.follow(self._lay_out, Topic.PAUSE, Topic.MARKS)
        self.model.follow(self._keep_up_with_debugger, Topic.MARKS)

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self.editor
        yield self._notes

    def on_mount(self) -> None:
        self.entitle("Source")
        self.notice("Waiting for the replay…" if self.ui.workspace.capture.events else "No events")

    def hints(self) -> Sequence[str]:
        if self.ui.debugging.active:
            stepping = "origins", "breakpoint", "edit", "watch", "run_to_cursor", "paint", "sample"
            pause = self.ui.debugging.pause
            ray = ["ray"] if pause and "Ray" in dict(pause.groups) else []
            return *ray, *stepping, "loop_table", "uses", "run_until"
        return "debug", "edit", "breakpoint", "run_to_cursor", "files", "search", "uses"

    @property
    def editing(self) -> bool:
        return self.editor.path is not None

    @property
    def stage(self) -> Stage | None:
        return self.shader.stage if self.shader else None

    def running_place(self) -> tuple[str, int]:
        """The cursor's place in the text that runs."""
        file, line, listing = self.model.file or "", self.model.line, self.listing
        return file, listing.running_line(line) if listing and listing.path == file else line

    def running_span(self) -> Span:
        word = self._cursor.word(self._line_text)
        return Span(*self.running_place(), word.start + 1, len(word))

    @property
    def _line_text(self) -> str:
        return self.listing.line(self.model.line) if self.listing else ""

    def word(self) -> str:
        word = self._cursor.word(self._line_text)
        return self._line_text[word.start : word.stop] if self.rows.active else ""

    def expression(self) -> str:
        """That under the cursor, while this pane has the focus."""
        listing = self.listing if self.rows.active else None
        return self._cursor.expression(listing, self.model.line) if listing else ""

    def move_to_column(self, column: int) -> None:
        self._cursor.wanted = column
        self._point()

    def show_values(self, values: InlineValues) -> None:
        self._inline = values
        self._lay_out()

    def toggle_wrapping(self) -> None:
        self._wraps = not self._wraps
        self._lay_out()

    # Choosing a file.

    def visit(self, file: str, line: int, column: int = 1) -> None:
        """Goes there, and stays there when the shader of an event just selected is found."""
        self._visiting = self.model.jobs.busy("shader")
        self._columns = {(self.model.file, self.model.line): self._cursor.wanted}
        self._columns[file, line] = column
        self.model.show_line(file, line)
        self.ui.turn_to("source")

    def open_file(self, file: str) -> None:
        self.ui.trail.remember()
        self.visit(file, 1)

    def show_shader(self, number: int, place: Span | None = None) -> None:
        """By default at its entry point."""

        def work(job: Job) -> tuple[ShaderInfo, tuple[str, int] | None]:
            shader = self.model.replay(job).shader(number)
            return shader, place[:2] if place else entry_place(self.ui.workspace, shader)

        self.model.jobs.start("shader", work, lambda found: self._take(*found), self.failed)

    def _find_shader(self) -> None:
        event, workspace = self.model.event, self.ui.workspace

        def work(job: Job) -> tuple[ShaderInfo | None, tuple[str, int] | None]:
            shaders = [each.shader for each in self.model.replay(job).state(event).stages]
            chosen = [each for each in shaders if self.shader and each.id == self.shader.id]
            shader = next(iter([*chosen, *shaders[::-1]]), None)
            return shader, entry_place(workspace, shader) if shader else None

        def done(found: tuple[ShaderInfo | None, tuple[str, int] | None]) -> None:
            shader, place = found
            same = shader and (
                shader.id == self.shader.id if self.shader else self.model.file in shader.files
            )
            busy = self.editing or self.ui.debugging.active or self._visiting
            stays, self._visiting = busy or (same and self.model.file), False
            self._take(shader, None if stays else place, keep=bool(stays))

        if self.model.ready:
            self.model.jobs.start("shader", work, done, self.failed, activity="Compiling")

    def _take(
        self, shader: ShaderInfo | None, place: tuple[str, int] | None, keep: bool = False
    ) -> None:
        self.shader = shader
        errors = [p.span for p in problems_of(self.ui.workspace) if p.severity is Severity.ERROR]
        if errors and errors[0].line and not self.editing:
            place = errors[0].file, errors[0].line
        if place:
            self.model.file, self.model.line = place
        elif not keep:
            self.model.file = None
        self._load()

    def _place_changed(self) -> None:
        place, pause = (self.model.file, self.model.line), self.ui.debugging.pause
        statements = (span for *_, span in pause.step.levels()) if pause else ()
        paused = next((span.column for span in statements if span[:2] == place), 1)
        self._cursor.wanted = self._columns.pop(place, paused)
        if self.editing and self.model.file != self.editor.path:  # As when an edit is retraced.
            self.model.file, self.model.line = self.editor.path, self.editor.line
        elif self.listing and self.listing.path == self.model.file:
            self._place_cursor()
        else:
            self._load()

    def _keep_up_with_debugger(self) -> None:
        """It may run an edit's text before the frame does."""
        if self.ui.debugging.replay.edits != self.ui.workspace.replay.edits:
            self._load()

    def _load(self) -> None:
        path, shaders = self.model.file, list(filter(None, [self.shader]))
        if path is None:
            self.model.jobs.cancel("source")
            self.listing = None
            why = self.shader.note if self.shader else "No shader is bound at this event."
            self.notice(f"{why}\n\n{self.ui.keymap.fill(_ELSEWHERE)}")
            self._annotate()
            return

        def done(listing: Listing) -> None:
            before, self.listing = self.listing, listing
            self._lay_out()
            if not before or before.path != path:
                self.rows.centre()
            self.editor.catch_up(listing)

        def work(job: Job) -> Listing:
            return listing_of(
                self.ui.workspace, self.ui.debugging.replay.with_job(job), path, shaders
            )

        self.model.jobs.start("source", work, done, self.failed)

    # Showing it.

    def _lay_out(self) -> None:
        if listing := self.listing:
            pause = self.ui.debugging.pause
            self._paused = [
                listing.shown_line(call.line) if call.file == listing.path else None
                for call in (pause.step.stack if pause else ())
            ]
            self._width = self.ui.width_of(self) - _FRAME_COLUMNS - self._gutter_width()
            self._values = self._values_for(listing, pause.trace) if pause else None
            wanted = listing, self._width, self._wraps, self._values, self._inline
            if self._laid_out != wanted:
                self._laid_out, self._rows = wanted, list(self._rows_of(listing))
            self.rows.show(len(self._rows), self._index_of(self.model.line))
            self._point()
        self._annotate()

    def _rows_of(self, listing: Listing) -> Iterator[Row]:
        """A line's values have their row throughout a trace, so that stepping moves no code."""
        for row in listing.rows(self._width, self._wraps):
            yield row
            text = listing.line(row.line)
            if self._values and row.remark is None and row.stop == len(text):
                at_the_end = partial(self._values_on, row.line, self._values.trace.steps[-1])
                if overflows(" " * row.indent + text[row.start :], at_the_end, self._width):
                    yield Row(row.line, remark=(), is_values=True)

    def _values_for(self, listing: Listing, trace: Trace) -> SourceValues | None:
        from engine.questions.source_values import SourceValues

        replay, path = trace.subject.replay, listing.path
        if path not in replay.shader(trace.subject.shader).files:
            return None
        if replay.source(path).text != listing.text:
            return None
        return self._values if self._values and self._values.trace is trace else SourceValues(trace)

    def _point(self) -> None:
        """Catches up with the cursor."""
        self._cursor.scroll_into_sight("" if self._wraps else self._line_text, self._width)
        self._pointed, values, pause = None, self._values, self.ui.debugging.pause
        self.rows.redraw()
        if not (values and pause and pause.trace is values.trace):
            self.model.jobs.cancel("pointed")
            return
        place = self.running_span()

        def done(pointed: Pointed | None) -> None:
            self._pointed = pointed

        self.model.jobs.start("pointed", lambda job: values.pointed_at(place, pause.step), done)

    def _index_of(self, line: int) -> int:
        return bisect_left(self._rows, line, key=lambda row: row.line)

    def _place_cursor(self) -> None:
        self.rows.place(self._index_of(self.model.line))
        self._point()

    def _annotate(self) -> None:
        listing, pause = self.listing, self.ui.debugging.pause
        if not listing:
            self.entitle("Source")
            self._notes.show([])
            return
        shader = self.shader
        entry = (
            shader.options.entry
            if shader and shader.options and listing.path in shader.files
            else ""
        )
        traced = pause.trace.subject.replay.shader(pause.trace.subject.shader) if pause else None
        about = pause.trace.title if pause and traced and listing.path in traced.files else entry
        name = (
            PurePosixPath(listing.path).name + " ●" * listing.edited + " (lifted)" * listing.lifted
        )
        state = "editing" if self.editing else caveat_mark(pause.caveats if pause else ())
        self.entitle(" · ".join(filter(None, (name, about))), state)
        width = max(self.size.width, 20)
        remarks = remarks_on(listing, self.ui.workspace, self.ui.keymap.fill, editing=self.editing)
        lines = [part for note in remarks for part in wrap([note], width, 2)]
        self._notes.show(lines[:_MAX_NOTE_LINES])

    def _gutter_width(self) -> int:
        return width_of(self._gutter(self.listing, 1, False)) if self.listing else 0

    def _blank_gutter(self) -> Line:
        return [(" " * self._gutter_width(), "")]

    def _never_ran(self, listing: Listing, line: int) -> bool:
        if not (pause := self.ui.debugging.pause) or pause.trace.truncated:
            return False
        if self._counts[:2] != (pause.trace, listing.path):
            self._counts = pause.trace, listing.path, pause.trace.lines(listing.path)
        return listing.text == listing.running and self._counts[2].get(line) == 0

    def _tint(self, index: int) -> str:
        row = self._rows[index]
        if row.remark is None and self._paused[:1] == [row.line]:
            return "paused"
        return "cursor" * (self.rows.active and row.remark is None and row.line == self.model.line)

    def line_at(self, index: int) -> Line:
        row, listing = self._rows[index], self.listing
        assert listing
        if row.is_values:
            return [*self._blank_gutter(), *self._with_values((), row.line)]
        if row.remark is not None:
            return [*self._blank_gutter(), *row.remark]
        dim = self._never_ran(listing, row.line)
        has_cursor = self.rows.active and row.line == self.model.line
        marks = self._cursor.marks(listing, row.line) if has_cursor else ()
        sought = filter_pattern(self.sought) if self.sought else None
        code = scrolled(listing.coloured(row, sought, dim, marks), self._cursor.left)
        has_own_row = any(each.is_values for each in self._rows[index + 1 : index + 2])
        if row.stop == len(listing.line(row.line)) and not has_own_row:
            code = self._with_values(code, row.line)
        return [
            *(self._blank_gutter() if row.start else self._gutter(listing, row.line, dim)),
            *code,
        ]

    def _with_values(self, code: Line, line: int) -> Line:
        pause, left = self.ui.debugging.pause, self._cursor.left
        if not (pause and self.listing and (values := self._values_on(line, pause.step))):
            return code
        column = values_column(self.listing, line, self._width + left) - left
        return beside(code, values if code else [("↳ ", "faint"), *values], column, self._width)

    def _values_on(self, line: int, step: Step) -> Line:
        if not (self._values and (listing := self.listing)) or self._inline is InlineValues.NONE:
            return ()
        written = self._values.written(listing.path, line, step)
        return values_line(written, listing.line(line), self._inline is InlineValues.EXACT)

    def _gutter(self, listing: Listing, line: int, dim: bool) -> Line:
        stop = self.ui.debugging.breakpoint_at(listing.path, listing.running_line(line))
        sign = " " if not stop else "◆" if stop.condition or stop.hits or stop.log else "●"
        if not stop and self.ui.debugging.changes_at(listing.path, listing.running_line(line)):
            sign = "◇"
        paused = self._paused
        return [
            *(self.model.gutter(listing.path, line) if self.model.gutter else ()),
            (sign, "error"),
            ("▶" if paused[:1] == [line] else "▷" if line in paused else " ", "warning"),
            (
                ("·" if dim else str(line)).rjust(len(str(len(listing.lines)))) + " ",
                "" if line in paused else "faint",
            ),
        ]

    def text_at(self, index: int) -> str:
        return self.listing.lines[self._rows[index].line - 1].strip() if self.listing else ""

    def copied(self) -> str:
        return super().summary()

    def summary(self) -> str:
        stop = self.ui.debugging.breakpoint_at(*self.running_place())
        if stop and (stop.condition or stop.hits or stop.log) and not self._pointed:
            parts = {"if": stop.condition, "at hit": stop.hits_text}
            rules = (f" {word} {text}" for word, text in parts.items() if text)
            return "".join([f"Log “{stop.log}”" if stop.log else "Break", *rules])
        if self.editing or not self.listing:
            return ""
        if self._pointed:
            reading, when = self._pointed
            return f"{reading.type} {reading.path} = {reading.text}" + (when and f" · {when}")
        return f"{self.model.file}:{self.model.line}"

    # Moving in it.

    def moved(self) -> None:
        self.model.line = max(1, self._rows[self.rows.cursor].line)
        self._point()

    def move(self, dx: int, dy: int) -> None:
        """By words, or by lines however many rows they take."""
        if dx:
            self._cursor.move(self._line_text, dx)
            self._point()
        elif self.listing:
            self.place(self._index_of(min(self.model.line + dy, len(self.listing.lines))))

    def text_matches(self, index: int, pattern: re.Pattern[str]) -> bool:
        row = self._rows[index]
        return not (row.start or row.remark) and super().text_matches(index, pattern)

    def clicked(self, index: int, column: int, twice: bool) -> None:
        row, cell = self._rows[index], column - self._gutter_width()
        text = self.listing.line(row.line) if self.listing else ""
        self._cursor.click(text, row.start, cell + self._cursor.left - row.indent)
        super().clicked(index, column, twice and cell >= 0)
        if cell < 0 and not twice:
            self.ui.perform("breakpoint")

    def find(self, text: str) -> None:
        super().find(text)
        if found := filter_pattern(text).search(self._line_text):
            self._cursor.wanted = found.start() + 1
            self._point()

    def open(self) -> None:
        named = _INCLUDE.match(self.text_at(self.rows.cursor)) if self.rows.count else None
        if not named:
            self.ui.perform("definition")
            return
        name = PurePosixPath(named[1].replace("\\", "/")).name.casefold()
        paths = [*(self.shader.files if self.shader else ()), *self.ui.workspace.capture.files]
        found = next((p for p in paths if PurePosixPath(p).name.casefold() == name), None)
        if found is None:
            raise CaptureError(f"The capture does not hold {named[1]}")
        self.open_file(found)

    def go_to(self) -> None:
        def go(line: int) -> None:
            self._cursor.wanted = 1
            self.place(self._index_of(line))

        self.ask_number("line", go)

    def debug(self) -> None:
        self.ui.start_debugging(subjects.of_event(self.model, self.stage))

    # Editing it.

    def start_editing(self) -> None:
        model, rows = self.model, self.rows
        self.editor.begin(model.file or "", model.line, rows.cursor - rows.top, self.size.width)
        rows.display = False
        if self.listing:
            self.editor.catch_up(self.listing)
        self._annotate()

    def stop_editing(self) -> None:
        if self.editing:
            self.model.line = self.editor.line
            self.editor.end()
            self.rows.display = True
        self._lay_out()
