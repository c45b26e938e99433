"""The one virtual list. It makes only the lines in sight, and repaints only what changed.

It scrolls by itself, because a ScrollView lays the screen out and repaints all of itself whenever
its length changes, which for the variables is at every step.
"""

from collections.abc import Callable, Sequence

from textual import events
from textual.geometry import Region
from textual.strip import Strip

from tui.text import Line, Run, wrap
from tui.widgets.surface import Host, Surface

_MARGIN = 2  # Rows kept in sight beyond the cursor.
_WHEEL_ROWS = 3

_Content = tuple[tuple[Run, ...], str, int, bool]  # With its tint, its left edge and the thumb.


class Rows(Surface):
    DEFAULT_CSS = "Rows { height: 1fr; }"

    def __init__(self, host: Host, line_at: Callable[[int], Line]) -> None:
        super().__init__(host)
        self.count = 0
        self.cursor = 0
        self.top = 0  # The first row in sight.
        self.left = 0
        self.columns = 0  # Without the scroll bar's.
        self.active = False
        self.tint: Callable[[int], str] = self.cursor_tint  # The role of a row's background.
        self.on_pick: Callable[[int, int, bool], None] = lambda index, column, twice: None
        self.on_reshape: Callable[[], None] = lambda: None
        self._line_at = line_at
        self._height = 0
        self._notice: Sequence[Line] = ()
        self._drawn: dict[int, _Content] = {}
        self._redraw_pending = False

    def cursor_tint(self, index: int, inactive: str = "") -> str:
        return "" if index != self.cursor else "cursor" if self.active else inactive

    def show(self, count: int, cursor: int | None = None, notice: Sequence[Line] = ()) -> None:
        """The notice is shown if there are no rows."""
        self.count, self._notice = count, notice
        self.place(self.cursor if cursor is None else cursor)

    def place(self, index: int) -> None:
        """Moves the cursor, and scrolls to it. A long jump leaves it in the middle."""
        self.cursor = max(0, min(index, self.count - 1))
        top, height = self.top, self._height
        margin = min(_MARGIN, (height - 1) // 2)
        if not top - 1 <= self.cursor <= top + height:
            top = self.cursor - height // 2
        top = min(max(top, self.cursor + margin + 1 - height), self.cursor - margin)
        self._scroll(top if height else 0)

    def redraw(self) -> None:
        """Once, after all that the present message changes."""
        if not self._redraw_pending:
            self._redraw_pending = True
            self.call_next(self._repaint_changes)

    def _repaint_changes(self) -> None:
        self._redraw_pending = False
        for y, before in self._drawn.items():
            if y < self._height and self._content(y) != before:
                self.refresh(Region(0, y, self.columns + 1, 1))

    def _scroll(self, top: int) -> None:
        self.top = max(0, min(top, self.count - self._height))
        self.redraw()

    def render_line(self, y: int) -> Strip:
        self._measure()
        line, tint, left, thumb = self._drawn[y] = self._content(y)
        bar = self.strip([("▐" if thumb else " ", "faint")], 1, tint=tint)
        return Strip.join([self.strip(line, self.columns, left, tint), bar])

    def _content(self, y: int) -> _Content:
        index, line = y + self.top, list[Run]()
        if not self.count:
            wrapped = [part for each in self._notice for part in wrap(each, self.columns - 1)]
            return ((" ", ""), *wrapped[y]) if y < len(wrapped) else (), "", 0, False
        if index >= self.count:
            return (), "", 0, False
        self.host.guard(lambda: line.extend(self._line_at(index)))
        return tuple(line), self.tint(index), self.left, y in self._thumb()

    def _thumb(self) -> range:
        height, hidden = self._height, self.count - self._height
        if hidden <= 0:
            return range(0)
        length = max(1, height * height // self.count)
        start = round(self.top * (height - length) / hidden)
        return range(start, start + length)

    def _measure(self) -> None:
        width, self._height = self.size
        self.columns = max(0, width - 1)

    def on_resize(self) -> None:
        self._measure()
        self.host.guard(self.on_reshape)
        self.place(self.cursor)

    def on_click(self, event: events.Click) -> None:
        index = event.y + self.top
        if index < self.count and not self._on_the_bar(event):
            self.host.guard(lambda: self.on_pick(index, event.x, event.chain > 1))

    def _on_the_bar(self, event: events.MouseEvent) -> bool:
        return event.x == self.columns and self.count > self._height

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self._on_the_bar(event):
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if self.app.mouse_captured is self:
            self._scroll(event.y * (self.count - self._height) // max(1, self._height - 1))

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def on_mouse_scroll_up(self) -> None:
        self._scroll(self.top - _WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self._scroll(self.top + _WHEEL_ROWS)
