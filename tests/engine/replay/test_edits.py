import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from engine.capture.blob import Blob
from engine.capture.edits import (
    DisableEarlyDepth,
    OverrideConstant,
    OverrideDefine,
    OverrideSampler,
    OverrideState,
    ReplaceOutput,
    ReplaceSource,
    ShrinkTextures,
    SkipEvent,
)
from engine.capture.errors import CaptureError
from engine.capture.pipelines import Cull
from engine.capture.recorder.recorder import Recorder
from engine.capture.resources import AddressMode, Filter, Sampler
from engine.replay import Replay
from engine.replay.analysis.caveats import skipped_events
from engine.replay.running.runner import EndlessLoop
from hlsl.bytecode.lift import Lifted
from hlsl.diagnostics import CompileError
from hlsl.options import Options, Stage
from tests.conftest import ROOT
from tests.engine.replay.frames import (
    ADDITIVE,
    DOUBLE,
    FLAT,
    color,
    computing,
    drawing,
    full_screen,
    ran,
    replayed,
    target,
    words,
)

SUM = """
#include "scale.hlsli"
Texture2D<float4> a : register(t0), b : register(t1);
float4 PSMain() : SV_Target { return (a[uint2(0, 0)] + b[uint2(0, 0)]) * SCALE; }
"""


@pytest.fixture
def diamond():
    """`left` and `right` are both read by `last`. It gives (1 + 2 × 3) × 10."""
    recorder = Recorder()
    recorder.add_source("scale.hlsli", "#ifndef SCALE\n#define SCALE 10\n#endif\n")
    images = [target(recorder) for _ in range(3)]
    recorder.bind(b0=[1.0] * 4, t0=recorder.texture_from(np.full((8, 8, 4), 3, np.float32)))
    draws = []
    for image, text, path in zip(
        images, (FLAT, DOUBLE, SUM), ("left", "right", "last"), strict=True
    ):
        if path == "last":
            recorder.bind(t0=images[0], t1=images[1])
        recorder.set_targets(image)
        recorder.set_pipeline(full_screen(recorder, text, f"{path}.hlsl"))
        draws.append(recorder.draw(3))
    replay = replayed(recorder)
    assert color(replay) == [70] * 4
    return SimpleNamespace(replay=replay, left=draws[0], right=draws[1], last=draws[2])


def outcome(replay, *edits):
    """The colour under these edits, and the events that ran to get it."""
    edited = replay.with_edits(edits)
    return ran(edited, edited.image), color(edited)[0]


def test_an_edit_reruns_and_recompiles_only_what_depends_on_it(diamond):
    compiler = diamond.replay.session.compiler
    before = compiler.runs
    edit = ReplaceSource("right.hlsl", DOUBLE.replace("* 2", "* 31"))
    assert outcome(diamond.replay, edit) == ([diamond.right, diamond.last], 940)
    assert compiler.runs - before == 1
    assert outcome(diamond.replay) == ([], 70)
    assert outcome(diamond.replay, edit) == ([], 940)
    assert compiler.runs - before == 1


def test_an_edit_to_a_comment_or_to_line_ends_reruns_nothing(diamond):
    assert outcome(diamond.replay, ReplaceSource("left.hlsl", "// Why?\n" + FLAT)) == ([], 70)
    saved = ReplaceSource("left.hlsl", "\ufeff" + FLAT.replace("\n", "\r\n"))
    assert not diamond.replay.with_edits([saved]).source("left.hlsl").edited


def test_an_edit_to_a_register_alone_takes_effect(diamond):
    assert outcome(diamond.replay, ReplaceSource("left.hlsl", FLAT.replace("b0", "b1")))[1] == 60


def test_packed_draws_outlast_an_edit_to_a_shader(diamond):
    edited = diamond.replay.with_edits(
        [ReplaceSource("left.hlsl", FLAT.replace("n tint", "n 2 * tint"))]
    )
    assert edited.sandbox(diamond.left).batch is diamond.replay.sandbox(diamond.left).batch


def test_edits_to_includes_and_new_includes(diamond):
    header = ReplaceSource("scale.hlsli", '#include "new.hlsli"')
    for scale in (2, 3):
        added = ReplaceSource("new.hlsli", f"#define SCALE {scale}")
        assert outcome(diamond.replay, header, added) == ([diamond.last], 7 * scale)
    assert diamond.replay.with_edits([added]).sources()["new.hlsli"].original is None


