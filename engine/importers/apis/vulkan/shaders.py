"""The stages of pipelines as the capture model's shaders."""

from msgspec.structs import replace

from engine.capture.blob import Blob
from engine.capture.pipelines import Shader, Slot, SourceFile, StreamEntry, StreamOutput
from engine.importers.apis.builder import Builder, Objects, Unsupported
from engine.importers.apis.call_stream import Data, Fields
from engine.importers.apis.vulkan.effects.shader_access import Access, shader_access
from engine.importers.sources import CapturedSource, with_sources
from hlsl.bytecode.spirv.module import Module
from hlsl.bytecode.spirv.reflection import Placed, spirv_resources, uses_feedback, uses_subgroups
from hlsl.bytecode.spirv.source import MISSING_SOURCE_ADVICE, spirv_source
from hlsl.bytecode.spirv.specializing import specialized
from hlsl.flags import parse_flags
from hlsl.options import RAY_STAGES, Stage
from hlsl.reflection import RegisterClass

MAX_MODULE_BYTES = 64 << 20
SUBGROUP_SIZE = 32
STAGES = {
    "VERTEX": Stage.VERTEX,
    "TESSELLATION_CONTROL": Stage.HULL,
    "TESSELLATION_EVALUATION": Stage.DOMAIN,
    "GEOMETRY": Stage.GEOMETRY,
    "TASK": Stage.AMPLIFICATION,
    "MESH": Stage.MESH,
    "FRAGMENT": Stage.PIXEL,
    "COMPUTE": Stage.COMPUTE,
    **{stage.name: stage for stage in RAY_STAGES},
}

_Constants = tuple[tuple[int, int], ...]


class Shaders:
    """A shader is one entry point of a module, with one choice of specialization constants."""

    def __init__(self, builder: Builder) -> None:
        # For each shader, the slot of each structured buffer that counts, and that of its counter.
        self.counters: dict[int, list[tuple[Slot, Slot]]] = {}
        self.access: dict[int, Access] = {}
        self.stream_outputs: dict[int, StreamOutput] = {}  # Of those with transform feedback.
        self._with_subgroups: set[int] = set()
        self._builder = builder
        self._modules: Objects[Data] = Objects("shader module")
        self._ids: dict[tuple[bytes, Stage, str, _Constants], int] = {}
        self._shaders: dict[int, Shader] = {}
        self._sources: dict[int, CapturedSource] = {}

    def create_module(self, call: Fields) -> None:
        self._modules[call["id"]] = call["info"]["pCode"]

    def shader(self, info: Fields) -> int:
        """A damaged module is kept, with the damage as the reason that it has no source."""
        inline = info.get("VkShaderModuleCreateInfo")
        code = inline["pCode"] if inline else self._modules[info["module"]]
        if code.size > MAX_MODULE_BYTES:
            raise Unsupported(f"uses a shader of over {MAX_MODULE_BYTES >> 20} MiB")
        stage = STAGES[info["stage"]]
        key = (code.read(), stage, info["pName"], _constants(info["pSpecializationInfo"]))
        if key not in self._ids:
            number = self._ids[key] = self._builder.new_id()
            self.counters[number], self.access[number] = [], Access(is_unknown=True)
            try:
                self._shaders[number] = self._read(number, *key)
            except ValueError as error:
                missing = f"The shader cannot be read: {error}."
                self._shaders[number] = Shader(stage, missing_source=missing)
        return self._ids[key]

    def unmet_subgroup_size(self, shader: int, info: Fields) -> str:
        """The one that a stage requires, if the shader can tell that it has another."""
        required = info.get("VkPipelineShaderStageRequiredSubgroupSizeCreateInfo", {})
        size = required.get("requiredSubgroupSize", SUBGROUP_SIZE)
        if size == SUBGROUP_SIZE or shader not in self._with_subgroups:
            return ""
        return f"the subgroup size of {size} that it requires: a subgroup has {SUBGROUP_SIZE} lanes"

    def _read(
        self, number: int, code: bytes, stage: Stage, entry: str, constants: _Constants
    ) -> Shader:
        module = Module(code)
        own = specialized(module, stage, entry, dict(constants))
        bytecode = Blob.of(own)
        if uses_feedback(module) and (output := _stream_output(module, own)):
            self.stream_outputs[number] = output
        resources = spirv_resources(module)
        slots = {item.name: _slot(item) for item in resources.placed}
        self.counters[number] = [
            (slots[item.counts_for], slots[item.name])
            for item in resources.placed
            if item.counts_for in slots
        ]
        self.access[number] = shader_access(module)
        if uses_subgroups(module):
            self._with_subgroups.add(number)
        shader = Shader(
            stage,
            bytecode=bytecode,
            slots=tuple(slots.items()),
            push_constants=resources.push_constants,
        )
        if (source := spirv_source(module, stage, entry)) is None:
            return replace(shader, missing_source=MISSING_SOURCE_ADVICE)
        options = parse_flags(source.embedded.arguments)
        options = replace(options, layouts=resources.layouts, specialization=constants)
        self._sources[number] = CapturedSource(source.embedded.main, source.embedded.files, options)
        return replace(shader, flip_y=source.flip_y, reciprocal_w=source.reciprocal_w)

    def finish(self) -> tuple[dict[int, Shader], dict[str, SourceFile]]:
        return with_sources(self._shaders, self._sources)


def _stream_output(module: Module, own: bytes) -> StreamOutput | None:
    from hlsl.bytecode.spirv.feedback import transform_feedback  # With much of the lifter.

    if feedback := transform_feedback(module, own):
        entries = tuple(StreamEntry(*each) for each in feedback.outputs)
        return StreamOutput(entries, feedback.strides)
    return None


def _slot(placed: Placed) -> Slot:
    kind = RegisterClass.SAMPLER if placed.is_sampler else RegisterClass.SRV
    return Slot(kind, placed.binding, placed.set)


def _constants(info: Fields | None) -> _Constants:
    if info is None:
        return ()
    parts = {
        item["constantID"]: info["pData"].part(item["offset"], min(item["size"], 8))
        for item in info["pMapEntries"]
    }
    return tuple((key, int.from_bytes(parts[key].read(), "little")) for key in sorted(parts))
