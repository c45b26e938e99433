"""A paused debugger follows an edit without the edited shader's native code, where it can."""

import pytest

from engine.capture.edits import ReplaceSource
from engine.capture.findings import Pixel, Thread, Vertex
from engine.formats.dxgi import Format
from engine.questions.debug_session import DebugSession
from engine.questions.trace import trace
from hlsl.ir.native.library import Library
from tests.engine.debug.frames import FILE, Frame

PIXELS = """
float4 PSMain(Corner c) : SV_Target {
    float x = 3;
    return x * c.uv.x;
}"""
THREADS = """
RWTexture2D<float4> image : register(u0);
[numthreads(1, 1, 1)] void CSMain(uint2 id : SV_DispatchThreadID) { float x = 3; image[id] = x; }
"""


@pytest.fixture
def native(monkeypatch):
    """The routines whose native code is asked for."""
    asked, summary = set(), Library.summary
    monkeypatch.setattr(Library, "summary", lambda self, r: asked.add(r) or summary(self, r))
    return asked


def edited(replay, old, new):
    return replay.with_edits([ReplaceSource(FILE, replay.source(FILE).text.replace(old, new))])


def drawn(*files):
    frame = Frame(depth=Format.D32_FLOAT)
    frame.clear_depth(frame.depth)
    events = [frame.cover(PIXELS, file=file, z=0.5 - n / 8) for n, file in enumerate(files)]
    return frame.replay(), events[-1]


def dispatched():
    frame = Frame()
    frame.bind(u0=frame.target.uav())
    event = frame.compute(THREADS, 1)
    return frame.replay(), event


@pytest.mark.parametrize(
    ("scene", "invocation", "old", "new"),
    [
        (lambda: drawn(FILE), Pixel(3, 2), "x = 3", "x = 7"),
        (lambda: drawn("other.hlsl", FILE), Pixel(3, 2), "x = 3", "x = 7"),
        (lambda: drawn(FILE), Vertex(2), "depth, 1)", "depth, 2)"),
        (lambda: drawn("other.hlsl", FILE), Vertex(2), "depth, 1)", "depth, 2)"),
        (dispatched, Thread((0, 0, 0)), "x = 3", "x = 7"),
    ],
)
def test_it_needs_no_native_code_to_give_the_same_trace(native, scene, invocation, old, new):
    replay, event = scene()
    session = DebugSession(trace(replay, invocation, event))
    other = edited(replay, old, new)
    assert session.can_go_ahead(other)
    ahead = session.retrace(other, ahead=True).trace
    assert other.shader(ahead.subject.shader).code.routine not in native
    assert ahead.as_json() == session.retrace(other).trace.as_json() != session.trace.as_json()


@pytest.mark.parametrize(
    ("new", "note"),
    [
        ("x = 3; clip(-x)", "was discarded"),
        ("x = 3; while (x > c.uv.x) x += 1", "did not end"),
    ],
)
def test_what_only_the_shader_can_decide_is_still_found(new, note):
    replay, event = drawn(FILE)
    session = DebugSession(trace(replay, Pixel(3, 2), event))
    assert note in session.retrace(edited(replay, "x = 3", new), ahead=True).trace.note


def test_a_depth_output_decides_the_fragment_s_fate():
    replay, event = drawn("other.hlsl", FILE)
    session = DebugSession(trace(replay, Pixel(3, 2), event))
    other = edited(replay, "c) : SV_Target {", "c, out float z : SV_Depth) : SV_Target { z = 1;")
    assert "depth test" in session.retrace(other, ahead=True).trace.note


def test_it_does_not_go_ahead_of_an_earlier_draw_that_has_changed():
    replay, event = drawn(FILE, FILE)
    session = DebugSession(trace(replay, Pixel(3, 2), event))
    assert not session.can_go_ahead(edited(replay, "x = 3", "x = 7"))
    assert not session.can_go_ahead(replay)
