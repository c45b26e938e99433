"""Counts against values worked out by hand on 8×8 frames, and against a driver's."""

import numpy as np
import pytest

import framestep
from engine.capture.pipelines import Cull, DepthStencil, StencilFace, StencilOp, Topology
from engine.capture.resources import Filter, Sampler
from engine.formats.dxgi import Format
from engine.profile.counting.frame import count_frame
from engine.profile.gpu import load_gpu
from engine.profile.profile import profile_of
from engine.profile.tracing import heat_map, line_costs
from engine.replay import Replay, Settings
from tests.engine.debug.frames import FILE, Frame, line_of
from tests.engine.profile.frames import WHITE


def counted(frame, event=None):
    return framestep.open(frame).profile(event)["total"]["counted"]


def has(found, **expected):
    assert {name: found[name] for name in expected} == expected


def shapes(frame, *pixels, topology=Topology.TRIANGLE_LIST):
    """Corners are x and y in pixels, and z."""
    source = "float4 VSMain(float3 p : POSITION) : SV_Position { return float4(p, 1); }" + WHITE
    inputs = {"POSITION": Format.R32G32B32_FLOAT}
    path = frame.add_source(FILE, source)
    frame.set_pipeline(frame.graphics_pipeline(path, inputs=inputs, cull=Cull.BACK))
    corners = np.array(pixels).reshape(-1, 3) * [0.25, -0.25, 1] + [-1, 1, 0]
    frame.set_topology(topology)
    frame.set_vertex_buffers(frame.buffer(corners.astype(np.float32)))
    return frame.draw(len(corners))


def test_a_triangle_its_quads_and_its_bytes():
    frame = Frame()
    # Rows of 4, 3, 2 and 1 pixels: quads with 4, 3 and 3 live.
    shapes(frame, (0, 0, 0.5), (4.25, 0, 0.5), (0, 4.25, 0.5))
    found = counted(frame)
    has(found, vertices=3, primitives=1, pixels_shaded=10, pixels_written=10, helper_lanes=2)
    has(found, quads={"1": 0, "2": 0, "3": 2, "4": 1}, bytes_read=3 * 12, bytes_written=10 * 16)


def test_each_way_to_lose_a_primitive():
    frame = Frame()
    shapes(
        frame,
        [(0, 0, 0.5), (0, 4, 0.5), (4, 0, 0.5)],  # Faces away.
        [(9, 0, 0.5), (12, 0, 0.5), (9, 4, 0.5)],  # Off the screen.
        [(0, 0, 0.5), (2, 2, 0.5), (4, 4, 0.5)],  # No area.
        [(1, 1, 0.5), (1.25, 1, 0.5), (1, 1.25, 0.5)],  # Between pixel centres.
        [(0, 0, 0.5), (8, 0, 0.5), (0, 8, -0.5)],  # Through the near plane.
    )
    found = counted(frame)
    has(found, vertices=15, primitives=5, primitives_culled=2, primitives_empty=2)
    has(found, primitives_clipped=1, primitives_rasterized=1)


def test_a_strip_submits_each_vertex_once():
    frame = Frame()
    corners = (0, 0, 0.5), (8, 0, 0.5), (0, 8, 0.5), (8, 8, 0.5)
    shapes(frame, *corners, topology=Topology.TRIANGLE_STRIP)
    # The four quads on the diagonal are shaded for both triangles.
    has(counted(frame), vertices=4, primitives=2, pixels_shaded=64, helper_lanes=16)


