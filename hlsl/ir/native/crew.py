"""Makes one native call on many threads, none of which touches the interpreter's lock.

Python threads would each take that lock to start and again to finish, one after another, which on
many cores can take longer than the call. So each helper stays in native code for good, asleep on a
lock of its own. The locks are Python's portable ones, which need no interpreter.
"""

import ctypes
import os
import sys
from functools import cache, partial

from hlsl.disk_cache import DiskCache, digest
from hlsl.ir.native import direct
from hlsl.ir.native.context import Loaded
from hlsl.ir.threads import start_worker

_SEAT = "%Seat = type {ptr, ptr, ptr, ptr, ptr}"
_SERVE = """
define void @main(ptr %acquire, ptr %release, ptr %own) #0 {
  br label %wait
wait:
  %before = load %Seat, ptr %own
  %start = extractvalue %Seat %before, 0
  %woken = call i32 %acquire(ptr %start, i32 1)
  %seat = load %Seat, ptr %own
  %done = extractvalue %Seat %seat, 1
  %function = extractvalue %Seat %seat, 2
  %first = extractvalue %Seat %seat, 3
  %second = extractvalue %Seat %seat, 4
  call void %function(ptr %first, ptr %second)
  call void %release(ptr %done)
  br label %wait
}
"""
_WAKE = """
define void @main(ptr %acquire, ptr %release, ptr %seats, ptr %end,
                  ptr %function, ptr %first, ptr %second) #0 {
entry:
  br label %wake
wake:
  %waking = phi ptr [%seats, %entry], [%next_to_wake, %wake]
  %own = load ptr, ptr %waking
  %start = load ptr, ptr %own
  %function_field = getelementptr %Seat, ptr %own, i32 0, i32 2
  store ptr %function, ptr %function_field
  %first_field = getelementptr %Seat, ptr %own, i32 0, i32 3
  store ptr %first, ptr %first_field
  %second_field = getelementptr %Seat, ptr %own, i32 0, i32 4
  store ptr %second, ptr %second_field
  call void %release(ptr %start)
  %next_to_wake = getelementptr ptr, ptr %waking, i32 1
  %all_woken = icmp eq ptr %next_to_wake, %end
  br i1 %all_woken, label %finish, label %wake
finish:
  ret void
}
"""
# It takes back the start lock of a helper that has yet to wake: that would find nothing to do.
_JOIN = """
define void @main(ptr %acquire, ptr %release, ptr %seats, ptr %end,
                  ptr %function, ptr %first, ptr %second) #0 {
work:
  call void %function(ptr %first, ptr %second)
  br label %recall
recall:
  %recalling = phi ptr [%seats, %work], [%next_to_recall, %recalled]
  %other = load ptr, ptr %recalling
  %seat = load %Seat, ptr %other
  %its_start = extractvalue %Seat %seat, 0
  %taken_back = call i32 %acquire(ptr %its_start, i32 0)
  %is_working = icmp eq i32 %taken_back, 0
  br i1 %is_working, label %join, label %recalled
join:
  %done = extractvalue %Seat %seat, 1
  %joined = call i32 %acquire(ptr %done, i32 1)
  br label %recalled
recalled:
  %next_to_recall = getelementptr ptr, ptr %recalling, i32 1
  %all_recalled = icmp eq ptr %next_to_recall, %end
  br i1 %all_recalled, label %finish, label %recall
finish:
  ret void
}
"""
_ASSEMBLIES = {"serve": _SERVE, "wake": _WAKE, "join": _JOIN}

_POINTER = ctypes.c_void_p
_Entry, _Serve, _Lead = (ctypes.CFUNCTYPE(None, *[_POINTER] * count) for count in (2, 3, 7))
_allocate_lock = ctypes.PYFUNCTYPE(_POINTER)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, _POINTER, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_LOCKING = _acquire_lock, ctypes.pythonapi.PyThread_release_lock


class _Seat(ctypes.Structure):
    """A helper's two locks, both held while it is idle, and the call that it is to make."""

    _fields_ = [(name, _POINTER) for name in ("start", "done", "function", "first", "second")]


_idle: list[_Seat] = []
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)  # A child has none of the threads.


class SharedCall:
    """`void function(first, second)` on up to so many threads. All but one of them begin at once,
    and the caller is free until it joins them, which it must."""

    def __init__(self, function: int, first: int, second: int, threads: int) -> None:
        self._call = function, first, second
        self._seats = [_take_seat() for _ in range(threads - 1)]
        if self._seats:
            self._table = (_POINTER * len(self._seats))(*map(ctypes.addressof, self._seats))
            self._joining = _code("join")  # Whatever can fail comes before the helpers begin.
            self._lead(_code("wake"))

    def join(self) -> None:
        """Makes the call on this thread too, and returns once every helper has."""
        if self._seats:
            self._lead(self._joining)
            _idle.extend(self._seats)
        else:
            _Entry(self._call[0])(*self._call[1:])

    def _lead(self, code: Loaded) -> None:
        end = ctypes.addressof(self._table) + ctypes.sizeof(self._table)
        _Lead(code.addresses["main"])(*_LOCKING, self._table, end, *self._call)


def _take_seat() -> _Seat:
    try:
        return _idle.pop()
    except IndexError:
        seat = _Seat(_held_lock(), _held_lock())
        start_worker(partial(_serve, _code("serve"), seat))
        return seat


def _held_lock() -> int:
    lock: int = _allocate_lock()
    _acquire_lock(lock, 0)
    return lock


def _serve(code: Loaded, seat: _Seat) -> None:
    """It never returns, and so keeps both alive."""
    _Serve(code.addresses["main"])(*_LOCKING, ctypes.addressof(seat))


@cache
def _code(name: str) -> Loaded:
    """Where we can do without LLVM, a launch saves the time that importing it takes."""
    if direct.processor_features():
        from hlsl.ir.x86 import crew

        return direct.load(getattr(crew, name)())
    from hlsl.ir.llvm.target import target

    assembly, host, disk = _SEAT + _ASSEMBLIES[name], target(False), DiskCache("code")
    if (code := disk.get(key := digest(assembly, host.name))) is None:
        disk.put(key, code := host.compile(assembly))
    return host.load(code, ["main"])
