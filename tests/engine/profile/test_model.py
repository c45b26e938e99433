"""The model's parts against arithmetic, and its verdict on frames with one cost each."""

import json

import numpy as np
import pytest

from engine.capture.errors import CaptureError
from engine.capture.recorder.recorder import Recorder
from engine.profile.caches import stack_distances
from engine.profile.experiments import run_experiments
from engine.profile.gpu import load_gpu
from engine.profile.profile import profile_of
from engine.profile.timeline import write_chrome_trace
from engine.profile.waves import Wave, stretch
from engine.replay import Job, Replay
from hlsl.ir.machine import Cancelled
from hlsl.options import Stage
from tests.engine.profile import frames

CONSOLE = load_gpu()
# With few enough waves any shader stalls, so the lowest occupancies may move any frame.
STARVED = {f"occupancy-{waves}" for waves in (1, 2, 3)}
BOUND = {
    "ALU": (frames.arithmetic, {"slower-clock", "half-compute-units"}),
    "bandwidth": (frames.blending, {"no-fast-memory"}),
    # Its misses fill main memory, which then has no room for the target too.
    "texture cache": (frames.sampling, {"1x1-textures", "no-fast-memory"}),
    "tiny triangles": (frames.tiny_triangles, {"slower-clock", "smaller-parameter-cache"}),
    "state changes": (frames.state_changes, {"slower-clock", "fewer-contexts"}),
}


@pytest.mark.parametrize("cause", BOUND)
def test_each_frame_is_diagnosed_and_moved_only_by_its_own_experiments(cause):
    record, expected = BOUND[cause]
    replay = record()
    profile = profile_of(replay, CONSOLE)
    found, time = profile.bottlenecks()[0]
    assert found == cause
    assert time > 0.8 * profile.duration()
    moved = {each.experiment.key for each in run_experiments(replay, profile) if each.moves}
    assert moved - STARVED == expected


def test_the_same_frames_without_their_fault():
    for record, cured in (frames.sampling, 1), (frames.state_changes, False):
        slow, fast = profile_of(record(), CONSOLE), profile_of(record(cured), CONSOLE)
        assert fast.duration() < slow.duration() / 2
        assert fast.bottlenecks()[0][0] != slow.bottlenecks()[0][0]


def test_blending_takes_as_long_as_its_bytes():
    profile = profile_of(frames.blending(), CONSOLE)
    assert profile.duration() == pytest.approx(4 * 512 * 512 * 32 / 109, rel=0.01)


def test_waves_hide_each_others_waits():
    wave = Wave(Stage.PIXEL, arithmetic=100, fetching=0, sleeping=300, clauses=1)
    assert [stretch(wave, 4, slots) for slots in (1, 2, 4, 8)] == [4, 2, 1, 1]


def test_stack_distances_of_a_cycle():
    distances = stack_distances(np.tile(np.arange(10), 50))
    assert np.isinf(distances[:10]).all()
    assert distances[10:] == pytest.approx(9)


def two_queues(*, waits):
    r = Recorder(validate=False)
    text = """
    RWStructuredBuffer<float> data : register(u0);
    [numthreads(64, 1, 1)] void CSMain(uint id : SV_DispatchThreadID) {
        float x = id;
        for (int i = 0; i < 50; i++) x = sin(x);
        data[id] = x;
    }"""
    pipeline, fence, other = r.compute_pipeline(r.add_source("k.hlsl", text)), r.fence(), r.queue()
    events = []
    for queue in (r, other):
        if waits and queue is other:
            other.wait(fence, 1)
        queue.set_pipeline(pipeline)
        queue.bind(u0=r.buffer(np.zeros(64 * 960, np.float32)).uav(stride=4))
        events.append(queue.dispatch(960))
        if queue is r:
            r.signal(fence, 1)
    profile = profile_of(Replay(r.finish()), CONSOLE)
    return profile, *(profile.timings[event] for event in events)


def test_queues_share_the_units_unless_a_fence_parts_them(tmp_path):
    _, first, second = two_queues(waits=True)
    assert (second.start, second.overlap) == (first.end, 0)
    assert second.duration == pytest.approx(second.alone)
    profile, first, second = two_queues(waits=False)
    assert first.start == second.start == 0
    assert 1.8 * first.alone < first.duration < 2 * first.alone
    assert first.overlap > 0.9 * first.duration
    write_chrome_trace(profile, tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len({each["tid"] for each in trace if each["ph"] == "X"}) == 2


def test_experiments_report_progress_and_stop():
    replay, seen = frames.blending(), []
    profile = profile_of(replay, CONSOLE)
    replay.image()
    job = Job(lambda progress: (seen.append(progress), len(seen) == 2 and job.cancel()))
    with pytest.raises(Cancelled):
        list(run_experiments(replay.with_job(job), profile))
    assert seen[0] == ("Experiment: 1×1 textures", 0, 24)


def test_a_gpu_file(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfbase = "desktop"\r\ncompute_units = 6\r\n')
    gpu = load_gpu(str(path))
    assert (gpu.name, gpu.compute_units, gpu.wave_lanes) == ("mine", 6, 32)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('base = "console"\nclock_mhz = 0', "clock_mhz"),
        ('base = "console"\nclock_mhz = nan', "clock_mhz"),
        ('base = "console"\ncores = 2', "unknown field `cores`"),
        ('base = "mine.toml"', "console or desktop"),
        ('name = "x"', "missing required field"),
        ("[[", "does not describe a GPU"),
    ],
)
def test_a_wrong_gpu_file(tmp_path, text, problem):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(CaptureError, match=problem):
        load_gpu(str(tmp_path / "mine.toml"))
