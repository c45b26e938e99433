"""Compiles shaders, and remembers on disk enough of each that a later launch need not."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Protocol, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

import msgspec
from msgspec import Struct

from engine.replay.job import Job
from hlsl.diagnostics import CompileError, Diagnostic, error
from hlsl.disk_cache import DiskCache, code_version
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function
from hlsl.options import Options
from hlsl.reflection import Reflection
from hlsl.sources import Sources
from hlsl.span import Span

if TYPE_CHECKING:
    from hlsl.compiler import Compiled

_S = TypeVar("_S", bound=Struct)
_disk = DiskCache("shaders", budget=64 << 20)
# The front end holds the GIL anyway, and a thread that waits may find its work done.
_front_end = threading.RLock()


def digest(*parts: object) -> bytes:
    return hashlib.blake2b(msgspec.msgpack.encode(parts), digest_size=16).digest()


class Files(Sources, Protocol):
    def fingerprint(self, path: str) -> bytes:
        """Differs whenever the file's text does."""


class _Include(Struct, frozen=True, array_like=True):
    name: str
    folders: tuple[str, ...]
    path: str | None
    fingerprint: bytes


class _Outcome(Struct, frozen=True):
    reflection: Reflection | None
    diagnostics: tuple[Diagnostic, ...]
    includes: tuple[_Include, ...]


class _Lifted(Struct, frozen=True):
    text: str
    options: Options


class _Watched:
    """Notes which files a compilation looks for."""

    def __init__(self, files: Files) -> None:
        self.includes: dict[_Include, None] = {}
        self.read = files.read
        self._files = files

    def resolve(self, name: str, folders: Sequence[str] = ("",)) -> str | None:
        found = _look_for(self._files, name, tuple(folders))
        self.includes[found] = None
        return found.path


def _look_for(files: Files, name: str, folders: tuple[str, ...]) -> _Include:
    path = files.resolve(name, folders)
    return _Include(name, folders, path, b"" if path is None else files.fingerprint(path))


class Compilation:
    """One shader's text and options, compiled. If that failed, `reflection` is None."""

    def __init__(self, key: bytes, outcome: _Outcome, compiled: "Callable[[], Compiled]") -> None:
        self.reflection = outcome.reflection
        self.diagnostics = outcome.diagnostics
        self.includes = outcome.includes
        self.compiled = compiled
        self._identity = f"shader {digest(key, outcome.includes).hex()}"
        self.routine = Routine(lambda: compiled().plain, self._identity)

    def variant(self, name: object, compiled: "Compiled") -> "Compilation":
        """Other code from the same text. The name must tell it from any other variant."""
        outcome = _Outcome(compiled.reflection, self.diagnostics, self.includes)
        return Compilation(digest(self._identity, name), outcome, lambda: compiled)

    @cached_property
    def behaviour(self) -> bytes:
        """The same for any text that runs the same, such as after an edit to a comment."""
        from hlsl.ir.jit import code_digest

        return digest(code_digest(self.routine), self.reflection)


class Compiler:
    def __init__(self, capacity: int) -> None:
        self.runs = 0  # How often the front end has run.
        # For each debugger, the main file and entry point in which it is paused.
        self.debugged: WeakKeyDictionary[object, tuple[str, str]] = WeakKeyDictionary()
        self._routines: WeakValueDictionary[Function, Routine] = WeakValueDictionary()
        self._known: Callable[[bytes], list[Compilation]] = lru_cache(capacity)(lambda _: [])

    def compile(
        self, main: str, expected: Sequence[str], options: Options, files: Files, job: Job
    ) -> Compilation:
        """`expected` are the files that it is likely to read. Any others are checked afterwards."""
        key = _shader_key(main, expected, options, files)
        known = self._known(key)
        if found := next((each for each in known if _current(each.includes, files)), None):
            return found
        with job.holding(_front_end):
            if found := next((each for each in known if _current(each.includes, files)), None):
                return found
            outcome = _load(key, _Outcome)
            if outcome and _current(outcome.includes, files):
                compiled = lru_cache(1)(
                    partial(self._run, main, files, options, outcome.reflection)
                )
                found = Compilation(key, outcome, compiled)
            else:
                job.report(f"Compiling {options.entry} in {main}")
                found = self._compile_anew(key, main, options, files)
            known[:] = [found, *known[:3]]
        return found

    def knows(self, main: str, expected: Sequence[str], options: Options, files: Files) -> bool:
        """Whether `compile` is likely to find its result in memory or on disk."""
        key = _shader_key(main, expected, options, files)
        return bool(self._known(key)) or key.hex() in _disk

    def _compile_anew(self, key: bytes, main: str, options: Options, files: Files) -> Compilation:
        watched = _Watched(files)
        is_debugged = (main, options.entry) in list(self.debugged.values())
        try:
            compiled = self._run(main, watched, options, for_debugger=is_debugged)
        except CompileError as failure:
            outcome = _Outcome(None, failure.diagnostics, tuple(watched.includes))
            _save(key, outcome)
            return Compilation(key, outcome, lambda: self._run(main, files, options))
        outcome = _Outcome(compiled.reflection, tuple(compiled.warnings), tuple(watched.includes))
        if not is_debugged:
            _save(key, outcome)
        found = Compilation(key, outcome, lambda: compiled)
        if plain := compiled.plain_so_far:  # IR that an edit has kept keeps its native code.
            found.routine = self._routines.setdefault(plain, found.routine)
        return found

    def _run(
        self,
        main: str,
        sources: Sources,
        options: Options,
        known: Reflection | None = None,
        *,
        for_debugger: bool = False,
    ) -> "Compiled":
        from hlsl.compiler import compile_shader

        options = msgspec.structs.replace(options, real_lines=True)
        with _front_end:
            self.runs += 1
            try:
                return compile_shader(main, sources, options, known, for_debugger=for_debugger)
            except CompileError:
                raise
            except Exception as fault:  # One shader must not keep the rest of a frame from showing.
                message = f"internal compiler error: {type(fault).__name__}: {fault}"
                raise error(Span(main, 0, 0), message) from fault


def lifted(bytecode: bytes, export: str) -> tuple[str, Options]:
    """Raises BytecodeError. A failure is not remembered, since a tool may be installed later."""
    key = _key("lifted", bytecode, export)
    found = _load(key, _Lifted)
    if found is None:
        from hlsl.bytecode.lift import lift

        result = lift(bytecode, export)
        found = _Lifted(result.text, result.options)
        _save(key, found)
    return found.text, found.options


def is_lifted(bytecode: bytes, export: str) -> bool:
    return _key("lifted", bytecode, export).hex() in _disk


def can_be_kept() -> bool:
    return _disk.is_usable()


def _shader_key(main: str, expected: Sequence[str], options: Options, files: Files) -> bytes:
    # msgspec leaves out a default only if it is the same object, so equal options encode unalike.
    texts = [(path, files.fingerprint(path)) for path in expected]
    return _key("shader", main, repr(options), texts)


def _current(includes: Sequence[_Include], files: Files) -> bool:
    return all(_look_for(files, each.name, each.folders) == each for each in includes)


def _key(*parts: object) -> bytes:
    return digest(code_version(), *parts)


def _load(key: bytes, kind: type[_S]) -> _S | None:
    stored = _disk.get(key.hex())
    return None if stored is None else msgspec.msgpack.decode(stored, type=kind)


def _save(key: bytes, entry: Struct) -> None:
    _disk.put(key.hex(), msgspec.msgpack.encode(entry))
