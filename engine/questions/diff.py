"""How two frames differ: where first, in one image or buffer, at one pixel, and in cost."""

import math
from dataclasses import field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation, Pixel
from engine.capture.resources import BufferView, TextureView
from engine.debug.compare.distances import buffer_distance_at
from engine.debug.compare.divergence import Divergence, first_divergence
from engine.debug.draws.locate import trace
from engine.debug.errors import DebugError
from engine.debug.inspect.viewing import gap_text
from engine.debug.stepping.matching import Parting, first_parting
from engine.debug.stepping.subject import name_of
from engine.debug.stepping.trace import Trace
from engine.questions.answer import Answer
from engine.questions.choosing import trace_at
from engine.questions.contents import Held, contents
from engine.questions.cost_change import CostChange, cost_change
from engine.replay import Replay
from engine.replay.analysis.caveats import merged
from engine.workspace.comparison import ImageDifference, compare_images, source_differences
from engine.workspace.edits.editing import edited_texts
from engine.workspace.edits.undo import Edits, describe_edit
from engine.workspace.resource_files.pictures import find_resource
from engine.workspace.sources.patch import source_diff
from hlsl.classes import dataclass

if TYPE_CHECKING:
    from engine.profile.gpu import Gpu


@dataclass(frozen=True, eq=False, kw_only=True)
class Diff(Answer):
    differs: bool
    edits: list[str]  # Those that only the second has.
    sources: dict[str, str]  # A unified diff for each file that is not the same.
    first: Divergence | None  # The first event that differs. Not looked for if one image decides.
    name: str  # Of the image or buffer that is compared.
    image: ImageDifference | None = field(repr=False)
    mismatch: str  # How they differ, where no image can show it.
    parting: Parting | None  # The first statement at which the pixel's values part.
    about_pixel: str
    traced: Trace | None = field(repr=False)  # What `parting` is of, in the second frame.
    cost: CostChange | None = field(repr=False)
    _compared: list[Held] = field(repr=False)  # From each frame. Empty if one has no image.

    @property
    def is_yes(self) -> bool:
        return not self.differs

    def pictures(self) -> list[NDArray[np.uint8]]:
        """That image in each frame, as displayed."""
        return [each.contents.displayed() for each in self._compared]

    def facts(self) -> dict[str, Any]:
        image, cost = (each and each.as_json() for each in (self.image, self.cost))
        return super().facts() | {"image": image, "cost": cost}


def diff(
    first: Replay,
    second: Replay,
    *,
    tolerance: float = 0,
    event: int | None = None,
    resource: str | int | None = None,
    format: str | None = None,
    pixel: tuple[int, int] | None = None,
    gpu: str | None = None,
) -> Diff:
    """With an event or a resource, only those contents decide. With a `gpu`, costs are compared."""
    if math.isnan(tolerance):
        raise CaptureError("--tolerance takes a number: nothing differs by more than NaN")
    sides, is_narrowed = (first, second), event is not None or resource is not None
    compared = []
    if is_narrowed or all(isinstance(side.default_view(), TextureView) for side in sides):
        compared = [contents(side, resource, event, format=format) for side in sides]
    image, mismatch = _compare(compared[0], compared[1], tolerance) if compared else (None, "")
    divergence = None if is_narrowed else first_divergence(first, second, tolerance)
    parted = _parting(sides, Pixel(*pixel), event, resource) if pixel else _Parted("")
    added = [edit for edit in second.edits if edit not in first.edits]
    whole = () if is_narrowed else (side.frame_caveats() for side in sides)
    cost = None if gpu is None else cost_change(first, second, gpu)
    return Diff(
        differs=bool(divergence or mismatch or (image and image.changed)),
        edits=list(dict.fromkeys(map(describe_edit, added))),
        sources=source_differences(first, second),
        first=divergence,
        name=compared[1].contents.name if compared else "",
        image=image,
        mismatch=mismatch,
        parting=parted.parting,
        about_pixel=parted.words,
        traced=parted.traced,
        cost=cost,
        _compared=compared,
        caveats=merged(*whole, *(each.caveats for each in (*compared, cost) if each)),
    )


