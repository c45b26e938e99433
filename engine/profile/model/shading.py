"""What a shader's machine code asks of a compute unit and the caches, run as it was counted."""

from collections.abc import Mapping
from copy import copy
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from engine.profile.counting.counts import ShaderWork
from engine.profile.counting.instrument import CountedShader
from engine.profile.gpu import Gpu
from engine.profile.isa.program import Instruction, Kind, Program
from engine.profile.model.accesses import Accesses
from engine.profile.model.caches import Floats, Tally
from engine.profile.model.occupancy import occupancy
from engine.profile.model.waits import Waits
from engine.profile.model.waves import MAX_CLAUSES, Wave
from hlsl.classes import dataclass

_ON_THE_SIMD = (Kind.ALU, Kind.TRANSCENDENTAL, Kind.DOUBLE)
_ON_THE_SCALAR_UNIT = (Kind.SCALAR, Kind.CONSTANT)


class Lines(NamedTuple):
    """The cache lines that are fetched."""

    into_l1: float
    into_l2: float
    from_fast_memory: float  # Of those that come into L2.


class _Sums(NamedTuple):
    """Of the instructions that have one frequency, or of all that a wave runs."""

    vector: float  # Cycles on the SIMD.
    scalar: float  # On the scalar unit.
    issue: float  # Of every kind.
    lds: float
    barriers: float
    code_bytes: float
    constant_bytes: float


class CacheUse(NamedTuple):
    """The bytes that are asked of a cache, and those that miss it."""

    asked: float
    missed: float

    def plus(self, asked: float, missed: float) -> "CacheUse":
        return CacheUse(self.asked + asked, self.missed + missed)


@dataclass
class Load:
    """Sums over all the waves, in cycles."""

    work: ShaderWork
    costing: "Costing"
    waves: int
    hits: Floats  # By frequency: how often a wave runs it.
    arithmetic: float  # On the SIMD or on the scalar unit, whichever has more to do.
    in_pipe: float  # In the texture pipe.
    sleeping: float  # The rest of the waves' time.
    in_lds: float
    barriers: float  # How many are passed.
    code: CacheUse
    constants: CacheUse
    fetching: Floats  # By access.
    misses: Floats  # By access, with a column for each field of Lines.
    stalls: Floats  # By trip.
    lines: Lines
    vector_trips: float
    accesses: float
    wasted_bytes: float  # Brought into L1 beside the texels that were wanted.
    # These follow from the other waves, and so are no part of the mean wave.
    at_barriers: float = 0
    queueing: Floats | None = None  # By access: behind a unit that cannot keep pace.

    @property
    def program(self) -> Program:
        return self.costing.program


