"""What one lane's variables held at any time in a recording, and which of them it wrote."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from engine.debug.readings import Leaf, Reading, as_scalar, vector_reading
from engine.debug.stepping.memory import Memory
from engine.debug.stepping.recording import Entry, Lane, Recording, Stored
from engine.debug.stepping.stores import stores_in
from engine.debug.stepping.subject import Subject
from hlsl.ir import debug_info as marks
from hlsl.ir.debug_info import Cell, Frame, SharedCell, Slot, SourceVariable
from hlsl.ir.evaluate import Lanes
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.reflection import Layout, NumericLayout, Parameter, Scalar

_RESOURCE_TYPE = re.compile(
    r"^RaytracingAcceleration|(Texture\w*|Buffer|SamplerState|SamplerComparisonState)(<.*>)?$"
)


def _place_of(slot: Slot) -> object:
    return (slot[0], slot[1]) if isinstance(slot, Cell | SharedCell) else slot


def _without_bystanders(parts: list[Reading], before: Reading) -> list[Reading]:
    """Writing a bit field rewrites its whole word, so those that kept their values are left out."""
    olds = ((part, before.find(part.path)) for part in parts if part.bits)
    kept = [part.path for part, old in olds if old and (old.value or 0) == part.value]
    return [part for part in parts if part.path not in kept] or parts


class Variables:
    def __init__(self, subject: Subject, recording: Recording, lane: Lane) -> None:
        self._subject = subject
        self._recording = recording
        self._lane = lane

    def read(self, variable: SourceVariable, time: int, changes: frozenset[int]) -> Reading:
        slots, follow = variable.slots, self.memory(time).follow

        def source(offset: int, layout: NumericLayout) -> Leaf:
            if not slots or self._is_unset(slots[offset], time):
                return None
            return self._leaf(self._recording.read(slots[offset], time, self._lane), layout)

        return Reading(variable.name, variable.layout, source, changes=changes, follow=follow)

    def _is_unset(self, slot: Slot, time: int) -> bool:
        """An output parameter may share the slot of a variable that has no value yet."""
        owners = self._owners.get(_place_of(slot), ())
        began_unset = any(not variable.initialized for variable, _ in owners)
        return began_unset and not self._recording.is_set(slot, time, self._lane)

    def of_values(self, name: str, layout: Layout, values: Sequence[Lanes], time: int) -> Reading:
        """From a value across the wave for each leaf."""

        def source(offset: int, part: NumericLayout) -> Leaf:
            return self._leaf(self._lane.of(values[offset]), part)

        return Reading(name, layout, source, follow=self.memory(time).follow)

    def _leaf(self, number: np.generic, layout: NumericLayout) -> Leaf:
        if _RESOURCE_TYPE.search(layout.name):
            return self._subject.describe(number.item())
        return as_scalar(number, layout.scalar)

    def ports(self, rows: Sequence[Parameter], values: Sequence[Lanes]) -> list[Reading]:
        """Inputs or outputs by semantic, as the 32-bit values that pass between stages."""
        numbers = iter([self._lane.of(np.asarray(value)) for value in values])
        by_row = [[next(numbers) for _ in range(row.components)] for row in rows]
        return [
            vector_reading(_port_name(row), Scalar(leaves[0].dtype.name), leaves)
            for row, leaves in zip(rows, by_row, strict=True)
        ]

    def memory(self, time: int) -> Memory:
        return Memory(self._subject, self._recording, time)

    def written(self, start: int, stop: int) -> dict[SourceVariable, set[int]]:
        """The leaves that this lane gave a value between two times."""
        found: dict[SourceVariable, set[int]] = defaultdict(set)
        for time, entry in self._own_entries(start, stop):
            if isinstance(mark := entry.instruction.detail, marks.Declared):
                for leaf, slot in enumerate(
                    mark.variable.slots if mark.variable.initialized else ()
                ):
                    if not self._is_unset(slot, time):
                        found[mark.variable].add(leaf)
            for variable, leaf in self._owners.get(self._place_written(entry), ()):
                found[variable].add(leaf)
        return found

    def changes(self, start: int, stop: int, frame: Frame, called: int) -> Iterator[Reading]:
        """The same as readings, and then what was written to UAVs. What a call has written since
        `called`, through its output parameters, reaches the frame's own variables here."""
        returned = {v: at for v, at in self.written(called, start).items() if v.frame is frame}
        written = self.written(start, stop)
        written = {v: returned.get(v, set()) | written[v] for v in [*returned, *written]}
        own = {v.slots[0] for v in written if v.frame is frame and v.slots}
        for variable, leaves in written.items():
            is_alias = variable.frame is not frame and not own.isdisjoint(variable.slots)
            if not is_alias and self._is_live(variable, start, stop, frame):
                parts = self.read(variable, stop, frozenset(leaves)).changed_parts()
                yield from _without_bystanders(
                    list(parts), self.read(variable, called, frozenset())
                )
        entries = (entry for _, entry in self._own_entries(start, stop))
        yield from stores_in(entries, self._subject, self._lane, self.memory(stop).follow)

    def _is_live(self, variable: SourceVariable, start: int, stop: int, frame: Frame) -> bool:
        """Slots are shared with the output parameters of calls that are not running."""
        caller: Frame | None = frame
        while caller and caller is not variable.frame:
            caller = caller.caller
        entries = self._recording.log[start:stop]
        return caller is variable.frame or any(
            getattr(entry.instruction.detail, "variable", None) is variable for entry in entries
        )

    def _place_written(self, entry: Entry) -> object:
        instruction, lane = entry.instruction, self._lane
        if isinstance(stored := instruction.detail, Stored):
            return stored.buffer, lane.of(entry.operands[0]).item() + stored.at
        if instruction.op is not Op.SET:
            return None
        variable, index = instruction.variable, entry.operands[1]
        return variable if index is None else (variable, lane.of(index).item())

    @cached_property
    def _owners(self) -> dict[object, list[tuple[SourceVariable, int]]]:
        """The variables and leaves that live at each place that can be written."""
        details = dict.fromkeys(entry.instruction for entry in self._recording.log)
        declared = [m.detail.variable for m in details if isinstance(m.detail, marks.Declared)]
        owners: dict[object, list[tuple[SourceVariable, int]]] = defaultdict(list)
        for variable in dict.fromkeys([*self._subject.compiled.debug_info.globals, *declared]):
            for leaf, slot in enumerate(variable.slots):
                if not isinstance(slot, Value):
                    owners[_place_of(slot)].append((variable, leaf))
        return owners

    def _own_entries(self, start: int, stop: int) -> Iterator[tuple[int, Entry]]:
        """An atomic operation makes each lane's store with all of them active."""
        own_address, lane = None, self._lane
        for time, entry in self._recording.between(start, stop, lane):
            mark, operands = entry.instruction.detail, entry.operands
            if isinstance(mark, marks.MemoryAccess | marks.TextureAccess):
                own_address = None
                if mark.use is marks.Use.ATOMIC and isinstance(mark, marks.MemoryAccess):
                    own_address = lane.of(operands[1]).item() + mark.parts[0][0]
                elif mark.use is marks.Use.ATOMIC:
                    own_address = lane.of(operands[-1]).item()
            if not isinstance(mark, Stored) or own_address in (None, lane.of(operands[0]).item()):
                yield time, entry


def _port_name(row: Parameter) -> str:
    return f"{row.label}[{row.vertex}]" if row.per_vertex else row.label
