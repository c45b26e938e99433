"""Opens any FILE: a capture of another tool's, an .fstep file, a shader or a sample."""

import threading
import zipfile
from collections.abc import Callable, Hashable, Sequence
from dataclasses import field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import LRUCache

from engine.capture.edits import (
    DrawOnMesh,
    Edit,
    OverrideDefine,
    ReplaceSource,
    changing_each,
    without_file,
)
from engine.capture.errors import CaptureError
from engine.capture.fstep import Saved, read_fstep
from engine.capture.model import Capture
from engine.workspace.options import OpenOptions
from hlsl.classes import dataclass

if TYPE_CHECKING:
    from engine.importers.shader_file.importer import ShaderFile
    from engine.replay import Replay
    from engine.replay.analysis.caveats import Caveats
    from hlsl.compiler import Compiled

_SHADER_SUFFIXES = (".hlsl", ".hlsli", ".fx", ".fxh", ".usf", ".ush", ".compute", ".shader")
CAPTURE_SUFFIXES = (".wpix", ".rdc", ".gfxr", ".xml", ".fstep", ".zip")
CAPTURE_STARTS = (b"GFXA", b"RDOC", b"GFXR", b"PK")
_KINDS = "a .wpix, .rdc, .zip.xml, .gfxr, .fstep or .hlsl file"
_KEPT_REPLAYS = 3  # Each has a memory budget of its own.
_HEAD_BYTES = 4096
_COMPILED = (b"DXBC", b"\x03\x02\x23\x07")
_HLSL_WORDS = (b"sv_", b"numthreads", b"cbuffer", b"float4", b"#include")


@dataclass(frozen=True, eq=False)
class Document:
    """What was opened. It never changes."""

    name: str
    capture: Capture
    options: OpenOptions = field(default_factory=OpenOptions)
    path: Path | None = None  # None for a sample or a recording.
    native: bool = False  # It is an .fstep file, which alone may be written to.
    edits: tuple[Edit, ...] = ()  # Those that the file holds.
    shader_file: "ShaderFile | None" = None
    stamp: str = ""  # Differs once the file has been written again.
    _rebuilt: "LRUCache[int, Replay]" = field(
        default_factory=partial(LRUCache, _KEPT_REPLAYS), init=False, repr=False
    )
    _on_meshes: "LRUCache[Hashable, tuple[Capture, Capture]]" = field(
        default_factory=partial(LRUCache, _KEPT_REPLAYS), init=False, repr=False
    )
    _rebuilding: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)

    def replay(self, edits: Sequence[Edit] = ()) -> "Replay":
        """Replays share their caches. An edit to a bare shader file may give another capture."""
        replay = self._replay_of(self._capture_under(edits), edits)
        meshes = [edit for edit in edits if isinstance(edit, DrawOnMesh)]
        return self._replay_of(self._on_mesh(replay, meshes[-1]), edits) if meshes else replay

    def _on_mesh(self, replay: "Replay", mesh: DrawOnMesh) -> Capture:
        from engine.importers.shader_file.on_mesh import bare_shader, on_mesh

        capture = replay.session.capture
        number = bare_shader(capture)
        reflection = replay.shader(number).reflection or self._original.shader(number).reflection
        if reflection is None:
            return capture
        with self._rebuilding:
            if (key := (id(capture), reflection, mesh)) not in self._on_meshes:
                # Holding the capture keeps its id from being used again.
                self._on_meshes[key] = capture, on_mesh(capture, reflection, mesh)
            return self._on_meshes[key][1]

    def _replay_of(self, capture: Capture, edits: Sequence[Edit]) -> "Replay":
        plain = self._original if capture is self.capture else self._replay_of_rebuilt(capture)
        return plain.with_edits(tuple(edits)) if edits else plain

    @cached_property
    def _original(self) -> "Replay":
        return self._new_replay(self.capture)

    def _replay_of_rebuilt(self, capture: Capture) -> "Replay":
        with self._rebuilding:
            if id(capture) not in self._rebuilt:
                self._rebuilt[id(capture)] = self._new_replay(capture)
            return self._rebuilt[id(capture)]

    def _new_replay(self, capture: Capture) -> "Replay":
        from engine.replay import Replay, Settings

        options = self.options
        settings = Settings(options.executor, options.threads, encoding=options.encoding)
        return Replay(capture, (), settings, _find_strays)

    @property
    def holds_frames(self) -> bool:
        """Whether the file may hold others than this one."""
        return "frame" in self.capture.origin and bool(self.path) and not self.native

    @property
    def which_frame(self) -> str:
        """Such as "frame 2 of 3", for a file that may hold several."""
        return f"frame {self.capture.origin['frame']}" if self.holds_frames else ""

    @property
    def note(self) -> str:
        """What the user should be told of the file when it is opened."""
        return self.capture.origin.get("note", "") if self.holds_frames else ""

    def outside_includes(self) -> list[Path]:
        """A bare shader may include any file that the user can read. These are not passed on
        unasked, since the shader may be a stranger's."""
        return self.shader_file.outside_includes() if self.shader_file else []

    def command_words(self) -> list[str]:
        """FILE and the flags that open this document again."""
        file = str(self.path or self.name)
        return ["./" * file.startswith("-") + file, *self.options.command_words()]

    def _capture_under(self, edits: Sequence[Edit]) -> Capture:
        texts = {edit.path: edit.text for edit in edits if isinstance(edit, ReplaceSource)}
        defines = {edit.name: edit.value for edit in edits if isinstance(edit, OverrideDefine)}
        if self.shader_file is None or not (texts or defines):
            return self.capture
        own = [edit for edit in edits if isinstance(edit, ReplaceSource | OverrideDefine)]

        def compiled_in(capture: Capture) -> "Compiled | None":
            replay = self._replay_of(capture, own)
            found = replay.shader(min(capture.shaders)).compilation
            return found.compiled() if found and found.reflection else None

        return self.shader_file.capture_for(texts, defines, compiled_in)


