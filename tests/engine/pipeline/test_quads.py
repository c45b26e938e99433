"""Small triangles share waves, and must leave the bytes that waves of their own would."""

import math
from dataclasses import replace

import numpy as np
import pytest

from engine.pipeline import programs
from engine.pipeline.observer import Observer
from engine.pipeline.raster.fragment import build_quad_stage
from engine.replay.replay import Replay
from framestep import (
    Blend,
    BlendFactor,
    Cull,
    DepthStencil,
    Equation,
    Format,
    Rasterizer,
    StencilFace,
    StencilOp,
    Topology,
)
from hlsl.ir.machine import Routine
from tests.engine.pipeline.scene import Scene

OVER = Blend(True, *[Equation(BlendFactor.SRC_ALPHA, BlendFactor.INV_SRC_ALPHA)] * 2)
COUNTING = StencilFace(on_depth_fail=StencilOp.INVERT, on_pass=StencilOp.INCREMENT)
ALL_INPUTS = """
float4 PSMain(V v, bool front : SV_IsFrontFace, uint id : SV_PrimitiveID) : SV_Target {
    clip(v.color.a - 0.2);
    return v.color + float4(ddx(v.color.r), v.position.z, front, id % 3) / 8;
}"""
STIPPLED = Rasterizer(cull=Cull.NONE, wireframe=True, stipple_factor=1, stipple_pattern=0x3535)
STATES = {
    "blended": {"pixel": ALL_INPUTS, "blend": OVER, "format": Format.R16G16B16A16_FLOAT},
    "stencil": {
        "depth": Format.D24_UNORM_S8_UINT,
        "depth_stencil": DepthStencil(stencil_test=True, front=COUNTING),
        "rasterizer": Rasterizer(cull=Cull.NONE, depth_bias=99, slope_scaled_depth_bias=0.5),
    },
    "multisampled": {"mode": "centroid", "blend": OVER, "samples": 4, "depth": Format.D16_UNORM},
    "stippled": {"blend": OVER, "format": Format.R8_UNORM, "rasterizer": STIPPLED},
    "layered": {
        "members": "uint layer : SV_RenderTargetArrayIndex;",
        "vertex": "v.layer = id / 15 % 2",
        "blend": OVER,
        "slices": 2,
    },
}


def heap_of_triangles(format=Format.R32G32B32A32_FLOAT, depth=None, count=600, **state):
    """Of all sizes, over one another and across the corner of four tiles."""
    options = {name: state.pop(name) for name in ("samples", "slices") if name in state}
    scene, random = Scene(141, 75, format, depth, **options), np.random.default_rng(1)
    sizes = random.choice([1, 3, 3, 3, 8, 8, 30, 200], (count, 1, 1))
    corners = random.uniform((116, 54), (141, 75), (count, 1, 2)) + random.normal(
        0, sizes, (count, 3, 2)
    )
    depths = random.uniform((-0.1, 1), (1.1, 2), (count, 3, 2))
    points = np.concatenate([corners.round(1), depths], 2).reshape(-1, 4)
    return scene.pipeline(**state).draw(points, random.random((len(points), 4)))


@pytest.fixture
def quad_stages(monkeypatch):
    """The variants whose quad stages have been asked for, where any draw is enough for one."""
    asked, specialised = [], programs.specialised

    def noting(build, variant):
        asked.extend([variant] if build is build_quad_stage else [])
        return specialised(build, variant)

    monkeypatch.setattr(programs, "specialised", noting)
    monkeypatch.setattr(programs, "MANY_PRIMITIVES", 1)
    return asked


@pytest.mark.parametrize("state", STATES.values(), ids=STATES)
def test_sharing_waves_changes_no_byte(state, quad_stages, monkeypatch):
    scene = heap_of_triangles(**state)
    capture = scene.r.finish()

    def contents():
        replay = Replay(capture)
        return [replay.contents(each.id).tobytes() for each in (scene.target, scene.depth) if each]

    shared = contents()
    monkeypatch.setattr(programs, "MANY_PRIMITIVES", math.inf)
    assert contents() == shared
    assert len(quad_stages) == 1 and any(shared[0])


def test_points_on_one_pixel_are_blended_in_turn(quad_stages):
    halving = Blend(True, Equation(BlendFactor.ONE, BlendFactor.SRC_ALPHA))
    scene = Scene(2, 1).pipeline(blend=halving)
    scene.r.set_topology(Topology.POINT_LIST)
    points = [(x + 0.5, 0.5) for x in (0, 1, 0, 0, 1, 0)]
    image = scene.draw(points, [(red, 0, 0, 0.5) for red in range(1, 7)]).image()
    assert image[0, :, 0].tolist() == [1 / 8 + 3 / 4 + 4 / 2 + 6, 2 / 2 + 5]
    assert quad_stages


@pytest.mark.parametrize(
    ("body", "shares"),
    [
        ("for (int i = 0; i < v.color.x; ++i) v.color.y *= 2;", True),
        ("v.color.x = QuadReadAcrossX(v.color.x);", True),
        ("while (v.color.x < 1) v.color.x += 0.5; while (v.color.y < 1) v.color.y += 0.5;", False),
        ("v.color.x = WaveActiveSum(1);", False),
        ("counts.InterlockedAdd(0, 1);", False),
    ],
)
def test_a_shader_that_could_tell_keeps_its_own_waves(body, shares, quad_stages):
    pixel = (
        f"RWByteAddressBuffer counts; float4 PSMain(V v) : SV_Target {{ {body} return v.color; }}"
    )
    scene = Scene(17, 16).pipeline(pixel)
    if "counts" in body:
        scene.r.bind(u0=scene.r.buffer(np.zeros(1, np.uint32)))
    scene.draw([(0, 0), (2, 0), (0, 2)]).image()
    assert bool(quad_stages) == shares


def test_a_shader_that_a_pass_has_rewritten_keeps_its_own_waves():
    capture = Scene().pipeline().fill().r.finish()
    code = Replay(capture).shader(max(capture.shaders)).code
    assert code.is_blind_to_waves
    assert not replace(code, routine=Routine(lambda: code.routine.function)).is_blind_to_waves


def test_an_observer_sees_one_triangle_in_each_wave(quad_stages):
    class Watching(Observer):
        pass

    scene = Scene().pipeline().vertices([(0, 0), (2, 0), (0, 2)])
    event = scene.r.draw(3)
    Replay(scene.r.finish()).sandbox(event).run(observer=Watching())
    assert not any(isinstance(variant.observer, Watching) for variant in quad_stages)
