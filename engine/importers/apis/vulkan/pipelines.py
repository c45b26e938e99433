"""Pipelines and shader objects. Dynamic state that Direct3D keeps in a pipeline makes a variant."""

from dataclasses import field

from msgspec.structs import astuple, replace

from engine.capture.pipelines import (
    IDENTIFIER_BYTES,
    ComputePipeline,
    Pipeline,
    RayPipeline,
    ShaderGroup,
    Slot,
    StreamOutput,
)
from engine.importers.apis.builder import Builder, Objects, Unsupported
from engine.importers.apis.call_stream import Fields
from engine.importers.apis.vulkan.fixed_function import dynamic_fields, flatten, graphics_pipeline
from engine.importers.apis.vulkan.shaders import STAGES, Shaders
from hlsl.classes import dataclass

MAX_GROUPS = 1 << 20

_GROUP_SHADERS = ("generalShader", "closestHitShader", "anyHitShader", "intersectionShader")
# The parts of a pipeline that each state belongs to. A library of other parts ignores it.
_LIBRARY_PARTS = {
    **dict.fromkeys(("pVertexInputState", "pInputAssemblyState"), 1),
    **dict.fromkeys(("pTessellationState", "pViewportState", "pRasterizationState"), 2),
    "pDepthStencilState": 4,
    "pMultisampleState": 4 | 8,
    "pColorBlendState": 8,
}
_UNUSED = 0xFFFFFFFF
_SKIP_TRIANGLES_AND_BOXES = 0x3000  # Four bits above where a ray's flags have them.


@dataclass
class Description:
    """A pipeline as it was created, with whatever libraries it was linked from."""

    stages: dict[str, Fields] = field(default_factory=dict)
    state: Fields = field(default_factory=dict)
    dynamic: set[str] = field(default_factory=set)  # The names of fields in `state`.
    shaders: dict[str, int] = field(default_factory=dict)  # Filled when it is first bound.
    counters: list[tuple[Slot, Slot]] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)  # Those that its shaders use.
    approximated: str = ""
    stream_output: StreamOutput | None = None
    of_objects: bool = False  # It stands for some shader objects, so all of its state is dynamic.
    # Of a ray tracing pipeline: the keys in `stages` of each group's shaders, and its handle.
    groups: list[list[str]] = field(default_factory=list)
    handles: dict[int, bytes] = field(default_factory=dict)
    libraries: dict[int, "Description"] = field(default_factory=dict)  # By their first group.

    def handle(self, group: int) -> bytes:
        """A group of a library has the same one wherever it is linked."""
        for first, library in self.libraries.items():
            if group not in self.handles and 0 <= group - first < len(library.groups):
                return library.handle(group - first)
        return self.handles.get(group, b"")

    def is_dynamic(self, name: str) -> bool:
        return self.of_objects or name.partition(".")[0] in self.dynamic

    def with_dynamic(self, values: Fields) -> Fields:
        """Its state, once a command buffer has set these values."""
        return self.state | {name: v for name, v in values.items() if self.is_dynamic(name)}


