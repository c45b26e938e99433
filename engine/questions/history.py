"""Everything that touched a pixel."""

from typing import Any

from engine.capture.resources import TextureView
from engine.debug.draws.pixel_history import Entry, pixel_history
from engine.questions.answer import Answer
from engine.replay import Replay
from hlsl.classes import dataclass


@dataclass(frozen=True, eq=False, kw_only=True)
class PixelHistory(Answer):
    resource: int
    pixel: tuple[int, int]
    format: str
    initial: list[Any]  # At the start of the frame.
    history: list[Entry]


def history(
    replay: Replay,
    x: int,
    y: int,
    target: int | TextureView | None = None,
    event: int | None = None,
    *,
    mip: int = 0,
    slice: int = 0,
    sample: int = 0,
    format: str | None = None,
) -> PixelHistory:
    found = pixel_history(
        replay, x, y, target, event, mip=mip, slice=slice, sample=sample, format=format
    )
    return PixelHistory(
        resource=found.place.resource,
        pixel=(x, y),
        format=found.format,
        initial=found.initial,
        history=found.history,
        caveats=replay.caveats_so_far(found.place.resource, event),
    )
