"""The state that a command buffer binds: pipelines, dynamic state, and vertex and index buffers."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import TypeVar

from msgspec.structs import replace

from engine.capture import commands
from engine.capture.bound import MAX_VERTEX_BUFFERS, MAX_VIEWPORTS
from engine.capture.commands import Command
from engine.capture.resources import BufferView
from engine.importers.apis.builder import Commands, Unsupported
from engine.importers.apis.call_stream import Fields
from engine.importers.apis.direct3d import float4
from engine.importers.apis.vulkan import values
from engine.importers.apis.vulkan.bound_descriptors import STAGES, BoundDescriptors
from engine.importers.apis.vulkan.fixed_function import TOPOLOGIES, flatten
from engine.importers.apis.vulkan.pipelines import Description, Pipelines

_Area = TypeVar("_Area", commands.Viewport, commands.Rect)
# Dynamic state that has a command of its own, and so never makes a variant of the pipeline.
_APART = {
    "pViewports",
    "pScissors",
    "blendConstants",
    "reference",
    "minDepthBounds",
    "maxDepthBounds",
}


class BoundState:
    def __init__(self, pipelines: Pipelines, descriptors: BoundDescriptors) -> None:
        self._pipelines = pipelines
        self._descriptors = descriptors
        self._bound: dict[str, tuple[int, Description]] = {}  # By bind point.
        self._objects: dict[str, dict[str, int]] = {point: {} for point in STAGES}  # By stage.
        self._dynamic: Fields = {}
        self._fixed: dict[int, list[Command]] = {}  # What binding each pipeline also sets.
        self._last: dict[type, Command] = {}
        self._marked: set[str] = set()  # Bind points.
        self._variant = 0
        self._variant_is_stale = False
        self._last_variants: dict[int, tuple[Fields, int]] = {}  # With their dynamic state.
        self._vertex_buffers: dict[int, BufferView] = {}
        self._viewports: dict[int, commands.Viewport] = {}
        self._scissors: dict[int, commands.Rect] = {}

    def bind_pipeline(self, call: Fields) -> Iterator[Command]:
        point, number = call["pipelineBindPoint"], call["pipeline"]
        if point in STAGES:
            self._bound.pop(point, None)
            self._objects[point].clear()
            yield from self._bind(point, number)

    def bind_shaders(self, call: Fields) -> None:
        """Shader objects stand for a pipeline, which is made when some work needs it."""
        for stage, shader in zip_longest(call["pStages"], call["pShaders"], fillvalue=0):
            point = "COMPUTE" if stage == "COMPUTE" else "GRAPHICS"
            self._bound.pop(point, None)
            self._objects[point][str(stage)] = shader

    def _bind(self, point: str, number: int) -> Iterator[Command]:
        description = self._pipelines.use(number)
        self._bound[point] = number, description
        yield commands.SetPipeline(number)
        if point == "GRAPHICS":
            self._variant, self._variant_is_stale = number, True
            if number not in self._fixed:
                self._fixed[number] = list(self._direct(description.state, description.state))
            yield from self._changed(self._fixed[number])
            yield from self._restride()

    def set_state(self, call: Fields) -> Iterator[Command]:
        changes = flatten(call)
        self._dynamic |= changes
        self._variant_is_stale = True
        yield from self._changed(self._direct(changes, self._dynamic))
        if "pVertexAttributeDescriptions" in changes:
            yield from self._restride()

    def _changed(self, wanted: Commands) -> Iterator[Command]:
        for command in wanted:
            if self._last.get(type(command)) != command:
                self._last[type(command)] = command
                yield command

    def _direct(self, changes: Fields, state: Fields) -> Iterator[Command]:
        if "topology" in changes and changes["topology"] != "PATCH_LIST":
            yield commands.SetTopology(TOPOLOGIES[changes["topology"]])
        if viewports := changes.get("pViewports"):
            first = changes.get("firstViewport", 0)
            self._viewports.update(enumerate(map(values.viewport, viewports), first))
            yield commands.SetViewports(_in_order(self._viewports, commands.Viewport(0, 0, 0, 0)))
        if scissors := changes.get("pScissors"):
            first = changes.get("firstScissor", 0)
            self._scissors.update(enumerate(map(values.rect, scissors), first))
            yield commands.SetScissors(_in_order(self._scissors, commands.Rect(0, 0, 0, 0)))
        if "blendConstants" in changes:
            yield commands.SetBlendFactor(float4(changes["blendConstants"]))
        if "minDepthBounds" in changes:
            yield commands.SetDepthBounds(changes["minDepthBounds"], changes["maxDepthBounds"])
        if "reference.front" in changes or "reference.back" in changes:
            front, back = (state.get(f"reference.{face}", 0) & 0xFF for face in ("front", "back"))
            yield commands.SetStencilReference(front, back)

    def _stride(self, binding: int) -> int:
        if "GRAPHICS" not in self._bound:
            return 0
        _, description = self._bound["GRAPHICS"]
        state = self._dynamic if description.is_dynamic("stride") else description.state
        stride: int = state.get(f"stride.{binding}", 0)
        return stride

    def _restride(self) -> Iterator[Command]:
        """A stride is part of the pipeline in Vulkan, and of the view in Direct3D."""
        for binding, view in self._vertex_buffers.items():
            if view.stride != (stride := self._stride(binding)):
                self._vertex_buffers[binding] = replace(view, stride=stride)
                yield commands.SetVertexBuffers(binding, (self._vertex_buffers[binding],))

    def bind_vertex_buffers(self, call: Fields) -> Commands:
        first, sizes = call["firstBinding"], dict(enumerate(call.get("pSizes", ())))
        if first + len(call["pBuffers"]) > MAX_VERTEX_BUFFERS:
            raise Unsupported(f"uses over {MAX_VERTEX_BUFFERS} vertex buffers")
        for binding, stride in enumerate(call.get("pStrides", ()), first):
            self._dynamic[f"stride.{binding}"] = stride
        views = tuple(
            BufferView(buffer, offset, _size(sizes.get(index)), stride=self._stride(first + index))
            for index, (buffer, offset) in enumerate(
                zip(call["pBuffers"], call["pOffsets"], strict=True)
            )
        )
        self._vertex_buffers.update(enumerate(views, first))
        return [commands.SetVertexBuffers(first, views)]

    def bind_index_buffer(self, call: Fields) -> Commands:
        format, size = values.INDEX_FORMATS[call["indexType"]], _size(call.get("size"))
        view = BufferView(call["buffer"], call["offset"], size, format=format)
        return [commands.SetIndexBuffer(view)]

    def before_draw(self) -> list[Command]:
        needed = self._before_work("GRAPHICS")
        number, description = self._bound["GRAPHICS"]
        if self._variant_is_stale and (description.of_objects or description.dynamic - _APART):
            dynamic, variant = self._last_variants.get(number, (None, 0))
            if dynamic != self._dynamic:
                variant = self._pipelines.variant(number, description.with_dynamic(self._dynamic))
                self._last_variants[number] = dict(self._dynamic), variant
            if variant != self._variant:
                needed.append(commands.SetPipeline(variant))
            self._variant = variant
        if self._variant_is_stale and description.shaders.get("TESSELLATION_CONTROL"):
            # The topology and the size of a patch may each be dynamic, or the pipeline's.
            size = description.with_dynamic(self._dynamic).get("patchControlPoints", 0)
            needed += self._changed([commands.SetTopology(TOPOLOGIES["PATCH_LIST"], size)])
        self._variant_is_stale = False
        return needed + self._marking("GRAPHICS", self._variant)

    def before_dispatch(self, point: str = "COMPUTE") -> list[Command]:
        return self._before_work(point) + self._marking(point, self._bound[point][0])

    def _marking(self, point: str, pipeline: int) -> list[Command]:
        """Work whose descriptors are not all known gets a variant that says so."""
        slots, descriptors = self._bound[point][1].slots, self._descriptors
        marks = descriptors.lacking(point, slots), descriptors.absent(point, slots)
        if any(marks):
            self._marked.add(point)
            return [commands.SetPipeline(self._pipelines.marked(pipeline, *marks))]
        if point in self._marked:
            self._marked.remove(point)
            return [commands.SetPipeline(pipeline)]
        return []

    def _before_work(self, point: str) -> list[Command]:
        needed: list[Command] = []
        if point not in self._bound:
            shaders = frozenset(filter(None, self._objects[point].values()))
            if not shaders:
                raise Unsupported("has no pipeline that could be read from the capture")
            needed += self._bind(point, self._pipelines.of_objects(shaders))
        return needed + self._descriptors.before_work(point, self._bound[point][1].counters)


def _in_order(areas: dict[int, _Area], empty: _Area) -> tuple[_Area, ...]:
    return tuple(areas.get(index, empty) for index in range(min(max(areas) + 1, MAX_VIEWPORTS)))


def _size(size: int | None) -> int | None:
    return None if size == values.WHOLE_SIZE else size