class Pipelines:
    def __init__(self, builder: Builder, shaders: Shaders) -> None:
        self._builder = builder
        self._shaders = shaders
        self._descriptions: Objects[Description] = Objects("pipeline")
        self._variants: dict[tuple[int, Pipeline], int] = {}
        self._objects: Objects[Fields] = Objects("shader object")
        self._linked: dict[frozenset[int], int] = {}

    def create_shader_object(self, call: Fields) -> None:
        """RenderDoc gives each shader a call of its own."""
        if call["info"]["codeType"] != "SPIRV":
            raise Unsupported("has a driver's binary in place of SPIR-V")
        self._objects[call["id"]] = call["info"] | {"VkShaderModuleCreateInfo": call["info"]}

    def of_objects(self, shaders: frozenset[int]) -> int:
        """The pipeline that stands for these shader objects."""
        if shaders not in self._linked:
            stages = {str(self._objects[n]["stage"]): self._objects[n] for n in sorted(shaders)}
            number = self._linked[shaders] = self._builder.new_id()
            self._descriptions[number] = Description(stages, of_objects=True)
            names = (self._builder.names.get(n, f"Shader {n}") for n in sorted(shaders))
            self._builder.names[number] = " + ".join(names)
        return self._linked[shaders]

    def create_compute(self, call: Fields) -> None:
        self._descriptions[call["id"]] = Description({"COMPUTE": call["info"]["stage"]})

    def create_graphics(self, call: Fields) -> None:
        info = call["info"]
        whole = Description({str(stage["stage"]): stage for stage in info["pStages"]})
        parts = info.get("VkGraphicsPipelineLibraryCreateInfoEXT", {}).get("libraryParts", ~0)
        whole.state = flatten(
            {n: v for n, v in info.items() if n not in _LIBRARY_PARTS or _LIBRARY_PARTS[n] & parts}
        )
        for name in whole.state.get("pDynamicStates", ()):
            whole.dynamic.update(dynamic_fields(str(name)))
        for library in whole.state.get("pLibraries", ()):
            part = self._descriptions[library]
            whole.stages |= part.stages
            whole.state |= part.state
            whole.dynamic |= part.dynamic
        whole.state = {name: v for name, v in whole.state.items() if not whole.is_dynamic(name)}
        self._descriptions[call["id"]] = whole

    def create_ray_tracing(self, call: Fields) -> None:
        """The groups of its libraries follow its own."""
        info, number = call["info"], call["id"]
        whole = Description({f"{number}.{n}": stage for n, stage in enumerate(info["pStages"])})
        whole.groups = [
            [f"{number}.{group[role]}" for role in _GROUP_SHADERS if group[role] != _UNUSED]
            for group in info["pGroups"]
        ]
        flags = info.get("VkPipelineCreateFlags2CreateInfo", info)["flags"]
        whole.state = {"maxRecursion": info["maxPipelineRayRecursionDepth"], "flags": flags}
        for library in (info["pLibraryInfo"] or {}).get("pLibraries", ()):
            part = whole.libraries[len(whole.groups)] = self._descriptions[library]
            whole.stages |= part.stages
            whole.groups += part.groups
            if len(whole.groups) > MAX_GROUPS:
                raise Unsupported(f"has over {MAX_GROUPS:,} shader groups")
        self._descriptions[number] = whole
        # RenderDoc keeps only what would give a driver the same handles again. On some, that starts
        # with the handle. On others, no record will match, and the work says so.
        if size := call.get("replayHandleSize"):
            for index in range(len(info["pGroups"])):
                handle = call["replayHandles"].part(index * size, min(size, IDENTIFIER_BYTES))
                whole.handles[index] = handle.read()

    def set_group_handles(self, call: Fields) -> None:
        if description := self._descriptions.get(call["pipeline"]):
            data, first = call["pData"], call["firstGroup"]
            for index in range(min(call["groupCount"], data.size // IDENTIFIER_BYTES)):
                handle = data.part(index * IDENTIFIER_BYTES, IDENTIFIER_BYTES).read()
                description.handles[first + index] = handle

    def use(self, number: int) -> Description:
        """Only the pipelines that the frame binds, and their shaders, are read."""
        description = self._descriptions[number]
        if number not in self._builder.pipelines:
            for name, stage in description.stages.items():
                if stage["stage"] in STAGES:
                    shader = description.shaders[name] = self._shaders.shader(stage)
                    description.counters += self._shaders.counters[shader]
                    description.slots += sorted(self._shaders.access[shader].used, key=astuple)
                    description.approximated = (
                        self._shaders.unmet_subgroup_size(shader, stage) or description.approximated
                    )
            producers = [
                name for name in STAGES if name in description.shaders and name != "FRAGMENT"
            ]
            for last in producers[-1:]:
                description.stream_output = self._shaders.stream_outputs.get(
                    description.shaders[last]
                )
            pipeline = self._builder.pipelines[number] = _translate(description, description.state)
            self._variants[number, pipeline] = number
        return description

    def variant(self, number: int, state: Fields) -> int:
        return self._variant(number, _translate(self._descriptions[number], state))

    def marked(self, number: int, lacking: str, absent: str) -> int:
        pipeline = self._builder.pipelines[number]
        marked = replace(pipeline, approximated=lacking or pipeline.approximated, absent=absent)
        return self._variant(number, marked)

    def _variant(self, number: int, pipeline: Pipeline) -> int:
        if (number, pipeline) not in self._variants:
            variant = self._variants[number, pipeline] = self._builder.new_id()
            name = pipeline.name or self._builder.names.get(number, f"Pipeline {number}")
            self._builder.pipelines[variant] = replace(pipeline, name=name)
        return self._variants[number, pipeline]


def _ray_pipeline(description: Description) -> RayPipeline:
    groups = tuple(
        ShaderGroup.of(
            {STAGES[description.stages[key]["stage"]]: description.shaders[key] for key in keys},
            name=f"Group {index}",
            identifier=description.handle(index),
        )
        for index, keys in enumerate(description.groups)
    )
    return RayPipeline(
        groups,
        max_recursion=description.state["maxRecursion"],
        ray_flags=(description.state["flags"] & _SKIP_TRIANGLES_AND_BOXES) >> 4,
        approximated=description.approximated,
    )


def _translate(description: Description, state: Fields) -> Pipeline:
    shaders = description.shaders
    if "maxRecursion" in state:
        return _ray_pipeline(description)
    if "COMPUTE" in shaders:
        return ComputePipeline(shaders["COMPUTE"], approximated=description.approximated)
    if not description.stages:
        raise Unsupported("uses a pipeline that has no shaders")
    pipeline = graphics_pipeline(state, {STAGES[name]: n for name, n in shaders.items()})
    if output := description.stream_output:
        output = replace(output, rasterized_stream=state.get("rasterizationStream", 0))
        pipeline = replace(pipeline, stream_output=output)
    if description.approximated:
        pipeline = replace(pipeline, approximated=description.approximated)
    if other := next((name for name in description.stages if name not in STAGES), None):
        return replace(pipeline, unsupported=f"a shader of stage {other}")
    return pipeline
