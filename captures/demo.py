"""A courtyard at sunset: a shadow map, physically based shading, a sky, bloom and tone mapping."""

import math

import numpy as np

from captures import meshes
from captures.meshes import Array
from captures.stage import READABLE, SHADERS, TEXTURES, Prop, Stage
from captures.transforms import placed
from engine.capture.model import Capture
from engine.capture.pipelines import DepthStencil, Rasterizer
from engine.capture.recorder.handles import TextureHandle
from engine.capture.recorder.registers import root_constants, root_table
from engine.capture.resources import AddressMode, Comparison, Sampler
from engine.capture.resources import ResourceState as State
from engine.formats.dxgi import Format

TILES, PLANKS = 2, 4  # Slots in a heap that has each material's texture, then the shadow map.
_BLOOM_SCALE = 4


def record() -> Capture:
    stage = Stage((1280, 720), (-1.2, 2.1, -8.2), (0.1, 1.55, 0), sun=(0.86, 0.36, 0.3), reach=10)
    r, props = stage.recorder, _props(stage)
    rasterizer = Rasterizer(depth_bias=2000, slope_scaled_depth_bias=2.5)
    shadows = stage.shadow_pass([prop for prop in props[:-1] if not prop.glow], 1024, rasterizer)
    scene = r.texture(
        *stage.size, Format.R16G16B16A16_FLOAT, name="Scene", state=State.RENDER_TARGET
    )
    _draw_scene(stage, props, scene, shadows)
    r.transition(scene, State.RENDER_TARGET, READABLE)
    bloom = _bloom(stage, scene)
    with r.marker("Tone map"):
        r.set_targets(stage.back_buffer)
        stage.use(stage.pipeline("tonemap.hlsl", vs="VSFullScreen", inputs=()))
        r.set_root_table(TEXTURES, r.heap([scene, bloom], name="Tone map"))
        r.draw(3)
    stage.present()
    return r.finish()


def _props(stage: Stage) -> list[Prop]:
    box, sphere = stage.model("Box", meshes.box()), stage.model("Sphere", meshes.sphere())
    ring, ground = stage.model("Ring", meshes.torus()), stage.model("Floor", meshes.ground(20))
    gold, stone, wood = (1.0, 0.71, 0.29), (0.62, 0.55, 0.47), (0.62, 0.38, 0.2)
    props = [
        Prop("Orb", sphere, placed((0, 2.05, 0), 0.85), (0.75, 0.05, 0.04), 0.22),
        Prop("Ring", ring, placed((0, 2.05, 0), 1.35, turn=-30, tilt=-68), gold, 0.28, 1),
        Prop("Plinth", box, placed((0, 0.3, 0), (1, 0.3, 1), turn=20), stone),
        Prop("Crate", box, placed((-3.1, 0.65, -0.3), 0.65, turn=32), wood, texture=PLANKS),
        Prop("Small crate", box, placed((-3, 1.68, -0.2), 0.38, turn=66), wood, texture=PLANKS),
        Prop("Steel ball", sphere, placed((2.5, 0.7, -1.2), 0.7), (0.9, 0.92, 0.95), 0.15, 1),
        Prop("Teal ball", sphere, placed((-1.5, 0.4, -2.3), 0.4), (0.02, 0.4, 0.42), 0.3),
    ]
    for number, degrees in enumerate((18, 54, 90, 126, 162), 1):
        x, z = 6 * math.cos(math.radians(degrees)), 6 * math.sin(math.radians(degrees))
        pillar, lamp = placed((x, 1.5, z), (0.32, 1.5, 0.32), -degrees), placed((x, 3.26, z), 0.24)
        if degrees != 90:
            props.append(Prop(f"Pillar {number}", box, pillar, stone))
            props.append(Prop(f"Lamp {number}", sphere, lamp, (1, 0.55, 0.2), glow=9))
    floor = Prop("Floor", ground, placed((0, 0, 0), 60), (0.6, 0.56, 0.52), 0.4, texture=TILES)
    return [*props, floor]


def _draw_scene(
    stage: Stage, props: list[Prop], scene: TextureHandle, shadows: TextureHandle
) -> None:
    r = stage.recorder
    images = {"White": np.ones((1, 1)), "Tiles": _tiles(), "Planks": _planks()}
    textures = [
        r.texture_from(_grey(image), Format.R8G8B8A8_UNORM_SRGB, mips=None, name=name)
        for name, image in images.items()
    ]
    heap = r.heap([each for texture in textures for each in (texture, shadows)], name="Materials")
    with r.marker("Opaque"):
        r.set_targets(scene, depth=stage.depth)
        r.clear(scene, (0, 0, 0, 1))
        r.clear_depth(stage.depth)
        stage.use(stage.pipeline("lit.hlsl"))
        for prop in props:
            r.set_root_table(TEXTURES, heap, prop.texture)
            stage.draw(prop)
    with r.marker("Sky"):
        behind = DepthStencil(depth_write=False, depth_comparison=Comparison.LESS_EQUAL)
        stage.use(stage.pipeline("sky.hlsl", vs="VSFullScreen", inputs=(), depth_stencil=behind))
        r.draw(3)


def _bloom(stage: Stage, source: TextureHandle) -> TextureHandle:
    r, (width, height) = stage.recorder, (side // _BLOOM_SCALE for side in stage.size)
    clamp = Sampler(address_u=AddressMode.CLAMP, address_v=AddressMode.CLAMP)
    parameters = root_constants("b0", 2), root_table("t0", "u0")
    root = r.root_signature(*parameters, samplers={"s0": clamp}, name="Bloom")
    extract, blur = (
        r.compute_pipeline(SHADERS / "bloom.hlsl", f"CS{name}", root_signature=root, name=name)
        for name in ("Extract", "Blur")
    )
    passes = (
        ("Highlights", extract, (0.0, 0.0)),
        ("Blur across", blur, (1.0, 0.0)),
        ("Blur down", blur, (0.0, 1.0)),
    )
    with r.marker("Bloom"):
        for name, pipeline, direction in passes:
            result = r.texture(
                width, height, Format.R16G16B16A16_FLOAT, name=name, state=State.UNORDERED_ACCESS
            )
            with r.marker(name):
                r.set_pipeline(pipeline)
                r.set_root_constants(0, direction)
                r.set_root_table(1, r.heap([source, result.uav()], name=name))
                r.dispatch(width // 16, height // 4)
                r.transition(result, State.UNORDERED_ACCESS, READABLE)
            source = result
    return source


def _grey(image: Array) -> Array:
    return np.dstack([image, image, image, np.ones_like(image)]).astype(np.float32)


def _tiles() -> Array:
    y, x = np.mgrid[:256, :256]
    shade = np.where((x // 64 + y // 64) % 2, 0.85, 0.4) + (x // 64 * 7 + y // 64 * 3) % 5 * 0.025
    vein = 0.04 * np.sin((x + 2 * y) * np.pi / 32 + 3 * np.sin(x * np.pi / 64))
    return np.where((x % 64 < 2) | (y % 64 < 2), 0.1, shade + vein)


def _planks() -> Array:
    y, x = np.mgrid[:128, :128]
    grain = 0.8 + 0.12 * np.sin(y * 1.7 + 2 * np.sin(x / 14 + y // 22 * 2))
    border = np.minimum(np.minimum(x, 127 - x), np.minimum(y, 127 - y))
    gap = ((y % 22 == 20) & (border > 12)) | (border == 12)
    return np.where(gap, 0.15, np.where(border < 12, 0.55, grain))