def test_only_shaders_that_no_edit_can_reach_are_shared_with_the_original(diamond):
    def shared(*edits):
        edited, numbers = diamond.replay.with_edits(edits), diamond.replay.capture.shaders
        same = (edited.shader(n) for n in numbers if edited.shader(n) is diamond.replay.shader(n))
        return {shader.main for shader in same}

    assert shared(ReplaceSource("scale.hlsli", "#define SCALE 2")) == {
        *("screen.hlsl", "left.hlsl", "right.hlsl")
    }
    assert not shared(ReplaceSource("new.hlsli", "// It could hide another."))
    assert not shared(OverrideDefine("SCALE", "2"))
    assert len(shared()) == 4


def test_a_define_reruns_only_the_shaders_that_it_changes(diamond):
    assert outcome(diamond.replay, OverrideDefine("SCALE", "4")) == ([diamond.last], 28)
    assert (
        outcome(diamond.replay, OverrideDefine("SCALE", "4"), OverrideDefine("SCALE", None))[1]
        == 70
    )


def test_a_constant_override_reruns_only_its_users(diamond):
    edit = OverrideConstant("Material", 0, struct.pack("f", 5))
    assert outcome(diamond.replay, edit) == ([diamond.left, diamond.last], 110)
    seen = diamond.replay.with_edits([edit]).constants(diamond.left, Stage.PIXEL, "Material")
    assert seen == struct.pack("4f", 5, 1, 1, 1)
    assert outcome(diamond.replay, replace(edit, stage=Stage.VERTEX)) == ([], 70)


def test_an_override_keeps_what_an_index_finds_past_the_declared_end():
    recorder, _ = drawing("""
        cbuffer Table : register(b0) { uint index; float scale; float4 rows[2]; };
        float4 PSMain() : SV_Target { return rows[index] * scale; }
    """)
    recorder.bind(b0=recorder.buffer(struct.pack("If8x12f", 2, 1, *range(-4, 8))))
    recorder.draw(3)
    assert color(replayed(recorder)) == [4, 5, 6, 7]
    doubled = OverrideConstant("Table", 4, struct.pack("f", 2))
    assert color(replayed(recorder, doubled)) == [8, 10, 12, 14]


def test_skipping_an_event(diamond):
    assert outcome(diamond.replay, SkipEvent(diamond.right)) == ([diamond.last], 10)
    assert skipped_events(diamond.replay.with_edits([SkipEvent(diamond.right)]).caveats()) == []


def test_a_state_override(diamond):
    edit = OverrideState("blends.0.write_mask", 0, (diamond.left,))
    assert outcome(diamond.replay, edit) == ([diamond.left, diamond.last], 60)
    culled = diamond.replay.with_edits([OverrideState("rasterizer.cull", "both")])
    assert culled.state(diamond.last).pipeline.rasterizer.cull is Cull.BOTH
    assert color(culled) == [0] * 4


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (OverrideState("rasterizer.kull", 1), "no field kull"),
        (OverrideState("rasterizer.cull", "sideways"), "use one of none, front"),
        (OverrideState("blends.9.enabled", True), "no item 9"),
        (OverrideSampler("anisotropy", "high"), "cannot set anisotropy"),
        (OverrideConstant("Material", 1 << 40, b"1"), "outside"),
        (SkipEvent(999), "no event 999"),
        (ReplaceOutput(0, 999, Blob.of(b"")), "no resource 999"),
    ],
)
def test_a_senseless_edit_is_refused_by_name(diamond, edit, message):
    with pytest.raises(CaptureError, match=message):
        diamond.replay.with_edits([edit]).check_edits()


def test_overrides_for_some_draws_of_a_pass_and_the_later_edit_holds():
    recorder, _ = drawing(blend=ADDITIVE)
    recorder.bind(b0=[1.0] * 4)
    draws = [recorder.draw(3) for _ in range(4)]

    def red(value, events=None):
        return OverrideConstant("Material", 0, struct.pack("f", value), events)

    replay = replayed(recorder)
    assert color(replay.with_edits([red(10), red(100, (draws[1],))])) == [130, 4, 4, 4]
    assert color(replay.with_edits([red(100, (draws[1],)), red(10)])) == [40, 4, 4, 4]
    assert color(replay.with_edits([SkipEvent(draws[2])])) == [3] * 4
    assert color(replay.with_edits([DisableEarlyDepth()])) == [4] * 4


