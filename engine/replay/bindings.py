"""The BINDINGS and CONSTANTS buffers for a segment's draws, or for a dispatch."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from engine.capture.edits import OverrideConstant, ShrinkTextures
from engine.capture.resources import BufferView, Sampler
from engine.replay.descriptors import BUFFER_SHAPES, Binder, Resolved
from engine.replay.locators import Supply, descriptors_in
from engine.replay.overrides import (
    MAX_CONSTANTS,
    Override,
    constant_edits,
    patched,
    sampler_edits,
    with_sampler_edits,
)
from engine.replay.session import Session
from engine.replay.timeline import Action
from hlsl.ir.machine import Bytes
from hlsl.options import Stage
from hlsl.reflection import Binding, RegisterClass, Shape

_ALIGNMENT = 16

# How to find a binding's supply, the supplies that are resolved so far, and how to resolve another.
Lookup = tuple[Callable[[Action], Supply], dict[Supply, Resolved], Callable[[Supply], Resolved]]


class Fill(NamedTuple):
    """An overridden constant buffer. What it holds is not known until its step runs."""

    at: int
    owner: int
    part: range
    edits: Sequence[OverrideConstant]


class Tables(NamedTuple):
    rows: Bytes
    constants: Bytes
    fills: Sequence[Fill]

    def filled(self, readable: Mapping[int, Bytes]) -> Bytes:
        if not self.fills:
            return self.constants
        constants = self.constants.copy()
        for at, owner, part, edits in self.fills:
            if owner in readable:
                data = patched(readable[owner][part.start : part.stop].tobytes(), edits)
                constants[at : at + len(data)] = np.frombuffer(data, np.uint8)
        return constants


def constants_size(binding: Binding) -> int:
    """How much of a constant buffer its shader can read."""
    return min(binding.element.size, MAX_CONSTANTS) if binding.element else MAX_CONSTANTS


class TableBuilder:
    def __init__(self, session: Session, constants: bytes = b"") -> None:
        self.entries: list[Resolved] = []  # One for each row.
        self._session = session
        self._constants = bytearray(constants)
        self._inline: dict[Supply, Resolved] = {}
        self._fills: list[Fill] = []

    def lookups(
        self, binders: Sequence[Binder], stage: Stage, edits: Sequence[Override]
    ) -> tuple[list[Lookup], list[Override]]:
        """Also gives those of the edits that have an effect on them."""
        lookups: list[Lookup] = []
        applied: list[Override] = []
        for binder in binders:
            own = _edits_of(binder.binding, stage, edits) if edits else []
            lookups.append(self._edited(binder, stage, own) if own else self._plain(binder))
            applied += own
        return lookups, applied

    def add(self, lookups: Sequence[Lookup], action: Action) -> int:
        """Returns the index of the first row."""
        entries = self.entries
        first = len(entries)
        for find, known, resolve in lookups:
            supply = find(action)
            entries.append(known.get(supply) or resolve(supply))
        return first

    def finish(self) -> Tables:
        rows = bytearray(b"".join([entry.row for entry in self.entries]))
        return Tables(
            np.frombuffer(rows, np.uint8), np.frombuffer(self._constants, np.uint8), self._fills
        )

    def _plain(self, binder: Binder) -> Lookup:
        def resolve(supply: Supply) -> Resolved:
            if type(supply) is bytes:
                return self._inline.get(supply) or self._add_constants(supply)
            return self._session.descriptions.resolve(supply, binder.demand)

        return binder.locator.find, binder.known, resolve

    def _edited(self, binder: Binder, stage: Stage, edits: Sequence[Override]) -> Lookup:
        known: dict[Supply, Resolved] = {}
        descriptions, binding = self._session.descriptions, binder.binding

        def resolve(supply: Supply) -> Resolved:
            if binding.register_class is RegisterClass.CBV:
                found = self._overridden(
                    supply, binding, constant_edits(edits, stage, binding.name)
                )
            elif binding.register_class is RegisterClass.SAMPLER:
                changes = sampler_edits(edits, binding.name)
                samplers = tuple(
                    with_sampler_edits(each, changes) if isinstance(each, Sampler) else None
                    for each in descriptors_in(supply, self._session.timeline)
                )
                found = descriptions.resolve(samplers, binder.demand)
            else:
                found = descriptions.resolve(supply, binder.demand._replace(shrunk=True))
            known[supply] = found
            return found

        return binder.locator.find, known, resolve

    def _add_constants(self, data: bytes) -> Resolved:
        found = self._session.descriptions.inline(len(self._constants), len(data))
        self._constants += data + bytes(-len(data) % _ALIGNMENT)
        self._inline[data] = found
        return found

    def _overridden(
        self, supply: Supply, binding: Binding, edits: Sequence[OverrideConstant]
    ) -> Resolved:
        view = next(iter(descriptors_in(supply, self._session.timeline)), None)
        block = self._session.resources.find(view.resource) if type(view) is BufferView else None
        if block is None or not isinstance(view, BufferView):
            return self._add_constants(patched(supply if type(supply) is bytes else b"", edits))
        part = self._session.resources.byte_range(view)[: constants_size(binding)]
        at, size = len(self._constants), len(patched(bytes(len(part)), edits))
        self._fills.append(Fill(at, block.owner, part, edits))
        self._constants += bytes(size + -size % _ALIGNMENT)
        return Resolved(self._session.descriptions.inline(at, size).row, {block.owner: [view]})


def _edits_of(binding: Binding, stage: Stage, edits: Sequence[Override]) -> Sequence[Override]:
    if binding.register_class is RegisterClass.CBV:
        return constant_edits(edits, stage, binding.name) if binding.count == 1 else ()
    if binding.register_class is RegisterClass.SAMPLER:
        return sampler_edits(edits, binding.name)
    textures = binding.register_class is RegisterClass.SRV and binding.shape not in BUFFER_SHAPES
    if textures or binding.shape is Shape.HEAP:
        return [edit for edit in edits if isinstance(edit, ShrinkTextures)]
    return ()
