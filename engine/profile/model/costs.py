"""How long each piece of work keeps each unit of a GPU busy. The busiest unit sets its pace."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from enum import StrEnum

import numpy as np

from engine.capture.model import Capture
from engine.profile.counting.counts import (
    Batch,
    ShaderWork,
    Target,
    Work,
    quad_efficiency,
    shaders_run,
)
from engine.profile.counting.fixed_function import size_of
from engine.profile.counting.instrument import CountedShader
from engine.profile.gpu import Gpu
from engine.profile.isa.compiling import programs_for
from engine.profile.model import caches
from engine.profile.model.caches import Tally
from engine.profile.model.shading import CacheUse, Costing, Load, mean_wave
from engine.profile.model.waves import steady_state
from engine.replay import Job
from hlsl.classes import dataclass
from hlsl.options import DRAW_STAGES, Stage

TINY_PIXELS = 16  # A triangle that covers fewer is tiny.

_OWN_TRACE = 256  # With so many traced accesses, a draw's own rate weighs as much as its shader's.
_FAST_CLEAR = 256  # Bytes that a byte of metadata stands for.
_BEST_COMPRESSION = 1 / 4
_HI_Z_DROPS = 0.9  # Of the pixels that fail early.
_UNUSED = CacheUse(0, 0)
_HIDDEN = 1.25  # Waves that are stretched less than this have their latency hidden.


class Unit(StrEnum):
    ALU = "ALU"
    TEXTURE = "texture"
    LDS = "groupshared"
    RAYS = "ray traversal"
    L2 = "L2"
    MEMORY = "memory"
    FAST_MEMORY = "fast memory"
    PRIMITIVES = "primitives"
    PARAMETERS = "parameter cache"
    RASTER = "rasteriser"
    OUTPUT = "output merger"
    FRONT_END = "front end"


class Bottleneck(StrEnum):
    ALU = "ALU"
    BANDWIDTH = "bandwidth"
    TEXTURE_CACHE = "texture cache"
    TINY_TRIANGLES = "tiny triangles"
    STATE_CHANGES = "state changes"
    FILTERING = "filtering"
    GROUPSHARED = "groupshared"
    RAY_TRAVERSAL = "ray traversal"
    LATENCY = "latency"
    GEOMETRY = "geometry"
    FILL_RATE = "fill rate"
    DRAW_CALLS = "draw calls"
    SYNCHRONISATION = "synchronisation"


_BOTTLENECKS = {
    Unit.ALU: Bottleneck.ALU,
    Unit.TEXTURE: Bottleneck.FILTERING,
    Unit.LDS: Bottleneck.GROUPSHARED,
    Unit.RAYS: Bottleneck.RAY_TRAVERSAL,
    Unit.L2: Bottleneck.TEXTURE_CACHE,
    Unit.MEMORY: Bottleneck.BANDWIDTH,
    Unit.FAST_MEMORY: Bottleneck.BANDWIDTH,
    Unit.PRIMITIVES: Bottleneck.GEOMETRY,
    Unit.PARAMETERS: Bottleneck.GEOMETRY,
    Unit.RASTER: Bottleneck.FILL_RATE,
    Unit.OUTPUT: Bottleneck.FILL_RATE,
    Unit.FRONT_END: Bottleneck.DRAW_CALLS,
}
_BEHIND_THE_SHADERS = (Unit.L2, Unit.MEMORY, Unit.FAST_MEMORY, Unit.OUTPUT)


@dataclass(eq=False)
class Cost:
    """Times are in nanoseconds."""

    work: Work
    loads: list[Load]
    units: defaultdict[Unit, float] = field(default_factory=lambda: defaultdict(float))
    resident: dict[Stage, float] = field(default_factory=dict)  # Waves times how long they stay.
    memory_bytes: float = 0
    fast_bytes: float = 0
    color_bytes: CacheUse = _UNUSED
    depth_bytes: CacheUse = _UNUSED
    shading: float = 0  # What the compute units need, with the latency that they cannot hide.
    latency: float = 0  # From the last of its launch to its end.
    busy: float = 0
    bottleneck: Bottleneck = Bottleneck.ALU


def _fast_targets(traffic: Mapping[int, int], sizes: Mapping[int, int], gpu: Gpu) -> set[int]:
    """Those with the most traffic for their size, as far as they fit."""
    room, chosen = gpu.fast_memory_mb * (1 << 20), set()
    for resource in sorted(traffic, key=lambda each: (-traffic[each] / sizes[each], each)):
        if sizes[resource] <= room:
            room -= sizes[resource]
            chosen.add(resource)
    return chosen


class Model:
    def __init__(self, capture: Capture, batches: Sequence[Batch], gpu: Gpu, job: Job) -> None:
        traffic: Counter[int] = Counter()
        for work in (work for batch in batches for work in batch.works if work.shaders):
            for target in work.targets:
                traffic[target.resource] += target.read + target.written
        self._gpu = gpu
        self._sizes = {each: size_of(capture.resources[each]) for each in traffic}
        self._fast = _fast_targets(traffic, self._sizes, gpu)
        programs = programs_for(shaders_run(batches), gpu.instruction_set, job)
        self._costings = {each: Costing(each, program, gpu) for each, program in programs.items()}

    def costs(self, batch: Batch) -> list[Cost]:
        """Each shader's waves are simulated once, as the mean of all that it has in the batch."""
        costs = [Cost(work, list(loads)) for work, loads in self._loads(batch)]
        by_shader: dict[Costing, list[tuple[Cost, Load]]] = defaultdict(list)
        for cost in costs:
            for load in cost.loads:
                by_shader[load.costing].append((cost, load))
        for costing, uses in by_shader.items():
            wave = mean_wave([load for _, load in uses])
            steady = steady_state(wave, self._gpu.simds, costing.occupancy.waves)
            for cost, load in uses:
                load.at_barriers = steady.at_barriers * load.waves
                self._shade(cost, load, steady.stretch)
        for cost in costs:
            self._finish(cost)
        return costs

    def _loads(self, batch: Batch) -> Iterator[tuple[Work, list[Load]]]:
        traced = self._traced(batch)
        pooled: dict[CountedShader, dict[int, Tally]] = defaultdict(dict)
        for work in batch.works:
            for site, tally in traced.get(work.call, {}).items():
                pool = pooled[work.shaders[-1].shader]
                pool[site] = pool.get(site, np.zeros(4)) + tally

        def load(work: Work, shader: ShaderWork) -> Load:
            own = traced.get(work.call, {})
            rates = {
                site: tally * (_OWN_TRACE / tally[0]) + own.get(site, 0)
                for site, tally in pooled[shader.shader].items()
            }
            return self._costings[shader.shader].load(shader, rates)

        for work in batch.works:
            yield work, [load(work, shader) for shader in work.shaders if shader.lanes]

    def _traced(self, batch: Batch) -> dict[int, dict[int, Tally]]:
        """An access that the compiler has dropped brings nothing into a cache."""
        last = ((work.call, work.shaders[-1]) for work in batch.works if work.shaders)
        dropped = [
            (call, site)
            for call, each in last
            if each.lanes
            for site in self._costings[each.shader].accesses.dropped_sites
        ]
        addresses = batch.addresses
        if addresses and dropped:
            addresses = caches.without(addresses, dropped)
        return caches.tallies(addresses, self._gpu, self._fast) if addresses else {}

    def _shade(self, cost: Cost, load: Load, slowed: float) -> None:
        gpu, wave = self._gpu, mean_wave([load])
        each_unit = load.waves / gpu.compute_units * gpu.cycle_ns
        arithmetic, fetching = wave.arithmetic / gpu.simds * each_unit, wave.fetching * each_unit
        taken = max(arithmetic, fetching) * slowed
        cost.units[Unit.ALU] += arithmetic
        cost.units[Unit.TEXTURE] += fetching
        cost.units[Unit.LDS] += load.in_lds / gpu.compute_units * gpu.cycle_ns
        cost.shading += taken
        alone = wave.alone * gpu.cycle_ns
        cost.latency += alone
        cost.resident[wave.stage] = max(self._waves_at_once(load) * taken, load.waves * alone)
        line, lines = gpu.line_bytes, load.lines
        l2_rate = gpu.l2_slices * gpu.l2_slice_bytes_per_cycle
        cost.units[Unit.L2] += lines.into_l1 * line / l2_rate * gpu.cycle_ns
        cost.fast_bytes += lines.from_fast_memory * line
        cost.memory_bytes += (lines.into_l2 - lines.from_fast_memory) * line
        if wave.stage in DRAW_STAGES and wave.stage is not Stage.PIXEL:  # The last one counts.
            # A vertex holds its outputs' place from its launch until it has been rasterised.
            fitting = gpu.parameter_cache_kb * 1024 / (16 * max(cost.work.attributes, 1))
            held = alone + gpu.pipe_cycles / 2 * gpu.cycle_ns
            cost.units[Unit.PARAMETERS] = load.work.lanes * held / fitting

    def _waves_at_once(self, load: Load) -> int:
        return min(load.waves, self._gpu.compute_units * load.costing.occupancy.waves)

    def _finish(self, cost: Cost) -> None:
        gpu, work, units = self._gpu, cost.work, cost.units
        for unit, cycles in self._fixed_function(work):
            units[unit] += cycles * gpu.cycle_ns
        if nodes := work.counts["bvh_nodes"]:  # The waves that trace the rays do this too.
            units[Unit.RAYS] = nodes / gpu.bvh_nodes_per_cycle / gpu.compute_units * gpu.cycle_ns
            cost.shading += units[Unit.RAYS]
        cost.memory_bytes += work.vertex_bytes
        for target in work.targets:
            if target.resource in self._fast:
                cost.fast_bytes += self._traffic(cost, target)
            else:
                cost.memory_bytes += self._traffic(cost, target)
        units[Unit.MEMORY] = cost.memory_bytes / gpu.memory_gb_per_s
        units[Unit.FAST_MEMORY] = cost.fast_bytes / gpu.fast_memory_gb_per_s
        cost.latency += gpu.pipe_cycles * gpu.cycle_ns
        cost.busy = max(cost.shading, *units.values())
        busiest = max(units, key=units.__getitem__)
        cost.bottleneck = self._diagnose(cost, busiest)
        if busiest in _BEHIND_THE_SHADERS and cost.loads and cost.busy > cost.shading:
            self._back_up(cost, cost.loads[-1], busiest)

    def _back_up(self, cost: Cost, load: Load, unit: Unit) -> None:
        """Waves pile up behind a unit that cannot keep pace, until they fill their slots. Each read
        bears as much of that wait as it has of the unit's work."""
        gpu, stage = self._gpu, load.work.stage
        cost.resident[stage] = max(cost.resident[stage], self._waves_at_once(load) * cost.busy)
        queued = cost.resident[stage] / gpu.cycle_ns - load.waves * mean_wave([load]).alone
        into_l1, into_l2, fast = load.misses.T * gpu.line_bytes
        reads = {
            Unit.L2: (into_l1, into_l1.sum()),
            Unit.MEMORY: (into_l2 - fast, cost.memory_bytes),
            Unit.FAST_MEMORY: (fast, cost.fast_bytes),
        }
        if unit in reads:
            own, whole = reads[unit]
            load.queueing = max(queued, 0) * own / max(whole, 1)

    def _fixed_function(self, work: Work) -> Iterator[tuple[Unit, float]]:
        gpu, counts = self._gpu, work.counts
        yield Unit.FRONT_END, gpu.draw_cycles + gpu.roll_cycles * counts["context_rolls"]
        if not counts["primitives"]:
            return
        yield Unit.PRIMITIVES, counts["primitives"] / gpu.primitives_per_cycle
        scanned = counts["pixels_covered"] * self._past_hi_z(work) + counts["helper_lanes"]
        yield Unit.RASTER, scanned / gpu.raster_pixels_per_cycle
        color = depth = 0.0
        for target in work.targets:
            samples = max(target.read, target.written) / target.texel_bytes
            if target.is_depth:
                depth = samples * self._past_hi_z(work) / gpu.depth_samples_per_cycle
            elif samples:
                wide = max(1, target.texel_bytes / gpu.color_bytes)
                color += counts["pixels_written"] * wide / gpu.color_pixels_per_cycle
        yield Unit.OUTPUT, max(color, depth)

    def _past_hi_z(self, work: Work) -> float:
        """The share of covered pixels that are looked at one by one, not dropped in whole tiles."""
        counts = work.counts
        if not (self._gpu.hi_z and any(target.is_depth for target in work.targets)):
            return 1
        return 1 - _HI_Z_DROPS * counts["pixels_rejected_early"] / max(counts["pixels_covered"], 1)

    def _traffic(self, cost: Cost, target: Target) -> float:
        gpu, work, counts = self._gpu, cost.work, cost.work.counts
        read, written = float(target.read), float(target.written)
        if not work.shaders:
            return (read + written) / (_FAST_CLEAR if work.is_clear and gpu.fast_clears else 1)
        size = self._sizes[target.resource]
        if size <= 1024 * (gpu.depth_cache_kb if target.is_depth else gpu.color_cache_kb):
            read, written = min(read, size), min(written, size)
        asked, passed = target.read + target.written, read + written
        if not target.is_depth:
            cost.color_bytes = cost.color_bytes.plus(asked, passed)
            return passed
        cost.depth_bytes = cost.depth_bytes.plus(asked, passed)
        # A tile is stored as the planes of its triangles, so small ones compress badly.
        planes = TINY_PIXELS * counts["primitives_rasterized"] / max(counts["pixels_covered"], 1)
        kept = min(1, max(_BEST_COMPRESSION, planes)) if gpu.depth_compression else 1
        return (read * self._past_hi_z(work) + written) * kept

    def _diagnose(self, cost: Cost, unit: Unit) -> Bottleneck:
        counts, found = cost.work.counts, _BOTTLENECKS[unit]
        traversal = cost.units.get(Unit.RAYS, 0)
        if unit is not Unit.RAYS and cost.shading - traversal > cost.units[unit] * _HIDDEN:
            found = Bottleneck.LATENCY
        wasted = sum(load.wasted_bytes for load in cost.loads)
        filled = sum(load.lines.into_l1 for load in cost.loads) * self._gpu.line_bytes
        thrashes = wasted > max(filled, cost.memory_bytes + cost.fast_bytes) / 2
        if found in (Bottleneck.BANDWIDTH, Bottleneck.LATENCY) and thrashes:
            return Bottleneck.TEXTURE_CACHE
        visible = counts["primitives_rasterized"] + counts["primitives_empty"]
        tiny = counts["pixels_covered"] < TINY_PIXELS * visible
        mostly_helpers = (quad_efficiency(counts) or 1) < 0.5
        if tiny and (found is Bottleneck.GEOMETRY or mostly_helpers) and unit is not Unit.FRONT_END:
            return Bottleneck.TINY_TRIANGLES
        if found is Bottleneck.DRAW_CALLS and counts["context_rolls"]:
            return Bottleneck.STATE_CHANGES
        return found
