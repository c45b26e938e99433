"""Decodes BC1 to BC7 (functional specification, 19.5).

Pillow does the formats that have 8 bits a channel. It would round the others to that too.
"""

import numpy as np
from numpy.typing import NDArray

from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.texture.bc6h import decode_bc6h
from hlsl.ir.machine import Bytes

_BLOCKS_AT_ONCE = 1 << 13  # Keeps NumPy's temporary arrays in the cache.


def decode_blocks(format: Format, blocks: Bytes) -> Bytes:
    """From rows of blocks to rows of texels in the format's `decoded` form."""
    rows, columns, size = blocks.shape
    scheme = int(format.name[2])
    if scheme not in (4, 5, 6):
        from PIL import Image

        image = Image.frombytes("RGBA", (4 * columns, 4 * rows), blocks.tobytes(), "bcn", scheme)
        return np.asarray(image)
    signed = info(format).is_signed or format is Format.BC6H_SF16
    decode = decode_bc6h if scheme == 6 else _decode_channels
    flat = np.ascontiguousarray(blocks).reshape(-1, size)
    starts = range(0, len(flat), _BLOCKS_AT_ONCE)
    texels = np.concatenate([decode(flat[i : i + _BLOCKS_AT_ONCE], signed) for i in starts])
    by_row = texels.reshape(rows, columns, 4, -1).swapaxes(1, 2)
    return np.ascontiguousarray(by_row).view(np.uint8).reshape(4 * rows, 4 * columns, -1)


# How much of the second endpoint each index takes, when the first is the greater and otherwise.
_EIGHT_STEPS = np.array([0, 7, 1, 2, 3, 4, 5, 6]) / 7
_SIX_STEPS = np.array([0, 5, 1, 2, 3, 4, 0, 0]) / 5


def _decode_channels(blocks: Bytes, signed: bool) -> NDArray[np.uint16]:
    """BC4 and BC5, where each eight bytes are one channel. By block, texel and channel."""
    halves = blocks.reshape(-1, 8)
    codes = halves[:, :2].view(np.int8) if signed else halves[:, :2]
    ends = np.maximum(codes / 127, -1) if signed else codes / 255
    eight = codes[:, :1] > codes[:, 1:]
    palette = ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * np.where(eight, _EIGHT_STEPS, _SIX_STEPS)
    palette[~eight[:, 0], 6:] = (-1 if signed else 0, 1)
    levels = np.rint(palette * (32767 if signed else 65535)).astype(np.int32).astype(np.uint16)
    indices = halves.view("<i8") >> np.arange(16, 64, 3) & 7
    return np.take_along_axis(levels, indices, 1).reshape(len(blocks), -1, 16).swapaxes(1, 2)
