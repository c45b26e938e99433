"""Boxes of texels in textures and buffers, as views by layer, sample, row, column and byte."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.capture.commands import TextureLocation
from engine.capture.record import Int3
from engine.capture.resources import Footprint, Texture
from engine.formats.storage import Layout, MipLayout
from engine.formats.table import info
from engine.pipeline.texture.stored import Stored, TextureError, checked_layout
from hlsl.ir.machine import MAX_BUFFER_SIZE, Bytes


def texture_layout(stored: Stored) -> Layout:
    if not isinstance(stored.resource, Texture):
        raise TextureError("a buffer is used as a texture")
    return checked_layout(stored.resource)


def in_blocks(layout: Layout, texels: Int3) -> Int3:
    about = info(layout.format)
    return about.blocks_across(texels[0]), about.blocks_down(texels[1]), texels[2]


def level_at(layout: Layout, location: TextureLocation) -> MipLayout:
    part, about = location.subresource, info(layout.format)
    if not 0 <= part.mip < layout.mips:
        raise TextureError(f"there is no mip {part.mip}: the texture has {layout.mips}")
    if part.plane >= about.planes and not about.has_stencil:
        raise TextureError(f"{layout.format.name} has no stencil")
    return layout.mip(part.mip, part.plane)


def box(texels: Bytes, origin: Int3, extent: Int3) -> Bytes:
    """Cut to what there is."""
    if min(*origin, *extent) < 0:
        raise TextureError("a region has a negative origin or size")
    (x, y, z), (width, height, depth) = origin, extent
    return texels[z : z + depth, :, y : y + height, x : x + width]


def origin_of(location: TextureLocation) -> Int3:
    x, y, z = location.origin
    return x, y, z + location.subresource.slice


def texture_box(stored: Stored, location: TextureLocation, blocks: Int3) -> Bytes:
    layout = texture_layout(stored)
    texels = level_at(layout, location).texels(stored.data)
    return box(texels, in_blocks(layout, origin_of(location)), blocks)


def buffer_box(data: Bytes, footprint: Footprint, origin: Int3, blocks: Int3, size: int) -> Bytes:
    """Cut to the whole rows and layers that the data holds. `size` is that of a block."""
    placed = place_box(len(data), footprint, origin, blocks, size)
    if placed is None:
        return np.zeros((0, 1, 0, 0, size), np.uint8)
    (width, height, depth), strides = placed.blocks, (placed.layer_pitch, 0, placed.row_pitch)
    shape = depth, 1, height, width, size
    return np.ndarray(shape, np.uint8, data, placed.start, (*strides, size, 1))


class Placed(NamedTuple):
    start: int
    blocks: Int3
    row_pitch: int
    layer_pitch: int


def place_box(
    length: int, footprint: Footprint, origin: Int3, blocks: Int3, size: int
) -> Placed | None:
    """Where `buffer_box` lies in data of this length, unless it is empty."""
    (x, y, z), (width, height, depth) = origin, blocks
    row_pitch = footprint.row_pitch or width * size
    layer_pitch = footprint.slice_pitch or row_pitch * (y + height)
    numbers = (*origin, *blocks, footprint.offset, row_pitch, footprint.slice_pitch)
    if not all(0 <= number <= MAX_BUFFER_SIZE for number in numbers):
        raise TextureError("a region's origin, size or pitch is out of range")
    start = footprint.offset + z * layer_pitch + y * row_pitch + x * size
    spare = length - start - width * size
    if spare < 0 or 0 in blocks:
        return None
    height = min(height, spare // row_pitch + 1)
    depth = min(depth, (spare - (height - 1) * row_pitch) // layer_pitch + 1)
    return Placed(start, (width, height, depth), row_pitch, layer_pitch)


def whole_texels(texels: Bytes) -> NDArray[Any]:
    """One element for each texel, which NumPy fills and gathers many times faster."""
    size = texels.shape[-1]
    return texels.view({1: "u1", 2: "u2", 4: "u4", 8: "u8", 16: "c16"}.get(size, f"V{size}"))


def assign(destination: Bytes, source: Bytes) -> Int3:
    """Copies what the two have in common, and returns its extent. One sample fills them all."""
    if destination.shape[-1] != source.shape[-1]:
        sizes = f"{source.shape[-1]} bytes cannot be copied to texels of {destination.shape[-1]}"
        raise TextureError(f"texels of {sizes}")
    if source.shape[1] not in (1, destination.shape[1]):
        raise TextureError(f"{source.shape[1]} samples cannot be copied to {destination.shape[1]}")
    depth, _, height, width, _ = map(min, destination.shape, source.shape)
    destination[:depth, :, :height, :width] = source[:depth, :, :height, :width]
    return width, height, depth
