"""The launched frame, with its edits and its debug session. The lanes that run beside the debugged
invocation are the protocol's threads: they are all stopped at one statement, and a step in any of
them makes that the debugged one."""

from collections.abc import Callable
from typing import NamedTuple

from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation
from engine.debug.stepping.debugger import Debugger
from engine.debug.stepping.subject import name_of
from engine.debug.stepping.trace import Step
from engine.questions.answer import describe_caveats
from engine.questions.debug_session import DebugSession, Move, Pause, in_lane, stepping
from engine.replay import Replay
from engine.workspace.edits.locals import set_at_step
from engine.workspace.workspace import Workspace
from framestep.dap.arguments import Choice, Launch
from framestep.dap.breakpoints import Breakpoints
from framestep.dap.client import Client
from framestep.dap.connection import Json
from framestep.dap.launching import chosen_trace
from framestep.dap.numbering import Numbering
from framestep.dap.sources import Sources
from hlsl.diagnostics import CompileError
from hlsl.options import Stage


class Level(NamedTuple):
    """One frame of one thread's stack."""

    invocation: Invocation
    depth: int = 0  # From the innermost.


class Target:
    def __init__(self, client: Client, workspace: Workspace, launch: Launch) -> None:
        self.workspace = workspace
        self.launch = launch
        self._tried = workspace.edits
        self.sources = Sources(client, workspace, workspace.checked())
        self.breakpoints = Breakpoints(client, self.sources)
        self.threads = Numbering[Invocation]("thread")
        self._client = client
        self._started = False
        self._behind = ""  # Why the trace is older than the edits, if it is.
        self._lanes: dict[tuple[Step, Invocation], Debugger] = {}
        self.session = DebugSession(chosen_trace(self.replay, launch, launch))
        self.threads.number(self.here.invocation)  # So that it is thread 1.
        for warning in workspace.local.warnings():
            client.print(warning, "important")
        workspace.watch(
            lambda paths: client.post(self.follow_edits),
            lambda error: client.post(lambda: client.print(str(error), "stderr")),
            poll=launch.poll,
        )

    @property
    def replay(self) -> Replay:
        return self.sources.replay.with_job(self._client.job)

    @property
    def here(self) -> Level:
        """A thread is a whole ray's, whichever of its shaders it is in."""
        return Level(self.session.trace.root.invocation)

    def warnings(self) -> list[str]:
        caveats = self.session.caveats
        lacks = f"This depends on {describe_caveats(caveats)}" if caveats else ""
        subject = self.session.trace.subject
        undone = (
            f"These values are from other text than {path} now has"
            for path in subject.replay.shader(subject.shader).files
            if subject.replay.source(path).text != self.sources.shown_text(path)
        )
        return list(filter(None, [self._behind or next(undone, ""), lacks]))

    # Lanes.

    def list_threads(self) -> list[Json]:
        trace = self.session.trace
        reach = self.launch.lanes or ("quad" if trace.stage is Stage.PIXEL else "wave")
        lanes = filter(None, (trace.root.subject.invocations[n] for n in trace.neighbours(reach)))
        return [
            {"id": self.threads.number(each), "name": name_of(each)}
            for each in dict.fromkeys([trace.root.invocation, *lanes])
        ]

    def lane(self, level: Level) -> Debugger:
        """At this statement, or as near to it as that lane comes."""
        own = self.session.debugger
        if level.invocation == own.trace.root.invocation:
            return own
        key = own.step, level.invocation
        if key not in self._lanes:
            other = Debugger(own.trace)
            other.move_to(own.step)
            other.switch_lane(self._lane_number(level.invocation))
            self._lanes = {k: v for k, v in self._lanes.items() if k[0] is own.step} | {key: other}
        return self._lanes[key]

    def _lane_number(self, invocation: Invocation) -> int:
        lanes = self.session.trace.root.subject.invocations
        if invocation not in lanes:
            raise CaptureError(f"{name_of(invocation)} does not run beside what is being debugged")
        return lanes.index(invocation)

    def _turn_to(self, invocation: Invocation) -> None:
        if invocation != self.here.invocation:
            self.session.move(in_lane(self._lane_number(invocation)))

    # Moving.

    def start(self) -> None:
        self._started = True
        self._report(self.session.begin())
        for warning in self.warnings():
            self._client.print(warning, "important")
        debugger = self.session.debugger
        if self.launch.no_debug:
            debugger.breakpoints = []
            self._move(stepping(Debugger.resume))
            self.end()
        elif self.launch.stop_on_entry or self.breakpoints.hit(debugger):
            self._stopped("entry")
        else:
            self.step(self.here.invocation, Debugger.resume)

    def step(
        self, invocation: Invocation, how: Callable[[Debugger, bool], bool], backwards: bool = False
    ) -> None:
        """It stops at the closing brace, so that one can look and go back. To go on from there
        ends the session."""
        self._turn_to(invocation)
        at_end = self.session.debugger.step is self.session.trace.root.steps[-1]
        if at_end and how is Debugger.resume and not backwards:
            self.end()
        else:
            self._stopped("step", self._move(stepping(how, backwards)).remark)

    def choose(self, choice: Choice) -> None:
        self.session = DebugSession(chosen_trace(self.replay, choice, self.launch))
        self._behind = self._behind if self.replay.edits != self._tried else ""
        self.breakpoints.place(self.session.debugger)
        self._invalidate()
        self.start()

    def end(self) -> None:
        self._client.tell("exited", exitCode=0)
        self._client.tell("terminated")

    def _move(self, move: Move) -> Pause:
        before = self.session.debugger.step
        pause = self.session.move(move)
        for step in _run_between(before, pause.step):
            for text in step.printed:
                self._client.print(text, "stdout", **self.place_of(step))
        self._report(pause)
        return pause

    def _report(self, pause: Pause) -> None:
        for step, text in pause.logged:
            self._client.print(text, **self.place_of(step))
        if pause.remark:
            self._client.print(pause.remark)

    def place_of(self, step: Step) -> Json:
        return self.sources.place(step.trace.subject.replay, step.file, step.line)

    def _stopped(self, reason: str, description: str = "") -> None:
        more: Json = {}
        if reason != "edit" and (hit := self.breakpoints.hit(self.session.debugger)):
            reason, more = "breakpoint", {"hitBreakpointIds": hit}
        more |= {"description": description} if description else {}
        thread = self.threads.number(self.here.invocation)
        self._client.tell("stopped", reason=reason, threadId=thread, allThreadsStopped=True, **more)

    # Edits.

    def set(self, level: Level, name: str, value: str, *, everywhere: bool = False) -> None:
        if level.depth:
            raise CaptureError(f"{name} is a caller's: step out to set it")
        if self._behind:
            raise CaptureError(f"{name} cannot be set yet. {self._behind}")
        step = self.lane(level).step
        if not self.workspace.apply(set_at_step(step, name, value, everywhere=everywhere)):
            return
        if problem := self._retrace():
            self.workspace.undo()
            self._retrace()
            raise problem
        self._invalidate()

    def follow_edits(self) -> None:
        """Replays, and stays on the matching statement."""
        if self.workspace.edits == self._tried:
            return
        if problem := self._retrace():
            self._client.print(self._behind, "important")
        for each in problem.diagnostics if isinstance(problem, CompileError) else ():
            file, place = each.span.file, {}
            if file in self.workspace.local.texts:
                line = self._client.its_line(each.span.line)
                place = {"source": self.sources.describe(file), "line": line}
            self._client.print(str(each), "stderr", **place)
        self._invalidate()
        if self._started:
            self._stopped("edit", self._behind or "Replayed after an edit")

    def _retrace(self) -> CaptureError | CompileError | None:
        """Returns why the old trace has to stay, if it does."""
        self._tried, self._behind, problem = self.workspace.edits, "", None
        try:
            self.sources.replay = self.workspace.checked()
            ahead = self.session.can_go_ahead(self.replay)
            self._report(self.session.follow(self.session.retrace(self.replay, ahead=ahead)))
        except (CaptureError, CompileError) as error:
            cause, problem = str(error).partition("\n")[0], error
            self._behind = f"These values are from before the last edit: {cause}"
        self.breakpoints.place(self.session.debugger)
        return problem

    def _invalidate(self) -> None:
        if self._client.manners.supports_invalidated_event:
            self._client.tell("invalidated", areas=["variables"])
        self._client.tell("framestep.changed")


def _run_between(before: Step, after: Step) -> list[Step]:
    """None if the move was backwards, or to another lane."""
    if before.trace is after.trace and not before.trace.recording.service_calls:
        return after.trace.steps[before.index : after.index]
    steps = list(after.trace.root.every_step())
    return steps[steps.index(before) : steps.index(after)] if before in steps else []
