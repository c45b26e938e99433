"""Stripes on every lit surface: with no bias, each one shadows itself."""

from captures.stage import TEXTURES, Stage
from captures.still_life import still_life
from engine.capture.model import Capture
from engine.capture.pipelines import Rasterizer


def record() -> Capture:
    stage = Stage()
    r, props = stage.recorder, still_life(stage)
    shadows = stage.shadow_pass(props, 512, Rasterizer())
    with r.marker("Scene"):
        stage.begin_scene(stage.back_buffer, "shadowed.hlsl")
        r.set_root_table(TEXTURES, r.heap([shadows, shadows], name="Textures"))
        for prop in props:
            stage.draw(prop)
    stage.present()
    return r.finish()
