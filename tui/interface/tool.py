"""A tool turns a `Query` into a `Report`, on a worker. The tool pane does the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, overload

from engine.capture.findings import Invocation
from engine.debug.errors import DebugError
from engine.debug.inspect.viewing import Look
from engine.replay import Replay
from engine.replay.analysis.caveats import Caveats
from engine.workspace.workspace import Workspace
from hlsl.classes import dataclass
from tui import subjects
from tui.interface.cards import Card
from tui.layout.tasks import Task
from tui.model import Shown, Topic
from tui.text import Line, wrap
from tui.theme import Palette
from tui.widgets.viewport import Point

if TYPE_CHECKING:
    from engine.questions.debug_session import Pause
    from tui.interface.ui import Ui

Effect: TypeAlias = Callable[["Ui"], object]  # It runs on the UI thread.


class Query(NamedTuple):
    """What the user had chosen when the work started."""

    workspace: Workspace
    replay: Replay  # It reports progress, and is cancelled with the tool.
    event: int
    shown: Shown | None
    look: Look
    pixel: Point
    pause: Pause | None
    size: Point  # The columns that a row has, and the most rows that the pane can show.
    palette: Palette

    def paused(self) -> Pause:
        if self.pause is None:
            raise DebugError("Nothing is being debugged")
        return self.pause

    def image(self) -> Shown:
        if self.shown is None:
            raise DebugError("No image is shown")
        return self.shown

    def name_of(self, event: int) -> str:
        row = self.workspace.events.all[event]
        return f"{row.kind.capitalize()} {row.detail}" if row.detail else row.name

    def paragraph(
        self, text: str, role: str = "", *, open: Effect | None = None, debug: Effect | None = None
    ) -> list[Row]:
        return [Row(line, open, debug) for line in wrap([(" " + text, role)], self.size[0], 1)]


class Row(NamedTuple):
    line: Line
    open: Effect | None = None  # Without one, opening the row debugs it.
    debug: Effect | None = None
    remove: Effect | None = None
    detail: str = ""  # For the status line, such as its values with all their digits.


class Report(NamedTuple):
    title: str
    rows: Sequence[Row]
    heading: Line = ()  # It stays above the rows.
    cursor: int = 0
    footnote: str = ""
    # Lines to show beside the rows, given the cursor's row and their columns and rows.
    aside: Callable[[int, Point], Sequence[Line]] | None = None
    caveats: Caveats | None = None  # None is all those of what the tool follows.
    cards: Sequence[Card] = ()  # One for each row, to be shown as a grid in their place.


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    help: str  # `{name}` stands for that action's key.
    load: Callable[[Query], Report]
    follows: Sequence[Topic] = (Topic.FRAME,)  # It is loaded again after each of these.
    hints: Sequence[str] = ()  # Actions for the footer.
    options: Effect | None = None  # What the "view options" key does in it.
    sideways: Callable[[Ui, int], object] | None = None  # In place of scrolling.
    zoom: Callable[[Ui, int], object] | None = None
    nudge: Callable[[Ui, int, int], object] | None = None  # In place of moving the pixel cursor.
    clicked: Callable[[Ui, int, int], object] | None = None  # With the row and column.
    override: Callable[[Ui, int], object] | None = None  # With the row.
    pointed: Callable[[Ui, int], object] | None = None  # With the row that the cursor came to.
    abandon: Effect | None = None  # In place of closing it, while it is still loading.
    fills: bool = False  # It takes all the room that it can, when it has the focus.
    task: Task | None = None  # The layout that it calls for.
    covers: bool = False  # Closing it brings back the tool that was open.
    has_aside: bool = False
    opens: str = ""  # What the footer says that Enter does, if "open" would mislead.
    resource: int | None = None  # The one that it shows.

    def report(self, query: Query) -> Report:
        """A tool that says nothing of its caveats is marked with all that it could rest on."""
        found = self.load(query)
        if found.caveats is not None:
            return found
        caveats: Caveats = ()
        if Topic.PAUSE in self.follows and query.pause:
            caveats = query.pause.caveats
        elif Topic.IMAGE in self.follows and query.shown:
            caveats = query.shown.caveats
        elif Topic.FRAME in self.follows:
            caveats = query.replay.frame_caveats()
        return found._replace(caveats=caveats)


class LazyRows(Sequence[Row]):
    """Any number of rows, each made as it comes into sight."""

    def __init__(self, count: int, make: Callable[[int], Row]) -> None:
        self._indices = range(count)
        self._make = make

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        found = self._indices[index]
        return self._make(found) if isinstance(found, int) else list(map(self._make, found))


def rows_of(lines: Iterable[Line]) -> list[Row]:
    return [Row(line) for line in lines]


def selecting(event: int) -> Effect:
    return lambda ui: ui.model.select(event)


def debugging(
    invocation: Invocation | None,
    event: int | None,
    file: str | None = None,
    line: int | None = None,
) -> Effect | None:
    from engine.questions.debug_session import at_line

    if invocation is None:
        return None
    return lambda ui: ui.start_debugging(subjects.exactly(invocation, event), at_line(file, line))
