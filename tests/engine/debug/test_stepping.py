import json

import numpy as np
import pytest

from engine.capture.edits import ReplaceSource
from engine.capture.findings import Pixel, Thread, Vertex
from engine.capture.pipelines import Cull, Topology
from engine.capture.resources import AddressMode, Sampler
from engine.debug.draws.locate import trace
from engine.debug.errors import DebugError
from engine.debug.stepping.breakpoints import Breakpoint
from engine.debug.stepping.debugger import Debugger
from engine.debug.stepping.matching import first_parting
from engine.debug.stepping.moved_lines import moved_line
from engine.formats.dxgi import Format
from tests.engine.debug.frames import FILE, Frame, line_of

SHADER = """
cbuffer Material : register(b0) { float gain; float spare; };
static int calls;
struct Pair { float a; float2 b; };
float twice(float x, out float halved) {
    calls++;
    halved = x / 2;
    return x * 2;
}
float4 PSMain(Corner c) : SV_Target {
    float x = floor(c.position.x);
    Pair pair;
    float table[3] = { 1, 2, 3 };
    for (int i = 0; i < 3; i++) {
        table[i] += twice(x + i, pair.a);
    }
    if (x > 2)
        pair.b = float2(gain, 7);
    else
        pair.b = 0;
    float root = sqrt(x - 4);
    clip(6.5 - x);
    return float4(table[2], pair.a, pair.b);
} // PSMain
"""


def at(text):
    return line_of(SHADER, text)


@pytest.fixture(scope="module")
def replay():
    frame = Frame()
    frame.bind(b0=[10.0, 2.0])
    frame.cover(SHADER)
    return frame.replay()


@pytest.fixture
def debugger(replay):
    return Debugger(trace(replay, Pixel(3, 5)))


def local(debugger, name, level=0):
    readings = [reading for group in debugger.variables(level) for reading in group.readings]
    return next(reading for reading in readings if reading.name == name)


def test_steps_name_what_they_change(debugger):
    steps = [(step.line, step.changes) for step in debugger.trace.steps if step.changes]
    assert steps[:8] == [
        (at("floor"), {"x": 3}),
        (at("float table"), {"table": [1, 2, 3]}),
        (at("for (int"), {"i": 0}),
        (at("+= twice"), {"x": 3}),
        (at("calls++"), {"calls": 1}),
        (at("halved = "), {"halved": 1.5}),
        (at("return x"), {"return": 6}),
        (at("+= twice"), {"pair.a": 1.5, "table[0]": 7}),
    ]
    assert (at("float2(gain"), {"pair.b": [10, 7]}) in steps
    assert debugger.trace.outputs == {"SV_TARGET0": [13, 2.5, 10, 7]}
    assert json.loads(json.dumps(debugger.trace.as_json()))["inputs"]["TEXCOORD0"] == [
        7 / 16,
        11 / 16,
    ]


def test_a_store_to_a_buffer_has_the_shape_of_its_type():
    source = """
    struct Item { float2x2 m; bool on; int id; }; RWStructuredBuffer<Item> items : register(u0);
    [numthreads(1, 1, 1)] void CSMain() {
        Item item = { 1, 2, 3, 4, true, -5 };
        items[1] = item;
        items[0].m = item.m;
    }"""
    frame = Frame()
    frame.bind(u0=frame.buffer(48))
    frame.compute(source, 1)
    assert [step.changes for step in trace(frame.replay(), Thread((0, 0, 0))).steps[1:3]] == [
        {"items[1]": {"m": [[1, 2], [3, 4]], "on": True, "id": -5}},
        {"items[0].m": [[1, 2], [3, 4]]},
    ]


@pytest.mark.parametrize("directive", ["#line 100", '#line 100 "gone.hlsl"', f'#line 100 "{FILE}"'])
def test_steps_name_text_that_can_be_edited_whatever_line_says(directive):
    source = f"\n{directive}\nfloat4 PSMain() : SV_Target {{\nreturn __LINE__;\n}}"
    frame = Frame()
    frame.cover(source)
    step = trace(frame.replay(), Pixel(0, 0)).steps[0]
    assert (step.file, step.line, step.changes) == (FILE, 4, {"return": [101] * 4})


