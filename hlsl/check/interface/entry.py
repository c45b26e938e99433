"""The entry point: its stage, its attributes and its interface."""

import re
from dataclasses import field, replace
from math import prod

from hlsl.abi import TEXEL_INPUT
from hlsl.check.declarations import annotations, typenames, uniforms
from hlsl.check.expressions import access
from hlsl.check.expressions import dispatch as expressions
from hlsl.check.interface import mesh_stages, primitive_stages, ray_stages
from hlsl.check.interface.stage_io import Parameters, Place, Signature, add_ports
from hlsl.check.scope import Overloads, Routine, Uses
from hlsl.check.tree import Expression, MeshParameters, PatchConstants, Port, Storage, Variable
from hlsl.check.types import Opaque, Resource, innermost
from hlsl.check.unit import EVERYTHING, Context, Unit
from hlsl.classes import dataclass
from hlsl.diagnostics import error
from hlsl.options import GROUP_STAGES, MESH_STAGES, RAY_STAGES, STAGES_BY_PREFIX, Stage
from hlsl.reflection import Emission, Interpolation, Parameter, Scalar, Tessellation
from hlsl.span import NO_SPAN, Span
from hlsl.syntax import ast

_GROUP_LIMITS = (1024, 1024, 64)
MAX_GROUP_THREADS = 1024
MAX_MESH_THREADS = 128  # In Direct3D.


@dataclass(slots=True)
class Interface:
    routine: Routine
    stage: Stage
    uses: Uses
    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    uniforms: dict[Variable, Expression] = field(default_factory=dict)
    group_size: tuple[int, int, int] = (1, 1, 1)
    wave_size: int | None = None
    early_depth: bool = False
    tessellation: Tessellation | None = None
    patch_constants: PatchConstants | None = None
    emission: Emission | None = None
    mesh: MeshParameters | None = None


def stage_of(profile: str) -> Stage | None:
    """None for a library, whose exports each say their own."""
    match = re.fullmatch(r"([a-z]+)_\d_[\dx](_level_\d_\d)?", profile)
    kind = match[1] if match else ""
    if kind == "lib":
        return None
    if kind not in STAGES_BY_PREFIX:
        raise error(
            NO_SPAN, f"unknown profile '{profile}': use one such as vs_6_0, ps_5_0 or cs_6_6"
        )
    return STAGES_BY_PREFIX[kind]


def stage_of_entry(unit: Unit, routine: Routine) -> Stage:
    stage = stage_of(unit.options.profile) or ray_stages.exported_stage(routine)
    if stage is None:
        problem = f"'{routine.function.name}' is not a shader: give it a [shader] attribute"
        raise error(routine.function.span, problem)
    return stage


def find_entry(unit: Unit) -> Routine:
    name = unit.options.entry
    symbol = unit.scope.find(name, EVERYTHING)
    candidates = symbol.candidates if isinstance(symbol, Overloads) else []
    routines = [candidate for candidate in candidates if isinstance(candidate, Routine)]
    routines = routines or [
        r for r in unit.all_routines() if r.function.name == name and not r.owner
    ]
    if not routines and stage_of(unit.options.profile) is None:  # An export drops its namespace.
        exports = (r for r in unit.all_routines() if r.function.name.endswith(f"::{name}"))
        routines = list(filter(ray_stages.exported_stage, exports))
    defined = [routine for routine in routines if routine.node.body is not None]
    if not routines:
        raise error(Span(unit.transcript.main, 1, 1), f"there is no entry point named '{name}'")
    if len(defined) > 1 and not unit.is_fxc:
        raise error(defined[1].function.span, f"the entry point '{name}' is overloaded")
    return (defined or routines)[-1]


