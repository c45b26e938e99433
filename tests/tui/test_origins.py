"""Following a value back, and returning."""

import asyncio
import time

from engine.debug.origins import tape
from engine.replay import Job
from engine.workspace.document import open_document
from engine.workspace.options import OpenOptions
from hlsl.ir.machine import Cancelled
from tests.engine.pipeline.rays import test_pipelines as pipelines
from tests.tui.driving import drive


async def choose(user, text):
    """Returns how many keys that took."""
    rows = ["".join(run[0] for run in row.line) for row in user.app.tool.report.rows]
    distance = next(n for n, row in enumerate(rows) if n and text in row) - user.app.tool.cursor
    await user.press(*["down"] * distance, "enter")
    return distance + 1


async def test_a_pixel_leads_to_a_texture_and_to_an_attribute_and_back():
    async with drive("demo", size=(160, 50)) as user:
        await user.press("4")
        await user.answer("g", "640,660")
        start = user.model.event, user.model.view, user.model.cursor
        await user.press(",", ",")
        assert "Scene[640, 660]" in user.pane("tool"), user.screen
        assert "lit.hlsl" in user.pane("source"), user.screen
        lit = user.step
        keys = 2 + await choose(user, "albedoMap.Sample")
        await user.press("enter")
        assert "Tiles at the start of the frame" in user.pane("tool"), user.screen
        assert keys + 1 <= 15
        await user.press("backspace")
        keys += await choose(user, "surface.uv")
        await user.press(",")
        assert "vertex.uv" in user.pane("tool"), user.screen
        assert "Floor vertices at the start" in user.pane("tool"), user.screen
        assert keys + 1 <= 15
        await user.press(*["backspace"] * 3)
        assert user.step is lit
        await user.press("backspace", "backspace")
        assert (user.model.event, user.model.view, user.model.cursor) == start
        assert user.app.debugging.pause is None


async def test_going_back_from_a_texel_restores_the_trace():
    async with drive("demo") as user:
        await user.press("d", "T")
        step = user.step
        await user.press("enter", "backspace")
        assert user.step is step
        assert "scene.[]" in user.pane("tool")
        await user.press("escape", "n")
        assert user.step.index == step.index + 1
        await user.press("3", ",")
        assert "Where halo came from" in user.pane("tool"), user.screen


async def test_after_a_step_it_is_the_statement_that_is_explained(tmp_path):
    (tmp_path / "a.hlsl").write_text(
        "cbuffer C { float Scale; };\nfloat4 main() : SV_Target {\n"
        "float x = 7;\nx = Scale + Scale * Scale + 1;\nreturn x;\n}\n"
    )
    async with drive(tmp_path / "a.hlsl") as user:
        await user.press("d", "n", ",")
        assert "x = 3" in user.pane("tool"), user.screen


async def test_only_the_channels_on_show_are_followed(tmp_path):
    (tmp_path / "a.hlsl").write_text(
        "cbuffer C { float Scale, Time; };\n"
        "float4 main() : SV_Target { return float4(Scale.xxx, Time); }\n"
    )
    async with drive(tmp_path / "a.hlsl") as user:
        await user.press("4", ",")
        assert "Scale" in user.pane("tool") and "Time" not in user.pane("tool"), user.screen


async def test_a_constant_that_three_vertices_read_is_one_row():
    async with drive("demo", size=(160, 50)) as user:
        await user.press("4")
        await user.answer("g", "640,660")
        await user.press(",", ",")
        await choose(user, "surface.position")
        rows = [row.detail for row in user.app.tool.report.rows if "· constant" in row.detail]
        assert rows and len(set(rows)) == len(rows), user.screen


async def test_a_shadow_map_leads_to_its_triangle():
    async with drive("shadow-acne") as user:
        first = next(n for n, e in enumerate(user.app.workspace.capture.events) if e.kind == "draw")
        user.model.select(first)
        await user.settle()
        await user.press("4")
        await user.answer("g", "100,256")
        await user.press("d")
        assert "with vertices" in user.message
        vertex = user.step.trace.invocation.index
        await user.press("m")
        assert user.app.tool.cursor == vertex // 3 * 3


