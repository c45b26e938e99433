"""Places: runs of leaves that can be read, narrowed and, mostly, written.

A place does not know its type, so each access is told the kinds of its leaves. An index that is out
of range reads zeros and writes nothing.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from hlsl.classes import dataclass
from hlsl.ir import debug_info
from hlsl.ir.debug_info import Slot
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.types import Type
from hlsl.lower.context import Context
from hlsl.lower.scalars import IR_TYPE, Kinds, Leaves, zeros
from hlsl.reflection import NOWHERE, Scalar

# Gives the stand-in, in another function, for one of a shader's Values or Variables.
Translate: TypeAlias = Callable[[Any], Any]
# Does an atomic operation at a byte offset in a buffer, and gives what was there.
Atomic: TypeAlias = Callable[[Value, Value], Value]

OUTSIDE = 1 << 31  # An offset that no buffer or array reaches.


class Place(ABC):
    __slots__ = ()

    @abstractmethod
    def read(self, context: Context, kinds: Kinds) -> Leaves: ...

    @abstractmethod
    def pick(self, leaves: Sequence[int]) -> Place: ...

    def write(self, context: Context, kinds: Kinds, values: Leaves) -> None:
        raise context.error("this cannot be assigned to")

    def update(self, context: Context, kind: Scalar, operation: Atomic) -> Value:
        raise context.error("an atomic operation needs groupshared memory or a writable resource")

    def index(self, index: Value, count: int, size: int) -> Place:
        """The element at a U32 index that is not a constant, among `count` of `size` leaves."""
        elements = [self.pick(range(i * size, (i + 1) * size)) for i in range(count)]
        return Choice(elements, index)

    def mark_read(self, context: Context, name: Callable[[], str]) -> None:
        """Tells debuggers of a read that would be a mistake if nothing had been written yet."""
        return

    @property
    def writable(self) -> bool:
        return True

    @property
    def private(self) -> bool:
        """Whether this is plainly a part of one of the invocation's own variables."""
        return False

    @property
    def by_reference(self) -> bool:
        return False

    @property
    def dependencies(self) -> Sequence[Value]:
        """The Values that `translated` will ask for."""
        return ()

    def slots(self, context: Context, kinds: Kinds) -> Sequence[Slot]:
        return ()

    def translated(self, translate: Translate) -> Place | None:
        """The same place, to be read from another function; None if it cannot be."""
        return None


def _picked(items: Sequence[Any], leaves: Sequence[int]) -> Any:
    if type(leaves) is range:
        return items[leaves.start : leaves.stop]
    return [items[leaf] for leaf in leaves]


@dataclass(slots=True)
class Values(Place):
    """A temporary, or a variable that never changes."""

    values: Leaves

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        return self.values

    def pick(self, leaves: Sequence[int]) -> Place:
        return Values(_picked(self.values, leaves))

    @property
    def writable(self) -> bool:
        return False

    @property
    def dependencies(self) -> Sequence[Value]:
        return self.values

    def slots(self, context: Context, kinds: Kinds) -> Sequence[Slot]:
        return self.values

    def translated(self, translate: Translate) -> Place:
        return Values([translate(value) for value in self.values])


class Unborn(Place):
    """A variable without storage: within its own initialiser, or huge and never used."""

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        return zeros(context.b, kinds)

    def write(self, context: Context, kinds: Kinds, values: Leaves) -> None:
        return

    def pick(self, leaves: Sequence[int]) -> Place:
        return self


