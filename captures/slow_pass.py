"""A frame that looks right and runs slowly: its film grain reads all over a large texture."""

import numpy as np

from captures.stage import FRAME, READABLE, TEXTURES, Stage
from captures.still_life import still_life
from engine.capture.model import Capture
from engine.capture.resources import ResourceState as State
from engine.formats.dxgi import Format

_NOISE_SIZE = 1024


def record() -> Capture:
    stage = Stage()
    r = stage.recorder
    scene = r.texture(*stage.size, name="Scene", state=State.RENDER_TARGET)
    grains = np.random.default_rng(1).bytes(_NOISE_SIZE**2 * 4)
    noise = r.texture(_NOISE_SIZE, _NOISE_SIZE, data=grains, name="Noise", state=READABLE)
    with r.marker("Scene"):
        stage.begin_scene(scene, "matte.hlsl")
        for prop in still_life(stage):
            stage.draw(prop)
    with r.marker("Grain"):
        r.transition(scene, State.RENDER_TARGET, READABLE)
        r.set_targets(stage.back_buffer.target(format=Format.R8G8B8A8_UNORM))
        r.set_pipeline(stage.pipeline("grain.hlsl", vs="VSFullScreen", inputs=()))
        r.set_root_descriptor(FRAME, stage.frame)
        r.set_root_table(TEXTURES, r.heap([scene, noise], name="Grain"))
        r.draw(3)
    stage.present()
    return r.finish()
