"""The executor that runs IR as native code, on several threads."""

import ctypes
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from functools import cache
from itertools import compress, count
from operator import is_not
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hlsl.disk_cache import digest
from hlsl.ir.machine import (
    NO_BYTES,
    Bytes,
    Cancelled,
    Halted,
    LoopLimitExceeded,
    Machine,
    Resolver,
    Routine,
)
from hlsl.ir.native.context import (
    LINK_SLOTS,
    MAX_LINKS,
    MIN_BUFFERS,
    UNIFORM_PORT_SIZE,
    Field,
    Stop,
    first_slot,
)
from hlsl.ir.native.crew import SharedCall
from hlsl.ir.native.library import Native, library
from hlsl.ir.native.tiers import tiers
from hlsl.ir.nodes import Loop, walk
from hlsl.ir.threads import on_a_worker, workers
from hlsl.ir.types import U32, IRError, Signature, uniform

T = TypeVar("T")
_SIGNAL_SECONDS = 0.1  # On Windows, Ctrl+C is seen only when a wait ends.
_CHARGED_AT_ONCE = 0.002  # Seconds.
_Nothing = ctypes.c_char * 0
_Main = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)
_Resolve = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint32)


def code_digest(routine: Routine) -> str:
    """Equal for routines that compute the same thing, wherever their source lines lie."""
    summary = library(False).summary(routine)
    return digest(summary.code, summary.tunables)


@cache
def _fingerprint(words: int) -> int:
    """Of a routine that Python can call with so many."""
    return Signature(uniform(*[U32] * words)).fingerprint(0)


def _address(array: Any) -> int:
    """Several times quicker than `array.ctypes.data`."""
    return ctypes.addressof(_Nothing.from_buffer(array))


class _Call(NamedTuple):
    """It keeps alive all that its native code can reach."""

    routine: Routine
    native: Native
    threads: int
    arguments: NDArray[np.uint32]
    table: NDArray[np.uint64]
    buffers: list[Bytes]
    # Keeping this on the machine for good, or taking its address with ctypes.cast, would make a
    # cycle that delays freeing the machine's buffers.
    resolve: Any


