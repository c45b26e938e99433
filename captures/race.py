"""Dark seams across a blur: threads read groupshared memory that others have yet to write."""

from captures.stage import READABLE, SHADERS, Stage
from captures.still_life import still_life
from engine.capture.model import Capture
from engine.capture.recorder.registers import root_table
from engine.capture.resources import ResourceState as State


def record() -> Capture:
    stage = Stage()
    r, (width, height) = stage.recorder, stage.size
    scene = r.texture(width, height, name="Scene", state=State.RENDER_TARGET)
    with r.marker("Scene"):
        stage.begin_scene(scene, "matte.hlsl")
        for prop in still_life(stage):
            stage.draw(prop)
    with r.marker("Blur"):
        r.transition(scene, State.RENDER_TARGET, READABLE)
        r.transition(stage.back_buffer, State.RENDER_TARGET, State.UNORDERED_ACCESS)
        root = r.root_signature(root_table("t0", "u0"), name="Blur")
        r.set_pipeline(r.compute_pipeline(SHADERS / "blur.hlsl", root_signature=root, name="Blur"))
        r.set_root_table(0, r.heap([scene, stage.back_buffer.uav()], name="Blur"))
        r.dispatch(width // 64, height)
    stage.present(State.UNORDERED_ACCESS)
    return r.finish()
