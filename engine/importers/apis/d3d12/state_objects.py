"""Ray tracing state objects, with their collections taken in and their associations resolved.

Only RenderDoc's files hold them in a form that is known. It gives a program shader identifiers of
its own: the id of the state object in which an export became usable, and a count of the exports
that had been put into that object before it. A library that is exported whole was first counted by
its shaders' mangled names, and later as its runtime data lists them, with its hit groups. That
changed without a new frame format, somewhere from 0x12 to 0x14.
"""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from enum import IntEnum
from itertools import count
from typing import NamedTuple

from engine.capture.pipelines import IDENTIFIER_BYTES, RayPipeline, ShaderGroup
from engine.importers.apis.call_stream import Fields
from engine.importers.apis.d3d12.pipelines import Pipelines, bytecode_of
from engine.importers.apis.d3d12.root_signature import parse_root_signature
from hlsl.bytecode.container import Container
from hlsl.bytecode.dxil import library as dxil
from hlsl.classes import dataclass
from hlsl.options import RAY_STAGES, Stage

_COLLECTION, _RAY_PIPELINE = 0, 3
_NEEDS_OUTSIDE_DEFINITIONS = 1
_LAST_COUNTED_BY_NAME, _FIRST_OF_KNOWN_COUNT = 0x12, 0x15  # Frame formats.
_DOUBT = "a sure match of shader records to exports: "
_UNKNOWN_COUNT = _DOUBT + "RenderDoc's releases of this format number a library's in two ways"
_UNKNOWN_FINISH = _DOUBT + "their numbers depend on what the driver finished in a collection"
_HIT_STAGES = (Stage.ANY_HIT, Stage.CLOSEST_HIT, Stage.INTERSECTION)
_IMPORTS = ("AnyHitShaderImport", "ClosestHitShaderImport", "IntersectionShaderImport")


class _Type(IntEnum):
    CONFIG = 0
    GLOBAL_SIGNATURE = 1
    LOCAL_SIGNATURE = 2
    NODE_MASK = 3
    LIBRARY = 5
    COLLECTION = 6
    ASSOCIATION = 7
    LIBRARY_ASSOCIATION = 8
    SHADER_CONFIG = 9
    PIPELINE_CONFIG = 10
    HIT_GROUP = 11
    PIPELINE_CONFIG1 = 12
    GLOBAL_SIGNATURE_BLOB = 31
    LOCAL_SIGNATURE_BLOB = 32


class _Strength(IntEnum):
    """Of an association. One in the state object overrides any in a library."""

    NONE = 0
    LIBRARY_DEFAULT = 1
    LIBRARY_EXPLICIT = 2
    DEFAULT = 3
    EXPLICIT = 4


class _Local(NamedTuple):
    strength: _Strength = _Strength.NONE
    signature: int = 0


@dataclass(eq=False)
class _Export:
    name: str
    shaders: dict[Stage, int] = field(default_factory=dict)
    imports: tuple[str, ...] | None = None  # Of a hit group.
    local: _Local = field(default_factory=_Local)
    identifier: bytes = b""
    is_usable: bool = False  # A shader record can name it, and no later object changes it.


class _Association(NamedTuple):
    subobject: int | str  # An index in the description, or a name in a library.
    exports: tuple[str, ...]
    library: list[_Export] | None = None  # The exports of the one that declares it.


@dataclass
class _StateObject:
    exports: list[_Export] = field(default_factory=list)
    library_locals: dict[str, int] = field(default_factory=dict)  # Root signatures, by name.
    associations: list[_Association] = field(default_factory=list)  # Those made by name.
    root_signature: int = 0
    config: dxil.PipelineConfig | None = None
    doubt: str = ""  # Why its identifiers may not be those that the program was given.


