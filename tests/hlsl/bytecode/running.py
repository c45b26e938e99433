"""Replays bytecode, which has no source and so is lifted."""

import numpy as np
from msgspec.structs import replace

from engine.capture.blob import Blob
from engine.capture.pipelines import Shader
from engine.capture.recorder.recorder import Recorder
from engine.replay.replay import Replay
from hlsl.options import Stage


def run_compute(bytecode, words, bind=lambda recorder: {}):
    """The words of the buffer at u0 after one group has run. `bind` gives other registers."""
    recorder = Recorder(validate=False)
    recorder.set_pipeline(recorder.compute_pipeline("[numthreads(1, 1, 1)] void CSMain() {}"))
    output = recorder.buffer(4 * words)
    recorder.bind(u0=output, **bind(recorder))
    recorder.dispatch(1)
    capture = recorder.finish()
    (number,) = capture.shaders
    replay = Replay(
        replace(capture, shaders={number: Shader(Stage.COMPUTE, None, Blob.of(bytecode))})
    )
    assert replay.shader(number).reflection, replay.shader(number).note
    return replay.contents(output.id)[: 4 * words].view(np.uint32).tolist()


def bits(*values):
    """Of floats, and of integers of either sign."""
    return [
        int(np.float32(v).view(np.uint32)) if isinstance(v, float) else v % 2**32 for v in values
    ]
