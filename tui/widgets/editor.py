"""A text area for HLSL, coloured by the compiler's own lexer."""

from collections.abc import Sequence

from rich.text import Text
from textual.widgets import TextArea

from hlsl.span import Span
from hlsl.syntax.highlight import highlight
from tui.text import printable
from tui.widgets.surface import Host

_COMMENT_REACH = 200  # Lines that are searched for the start of a block comment.


class Editor(TextArea):
    DEFAULT_CSS = """
    Editor, Editor:focus {
        height: 1fr;
        border: none;
        padding: 0;
        scrollbar-size: 0 1;
        scrollbar-background: $background;
        scrollbar-color: $secondary;
    }
    Editor:nocolor .text-area--cursor, Editor:nocolor .text-area--selection { text-style: reverse; }
    """

    def __init__(self, host: Host) -> None:
        super().__init__(show_line_numbers=True)
        self.cursor_blink = False  # An idle screen sends nothing.
        self.display = False
        self._host = host
        self._mistakes: Sequence[Span] = ()

    def mark(self, mistakes: Sequence[Span]) -> None:
        if mistakes != self._mistakes:
            self._mistakes = mistakes
            self.notify_style_update()  # Drops the lines that it has kept.
            self.refresh()

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_cursor_visible)

    def type_key(self, key: str, character: str | None) -> bool:
        """Returns whether the key is one that writes something."""
        row, column = self.cursor_location
        before = self.document[row][:column]
        written = {
            "enter": "\n" + before[: len(before) - len(before.lstrip())],
            "tab": "\t" if before.startswith("\t") else " " * (4 - column % 4),
        }.get(key, character)
        if written:
            self.replace(written, *self.selection, maintain_selection_offset=False)
        return bool(written)

    def get_line(self, line_index: int) -> Text:
        line, style = self.document[line_index], self._host.palette.style
        text = Text("\t".join(map(printable, line.split("\t"))), end="", no_wrap=True)
        above = "\n".join(self.document.lines[max(0, line_index - _COMMENT_REACH) : line_index])
        opening = "/*" * (above.rfind("/*") > above.rfind("*/"))
        for start, end, kind in highlight(opening + line + "*/" * ("/*" in opening + line))[0]:
            text.stylize(style(kind), max(0, start - len(opening)), end - len(opening))
        for _, number, column, length in self._mistakes:
            if number == line_index + 1:
                text.stylize(style("mistake"), column - 1, column - 1 + length)
        return text
