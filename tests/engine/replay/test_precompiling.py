import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from uuid import uuid4

import pytest

from engine.capture.fstep import read_fstep
from engine.replay import Replay, Settings
from engine.replay.planning.precompiling import MIN_SHADERS
from framestep import Recorder
from hlsl.ir.native.library import Library
from hlsl.processes import Pool, pool
from tests.conftest import ROOT

# It has no `__main__` guard, on purpose.
SCRIPT = """
import os, sys
from pathlib import Path
from engine.capture.fstep import read_fstep
from engine.replay import Replay, Settings
from hlsl.processes import pool

print("started", flush=True)
capture = read_fstep(Path("frame.fstep"))[0]
replay = Replay(capture, settings=Settings(threads=2))
if "fork" in sys.argv:
    replay._plan.precompiler.expect(list(capture.shaders))
    if pool().size and os.fork():
        sys.exit(os.wait()[1])
(buffer,) = capture.resources
print(*replay.contents(buffer).view("u4"), replay.session.compiler.runs, pool().size)
"""
BUFFER = "RWByteAddressBuffer b : register(u0);"
SQUARES = [n * n for n in range(MIN_SHADERS)]


def squaring(count):
    """A dispatch for each number, with a shader that no cache has seen."""
    recorder = Recorder(validate=False)
    buffer = recorder.buffer(4 * count)
    for n in range(count):
        body = f"[numthreads(1,1,1)] void CSMain() {{ b.Store({4 * n}, {n} * {n}); }}"
        recorder.set_pipeline(recorder.compute_pipeline(f"// {uuid4()}\n{BUFFER} {body}"))
        recorder.bind(u0=buffer)
        recorder.dispatch(1)
    return recorder


@pytest.fixture
def launch(tmp_path):
    """Gives the results, how many shaders the script itself compiled, and its processes."""
    (tmp_path / "script.py").write_text(SCRIPT)
    squaring(MIN_SHADERS).save(tmp_path / "frame.fstep")
    env = os.environ | {"PYTHONPATH": str(ROOT)}

    def run(*arguments):
        command = [sys.executable, "script.py", *arguments]
        started, *numbers = subprocess.check_output(command, cwd=tmp_path, env=env).split()
        assert started == b"started"
        *results, compiled, processes = map(int, numbers)
        return results, compiled, processes

    return run


def test_other_processes_compile_a_cold_frame_and_none_start_for_a_warm_one(launch):
    results, compiled, processes = launch()
    assert (results, compiled) == (SQUARES, 0)
    assert processes <= 2
    assert launch() == (SQUARES, 0, 0)


def test_a_text_s_entry_points_go_together_and_the_shared_stages_go_first(monkeypatch):
    text = f"""// {uuid4()}
    float4 VSMain(uint i : SV_VertexID) : SV_Position {{
        return float4(i == 2 ? 3 : -1, i == 1 ? 3 : -1, 0, 1);
    }}
    float4 PSMain() : SV_Target {{ return N / 255.0; }}"""
    recorder = Recorder(validate=False)
    recorder.add_source("shared.hlsl", text)
    recorder.set_targets(target := recorder.texture(4, 4))
    for n in range(8):
        recorder.set_pipeline(recorder.graphics_pipeline("shared.hlsl", defines=[f"N={n}"]))
        recorder.draw(3)
    recorder.present(target)
    replay, calls = Replay(recorder.finish(), settings=Settings(threads=2)), []
    with monkeypatch.context() as patch:
        patch.setattr(pool(), "size", 2)
        patch.setattr(Pool, "grow", lambda *_: None)
        patch.setattr(Pool, "submit", lambda _, key, request: calls.append(request()))
        patch.setattr(Library, "has", lambda *_: False)
        replay._plan.precompiler.expect(list(replay.capture.shaders))
    assert [call.args[-1] for call in calls[:4]] == [0, 1, 2, 3]
    pairs = [call.args[-1] for call in calls[4:]]
    assert [len(pair) for pair in pairs] == [2] * 8
    assert len({replay._plan.shaders.request_key(n) for pair in pairs for n in pair}) == 8
    for call in calls:
        call()
    assert (replay.displayed() == 7).all()
    assert replay.session.compiler.runs == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_wait_for_its_parent_s_processes(launch):
    results, _, processes = launch("fork")
    assert (results, processes) == (SQUARES, 0)


@pytest.mark.parametrize(("shaders", "threads"), [(MIN_SHADERS - 1, 8), (MIN_SHADERS, 1)])
def test_none_start_for_a_small_frame_or_one_thread(shaders, threads, tmp_path, monkeypatch):
    squaring(shaders).save(tmp_path / "frame.fstep")
    monkeypatch.setattr(Pool, "grow", lambda *_: pytest.fail("a process was started"))
    replay = Replay(read_fstep(tmp_path / "frame.fstep")[0], settings=Settings(threads=threads))
    assert replay.skipped() == []


def test_what_is_hurried_comes_first(tmp_path):
    pool, order, submitted = Pool(), [], threading.Event()

    def request(name):
        submitted.wait()
        order.append(name)
        return partial(Path.touch, tmp_path / name)

    pool.grow(1)
    for name in "abcd":
        pool.submit(name, partial(request, name))
    pool.hurry(["a", "d", "c"])
    submitted.set()
    for name in "adcb":
        pool.wait(name)
    pool.close()
    assert order == list("adcb")
    assert sorted(path.name for path in tmp_path.iterdir()) == list("abcd")


def test_nobody_waits_for_a_process_that_has_died():
    pool = Pool()
    pool.grow(1)
    pool.submit("fatal", lambda: partial(os._exit, 1))
    pool.submit("next", lambda: partial(os._exit, 1))
    pool.wait("fatal")
    pool.wait("next")
    assert not pool.submit("later", lambda: int)
