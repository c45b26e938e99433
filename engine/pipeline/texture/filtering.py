"""The taps within one mip, and how they are combined (functional specification, 7.18)."""

from collections.abc import Sequence
from functools import reduce
from operator import mul

from engine.capture.resources import AddressMode, Channel, Reduction
from engine.formats.table import NORMALIZED_RANGES, Kind
from engine.pipeline.comparisons import COMPARISONS
from engine.pipeline.texture import addressing, cube, texels
from engine.pipeline.texture.addressing import Position
from engine.pipeline.texture.image import Image, Mip
from engine.pipeline.texture.taps import Loaded, choices, load_taps
from engine.pipeline.texture.variants import SamplerVariant
from hlsl.classes import dataclass
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.records import Record
from hlsl.ir.types import F32

Color = list[Value]


@dataclass(frozen=True)
class Footprint:
    """What stays the same from mip to mip in one sample.

    A tap's colour is its four channels, still multiplied by the format's scales; or, where there
    is a reference, the one result of the comparison.
    """

    image: Image
    sampler: SamplerVariant
    settings: Record
    layer: Value  # For a cube, that of its first face.
    face: Value | None
    offsets: Sequence[Value | None]
    reference: Value | None

    def filter(
        self, mip: Mip, coordinates: Sequence[Value], linear: Value, share: Operand
    ) -> Color:
        positions, colors = self.taps(mip, coordinates, linear, share)
        for position in positions:
            if len(position.indices) == 2:
                pairs = zip(colors[::2], colors[1::2], strict=True)
                colors = [
                    [self._between(a, b, position.fraction) for a, b in zip(*pair, strict=True)]
                    for pair in pairs
                ]
        return colors[0]

    def taps(
        self, mip: Mip, coordinates: Sequence[Value], linear: Value, share: Operand | None
    ) -> tuple[list[Position], list[Color]]:
        """In order of z, y and then x. Without a share of the result, each tap counts in full."""
        positions = self._positions(mip, coordinates, linear)
        seamless = self._crosses_faces and linear.constant is not False
        if seamless or self.face is None:
            taps = load_taps(mip, positions, self.layer, self.face)
        else:
            taps = load_taps(mip, positions, self.layer + self.face, None)
        weights = [
            1 if share is None else _weight(positions, choice) * share
            for choice in choices(positions)
        ]
        blended = share is not None and len(taps) > 1
        colors = [self._color(mip, *pair, blended) for pair in zip(taps, weights, strict=True)]
        if self.face is None:
            mip.prefetch_below(taps[0].offset)
        if seamless and colors[0][0].type is F32:
            colors = cube.fill_corners([tap.texel.outside for tap in taps], colors)
        return positions, colors

    def finished(self, color: Color) -> Color:
        """The four channels that the shader gets."""
        if self.reference is not None:
            return color * 4
        return self.image.mapped(texels.normalized(self.image.variant.format, color))

    @property
    def _crosses_faces(self) -> bool:
        return self.face is not None and self.sampler.seamless_cubes

    def _positions(self, mip: Mip, coordinates: Sequence[Value], linear: Value) -> list[Position]:
        b, modes = self.image.b, self.sampler.addresses
        if self._crosses_faces:
            # A point stays on its face, and a border shows which linear taps leave it.
            modes = (AddressMode.CLAMP if linear.constant is False else AddressMode.BORDER,) * 2
            last = 1 - 2.0**-24
            coordinates = [b.select(linear, each, b.min(each, last)) for each in coordinates]
        axes = zip(coordinates, mip.size, modes, self.offsets, strict=False)
        return [
            addressing.locate(at, size, mode, linear, by, self.sampler.unnormalized)
            for at, size, mode, by in axes
        ]

    def _color(self, mip: Mip, tap: Loaded, weight: Operand, blended: bool) -> Color:
        b, format, (texel, offset, words) = self.image.b, self.image.variant.format, tap
        color = texels.decode_unscaled(format, words, blended=blended)
        if not self._crosses_faces and AddressMode.BORDER in self.sampler.addresses:
            for channel in self.image.about.channels:
                color[channel] = b.select(texel.outside, self._border(channel), color[channel])
        exact = texels.normalized(format, color)
        mip.mark(texel, offset, exact, weight)
        return color if self.reference is None else self._compare(self.reference, exact)

    def _compare(self, reference: Value, exact: Color) -> Color:
        b = self.image.b
        stored = self.image.channel(exact, self.image.variant.swizzle[Channel.RED]).to(F32)
        passed = COMPARISONS[self.sampler.comparison](self._in_range(reference), stored)
        return [b.select(passed, b.constant(F32, 1), 0)]

    def _border(self, channel: int) -> Value:
        format = self.image.variant.format
        scaled = self._in_range(self.settings["border", channel]) * texels.scales(format)[channel]
        return scaled.to(texels.channel_type(format))

    def _in_range(self, x: Value) -> Value:
        limits = NORMALIZED_RANGES.get(self.image.about.kind)
        return x.builder.clamp(x, *limits) if limits else x

    def _between(self, first: Value, second: Value, fraction: Value) -> Value:
        b = first.builder
        if self.sampler.reduction is not Reduction.AVERAGE:
            return b.select(fraction > 0, self.extreme(first, second), first)
        if self.reference is not None or self.image.about.kind is not Kind.FLOAT:
            return first + (second - first) * fraction
        # An infinity must neither turn to NaN, nor spread from a texel that has no weight.
        return b.select(fraction > 0, first * (1 - fraction) + second * fraction, first)

    def extreme(self, first: Value, second: Value) -> Value:
        b = first.builder
        return (b.min if self.sampler.reduction is Reduction.MINIMUM else b.max)(first, second)


def _weight(positions: Sequence[Position], choice: Sequence[int]) -> Value:
    pairs = zip(positions, choice, strict=True)
    shares = [at.fraction if i else 1 - at.fraction for at, i in pairs if len(at.indices) > 1]
    return reduce(mul, shares, positions[0].fraction.builder.constant(F32, 1))
