"""What has addresses: arrays, constant tables, groupshared memory, bindings and buffers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import field
from functools import cached_property, partial

import numpy as np

from hlsl.check import tree
from hlsl.check.layout import REGISTER
from hlsl.check.types import Resource
from hlsl.classes import dataclass
from hlsl.ir.debug_info import (
    Cell,
    MemoryAccess,
    SharedCell,
    Slot,
    SourceVariable,
    Space,
    Subscript,
    Use,
)
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.types import BOOL, U32, Type
from hlsl.lower.context import Context
from hlsl.lower.places import OUTSIDE, Addressed, Atomic, Store, Translate
from hlsl.lower.scalars import (
    CELL_TYPE,
    IR_TYPE,
    MEMORY_TYPE,
    Kinds,
    Leaves,
    convert_all,
    from_memory,
    to_memory,
)
from hlsl.reflection import RegisterClass, Scalar

_Runs = tuple[tuple[int, int], ...]  # Starts and sizes.


def cell_size(kinds: Kinds) -> int:
    """Every leaf of a variable takes the same room, so that addresses follow from leaf numbers."""
    return max([4, *(CELL_TYPE[kind].size for kind in set(kinds))])


def _runs(addresses: Iterable[int], sizes: Iterable[int]) -> _Runs:
    runs: list[tuple[int, int]] = []
    for address, size in zip(addresses, sizes, strict=False):
        if runs and sum(runs[-1]) == address:
            runs[-1] = (runs[-1][0], runs[-1][1] + size)
        else:
            runs.append((address, size))
    return tuple(runs)


def _byte_runs(place: Addressed, kinds: Kinds) -> _Runs:
    return _runs(place.addresses, (MEMORY_TYPE[kind].size for kind in kinds))


class VariableStore(Store):
    """The storage of one source variable, whose accesses debuggers follow."""

    writable = True
    space: Space
    unit: int
    variable: SourceVariable | None = None

    def begin(self, context: Context, place: Addressed, use: Use) -> Value:
        if self.variable is None:
            return place.start(context)
        parts = _runs(place.addresses, [self.unit] * len(place.addresses))
        return self.mark(context, self.variable.name, place, parts, use)

    def mark(self, context: Context, name: str, place: Addressed, parts: _Runs, use: Use) -> Value:
        b, start = context.b, place.start(context)
        if self.variable:
            access = MemoryAccess(name, self.space, use, parts, self.variable)
            valid = b.constant(BOOL, True) if place.valid is None else place.valid
            context.mark(access, valid, start, b.constant(U32, 0))
        return start


@dataclass
class Arrays(VariableStore):
    """A local or static variable. Leaf i is element i of the IR array that has its type."""

    arrays: dict[Type, Variable]
    private = True
    space = Space.ARRAY
    unit = 1

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        start = self.begin(context, place, Use.READ)
        return [
            context.b.get(self.arrays[CELL_TYPE[kind]], start + address).to(IR_TYPE[kind])
            for address, kind in zip(place.addresses, kinds, strict=True)
        ]

    def store(self, context: Context, place: Addressed, kinds: Kinds, values: Leaves) -> None:
        start = self.begin(context, place, Use.WRITE)
        for address, kind, value in zip(place.addresses, kinds, values, strict=True):
            cell = CELL_TYPE[kind]
            context.b.set(self.arrays[cell], value.to(cell), start + address)

    def slot(self, context: Context, address: int, kind: Scalar) -> Slot:
        return Cell(self.arrays[CELL_TYPE[kind]], address)

    def translated(self, translate: Translate) -> Store:
        return Arrays({type_: translate(array) for type_, array in self.arrays.items()})


@dataclass
class Groupshared(VariableStore):
    buffer: Value
    unit: int
    space = Space.GROUPSHARED

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        start = self.begin(context, place, Use.READ)
        return [
            context.b.load(CELL_TYPE[kind], self.buffer, start, address).to(IR_TYPE[kind])
            for address, kind in zip(place.addresses, kinds, strict=True)
        ]

    def store(self, context: Context, place: Addressed, kinds: Kinds, values: Leaves) -> None:
        start = self.begin(context, place, Use.WRITE)
        for address, kind, value in zip(place.addresses, kinds, values, strict=True):
            context.b.store(self.buffer, start, value.to(CELL_TYPE[kind]), address)

    def update(self, context: Context, place: Addressed, kind: Scalar, operation: Atomic) -> Value:
        return operation(self.buffer, self.begin(context, place, Use.ATOMIC) + place.addresses[0])

    def slot(self, context: Context, address: int, kind: Scalar) -> Slot:
        return SharedCell(self.buffer, address, CELL_TYPE[kind])

    def translated(self, translate: Translate) -> Store:
        return Groupshared(translate(self.buffer), self.unit)


@dataclass
class AliasedGroupshared(VariableStore):
    """One variable's view of the memory that all aliased ones share, in a buffer's layout.
    `variable` is the first of them, so that debuggers follow the memory as one."""

    name: str
    buffer: Value
    space = Space.GROUPSHARED

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        start = self._begin(context, place, kinds, Use.READ)
        return [
            from_memory(context.b.load(MEMORY_TYPE[kind], self.buffer, start, address), kind)
            for address, kind in zip(place.addresses, kinds, strict=True)
        ]

    def store(self, context: Context, place: Addressed, kinds: Kinds, values: Leaves) -> None:
        start = self._begin(context, place, kinds, Use.WRITE)
        for address, kind, value in zip(place.addresses, kinds, values, strict=True):
            context.b.store(self.buffer, start, to_memory(value, kind), address)

    def update(self, context: Context, place: Addressed, kind: Scalar, operation: Atomic) -> Value:
        start = self._begin(context, place, [kind], Use.ATOMIC)
        return operation(self.buffer, start + place.addresses[0])

    def _begin(self, context: Context, place: Addressed, kinds: Kinds, use: Use) -> Value:
        return self.mark(context, self.name, place, _byte_runs(place, kinds), use)

    def slot(self, context: Context, address: int, kind: Scalar) -> Slot:
        return SharedCell(self.buffer, address, MEMORY_TYPE[kind])

    def translated(self, translate: Translate) -> Store:
        return AliasedGroupshared(self.name, translate(self.buffer))


class Table(Store):
    """Numbers that are known while compiling. They reach memory only if a value indexes them."""

    def __init__(self, numbers: Sequence[float], kinds: Kinds) -> None:
        self._numbers = numbers
        self._kinds = kinds
        self._unit = cell_size(kinds)

    def whole(self) -> Addressed:
        return Addressed(self, range(0, len(self._numbers) * self._unit, self._unit))

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        b, leaves = context.b, zip(place.addresses, kinds, strict=True)
        if place.offset is None:
            return [self.slot(context, address, kind) for address, kind in leaves]
        table, start = b.table(self._bytes), place.start(context)
        return [
            b.load(CELL_TYPE[kind], table, start, address, invariant=True).to(IR_TYPE[kind])
            for address, kind in leaves
        ]

    def slot(self, context: Context, address: int, kind: Scalar) -> Value:
        return context.b.constant(IR_TYPE[kind], self._numbers[address // self._unit])

    @cached_property
    def _bytes(self) -> bytes:
        pairs = zip(self._numbers, self._kinds, strict=True)
        cells = (np.array(number, CELL_TYPE[kind].dtype).tobytes() for number, kind in pairs)
        return b"".join(cell.ljust(self._unit, b"\0") for cell in cells)


@dataclass
class Handles(Store):
    """A global resource, or an array of them. An address is an element's number."""

    resource: tree.Variable
    checks_indices = False  # The binding knows how many there are, even if the source does not.

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        start = place.start(context)
        return [context.handle(self.resource, start + address) for address in place.addresses]


