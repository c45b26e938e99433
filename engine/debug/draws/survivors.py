"""Counts what becomes of a draw's vertices, primitives and samples."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from engine.debug.draws.fragments import FATES, Fate, fate_of
from engine.debug.probes import result_buffers
from engine.pipeline.observer import (
    FragmentWave,
    Observer,
    PrimitiveFate,
    PrimitiveWave,
    SampleOutcome,
)
from engine.replay.running.sandbox import Sandbox
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL, U64

_SAMPLES = len(PrimitiveFate)
_CHANGED = _SAMPLES + len(FATES)


class Counts(NamedTuple):
    primitives: dict[PrimitiveFate, int]
    samples: dict[Fate, int]  # Those that are covered.
    changed_color: int
    changed_depth: int  # Or stencil.

    def plus(self, other: "Counts") -> "Counts":
        return Counts(
            {fate: number + other.primitives[fate] for fate, number in self.primitives.items()},
            {fate: number + other.samples[fate] for fate, number in self.samples.items()},
            self.changed_color + other.changed_color,
            self.changed_depth + other.changed_depth,
        )


def _add(b: Builder, counter: int, condition: Value) -> None:
    with b.if_(b.any(condition)):
        b.fetch_add(
            b.buffer(result_buffers.RESULTS),
            8 * counter,
            result_buffers.lane_count(b, condition).to(U64),
        )


def _differs(
    b: Builder, before: Sequence[Sequence[Value]], after: Sequence[Sequence[Value]]
) -> Value:
    texels = zip(before, after, strict=True)
    words = (x.ne(y) for old, new in texels for x, y in zip(old, new, strict=True))
    return reduce(or_, words, b.constant(BOOL, False))


@dataclass(frozen=True)
class _Counting(Observer):
    every_fragment = True

    def primitives(self, b: Builder, wave: PrimitiveWave) -> None:
        for fate in PrimitiveFate:
            _add(b, fate, wave.fate.eq(int(fate)))

    def fragments_done(
        self,
        b: Builder,
        wave: FragmentWave,
        results: Sequence[Value],
        outcomes: Sequence[SampleOutcome],
    ) -> None:
        for each in outcomes:
            fate = fate_of(b, each)
            for number in range(len(FATES)):
                _add(b, _SAMPLES + number, each.covered & fate.eq(number))
            _add(b, _CHANGED, each.covered & _differs(b, each.before[:-2], each.after[:-2]))
            _add(b, _CHANGED + 1, each.covered & _differs(b, each.before[-2:], each.after[-2:]))


def count(sandbox: Sandbox) -> Counts:
    counters = result_buffers.bind_zeros(
        sandbox.machine, result_buffers.RESULTS, _CHANGED + 2, np.uint64
    )
    sandbox.run(observer=_Counting())
    numbers = counters.tolist()
    primitives = dict(zip(PrimitiveFate, numbers, strict=False))
    return Counts(
        primitives, dict(zip(FATES, numbers[_SAMPLES:], strict=False)), *numbers[_CHANGED:]
    )
