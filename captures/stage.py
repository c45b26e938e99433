"""What the samples share: a camera, a sun with a shadow map, and props to draw."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from captures import meshes
from captures.meshes import Array, Mesh
from captures.transforms import constants, look_at, orthographic, perspective, unit
from engine.capture.pipelines import Rasterizer
from engine.capture.recorder.handles import BufferHandle, PipelineHandle, TextureHandle
from engine.capture.recorder.recorder import Recorder
from engine.capture.recorder.registers import root_constants, root_table
from engine.capture.resources import AddressMode, Comparison, Filter, Reduction, Sampler
from engine.capture.resources import ResourceState as State
from engine.formats.dxgi import Format

SHADERS = Path(__file__).parent / "shaders"
FRAME, OBJECT, TEXTURES = range(3)  # Root parameters.
READABLE = State.PIXEL_SHADER_RESOURCE | State.NON_PIXEL_SHADER_RESOURCE

_CLAMP: dict[str, Any] = {"address_u": AddressMode.CLAMP, "address_v": AddressMode.CLAMP}
_SAMPLERS = {
    "s0": Sampler(),
    "s1": Sampler(mip_filter=Filter.POINT, **_CLAMP),
    "s2": Sampler(reduction=Reduction.COMPARISON, comparison=Comparison.LESS_EQUAL, **_CLAMP),
}


class Model(NamedTuple):
    vertices: BufferHandle
    indices: BufferHandle


class Prop(NamedTuple):
    name: str
    model: Model
    world: Array
    color: Sequence[float]
    roughness: float = 0.6
    metalness: float = 0.0
    glow: float = 0.0
    texture: int = 0  # Where its table starts in the heap.


class Stage:
    def __init__(
        self,
        size: tuple[int, int] = (640, 360),
        eye: Sequence[float] = (0, 2.4, -6),
        target: Sequence[float] = (0, 0.9, 0),
        sun: Sequence[float] = (-0.6, 0.65, -0.45),
        reach: float = 7,
    ) -> None:
        """`reach` is how far from the origin shadows fall."""
        self.recorder = r = Recorder()
        self.size = size
        self.back_buffer = r.texture(*size, name="Back buffer", state=State.RENDER_TARGET)
        self.depth = r.texture(*size, Format.D32_FLOAT, name="Depth", state=State.DEPTH_WRITE)
        self.root = r.root_signature(
            "b0", root_constants("b1", 24), root_table("t0", "t1"), samplers=_SAMPLERS, name="Scene"
        )
        camera = perspective(42, size[0] / size[1]) @ look_at(eye, target)
        light = orthographic(reach, 4 * reach) @ look_at(unit(sun) * 2 * reach, (0, 0, 0))
        frame = constants(camera, np.linalg.inv(camera), light, eye, 0, unit(sun), 0)
        self.frame = r.buffer(np.pad(frame, (0, 64 - len(frame))), name="Frame constants")

    def model(self, name: str, mesh: Mesh) -> Model:
        vertices = self.recorder.buffer(mesh.vertices, name=f"{name} vertices")
        return Model(vertices, self.recorder.buffer(mesh.indices, name=f"{name} indices"))

    def pipeline(self, file: str, ps: str | None = "PSMain", **state: Any) -> PipelineHandle:
        state = {"inputs": meshes.INPUTS, "name": Path(file).stem.capitalize()} | state
        return self.recorder.graphics_pipeline(
            SHADERS / file, ps=ps, root_signature=self.root, **state
        )

    def use(self, pipeline: PipelineHandle) -> None:
        self.recorder.set_pipeline(pipeline)
        self.recorder.set_root_descriptor(FRAME, self.frame)

    def draw(self, prop: Prop) -> None:
        r = self.recorder
        with r.marker(prop.name):
            material = prop.color, prop.roughness, prop.metalness, prop.glow
            r.set_root_constants(OBJECT, constants(prop.world, *material))
            r.set_vertex_buffers(prop.model.vertices)
            r.set_index_buffer(prop.model.indices)
            r.draw_indexed(prop.model.indices.size // 2)

    def shadow_pass(
        self, props: Iterable[Prop], size: int, rasterizer: Rasterizer
    ) -> TextureHandle:
        r = self.recorder
        shadows = r.texture(
            size, size, Format.D32_FLOAT, name="Shadow map", state=State.DEPTH_WRITE
        )
        with r.marker("Shadows"):
            r.set_targets(depth=shadows)
            r.clear_depth(shadows)
            self.use(self.pipeline("shadow.hlsl", None, rasterizer=rasterizer))
            for prop in props:
                self.draw(prop)
            r.transition(shadows, State.DEPTH_WRITE, READABLE)
        return shadows

    def begin_scene(self, target: TextureHandle, file: str) -> None:
        r = self.recorder
        r.set_targets(target.target(format=Format.R8G8B8A8_UNORM_SRGB), depth=self.depth)
        r.clear(target, (0.42, 0.56, 0.72, 1))
        r.clear_depth(self.depth)
        self.use(self.pipeline(file))

    def present(self, state: State = State.RENDER_TARGET) -> None:
        self.recorder.transition(self.back_buffer, state, State.COMMON)
        self.recorder.present(self.back_buffer)
