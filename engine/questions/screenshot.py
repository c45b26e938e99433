"""A replay against the screenshot that its file holds.

A frame agrees if nearly every pixel does, or if all the differences together are faint. Anisotropic
filtering and alpha to coverage are each driver's own, and change many pixels in both directions, so
a frame that uses them may differ more, where that cancels out over a few pixels. A mistake changes
an area: a frame never agrees if a solid patch of it is far off.
"""

import io
import math
import warnings
from dataclasses import field
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from engine.capture import commands
from engine.capture.errors import CaptureError
from engine.capture.model import SHADING, Event, Screenshot
from engine.capture.pipelines import GraphicsPipeline
from engine.capture.resources import Sampler, TextureView
from engine.formats.dxgi import Format
from engine.pipeline.texture.convert import convert
from engine.pipeline.texture.readback import display_array
from engine.questions.answer import Answer
from engine.replay import Replay
from engine.replay.analysis.caveats import CaveatKind, Caveats, merged
from engine.workspace.comparison import ImageDifference, compare_images
from hlsl.classes import dataclass

# Differences are in 255ths, and ratios of signal to noise in decibels.
_TOLERANCE = 2
_LOSSY_TOLERANCE = 16
_MATCHING_SHARE = 0.999
_LOSSY_PSNR = 30.0
_FAINT_PSNR = 50.0
_SCATTERED_PSNR = 35.0
_AVERAGED_PSNR = 46.0
_PATCH_SIDE = 4
_PATCH_DIFFERENCE = 48

_AS_UNSIGNED = {
    Format.R8G8B8A8_SNORM: Format.R8G8B8A8_UNORM,
    Format.B8G8R8A8_SNORM: Format.B8G8R8A8_UNORM,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Agreement(Answer):
    """`images.before` is the screenshot, and `after` our frame at its size, both as RGB bytes."""

    images: ImageDifference = field(repr=False)
    lossy: bool  # The screenshot is a JPEG or was scaled, so pixels cannot be expected to match.
    share: float  # Of the pixels, that are within the tolerance.
    psnr: float
    agrees: bool  # As far as the pixels tell. A target often still holds the frame before.

    @property
    def is_yes(self) -> bool:
        return self.agrees

    @property
    def matches(self) -> bool:
        return self.agrees and self.is_complete

    @property
    def verdict(self) -> Literal["Matches", "Incomplete", "Differs"]:
        return "Matches" if self.matches else "Incomplete" if self.agrees else "Differs"

    @property
    def summary(self) -> str:
        if self.lossy:
            return f"{self.psnr:.1f} dB against the thumbnail"
        share = math.floor(self.share * 10000) / 100  # Never rounded up to 100.
        text = f"{share:g}% of pixels within {_TOLERANCE}/255 of the screenshot"
        scattered = self.agrees and self.share < _MATCHING_SHARE
        return f"{text}, and the rest differ as drivers do" if scattered else text

    def facts(self) -> dict[str, Any]:
        return {"matches": self.matches, **super().facts(), **self.images.as_json()}


def screenshot_agreement(replay: Replay) -> Agreement | None:
    """None if the file holds no screenshot. Pass the replay without edits."""
    screenshot, view = replay.capture.screenshot, replay.default_view(None)
    if screenshot is None or not isinstance(view, TextureView):
        return None
    theirs, whole = _decoded(screenshot), _as_a_screenshot(replay)[..., :3]
    ours = _thumbnail(whole, theirs.shape[1], theirs.shape[0])
    lossy = screenshot.lossy or ours.shape != whole.shape
    images = compare_images(theirs, ours, _LOSSY_TOLERANCE if lossy else _TOLERANCE)
    share, psnr = 1 - images.changed / images.mask.size, _psnr(images.difference)
    if lossy:
        close = psnr >= _LOSSY_PSNR
    elif share >= _MATCHING_SHARE or psnr >= _FAINT_PSNR:
        close = True
    else:
        close = psnr >= _SCATTERED_PSNR and _cancels_out(images) and _depends_on_driver(replay)
    return Agreement(
        images=images,
        lossy=lossy,
        share=share,
        psnr=psnr,
        agrees=close and not _has_wrong_patch(images),
        caveats=merged(replay.caveats(), _skipped_shading(replay)),
    )


def _skipped_shading(replay: Replay) -> Caveats:
    """A frame that lacks a draw does not match, even where the picture cannot show it."""
    return tuple(
        each
        for each in replay.frame_caveats()
        if each.kind is CaveatKind.SKIPPED
        and each.event is not None
        and _shades(replay.capture.events[each.event])
    )


def _shades(event: Event) -> bool:
    return event.kind in SHADING or any(
        isinstance(each, commands.Skipped) and (each.draws or each.dispatches)
        for each in event.commands
    )


def _depends_on_driver(replay: Replay) -> bool:
    for event in (e for e in replay.order if replay.capture.events[e].kind in SHADING):
        state = replay.state(event)
        bound = (d for stage in state.stages for each in stage.bindings for d in each.descriptors)
        if any(isinstance(each, Sampler) and each.anisotropy > 1 for each in bound):
            return True
        if isinstance(state.pipeline, GraphicsPipeline) and state.pipeline.alpha_to_coverage:
            return True
    return False


def _decoded(screenshot: Screenshot) -> NDArray[np.uint8]:
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            file = io.BytesIO(screenshot.image.read())
            return np.asarray(Image.open(file, formats=["PNG", "JPEG"]).convert("RGB"))
    except (OSError, ValueError, SyntaxError, Warning, Image.DecompressionBombError) as error:
        raise CaptureError("the capture's screenshot is damaged") from error


def _as_a_screenshot(replay: Replay) -> NDArray[np.uint8]:
    """Signed bytes are saved as they lie. RenderDoc takes half floats for linear light."""
    format, texels = replay.texels()
    by_renderdoc = replay.capture.origin.get("tool", "").startswith("RenderDoc")
    if format is Format.R16G16B16A16_FLOAT and by_renderdoc:
        return convert(replay.machine(), texels, format, Format.R8G8B8A8_UNORM_SRGB)
    return display_array(replay.machine(), _AS_UNSIGNED.get(format, format), texels)


def _psnr(difference: NDArray[Any]) -> float:
    mean_square = float(np.square(difference).mean())
    return 10 * math.log10(255**2 / mean_square) if mean_square else math.inf


def _patches(values: NDArray[Any]) -> NDArray[Any]:
    """Every square of pixels, along two more axes."""
    rows, columns = (min(side, _PATCH_SIDE) for side in values.shape[:2])
    return sliding_window_view(values, (rows, columns), (0, 1))


def _cancels_out(images: ImageDifference) -> bool:
    signed = images.after.astype(np.float32) - images.before
    tiles = _patches(signed)[::_PATCH_SIDE, ::_PATCH_SIDE]
    return _psnr(tiles.mean(axis=(-2, -1))) >= _AVERAGED_PSNR


def _has_wrong_patch(images: ImageDifference) -> bool:
    far_off = images.difference.max(axis=-1) > _PATCH_DIFFERENCE
    return bool(far_off.any() and _patches(far_off).all(axis=(-2, -1)).any())


def _thumbnail(image: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """RenderDoc makes its thumbnails by point sampling."""
    rows = np.arange(height) * image.shape[0] // height
    columns = np.arange(width) * image.shape[1] // width
    return np.asarray(image[np.ix_(rows, columns)], np.uint8)