def test_sampler_overrides_and_shrunk_textures():
    text = "Texture2D t; SamplerState s; float4 PSMain() : SV_Target { return t.Sample(s, 1.75); }"
    recorder, _ = drawing(text)
    image = recorder.texture_from(np.arange(1, 17, dtype=np.float32).reshape(2, 2, 4))
    point = Sampler(Filter.POINT, Filter.POINT)
    recorder.bind(t0=image, s0=point)
    recorder.draw(3)
    replay = replayed(recorder)
    assert color(replay)[0] == 13
    assert color(replay.with_edits([OverrideSampler("address_u", AddressMode.MIRROR, "s")]))[0] == 9
    assert color(replay.with_edits([OverrideSampler("address_u", "mirror", "other")]))[0] == 13
    assert color(replay.with_edits([ShrinkTextures()]))[0] == 1


def test_a_replaced_output_gets_past_a_skipped_call():
    recorder = Recorder()
    traced, result, unrelated = (recorder.buffer([1, 1]) for _ in range(3))
    rays = recorder.skipped("DispatchRays", "ray tracing is not replayed", [traced])
    recorder.copy(result, traced)
    replay = replayed(recorder)
    assert skipped_events(replay.caveats(result.id)) == [rays]
    assert (
        skipped_events(replay.caveats(result.id, rays))
        == skipped_events(replay.caveats(unrelated.id))
        == []
    )
    assert [(each.event, each.kind) for each in replay.findings()] == [(rays, "unsupported")]
    for value in (8, 9):
        data = Blob.of(struct.pack("I", value))
        edited = replay.with_edits([ReplaceOutput(rays, traced.id, data)])
        assert words(edited, result) == [value, 0]
        assert words(edited, traced, rays, before=True) == [1, 1]
        assert skipped_events(edited.caveats(result.id)) == []


def test_an_output_can_be_replaced_in_the_middle_of_a_pass():
    recorder, image = drawing(blend=ADDITIVE)
    recorder.bind(b0=[1.0] * 4)
    draws = [recorder.draw(3) for _ in range(5)]
    images = recorder.texture_from(np.full((8, 8, 4), 50, np.float32)).description.contents
    replay = replayed(recorder, ReplaceOutput(draws[2], image.id, images=images))
    assert [color(replay, image.id, event)[0] for event in draws] == [1, 2, 50, 51, 52]


def test_a_broken_edit_raises_and_leaves_the_rest_to_be_inspected(diamond):
    broken = diamond.replay.with_edits(
        [ReplaceSource("left.hlsl", FLAT.replace("n tint", "n tnt"))]
    )
    for action in (broken.image, broken.check_edits):
        with pytest.raises(CompileError, match=r"left.hlsl:3:\d+: error: .*tnt"):
            action()
    assert broken.state(diamond.left).stage(Stage.PIXEL).shader.broken
    assert color(broken, None, diamond.right) == [6] * 4


def test_an_endless_loop_is_stopped_at_its_event_file_and_line():
    text = FLAT.replace("{ return", "{\nfloat x = 0;\nwhile (tint.x > 1) x++;\nreturn x +")
    recorder, _ = drawing(text)
    draws = []
    for value in (0.0, 2.0, 0.0):
        recorder.bind(b0=[value] * 4)
        draws.append(recorder.draw(3))
    with pytest.raises(EndlessLoop, match=r"shader.hlsl:5") as raised:
        replayed(recorder).image()
    assert raised.value.finding.event == draws[1]


def without_good_source(text, monkeypatch, lifted_text):
    recorder, _ = drawing(text)
    draw = recorder.draw(3)
    capture = recorder.finish()
    number = max(capture.shaders)
    bytecode = Blob.of(repr(lifted_text).encode())
    capture.shaders[number] = replace(capture.shaders[number], bytecode=bytecode)
    if lifted_text:
        monkeypatch.setattr("hlsl.bytecode.lift.lift", lambda *_: Lifted(lifted_text, Options()))
    return Replay(capture), number, draw


def test_source_that_does_not_compile_gives_way_to_lifted_text(monkeypatch):
    text = "float4 main() : SV_Target { return 7; }"
    replay, number, _ = without_good_source("what is this", monkeypatch, text)
    assert color(replay) == [7] * 4
    shader = replay.shader(number)
    assert shader.lifted
    assert "shader.hlsl:1" in shader.note
    assert replay.sources()[shader.main].lifted
    assert [each.kind for each in replay.findings()] == ["lifted"]
    assert color(replay.with_edits([ReplaceSource(shader.main, text.replace("7", "8"))])) == [8] * 4
    assert color(replay.with_edits([ReplaceSource("shader.hlsl", "still not HLSL")])) == [7] * 4
    mended = replay.with_edits([ReplaceSource("shader.hlsl", text.replace("main", "PSMain"))])
    assert not mended.shader(number).lifted


