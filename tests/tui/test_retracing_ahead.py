import asyncio
import threading

from engine.capture.findings import Pixel, Thread
from engine.replay import Replay
from engine.workspace.document import Document
from hlsl.ir.jit import Jit
from tests.engine.debug.frames import Frame
from tests.tui.driving import PATIENCE, drive

SHADER = """RWTexture2D<float4> image : register(u0);
[numthreads(1, 1, 1)] void CSMain(uint2 id : SV_DispatchThreadID) {
    uint x = 3;
    image[id] = x;
}
"""


async def test_a_paused_thread_follows_an_edit_before_native_code_has_run(monkeypatch):
    frame = Frame()
    frame.bind(u0=frame.target.uav())
    frame.compute(SHADER, 1)
    async with drive(Document("ahead", frame.finish()), invocation=Thread((0, 0, 0))) as user:
        await user.press("f10")
        assert (user.value("x"), user.step.span.line) == (3, 4)
        allowed, run = threading.Event(), Jit.run
        monkeypatch.setattr(Jit, "run", lambda *a, **k: allowed.wait(PATIENCE) and run(*a, **k))
        user.app.workspace.edit_source(user.step.span.file, "\n" + SHADER.replace("3", "7"))
        user.model.edited()
        try:
            async with asyncio.timeout(PATIENCE / 4):
                while user.value("x") != 7 or user.app.source.listing.running[0] != "\n":
                    await asyncio.sleep(0.02)
            assert user.step.span.line == 5 and not user.app.workspace.replay.edits
        finally:
            allowed.set()
        await user.settle()
        assert (user.value("x"), user.step.span.line) == (7, 5)


async def test_so_does_a_pixel_that_no_earlier_draw_shades_alike(monkeypatch):
    frame = Frame()
    frame.cover("\nfloat4 PSMain() : SV_Target {\n    uint x = 3;\n    return x;\n}")
    async with drive(Document("ahead", frame.finish()), invocation=Pixel(1, 1)) as user:
        await user.press("f10")
        assert user.value("x") == 3
        allowed, contents = threading.Event(), Replay.contents
        monkeypatch.setattr(
            Replay, "contents", lambda *a, **k: (allowed.wait(PATIENCE), contents(*a, **k))[1]
        )
        workspace, file = user.app.workspace, user.step.span.file
        workspace.edit_source(file, workspace.text(file).replace("x = 3", "x = 7"))
        user.model.edited()
        try:
            async with asyncio.timeout(PATIENCE / 4):
                while user.value("x") != 7:
                    await asyncio.sleep(0.02)
            assert not workspace.replay.edits
        finally:
            allowed.set()
