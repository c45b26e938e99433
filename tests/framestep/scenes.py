"""A small frame whose every value can be worked out by hand."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from engine.capture.pipelines import SourceFile
from framestep import Capture, Cull, Format, Recorder, Sampler

LIT = """\
#include "common/tint.hlsli"

cbuffer Material : register(b0) { float4 color; float gain; int2 cell; };
Texture2D albedo : register(t0);
SamplerState linearWrap : register(s0);

float4 VSMain(float2 position : POSITION) : SV_Position
{
    return float4(position, 0.5, 1);
}

float4 PSMain(float4 position : SV_Position) : SV_Target
{
    float4 texel = albedo.Sample(linearWrap, float2(0.5, 0.5));
    float4 result = tint(texel * color) * gain;
    return result;
}
"""
TINT = """\
#ifndef TINT
#define TINT 1
#endif
float4 tint(float4 value) { return value * TINT; }
"""
FILL = """\
struct Item { uint index; float2 place; };
RWStructuredBuffer<Item> items : register(u0);

[numthreads(4, 1, 1)]
void CSMain(uint3 id : SV_DispatchThreadID)
{
    items[id.x].index = id.x * 10;
    items[id.x].place = float2(id.x, 0.5);
}
"""
CLEAR = (0.0, 0.0, 0.25, 1.0)
LEFT = (1.0, 0.5, 0.0, 1.0)
RIGHT = (0.0, 0.25, 0.25, 0.5)


class Scene(NamedTuple):
    """An 8×4 target. Two draws fill columns 0-3 and 6-7; between them is the clear colour."""

    capture: Capture
    clear: int
    left: int
    right: int
    dispatch: int


def two_quads(lit=LIT, left=LEFT, captured_root=""):
    recorder = Recorder()
    recorder.add_source("common/tint.hlsli", TINT)
    recorder.add_source("Lit.hlsl", lit)
    recorder.add_source("Fill.hlsl", FILL)
    target = recorder.texture(8, 4, Format.R32G32B32A32_FLOAT, name="Back buffer")
    white = recorder.texture_from(np.full((2, 2, 4), 255, np.uint8), name="White")
    inputs = {"POSITION": Format.R32G32_FLOAT}
    pipeline = recorder.graphics_pipeline("Lit.hlsl", inputs=inputs, cull=Cull.NONE, name="Lit")

    def quad(start, end, color, gain):
        corners = [[start, 1.0], [end, 1], [start, -1], [start, -1], [end, 1], [end, -1]]
        recorder.set_vertex_buffers(recorder.buffer(corners, name=f"Quad at {start}"))
        recorder.bind(b0=[*color, gain, 0.0, 0.0], t0=white, s0=Sampler())
        return recorder.draw(6)

    recorder.set_targets(target)
    clear = recorder.clear(target, CLEAR)
    with recorder.marker("Opaque"):
        recorder.set_pipeline(pipeline)
        first = quad(-1, 0, left, 1.0)
        with recorder.marker("Details"):
            second = quad(0.5, 1, (0, 0.5, 0.5, 1), 0.5)
    recorder.set_pipeline(recorder.compute_pipeline("Fill.hlsl", name="Fill"))
    recorder.bind(u0=recorder.buffer(48, name="Items"))
    dispatch = recorder.dispatch(1)
    recorder.present(target)
    capture = recorder.finish()
    if captured_root:
        files = {
            path: SourceFile(file.data, captured_root + path.lower().replace("/", "\\"))
            for path, file in capture.files.items()
        }
        capture = replace(capture, files=files)
    return Scene(capture, clear, first, second, dispatch)


def row(image):
    """One pixel each of the left quad, the gap and the right quad."""
    return [tuple(image[1, x].tolist()) for x in (1, 4, 7)]
