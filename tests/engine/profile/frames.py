"""Frames that are built to have one cost each."""

import numpy as np

from engine.capture.pipelines import Cull
from engine.capture.recorder.recorder import Recorder
from engine.capture.resources import Sampler
from engine.formats.dxgi import Format
from engine.replay import Replay
from tests.engine.replay.frames import ADDITIVE, FLAT, full_screen

SIDE = 512
WHITE = "float4 PSMain() : SV_Target { return 1; }"


def _drawing(text, format=Format.R8G8B8A8_UNORM, side=SIDE, **state):
    r = Recorder(validate=False)
    r.set_targets(r.texture(side, side, format))
    r.set_pipeline(full_screen(r, text, "shader.hlsl", **state))
    return r


def arithmetic():
    r = _drawing("""
    float4 PSMain(float4 at : SV_Position) : SV_Target {
        float4 x = at;
        for (int i = 0; i < 32; i++) x = (x * x + at) * 0.5 + x.yzwx * 0.25;
        return x;
    }""")
    r.draw(3)
    return Replay(r.finish())


def blending():
    r = _drawing(FLAT, Format.R32G32B32A32_FLOAT, blend=ADDITIVE)
    r.bind(b0=[0.1, 0.2, 0.3, 1.0])
    r.draw(3, 4)
    return Replay(r.finish())


def sampling(stride=37):
    r = _drawing(f"""
    Texture2D noise : register(t0); SamplerState wrap : register(s0);
    float4 PSMain(float4 at : SV_Position) : SV_Target {{
        return noise.Sample(wrap, at.xy * {stride} / 1024);
    }}""")
    texels = np.random.default_rng(1).bytes(4 << 20)
    r.bind(t0=r.texture(1024, 1024, data=texels), s0=Sampler())
    r.draw(3)
    return Replay(r.finish())


def tiny_triangles():
    """Each covers the centre of one pixel, and they share their vertices."""
    r, side = Recorder(validate=False), 256
    r.set_targets(r.texture(side, side))
    source = """
    float4 VSMain(uint id : SV_VertexID, out float shade : SHADE) : SV_Position {
        shade = 1;
        return float4((float2(id % 257, id / 257) + 0.25) / 128 - 1, 0.5, 1);
    }"""
    r.set_pipeline(r.graphics_pipeline(r.add_source("mesh.hlsl", source + WHITE), cull=Cull.NONE))
    x, y = np.meshgrid(np.arange(side), np.arange(side))
    corners = (y * 257 + x).reshape(-1, 1) + np.array([0, 1, 257, 1, 258, 257])
    r.set_index_buffer(r.buffer(corners.astype(np.uint32).ravel()))
    r.draw_indexed(corners.size)
    return Replay(r.finish())


def state_changes(rolls=True):
    r = _drawing(WHITE, side=8)
    for number in range(300):
        r.set_blend_factor((number * rolls, 0, 0, 0))
        r.draw(3)
    return Replay(r.finish())
