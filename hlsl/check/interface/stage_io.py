"""The entry point's inputs and outputs, flattened to the rows of its signatures."""

import re
from dataclasses import replace

from msgspec import structs

from hlsl.check.declarations import annotations, typenames
from hlsl.check.intrinsics import vulkan_builtins
from hlsl.check.scope import Routine
from hlsl.check.tree import Port, Storage, Variable
from hlsl.check.types import VOID, Array, Enumeration, Linkage, Numeric, Struct, Type
from hlsl.check.unit import Context, Unit
from hlsl.classes import dataclass
from hlsl.diagnostics import error
from hlsl.options import GROUP_STAGES, Stage
from hlsl.reflection import Interpolation, Location, Parameter
from hlsl.span import Span
from hlsl.syntax import ast

MAX_ROWS = 128
MAX_DISTANCES = 8
_SEMANTIC = re.compile(r"(.*?)(\d{0,9})")
_INTERPOLATION = frozenset({"nointerpolation", "noperspective", "linear", "centroid", "sample"})
_BETWEEN_STAGES = (
    "POSITION CLIPDISTANCE CULLDISTANCE RENDERTARGETARRAYINDEX VIEWPORTARRAYINDEX SHADINGRATE"
)
_PASSED_ON = f"{_BETWEEN_STAGES} INSTANCEID VERTEXID PRIMITIVEID VIEWID"
_OF_THREADS = "DISPATCHTHREADID GROUPID GROUPTHREADID GROUPINDEX"
# For each stage and whether the value is an output. A vertex input may have any name.
_SYSTEM_VALUES = {
    (Stage.VERTEX, True): f"{_BETWEEN_STAGES} INSTANCEID",
    (Stage.HULL, False): f"{_PASSED_ON} OUTPUTCONTROLPOINTID",
    (Stage.HULL, True): f"{_PASSED_ON} TESSFACTOR INSIDETESSFACTOR",
    (Stage.DOMAIN, False): f"{_PASSED_ON} TESSFACTOR INSIDETESSFACTOR DOMAINLOCATION",
    (Stage.DOMAIN, True): f"{_BETWEEN_STAGES} INSTANCEID",
    (Stage.GEOMETRY, False): f"{_PASSED_ON} GSINSTANCEID",
    (Stage.GEOMETRY, True): f"{_BETWEEN_STAGES} INSTANCEID PRIMITIVEID ISFRONTFACE",
    (Stage.PIXEL, False): f"{_BETWEEN_STAGES} PRIMITIVEID INSTANCEID ISFRONTFACE SAMPLEINDEX"
    " COVERAGE INNERCOVERAGE VIEWID BARYCENTRICS CULLPRIMITIVE",
    (Stage.PIXEL, True): "TARGET DEPTH DEPTHLESSEQUAL DEPTHGREATEREQUAL COVERAGE STENCILREF",
    (Stage.COMPUTE, False): _OF_THREADS,
    (Stage.AMPLIFICATION, False): _OF_THREADS,
    (Stage.MESH, False): f"{_OF_THREADS} VIEWID",
    (Stage.MESH, True): f"{_BETWEEN_STAGES} PRIMITIVEID CULLPRIMITIVE",
    (Stage.COMPUTE, True): "",
}
_SCALARS = "DEPTH DEPTHLESSEQUAL DEPTHGREATEREQUAL COVERAGE STENCILREF GROUPINDEX SAMPLEINDEX"
_WIDEST = {f"SV_{name}": 1 for name in _SCALARS.split()}
_WIDEST |= dict.fromkeys(["SV_DISPATCHTHREADID", "SV_GROUPID", "SV_GROUPTHREADID"], 3)
_DISTANCES = ("SV_CLIPDISTANCE", "SV_CULLDISTANCE")
_DIRECT3D_9 = {
    ("COLOR", True): "SV_TARGET",
    ("DEPTH", True): "SV_DEPTH",
    ("VPOS", False): "SV_POSITION",
}

Parameters = list[tuple[Variable, ast.Variables]]


@dataclass(slots=True)
class Counter:
    """A semantic or a location, which counts up over the rows that it covers."""

    name: str
    next: int
    spelling: str = ""  # The name in its own letter case.

    @classmethod
    def of_semantic(cls, semantic: str | None) -> "Counter | None":
        match = _SEMANTIC.fullmatch(semantic) if semantic else None
        return match and cls(match[1].upper(), int(match[2] or 0), match[1])

    def take(self, count: int = 1) -> int:
        self.next += count
        return self.next - count


