"""An event's bound state, with each shader binding followed to its descriptors."""

from collections.abc import Callable, Hashable, Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from engine.capture import commands
from engine.capture.bound import BoundState, RootArgument, dispatches, dispatches_rays
from engine.capture.commands import Command
from engine.capture.pipelines import GraphicsPipeline, Pipeline, RootSignature, every_shader
from engine.capture.resources import BufferView, Sampler, TextureView
from engine.capture.structures import input_addresses
from engine.replay.binding.descriptors import Binder, Demand, counter_view
from engine.replay.binding.locators import Descriptors, descriptors_in
from engine.replay.events.descriptor_heaps import HeapRun
from engine.replay.events.timeline import SHADING, Action, destination_of
from engine.replay.job import Job
from engine.replay.memory.resources import View
from engine.replay.planning.indirect import argument_buffers
from engine.replay.planning.overrides import sampler_edits, with_sampler_edits, with_state
from engine.replay.planning.plan import Plan
from engine.replay.planning.possible_writes import stream_views
from engine.replay.planning.rays.builds import Building
from engine.replay.planning.rays.dispatches import Tracing, table_buffers
from engine.replay.planning.rebinding import rebound
from engine.replay.planning.transfers import source_of
from engine.replay.shaders.catalog import ShaderInfo
from hlsl.classes import dataclass
from hlsl.options import Stage
from hlsl.reflection import Binding, RegisterClass


@dataclass(frozen=True)
class BoundBinding:
    binding: Binding
    origin: str  # Such as "root parameter 2". Empty if the root signature leaves it out.
    length: int = 0  # Of `descriptors`.
    # Gives them, or to save copying a heap, at least those that are views of some resources.
    read: Callable[[frozenset[int] | None], Descriptors] = lambda resources: ()
    data: bytes | None = None  # Root or push constants, before overrides.
    is_set: bool = True  # Its root parameter or register is, even if to nothing.

    @cached_property
    def descriptors(self) -> Descriptors:
        """Samplers are after overrides. Empty if nothing is bound."""
        return self.read(None)


@dataclass(frozen=True)
class StageState:
    shader: ShaderInfo
    bindings: tuple[BoundBinding, ...]  # Empty if the shader cannot run.

    @property
    def stage(self) -> Stage:
        return self.shader.stage


@dataclass(frozen=True)
class EventState:
    """What a draw or dispatch sees, or for any other event the state after it."""

    event: int
    command: Command
    bound: BoundState
    compute: bool  # Which of the two bound pipelines the rest is about.
    pipeline_id: int
    pipeline: Pipeline | None  # After edits.
    root_signature: RootSignature | None
    root_arguments: tuple[RootArgument | None, ...]
    stages: tuple[StageState, ...]  # Of rays: the raygen shader, and then each of the entries.
    tracing: Tracing | None = None

    def binding(self, stage: Stage, name: str) -> BoundBinding | None:
        """A ray pipeline may have several shaders of the stage. The first that has it counts."""
        own = (bound for each in self.stages if each.stage is stage for bound in each.bindings)
        return next((bound for bound in own if bound.binding.name == name), None)

    def stage(self, stage: Stage) -> StageState | None:
        return next((each for each in self.stages if each.stage is stage), None)


class How(StrEnum):
    TARGET = "target"
    DEPTH = "depth"
    UAV = "uav"
    STREAM_OUTPUT = "stream output"
    CLEAR = "clear"
    COPY = "copy"  # As its destination.
    COPY_SOURCE = "copy source"
    READ = "read"  # By a shader, through a view that is not a constant buffer's.
    CONSTANTS = "constants"
    VERTICES = "vertices"
    INDICES = "indices"
    ARGUMENTS = "arguments"
    BUILD = "build"  # Of an acceleration structure, as its destination.
    BUILD_INPUT = "build input"
    SHADER_TABLE = "shader table"
    PREDICATE = "predicate"
    PRESENT = "present"
    SKIPPED = "skipped"  # It would have been written.


class Use(NamedTuple):
    event: int
    how: How
    resource: int
    view: View | None = None
    writes: bool = False
    stage: Stage | None = None
    name: str = ""  # The shader's, for the binding.
    is_possible: bool = False  # It is within reach of an array or a pointer, and may not happen.


