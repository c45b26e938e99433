import numpy as np
import pytest
from PIL import Image

import framestep
from framestep import CaptureError, CompileError


@pytest.fixture
def opened(tmp_path):
    def opened(text, **options):
        (tmp_path / "a.hlsl").write_text(text)
        return framestep.open(tmp_path / "a.hlsl", **{"size": (4, 2)} | options)

    return opened


def pixel(frame, x=0, y=0):
    return frame.image()[y, x].tolist()


def returning(value, declarations="", inputs=""):
    return f"{declarations}\nfloat4 main({inputs}) : SV_Target {{ return {value}; }}"


def test_texture_coordinates_run_from_0_to_1(opened):
    inputs = "float2 a : TEXCOORD3, float4 p : SV_Position, uint n : ID, float b : TEXCOORD"
    frame = opened(returning("float4(a, b + n, p.x)", inputs=inputs))
    assert pixel(frame, 0, 0) == [0.125, 0.25, 0.125, 0.5]
    assert pixel(frame, 3, 1) == [0.875, 0.75, 0.875, 3.5]


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("float2 Resolution", [4, 2]),
        ("float3 iResolution", [4, 2]),
        ("uint2 g_screen_size", [4, 2]),
        ("float2 InvViewportSize", [0.25, 0.5]),
        ("float2 Scale", [1, 1]),
        ("float2 elapsedTime", [1, 1]),
        ("float2 ShadowMapResolution", [0, 0]),
        ("float2 Grayscale", [0, 0]),
        ("float2 DeltaTime", [0, 0]),
        ("float2 size", [0, 0]),
    ],
)
def test_only_plain_names_get_a_value(opened, declaration, expected):
    name = declaration.split()[1]
    assert pixel(opened(returning(f"float4({name}.xy, 0, 0)", f"{declaration};")))[:2] == expected


def test_constants_are_set_by_name(opened):
    declarations = """
        struct Light { float3 color; bool on; };
        cbuffer Scene : register(b2, space1) { float Time; Light lights[2]; float2x2 m; };
        cbuffer Unread { float unread; };"""
    text = returning("float4(Time, lights[1].color.z, lights[1].on, m[0][1])", declarations)
    values = {"Scene.Time": 3, "lights[1].color": (0, 0, 5), "lights[1].on": True, "unread": 1}
    assert pixel(opened(text, constants=values | {"m": [[1, 2], [3, 4]]})) == [3, 5, 1, 2]
    with pytest.raises(CaptureError, match="no constant time; it reads Time, lights, m"):
        opened(text, constants={"time": 1})


def test_initial_values_come_between_plain_names_and_settings(opened):
    declarations = """
        const float k = 2; float gain = k * 3; float Time = 0;
        cbuffer Other { float2x2 m = {1, 2, 3, 4}; int n[2] = {-1, -5}; };"""
    text = returning("float4(gain, Time, m[0][1], n[1])", declarations)
    frame = opened(text)
    assert pixel(frame) == [6, 0, 2, -5]
    assert pixel(frame.with_source("a.hlsl", text.replace("k = 2", "k = 4"))) == [12, 0, 2, -5]
    assert pixel(opened(text, constants={"gain": 7, "n[0]": 1})) == [7, 0, 2, -5]


LOADING = returning("image.Load(int3(p.xy, 0))", "Texture2D image;", "float4 p : SV_Position")


def test_an_unset_texture_is_a_pattern_with_varying_alpha(opened):
    image = opened(LOADING, size=(32, 18)).image()
    assert all(len(np.unique(image[..., channel])) > 1 for channel in range(4))


def test_a_texture_comes_from_an_image_file(opened, tmp_path):
    Image.new("RGB", (4, 2), (255, 51, 0)).save(tmp_path / "t.png")
    np.save(tmp_path / "t.npy", np.full((2, 4), -7.5))
    assert pixel(opened(LOADING, textures={"image": tmp_path / "t.png"})) == pytest.approx(
        [1, 0.2, 0, 1]
    )
    assert pixel(opened(LOADING, textures={"image": tmp_path / "t.npy"})) == [-7.5, 0, 0, 1]
    with pytest.raises(CaptureError, match="no texture other"):
        opened(LOADING, textures={"other": tmp_path / "t.png"})
    with pytest.raises(CaptureError, match=r"cannot read the image .*: it is none of PNG, JPEG"):
        opened(LOADING, textures={"image": tmp_path / "a.hlsl"})