class StateObjects:
    def __init__(self, pipelines: Pipelines) -> None:
        self._pipelines = pipelines
        self._built: dict[int, _StateObject] = {}

    def build(self, declared: Fields, name: str) -> RayPipeline | None:
        """None for a collection, which is only ever part of other objects."""
        desc, number = declared["Desc"], declared["Object"]
        if desc["Type"] not in (_COLLECTION, _RAY_PIPELINE):
            return RayPipeline((), unsupported="a work graph", name=name)
        linker = _Linker(number, declared["FrameFormat"], self._pipelines, self._built)
        if "StateObjectToGrowFrom" in declared:
            linker.take_in(declared["StateObjectToGrowFrom"], [])
        for index, subobject in enumerate(desc["Subobjects"]):
            linker.add(index, _Type(subobject["Type"]), subobject["Desc"] or {})
        made = self._built[number] = linker.finish(desc["Type"] == _RAY_PIPELINE)
        if desc["Type"] == _COLLECTION:
            return None
        groups = tuple(
            ShaderGroup.of(
                each.shaders,
                name=each.name,
                identifier=each.identifier,
                local_root_signature=each.local.signature,
            )
            for each in made.exports
            if each.is_usable
        )
        config = made.config or dxil.PipelineConfig(1, 0)
        return RayPipeline(
            groups,
            made.root_signature,
            config.max_depth,
            config.flags,
            name=name,
            approximated=made.doubt,
        )


