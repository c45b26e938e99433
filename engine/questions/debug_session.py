"""One invocation being debugged, for any view: the UI, `debug`, the API and the debug adapter.

A session is a `Debugger` with its trace's caveats and the user's watches. A view hands it a `Move`
and shows the `Pause` that comes back, which is a value that any thread may keep. After an edit,
`retrace` runs the same invocation again, `follow` goes to the matching statement of that, and
`carried` moves the breakpoints with their lines.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from engine.capture.bound import dispatches
from engine.capture.errors import CaptureError
from engine.capture.findings import Thread
from engine.capture.pipelines import every_shader
from engine.debug.readings import Watched
from engine.debug.stepping.breakpoints import Breakpoint
from engine.debug.stepping.debugger import Debugger
from engine.debug.stepping.moved_lines import moved_line
from engine.debug.stepping.trace import Group, Step, Trace
from engine.questions.answer import Answer, describe_caveats
from engine.questions.trace import Traced, trace
from engine.replay import Replay
from engine.replay.shaders.catalog import Shaders
from hlsl.classes import dataclass

Move = Callable[[Debugger], str | None]  # It may return something to tell the user.


class Logged(NamedTuple):
    step: Step
    text: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Pause(Answer):
    step: Step
    level: int  # Of the call stack.
    groups: list[Group]
    watches: list[Watched]
    remark: str
    logged: list[Logged]  # By the breakpoints that the move went past or came to.

    @property
    def trace(self) -> Trace:
        return self.step.trace

    def debugger(self) -> Debugger:
        """One of the caller's own, at this step."""
        debugger = Debugger(self.trace)
        debugger.move_to(self.step)
        return debugger


class DebugSession:
    def __init__(
        self, traced: Traced, breakpoints: Iterable[Breakpoint] = (), watches: Iterable[str] = ()
    ) -> None:
        self.debugger = Debugger(traced.trace, breakpoints)
        self.caveats = traced.caveats
        self.watches = tuple(watches)
        self._first = traced.trace.invocation
        self._expect_edits()

    @property
    def trace(self) -> Trace:
        return self.debugger.trace

    def _expect_edits(self) -> None:
        """While this session lives, an edit to its shader is lowered for it first."""
        subject = self.trace.root.subject
        shader = subject.replay.shader(subject.shader)
        if shader.main and shader.options:
            subject.replay.session.compiler.debugged[self] = shader.main, shader.options.entry

    def begin(self, first: Move = lambda debugger: None) -> Pause:
        remark = first(self.debugger) or self._introduction()
        return self._pause(remark, 0, self.logged(self._between(None, self.debugger.step)))

    def move(self, move: Move, level: int = 0) -> Pause:
        before = self.debugger.step
        remark = move(self.debugger) or ""
        return self._pause(remark, level, self.logged(self._between(before, self.debugger.step)))

    def _between(self, before: Step | None, after: Step) -> Iterator[Step]:
        """Those that a move goes past or comes to. One to another lane has none."""
        if before is None or before.trace.root is after.trace.root:
            steps = list(after.trace.root.every_step())
            start, stop = steps.index(before) if before else -1, steps.index(after)
            yield from steps[start + 1 : stop + 1] if start < stop else steps[stop:start][::-1]

    def can_go_ahead(self, replay: Replay) -> bool:
        """Whether to `retrace` before that replay has run. For a draw, that pays if an edit has
        changed this shader, and none that an earlier event runs."""
        old, session = self.trace.root.subject, replay.session
        if isinstance(self.trace.root.invocation, Thread):
            return True
        changed = {
            number
            for number in Shaders(session.originals, session.compiler, replay.edits).touched()
            if _code_of(replay, number) is not _code_of(old.replay, number)
        }
        pipelines = replay.capture.pipelines
        users = {n for n, each in pipelines.items() if not changed.isdisjoint(every_shader(each))}
        return old.shader in changed and not any(
            action.state.graphics_pipeline in users
            if action.draws
            else dispatches(action.command) and action.state.compute_pipeline in users
            for action in session.timeline.actions_before(session.timeline.rank(old.event))
        )

    def retrace(self, replay: Replay, *, ahead: bool = False) -> Traced:
        """The slow half of following an edit. It changes nothing, so any thread may run it."""
        old = self.trace.root
        sought = self._first if old.is_helper else old.invocation  # A helper has no fragment.
        found = trace(replay, sought, old.event, ahead=ahead)
        if sought == old.invocation:
            return found
        lanes = found.trace.subject.invocations
        if old.invocation not in lanes:
            return found
        helper = found.trace.in_thread(lanes.index(old.invocation))
        return Traced(trace=helper, caveats=found.caveats)

    def follow(self, traced: Traced) -> Pause:
        self.debugger.follow(traced.trace)
        self.caveats = traced.caveats
        self._expect_edits()
        return self._pause(traced.trace.note, 0, [])

    def watch(self, text: str, level: int = 0) -> Watched:
        try:
            return Watched(text, self.debugger.watch(text, level))
        except CaptureError as error:
            return Watched(text, str(error).partition("\n")[0])

    def logged(self, steps: Iterable[Step]) -> list[Logged]:
        """What the breakpoints with a message have to say at these steps."""
        debugger = self.debugger
        messages = [
            (each.log, set(debugger.hits(each))) for each in debugger.breakpoints if each.log
        ]
        return [
            Logged(step, self._filled_in(message, step))
            for step in (steps if messages else ())
            for message, hits in messages
            if step in hits
        ]

    def _filled_in(self, message: str, step: Step) -> str:
        def value(braces: re.Match[str]) -> str:
            try:
                return self.debugger.watch_at(braces[1], step).text
            except CaptureError as error:
                return f"<{error}>"

        return re.sub(r"\{([^{}]+)\}", value, message)

    def _pause(self, remark: str, level: int, logged: list[Logged]) -> Pause:
        level = min(level, self.debugger.step.nesting)
        return Pause(
            step=self.debugger.step,
            level=level,
            groups=self.debugger.variables(level),
            watches=[self.watch(text, level) for text in self.watches],
            remark=remark,
            logged=logged,
            caveats=self.caveats,
        )

    def _introduction(self) -> str:
        notes = [
            f"Debugging {self.trace.title} of event {self.trace.event}",
            self.trace.note,
            "the trace stops short, at its limit" if self.trace.truncated else "",
            f"it depends on {describe_caveats(self.caveats)}" if self.caveats else "",
        ]
        return "; ".join(filter(None, notes))


