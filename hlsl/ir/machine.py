"""What the two executors have in common: routines, memory, and ways to stop."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from hlsl.ir.nodes import Function
from hlsl.ir.types import IRError
from hlsl.span import Span

T = TypeVar("T")
Bytes: TypeAlias = NDArray[np.uint8]

MAX_BUFFER_SIZE = (1 << 31) - 1  # Gathers take signed 32-bit offsets.
NO_BYTES: Bytes = np.zeros(0, np.uint8)

_keys = itertools.count(1)
_routines: "WeakValueDictionary[int, Routine]" = WeakValueDictionary()


class Routine:
    """A function that is built only if it is needed. IR calls it by `key`, while it is alive.

    `identity` is text that, with framestep's own code, decides what `build` returns. It finds the
    routine's native code on disk without building anything. Keys differ from one process to the
    next, so a routine with an identity must load those that it calls, not hold them as constants.

    A routine that is not `linked` is asked of the resolver for every call, not just the first.
    One that is `sealed` touches no resource that a shader can write, and runs the same for every
    tool: a pass need not rewrite it, nor a tracer follow it.
    """

    def __init__(
        self,
        build: Callable[[], Function],
        identity: str | None = None,
        *,
        linked: bool = True,
        sealed: bool = False,
    ) -> None:
        self._build = build
        self._building = threading.Lock()
        self._function: Function | None = None
        self.identity = identity
        self.linked = linked
        self.sealed = sealed
        self.key = next(_keys)
        _routines[self.key] = self

    @classmethod
    def of(cls, function: Function) -> "Routine":
        return cls(lambda: function)

    @property
    def function(self) -> Function:
        with self._building:
            self._function = self._function or self._build()
            return self._function


# Finds the routine for a key that the IR computed, given the caller's lane count.
Resolver: TypeAlias = Callable[[int, int], Routine | None]


class Stopped(Exception):
    """The machine stopped early. Whatever it was writing is incomplete."""


class Cancelled(Stopped):
    pass


class Halted(Stopped):
    """A HALT instruction ran."""


class LoopLimitExceeded(Stopped):
    def __init__(self, routine: Routine, span: Span) -> None:
        super().__init__(f"a loop did not end within {routine.function.loop_limit:,} iterations")
        self.routine = routine
        self.span = span


class Machine(ABC):
    """Runs routines over a table of buffers. One thread drives it; any thread may cancel it."""

    def __init__(self, resolver: Resolver | None = None, threads: int = 1) -> None:
        self.threads = threads
        self.buffers: list[Bytes] = [NO_BYTES]  # By handle. Handle 0 stays empty.
        self.cancelled = False
        self._resolver = resolver
        self._find: Callable[[int, int], Routine] | None = None  # Of a fork, for every key.
        self._forks: list[Machine] = []

    def bind(self, handle: int, array: NDArray[Any]) -> None:
        """Lets the IR reach a contiguous, writable array, in place, from the next run on."""
        if not (array.flags.c_contiguous and array.flags.writeable):
            raise IRError("a buffer must be contiguous and writable")
        if handle >= len(self.buffers):
            self.buffers.extend([NO_BYTES] * (handle + 1 - len(self.buffers)))
        if array.ndim != 1 or array.dtype is not NO_BYTES.dtype or len(array) > MAX_BUFFER_SIZE:
            array = array.reshape(-1).view(np.uint8)[:MAX_BUFFER_SIZE]
        self.buffers[handle] = array

    @contextmanager
    def lent(self, arrays: Mapping[int, NDArray[Any]]) -> Iterator[None]:
        """Binds these, by handle, and lets go of them afterwards."""
        try:
            for handle, array in arrays.items():
                self.bind(handle, array)
            yield
        finally:
            for handle in arrays:
                self.bind(handle, NO_BYTES)

    def routine(self, key: int, lanes: int) -> Routine:
        if self._find:
            return self._find(key, lanes)
        found = _routines.get(key) or (self._resolver and self._resolver(key, lanes))
        if not found:
            raise IRError(f"no routine has the key {key:#x}")
        return found

    def cancel(self) -> None:
        """This run, and every later one, raises Cancelled."""
        self.cancelled = True
        for fork in self._forks:
            fork.cancel()

    @contextmanager
    def forked(self, find: Callable[[int, int], Routine]) -> Iterator[list["Machine"]]:
        """A machine for each thread, with the same buffers, which is cancelled with this one.
        `find` gives the routines that they call, by key and lanes."""
        self._forks = forks = [self._alike() for _ in range(self.threads)]
        for fork in forks:
            fork.buffers, fork._find = self.buffers.copy(), find
        try:
            if self.cancelled:
                raise Cancelled
            yield forks
        finally:
            self._forks = []

    def _alike(self) -> "Machine":
        return type(self)()

    def load(self, *routines: Routine) -> None:
        """Does now what the first call of each would have to wait for. From any thread."""
        for routine in routines:
            _ = routine.function

    def take_links(self) -> dict[int, Routine]:
        """By key, the routines that runs have had to stop and look for since this last gave any."""
        return {}

    def link(self, routines: Mapping[int, Routine]) -> None:  # noqa: B027
        """Saves runs from stopping at their first calls of these keys."""

    def frame_size(self, routine: Routine) -> int:
        """The bytes of native stack that a call takes, where that is known. Otherwise 0."""
        return 0

    def drive(self, action: Callable[[], T]) -> T:
        """Calls a function that runs many routines, on the thread where that costs least."""
        return action()

    @abstractmethod
    def run(self, routine: Routine, *arguments: int, parallel: bool = False) -> None:
        """Calls a routine that takes uniform U32s and returns nothing. With `parallel` it may be
        called on several threads at once, which must share out their work with FETCH_ADD."""

    def start(self, routine: Routine, *, parallel: bool = False) -> None:
        """As `run`, but it may return while other threads are still at it, so that the next run can
        be readied meanwhile. Runs keep their order, and each has the buffers that were bound when
        it was asked for. Python must `wait` before it touches those. A failure is raised by the
        next `wait`, `start` or `run`."""
        self.run(routine, parallel=parallel)

    def wait(self) -> None:  # noqa: B027
        """Until every run that has been started is over."""

    def then(self, action: Callable[[], None]) -> None:
        """Calls it on this thread once the runs so far are over, unless one of them fails."""
        action()
