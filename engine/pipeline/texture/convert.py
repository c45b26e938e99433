"""Runs the IR's texel conversion over arrays."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial, reduce
from operator import add

import numpy as np

from engine.formats.dxgi import Format
from engine.formats.table import Kind, info
from engine.pipeline.handles import BATCH, RESULT, SOURCE
from engine.pipeline.layouts import LANES
from engine.pipeline.pages import unfilled
from engine.pipeline.texture import texels
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Bytes, Machine, Routine
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import tile_size
from hlsl.ir.types import F64, U32, Signature, uniform

_CHUNK = 1 << 24  # Texels in one run, so that no buffer outgrows the machine's limit.
_TEXELS_AT_ONCE = 1 << 16  # That one thread takes.


def widest(format: Format) -> Format:
    """The format with four 32-bit channels that holds this one's values exactly."""
    return {Kind.UINT: Format.R32G32B32A32_UINT, Kind.SINT: Format.R32G32B32A32_SINT}.get(
        info(format).kind, Format.R32G32B32A32_FLOAT
    )


def convert(machine: Machine, data: Bytes, source: Format, target: Format) -> Bytes:
    """The last axis holds a texel's bytes. Numbers keep their value, as far as the target can."""
    return average(machine, data[np.newaxis], source, target)


def average(machine: Machine, samples: Bytes, source: Format, target: Format) -> Bytes:
    """As `convert`, of the mean along the first axis."""
    flat = samples.reshape(len(samples), -1, samples.shape[-1])
    count, size = flat.shape[1], info(target).block_bytes
    result = unfilled((count + -count % LANES) * size).reshape(-1, size)
    routine = _routine(source, target, len(samples))
    for start in range(0, count, _CHUNK // len(samples)):
        chunk = slice(start, start + _CHUNK // len(samples))
        arrays = {SOURCE: _whole_waves(flat[:, chunk]), RESULT: result[chunk]}
        with machine.lent({**arrays, BATCH: np.zeros(1, np.uint32)}):  # The next texel to take.
            machine.run(routine, len(result[chunk]), parallel=count > 4 * _TEXELS_AT_ONCE)
    return result[:count].reshape(*samples.shape[1:-1], size)


def encode_color(format: Format, color: Sequence[float], *, bits: bool = False) -> Bytes:
    """One texel. The builder folds the whole conversion, so this needs no machine."""
    return np.frombuffer(_encode_color(format, np.array(color, float).tobytes(), bits), np.uint8)


@lru_cache(maxsize=1024)
def _encode_color(format: Format, doubles: bytes, bits: bool) -> bytes:
    """Keyed by bytes, since -0.0 equals 0.0."""
    color = np.frombuffer(doubles).tolist()
    b = Builder("color", Signature())
    exact = [b.constant(F64, number) for number in color]
    if bits:
        numbers = [int(number) if np.isfinite(number) else 0 for number in color]
        words = texels.encode_bits(format, [b.constant(U32, number) for number in numbers])
    else:
        words = texels.encode(format, [x.to(texels.channel_type(format)) for x in exact])
    return np.array([word.number for word in words]).tobytes()


def _whole_waves(flat: Bytes) -> Bytes:
    if spare := -flat.shape[1] % LANES:
        return np.concatenate([flat, np.zeros((len(flat), spare, flat.shape[2]), np.uint8)], 1)
    return np.require(flat, requirements=["C", "W"])


@cache
def _routine(source: Format, target: Format, samples: int) -> Routine:
    identity = f"convert {samples} × {source.name} to {target.name}"
    return Routine(partial(_build, source, target, samples), identity)


def _build(source: Format, target: Format, samples: int) -> Function:
    b = Builder("convert", Signature(uniform(U32)))
    (count,) = b.parameters
    with b.loop() as done:
        start = b.fetch_add(b.buffer(BATCH), 0, b.constant(U32, _TEXELS_AT_ONCE))
        b.exit(done, start >= count)
        with b.for_range(start, b.min(start + _TEXELS_AT_ONCE, count), LANES) as first:
            _convert_wave(source, target, [first + count * sample for sample in range(samples)])
    return b.finish(lanes=LANES)


def _convert_wave(source: Format, target: Format, starts: Sequence[Value]) -> None:
    """`starts` has the index of the wave's first texel in each sample."""
    b, samples = starts[0].builder, len(starts)
    data, result = b.buffer(SOURCE), b.buffer(RESULT)
    size, result_size = info(source).block_bytes, info(target).block_bytes
    # A tile whose rows touch is a run of texels, which it takes apart into words.
    width, layout = tile_size(LANES)[0], texels.word_layout(source)
    loaded = (b.load_tile(*layout, data, start * size, width * size) for start in starts)
    decoded = [texels.decode_unscaled(source, words, blended=samples > 1) for words in loaded]
    color = decoded[0]
    if samples > 1:
        color = [reduce(add, (x * (1 / samples) for x in xs)) for xs in zip(*decoded, strict=True)]
    color = texels.normalized(source, color)
    words = texels.encode(target, [x.to(texels.channel_type(target)) for x in color])
    b.store_tile(result, starts[0] * result_size, width * result_size, words)
