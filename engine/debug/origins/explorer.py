"""The places where an explanation can start, and the ways from one shader to the next."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from engine.capture.findings import Pixel, PrimitiveInvocation, Vertex
from engine.capture.values import Member, dtype_of
from engine.debug.errors import DebugError
from engine.debug.inspect.texels import Texel, TexelPlace
from engine.debug.origins.buffer_writers import buffer_inputs
from engine.debug.origins.edges import Edges, Held
from engine.debug.origins.fetches import stored
from engine.debug.origins.memory import location_of
from engine.debug.origins.origin import Input, Kind, Origin
from engine.debug.origins.parts import Part
from engine.debug.origins.pieces import (
    ONLY,
    Assigned,
    Carried,
    Component,
    Decided,
    Handed,
    Piece,
    Whole,
)
from engine.debug.origins.rays.calls import Call
from engine.debug.origins.rays.geometry import structure_origin
from engine.debug.origins.rays.hits import proceed_result, ray_word_inputs, shader_choice
from engine.debug.origins.rays.payloads import carried_inputs
from engine.debug.origins.reads import Leaf, leaves_of
from engine.debug.origins.runs import Run, Runs
from engine.debug.origins.stages.attributes import attribute_inputs
from engine.debug.origins.stages.interpolants import interpolant_inputs
from engine.debug.origins.stages.produced import payload_inputs
from engine.debug.origins.stages.stage_inputs import stage_inputs
from engine.debug.origins.tape import Entry, Store
from engine.debug.origins.texel_writers import OVERWRITTEN, texel_before, texel_part
from engine.debug.origins.texture_reads import call_result
from engine.debug.stepping.trace import Step, StepKind
from engine.formats.table import info
from engine.pipeline.signatures import column_name
from hlsl.abi import Method
from hlsl.check import tree
from hlsl.ir import debug_info as marks
from hlsl.ir.nodes import Exit, If, Value
from hlsl.ir.ops import Op
from hlsl.options import Stage
from hlsl.rays import Service
from hlsl.reflection import NumericLayout, Parameter, Shape

_MOST_LEAVES = 1024  # Of a variable that is asked about.


class Explorer(Runs):
    """It keeps what it has found, so that each value has one `Origin`."""

    def pixel(self, place: TexelPlace, horizon: int, channels: Sequence[int] = ()) -> Origin:
        """Once so many events have run. By default, all the channels that its format has."""
        own = self.channels_of(place)
        if missing := set(channels) - set(own):
            name = self.replay.capture.resource_name(place.resource)
            raise DebugError(f"{name} has no {'rgba'[min(missing)]} channel")
        return texel_before(self, place, sorted(set(channels)) or own, horizon)

    def channels_of(self, place: TexelPlace) -> list[int]:
        return sorted(info(Texel(self.replay, place).part.format).channels)

    def variable(self, step: Step, path: str, level: int = 0) -> Origin:
        """As it is just before the step. The path is that of a variable or of a part of one, of an
        input or an output by its semantic, or `f()` for the result that the step shows."""
        step, level = step.at_level(level)
        trace = step.trace
        run, reflection = self.run_of(trace), trace.subject.compiled.reflection
        entry = run.tape.steps(run.lane)[step.index]
        for variable in trace.visible_variables(step, level):
            reading = trace.values.read(variable, step.time, frozenset())
            if variable.slots and (leaves := reading.offsets_of(path)):
                if len(leaves) > _MOST_LEAVES:
                    raise DebugError(
                        f"{path} has {len(leaves):,} components: ask about a part of it"
                    )
                held = [(Held(Leaf(variable, leaf), entry.time, run.lane), 1.0) for leaf in leaves]
                return _one_of(run, entry, path, run.inputs(run.operands(), Edges(held)))
        for row in (each for each in reflection.outputs if each.label == path):
            return run.output([(row, number) for number in range(row.components)])
        for row in {
            row
            for row, _ in run.ports.values()
            if path in (row.label, column_name(row, reflection.inputs))
        }:
            return run.given(row, range(row.components))
        if constant := self._constant(run, step, path):
            return constant
        if "()" in path and step.kind is not StepKind.STATEMENT:
            leave = entry if step.kind is StepKind.RESUME else _next_leave(run, entry)
            return _one_of(run, entry, path, run.gathered(dict.fromkeys(_result(run, leave), 1.0)))
        raise DebugError(
            f"{path} is no variable, constant, input or output: ask about a statement that reads it"
        )

    def _constant(self, run: Run, step: Step, path: str) -> Origin | None:
        subject = run.subject
        readings = {each.name: each for _, each in step.trace.values.memory(step.time).bindings()}
        for index, binding in enumerate(subject.compiled.reflection.bindings):
            whole = readings.get(binding.name) if binding.shape is Shape.CONSTANTS else None
            found = whole and (whole.find(path) or whole.find(f"{whole.name}.{path}"))
            if not found or not isinstance(found.layout, NumericLayout):
                continue
            values = tuple(each for each in found.leaves if isinstance(each, np.generic))
            origin = Origin(Kind.CONSTANT, path, values, run.event)
            view = subject.sandbox.descriptor(next(iter(subject.bound_handles(index)), 0))
            if extent := self.replay.session.resources.extent(view):
                member = Member(path, found.layout, extent.part.start + found.offset)
                places = [
                    range(at, at + dtype_of(kind).itemsize) for at, kind in member.components()
                ]
                horizon, part = (
                    self.replay.session.timeline.rank(run.event),
                    Part(path, found.layout),
                )
                origin.find_inputs = partial(
                    buffer_inputs,
                    self,
                    extent.owner,
                    places,
                    horizon,
                    part,
                    values,
                    range(len(values)),
                )
            return origin
        return None

    def statement(self, step: Step) -> Origin:
        """What the step's statement writes, returns or decides."""
        run = self.run_of(step.trace)
        entry = run.tape.steps(run.lane)[step.index]
        statement = entry.site.statement
        kind = run.names.kind_of(statement) if statement else None
        if step.kind is StepKind.END or kind is tree.Return:
            pieces = list(_result(run, _next_leave(run, entry)))
        elif kind is tree.If or kind is tree.Switch:
            own = (
                each for each in run.tape.since(entry.began, run.lane) if each.began == entry.began
            )
            *_, last = None, *(each for each in own if isinstance(each.site.node, If | Exit))
            pieces = [Piece(run.thread, Decided(last), ONLY)] if last else []
        else:
            pieces = _without_arguments(list(_effects(run, entry.began)))
        if not pieces:
            raise DebugError(f"line {step.line} makes no value")
        return _one_of(run, entry, f"line {step.line}", run.gathered(dict.fromkeys(pieces, 1.0)))

    def given(self, run: Run, row: Parameter, components: Sequence[int]) -> Iterable[Input]:
        if isinstance(run.invocation, Pixel):
            return interpolant_inputs(run, row, components)
        if run.traced.stage is Stage.VERTEX and isinstance(run.invocation, Vertex):
            return attribute_inputs(run, run.invocation, row, components)
        if isinstance(run.invocation, PrimitiveInvocation):
            return stage_inputs(run, run.invocation, row, components)
        raise DebugError(f"the inputs of a {run.traced.stage} shader are not followed")

    def loaded(
        self,
        run: Run,
        owner: int,
        part: Part,
        words: Mapping[int, np.generic],
        components: Sequence[int],
    ) -> Iterable[Input]:
        places = [range(offset, offset + word.nbytes) for offset, word in words.items()]
        rank = self.replay.session.timeline.rank(run.event)
        for before in (True, False):  # Another group of the same event may have written it.
            data = self.replay.contents(owner, run.event, before=before)
            if all(bytes(data[at.start : at.stop]) == words[at.start].tobytes() for at in places):
                values = tuple(map(part.typed, words.values()))
                return buffer_inputs(
                    self, owner, places, rank + (not before), part, values, components
                )
        raise DebugError(OVERWRITTEN)

    def received(self, run: Run, part: Part, components: Sequence[Component]) -> Iterable[Input]:
        return payload_inputs(run, part, components)

    def called(self, run: Run, call: Entry, results: Sequence[Component]) -> Origin:
        if call.site.instruction.operands[0].constant == Service.PROCEED:
            return proceed_result(run, call, results)
        return call_result(run, call, results)

    def handed(self, run: Run, whole: Handed, components: Sequence[Component]) -> Iterable[Input]:
        if isinstance(whole, Carried):
            found = carried_inputs(run, whole.after, [each.number for each in components])
            return found + (shader_choice(Call(run, whole.after)) if whole.after else [])
        return ray_word_inputs(run, components)

    def of_structure(
        self, run: Run, structure: int, offset: int, values: tuple[np.generic, ...]
    ) -> Origin:
        return structure_origin(run, structure, offset, values)


