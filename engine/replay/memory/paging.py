"""Unpacks a texture only where a shader reads it.

A frame binds gigabytes of textures that it never writes, and samples little of them. So they are
not inputs that a task must fetch. The access routines fault on the pages that they need (see
`engine.pipeline.texture.residency`), and the store's texture cache fills them.
"""

from collections.abc import Mapping, Set

from engine.pipeline.texture import access
from engine.pipeline.texture.residency import after_fault, split_fault_key
from engine.replay.memory.resources import Resources, Role
from engine.replay.memory.store import Store
from engine.replay.memory.texture_cache import TextureCache
from hlsl.ir.machine import Bytes, Machine, Resolver, Routine


class Pager:
    """Serves the machines that have what it last bound, and only through `resolver`."""

    def __init__(self, resources: Resources, store: Store) -> None:
        self._resources = resources
        self._store = store
        self._cache: TextureCache | None = None

    def bind(self, machine: Machine, owners: Set[int], current: Mapping[int, Bytes]) -> None:
        """`current` has those that are at hand, or that an edit replaces."""
        if not owners:
            return
        if (cache := self._store.texture_cache(self._resources)) is not self._cache:
            machine.wait()  # What is running reads the old one, so its faults must fill that.
            self._cache = cache
        for handle, arena in cache.arenas().items():
            machine.bind(handle, arena)
        for owner in filter(owners.__contains__, current):
            machine.bind(self._resources.handle(owner) + Role.PAGED, current[owner])

    def resolver(self, inner: Resolver = access.resolve) -> Resolver:
        def resolve(key: int, lanes: int) -> Routine | None:
            fault = split_fault_key(key)
            if fault is None:
                return inner(key, lanes)
            owner = self._resources.owner_of(fault[0])
            assert self._cache and owner
            self._cache.fill(owner, fault[1])
            self._store.trim()
            return after_fault()

        return resolve
