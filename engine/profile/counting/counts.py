"""Exact figures from a replay. Nothing here depends on a GPU."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.pipeline.observer import PrimitiveFate
from engine.profile.counting.counters import BIT_DEPTHS, MIPS, Filtering
from engine.profile.counting.instrument import CountedShader
from engine.profile.counting.listing import Kind, Listing
from hlsl.classes import dataclass
from hlsl.options import DRAW_STAGES, RAY_STAGES, Stage

# By name. An entry of a histogram is "histogram.key".
Counts = Counter[str]
Integers = NDArray[np.int64]

TOTALS = (
    *("vertices", "vertex_invocations", "primitives", "primitives_clipped", "primitives_culled"),
    *("hull_invocations", "domain_invocations", "geometry_invocations"),
    *("amplification_invocations", "mesh_invocations"),
    *(f"{stage}_invocations" for stage in RAY_STAGES),
    *("rays", "bvh_nodes"),
    *("primitives_empty", "primitives_rasterized", "pixels_covered", "pixels_rejected_early"),
    *("pixels_shaded", "pixels_discarded", "pixels_rejected_late", "pixels_written"),
    *("samples_written", "helper_lanes", "threads", "instructions", "instruction_slots"),
    *("texture_accesses", "bytes_read", "bytes_written", "context_rolls"),
)
HISTOGRAMS: dict[str, Iterable[object]] = {
    "primitive_fates": [fate.name.lower() for fate in PrimitiveFate],
    "quads": range(1, 5),
    "instructions_by_class": Kind,
    "accesses_by_filter": Filtering,
    "accesses_by_bits": BIT_DEPTHS,
    "mips": range(MIPS),
}


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def lane_use(counts: Counts) -> float | None:
    """Of the lanes that began each wave, the share that its instructions were run for."""
    return ratio(counts["instructions"], counts["instruction_slots"])


def quad_efficiency(counts: Counts) -> float | None:
    return ratio(counts["pixels_shaded"], counts["pixels_shaded"] + counts["helper_lanes"])


def histogram(counts: Counts, name: str) -> dict[str, int]:
    """Of the mips, only those that were sampled."""
    entries = {str(key): counts[f"{name}.{key}"] for key in HISTOGRAMS[name]}
    return {key: number for key, number in entries.items() if number or name != "mips"}


def as_json(counts: Counts) -> dict[str, Any]:
    found: dict[str, Any] = {name: counts[name] for name in TOTALS}
    found |= {name: histogram(counts, name) for name in HISTOGRAMS}
    use = lane_use(counts)
    return found | {
        "lane_use": use,
        "divergence": None if use is None else 1 - use,
        "quad_efficiency": quad_efficiency(counts),
    }


class Addresses(NamedTuple):
    """What the traced waves of a batch touched: an element for each lane's footprint, in order."""

    call: Integers
    site: Integers
    resource: Integers
    mip_and_layer: Integers
    x: Integers
    y: Integers
    bits_log2: Integers  # Of a texel.
    linear: NDArray[np.bool_]  # It is in a buffer, which is never tiled.


@dataclass(eq=False)
class ShaderWork:
    """What one shader did in one call."""

    stage: Stage
    shader: CountedShader
    active: Integers  # For each run, the lanes that ran it...
    slots: Integers  # ...and those that were in the waves that did.
    footprints: Integers  # By site and bit depth.
    groups: int = 1  # A wave never spans two groups, or two draws.
    group_size: int = 0  # 0 where all its lanes are packed together.

    @property
    def listing(self) -> Listing:
        return self.shader.listing

    @property
    def lanes(self) -> int:
        return int(self.active[0])


class Target(NamedTuple):
    """A resource that fixed-function hardware reads or writes."""

    resource: int
    texel_bytes: int
    read: int
    written: int
    is_depth: bool = False


@dataclass(eq=False)
class Work:
    """One draw, dispatch, clear or copy. An indirect event has any number."""

    event: int
    counts: Counts
    shaders: list[ShaderWork] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    call: int = 0  # Its number in its batch's addresses.
    vertex_bytes: int = 0  # Of indices and attributes.
    attributes: int = 0  # The vectors that a vertex passes to the pixel shader.
    is_clear: bool = False

    @property
    def is_draw(self) -> bool:
        return bool(self.shaders) and self.shaders[0].stage in DRAW_STAGES


class Batch(NamedTuple):
    works: list[Work]
    addresses: Addresses | None = None


def shaders_run(batches: Iterable[Batch]) -> Iterator[CountedShader]:
    works = (work for batch in batches for work in batch.works)
    return (each.shader for work in works for each in work.shaders if each.lanes)


def total(parts: Iterable[Counts]) -> Counts:
    summed: Counts = Counter()
    for part in parts:
        summed.update(part)
    return summed