def open_document(
    file: str | Path | Capture,
    options: OpenOptions | None = None,
    samples: Callable[[str], Capture | None] = lambda name: None,
) -> Document:
    """A file is known by its contents. `samples` is asked about a name that is no file.

    Raises CaptureError, in one line that names the cause.
    """
    options = options or OpenOptions()
    if isinstance(file, Capture):
        document = Document("recording", file, options)
    elif not Path(file).is_file() and (sample := samples(str(file))):
        document = Document(str(file), sample, options)
    else:
        try:
            document = _open_file(Path(file), options)
        except OSError as error:
            raise CaptureError(f"cannot open {error.filename or file}: {error.strerror}") from error
    if options.are_for_a_shader_file and not document.shader_file:
        raise CaptureError(
            f"-E, -T, -I, --size, --texture and --dispatch are for a shader file, and "
            f"{document.name} is a capture"
        )
    if options.frame not in (None, 1) and not document.holds_frames:
        raise CaptureError(f"--frame is for a .gfxr file, and {document.name} holds one frame")
    return document


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def _open_file(path: Path, options: OpenOptions) -> Document:
    stamp = stamp_of(path)
    if not path.is_file():
        raise CaptureError(f"{path} is not a file: give {_KINDS}")
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if not head:
        raise CaptureError(f"{path} is empty")
    opened = partial(Document, path.name, options=options, path=path, stamp=stamp)
    if head.startswith(b"PK") and not _is_renderdoc_zip(path):
        capture, edits = _read_native(path)
        return opened(capture, native=True, edits=changing_each(edits, without_file))
    if head.startswith(CAPTURE_STARTS) or b"<rdc>" in head.replace(b"\0", b""):
        return opened(_import(path, head, options))
    if _is_shader(path, head):
        shader_file = _open_shader(path, options)
        return opened(shader_file.capture, shader_file=shader_file)
    raise CaptureError(f"{path} is not {_KINDS}: {_what_it_is(head)}")


def _find_strays(replay: "Replay", events: list[int]) -> "Caveats":
    from engine.debug.findings.pointers import stray_caveats

    return stray_caveats(replay, events)


def _read_native(path: Path) -> Saved:
    try:
        return read_fstep(path)
    except CaptureError as error:
        if path.suffix.lower() != ".zip":
            raise
        raise CaptureError(f"{error}; a RenderDoc export needs {path.name}.xml beside it") from None


def _import(path: Path, head: bytes, options: OpenOptions) -> Capture:
    try:
        if head.startswith(b"GFXA"):
            from engine.importers.containers.wpix.load import read_wpix

            return read_wpix(path, options.pdb_dirs)
        if head.startswith(b"GFXR"):
            from engine.importers.containers.gfxr.load import import_gfxr

            return import_gfxr(path, options.frame)
        from engine.importers.containers.rdc.load import import_renderdoc

        return import_renderdoc(
            Path(f"{path}.xml") if head.startswith(b"PK") else path, options.pdb_dirs
        )
    except CaptureError as error:
        if path.name in str(error):
            raise
        raise CaptureError(f"{path}: {error}") from error


def _is_renderdoc_zip(path: Path) -> bool:
    """The half of an export that holds its buffers."""
    return (
        path.suffix.lower() == ".zip" and Path(f"{path}.xml").is_file() and zipfile.is_zipfile(path)
    )


def _is_shader(path: Path, head: bytes) -> bool:
    suffix = path.suffix.lower()
    if suffix in CAPTURE_SUFFIXES or head.startswith(_COMPILED):
        return False
    text = head.replace(b"\0", b"").lower()
    is_text = not any(byte < 9 for byte in text) or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    return is_text and (suffix in _SHADER_SUFFIXES or any(word in text for word in _HLSL_WORDS))


def _open_shader(path: Path, options: OpenOptions) -> "ShaderFile":
    from engine.importers.shader_file.importer import ShaderFile
    from engine.importers.shader_file.scene import Inputs

    values = {name: text for name, text in options.values.items() if "@" not in name}
    inputs = Inputs(options.size or Inputs.size, values, dict(options.textures), options.groups)
    flags = [*options.flags, *(f"-D{define}" for define in options.defines)]
    return ShaderFile(path, flags, inputs, options.encoding)


def _what_it_is(head: bytes) -> str:
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    if head.startswith(_COMPILED):
        return "it is a compiled shader; open its source, or a capture that uses it"
    return "it does not start as any of them does"
