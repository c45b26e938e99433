"""The accesses that need no sampler: loads, stores, sizes and addresses."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from engine.pipeline.texture import cube, texels
from engine.pipeline.texture.image import Image, Mip, Texel, beyond
from hlsl.abi import Access
from hlsl.ir.nodes import Value
from hlsl.ir.types import I32, U32

NOWHERE = 0xFFFFFFFF  # Outside every buffer, so a load is 0 and a store is lost.


def load(access: Access, image: Image, operands: Sequence[Value]) -> list[Value]:
    """Out of range, a texel's bits are 0, so a format without alpha still gives 0, 0, 0, 1."""
    b = image.b
    *coordinates, index = operands
    if not image.variant.mipped:
        return image.mapped(_fetch(access, Mip(image), coordinates, index))
    color = [b.variable(texels.channel_type(image.variant.format)) for _ in range(4)]
    with b.each_distinct(index) as (number,):
        exists = b.min(number, image.record["mips"] - 1)
        fetched = _fetch(access, Mip(image, exists), coordinates, number - exists)
        for variable, value in zip(color, fetched, strict=True):
            variable.set(value)
    return image.mapped([variable.get() for variable in color])


def store(access: Access, image: Image, operands: Sequence[Value]) -> list[Value]:
    *coordinates, sample = operands[:-4]
    mip, format = Mip(image), image.variant.format
    texel, offset = _locate(access, mip, coordinates, sample)
    color = [value.bitcast(texels.channel_type(format)) for value in operands[-4:]]
    mip.mark(texel, offset, color, 1, store=True)
    for index, word in enumerate(texels.encode(format, color)):
        image.b.store(image.bytes, offset, word, index * word.type.size)
    return []


def address(access: Access, image: Image, operands: Sequence[Value]) -> list[Value]:
    return [_locate(access, Mip(image), operands, image.b.constant(U32, 0))[1]]


def size(access: Access, image: Image, operands: Sequence[Value]) -> list[Value]:
    """A mip that the view lacks has no size, but the count of mips is still given."""
    (number,) = operands
    width, height, layers = image.size(number)
    if access.cube:
        layers //= cube.FACES
    exists = number < image.record["mips"]
    count = image.record["samples" if image.variant.multisampled else "mips"]
    return [*(image.b.select(exists, each, 0) for each in (width, height, layers)), count]


def _fetch(access: Access, mip: Mip, coordinates: Sequence[Value], sample: Value) -> list[Value]:
    texel, offset = _locate(access, mip, coordinates, sample)
    mip.require(offset)
    color = texels.decode(mip.image.variant.format, mip.words(offset))
    mip.mark(texel, offset, color, 1)
    if access.dimensions > 1:
        mip.prefetch_below(offset)
    return color


def _locate(
    access: Access, mip: Mip, coordinates: Sequence[Value], sample: Value
) -> tuple[Texel, Value]:
    b, image = mip.image.b, mip.image
    given = dict(zip([*range(access.dimensions), 2], coordinates, strict=False))
    x, y, layer = (given.get(axis, b.constant(I32, 0)) for axis in range(3))
    outside = reduce(or_, (beyond(value, mip.size[axis]) for axis, value in given.items()))
    outside |= sample >= image.record["samples"] if image.variant.multisampled else sample.ne(0)
    texel = Texel(x, y, layer, outside)
    offset = mip.offset(texel)
    if image.variant.multisampled:
        offset += sample * mip.sample_pitch
    return texel, b.select(outside, NOWHERE, offset)
