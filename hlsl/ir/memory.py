"""The memory operations in NumPy, for the interpreter."""

from functools import cache
from typing import Any

import numpy as np

from hlsl.ir.details import BlockShape
from hlsl.ir.evaluate import Lanes
from hlsl.ir.machine import Bytes
from hlsl.ir.ops import tile_position
from hlsl.ir.types import IRError

DType = np.dtype[Any]


def in_all_lanes(x: Lanes, like: Lanes) -> Lanes:
    return x if x.ndim else np.full(len(like), x)


def _elements(buffer: Bytes, dtype: DType) -> Lanes:
    """An overlapping view whose element i is the one that starts at byte i."""
    count = len(buffer) - dtype.itemsize + 1
    return np.ndarray(count, dtype, buffer, strides=(1,)) if count > 0 else np.zeros(0, dtype)


def window(size: int, buffer: Bytes, offset: Lanes) -> Bytes:
    if int(offset) + size > len(buffer):
        raise IRError("a record lies outside its buffer")
    return buffer[int(offset) : int(offset) + size]


def confine(size: int, lanes: int, buffer: Bytes, offsets: Lanes) -> Lanes:
    if size > len(buffer):
        raise IRError("a record lies outside its buffer")
    shared = np.broadcast_to(offsets, lanes)[::4].repeat(4)
    return np.minimum(shared, np.uint32(len(buffer) - size))


def load(dtype: DType, at: int, buffer: Bytes, offset: Lanes) -> Lanes:
    zero = dtype.type(0)
    if not offset.ndim:
        start = int(offset) + at
        fits = start + dtype.itemsize <= len(buffer)
        return np.frombuffer(buffer, dtype, 1, start)[0] if fits else zero
    elements = _elements(buffer[at:], dtype)
    fits = offset < len(elements)
    return np.where(fits, elements[offset * fits], zero) if len(elements) else zero


def load_block(shape: BlockShape, buffer: Bytes, pitch: Lanes, offset: Lanes) -> list[Lanes]:
    word = np.dtype(np.uint32)
    starts = (np.arange(shape.rows)[:, None] * int(pitch) + np.arange(shape.words) * 4).ravel()
    elements = _elements(buffer, word)
    fits = offset.astype(np.int64) + starts[-1] < len(elements)
    if not fits.any():
        return [word.type(0)] * len(starts)
    return list(elements[np.add.outer(starts, offset * fits)] * fits)


def store(at: int, mask: Lanes, buffer: Bytes, offset: Lanes, value: Lanes) -> None:
    elements = _elements(buffer[at:], value.dtype)
    lanes = mask & (offset < len(elements))
    elements[in_all_lanes(offset, mask)[lanes]] = in_all_lanes(value, mask)[lanes]


def _row(dtype: DType, lanes: int, buffer: Bytes, start: int) -> Lanes:
    """A view of the row, or a throw-away one if it does not fit."""
    fits = start + lanes * dtype.itemsize <= len(buffer)
    return np.frombuffer(buffer, dtype, lanes, start) if fits else np.zeros(lanes, dtype)


def load_row(dtype: DType, at: int, lanes: int, buffer: Bytes, offset: Lanes) -> Lanes:
    return _row(dtype, lanes, buffer, int(offset) + at).copy()


def store_row(at: int, mask: Lanes, buffer: Bytes, offset: Lanes, value: Lanes) -> None:
    np.copyto(_row(value.dtype, len(mask), buffer, int(offset) + at), value, where=mask)


@cache
def _tile_positions(lanes: int) -> Lanes:
    return np.array([tile_position(lane) for lane in range(lanes)]).T


def _texel_offsets(lanes: int, size: int, buffer: Bytes, offset: Lanes, pitch: Lanes) -> Lanes:
    """None if the tile does not fit."""
    x, y = _tile_positions(lanes)
    offsets = int(offset) + y * int(pitch) + x * size
    return offsets if offsets[-1] + size <= len(buffer) else None


def load_tile(
    dtype: DType, words: int, word: int, lanes: int, buffer: Bytes, offset: Lanes, pitch: Lanes
) -> Lanes:
    offsets = _texel_offsets(lanes, words * dtype.itemsize, buffer, offset, pitch)
    if offsets is None:
        return dtype.type(0)
    return _elements(buffer, dtype)[offsets + word * dtype.itemsize]


def store_tile(mask: Lanes, buffer: Bytes, offset: Lanes, pitch: Lanes, *words: Lanes) -> None:
    size = words[0].dtype.itemsize
    offsets = _texel_offsets(len(mask), len(words) * size, buffer, offset, pitch)
    if offsets is not None:
        for index, word in enumerate(words):
            store(index * size, mask, buffer, offsets, word)


def load_quads(
    dtype: DType, words: int, word: int, lanes: int, buffer: Bytes, pitch: Lanes, offsets: Lanes
) -> Lanes:
    texels = np.empty((lanes // 4, 4), dtype)
    for quad, offset in zip(texels, np.broadcast_to(offsets, lanes)[::4], strict=True):
        quad[:] = load_tile(dtype, words, word, 4, buffer, offset, pitch)
    return texels.reshape(-1)


def store_quads(mask: Lanes, buffer: Bytes, pitch: Lanes, *operands: Lanes) -> None:
    by_quad = (in_all_lanes(each, mask).reshape(-1, 4) for each in (mask, *operands))
    for active, offsets, *words in zip(*by_quad, strict=True):
        store_tile(active, buffer, offsets[0], pitch, *words)


def fetch_add(buffer: Bytes, offset: Lanes, amount: Lanes) -> Lanes:
    cell = _row(amount.dtype, 1, buffer, int(offset))
    before = cell[0]
    cell += amount
    return before
