"""A view's texels, as the IR finds them. This mirrors engine.formats.storage."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.capture.resources import Channel
from engine.formats.storage import HEIGHT_ALIGNMENT, ROW_ALIGNMENT
from engine.formats.table import info
from engine.pipeline.texture import texels
from engine.pipeline.texture.descriptors import MIP_TABLE_SIZE, VIEW
from engine.pipeline.texture.marks import Tap
from engine.pipeline.texture.residency import Pages
from engine.pipeline.texture.variants import ViewVariant
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.records import Record
from hlsl.ir.types import BOOL, F32, I32, U32, Type
from hlsl.reflection import Shape

_ROWS_BELOW = range(4, 8)


class Texel(NamedTuple):
    """Where one is in a mip of the view. The coordinates are I32s."""

    x: Value
    y: Value
    layer: Value
    outside: Value


class Image:
    def __init__(self, variant: ViewVariant, descriptors: Value, handle: Value, lanes: int) -> None:
        self.variant = variant
        self.about = info(variant.format)
        self.b = descriptors.builder
        self.descriptors = descriptors
        self.record = Record(VIEW, descriptors, handle)
        self.pages: Pages | None = None
        if variant.paged:
            residence = self.record["mip_offsets"] + MIP_TABLE_SIZE
            self.pages = Pages(descriptors, residence, self.record["buffer"], lanes)
        self.bytes = self.pages.bytes if self.pages else self.b.buffer(self.record["buffer"])

    def size(self, mip: Operand = 0) -> list[Value]:
        """Width, height and layers, as I32s."""
        sizes = [self.record[name].bitcast(I32) for name in ("width", "height", "layers")]
        if not self.variant.mipped:
            return sizes
        shrinking = 3 if self.variant.shape is Shape.TEXTURE_3D else 2
        return [self.b.max(size >> mip, 1) for size in sizes[:shrinking]] + sizes[shrinking:]

    def mapped(self, color: Sequence[Value]) -> list[Value]:
        """After the view's component mapping."""
        return [self.channel(color, source) for source in self.variant.swizzle]

    def channel(self, color: Sequence[Value], source: Channel) -> Value:
        if source >= Channel.ZERO:
            return self.b.constant(color[0].type, source is Channel.ONE)
        return color[source]


class Mip:
    """One mip of a view. Its number is uniform, so its sizes and pitches are scalars."""

    def __init__(self, image: Image, number: Operand = 0) -> None:
        b = image.b
        self.image = image
        self.number = b.value(number, U32)
        self.size = image.size(self.number)
        self.start = image.record["offset"]
        if image.variant.mipped:
            entry = image.record["mip_offsets"] + self.number * 4
            self.start = b.load(U32, image.descriptors, entry, invariant=True)
        width, height, _ = (size.bitcast(U32) for size in self.size)
        self.row_pitch = _padded(width, ROW_ALIGNMENT) * image.about.block_bytes
        self.sample_pitch = self.layer_pitch = _padded(height, HEIGHT_ALIGNMENT) * self.row_pitch
        if image.variant.multisampled:
            self.layer_pitch *= image.record["samples"]

    def offset(self, texel: Texel) -> Value:
        """Grouped so that the taps of a filter share their rows and columns."""
        x, y, layer = (each.bitcast(U32) for each in texel[:3])
        row = self.start + layer * self.layer_pitch + y * self.row_pitch
        return row + x * self.image.about.block_bytes

    def has_gaps(self) -> Value:
        image = self.image
        if image.pages is None:
            return image.b.constant(BOOL, False)
        return image.pages.has_gaps(self.number + image.record["first_mip"])

    @property
    def word_types(self) -> list[Type]:
        type, count = texels.word_layout(self.image.variant.format)
        return [type] * count

    def require(self, *offsets: Value) -> None:
        """Has the pages unpacked that these texels lie in."""
        if self.image.pages:
            with self.image.b.if_(self.has_gaps()):
                for offset in offsets:
                    self.image.pages.require(offset)

    def words(self, offset: Value) -> list[Value]:
        b, bytes, types = self.image.b, self.image.bytes, self.word_types
        if types[0] is U32:
            return b.load_block(bytes, offset, len(types))
        return [b.load(type, bytes, offset, i * type.size) for i, type in enumerate(types)]

    def prefetch_below(self, offset: Value) -> None:
        """Where texels follow pixels, these are what the wave under this one will read. Processors
        foresee a walk along the rows, but not the step down to the next four."""
        b = self.image.b
        first = b.read_lane(offset, 0)
        for row in _ROWS_BELOW:
            b.prefetch(self.image.bytes, first + self.row_pitch * row)

    def mark(
        self,
        texel: Texel,
        offset: Value,
        color: Sequence[Value],
        weight: Operand,
        *,
        store: bool = False,
    ) -> None:
        b, record = self.image.b, self.image.record
        layer = texel.layer + record["first_layer"].bitcast(I32)
        mip = (self.number + record["first_mip"]).bitcast(I32)
        place = (texel.x, texel.y, layer, mip, b.value(weight, F32), b.value(texel.outside, BOOL))
        detail = Tap(self.image.about.block_bytes, store)
        b.mark(detail, *place, record["buffer"], offset, *color)


def beyond(coordinate: Value, size: Value) -> Value:
    """Whether an I32 is negative, or not less than the size."""
    return coordinate.bitcast(U32) >= size.bitcast(U32)


def _padded(size: Value, alignment: int) -> Value:
    return size + (alignment - 1) & -alignment
