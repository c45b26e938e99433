"""A Direct3D 11 program's chunks, laid out as RenderDoc's serialisers write them."""

import struct

from tests.engine.importers.renderdoc.writing import (
    NULL,
    array,
    data,
    f32,
    flags,
    i32,
    ids,
    pointer,
    record,
    text,
    u8,
    u32,
    u64,
)
from tests.hlsl.bytecode.assembly import assemble

RGBA8, RGBA8_TYPELESS, RGBA8_SRGB, FLOAT4, R24G8, D24S8 = 28, 27, 29, 2, 44, 45
SIZE = 4
BACK_BUFFER, BACK_VIEW, VERTICES, LAYOUT, VERTEX_SHADER, CONSTANTS = range(10, 16)
FLAT, TEXTURED, POINT_SAMPLER = 16, 17, 18
_POSITION = [("SV_Position", 0, 3, 0, 15)]
_TARGET = [("SV_Target", 0, 3, 0, 15)]
_DECLARE_POSITION = "dcl_input_ps_siv v0.xyzw, 1"


def floats(*values):
    return struct.pack(f"<{len(values)}f", *values)


def texture_desc(format, size=SIZE, mips=1, slices=1, samples=1):
    return record(u32(size, size, mips, slices, format) + record(u32(samples, 0)) + u32(0, 0, 0, 0))


def snapshot(targets=(), pixel_shader=0):
    """A context with the shared triangle, shaders and viewport bound."""

    def stage(shader=0, constants=0, sampler=0):
        buffers = array(ids(constants, *[0] * 13)) + array(u32(*[0] * 14))
        views = array(u32(*[4096] * 14)) + array(ids(*[0] * 128)) + array(ids(sampler, *[0] * 15))
        return record(ids(shader) + buffers + views + array(ids(*[0] * 253)) + u32(0))

    streams = array(ids(VERTICES, *[0] * 31)) + array(u32(*[16] * 32)) + array(u32(*[0] * 32))
    assembler = record(ids(LAYOUT) + u32(4) + streams + ids(0) + u32(0, 0))
    stages = stage(VERTEX_SHADER) + stage() * 3 + stage(pixel_shader, CONSTANTS, POINT_SAMPLER)
    compute = stage() + array(ids(*[0] * 64))
    stream_out = record(array(ids(*[0] * 4)) + array(u32(*[0] * 4)))
    viewports = array(record(f32(0, 0, SIZE, SIZE, 0, 1)) * 16)
    rasterizer = record(u32(1, 0) + viewports + array(record(i32(0, 0, 0, 0)) * 16) + ids(0))
    blend = ids(0) + u32(0) + ids(0) + array(f32(1, 1, 1, 1)) + u32(0xFFFFFFFF)
    views = ids(0) + array(ids(*(*targets, *[0] * 8)[:8])) + u32(len(targets))
    merger = record(blend + views + array(ids(*[0] * 64)))
    parts = assembler + stages + compute + stream_out + rasterizer + merger
    return record(parts + ids(0) + u32(0))


