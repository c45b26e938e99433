"""What one lane's variables held at any time in a recording, and which of them it wrote."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from engine.debug.readings import Leaf, Reading, as_scalar, bytes_source, vector_reading
from engine.debug.recording import Entry, Lane, Recording, Stored
from engine.debug.subject import Subject
from hlsl.abi import Method, port_type
from hlsl.ir import debug_info as marks
from hlsl.ir.debug_info import Cell, Frame, SharedCell, SourceVariable
from hlsl.ir.evaluate import Lanes
from hlsl.ir.nodes import Variable
from hlsl.ir.ops import Op
from hlsl.reflection import Binding, Layout, NumericLayout, Parameter, Scalar, Shape

_RESOURCE_TYPE = re.compile(r"(Texture\w*|Buffer|SamplerState|SamplerComparisonState)(<.*>)?$")


def _described(binding: Binding, text: str) -> Reading:
    layout = NumericLayout(binding.shape.value, 1, Scalar.UINT, 1, 1, 1, 1)
    return Reading(binding.name, layout, lambda *_: text)


class Variables:
    def __init__(self, subject: Subject, recording: Recording, lane: Lane) -> None:
        self._subject = subject
        self._recording = recording
        self._lane = lane

    def read(self, variable: SourceVariable, time: int, changes: frozenset[int]) -> Reading:
        slots, recording, lane = variable.slots, self._recording, self._lane

        def source(offset: int, layout: NumericLayout) -> Leaf:
            if not slots or not (
                variable.initialized or recording.is_set(slots[offset], time, lane)
            ):
                return None
            return self._leaf(recording.read(slots[offset], time, lane), layout)

        return Reading(variable.name, variable.layout, source, changes=changes)

    def of_values(self, name: str, layout: Layout, values: Sequence[Lanes]) -> Reading:
        """From a value across the wave for each leaf."""
        return Reading(name, layout, lambda at, part: self._leaf(self._lane.of(values[at]), part))

    def _leaf(self, number: np.generic, layout: NumericLayout) -> Leaf:
        if _RESOURCE_TYPE.search(layout.name):
            return self._subject.describe(number.item())
        return as_scalar(number, layout.scalar)

    def ports(self, rows: Sequence[Parameter], values: Sequence[Lanes]) -> list[Reading]:
        """Inputs or outputs by semantic, as the 32-bit values that pass between stages."""
        numbers = iter([self._lane.of(np.asarray(value)) for value in values])
        by_row = [[next(numbers) for _ in range(row.components)] for row in rows]
        return [
            vector_reading(row.label, Scalar(leaves[0].dtype.name), leaves)
            for row, leaves in zip(rows, by_row, strict=True)
        ]

    def bindings(self) -> Iterator[tuple[bool, Reading]]:
        """Each constant buffer's contents and each other resource's name, and which it is."""
        for index, binding in enumerate(self._subject.compiled.reflection.bindings):
            handle = self._subject.bound_handle(index)
            if binding.shape is Shape.CONSTANTS and binding.element and binding.count == 1:
                source = bytes_source(self._subject.bytes_behind(handle))
                yield True, Reading(binding.name, binding.element, source)
            else:
                more = "" if binding.count == 1 else ", …"
                yield False, _described(binding, self._subject.describe(handle) + more)

    def written(self, start: int, stop: int) -> dict[SourceVariable, set[int]]:
        """The leaves that this lane gave a value between two times."""
        found: dict[SourceVariable, set[int]] = defaultdict(set)
        for _, entry in self._recording.between(start, stop, self._lane):
            detail = entry.instruction.detail
            if isinstance(detail, marks.Declared) and detail.variable.initialized:
                found[detail.variable].update(range(len(detail.variable.slots)))
            for variable, leaf in self._owners.get(self._place_written(entry), ()):
                found[variable].add(leaf)
        return found

    def changes(self, start: int, stop: int, frame: Frame) -> Iterator[Reading]:
        """The same as readings, and then what was written to UAVs."""
        written = self.written(start, stop)
        own = {v.slots[0] for v in written if v.frame is frame and v.slots}
        for variable, leaves in written.items():
            is_alias = variable.frame is not frame and not own.isdisjoint(variable.slots)
            if not is_alias and self._is_live(variable, start, stop, frame):
                yield from self.read(variable, stop, frozenset(leaves)).changed_parts()
        yield from self._stores(start, stop)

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
        variable, index = self._recording.variable_of(instruction), entry.operands[1]
        return variable if index is None else (variable, lane.of(index).item())

    @cached_property
    def _owners(self) -> dict[object, list[tuple[SourceVariable, int]]]:
        """The variables and leaves that live at each place that can be written."""
        details = dict.fromkeys(entry.instruction for entry in self._recording.log)
        declared = [m.detail.variable for m in details if isinstance(m.detail, marks.Declared)]
        owners: dict[object, list[tuple[SourceVariable, int]]] = defaultdict(list)
        for variable in dict.fromkeys([*self._subject.compiled.debug_info.globals, *declared]):
            for leaf, slot in enumerate(variable.slots):
                if isinstance(slot, Cell | SharedCell):
                    owners[slot[0], slot[1]].append((variable, leaf))
                elif isinstance(slot, Variable):
                    owners[slot].append((variable, leaf))
        return owners

    def _stores(self, start: int, stop: int) -> Iterator[Reading]:
        stores: dict[str, list[np.generic]] = {}
        place = None
        for _, (_, instruction, operands, _) in self._recording.between(start, stop, self._lane):
            match instruction.detail:
                case marks.MemoryAccess() as access:
                    inside, offset, _ = map(self._lane.of, operands)
                    writes = access.space is marks.Space.BUFFER and access.use != marks.Use.READ
                    place = self._buffer_place(access.name, offset) if writes and inside else None
                    stores.pop(place or "", None)
                case Stored(buffer=buffer) if place and buffer.op is not Op.SCRATCH:
                    stores.setdefault(place, []).append(self._lane.of(operands[1]))
                case marks.TextureAccess(name=name, access=use) if use.method is Method.STORE:
                    own = [self._lane.of(operand) for operand in operands]
                    coordinates = ", ".join(map(str, own[2:-5]))
                    stores[f"{name}[{coordinates}]"] = self._texel(name, own[-4:])
        for name, leaves in stores.items():
            yield vector_reading(name, Scalar(leaves[0].dtype.name), leaves)

    def _element(self, name: str) -> tuple[Shape | None, Layout | None]:
        bindings = self._subject.compiled.reflection.bindings
        return next(((b.shape, b.element) for b in bindings if b.name == name), (None, None))

    def _buffer_place(self, name: str, offset: np.generic) -> str:
        shape, element = self._element(name)
        if shape is not Shape.STRUCTURED or not element:
            return f"{name} at byte {offset}"
        index, rest = divmod(offset.item(), element.size)
        return f"{name}[{index}]" + (f" at byte {rest}" if rest else "")

    def _texel(self, name: str, words: list[np.generic]) -> list[np.generic]:
        _, element = self._element(name)
        if not isinstance(element, NumericLayout):
            return words
        return [word.view(port_type(element.scalar).dtype) for word in words[: element.columns]]
