"""Native code for routines: from memory, from disk, or else compiled."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

import msgspec

from hlsl.disk_cache import DiskCache, code_version, digest
from hlsl.ir.llvm.target import Loaded, target
from hlsl.ir.machine import Routine

_KEPT_LOADED = 512  # Beyond those that a machine is using.


class Summary(msgspec.Struct, frozen=True, array_like=True):
    """What can be known of a routine's code without building or loading it."""

    digest: str
    fingerprint: int
    has_entry: bool


@dataclass(frozen=True)
class Native:
    summary: Summary
    loaded: Loaded


class Library:
    def __init__(self, baseline: bool) -> None:
        self._target = target(baseline)
        self._disk = DiskCache("code")
        self._summaries: WeakKeyDictionary[Routine, Summary] = WeakKeyDictionary()
        self._texts: WeakKeyDictionary[Routine, str] = WeakKeyDictionary()  # Not compiled yet.
        self._loaded: OrderedDict[str, Loaded] = OrderedDict()
        self._lock = threading.Lock()
        self.compiled = 0

    def summary(self, routine: Routine) -> Summary:
        summary = self._summaries.get(routine)
        if summary is None:
            summary = self._summaries[routine] = self._summarise(routine)
        return summary

    def _summarise(self, routine: Routine) -> Summary:
        key = routine.identity and digest(routine.identity, code_version(), self._target.name)
        if key and (stored := self._disk.get(key)):
            return msgspec.msgpack.decode(stored, type=Summary)
        text = self._texts[routine] = self._text(routine)
        function = routine.function
        fingerprint = function.signature.fingerprint(function.lanes)
        summary = Summary(digest(text, self._target.name), fingerprint, "@entry(" in text)
        if key:
            self._disk.put(key, msgspec.msgpack.encode(summary))
        return summary

    def _text(self, routine: Routine) -> str:
        # A warm launch never gets here, and so never pays for these imports.
        from hlsl.ir.llvm.halves import expand_halves
        from hlsl.ir.llvm.module import write_module

        function = routine.function
        return write_module(function if self._target.converts_halves else expand_halves(function))

    def native(self, routine: Routine) -> Native:
        summary = self.summary(routine)
        with self._lock:
            text = self._texts.pop(routine, None)
            loaded = self._loaded.pop(summary.digest, None) or self._load(routine, summary, text)
            self._loaded[summary.digest] = loaded
            if len(self._loaded) > _KEPT_LOADED:
                self._loaded.popitem(last=False)
        return Native(summary, loaded)

    def _load(self, routine: Routine, summary: Summary, text: str | None) -> Loaded:
        code = self._disk.get(summary.digest)
        if code is None:
            code = self._target.compile(text or self._text(routine))
            self._disk.put(summary.digest, code)
            self.compiled += 1
        return self._target.load(code, ["main", "entry"] if summary.has_entry else ["main"])


@cache
def library(baseline: bool) -> Library:
    return Library(baseline)
