"""Decodes BC6H to halves (functional specification, 19.5.13)."""

import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hlsl.ir.machine import Bytes

_Integers: TypeAlias = Any  # Arrays of int32, whose arithmetic NumPy leaves untyped.


class _Mode(NamedTuple):
    precision: int
    # The bits after the mode's own, in order. A field is a channel, an endpoint from w to z, and
    # its first and last bit.
    header: str


_TEN = "rw0-9 gw0-9 bw0-9"
_MODES = {
    0: _Mode(
        10,
        f"gy4 by4 bz4 {_TEN} rx0-4 gz4 gy0-3 gx0-4 bz0 gz0-3 bx0-4 bz1 by0-3 ry0-4 bz2 rz0-4 bz3",
    ),
    1: _Mode(
        7,
        "gy5 gz4-5 rw0-6 bz0-1 by4 gw0-6 by5 bz2 gy4 bw0-6 bz3 bz5-4 "
        "rx0-5 gy0-3 gx0-5 gz0-3 bx0-5 by0-3 ry0-5 rz0-5",
    ),
    2: _Mode(
        11, f"{_TEN} rx0-4 rw10 gy0-3 gx0-3 gw10 bz0 gz0-3 bx0-3 bw10 bz1 by0-3 ry0-4 bz2 rz0-4 bz3"
    ),
    6: _Mode(
        11,
        f"{_TEN} rx0-3 rw10 gz4 gy0-3 gx0-4 gw10 gz0-3 bx0-3 bw10 bz1 by0-3 "
        "ry0-3 bz0 bz2 rz0-3 gy4 bz3",
    ),
    10: _Mode(
        11,
        f"{_TEN} rx0-3 rw10 by4 gy0-3 gx0-3 gw10 bz0 gz0-3 bx0-4 bw10 by0-3 "
        "ry0-3 bz1-2 rz0-3 bz4-3",
    ),
    14: _Mode(
        9,
        "rw0-8 by4 gw0-8 gy4 bw0-8 bz4 "
        "rx0-4 gz4 gy0-3 gx0-4 bz0 gz0-3 bx0-4 bz1 by0-3 ry0-4 bz2 rz0-4 bz3",
    ),
    18: _Mode(
        8,
        "rw0-7 gz4 by4 gw0-7 bz2 gy4 bw0-7 bz3-4 "
        "rx0-5 gy0-3 gx0-4 bz0 gz0-3 bx0-4 bz1 by0-3 ry0-5 rz0-5",
    ),
    22: _Mode(
        8,
        "rw0-7 bz0 by4 gw0-7 gy5-4 bw0-7 gz5 bz4 "
        "rx0-4 gz4 gy0-3 gx0-5 gz0-3 bx0-4 bz1 by0-3 ry0-4 bz2 rz0-4 bz3",
    ),
    26: _Mode(
        8,
        "rw0-7 bz1 by4 gw0-7 by5 gy4 bw0-7 bz5-4 "
        "rx0-4 gz4 gy0-3 gx0-4 bz0 gz0-3 bx0-5 by0-3 ry0-4 bz2 rz0-4 bz3",
    ),
    30: _Mode(
        6,
        "rw0-5 gz4 bz0-1 by4 gw0-5 gy5 by5 bz2 gy4 bw0-5 gz5 bz3 bz5-4 "
        "rx0-5 gy0-3 gx0-5 gz0-3 bx0-5 by0-3 ry0-5 rz0-5",
    ),
    3: _Mode(10, f"{_TEN} rx0-9 gx0-9 bx0-9"),
    7: _Mode(11, f"{_TEN} rx0-8 rw10 gx0-8 gw10 bx0-8 bw10"),
    11: _Mode(12, f"{_TEN} rx0-7 rw11-10 gx0-7 gw11-10 bx0-7 bw11-10"),
    15: _Mode(16, f"{_TEN} rx0-3 rw15-10 gx0-3 gw15-10 bx0-3 bw15-10"),
}