def test_a_shader_that_cannot_be_lifted_either_is_skipped_and_marked(monkeypatch):
    replay, _, draw = without_good_source("what is this", monkeypatch, None)
    assert color(replay) == [0] * 4
    assert [(each.event, each.kind) for each in replay.skipped()] == [(draw, "unsupported")]
    assert skipped_events(replay.caveats()) == [draw]
    with pytest.raises(CaptureError, match="cannot be lifted"):
        replay.sandbox(draw)


def test_an_unsupported_pipeline_skips_only_its_own_draws():
    recorder, _ = drawing(blend=ADDITIVE)
    plain = full_screen(recorder, FLAT, blend=ADDITIVE)
    recorder.bind(b0=[1.0] * 4)
    first = recorder.draw(3)
    recorder.set_pipeline(full_screen(recorder, FLAT, unsupported="a geometry shader"))
    skipped = recorder.draw(3)
    recorder.set_pipeline(plain)
    recorder.draw(3)
    replay = replayed(recorder)
    assert color(replay) == [2] * 4
    assert (skipped_events(replay.caveats(None, first)), skipped_events(replay.caveats())) == (
        [],
        [skipped],
    )
    assert "geometry shader" in replay.skipped()[0].message


def test_replays_under_different_edits_run_side_by_side(diamond):
    def scaled(scale):
        return color(diamond.replay.with_edits([OverrideDefine("SCALE", str(scale))]))[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scaled, [1, 2, 3] * 4)) == [7, 14, 21] * 4


def test_a_warm_launch_does_not_import_the_front_end(tmp_path):
    recorder = computing(
        "RWByteAddressBuffer b; [numthreads(1,1,1)] void CSMain() { b.Store(0, 6); }"
    )
    buffer = recorder.buffer(4)
    recorder.bind(u0=buffer)
    recorder.dispatch(1)
    recorder.save(tmp_path / "frame.fstep")
    script = f"""
import sys, pathlib
import hlsl.disk_cache
hlsl.disk_cache.code_version = lambda: "the same, though the checkout may be changing"
from engine.capture.fstep import read_fstep
from engine.replay import Replay
capture = read_fstep(pathlib.Path(sys.argv[1]))[0]
print(Replay(capture).contents({buffer.id})[0], "hlsl.compiler" in sys.modules)
"""
    command = [sys.executable, "-c", script, tmp_path / "frame.fstep"]
    runs = [subprocess.check_output(command, cwd=ROOT, text=True).split() for _ in range(2)]
    assert runs == [["6", "True"], ["6", "False"]]


TWO_STAGES = """
static const float kScale = 1;
float corner() { return 3; }
float shade() { return 5; }
float4 VSMain(uint id : SV_VertexID, out float k : K) : SV_Position {
    k = corner() * kScale;
    return float4(id == 1 ? 3 : -1, id == 2 ? -3 : 1, 0, 1);
}
float4 PSMain(float k : K) : SV_Target { return round(k) + shade(); }
"""


@pytest.mark.parametrize(
    ("old", "new", "kept", "red"),
    [
        ("return 5", "return 6", [Stage.VERTEX], 9),
        ("return 3", "return 4", [Stage.PIXEL], 9),
        ("kScale = 1", "kScale = 2", [], 11),
        ("return 5;", "\nreturn 5;", [], 8),  # Both have moved down a line.
    ],
)
def test_an_entry_point_keeps_its_code_unless_an_edit_reaches_it(tmp_path, old, new, kept, red):
    recorder = Recorder()
    recorder.set_targets(target(recorder))
    path = recorder.add_source("stages.hlsl", TWO_STAGES)
    recorder.set_pipeline(recorder.graphics_pipeline(path))
    recorder.draw(3)
    replay = Replay(recorder.finish())
    first = f"{TWO_STAGES}// {tmp_path}"  # So that it is not found on disk.
    before = replay.with_edits([ReplaceSource(path, first)])
    assert color(before)[0] == 8
    after = replay.with_edits([ReplaceSource(path, first.replace(old, new))])
    assert color(after)[0] == red
    pairs = [(before.shader(n), after.shader(n)) for n in replay.capture.shaders]
    assert [a.stage for a, b in pairs if a.code.routine is b.code.routine] == kept
