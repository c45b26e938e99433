"""What one wave or group did on the interpreter, as a log that can be read at any time in it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from engine.capture.record import Int3
from engine.debug.stepping.rays.calls import CallWatcher
from hlsl.classes import dataclass
from hlsl.collector import collector_paused
from hlsl.ir import memory
from hlsl.ir.debug_info import (
    Cell,
    Declared,
    Discard,
    ShaderCall,
    SharedCell,
    Slot,
    SourceVariable,
    TextureAccess,
    ThreadId,
    Use,
)
from hlsl.ir.details import Mark
from hlsl.ir.evaluate import Lanes
from hlsl.ir.interpreter import Interpreter
from hlsl.ir.machine import Bytes, LoopLimitExceeded
from hlsl.ir.nodes import Function, Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import BUFFER

MAX_ENTRIES = 500_000  # About five for each statement that a wave runs.
_PATIENCE = 3  # A wave that runs on for so many times the limit is not followed to its outputs.


class Entry(NamedTuple):
    """A mark, or a write to a variable. Its *time* is its index in the log."""

    wave: int
    instruction: Value
    operands: Sequence[Lanes]  # Of a write: the value, and the index or None.
    active: Lanes


class Lane(NamedTuple):
    wave: int
    number: int

    def runs(self, entry: Entry) -> bool:
        return entry.wave == self.wave and bool(entry.active[self.number])

    def of(self, value: Lanes) -> np.generic:
        own: np.generic = value[self.number] if value.ndim else value
        return own

    def is_discarded_by(self, entry: Entry) -> bool:
        discards = type(entry.instruction.detail) is Discard and self.runs(entry)
        return discards and bool(self.of(entry.operands[0]))


@dataclass(frozen=True)
class Stored(Mark):
    """The mark after a STORE. Operands: its offset and its value."""

    buffer: Value
    at: int


def _marks_of_stores(_: Function) -> dict[Value, Value]:
    """They are made as they are needed, and stand in no region."""
    return {}


class _Stopped(Exception):
    pass


class _Log:
    """The tracer. The wave of the chosen thread has the whole limit, and the others a share of it.
    Past that, only their stores to memory are kept, as the chosen wave may read them."""

    def __init__(self, start: "Start", limit: int, stop_at: int) -> None:
        self.entries: list[Entry] = []
        self.cuts: dict[int, int] = {}  # By wave: the time at which it reached its limit.
        self._thread = start.thread
        self._limit = limit
        self._stop_at = stop_at
        self._builder = start.function.parameters[0].builder
        self._marks_of_stores = start.function.kept(_marks_of_stores)
        self._room = [limit // start.function.waves] * start.function.waves

    def mark(self, wave: int, mark: Value, operands: Sequence[Lanes], active: Lanes) -> None:
        room, entries = self._room, self.entries
        if type(mark.detail) is ThreadId and self._holds_thread(operands, active):
            room[wave] = self._limit
        room[wave] = left = room[wave] - 1
        if left < 0:
            self.cuts.setdefault(wave, len(entries))
            if left < -self._limit * _PATIENCE:
                raise _Stopped
            if type(mark.detail) is not Stored:
                return
        if len(entries) >= self._stop_at:
            raise _Stopped
        entries.append(tuple.__new__(Entry, (wave, mark, operands, active)))  # In half the time.

    def _holds_thread(self, ids: Sequence[Lanes], active: Lanes) -> bool:
        x, y, z = (own == wanted for own, wanted in zip(ids, self._thread, strict=True))
        return bool((x & y & z & active).any())

    def store(
        self, wave: int, store: Value, value: Lanes, index: Lanes | None, active: Lanes
    ) -> None:
        if store.op is not Op.STORE:
            self.mark(wave, store, (value, index), active)
        elif store.builder is self._builder:  # And not that of a routine that it calls.
            self.mark(wave, self._mark_of(store), (index, value), active)

    def _mark_of(self, store: Value) -> Value:
        if store not in self._marks_of_stores:
            buffer, *shown = store.operands
            detail = Stored(buffer, store.immediate)
            mark = replace(store, op=Op.MARK, operands=tuple(shown), detail=detail)
            self._marks_of_stores.setdefault(store, mark)
        return self._marks_of_stores[store]


@dataclass(frozen=True)
class Start:
    """All that a call of a shader starts from. Each machine has its own copy of what it writes."""

    function: Function
    arguments: Sequence[Lanes]
    active: Lanes
    new_machine: Callable[[], Interpreter]
    thread: Int3 = (0, 0, 0)  # Of a compute group, the one that is of most interest.
    follows_writes: bool = False  # Its machines' memory is later than its sandbox's.

    def fresh_arguments(self) -> list[Lanes]:
        """A ray pipeline's shader writes to the buffers that it is given after the two tables."""
        pairs = enumerate(zip(self.arguments, self.function.signature.parameters, strict=True))
        return [x.copy() if n >= 2 and port.type is BUFFER else x for n, (x, port) in pairs]


