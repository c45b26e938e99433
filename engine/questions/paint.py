"""An expression's value at one line, over a whole draw or dispatch."""

from dataclasses import field

import numpy as np
from numpy.typing import NDArray

from engine.debug.draws import paint_and_find
from engine.debug.inspect.viewing import Image, Picture, picture
from engine.questions.answer import Answer
from engine.questions.inputs import inputs_of
from engine.questions.looks import ValueRange, look_at
from engine.replay import Replay
from engine.workspace.edits.editing import find_source
from hlsl.classes import dataclass
from hlsl.options import Stage


@dataclass(frozen=True, eq=False, kw_only=True)
class Painting(Answer):
    type: str
    reached: int  # By how many invocations.
    nans: int
    min: list[float]  # These two are by channel, and empty if it is never reached.
    max: list[float]
    image: Image = field(repr=False)  # Zero where the line is not reached.
    mask: NDArray[np.bool_] = field(repr=False)  # Where it is.

    def picture(self, span: ValueRange = None) -> Picture:
        return picture(self.image, look_at(self.image[self.mask][np.newaxis], "rgb", span))


def paint(
    replay: Replay,
    event: int,
    file: str,
    line: int,
    expression: str,
    *,
    hit: int = 0,
    layer: int = 0,
    stage: Stage | None = None,
) -> Painting:
    path = find_source(replay, file)
    image, mask, type = paint_and_find.paint(
        replay, event, path, line, expression, hit=hit, layer=layer, stage=stage
    )
    values = image[mask]
    return Painting(
        type=type,
        reached=len(values),
        nans=int(np.isnan(values).any(axis=1).sum()),
        min=np.fmin.reduce(values).tolist() if len(values) else [],
        max=np.fmax.reduce(values).tolist() if len(values) else [],
        image=image,
        mask=mask,
        caveats=replay.caveats_at(event, needs=inputs_of(Stage.PIXEL)),
    )
