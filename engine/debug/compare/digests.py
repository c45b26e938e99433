"""A number for each draw that stands for what it changes in its targets."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from engine.debug.probes import result_buffers
from engine.pipeline.observer import FragmentWave, Observer, SampleOutcome
from engine.replay import Replay
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import U32, U64

_MIXER = 0x9E3779B1


def _hash(state: Value, words: Iterable[Value]) -> Value:
    for word in words:
        state = (state ^ word.to(U32)) * _MIXER
        state = (state ^ state >> 15) * _MIXER
        state ^= state >> 16
    return state


@dataclass(frozen=True)
class _Digesting(Observer):
    """Each fragment adds the hash of its texels afterwards, and takes away that of them before."""

    every_fragment = True  # One that fails a test may still change the stencil.

    def fragments_done(
        self,
        b: Builder,
        wave: FragmentWave,
        results: Sequence[Value],
        outcomes: Sequence[SampleOutcome],
    ) -> None:
        change = b.constant(U32, 0)
        for each in outcomes:
            place = _hash(b.constant(U32, each.sample), (wave.x, wave.y, wave.layer))
            before, after = (_hash(place, chain(*texels)) for texels in (each.before, each.after))
            change += b.select(each.covered, after - before, 0)
        b.fetch_add(
            b.buffer(result_buffers.RESULTS), wave.place.call * 8, b.reduce(Op.ADD, change).to(U64)
        )


def digests(replay: Replay, draws: Sequence[int]) -> list[int]:
    """Two draws that start from the same targets and have the same digest leave them the same."""
    sums: Counter[int] = Counter()
    for sandbox in replay.sandboxes(draws):
        found = result_buffers.bind_zeros(
            sandbox.machine, result_buffers.RESULTS, sandbox.stop, np.uint64
        )
        sandbox.run(observer=_Digesting())
        for number in range(sandbox.start, sandbox.stop):
            sums[sandbox.calls[number].event] += int(found[number])
    return [sums[draw] % (1 << 32) for draw in draws]
