"""Turns what is bound into handles, in one table that serves every replay of a capture."""

import struct
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from itertools import accumulate
from types import MappingProxyType
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from engine.capture.errors import CaptureError
from engine.capture.resources import (
    Address,
    BufferView,
    Descriptor,
    Sampler,
    TextureView,
    Usage,
)
from engine.pipeline.texture.descriptors import DescriptorTable, Located
from engine.replay.locators import Descriptors, Locator, Supply, descriptors_in, locator
from engine.replay.resources import CONSTANTS, Resources, View
from engine.replay.shaders import ShaderInfo
from engine.replay.timeline import Timeline
from hlsl.abi import DESCRIPTOR
from hlsl.ir.machine import Bytes
from hlsl.reflection import Binding, RegisterClass, Shape

MAX_DESCRIPTORS = 1 << 23
CONSTANTS_ALIGNMENT = 16

BUFFER_SHAPES = frozenset({Shape.CONSTANTS, Shape.RAW, Shape.STRUCTURED, Shape.BUFFER})
ROW = struct.Struct("<II")  # hlsl.abi.BINDING


class Demand(NamedTuple):
    """All that matters about a binding once its descriptors are found."""

    register_class: RegisterClass
    shape: Shape
    elements: int | None
    written: bool
    shrunk: bool = False

    @classmethod
    def of(cls, binding: Binding) -> "Demand":
        return cls(binding.register_class, binding.shape, binding.count, binding.written)

    def accepts(self, descriptor: Descriptor) -> bool:
        """A descriptor that is not accepted reads as zero. An array may span a whole heap, and
        takes only those that match exactly, so that the rest need not be unpacked."""
        if isinstance(descriptor, Sampler) or self.register_class is RegisterClass.SAMPLER:
            return isinstance(descriptor, Sampler) and self.register_class is RegisterClass.SAMPLER
        if self.shape is Shape.HEAP:
            return True
        if isinstance(descriptor, BufferView) != (self.shape in BUFFER_SHAPES):
            return False
        if self.register_class is RegisterClass.UAV and not _writable(descriptor):
            return False
        if self.elements == 1 or isinstance(descriptor, BufferView):
            return True
        return family(descriptor.shape) == family(self.shape)

    def stores_through(self, view: View) -> bool:
        return self.register_class is RegisterClass.UAV and _writable(view)


def family(shape: Shape) -> str:
    """The same for a shape and for an array of it."""
    return shape.removesuffix("-array")


def _writable(view: View) -> bool:
    return view.usage is Usage.UAV or view.usage is Usage.ANY


_NO_VIEWS: Mapping[int, list[View]] = MappingProxyType({})


class Resolved(Struct, eq=False, gc=False):
    """One binding, or some vertex buffers. The views are by owner."""

    row: bytes = ROW.pack(0, 0)
    reads: Mapping[int, list[View]] = _NO_VIEWS
    uavs: Mapping[int, list[View]] = _NO_VIEWS
    written: bool = False  # Its UAVs are.
    is_array: bool = False


class Binder(NamedTuple):
    binding: Binding
    locator: Locator
    demand: Demand
    known: dict[Supply, Resolved]


class _Role(IntEnum):
    """The table finds a buffer by a resource's id, so each role has an id of its own."""

    READ = 0
    WRITE = 1
    SHRUNK = 2