def test_early_late_and_discarded_pixels():
    frame = Frame(depth=Format.D32_FLOAT)
    frame.clear_depth(frame.depth)
    left = "float4 PSMain(Corner c) : SV_Target { clip(3 - c.position.x); return 1; }"
    deep = "float4 PSMain(out float z : SV_Depth) : SV_Target { z = 0.4; return 1; }"
    with frame.marker("All") as marker:
        first = frame.cover(left, z=0.25, file="a.hlsl")
        second = frame.cover(WHITE, z=0.5, file="b.hlsl")
        third = frame.cover(deep, file="c.hlsl")
    profile = framestep.open(frame).profile()
    by_id = {each["id"]: each["counted"] for each in profile["events"] + profile["markers"]}
    has(by_id[first], pixels_shaded=64, pixels_discarded=40, pixels_written=24)
    has(by_id[second], pixels_rejected_early=24, pixels_shaded=40, helper_lanes=8)
    has(by_id[third], pixels_rejected_early=0, pixels_rejected_late=24, pixels_written=40)
    has(by_id[marker], pixels_covered=192, pixels_written=104, context_rolls=3, vertices=9)
    has(profile["events"][0]["counted"], bytes_written=64 * 4)


def test_pixels_and_samples_under_multisampling():
    frame = Frame(samples=4)
    frame.cover(WHITE, instances=2)
    has(counted(frame), vertices=6, pixels_shaded=128, pixels_written=128, samples_written=512)


def test_filters_bit_depths_and_mips():
    frame = Frame()
    wide = frame.texture(4, 4, Format.R32G32B32A32_FLOAT)
    frame.bind(t0=frame.texture(32, 32, mips=None), t1=wide, s0=Sampler())
    frame.cover("""
    Texture2D a : register(t0); Texture2D b : register(t1); SamplerState s : register(s0);
    float4 PSMain(Corner c) : SV_Target {
        return a.Sample(s, c.uv) + a.SampleLevel(s, c.uv, 0.5) + b[uint2(1, 1)];
    }""")
    found = counted(frame)
    has(found, texture_accesses=192, mips={"0": 64, "2": 64})
    has(found["accesses_by_filter"], trilinear=128, load=64, bilinear=0)
    has(found["accesses_by_bits"], **{"32": 128, "128": 64})
    # Four texels of mip 2, eight of mips 0 and 1, and one wide one.
    assert found["bytes_read"] == 64 * (4 * 4 + 8 * 4 + 16)


@pytest.mark.parametrize(("mip_filter", "mip"), [(Filter.POINT, "2"), (Filter.LINEAR, "1")])
def test_a_sample_counts_under_a_mip_that_it_reads(mip_filter, mip):
    frame = Frame()
    frame.bind(t0=frame.texture(32, 32, mips=None), s0=Sampler(mip_filter=mip_filter))
    frame.cover("""
    Texture2D a : register(t0); SamplerState s : register(s0);
    float4 PSMain(Corner c) : SV_Target { return a.SampleLevel(s, c.uv, 1.75); }""")
    has(counted(frame), mips={mip: 64})


@pytest.mark.parametrize(("on_pass", "written"), [(StencilOp.KEEP, 0), (StencilOp.REPLACE, 1)])
def test_a_stencil_that_is_kept_is_not_written(on_pass, written):
    frame, face = Frame(depth=Format.D32_FLOAT_S8X24_UINT), StencilFace(on_pass=on_pass)
    tests = DepthStencil(depth_test=False, stencil_test=True, front=face, back=face)
    frame.cover(WHITE, depth_stencil=tests)
    has(counted(frame), bytes_read=64, bytes_written=64 * (16 + written))


def test_instructions_in_a_divergent_loop():
    frame = Frame()
    frame.bind(u0=frame.buffer(np.zeros(4, np.float32)).uav(stride=4))
    frame.compute(
        """
    RWStructuredBuffer<float> data : register(u0);
    [numthreads(4, 1, 1)] void CSMain(uint id : SV_GroupIndex) {
        float x = data[id];
        for (uint i = 0; i < id; i++)
            x = sin(x);
        data[id] = x;
    }""",
        1,
    )
    found = framestep.open(frame).profile(instructions=True)
    counts = found["total"]["counted"]
    # Lanes go round 0, 1, 2 and 3 times, and test once more than that.
    has(counts["instructions_by_class"], transcendental=6, buffer=8, branch=10)
    has(counts, threads=4, bytes_read=16, bytes_written=16)
    (sine,) = (x for x in found["shaders"][0]["instructions"] if x["class"] == "transcendental")
    assert (sine["line"], sine["counted"]["hit_rate"]) == (6, 3)
    assert 0.5 < counts["lane_use"] < 1


