"""The one virtual list. It makes only the lines in sight, and repaints only what changed."""

from collections.abc import Callable, Sequence
from typing import Protocol

from textual import events
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tui.text import Line, wrap
from tui.theme import Palette

_MARGIN = 2  # Rows kept in sight beyond the cursor.


class Host(Protocol):
    """What widgets need of the app."""

    palette: Palette

    def guard(self, work: Callable[[], object]) -> None:
        """Runs it, and reports a failure instead of raising it."""


class Rows(ScrollView, can_focus=False):
    DEFAULT_CSS = """
    Rows {
        height: 1fr;
        overflow: hidden auto;
        scrollbar-size: 0 1;
        scrollbar-background: $background;
        scrollbar-color: $secondary;
    }
    """

    def __init__(self, host: Host, line_at: Callable[[int], Line]) -> None:
        super().__init__()
        self.count = 0
        self.cursor = 0
        self.left = 0  # The first column in sight.
        self.active = False
        self.tint: Callable[[int], str] = self.cursor_tint  # The role of a row's background.
        self.on_pick: Callable[[int, int, bool], None] = lambda index, column, twice: None
        self.on_reshape: Callable[[], None] = lambda: None
        self._host = host
        self._line_at = line_at
        self._notice: Sequence[Line] = ()
        self._drawn: dict[int, Strip] = {}

    @property
    def columns(self) -> int:
        return self.scrollable_content_region.width

    def cursor_tint(self, index: int, inactive: str = "") -> str:
        return "" if index != self.cursor else "cursor" if self.active else inactive

    def show(self, count: int, cursor: int | None = None, notice: Sequence[Line] = ()) -> None:
        """The notice is shown if there are no rows."""
        self.count, self._notice = count, notice
        self.virtual_size = Size(1, count)
        self.place(self.cursor if cursor is None else cursor)

    def place(self, index: int) -> None:
        """Moves the cursor, and scrolls to it. A long jump leaves it in the middle."""
        self.cursor = max(0, min(index, self.count - 1))
        top, height = round(self.scroll_y), self.size.height
        margin = min(_MARGIN, (height - 1) // 2)
        if not top - 1 <= self.cursor <= top + height:
            top = self.cursor - height // 2
        top = min(max(top, self.cursor + margin + 1 - height), self.cursor - margin)
        if height:
            self.scroll_target_y = self.scroll_y = max(0, min(top, self.count - height))
        self.redraw()

    def redraw(self) -> None:
        for y, before in list(self._drawn.items()):
            if self._strip(y) != before:
                self.refresh(Region(0, y, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        self._drawn[y] = self._strip(y)
        return self._drawn[y]

    def _strip(self, y: int) -> Strip:
        index, palette, base = y + round(self.scroll_y), self._host.palette, self.rich_style
        lines: list[Line] = []
        if not self.count:
            wrapped = [part for line in self._notice for part in wrap(line, self.columns - 2)]
            lines += ([(" ", ""), *part] for part in wrapped[y : y + 1])
        elif index < self.count:
            self._host.guard(lambda: lines.append(self._line_at(index)))
            base += palette.style(self.tint(index))
        return palette.strip(lines[0] if lines else (), base, self.columns, self.left)

    def on_resize(self) -> None:
        self._drawn = {y: strip for y, strip in self._drawn.items() if y < self.size.height}
        self._host.guard(self.on_reshape)
        self.place(self.cursor)

    def on_click(self, event: events.Click) -> None:
        index = event.y + round(self.scroll_y)
        if index < self.count:
            self._host.guard(lambda: self.on_pick(index, event.x, event.chain > 1))
