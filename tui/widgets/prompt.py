"""The line at the bottom that asks for text, or for one of a list of choices."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Input

from tui.text import Line, printable, spread, width_of, wrap
from tui.widgets.lines import Lines
from tui.widgets.rows import Rows
from tui.widgets.surface import Host

_MAX_CHOICES_SHOWN = 10


class Choice(NamedTuple):
    label: str
    pick: Callable[[], object]
    detail: str = ""
    aliases: str = ""  # Other words that find it.


class Question(NamedTuple):
    label: str
    answered: Callable[[str], object] = lambda text: None
    value: str = ""
    hint: str = ""
    choices: Sequence[Choice] | None = None  # With these, what is typed narrows them down.
    typed: Callable[[str], object] | None = None  # On each change, and with `value` on cancelling.


class Prompt(Vertical):
    DEFAULT_CSS = """
    Prompt { background: $panel; }
    Prompt Horizontal { height: 1; }
    Prompt Input, Prompt Input:focus {
        width: 1fr; height: 1; border: none; padding: 0; background: $panel; background-tint: 0%;
    }
    Prompt Input:nocolor > .input--cursor { text-style: reverse; }
    """

    def __init__(self, host: Host, reshaped: Callable[[], None]) -> None:
        super().__init__()
        self.question: Question | None = None
        self.input = Input(select_on_focus=False)
        self.input.cursor_blink = False
        self.matches: Sequence[Choice] = ()
        self.list = Rows(host, self._line_at)
        self.list.active = True
        self.list.on_pick = self._clicked
        self.display = False
        self._hint = Lines(host)
        self._label = Lines(host)
        self._reshaped = reshaped
        self._seen = ""

    def compose(self) -> ComposeResult:
        yield self._hint
        yield self.list
        yield Horizontal(self._label, self.input)

    @property
    def rows_needed(self) -> int:
        choices = self.question.choices if self.question else None
        listed = 0 if choices is None else max(1, min(len(choices), _MAX_CHOICES_SHOWN))
        return 1 + len(self._hint.lines) + listed

    def ask(self, question: Question) -> None:
        self.question, self.display = question, True
        label = [(f" {question.label} ", "key"), ("› ", "dim")]
        hint = wrap([(" " + question.hint, "dim")], self.app.size.width - 1, 1)
        self._hint.show(hint if question.hint else [])
        self._label.styles.width = width_of(label)
        self._label.show([label])
        self.input.value = self._seen = printable(question.value)
        self.input.select_all()
        self.list.display = question.choices is not None
        self._narrow()
        self._reshaped()
        self.screen.set_focus(self.input, scroll_visible=False)

    def type_key(self, key: str, character: str | None) -> bool:
        """Returns whether the key was used."""
        steps = {"up": -1, "down": 1, "pageup": -_MAX_CHOICES_SHOWN, "pagedown": _MAX_CHOICES_SHOWN}
        if key in steps:
            self.list.place(self.list.cursor + steps[key])
        elif key == "enter":
            self.accept()
        elif character:
            self.input.replace(character, *self.input.selection)
        return bool(key in steps or key == "enter" or character)

    def sync(self) -> None:
        """Catches up with what has been typed."""
        if self.question and self.input.value != self._seen:
            self._seen = self.input.value
            self._narrow()
            if self.question.typed:
                self.question.typed(self._seen)

    def on_input_changed(self) -> None:
        self.sync()

    def accept(self) -> None:
        self.sync()
        if (question := self.question) and (question.choices is None or self.matches):
            self._close()
            if question.choices is None:
                question.answered(self.input.value.strip())
            else:
                self.matches[self.list.cursor].pick()

    def cancel(self) -> None:
        question = self.question
        self._close()
        if question and question.typed:
            question.typed(question.value)

    def _close(self) -> None:
        self.question, self.display = None, False
        self.screen.set_focus(None)
        self._reshaped()

    def _narrow(self) -> None:
        typed = self._seen.casefold()
        choices = (self.question.choices if self.question else None) or ()
        found = [
            choice
            for choice in choices
            if all(
                word in f"{choice.label} {choice.detail} {choice.aliases}".casefold()
                for word in typed.split()
            )
        ]
        self.matches = sorted(found, key=lambda each: not each.label.casefold().startswith(typed))
        self.list.show(len(found), 0, [[("Nothing matches", "dim")]])

    def _line_at(self, index: int) -> Line:
        label, _, detail, _ = self.matches[index]
        lead = " ▶ " if index == self.list.cursor else "   "
        width = min(self.list.columns - 1, 100)
        return spread([(lead, "accent"), (label, "")], [(detail, "dim")], width)

    def _clicked(self, index: int, column: int, twice: bool) -> None:
        self.list.place(index)
        self.accept()