def state_at(plan: Plan, action: Action, job: Job) -> EventState:
    capture, bound = plan.session.capture, action.state
    compute = dispatches(action.command)
    if not isinstance(action.command, SHADING):
        compute = bool(bound.compute_pipeline and not bound.graphics_pipeline)
    pipeline_id = bound.pipeline(compute)
    pipeline = capture.pipelines.get(pipeline_id)
    if isinstance(pipeline, GraphicsPipeline):
        pipeline = with_state(pipeline, plan.overrides.at(action.event))
    shaders = every_shader(pipeline) if pipeline else ()
    signature, arguments = bound.root(compute)
    signature = signature or (pipeline.root_signature if pipeline else 0)
    tracing = _tracing_of(plan, action, job)
    stages = _ray_stages(plan, tracing, action, job) or tuple(
        _stage(plan, plan.shaders.get(number, job), signature, action)
        for number in shaders
        if number in capture.shaders
    )
    root = capture.root_signatures.get(signature)
    return EventState(
        action.event,
        action.command,
        bound,
        compute,
        pipeline_id,
        pipeline,
        root,
        arguments,
        stages,
        tracing,
    )


def binding_key(plan: Plan, action: Action) -> Hashable:
    """Draws, or dispatches, with equal keys bind the same views to the same shaders and targets.
    Of their constants only the size counts."""
    state, compute = action.state, not action.draws
    signature, values = state.root(compute)
    return (
        state.pipeline(compute),
        signature,
        tuple(len(value) if isinstance(value, bytes) else value for value in values),
        len(state.push_constants),
        id(state.slots),
        state.heaps,
        action.descriptor_writes,
        id(state.targets),
        state.predicate,
        id(action.command) if dispatches_rays(action.command) else None,
        id(plan.overrides.at(action.event)),
    )


def _stage(plan: Plan, shader: ShaderInfo, signature: int, action: Action) -> StageState:
    binders = plan.session.descriptions.binders(shader, signature) if shader.reflection else []
    return StageState(shader, tuple(_follow(plan, binder, action) for binder in binders))


def _tracing_of(plan: Plan, action: Action, job: Job) -> Tracing | None:
    """If it dispatches rays, and can. Of an indirect call itself, the first that it makes."""
    tasks = plan.tasks(action.rank, action.rank + 1, job) if dispatches_rays(action.command) else ()
    works = [task.work for task in tasks if isinstance(task.work, Tracing)]
    works = [work for work in works if work.rank == action.rank]
    return min(works, key=lambda work: work.actions[0] is not action, default=None)


def _ray_stages(
    plan: Plan, tracing: Tracing | None, action: Action, job: Job
) -> tuple[StageState, ...]:
    """A shader comes once for each way that the shader tables bind it."""
    return tuple(
        StageState(plan.shaders.get(shader, job), tuple(_follow(plan, b, action) for b in binders))
        for shader, _, binders in ((tracing.raygen, *tracing.entries) if tracing else ())
    )


def _follow(plan: Plan, binder: Binder, action: Action) -> BoundBinding:
    binder, _ = rebound(binder, plan.overrides.at(action.event), plan.session.timeline)
    binding, (origin, find) = binder.binding, binder.locator
    supply = find(action)
    if isinstance(supply, bytes):
        return BoundBinding(binding, origin, data=supply)
    timeline = plan.session.timeline
    if isinstance(supply, HeapRun):
        length = len(timeline.heaps.slots(supply)[: binding.count])
    else:
        length = len(descriptors_in(supply, timeline)[: binding.count])

    def read(resources: frozenset[int] | None) -> Descriptors:
        if resources is not None and isinstance(supply, HeapRun):
            return timeline.heaps.views_of(replace(supply, length=length), resources)
        descriptors = descriptors_in(supply, timeline)[:length]
        if binding.register_class is not RegisterClass.SAMPLER:
            return descriptors
        edits = sampler_edits(plan.overrides.at(action.event), binding.name)
        return tuple(
            with_sampler_edits(each, edits) if isinstance(each, Sampler) else each
            for each in descriptors
        )

    return BoundBinding(binding, origin, length, read, is_set=supply is not None)


