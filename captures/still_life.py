"""The props of the samples that have a bug in them."""

from captures import meshes
from captures.stage import Prop, Stage
from captures.transforms import placed


def floor(stage: Stage) -> Prop:
    ground = stage.model("Floor", meshes.ground(repeats=12))
    return Prop("Floor", ground, placed((0, 0, 0), 12), (0.42, 0.4, 0.36))


def still_life(stage: Stage) -> list[Prop]:
    box, sphere = stage.model("Box", meshes.box()), stage.model("Sphere", meshes.sphere())
    return [
        floor(stage),
        Prop("Crate", box, placed((-2.5, 0.7, 0.6), 0.7, turn=28), (0.1, 0.32, 0.5)),
        Prop("Marble", sphere, placed((2.3, 0.55, -0.4), 0.55), (0.75, 0.6, 0.1), roughness=0.2),
        Prop("Ball", sphere, placed((0, 1.1, 0), 1.1), (0.7, 0.12, 0.08), roughness=0.3),
    ]