def _one_of(run: Run, at: Entry, name: str, inputs: list[Input]) -> Origin:
    """The only input, or else a value that stands for them all."""
    if len(inputs) == 1:
        return inputs[0].origin
    values = tuple(v for each in inputs if each.share is not None for v in each.origin.values)
    return run.in_statement(at.began, name, values, lambda: inputs)


def _next_leave(run: Run, entry: Entry) -> Entry:
    assert entry.site.statement
    frame = entry.site.statement.frame
    marked = (
        (e, e.site.node.detail)
        for e in run.tape.since(entry.time, run.lane)
        if isinstance(e.site.node, Value)
    )
    return next(e for e, mark in marked if isinstance(mark, marks.Leave) and mark.frame is frame)


def _result(run: Run, leave: Entry) -> Iterator[Piece]:
    operands, count = run.operands(), len(leave.site.instruction.operands)
    return filter(None, (operands.result(leave, number, run.lane) for number in range(count)))


def _without_arguments(pieces: list[Piece]) -> list[Piece]:
    """Unless passing them is all that the statement does."""

    def is_argument(whole: Whole) -> bool:
        variable = whole.variable if isinstance(whole, Assigned) else None
        return bool(variable and variable.lifetime is marks.Lifetime.PARAMETER)

    return [each for each in pieces if not is_argument(each.whole)] or pieces


