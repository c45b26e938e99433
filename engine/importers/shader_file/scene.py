"""Records the draw or dispatch round a bare shader, with something bound to all that it reads."""

import math
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from engine.capture import commands
from engine.capture.model import Capture
from engine.capture.pipelines import Cull, DepthStencil, InputElement, Shader, ShaderSource, Slot
from engine.capture.record import Int3
from engine.capture.recorder.handles import ShaderHandle, TextureHandle
from engine.capture.recorder.recorder import Recorder
from engine.capture.resources import AddressMode, Comparison, Descriptor, Reduction, Sampler
from engine.capture.values import Member
from engine.formats.dxgi import Format
from engine.importers.images import read_image
from engine.importers.shader_file import stages
from engine.importers.shader_file.constants import constant_bytes
from hlsl.classes import dataclass
from hlsl.lower.defaults import InitialValue
from hlsl.options import Stage
from hlsl.reflection import (
    Binding,
    NumericLayout,
    Parameter,
    Reflection,
    RegisterClass,
    Scalar,
    Shape,
)

VERTICES = "Vertices"
_GENERATED = {Stage.VERTEX: "framestep/cover.hlsl", Stage.PIXEL: "framestep/white.hlsl"}
_SMALL_TEXTURE = 32  # The side of the pattern in a cube, a volume or an array.
_UNBOUNDED_COUNT = 16
_MAX_ARRAY_COUNT = 1 << 16
_MIN_ELEMENTS = 1024
_MAX_BUFFER_BYTES = 64 << 20
_CLAMPING = Sampler(
    address_u=AddressMode.CLAMP, address_v=AddressMode.CLAMP, address_w=AddressMode.CLAMP
)
_BUFFERS = (Shape.RAW, Shape.STRUCTURED, Shape.BUFFER)
_HEAP_SLOTS = (
    (RegisterClass.SRV, Shape.TEXTURE_2D),
    (RegisterClass.UAV, Shape.TEXTURE_2D),
    (RegisterClass.UAV, Shape.RAW),
    (RegisterClass.SRV, Shape.TEXTURE_3D),
    (RegisterClass.SRV, Shape.TEXTURE_CUBE),
    (RegisterClass.SRV, Shape.TEXTURE_2D_ARRAY),
)
_LAYERS = {
    Shape.TEXTURE_1D_ARRAY: 4,
    Shape.TEXTURE_2D_ARRAY: 4,
    Shape.TEXTURE_2D_MS_ARRAY: 4,
    Shape.TEXTURE_3D: _SMALL_TEXTURE,
    Shape.TEXTURE_CUBE: 6,
    Shape.TEXTURE_CUBE_ARRAY: 6,
}


@dataclass(frozen=True)
class Inputs:
    size: tuple[int, int] = (640, 360)
    values: dict[str, str] = field(default_factory=dict)
    textures: dict[str, Path] = field(default_factory=dict)
    groups: Int3 | None = None  # None covers the target, or else is one group.


class Needs(NamedTuple):
    """All that a scene takes from the shader's text."""

    reflection: Reflection
    initial_values: tuple[InitialValue, ...] = ()


def record_scene(
    source: ShaderSource, files: dict[str, bytes], needs: Needs, inputs: Inputs
) -> Capture:
    """The events are the same for any shader of one stage, so ids hold across edits."""
    return _Scene(source, files, needs, inputs).record()


def packed_vertices(
    attributes: Mapping[Parameter, NDArray[np.floating]],
) -> tuple[NDArray[np.uint32], list[InputElement]]:
    """Each attribute has four components for each vertex."""
    columns = [v.astype(_word_type(p.scalar)).view(np.uint32) for p, v in attributes.items()]
    elements = [
        InputElement(p.semantic, p.index, _format(p.scalar, 4), 0, 16 * position)
        for position, p in enumerate(attributes)
    ]
    return np.hstack(columns or [np.zeros((3, 4), np.uint32)]), elements


