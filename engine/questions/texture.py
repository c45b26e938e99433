"""A texture in numbers: its size, its histogram and some of its texels."""

from dataclasses import field
from typing import Any

from numpy.typing import NDArray

from engine.capture.errors import CaptureError
from engine.debug.inspect import viewing
from engine.debug.inspect.viewing import Histogram, Image, Look, Picture
from engine.questions.answer import Answer
from engine.questions.contents import Held
from engine.questions.looks import ValueRange, look_at
from engine.workspace.resource_files.pictures import is_srgb
from hlsl.classes import dataclass


@dataclass(frozen=True)
class Texel:
    x: int
    y: int
    value: list[float]


@dataclass(frozen=True, eq=False, kw_only=True)
class TextureSummary(Answer):
    resource: int
    name: str
    width: int
    height: int
    format: str
    histogram: Histogram
    texels: list[Texel]
    image: Image = field(repr=False)
    look: Look = field(repr=False)

    def picture(self) -> Picture:
        return viewing.picture(self.image, self.look)


def summarize_texture(
    held: Held,
    channels: str = "rgba",
    span: ValueRange = None,
    bins: int = 32,
    pixel: tuple[int, int] | None = None,
    radius: int = 0,
) -> TextureSummary:
    contents = held.contents
    image = contents.image()
    look = look_at(image, channels, span, is_srgb(contents.replay.capture, contents.texture_view))
    return TextureSummary(
        resource=held.resource,
        name=contents.name,
        width=image.shape[1],
        height=image.shape[0],
        format=contents.format.name,
        histogram=viewing.histogram(image, channels, bins, (look.low, look.high) if span else None),
        texels=_texels_near(contents.values(), *pixel, radius) if pixel else [],
        image=image,
        look=look,
        caveats=held.caveats,
    )


def _texels_near(values: NDArray[Any], x: int, y: int, radius: int) -> list[Texel]:
    height, width = values.shape[:2]
    if x >= width or y >= height:
        raise CaptureError(f"pixel {x},{y} is outside the image, which is {width}×{height}")
    return [
        Texel(column, row, values[row, column].tolist())
        for row in range(max(y - radius, 0), min(y + radius + 1, height))
        for column in range(max(x - radius, 0), min(x + radius + 1, width))
    ]