class Jit(Machine):
    def __init__(
        self, resolver: Resolver | None = None, threads: int = 1, baseline: bool = False
    ) -> None:
        """`baseline` has LLVM compile for the oldest processor of this architecture."""
        super().__init__(resolver, threads)
        self._baseline = baseline
        self._tiers = tiers(baseline)
        self._arrivals = self._tiers.arrivals()  # Of better code, when the links were made.
        self._uncharged = 0.0  # Seconds of processor time.
        self._context = np.zeros(len(Field), np.uint64)
        self._links = np.zeros((LINK_SLOTS, 2), np.uint64)
        self._linked: dict[int, tuple[Routine, Native]] = {}  # By tag.
        self._found: dict[int, Routine] = {}  # By key, for `take_links`.
        self._linking = threading.Lock()
        self._failure: BaseException | None = None
        self._table = np.zeros((0, 2), np.uint64)
        self._tabled: list[Bytes] = []
        self._started: tuple[_Call, SharedCall] | None = None
        self._sequels: list[Callable[[], None]] = []  # Of that.
        self._context[Field.LINKS] = self._links.ctypes.data

    def cancel(self) -> None:
        super().cancel()
        self._context[Field.STOP] = Stop.CANCELLED

    def _alike(self) -> Machine:
        return Jit(baseline=self._baseline)

    def load(self, *routines: Routine) -> None:
        for routine in routines:
            self._tiers.native(routine)

    def frame_size(self, routine: Routine) -> int:
        first = library(self._baseline)
        if not (summary := first.summary(routine)).is_llvms:
            return summary.frame_size
        native = first.native(routine)
        return self.drive(lambda: int(_Main(native.loaded.addresses["main"])(None, None, None)))

    def take_links(self) -> dict[int, Routine]:
        with self._linking:
            found, self._found = self._found, {}
        return found

    def link(self, routines: Mapping[int, Routine]) -> None:
        for key, routine in routines.items():
            native = self._tiers.native(routine)
            with self._linking:
                if (tag := key ^ native.summary.fingerprint) not in self._linked:
                    self._add_link(tag, routine, native)

    def run(self, routine: Routine, *arguments: int, parallel: bool = False) -> None:
        self.wait()
        self._unlink_if_outdated()
        call = self._ready(routine, arguments, self.threads if parallel else 1)
        self.drive(lambda: self._charge(call, self._join(call, self._begin(call))))

    def start(self, routine: Routine, *, parallel: bool = False) -> None:
        if not (parallel and self.threads > 1 and on_a_worker()):
            self.run(routine, parallel=parallel)
            return
        call = self._ready(routine, (), self.threads)
        # The helpers are idle from here until they begin again, so the sequels come after that.
        sequels = self._finish()
        self._unlink_if_outdated()
        self._started = call, self._begin(call)
        for sequel in sequels:
            sequel()

    def wait(self) -> None:
        for sequel in self._finish():
            sequel()

    def then(self, action: Callable[[], None]) -> None:
        if self._started:
            self._sequels.append(action)
        else:
            action()

    def drive(self, action: Callable[[], T]) -> T:
        if on_a_worker():
            return action()
        future = workers().submit(action)
        try:
            while not wait([future], _SIGNAL_SECONDS).done:
                pass
        except BaseException:
            self.cancel()
            wait([future])
            raise
        return future.result()

    def _ready(self, routine: Routine, arguments: tuple[int, ...], threads: int) -> _Call:
        native = self._tiers.native(routine)
        if native.summary.fingerprint != _fingerprint(len(arguments)):
            raise IRError(f"{routine.function.name} was called with the wrong signature")
        block = np.zeros((len(arguments) + 1, UNIFORM_PORT_SIZE // 4), np.uint32)
        block[:-1, 0] = arguments
        self._update_table()
        resolve = _Resolve(self._resolve)
        return _Call(routine, native, threads, block, self._table, self._tabled, resolve)

    def _begin(self, call: _Call) -> SharedCall:
        context = self._context
        context[Field.RESOLVE] = ctypes.c_size_t.from_address(ctypes.addressof(call.resolve)).value
        context[Field.BUFFERS] = _address(call.table)
        context[Field.LAST_BUFFER] = len(call.table) - 1
        context[Field.STOP] = Stop.RUNNING
        if self.cancelled:
            raise Cancelled
        main = call.native.loaded.addresses["main"]
        return SharedCall(main, _address(context), _address(call.arguments), call.threads)

    def _join(self, call: _Call, shared: SharedCall) -> float:
        """Gives about how much processor time the call took."""
        started = time.thread_time()
        shared.join()
        self._raise_if_stopped(call.routine, call.native)
        return (time.thread_time() - started) * call.threads

    def _finish(self) -> list[Callable[[], None]]:
        """Joins the call that was started, and gives what is then to be done."""
        if self._started is None:
            return []
        (call, shared), sequels = self._started, self._sequels
        self._started, self._sequels = None, []
        seconds = self._join(call, shared)
        return [*sequels, lambda: self._charge(call, seconds)]

    def _charge(self, call: _Call, seconds: float) -> None:
        self._uncharged += seconds
        if self._uncharged > _CHARGED_AT_ONCE:
            seconds, self._uncharged = self._uncharged, 0.0
            ran = [(call.routine, call.native), *self._linked.values()]
            self._tiers.charge(ran, seconds, self.threads)

    def _unlink_if_outdated(self) -> None:
        if (arrivals := self._tiers.arrivals()) != self._arrivals:
            self._arrivals = arrivals
            self._linked.clear()
            self._links.fill(0)

    def _update_table(self) -> None:
        """Makes another, since a call may still be using the last."""
        buffers = self.buffers + [NO_BYTES] * max(MIN_BUFFERS - len(self.buffers), 1)
        known = self._tabled[: len(buffers)]
        table = np.zeros((len(buffers), 2), np.uint64)
        table[: len(known)] = self._table[: len(known)]
        known += [NO_BYTES] * (len(buffers) - len(known))
        words = table.reshape(-1).data
        for handle in compress(count(), map(is_not, buffers, known)):
            words[2 * handle] = _address(buffers[handle])
            words[2 * handle + 1] = len(buffers[handle])
        self._table, self._tabled = table, buffers

    def _resolve(self, key: int, tag: int, lanes: int) -> int | None:
        """Called from native code, which an exception cannot pass through."""
        try:
            with self._linking:
                _, native = self._linked.get(tag) or self._link(key, tag, lanes)
                return native.loaded.addresses["main"]
        except BaseException as failure:
            self._failure = failure
            self._context[Field.STOP] = Stop.BAD_CALL
            return None

    def _link(self, key: int, tag: int, lanes: int) -> tuple[Routine, Native]:
        routine = self.routine(key, lanes)
        native = self._tiers.native(routine)
        if key ^ native.summary.fingerprint != tag:
            raise IRError(f"{routine.function.name} was called with the wrong signature")
        if routine.linked:
            self._add_link(tag, routine, native)
            self._found[key] = routine
        return routine, native

    def _add_link(self, tag: int, routine: Routine, native: Native) -> None:
        if len(self._linked) < MAX_LINKS:
            slot = first_slot(tag)
            while self._links[slot, 0]:
                slot += 1
            # Other threads are reading, so the tag goes last.
            self._links[slot, 1] = native.loaded.addresses["main"]
            self._links[slot, 0] = tag
        self._linked[tag] = routine, native

    def _raise_if_stopped(self, routine: Routine, native: Native) -> None:
        stop, failure, self._failure = int(self._context[Field.STOP]), self._failure, None
        if self.cancelled:
            raise Cancelled
        if failure:
            raise failure
        if stop == Stop.HALTED:
            raise Halted
        if stop == Stop.BAD_WINDOW:
            raise IRError("a record lies outside its buffer")
        if stop == Stop.LOOP_LIMIT:
            address = self._context[Field.STOPPED_CODE]
            candidates = [(routine, native), *reversed(self._linked.values())]
            culprit = next(r for r, code in candidates if code.loaded.addresses["main"] == address)
            loops = [node for node in walk(culprit.function.body) if isinstance(node, Loop)]
            raise LoopLimitExceeded(
                culprit, loops[self._context[Field.STOPPED_LOOP] % len(loops)].span
            )
