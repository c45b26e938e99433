"""A few lines of text that take the room they need."""

from collections.abc import Callable, Sequence

from textual import events
from textual.strip import Strip
from textual.widget import Widget

from tui.text import Line
from tui.widgets.rows import Host


class Lines(Widget):
    DEFAULT_CSS = "Lines { height: 0; }"

    def __init__(self, host: Host, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.lines: Sequence[Line] = ()
        self.left = 0
        self.on_pick: Callable[[int], None] = lambda column: None
        self._host = host

    def show(self, lines: Sequence[Line], left: int = 0) -> None:
        if len(lines) != len(self.lines):
            self.styles.height = len(lines)
        if (lines, left) != (self.lines, self.left):
            self.lines, self.left = lines, left
            self.refresh()

    def render_line(self, y: int) -> Strip:
        line = self.lines[y] if y < len(self.lines) else ()
        return self._host.palette.strip(line, self.rich_style, self.size.width, self.left)

    def on_click(self, event: events.Click) -> None:
        self._host.guard(lambda: self.on_pick(event.x))