@dataclass(slots=True)
class Registers(Place):
    """An IR variable for each leaf."""

    variables: list[Variable]

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        get = context.b.get
        return [get(variable) for variable in self.variables]

    def write(self, context: Context, kinds: Kinds, values: Leaves) -> None:
        b = context.b
        for variable, value in zip(self.variables, values, strict=True):
            b.set(variable, value)
        if context.marking:
            context.unset.update(dict.fromkeys(self.doubtful(context), b.region))

    def mark_read(self, context: Context, name: Callable[[], str]) -> None:
        if doubtful := self.doubtful(context):
            context.mark(debug_info.MaybeUnset(name(), tuple(doubtful)))

    def doubtful(self, context: Context) -> list[Variable]:
        """Those that may not have been written yet."""
        set_in = context.unset
        return [v for v in self.variables if v in set_in and not ((r := set_in[v]) and r.is_open)]

    def doubt(self, context: Context, source: Registers | None = None) -> None:
        """From here on it has no value, or else the holes of what was just copied to it."""
        if context.marking:
            own = tuple(self.variables)
            context.unset.update(dict.fromkeys(own))
            copied = source and debug_info.Copied(tuple(source.variables), own)
            context.mark(copied or debug_info.Unset(own))

    def pick(self, leaves: Sequence[int]) -> Place:
        return Registers(_picked(self.variables, leaves))

    @property
    def private(self) -> bool:
        return True

    def slots(self, context: Context, kinds: Kinds) -> Sequence[Slot]:
        return self.variables

    def translated(self, translate: Translate) -> Place:
        return Registers([translate(variable) for variable in self.variables])


@dataclass(slots=True)
class Choice(Place):
    """One of a few places that have no addresses, by an index."""

    options: list[Place]
    chosen: Value

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        b = context.b
        context.spend(len(self.options) * len(kinds))
        result = zeros(b, kinds)
        for number, option in enumerate(self.options):
            wanted = self.chosen.eq(number)
            pairs = zip(option.read(context, kinds), result, strict=True)
            result = [b.select(wanted, new, old) for new, old in pairs]
        return result

    def write(self, context: Context, kinds: Kinds, values: Leaves) -> None:
        context.spend(len(self.options) * len(kinds))
        for number, option in enumerate(self.options):
            with context.b.if_(self.chosen.eq(number)):
                option.write(context, kinds, values)

    def mark_read(self, context: Context, name: Callable[[], str]) -> None:
        for number, option in enumerate(self.options):
            if not isinstance(option, Values):
                with context.guarded(self.chosen.eq(number)):
                    option.mark_read(context, name)

    def pick(self, leaves: Sequence[int]) -> Place:
        return Choice([option.pick(leaves) for option in self.options], self.chosen)

    @property
    def writable(self) -> bool:
        return all(option.writable for option in self.options)


@dataclass(slots=True)
class BitField(Place):
    word: Place
    word_kind: Scalar
    first: int
    width: int

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        [word] = self.word.read(context, [self.word_kind])
        type_ = IR_TYPE[kinds[0]]
        spare = word.type.bits - self.width
        signed = Type(f"int{word.type.bits}") if type_.is_signed else word.type.unsigned
        return [(word.to(signed) << spare - self.first >> spare).to(type_)]

    def write(self, context: Context, kinds: Kinds, values: Leaves) -> None:
        [word] = self.word.read(context, [self.word_kind])
        mask = (1 << self.width) - 1 << self.first
        merged = word & ~mask | values[0].to(word.type) << self.first & mask
        self.word.write(context, [self.word_kind], [merged])

    def wrapped(self, x: Value) -> Value:
        """What the field holds once x is stored in it."""
        spare = x.type.bits - self.width
        return x << spare >> spare if x.type.is_integer else x

    def pick(self, leaves: Sequence[int]) -> Place:
        return self if len(leaves) == 1 else Repeated(self, len(leaves))


@dataclass(slots=True)
class Repeated(Place):
    """A swizzle such as `.xxx` of a single leaf."""

    leaf: Place
    count: int

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        return self.leaf.read(context, kinds[:1]) * self.count

    def pick(self, leaves: Sequence[int]) -> Place:
        return self.leaf.pick([0] * len(leaves))


