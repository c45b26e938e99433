"""The taps within one mip, and how they are combined (functional specification, 7.18)."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from operator import mul, or_

from engine.capture.resources import AddressMode, Channel, Reduction
from engine.formats.table import NORMALIZED_RANGES, Kind
from engine.pipeline.depth_stencil import COMPARISONS
from engine.pipeline.texture import addressing, cube, texels
from engine.pipeline.texture.addressing import Span
from engine.pipeline.texture.image import Image, Mip, Texel
from engine.pipeline.texture.variants import SamplerVariant
from hlsl.classes import dataclass
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.records import Record
from hlsl.ir.types import F32, I32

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
        spans, colors = self.taps(mip, coordinates, linear, share)
        for span in spans:
            if len(span.indices) == 2:
                pairs = zip(colors[::2], colors[1::2], strict=True)
                colors = [
                    [self._between(a, b, span.fraction) for a, b in zip(*pair, strict=True)]
                    for pair in pairs
                ]
        return colors[0]

    def taps(
        self, mip: Mip, coordinates: Sequence[Value], linear: Value, share: Operand | None
    ) -> tuple[list[Span], list[Color]]:
        """In order of z, y and then x. Without a share of the result, each tap counts in full."""
        spans = self._spans(mip, coordinates, linear)
        choices = [each[::-1] for each in product(*(range(len(s.indices)) for s in spans[::-1]))]
        found = [_texel(spans, choice) for choice in choices]
        seamless = self._crosses_faces and len(found) > 1
        if self.face is not None and seamless:
            moved = cube.cross_edges(spans[0], spans[1], self.face, mip.size[0])
            found = [texel._replace(layer=texel.layer + self.layer) for texel in moved]
        weights = [1 if share is None else _weight(spans, choice) * share for choice in choices]
        blended = share is not None and len(found) > 1
        colors = [self._fetch(mip, *pair, blended) for pair in zip(found, weights, strict=True)]
        if self.face is None:
            mip.prefetch_below(mip.offset(found[0]))
        if seamless and colors[0][0].type is F32:
            colors = cube.fill_corners([texel.outside for texel in found], colors)
        return spans, colors

    def finished(self, color: Color) -> Color:
        """The four channels that the shader gets."""
        if self.reference is not None:
            return color * 4
        return self.image.mapped(texels.normalized(self.image.variant.format, color))

    @property
    def _crosses_faces(self) -> bool:
        return self.face is not None and self.sampler.seamless_cubes

    def _spans(self, mip: Mip, coordinates: Sequence[Value], linear: Value) -> list[Span]:
        modes, layer = self.sampler.addresses, self.layer
        if self.face is not None:
            layer += self.face
        if self._crosses_faces:
            # A point stays on its face, and a border shows which linear taps leave it.
            modes = (AddressMode.CLAMP if linear.constant is False else AddressMode.BORDER,) * 2
            last = 1 - 2.0**-24
            b = layer.builder
            coordinates = [b.select(linear, each, b.min(each, last)) for each in coordinates]
        axes = zip(coordinates, mip.size, modes, self.offsets, strict=False)
        spans = [
            addressing.locate(at, size, mode, linear, by, self.sampler.unnormalized)
            for at, size, mode, by in axes
        ]
        rest = [addressing.single(self.image.b.constant(I32, 0)), addressing.single(layer)]
        return spans + rest[len(spans) - 1 :]

    def _fetch(self, mip: Mip, texel: Texel, weight: Operand, blended: bool) -> Color:
        b, format, offset = self.image.b, self.image.variant.format, mip.offset(texel)
        color = texels.decode_unscaled(format, mip.words(offset), blended=blended)
        if not self._crosses_faces and texel.outside.constant is None:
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


def _texel(spans: Sequence[Span], choice: Sequence[int]) -> Texel:
    x, y, layer = (span.indices[i] for span, i in zip(spans, choice, strict=True))
    return Texel(
        x, y, layer, reduce(or_, (s.outside[i] for s, i in zip(spans, choice, strict=True)))
    )


def _weight(spans: Sequence[Span], choice: Sequence[int]) -> Value:
    pairs = zip(spans, choice, strict=True)
    shares = [
        span.fraction if i else 1 - span.fraction for span, i in pairs if len(span.indices) > 1
    ]
    return reduce(mul, shares, spans[0].fraction.builder.constant(F32, 1))
