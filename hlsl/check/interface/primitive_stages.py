"""The interfaces of the stages that take whole primitives: hull, domain and geometry shaders.

An array of vertices is flattened once, so that its vertices share their semantics and locations,
and those ports are then repeated for each vertex.
"""

from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from typing import TypeVar

from msgspec import structs

from hlsl.check.expressions import dispatch as expressions
from hlsl.check.expressions.constants import evaluate
from hlsl.check.expressions.conversions import convert
from hlsl.check.interface.stage_io import Parameters, Place, Signature, add_ports
from hlsl.check.intrinsics.patches_and_streams import MAX_CONTROL_POINTS, stream_of
from hlsl.check.scope import Routine
from hlsl.check.tree import PatchConstants, Port, Storage
from hlsl.check.types import FLOAT, VOID, Array
from hlsl.check.unit import Context
from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError, error
from hlsl.options import Stage
from hlsl.reflection import Domain, Emission, OutputTopology, Partitioning, Tessellation
from hlsl.syntax import ast

STAGES = (Stage.HULL, Stage.DOMAIN, Stage.GEOMETRY)
MAX_EMITTED_VERTICES = 1024
MAX_GEOMETRY_INSTANCES = 32
MAX_STREAMS = 4
_PRIMITIVES = {"point": 1, "line": 2, "triangle": 3, "lineadj": 4, "triangleadj": 6}
_FACTORS = {Domain.ISOLINE: (2, 0), Domain.TRIANGLE: (3, 1), Domain.QUAD: (4, 2)}

_Choice = TypeVar("_Choice", bound=StrEnum)


@dataclass(slots=True)
class Ports:
    inputs: list[Port]
    outputs: list[Port]
    tessellation: Tessellation | None = None
    patch_constants: PatchConstants | None = None
    emission: Emission | None = None


def describe(cx: Context, routine: Routine, parameters: Parameters, stage: Stage) -> Ports:
    """`parameters` are those that are not uniform."""
    attributes = Attributes(cx, routine, stage)
    if stage is Stage.GEOMETRY:
        return _geometry(cx, routine, parameters, attributes)
    inputs, outputs = Signature(cx.unit, stage, False), Signature(cx.unit, stage, True)
    tessellation = _tessellation(attributes, stage)
    add_ports(cx, routine, parameters, inputs, outputs, per_vertex=stage is Stage.HULL)
    if stage is Stage.DOMAIN:
        return Ports(_for_each_vertex(inputs.finish()), outputs.finish(), tessellation)
    constants = _patch_constants(cx, routine, attributes, tessellation, outputs)
    control_point = [port for port in outputs.ports if port.parameter.per_vertex]
    return Ports(_for_each_vertex(inputs.finish()), control_point, tessellation, constants)


class Attributes:
    def __init__(self, cx: Context, routine: Routine, stage: Stage) -> None:
        self._cx, self._routine, self._stage = cx, routine, stage
        self._found = {node.name: (node, home) for node, home in routine.attributes}

    def __contains__(self, name: str) -> bool:
        return name in self._found

    def argument(self, name: str) -> tuple[Context, ast.Node]:
        if name not in self._found:
            problem = f"a {self._stage} shader needs a [{name}] attribute"
            raise self._cx.error(self._routine.node, problem)
        node, home = self._found[name]
        cx, arguments = home.on_behalf_of(self._cx), node.arguments or []
        if len(arguments) != 1:
            raise cx.error(node, f"[{name}] takes one argument")
        return cx, arguments[0]

    def count(self, name: str, most: int, least: int = 1) -> int:
        cx, node = self.argument(name)
        count = expressions.integer(cx, node, f"[{name}]")
        if not least <= count <= most:
            raise cx.error(node, f"[{name}] must lie between {least} and {most}")
        return count

    def text(self, name: str) -> str:
        cx, node = self.argument(name)
        if not (isinstance(node, ast.Literal) and node.text.startswith('"')):
            raise cx.error(node, f"[{name}] takes a string")
        return node.text.strip('"')

    def choice(self, name: str, choices: type[_Choice], required: bool) -> _Choice | None:
        if name not in self and not required:
            return None
        try:
            return choices(self.text(name).lower())
        except ValueError:
            cx, node = self.argument(name)
            raise cx.error(node, f"[{name}] is one of {', '.join(choices)}") from None

    def error(self, name: str, problem: str) -> CompileError:
        cx, node = self.argument(name)
        return cx.error(node, problem)

    @property
    def is_for_vulkan(self) -> bool:
        return self._cx.unit.options.spirv


def _tessellation(attributes: Attributes, stage: Stage) -> Tessellation:
    says_all = stage is Stage.HULL and not attributes.is_for_vulkan
    domain = attributes.choice("domain", Domain, not attributes.is_for_vulkan)
    partitioning = attributes.choice("partitioning", Partitioning, says_all)
    topology = attributes.choice("outputtopology", OutputTopology, says_all)
    is_line, is_isoline = topology is OutputTopology.LINE, domain is Domain.ISOLINE
    if says_all and topology is not OutputTopology.POINT and is_line != is_isoline:
        raise attributes.error("outputtopology", f"the domain '{domain}' cannot make '{topology}'")
    found = Tessellation(domain, partitioning, topology)
    if stage is Stage.DOMAIN:
        return found
    if "maxtessfactor" in attributes:
        cx, node = attributes.argument("maxtessfactor")
        (limit,) = evaluate(convert(cx, expressions.value(cx, node), FLOAT)) or (0,)
        if not 1 <= limit <= found.max_factor:
            raise cx.error(node, "[maxtessfactor] is a constant from 1 to 64")
        found = structs.replace(found, max_factor=float(limit))
    count = attributes.count("outputcontrolpoints", MAX_CONTROL_POINTS)
    return structs.replace(found, control_points=count)


