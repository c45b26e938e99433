"""How a run of vertices forms primitives."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.capture.pipelines import Topology
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Value
from hlsl.ir.records import Record, record_type
from hlsl.ir.types import U32


class Pattern(NamedTuple):
    """Primitive p has its corners at `p * step + even` if p is even, and else at `p * step + odd`.
    Points and lines repeat their last corner."""

    corners: int
    step: int
    span: int  # The vertices that one primitive takes, with adjacency.
    even: tuple[int, int, int]
    odd: tuple[int, int, int]

    def primitives(self, vertices: int) -> int:
        return max(0, (vertices - self.span) // self.step + 1)


PATTERNS = {
    Topology.POINT_LIST: Pattern(1, 1, 1, (0, 0, 0), (0, 0, 0)),
    Topology.LINE_LIST: Pattern(2, 2, 2, (0, 1, 1), (0, 1, 1)),
    Topology.LINE_STRIP: Pattern(2, 1, 2, (0, 1, 1), (0, 1, 1)),
    Topology.TRIANGLE_LIST: Pattern(3, 3, 3, (0, 1, 2), (0, 1, 2)),
    Topology.TRIANGLE_STRIP: Pattern(3, 1, 3, (0, 1, 2), (0, 2, 1)),
    Topology.TRIANGLE_FAN: Pattern(3, 1, 3, (1, 2, 0), (1, 2, 0)),  # Only once it is a list.
    Topology.LINE_LIST_ADJACENCY: Pattern(2, 4, 4, (1, 2, 2), (1, 2, 2)),
    Topology.LINE_STRIP_ADJACENCY: Pattern(2, 1, 4, (1, 2, 2), (1, 2, 2)),
    Topology.TRIANGLE_LIST_ADJACENCY: Pattern(3, 6, 6, (0, 2, 4), (0, 2, 4)),
    Topology.TRIANGLE_STRIP_ADJACENCY: Pattern(3, 2, 6, (0, 2, 4), (0, 4, 2)),
}
STRIPS = frozenset(topology for topology, each in PATTERNS.items() if each.step < each.span)

_PATTERN = record_type(corners=U32, step=U32, span=U32, even=(U32, 3), odd=(U32, 3))
PATTERN_TABLE = np.zeros(max(PATTERNS) + 1, _PATTERN)
PATTERN_TABLE[list(PATTERNS)] = list(map(tuple, PATTERNS.values()))


def pattern_record(b: Builder, topology: Value) -> Record:
    return Record(_PATTERN, b.table(PATTERN_TABLE.tobytes()), topology)


def as_list(
    topology: Topology, indices: NDArray[np.uint32], cut: int | None
) -> tuple[Topology, NDArray[np.uint32]]:
    """A fan, or a strip that restarts at each `cut`, as a list. Where their primitives lie depends
    on the indices before them, so they cannot be cut into jobs as they stand."""
    pattern, positions = PATTERNS[topology], np.arange(len(indices))
    last_cut = np.maximum.accumulate(np.where(indices == cut, positions, -1))
    since_cut = positions - last_cut - pattern.span  # For a primitive that ends here.
    ends = positions[(since_cut >= 0) & (since_cut % pattern.step == 0)]
    odd = since_cut[ends] // pattern.step % 2 == 1
    corners = (ends - pattern.span + 1)[:, None] + np.where(odd[:, None], pattern.odd, pattern.even)
    if topology is Topology.TRIANGLE_FAN:
        corners[:, 2] = last_cut[ends] + 1
    kind = Topology.TRIANGLE_LIST if pattern.corners == 3 else Topology.LINE_LIST
    return kind, indices[corners[:, : pattern.corners].reshape(-1)]
