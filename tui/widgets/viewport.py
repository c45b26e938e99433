"""Which part of an image is in sight, and how large."""

from dataclasses import replace
from math import ceil, floor, log2

from hlsl.classes import dataclass

_MAX_CELLS_A_PIXEL = 16

Point = tuple[int, int]


@dataclass(frozen=True)
class Viewport:
    image: Point = (1, 1)  # In pixels.
    cells: Point = (1, 1)
    cell: Point = (1, 2)  # In dots.
    zoom: float | None = None  # Dots to a pixel. None fits the whole image in.
    corner: Point = (0, 0)  # The first pixel in sight.

    @property
    def fit(self) -> float:
        return min(self.cells[axis] * self.cell[axis] / self.image[axis] for axis in (0, 1))

    @property
    def scale(self) -> float:
        return self.zoom or self.fit

    @property
    def extent(self) -> Point:
        """How many pixels are in sight."""
        x, y = (floor(self.cells[axis] * self.cell[axis] / self.scale + 1e-6) for axis in (0, 1))
        return max(1, min(x, self.image[0])), max(1, min(y, self.image[1]))

    @property
    def used(self) -> Point:
        """How many cells they fill."""
        x, y = (max(1, round(self.extent[a] * self.scale / self.cell[a])) for a in (0, 1))
        return min(x, self.cells[0]), min(y, self.cells[1])

    @property
    def dots(self) -> Point:
        return self.used[0] * self.cell[0], self.used[1] * self.cell[1]

    @property
    def stride(self) -> Point:
        """How many pixels it is from one cell to the next."""
        return ceil(self.extent[0] / self.used[0]), ceil(self.extent[1] / self.used[1])

    def cell_of(self, pixel: Point) -> Point:
        x, y = (
            floor((pixel[a] - self.corner[a] + 0.5) * self.used[a] / self.extent[a]) for a in (0, 1)
        )
        return x, y

    def pixel_of(self, cell: Point) -> Point:
        x, y = (
            self.corner[a] + floor((cell[a] + 0.5) * self.extent[a] / self.used[a]) for a in (0, 1)
        )
        return x, y

    def zoomed(self, steps: int, pixel: Point) -> "Viewport":
        """By powers of two, round the pixel."""
        level = floor(log2(self.scale)) if steps > 0 else ceil(log2(self.scale))
        zoom = min(2.0 ** (level + steps), _MAX_CELLS_A_PIXEL * self.cell[0])
        return replace(self, zoom=zoom if zoom > self.fit else None).centred(pixel)

    def centred(self, pixel: Point) -> "Viewport":
        x, y = (
            max(0, min(pixel[a] - self.extent[a] // 2, self.image[a] - self.extent[a]))
            for a in (0, 1)
        )
        return replace(self, corner=(x, y))

    def following(self, pixel: Point) -> "Viewport":
        """It stays still for as long as it can, since each move sends a new picture."""
        ends = [self.corner[a] + self.extent[a] for a in (0, 1)]
        inside = all(self.corner[a] <= pixel[a] < ends[a] <= self.image[a] for a in (0, 1))
        return self if inside else self.centred(pixel)