@dataclass
class ConstantBuffer(Store):
    handle: Value
    stored: dict[int, Scalar]
    checks_indices = False

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        b, start = context.b, place.start(context)

        def leaf(view: Value, address: int, kind: Scalar) -> Value:
            stored = self.stored.get(address, kind)
            word = b.load(MEMORY_TYPE[stored], view, start, address, invariant=True)
            return from_memory(word, stored).to(IR_TYPE[kind])

        def read(handle: Value) -> Leaves:
            return list(map(partial(leaf, context.view(handle)), place.addresses, kinds))

        values = context.for_distinct([self.handle], [IR_TYPE[kind] for kind in kinds], read)
        if place.offset is None and context.is_static(self.handle):
            context.footprint.fixed.update(values)
        return values

    def lone_stride(self, addresses: Sequence[int]) -> int:
        return (max(addresses) // REGISTER - min(addresses) // REGISTER + 1) * REGISTER

    @property
    def dependencies(self) -> Sequence[Value]:
        return [self.handle]

    def translated(self, translate: Translate) -> Store:
        return ConstantBuffer(translate(self.handle), self.stored)


@dataclass
class BufferView(Store):
    """The bytes behind a descriptor. Each kind says where in them a place starts."""

    name: str
    type: Resource
    handle: Value
    stored: dict[int, Scalar] = field(default_factory=dict, kw_only=True)  # See `Placement`.

    def __post_init__(self) -> None:
        self.writable = self.type.register_class is RegisterClass.UAV

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        load, invariant = context.b.load, not self.writable
        held = self._held(place, kinds)

        def read(handle: Value) -> Leaves:
            view, start = self._begin(context, handle, place, held, Use.READ)
            return [
                from_memory(load(MEMORY_TYPE[kind], view, start, at, invariant=invariant), kind)
                for at, kind in zip(place.addresses, held, strict=True)
            ]

        values = context.for_distinct([self.handle], [IR_TYPE[kind] for kind in held], read)
        return values if held is kinds else convert_all(values, kinds)

    def _held(self, place: Addressed, kinds: Kinds) -> Kinds:
        return tuple(map(self.stored.get, place.addresses, kinds)) if self.stored else kinds

    def store(self, context: Context, place: Addressed, kinds: Kinds, values: Leaves) -> None:
        if self.stored:
            values = convert_all(values, kinds := self._held(place, kinds))
        with context.without_helpers(), context.b.each_distinct(self.handle) as [handle]:
            view, start = self._begin(context, handle, place, kinds, Use.WRITE)
            for address, kind, value in zip(place.addresses, kinds, values, strict=True):
                context.b.store(view, start, to_memory(value, kind), address)

    def update(self, context: Context, place: Addressed, kind: Scalar, operation: Atomic) -> Value:
        def operate(handle: Value) -> Leaves:
            view, start = self._begin(context, handle, place, [kind], Use.ATOMIC)
            return [operation(view, start + place.addresses[0])]

        return context.for_distinct([self.handle], [IR_TYPE[kind]], operate)[0]

    def _begin(
        self, context: Context, handle: Value, place: Addressed, kinds: Kinds, use: Use
    ) -> tuple[Value, Value]:
        """The view, and the offset in it."""
        view = context.view(handle)
        start, inside = self.locate(context, view, place, kinds, use)
        parts = _byte_runs(place, kinds)
        access = MemoryAccess(self.name, Space.BUFFER, use, parts, None, self.writable, kinds)
        context.mark(access, inside, start, handle)
        return view, start

    @abstractmethod
    def locate(
        self, context: Context, view: Value, place: Addressed, kinds: Kinds, use: Use
    ) -> tuple[Value, Value]:
        """The offset that the place's addresses count from, and whether all of it is in bounds."""

    @property
    def dependencies(self) -> Sequence[Value]:
        return [self.handle]


@dataclass
class Buffer(BufferView):
    """An element of a structured buffer or, without a stride, what lies at a byte of a raw one."""

    position: Value
    stride: int | None = None

    def locate(
        self, context: Context, view: Value, place: Addressed, kinds: Kinds, use: Use
    ) -> tuple[Value, Value]:
        b = context.b
        extent = max(map(sum, _byte_runs(place, kinds)), default=0)
        if self.stride is None:
            count = b.length(view)
            alignment = min([4, *(MEMORY_TYPE[kind].size for kind in kinds)])
            start = self.position & -alignment  # The low bits of an address are ignored.
            inside = valid = (start < count) & (count - start >= extent)
        else:
            count = b.length(view) // max(self.stride, 1)
            inside = self.position < count
            valid = inside if place.valid is None else inside & place.valid
            start = self.position * self.stride
            start = b.select(
                valid, start if place.offset is None else start + place.offset, OUTSIDE
            )
        context.mark(Subscript(self.name), inside, self.position, count)
        covered = extent if self.stride is None else 1
        context.note_access(self.handle, self.type, [self.position], covered, use is not Use.READ)
        return start, valid

    @property
    def dependencies(self) -> Sequence[Value]:
        return [self.handle, self.position]

    def translated(self, translate: Translate) -> Store:
        handle, position = translate(self.handle), translate(self.position)
        return Buffer(self.name, self.type, handle, position, self.stride, stored=self.stored)