def _code_of(replay: Replay, shader: int) -> object:
    compilation = replay.shader(shader).compilation
    return compilation and compilation.routine


def carried(breakpoint: Breakpoint, old: Replay, new: Replay) -> Breakpoint:
    """On the line that its own has become."""
    try:
        before, after = (each.source(breakpoint.file).text for each in (old, new))
    except CaptureError:
        return breakpoint
    return replace(breakpoint, line=moved_line(before, after, breakpoint.line))


# Moves.


def stepping(step: Callable[[Debugger, bool], bool], backwards: bool = False) -> Move:
    """`step` is such as `Debugger.step_over`."""

    def move(debugger: Debugger) -> str | None:
        if step(debugger, backwards):
            return None
        return "At the start of the shader" if backwards else _ending(debugger.trace)

    return move


def _ending(trace: Trace) -> str:
    if trace.truncated:
        return "The trace stops here, at its limit"
    outputs = ", ".join(f"{each.name} = {each.text}" for each in trace.output_readings[:1])
    detail = "the pixel was discarded" if trace.discarded else outputs
    return f"At the end of the shader: {detail}" if detail else "At the end of the shader"


def at_line(file: str | None, line: int | None) -> Move:
    def move(debugger: Debugger) -> str | None:
        if not (file and line) or debugger.step.span[:2] == (file, line):
            return None
        if not debugger.run_to(file, line):
            return f"Line {line} does not run for {debugger.trace.title}"
        return None

    return move


def at_step(index: int) -> Move:
    """By way of the step before, so that only what that one wrote is marked as changed."""

    def move(debugger: Debugger) -> None:
        debugger.go_to(index - 1)
        debugger.go_to(index)

    return move


def where(file: str, line: int, condition: str, remark: str) -> Move:
    def move(debugger: Debugger) -> str:
        hits = debugger.hits(Breakpoint(file, line, condition))
        debugger.move_to((hits or debugger.trace.steps)[0])
        return remark

    return move


def in_lane(thread: int) -> Move:
    def move(debugger: Debugger) -> str:
        debugger.switch_lane(thread)
        helper = ", a helper lane" if debugger.trace.is_helper else ""
        return f"Debugging {debugger.trace.title}{helper}"

    return move
