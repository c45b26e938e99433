"""What the widgets that paint their own lines have in common."""

from collections.abc import Callable
from typing import Protocol

from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from tui.text import Line
from tui.theme import Palette


class Host(Protocol):
    """What widgets need of the app."""

    palette: Palette

    def guard(self, work: Callable[[], object]) -> None:
        """Runs it, and reports a failure instead of raising it."""


class Surface(Widget):
    def __init__(self, host: Host, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.host = host
        self._ground: Style | None = None

    @property
    def ground(self) -> Style:
        """`rich_style`, which costs more to work out than a whole line does to paint."""
        if self._ground is None:
            self._ground = self.rich_style
        return self._ground

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._ground = None

    def strip(self, line: Line, width: int, left: int = 0, tint: str = "") -> Strip:
        palette = self.host.palette
        return palette.strip(line, self.ground + palette.style(tint), width, left)
