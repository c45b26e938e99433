"""A replay against the screenshot that its file holds."""

import io
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.errors import CaptureError
from engine.capture.resources import TextureView
from engine.replay import Replay
from engine.workspace.comparison import ImageDifference, compare_images

# GPUs round differently from one another by up to this many 255ths.
_TOLERANCE = 2
_LOSSY_TOLERANCE = 16
_MATCHING_SHARE = 0.999
_MATCHING_PSNR = 30.0
_CLOSE_PSNR = 50.0  # GPUs differ this much among themselves, in anisotropic filtering above all.


@dataclass(frozen=True, eq=False)
class Agreement:
    """`images.before` is the screenshot, and `after` our frame at its size, both as RGB bytes."""

    images: ImageDifference
    lossy: bool  # The screenshot is a JPEG or was scaled, so pixels cannot be expected to match.
    psnr: float

    @property
    def share(self) -> float:
        return 1 - self.images.changed / self.images.mask.size

    @property
    def matches(self) -> bool:
        return self.psnr >= _MATCHING_PSNR if self.lossy else self.share >= _MATCHING_SHARE

    @property
    def verdict(self) -> str:
        return "Matches" if self.matches else "Close" if self.psnr >= _CLOSE_PSNR else "Differs"

    @property
    def summary(self) -> str:
        if self.lossy:
            return f"{self.psnr:.1f} dB against the thumbnail"
        share = math.floor(self.share * 10000) / 100  # Never rounded up to 100.
        return f"{share:g}% of pixels within {_TOLERANCE}/255 of the screenshot"

    def as_json(self) -> dict[str, Any]:
        figures = {"share": self.share, "psnr": self.psnr, "lossy": self.lossy}
        return {"matches": self.matches, **figures, **self.images.as_json()}


def screenshot_agreement(replay: Replay) -> Agreement | None:
    """None if the file holds no screenshot. Pass the replay without edits."""
    from PIL import Image

    screenshot, view = replay.capture.screenshot, replay.default_view(None)
    if screenshot is None or not isinstance(view, TextureView):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            theirs = Image.open(
                io.BytesIO(screenshot.image.read()), formats=["PNG", "JPEG"]
            ).convert("RGB")
    except (OSError, ValueError, SyntaxError, Warning, Image.DecompressionBombError) as error:
        raise CaptureError("the capture's screenshot is damaged") from error
    whole = replay.displayed()[..., :3]
    ours = _thumbnail(whole, *theirs.size)
    lossy = screenshot.lossy or ours.shape != whole.shape
    tolerance = _LOSSY_TOLERANCE if lossy else _TOLERANCE
    images = compare_images(np.asarray(theirs), ours, tolerance)
    mean_square = float(np.square(images.difference).mean())
    return Agreement(
        images, lossy, 10 * math.log10(255**2 / mean_square) if mean_square else math.inf
    )


def _thumbnail(image: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """RenderDoc makes its thumbnails by point sampling."""
    rows = np.arange(height) * image.shape[0] // height
    columns = np.arange(width) * image.shape[1] // width
    return np.asarray(image[np.ix_(rows, columns)], np.uint8)
