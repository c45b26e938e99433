import subprocess
import sys

import numpy as np
import pytest

import framestep
from framestep import CaptureError, CompileError, Cull
from tests.conftest import ROOT
from tests.framestep.scenes import CLEAR, FILL, LEFT, LIT, RIGHT, TINT, row


@pytest.fixture
def frame(saved):
    return framestep.open(saved)


def test_importing_the_package_or_its_command_line_loads_no_engine():
    code = "import sys, framestep.cli; print({'numpy', 'lark', 'textual'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"


def test_every_public_name_resolves():
    assert all(getattr(framestep, name) for name in framestep.__all__)
    assert {"open", "compile_hlsl", "CompileError", "Recorder"} <= set(dir(framestep))
    assert not hasattr(framestep, "missing")


@pytest.mark.parametrize("executor", ["jit", "interpreter"])
def test_the_image_at_the_end_and_after_an_event(saved, scene, executor):
    frame = framestep.open(saved, executor=executor)
    image = frame.image()
    assert (image.dtype, image.shape, row(image)) == (np.float32, (4, 8, 4), [LEFT, CLEAR, RIGHT])
    assert row(frame.image(scene.left)) == [LEFT, CLEAR, CLEAR]
    assert frame.displayed()[0, 0].tolist() == [255, 128, 0, 255]


@pytest.mark.parametrize("defines", ["ON=1", ["ON"], {"ON": True}])
def test_one_folder_or_define_needs_no_list(tmp_path, defines):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/value.h").write_text("#if ON\n#define VALUE 3\n#endif\n")
    path = tmp_path / "a.hlsl"
    path.write_text('#include "value.h"\nfloat4 main() : SV_Target { return VALUE; }')
    options = {"includes": str(tmp_path / "lib"), "defines": defines}
    assert framestep.compile_hlsl(path, **options).outputs == ("SV_TARGET0",)
    assert framestep.open(path, size=(1, 1), **options).image().tolist() == [[[3] * 4]]


def test_flags_in_one_string_are_not_taken_letter_by_letter(tmp_path):
    (tmp_path / "a.hlsl").write_text("float4 Glow() : SV_Target { return X; }")
    assert framestep.compile_hlsl(tmp_path / "a.hlsl", flags="-E Glow -DX").outputs
    recorder = framestep.Recorder()
    shader = recorder.shader("", "main", framestep.Stage.PIXEL, defines="X=1", flags="-T ps_5_0")
    options = recorder.finish().shaders[shader.id].source.options
    assert (options.defines, options.profile) == (("X=1",), "ps_5_0")


def test_an_edit_at_a_numpy_id_can_be_saved(frame, scene, tmp_path):
    frame.without_event(np.int64(scene.right)).save(tmp_path / "a.fstep")
    assert row(framestep.open(tmp_path / "a.fstep").image()) == [LEFT, CLEAR, CLEAR]


def test_one_component_of_a_constant_can_be_set(tmp_path):
    path = tmp_path / "a.hlsl"
    path.write_text("float4 tint; float4 main() : SV_Target { return tint; }")
    frame = framestep.open(path, size=(1, 1), constants={"tint.y": 2, "tint[2]": 3})
    assert frame.with_constant("tint.a", 4).image().tolist() == [[[0, 2, 3, 4]]]


def test_an_image_is_the_caller_s_to_change(frame):
    frame.image()[:] = 9
    frame.buffer("Items")[:] = 9
    assert (row(frame.image())[0], frame.buffer("Items")[0]) == (LEFT, 0)


def test_an_edit_gives_another_frame(frame):
    edited = frame.with_source("Lit.hlsl", LIT.replace("* gain", "* 3"))
    assert row(edited.image())[0] == (3, 1.5, 0, 3)
    assert row(frame.image())[0] == row(edited.original.image())[0] == LEFT
    assert frame.sources == {"Lit.hlsl": LIT, "common/tint.hlsli": TINT, "Fill.hlsl": FILL}
    assert "* 3" in edited.sources["Lit.hlsl"]
    assert b"+    float4 result = tint(texel * color) * 3;\n" in edited.patch()


def test_a_wrong_edit_is_refused_at_once(frame):
    with pytest.raises(CompileError) as caught:
        frame.with_source("lit.hlsl", LIT.replace("* gain", "* gian"))
    assert str(caught.value).startswith("Lit.hlsl:15:43: error:")
    with pytest.raises(CaptureError, match=r"choose from common/tint\.hlsli, Lit\.hlsl"):
        frame.with_source("Sky.hlsl", "")