def _effects(run: Run, began: int) -> Iterator[Piece]:
    operands, lane = run.operands(), run.lane
    for entry in (each for each in run.tape.since(began, lane) if each.began == began):
        node, found = entry.site.node, list[Piece | None]()
        if not isinstance(node, Value):
            continue
        if isinstance(mark := node.detail, marks.Declared):
            slots = zip(leaves_of(mark.variable), mark.variable.slots, strict=True)
            found = [
                operands.assigned(leaf, slot, entry, lane)
                for leaf, slot in slots
                if isinstance(slot, Value)
            ]
        elif (
            node.op.on_variable and node.operands and (leaf := run.names.owners.get(node.variable))
        ):
            if node.operands[1:]:
                leaf = leaf._replace(number=run.tape.integer(node.operands[1], entry.time, lane))
            if (node.op is Op.SET or leaf.variable.initialized) and leaf.number < len(
                leaf.variable.slots
            ):
                found = [operands.assigned(leaf, node.operands[0], entry, lane)]
        elif node.op is Op.STORE and (
            at := location_of(run.subject, run.names, run.tape, node, entry.time, lane)
        ):
            found = [stored(run.subject, Store(entry, lane), at.part, at.component)]
        elif (access := run.tape.sites.accesses.get(node)) and access.access.method is Method.STORE:
            found = [
                stored(run.subject, Store(entry, lane), texel_part(f"{access.name}[]"), c)
                for c in range(4)
            ]
        yield from filter(None, found)
