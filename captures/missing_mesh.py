"""The left flag is missing: mirroring it reverses its winding, so it is culled."""

from captures import meshes
from captures.stage import Prop, Stage
from captures.still_life import floor
from captures.transforms import placed
from engine.capture.model import Capture


def record() -> Capture:
    stage = Stage()
    box, cloth = stage.model("Box", meshes.box()), stage.model("Flag", meshes.banner())
    wood, red = (0.2, 0.12, 0.06), (0.75, 0.08, 0.06)
    props = [
        floor(stage),
        Prop("Right pole", box, placed((0.8, 1.3, 0), (0.05, 1.3, 0.05)), wood),
        Prop("Left pole", box, placed((-0.8, 1.3, 0), (0.05, 1.3, 0.05)), wood),
        Prop("Right flag", cloth, placed((0.8, 2.55, 0), (2, 2, 2)), red),
        Prop("Left flag", cloth, placed((-0.8, 2.55, 0), (-2, 2, 2)), red),
    ]
    with stage.recorder.marker("Scene"):
        stage.begin_scene(stage.back_buffer, "matte.hlsl")
        for prop in props:
            stage.draw(prop)
    stage.present()
    return stage.recorder.finish()
