"""Rectangles of a framebuffer. One whose sides have crossed is empty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.commands import Rect
from engine.formats.table import info
from engine.pipeline.inputs import Framebuffer, Surface
from engine.pipeline.layouts import NO_PIXEL, TILE_HEIGHT, TILE_WIDTH
from hlsl.ir.machine import Bytes

NOWHERE = Rect(0, 0, 0, 0)
_BLOCK_WIDTH, _BLOCK_HEIGHT = 16, 8


def area(rect: Rect) -> int:
    return max(rect.right - rect.left, 0) * max(rect.bottom - rect.top, 0)


def intersection(a: Rect, b: Rect) -> Rect:
    return Rect(
        max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom)
    )


def union(a: Rect, b: Rect) -> Rect:
    if not (area(a) and area(b)):
        return a if area(a) else b
    return Rect(
        min(a.left, b.left), min(a.top, b.top), max(a.right, b.right), max(a.bottom, b.bottom)
    )


def enclosing(bounds: NDArray[Any]) -> Rect:
    """Each row starts with the first and the last pixel of something, each an x and a y."""
    left, top = (int(bounds[:, 0, axis].min(initial=NO_PIXEL)) for axis in (0, 1))
    right, bottom = (int(bounds[:, 1, axis].max(initial=0)) + 1 for axis in (0, 1))
    return Rect(left, top, right, bottom)


def tiles_of(pixels: Rect) -> Rect:
    """The columns and rows of the tiles that hold some of these pixels."""
    if not area(pixels):
        return NOWHERE
    right, bottom = -(-pixels.right // TILE_WIDTH), -(-pixels.bottom // TILE_HEIGHT)
    return Rect(pixels.left // TILE_WIDTH, pixels.top // TILE_HEIGHT, right, bottom)


def whole_tiles(pixels: Rect, framebuffer: Framebuffer) -> Rect:
    tiles = tiles_of(pixels)
    return Rect(
        tiles.left * TILE_WIDTH,
        tiles.top * TILE_HEIGHT,
        min(tiles.right * TILE_WIDTH, framebuffer.width),
        min(tiles.bottom * TILE_HEIGHT, framebuffer.height),
    )


def whole_waves(pixels: Rect, framebuffer: Framebuffer) -> Rect:
    """All the pixels that are drawn when these are the region. No wave straddles its sides."""
    if not area(pixels):
        return NOWHERE
    left, top = max(pixels.left, 0) & -_BLOCK_WIDTH, max(pixels.top, 0) & -_BLOCK_HEIGHT
    right = min(pixels.right + -pixels.right % _BLOCK_WIDTH, framebuffer.width)
    bottom = min(pixels.bottom + -pixels.bottom % _BLOCK_HEIGHT, framebuffer.height)
    return Rect(left, top, right, bottom)


def bytes_within(rect: Rect, framebuffer: Framebuffer, surface: Surface, data: Bytes) -> Bytes:
    """A view of a surface's buffer by layer, sample, row and byte."""
    size = info(surface.format).block_bytes
    shape = framebuffer.layers, framebuffer.samples, framebuffer.height, framebuffer.width * size
    strides = surface.layer_pitch, surface.sample_pitch, surface.row_pitch, 1
    whole: Bytes = np.ndarray(shape, np.uint8, data, surface.offset, strides)
    return whole[:, :, rect.top : rect.bottom, rect.left * size : rect.right * size]
