"""Pipelines. Dynamic state that Direct3D keeps in a pipeline makes a variant of it."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from engine.capture.pipelines import ComputePipeline, Pipeline, Slot
from engine.importers.renderdoc.builder import Builder, Objects, Unsupported
from engine.importers.renderdoc.recording import Node
from engine.importers.renderdoc.vulkan.fixed_function import (
    dynamic_fields,
    flatten,
    graphics_pipeline,
)
from engine.importers.renderdoc.vulkan.shaders import STAGES, Shaders


@dataclass
class Description:
    """A pipeline as it was created, with whatever libraries it was linked from."""

    stages: dict[str, Node] = field(default_factory=dict)
    state: Node = field(default_factory=dict)
    dynamic: set[str] = field(default_factory=set)  # The names of fields in `state`.
    shaders: dict[str, int] = field(default_factory=dict)  # Filled when it is first bound.
    counters: list[tuple[Slot, Slot]] = field(default_factory=list)

    def with_dynamic(self, values: Node) -> Node:
        """Its state, once a command buffer has set these values."""
        chosen = {k: v for k, v in values.items() if k.partition(".")[0] in self.dynamic}
        return self.state | chosen


class Pipelines:
    def __init__(self, builder: Builder, shaders: Shaders) -> None:
        self._builder = builder
        self._shaders = shaders
        self._descriptions: Objects[Description] = Objects("pipeline")
        self._variants: dict[tuple[int, Pipeline], int] = {}

    def create_compute(self, call: Node) -> None:
        self._descriptions[call["id"]] = Description({"COMPUTE": call["info"]["stage"]})

    def create_graphics(self, call: Node) -> None:
        info = call["info"]
        whole = Description({str(stage["stage"]): stage for stage in info["pStages"]})
        whole.state = flatten(info)
        for name in whole.state.get("pDynamicStates", ()):
            whole.dynamic.update(dynamic_fields(str(name)))
        for library in whole.state.get("pLibraries", ()):
            part = self._descriptions[library]
            whole.stages |= part.stages
            whole.state |= part.state
            whole.dynamic |= part.dynamic
        whole.state = {
            name: value
            for name, value in whole.state.items()
            if name.partition(".")[0] not in whole.dynamic
        }
        self._descriptions[call["id"]] = whole

    def use(self, number: int) -> Description:
        """Only the pipelines that the frame binds, and their shaders, are read."""
        description = self._descriptions[number]
        if number not in self._builder.pipelines:
            for name, stage in description.stages.items():
                if name in STAGES:
                    shader = description.shaders[name] = self._shaders.shader(stage)
                    description.counters += self._shaders.counters[shader]
            pipeline = self._builder.pipelines[number] = _translate(description, description.state)
            self._variants[number, pipeline] = number
        return description

    def variant(self, number: int, state: Node) -> int:
        pipeline = _translate(self._descriptions[number], state)
        if (number, pipeline) not in self._variants:
            variant = self._variants[number, pipeline] = self._builder.new_id()
            name = self._builder.names.get(number, f"Pipeline {number}")
            self._builder.pipelines[variant] = replace(pipeline, name=name)
        return self._variants[number, pipeline]


def _translate(description: Description, state: Node) -> Pipeline:
    shaders = description.shaders
    if "COMPUTE" in shaders:
        return ComputePipeline(shaders["COMPUTE"])
    if not description.stages:
        raise Unsupported("uses a pipeline that has no shaders")
    pipeline = graphics_pipeline(state, shaders.get("VERTEX", 0), shaders.get("FRAGMENT", 0))
    if other := next((name for name in description.stages if name not in STAGES), None):
        return replace(pipeline, unsupported=f"a {other.lower().replace('_', ' ')} shader")
    return pipeline