def describe(unit: Unit, routine: Routine, stage: Stage) -> Interface:
    interface = Interface(routine, stage, {routine: routine.function.span})
    cx = replace(routine.context, unit=unit, uses=interface.uses)
    for attribute, home in routine.attributes:
        _read_attribute(home.on_behalf_of(cx), interface, stage, attribute)
    if stage in GROUP_STAGES and all(a.name != "numthreads" for a, _ in routine.attributes):
        raise cx.error(routine.node, f"{stage} shaders need a [numthreads] attribute")
    node = routine.node
    if sum(isinstance(note, ast.Name) for note in node.annotations) > 1 and not cx.unit.is_lenient:
        raise cx.error(node, "an entry point's result can have only one semantic")
    if stage in RAY_STAGES:
        ray_stages.check_parameters(cx, routine, stage)
        return interface
    supplied: Parameters = []
    linked: Parameters = []
    for variable, parameter in zip(routine.parameters, node.parameters, strict=False):
        inner = innermost(variable.type)
        if isinstance(inner, Opaque):
            raise cx.unsupported(parameter, inner.feature, inner)
        is_uniform = "uniform" in parameter.specifier.modifiers or isinstance(inner, Resource)
        is_supplied = is_uniform and variable.storage is Storage.IN and cx.unit.is_lenient
        (supplied if is_supplied else linked).append((variable, parameter))
    if stage in primitive_stages.STAGES:
        ports = primitive_stages.describe(cx, routine, linked, stage)
        interface.inputs, interface.outputs = ports.inputs, ports.outputs
        interface.tessellation, interface.emission = ports.tessellation, ports.emission
        interface.patch_constants = ports.patch_constants
    elif stage in MESH_STAGES:
        found = mesh_stages.describe(cx, routine, linked, stage)
        interface.inputs, interface.outputs, interface.mesh = found
    else:
        inputs, outputs = Signature(cx.unit, stage, False), Signature(cx.unit, stage, True)
        add_ports(cx, routine, linked, inputs, outputs)
        interface.inputs, interface.outputs = inputs.finish(), outputs.finish()
    interface.uniforms = _uniform_parameters(cx, supplied)
    return interface


def supply_builtins(
    unit: Unit, interface: Interface, stage: Stage, statics: list[Variable]
) -> None:
    """Adds an input for each of these statics that is a [[vk::ext_builtin_input]], or is the
    position of subpass loads."""
    inputs = Signature(unit, stage, False)
    for static in statics:
        if builtin := unit.builtin_inputs.get(static):
            place = Place(static, static.name, static.span, frozenset(), False, None)
            inputs.add(static.type, replace(place, builtin=builtin))
    interface.inputs += inputs.finish()
    if (position := unit.pixel_position) in statics:
        row = Parameter(position.name, TEXEL_INPUT, 0, Scalar.FLOAT, 4, Interpolation.FLAT)
        interface.inputs.append(Port(row, position, (0, 1, 2, 3)))


def _uniform_parameters(cx: Context, parameters: Parameters) -> dict[Variable, Expression]:
    """FXC gathers an entry point's uniform parameters in the buffer `$Params`."""
    symbols = {}
    for variable, node in parameters:
        declarator = replace(node.declarators[0], initializer=None)
        named = replace(typenames.specified(cx, node.specifier), type=variable.type)
        notes = annotations.read(cx, declarator.annotations, node.attributes)
        cx.unit.is_reusable = False
        buffer = uniforms.implicit_buffer(cx.unit, "$Params", variable.span)
        symbols[variable] = (
            uniforms.make_uniform(cx, named, declarator, notes, buffer),
            declarator.name,
        )
    if parameters:
        uniforms.seal(cx.unit, cx.unit.implicit["$Params"])
    return {v: access.whole(cx, expressions.named(cx, *found)) for v, found in symbols.items()}


def _read_attribute(cx: Context, interface: Interface, stage: Stage, node: ast.Attribute) -> None:
    arguments = node.arguments or []
    if node.name == "numthreads" and (stage in GROUP_STAGES or not cx.unit.is_lenient):
        sizes = [expressions.integer(cx, argument, "a thread count") for argument in arguments]
        if len(sizes) != 3:
            raise cx.error(node, "[numthreads] takes three counts")
        fits = all(0 < size <= limit for size, limit in zip(sizes, _GROUP_LIMITS, strict=True))
        is_small = stage in MESH_STAGES and not cx.unit.options.spirv
        most = MAX_MESH_THREADS if is_small else MAX_GROUP_THREADS
        if not fits or prod(sizes) > most:
            raise cx.error(node, f"a group has 1 to {most} threads, and at most 64 along z")
        interface.group_size = sizes[0], sizes[1], sizes[2]
    elif node.name == "wavesize":
        sizes = [expressions.integer(cx, argument, "a wave size") for argument in arguments]
        if not 1 <= len(sizes) <= 3 or not set(sizes) <= {4, 8, 16, 32, 64, 128}:
            raise cx.error(node, "a wave size is a power of two from 4 to 128")
        # With a range, the third is the preferred size. Without one, stay near our usual 32.
        interface.wave_size = min(max(32, sizes[0]), sizes[1]) if len(sizes) == 2 else sizes[-1]
    elif node.name == "earlydepthstencil":
        interface.early_depth = True
