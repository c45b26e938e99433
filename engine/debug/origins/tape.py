"""Every value that one wave computed, and the stores of the other waves of its group.

Time counts the sites that any wave has passed, so the tapes of one group agree on it. Memory is
known by the host's addresses, which makes views and aliases of the same bytes meet.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from engine.debug.errors import DebugError
from engine.debug.origins.sites import Site, Sites
from engine.debug.stepping.recording import Start
from engine.pipeline.texture.marks import Tap
from hlsl.classes import dataclass
from hlsl.ir import debug_info as marks
from hlsl.ir.evaluate import Lanes
from hlsl.ir.machine import Bytes, LoopLimitExceeded
from hlsl.ir.nodes import Exit, If, Value, Variable
from hlsl.ir.ops import Op

MAX_ENTRIES = 500_000
OUTSIDE_STATEMENTS = -1

_time = attrgetter("time")


@dataclass(eq=False, slots=True)
class Entry:
    time: int
    wave: int
    site: Site
    began: int  # When this run of its statement did.
    operands: Sequence[Lanes]
    active: Lanes
    taps: tuple[tuple[Tap, Sequence[Lanes]], ...] = ()  # Of the call that follows.


class Store(NamedTuple):
    entry: Entry  # Before a STORE, or before a CALL that stores a texel.
    lane: int


def in_lane(value: Lanes, lane: int) -> np.generic:
    own: np.generic = value[lane] if value.ndim else value[()]
    return own


class _Recorder:
    def __init__(self, wave: int, waves: int, accesses: Container[object]) -> None:
        self._accesses = accesses
        self.entries: list[Entry] = []
        self.effects: list[Entry] = []  # The stores and calls of every wave.
        self.time = 0
        self._wave = wave
        self._limit = MAX_ENTRIES * waves
        self._began: list[dict[marks.Statement | None, int]] = [{} for _ in range(waves)]

    def mark(self, wave: int, mark: Value, operands: Sequence[Lanes], active: Lanes) -> None:
        site = mark.detail
        if type(site) is not Site:
            # A shader that a ray leads to has texture accesses of its own.
            if type(site) is Tap and self.effects[-1].site.node in self._accesses:
                self.effects[-1].taps += ((site, operands),)
            return
        self.time += 1
        if self.time > self._limit or len(self.entries) > MAX_ENTRIES:
            raise DebugError("its shader runs for too long to be followed")
        node, began = site.node, self._began[wave]
        has_effect = type(node) is Value and node.op.has_effect
        if type(node) is Value and type(node.detail) is marks.Statement:
            began[site.statement] = self.time
        if has_effect or wave == self._wave:
            since = began.get(site.statement, OUTSIDE_STATEMENTS)
            entry = Entry(self.time, wave, site, since, operands, active)
            if has_effect:
                self.effects.append(entry)
            if wave == self._wave:
                self.entries.append(entry)

    def store(self, wave: int, store: Value, value: Lanes, index: Lanes, active: Lanes) -> None:
        """Each has a site before it."""


class _Decisions:
    """The branches that one lane met."""

    def __init__(self, tape: "Tape", control: Sequence[Entry], lane: int) -> None:
        self.outcomes: dict[Entry, bool] = {}
        self.times: list[int] = [0]
        self.governing: list[Entry | None] = [None]  # From each of those times on.
        self.skipping: dict[Variable, list[Entry]] = {}
        unmet: list[tuple[int, Entry]] = []
        for entry in (each for each in control if each.active[lane]):
            node, depth = entry.site.node, entry.site.meeting_depth
            if isinstance(node, If | Exit):
                self.outcomes[entry] = bool(tape.number(node.condition, entry.time, lane))
                if node.condition.op is not Op.CONSTANT:
                    unmet.append((tape.sites.branches.meeting_depth(node), entry))
            while depth is not None and unmet and unmet[-1][0] >= depth:
                unmet.pop()
            self.times.append(entry.time)
            self.governing.append(unmet[-1][1] if unmet else None)


class Tape:
    def __init__(self, start: Start, wave: int) -> None:
        self.sites = start.function.kept(Sites)
        self.wave = wave
        self._arguments = start.fresh_arguments()
        self._machine = start.new_machine()
        recorder = _Recorder(wave, start.function.waves, self.sites.accesses)
        try:
            self._machine.call(self.sites.marked, start.arguments, start.active, recorder)
        except LoopLimitExceeded as error:
            raise DebugError(str(error)) from None
        self.entries = recorder.entries
        self.end = recorder.time + 1
        self._stores = [(each, *at) for each in recorder.effects for at in self._stored_at(each)]
        self._by_site: dict[Site, list[Entry]] = defaultdict(list)
        self._writes: dict[Variable, list[Entry]] = defaultdict(list)
        self._steps: list[Entry] = []
        self._control: list[Entry] = []
        self._decisions: dict[int, _Decisions] = {}
        for entry in self.entries:
            self._index(entry)

    def _index(self, entry: Entry) -> None:
        self._by_site[entry.site].append(entry)
        node = entry.site.node
        if not isinstance(node, Value):
            self._control.append(entry)
        elif node.op.on_variable:
            self._writes[node.variable].append(entry)
        elif type(mark := node.detail) in (marks.Statement, marks.ShaderCall) or (
            type(mark) is marks.Leave and mark.frame.caller
        ):
            self._steps.append(entry)

    # Values.

    def passes(self, site: Site, lane: int) -> list[Entry]:
        return [entry for entry in self._by_site[site] if entry.active[lane]]

    def latest(self, site: Site, time: int) -> Entry | None:
        entries = self._by_site[site]
        count = bisect_right(entries, time, key=_time)
        return entries[count - 1] if count else None

    def at(self, time: int) -> Entry:
        return self.entries[bisect_left(self.entries, time, key=_time)]

    def since(self, time: int, lane: int) -> Iterator[Entry]:
        later = self.entries[bisect_left(self.entries, time, key=_time) :]
        return (entry for entry in later if entry.active[lane])

    def carrier(self, value: Value, time: int) -> Entry:
        """Where the value that is in use at this time was recorded."""
        entry = self.latest(self.sites.carrier[value][0], time)
        assert entry
        return entry

    def lanes(self, value: Value, time: int) -> Lanes:
        if value.op is Op.CONSTANT:
            return value.number
        if value.op is Op.PARAMETER:
            return np.asarray(self._arguments[value.immediate], value.type.dtype)
        return self.carrier(value, time).operands[self.sites.carrier[value][1]]

    def number(self, value: Value, time: int, lane: int) -> np.generic:
        return in_lane(self.lanes(value, time), lane)

    def integer(self, value: Value, time: int, lane: int) -> int:
        return int(self.number(value, time, lane).item())

    def writes(self, variable: Variable, time: int, lane: int) -> Iterator[Entry]:
        """Before this time, the latest first. Every lane has a DECLARE."""
        entries = self._writes[variable]
        for index in reversed(range(bisect_left(entries, time, key=_time))):
            entry = entries[index]
            if entry.active[lane] or entry.site.instruction.op is Op.DECLARE:
                yield entry

    def steps(self, lane: int) -> list[Entry]:
        """One for each of the debugger's."""
        return [entry for entry in self._steps if entry.active[lane]]

    def step_before_closing(self, leave: Entry, lane: int) -> Entry | None:
        """The last that the lane took in a function: its `return`, if it has a result."""
        frame = leave.site.instruction.detail_as(marks.Leave).frame
        for index in reversed(range(bisect_left(self._steps, leave.time, key=_time))):
            statement = (entry := self._steps[index]).site.statement
            if (
                statement
                and statement.frame is frame
                and not statement.closing
                and entry.active[lane]
            ):
                return entry
        return None

    # Branches.

    def _decisions_of(self, lane: int) -> _Decisions:
        if lane not in self._decisions:
            self._decisions[lane] = _Decisions(self, self._control, lane)
        return self._decisions[lane]

    def governing(self, time: int, lane: int) -> Entry | None:
        """The last branch that could have kept the lane from getting here."""
        decisions = self._decisions_of(lane)
        return decisions.governing[bisect_left(decisions.times, time) - 1]

    def skipping(self, variable: Variable, start: int, stop: int, lane: int) -> list[Entry]:
        """The branches between two times whose other way could have written the variable."""
        decisions, skips = self._decisions_of(lane), self.sites.branches.skips_write
        if variable not in decisions.skipping:
            decisions.skipping[variable] = [
                entry
                for entry, taken in decisions.outcomes.items()
                if isinstance(node := entry.site.node, If | Exit) and skips(node, taken, variable)
            ]
        found = decisions.skipping[variable]
        return found[bisect_right(found, start, key=_time) : bisect_left(found, stop, key=_time)]

    # Memory.

    def address(self, buffer: int, offset: int) -> int:
        """Of a byte in the machine's buffer with this handle."""
        return _start_of(self._machine.buffers[buffer]) + offset

    def address_in(self, buffer: Value, offset: int, time: int) -> int:
        return _start_of(self.lanes(buffer, time)) + offset

    def last_store(self, address: int, time: int) -> Store | None:
        """By any wave of the group, before this time."""
        count = bisect_left(self._stores, time, key=lambda store: store[0].time)
        for index in reversed(range(count)):
            entry, starts, size = self._stores[index]
            if (lanes := np.flatnonzero((starts <= address) & (address < starts + size))).size:
                turn = entry.operands[entry.site.count + 2 :]
                return Store(entry, int(in_lane(turn[0], 0).item() if turn else lanes[-1]))
        return None

    def calls_shaders_between(self, start: int, stop: int) -> bool:
        """Their stores are not on this tape."""
        steps = self._steps[
            bisect_left(self._steps, start, key=_time) : bisect_left(self._steps, stop, key=_time)
        ]
        return any(type(each.site.instruction.detail) is marks.ShaderCall for each in steps)

    def _stored_at(self, entry: Entry) -> Iterator[tuple[Lanes, int]]:
        """The address in each lane, which is 0 where nothing was stored, and the size."""
        instruction = entry.site.instruction
        if instruction.op is Op.STORE:
            buffer, offset = entry.operands[entry.site.count :][:2]
            size, offset = (
                instruction.operands[2].type.size,
                np.int64(offset) + instruction.immediate,
            )
            fits = entry.active & (offset + size <= len(buffer))
            yield np.where(fits, _start_of(buffer) + offset, 0), size
        for tap, (*_, outside, handle, offset) in ((t, o[:8]) for t, o in entry.taps if t.store):
            starts = self.address(int(in_lane(handle, 0).item()), 0) + np.int64(offset)
            yield np.where(entry.active & ~outside, starts, 0), tap.texel_bytes


def _start_of(buffer: Bytes) -> int:
    return int(buffer.ctypes.data)
