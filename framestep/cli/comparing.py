"""Commands that compare frames."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engine.capture.errors import CaptureError
from framestep.cli.inputs import (
    Event,
    Input,
    PixelAt,
    Resource,
    option,
    pair,
    takes_input,
    warn_of_skipped,
)
from framestep.cli.output import Json, answer_no, say, say_json, say_text, tell
from framestep.cli.profile import GpuName, cost_changes

if TYPE_CHECKING:
    from engine.debug.matching import Parting
    from engine.replay import Replay
    from engine.workspace.comparison import ImageDifference
    from engine.workspace.pictures import Contents
    from hlsl.ir.machine import Bytes

Tolerance = Annotated[
    float,
    option(
        "--tolerance",
        "T",
        "Ignore differences up to this; 0.004 is 1/255. A larger one that a later draw of the same "
        "pass covers can then be missed.",
        min=0,
    ),
]
SideBySide = Annotated[
    Path | None, option("-o --output", "OUT.png", "Write both images and their difference.")
]


@takes_input
def diff(
    source: Input,
    other: Annotated[str | None, typer.Argument(metavar="B", help="Another capture.")] = None,
    tolerance: Tolerance = 0,
    event: Event = None,
    resource: Resource = None,
    pixel: PixelAt = None,
    output: SideBySide = None,
    gpu: GpuName = "console",
    no_cost: Annotated[
        bool, typer.Option("--no-cost", help="Do not profile both frames to compare their cost.")
    ] = False,
    json: Json = False,
) -> None:
    """Compare two captures, or edits with the original.

    It finds the first event at which they differ, and what differs going into it. With --event or
    --resource, only that image decides the exit status. With --pixel, it also finds the first
    statement at which that pixel's values part. Flags that change a frame apply to both captures.
    """
    from engine.debug.divergence import first_divergence
    from engine.workspace.comparison import source_differences
    from engine.workspace.history import describe_edit

    if math.isnan(tolerance):
        raise CaptureError("--tolerance takes a number: nothing differs by more than NaN")
    first, second = _sides(source, other)
    edits = [] if other else list(dict.fromkeys(map(describe_edit, second.edits)))
    sources = source_differences(first, second)
    one_image = event is not None or resource is not None
    shown = _images((first, second), resource, event, required=one_image or bool(output))
    image, mismatch = _compared(shown, tolerance)
    divergence = None if one_image else first_divergence(first, second, tolerance)
    parting, about_pixel = _parting(first, second, pixel, event) if pixel else (None, "")
    differs = bool(divergence or mismatch or (image and image.changed))
    if output and image:
        _write_side_by_side(output, [contents.displayed() for contents in shown], image)
    warn_of_skipped(sorted({e for contents in shown for e in contents.skipped_inputs()}))
    costed = (other or edits) and not no_cost
    cost, cost_lines = cost_changes(first, second, gpu) if costed else (None, [])
    if json:
        found = {"first": divergence, "image": image and image.as_json(), "parting": parting}
        say_json({"differs": differs, "edits": edits, "sources": sources, "cost": cost} | found)
    else:
        for text in sources.values():
            say_text(text)
        lines = [f"Edit: {edit}" for edit in edits if edit not in sources]
        if divergence:
            lines += [divergence.text, *(f"    {c.kind}: {c.detail}" for c in divergence.causes)]
        if image:
            lines.append(f"{shown[1].name}: {image.summary}")
        lines += [about_pixel, mismatch, *cost_lines, "The frames are the same." * (not differs)]
        for line in filter(None, lines):
            say(line)
    if differs:
        answer_no()


@takes_input
def screenshot(source: Input, output: SideBySide = None, json: Json = False) -> None:
    """Compare the replay with the capture's screenshot."""
    from engine.workspace.screenshot import screenshot_agreement

    agreement = screenshot_agreement(source.replay)
    if agreement is None:
        raise CaptureError(f"{source.workspace.name} holds no screenshot to compare with")
    images = agreement.images
    if output:
        _write_side_by_side(output, [images.before, images.after], images)
    warn_of_skipped(source.replay.skipped_inputs())
    if json:
        say_json(agreement.as_json())
    else:
        say(f"{agreement.verdict}: {agreement.summary}")
        say(images.summary)
    if not agreement.matches:
        answer_no()


def _sides(source: Input, other: str | None) -> "tuple[Replay, Replay]":
    if other is not None:
        return source.replay, replace(source, file=other).replay
    if not (source.replay.edits or source.shader_dir or source.source_map):
        why = ": its --set and -D apply to both sides" if source.values or source.defines else ""
        tell(f"warning: {source.workspace.name} has no edits to compare with the original{why}")
    return source.workspace.original, source.replay


def _images(
    replays: "tuple[Replay, Replay]", resource: str | None, event: int | None, required: bool
) -> "list[Contents]":
    """Empty where a frame has no image, as one of dispatches may not."""
    from engine.capture.resources import TextureView
    from engine.workspace.pictures import Contents

    if required or all(isinstance(replay.default_view(), TextureView) for replay in replays):
        return [Contents(replay, resource, event) for replay in replays]
    return []


def _compared(shown: "list[Contents]", tolerance: float) -> "tuple[ImageDifference | None, str]":
    from engine.workspace.comparison import compare_images

    if not shown:
        return None, ""
    before, after = (contents.values() for contents in shown)
    try:
        return compare_images(before, after, tolerance), ""
    except CaptureError as mismatch:
        return None, str(mismatch).capitalize()


def _parting(
    first: "Replay", second: "Replay", pixel: str, event: int | None
) -> "tuple[Parting | None, str]":
    """With a line that says it. A pixel must be shaded in one of the frames at least."""
    from engine.capture.findings import Pixel
    from engine.debug.errors import DebugError
    from engine.debug.locate import trace
    from engine.debug.matching import first_parting

    where, traces, lacks = Pixel(*pair("--pixel", pixel)), [], ""
    for which, replay in ("first", first), ("second", second):
        try:
            traces.append(trace(replay, where, event))
        except DebugError as error:
            if lacks:
                raise
            lacks = f"In the {which} frame, {error}."
    if lacks:
        return None, lacks
    if parting := first_parting(*traces):
        return parting, f"Pixel {pixel} parts at {parting.file}:{parting.line}: {parting.message}"
    return None, f"Pixel {pixel} computes the same values."


def _write_side_by_side(path: Path, pictures: "list[Bytes]", found: "ImageDifference") -> None:
    import numpy as np

    from engine.workspace.image_files import write_png

    write_png(path, np.hstack([*(picture[..., :3] for picture in pictures), found.picture()]))