class Store(ABC):
    """Something with addresses. Each kind has its own unit for them."""

    writable = False
    private = False
    by_reference = (
        False  # An output parameter shares it, since other threads write its other parts.
    )
    # False where an index past the end of one array goes on into whatever follows it.
    checks_indices = True

    @abstractmethod
    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves: ...

    def store(self, context: Context, place: Addressed, kinds: Kinds, values: Leaves) -> None:
        raise context.error("this cannot be assigned to")

    def update(self, context: Context, place: Addressed, kind: Scalar, operation: Atomic) -> Value:
        return Place.update(place, context, kind, operation)

    def lone_stride(self, addresses: Sequence[int]) -> int:
        """The stride of an array whose only element has these addresses."""
        return 0

    @property
    def dependencies(self) -> Sequence[Value]:
        return ()

    def slot(self, context: Context, address: int, kind: Scalar) -> Slot | None:
        return None

    def translated(self, translate: Translate) -> Store:
        return self


@dataclass(slots=True)
class Addressed(Place):
    """Leaf i is at `offset + addresses[i]` in the store, in the lanes where `valid` holds."""

    store: Store
    addresses: Sequence[int]
    offset: Value | None = None
    valid: Value | None = None

    def read(self, context: Context, kinds: Kinds) -> Leaves:
        return self.store.load(context, self, kinds)

    def write(self, context: Context, kinds: Kinds, values: Leaves) -> None:
        self.store.store(context, self, kinds, values)

    def update(self, context: Context, kind: Scalar, operation: Atomic) -> Value:
        return self.store.update(context, self, kind, operation)

    def pick(self, leaves: Sequence[int]) -> Place:
        return Addressed(self.store, _picked(self.addresses, leaves), self.offset, self.valid)

    def index(self, index: Value, count: int, size: int) -> Place:
        if 0 < (held := self._held(count, size)) < count:
            inside = index < held if self.valid is None else self.valid & (index < held)
            part = Addressed(self.store, self.addresses[: held * size], self.offset, inside)
            return part.index(index, held, size)
        starts = self.addresses[: 4 * size : size]  # Only a swizzle can be uneven, and it is short.
        strides = {after - before for before, after in pairwise(starts)}
        strides = strides or {self.store.lone_stride(self.addresses)}
        if len(strides) > 1 or min(strides) < 0:
            return Place.index(self, index, count, size)
        offset, valid = index * min(strides), self.valid
        if self.store.checks_indices:
            valid = index < count if valid is None else valid & (index < count)
        if self.offset is not None:
            offset += self.offset
        return Addressed(self.store, self.addresses[:size], offset, valid)

    def _held(self, count: int, size: int) -> int:
        """How many elements there are, less any at the end that their buffer lacks."""
        while count and size and isinstance(self.addresses, list):
            if min(self.addresses[(count - 1) * size : count * size], default=0) < NOWHERE:
                break
            count -= 1
        return count

    def start(self, context: Context) -> Value:
        """The offset to use: beyond any store in the lanes where an index was out of range."""
        b = context.b
        offset = b.constant(Type.U32, 0) if self.offset is None else self.offset
        return offset if self.valid is None else b.select(self.valid, offset, OUTSIDE)

    @property
    def writable(self) -> bool:
        return self.store.writable

    @property
    def private(self) -> bool:
        return self.store.private and self.offset is None

    @property
    def by_reference(self) -> bool:
        return self.store.by_reference

    @property
    def dependencies(self) -> Sequence[Value]:
        own = [x for x in (self.offset, self.valid) if x is not None]
        return [*self.store.dependencies, *own]

    def slots(self, context: Context, kinds: Kinds) -> Sequence[Slot]:
        if self.offset is not None:
            return ()
        found = (self.store.slot(context, *at) for at in zip(self.addresses, kinds, strict=False))
        return [slot for slot in found if slot is not None]

    def translated(self, translate: Translate) -> Place:
        offset, valid = (None if x is None else translate(x) for x in (self.offset, self.valid))
        return Addressed(self.store.translated(translate), self.addresses, offset, valid)
