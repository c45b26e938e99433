"""Builds a shader's function around its entry point, as `hlsl.abi` lays down."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from hlsl import abi, rays
from hlsl.check import tree
from hlsl.check.intrinsics import vulkan_builtins
from hlsl.check.tree import Storage
from hlsl.diagnostics import error
from hlsl.ir.builder import DEFAULT_LANES, Builder
from hlsl.ir.debug_info import DebugInfo, MaybeUnset, ThreadId
from hlsl.ir.nodes import Function, Value
from hlsl.ir.types import BOOL, U32
from hlsl.lower import intrinsics, methods
from hlsl.lower.calls import Lowerer, Passed
from hlsl.lower.context import Context, Input
from hlsl.lower.draw_bases import base_inputs, rebased
from hlsl.lower.hull import CONTROL_POINT_ID, Given, output_rows, run_hull
from hlsl.lower.intrinsics.pixels import hidden_inputs
from hlsl.lower.meshes import MeshGroup
from hlsl.lower.overrides import Assignment, Overrider, identity_inputs
from hlsl.lower.places import Place, Registers
from hlsl.lower.rays.stages import frame_bytes, run_called, run_raygen
from hlsl.lower.scalars import Leaves, convert, kinds_of, zeros
from hlsl.lower.streams import OFFSET_INPUT, Emitter, stream_numbers
from hlsl.lower.usage import Usage
from hlsl.options import GROUP_STAGES, MESH_STAGES, RAY_STAGES, Stage
from hlsl.reflection import Meshing, Reflection, Shape, by_row
from hlsl.span import NO_SPAN

DEFAULT_WAVE_SIZE = 32
MAX_BRANCH_NESTING = 256  # The passes over the IR recurse, within Python's usual limit.
_FEWEST_LANES = 4
_OWN_INPUTS = (vulkan_builtins.IS_HELPER, vulkan_builtins.DEVICE_INDEX, CONTROL_POINT_ID)
_WAVE_INPUTS = (vulkan_builtins.WAVE_INDEX, vulkan_builtins.WAVE_COUNT)
_PLAIN_BUFFERS = (Shape.CONSTANTS, Shape.RAW, Shape.STRUCTURED)


class Lowered(NamedTuple):
    function: Function
    reflection: Reflection
    debug_info: DebugInfo


def lower(
    program: tree.Program, *, marking: bool, assignments: Sequence[Assignment] = ()
) -> Lowered:
    """Raises CompileError for what only shows once calls are inlined, such as a shader's size.
    Without `marking` the code is the same, less the marks and the variable table."""
    try:
        shader = _Shader(program, marking, assignments)
        lowered = shader.build()
    except RecursionError:
        raise error(program.entry.span, "calls and expressions are nested too deeply") from None
    if shader.b.deepest > MAX_BRANCH_NESTING:
        problem = f"branches and loops are nested more than {MAX_BRANCH_NESTING} deep"
        raise error(program.entry.span, f"{problem}, with calls inlined")
    return lowered


def _speaks_of_waves(program: tree.Program, usage: Usage) -> bool:
    counts_waves = any(port.parameter.semantic in _WAVE_INPUTS for port in program.inputs)
    return bool(program.wave_size or counts_waves or usage.builtins & intrinsics.WAVE_WIDE)


def _lanes(program: tree.Program, usage: Usage) -> int:
    if program.stage in RAY_STAGES:
        return rays.LANES
    if _speaks_of_waves(program, usage):
        return program.wave_size or DEFAULT_WAVE_SIZE
    if program.stage not in GROUP_STAGES:
        return DEFAULT_LANES
    # Code that leaves out barriers within a wave then behaves as it does on a GPU.
    shares = any(variable.storage is Storage.GROUPSHARED for variable in program.globals)
    fitting = 1 << (math.prod(program.group_size) - 1).bit_length()
    return max(_FEWEST_LANES, min(DEFAULT_WAVE_SIZE if shares else DEFAULT_LANES, fitting))


class _Shader:
    def __init__(
        self, program: tree.Program, marking: bool, assignments: Sequence[Assignment]
    ) -> None:
        self.program = program
        roots = [*(v.initializer for v in program.globals), *program.uniforms.values()]
        usage = Usage([*roots, *(each.expression for each in assignments)], *program.entries)
        rows = [port.parameter for port in program.all_inputs]
        if program.patch_constants:  # Its two functions mostly take the same patch.
            rows = list(dict.fromkeys(rows))
        rows += [OFFSET_INPUT] if program.emission else []
        declared = tuple(row for row in rows if row.semantic not in _OWN_INPUTS)
        self.reflection = Reflection(
            program.stage,
            (),
            declared
            + hidden_inputs(program.stage, declared, usage.builtins)
            + base_inputs(program.unit.options, program.stage, declared)
            + identity_inputs(program.stage, assignments),
            output_rows(program),
            _lanes(program, usage),
            program.group_size,
            program.early_depth,
            sees_wave=_speaks_of_waves(program, usage),
            tessellation=program.tessellation,
            emission=program.emission,
            meshing=program.mesh.meshing if program.mesh else None,
        )
        self.b = b = Builder(program.entry.name, abi.shader_signature(self.reflection))
        b.span = program.entry.span
        lanes = self.reflection.lanes
        self.context = Context(b, program, b.parameters[:2], lanes, marking)
        self._shared: Mapping[tree.Variable, Place] = {}  # The parameters that are the group's.
        self.lowerer = Lowerer(self.context, usage)
        self.lowerer.overrider = Overrider(self.context, assignments) if assignments else None

    def build(self) -> Lowered:
        context, footprint = self.context, self.context.footprint
        self._open_bindings()
        stages: dict[Stage, Callable[[Sequence[Value]], Leaves]] = {
            Stage.HULL: self._hull,
            Stage.GEOMETRY: self._geometry,
            Stage.PIXEL: self._pixel,
            Stage.COMPUTE: self._compute,
            **dict.fromkeys(MESH_STAGES, self._mesh),
            **dict.fromkeys(RAY_STAGES, partial(run_called, self.lowerer)),
            Stage.RAYGEN: partial(run_raygen, self.lowerer),
        }
        results = stages.get(self.program.stage, self._graphics)(self.b.parameters[2:])
        function = self.b.finish(
            *results, lanes=context.lanes, waves=context.waves, loop_limit=abi.LOOP_LIMIT
        )
        bindings = self.program.bindings.items()
        reflection = replace(
            self.reflection,
            bindings=tuple(replace(b, written=v in footprint.written) for v, b in bindings),
            discards=context.discards,
            writes_memory=bool(footprint.written),
            sees_wave=self.reflection.sees_wave or self.b.loops > 1,
            disjoint_axes=footprint.disjoint_axes,
            pointees=self.program.pointees,
            meshing=Meshing(context.payload) if context.payload else self.reflection.meshing,
        )
        if self.program.stage in RAY_STAGES:
            uavs = tuple(b for v, b in bindings if v in footprint.accessed)
            reflection = replace(reflection, reads_uavs=uavs, frame_bytes=frame_bytes(function))
        return Lowered(function, reflection, self.lowerer.variables.debug_info)

    def _open_bindings(self) -> None:
        """Reads the descriptors up front, where every branch and loop can share them."""
        for variable, binding in self.program.bindings.items():
            if binding.count == 1:
                handle = self.context.handle(variable)
                if binding.shape in _PLAIN_BUFFERS:
                    self.context.view(handle)
                else:
                    self.context.variant(handle)

    def _pixel(self, arguments: Sequence[Value]) -> Leaves:
        live, *inputs = arguments
        fixed = not self.lowerer.usage.builtins & {"discard", "clip"}
        self.context.live = self.b.variable(BOOL, live, fixed=fixed)
        outputs = self._graphics(inputs)
        return [self.context.is_live(), *outputs]

    def _graphics(self, arguments: Sequence[Value]) -> Leaves:
        remaining, rows = iter(arguments), []
        for row in self.reflection.inputs:
            rows.append([next(remaining) for _ in range(row.components)])
            self.context.inputs.update({Input(row, i): x for i, x in enumerate(rows[-1])})
        options, stage = self.context.options, self.program.stage
        return self._run(rebased(options, stage, self.reflection.inputs, rows))

    def _geometry(self, arguments: Sequence[Value]) -> Leaves:
        [offset] = by_row(self.reflection.inputs, arguments)[OFFSET_INPUT]
        self.context.emitter = Emitter(self.program, offset)
        return self._graphics(arguments)

    def _hull(self, arguments: Sequence[Value]) -> Leaves:
        given = by_row(self.reflection.inputs, arguments)
        given |= {
            port.parameter: own
            for port in self.program.all_inputs
            if (own := self._own_input(port.parameter.semantic))
        }
        return run_hull(self.lowerer, given, self._call)

    def _mesh(self, arguments: Sequence[Value]) -> Leaves:
        launch = abi.Launch(*arguments)
        group = MeshGroup(self.context, launch)
        self._shared = group.places
        self._compute(launch[:6], {abi.DRAW_INDEX: [launch.draw_index], "SV_VIEWID": [launch.view]})
        group.finish()
        return []

    def _compute(
        self, arguments: Sequence[Value], of_draw: Mapping[str, Leaves] | None = None
    ) -> Leaves:
        b, context, size = self.b, self.context, self.program.group_size
        group, group_count = arguments[:3], arguments[3:]
        threads = math.prod(size)
        context.waves = -(-threads // context.lanes)
        number = b.lane() + b.wave() * context.lanes if context.waves > 1 else b.lane()
        local = self._position_in_group(number)
        context.footprint.thread_id = [group[i] * size[i] + local[i] for i in range(3)]
        index = (local[2] * size[1] + local[1]) * size[0] + local[0]
        system_values = {
            "SV_DISPATCHTHREADID": context.footprint.thread_id,
            "SV_GROUPID": group,
            "SV_GROUPTHREADID": local,
            "SV_GROUPINDEX": [index if self._has_square_quads else number],
            abi.GROUP_COUNT: group_count,
            vulkan_builtins.WAVE_INDEX: [b.wave() if context.waves > 1 else b.constant(U32, 0)],
            vulkan_builtins.WAVE_COUNT: [b.constant(U32, context.waves)],
            **(of_draw or {}),
        }
        with b.if_(number < threads) if threads % context.lanes else nullcontext():
            context.mark(ThreadId(), *context.footprint.thread_id)
            return self._run([system_values[row.semantic] for row in self.reflection.inputs])

    @property
    def _has_square_quads(self) -> bool:
        """Where quads matter, a group with even sides is tiled with them. Vulkan does that only
        for derivatives: its quad operations alone leave the threads in order."""
        width, height, _ = self.program.group_size
        uses_quads = self.lowerer.usage.builtins & (intrinsics.QUAD_WIDE | methods.QUAD_WIDE)
        if self.program.unit.options.spirv:
            uses_quads = {name for name in uses_quads if not name.startswith("Quad")}
        return bool(uses_quads) and width % 2 == height % 2 == 0

    def _position_in_group(self, number: Value) -> Leaves:
        b, size = self.b, self.program.group_size
        if self._has_square_quads:
            quad, across = number >> 2, size[0] // 2
            x, row = quad % across * 2 + (number & 1), quad // across * 2 + (number >> 1 & 1)
        else:
            x, row = number % size[0] if size[1] * size[2] > 1 else number, number // size[0]
        position = [x, row % size[1], row // size[1]]
        return [p if n > 1 else b.constant(U32, 0) for p, n in zip(position, size, strict=True)]

    def _run(self, rows: Sequence[Sequence[Value]]) -> Leaves:
        """Inlines the entry point, given each input row, and returns its outputs' components."""
        program, given = self.program, iter(rows)
        rows = [self._own_input(port.parameter.semantic) or next(given) for port in program.inputs]
        returned = [port for port in program.outputs if port.parameter.stream is None]
        returned = [] if program.mesh else returned
        return self._call(program.entry, list(zip(program.inputs, rows, strict=True)), returned)

    def _call(self, function: tree.Function, rows: Given, returned: Sequence[tree.Port]) -> Leaves:
        program, lowerer = self.program, self.lowerer
        lowerer.enter(function, NO_SPAN)
        linked = {port.variable for port, _ in rows}
        for static in filter(linked.__contains__, program.globals):
            lowerer.variables.define(static, self._argument(static, rows).values)
        lowerer.define_globals(static for static in program.globals if static not in linked)
        arguments = [self._argument(parameter, rows) for parameter in function.parameters]
        result = lowerer.inline(function, arguments)
        outputs = []
        for port in returned:
            place = lowerer.variables.place(port.variable) if port.variable else result
            type_ = port.variable.type if port.variable else function.result
            leaves, own = place.read(self.context, kinds_of(type_)), place.pick(port.slots)
            if type(own) is Registers and own.doubtful(self.context):
                slots = tuple(own.variables)
                self.context.mark(MaybeUnset(port.parameter.label, slots, is_output=True))
            outputs += [
                leaves[slot].to(abi.port_type(port.parameter.scalar)) for slot in port.slots
            ]
        return outputs

    def _own_input(self, semantic: str) -> Leaves | None:
        if semantic == vulkan_builtins.IS_HELPER:
            return [~self.context.is_live()]
        return [self.b.constant(U32, 0)] if semantic == vulkan_builtins.DEVICE_INDEX else None

    def _argument(self, parameter: tree.Variable, rows: Given) -> Passed:
        if parameter in self.program.uniforms:
            return Passed(values=self.lowerer.evaluate(self.program.uniforms[parameter]))
        if (stream := stream_numbers(self.program.entry).get(parameter)) is not None:
            return Passed(values=[self.b.constant(U32, stream)])
        if parameter in self._shared:
            return Passed(self._shared[parameter])
        if parameter.storage is Storage.OUT:
            return Passed()
        self.lowerer.variables.check_size(parameter)
        kinds = kinds_of(parameter.type)
        leaves = zeros(self.b, kinds)
        for port, row in rows:
            if port.variable is parameter:
                for slot, component in zip(port.slots, row, strict=False):
                    leaves[slot] = convert(component, kinds[slot])
        return Passed(values=leaves)
