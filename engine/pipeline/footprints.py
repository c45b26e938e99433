"""Where each cluster of a batch fell on the screen, so that drawing a part of it again need not
shade the vertices of all the others.

A footprint is four pixels: the first and last that the cluster touches, then those of its *reach*,
which it could touch without culling, scissor rectangles and depth clipping.
"""

import numpy as np

from engine.capture.commands import Rect
from engine.pipeline.layouts import NO_PIXEL
from engine.pipeline.packing import Records
from engine.pipeline.rects import area, enclosing

_MOST_CLUSTERS = 1 << 20
_ANYWHERE = (0, 0), (NO_PIXEL - 1, NO_PIXEL - 1)


class Footprints:
    """They hold for one batch, with one set of vertex shaders and of inputs."""

    def __init__(self) -> None:
        self._bounds = np.zeros((0, 4, 2), np.int16)

    def reaching(self) -> "Footprints":
        """A copy in which each cluster touches all of its reach."""
        other = Footprints()
        other._bounds = self._bounds[:, [2, 3, 2, 3]]
        return other

    def spaced(self, spacing: int) -> "Footprints":
        """A copy in which a cluster touches nothing unless it may touch a pixel whose x and y are
        multiples of this."""
        other = Footprints()
        other._bounds = bounds = self._bounds.copy()
        low, high = bounds[:, 0].astype(int), bounds[:, 1]
        misses = (low + -low % spacing > high).any(axis=1)
        bounds[misses, :2] = (NO_PIXEL, NO_PIXEL), (0, 0)
        return other

    def note(self, numbers: Records, bounds: Records) -> None:
        """The numbers are in order."""
        known, count = self._bounds, int(numbers[-1]) + 1
        if count > _MOST_CLUSTERS:
            return
        if count > len(known):
            unknown = np.full((count - len(known), 4, 2), _ANYWHERE * 2, np.int16)
            known = np.concatenate([known, unknown])
        known[numbers] = bounds
        self._bounds = known

    def split(self, numbers: Records, region: Rect) -> tuple[Records, Rect]:
        """Those that may touch the region, and the bounds of the others."""
        bounds = self._bounds
        known = bounds[numbers[numbers < len(bounds)], :2]
        (left, top), (right, bottom) = known.transpose(1, 2, 0)
        apart = (left >= region.right) | (right < region.left)
        apart |= (top >= region.bottom) | (bottom < region.top) | (not area(region))
        apart &= right != _ANYWHERE[1][0]
        return np.delete(numbers, np.flatnonzero(apart)), enclosing(known[apart])
