"""Code for systems other than this one. It is compiled here, but cannot be run."""

import llvmlite.binding as llvm
import pytest

from engine.pipeline.raster.tiles import build_tiles
from engine.pipeline.rays.traversal import build_traversal
from hlsl.compiler import compile_shader
from hlsl.ir.builder import Builder
from hlsl.ir.llvm.module import write_module
from hlsl.ir.llvm.target import Target
from hlsl.ir.types import U32, Signature
from hlsl.options import Options
from hlsl.sources import MemorySources

ELF, MACH_O = b"\x7fELF", b"\xcf\xfa\xed\xfe"
SHADER = """
RWStructuredBuffer<float4> data;
RWByteAddressBuffer counts;
Texture2D image;
groupshared float4 cells[64];

[numthreads(64, 1, 1)]
void main(uint id : SV_GroupIndex)
{
    float large[1000];
    for (uint i = 0; i < id; ++i)
        large[i] = sin(i) + f16tof32(f32tof16(round(data[i].x)));
    cells[id] = large[id / 3] * image[id.xx] + float(double(id) / data[0].y);
    GroupMemoryBarrierWithGroupSync();
    counts.InterlockedAdd(0, WaveActiveSum(countbits(id)));
    data[id] = cells[63 - id];
}
"""


def moving_quads():
    b = Builder("quads", Signature())
    b.prefetch(b.buffer(0), b.constant(U32, 64))
    place = b.buffer(0), b.load(U32, b.buffer(1), b.confine(b.buffer(1), b.lane(), 4)), 64
    b.store_quads(*place, [word + 1 for word in b.load_quads(U32, 2, *place)])
    return b.finish(lanes=8)


@pytest.fixture(scope="module")
def modules():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    options = Options(entry="main", profile="cs_6_6")
    shader = compile_shader("a.hlsl", MemorySources({"a.hlsl": SHADER}), options)
    functions = shader.function, build_tiles(), build_traversal(8), moving_quads()
    return [write_module(each, has_mask_registers=False).text for each in functions]


@pytest.mark.parametrize(
    ("triple", "cpu", "start"),
    [
        ("aarch64-unknown-linux-gnu", "generic", ELF),
        ("arm64-apple-darwin", "apple-m1", MACH_O),
        ("x86_64-apple-darwin", "haswell", MACH_O),
        ("x86_64-pc-windows-msvc", "haswell", ELF),
    ],
)
def test_a_shader_the_rasteriser_and_ray_traversal_compile(modules, triple, cpu, start):
    for text in modules:
        code = Target(triple, cpu).compile(text)
        assert code.startswith(start)
        assert b"inline-asm" not in code  # Which Windows takes for the name of a function.