def uses_of(
    plan: Plan, action: Action, job: Job, sought: frozenset[int] | None = None
) -> Iterator[Use]:
    """An array uses every view in it that fits. Uses of resources that are not `sought` may be
    left out."""
    event, command = action.event, action.command
    if action.predicated_at is not None and action.state.predicate:
        yield Use(event, How.PREDICATE, action.state.predicate.value.resource)
    if isinstance(command, commands.Clear):
        yield Use(event, How.CLEAR, command.view.resource, command.view, writes=True)
    elif isinstance(command, commands.Copy):
        if (source := source_of(command)) is not None:
            yield Use(event, How.COPY_SOURCE, source)
        yield Use(event, How.COPY, destination_of(command), writes=True)
    elif isinstance(command, commands.ResolveQueries):
        yield Use(event, How.COPY, destination_of(command), writes=True)
    elif isinstance(command, commands.Present):
        yield Use(event, How.PRESENT, command.resource)
    elif isinstance(command, commands.Skipped):
        yield from (Use(event, How.SKIPPED, each, writes=True) for each in command.writes)
    elif isinstance(command, commands.ExecuteIndirect):
        yield from (Use(event, How.ARGUMENTS, each) for each in argument_buffers(command))
    elif isinstance(command, commands.StructureWork):
        yield from _structure_uses(plan, action, command, job)
    elif isinstance(command, SHADING):
        tables = table_buffers(command.tables) if isinstance(command, commands.DispatchRays) else ()
        yield from (Use(event, How.SHADER_TABLE, each) for each in tables)
        yield from shading_uses(state_at(plan, action, job), sought)


def _structure_uses(
    plan: Plan, action: Action, command: commands.StructureWork, job: Job
) -> Iterator[Use]:
    if isinstance(command, commands.CopyStructure):
        yield Use(action.event, How.COPY_SOURCE, command.source)
        yield Use(action.event, How.COPY, command.destination, writes=True)
        return
    inputs = [place.resource for place in input_addresses(command.inputs)]
    for task in plan.tasks(action.rank, action.rank + 1, job):
        if isinstance(task.work, Building) and task.work.actions[0] is action:
            inputs += sorted(task.work.reads & plan.session.capture.structures.keys())
    yield from (Use(action.event, How.BUILD_INPUT, each) for each in dict.fromkeys(inputs))
    yield Use(action.event, How.BUILD, command.destination, writes=True)


def shading_uses(state: EventState, sought: frozenset[int] | None) -> Iterator[Use]:
    if isinstance(state.pipeline, GraphicsPipeline):
        yield from _geometry_uses(state, state.pipeline)
    for stage in state.stages:
        for bound in stage.bindings:
            yield from binding_uses(state.event, stage.stage, bound, sought)
    if not state.compute:
        yield from _target_uses(state)


def _geometry_uses(state: EventState, pipeline: GraphicsPipeline) -> Iterator[Use]:
    slots = {element.slot for element in pipeline.inputs}
    for slot, view in enumerate(state.bound.vertex_buffers):
        if view and slot in slots:
            yield Use(state.event, How.VERTICES, view.resource, view)
    indices = state.bound.index_buffer
    if indices and isinstance(state.command, commands.Draw) and state.command.indexed:
        yield Use(state.event, How.INDICES, indices.resource, indices)
    for target in stream_views(state.bound) if pipeline.stream_output else ():
        yield Use(state.event, How.STREAM_OUTPUT, target.resource, target, writes=True)


def binding_uses(
    event: int, stage: Stage, bound: BoundBinding, sought: frozenset[int] | None = None
) -> Iterator[Use]:
    binding, demand = bound.binding, Demand.of(bound.binding)
    reading = How.CONSTANTS if binding.register_class is RegisterClass.CBV else How.READ
    for view in dict.fromkeys(bound.read(sought)):
        if isinstance(view, BufferView | TextureView) and demand.accepts(view):
            stores = demand.stores_through(view)
            how, writes = (How.UAV, binding.written) if stores else (reading, False)
            for each in filter(None, (view, counter_view(view) if stores else None)):
                yield Use(
                    event, how, each.resource, each, writes, stage, binding.name, binding.count != 1
                )


def _target_uses(state: EventState) -> Iterator[Use]:
    targets = state.bound.targets
    for view in filter(None, targets.colors):
        yield Use(state.event, How.TARGET, view.resource, view, writes=True)
    if view_of_depth := targets.depth:
        pipeline = state.pipeline if isinstance(state.pipeline, GraphicsPipeline) else None
        writes = pipeline is None or writes_depth_or_stencil(pipeline, view_of_depth)
        yield Use(state.event, How.DEPTH, view_of_depth.resource, view_of_depth, writes)


def writes_depth_or_stencil(pipeline: GraphicsPipeline, view: TextureView) -> bool:
    tests = pipeline.depth_stencil
    depth = tests.depth_test and tests.depth_write and not view.read_only_depth
    return depth or (tests.stencil_test and not view.read_only_stencil)
