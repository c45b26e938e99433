"""Each IR instruction as a step: a function, and the interpreter's registers that it works on.

A register holds a NumPy scalar wherever all lanes happen to agree, and otherwise an array. Neither
is ever changed in place, so a tracer may keep what it is shown.
"""

from collections.abc import Sequence
from functools import cache, partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from hlsl.classes import dataclass
from hlsl.ir import memory
from hlsl.ir.details import BlockShape, Reduction, Swizzle, TexelWord
from hlsl.ir.evaluate import Evaluator, Lanes, canonical, evaluator, is_any, select
from hlsl.ir.flatten import Flat
from hlsl.ir.machine import NO_BYTES, Halted
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import Signature

if TYPE_CHECKING:
    from hlsl.ir.interpreter import Interpreter

Registers: TypeAlias = dict[object, Any]  # Mostly by Value or Variable.
# A function, the register for its result, and those of its one or two arguments. If there are more
# or fewer, the third item has them all and the last is SEVERAL, or for a mark SHOWN.
Step: TypeAlias = tuple[Evaluator, object, Any, object]

WAVE = object()  # A register that every function has.
SEVERAL, SHOWN = object(), object()
_TRACED = frozenset({Op.SET, Op.DECLARE, Op.STORE})
_WITH_ARRAYS = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.EQ, Op.NE, Op.LT, Op.LE})


class Tracer(Protocol):
    """Sees into called routines too. `active` is an array; other values may be scalars."""

    def mark(self, wave: int, mark: Value, operands: Sequence[Lanes], active: Lanes) -> None: ...

    def store(
        self, wave: int, store: Value, value: Lanes, index: Lanes | None, active: Lanes
    ) -> None:
        """A SET or DECLARE of the variable `store.variable`. An array's DECLARE has no index.
        Or else a STORE, whose index is its offset."""


@dataclass(slots=True)
class Wave:
    machine: "Interpreter"
    tracer: Tracer | None
    index: int
    traced_as: int  # A routine that a wave calls is traced as that wave.
    scratch: dict[Value, Lanes]


_REDUCERS: dict[Op, np.ufunc] = {
    Op.ADD: np.add,
    Op.MUL: np.multiply,
    Op.MIN: np.minimum,
    Op.MAX: np.maximum,
    Op.AND: np.bitwise_and,
    Op.OR: np.bitwise_or,
    Op.XOR: np.bitwise_xor,
}


@cache
def _lane_numbers(count: int) -> Lanes:
    return np.arange(count, dtype=np.uint32)


def _first_lane(mask: Lanes, condition: Lanes) -> Lanes:
    return np.uint32(np.append(mask & condition, True).argmax())


def _ballot(word: int, mask: Lanes, condition: Lanes) -> Lanes:
    bits = np.packbits((mask & condition)[word * 32 : word * 32 + 32], bitorder="little")
    return np.uint32(int.from_bytes(bits.tobytes(), "little"))


def _reduce(op: Op, mask: Lanes, x: Lanes) -> Lanes:
    return _REDUCERS[op].reduce(memory.in_all_lanes(x, mask)[mask], dtype=x.dtype)


def _read_lane(x: Lanes, lane: Lanes) -> Lanes:
    return x[lane & (len(x) - 1)] if x.ndim else x


def _buffer(wave: Wave, handle: Lanes) -> Lanes:
    buffers = wave.machine.buffers
    return buffers[handle] if handle < len(buffers) else NO_BYTES


def _scratch(value: Value, wave: Wave) -> Lanes:
    return wave.scratch.setdefault(value, np.zeros(value.immediate, np.uint8))


def _call(
    signature: Signature, wave: Wave, mask: Lanes, key: Lanes, *arguments: Lanes
) -> list[Lanes]:
    return wave.machine.call_key(int(key), signature, list(arguments), mask, wave)


def _halt() -> None:
    raise Halted


def _get_element(array: Lanes, index: Lanes) -> Lanes:
    """Arrays have a last row that stays zero, for indices out of range."""
    return array[np.minimum(index, len(array) - 1), np.arange(array.shape[1])]


def _set_element(array: Lanes, mask: Lanes, value: Lanes, index: Lanes) -> None:
    lanes = np.flatnonzero(mask & (index < len(array) - 1))
    array[memory.in_all_lanes(index, mask)[lanes], lanes] = memory.in_all_lanes(value, mask)[lanes]


def _same(x: Lanes) -> Lanes:
    return x


def _step(function: Evaluator, out: object, *inputs: object) -> Step:
    if len(inputs) == 1:
        return function, out, inputs[0], None
    if len(inputs) == 2:
        return function, out, inputs[0], inputs[1]
    return function, out, inputs, SEVERAL