class Costing:
    """One shader on one GPU."""

    def __init__(self, shader: CountedShader, program: Program, gpu: Gpu) -> None:
        self.program, self._gpu, self._listing = program, gpu, shader.listing
        code, reflection = program.code, shader.compilation.reflection
        assert reflection
        self.group_waves = ceil(prod(reflection.group_size) / gpu.wave_lanes)
        self.occupancy = occupancy(code, self.group_waves, gpu)
        factors = {Kind.TRANSCENDENTAL: gpu.transcendental_cost, Kind.DOUBLE: gpu.double_cost}
        self.issue_cycles = [gpu.issue_cycles * factors.get(x.kind, 1) for x in code.instructions]
        self._loads: dict[tuple[object, ...], Load] = {}
        self._sums = self._sum_by_frequency()
        self.accesses = Accesses(shader.listing, program, gpu)
        self.waits = Waits(code, self.issue_cycles, self.accesses.indices, gpu)

    def lds_cycles(self, instruction: Instruction) -> float:
        """As if no two lanes ever wanted the same bank."""
        moved = instruction.bytes if instruction.kind is Kind.GROUPSHARED else 0
        return moved * self._gpu.wave_lanes / self._gpu.lds_bytes_per_cycle

    def _sum_by_frequency(self) -> Floats:
        """One row more is for what is never run."""
        code = self.program.code
        rows = [
            _Sums(
                vector=cycles * (each.kind in _ON_THE_SIMD),
                scalar=cycles * (each.kind in _ON_THE_SCALAR_UNIT),
                issue=cycles,
                lds=self.lds_cycles(each),
                barriers=each.kind is Kind.BARRIER,
                code_bytes=end - each.offset,
                constant_bytes=each.bytes * (each.kind is Kind.CONSTANT),
            )
            for each, cycles, end in zip(
                code.instructions,
                self.issue_cycles,
                [*(each.offset for each in code.instructions[1:]), code.size],
                strict=False,
            )
        ]
        sums = np.zeros((len(code.frequencies) + 1, len(_Sums._fields)))
        if rows:
            np.add.at(sums, [each.frequency for each in code.instructions], rows)
        return sums

    def hits(self, by_run: list[float]) -> Floats:
        """How often a wave runs the instructions of each frequency."""
        blocks = [by_run[run] / copies for run, copies in self.program.blocks]
        hits = [1.0]
        for each in self.program.code.frequencies[1:]:
            outer = hits[each.within]
            own = max(map(blocks.__getitem__, each.blocks), default=outer)
            hits.append(own if each.repeats else min(own, outer))
        return np.array([*hits, 0])

    def cycles_by_run(self) -> tuple[float, ...]:
        """To issue the code, with a footprint for each sample, as a sum over the runs."""
        gpu, costs = self._gpu, [0.0] * self._listing.runs
        cycles = self._sums[:, _Sums._fields.index("issue")].copy()
        sampling = self.accesses.frequencies[self.accesses.is_texture]
        np.add.at(cycles, sampling, gpu.wave_lanes / gpu.footprints_per_cycle)
        shares = [(0, 1)]
        for each in self.program.code.frequencies[1:]:
            shares.append(
                self.program.blocks[each.blocks[0]] if each.blocks else shares[each.within]
            )
        for (run, copies), spent in zip(shares, cycles.tolist(), strict=False):
            costs[run] += spent / copies
        return tuple(costs)

    def load(self, work: ShaderWork, traced: Mapping[int, Tally]) -> Load:
        """Draws of one mesh mostly have the same counts, which are then costed once."""
        if traced:
            return self._load(work, traced)
        counts = (each.tobytes() for each in (work.active, work.slots, work.footprints))
        key = (work.groups, work.group_size, *counts)
        if key not in self._loads:
            self._loads[key] = self._load(work, traced)
        load = copy(self._loads[key])
        load.work = work
        return load

    def _load(self, work: ShaderWork, traced: Mapping[int, Tally]) -> Load:
        gpu = self._gpu
        waves = work.groups * ceil((work.group_size or work.lanes) / gpu.wave_lanes)
        by_run = work.slots / work.lanes
        hits = self.hits(by_run.tolist())
        each = _Sums(*(hits @ self._sums * waves).tolist())
        touched = _Sums(*((hits > 0) @ self._sums).tolist())
        code = self._refills(each.code_bytes, touched.code_bytes, gpu.instruction_cache_kb, waves)
        constants = self._refills(
            each.constant_bytes, touched.constant_bytes, gpu.constant_cache_kb, waves
        )
        arithmetic = max(each.vector, each.scalar)
        aside = each.issue - arithmetic + each.lds + each.barriers * gpu.barrier_cycles
        aside += (code.missed + constants.missed) / gpu.line_bytes * gpu.l2_cycles
        issued = hits[self.accesses.frequencies] * waves
        traffic = self.accesses.traffic(work, by_run * waves, issued, traced)
        taken, stalls = self.waits.stalls(hits * waves, traffic.delays)
        return Load(
            *(work, self, waves, hits, arithmetic),
            in_pipe=sum(traffic.cycles.tolist()),
            sleeping=aside + sum(stalls.tolist()),
            in_lds=each.lds,
            barriers=each.barriers,
            code=code,
            constants=constants,
            lines=Lines(*traffic.misses.sum(axis=0).tolist()),
            fetching=traffic.cycles,
            misses=traffic.misses,
            stalls=stalls,
            vector_trips=float(taken @ self.waits.is_vector),
            accesses=sum(traffic.reads.tolist()),
            wasted_bytes=traffic.wasted_bytes,
        )

    def _refills(self, asked: float, touched: float, cache_kb: float, waves: int) -> CacheUse:
        """What overflows the cache comes from L2, once for the waves that run together."""
        return CacheUse(asked, max(0, touched - cache_kb * 1024) * waves / self._gpu.simds)


def mean_wave(loads: list[Load]) -> Wave:
    own = (
        (x.waves, x.barriers, x.vector_trips, x.arithmetic, x.in_pipe, x.sleeping) for x in loads
    )
    waves, passed, trips, arithmetic, fetching, sleeping = map(sum, zip(*own, strict=True))
    barriers = round(passed / waves)
    clauses = max(1, min(max(round(trips / waves), barriers + bool(barriers)), MAX_CLAUSES))
    return Wave(
        loads[0].work.stage,
        max(1, arithmetic / waves),
        fetching / waves,
        sleeping / waves,
        clauses,
        loads[0].costing.group_waves,
        min(barriers, clauses - 1),
    )
