"""Storage buffers and pointers: memory that holds one value, which may end in an unsized array.

Such a value can be far too large to list its leaves, so `LaidOut` walks its layout a member or an
element at a time, and lists only those of the part that is read or written. A pointer's access
turns its address into a descriptor and an offset, and then goes on as a storage buffer's does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from hlsl.check import tree
from hlsl.check.types import Array, Member, Resource, Struct, Type
from hlsl.classes import dataclass
from hlsl.ir.debug_info import PointerAccess, Subscript, Use
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL, U32, U64
from hlsl.lower.context import Context
from hlsl.lower.describe import placement
from hlsl.lower.places import OUTSIDE, Addressed, Atomic, Place, Store, Translate
from hlsl.lower.scalars import MEMORY_TYPE, Kinds, Leaves
from hlsl.lower.stores import BufferView
from hlsl.reflection import ArrayLayout, Layout, Scalar, Shape, StructLayout


@dataclass
class StorageBuffer(BufferView):
    # The first index on the way to the place. Threads that differ in it cannot meet.
    element: Value | None = None

    def locate(
        self, context: Context, view: Value, place: Addressed, kinds: Kinds, use: Use
    ) -> tuple[Value, Value]:
        b, start = context.b, place.start(context)
        size, end = b.length(view), _end(place, kinds)
        inside = (start < size) & (size - start >= end)
        if self.type.shape is Shape.RAW:
            with context.guarded(_valid(context, place)):  # Else an index has had the blame.
                first = start + min(place.addresses, default=0)
                context.mark(Subscript(self.name), inside, first, size)
        at = [] if self.element is None else [self.element]
        context.note_access(self.handle, self.type, at, 1, use is not Use.READ)
        return start, inside

    def size(self, context: Context) -> Value:
        return context.view_size(self.handle)

    def translated(self, translate: Translate) -> StorageBuffer:
        return StorageBuffer(self.name, self.type, translate(self.handle))


@dataclass
class Pointee(Store):
    """What lies from an address on."""

    name: str
    table: tree.Variable  # The binding of the buffers that have addresses.
    address: Value
    writable = True

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        return self._resolved(context, place, kinds, Use.READ).read(context, kinds)

    def store(self, context: Context, place: Addressed, kinds: Kinds, values: Leaves) -> None:
        with context.without_helpers():
            self._resolved(context, place, kinds, Use.WRITE).write(context, kinds, values)

    def update(self, context: Context, place: Addressed, kind: Scalar, operation: Atomic) -> Value:
        return self._resolved(context, place, [kind], Use.ATOMIC).update(context, kind, operation)

    def _resolved(self, context: Context, place: Addressed, kinds: Kinds, use: Use) -> Addressed:
        """The buffer is the one that holds the first byte used, wherever the pointer points."""
        first = min(place.addresses, default=0)
        address = self.address + first
        if place.offset is not None:
            address += place.offset.to(U64)
        handle, offset = context.resolve(self.table, address)
        with context.guarded(_valid(context, place)):
            access = PointerAccess(self.name, use, _end(place, kinds) - first)
            context.mark(access, address, handle, offset)
        buffer = StorageBuffer(self.name, cast(Resource, self.table.type), handle)
        return Addressed(buffer, [at - first for at in place.addresses], offset, place.valid)

    def size(self, context: Context) -> Value:
        return context.b.constant(U32, OUTSIDE)

    @property
    def dependencies(self) -> Sequence[Value]:
        return [self.address]

    def translated(self, translate: Translate) -> Pointee:
        return Pointee(self.name, self.table, translate(self.address))


def _end(place: Addressed, kinds: Kinds) -> int:
    ends = (at + MEMORY_TYPE[kind].size for at, kind in zip(place.addresses, kinds, strict=True))
    return max(ends, default=0)


def _valid(context: Context, place: Addressed) -> Value:
    return context.b.constant(BOOL, True) if place.valid is None else place.valid


@dataclass(slots=True)
class LaidOut(Place):
    """A struct or an array at `offset + at` in the store, in the lanes where `valid` holds."""

    store: StorageBuffer | Pointee
    type: Type
    layout: Layout
    at: int = 0
    offset: Value | None = None
    valid: Value | None = None

    def simplest(self) -> Place:
        return self if isinstance(self.type, Struct | Array) else self._leaves()

    def _leaves(self) -> Addressed:
        addresses = [self.at + at for at in placement(self.type, self.layout).addresses]
        return Addressed(self.store, addresses, self.offset, self.valid)

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        self._require_size(context)
        return self._leaves().read(context, kinds)

    def write(self, context: Context, kinds: Kinds, values: Leaves) -> None:
        self._require_size(context)
        self._leaves().write(context, kinds, values)

    def _require_size(self, context: Context) -> None:
        if isinstance(self.type, Array) and self.type.count is None:
            raise context.error(f"the unsized '{self.type}' can be used only an element at a time")

    def pick(self, leaves: Sequence[int]) -> Place:
        return self._leaves().pick(leaves)

    def member(self, member: Member) -> Place:
        field = cast(StructLayout, self.layout).fields[member.index]
        part = replace(self, type=member.type, layout=field.layout, at=self.at + field.offset)
        return part.simplest()

    def element(self, context: Context, name: str, index: Value) -> Place:
        """The last element of an unsized array counts even if its padding is cut off."""
        array, layout = cast(Array, self.type), cast(ArrayLayout, self.layout)
        if array.count is None:
            count = (self._room(context) + (layout.stride - 1)) // max(layout.stride, 1)
        else:
            count = context.b.constant(U32, array.count)
        store, offset, valid = self.store, index * layout.stride, index < count
        if valid.constant is not True:
            context.mark(Subscript(name), valid, index, count)
        if isinstance(store, StorageBuffer) and store.element is None:
            store = replace(store, element=index)
        offset = offset if self.offset is None else self.offset + offset
        valid = valid if self.valid is None else self.valid & valid
        return LaidOut(store, array.element, layout.element, self.at, offset, valid).simplest()

    def length(self, context: Context) -> Value:
        """How many whole elements of this unsized array its buffer holds."""
        if isinstance(self.store, Pointee):
            raise context.error("an array behind a pointer has no length")
        return self._room(context) // max(cast(ArrayLayout, self.layout).stride, 1)

    def _room(self, context: Context) -> Value:
        """The bytes from here to the end of the store."""
        size = self.store.size(context)
        start = context.b.constant(U32, self.at) if self.offset is None else self.offset + self.at
        return size - context.b.min(size, start)

    @property
    def writable(self) -> bool:
        return self.store.writable

    @property
    def dependencies(self) -> Sequence[Value]:
        return [*self.store.dependencies, *(x for x in (self.offset, self.valid) if x is not None)]

    def translated(self, translate: Translate) -> Place:
        offset, valid = (None if x is None else translate(x) for x in (self.offset, self.valid))
        return replace(self, store=self.store.translated(translate), offset=offset, valid=valid)
