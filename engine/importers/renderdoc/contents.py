"""Texture data as both APIs lay it out."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from engine.capture.blob import Blob
from engine.capture.record import Int3
from engine.capture.resources import Footprint, Image, Plane, Subresource, Texture
from engine.formats.table import info
from engine.importers.renderdoc.builder import Unsupported
from engine.importers.renderdoc.recording import Data


def mip_extent(texture: Texture, mip: int) -> Int3:
    width, height, depth = (
        max(size >> mip, 1) for size in (texture.width, texture.height, texture.depth)
    )
    return width, height, depth


def depth_and_stencil(
    texture: Texture, subresource: Subresource, data: Data, row_pitch: int
) -> Iterator[Image]:
    """The two planes of texels in which a stencil byte follows the depth."""
    about = info(texture.format)
    stencil_at = about.fields[0].bits // 8
    texel_bytes = 8 if stencil_at == 4 else 4
    width, height, _ = mip_extent(texture, subresource.mip)
    if row_pitch < width * texel_bytes or data.size < row_pitch * height:
        raise Unsupported("has too little data for its depth-stencil texture")

    def extract(first: int, size: int) -> bytes:
        import numpy as np

        rows = np.frombuffer(data.read(), np.uint8, row_pitch * height).reshape(height, row_pitch)
        texels = rows[:, : width * texel_bytes].reshape(height, width, texel_bytes)
        return texels[..., first : first + size].tobytes()

    for plane, first, size in ((Plane.MAIN, 0, about.block_bytes), (Plane.STENCIL, stencil_at, 1)):
        blob = Blob(width * height * size, partial(extract, first, size))
        yield Image(replace(subresource, plane=plane), blob, Footprint(0, width * size))
