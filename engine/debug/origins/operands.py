"""What one run of a statement made some values from.

It walks the IR backwards from those values, by way of the tape, and stops at whatever the source
can name: a variable that the statement reads, a call's result, a load, a texture access, an input.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from engine.debug.errors import DebugError
from engine.debug.origins import fetches
from engine.debug.origins.arithmetic import of_arithmetic
from engine.debug.origins.dealing import Graph, dealt_out, explore
from engine.debug.origins.edges import Edges, Held, Stretch, Target, Use, evenly, joined
from engine.debug.origins.memory import groupshared_part
from engine.debug.origins.parts import Part, part_at
from engine.debug.origins.pieces import (
    Assigned,
    Component,
    Folded,
    Given,
    Piece,
    Unset,
)
from engine.debug.origins.reads import Leaf, Names, Reads, by_slot, leaves_of
from engine.debug.origins.steering import governing, skipping
from engine.debug.origins.tape import OUTSIDE_STATEMENTS, Entry, Tape
from engine.debug.stepping.subject import Subject
from hlsl.abi import EMITTED_OFFSET
from hlsl.ir.debug_info import Cell, Leave, Lifetime, SharedCell
from hlsl.ir.details import Swizzle
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.ops import Op
from hlsl.lower.describe import leaf_layout
from hlsl.reflection import Parameter

_OVER_ACTIVE_LANES = frozenset({Op.ANY, Op.FIRST_LANE, Op.BALLOT, Op.REDUCE})


class Operands:
    def __init__(
        self,
        subject: Subject,
        names: Names,
        ports: dict[Value, tuple[Parameter, int]],
        tape: Tape,
        began: int = OUTSIDE_STATEMENTS,
        reads: Reads | None = None,
    ) -> None:
        """`reads` is for a value that no statement makes."""
        self._subject, self._names, self._ports, self._tape = subject, names, ports, tape
        self._began = began
        self._run = Stretch(subject, names, tape, began)
        statement = None if began == OUTSIDE_STATEMENTS else tape.at(began).site.statement
        self._reads = reads or (names.of(statement) if statement else {})
        self._constants = names.constants(statement) if statement else []
        self._results: dict[Value, list[tuple[Value, int]]] = {}
        for leave in tape.sites.leaves[statement]:
            for number, value in enumerate(leave.operands):
                self._results.setdefault(value, []).append((leave, number))
            if statement:  # It copies its call's output parameters back.
                outputs = names.outputs.get(leave.detail_as(Leave).frame, ())
                self._reads = by_slot(e for v in outputs for e in leaves_of(v)) | self._reads

    def of(self, roots: Edges) -> dict[Piece, float | None]:
        """With the share of each, which is None if it only steers."""
        graph, order = explore(roots, self._edges)
        return dealt_out(graph, order) | dict.fromkeys(self._folded(graph), 0.0)

    def _folded(self, graph: Graph) -> Iterator[Piece]:
        """The named constants that were read but not met: compiling may have folded them into one
        of the literals that were."""
        literals = [t for t in graph if isinstance(t, Use) and t.value.op is Op.CONSTANT]
        if unnamed := next((each for each in literals if not graph[each].data), None):
            for slot, leaves in self._reads.items():
                if (
                    isinstance(slot, Value)
                    and slot.op is Op.CONSTANT
                    and len(leaves[0].variable.slots) <= 4
                ):
                    for target, _ in self._edges(Held(leaves[0], unnamed.time, unnamed.lane)).data:
                        if isinstance(target, Piece) and target not in graph:
                            yield target

    def governing(self, time: int, lane: int) -> list[Target]:
        return governing(self._run, time, lane)

    def _edges(self, target: Target) -> Edges:
        if isinstance(target, Piece):
            return Edges()
        if isinstance(target, Held):
            return self._held(*target)
        if holders := list(self._holders(target)):
            return joined(
                [edges for leaf, edges in holders if leaf == target.leaf][:1]
                or [e for _, e in holders]
            )
        return self._computed(*target[:3])

    def _holders(self, use: Use) -> Iterator[tuple[int, Edges]]:
        """The results and the variables through which the statement can have got this value."""
        value, time, lane, _ = use
        for leave, number in self._results.get(value, ()):
            entry = self._tape.latest(self._tape.sites.before[leave], time)
            if entry and entry.time > self._began and (piece := self.result(entry, number, lane)):
                yield number, evenly([piece])
        for leaf in self._reads.get(value, ()) if value.op is not Op.SCRATCH else ():
            if piece := self._declared(leaf, value, time, lane):
                yield leaf.number, evenly([piece])
        for name, constant in self._constants if value.op is Op.CONSTANT else ():
            is_one = len(set(constant.values)) == 1  # Perhaps spread over a vector.
            for number, own in enumerate(constant.values[: 1 if is_one else None]):
                if own == value.constant and isinstance(own, float) == value.type.is_float:
                    part, at = part_at(name, leaf_layout(constant.type), number)
                    part, component = Part(name) if is_one else part, Component(at, value)
                    yield (
                        number,
                        evenly([self._run.piece(lane, Folded(part, constant.span), component)]),
                    )
        slots = self._tape.sites.assigned_to.get(value, set())
        if value.op is Op.GET:
            slots = slots | {value.variable}
        for slot in (s for s in self._reads if s in slots) if slots else ():
            if (
                isinstance(slot, Variable)
                and slot.length is None
                and (write := self._giving(slot, use))
            ):
                leaf = self._reads[slot][0]
                yield leaf.number, self._written(leaf, write, time, lane)

    def _giving(self, slot: Variable, use: Use) -> Entry | None:
        """The write of another statement after which the slot held this value."""
        value, time, lane, _ = use
        is_fixed = value.op is Op.CONSTANT or value.op is Op.PARAMETER
        made = 0 if is_fixed else self._tape.carrier(value, time).time
        for write in self._tape.writes(slot, time, lane):
            if write.time < made:
                holds = value.op is Op.GET and value.variable is slot
            else:
                holds = write.site.instruction.operands[0] is value
            if holds and write.began != self._began:
                return write
            if write.time < self._began or self._began == OUTSIDE_STATEMENTS:
                break
        return None

    def result(self, leave: Entry, number: int, lane: int) -> Piece | None:
        mark = leave.site.instruction.detail_as(Leave)
        returned = self._tape.step_before_closing(leave, lane)
        if returned is None:
            return None
        part, component = part_at(f"{mark.frame.function}()", mark.describe(), number)
        value = leave.site.instruction.operands[number]
        whole = Assigned(returned.began, part, None)
        return self._run.piece(lane, whole, Component(component, value, leave.time, number))

    def _declared(self, leaf: Leaf, value: Value, time: int, lane: int) -> Piece | None:
        entry = self._tape.latest(self._tape.sites.declarations[leaf.variable], time)
        return self.assigned(leaf, value, entry, lane) if entry else None

    def assigned(self, leaf: Leaf, value: Value, entry: Entry, lane: int) -> Piece | None:
        """None if it is a mere copy of an input of the stage, or a part of this very statement."""
        variable = leaf.variable
        is_input = variable.lifetime is Lifetime.PARAMETER or value.op is Op.PARAMETER
        if entry.began == OUTSIDE_STATEMENTS and is_input and self._ports:
            return None
        if entry.began == self._began != OUTSIDE_STATEMENTS:
            return None
        part, component = part_at(variable.name, variable.layout, leaf.number)
        whole = Assigned(entry.began, part, variable)
        return self._run.piece(lane, whole, Component(component, value, entry.time, leaf.number))

    def _held(self, leaf: Leaf, time: int, lane: int) -> Edges:
        slot = leaf.variable.slots[leaf.number]
        if isinstance(slot, SharedCell):
            if self._names.is_payload(slot.buffer):
                raise DebugError("a payload is followed from a statement that reads it")
            store = self._tape.last_store(
                self._tape.address_in(slot.buffer, slot.offset, time), time
            )
            return evenly(
                [
                    fetches.shared(
                        self._run,
                        *groupshared_part(self._names, slot.buffer, slot.offset),
                        store,
                        lane,
                    )
                ]
            )
        if isinstance(slot, Value):
            return evenly([self._declared(leaf, slot, time, lane) or Use(slot, time, lane)])
        if isinstance(slot, Cell):
            return self._cell(leaf, slot, time, lane)
        return self._written(leaf, next(self._tape.writes(slot, time, lane)), time, lane)

    def _cell(self, leaf: Leaf | None, cell: Cell, time: int, lane: int) -> Edges:
        """Each write since could have been to this cell, had its index been another."""
        indices: list[Target] = []
        for write in self._tape.writes(cell.array, time, lane):
            operands = write.site.instruction.operands
            if operands and operands[1].op is not Op.CONSTANT:
                indices.append(Use(operands[1], write.time, lane))
            if not operands or self._tape.integer(operands[1], write.time, lane) == cell.position:
                break
        data, steering = self._written(leaf, write, time, lane)
        return Edges(data, [*steering, *map(self._index_of_write, indices)])

    def _index_of_write(self, index: Target) -> Target:
        assert isinstance(index, Use)
        write = self._tape.at(index.time)
        if write.began == self._began:
            return index
        name = self._names.owners[write.site.instruction.variable].variable.name
        whole = Assigned(write.began, Part(f"the place written in {name}"), None)
        return self._run.piece(index.lane, whole, Component(0, index.value, index.time))

    def _written(self, leaf: Leaf | None, write: Entry, time: int, lane: int) -> Edges:
        """`leaf` is None for a variable that lowering made."""
        instruction = write.site.instruction
        steering = skipping(self._run, instruction.variable, write.time, time, lane)
        owner = self._names.owners.get(instruction.variable)
        if (
            leaf
            and owner
            and instruction.op is Op.DECLARE
            and not (owner.variable.initialized and instruction.operands)
        ):
            part, component = part_at(leaf.variable.name, leaf.variable.layout, leaf.number)
            return evenly([self._run.piece(lane, Unset(part), Component(component))], steering)
        value = instruction.operands[0]
        if leaf and (piece := self.assigned(leaf, value, write, lane)):
            return evenly([piece], steering)
        if instruction.op is Op.SET:
            steering += self.governing(write.time, lane)
        return evenly([Use(value, write.time, lane, leaf.number if leaf else None)], steering)

    def _computed(self, value: Value, time: int, lane: int) -> Edges:
        op = value.op
        if op is Op.PARAMETER and value in self._ports:
            row, component = self._ports[value]
            if row.semantic == EMITTED_OFFSET:  # It is ours, and not the shader's.
                return Edges()
            return evenly([self._run.piece(lane, Given(row), Component(component, value))])
        if not (value.operands or op is Op.GET):
            return Edges()
        if op.is_pure:
            return of_arithmetic(self._tape, value, time, lane)
        entry = self._tape.carrier(value, time)
        uses = [Use(each, entry.time, lane) for each in value.operands]
        if op is Op.GET:
            return self._variable(value, entry.time, lane, uses)
        if op is Op.LOAD:
            return fetches.of_load(self._run, value, entry.time, lane, uses)
        if op is Op.LOAD_ROW:
            return fetches.of_row(self._run, value, entry.time, lane)
        if op is Op.RESULT:
            return fetches.of_call(self._run, value, entry.time, lane)
        if op is Op.SWIZZLE:
            keep, flip = value.detail_as(Swizzle)
            return self._from_lanes(uses[0], [lane & keep ^ flip])
        if op is Op.READ_LANE:
            source = self._tape.integer(value.operands[1], time, lane)
            return Edges(self._from_lanes(uses[0], [source]).data, uses[1:])
        if op in _OVER_ACTIVE_LANES:
            return self._from_lanes(uses[0], np.flatnonzero(entry.active).tolist())
        return evenly(uses)

    def _from_lanes(self, use: Use, lanes: Iterable[int]) -> Edges:
        count, running = self._subject.start.function.lanes, self._subject.invocations
        others = (lane % count for lane in lanes if running[self._run.first_thread + lane % count])
        return evenly(use._replace(lane=lane) for lane in others)

    def _variable(self, get: Value, time: int, lane: int, index: Sequence[Use]) -> Edges:
        slot = get.variable
        leaf = next(iter(self._reads.get(slot, ())), self._names.owners.get(slot))
        if not index:
            return self._written(leaf, next(self._tape.writes(slot, time, lane)), time, lane)
        cell = Cell(slot, self._tape.integer(index[0].value, time, lane))
        owner = self._names.owners.get(slot)
        if owner is None:  # Lowering made it, as for a hull shader's control points.
            for write in self._tape.writes(slot, time, lane):
                place = write.site.instruction.operands[1:]
                if place and self._tape.integer(place[0], write.time, lane) == cell.position:
                    return Edges(self._written(None, write, time, lane).data, index)
        if owner is None or cell.position >= len(owner.variable.slots):
            return Edges((), index)
        data, steering = self._cell(owner._replace(number=cell.position), cell, time, lane)
        return Edges(data, [*index, *steering])