def diff_with_original(
    original: Replay,
    edited: Replay,
    edits: Edits,
    event: int,
    near: Invocation,
    *,
    view: TextureView | None = None,
    sample: int = 0,
    gpu: "Gpu | None" = None,
) -> Diff:
    """Of whatever there is to compare at an event. `edits` may be newer than `edited`, which is
    the last frame that compiled."""
    sides, compared = (original, edited), []
    if view or all(side.default_view(event) for side in sides):
        before = as_captured(original, edited, event, view, sample)
        compared = [before, contents(edited, view, event, sample=sample)]
    image, mismatch = _compare(compared[0], compared[1], 0) if compared else (None, "")
    try:
        chosen = trace_at(edited, near, event).trace
        parted = _parting(sides, chosen.invocation, chosen.event, None, chosen)
    except CaptureError as error:
        parted = _Parted(f"No statements to compare: {error}" if image else "")
    whole = (side.frame_caveats() for side in sides) if gpu else ()
    cost = None if gpu is None else cost_change(original, edited, gpu)
    return Diff(
        differs=bool(mismatch or (image and image.changed)),
        edits=list(dict.fromkeys(map(describe_edit, edits))),
        sources={
            path: source_diff(path, edited.source(path).original or "", text)
            for path, text in edited_texts(edits).items()
        },
        first=None,
        name=compared[1].contents.name if compared else "",
        image=image,
        mismatch=mismatch,
        parting=parted.parting,
        about_pixel=parted.words,
        traced=parted.traced,
        cost=cost,
        _compared=compared,
        caveats=merged(*whole, *(each.caveats for each in (*compared, cost) if each)),
    )


def as_captured(
    original: Replay, edited: Replay, event: int, view: TextureView | None, sample: int = 0
) -> Held:
    """An image of the edited frame. An edit to a bare shader may number its resources anew."""
    is_shared = (
        original.session is edited.session and view and view.resource in original.capture.resources
    )
    return contents(original, view if is_shared else None, event, sample=sample)


def _compare(before: Held, after: Held, tolerance: float) -> tuple[ImageDifference | None, str]:
    ours, theirs = before.contents, after.contents
    if isinstance(ours.view, BufferView) and isinstance(theirs.view, BufferView):
        resources = before.resource, after.resource
        distance = buffer_distance_at(ours.replay, theirs.replay, resources, ours.event)
        by = f" {gap_text(distance)}" if math.isfinite(distance) else ""
        return None, f"{theirs.name} differs{by}" if distance > tolerance else ""
    values = ours.values(), theirs.values()
    try:
        return compare_images(*values, tolerance), ""
    except CaptureError as mismatch:
        return None, str(mismatch).capitalize()


class _Parted(NamedTuple):
    words: str
    parting: Parting | None = None
    traced: Trace | None = None


def _parting(
    sides: tuple[Replay, Replay],
    invocation: Invocation,
    event: int | None,
    resource: str | int | None,
    second: Trace | None = None,
) -> _Parted:
    """It must be shaded in one of the frames at least. `second` saves tracing it there."""
    traces, lacks = [], ""
    for which, replay, known in zip(("first", "second"), sides, (None, second), strict=True):
        target = None if resource is None else find_resource(replay.capture, resource)
        try:
            traces.append(known or trace(replay, invocation, event, target=target))
        except DebugError as error:
            if lacks:
                raise
            lacks = f"In the {which} frame, {error}."
    if lacks:
        return _Parted(lacks)
    name = name_of(invocation).capitalize()
    if parting := first_parting(*traces):
        words = f"{name} parts at {parting.file}:{parting.line}: {parting.message}"
        return _Parted(words, parting, traces[1])
    return _Parted(f"{name} computes the same values.", None, traces[1])
