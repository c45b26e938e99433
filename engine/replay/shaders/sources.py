"""A capture's source files, those lifted from its bytecode, and the edits that lie over them."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from engine.capture.edits import Edit, ReplaceSource
from engine.capture.errors import CaptureError
from engine.capture.model import Capture
from engine.replay.shaders.compilations import digest, is_lifted, lifted
from hlsl.bytecode.errors import BytecodeError
from hlsl.classes import dataclass
from hlsl.options import Options
from hlsl.sources import MemorySources, decode

_LIFTED_PATH = re.compile(r"lifted/[a-z]+-(-?\d{1,20})\.hlsl")


@dataclass(frozen=True)
class Source:
    path: str
    text: str
    original: str | None  # None if an edit added the file.
    lifted: bool = False  # Made from bytecode; not what the author wrote.

    @property
    def edited(self) -> bool:
        return self.text != self.original


class Originals:
    """Each file is decoded, and each shader lifted, when it is first asked for."""

    def __init__(self, capture: Capture, encoding: str | None) -> None:
        self.capture = capture
        self.encoding = encoding
        self._texts: dict[str, str] = {}
        self._fingerprints: dict[str, bytes] = {}
        self._lifts: dict[int, tuple[str, Options] | str] = {}

    def lifted_path(self, shader: int) -> str:
        return f"lifted/{self.capture.shaders[shader].stage}-{shader}.hlsl"

    def lifted_from(self, path: str) -> int | None:
        match = _LIFTED_PATH.fullmatch(path)
        if not match or path in self.capture.files or int(match[1]) not in self.capture.shaders:
            return None
        return int(match[1]) if path == self.lifted_path(int(match[1])) else None

    def lift(self, shader: int) -> tuple[str, Options] | str:
        """Its text and options, or why it cannot be lifted."""
        if shader not in self._lifts:
            captured = self.capture.shaders[shader]
            try:
                self._lifts[shader] = (
                    lifted(bytes(captured.bytecode.read()), captured.export)
                    if captured.bytecode
                    else "it has no bytecode"
                )
            except BytecodeError as error:
                self._lifts[shader] = str(error)
        return self._lifts[shader]

    def is_lifted(self, shader: int) -> bool:
        """Whether `lift` has nothing left to work out."""
        captured = self.capture.shaders[shader]
        if shader in self._lifts or not captured.bytecode:
            return True
        return is_lifted(bytes(captured.bytecode.read()), captured.export)

    def text(self, path: str) -> str | None:
        if path in self.capture.files:
            if path not in self._texts:
                self._texts[path] = decode(self.capture.files[path].data, self.encoding)
            return self._texts[path]
        shader = self.lifted_from(path)
        found = "" if shader is None else self.lift(shader)
        return None if isinstance(found, str) else found[0]

    def fingerprint(self, path: str) -> bytes:
        """Of the bytes as captured, so that finding a shader in the cache decodes nothing."""
        if path not in self._fingerprints:
            file = self.capture.files.get(path)
            self._fingerprints[path] = digest(file.data if file else self.text(path), self.encoding)
        return self._fingerprints[path]


class SourceTree:
    def __init__(self, originals: Originals, edits: Iterable[Edit]) -> None:
        self.originals = originals
        self._replaced = {e.path: e.text for e in edits if isinstance(e, ReplaceSource)}

    @cached_property
    def edited(self) -> dict[str, str]:
        """The files whose text differs from the original's."""
        texts = {path: _as_if_read(text) for path, text in self._replaced.items()}
        return {path: text for path, text in texts.items() if text != self.originals.text(path)}

    @cached_property
    def added(self) -> list[str]:
        return [path for path in self.edited if self.originals.text(path) is None]

    @cached_property
    def everything(self) -> MemorySources:
        return MemorySources(dict.fromkeys([*self.originals.capture.files, *self.added], ""))

    def source(self, path: str) -> Source:
        original = self.originals.text(path)
        text = self.edited.get(path, original)
        if text is None:
            raise CaptureError(f"the capture has no source file {path}")
        return Source(path, text, original, self.originals.lifted_from(path) is not None)

    def fingerprint(self, path: str) -> bytes:
        return (
            digest(self.edited[path]) if path in self.edited else self.originals.fingerprint(path)
        )


class ShaderFiles:
    """What one shader may include: its own files first, since a capture may hold two of a name."""

    def __init__(self, tree: SourceTree, own: Sequence[str]) -> None:
        self._tree = tree
        self._own = MemorySources(dict.fromkeys([*own, *tree.added], ""))

    def resolve(self, name: str, folders: Sequence[str] = ("",)) -> str | None:
        return self._own.resolve(name, folders) or self._tree.everything.resolve(name, folders)

    def read(self, path: str) -> str:
        return self._tree.source(path).text

    def fingerprint(self, path: str) -> bytes:
        return self._tree.fingerprint(path)


def _as_if_read(text: str) -> str:
    """With the line ends that it would have if it came from a file, and no byte order mark."""
    return decode(text.encode("utf-8", errors="replace"), "utf-8")