@dataclass(frozen=True, slots=True)
class Place:
    """Where the walk over one parameter has got to."""

    variable: Variable | None
    name: str
    span: Span
    modifiers: frozenset[str]
    row_major: bool
    semantic: Counter | None
    location: Counter | None = None
    slot: int = 0
    component: int = 0
    builtin: str | None = None
    sort_key: str = ""  # The whole variable's semantic, as DXC spells it.
    per_vertex: bool = False
    stream: int | None = None
    per_primitive: bool = False

    @classmethod
    def of(cls, cx: Context, node: ast.Variables, variable: Variable | None) -> "Place":
        """The start of a parameter."""
        declarator, specifier = node.declarators[0], node.specifier
        notes = annotations.read(cx, declarator.annotations, node.attributes)
        place = cls(
            variable,
            declarator.name.text,
            cx.span(declarator),
            specifier.modifiers,
            cx.is_row_major(typenames.stated_order(cx, specifier)),
            Counter.of_semantic(notes.semantic),
            sort_key=notes.semantic or "",
        )
        return place.linked(notes.linkage)

    @classmethod
    def of_result(cls, cx: Context, node: ast.Function) -> "Place":
        declarator = ast.Declarator(node.at, ast.Name(node.at, ""), [], node.annotations, None)
        whole = ast.Variables(node.at, node.result.specifier, [declarator], node.attributes)
        return cls.of(cx, whole, None)

    def linked(self, linkage: Linkage) -> "Place":
        own = None if linkage.location is None else Counter("", linkage.location)
        return replace(
            self,
            location=own or self.location,
            component=linkage.component,
            builtin=linkage.builtin,
        )


