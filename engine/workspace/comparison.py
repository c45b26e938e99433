"""How two frames differ, in an image and in their sources."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.errors import CaptureError
from engine.debug.inspect.viewing import gap_text, gaps
from engine.replay import Replay
from engine.workspace.edits.editing import edited_texts
from engine.workspace.sources.patch import source_diff
from hlsl.classes import dataclass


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
            f"{self.changed:,} of {self.mask.size:,} pixels differ, "
            f"{gap_text(self.difference.max())}, from {left},{top} to {right - 1},{bottom - 1}"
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
