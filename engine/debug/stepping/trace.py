"""The steps that one pixel, vertex or thread took through its shader."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import field
from enum import StrEnum
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from msgspec import to_builtins

from engine.capture.findings import Invocation
from engine.debug.errors import DebugError
from engine.debug.readings import Reading, text_reading
from engine.debug.stepping.emitted import emitted_readings
from engine.debug.stepping.printf import printed_text
from engine.debug.stepping.rays.callees import callee_of
from engine.debug.stepping.rays.calls import Ran
from engine.debug.stepping.rays.log import RayLog
from engine.debug.stepping.rays.readings import ray_readings, system_values
from engine.debug.stepping.rays.stories import Ray
from engine.debug.stepping.recording import Entry, Lane, Recording
from engine.debug.stepping.subject import Subject, name_of
from engine.debug.stepping.variables import Variables
from hlsl.abi import EMITTED_OFFSET, returned
from hlsl.classes import dataclass
from hlsl.collector import collector_paused
from hlsl.ir import debug_info as marks
from hlsl.ir.debug_info import Frame, Lifetime, Scope, SourceVariable, visible
from hlsl.options import GROUP_STAGES, RAY_STAGES, Stage
from hlsl.span import Span


class StepKind(StrEnum):
    STATEMENT = "statement"
    END = "end"  # A function's closing brace.
    RESUME = "resume"  # Back in a statement, after a call that it made.


class Call(NamedTuple):
    """One level of a call stack."""

    function: str
    file: str
    line: int


class Printed(NamedTuple):
    time: int
    text: str


class Group(NamedTuple):
    """A heading in the tree of variables."""

    title: str
    readings: list[Reading]


@dataclass(eq=False, slots=True)
class Step:
    """A place to stop: just before something runs."""

    trace: Trace = field(repr=False)
    index: int
    kind: StepKind
    span: Span
    depth: int  # 0 in the entry point.
    time: int = field(repr=False)
    frame: Frame = field(repr=False)
    scope: Scope | None = field(repr=False)

    @property
    def file(self) -> str:
        return self.span.file

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def function(self) -> str:
        return self.frame.function

    @property
    def stack(self) -> list[Call]:
        """This step's function first, and the entry point last: for a ray, the raygen shader's."""
        own = [Call(frame.function, *span[:2]) for frame, _, span in self.levels()]
        return own + (self.trace.caller.stack if self.trace.caller else [])

    @property
    def nesting(self) -> int:
        """Its depth in the whole `stack`."""
        return self.depth + self.trace.nesting

    def at_level(self, level: int) -> tuple[Step, int]:
        """The step whose shader has this level of the whole `stack`, and the level within that."""
        if not 0 <= level <= self.nesting:
            raise DebugError(f"the call stack has levels 0 to {self.nesting}, and no level {level}")
        caller = self.trace.caller
        return (
            caller.at_level(level - self.depth - 1)
            if caller and level > self.depth
            else (self, level)
        )

    @property
    def callees(self) -> list[Trace]:
        """The shaders that its TraceRay, CallShader or ReportHit runs, in order."""
        return self.trace.callees(self)

    @property
    def rays(self) -> list[Ray]:
        """Those that it traces, and the queries that it is the last to change."""
        return self.trace.rays.ended(self.time, self.end)

    @property
    def ray(self) -> Ray | None:
        """The one that it is about to trace, else the latest, else the one that led here."""
        traced = [each for each in self.rays if not each.query]
        found = next(iter(traced), None) or self.trace.rays.latest(self.time)
        return found or (self.trace.caller.ray if self.trace.caller else None)

    def levels(self) -> Iterator[tuple[Frame, Scope | None, Span]]:
        frame: Frame | None = self.frame
        scope, span = self.scope, self.span
        while frame:
            yield frame, scope, span
            scope, span, frame = frame.caller_scope, frame.call, frame.caller

    def level(self, level: int) -> tuple[Frame, Scope | None]:
        """0 is this step's own, and 1 its caller's."""
        if not 0 <= level <= self.depth:
            raise DebugError(f"the call stack has levels 0 to {self.depth}, and no level {level}")
        return list(self.levels())[level][:2]

    @property
    def end(self) -> int:
        """The time of the next step."""
        trace = self.trace
        if self is trace.steps[-1]:
            return trace.recording.end_of(trace.lane.wave)
        return trace.steps[self.index + 1].time

    def entries(self) -> Iterator[tuple[int, Entry]]:
        return self.trace.recording.between(self.time, self.end, self.trace.lane)

    @property
    def _called(self) -> int:
        """When the call that this step comes back from began, or else its own time."""
        first, steps = self.index, self.trace.steps
        while self.kind is StepKind.RESUME and first and steps[first - 1].depth > self.depth:
            first -= 1
        return steps[first].time

    @property
    def changed(self) -> list[Reading]:
        """What running this step writes, with the new values."""
        changed = list(self.trace.values.changes(self.time, self.end, self.frame, self._called))
        steps = self.trace.steps[self.index + 1 : self.index + 2]
        if steps and steps[0].kind is StepKind.END and steps[0].frame is self.frame:
            changed += self.trace.result(steps[0], "return")
        return changed

    @property
    def changes(self) -> dict[str, Any]:
        return {reading.path: reading.value for reading in self.changed}

    @property
    def printed(self) -> list[str]:
        return [each.text for each in self.trace.printed_between(self.time, self.end)]

    def as_json(self) -> dict[str, Any]:
        place = {"file": self.file, "line": self.line, "function": self.function}
        facts: dict[str, Any] = {
            "depth": self.nesting,
            "kind": self.kind.value,
            "changes": self.changes,
        }
        facts |= {"stage": self.trace.stage.value} if self.trace.stage in RAY_STAGES else {}
        facts |= {"rays": [ray.as_json() for ray in rays]} if (rays := self.rays) else {}
        return place | facts | ({"printed": printed} if (printed := self.printed) else {})


class Trace:
    """`steps` is never empty. The last one is the entry point's closing brace, unless the trace is
    `truncated`; far past the limit it has no outputs either.

    Each shader that a ray leads to has a trace of its own, which is recorded when it is first asked
    for. `Step.callees` and `caller` join them.
    """

    def __init__(
        self,
        subject: Subject,
        recording: Recording,
        thread: int,
        note: str = "",
        *,
        rejected: bool = False,
        caller: Step | None = None,
    ) -> None:
        invocation = subject.invocations[thread]
        assert invocation is not None
        self.subject = subject
        self.recording = recording
        self.thread = thread  # Its index in the wave or group.
        self.lane = Lane(*divmod(thread, recording.lanes))
        self.event = subject.event
        self.invocation: Invocation = invocation
        self.stage = subject.compiled.reflection.stage
        self.truncated = recording.is_truncated(self.lane.wave)
        self.note = note  # Such as that this fragment failed the depth test.
        self.rejected = rejected  # A fragment that was shaded, but not written.
        self.caller = caller
        self.nesting: int = caller.nesting + 1 if caller else 0  # Of its entry point.
        self._callees: dict[int, list[Trace]] = {}
        self.values = Variables(subject, recording, self.lane)
        with collector_paused():
            self.steps = list(self._find_steps())
        if not self.steps:
            raise DebugError(f"the trace reached its limit before {self.title} had started")

    def _find_steps(self) -> Iterator[Step]:
        index, lane = 0, self.lane
        current: dict[Frame | None, Span] = {}
        frame, scope = self.subject.compiled.debug_info.frames[0], None
        for time, entry in enumerate(self.recording.log):
            mark = entry.instruction.detail
            if type(mark) not in _STEPPING or not lane.runs(entry):
                continue
            if type(mark) is marks.Statement:
                kind = StepKind.END if mark.closing else StepKind.STATEMENT
                frame, scope = mark.frame, mark.scope
                current[frame] = mark.span
            elif type(mark) is marks.Leave and mark.frame.caller:
                kind, frame, scope = StepKind.RESUME, mark.frame.caller, mark.frame.caller_scope
                current.setdefault(frame, mark.frame.call)
            elif type(mark) is marks.ShaderCall and frame in current:
                kind, time = StepKind.RESUME, time + 1
                if time == len(self.recording.log):
                    return
            else:
                continue
            yield Step(self, index, kind, current[frame], frame.depth, time, frame, scope)
            index += 1

    def callees(self, step: Step) -> list[Trace]:
        if step.index not in self._callees:
            call = self.recording.service_calls.get(step.end - 1)
            is_own = (
                call and step.end > step.time and self.lane.runs(self.recording.log[step.end - 1])
            )
            events = call.events if call and is_own else ()
            runs = (each for each in events if isinstance(each, Ran) and each.active[self.thread])
            self._callees[step.index] = [
                Trace(*self._recorded(each), self.thread, caller=step) for each in runs
            ]
        return self._callees[step.index]

    def _recorded(self, ran: Ran) -> tuple[Subject, Recording]:
        """Every lane's trace shares it."""
        known = self.subject.kept(_recorded_callees)
        if ran not in known:
            subject = callee_of(self.subject, ran)
            known[ran] = subject, Recording(subject.start)
        return known[ran]

    @property
    def root(self) -> Trace:
        """The raygen shader's, or else itself."""
        return self.caller.trace.root if self.caller else self

    def every_step(self) -> Iterator[Step]:
        """Its own, and those of the shaders that they call, as they run."""
        for step in self.steps:
            yield step
            for callee in step.callees if self.recording.service_calls else ():
                yield from callee.every_step()

    @cached_property
    def rays(self) -> RayLog:
        return RayLog(self.subject, self.recording, self.lane)

    @property
    def title(self) -> str:
        return name_of(self.invocation)

    @cached_property
    def input_readings(self) -> list[Reading]:
        if self.stage in RAY_STAGES:
            return list(system_values(self.subject, self.lane.number))
        first = 2 + (self.stage is Stage.PIXEL)
        rows = () if self.stage in GROUP_STAGES else self.subject.compiled.reflection.inputs
        readings = self.values.ports(rows, self.subject.start.arguments[first:])
        given = self.subject.vertices_given
        return [
            reading
            for row, reading in zip(rows, readings, strict=True)
            if row.semantic != EMITTED_OFFSET and not (row.per_vertex and row.vertex >= given)
        ]

    @cached_property
    def output_readings(self) -> list[Reading]:
        if self.recording.results is None:
            return []
        results = self.recording.results[self.stage is Stage.PIXEL :]
        own = self.values.ports(returned(self.subject.compiled.reflection), results)
        return own + emitted_readings(self.subject, self.recording, self.lane)

    @property
    def inputs(self) -> dict[str, Any]:
        return {reading.name: reading.value for reading in self.input_readings}

    @property
    def outputs(self) -> dict[str, Any]:
        """By semantic, such as "SV_TARGET0"."""
        return {reading.name: reading.value for reading in self.output_readings}

    @property
    def is_helper(self) -> bool:
        """Whether this pixel runs only so that others can take derivatives, or be inspected."""
        return self.stage is Stage.PIXEL and not self.subject.start.arguments[2][self.lane.number]

    @cached_property
    def discarded(self) -> bool:
        return any(map(self.lane.is_discarded_by, self.recording.log))

    @cached_property
    def _printed(self) -> list[Printed]:
        found = []
        for time, entry in enumerate(self.recording.log):
            if type(mark := entry.instruction.detail) is marks.Print and self.lane.runs(entry):
                leaves = iter(entry.operands)
                arguments = [
                    self.values.of_values("", layout, list(islice(leaves, layout.size)), time)
                    for layout in mark.describe()
                ]
                found.append(Printed(time, printed_text(mark.format, arguments)))
        return found

    def printed_between(self, start: int, stop: int) -> list[Printed]:
        first, last = (bisect_left(self._printed, at, key=lambda p: p.time) for at in (start, stop))
        return self._printed[first:last]

    @property
    def printed(self) -> list[str]:
        """The text of each `printf` that it ran."""
        return [each.text for each in self._printed]

    def step_at(self, time: int) -> Step:
        """The step that was running then."""
        return self.steps[max(bisect_right(self.steps, time, key=lambda s: s.time) - 1, 0)]

    def result(self, end: Step, name: str) -> list[Reading]:
        """What the function returns at this closing brace, if anything."""
        for entry in self.recording.log[end.time : end.end + 1]:
            mark = entry.instruction.detail
            if type(mark) is marks.Leave and entry.operands and self.lane.runs(entry):
                return [self.values.of_values(name, mark.describe(), entry.operands, end.time)]
        return []

    def _globals_at(self, step: Step) -> list[SourceVariable]:
        """Each of a hull shader's two functions has its own."""
        declared = self.subject.compiled.debug_info.globals
        if self.stage is not Stage.HULL:
            return declared
        is_entry = step.level(step.depth)[0].origin is self.subject.compiled.program.entry
        return declared[: len(declared) // 2] if is_entry else declared[len(declared) // 2 :]

    def visible_variables(self, step: Step, level: int = 0) -> list[SourceVariable]:
        """Globals, then parameters and locals from oldest to newest, without hidden ones."""
        _, scope = step.level(level)
        by_name: dict[str, SourceVariable] = {}
        for variable in (*visible(scope), *reversed(self._globals_at(step))):
            by_name.setdefault(variable.name, variable)
        return list(by_name.values())[::-1]

    def variables(self, step: Step, level: int = 0, since: Step | None = None) -> list[Group]:
        """All that this level of the call stack can see, with what was written between the two
        steps marked. Groups that would be empty are left out."""
        written = self.values.written(*sorted((step.time, since.time))) if since else {}
        groups: dict[str, list[Reading]] = {title: [] for title in _GROUPS}
        end = self.steps[step.index - (step.kind is StepKind.RESUME)]
        if end.kind is StepKind.END and not level:
            groups["Locals"] += self.result(end, f"{end.function}()")
        for variable in self.visible_variables(step, level):
            reading = self.values.read(variable, step.time, frozenset(written.get(variable, ())))
            groups[_GROUP_OF.get(variable.lifetime, "Locals")].append(reading)
        if step is self.steps[-1]:
            groups["Outputs"] += self.output_readings
        groups["Ray"] += ray_readings(ray) if (ray := step.ray) else ()
        groups["Inputs"] += self.input_readings
        for title, reading in self.values.memory(step.time).bindings():
            groups[title].append(reading)
        for time, text in self.printed_between(0, step.time)[-_MOST_PRINTED:]:
            name = f"line {self.step_at(time).line}"
            groups["Printed"].append(text_reading(name, "printf", text.rstrip("\n")))
        return [Group(title, readings) for title, readings in groups.items() if readings]

    def lines(self, file: str) -> dict[int, int]:
        """How often each line that has a statement ran. Those with 0 are to be dimmed."""
        statements = self.subject.compiled.debug_info.statements
        counts = {each.span.line: 0 for each in statements if each.span.file == file}
        for step in self.steps:
            if step.file == file and step.kind is not StepKind.RESUME:
                counts[step.line] += 1
        return counts

    def neighbours(self, reach: str = "wave") -> Sequence[int]:
        """The threads of this one's "quad", "wave" or "group" that ran."""
        sizes = {"quad": 4, "wave": self.recording.lanes, "group": len(self.subject.invocations)}
        if reach not in sizes:
            raise DebugError(f"lanes make up a quad, a wave or a group, not a {reach!r}")
        first = self.thread - self.thread % sizes[reach]
        return [t for t in range(first, first + sizes[reach]) if self.subject.invocations[t]]

    def in_thread(self, thread: int) -> Trace:
        """Another lane's trace. Nothing is run again."""
        if thread not in self.neighbours("group"):
            raise DebugError(f"lane {thread} did not run")
        if self.caller is None:
            return Trace(self.subject, self.recording, thread)
        step = self.caller.trace.in_thread(thread).step_at(self.caller.end - 1)
        return next(each for each in step.callees if each.recording is self.recording)

    def as_json(self) -> dict[str, Any]:
        return {
            "event": self.event,
            "stage": self.stage.value,
            "invocation": to_builtins(self.invocation),
            "inputs": self.inputs,
            "steps": [step.as_json() for step in self.every_step()],
            "outputs": self.outputs,
            "printed": self.printed,
            "discarded": self.discarded,
            "truncated": self.truncated,
            "note": self.note,
        }


def _recorded_callees(_: Subject) -> dict[Ran, tuple[Subject, Recording]]:
    return {}


_STEPPING = frozenset({marks.Statement, marks.Leave, marks.ShaderCall})
_MOST_PRINTED = 100  # Among the variables, of the latest.
_GROUPS = (
    *("Outputs", "Printed", "Locals", "Ray", "Statics", "Groupshared"),
    *("Inputs", "Constants", "Buffers", "Resources"),
)
_GROUP_OF = {Lifetime.STATIC: "Statics", Lifetime.GROUPSHARED: "Groupshared"}