def test_stepping_into_over_and_out(debugger):
    assert debugger.run_to(FILE, at("+= twice"))
    call = debugger.step
    debugger.step_into()
    assert debugger.stack == [("twice", FILE, at("calls++")), ("PSMain", FILE, at("+= twice"))]
    assert local(debugger, "table", level=1).value == [1, 2, 3]
    debugger.step_out()
    assert (debugger.step.line, local(debugger, "twice()").value) == (at("+= twice"), 6)
    debugger.step_over(backwards=True)
    assert debugger.step is call
    debugger.step_over()
    assert debugger.step.line == at("for (int")
    assert [child.changed for child in local(debugger, "table").children] == [True, False, False]
    debugger.step_into(backwards=True)
    debugger.step_into(backwards=True)
    debugger.step_out(backwards=True)
    assert debugger.step is call


def test_continuing_stops_at_the_ends(debugger):
    assert not debugger.resume() and debugger.step is debugger.trace.steps[-1]
    assert local(debugger, "SV_TARGET0").text == "(13, 2.5, 10, 7)"
    assert not debugger.run_to(FILE, at("pair.b = 0"), backwards=True)
    assert debugger.step is debugger.trace.steps[-1]
    assert not debugger.resume(backwards=True) and debugger.step.index == 0


@pytest.mark.parametrize(
    ("condition", "hits", "expected"),
    [("", 0, [3, 4, 5]), ("x > 3", 0, [4, 5]), ("", 2, [4]), ("x != 4 && calls < 9", 2, [5])],
)
def test_breakpoints(debugger, condition, hits, expected):
    debugger.breakpoints = [Breakpoint(FILE, at("halved = "), condition, hits)]
    seen = []
    while debugger.resume():
        seen.append(debugger.watch("x").value)
    while debugger.resume(backwards=True):
        seen.append(debugger.watch("x").value)
    assert seen == expected + expected[::-1]


def test_variables_that_have_no_value_say_so(debugger):
    debugger.run_to(FILE, at("if (x > 2)"))
    assert local(debugger, "pair").text == "{2.5, (?, ?)}"
    assert local(debugger, "Material").value == {"gain": 10, "spare": 2}
    assert local(debugger, "calls").value == 3


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("table[calls - 1] * gain + spare", "132"),
        ("x, x", "0x40400000"),
        ("calls, b", "0b" + "0" * 30 + "11"),
        ("-calls, u", "4294967293"),
        ("x, i", str(0x40400000)),
        ("float3(1, x / 15, 0), c", "#ff3300"),
        ("max(x, calls + 1)", "4"),
        ("ddx(x)", "1"),
        ("x > 2", "true"),
    ],
)
def test_watches(debugger, text, shown):
    debugger.run_to(FILE, at("if (x > 2)"))
    assert debugger.watch(text).text == shown


@pytest.mark.parametrize("text", ["nothing", "x = 1", "1 +", "root", ""])
def test_bad_watches_are_refused(debugger, text):
    debugger.step_over()
    with pytest.raises(DebugError):
        debugger.watch(text)


@pytest.mark.parametrize("has_producers", [False, True])
def test_a_watch_reads_all_of_the_target_as_it_was_before_the_draw(has_producers):
    frame = Frame()
    wide = frame.texture(64, 8, Format.R32G32B32A32_FLOAT)
    frame.clear(wide, (5, 5, 5, 5))
    frame.set_targets(wide)
    frame.bind(t0=wide)
    source = """
    Texture2D own : register(t0);
    [maxvertexcount(3)] void GSMain(triangle Corner c[3], inout TriangleStream<Corner> stream) {
        for (int n = 0; n < 3; n++) stream.Append(c[n]);
    }
    float4 PSMain() : SV_Target { return 1; }"""
    event = frame.cover(source, gs="GSMain" if has_producers else None)
    debugger = Debugger(trace(frame.replay(), Pixel(2, 2), event))
    assert [debugger.watch(f"own[uint2({x}, 2)].r").value for x in (2, 60)] == [5, 5]


