"""Watches, variables and the call stack, at the debugger's step."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from textual.app import ComposeResult

from engine.capture.errors import CaptureError
from engine.debug.readings import Reading, Style, Watched, format_leaf
from tui.interface.ui import PaneHost
from tui.model import Topic
from tui.panes.pane import TreePane
from tui.text import Line, clip, rounded, spread, swatch, width_of
from tui.widgets.lines import Lines
from tui.widgets.outline import Shape, flatten
from tui.widgets.prompt import Choice, Question

if TYPE_CHECKING:
    from engine.debug.stepping.trace import Call
    from engine.questions.debug_session import Pause

_SETTABLE = ("Watches", "Locals", "Statics", "Groupshared", "Constants", "Buffers", "Resources")
_FOLDED = ("Inputs", "Constants", "Buffers", "Resources", "Groupshared")
_COLOR_WORDS = (
    "col",
    "albedo",
    "diffuse",
    "tint",
    "target",
    "rgb",
    "emissi",
    "ambient",
    "radiance",
)
_NAME_COLUMNS = 14
_MOST_ELEMENTS = 1024
_IDLE = """Nothing is being debugged.

{debug}  debug this event or pixel
{history}  history of the pixel
{findings}  find NaNs and races
{edit}  edit the shader
{palette}  all commands"""


class Heading(NamedTuple):
    name: str
    items: Sequence[Item]


class Level(NamedTuple):
    number: int
    call: Call


class Component(NamedTuple):
    """One number of a vector, which is where it always has room for all its digits."""

    vector: Reading
    number: int

    @property
    def name(self) -> str:
        return "xyzw"[self.number] if self.number < 4 else f"[{self.number}]"


class Remainder(NamedTuple):
    """The elements of a long array that are not listed."""

    elements: int

    @property
    def name(self) -> str:
        return f"… {self.elements:,} more: watch one by its index"


Item: TypeAlias = Heading | Level | Watched | Reading | Component | Remainder


def _reading(item: Item) -> Reading | None:
    found = item.reading if isinstance(item, Watched) else item
    return found if isinstance(found, Reading) else None


def _key(item: Item) -> str:
    if isinstance(item, Level):
        return str(item.number)
    return item.text if isinstance(item, Watched) else item.name


def _can_open(item: Item) -> bool:
    reading = _reading(item)
    return (
        bool(reading.child_count or reading.pointee or len(reading.leaves) > 1)
        if reading
        else isinstance(item, Heading)
    )


def _children(item: Item) -> Iterable[Item]:
    if not (reading := _reading(item)):
        return item.items if isinstance(item, Heading) else ()
    if pointee := reading.pointee:
        return _children(pointee) if pointee.child_count else [pointee]
    listed: list[Item] = [reading.child(n) for n in range(reading.child_count)[:_MOST_ELEMENTS]]
    if reading.child_count > len(listed):
        listed.append(Remainder(reading.child_count - len(listed)))
    return listed or [Component(reading, n) for n in range(len(reading.leaves))]


def _starts_open(item: Item) -> bool:
    if isinstance(item, Reading):  # A struct among the locals, such as the shader's input.
        return not item.parent_path and item.child_count > 0 and item.child(0).name[0] != "["
    return isinstance(item, Heading) and item.name not in _FOLDED


_SHAPE = Shape[Item](_key, _can_open, _starts_open, _children)


class VariablesPane(TreePane[Item]):
    KEY = "variables"
    HELP = (
        "What the paused shader can see; ◀ marks what the last move changed, and ≈ a value rounded "
        "to fit: open it, or read the status line. {watch} adds a watch and {remove} removes one. "
        "{last_write} goes to the statement that last wrote the variable under the cursor, and "
        "{lanes} shows it in the other lanes. {open} follows a pointer, or on a call shows "
        "that caller's variables. {origins} shows where a value came from. {override} sets a "
        "variable, for this invocation or for all."
    )

    def __init__(self, ui: PaneHost) -> None:
        super().__init__(ui)
        self._stack = Lines(ui)
        self.rows.on_reshape = self._show_stack
        self.model.follow(self.regrow, Topic.PAUSE)

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self._stack

    def on_mount(self) -> None:
        self.entitle("Variables")
        self.regrow()

    def hints(self) -> Sequence[str]:
        on_watch = self.branch and isinstance(self.branch.node, Watched)
        return (
            *["remove"] * bool(on_watch),
            "debug",
            "origins",
            "watch",
            "override",
            "last_write",
            "lanes",
            "paint",
            "find",
        )

    def regrow(self) -> None:
        if pause := self.ui.debugging.pause:
            self.show(list(flatten(_headings(pause), _SHAPE, self.opened)))
            self._bring_change_into_sight()
        else:
            self.rows.show(0, 0, [self.ui.keymap.line(line, "dim") for line in _IDLE.split("\n")])
        self._show_stack()

    def _bring_change_into_sight(self) -> None:
        changed = [n for n, b in enumerate(self.branches) if (r := _reading(b.node)) and r.changed]
        if changed and not self.rows.active:
            self.rows.place(changed[0])

    def _show_stack(self) -> None:
        if not (pause := self.ui.debugging.pause):
            self._stack.show([])
            return
        count = [(f"{pause.step.index + 1}/{len(pause.trace.steps)} ", "dim")]
        calls = [(" " + " ‹ ".join(call.function for call in pause.step.stack), "function")]
        width = self.size.width
        self._stack.show([spread(clip(calls, width - width_of(count) - 1), count, width)])

    def line_at(self, index: int) -> Line:
        branch = self.branches[index]
        match item := branch.node:
            case Heading():
                return [branch.lead, (item.name, "heading")]
            case Level(number, call):
                pause = self.ui.debugging.pause
                lead = " ▶ " if pause and pause.level == number else "   "
                return [
                    (lead, "warning"),
                    (call.function, "function"),
                    (f" line {call.line}", "dim"),
                ]
            case Component(vector, number):
                return [branch.lead, (f"{item.name} ", "dim"), (_component(vector, number), "")]
            case Remainder():
                return [branch.lead, (item.name, "dim")]
            case Watched(text, str(problem)):
                return [branch.lead, (f"{text} ", ""), (f"! {problem}", "error")]
        reading = _reading(item)
        assert reading
        name = [
            branch.lead,
            (
                _key(item).ljust(min(_NAME_COLUMNS, self.rows.columns // 4) - len(branch.path))
                + " ",
                "changed" * reading.changed,
            ),
        ]
        if branch.is_open and reading.child_count:
            return [*name, (reading.type, "dim")]
        mark = [(" ◀", "changed")] * reading.changed
        room = self.rows.columns - width_of(mark)
        return [*clip([*name, *value_line(reading, room - width_of(name))], room), *mark]

    def text_at(self, index: int) -> str:
        item = self.branches[index].node
        if reading := _reading(item):
            return f"{reading.type} {reading.path} = {reading.text}"
        return super().text_at(index).lstrip("▾▸▶ ")

    def expression(self) -> str:
        """The variable under the cursor, while this pane has the focus."""
        item = self.branch.node if self.branch and self.rows.active else None
        if isinstance(item, Component):
            return f"{item.vector.path}{'.' * (item.number < 4)}{item.name}"
        reading = _reading(item) if item else None
        return reading.path if reading else ""

    def with_expression(self, label: str, use: Callable[[str], object]) -> None:
        """Asks for one, unless the cursor is on a variable."""
        if expression := self.expression():
            use(expression)
        else:
            self.ui.ask(Question(label, use, hint="A variable or an HLSL expression"))

    def open(self) -> None:
        if self.branch and isinstance(level := self.branch.node, Level):
            self.ui.debugging.move(lambda debugger: None, level.number)
        else:
            self.toggle()

    def override(self) -> None:
        from engine.workspace.edits.locals import is_variable, set_at_step

        pause, name = self.ui.debugging.pause, self.expression()
        if not (pause and name and self.branch):
            super().override()
            return
        if pause.level or self.branch.path[0] not in _SETTABLE:
            raise CaptureError(f"{name} is no variable or constant of the function that is paused")

        def apply(text: str, everywhere: bool) -> None:
            self.ui.apply(lambda job: set_at_step(pause.step, name, text, everywhere=everywhere))

        def answered(text: str) -> None:
            one = Choice(pause.trace.title, partial(apply, text, False), "this time only")
            every = Choice(f"event {pause.trace.event}", partial(apply, text, True), "every time")
            if is_variable(pause.step, name):
                self.ui.choose(f"At line {pause.step.line}, for", [one, every])
            else:
                apply(text, everywhere=True)

        hint = "Numbers or, for a variable, any HLSL expression"
        self.ui.ask(Question(f"Set {name} to", answered, hint=hint))

    def drop(self) -> None:
        if self.branch and isinstance(watch := self.branch.node, Watched):
            debugging = self.ui.debugging
            debugging.set_watches(tuple(text for text in debugging.watches if text != watch.text))
        else:
            super().drop()


def _headings(pause: Pause) -> list[Item]:
    """The newest locals come first, since they are what the next statements use, and so does the
    latest output."""
    groups = [
        Heading(title, readings[::-1] if title in ("Locals", "Printed") else readings)
        for title, readings in pause.groups
    ]
    stack = [Level(*each) for each in enumerate(pause.step.stack)]
    headings = [Heading("Watches", pause.watches), *groups, Heading("Call stack", stack)]
    return [heading for heading in headings if heading.items]


def _component(vector: Reading, number: int) -> str:
    return format_leaf(vector.leaves[number], vector.style)


def value_line(reading: Reading, room: int) -> Line:
    """With every digit if that fits, and otherwise with fewer."""
    if reading.child_count:
        return [(reading.text, "dim")]
    leaves = reading.leaves
    named = len(leaves) > 2 and any(word in reading.name.lower() for word in _COLOR_WORDS)
    color = reading.color if named or reading.style is Style.COLOR else None
    lead: Line = [swatch(color), (" ", "")] if color else []
    numbers = [float(leaf) for leaf in leaves if isinstance(leaf, np.floating)]
    role = "" if np.isfinite(numbers).all() else "error"
    line = [
        *lead,
        (reading.text.strip("()").replace(",", "") if leaves[1:] else reading.text, role),
    ]
    for digits in (5, 4, 3, 2) if len(numbers) == len(leaves) and not reading.style else ():
        if width_of(line) > room:
            text = " ".join(rounded(number, digits) for number in numbers)
            line = [
                *lead,
                ("≈", "dim"),
                (re.sub(r"\b0\.", ".", text) if digits < 4 else text, role),
            ]
    return line
