"""Native code for routines: from memory, from disk, or else compiled."""

import ctypes
import os
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import llvmlite
import msgspec
from cachetools import LRUCache

from hlsl.classes import dataclass
from hlsl.disk_cache import DiskCache, code_version, digest
from hlsl.ir.machine import Routine
from hlsl.ir.native import direct
from hlsl.ir.native.context import Loaded
from hlsl.processes import Call, pool

if TYPE_CHECKING:
    from hlsl.ir.llvm.module import Assembly
    from hlsl.ir.llvm.target import Host
    from hlsl.ir.x86.function import MachineCode

_KEPT_LOADED = 512  # Beyond those that a machine is using.
# While LLVM spends seconds on so many characters, nothing else in its process can be loaded.
_LONG_TEXT = 1 << 20


class Summary(msgspec.Struct, frozen=True, array_like=True):
    """What can be known of a routine's code without building or loading it."""

    code: str  # The digest of its machine code, or of its LLVM assembly.
    fingerprint: int
    size: int  # Of that.
    is_llvms: bool = False
    tunables: bytes = b""
    frame_size: int = 0  # LLVM's code has to be asked.


@dataclass(frozen=True)
class Native:
    summary: Summary
    loaded: Loaded


class Library:
    def __init__(self, baseline: bool, is_direct: bool) -> None:
        """One that `is_direct` gives LLVM only what `hlsl.ir.x86` cannot compile."""
        self._baseline, self._is_direct = baseline, is_direct
        self._disk = DiskCache("code")
        self._assemblies = DiskCache("assembly")  # On their way from one process to another.
        self._summaries: WeakKeyDictionary[Routine, Summary] = WeakKeyDictionary()
        self._loaded: LRUCache[Summary, Loaded] = LRUCache(_KEPT_LOADED)
        self._lock = threading.Lock()
        self._compiler = _new_compiler()
        self._compiling: dict[str, Future[bytes]] = {}
        if sys.platform != "win32":
            os.register_at_fork(before=self._finish, after_in_child=self._replace_compiler)

    @property
    def _target(self) -> "Host":
        from hlsl.ir.llvm.target import target

        return target(self._baseline)

    def summary(self, routine: Routine) -> Summary:
        """If the routine has no native code yet, it also starts to be compiled."""
        summary = self._summaries.get(routine)
        if summary is None:
            summary = self._summaries[routine] = self._summarise(routine)
        return summary

    def native(self, routine: Routine) -> Native:
        summary = self.summary(routine)
        with self._lock:
            loaded = self._loaded.get(summary)
        if loaded is None:
            loaded = self._load(routine, summary)
            with self._lock:  # Another thread may have loaded it too, and be running its copy.
                loaded = self._loaded.setdefault(summary, loaded)
        return Native(summary, loaded)

    def load_if_ready(self, routine: Routine) -> None:
        """Unless that would need LLVM, or the routine's IR."""
        summary = None if routine in self._summaries else self._stored_summary(routine)
        if summary and not summary.is_llvms:
            self._summaries[routine] = summary
            self.native(routine)

    def has(self, routine: Routine) -> bool:
        """Whether its code is on disk."""
        summary = self._stored_summary(routine)
        return summary is not None and summary.code in self._disk

    def can_keep(self) -> bool:
        return self._disk.is_usable()

    def portable(self, routine: Routine) -> Call:
        """Assembles it. The call compiles that into the disk cache, in any process."""
        return partial(_compile_to_disk, self._baseline, self.assemble_to_disk(routine).code)

    def assemble_to_disk(self, routine: Routine) -> Summary:
        """Does all but run LLVM, so that any process can go on from there without the IR."""
        if (summary := self._stored_summary(routine)) is None:
            summary, text = self._assemble(routine)
            if text and summary.code not in self._disk:
                self._assemblies.put(summary.code, text.encode())
        return summary

    def compile_to_disk(self, code: str) -> None:
        if text := self._stored_assembly(code):
            self._compile(code, text).result()

    def _finish(self) -> None:
        """A forked child has no thread to finish the work, or to let go of LLVM's lock."""
        with suppress(RuntimeError):  # Python is shutting down, and has waited already.
            self._compiler.submit(lambda: None).result()

    def _replace_compiler(self) -> None:
        self._compiler = _new_compiler()

    def _summarise(self, routine: Routine) -> Summary:
        summary, text = self._stored_summary(routine), ""
        if summary is None:
            summary, text = self._assemble(routine)
        code = summary.code
        if not summary.is_llvms or code in self._disk:
            return summary
        if not self._delegate(code, text) and (text := text or self._stored_assembly(code)):
            self._compile(code, text)
        return summary

    def _delegate(self, code: str, text: str) -> bool:
        """Whether another process will compile it. Without a text, that has to be on disk."""
        if len(text) > _LONG_TEXT:
            pool().grow(1)
        elif pool().size < 2:
            return False
        if text:
            self._assemblies.put(code, text.encode())
        call = partial(_compile_to_disk, self._baseline, code)
        is_taken = code in self._assemblies and pool().submit(code, lambda: call)
        pool().hurry([code])
        return is_taken

    def _summary_key(self, routine: Routine) -> str | None:
        processor = (not self._baseline and direct.processor_features()) or self._target.name
        generator = f"{llvmlite.__version__} {self._is_direct}"
        return routine.identity and digest(routine.identity, code_version(), processor, generator)

    def _stored_summary(self, routine: Routine) -> Summary | None:
        key = self._summary_key(routine)
        stored = self._disk.get(key) if key else None
        return msgspec.msgpack.decode(stored, type=Summary) if stored else None

    def _stored_assembly(self, code: str) -> str:
        return (self._assemblies.get(code) or b"").decode()

    def _assemble(self, routine: Routine) -> tuple[Summary, str]:
        """Also gives the text that LLVM has yet to compile, if it is needed."""
        function, text = routine.function, ""
        fingerprint = function.signature.fingerprint(function.lanes)
        if made := self._machine_code(routine):
            code, frame_size = made
            summary = Summary(digest(code), fingerprint, len(code), frame_size=frame_size)
            self._disk.put(summary.code, code)
            with self._lock:
                self._loaded.setdefault(summary, direct.load(code))
        else:
            text, tunables = self._assembly(routine)
            summary = Summary(
                digest(text, self._target.name), fingerprint, len(text), True, tunables
            )
        if key := self._summary_key(routine):
            self._disk.put(key, msgspec.msgpack.encode(summary))
        return summary, text

    def _machine_code(self, routine: Routine) -> "MachineCode | None":
        if not self._is_direct:
            return None
        # A warm launch never gets here, and so never pays for these imports.
        from hlsl.ir.x86.function import machine_code

        return machine_code(routine.function)

    def _assembly(self, routine: Routine) -> "Assembly":
        from hlsl.ir.llvm.halves import expand_halves
        from hlsl.ir.llvm.module import write_module

        function, target = routine.function, self._target
        function = function if target.converts_halves else expand_halves(function)
        return write_module(function, target.has_mask_registers)

    def _compile(self, code: str, text: str) -> Future[bytes]:
        def compile_and_keep() -> bytes:
            try:
                self._disk.put(code, compiled := self._target.compile(text))
                self._assemblies.discard(code)
                return compiled
            finally:
                with self._lock:
                    del self._compiling[code]

        with self._lock:
            if code not in self._compiling:
                self._compiling[code] = self._compiler.submit(compile_and_keep)
            return self._compiling[code]

    def _load(self, routine: Routine, summary: Summary) -> Loaded:
        if not summary.is_llvms:
            if code := self._disk.get(summary.code):
                return direct.load(code)
            made = self._machine_code(routine)
            assert made
            return direct.load(made.code)
        pool().wait(summary.code)
        pending = self._compiling.get(summary.code)
        compiled = pending.result() if pending else self._disk.get(summary.code)
        if compiled is None:
            compiled = self._compile(summary.code, self._assembly(routine).text).result()
        loaded = self._target.load(compiled, ["main", "tunables"])
        ctypes.memmove(loaded.addresses["tunables"], summary.tunables, len(summary.tunables))
        return loaded


def _compile_to_disk(baseline: bool, code: str) -> None:
    llvm_library(baseline).compile_to_disk(code)


def _new_compiler() -> ThreadPoolExecutor:
    """LLVM lets go of the GIL, so it compiles one routine while Python builds the next."""
    return ThreadPoolExecutor(1, thread_name_prefix="llvm")


@cache
def library(baseline: bool) -> Library:
    """Where a routine's first code comes from."""
    is_direct = not baseline and direct.processor_features()
    return Library(baseline, is_direct=True) if is_direct else llvm_library(baseline)


@cache
def llvm_library(baseline: bool) -> Library:
    return Library(baseline, is_direct=False)