def test_atomics_and_barriers_count_once_for_each_thread():
    frame = Frame()
    frame.bind(u0=frame.buffer(np.zeros(4, np.uint32)).uav(stride=4))
    frame.compute(
        """
    RWStructuredBuffer<uint> data : register(u0); groupshared uint tile[64];
    [numthreads(64, 1, 1)] void CSMain(uint id : SV_GroupIndex) {
        tile[id] = id;
        GroupMemoryBarrierWithGroupSync();
        InterlockedAdd(data[0], tile[63 - id]);
    }""",
        2,
    )
    has(counted(frame)["instructions_by_class"], buffer=128, groupshared=256, barrier=128)


def test_the_costly_line_and_the_costly_pixels():
    source = """
    float4 PSMain(Corner c) : SV_Target {
        float x = c.uv.y;
        if (c.position.x > 4)
            for (int i = 0; i < 10; i++) x = sin(x);
        return x;
    }"""
    frame, gpu = Frame(), load_gpu()
    event = frame.cover(source)
    replay = frame.replay()
    lines = line_costs(profile_of(replay, gpu), event)
    del lines[FILE, 1]  # The vertex shader.
    assert max(lines, key=lines.get) == (FILE, line_of(source, "sin"))
    heat = heat_map(replay, gpu, event, (8, 8))
    # Nine instructions of 4 cycles; then ten of a multiply, a fraction and a slow instruction.
    assert heat.tolist() == [[36] * 4 + [36 + 10 * (4 + 4 + 16)] * 4] * 8


def test_the_thread_count_changes_nothing():
    one, three = (framestep.open("slow-pass", threads=count).profile() for count in (1, 3))
    assert one == three


def test_threads_trace_addresses_in_the_order_that_one_does():
    frame = Frame()
    frame.set_targets(frame.texture(256, 128))
    frame.bind(t0=frame.texture(256, 128))
    source = """
    Texture2D image : register(t0);
    float4 PSMain(Corner c) : SV_Target { return image[c.position.xy]; }"""
    frame.cover(source, instances=2)
    replays = (Replay(frame.finish(), (), Settings(threads=count)) for count in (1, 3))
    one, three = (count_frame(replay)[-1].addresses for replay in replays)
    assert len(one.y) and one.y.tolist() == three.y.tolist()


# Mesa 22.3.6's lavapipe, through RenderDoc's counters: vertices read, primitives assembled, samples
# passed, and pixel shader invocations. The API lets the last include helpers and hidden pixels.
LAVAPIPE = [
    (6, 2, 185600, 193952),
    (36, 12, 18774, 22528),
    (6912, 2304, 21650, 76096),
    (3072, 1024, 12803, 36000),
    (2304, 768, 6234, 22688),
    (3, 1, 230400, 233280),
]


def test_a_scene_agrees_with_lavapipe(shared):
    events = framestep.open(shared / "scenes/basic.rdc").profile()["events"]
    draws = [each["counted"] for each in events if each["kind"] == "draw"]
    for ours, (*defined, invocations) in zip(draws, LAVAPIPE, strict=True):
        assert [ours["vertices"], ours["primitives"], ours["samples_written"]] == defined
        assert ours["samples_written"] <= ours["pixels_shaded"] <= invocations
        assert ours["vertex_invocations"] <= ours["vertices"]


def test_an_event_that_does_not_exist():
    with pytest.raises(framestep.CaptureError, match="no event 999"):
        counted(Frame(), 999)
