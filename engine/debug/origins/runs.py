"""The origins within one invocation of a shader, whatever its stage."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from engine.capture.findings import Invocation, Pixel, Thread
from engine.capture.resources import Descriptor
from engine.debug.draws import locate
from engine.debug.float_words import FloatWords
from engine.debug.origins import shares
from engine.debug.origins.edges import Edges, Target, Use
from engine.debug.origins.operands import Operands
from engine.debug.origins.origin import Input, Kind, Origin, ranked
from engine.debug.origins.parts import Part, swizzle
from engine.debug.origins.pieces import (
    Assigned,
    Called,
    Component,
    Decided,
    Folded,
    Given,
    Handed,
    Loaded,
    Piece,
    Received,
    Stored,
    Unset,
    Whole,
)
from engine.debug.origins.reads import Names, Reads, by_slot, leaves_of
from engine.debug.origins.steering import condition_of
from engine.debug.origins.tape import OUTSIDE_STATEMENTS, Entry, Store, Tape
from engine.debug.stepping.stores import view_format
from engine.debug.stepping.subject import name_of
from engine.debug.stepping.trace import Step, Trace
from engine.pipeline.signatures import by_row, column_name
from engine.pipeline.texture.texels import channel_type
from engine.replay import Job, Replay
from engine.replay.job import Relay
from hlsl.classes import dataclass
from hlsl.ir.debug_info import Lifetime
from hlsl.ir.nodes import Exit, Value
from hlsl.ir.ops import Op
from hlsl.options import RAY_STAGES, Stage
from hlsl.rays import ORIGIN
from hlsl.reflection import Parameter
from hlsl.span import Span

T = TypeVar("T")
_VIEW = 2  # Among the operands of an access's CALL.
_MOST_ROUNDS = 4096  # Of a loop that adds to a variable, in one list of inputs.


class Runs(ABC):
    """The invocations that have been looked into, and what lies outside them. For one thread,
    unless each says whom it is `serving`."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self._relay, self._lock = Relay(), threading.RLock()
        self.traces: list[Trace] = []
        self._made: dict[Hashable, Any] = {}

    @contextmanager
    def serving(self, job: Job) -> Iterator[None]:
        """The job can cancel what is asked within. What was found by then is kept."""
        with job.holding(self._lock), self._relay.serving(job):
            self.replay = self.replay.with_job(self._relay)
            yield

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made

    def run(self, event: int, invocation: Invocation) -> Run:
        for trace in self.traces:
            if (
                trace.event == event
                and not trace.caller
                and invocation in trace.subject.invocations
            ):
                return self.run_in(trace, trace.subject.invocations.index(invocation))
        return self.run_of(locate.trace(self.replay, invocation, event))

    def storing(
        self, event: int, invocation: Invocation, find: Callable[[Run], Store | None]
    ) -> Run:
        """Its run. Of the many that a ray may have in one stage, the last to make the store."""
        if not isinstance(invocation, Thread) or invocation.stage not in RAY_STAGES[1:]:
            return self.run(event, invocation)
        steps = list(self.run(event, replace(invocation, stage=Stage.RAYGEN)).trace().every_step())
        traces = dict.fromkeys(each.trace for each in steps if each.trace.stage is invocation.stage)
        stores = ((run, find(run)) for run in map(self.run_of, traces))
        times = {run: steps.index(_Stop(run, s.entry.began).step()) for run, s in stores if s}
        return max(times, key=times.__getitem__) if times else self.run(event, invocation)

    def run_of(self, trace: Trace) -> Run:
        known = next((each for each in self.traces if each.subject is trace.subject), None)
        if known is None:
            self.traces.append(trace)
        return self.run_in(known or trace, trace.thread)

    def run_in(self, trace: Trace, thread: int) -> Run:
        return self.once((trace, thread), partial(Run, self, trace, thread))

    @abstractmethod
    def given(self, run: Run, row: Parameter, components: Sequence[int]) -> Iterable[Input]:
        """What an input of the stage was made from."""

    @abstractmethod
    def loaded(
        self,
        run: Run,
        owner: int,
        part: Part,
        words: Mapping[int, np.generic],
        components: Sequence[int],
    ) -> Iterable[Input]:
        """What wrote these words of a resource, by their offsets."""

    @abstractmethod
    def received(self, run: Run, part: Part, components: Sequence[Component]) -> Iterable[Input]:
        """What wrote a part of a payload."""

    @abstractmethod
    def handed(self, run: Run, whole: Handed, components: Sequence[Component]) -> Iterable[Input]:
        """What one shader of a ray pipeline had from another, or from the ray."""

    @abstractmethod
    def of_structure(
        self, run: Run, structure: int, offset: int, values: tuple[np.generic, ...]
    ) -> Origin: ...

    @abstractmethod
    def called(self, run: Run, call: Entry, results: Sequence[Component]) -> Origin: ...


