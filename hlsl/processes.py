"""Processes that fill the disk cache, since Python and LLVM each serve one thread at a time.

A request is a call, known by a key. It returns nothing: whoever waits for it then looks in the
cache, and does the work itself if it is not there. So a process that cannot start, or that dies,
only costs time.

Each process is a new interpreter, which a thread of ours feeds through a pipe. `multiprocessing`
would import the user's script again, or fork while other threads hold locks.
"""

import atexit
import gc
import os
import pkgutil
import subprocess
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from msgspec import msgpack

from hlsl.collector import RELAXED

Call = partial[None]  # Of a named function, to paths and whatever MessagePack holds.
Request = Callable[[], Call | None]  # Asked when its turn comes. None if it is no longer wanted.

MAX_PROCESSES = 32  # Each takes about 150 MB.
_IDLE_SECONDS = 3.0
_POLL_SECONDS = 0.02
_LOWEST_PRIORITY = 19
_DONE = b"."
_LENGTH_BYTES = 8
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Pool:
    def __init__(self, *, is_background: bool = False) -> None:
        """In the background, the processes use only the time that nothing else wants."""
        self._is_background = is_background
        self._lock = threading.Lock()
        self._requested = threading.Condition(self._lock)
        self._queue: OrderedDict[Hashable, Request] = OrderedDict()
        self._unfinished: dict[Hashable, threading.Event] = {}
        self._processes: set[subprocess.Popen[bytes]] = set()
        self.size = 0  # With those that are still starting.

    def grow(self, size: int) -> None:
        """Processes end by themselves once they have been idle for a while."""
        if not sys.executable or getattr(sys, "frozen", False):  # There is no Python to start.
            return
        with self._lock:
            while self.size < min(size, MAX_PROCESSES):
                threading.Thread(target=self._drive, name="compiler", daemon=True).start()
                self.size += 1

    def submit(self, key: Hashable, request: Request) -> bool:
        """Puts it last. Returns False if there is no process to take it."""
        with self._lock:
            if self.size and key not in self._unfinished:
                self._queue[key], self._unfinished[key] = request, threading.Event()
                self._requested.notify()
            return self.size > 0

    def hurry(self, keys: Sequence[Hashable]) -> None:
        """Puts these first, in this order."""
        with self._lock:
            for key in reversed(keys):
                if key in self._queue:
                    self._queue.move_to_end(key, last=False)

    def is_busy_with(self, key: Hashable) -> bool:
        return key in self._unfinished

    def wait(self, key: Hashable, check: Callable[[], None] = lambda: None) -> None:
        """Returns at once for a key that is unknown. `check` may raise, to give up waiting."""
        if finished := self._unfinished.get(key):
            self.hurry([key])
            while not finished.wait(_POLL_SECONDS):
                check()

    def close(self) -> None:
        for process in list(self._processes):
            process.kill()

    def _drive(self) -> None:
        try:
            with _start_process() as process:
                self._processes.add(process)
                try:
                    if self._is_background and sys.platform != "win32":
                        os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
                    self._feed(process)
                finally:
                    process.kill()  # A forked child may be holding its pipe open.
                    self._processes.discard(process)
        except (OSError, EOFError):
            with self._lock:
                self._leave()

    def _feed(self, process: "subprocess.Popen[bytes]") -> None:
        while taken := self._take():
            key, request = taken
            try:
                if message := _message(request):
                    _exchange(process, message)
            finally:
                with self._lock:
                    self._unfinished.pop(key).set()

    def _take(self) -> tuple[Hashable, Request] | None:
        with self._lock:
            if self._requested.wait_for(lambda: self._queue, _IDLE_SECONDS):
                return self._queue.popitem(last=False)
            self._leave()
            return None

    def _leave(self) -> None:
        self.size -= 1
        while self._queue and not self.size:
            self._unfinished.pop(self._queue.popitem()[0]).set()


@cache
def pool() -> Pool:
    return Pool()


atexit.register(lambda: pool().close())
if sys.platform != "win32":
    os.register_at_fork(after_in_child=pool.cache_clear)  # The processes stay the parent's.


def _start_process() -> "subprocess.Popen[bytes]":
    # Ctrl+C and the screen are the parent's alone. In a session of its own, Linux would give a
    # process its share of time whatever its priority. It is given our path, so `site` is no use.
    return subprocess.Popen(
        [sys.executable, "-P", "-S", "-c", _SERVE, *map(str, sys.path)],
        bufsize=0,  # A forked child would flush its copy of a buffer.
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _message(request: Request) -> bytes | None:
    with suppress(Exception):  # Whoever needs the result will meet the same error, and report it.
        call = request()
        if call:
            name = f"{call.func.__module__}:{call.func.__qualname__}"
            body = msgpack.encode((name, call.args), enc_hook=_packed_path)
            return len(body).to_bytes(_LENGTH_BYTES) + body
    return None


def _packed_path(path: Path) -> msgpack.Ext:
    return msgpack.Ext(0, os.fsencode(path))


def _unpacked_path(_: int, data: memoryview) -> Path:
    return Path(os.fsdecode(bytes(data)))


def _exchange(process: "subprocess.Popen[bytes]", message: bytes) -> None:
    assert process.stdin and process.stdout
    unsent = memoryview(message)
    while unsent:
        unsent = unsent[process.stdin.write(unsent) :]
    if process.stdout.read(1) != _DONE:
        raise EOFError


def serve() -> None:
    """The life of one process. It ends when its parent goes."""
    gc.set_threshold(*RELAXED)
    while length := int.from_bytes(sys.stdin.buffer.read(_LENGTH_BYTES)):
        name, arguments = msgpack.decode(sys.stdin.buffer.read(length), ext_hook=_unpacked_path)
        with suppress(Exception):
            pkgutil.resolve_name(name)(*arguments)
        os.write(sys.stdout.fileno(), _DONE)
