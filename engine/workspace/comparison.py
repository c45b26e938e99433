"""A frame against its original, and against the screenshot that its file holds."""

import io
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.errors import CaptureError
from engine.capture.resources import TextureView
from engine.debug.viewing import gaps
from engine.replay import Replay
from engine.workspace.editing import edited_texts
from engine.workspace.history import Edits
from engine.workspace.patch import source_diff

# GPUs round differently from one another by up to this many 255ths.
SCREENSHOT_TOLERANCE = 2
_LOSSY_TOLERANCE = 16
_MATCHING_SHARE = 0.999
_MATCHING_PSNR = 30.0
_CLOSE_PSNR = 50.0  # GPUs differ this much among themselves, in anisotropic filtering above all.


@dataclass(frozen=True, eq=False)
class ImageDifference:
    """Arrays are height × width × channels, but for `mask`."""

    before: NDArray[Any]
    after: NDArray[Any]
    difference: NDArray[np.float32]  # Absolute. Infinite where only one side is NaN.
    mask: NDArray[np.bool_]  # The pixels that differ by more than the tolerance.

    @property
    def changed(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def bounds(self) -> tuple[int, int, int, int] | None:
        """Left, top, right and bottom of the changed pixels; the last two are exclusive."""
        if not self.changed:
            return None
        columns, rows = (np.flatnonzero(self.mask.any(axis)) for axis in (0, 1))
        return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1

    @property
    def summary(self) -> str:
        if self.bounds is None:
            return "no pixel differs"
        left, top, right, bottom = self.bounds
        return (
            f"{self.changed:,} of {self.mask.size:,} pixels differ, by up to "
            f"{self.difference.max():.4g}, from {left},{top} to {right - 1},{bottom - 1}"
        )

    def picture(self) -> NDArray[np.uint8]:
        """Black where nothing changed; from grey to white by how much did."""
        size = self.difference.max(axis=-1)
        largest = size[np.isfinite(size)].max(initial=0) or 1
        grey = self.mask * (64 + 191 * np.minimum(size / largest, 1))
        return np.dstack([grey.astype(np.uint8)] * 3)

    def as_json(self) -> dict[str, Any]:
        return {
            "changed_pixels": self.changed,
            "pixels": self.mask.size,
            "largest": float(self.difference.max(initial=0)),
            "bounds": self.bounds,
        }


def compare_images(
    before: NDArray[Any], after: NDArray[Any], tolerance: float = 0
) -> ImageDifference:
    """Two NaNs are equal. Raises CaptureError if the sizes differ."""
    if before.shape != after.shape:
        sizes = (f"{image.shape[1]}×{image.shape[0]}" for image in (before, after))
        raise CaptureError("the images differ in size: {} and {}".format(*sizes))
    difference = gaps(before, after)
    return ImageDifference(
        before, after, difference, np.asarray((difference > tolerance).any(axis=-1))
    )


@dataclass(frozen=True, eq=False)
class OriginalDiff:
    sources: dict[str, str]  # A unified diff for each edited file.
    image: ImageDifference | None  # None if the event shows no texture.


def source_differences(first: Replay, second: Replay) -> dict[str, str]:
    """A unified diff for each file that is not the same in both."""
    paths = {
        path: None
        for replay in (second, first)
        for path in (*replay.capture.files, *edited_texts(replay.edits))
    }
    diffs = {path: source_diff(path, _text(first, path), _text(second, path)) for path in paths}
    return {path: text for path, text in diffs.items() if text}


def _text(replay: Replay, path: str) -> str:
    try:
        return replay.source(path).text
    except CaptureError:
        return ""


def diff_with_original(
    original: Replay,
    edited: Replay,
    edits: Edits,
    event: int | None = None,
    view: TextureView | None = None,
    tolerance: float = 0,
) -> OriginalDiff:
    sources = {
        path: source_diff(path, edited.source(path).original or "", text)
        for path, text in edited_texts(edits).items()
    }
    # A bare shader's resources may be numbered anew by an edit.
    chosen = view if original.capture is edited.capture else None
    images = [
        replay.values(chosen, event)
        for replay in (original, edited)
        if isinstance(chosen or replay.default_view(event), TextureView)
    ]
    return OriginalDiff(
        sources, compare_images(images[0], images[1], tolerance) if images[1:] else None
    )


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
        return f"{share:g}% of pixels within {SCREENSHOT_TOLERANCE}/255 of the screenshot"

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
    tolerance = _LOSSY_TOLERANCE if lossy else SCREENSHOT_TOLERANCE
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