def _pattern(width: int, height: int) -> NDArray[np.uint8]:
    """Chequers over ramps: red rises to the right, green downwards, alpha towards the middle."""
    y, x = np.mgrid[:height, :width]
    u, v = (x + 0.5) / width, (y + 0.5) / height
    light = ((x * 16 // width + y * 9 // height) % 2).astype(np.float64)
    alpha = np.clip(1.5 - 2 * np.hypot(u - 0.5, v - 0.5), 0, 1)
    shade = 0.6 + 0.4 * light
    channels = np.dstack([u * shade, v * shade, 0.25 + 0.5 * light, alpha])
    return np.asarray(np.rint(channels * 255), np.uint8)


class _Scene:
    def __init__(
        self, source: ShaderSource, files: dict[str, bytes], needs: Needs, inputs: Inputs
    ) -> None:
        self.recorder = recorder = Recorder(validate=False)
        self.reflection = reflection = needs.reflection
        self.initial_values = needs.initial_values
        self.inputs = inputs
        self.images: list[TextureHandle] = []  # What a compute shader writes.
        for path, data in files.items():
            recorder.add_source(path, data)
        self.shader = ShaderHandle(recorder.new_id(), reflection.stage)
        recorder.objects.shaders[self.shader.id] = Shader(reflection.stage, source)
        self.name = source.options.entry

    def record(self) -> Capture:
        if self.reflection.stage == Stage.COMPUTE:
            self._dispatch()
        else:
            self._draw()
        return self.recorder.finish()

    def _draw(self) -> None:
        recorder = self.recorder
        scalars = {p.index: p.scalar for p in self.reflection.outputs if p.semantic == "SV_TARGET"}
        targets = [
            recorder.texture(
                *self.inputs.size,
                _format(scalars.get(index, Scalar.FLOAT), 4),
                name=f"Target {index}" if index else "Target",
            )
            for index in range(max(scalars, default=0) + 1)
        ]
        recorder.set_targets(*targets)
        vs, ps, elements = self._graphics_stages()
        recorder.set_pipeline(
            recorder.graphics_pipeline(
                vs=vs,
                ps=ps,
                inputs=elements,
                cull=Cull.NONE,
                depth_stencil=DepthStencil(depth_test=False, depth_write=False),
                name=self.name,
            )
        )
        self._bind()
        recorder.draw(3)
        recorder.present(targets[min(scalars, default=0)])

    def _graphics_stages(self) -> tuple[ShaderHandle, ShaderHandle, list[InputElement]]:
        inputs = self.reflection.inputs
        if self.shader.stage == Stage.PIXEL:
            return self._generated(Stage.VERTEX, stages.vertex_shader_for(inputs)), self.shader, []
        supplied = filter(stages.is_supplied, inputs)
        vertices, elements = packed_vertices({p: stages.vertex_input(p) for p in supplied})
        self.recorder.set_vertex_buffers(self.recorder.buffer(vertices, name=VERTICES))
        return self.shader, self._generated(Stage.PIXEL, stages.PIXEL_SHADER), elements

    def _generated(self, stage: Stage, text: str) -> ShaderHandle:
        return self.recorder.shader(
            self.recorder.add_source(_GENERATED[stage], text), "main", stage
        )

    def _dispatch(self) -> None:
        self.recorder.set_pipeline(self.recorder.compute_pipeline(cs=self.shader, name=self.name))
        self._bind()
        self.recorder.dispatch(*self._groups())
        if self.images:
            self.recorder.present(self.images[0])

    def _groups(self) -> Int3:
        has_image = any(_is_image(b) or _is_written_heap(b) for b in self.reflection.bindings)
        if self.inputs.groups or not has_image:
            return self.inputs.groups or (1, 1, 1)
        (width, height), (x, y, _) = self.inputs.size, self.reflection.group_size
        return math.ceil(width / x), math.ceil(height / y), 1

    def _bind(self) -> None:
        bindings = [
            commands.SlotBinding(
                Slot(binding.register_class, binding.register, binding.space),
                (self._descriptor(binding),)
                * min(binding.count or _UNBOUNDED_COUNT, _MAX_ARRAY_COUNT),
            )
            for binding in self.reflection.bindings
            if binding.shape not in (Shape.HEAP, Shape.ACCELERATION_STRUCTURE, Shape.ADDRESSES)
        ]
        heaps = [self._heap(b) for b in self.reflection.bindings if b.shape is Shape.HEAP]
        self.recorder.record(
            "Bind",
            commands.Bind((self.shader.stage,), tuple(bindings)),
            *([commands.SetHeaps(tuple(heaps))] if heaps else []),
        )

    def _heap(self, heap: Binding) -> int:
        """The source does not say what each index holds, so there is one of each usual kind."""
        if heap.register_class is RegisterClass.SAMPLER:
            return self.recorder.heap([_CLAMPING] * _UNBOUNDED_COUNT).id
        images = list(self.images)
        slots = [
            self._descriptor(Binding(f"Heap slot {slot}", register_class, 0, 0, shape))
            for slot, (register_class, shape) in enumerate(_HEAP_SLOTS)
        ]
        self.images = self.images if _is_written_heap(heap) else images
        return self.recorder.heap(slots).id

    def _descriptor(self, binding: Binding) -> Descriptor:
        if binding.shape == Shape.SAMPLER:
            return _CLAMPING
        if binding.shape == Shape.COMPARISON_SAMPLER:
            return replace(
                _CLAMPING, reduction=Reduction.COMPARISON, comparison=Comparison.LESS_EQUAL
            )
        if binding.shape == Shape.CONSTANTS and binding.element:
            return self._constants(Member(binding.name, binding.element), binding.register_class)
        if binding.shape in _BUFFERS:
            return self._buffer(binding)
        texture = self._texture(binding)
        if _is_image(binding):
            self.images.append(texture)
        return texture.uav() if binding.register_class == RegisterClass.UAV else texture.srv()

    def _constants(self, contents: Member, register_class: RegisterClass) -> Descriptor:
        data = constant_bytes(contents, self.inputs.size, self.initial_values, self.inputs.values)
        buffer = self.recorder.buffer(data, name=contents.name)
        return buffer.cbv() if register_class == RegisterClass.CBV else buffer.srv()

    def _buffer(self, binding: Binding) -> Descriptor:
        structured = binding.shape == Shape.STRUCTURED
        stride = max(4, binding.element.size) if binding.element and structured else 16
        threads = math.prod(self._groups()) * math.prod(self.reflection.group_size)
        if self.shader.stage != Stage.COMPUTE:
            threads = math.prod(self.inputs.size)
        count = max(1, min(max(threads, _MIN_ELEMENTS), _MAX_BUFFER_BYTES // stride))
        format = _format(*_texel(binding)) if binding.shape == Shape.BUFFER else Format.UNKNOWN
        buffer = self.recorder.buffer(count * stride, name=binding.name, format=format)
        if binding.register_class != RegisterClass.UAV:
            return buffer.srv(stride=stride * structured)
        counter = self.recorder.buffer(4, name=f"{binding.name} counter") if structured else None
        return buffer.uav(stride=stride * structured, counter=counter)

    def _texture(self, binding: Binding) -> TextureHandle:
        writable, shape = binding.register_class == RegisterClass.UAV, binding.shape
        layers = _LAYERS.get(shape, 1)
        width, height = self.inputs.size if layers == 1 else (_SMALL_TEXTURE, _SMALL_TEXTURE)
        scalar, components = _texel(binding)
        path = self.inputs.textures.get(binding.name)
        if path:
            texels = read_image(path)
        else:
            texels = (
                np.zeros((height, width, 4), np.float32) if writable else _pattern(width, height)
            )
        texels = texels[:1] if shape.value.startswith("1d") else texels
        format = None
        if writable or "int" in scalar.value:
            format = _format(scalar, components)
            unorm = texels.dtype == np.uint8 and "float" in scalar.value
            texels = (texels / 255 if unorm else texels)[..., : 1 if components == 1 else 4]
        multisampled = "-ms" in shape.value
        return self.recorder.texture_from(
            np.broadcast_to(texels, (layers, *texels.shape)),
            format,
            shape=shape,
            mips=1 if writable or multisampled else None,
            samples=4 if multisampled else 1,
            name=binding.name,
        )


def _is_image(binding: Binding) -> bool:
    return binding.register_class == RegisterClass.UAV and binding.shape == Shape.TEXTURE_2D


def _is_written_heap(binding: Binding) -> bool:
    return binding.shape is Shape.HEAP and binding.written


def _texel(binding: Binding) -> tuple[Scalar, int]:
    element = binding.element
    if isinstance(element, NumericLayout):
        return element.scalar, element.columns * element.rows
    return Scalar.FLOAT, 4


def _word_type(scalar: Scalar) -> str:
    return "float32" if "float" in scalar.value else "int32" if scalar[0] == "i" else "uint32"


def _format(scalar: Scalar, components: int) -> Format:
    kind = {"f": "FLOAT", "i": "SINT", "u": "UINT"}[_word_type(scalar)[0]]
    return Format[f"{'R32' if components == 1 else 'R32G32B32A32'}_{kind}"]
