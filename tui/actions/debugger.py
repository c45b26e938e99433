"""Starting the debugger, stepping, breakpoints and watches."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.capture.errors import CaptureError
from engine.debug.stepping.breakpoints import Breakpoint, parse_hits
from engine.replay import Job
from engine.workspace.wording import counted
from tui import subjects
from tui.actions.needs import DEBUGGING, FRAME, PAUSED, SOURCE
from tui.actions.registry import Section, action
from tui.interface.ui import Ui
from tui.widgets.prompt import Choice, Question

if TYPE_CHECKING:
    from engine.debug.stepping.debugger import Debugger

_SECTION = Section.DEBUGGING
_Step = Callable[["Debugger", bool], bool]
_STEPS: dict[str, tuple[_Step, str, str, str, str]] = {
    "step_over": (lambda at, back: at.step_over(back), "Step over", "n", "f10", "over"),
    "step_into": (lambda at, back: at.step_into(back), "Step into", "s", "f11", "into"),
    "step_out": (lambda at, back: at.step_out(back), "Step out", "o", "shift+f11", "out"),
    "continue": (lambda at, back: at.resume(back), "Continue", "c", "f5", "continue"),
}


def _run_to_ray(debugger: Debugger, backwards: bool) -> bool:
    from engine.debug.stepping.debugger import steps_from

    found = next((step for step in steps_from(debugger.step, backwards, True) if step.rays), None)
    return bool(found and debugger.move_to(found))


_GOALS: dict[str, _Step] = {
    "texture read": lambda at, back: at.run_to_sample(back),
    "ray": _run_to_ray,
    "discard": lambda at, back: at.run_to_discard(back),
    "NaN or infinity": lambda at, back: at.run_to_nan(back),
}


@action("debug", _SECTION, "Debug the selected pixel, vertex or thread", "d", "debug", FRAME)
def _debug(ui: Ui) -> None:
    ui.pane.debug()


@action("debug_other", _SECTION, "Debug a pixel, vertex or thread by number", "#", "", FRAME)
def _debug_other(ui: Ui) -> None:
    def start(text: str) -> None:
        ui.start_debugging(subjects.exactly(subjects.parse(text, ui.model.kind), ui.model.event))

    hint = "pixel X,Y · vertex INDEX · vertex INDEX,INSTANCE · thread X,Y,Z"
    hint += " · geometry PRIMITIVE · mesh X,Y,Z · closesthit X,Y, and so for every stage"
    ui.ask(Question("Debug", start, hint=hint))


def _step(step: _Step, backwards: bool, ui: Ui) -> None:
    from engine.questions.debug_session import stepping

    ui.debugging.move(stepping(step, backwards))


for id, (step, title, key, alias, label) in _STEPS.items():
    action(id, _SECTION, title, f"{key} {alias}", label, DEBUGGING)(partial(_step, step, False))
for id, (step, title, key, _, _) in _STEPS.items():
    action(f"{id}_back", _SECTION, f"{title}, backwards", key.upper(), "back", DEBUGGING)(
        partial(_step, step, True)
    )


def _run_to_cursor(backwards: bool, ui: Ui) -> None:
    from engine.questions.debug_session import at_line

    file, line = ui.source.running_place()

    def move(debugger: Debugger) -> str | None:
        found = debugger.run_to(file, line, backwards)
        return (
            None if found else f"Line {line} does not run {'before' if backwards else 'after'} this"
        )

    if ui.debugging.active:
        ui.debugging.move(move)
    else:
        ui.start_debugging(subjects.of_event(ui.model, ui.source.stage), at_line(file, line))


action("run_to_cursor", _SECTION, "Run to the cursor", "r ctrl+f10", "run here", SOURCE)(
    partial(_run_to_cursor, False)
)
action("run_to_cursor_back", _SECTION, "Run to the cursor, backwards", "R", "", DEBUGGING)(
    partial(_run_to_cursor, True)
)


@action("run_until", _SECTION, "Run to a texture read, discard or NaN", "G", "run until", DEBUGGING)
def _run_until(ui: Ui) -> None:
    def choice(goal: str, backwards: bool) -> Choice:
        name = f"{'previous' if backwards else 'next'} {goal}"

        def move(debugger: Debugger) -> str | None:
            return None if _GOALS[goal](debugger, backwards) else f"There is no {name}"

        return Choice(name, lambda: ui.debugging.move(move))

    ui.choose("Run to the", [choice(goal, back) for back in (False, True) for goal in _GOALS])


@action("breakpoint", _SECTION, "Set or clear a breakpoint", "b f9", "break", SOURCE)
def _breakpoint(ui: Ui) -> None:
    place = ui.source.running_place()
    if not ui.debugging.breakpoint_at(*place) and (changes := ui.debugging.changes_at(*place)):
        ui.debugging.toggle(changes[0])
        return
    new = None if ui.debugging.breakpoint_at(*place) else Breakpoint(*place)
    ui.debugging.set_breakpoint(*place, new)


@action("condition", _SECTION, "Give a breakpoint a condition or hit count", "B", "", SOURCE)
def _condition(ui: Ui) -> None:
    file, line = ui.source.running_place()
    old = ui.debugging.breakpoint_at(file, line) or Breakpoint(file, line)

    def set_it(text: str) -> None:
        parts = re.fullmatch(r"(.*?)\s*(?:#(.*))?", text)
        assert parts
        new = Breakpoint(file, line, parts[1], *parse_hits(parts[2] or ""), old.log)
        ui.debugging.set_breakpoint(file, line, new)
        if ui.debugging.active:
            ui.debugging.move(lambda debugger: f"Stops here: {len(debugger.stops(new))}")

    value = f"{old.condition} {f'#{old.hits_text}' if old.hits else ''}".strip()
    hint = "An HLSL condition such as i == 3, a hit count such as #5, #>=5 or #%5, or both"
    ui.ask(Question(f"Break at line {line} if", set_it, value, hint))


@action("log", _SECTION, "Log a message at a line, without stopping", "", "", SOURCE)
def _log(ui: Ui) -> None:
    file, line = ui.source.running_place()
    old = ui.debugging.breakpoint_at(file, line) or Breakpoint(file, line)

    def set_it(text: str) -> None:
        ui.debugging.set_breakpoint(file, line, replace(old, log=text))

    hint = "Text, with HLSL expressions in braces. With none, it stops here"
    ui.ask(Question(f"At line {line}, log", set_it, old.log, hint))


@action("watch", _SECTION, "Watch an expression", "w", "watch", DEBUGGING)
def _watch(ui: Ui) -> None:
    def add(text: str) -> None:
        ui.debugging.set_watches((*ui.debugging.watches, *filter(None, [text])))

    hint = "Any HLSL expression. End it with ,x for hex ,b binary ,i or ,u integer ,c colour"
    ui.ask(Question("Watch", add, ui.variables.expression() or ui.source.expression(), hint))


def _with_expression(ui: Ui, label: str, use: Callable[[str], object]) -> None:
    """In the source pane it offers the one under the cursor."""
    if offered := ui.source.expression():
        ui.ask(Question(label, use, offered, "A variable or an HLSL expression"))
    else:
        ui.variables.with_expression(label, use)


@action("break_on_change", _SECTION, "Break when a variable changes, or stop", "&", "", PAUSED)
def _break_on_change(ui: Ui) -> None:
    pause = ui.debugging.pause
    assert pause

    def done(found: tuple[Breakpoint, int]) -> None:
        new, count = found
        if ui.debugging.toggle(new):
            ui.say(f"Stops after {new.changes} changes: {counted(count, 'time')} in all", "note")
        else:
            ui.say(f"No longer stops when {new.changes} changes", "note")

    def toggle(text: str) -> None:
        def work(job: Job) -> tuple[Breakpoint, int]:
            debugger = pause.debugger()
            new = debugger.breakpoint_on_change(text, pause.level)
            return new, len(debugger.stops(new))

        ui.jobs.start("choices", work, done)

    _with_expression(ui, "Break on a change of", toggle)


@action("last_write", _SECTION, "Go to the last write of a variable", "L", "last write", PAUSED)
def _last_write(ui: Ui) -> None:
    level = ui.debugging.pause.level if ui.debugging.pause else 0

    def go(path: str) -> None:
        def move(debugger: Debugger) -> str:
            if not debugger.go_to_last_write(path, level):
                raise CaptureError(f"Nothing has written {path} since the shader started")
            return f"{path} was last written here, by {debugger.trace.title}"

        ui.debugging.move(move)

    _with_expression(ui, "Last write of", go)


@action("stop", _SECTION, "Stop debugging", "X shift+f5", "stop", DEBUGGING)
def _stop(ui: Ui) -> None:
    ui.debugging.stop()
