"""Python readies each task while the last one runs, and draws do the clears before them."""

from itertools import count

import numpy as np
import pytest

from engine.capture.edits import OverrideConstant
from engine.capture.recorder.recorder import Recorder
from engine.formats.dxgi import Format
from engine.replay import Job, Replay, Settings
from engine.replay.running.runner import EndlessLoop
from hlsl.ir import jit
from hlsl.ir.machine import Cancelled
from hlsl.ir.native.crew import SharedCall
from tests.engine.replay.frames import ADDITIVE, DOUBLE, FLAT, color, full_screen, ran

WIDTH, HEIGHT = 272, 72  # Six tiles, of which four are partial.
FILL = """
RWStructuredBuffer<float4> values : register(u0);
[numthreads(1, 1, 1)] void CSMain(uint id : SV_DispatchThreadID) { values[id] = 3; }
"""


@pytest.fixture(autouse=True)
def as_late_as_possible(monkeypatch):
    """What is started runs only when it is waited for, so that any missing wait shows."""
    monkeypatch.setattr(jit, "SharedCall", lambda *call: SharedCall(*call[:3], threads=1))


def image_in(recorder, width=WIDTH, height=HEIGHT, **options):
    return recorder.texture(width, height, Format.R32G32B32A32_FLOAT, **options)


def add(recorder, image, amount, **targets):
    recorder.set_targets(image, **targets)
    recorder.set_pipeline(full_screen(recorder, FLAT, blend=ADDITIVE))
    recorder.bind(b0=np.full(4, amount, np.float32))
    return recorder.draw(3)


def on_two_threads(recorder, *edits):
    return Replay(recorder.finish(), edits, Settings(threads=2))


def test_what_reads_a_running_tasks_output_sees_all_of_it():
    recorder = Recorder()
    first, second, copy = (image_in(recorder) for _ in range(3))
    add(recorder, first, 1)
    recorder.set_targets(second)
    recorder.set_pipeline(full_screen(recorder, DOUBLE))
    recorder.bind(t0=first)
    recorder.draw(3)
    recorder.copy(copy, second)
    add(recorder, copy, 5)
    recorder.clear(copy, (9, 9, 9, 9), [(0, 0, 1, 1)])
    replay = on_two_threads(recorder)
    expected = np.full((HEIGHT, WIDTH, 4), 7)
    expected[0, 0] = 9
    assert (replay.image(copy.id) == expected).all()
    assert (color(replay, first.id), color(replay, second.id)) == ([1] * 4, [2] * 4)


def test_an_overridden_constant_buffer_waits_for_the_dispatch_that_fills_it():
    recorder = Recorder()
    values, image = recorder.buffer(np.zeros((64, 4), np.float32)), image_in(recorder)
    recorder.set_pipeline(recorder.compute_pipeline(FILL))
    recorder.bind(u0=values)
    recorder.dispatch(64)
    recorder.set_targets(image)
    recorder.set_pipeline(full_screen(recorder, FLAT))
    recorder.bind(b0=values)
    recorder.draw(3)
    edit = OverrideConstant("Material", 0, np.float32(1).tobytes())
    assert color(on_two_threads(recorder, edit), image.id) == [1, 3, 3, 3]


def test_an_endless_loop_is_blamed_on_its_own_draw_and_leaves_nothing_behind():
    recorder = Recorder()
    first, second = image_in(recorder), image_in(recorder)
    recorder.set_targets(first)
    endless = FLAT.replace("return tint;", "while (tint.x == 0) {} return tint;")
    recorder.set_pipeline(full_screen(recorder, endless))
    recorder.bind(b0=np.zeros(4, np.float32))
    culprit = recorder.draw(3)
    recorder.set_targets(second)
    recorder.set_pipeline(full_screen(recorder, DOUBLE))
    recorder.bind(t0=first)
    recorder.draw(3)
    replay = on_two_threads(recorder)
    for image in (second, first):
        with pytest.raises(EndlessLoop) as stopped:
            replay.image(image.id)
        assert stopped.value.finding.event == culprit


@pytest.mark.parametrize("calls", [1, 2, 3, 4])
def test_cancelling_as_any_call_begins_leaves_nothing_half_made(monkeypatch, calls):
    recorder = Recorder()
    first, second = image_in(recorder), image_in(recorder)
    recorder.clear(first, (1, 1, 1, 1))
    add(recorder, first, 2)
    recorder.set_targets(second)
    recorder.set_pipeline(full_screen(recorder, DOUBLE))
    recorder.bind(t0=first)
    recorder.draw(3)
    replay, job, begin, numbers = on_two_threads(recorder), Job(), jit.SharedCall, count(1)

    def cancelling(*call):
        if next(numbers) == calls:
            job.cancel()
        return begin(*call)

    monkeypatch.setattr(jit, "SharedCall", cancelling)
    with pytest.raises(Cancelled):
        replay.with_job(job).contents(second.id)
    assert (color(replay, first.id), color(replay, second.id)) == ([3] * 4, [6] * 4)


@pytest.mark.parametrize("samples", [1, 4])
def test_draws_clear_every_plane_and_sample_even_where_they_draw_nothing(samples):
    recorder = Recorder()
    image = image_in(recorder, samples=samples)
    depth = recorder.texture(320, HEIGHT, Format.D24_UNORM_S8_UINT, samples=samples)
    wide = image_in(recorder, 320, samples=samples)
    clears = recorder.clear(wide, (1, 2, 3, 4)), recorder.clear_depth(depth, 1, 7)
    recorder.set_targets(wide, depth=depth)
    recorder.set_pipeline(full_screen(recorder, FLAT, blend=ADDITIVE, samples=samples))
    recorder.bind(b0=np.ones(4, np.float32))
    recorder.set_scissors((3, 5, 4, 6))
    draw = recorder.draw(3)
    recorder.clear(image, (5, 5, 5, 5))
    recorder.set_targets(image)
    empty = recorder.draw(2)
    folded, apart = on_two_threads(recorder), on_two_threads(recorder)
    for clear, resource in zip(clears, (wide, depth), strict=True):
        apart.contents(resource.id, clear)
    assert ran(folded, lambda: folded.contents(wide.id)) == [draw]
    for resource in (wide, depth):
        assert folded.contents(resource.id).tobytes() == apart.contents(resource.id).tobytes()
    last = folded.image(wide.id, sample=samples - 1)
    assert (last[5, 3].tolist(), last[-1, -1].tolist()) == ([2, 3, 4, 5], [1, 2, 3, 4])
    assert ran(folded, lambda: folded.contents(image.id)) == [empty]
    assert color(folded, image.id, sample=samples - 1) == [5] * 4


@pytest.mark.parametrize("why", ["padded", "larger than the depth target", "read by the draw"])
def test_a_clear_that_tiles_cannot_do_runs_on_its_own(why):
    recorder = Recorder(validate=False)
    image = image_in(recorder, WIDTH - (why == "padded"))
    clear = recorder.clear(image, (1, 1, 1, 1))
    if why == "read by the draw":
        recorder.set_targets(image)
        recorder.set_pipeline(full_screen(recorder, DOUBLE))
        recorder.bind(t0=image)
        draw = recorder.draw(3)
    else:
        depth = recorder.texture(16, 8, Format.D32_FLOAT) if why != "padded" else None
        draw = add(recorder, image, 0, depth=depth)
    replay = on_two_threads(recorder)
    assert ran(replay, lambda: replay.contents(image.id)) == [clear, draw]
    assert color(replay, image.id) == [2 if why == "read by the draw" else 1] * 4
