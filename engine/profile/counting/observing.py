"""The observer that counts primitives and pixels, and hands each shader its counters."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from engine.pipeline.compute import GROUPS_AT_ONCE
from engine.pipeline.layouts import LANES, TILE_HEIGHT, TILE_WIDTH
from engine.pipeline.observer import (
    FragmentWave,
    Observer,
    PrimitiveWave,
    SampleOutcome,
    VertexWave,
)
from engine.profile.counting import counters
from engine.profile.counting.counters import BLOCK_BITS, ENTRY, INDEX, Sinks, add
from engine.profile.counting.instrumenter import with_sinks
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.ops import Op
from hlsl.ir.records import Record
from hlsl.ir.types import F32, U8, U32, Signature
from hlsl.options import Stage

_TRACE_BYTES = counters.TRACE_LENGTH * ENTRY.itemsize


def _layout(b: Builder) -> Record:
    return Record(counters.LAYOUT, b.buffer(counters.REQUEST))


def _row(b: Builder, call: Operand, stripe: Value) -> Value:
    layout = _layout(b)
    index = (call - layout["first_call"]) * layout["stripes"] + (stripe & layout["stripes"] - 1)
    return b.slice(b.buffer(counters.ROWS), index * layout["row_bytes"], layout["row_bytes"])


def _trace(b: Builder, block: Value) -> Value:
    """WINDOWS numbers the windows from 1."""
    window = b.load(U8, b.buffer(counters.WINDOWS), block).to(U32)
    return b.slice(b.buffer(counters.TRACES), (window - 1) * _TRACE_BYTES, _TRACE_BYTES)


class _Pixels:
    def __init__(self, b: Builder, wave: FragmentWave) -> None:
        self.b = b
        self.x, self.y = b.read_lane(wave.x, 0), b.read_lane(wave.y, 0)
        self.row = _row(b, wave.place.call, self.x // TILE_WIDTH + self.y // TILE_HEIGHT * 2)
        self._lanes = wave.reflection.lanes if wave.reflection else LANES

    def count(self, name: str, condition: Value) -> None:
        b, words = self.b, range(-(-self._lanes // 32))
        counts = (b.unary(Op.POPCOUNT, b.ballot(condition, word)) for word in words)
        add(self.row, INDEX[name], sum(counts, b.constant(U32, 0)))


@dataclass(frozen=True)
class Counting(Observer):
    heat: bool = False  # The pixel shaders are weighed, and their costs are added to HEAT.

    def primitives(self, b: Builder, wave: PrimitiveWave) -> None:
        row = _row(b, wave.place.call, b.read_lane(wave.primitive, 0) >> 8)
        with b.each_distinct(wave.fate) as (fate,):
            add(row, fate, b.reduce(Op.ADD, b.active().to(U32)))
        clipped = wave.clipped & wave.fate.eq(0)
        add(row, INDEX["primitives_clipped"], b.reduce(Op.ADD, clipped.to(U32)))

    def covered(self, b: Builder, wave: FragmentWave) -> None:
        pixels = _Pixels(b, wave)
        pixels.count("pixels_covered", wave.covered.ne(0))
        samples = b.reduce(Op.ADD, b.unary(Op.POPCOUNT, wave.covered))
        add(pixels.row, INDEX["samples_covered"], samples)

    def shading(self, b: Builder, wave: FragmentWave, arguments: Sequence[Value]) -> None:
        pixels, live = _Pixels(b, wave), arguments[2].to(U32)
        pairs = live + b.swizzle(live, flip=1)
        in_quad, leads = pairs + b.swizzle(pairs, flip=2), (b.lane() & 3).eq(0)
        for number in range(1, 5):
            pixels.count(f"quads.{number}", leads & in_quad.eq(number))

    def fragments_done(
        self,
        b: Builder,
        wave: FragmentWave,
        results: Sequence[Value],
        outcomes: Sequence[SampleOutcome],
    ) -> None:
        pixels = _Pixels(b, wave)
        written = [each.written for each in outcomes]
        pixels.count("pixels_written", reduce(or_, written))
        for sample in written:
            pixels.count("samples_written", sample)
        if results:
            # The shader's `live` is true only where it ran in earnest and did not discard.
            kept = results[0] & reduce(or_, (each.covered & each.kept for each in outcomes))
            pixels.count("pixels_rejected_late", kept & ~reduce(or_, written))

    def call_shader(
        self,
        b: Builder,
        wave: VertexWave | FragmentWave | None,
        key: Value,
        signature: Signature,
        arguments: Sequence[Value],
    ) -> Sequence[Value]:
        sinks = self._sinks(b, wave, arguments)
        if not (self.heat and isinstance(wave, FragmentWave)):
            return b.call(key, with_sinks(signature), *arguments, *sinks)
        *results, cost = b.call(key, with_sinks(signature, weighed=True), *arguments, *sinks)
        heat, width = b.buffer(counters.HEAT), _layout(b)["heat_width"]
        offset = (wave.y * width + wave.x) * 4
        with b.if_(wave.x < width):
            b.store(heat, offset, b.load(F32, heat, offset) + cost)
        return results

    def _sinks(
        self, b: Builder, wave: VertexWave | FragmentWave | None, arguments: Sequence[Value]
    ) -> Sinks:
        layout = _layout(b)
        call = wave.place.call if wave else layout["first_call"]
        stage, trace = Stage.COMPUTE, b.buffer(0)
        if isinstance(wave, FragmentWave):
            pixels, stage = _Pixels(b, wave), Stage.PIXEL
            block = (pixels.y >> BLOCK_BITS) * layout["across"] + (pixels.x >> BLOCK_BITS)
            row, trace = pixels.row, _trace(b, block)
        elif wave:
            row, stage = _row(b, call, b.read_lane(wave.position, 0) >> 9), wave.stage
        else:
            x, y, z = arguments[2:5]
            block = ((z * layout["down"] + y) * layout["across"] + x) // GROUPS_AT_ONCE
            row, trace = _row(b, call, block), _trace(b, block)
        place = call - layout["first_call"] << counters.CALL_SHIFT
        area = layout["areas", list(Stage).index(stage)]
        return Sinks(row, b.slice(row, area, -1), trace, place)
