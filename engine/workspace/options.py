"""How to open a FILE, as the command line and the Python API both say it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args

from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation, Pixel, PrimitiveInvocation, Thread, Vertex
from engine.capture.record import Int3
from hlsl.classes import dataclass
from hlsl.options import Stage

Layout = Literal["by-name", "by-offset"]

_MAX_SIDE = 16384


@dataclass(frozen=True)
class OpenOptions:
    """Raises CaptureError for a wrong encoding or size."""

    shader_dirs: Sequence[Path] = ()
    source_maps: Sequence[tuple[str, Path]] = ()  # A captured path's start, and its local folder.
    pdb_dirs: Sequence[Path] = ()
    frame: int | None = None  # Of a file that holds several, counted in presents from 1.
    encoding: str | None = None  # Of source files. None guesses.
    layout: Layout | None = None  # How to read members that have moved in the user's folders.
    executor: Literal["jit", "interpreter"] = "jit"
    threads: int | None = None
    defines: Sequence[str] = ()
    skips: Sequence[int] = ()
    # Overrides as a user types them. A name may end in "@3,7", which limits it to those events.
    values: Mapping[str, str] = field(default_factory=dict)  # Constants and buffers' members.
    bindings: Mapping[str, str] = field(default_factory=dict)
    states: Mapping[str, str] = field(default_factory=dict)
    samplers: Mapping[str, str] = field(default_factory=dict)
    locals: Mapping[str, str] = field(default_factory=dict)  # By "FILE:LINE:NAME@EVENT".
    stand_ins: Mapping[str, Path] = field(default_factory=dict)  # By "EVENT" or "EVENT:RESOURCE".
    shaders: Mapping[str, str] = field(default_factory=dict)  # "FILE[:ENTRY]", by event.
    other_set: bool = False  # Flip the file's two sets of edits.
    toggles: Sequence[str] = ()  # Words of the file's edits to turn off, or on again.
    mesh: str | None = None
    # These are for a bare shader file alone.
    flags: Sequence[str] = ()  # DXC's, such as -E, -T and -I.
    size: tuple[int, int] | None = None
    textures: Mapping[str, Path] = field(default_factory=dict)
    groups: Int3 | None = None

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        if self.layout not in (None, *get_args(Layout)):
            raise CaptureError(f"--layout takes by-name or by-offset, not {self.layout!r}")
        if self.size and not all(0 < side <= _MAX_SIDE for side in self.size):
            raise CaptureError(f"--size: each side must be from 1 to {_MAX_SIDE}")

    @property
    def are_for_a_shader_file(self) -> bool:
        other_flags = len(self.flags) > (2 * len(self.includes) if self.shaders else 0)
        return bool(other_flags or self.size or self.textures or self.groups)

    @property
    def includes(self) -> tuple[Path, ...]:
        return tuple(Path(folder) for flag, folder in pairwise(self.flags) if flag == "-I")

    def command_words(self) -> list[str]:
        """The flags that give the same frame."""
        flags: dict[str, Iterable[object]] = {
            "--shader-dir": self.shader_dirs,
            "--source-map": _assignments(dict(self.source_maps)),
            "--pdb-dir": self.pdb_dirs,
            "--frame": [] if self.frame is None else [self.frame],
            "--encoding": filter(None, [self.encoding]),
            "--layout": filter(None, [self.layout]),
            "-D": self.defines,
            "--skip": self.skips,
            "--toggle": self.toggles,
            "--try": _assignments(self.shaders),
            "--mesh": filter(None, [self.mesh]),
            "--bind": _assignments(self.bindings),
            "--set": _assignments(self.values),
            "--state": _assignments(self.states),
            "--sampler": _assignments(self.samplers),
            "--local": _assignments(self.locals),
            "--stand-in": _assignments(self.stand_ins),
            "--texture": _assignments(self.textures),
            "--size": ["x".join(map(str, self.size))] if self.size else [],
            "--dispatch": [",".join(map(str, self.groups))] if self.groups else [],
        }
        words = [word for flag, values in flags.items() for v in values for word in (flag, str(v))]
        return [*_flag_words(self.flags), *words, *(["--other-set"] if self.other_set else [])]


def invocation_words(invocation: Invocation) -> list[str]:
    """The flags that choose it."""
    flags: dict[str, object]
    match invocation:
        case Pixel(x, y, instance, primitive, sample, slice, call):
            flags = {
                "pixel": f"{x},{y}",
                "instance": instance,
                "primitive": primitive,
                "sample": sample,
                "slice": slice,
                "call": call,
            }
        case Vertex(index, instance):
            flags = {"vertex": index, "instance": instance}
        case PrimitiveInvocation(Stage.MESH, group, vertex, _, call):
            flags = {"stage": Stage.MESH, "group": group, "vertex": vertex, "call": call or None}
        case PrimitiveInvocation(stage, primitive, part, instance, call):
            flags = {"stage": stage, "primitive": primitive, "vertex": part or None}
            flags |= {"instance": instance or None, "call": call or None}
        case Thread(id, call, stage, parent):
            flags = {"stage": None if stage is Stage.COMPUTE else stage}
            flags |= {"thread": ",".join(map(str, id)), "parent": parent, "call": call or None}
    given = ((f"--{name}", str(value)) for name, value in flags.items() if value is not None)
    return [word for pair in given for word in pair]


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


def _flag_words(flags: Sequence[str]) -> Iterator[str]:
    words = iter(flags)
    for word in words:
        yield from (word, next(words, "")) if word in ("-E", "-T", "-I") else (f"--dxc={word}",)


def _assignments(values: Mapping[str, object]) -> list[str]:
    return [f"{name}={value}" for name, value in values.items()]
