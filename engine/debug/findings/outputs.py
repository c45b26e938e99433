"""What draws or a dispatch write, as numbers with the slack that a last rounding deserves."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.findings import Pixel
from engine.capture.resources import Plane, Subresource, Texture, TextureView
from engine.formats.dxgi import Format
from engine.formats.storage import layout_of
from engine.formats.table import NORMALIZED_RANGES, info
from engine.pipeline.texture.readback import decode_array, read_texels
from engine.replay import Replay
from engine.replay.analysis.state import How, Use
from hlsl.classes import dataclass
from hlsl.ir.machine import Bytes

Numbers = NDArray[np.float64]  # By element and channel.

# Compilers expand asin and its like to about this accuracy.
_RELATIVE_SLACK, _ABSOLUTE_SLACK = 2.0**-11, 2.0**-13
_SRGB_SLOPE = 2.3  # The most that the linear value moves for each step of the stored one.
_EXPONENT, _MANTISSA, _QUIET_NAN = 0x7F800000, 0x007FFFFF, 0x00400000


@dataclass(frozen=True)
class Words:
    """A buffer. Each word has two channels: itself as a float, or else as an integer."""

    owner: int
    name: str

    def stored(self, data: Bytes) -> NDArray[Any]:
        return data[: len(data) // 4 * 4].view(np.uint32)

    def numbers(self, data: Bytes) -> Numbers:
        """Small integers look like denormals, and small negative ones like NaNs."""
        words = self.stored(data)
        exponent, mantissa = words & _EXPONENT, words & _MANTISSA
        is_integer = (mantissa != 0) & ((exponent == 0) | (exponent == _EXPONENT))
        is_integer &= (words & (_EXPONENT | _MANTISSA)) != _EXPONENT | _QUIET_NAN
        floats = np.where(is_integer, np.float32(0), words.view(np.float32))
        return np.stack([floats, words.view(np.int32) * is_integer], axis=1, dtype=np.float64)

    def slack(self, numbers: Numbers) -> Numbers:
        return np.asarray(abs(numbers) * [_RELATIVE_SLACK, 0])

    def place(self, element: int) -> str:
        return f"word {element} (byte {4 * element}) of {self.name}"

    def pixel(self, element: int) -> Pixel | None:
        return None

    def show(self, data: Bytes, element: int) -> str:
        real, integer = self.numbers(data[4 * element : 4 * element + 4])[0]
        number = f"{integer:.0f}" if integer else f"{real:.6g}"
        return f"0x{self.stored(data)[element]:08X} ({number})"


@dataclass(frozen=True)
class Texels:
    """One sample of one subresource."""

    owner: int
    name: str
    replay: Replay
    texture: Texture
    use: Use
    part: Subresource
    sample: int

    def _read(self, data: Bytes) -> tuple[Format, Bytes]:
        view = self.use.view
        format = view.format if isinstance(view, TextureView) else Format.UNKNOWN
        return read_texels(self.texture, data, self.part, format=format, sample=self.sample)

    def stored(self, data: Bytes) -> NDArray[Any]:
        return self._read(data)[1]

    def numbers(self, data: Bytes) -> Numbers:
        values = decode_array(self.replay.machine(), *self._read(data))
        return values.reshape(-1, 4).astype(np.float64)

    def slack(self, numbers: Numbers) -> Numbers:
        view = self.use.view
        about = info((isinstance(view, TextureView) and view.format) or self.texture.format)
        if about.is_integer or self.part.plane is Plane.STENCIL:
            return np.zeros_like(numbers)
        steps = np.zeros(4)
        for channel, _, bits in about.fields:
            steps[channel] = 2.0**-bits
        if about.kind in NORMALIZED_RANGES:
            low, high = NORMALIZED_RANGES[about.kind]
            step = steps / (1 - steps) * (high - low) * (_SRGB_SLOPE if about.srgb else 1)
            return np.broadcast_to(np.maximum(step * 1.01, _ABSOLUTE_SLACK), numbers.shape)
        return abs(numbers) * np.maximum(steps * 64, _RELATIVE_SLACK) + _ABSOLUTE_SLACK

    def _position(self, element: int) -> tuple[int, int]:
        y, x = divmod(element, layout_of(self.texture).extent(self.part.mip)[0])
        return x, y

    def place(self, element: int) -> str:
        where = {"mip": self.part.mip, "slice": self.part.slice, "sample": self.sample}
        rest = "".join(f", {name} {number}" for name, number in where.items() if number)
        plane = "the stencil of " if self.part.plane is Plane.STENCIL else ""
        return f"pixel {self._position(element)}{rest} of {plane}{self.name}"

    def pixel(self, element: int) -> Pixel | None:
        """None for a UAV, whose texel need not be that of the invocation."""
        view = self.use.view
        if self.use.how is How.UAV or not isinstance(view, TextureView):
            return None
        return Pixel(*self._position(element), slice=self.part.slice - view.first_slice or None)

    def show(self, data: Bytes, element: int) -> str:
        return f"({', '.join(f'{x:.6g}' for x in self.numbers(data)[element])})"


Output = Words | Texels


def outputs_of(replay: Replay, owner: int, events: list[int]) -> Iterator[Output]:
    """The parts of a resource that these events write."""
    name, resource = replay.capture.resource_name(owner), replay.capture.resources[owner]
    if not isinstance(resource, Texture):
        yield Words(owner, name)
        return
    uses = (use for event in events for use in replay.uses_at(event) if use.resource == owner)
    writing = (use for use in uses if use.how in (How.TARGET, How.DEPTH, How.UAV))
    use = next(writing, Use(events[0], How.UAV, owner))
    planes = list(Plane)[: info(resource.format).planes]
    for mip in range(resource.mips):
        layers = range(layout_of(resource).extent(mip)[2])
        for layer, sample, plane in product(layers, range(resource.samples), planes):
            yield Texels(owner, name, replay, resource, use, Subresource(mip, layer, plane), sample)