def test_every_kind_of_resource_is_bound(opened):
    declarations = """
        Texture1D a; Texture2DArray b; Texture3D c; TextureCube d; Texture2D<uint4> e;
        Texture2DMS<float4> f; Texture2D<float> g[2]; StructuredBuffer<float3> h; Buffer<uint> i;
        ByteAddressBuffer j; SamplerState s; SamplerComparisonState t;"""
    value = """a.Sample(s, 0) + b.Sample(s, 0) + c.Sample(s, 0) + d.Sample(s, 1) + e[int2(0, 0)]
        + f.Load(0, 1) + g[1].SampleCmp(t, 0, 0) + h[0].x + i[0] + j.Load(0)"""
    frame = opened(returning(value, declarations))
    assert not frame.findings()
    assert min(pixel(frame)) > 0


def test_the_entry_point_is_found_without_main(opened):
    text = """
        float4 helper() { return 2; }
        float4 VS(float4 p : SV_Position) : SV_Position { return p; }
        float4 Glow() : SV_Target { return helper(); }
        """
    assert pixel(opened(text)) == [2] * 4
    assert pixel(opened(text, entry="VS")) == [1] * 4
    text += "float4 Dim() : SV_Target { return 3; }"
    with pytest.raises(CaptureError, match=r"choose one with -E \(Glow, Dim\)"):
        opened(text)
    assert pixel(opened(text, entry="Dim")) == [3] * 4


def test_includes_and_defines(opened, tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/K.h").write_text("static const float k = 2;")
    text = returning("k * X", '#define NAME "k.h"\n#include NAME')
    frame = opened(text, includes=[tmp_path / "include"], defines=["X=3"])
    assert pixel(frame) == [6] * 4
    assert pixel(frame.with_source("K.h", "static const float k = 5;")) == [15] * 4
    assert pixel(frame.with_define("X", 4)) == [8] * 4


def test_constants_in_a_file_that_an_edit_adds_get_their_initial_values(opened):
    frame = opened(returning("1")).with_source("new.h", "float4 tint = 0.25;", new=True)
    assert pixel(frame.with_source("a.hlsl", returning("tint", '#include "new.h"'))) == [0.25] * 4


def test_a_saved_capture_holds_the_includes_that_an_edit_may_turn_on(opened, tmp_path):
    (tmp_path / "off.h").write_text("#define K 3")
    text = returning("K", '#if 0\n#include "off.h"\n#else\n#define K 1\n#endif')
    opened(text).save(tmp_path / "saved.fstep")
    (tmp_path / "off.h").unlink()
    frame = framestep.open(tmp_path / "saved.fstep")
    assert pixel(frame.with_source("a.hlsl", text.replace("#if 0", "#if 1"))) == [3] * 4


def test_a_compute_shader_covers_the_target_or_the_given_groups(opened):
    text = """RWTexture2D<float4> image; RWStructuredBuffer<uint> counts;
        [numthreads(2, 1, 1)] void fill(uint2 id : SV_DispatchThreadID)
        { image[id] = float4(id, 0, 1); InterlockedAdd(counts[0], 1); }"""
    assert pixel(opened(text), 3, 1) == [3, 1, 0, 1]
    frame = opened(text, dispatch=(1, 2, 1))
    assert (pixel(frame, 1, 1), pixel(frame, 3, 1)) == ([1, 1, 0, 1], [0] * 4)
    assert frame.buffer("counts", dtype=np.uint32)[0] == 4


def test_an_edit_may_read_what_the_original_did_not(opened):
    frame = opened(returning("0"))
    text = returning("float4(Resolution, uv)", "float2 Resolution;", "float2 uv : TEXCOORD")
    edited = frame.with_source("a.hlsl", text)
    assert (pixel(frame), pixel(edited)) == ([0] * 4, [4, 2, 0.125, 0.25])
    assert [event.name for event in edited.events] == [event.name for event in frame.events]


def test_a_broken_file_opens_and_can_be_mended(opened):
    frame = opened("vec2 Scale;\nfloat4 Glow() : SV_Target { return Scale.x; }")
    with pytest.raises(CompileError, match=r"a\.hlsl:1:1: error"):
        frame.image()
    mended = frame.with_source("a.hlsl", frame.sources["a.hlsl"].replace("vec2", "float2"))
    assert pixel(mended) == [1] * 4


def test_the_windows_terminal_shaders_open_unchanged(corpus):
    paths = sorted((corpus / "shaders/terminal").rglob("*.hlsl"))
    assert len(paths) == 11
    for path in paths:
        frame = framestep.open(path, size=(32, 18))
        if path.name == "Broken.hlsl":
            with pytest.raises(CompileError, match="vec4"):
                frame.image()
        else:
            assert frame.image().any(), path.name
