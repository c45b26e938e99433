"""What one lane's variables held at any time in a recording, and which of them it wrote."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.capture.values import Member
from engine.debug.readings import Leaf, Reading, as_scalar, bytes_source, vector_reading
from engine.debug.recording import Entry, Lane, Recording, Stored
from engine.debug.subject import Subject
from hlsl.abi import port_type
from hlsl.ir import debug_info as marks
from hlsl.ir.debug_info import Cell, Frame, SharedCell, Slot, SourceVariable
from hlsl.ir.evaluate import Lanes
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.reflection import Binding, Layout, NumericLayout, Parameter, Scalar, Shape

_RESOURCE_TYPE = re.compile(r"(Texture\w*|Buffer|SamplerState|SamplerComparisonState)(<.*>)?$")


def _described(binding: Binding, text: str) -> Reading:
    layout = NumericLayout(binding.shape.value, 1, Scalar.UINT, 1, 1, 1, 1)
    return Reading(binding.name, layout, lambda *_: text)


def _place_of(slot: Slot) -> object:
    return (slot[0], slot[1]) if isinstance(slot, Cell | SharedCell) else slot


class _Target(NamedTuple):
    """What a store to a UAV names."""

    path: str
    layout: Layout | None = None  # Where it is all of a struct, an array or a matrix.


def _part_at(path: str, layout: Layout, offset: int, size: int) -> _Target:
    """The smallest member or element that holds these bytes."""
    for part in Member("", layout).parts():
        if part.offset <= offset and offset + size <= part.offset + part.layout.size:
            dot = "" if part.name.startswith("[") else "."
            return _part_at(path + dot + part.name, part.layout, offset - part.offset, size)
    if isinstance(layout, NumericLayout) and layout.rows == 1:
        stride = layout.column_stride
        swizzle = "xyzw"[offset // stride : (offset + size) // stride] if size < layout.size else ""
        return _Target(f"{path}.{swizzle}".rstrip("."))
    return _Target(f"{path} from byte {offset}") if offset else _Target(path, layout)


def _stored(target: _Target, words: dict[int, np.generic]) -> Reading:
    """`words` are by byte offset, and need not fill the target."""
    if target.layout is None:
        leaves = list(words.values())
        return vector_reading(target.path, Scalar(leaves[0].dtype.name), leaves)

    def source(at: int, layout: NumericLayout) -> Leaf:
        return as_scalar(words[at], layout.scalar) if at in words else None

    whole = Reading(target.path, target.layout, source, min(words))
    is_filled = all(leaf is not None for leaf in whole.leaves)
    return whole if is_filled else _stored(_Target(target.path), words)


class Variables:
    def __init__(self, subject: Subject, recording: Recording, lane: Lane) -> None:
        self._subject = subject
        self._recording = recording
        self._lane = lane

    def read(self, variable: SourceVariable, time: int, changes: frozenset[int]) -> Reading:
        slots = variable.slots

        def source(offset: int, layout: NumericLayout) -> Leaf:
            if not slots or self._is_unset(slots[offset], time):
                return None
            return self._leaf(self._recording.read(slots[offset], time, self._lane), layout)

        return Reading(variable.name, variable.layout, source, changes=changes)

    def _is_unset(self, slot: Slot, time: int) -> bool:
        """An output parameter may share the slot of a variable that has no value yet."""
        owners = self._owners.get(_place_of(slot), ())
        began_unset = any(not variable.initialized for variable, _ in owners)
        return began_unset and not self._recording.is_set(slot, time, self._lane)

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

    def _stores(self, start: int, stop: int) -> Iterator[Reading]:
        stores: dict[_Target, dict[int, np.generic]] = defaultdict(dict)
        place: _Target | None = None
        for _, (_, instruction, operands, _) in self._own_entries(start, stop):
            mark = instruction.detail
            if isinstance(mark, Stored) and place:
                offset, value = map(self._lane.of, operands)
                stores[place][offset.item() + mark.at] = value
            elif isinstance(mark, marks.MemoryAccess):
                inside, offset, _ = map(self._lane.of, operands)
                writes = mark.space is marks.Space.BUFFER and mark.use is not marks.Use.READ
                place = self._buffer_place(mark, offset.item()) if writes and inside else None
            elif isinstance(mark, marks.TextureAccess):
                own = [self._lane.of(operand) for operand in operands[2:]]
                coordinates = own[: mark.access.dimensions + mark.access.arrayed]
                texel = _Target(f"{mark.name}[{', '.join(map(str, coordinates))}]")
                place = texel if mark.use is marks.Use.ATOMIC else None
                if mark.use is marks.Use.WRITE:
                    stores[texel] = dict(enumerate(self._texel(mark.name, own[-4:])))
            elif instruction.op is Op.MARK:
                place = None
        for target, words in stores.items():
            yield _stored(target, words)

    def _element(self, name: str) -> tuple[Shape | None, Layout | None]:
        bindings = self._subject.compiled.reflection.bindings
        return next(((b.shape, b.element) for b in bindings if b.name == name), (None, None))

    def _buffer_place(self, access: marks.MemoryAccess, offset: int) -> _Target:
        shape, element = self._element(access.name)
        offset += access.parts[0][0] if access.parts else 0
        if shape is not Shape.STRUCTURED or not element:
            return _Target(f"{access.name} at byte {offset}")
        index, rest = divmod(offset, element.size)
        size = max(map(sum, access.parts), default=0) - min(access.parts, default=(0, 0))[0]
        return _part_at(f"{access.name}[{index}]", element, rest, size)

    def _texel(self, name: str, words: list[np.generic]) -> list[np.generic]:
        _, element = self._element(name)
        if not isinstance(element, NumericLayout):
            return words
        return [word.view(port_type(element.scalar).dtype) for word in words[: element.columns]]