class _Linker:
    """Of one state object."""

    def __init__(
        self, number: int, frame_format: int, pipelines: Pipelines, built: dict[int, _StateObject]
    ) -> None:
        self._frame_format = frame_format
        self._pipelines = pipelines
        self._built = built
        self._identifiers = (
            struct.pack("<QI", number, index).ljust(IDENTIFIER_BYTES, b"\0") for index in count()
        )
        self._made = _StateObject()
        self._locals: dict[int | str, int] = {}  # Root signatures, by index or by name.
        self._scopes: dict[int | str, list[_Export] | None] = {}  # Where each is the default.
        self._associations: list[_Association] = []
        self._flags = 0

    def add(self, index: int, kind: _Type, desc: Fields) -> None:
        match kind:
            case _Type.CONFIG:
                self._flags = desc["Flags"]
            case _Type.GLOBAL_SIGNATURE | _Type.GLOBAL_SIGNATURE_BLOB:
                self._made.root_signature = self._pipelines.root_signature_of(desc)
            case _Type.LOCAL_SIGNATURE | _Type.LOCAL_SIGNATURE_BLOB:
                self._locals[index] = self._pipelines.root_signature_of(desc)
                self._scopes[index] = None
            case _Type.LIBRARY:
                self._add_library(bytecode_of(desc, "Library"), desc["Exports"])
            case _Type.COLLECTION:
                self.take_in(desc["Collection"], desc["Exports"])
            case _Type.ASSOCIATION | _Type.LIBRARY_ASSOCIATION:
                self._associations.append(_Association(desc["Subobject"], _names(desc["Exports"])))
            case _Type.PIPELINE_CONFIG | _Type.PIPELINE_CONFIG1:
                depth, flags = desc["MaxTraceRecursionDepth"], desc.get("Flags", 0)
                self._made.config = dxil.PipelineConfig(depth, flags)
            case _Type.HIT_GROUP:
                imports = _names(desc[name] for name in _IMPORTS)
                self._export(_Export(desc["HitGroupExport"], imports=imports))

    def take_in(self, number: int, wanted: list[Fields]) -> None:
        if number not in self._built:
            raise ValueError(f"state object {number}, which it is made from, cannot be read")
        other = self._built[number]
        by_name = {each.name: each for each in other.exports}
        chosen = [(name, by_name[old]) for name, old in _renamed(wanted) if old in by_name]
        for name, export in chosen if wanted else ((each.name, each) for each in other.exports):
            copy = replace(export, name=name)
            if copy.is_usable:
                self._made.exports.append(copy)
            else:
                self._export(copy)
        self._made.library_locals |= other.library_locals
        self._associations += other.associations
        self._made.root_signature = self._made.root_signature or other.root_signature
        self._made.config = self._made.config or other.config
        self._made.doubt = self._made.doubt or other.doubt

    def _export(self, export: _Export) -> _Export:
        export.identifier = next(self._identifiers)
        self._made.exports.append(export)
        return export

    def _add_library(self, bytecode: bytes, wanted: list[Fields]) -> None:
        library = dxil.read_library(Container.parse(bytecode))
        functions = {each.name: each for each in library.exports}
        own: list[_Export] = []
        for name, old in _renamed(wanted) or ((name, name) for name in self._counted(library)):
            own.append(export := self._export(_Export(name)))
            stage = functions[old].stage if old in functions else None
            if stage is not None and stage in RAY_STAGES:
                export.shaders = {stage: self._pipelines.shader(bytecode, stage, old)}
            elif isinstance(group := library.subobjects.get(old), dxil.HitGroup):
                export.imports = _names((group.any_hit, group.closest_hit, group.intersection))
        for name, old in _renamed(wanted) or ((name, name) for name in library.subobjects):
            self._add_from_library(name, library.subobjects.get(old), own)

    def _counted(self, library: dxil.Library) -> list[str]:
        shaders = [each for each in library.exports if each.stage]
        groups = [name for name, each in library.subobjects.items() if type(each) is dxil.HitGroup]
        as_listed = [each.name for each in shaders] + groups
        by_name = [each.name for each in sorted(shaders, key=lambda each: each.mangled)]
        if by_name != as_listed and self._frame_format < _FIRST_OF_KNOWN_COUNT:
            self._made.doubt = _UNKNOWN_COUNT
        return by_name if self._frame_format <= _LAST_COUNTED_BY_NAME else as_listed

    def _add_from_library(self, name: str, item: dxil.Subobject | None, own: list[_Export]) -> None:
        match item:
            case dxil.RootSignature(is_local, data):
                number = self._pipelines.add_root_signature(parse_root_signature(data), name)
                if is_local:
                    self._made.library_locals[name], self._scopes[name] = number, own
                else:
                    self._made.root_signature = self._made.root_signature or number
            case dxil.Association(subobject, exports):
                self._associations.append(_Association(subobject, _names(exports), own))
            case dxil.PipelineConfig():
                self._made.config = self._made.config or item
            case dxil.StateObjectConfig(flags):
                self._flags = flags

    def finish(self, is_pipeline: bool) -> _StateObject:
        made = self._made
        self._locals.update(made.library_locals.items())
        by_name = {each.name: each for each in made.exports}
        for export, local in self._associated(by_name):
            if not export.is_usable and local.strength > export.local.strength:
                export.local = local
        may_wait = not is_pipeline and self._flags & _NEEDS_OUTSIDE_DEFINITIONS
        if may_wait:
            made.doubt = _UNKNOWN_FINISH
        if made.config or not may_wait:
            for export in made.exports:
                export.is_usable = export.is_usable or _resolve(export, by_name)
        made.associations = [
            each for each in self._associations if isinstance(each.subobject, str) and each.exports
        ]
        return made

    def _associated(self, by_name: dict[str, _Export]) -> Iterator[tuple[_Export, _Local]]:
        """A root signature that nothing in its own scope associates is that scope's default."""
        named = {(each.subobject, id(each.library)) for each in self._associations}
        implied = [
            _Association(key, (), scope)
            for key, scope in self._scopes.items()
            if (key, id(scope)) not in named
        ]
        for subobject, names, library in (*self._associations, *implied):
            if subobject not in self._locals:
                continue
            if names:
                exports = [by_name[name] for name in names if name in by_name]
                strength = _Strength.EXPLICIT if library is None else _Strength.LIBRARY_EXPLICIT
            else:
                exports = self._made.exports if library is None else library
                strength = _Strength.DEFAULT if library is None else _Strength.LIBRARY_DEFAULT
            yield from ((each, _Local(strength, self._locals[subobject])) for each in exports)


def _resolve(export: _Export, by_name: dict[str, _Export]) -> bool:
    """Gives a hit group its shaders, and their local root signature. Whether it is then usable."""
    if export.imports is None:
        return any(stage not in _HIT_STAGES for stage in export.shaders)
    if any(name not in by_name for name in export.imports):
        return False
    parts = [by_name[name] for name in export.imports]
    export.shaders = {stage: number for each in parts for stage, number in each.shaders.items()}
    export.local = max((each.local for each in (export, *parts)), key=lambda each: each.strength)
    return True


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dxil.unmangled(name) for name in names if name)


def _renamed(exports: list[Fields]) -> list[tuple[str, str]]:
    """Each one's name here, and where it comes from."""
    return [
        (dxil.unmangled(each["Name"]), dxil.unmangled(each["ExportToRename"] or each["Name"]))
        for each in exports
    ]
