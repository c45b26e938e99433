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


def sampling(stride=(16, 4)):
    """At this stride each pixel reads a cache line of its own, be that a block or a row."""
    source = f"""
    Texture2D noise : register(t0); SamplerState wrap : register(s0);
    float4 PSMain(float4 at : SV_Position) : SV_Target {{
        return noise.Sample(wrap, (floor(at.xy) * float2{stride} + 0.5) / float2(4096, 1024));
    }}"""
    r = _drawing(source, side=256)
    r.bind(t0=r.texture(4096, 1024), s0=Sampler())
    r.draw(3)
    return Replay(r.finish())


def tiny_triangles():
    """Two for each pixel, of which one covers its centre."""
    r, side = Recorder(validate=False), 256
    r.set_targets(r.texture(side, side))
    source = "float4 VSMain(float2 p : POSITION) : SV_Position { return float4(p, 0.5, 1); }"
    path, inputs = r.add_source("mesh.hlsl", source + WHITE), {"POSITION": Format.R32G32_FLOAT}
    r.set_pipeline(r.graphics_pipeline(path, inputs=inputs, cull=Cull.NONE))
    square = np.array([(0, 0), (1, 0), (0, 1), (1, 0), (1, 1), (0, 1)])
    corners = (np.indices((side, side)).T.reshape(-1, 1, 2) + square + 0.25) / (side / 2) - 1
    r.set_vertex_buffers(r.buffer(corners.astype(np.float32).reshape(-1, 2)))
    r.draw(corners.size // 2)
    return Replay(r.finish())


def state_changes(rolls=True):
    r = _drawing(WHITE, side=8)
    for number in range(300):
        r.set_blend_factor((number * rolls, 0, 0, 0))
        r.draw(3)
    return Replay(r.finish())
