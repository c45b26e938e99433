"""Each IR instruction as a Python closure over the interpreter's registers.

A register holds a NumPy scalar wherever all lanes happen to agree, and otherwise an array. Neither
is ever changed in place, so a tracer may keep what it is shown.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from hlsl.classes import dataclass
from hlsl.ir import memory
from hlsl.ir.details import Reduction, Swizzle, TexelWord
from hlsl.ir.evaluate import Evaluator, Lanes, canonical, evaluator
from hlsl.ir.flatten import Flat
from hlsl.ir.machine import NO_BYTES, Halted
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import Signature

if TYPE_CHECKING:
    from hlsl.ir.interpreter import Interpreter

Registers: TypeAlias = list[Any]
Closure: TypeAlias = Callable[[Registers], None]

WAVE, MASK = 0, 1  # Registers that every function has.


class Tracer(Protocol):
    """Sees into called routines too. `active` is an array; other values may be scalars."""

    def mark(self, wave: int, mark: Value, operands: list[Lanes], active: Lanes) -> None: ...

    def store(
        self, wave: int, store: Value, value: Lanes, index: Lanes | None, active: Lanes
    ) -> None:
        """A SET or DECLARE of the variable `store.variable`. An array's DECLARE has no index."""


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


def _closure(function: Evaluator, out: int, *inputs: int) -> Closure:
    """The common arities avoid building a list, which would double the cost of a closure."""
    if len(inputs) == 1:
        (a,) = inputs

        def closure(r: Registers) -> None:
            r[out] = function(r[a])
    elif len(inputs) == 2:
        a, b = inputs

        def closure(r: Registers) -> None:
            r[out] = function(r[a], r[b])
    else:

        def closure(r: Registers) -> None:
            r[out] = function(*[r[each] for each in inputs])

    return closure


def _move(out: int, source: int) -> Closure:
    def closure(r: Registers) -> None:
        r[out] = r[source]

    return closure


class ClosureMaker:
    def __init__(self, flat: Flat, tracing: bool) -> None:
        self._flat = flat
        self._tracing = tracing
        self._lanes = np.arange(flat.function.lanes, dtype=np.uint32)
        self._numbers: dict[Value | Variable, int] = {flat.mask: MASK}
        self.registers: Registers = [None, None]  # As each call starts.

    def register(self, item: Value | Variable) -> int:
        number = self._numbers.get(item)
        if number is None:
            number = self._numbers[item] = len(self.registers)
            constant = item.detail if isinstance(item, Value) and item.op is Op.CONSTANT else None
            self.registers.append(constant)
        return number

    def closures(self, value: Value) -> list[Closure]:
        op, out = value.op, self.register(value)
        operands = [self.register(operand) for operand in value.operands]
        if op.is_pure:
            closure = _closure(
                evaluator(op, value.operands[0].type, value.type, value.detail), out, *operands
            )
            return (
                [closure, _closure(canonical, out, out)]
                if value in self._flat.canonical
                else [closure]
            )
        if op is Op.GET:
            variable = self.register(value.variable)
            return [
                _closure(_get_element, out, variable, *operands)
                if operands
                else _move(out, variable)
            ]
        if op is Op.SET or op is Op.DECLARE:
            closure = self._store(value, out, operands)
            traced = self._tracing and value.builder is not self._flat.mask.builder
            return [closure, _trace_store(value, operands)] if traced else [closure]
        if op is Op.MARK:
            return [_trace_mark(value, operands)]
        function, *context = self._in_context(value)
        return [_closure(function, out, *context, *operands)]

    def _store(self, value: Value, out: int, operands: list[int]) -> Closure:
        variable, target = value.variable, self.register(value.variable)
        masked, count = value in self._flat.masked, len(self._lanes)
        if variable.length is None:
            if masked:
                return _closure(np.where, target, MASK, operands[0], target)
            return _move(target, operands[0])
        if value.op is Op.DECLARE:
            return _closure(
                partial(np.zeros, (variable.length + 1, count), variable.type.dtype), target
            )
        if masked:
            return _closure(_set_element, out, target, MASK, *operands)
        everyone = np.ones(count, bool)
        return _closure(
            lambda array, *rest: _set_element(array, everyone, *rest), out, target, *operands
        )

    def _in_context(self, value: Value) -> tuple[Any, ...]:
        """An instruction's function, then the registers that it takes ahead of its operands."""
        lanes, dtype = self._lanes, value.type.dtype
        match value.op:
            case Op.LANE:
                return (lambda: lanes,)
            case Op.LANE_COUNT:
                return (partial(np.uint32, len(lanes)),)
            case Op.WAVE:
                return lambda wave: np.uint32(wave.index), WAVE
            case Op.ACTIVE:
                return lambda mask: mask, MASK
            case Op.ANY:
                return lambda mask, condition: (mask & condition).any(), MASK
            case Op.FIRST_LANE:
                return _first_lane, MASK
            case Op.BALLOT:
                return partial(_ballot, value.immediate), MASK
            case Op.REDUCE:
                return partial(_reduce, value.detail_as(Reduction).op), MASK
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
            case Op.LENGTH:
                return (lambda buffer: np.uint32(len(buffer)),)
            case Op.LOAD:
                return (partial(memory.load, dtype, value.immediate),)
            case Op.STORE:
                return partial(memory.store, value.immediate), MASK
            case Op.LOAD_ROW:
                return (partial(memory.load_row, dtype, value.immediate, len(lanes)),)
            case Op.STORE_ROW:
                return partial(memory.store_row, value.immediate), MASK
            case Op.LOAD_TILE:
                return (partial(memory.load_tile, dtype, *value.detail_as(TexelWord), len(lanes)),)
            case Op.STORE_TILE:
                return memory.store_tile, MASK
            case Op.FETCH_ADD:
                return (memory.fetch_add,)
            case Op.PREFETCH:
                return (lambda buffer, offset: None,)
            case Op.CALL:
                return partial(_call, value.detail_as(Signature)), WAVE, MASK
            case Op.RESULT:
                return (itemgetter(value.immediate),)
        assert value.op is Op.HALT
        return (_halt,)


def _trace_mark(mark: Value, operands: list[int]) -> Closure:
    def closure(r: Registers) -> None:
        wave = r[WAVE]
        wave.tracer.mark(wave.traced_as, mark, [r[each] for each in operands], r[MASK])

    return closure


def _trace_store(store: Value, operands: list[int]) -> Closure:
    zero = None if operands else store.variable.type.dtype.type(0)

    def closure(r: Registers) -> None:
        wave = r[WAVE]
        value = r[operands[0]] if operands else zero
        index = r[operands[1]] if len(operands) > 1 else None
        wave.tracer.store(wave.traced_as, store, value, index, r[MASK])

    return closure