def test_overrides(frame, scene):
    assert row(frame.with_define("TINT", 2).image())[0] == (2, 1, 0, 2)
    assert row(frame.with_constant("color", np.arange(4), [scene.left]).image()) == [
        (0, 1, 2, 3),
        CLEAR,
        RIGHT,
    ]
    assert row(frame.with_state("cull", Cull.FRONT).image()) == [CLEAR] * 3
    assert row(frame.without_event(scene.right).image()) == [LEFT, CLEAR, CLEAR]
    sampler = frame.with_sampler("linearWrap.address", "border").state(scene.left)["pixel_shader"]
    assert sampler["linearWrap"]["address_v"] == "BORDER"


def test_resources_are_read_by_name_id_or_record(frame, scene):
    white = next(resource for resource in frame.resources if resource.name == "White")
    for name in ("white", white.id, white):
        assert frame.image(resource=name).tolist() == [[[1] * 4] * 2] * 2
    items = frame.buffer("Items", dtype=[("index", "u4"), ("place", "2f4")])
    assert (items["index"].tolist(), items["place"][3].tolist()) == ([0, 10, 20, 30], [3, 0.5])
    assert not frame.buffer("Items", scene.right).any()
    with pytest.raises(CaptureError, match="several resources"):
        frame.buffer("Quad")


def test_traces(frame, scene):
    trace = frame.debug_pixel(7, 1)
    assert (trace.event, trace.outputs) == (scene.right, {"SV_TARGET0": list(RIGHT)})
    assert (trace.steps[0].line, trace.steps[0].changes) == (14, {"texel": [1, 1, 1, 1]})
    assert "common/tint.hlsli" in {step.file for step in trace.steps}
    assert frame.debug_vertex(2, scene.left).outputs == {"SV_POSITION0": [-1, -1, 0.5, 1]}
    assert frame.debug_thread(3).event == scene.dispatch


def test_pixel_history(frame, scene):
    clear, draw = frame.pixel_history(0, 0)
    assert (clear.event, clear.kind, clear.after) == (scene.clear, "clear", list(CLEAR))
    assert (draw.event, draw.fate, draw.before, draw.after) == (
        scene.left,
        "written",
        list(CLEAR),
        list(LEFT),
    )


def test_a_file_stands_in_for_a_skipped_event(tmp_path):
    recorder = framestep.Recorder()
    traced, shown = (recorder.texture(2, 1, framestep.Format.R16G16_FLOAT) for _ in range(2))
    counts = recorder.buffer(8)
    event = recorder.skipped("DispatchRays", "ray tracing", [traced, counts])
    recorder.copy(shown, traced)
    recorder.present(shown)
    np.save(tmp_path / "rays.npy", np.float32([[[1, 2], [3, 4]]]))
    np.save(tmp_path / "counts.npy", np.uint32([5, 6]))
    frame = framestep.open(recorder)
    assert list(frame.skipped()) == [event]
    with pytest.raises(CaptureError, match="name the resource"):
        frame.with_output(event, tmp_path / "rays.npy")
    frame = frame.with_output(event, tmp_path / "rays.npy", traced)
    frame.with_output(event, tmp_path / "counts.npy", counts).save(tmp_path / "a.fstep")
    reopened = framestep.open(tmp_path / "a.fstep")
    assert reopened.image().tolist() == [[[1, 2, 0, 1], [3, 4, 0, 1]]]
    assert reopened.buffer(counts, dtype=np.uint32).tolist() == [5, 6]


def test_compile_hlsl(tmp_path):
    (tmp_path / "lib/common").mkdir(parents=True)
    (tmp_path / "lib/common/tint.hlsli").write_text(TINT)
    (tmp_path / "a.hlsl").write_text(LIT)
    options = {"entry": "PSMain", "includes": [tmp_path / "lib"]}
    compiled = framestep.compile_hlsl(tmp_path / "a.hlsl", **options)
    assert compiled.registers == {"Material": "b0", "albedo": "t0", "linearWrap": "s0"}
    with pytest.raises(CompileError, match="oops"):
        framestep.compile_hlsl(tmp_path / "a.hlsl", defines=["TINT=oops"], **options)
    with pytest.raises(CaptureError, match="cannot read"):
        framestep.compile_hlsl(tmp_path / "b.hlsl")
