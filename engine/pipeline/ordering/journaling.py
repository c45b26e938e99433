"""Rewrites a routine so that it keeps a journal, and leaves resources as they are.

A resource is a buffer whose handle is not a constant. Its stores become notes. Whether a load needs
one is decided as it runs, by the handle. An atomic is a load, an operation and a store by the time
it is IR, and is recognised as such: that the store adds 1 holds whatever the load was given.
"""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from engine.pipeline.ordering.journal import ANSWERS, SHARING, Action, Note, Sharing
from engine.pipeline.texture.direct import NOWHERE
from hlsl.ir.blocks import as_single_loads
from hlsl.ir.flatten import flatten
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import Op
from hlsl.ir.rewrite import Rewriter
from hlsl.ir.types import BUFFER, U8, U32, IRError

_COMBINING = (Op.ADD, Op.AND, Op.OR, Op.XOR, Op.MIN, Op.MAX)
# Tiles are the pipeline's way to its targets, which are put back if a run is wrong.
_HARMLESS = (Op.LENGTH, Op.MARK, Op.PREFETCH, Op.LOAD_TILE, Op.STORE_TILE)


@lru_cache(maxsize=256)
def journaled(routine: Routine) -> Routine:
    """Building it raises IRError if it reaches a resource in a way that cannot be noted."""
    if routine.sealed:
        return routine
    identity = routine.identity and f"journaled {routine.identity}"
    return Routine(
        lambda: _Journaling(as_single_loads(routine.function)).rewrite(),
        identity,
        linked=routine.linked,
    )


class _Origin(NamedTuple):
    handle: Value
    start: Value


class _Journaling(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        flat = flatten(function)
        self._varying, self._live = flat.varying, set(flat.code)
        self._origins: dict[Value, _Origin] = {}  # Of the old function's buffers.
        self._atomics = _atomics(flat.code)
        users: dict[Value, list[Value]] = defaultdict(list)
        for value in flat.code:
            for operand in value.operands:
                users[operand].append(value)
        # The loads of atomics whose results the shader does not look at.
        self._unseen = {
            load
            for store, load in self._atomics.items()
            if all(
                len(users[each]) == 1 and each not in function.results
                for each in (load, store.operands[2])
            )
        }

    def copy(self, old: Value) -> Value:
        origin = self._origins.get(old.operands[0]) if old.operands else None
        if origin and old.op is Op.STORE:
            return self._store(old, origin)
        new = super().copy(old)
        if old.op is Op.BUFFER and old.operands[0].op is not Op.CONSTANT:
            self._origins[old] = _Origin(new.operands[0], self.b.constant(U32, 0))
        elif origin and old.op in (Op.SLICE, Op.WINDOW):
            self._origins[old] = origin._replace(start=origin.start + new.operands[1])
        elif origin and old.op is Op.LOAD:
            if old in self._live and old not in self._unseen:
                return self._load(old, new, origin)
        elif old in self._live and self._escapes(old):
            raise IRError(f"{self.function.name} has a {old.op.name} that cannot be journaled")
        return new

    def _escapes(self, old: Value) -> bool:
        buffers = [each for each in old.operands if each.type is BUFFER]
        if any(each in self._origins for each in buffers):
            return old.op not in _HARMLESS
        # Threads may share the buffers with constant handles.
        return old.op in (Op.STORE, Op.STORE_ROW, Op.FETCH_ADD) and _is_machines(buffers[0])

    def _load(self, old: Value, loaded: Value, origin: _Origin) -> Value:
        b, is_uniform = self.b, old not in self._varying
        sharing = b.load(U8, b.buffer(SHARING), origin.handle, invariant=True)
        is_shared = sharing.ne(Sharing.READ_ONLY)
        with b.if_(is_shared):
            self._note(Action.LOAD, old, origin, loaded)
        answer = (b.load if is_uniform else b.load_row)(old.type, b.buffer(ANSWERS), 0)
        result = b.select(is_shared, answer, loaded)
        result.surely_uniform = old.surely_uniform
        return result

    def _store(self, old: Value, origin: _Origin) -> Value:
        action, value = Action.STORE, old.operands[2]
        if (load := self._atomics.get(old)) is not None:
            is_signed = value.op in (Op.MIN, Op.MAX) and value.type.is_signed
            action = Action[f"SIGNED_{value.op.name}" if is_signed else value.op.name]
            value = value.operands[value.operands[0] is load]
        self._note(action, old, origin, self.new(value))
        return origin.handle  # Nothing uses a store's result.

    def _note(self, action: Action, old: Value, origin: _Origin, value: Value) -> None:
        b, (buffer, offset) = self.b, map(self.new, old.operands[:2])
        reach = min(old.immediate + value.type.size - 1, NOWHERE)
        fits = offset < b.max(b.length(buffer), reach) - reach
        address = b.select(fits, origin.start + offset + old.immediate, NOWHERE)
        note = Note(action, value.type.unsigned, old not in self._varying)
        b.call(note.key, note.signature, origin.handle, address, value.bitcast(note.word))


def _is_machines(buffer: Value) -> bool:
    while buffer.op in (Op.SLICE, Op.WINDOW):
        buffer = buffer.operands[0]
    return buffer.op is Op.BUFFER


def _atomics(code: list[Value]) -> dict[Value, Value]:
    """Each store that puts back `op(what was just loaded there, x)` at a uniform offset, with
    that load."""
    found, load = {}, None
    for value in code:
        if value.op is Op.STORE and load is not None and _puts_back(value, load):
            found[value] = load
        if value.op is Op.LOAD:
            load = value
        elif value.op.has_effect or value.op is Op.LABEL:
            load = None
    return found


def _puts_back(store: Value, load: Value) -> bool:
    _, offset, value = store.operands
    return (
        (store.operands[:2], store.detail) == (load.operands, load.detail)
        and offset.surely_uniform
        and value.surely_uniform
        and value.op in _COMBINING
        and value.type.is_integer
        and load in value.operands
    )