@dataclass(frozen=True)
class _Stop:
    run: Run
    began: int

    @property
    def invocation(self) -> Invocation:
        return self.run.invocation

    @property
    def repetition(self) -> tuple[int, int]:
        times = self.run.times_of(self.began)
        return bisect_left(times, self.began) + 1, len(times)

    def step(self) -> Step:
        trace, times = self.run.trace(), [each.time for each in self.run.tape.steps(self.run.lane)]
        return trace.steps[min(bisect_left(times, self.began), len(trace.steps) - 1)]


class Run:
    def __init__(self, runs: Runs, traced: Trace, thread: int) -> None:
        """`traced` is of any thread of the same wave or group."""
        invocation = traced.subject.invocations[thread]
        assert invocation is not None
        self.runs, self.traced, self.thread, self.invocation = runs, traced, thread, invocation
        self.subject, self.event = traced.subject, traced.event
        function, compiled = self.subject.start.function, self.subject.compiled
        self._wave, self.lane = divmod(thread, function.lanes)
        self.names = runs.once(function, partial(Names, compiled.debug_info, self.line_at))
        self.ports = runs.once((function, "ports"), self._find_ports)
        self._own_inputs: dict[Origin, Callable[[], list[Input]]] = {}
        self._branches: dict[Origin, Entry] = {}

    def _find_ports(self) -> dict[Value, tuple[Parameter, int]]:
        """Those of a stage that runs in groups are not parameters: it works them out."""
        rows = self.subject.compiled.reflection.inputs if self.traced.input_readings else ()
        parameters = self.subject.start.function.parameters
        own = parameters[len(parameters) - sum(row.components for row in rows) :]
        return {
            v: (row, n) for row, values in by_row(rows, own).items() for n, v in enumerate(values)
        }

    @property
    def tape(self) -> Tape:
        return self.runs.once(
            (self.traced, "tape", self._wave), partial(Tape, self.subject.start, self._wave)
        )

    def trace(self) -> Trace:
        return self.runs.once((self, "trace"), self._own_trace)

    def _own_trace(self) -> Trace:
        if self.traced.thread == self.thread:
            return self.traced
        if self.traced.recording.is_truncated(self._wave):
            return locate.trace(self.runs.replay, self.invocation, self.event)
        return self.traced.in_thread(self.thread)

    def times_of(self, began: int) -> list[int]:
        """Those at which this invocation began the same statement."""
        site = self.tape.at(began).site
        return self.runs.once(
            (self, site), lambda: [e.time for e in self.tape.passes(site, self.lane)]
        )

    def operands(self, began: int = OUTSIDE_STATEMENTS, reads: Reads | None = None) -> Operands:
        return Operands(self.subject, self.names, self.ports, self.tape, began, reads)

    def inputs(self, operands: Operands, roots: Edges) -> list[Input]:
        return self.gathered(operands.of(roots))

    def gathered(self, pieces: Mapping[Piece, float | None]) -> list[Input]:
        """An input for each whole."""
        wholes: dict[tuple[int, Whole], dict[int, Component]] = defaultdict(dict)
        dealt: dict[tuple[int, Whole], float] = {}
        for (thread, whole, component), share in pieces.items():
            wholes[thread, whole][component.number] = component
            if share is not None:
                dealt[thread, whole] = dealt.get((thread, whole), 0) + share
        found = []
        for (thread, whole), own in wholes.items():
            run, share = self.runs.run_in(self.traced, thread), dealt.get((thread, whole))
            components = [own[number] for number in sorted(own)]
            if not isinstance(whole, Handed):
                found.append(Input(run.origin(whole, components), share))
                continue
            for each in ranked(self.runs.handed(run, whole, components)):
                is_data = share is not None and each.share is not None
                found.append(
                    each._replace(share=(share or 0) * (each.share or 0) if is_data else None)
                )
        return self._without_implied(found)

    def _without_implied(self, inputs: Iterable[Input]) -> list[Input]:
        """A branch that led to another of them is among that one's inputs."""
        listed, implied = ranked(inputs), set[Entry]()
        for entry in filter(None, (self._branches.get(each.origin) for each in listed)):
            while (
                earlier := self.tape.governing(entry.time, self.lane)
            ) and earlier not in implied:
                implied.add(entry := earlier)
        return [each for each in listed if self._branches.get(each.origin) not in implied]

    def numbers(self, components: Iterable[Component]) -> tuple[np.generic, ...]:
        return tuple(
            self.tape.number(c.value, c.time, self.lane) for c in components if c.value is not None
        )

    def last_store_to(self, resource: int, offset: int) -> Store | None:
        """By its group. The offset is in the owner of the resource's memory."""
        buffer = self.runs.replay.session.resources.handle(resource, writing=True)
        return self.tape.last_store(self.tape.address(buffer, offset), self.tape.end)

    def viewed_by(self, access: Entry) -> tuple[Descriptor | None, np.dtype[Any]]:
        """The view that a texture access goes through, and the type of its channels."""
        handle = self.tape.integer(access.site.instruction.operands[_VIEW], access.time, self.lane)
        view = self.subject.sandbox.descriptor(handle)
        return view, channel_type(view_format(self.runs.replay.capture, view)).dtype

    def in_statement(
        self,
        began: int,
        name: str,
        values: tuple[np.generic, ...],
        find: Callable[[], Iterable[Input]],
    ) -> Origin:
        origin = Origin(Kind.STATEMENT, name, values, self.event, find, is_source=False)
        if began != OUTSIDE_STATEMENTS and (statement := self.tape.at(began).site.statement):
            origin.span, origin.stop, origin.site = (
                statement.span,
                _Stop(self, began),
                (statement, name),
            )
        return origin

    # The origins.

    def origin(self, whole: Whole, components: Sequence[Component]) -> Origin:
        key = self, whole, tuple(each.number for each in components)
        return self.runs.once(key, partial(self._origin, whole, components))

    def _origin(self, whole: Whole, components: Sequence[Component]) -> Origin:
        match whole:
            case Assigned() | Stored():
                return self._written(whole, components)
            case Folded(part, span):
                name, values = part.name([c.number for c in components]), self.numbers(components)
                return Origin(Kind.CONSTANT, name, values, self.event, span=span, site=name)
            case Decided(entry):
                return self._branch(entry)
            case Given(row):
                return self.given(row, [each.number for each in components])
            case Loaded():
                return self._loaded(whole, components)
            case Received(part):
                name = part.name([each.number for each in components])
                values = tuple(map(part.typed, self.numbers(components)))
                find = partial(self.runs.received, self, part, components)
                return Origin(
                    Kind.ATTRIBUTE,
                    name,
                    values,
                    self.event,
                    find,
                    "payload",
                    site=name,
                    relays=True,
                )
            case Called(entry):
                return self.runs.called(self, entry, components)
        assert isinstance(whole, Unset)
        name = whole.part.name([each.number for each in components])
        zeros = (np.uint32(0),) * len(components)
        return Origin(
            Kind.INITIAL, name, zeros, self.event, note="never written, so it reads as 0", site=name
        )

    def _written(self, whole: Assigned | Stored, components: Sequence[Component]) -> Origin:
        name = whole.part.name([each.number for each in components])
        values = tuple(map(whole.part.typed, self.numbers(components)))
        if isinstance(whole, Stored) and (write := self.tape.at(components[0].time)).taps:
            dtype = self.viewed_by(write)[1]  # A texel is handed over as bits.
            values = tuple(each.view(dtype) if each.nbytes == 4 else each for each in values)
        origin = self.in_statement(whole.began, name, values, lambda: self._over_rounds(origin))
        self._own_inputs[origin] = partial(self._assigned_from, whole, components, values)
        variable = whole.variable if isinstance(whole, Assigned) else None
        if variable and whole.began == OUTSIDE_STATEMENTS:
            origin.span, origin.site = variable.span, name
            if variable.lifetime is Lifetime.PARAMETER:
                origin.kind, origin.is_source = Kind.ATTRIBUTE, True
            elif all(
                each.value is not None and each.value.op is Op.CONSTANT for each in components
            ):
                origin.kind, origin.is_source = Kind.CONSTANT, True
        return origin

    def _assigned_from(
        self,
        whole: Assigned | Stored,
        components: Sequence[Component],
        values: Sequence[np.generic],
    ) -> list[Input]:
        operands = self.operands(whole.began)
        steering: list[Target] = []
        for component in components:
            write = self.tape.at(component.time)
            instruction = write.site.instruction
            is_result = (
                isinstance(whole, Assigned) and whole.variable is None and instruction.op is Op.MARK
            )
            steering += operands.governing(whole.began if is_result else write.time, self.lane)
            place = _PLACES.get(instruction.op, slice(0))
            steering += (Use(each, write.time, self.lane) for each in instruction.operands[place])
        if (statement := write.site.statement) and self.names.starts_query(statement):
            # Its ray is copied from a RayDesc, whose leaves count from the origin.
            components = [c._replace(offset=c.offset - ORIGIN[0].row) for c in components]
        return self.inputs(operands, Edges(self.rooted(components, values), steering))

    def rooted(
        self, components: Sequence[Component], values: Sequence[np.generic]
    ) -> list[tuple[Target, float]]:
        uses = [
            Use(c.value, c.time, self.lane, c.offset) for c in components if c.value is not None
        ]
        return list(
            zip(uses, shares.among_components([each.item() for each in values]), strict=True)
        )

    def _over_rounds(self, origin: Origin) -> Iterator[Input]:
        """Where a loop adds to a variable, each round's terms stand in for the sum so far."""
        found: list[Input] = []
        earlier: Input | None = Input(origin, 1.0)
        for remaining in reversed(range(_MOST_ROUNDS)):
            if earlier is None:
                break
            own, scale, earlier = self._own_inputs[earlier.origin](), earlier.share or 0, None
            for each in own:
                each = each if each.share is None else each._replace(share=each.share * scale)
                is_sum = each.origin.site == origin.site and each.origin in self._own_inputs
                if is_sum and remaining and not earlier and each.share is not None:
                    earlier = each
                else:
                    found.append(each)
        yield from self._without_implied(found)

    def _branch(self, entry: Entry) -> Origin:
        condition = condition_of(entry)
        # A loop leaves unless its test holds.
        holds = bool(self.tape.number(condition, entry.time, self.lane)) != isinstance(
            entry.site.node, Exit
        )

        def find() -> list[Input]:
            operands = self.operands(entry.began)
            test = Use(condition, entry.time, self.lane)
            return self.inputs(
                operands, Edges([(test, 1.0)], operands.governing(entry.time, self.lane))
            )

        statement = entry.site.statement
        name = self.line_at(statement.span).strip() if statement else "a branch"
        origin = self.in_statement(entry.began, name, (np.bool_(holds),), find)
        origin.is_branch, self._branches[origin] = True, entry
        return origin

    def line_at(self, span: Span) -> str:
        lines = self.runs.once(
            span.file, lambda: self.runs.replay.source(span.file).text.split("\n")
        )
        return "".join(lines[span.line - 1 : span.line])

    def _loaded(self, whole: Loaded, components: Sequence[Component]) -> Origin:
        numbers = [each.number for each in components]
        name, words = whole.part.name(numbers), self.numbers(components)
        if whole.owner is not None and whole.owner in self.runs.replay.capture.structures:
            return self.runs.of_structure(self, whole.owner, components[0].offset, words)
        part, floats = whole.part, self.subject.start.function.kept(FloatWords).loads
        if all(each.value in floats for each in components):
            name, part = f"asfloat({name})", part.as_floats()
        origin = Origin(whole.kind, name, tuple(map(part.typed, words)), self.event, site=name)
        if whole.owner is not None:
            offsets = dict(zip((each.offset for each in components), words, strict=True))
            origin.find_inputs = partial(
                self.runs.loaded, self, whole.owner, part, offsets, numbers
            )
            origin.note = (
                f"byte {min(offsets)} of {self.runs.replay.capture.resource_name(whole.owner)}"
            )
            origin.relays = True
        return origin

    def given(self, row: Parameter, components: Sequence[int]) -> Origin:
        own = [value for value, (each, n) in self.ports.items() if each == row and n in components]
        name = _row_name(row.name or row.label, row, components)
        kind = Kind.INTERPOLANT if self.is_rasterised else Kind.ATTRIBUTE
        values = self.numbers(Component(0, value) for value in own)
        find = partial(self.runs.given, self, row, components)
        note = f"{row.label} of {name_of(self.invocation)}"
        return Origin(kind, name, values, self.event, find, note, site=name)

    @property
    def is_rasterised(self) -> bool:
        return isinstance(self.invocation, Pixel)

    def output(self, wanted: Sequence[tuple[Parameter, int]]) -> Origin:
        """Some components of the stage's outputs, which share a semantic."""
        return self.runs.once((self, *wanted), partial(self._output, wanted))

    def _output(self, wanted: Sequence[tuple[Parameter, int]]) -> Origin:
        compiled, end = self.subject.compiled, self.tape.end
        rows, results = compiled.reflection.outputs, self.subject.start.function.results
        first = len(results) - sum(row.components for row in rows)
        places = by_row(rows, range(len(results) - first))
        leaves = [places[row][number] for row, number in wanted]
        components = [Component(0, results[first + leaf], end, leaf) for leaf in leaves]
        values, row = self.numbers(components), wanted[0][0]

        def find() -> list[Input]:
            info, names = (
                compiled.debug_info,
                {row.name.split(".")[0].split("[")[0] for row, _ in wanted},
            )
            variables = (*info.globals, *self.names.outputs.get(info.frames[0], ()))
            reads = by_slot(e for v in variables if v.name in names for e in leaves_of(v))
            return self.inputs(self.operands(reads=reads), Edges(self.rooted(components, values)))

        name = _row_name(column_name(row, rows), row, [number for _, number in wanted])
        origin = self.in_statement(self.tape.steps(self.lane)[-1].began, name, values, find)
        origin.note, origin.relays = f"of {name_of(self.invocation)}", True
        return origin


# The operands of each kind of write that say where it goes.
_PLACES = {Op.SET: slice(1, None), Op.STORE: slice(2), Op.CALL: slice(1, -4)}


def _row_name(name: str, row: Parameter, components: Sequence[int]) -> str:
    return name if len(components) == row.components else f"{name}.{swizzle(components)}"
