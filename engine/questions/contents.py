"""What a texture or a buffer holds after an event."""

from dataclasses import field

from engine.capture.resources import BufferView, TextureView
from engine.questions.answer import Answer
from engine.replay import Replay
from engine.replay.analysis.caveats import Caveat, CaveatKind
from engine.workspace.resource_files.pictures import Contents
from hlsl.classes import dataclass


@dataclass(frozen=True, eq=False, kw_only=True)
class Held(Answer):
    resource: int
    contents: Contents = field(repr=False)  # Gives them as values, pixels, a table or a file.


def contents(
    replay: Replay,
    resource: str | int | TextureView | BufferView | None = None,
    event: int | None = None,
    *,
    mip: int = 0,
    slice: int = 0,
    sample: int = 0,
    format: str | None = None,
) -> Held:
    """By default it is the presented image, else the last target drawn to."""
    found = Contents(replay, resource, event, mip=mip, slice=slice, sample=sample, format=format)
    caveats = found.caveats()
    if found.guess:
        caveats += (Caveat(CaveatKind.GUESSED, None, f"{found.guess}: choose with --format"),)
    return Held(resource=found.view.resource, contents=found, caveats=caveats)
