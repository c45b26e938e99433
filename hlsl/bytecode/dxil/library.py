"""What a DXIL library offers to a state object, as its runtime data (the RDAT part) lists it."""

import struct
from collections.abc import Iterator

from hlsl.bytecode.container import Container, string_at, table_at
from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.classes import dataclass
from hlsl.options import RAY_STAGES, Stage

STAGES = dict(  # By DXIL's kind of shader.
    enumerate((Stage.PIXEL, Stage.VERTEX, Stage.GEOMETRY, Stage.HULL, Stage.DOMAIN, Stage.COMPUTE))
)
STAGES |= dict(enumerate((*RAY_STAGES, Stage.MESH, Stage.AMPLIFICATION), 7))

_STRINGS, _INDEX_ARRAYS, _FUNCTIONS, _BYTES, _SUBOBJECTS = 1, 2, 4, 5, 6
_NULL = 0xFFFFFFFF


@dataclass(frozen=True)
class Export:
    name: str
    mangled: str
    stage: Stage | None  # None for a plain function, or a node of a work graph.
    payload_bytes: int
    attribute_bytes: int


@dataclass(frozen=True)
class HitGroup:
    """A shader that it lacks has an empty name."""

    procedural: bool
    any_hit: str
    closest_hit: str
    intersection: str


@dataclass(frozen=True)
class RootSignature:
    is_local: bool
    data: bytes  # As in an RTS0 part.


@dataclass(frozen=True)
class Association:
    subobject: str
    exports: tuple[str, ...]  # Empty makes the subobject a default.


@dataclass(frozen=True)
class ShaderConfig:
    payload_bytes: int
    attribute_bytes: int


@dataclass(frozen=True)
class PipelineConfig:
    max_depth: int
    flags: int


@dataclass(frozen=True)
class StateObjectConfig:
    flags: int


Subobject = (
    HitGroup | RootSignature | Association | ShaderConfig | PipelineConfig | StateObjectConfig
)


@dataclass(frozen=True)
class Library:
    exports: tuple[Export, ...]
    subobjects: dict[str, Subobject]


def read_library(container: Container) -> Library:
    if "RDAT" not in container.parts:
        raise BytecodeError(f"the {container.profile} shader is not a library with runtime data")
    with reading("the library's runtime data"):
        data = _RuntimeData(container.parts["RDAT"])
        return Library(tuple(data.exports()), dict(data.subobjects()))


def unmangled(name: str) -> str:
    return name[2:].partition("@")[0] if name.startswith("\x01?") else name


class _RuntimeData:
    def __init__(self, data: bytes) -> None:
        self._parts: dict[int, bytes] = {}
        (count,) = struct.unpack_from("<I", data, 4)
        for (offset,) in table_at(data, 8, count, "<I"):
            kind, size = struct.unpack_from("<2I", data, offset)
            if kind not in self._parts and kind <= _SUBOBJECTS:
                self._parts[kind] = data[offset + 8 : offset + 8 + size]

    def exports(self) -> Iterator[Export]:
        for mangled, name, _, _, kind, payload, attributes in self._table(_FUNCTIONS, 7):
            names = self._string(name), self._string(mangled)
            yield Export(*names, STAGES.get(kind), payload, attributes)

    def subobjects(self) -> Iterator[tuple[str, Subobject]]:
        for kind, name, *fields in self._table(_SUBOBJECTS, 6):
            yield self._string(name), self._subobject(kind, *fields)

    def _subobject(self, kind: int, first: int, second: int, *rest: int) -> Subobject:
        match kind:
            case 0:
                return StateObjectConfig(first)
            case 1 | 2:
                return RootSignature(kind == 2, self._parts[_BYTES][first : first + second])
            case 8:
                exports = map(self._string, self._indices(second))
                return Association(self._string(first), tuple(filter(None, exports)))
            case 9:
                return ShaderConfig(first, second)
            case 10 | 12:
                return PipelineConfig(first, second if kind == 12 else 0)
            case 11:
                return HitGroup(bool(first), *map(self._string, (second, *rest)))
        raise BytecodeError(f"the library has a subobject of the unknown kind {kind}")

    def _table(self, part: int, words: int) -> Iterator[tuple[int, ...]]:
        """The first words of each record. Later versions add more at the end."""
        if part not in self._parts:
            return iter(())
        count, stride = struct.unpack_from("<2I", self._parts[part])
        return table_at(self._parts[part], 8, count, f"<{words}I{stride - 4 * words}x")

    def _string(self, offset: int) -> str:
        return "" if offset == _NULL else string_at(self._parts[_STRINGS], offset)

    def _indices(self, start: int) -> tuple[int, ...]:
        if start == _NULL:
            return ()
        (count,) = struct.unpack_from("<I", self._parts[_INDEX_ARRAYS], 4 * start)
        return struct.unpack_from(f"<{count}I", self._parts[_INDEX_ARRAYS], 4 * start + 4)
