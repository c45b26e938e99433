"""An event-driven simulation of the waves on one compute unit.

A wave takes turns at three things: it holds its SIMD for a *clause* of arithmetic, holds the unit's
one texture pipe for the clause's fetches, and sleeps until their data is back. At a barrier it
waits for the rest of its group. When a group has ended, a new one takes its slots.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import field
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

from hlsl.classes import dataclass
from hlsl.options import Stage

MAX_CLAUSES = 6
_ROUNDS = 4  # Waves through each slot. The first and the last fill and drain the unit.


class Wave(NamedTuple):
    """In cycles, over all its clauses."""

    stage: Stage
    arithmetic: float
    fetching: float
    sleeping: float
    clauses: int
    group: int = 1  # The waves in its group.
    barriers: int = 0  # One follows each of its first so many clauses.

    @property
    def alone(self) -> float:
        return self.arithmetic + self.fetching + self.sleeping


@dataclass
class Bar:
    """One wave's stay."""

    wave: Wave
    simd: int
    slot: int
    start: float
    end: float = 0
    issues: list[tuple[float, float]] = field(default_factory=list)  # When it held its SIMD.
    at_barriers: float = 0

    @property
    def stage(self) -> Stage:
        return self.wave.stage


class _Unit:
    def __init__(self, waves: Sequence[Wave], simds: int, slots: int) -> None:
        self._waiting, self._simds = iter(waves), simds
        self._simd_free, self._pipe_free = [0.0] * simds, 0.0
        self._events: list[tuple[float, int, bool]] = []  # Time, slot, and whether a fetch is next.
        self._bars: dict[int, Bar] = {}
        self._arrived: dict[int, dict[int, float]] = defaultdict(dict)  # By group, then by slot.
        for slot in range(slots):
            self._launch(slot, 0)

    def run(self) -> Iterator[Bar]:
        while self._events:
            now, slot, fetches = heapq.heappop(self._events)
            bar = self._bars[slot]
            wave, done = bar.wave, len(bar.issues)
            if fetches:
                self._pipe_free = max(now, self._pipe_free) + wave.fetching / wave.clauses
                woken = self._pipe_free + wave.sleeping / wave.clauses
                heapq.heappush(self._events, (woken, slot, False))
            elif done == wave.clauses:
                bar.end = now
                yield bar
                for each in self._meet(slot, now):
                    self._launch(each, now)
            elif 0 < done <= wave.barriers:
                for each, since in self._meet(slot, now).items():
                    self._bars[each].at_barriers += now - since
                    self._issue(each, now)
            else:
                self._issue(slot, now)

    def _launch(self, slot: int, now: float) -> None:
        if wave := next(self._waiting, None):
            self._bars[slot] = Bar(wave, slot % self._simds, slot // self._simds, now)
            heapq.heappush(self._events, (now, slot, False))

    def _issue(self, slot: int, now: float) -> None:
        bar = self._bars[slot]
        start = max(now, self._simd_free[bar.simd])
        end = self._simd_free[bar.simd] = start + bar.wave.arithmetic / bar.wave.clauses
        bar.issues.append((start, end))
        heapq.heappush(self._events, (end, slot, True))

    def _meet(self, slot: int, now: float) -> dict[int, float]:
        """Once all of the group are here: their slots, and when each came."""
        size = self._bars[slot].wave.group
        self._arrived[slot // size][slot] = now
        return self._arrived.pop(slot // size) if len(self._arrived[slot // size]) == size else {}


def simulate(waves: Sequence[Wave], simds: int, slots: int) -> Iterator[Bar]:
    """Launches the waves in order into so many slots in all, and yields them as they end."""
    return _Unit(waves, simds, slots).run()


class Steady(NamedTuple):
    # How much longer a stream of waves takes than its busier unit needs. It is 1 where the other
    # waves hide all of each one's sleep.
    stretch: float
    at_barriers: float  # The cycles that each spends waiting for its group.


@lru_cache(maxsize=4096)
def steady_state(wave: Wave, simds: int, slots: int) -> Steady:
    bars = list(simulate([wave] * slots * _ROUNDS, simds, slots))
    interval = (bars[-slots - 1].end - bars[slots - 1].end) / (slots * (_ROUNDS - 2))
    stretch = max(1.0, interval / max(wave.arithmetic / simds, wave.fetching))
    return Steady(stretch, fmean(bar.at_barriers for bar in bars))
