import struct

import numpy as np
import pytest

from engine.capture.errors import CaptureError
from engine.pipeline import handles
from engine.pipeline.observer import Observer
from hlsl.abi import BINDING, DESCRIPTOR
from hlsl.classes import dataclass
from hlsl.ir.machine import Halted
from tests.engine.replay.frames import ADDITIVE, color, computing, drawing, replayed, stored, words


def adding(count):
    recorder, image = drawing(blend=ADDITIVE)
    recorder.bind(b0=[1.0] * 4)
    draws = [recorder.draw(3) for _ in range(count)]
    return replayed(recorder), image, draws


def first_texel(sandbox, image):
    return stored(sandbox, image.id).view(np.float32)[0]


def test_a_sandbox_starts_before_its_event_and_changes_no_result():
    replay, image, draws = adding(4)
    sandbox = replay.sandbox(draws[2])
    assert first_texel(sandbox, image) == 2
    sandbox.run()
    sandbox.run()
    assert first_texel(sandbox, image) == 4
    assert first_texel(sandbox.again(), image) == 2
    assert [color(replay, None, event)[0] for event in draws] == [1, 2, 3, 4]


def test_chosen_draws_come_in_runs():
    replay, image, draws = adding(6)
    runs = list(replay.sandboxes([draws[n] for n in (5, 0, 1, 3)]))
    assert [each.events for each in runs] == [draws[:2], [draws[3]], [draws[5]]]
    assert [first_texel(each, image) for each in runs] == [0, 3, 5]
    assert [each.events for each in replay.sandboxes()] == [draws]


@dataclass(frozen=True)
class HaltAtSecondGroup(Observer):
    serial = True

    def group(self, b, arguments):
        b.store(b.buffer(handles.OBSERVED[0]), b.constant(arguments[2].type, 0), arguments[2] + 40)
        with b.if_(arguments[2].eq(1)):
            b.halt()


def test_memory_can_be_read_after_an_observer_halts():
    recorder = computing("""
        RWStructuredBuffer<uint> marks;
        [numthreads(1, 1, 1)] void CSMain(uint id : SV_GroupID) { marks[id] = 1; }
    """)
    marks = recorder.buffer(12)
    recorder.bind(u0=marks)
    event = recorder.dispatch(3)
    replay, seen = replayed(recorder), np.zeros(1, np.uint32)
    sandbox = replay.sandbox(event)
    sandbox.machine.bind(handles.OBSERVED[0], seen)
    with pytest.raises(Halted):
        sandbox.run(observer=HaltAtSecondGroup())
    assert (seen[0], stored(sandbox, marks.id).view(np.uint32).tolist()) == (41, [1, 0, 0])
    assert words(replay, marks) == [1, 1, 1]


def test_handles_lead_back_to_their_views_and_resources():
    replay, _, draws = adding(1)
    sandbox = replay.sandbox(draws[0])
    buffers = sandbox.machine.buffers
    handle = int(buffers[handles.BINDINGS].view(BINDING)["first"][0])
    view = sandbox.descriptor(handle)
    assert stored(sandbox, view.resource).tobytes() == struct.pack("4f", 1, 1, 1, 1)
    buffer = int(buffers[handles.DESCRIPTORS].view(DESCRIPTOR)["buffer"][handle])
    assert sandbox.resource_of(buffer) == view.resource


def test_an_event_without_shaders_has_no_sandbox():
    with pytest.raises(CaptureError, match="runs no shader"):
        adding(1)[0].sandbox(0)