class Program:
    """Starts with a 4×4 back buffer, one triangle that covers it, and two pixel shaders."""

    def __init__(self):
        self.created, self.calls = [], []
        self.create(1002, u32(0) + ids(BACK_BUFFER) + texture_desc(RGBA8))
        self.create(1018, ids(BACK_BUFFER) + NULL + ids(BACK_VIEW))
        self.buffer(VERTICES, self.triangle(0.5))
        self.buffer(CONSTANTS, floats(1, 0, 0, 1))
        element = record(text("POSITION") + u32(0, FLOAT4, 0, 0, 0, 0))
        self.create(1021, array(element) + u32(1) + data(b"") + u64(0) + ids(LAYOUT))
        position = "dcl_input v0.xyzw\ndcl_output_siv o0.xyzw, 1\nmov o0.xyzw, v0.xyzw\nret"
        self.shader(
            1007, VERTEX_SHADER, assemble("vs", position, [("POSITION", 0, 3, 0, 15)], _POSITION)
        )
        flat = "dcl_constantbuffer cb0[1]\ndcl_output o0.xyzw\nmov o0.xyzw, cb0[0].xyzw\nret"
        self.shader(1012, FLAT, assemble("ps", flat, (), _TARGET))
        textured = f"""dcl_resource_texture2d t0, 0x5555
            dcl_sampler s0
            {_DECLARE_POSITION}
            dcl_output o0.xyzw
            dcl_temps 1
            mul r0.xyzw, v0.xyxy, l(0.25,0.25,0.25,0.25)
            sample_l o0.xyzw, r0.xyxy, t0.xyzw, s0, l(0)
            ret"""
        self.shader(1012, TEXTURED, assemble("ps", textured, _POSITION, _TARGET))
        point = u32(0, 3, 3, 3) + f32(0) + u32(1, 1) + array(f32(0, 0, 0, 0)) + f32(0, 1000)
        self.create(1025, record(point) + ids(POINT_SAMPLER))

    @staticmethod
    def triangle(z):
        return floats(-1, 1, z, 1, 3, 1, z, 1, -1, -3, z, 1)

    def chunks(self):
        begin = (4, snapshot([BACK_VIEW], FLAT) + array([]))
        return [*self.created, begin, *self.calls, (6, ids(1))]

    def create(self, number, values):
        self.created.append((number, values))

    def call(self, number, values=()):
        self.calls.append((number, [*ids(1), *values]))

    def buffer(self, number, contents, misc=0, stride=0):
        desc = record(u32(len(contents), 0, 0, 0, misc, stride))
        given = pointer(data(b"") + u32(0, 0))
        self.create(1006, desc + given + ids(number) + data(contents) + u64(len(contents)))

    def shader(self, chunk, number, code):
        self.create(chunk, data(code) + u64(len(code)) + ids(0, number))

    def texture(self, number, desc, *subresources):
        given = array(record(data(b"") + u32(0, 0)) * len(subresources))
        contents = [value for part in subresources for value in data(part) + u32(len(part))]
        self.create(1004, desc + given + ids(number) + contents)

    def saved_contents(self, number, row_pitch, *subresources):
        parts = [value for part in subresources for value in u32(row_pitch) + data(part)]
        self.create(3, u32(4) + ids(number) + u32(len(subresources)) + flags(False) + parts)

    def view(self, number, resource, format, first_mip=0):
        desc = pointer(u32(format, 4) + record(u32(first_mip, 0xFFFFFFFF)))
        self.create(1017, ids(resource) + desc + ids(number))

    def depth_state(self, number, comparison, stencil_comparison=None):
        face = record(u32(1, 1, 1, stencil_comparison or 8))
        tests = flags(True) + u32(1, comparison) + flags(bool(stencil_comparison))
        self.create(1023, record(tests + u8(255, 255) + face + face) + ids(number))

    def set_targets(self, *views, depth=0):
        self.call(1065, u32(len(views)) + array(ids(*views)) + ids(depth))

    def sample(self, view):
        self.call(1056, ids(TEXTURED) + array([]) + u32(0))
        self.call(1054, u32(0, 1) + array(ids(view)))

    def write(self, resource, contents, offset=0):
        self.call(1076, ids(resource) + u32(0, 2, 0))
        span = u32(0, 2, 0, offset, offset + len(contents))
        self.call(1077, ids(resource) + span + data(contents))

    def update(self, resource, contents, box=None, row_pitch=0):
        place = ids(resource) + u32(0) + (pointer(u32(*box)) if box else NULL)
        rest = flags(True) + data(contents) + u32(len(contents))
        self.call(1080, place + u32(row_pitch, 0, 0xFFFFFFFF) + rest)

    def draw(self, color=None, z=None):
        if color:
            self.write(CONSTANTS, floats(*color))
        if z is not None:
            self.update(VERTICES, self.triangle(z))
        self.call(1072, u32(3, 0) + array([]))