async def test_two_pixels_are_compared():
    async with drive("overcast") as user:
        await user.press("4")
        await user.answer("g", "320,300")
        await user.do("Compare this pixel with a good one")
        await user.rush(*"320,20", "enter")
        assert "Graded[320, 300].rgb" in user.pane("tool"), user.screen


async def test_keys_typed_ahead_wait_for_each_hop():
    async with drive("demo") as user:
        await user.press("4")
        await user.answer("g", "640,660")
        assert ", origins" in user.screen.split("\n")[-1]
        await user.rush(",", ",")
        assert "Scene[640, 660]" in user.pane("tool"), user.screen
        await user.press("escape")
        assert "Esc unpin image" in user.screen.split("\n")[-1]
        await user.press("backspace", "backspace")
        await user.rush("d", "g", "7", "enter")
        assert (user.step.line, user.model.line) == (19, 7)


async def test_going_back_marks_only_what_the_last_step_wrote():
    async with drive("demo") as user:
        await user.press("d", "n", "n", "n", "n")
        before = user.pane("variables")
        assert before.count("◀") == 1
        await user.press(",", "backspace")
        assert user.pane("variables") == before


async def test_a_cancelled_hop_spoils_no_later_one(monkeypatch):
    stalled = []

    def stall(recorder, *arguments):
        stalled.append(machines[-1])  # Other jobs adopt more once this one is cancelled.
        while not stalled[0].cancelled:
            time.sleep(0.01)
        raise Cancelled

    machines, adopt = [], Job.adopt
    async with drive("demo") as user:
        await user.press("4")
        with monkeypatch.context() as patch:
            patch.setattr(Job, "adopt", lambda job, new: (adopt(job, new), machines.append(new)))
            patch.setattr(tape._Recorder, "mark", stall)
            user.app.perform("origins")
            while not (stalled and user.app.jobs.progress):
                await asyncio.sleep(0.02)
            hop = user.app.tool.tool
            await user.press("escape")
            assert "Cancelled" in user.screen and user.app.pane is user.app.image
            while stalled[0].cancelled:
                await asyncio.sleep(0.02)
        user.app.tool.show(hop)
        await user.settle()
        assert "Further back" in user.pane("tool"), user.screen


async def test_nothing_is_cut_or_rounded_unmarked_at_120_columns(tmp_path):
    (file := tmp_path / "a_shader_with_a_long_name.hlsl").write_text(
        """uint4 words[2];
float4 main(float4 at : SV_Position) : SV_Target {
    float a_long_name = at.x + 1130 + asfloat(words[1].y) * 0 /*end*/;
    return a_long_name + at.y / 3;
}"""
    )
    async with drive(open_document(file, OpenOptions(values={"words[1]": "0x3FC00000"}))) as user:
        await user.press("4", ",")
        assert "/*end*/; ↳ 1450.5" in user.pane("source").replace("▐", ""), user.screen
        assert "a_long_name 1450.5 line 3" in user.pane("tool"), user.screen
        assert "= ≈1510.7" in user.pane("tool"), user.screen
        assert "asfloat(words[1].y) 1.5" in user.pane("tool"), user.screen


async def test_a_ray_is_listed_and_leads_into_its_shaders():
    recorder, tables, size = pipelines.record()
    recorder.dispatch_rays(*size, **tables)
    async with drive(recorder.finish()) as user:
        await user.answer("#", "raygen 1")
        await user.answer("G", "next ray")
        await user.press("ctrl+r")
        assert "dropped 1 1 triangle 0 its any-hit shader ignored it" in user.pane("tool")
        await user.press("end", "enter")
        assert [call.function for call in user.step.stack] == ["Closest", "RayGen"]
        await user.press("3", "n", "right", "right", ",", ",")
        assert "× 0.5000" in user.pane("tool") and "vertex 4" in user.pane("tool"), user.screen
