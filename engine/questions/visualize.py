"""What a draw did at each pixel."""

from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.errors import CaptureError
from engine.capture.resources import TextureView
from engine.debug.draws import visualizers
from engine.debug.draws.visualizers import Key, Visualizer
from engine.debug.inspect.viewing import Look, Picture
from engine.questions.answer import Answer
from engine.questions.contents import contents
from engine.questions.looks import ValueRange, look_at
from engine.replay import Replay
from engine.replay.analysis.caveats import merged
from engine.workspace.resource_files.pictures import is_srgb
from hlsl.classes import dataclass


@dataclass(frozen=True, eq=False, kw_only=True)
class Visualization(Answer):
    event: int
    show: str
    legend: list[Key]
    picture: Picture = field(repr=False)  # Over the image in dim grey.
    keys: NDArray[np.int8] = field(repr=False)  # For each pixel its index in the legend, or -1.

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"legend": [key._asdict() for key in self.legend]}


def visualize(
    replay: Replay,
    event: int,
    show: str,
    resource: str | int | TextureView | None = None,
    *,
    format: str | None = None,
    channels: str = "rgb",
    span: ValueRange = None,
    look: Look | None = None,
    layer: int = 0,
    alone: bool = False,
) -> Visualization:
    """A `look` stands in for `channels` and `span`."""
    known = [each.value for each in Visualizer]
    if show not in known:
        raise CaptureError(f"--show takes one of {', '.join(known)}; not {show!r}")
    held = contents(replay, resource, event, format=format)
    view = held.contents.texture_view
    overlay = visualizers.visualize(
        replay,
        event,
        Visualizer(show),
        target=view,
        look=look or look_at(held.contents.image(), channels, span, is_srgb(replay.capture, view)),
        layer=layer,
        whole_pass=not alone,
    )
    return Visualization(
        event=event,
        show=show,
        legend=overlay.legend,
        picture=overlay.picture,
        keys=overlay.keys,
        caveats=merged(held.caveats, replay.caveats_at(event)),
    )
