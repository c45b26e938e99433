"""Black patches on the props: a power of a negative number makes a NaN."""

from captures.stage import Stage
from captures.still_life import still_life
from engine.capture.model import Capture


def record() -> Capture:
    stage = Stage(sun=(-0.8, 0.55, 0.1))
    with stage.recorder.marker("Scene"):
        stage.begin_scene(stage.back_buffer, "glossy.hlsl")
        for prop in still_life(stage):
            stage.draw(prop)
    stage.present()
    return stage.recorder.finish()
