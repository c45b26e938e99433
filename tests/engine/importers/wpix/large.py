"""python -m tests.engine.importers.wpix.large FILE: writes a capture with 4 GiB of textures."""

import sys
from pathlib import Path

from tests.engine.importers.wpix import writing as w
from tests.hlsl.bytecode.assembly import assemble

TARGET, ROOT_SIGNATURE, PIPELINE, FIRST_TEXTURE = 10, 11, 12, 100
SIDE = 512

# A triangle that covers the viewport, in the colour of four root constants.
VERTEX_SHADER = assemble(
    "vs",
    """and r0.xy, v0.xx, l(1,2,0,0)
    utof r0.xy, r0.xy
    mad o0.xy, r0.xy, l(4.0,2.0,0,0), l(-1.0)
    mov o0.zw, l(0,0,0,1.0)
    ret""",
    [("SV_VertexID", 0, 1, 0, 1)],
    [("SV_Position", 0, 3, 0, 15)],
)
PIXEL_SHADER = assemble(
    "ps", "dcl_constantbuffer cb0[1]\nmov o0, cb0[0]\nret", [], [("SV_Target", 0, 3, 0, 15)]
)
FOUR_CONSTANTS = w.u32(1, 1, 24, 0, 0, 0, 1, 0, 36, 0, 0, 4)


def flat_colour_scene(size=8):
    """All is bound, and `draw` will fill the target."""
    writer = w.Writer()
    writer.target(TARGET, size, size)
    writer.root_signature(ROOT_SIGNATURE, FOUR_CONSTANTS)
    writer.pipeline(PIPELINE, w.graphics_desc(ROOT_SIGNATURE, VERTEX_SHADER, PIXEL_SHADER))
    writer.aim_at(TARGET, size, size)
    writer.command(1008, w.u32(PIPELINE))
    writer.command(1013, w.u32(ROOT_SIGNATURE))
    return writer


def draw(writer, color):
    writer.command(1019, w.u32(0, 4), w.pointer(w.blob(w.f32(*color))), w.u32(0))
    writer.command(995, w.u32(3, 1, 0, 0))


def write_large(path, textures=4096, draws=20_000):
    """Each texture is 1 MiB, and each draw comes with four calls that are its own."""
    writer = flat_colour_scene()
    desc = w.resource_desc(3, SIDE, SIDE, format=w.RGBA8)
    footprint = w.u64(0) + w.u32(w.RGBA8, SIDE, SIDE, 1, 4 * SIDE)
    for number in range(textures):
        contents = w.Filled(number % 256, 4 * SIDE * SIDE)
        writer.resource(FIRST_TEXTURE + number, desc, contents, [footprint])
    writer.buffer(20, bytes(1 << 20))
    for number in range(draws):
        writer.command(1027, w.u32(0), w.counted(w.address(20, 32 * number) + w.u32(32, 16)))
        writer.command(1026, w.pointer(w.address(20, 32 * number), w.u32(32, 57)))
        writer.command(1004, w.counted(w.f32(0, 0, 8, 8, 0, 1 - number / draws)))
        draw(writer, (number / (draws - 1), 0, 1, 1))
    writer.submit()
    writer.present(TARGET)
    return writer.save(path)


if __name__ == "__main__":
    write_large(Path(sys.argv[1]))