class Descriptions:
    def __init__(self, timeline: Timeline, resources: Resources) -> None:
        self._timeline = timeline
        self._resources = resources
        self._table = DescriptorTable(self._locate)
        self._known: dict[Demand, dict[Supply, Resolved]] = defaultdict(dict)
        self._binders: dict[tuple[int, bytes, int], list[Binder]] = {}
        self._inline: dict[tuple[int, ...], int] = {}
        self._lock = threading.Lock()

    @property
    def array(self) -> Bytes:
        with self._lock:
            return self._table.array

    def binders(self, shader: ShaderInfo, signature: int) -> list[Binder]:
        """One for each of the shader's bindings."""
        key = (shader.id, shader.interface, signature)
        if key not in self._binders:
            bindings = shader.code.reflection.bindings
            self._binders[key] = [self.binder(each, shader, signature) for each in bindings]
        return self._binders[key]

    def binder(self, binding: Binding, shader: ShaderInfo, signature: int) -> Binder:
        found, demand = locator(binding, shader, signature, self._timeline), Demand.of(binding)
        return Binder(binding, found, demand, self._known[demand])

    def resolve(self, supply: Supply, demand: Demand) -> Resolved:
        known = self._known[demand]
        if supply not in known:
            known[supply] = self._resolve(descriptors_in(supply, self._timeline), demand)
        return known[supply]

    def inline(self, sizes: tuple[int, ...]) -> int:
        """The first of consecutive handles, for blocks of the CONSTANTS buffer that each start at
        the next multiple of CONSTANTS_ALIGNMENT."""
        with self._lock:
            if sizes not in self._inline:
                padded = [size + -size % CONSTANTS_ALIGNMENT for size in sizes]
                offsets = list(accumulate(padded[:-1], initial=0))
                self._inline[sizes] = self._table.raw(CONSTANTS, offsets, sizes)
            return self._inline[sizes]

    def by_owner(self, views: Iterable[View]) -> dict[int, list[View]]:
        found: dict[int, list[View]] = {}
        for view in dict.fromkeys(views):
            if block := self._resources.find(view.resource):
                found.setdefault(block.owner, []).append(view)
        return found

    def descriptor(self, handle: int) -> Descriptor | None:
        found = self._table.descriptor(handle)
        if found is None or isinstance(found, Sampler):
            return found
        found = replace(found, resource=found.resource // len(_Role))
        if isinstance(found, BufferView) and found.counter:
            counter = Address(found.counter.resource // len(_Role), found.counter.offset)
            return replace(found, counter=counter)
        return found

    def _resolve(self, bound: Descriptors, demand: Demand) -> Resolved:
        taken = [
            each if each and demand.accepts(each) else None for each in bound[: demand.elements]
        ]
        if not taken:
            return Resolved()
        views = [each for each in taken if isinstance(each, BufferView | TextureView)]
        uavs = [view for view in views if demand.stores_through(view)]
        uavs += [counter for view in uavs if (counter := counter_view(view))]
        reads = [view for view in views if not demand.stores_through(view)]
        with self._lock:
            if len(self._table.array) // DESCRIPTOR.itemsize + len(taken) > MAX_DESCRIPTORS:
                raise CaptureError(f"the frame binds more than {MAX_DESCRIPTORS:,} descriptors")
            first = self._table.run([_in_role(each, demand) for each in taken])
        row = ROW.pack(first, len(taken))
        is_array = len(taken) > 1
        return Resolved(row, self.by_owner(reads), self.by_owner(uavs), demand.written, is_array)

    def _locate(self, number: int) -> Located | None:
        resource, role = divmod(number, len(_Role))
        block = self._resources.find(resource)
        if block is None:
            return None
        handle = self._resources.handle(block.owner, writing=role == _Role.WRITE)
        return Located(block.resource, handle, block.offset, shrunk=role == _Role.SHRUNK)


def counter_view(view: View) -> BufferView | None:
    if isinstance(view, BufferView) and view.counter:
        return BufferView(view.counter.resource, view.counter.offset, 4, Usage.UAV)
    return None


def _in_role(descriptor: Descriptor | None, demand: Demand) -> Descriptor | None:
    if descriptor is None or isinstance(descriptor, Sampler) or not descriptor.resource:
        return descriptor
    reading = _Role.SHRUNK if demand.shrunk else _Role.READ
    role = _Role.WRITE if demand.stores_through(descriptor) else reading
    view = replace(descriptor, resource=descriptor.resource * len(_Role) + role)
    if isinstance(view, BufferView) and view.counter:
        counter = Address(view.counter.resource * len(_Role) + role, view.counter.offset)
        return replace(view, counter=counter if role is _Role.WRITE else None)
    return view
