"""From a coordinate to texels along one axis (functional specification, 7.18.7 to 7.18.9)."""

from typing import NamedTuple

from engine.capture.resources import AddressMode
from engine.pipeline.texture.image import beyond
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL, F32, I32

FRACTION_BITS = 8
STEPS = 1 << FRACTION_BITS

_FAR = 2.0**24  # In steps: well outside the largest texture, and still exact.
_PERIODIC = (AddressMode.WRAP, AddressMode.MIRROR)


class Position(NamedTuple):
    """The one or two texels that a filter wants along an axis, wherever they lie."""

    indices: tuple[Value, ...]
    fraction: Value  # The second one's share, which is below 1.
    mode: AddressMode
    is_offset: bool


class Span(NamedTuple):
    """Those that it gets."""

    indices: tuple[Value, ...]
    outside: tuple[Value, ...]


def locate(
    coordinate: Value,
    size: Value,
    mode: AddressMode,
    linear: Value,
    offset: Value | None,
    in_texels: bool = False,
) -> Position:
    """Where `linear` is not a constant, the lanes that want a point get a fraction of 0."""
    b = coordinate.builder
    position = _reduced(coordinate, mode) * (
        STEPS if in_texels else (size << FRACTION_BITS).to(F32)
    )
    # A NaN becomes the lower limit.
    limited = b.clamp(position, 0 if mode in _PERIODIC else -_FAR, _FAR)
    nearest, below = b.round(limited).to(I32), b.floor(limited).to(I32)
    steps = b.select(linear, nearest - STEPS // 2, below & -STEPS)
    first = steps >> FRACTION_BITS
    if offset is not None:
        first += offset << 26 >> 26  # Six bits of it count.
    indices = (first,) if linear.constant is False else (first, first + 1)
    return Position(indices, (steps & STEPS - 1).to(F32) * (1 / STEPS), mode, offset is not None)


def inside(*indices: Value) -> Span:
    return Span(indices, (indices[0].builder.constant(BOOL, False),) * len(indices))


def addressed(position: Position, size: Value) -> Span:
    b, indices, mode = size.builder, list(position.indices), position.mode
    if mode in _PERIODIC and position.is_offset:
        period = size if mode is AddressMode.WRAP else size * 2
        indices = [_modulo(index, period) for index in indices]
    outside = [beyond(index, size) & (mode is AddressMode.BORDER) for index in indices]
    if mode is AddressMode.WRAP:
        indices = _wrapped(indices, size)
    else:
        indices = [b.clamp(_mirrored(index, size, mode), 0, size - 1) for index in indices]
    return Span(tuple(indices), tuple(outside))


def array_layer(coordinate: Value, count: Value) -> Value:
    b = coordinate.builder
    return b.min(b.clamp(b.round(coordinate), 0, _FAR).to(I32), count - 1)


def _reduced(coordinate: Value, mode: AddressMode) -> Value:
    """Takes whole periods off first, so that far coordinates keep their precision."""
    b = coordinate.builder
    if mode is AddressMode.WRAP:
        return coordinate - b.floor(coordinate)
    if mode is AddressMode.MIRROR:
        return coordinate - b.floor(coordinate * 0.5) * 2
    if mode is AddressMode.CLAMP:
        return coordinate
    return b.select(coordinate.eq(coordinate), coordinate, 0)


def _modulo(index: Value, period: Value) -> Value:
    b = index.builder
    turns = b.floor((index.to(F32) + 0.5) / period.to(F32))
    return index - b.clamp(turns, -_FAR, _FAR).to(I32) * period


def _wrapped(indices: list[Value], size: Value) -> list[Value]:
    """The first is from -1 to the size, where either end means the last texel."""
    b = size.builder
    first = b.min(indices[0].bitcast(size.type.unsigned), (size - 1).bitcast(size.type.unsigned))
    return [first.bitcast(I32), *(b.select(index < size, index, 0) for index in indices[1:])]


def _mirrored(index: Value, size: Value, mode: AddressMode) -> Value:
    if mode is AddressMode.MIRROR:
        return index.builder.min(index, size * 2 - 1 - index)
    return index ^ index >> 31 if mode is AddressMode.MIRROR_ONCE else index
