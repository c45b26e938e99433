"""Runs units of work side by side, with the result of running them in order.

Each thread runs a stretch of units and keeps a journal (`journal.py`). The journals are then
committed in order. From the first that holds a wrong guess, they are undone and run once more,
guessing what that commit found: this is how a counter's values reach the threads that take them.
What is still wrong runs on one thread. So the outcome never depends on timing, which only decides
whether speculating is worth it.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import field
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.pipeline.ordering import journal
from engine.pipeline.ordering.journal import SHARING, Journal, Sharing
from engine.pipeline.ordering.journaling import journaled
from hlsl.classes import dataclass
from hlsl.ir.machine import Bytes, Halted, LoopLimitExceeded, Machine, Routine
from hlsl.ir.threads import together, workers
from hlsl.ir.types import IRError

_STRETCH_SECONDS = 0.005  # Long beside the Python that starts it, and short enough for a journal.
_WORTHWHILE_SECONDS = 0.04  # Less work than this is not worth compiling the shaders again.
_STRETCHES_A_THREAD = 2
_TRIES = 2
_LOSSES = 2  # Lots in a row. The first may only have been compiling.


class Units(NamedTuple):
    """Thread groups, or tiles."""

    total: int
    run: Callable[[Machine, range], None]  # In order, on the calling thread.
    shaders: Sequence[Routine]
    targets: Callable[[range], list[Bytes]] = lambda _: []  # What just these draw into.


class Pace(NamedTuple):
    done: int
    stretch: int  # The units that take about _STRETCH_SECONDS.


def run_in_order(machine: Machine, units: Units) -> None:
    done, stretch = start_alone(machine, units)
    if done < units.total:
        with machine.forked(partial(_find_journaled, machine)) as forks:
            done = _Speculation(machine, forks, units, stretch).run(done)
    if done < units.total:
        units.run(machine, range(done, units.total))


def start_alone(machine: Machine, units: Units) -> Pace:
    """Goes on until the rest looks long, and the shaders that keep journals have been compiled.
    If they cannot be, that is to the end."""
    done, stretch = 0, 1 if machine.threads > 1 else units.total
    compiled: Future[None] | None = None
    while done < units.total and not (compiled and compiled.done() and not compiled.exception()):
        part = range(done, min(done + stretch, units.total))
        started = time.perf_counter()
        units.run(machine, part)
        each = max(time.perf_counter() - started, 1e-6) / len(part)
        # The first stretch may have compiled, and a short one is mostly Python.
        fitting = max(int(_STRETCH_SECONDS / each), 1)
        is_long = done and fitting < 2 * stretch
        done, stretch = part.stop, min(fitting, 8 * stretch)
        if is_long and not compiled and each * (units.total - done) > _WORTHWHILE_SECONDS:
            compiled = workers().submit(machine.load, *map(journaled, units.shaders))
    return Pace(done, stretch)


def _find_journaled(machine: Machine, key: int, lanes: int) -> Routine:
    return journal.resolve(key, lanes) or journaled(machine.routine(key, lanes))


@dataclass
class _Stretch:
    units: range
    journal: Journal
    saved: list[tuple[Bytes, Bytes]] = field(default_factory=list)  # Targets, and their copies.
    is_whole: bool = False  # Whether it ran to its end.
    seconds: float = 0.0

    def put_back_targets(self) -> None:
        for target, copy in self.saved:
            np.copyto(target, copy)


class _Speculation:
    def __init__(self, machine: Machine, forks: list[Machine], units: Units, stretch: int) -> None:
        self._machine, self._forks, self._units, self._stretch = machine, forks, units, stretch
        self._journals = [Journal() for _ in range(_STRETCHES_A_THREAD * machine.threads)]
        self._sharing = np.zeros(len(machine.buffers), np.uint8)
        self._mark(units.targets(range(1)), Sharing.TARGET)
        for fork in forks:
            fork.bind(SHARING, self._sharing)

    def run(self, done: int) -> int:
        """Goes on from so many units for as long as it gains. Returns how many are then done."""
        total, losses = self._units.total, 0
        while done < total and losses < _LOSSES:
            starts = zip(range(done, total, self._stretch), self._journals, strict=False)
            lot = [_Stretch(range(at, min(at + self._stretch, total)), j) for at, j in starts]
            losses = 0 if self._run_lot(lot) else losses + 1
            done = lot[-1].units.stop
        return done

    def _run_lot(self, lot: list[_Stretch]) -> bool:
        """Returns whether that was quicker than one thread would have been."""
        machine, alone, spent = self._machine, 0.0, 0.0
        for attempt in range(_TRIES):
            self._speculate(lot, again=attempt > 0)
            while self._learn(lot):
                self._speculate(lot, again=False)
            started, work = time.perf_counter(), sum(each.seconds for each in lot)
            is_whole, lot = all(each.is_whole for each in lot), self._commit(lot)
            committing = time.perf_counter() - started
            alone = alone or work - committing  # Noting costs about as much as committing.
            spent += work / machine.threads + committing
            if not lot:
                return spent < alone
            if not is_whole:
                break
        self._units.run(machine, range(lot[0].units.start, lot[-1].units.stop))
        return False

    def _speculate(self, lot: list[_Stretch], again: bool) -> None:
        waiting, forks = iter(lot), iter(self._forks)

        def work() -> None:
            fork = next(forks)
            for stretch in waiting:
                started = time.perf_counter()
                stretch.saved = [(each, each.copy()) for each in self._units.targets(stretch.units)]
                stretch.journal.open(fork, again=again)
                stretch.is_whole = False
                # A wrong guess can lead anywhere. A real fault comes again on one thread.
                with suppress(Halted, LoopLimitExceeded, IRError):
                    self._units.run(fork, stretch.units)
                    stretch.is_whole = True
                stretch.seconds = time.perf_counter() - started

        together(work, min(len(self._forks), len(lot)))

    def _learn(self, lot: list[_Stretch]) -> bool:
        """Marks the buffers that turned out to be written. If any did, the lot must run again,
        since their loads were not noted."""
        handles = {each.journal.stranger for each in lot} & set(range(1, len(self._sharing)))
        strangers = [
            self._machine.buffers[handle]
            for handle in handles
            if self._sharing[handle] == Sharing.READ_ONLY
        ]
        if not strangers:
            return False
        self._mark(strangers, Sharing.WRITTEN)
        for stretch in lot:
            stretch.put_back_targets()
        return True

    def _mark(self, arrays: Sequence[Bytes], sharing: Sharing) -> None:
        """One array may have several handles."""
        for handle, bound in enumerate(self._machine.buffers[: len(self._sharing)]):
            if any(bound is each or np.may_share_memory(bound, each) for each in arrays):
                self._sharing[handle] = max(self._sharing[handle], sharing)

    def _commit(self, lot: list[_Stretch]) -> list[_Stretch]:
        """Returns the stretches from the first that was wrong, which are left undone."""
        whole = next((n for n, each in enumerate(lot) if not each.is_whole), len(lot))
        verdicts = [each.journal.commit(self._machine) for each in lot[:whole]]
        right = [*verdicts, False].index(False)
        for stretch in reversed(lot[right:whole]):
            stretch.journal.undo(self._machine)
        for stretch in lot[right:]:
            stretch.put_back_targets()
        return lot[right:]
