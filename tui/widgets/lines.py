"""A few lines of text that take the room they need."""

from collections.abc import Callable, Sequence

from textual import events

from tui.text import Line
from tui.theme import Content
from tui.widgets.surface import Host, Surface


class Lines(Surface):
    DEFAULT_CSS = "Lines { height: 0; }"

    def __init__(self, host: Host, classes: str = "") -> None:
        super().__init__(host, classes)
        self.lines: Sequence[Line] = ()
        self.left = 0
        self.on_pick: Callable[[int], None] = lambda column: None

    def show(self, lines: Sequence[Line], left: int = 0) -> None:
        if len(lines) != len(self.lines):
            self.styles.height = len(lines)
        if (lines, left) != (self.lines, self.left):
            self.lines, self.left = lines, left
            self.redraw()

    def content_at(self, y: int) -> Content:
        return Content(tuple(self.lines[y]), self.left) if y < len(self.lines) else Content()

    def on_click(self, event: events.Click) -> None:
        self.host.guard(lambda: self.on_pick(event.x))
