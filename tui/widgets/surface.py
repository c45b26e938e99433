"""A widget that paints its own rows, and repaints only those that have changed.

It goes round Textual's style cache, which takes longer over a row than we take to make one.
"""

from collections.abc import Callable
from typing import Protocol

from rich.style import Style
from textual.geometry import Region, Size
from textual.reactive import Reactive
from textual.strip import Strip
from textual.widget import Widget

from tui.theme import Content, Palette


class Host(Protocol):
    """What widgets need of the app."""

    palette: Palette

    def guard(self, work: Callable[[], object]) -> None:
        """Runs it, and reports a failure instead of raising it."""


class Surface(Widget):
    # It never scrolls, so a new size needs no second layout.
    virtual_size = Reactive(Size(0, 0), repaint=False)

    def __init__(self, host: Host, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.host = host
        self._ground: Style | None = None
        self._painted_for = self.outer_size, host.palette
        self._contents: dict[int, Content] = {}
        self._strips: dict[int, Strip] = {}
        self._redraw_pending = False

    def content_at(self, y: int) -> Content:
        return Content()

    @property
    def ground(self) -> Style:
        """`rich_style`, which costs more to work out than a whole row does to paint."""
        if self._ground is None:
            self._ground = self.rich_style
        return self._ground

    def redraw(self) -> None:
        """Once, after all that the present message changes."""
        if not self._redraw_pending:
            self._redraw_pending = True
            self.call_next(self._repaint_changes)

    def repaint(self) -> None:
        self._forget()
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._ground = None
        self._forget()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._painted_for != (self.outer_size, self.host.palette):
            self._painted_for = self.outer_size, self.host.palette
            self._forget()
        for y in crop.line_range:
            if y not in self._strips:
                self._strips[y] = self.render_line(y)
        return [self._strips[y].crop(crop.x, crop.right) for y in crop.line_range]

    def render_line(self, y: int) -> Strip:
        if y not in self._contents:
            self._contents[y] = self.content_at(y)
        return self.host.palette.strip(self._contents[y], self.ground, self.outer_size.width)

    def _forget(self) -> None:
        self._contents.clear()
        self._strips.clear()

    def _repaint_changes(self) -> None:
        self._redraw_pending = False
        contents = {y: self.content_at(y) for y in self._contents}
        changed = [y for y, content in contents.items() if content != self._contents[y]]
        self._contents = contents
        for y in changed:
            self._strips.pop(y, None)
        if changed:
            left, top = self.content_offset
            self.refresh(*(Region(-left, y - top, self.outer_size.width, 1) for y in changed))