class Signature:
    def __init__(self, unit: Unit, stage: Stage, is_output: bool) -> None:
        self.unit = unit
        self.stage = stage
        self.is_output = is_output
        self.ports: list[Port] = []
        self._locations = Counter("", 0)
        # The rows that state no location: their sort keys, positions and counts of locations.
        self._unplaced: list[tuple[str, int, int]] = []

    def finish(self) -> list[Port]:
        """Under -fvk-stage-io-order=alpha, locations follow the order of the semantics. So they
        always do from a hull shader to a domain shader."""
        side = (self.stage, self.is_output)
        is_patch = side in ((Stage.HULL, True), (Stage.DOMAIN, False)) and not self.unit.is_glslang
        if self.unit.options.alphabetical_locations or is_patch:
            locations = Counter("", 0)
            for _, index, count in sorted(self._unplaced):
                row = structs.replace(self.ports[index].parameter, location=locations.take(count))
                self.ports[index] = replace(self.ports[index], parameter=row)
        return self.ports

    def add(self, type_: Type, place: Place) -> None:
        match type_:
            case Struct():
                if type_.size:
                    self._add_struct(type_, place)
            case Array() if type_.size:
                for index in range(type_.count or 0):
                    slot = place.slot + index * type_.element.size
                    self.add(
                        type_.element, replace(place, name=f"{place.name}[{index}]", slot=slot)
                    )
            case Enumeration():
                self.add(type_.underlying, place)
            case Numeric():
                for row in _rows(type_, place):
                    self._add_row(type_, place, tuple(row))
            case _:
                raise error(place.span, f"a '{type_}' cannot pass between stages")

    def _add_struct(self, struct: Struct, place: Place) -> None:
        """A semantic on the whole overrides those of its members."""
        for member in struct.members:
            if member.bits:
                raise error(member.span, "a bit field cannot pass between stages")
            whole = place.semantic
            inner = Place(
                place.variable,
                f"{place.name}.{member.name}".lstrip("."),
                member.span,
                member.modifiers if member.modifiers & _INTERPOLATION else place.modifiers,
                member.row_major,
                whole or Counter.of_semantic(member.semantic),
                place.location,
                place.slot + member.slot,
                sort_key=f"{whole.spelling}{whole.next}" if whole else member.semantic or "",
                per_vertex=place.per_vertex,
                stream=place.stream,
                per_primitive=place.per_primitive,
            )
            self.add(member.type, inner.linked(member.linkage))

    def _add_row(self, type_: Numeric, place: Place, slots: tuple[int, ...]) -> None:
        if len(self.ports) >= MAX_ROWS:
            raise error(place.span, f"a signature cannot have more than {MAX_ROWS} rows")
        if place.builtin is None:
            name, index = self._semantic(place)
            self._validate(type_, len(slots), place, name, index)
        else:
            name, index = self._builtin(place.builtin, place.span), 0
        is_system_value = name.startswith("SV_") and not (
            name == "SV_POSITION" and self.stage is Stage.VERTEX and not self.is_output
        )
        words_taken = len(slots) * (2 if type_.base.bits == 64 else 1)
        if place.component and place.component + words_taken > 4:
            raise error(place.span, f"a '{type_}' cannot start at component {place.component}")
        count = -(-words_taken // 4)
        location = None if is_system_value else (place.location or self._locations).take(count)
        if location is not None and place.location is None:
            self._unplaced.append((place.sort_key, len(self.ports), count))
        interpolation, at = _interpolation(type_, place, name)
        parameter = Parameter(
            place.name or "return",
            name,
            index,
            type_.scalar,
            len(slots),
            interpolation,
            at,
            location,
            component=place.component,
            per_vertex=place.per_vertex,
            stream=place.stream,
            per_primitive=place.per_primitive,
        )
        self.ports.append(Port(parameter, place.variable, slots))

    def _builtin(self, name: str, span: Span) -> str:
        semantic = vulkan_builtins.SEMANTICS.get((self.stage, self.is_output), {}).get(name)
        if semantic is None:
            raise error(span, f"framestep has no built-in '{name}' as {self._role}")
        return semantic

    @property
    def _role(self) -> str:
        article = "an" if self.stage is Stage.AMPLIFICATION else "a"
        return f"an {'output' if self.is_output else 'input'} of {article} {self.stage} shader"

    def _semantic(self, place: Place) -> tuple[str, int]:
        if place.semantic is not None:
            name = place.semantic.name
            if self.unit.is_lenient and self.stage is Stage.PIXEL:
                name = _DIRECT3D_9.get((name, self.is_output), name)
            index = place.semantic.take()
            is_relocated = name == "SV_TARGET" and self.unit.options.spirv
            return name, place.location.take() if place.location and is_relocated else index
        if not self.unit.options.spirv:
            raise error(place.span, f"'{place.name or 'the result'}' needs a semantic")
        numbers = place.location or self._locations  # glslang numbers them in order.
        is_target = self.stage is Stage.PIXEL and self.is_output
        return ("SV_TARGET", numbers.take()) if is_target else ("LOCATION", numbers.next)

    def _validate(self, type_: Numeric, width: int, place: Place, name: str, index: int) -> None:
        allowed = _SYSTEM_VALUES.get((self.stage, self.is_output))
        is_of_thread = self.stage in GROUP_STAGES and not self.is_output
        only_system = is_of_thread or (
            self.is_output and self.stage in (Stage.PIXEL, Stage.COMPUTE)
        )
        is_known = allowed is None or (name[:3] == "SV_" and name[3:] in allowed.split())
        is_strict = not self.unit.is_lenient and not self.unit.options.spirv
        if not is_known and (only_system or (is_strict and name.startswith("SV_"))):
            raise error(place.span, f"{name} is not {self._role}")
        if name == "SV_TARGET":
            is_matrix = width < type_.size and not self.unit.is_lenient
            if index > 7 or type_.base.bits == 64 or is_matrix:
                raise error(place.span, f"SV_TARGET{index} cannot be written as a '{type_}'")
        if is_strict and allowed is not None and width > _WIDEST.get(name, 4):
            raise error(place.span, f"{name} cannot be a '{type_}'")
        rows = (port.parameter for port in self.ports)
        beside = [r for r in rows if (r.per_vertex, r.stream) == (place.per_vertex, place.stream)]
        distances = sum(row.components for row in beside if row.semantic in _DISTANCES)
        if name in _DISTANCES and distances + width > MAX_DISTANCES:
            raise error(place.span, f"there can be only {MAX_DISTANCES} clip and cull distances")
        repeats = any((row.semantic, row.index) == (name, index) for row in beside)
        may_repeat = is_of_thread or (not self.is_output and self.unit.is_fxc)
        if repeats and not may_repeat and not self.unit.options.spirv:
            raise error(place.span, f"the semantic {name}{index} is used twice")


def add_ports(
    cx: Context,
    routine: Routine,
    parameters: Parameters,
    inputs: Signature,
    outputs: Signature,
    per_vertex: bool = False,
) -> None:
    """`per_vertex` says whether the outputs are a control point's."""
    if routine.function.result is not VOID:
        place = Place.of_result(cx, routine.node)
        outputs.add(routine.function.result, replace(place, per_vertex=per_vertex))
    for variable, node in parameters:
        type_ = variable.type
        if isinstance(type_, Array) and type_.patch:
            inputs.add(type_.element, replace(Place.of(cx, node, variable), per_vertex=True))
            continue
        if variable.storage is not Storage.OUT:
            inputs.add(type_, Place.of(cx, node, variable))
        if variable.storage is not Storage.IN:
            outputs.add(type_, replace(Place.of(cx, node, variable), per_vertex=per_vertex))


def _rows(type_: Numeric, place: Place) -> list[range]:
    """The leaves in each row of the signature. A column-major matrix takes one for each column."""
    slots, width = range(place.slot, place.slot + type_.size), type_.columns
    if len(type_.shape) < 2 or place.row_major:
        return [slots[start : start + width] for start in range(0, type_.size, width)]
    return [slots[column::width] for column in range(width)]


def _interpolation(type_: Numeric, place: Place, name: str) -> tuple[Interpolation, Location]:
    modes = place.modifiers & _INTERPOLATION
    if "nointerpolation" in modes and len(modes) > 1:
        raise error(place.span, "nointerpolation cannot be combined with another mode")
    at = next((at for at in (Location.SAMPLE, Location.CENTROID) if at in modes), Location.CENTER)
    if "nointerpolation" in modes or not type_.base.is_float or type_.base.bits == 64:
        return Interpolation.FLAT, at
    is_linear = "noperspective" in modes or name == "SV_POSITION"
    return Interpolation.LINEAR if is_linear else Interpolation.PERSPECTIVE, at