def test_lanes(debugger):
    debugger.run_to(FILE, at("if (x > 2)"))
    across = debugger.across("x")
    assert [(each.invocation.x, each.invocation.y) for each in across] == [
        (2, 4),
        (3, 4),
        (2, 5),
        (3, 5),
    ]
    assert [each.reading.value for each in across] == [2, 3, 2, 3]
    debugger.step_over()
    assert [each.reading is None for each in debugger.across("x")] == [True, False, True, False]
    assert debugger.trace.lines(FILE)[at("pair.b = 0")] == 0
    debugger.switch_lane(across[0].thread)
    assert debugger.step.line == at("pair.b = 0")
    assert debugger.trace.outputs == {"SV_TARGET0": [11, 2, 0, 0]}


def test_running_to_a_nan_a_discard_and_a_last_write(replay, debugger):
    assert debugger.run_to_nan() and debugger.step.line == at("sqrt")
    assert not debugger.run_to_discard()
    assert debugger.go_to_last_write("table[1]") and debugger.watch("i").value == 1
    assert debugger.go_to_last_write("pair.a") and debugger.step.line == at("halved = ")
    discarded = Debugger(trace(replay, Pixel(7, 0)))
    assert discarded.trace.discarded and discarded.trace.note == "this fragment was discarded"
    assert not discarded.run_to_nan()
    assert discarded.run_to_discard() and discarded.step.line == at("clip(")


def edited(replay, old, new):
    return replay.with_edits([ReplaceSource(FILE, replay.source(FILE).text.replace(old, new))])


def test_an_edit_keeps_the_statement_and_its_hit(replay, debugger):
    debugger.breakpoints = [Breakpoint(FILE, at("return x"), hits=2)]
    debugger.resume()
    after = edited(
        replay,
        "    halved = x / 2;\n    return x * 2;",
        "\nfloat y = x;\n    halved = x / 4;\n    return y * 2;",
    )
    debugger.follow(trace(after, debugger.trace.invocation, debugger.trace.event))
    assert (debugger.step.line, debugger.watch("halved").value) == (at("return x") + 2, 1)
    assert moved_line("a\nb\nc", "new\na\nc", 3) == 3 == moved_line("a\nb\nc", "new\na\nc", 2)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("x / 2", "x / 4", ("value", "halved = ", "halved", 1.5, 0.75)),
        ("x * 2", "x * 3", ("value", "return x", "return", 6, 9)),
        ("x > 2", "x > 3", ("branch", "x > 2", "", None, None)),
        ("Pair pair;", "Pair pair;\nx += 1;", ("value", "float table", "x", 3, 4)),
        ("    halved = x / 2;\n", "", ("value", "halved = ", "halved", 1.5, None)),
        ("floor(c.position.x)", "twice(1.5, x)", ("value", "calls++", "calls", 1, 2)),
        (
            "floor(c.position.x)",
            "twice(1.5, c.uv.x)",
            ("value", "floor", "c.uv", [7 / 16, 11 / 16], [0.75, 11 / 16]),
        ),
        ("sqrt(x - 4)", "twice(x, c.uv.x)", ("value", "sqrt", "root", "NaN", 6)),
        ("Pair pair;", "// Note\nfloat extra = 1;\nPair pair;", None),
    ],
)
def test_first_parting(replay, debugger, old, new, expected):
    found = first_parting(debugger.trace, trace(edited(replay, old, new), Pixel(3, 5)))
    if expected is None:
        assert found is None
    else:
        what, text, *values = expected
        old = "NaN" if found.old != found.old else found.old
        assert [found.what, found.line, found.name, old, found.new] == [
            what,
            at(text),
            *values,
        ]