# For each shape, the texels of the second region, and the one whose index lacks its top bit.
_SHAPES = np.array(
    [
        *(0xCCCC, 0x8888, 0xEEEE, 0xECC8, 0xC880, 0xFEEC, 0xFEC8, 0xEC80),
        *(0xC800, 0xFFEC, 0xFE80, 0xE800, 0xFFE8, 0xFF00, 0xFFF0, 0xF000),
        *(0xF710, 0x008E, 0x7100, 0x08CE, 0x008C, 0x7310, 0x3100, 0x8CCE),
        *(0x088C, 0x3110, 0x6666, 0x366C, 0x17E8, 0x0FF0, 0x718E, 0x399C),
    ]
)
_ANCHORS = np.array([15] * 17 + [2, 8, 2, 2, 8, 8, 15, 2, 8, 2, 2, 8, 8, 2, 2])
_TEXELS = np.arange(16)
_HALF_ONE = 0x3C00


def decode_bc6h(blocks: Bytes, signed: bool) -> NDArray[np.uint16]:
    """By block, texel and channel. A reserved mode is black."""
    texels = np.zeros((len(blocks), 16, 4), np.uint16)
    texels[..., 3] = _HALF_ONE
    modes = blocks[:, 0] & np.where(blocks[:, 0] & 2, 31, 1)
    for mode in _MODES.keys() & set(np.unique(modes).tolist()):
        chosen = modes == mode
        texels[chosen, :, :3] = _decode_mode(mode, blocks[chosen], signed)
    return texels


def _decode_mode(mode: int, blocks: Bytes, signed: bool) -> _Integers:
    ends = _unquantize(_endpoints(mode, blocks, signed), _MODES[mode].precision, signed)
    region, weight = _indices(blocks.view("<i8")[:, 1:], two_regions=mode & 3 != 3)
    block = np.arange(len(blocks))[:, np.newaxis]
    value = (
        ends[block, 2 * region] * (64 - weight) + ends[block, 2 * region + 1] * weight
    ) + 32 >> 6
    if not signed:
        return value * 31 >> 6
    magnitude = np.abs(value) * 31 >> 5
    return np.where((value < 0) & (magnitude > 0), magnitude | 0x8000, magnitude)


def _endpoints(mode: int, blocks: Bytes, signed: bool) -> _Integers:
    """By block, endpoint and channel."""
    precision, header = _MODES[mode]
    bits = iter(np.unpackbits(blocks.T, 0, bitorder="little")[5 if mode & 2 else 2 :])
    ends, widths = np.zeros((4, 3, len(blocks)), np.int32), np.zeros((4, 3, 1), np.int32)
    for channel, end, first, last in re.findall(r"(\w)(\w)(\d+)-?(\d*)", header):
        at, start, stop = ("wxyz".index(end), "rgb".index(channel)), int(first), int(last or first)
        step = 1 if start <= stop else -1
        for position in range(start, stop + step, step):
            ends[at] |= next(bits).astype(np.int32) << position
            widths[at] += 1
    if widths[1, 0] < precision:  # Then the others are differences from the first.
        ends[1:] = ends[0] + _sign_extend(ends[1:], widths[1]) & (1 << precision) - 1
    return (_sign_extend(ends, precision) if signed else ends).transpose(2, 0, 1)


def _sign_extend(x: _Integers, bits: _Integers | int) -> _Integers:
    return x << 32 - bits >> 32 - bits


def _unquantize(ends: _Integers, precision: int, signed: bool) -> _Integers:
    if precision == 16:
        return ends
    size, bits, top = np.abs(ends), precision - signed, 16 - signed
    scaled = np.where(
        size >= (1 << bits) - 1, (1 << top) - 1, (size << top) + (1 << top - 1) >> bits
    )
    return np.sign(ends) * scaled.astype(np.int32)


def _indices(high: NDArray[np.int64], two_regions: bool) -> tuple[_Integers, _Integers]:
    """Each texel's region, and its weight in sixty-fourths."""
    bits, start, short = 4, 1, np.equal(_TEXELS, 0)[np.newaxis]
    region = np.zeros((1, 16), np.int32)
    if two_regions:
        shape = high >> 13 & 31
        bits, start, short = 3, 18, short | (_ANCHORS[shape] == _TEXELS)
        region = (_SHAPES[shape] >> _TEXELS & 1).astype(np.int32)
    widths = bits - short
    index = high >> start + np.cumsum(widths, 1) - widths & (1 << widths) - 1
    weights = np.rint(np.linspace(0, 64, 1 << bits)).astype(np.int32)
    return region, weights[index][..., np.newaxis]