def _before(times: Sequence[int], time: int) -> Iterator[int]:
    """The latest first."""
    return (times[index] for index in range(bisect_left(times, time) - 1, -1, -1))


class Recording:
    def __init__(self, start: Start, limit: int = MAX_ENTRIES) -> None:
        self.start = start
        self.lanes = start.function.lanes
        self._cells: dict[tuple[Variable, Lane], dict[int | None, list[int]]] = {}
        self._shared: dict[Value, tuple[int, Bytes]] = {}
        self._buffers: tuple[int, Sequence[Bytes]] = 0, ()
        log = _Log(start, limit, limit * (_PATIENCE + 1))
        machine = start.new_machine()
        # By the time of the ShaderCall mark before each.
        self.service_calls = CallWatcher(machine, lambda: len(log.entries) - 1).calls
        self.results = self._run(machine, log)  # None if it was given up on.
        self.log = log.entries
        self._limit = limit
        self._cuts = log.cuts

    def _run(self, machine: Interpreter, log: _Log) -> list[Lanes] | None:
        start = self.start
        with collector_paused(), suppress(_Stopped, LoopLimitExceeded):
            return machine.call(start.function, start.fresh_arguments(), start.active, log)
        return None

    def is_truncated(self, wave: int) -> bool:
        return wave in self._cuts or self.results is None

    def end_of(self, wave: int) -> int:
        """The time up to which the log has all that it did."""
        return self._cuts.get(wave, len(self.log))

    def machine_at(self, time: int) -> Interpreter:
        """One whose memory is as it was then. The shader is run again to get there."""
        machine = self.start.new_machine()
        self._run(machine, _Log(self.start, self._limit, time))
        return machine

    def buffers_at(self, time: int) -> Sequence[Bytes]:
        """Those of `machine_at`, which are kept until the next write. Empty before the first."""
        count = bisect_left(self._memory_writes, time) + self.start.follows_writes
        known, buffers = self._buffers
        if count != known:
            buffers = self.machine_at(time).buffers if count else ()
            self._buffers = count, buffers
        return buffers

    def arguments_at(self, time: int) -> list[Lanes]:
        """A copy of the shader's own, with its ray as any ReportHit before then has left it."""
        arguments = self.start.fresh_arguments()
        for when, call in self.service_calls.items():
            if (
                when < time
                and getattr(self.log[when].instruction.detail, "name", "") == "ReportHit"
            ):
                arguments[2:] = [each.copy() for each in call.arguments]
        return arguments

    @property
    def writes_memory(self) -> bool:
        return bool(self._memory_writes)

    @cached_property
    def _memory_writes(self) -> list[int]:
        def writes(mark: object) -> bool:
            if isinstance(mark, Stored):
                return mark.buffer.op is not Op.SCRATCH
            is_write = isinstance(mark, TextureAccess) and mark.use is not Use.READ
            return is_write or isinstance(mark, ShaderCall)

        return [time for time, entry in enumerate(self.log) if writes(entry.instruction.detail)]

    def between(self, start: int, stop: int, lane: Lane) -> Iterator[tuple[int, Entry]]:
        entries = enumerate(self.log[start:stop], start)
        return ((time, entry) for time, entry in entries if lane.runs(entry))

    @cached_property
    def _times(self) -> dict[tuple[object, int | None], list[int]]:
        """When each variable, unchanging value and groupshared buffer was written, by wave."""
        times: dict[tuple[object, int | None], list[int]] = defaultdict(list)
        for time, (wave, instruction, _, _) in enumerate(self.log):
            detail = instruction.detail
            if instruction.op is not Op.MARK:
                times[instruction.variable, wave].append(time)
            elif isinstance(detail, Declared):
                for key in {detail.variable, *instruction.operands}:
                    times[key, wave].append(time)
            elif isinstance(detail, Stored):
                times[detail.buffer, None].append(time)
        return times

    def _earlier(self, written: object, wave: int | None, time: int) -> Iterator[int]:
        return _before(self._times.get((written, wave), []), time)

    def last_write(self, slot: Slot, time: int, lane: Lane) -> tuple[int, Lane] | None:
        """When the slot last got its value before this time, and from which lane."""
        if isinstance(slot, SharedCell):
            return self._last_shared_write(slot, time)
        if isinstance(slot, Cell):
            cells = self._cell_times(slot.array, lane)
            writes = [
                *islice(_before(cells[None], time), 1),
                *islice(_before(cells[slot.position], time), 1),
            ]
            return (max(writes), lane) if writes else None
        for when in self._earlier(slot, lane.wave, time):
            if self.log[when].instruction.op is Op.DECLARE or lane.runs(self.log[when]):
                return when, lane
        return None

    def _cell_times(self, array: Variable, lane: Lane) -> dict[int | None, list[int]]:
        """When a lane set each element, and under None when the array was declared."""
        if (array, lane) not in self._cells:
            cells = self._cells[array, lane] = defaultdict(list)
            for when in self._times.get((array, lane.wave), ()):
                entry = self.log[when]
                if entry.instruction.op is Op.DECLARE:
                    cells[None].append(when)
                elif lane.runs(entry):
                    cells[lane.of(entry.operands[1]).item()].append(when)
        return self._cells[array, lane]

    def declaration(
        self, variable: SourceVariable, time: int, lane: Lane
    ) -> tuple[int, Lane] | None:
        """When the variable last began."""
        times = self._earlier(variable, lane.wave, time)
        return next(((when, lane) for when in times if lane.runs(self.log[when])), None)

    def _last_shared_write(self, cell: SharedCell, time: int) -> tuple[int, Lane] | None:
        for when in self._earlier(cell.buffer, None, time):
            wave, mark, (offsets, _), active = self.log[when]
            writers = np.flatnonzero(active & (offsets == cell.offset - mark.detail_as(Stored).at))
            if writers.size:
                return when, Lane(wave, int(writers[-1]))
        return None

    def is_set(self, slot: Slot, time: int, lane: Lane) -> bool:
        """For a variable that was declared without a value: whether it has had one since."""
        if isinstance(slot, SharedCell):
            return bool(self._shared_state(slot.buffer, time)[1, slot.offset])
        found = self.last_write(slot, time, lane)
        return bool(found and self.log[found[0]].instruction.op is not Op.DECLARE)

    def read(self, slot: Slot, time: int, lane: Lane) -> np.generic:
        """Just before this time. What has not been written is zero."""
        value: np.generic
        if isinstance(slot, SharedCell):
            data = self.shared_bytes(slot.buffer, time)
            value = data[slot.offset : slot.offset + slot.type.size].view(slot.type.dtype)[0]
        elif isinstance(slot, Value) and slot.op is Op.CONSTANT:
            value = slot.number
        elif found := self.last_write(slot, time, lane):
            _, instruction, operands, _ = self.log[found[0]]
            held = instruction.op is Op.MARK
            value = lane.of(operands[instruction.operands.index(slot) if held else 0])
        else:
            value = (slot.array if isinstance(slot, Cell) else slot).type.dtype.type(0)
        return value

    def read_wave(self, slot: Variable | Value, time: int, wave: int) -> Lanes:
        """An element for each lane, or for an array a row of them for each of its elements."""
        lanes = [Lane(wave, index) for index in range(self.lanes)]
        if isinstance(slot, Value) or slot.length is None:
            return np.array([self.read(slot, time, lane) for lane in lanes])
        rows = np.zeros((slot.length + 1, self.lanes), slot.type.dtype)
        writes = (self.log[when] for when in self._earlier(slot, wave, time))
        since_declared = list(takewhile(lambda entry: entry.instruction.op is Op.SET, writes))
        for _, _, (value, index), active in reversed(since_declared):
            places = np.where(active, np.minimum(index, slot.length), slot.length)
            rows[places, np.arange(self.lanes)] = value
        return rows[:-1]

    def shared_bytes(self, buffer: Value, time: int) -> Bytes:
        data: Bytes = self._shared_state(buffer, time)[0]
        return data

    def _shared_state(self, buffer: Value, time: int) -> Bytes:
        """A row of its bytes, and a row that is not zero where they have been written."""
        times = self._times.get((buffer, None), [])
        wanted = bisect_left(times, time)
        done, state = self._shared.get(buffer, (wanted + 1, None))
        if done == wanted and state is not None:
            return state
        if done > wanted or state is None:
            done, state = 0, np.zeros((2, buffer.immediate), np.uint8)
        state = state.copy()
        for when in times[done:wanted]:
            _, mark, (offsets, value), active = self.log[when]
            ones = np.full(value.itemsize, 1, np.uint8).view(value.dtype)[0]
            memory.store(mark.detail_as(Stored).at, active, state[0], offsets, value)
            memory.store(mark.detail_as(Stored).at, active, state[1], offsets, ones)
        self._shared[buffer] = wanted, state
        return state
