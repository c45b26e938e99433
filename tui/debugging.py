"""Drives a debug session. It lives in one lane, which takes keys in the order that they were
typed; the panes see only the `Pause` that each move ends in."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.capture.findings import Pixel
from engine.debug.stepping.breakpoints import Breakpoint
from engine.replay import Job, Replay
from engine.workspace.edits import editing
from tui.model import Model, Topic

if TYPE_CHECKING:
    from engine.questions.debug_session import DebugSession, Move, Pause
    from engine.questions.trace import Traced

_LANE = "debugger"
_RETRACING = "retrace"
_AHEAD = "retrace ahead"


class Debugging:
    def __init__(self, model: Model, say: Callable[[str, str], None]) -> None:
        self.pause: Pause | None = None
        self.active = False  # Also while it starts.
        self.breakpoints: tuple[Breakpoint, ...] = ()
        self.watches: tuple[str, ...] = ()
        self._model = model
        self._say = say
        self._session: DebugSession | None = None
        self.replay = model.workspace.replay  # The one whose lines breakpoints and pauses are on.
        model.follow(self._retrace_ahead, Topic.EDITS)
        model.follow(self._frame_changed, Topic.FRAME)
        model.follow(self._event_changed, Topic.EVENT)

    @property
    def retracing(self) -> bool:
        return self._model.jobs.busy(_RETRACING)

    def start(self, find: Callable[[Replay], Traced], first: Move = lambda debugger: None) -> None:
        from engine.questions.debug_session import DebugSession

        def work(job: Job) -> Pause:
            self._session = None
            traced = find(self.replay.with_job(job))
            self._session = DebugSession(traced, self.breakpoints, self.watches)
            return self._session.begin(first)

        self.active = True
        self._model.jobs.cancel(_RETRACING)
        self._model.jobs.cancel(_AHEAD)
        self._model.jobs.start(_LANE, work, self._arrived, self._ended, activity="Tracing")

    def stop(self) -> None:
        self._model.jobs.cancel(_LANE)
        self._model.jobs.cancel(_RETRACING)
        self._model.jobs.cancel(_AHEAD)
        self.active, self.pause, self._session = False, None, None
        self._model.announce(Topic.PAUSE)

    def move(self, move: Move, level: int = 0) -> None:
        breakpoints, watches = list(self.breakpoints), self.watches

        def work(job: Job) -> Pause | None:
            if (session := self._session) is None:
                return None
            session.debugger.breakpoints, session.watches = breakpoints, watches
            return session.move(move, level)

        self._model.jobs.start(_LANE, work, self._arrived, activity="Stepping", queued=True)

    def set_watches(self, watches: tuple[str, ...]) -> None:
        self.watches = tuple(dict.fromkeys(watches))
        if self.active:
            self.move(lambda debugger: None, self.pause.level if self.pause else 0)
        self._model.announce(Topic.MARKS)

    def breakpoint_at(self, file: str, line: int) -> Breakpoint | None:
        on_lines = (b for b in self.breakpoints if not b.changes)
        return next((b for b in on_lines if (b.file, b.line) == (file, line)), None)

    def changes_at(self, file: str, line: int) -> list[Breakpoint]:
        """Those on variables that the line declares."""
        return [b for b in self.breakpoints if b.changes and (b.file, b.line) == (file, line)]

    def toggle(self, breakpoint: Breakpoint) -> bool:
        """Returns whether it is now set."""
        others = tuple(each for each in self.breakpoints if each != breakpoint)
        is_new = others == self.breakpoints
        self.breakpoints = (*others, breakpoint) if is_new else others
        self._model.announce(Topic.MARKS)
        return is_new

    def set_breakpoint(self, file: str, line: int, new: Breakpoint | None) -> None:
        others = [b for b in self.breakpoints if b != self.breakpoint_at(file, line)]
        self.breakpoints = (*others, new) if new else tuple(others)
        self._model.announce(Topic.MARKS)

    def _arrived(self, pause: Pause | None, *, after_edit: bool = False) -> None:
        if pause is None:
            return
        before, self.pause, model = self.pause, pause, self._model
        if before is None or before.trace is not pause.trace:
            model.select(pause.trace.event)
            if isinstance(pixel := pause.trace.invocation, Pixel):
                model.point_at((pixel.x, pixel.y))
                self._show_slice(pause.trace.event, pixel.slice)
        moved = before is None or (before.step, before.level) != (pause.step, pause.level)
        # After an edit, the cursor stays on what was edited: it may be nudged again.
        if moved and not (after_edit and before and _line_of(before) == _line_of(pause)):
            model.show_line(*_line_of(pause))
        model.announce(Topic.PAUSE)
        if notes := [*(each.text for each in pause.logged), *filter(None, [pause.remark])]:
            self._say(" · ".join(notes), "note")

    def _show_slice(self, event: int, slice: int | None) -> None:
        """The image that follows the event is of its first slice."""
        targets = self.replay.bound(event).targets
        view = next(filter(None, (*targets.colors, targets.depth)), None)
        if slice and view and self._model.view is None:
            self._model.show_view(replace(view, first_slice=view.first_slice + slice))

    def _ended(self, why: str) -> None:
        self.stop()
        self._say(why, "error")

    def _event_changed(self) -> None:
        if self.pause and self.pause.trace.event != self._model.event:
            self.stop()

    def _frame_changed(self) -> None:
        self._model.jobs.cancel(_AHEAD)
        if self._move_to(self._model.workspace.replay) and self.active:
            self._model.jobs.start(_LANE, lambda job: self._session, self._retrace, queued=True)

    def _move_to(self, new: Replay) -> bool:
        """Returns whether its edits are other ones."""
        old, self.replay = self.replay, new
        if new is old or old.edits == new.edits:
            return False
        from engine.questions.debug_session import carried

        self.breakpoints = tuple(dict.fromkeys(carried(b, old, new) for b in self.breakpoints))
        self._model.announce(Topic.MARKS)
        return True

    def _retrace(self, session: DebugSession | None) -> None:
        """In a lane of its own, so that the old trace can be stepped until the new one is ready."""
        if session is None:
            return

        def work(job: Job) -> Traced:
            return session.retrace(self.replay.with_job(job))

        done = partial(self._follow, session)
        self._model.jobs.start(_RETRACING, work, done, self._ended, activity="Tracing")

    def _retrace_ahead(self) -> None:
        """It is traced on the interpreter, so it need not wait for the edit's native code.
        If this fails, the replay will say why."""
        session, workspace, jobs = self._session, self._model.workspace, self._model.jobs
        if not (session and self.pause):
            return
        document, edits = workspace.document, workspace.edits
        traced = self._model.goes_first = Event()

        def work(job: Job) -> tuple[Replay, Traced | None]:
            try:
                replay = document.replay(edits)
                working = replay.with_job(job)
                editing.check(document, working)
                is_unsettled = editing.unsettled_moves(document, edits, workspace.local)
                if is_unsettled or not session.can_go_ahead(working):
                    return replay, None
                return replay, session.retrace(working, ahead=True)
            finally:
                traced.set()

        def done(found: tuple[Replay, Traced | None]) -> None:
            replay, traced = found
            if traced and self._move_to(replay):
                jobs.cancel(_RETRACING)
                self._follow(session, traced)

        jobs.start(_AHEAD, work, done, lambda why: None)

    def _follow(self, session: DebugSession, traced: Traced) -> None:
        arrived = partial(self._arrived, after_edit=True)
        self._model.jobs.start(
            _LANE, lambda job: session.follow(traced), arrived, self._ended, queued=True
        )


def _line_of(pause: Pause) -> tuple[str, int]:
    call = pause.step.stack[pause.level]
    return call.file, call.line
