"""Keeps the user's place on disk, and takes it up again after a quit or a crash."""

import time
from functools import partial

from engine.capture.findings import Invocation, Pixel
from engine.workspace.edits.journal import Position, Recovery
from engine.workspace.wording import counted
from tui import subjects
from tui.conflicts import conflict_question
from tui.interface.ui import Ui
from tui.model import last_work
from tui.widgets.prompt import Choice, Question


def position_of(ui: Ui) -> Position:
    model, debugging, pause = ui.model, ui.debugging, ui.debugging.pause
    # A ray may run one shader many times, so its place is kept at the raygen shader's call.
    step = pause.step.at_level(pause.step.nesting)[0] if pause else None
    return Position(
        model.event,
        model.file,
        ui.source.editor.line if ui.source.editing else model.line,
        model.pixel,
        step.trace.invocation if step else None,
        step.index if step else 0,
        debugging.breakpoints,
        debugging.watches,
    )


def begin(ui: Ui, event: int | None, invocation: Invocation | None, *, unsaved_work: bool) -> None:
    """Where the command line says, else where the last run left off."""
    position = ui.workspace.position
    ui.once_replayed(partial(_restore_marks, ui, position))
    if invocation:
        ui.model.pixel = (invocation.x, invocation.y) if isinstance(invocation, Pixel) else None
        ui.once_replayed(partial(ui.start_debugging, subjects.exactly(invocation, event)))
    elif event is None:
        _restore_place(ui, position)
        if not unsaved_work:
            ui.once_replayed(partial(_restore_debugger, ui, position))


def _restore_marks(ui: Ui, position: Position) -> None:
    ui.debugging.breakpoints = position.breakpoints
    ui.debugging.watches = position.watches


def _restore_place(ui: Ui, position: Position) -> None:
    """Before the frame is ready. The capture may have changed since."""
    if position.event is not None and 0 <= position.event < len(ui.workspace.capture.events):
        ui.model.select(position.event)
        ui.model.pixel, ui.model.file, ui.model.line = position.pixel, position.file, position.line


def _restore_debugger(ui: Ui, position: Position) -> None:
    if position.invocation and position.event == ui.model.event:
        from engine.questions.debug_session import at_step

        find = subjects.exactly(position.invocation, position.event)
        ui.start_debugging(find, at_step(position.step))


def offer(ui: Ui, recovery: Recovery) -> None:
    def recover() -> None:
        ui.debugging.stop()
        ui.workspace.recover(recovery)
        _restore_place(ui, recovery.position)
        ui.once_replayed(resume)
        ui.model.edited()
        for conflict in ui.workspace.conflicts.values():
            ui.ask_in_turn(conflict_question(ui, conflict))

    def discard() -> None:
        ui.workspace.discard(recovery)
        _restore_marks(ui, Position())
        ui.model.pixel = None
        ui.model.select(last_work(ui.workspace))

    def resume() -> None:
        _restore_marks(ui, recovery.position)
        _restore_debugger(ui, recovery.position)
        if recovery.drafts:
            path = (
                ui.model.file if ui.model.file in recovery.drafts else next(iter(recovery.drafts))
            )
            ui.model.show_line(path or "", recovery.position.line)
            ui.perform("edit")

    left = [counted(len(recovery.edits), "edit")] if recovery.edits is not None else []
    left += [f"text being typed in {', '.join(recovery.drafts)}"] * bool(recovery.drafts)
    when = time.strftime("%d %b %H:%M", time.localtime(recovery.time))
    hint = f"Unsaved work from {when}: {' and '.join(left)}."
    hint += " The capture has changed since." * recovery.file_changed
    choices = [
        Choice("Restore it", recover),
        Choice("Not now", lambda: None, "it is offered again next time"),
        Choice("Discard it", discard, "and start afresh"),
    ]
    ui.ask(Question("Unsaved work", hint=hint, choices=choices))
