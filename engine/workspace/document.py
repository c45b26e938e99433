"""Opens any FILE: a capture of another tool's, an .fstep file, a shader or a sample."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from engine.capture.edits import Edit, OverrideDefine, ReplaceSource
from engine.capture.errors import CaptureError
from engine.capture.model import Capture
from engine.capture.record import Int3
from hlsl.recent import Recent

if TYPE_CHECKING:
    from engine.importers.shader_file.importer import ShaderFile
    from engine.replay import Replay

MAX_TARGET_SIDE = 16384

_SHADER_SUFFIXES = (".hlsl", ".hlsli", ".fx", ".fxh", ".usf", ".ush", ".compute", ".shader")
_CAPTURE_SUFFIXES = (".wpix", ".rdc", ".xml", ".fstep", ".zip")
_KINDS = "a .wpix, .rdc, .zip.xml, .fstep or .hlsl file"
_KEPT_REPLAYS = 3  # Each has a memory budget of its own.
_HEAD_BYTES = 4096
_COMPILED = (b"DXBC", b"\x03\x02\x23\x07")
_HLSL_WORDS = (b"sv_", b"numthreads", b"cbuffer", b"float4", b"#include")


@dataclass(frozen=True)
class OpenOptions:
    shader_dirs: Sequence[Path] = ()
    source_maps: Sequence[tuple[str, Path]] = ()  # A captured path's start, and its local folder.
    pdb_dirs: Sequence[Path] = ()
    encoding: str | None = None  # Of source files. None guesses.
    executor: Literal["jit", "interpreter"] = "jit"
    threads: int | None = None
    defines: Sequence[str] = ()
    skips: Sequence[int] = ()
    # Overrides as a user types them. A name may end in "@3,7", which limits it to those events.
    values: Mapping[str, str] = field(default_factory=dict)  # Constants.
    states: Mapping[str, str] = field(default_factory=dict)
    samplers: Mapping[str, str] = field(default_factory=dict)
    stand_ins: Mapping[str, Path] = field(default_factory=dict)  # By "EVENT" or "EVENT:RESOURCE".
    # These are for a bare shader file alone.
    flags: Sequence[str] = ()  # DXC's, such as -E, -T and -I.
    size: tuple[int, int] | None = None
    textures: Mapping[str, Path] = field(default_factory=dict)
    groups: Int3 | None = None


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

    def replay(self, edits: Sequence[Edit] = ()) -> "Replay":
        """Replays share their caches. An edit to a bare shader file may give another capture."""
        capture = self._capture_under(edits)
        plain = self._original if capture is self.capture else self._rebuilt.get(id(capture))
        if plain is None:
            plain = self._new_replay(capture)
            self._rebuilt.put(id(capture), plain)
        return plain.with_edits(tuple(edits)) if edits else plain

    @cached_property
    def _original(self) -> "Replay":
        return self._new_replay(self.capture)

    @cached_property
    def _rebuilt(self) -> "Recent[int, Replay]":
        return Recent(_KEPT_REPLAYS)

    def _new_replay(self, capture: Capture) -> "Replay":
        from engine.replay import Replay, Settings

        options = self.options
        settings = Settings(options.executor, options.threads, encoding=options.encoding)
        return Replay(capture, (), settings)

    def command_words(self) -> list[str]:
        """FILE and the flags that open this document again."""
        options = self.options
        flags: dict[str, Iterable[object]] = {
            "--shader-dir": options.shader_dirs,
            "--source-map": _assignments(dict(options.source_maps)),
            "--pdb-dir": options.pdb_dirs,
            "--encoding": filter(None, [options.encoding]),
            "-D": options.defines,
            "--skip": options.skips,
            "--set": _assignments(options.values),
            "--state": _assignments(options.states),
            "--sampler": _assignments(options.samplers),
            "--stand-in": _assignments(options.stand_ins),
            "--texture": _assignments(options.textures),
            "--size": ["x".join(map(str, options.size))] if options.size else [],
            "--dispatch": [",".join(map(str, options.groups))] if options.groups else [],
        }
        words = [word for flag, values in flags.items() for v in values for word in (flag, str(v))]
        file = str(self.path or self.name)
        return ["./" * file.startswith("-") + file, *_flag_words(options.flags), *words]

    def _capture_under(self, edits: Sequence[Edit]) -> Capture:
        texts = {edit.path: edit.text for edit in edits if isinstance(edit, ReplaceSource)}
        defines = {edit.name: edit.value for edit in edits if isinstance(edit, OverrideDefine)}
        if self.shader_file is None or not (texts or defines):
            return self.capture
        return self.shader_file.capture_for(texts, defines)


def open_document(
    file: str | Path | Capture,
    options: OpenOptions | None = None,
    samples: Callable[[str], Capture | None] = lambda name: None,
) -> Document:
    """A file is known by its contents. `samples` is asked about a name that is no file.

    Raises CaptureError, in one line that names the cause.
    """
    options = options or OpenOptions()
    _check_options(options)
    if isinstance(file, Capture):
        document = Document("recording", file, options)
    elif not Path(file).is_file() and (sample := samples(str(file))):
        document = Document(str(file), sample, options)
    else:
        try:
            document = _open_file(Path(file), options)
        except OSError as error:
            raise CaptureError(f"cannot open {error.filename or file}: {error.strerror}") from error
    given = options.flags or options.size or options.textures or options.groups
    if given and not document.shader_file:
        raise CaptureError(
            f"-E, -T, -I, --size, --texture and --dispatch are for a shader file, and "
            f"{document.name} is a capture"
        )
    return document


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def _flag_words(flags: Sequence[str]) -> Iterator[str]:
    words = iter(flags)
    for word in words:
        yield from (word, next(words, "")) if word in ("-E", "-T", "-I") else (f"--dxc={word}",)


def _assignments(values: Mapping[str, object]) -> list[str]:
    return [f"{name}={value}" for name, value in values.items()]


def shader_flags(
    entry: str | None, profile: str | None, includes: Iterable[str | Path]
) -> list[str]:
    """As DXC takes them."""
    named = [("-E", entry), ("-T", profile), *(("-I", str(folder)) for folder in includes)]
    return [word for flag, value in named if value for word in (flag, value)]


def check_encoding(encoding: str | None) -> None:
    try:
        b" ".decode(encoding or "ascii", "replace")
    except (LookupError, ValueError):
        raise CaptureError(
            f"--encoding: {encoding!r} is unknown; try utf-8, utf-16, shift_jis or cp1252"
        ) from None


def _check_options(options: OpenOptions) -> None:
    check_encoding(options.encoding)
    if options.size and not all(0 < side <= MAX_TARGET_SIDE for side in options.size):
        raise CaptureError(f"--size: each side must be from 1 to {MAX_TARGET_SIDE}")
    if options.executor not in ("jit", "interpreter"):
        raise CaptureError(f"the executor is jit or interpreter, not {options.executor!r}")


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
        from engine.capture.fstep import read_fstep

        capture, edits = read_fstep(path)
        return opened(capture, native=True, edits=edits)
    if head.startswith((b"GFXA", b"RDOC", b"PK")) or b"<rdc>" in head.replace(b"\0", b""):
        return opened(_import(path, head, options))
    if _is_shader(path, head):
        shader_file = _open_shader(path, options)
        return opened(shader_file.capture, shader_file=shader_file)
    raise CaptureError(f"{path} is not {_KINDS}: {_what_it_is(head)}")


def _import(path: Path, head: bytes, options: OpenOptions) -> Capture:
    try:
        if head.startswith(b"GFXA"):
            from engine.importers.wpix.reader import read_wpix

            return read_wpix(path, options.pdb_dirs)
        from engine.importers.renderdoc.load import import_renderdoc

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
    if suffix in _CAPTURE_SUFFIXES or head.startswith(_COMPILED):
        return False
    text = head.replace(b"\0", b"").lower()
    is_text = not any(byte < 9 for byte in text) or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    return is_text and (suffix in _SHADER_SUFFIXES or any(word in text for word in _HLSL_WORDS))


def _open_shader(path: Path, options: OpenOptions) -> "ShaderFile":
    from engine.importers.shader_file.importer import ShaderFile
    from engine.importers.shader_file.scene import Inputs

    inputs = Inputs(
        options.size or Inputs.size, dict(options.values), dict(options.textures), options.groups
    )
    flags = [*options.flags, *(f"-D{define}" for define in options.defines)]
    return ShaderFile(path, flags, inputs, options.encoding)


def _what_it_is(head: bytes) -> str:
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    if head.startswith(_COMPILED):
        return "it is a compiled shader; open its source, or a capture that uses it"
    return "its first bytes are those of none of them"
