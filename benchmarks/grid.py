"""A recorded frame of any size: small meshes on a grid, each drawn with its own constants."""

import math

import numpy as np

from engine.capture.model import Capture
from engine.capture.pipelines import Cull
from engine.capture.recorder.recorder import Recorder
from engine.capture.recorder.registers import root_constants, root_descriptor
from engine.formats.dxgi import Format

SHADERS = """
cbuffer Object : register(b0) { float2 corner; float size; float hue; };
struct Varyings { float4 position : SV_Position; float2 uv : TEXCOORD0; };

Varyings VSMain(float2 uv : POSITION)
{
    Varyings o = { float4(corner + uv * size, 0.5 * uv.x, 1), uv };
    return o;
}

float4 PSMain(Varyings i) : SV_Target
{
    float3 normal = normalize(float3(i.uv - 0.5, 0.4));
    return float4(pow(saturate(normal.z), 8) * float3(hue, 1 - hue, 0.5), 1);
}
"""


def record_grid(
    draws: int,
    triangles: int,
    size: tuple[int, int] = (1280, 720),
    markers: int = 0,
    mapped: bool = False,
) -> Capture:
    """`triangles` and `markers`, which are only more events, are for each draw. With `mapped`,
    the constants are written into one buffer before each draw, as in Direct3D 11."""
    recorder = Recorder(validate=False)
    color, depth = recorder.texture(*size), recorder.texture(*size, Format.D32_FLOAT)
    recorder.clear(color)
    recorder.clear_depth(depth)
    recorder.set_targets(color, depth=depth)
    signature = recorder.root_signature(
        root_descriptor("b0") if mapped else root_constants("b0", 4)
    )
    inputs = {"POSITION": Format.R32G32_FLOAT}
    recorder.set_pipeline(
        recorder.graphics_pipeline(SHADERS, inputs=inputs, root_signature=signature, cull=Cull.NONE)
    )
    count = _bind_mesh(recorder, triangles // 2)
    constants = recorder.buffer(256)
    if mapped:
        recorder.set_root_descriptor(0, constants)
    side = math.isqrt(draws - 1) + 1
    for number in range(draws):
        row, column = divmod(number, side)
        values = [2 * column / side - 1, 2 * row / side - 1, 2 / side, number / draws]
        if mapped:
            recorder.write_buffer(constants, values)
        else:
            recorder.set_root_constants(0, values)
        for _ in range(markers):
            recorder.set_marker(f"Object {number}")
        recorder.draw_indexed(count)
    recorder.present(color)
    return recorder.finish()


def _bind_mesh(recorder: Recorder, quads: int) -> int:
    """Returns its number of indices."""
    across = next(n for n in range(math.isqrt(quads), 0, -1) if quads % n == 0)
    down = quads // across
    x, y = np.meshgrid(np.linspace(0, 1, across + 1), np.linspace(0, 1, down + 1))
    corners = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    indices = corners + np.array([0, 1, across + 1, 1, across + 2, across + 1])
    recorder.set_vertex_buffers(recorder.buffer(np.stack([x, y], -1).reshape(-1, 2).astype("f4")))
    recorder.set_index_buffer(recorder.buffer(indices.reshape(-1).astype(np.uint32)))
    return 6 * quads