def _for_each_vertex(ports: Iterable[Port]) -> list[Port]:
    repeated = []
    for port in ports:
        row, array = port.parameter, port.variable and port.variable.type
        if not (row.per_vertex and isinstance(array, Array)):
            repeated.append(port)
            continue
        whole, dot, member = row.name.partition(".")
        for vertex in range(array.count or 0):
            own = structs.replace(row, name=f"{whole}[{vertex}]{dot}{member}", vertex=vertex)
            slots = tuple(slot + vertex * array.element.size for slot in port.slots)
            repeated.append(Port(own, port.variable, slots))
    return sorted(repeated, key=lambda port: port.parameter.vertex)


def _patch_constants(
    cx: Context,
    entry: Routine,
    attributes: Attributes,
    tessellation: Tessellation,
    outputs: Signature,
) -> PatchConstants:
    routine = _patch_function(cx, entry, attributes)
    cx.uses[routine] = routine.function.span
    cx = routine.context.on_behalf_of(cx)
    inputs, made = (Signature(cx.unit, Stage.HULL, False) for _ in range(2))
    others = []
    for variable, node in zip(routine.parameters, routine.node.parameters, strict=False):
        type_ = variable.type
        if not (isinstance(type_, Array) and type_.patch == "OutputPatch"):
            others.append((variable, node))
        elif type_.count != tessellation.control_points:
            raise cx.error(node, f"the hull shader makes {tessellation.control_points} points")
        elif variable.storage is not Storage.IN and type_.element != entry.function.result:
            raise cx.error(node, "a patch can be changed only as the type that the shader returns")
        else:
            made.add(type_.element, replace(Place.of(cx, node, variable), per_vertex=True))
    add_ports(cx, routine, others, inputs, outputs)
    constants = [port for port in outputs.finish() if not port.parameter.per_vertex]
    if tessellation.domain and not attributes.is_for_vulkan:
        wanted = zip(
            ("SV_TessFactor", "SV_InsideTessFactor"), _FACTORS[tessellation.domain], strict=True
        )
        for name, count in wanted:
            if sum(p.parameter.semantic == name.upper() for p in constants) != count:
                problem = f"the domain '{tessellation.domain}' needs {count} of {name}"
                raise error(routine.function.span, problem)
    return PatchConstants(
        routine.function, _for_each_vertex(inputs.finish()), constants, _for_each_vertex(made.ports)
    )


def _patch_function(cx: Context, entry: Routine, attributes: Attributes) -> Routine:
    """Of overloads, DXC takes the last that gives factors, and FXC the last that is defined."""
    name = attributes.text("patchconstantfunc")
    named = [r for r in cx.unit.all_routines() if r.function.name == name and not r.owner]
    if cx.unit.is_fxc:
        named = [routine for routine in named if routine.node.body is not None]
    elif len(named) > 1:
        named = [routine for routine in named if _gives_factors(cx, routine)]
    if not named or named[-1] is entry or named[-1].node.body is None:
        raise attributes.error("patchconstantfunc", f"no other function '{name}' is defined")
    return named[-1]


def _gives_factors(cx: Context, routine: Routine) -> bool:
    cx, outputs = routine.context.on_behalf_of(cx), Signature(cx.unit, Stage.HULL, True)
    pairs = zip(routine.parameters, routine.node.parameters, strict=False)
    written = [pair for pair in pairs if pair[0].storage is Storage.OUT]
    try:
        add_ports(cx, routine, written, outputs, outputs)
    except CompileError:
        return False
    return any(port.parameter.semantic == "SV_TESSFACTOR" for port in outputs.ports)


def _geometry(
    cx: Context, routine: Routine, parameters: Parameters, attributes: Attributes
) -> Ports:
    inputs, outputs = (Signature(cx.unit, Stage.GEOMETRY, side) for side in (False, True))
    takes, streams = 0, list[int]()
    if routine.function.result is not VOID:
        raise cx.error(routine.node, "a geometry shader returns void")
    for variable, node in parameters:
        place, type_ = Place.of(cx, node, variable), variable.type
        kind = min(node.specifier.modifiers & _PRIMITIVES.keys(), default=None)
        if stream := stream_of(type_):
            if variable.storage is not Storage.INOUT and not cx.unit.is_lenient:
                raise cx.error(node, "a stream must be 'inout'")
            outputs.add(stream[1], replace(place, name="", stream=len(streams)))
            streams.append(stream[0])
        elif variable.storage is not Storage.IN:
            raise cx.error(node, "a geometry shader's only outputs are its streams")
        elif isinstance(type_, Array) and (kind or type_.patch):
            if kind and type_.count != _PRIMITIVES[kind]:
                raise cx.error(node, f"a '{kind}' has {_PRIMITIVES[kind]} vertices")
            if takes not in (0, type_.count):
                raise cx.error(node, "a geometry shader takes one kind of primitive")
            takes = type_.count or 0
            inputs.add(type_.element, replace(place, per_vertex=True))
        else:
            inputs.add(type_, place)
    if not takes:
        raise cx.error(routine.node, "a geometry shader needs an input such as 'triangle V v[3]'")
    if len(streams) > MAX_STREAMS or (streams[1:] and set(streams) != {1}):
        raise cx.error(routine.node, f"there is one stream, or up to {MAX_STREAMS} of points")
    emission = Emission(
        takes,
        max(streams, default=1),
        attributes.count("maxvertexcount", MAX_EMITTED_VERTICES, least=0),
        attributes.count("instance", MAX_GEOMETRY_INSTANCES) if "instance" in attributes else 1,
    )
    return Ports(_for_each_vertex(inputs.finish()), outputs.finish(), emission=emission)
