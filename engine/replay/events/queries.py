"""Queries: which draws each covers, how their samples are counted, and what a resolve writes.

A plain replay counts nothing, and a query does not end a batch. The counts of a batch, one for each
of its calls, are one more of its results, under the owner SAMPLES. Only when that is wanted does
the batch run with the observer here.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from engine.capture.commands import BeginQuery, EndQuery, QueryKind, ResetQueries, ResolveQueries
from engine.pipeline import handles
from engine.pipeline.observer import FragmentWave, Observer, SampleOutcome
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Bytes
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import U32, U64

SAMPLES = -1  # Stands where an owner would, for a uint64 for each call of a batch.
COUNTS = handles.OBSERVED[0]
MAX_QUERIES = 1 << 20  # In one call.


class Occlusion(NamedTuple):
    """A query whose result can be counted: that of its queue's draws in a range of ranks."""

    ranks: range
    queue: int
    binary: bool

    def result(self, samples: int) -> int:
        return min(samples, 1) if self.binary else samples


class Unknown(NamedTuple):
    reason: str


Outcome = Occlusion | Unknown | None  # None for a query that is reset or open, and so has none.

_BEFORE_THE_FRAME = Unknown("the result of a query from before the frame is not in the capture")


class Queries:
    """What each query holds, at each point of the frame."""

    def __init__(self) -> None:
        self._begun: dict[tuple[int, int], int] = {}
        self._history: dict[tuple[int, int], list[tuple[int, Outcome]]] = defaultdict(list)
        self._resets: dict[int, list[tuple[int, range]]] = defaultdict(list)

    def note(self, rank: int, queue: int, command: BeginQuery | EndQuery | ResetQueries) -> None:
        """Commands come in the order that they run."""
        if isinstance(command, ResetQueries):
            indices = range(command.first, command.first + command.count)
            self._resets[command.pool].append((rank, indices))
            return
        query = command.pool, command.index
        outcome: Outcome = None
        if isinstance(command, BeginQuery):
            self._begun[query] = rank
        elif command.kind not in (QueryKind.OCCLUSION, QueryKind.BINARY_OCCLUSION):
            outcome = Unknown(f"the results of {command.kind} queries are not known")
        elif query in self._begun:
            binary = command.kind is QueryKind.BINARY_OCCLUSION
            outcome = Occlusion(range(self._begun.pop(query), rank), queue, binary)
        else:
            outcome = _BEFORE_THE_FRAME
        self._history[query].append((rank, outcome))

    def outcome(self, pool: int, index: int, rank: int) -> Outcome:
        """As it is just before this rank."""
        history = self._history.get((pool, index), [])
        count = bisect_left(history, rank, key=lambda entry: entry[0])
        since, outcome = history[count - 1] if count else (-1, _BEFORE_THE_FRAME)
        resets = self._resets.get(pool, [])
        first, stop = (bisect_left(resets, r, key=lambda reset: reset[0]) for r in (since, rank))
        return None if any(index in indices for _, indices in resets[first:stop]) else outcome


@dataclass(frozen=True)
class SampleCounter(Observer):
    def fragments_done(
        self,
        b: Builder,
        wave: FragmentWave,
        results: Sequence[Value],
        outcomes: Sequence[SampleOutcome],
    ) -> None:
        early = bool(wave.reflection and wave.reflection.early_depth)
        passed = [_passed_tests(each) if early else each.written for each in outcomes]
        total = b.reduce(Op.ADD, reduce(add, (each.to(U32) for each in passed)))
        with b.if_(total.ne(0)):
            b.fetch_add(b.buffer(COUNTS), wave.place.call * 8, total.to(U64))


def _passed_tests(sample: SampleOutcome) -> Value:
    """A shader that asks for early tests runs after its samples are counted, discard or not."""
    reached = sample.covered & sample.in_depth_range & sample.unclipped & sample.unmasked
    return reached & sample.in_depth_bounds & sample.stencil_passed & sample.depth_passed


def write_results(
    command: ResolveQueries, results: Sequence[int | Unknown | None], buffer: Bytes
) -> None:
    """What does not fit the buffer is left out, and what is not known is left as it was."""

    def put(offset: int, value: int) -> None:
        if 0 <= offset <= len(buffer) - command.size:
            data = (value % (1 << 8 * command.size)).to_bytes(command.size, "little")
            buffer.data[offset : offset + command.size] = data

    for number, result in enumerate(results):
        offset = command.destination.offset + number * command.stride
        if isinstance(result, int) or (result is None and command.partial):
            put(offset, result or 0)
        if command.availability and not isinstance(result, Unknown):
            put(offset + command.size, result is not None)