def test_a_long_trace_is_cut_but_keeps_its_outputs(replay, debugger):
    short = trace(replay, Pixel(3, 5), limit=len(debugger.trace.recording.log) // 2)
    assert short.truncated and 0 < len(short.steps) < len(debugger.trace.steps)
    assert short.outputs == debugger.trace.outputs


def test_every_kind_of_variable():
    source = """
    struct Packed { int low : 3; uint high : 5; };
    Texture2D sky : register(t0);
    float4 PSMain(Corner c) : SV_Target {
        Packed bits = { -2, 9 };
        float2x3 m = { 1, 2, 3, 4, 5, 6 };
        half tenth = 0.1;
        uint64_t big = 1ull << 40;
        bool2 right = c.uv > 0.5;
        Texture2D image = sky;
        return image[uint2(0, 0)] + bits.low + m._11 + tenth + big + right.x;
    }"""
    frame = Frame()
    frame.bind(t0=frame.texture(1, 1, name="Sky"))
    frame.cover(source, flags=["-enable-16bit-types"])
    debugger = Debugger(trace(frame.replay(), Pixel(6, 1)))
    debugger.resume()
    assert {reading.name: reading.text for reading in debugger.variables()[1].readings[2:]} == {
        "bits": "{-2, 9}",
        "m": "{(1, 2, 3), (4, 5, 6)}",
        "tenth": "0.1",
        "big": str(2**40),
        "right": "(true, false)",
        "image": "Sky",
    }
    assert debugger.watch("tenth, x").text == "0x2E66"
    with pytest.raises(DebugError, match="no level 1"):
        debugger.variables(level=1)


def test_an_endless_loop_can_be_stepped():
    source = """
    float4 PSMain(Corner c) : SV_Target {
        float x = c.position.x;
        while (x != 0) x = 1 - x;
        return x;
    }"""
    frame = Frame()
    event = frame.cover(source)
    found = trace(frame.replay(), Pixel(2, 2), event, limit=200)
    assert found.truncated and not found.outputs and "did not end" in found.note
    assert [step.changes["x"] for step in found.steps[:8:2]] == [2.5, -1.5, 2.5, -1.5]
    debugger = Debugger(found, [Breakpoint(FILE, line_of(source, "while"), hits=3)])
    assert debugger.resume() and debugger.step.index == 5


def test_the_chosen_wave_of_a_long_group_is_whole():
    source = """
    groupshared uint totals[128];
    [numthreads(128, 1, 1)] void CSMain(uint i : SV_GroupIndex) {
        uint total = 0;
        for (uint n = 0; n < 10; n++) total += i;
        totals[i] = total;
        GroupMemoryBarrierWithGroupSync();
        uint other = totals[127 - i];
    }"""
    frame = Frame()
    frame.compute(source, 1)
    debugger = Debugger(trace(frame.replay(), Thread((120, 0, 0)), limit=120))
    assert not debugger.trace.truncated and debugger.trace.steps[-2].changes == {"other": 70}
    debugger.resume()
    assert debugger.watch("totals[1]").value == 10
    assert debugger.trace.in_thread(0).truncated


def test_stores_are_named_by_member():
    source = """
    struct Item { int id; float3 place; };
    RWStructuredBuffer<Item> items : register(u0); RWByteAddressBuffer raw : register(u1);
    [numthreads(2, 1, 1)] void CSMain(uint i : SV_GroupIndex) {
        items[i].place.yz = float2(1, 2);
        items[i].id = 5;
        raw.Store(4 * i, 9u);
    }"""
    frame = Frame()
    frame.bind(u0=frame.buffer(32), u1=frame.buffer(8))
    frame.compute(source, 1)
    changes = [step.changes for step in trace(frame.replay(), Thread((1, 0, 0))).steps[:3]]
    assert changes == [{"items[1].place.yz": [1, 2]}, {"items[1].id": 5}, {"raw at byte 4": 9}]


def test_a_sample_shows_its_texels_and_weights():
    source = """
    Texture2D<float> ramp : register(t0); SamplerState smooth : register(s0);
    float4 PSMain(Corner c) : SV_Target {
        float2 uv = c.uv;
        return ramp.Sample(smooth, uv);
    }"""
    frame, clamp = Frame(), AddressMode.CLAMP
    ramp = frame.texture_from(np.array([[0, 16], [32, 48]], np.float32), name="Ramp")
    frame.bind(t0=ramp, s0=Sampler(address_u=clamp, address_v=clamp))
    frame.cover(source)
    debugger = Debugger(trace(frame.replay(), Pixel(2, 3)))
    assert debugger.run_to_sample() and debugger.step.line == line_of(source, ".Sample")
    [use] = debugger.texture_uses()
    assert (use.resource_name, use.coordinates, use.lod) == ("Ramp", [5 / 16, 7 / 16], 0)
    weights = {(texel.x, texel.y): texel.weight * 64 for texel in use.texels}
    assert weights == {(0, 0): 35, (1, 0): 5, (0, 1): 21, (1, 1): 3}
    assert use.result[0] == (5 * 16 + 21 * 32 + 3 * 48) / 64


def test_what_is_not_there_is_named():
    source = "\nfloat4 PSMain(Corner c) : SV_Target { return 1; }"
    frame = Frame()
    clear = frame.clear(frame.target)
    culled = frame.cover(source, mirror=-1.0, cull=Cull.BACK)
    replay = frame.replay()
    for invocation, event, message in [
        (Pixel(1, 1), None, f"no fragment covers pixel 1,1 of Target since event {clear} cleared"),
        (Pixel(1, 1, primitive=4), None, "no fragment with primitive 4 covers pixel 1,1"),
        (Pixel(1, 1), culled, "primitive 0 was culled"),
        (Pixel(1, 1, primitive=4), culled, f"no fragment of event {culled} covers pixel 1,1 with"),
        (Pixel(8, 0), culled, "outside"),
        (Pixel(-1, 0), None, "outside"),
        (Vertex(3), culled, "there is no vertex 3"),
        (Vertex(0, 1), culled, "there is no instance 1"),
        (Vertex(0), clear, "is not a draw"),
        (Thread((0, 0, 0)), None, "no dispatch"),
    ]:
        with pytest.raises(DebugError, match=message):
            trace(replay, invocation, event)


@pytest.mark.parametrize("topology", [Topology.TRIANGLE_LIST, Topology.TRIANGLE_FAN])
def test_a_vertex_is_counted_by_its_place_in_the_draw(topology):
    source = """
    float4 VSMain(uint id : SV_VertexID, uint copy : SV_InstanceID) : SV_Position {
        return float4(id, copy, 0, 1);
    }"""
    frame = Frame()
    frame.set_pipeline(frame.graphics_pipeline(source, ps=None))
    frame.set_topology(topology)
    frame.set_index_buffer(frame.buffer(np.arange(60, dtype=np.uint16)[::-1] // 2))
    frame.draw_indexed(57, 3, first=3)
    assert trace(frame.replay(), Vertex(40, 2)).outputs == {"SV_POSITION0": [8, 2, 0, 1]}


def test_a_fragment_sees_what_earlier_ones_wrote():
    source = """
    RWStructuredBuffer<uint> count : register(u0);
    float4 PSMain(Corner c) : SV_Target { uint n; InterlockedAdd(count[0], 1, n); return n; }"""
    frame = Frame()
    frame.bind(u0=frame.buffer(4))
    event = frame.cover(source, instances=2)
    replay = frame.replay()
    last, first = (trace(replay, Pixel(5, 6, instance), event) for instance in (None, 0))
    assert last.outputs["SV_TARGET0"] == replay.image()[6, 5].tolist()
    assert first.outputs["SV_TARGET0"][0] == last.outputs["SV_TARGET0"][0] - 64


def test_a_thread_sees_its_group_and_earlier_groups():
    source = """
    RWStructuredBuffer<uint> sums : register(u0);
    groupshared uint squares[40];
    [numthreads(20, 2, 1)] void CSMain(uint3 id : SV_DispatchThreadID, uint i : SV_GroupIndex) {
        squares[i] = i * i;
        GroupMemoryBarrierWithGroupSync();
        uint mirrored = squares[39 - i];
        InterlockedAdd(sums[i], mirrored);
    }"""
    frame = Frame()
    frame.bind(u0=frame.buffer(160))
    frame.compute(source, 3)
    debugger = Debugger(trace(frame.replay(), Thread((41, 1, 0))))
    changes = [step.changes for step in debugger.trace.steps if step.changes]
    assert changes == [{"squares[21]": 441}, {"mirrored": 324}, {"sums[21]": 972}]
    assert debugger.watch("squares[39]").value == 0
    debugger.run_to(FILE, line_of(source, "InterlockedAdd"))
    assert (debugger.watch("squares[39]").value, debugger.watch("sums[i]").value) == (1521, 648)
    assert [each.reading.value for each in debugger.across("i", "group")] == list(range(40))
    assert debugger.go_to_last_write("squares[18]")
    assert (debugger.trace.invocation, debugger.step.index) == (Thread((58, 0, 0)), 0)