class Steps:
    """Those of some straight-line code."""

    def __init__(self, flat: Flat, code: Sequence[Value], tracing: bool) -> None:
        self.steps: list[Step] = []
        self.constants: Registers = {}  # The registers that they expect to be filled.
        self._flat, self._tracing = flat, tracing
        for value in code:
            for x in value.operands:
                if x.op is Op.CONSTANT:
                    self.constants[x] = x.detail
            if value.op.is_pure:
                self._add_pure(value)
            elif value.op is Op.MARK:
                self.steps.append((_same, value, value.operands, SHOWN))
            else:
                self._add(value)

    def _add_pure(self, value: Value) -> None:
        op, operands = value.op, value.operands
        function = evaluator(op, operands[0].type, value.type, value.detail)
        if op in _WITH_ARRAYS and value in self._flat.varying and operands[0].type.is_float:
            a, b = operands
            self.steps.append((function, value, self._as_array(a), self._as_array(b)))
        else:
            self.steps.append(_step(function, value, *operands))
        if value in self._flat.canonical:
            self.steps.append((canonical, value, value, None))

    def _as_array(self, x: Value) -> object:
        """NumPy would spend a third of its time making one of a scalar."""
        if x.op is not Op.CONSTANT:
            return x
        register = object()
        self.constants[register] = np.asarray(x.detail)
        return register

    def _add(self, value: Value) -> None:
        op, operands, add = value.op, value.operands, self.steps.append
        if op is Op.GET:
            add(_step(_get_element if operands else _same, value, value.detail, *operands))
        elif op.on_variable:
            add(self._store(value))
        else:
            function, *context = self._in_context(value)
            add(_step(function, value, *context, *operands))
        if self._tracing and op in _TRACED and value.builder is not self._flat.mask.builder:
            shown = operands[:0:-1] if op is Op.STORE else operands
            add(_step(partial(_trace_store, value), None, WAVE, self._flat.mask, *shown))

    def _store(self, value: Value) -> Step:
        variable, operands, mask = value.variable, value.operands, self._flat.mask
        masked, count = value in self._flat.masked, self._flat.function.lanes
        if variable.length is None:
            if masked:
                return _step(select, variable, mask, operands[0], variable)
            return _same, variable, operands[0], None
        if value.op is Op.DECLARE:
            shape = variable.length + 1, count
            return _step(partial(np.zeros, shape, variable.type.dtype), variable)
        if masked:
            return _step(_set_element, None, variable, mask, *operands)
        everyone = np.ones(count, bool)
        return _step(
            lambda array, *rest: _set_element(array, everyone, *rest), None, variable, *operands
        )

    def _in_context(self, value: Value) -> tuple[Any, ...]:
        """An instruction's function, then the registers that it takes ahead of its operands."""
        lanes, dtype = _lane_numbers(self._flat.function.lanes), value.type.dtype
        active = self._flat.mask
        match value.op:
            case Op.LANE:
                return (lambda: lanes,)
            case Op.LANE_COUNT:
                return (partial(np.uint32, len(lanes)),)
            case Op.WAVE:
                return lambda wave: np.uint32(wave.index), WAVE
            case Op.ACTIVE:
                return lambda mask: mask, active
            case Op.ANY:
                return lambda mask, condition: np.bool_(is_any(mask & condition)), active
            case Op.FIRST_LANE:
                return _first_lane, active
            case Op.BALLOT:
                return partial(_ballot, value.immediate), active
            case Op.REDUCE:
                return partial(_reduce, value.detail_as(Reduction).op), active
            case Op.READ_LANE:
                return (_read_lane,)
            case Op.SWIZZLE:
                keep, flip = value.detail_as(Swizzle)
                sources = (lanes.astype(int) & keep ^ flip) % len(lanes)
                return (lambda x: x[sources] if x.ndim else x,)
            case Op.BUFFER:
                return _buffer, WAVE
            case Op.TABLE:
                table = np.frombuffer(value.detail_as(bytes), np.uint8)
                return (lambda: table,)
            case Op.SCRATCH:
                return partial(_scratch, value), WAVE
            case Op.SLICE:
                return (lambda buffer, offset, length: buffer[int(offset) :][: int(length)],)
            case Op.WINDOW:
                return (partial(memory.window, value.immediate),)
            case Op.CONFINE:
                return (partial(memory.confine, value.immediate, len(lanes)),)
            case Op.LENGTH:
                return (lambda buffer: np.uint32(len(buffer)),)
            case Op.LOAD:
                return (partial(memory.load, dtype, value.immediate),)
            case Op.STORE:
                return partial(memory.store, value.immediate), active
            case Op.LOAD_BLOCK:
                return (partial(memory.load_block, value.detail_as(BlockShape)),)
            case Op.LOAD_ROW:
                return (partial(memory.load_row, dtype, value.immediate, len(lanes)),)
            case Op.STORE_ROW:
                return partial(memory.store_row, value.immediate), active
            case Op.LOAD_TILE:
                return (partial(memory.load_tile, dtype, *value.detail_as(TexelWord), len(lanes)),)
            case Op.STORE_TILE:
                return memory.store_tile, active
            case Op.LOAD_QUADS:
                return (partial(memory.load_quads, dtype, *value.detail_as(TexelWord), len(lanes)),)
            case Op.STORE_QUADS:
                return memory.store_quads, active
            case Op.FETCH_ADD:
                return (memory.fetch_add,)
            case Op.PREFETCH:
                return (lambda buffer, offset: None,)
            case Op.CALL:
                return partial(_call, value.detail_as(Signature)), WAVE, active
            case Op.RESULT:
                return (itemgetter(value.immediate),)
        assert value.op is Op.HALT
        return (_halt,)


def _trace_store(
    store: Value, wave: Wave, active: Lanes, value: Lanes = None, index: Lanes = None
) -> None:
    assert wave.tracer
    value = store.variable.type.dtype.type(0) if value is None else value
    wave.tracer.store(wave.traced_as, store, value, index, active)
