"""Cuts draws into clusters: parts of a large mesh, or several instances of a small one."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from engine.pipeline.layouts import CLUSTER, CLUSTER_PRIMITIVES, CLUSTER_VERTICES
from engine.pipeline.packing import Records
from engine.pipeline.producers.stream import Primitives
from engine.pipeline.topology import PATTERN_TABLE

_MOST_KEPT = 1 << 14


class Clusters:
    def __init__(self, draws: Records) -> None:
        pattern = PATTERN_TABLE[draws["topology"], 0]
        step, span = (np.maximum(pattern[name], 1).astype(int) for name in ("step", "span"))
        self._step = step
        self._primitives = primitives = draws["primitives"].astype(int)
        self._instances = draws["instances"].astype(int)
        self._part_size = np.minimum((CLUSTER_VERTICES - span) // step + 1, CLUSTER_PRIMITIVES)
        self._parts = -(-primitives // self._part_size)
        some = np.maximum(primitives, 1)
        fitting = np.minimum(
            CLUSTER_PRIMITIVES // some, CLUSTER_VERTICES // ((some - 1) * step + span)
        )
        self._group_size = np.maximum(fitting, 1)
        counts = self._parts * -(-self._instances // self._group_size)
        self._firsts = np.concatenate([[0], np.cumsum(counts)])
        positions = (np.minimum(some, self._part_size) - 1) * step + span
        # That any cluster shades, even if no index repeats.
        self.most_vertices = int(
            (positions * np.minimum(self._group_size, self._instances)).max(initial=1)
        )

    def of_draws(self, start: int, stop: int, at_once: int) -> Iterator[Records]:
        """The numbers of a range of draws' clusters, in order, in lots of a bounded size."""
        end = int(self._firsts[stop])
        for first in range(int(self._firsts[start]), end, at_once):
            yield np.arange(first, min(first + at_once, end))

    def records(self, numbers: Records) -> Records:
        """In a new array."""
        return self._made(numbers) if self._firsts[-1] > _MOST_KEPT else self._every.take(numbers)

    @cached_property
    def _every(self) -> Records:
        return self._made(np.arange(self._firsts[-1]))

    def _made(self, numbers: Records) -> Records:
        draw = np.searchsorted(self._firsts, numbers, side="right") - 1
        group, part = np.divmod(numbers - self._firsts[draw], self._parts[draw])
        group_size, part_size = self._group_size[draw], self._part_size[draw]
        clusters = np.empty(len(numbers), CLUSTER)
        clusters["draw"] = draw
        clusters["first_instance"] = group * group_size
        clusters["instances"] = np.minimum(group_size, self._instances[draw] - group * group_size)
        clusters["first_primitive"] = part * part_size
        clusters["first_position"] = part * part_size * self._step[draw]
        clusters["primitives"] = np.minimum(part_size, self._primitives[draw] - part * part_size)
        return clusters


def clusters_of(primitives: Primitives, first_draw: int) -> Records:
    """Of a list that a last producer made. None spans two instances."""
    count, corners = primitives.corners.shape
    instances, numbers = primitives.instances, primitives.numbers
    starts = (numbers % CLUSTER_PRIMITIVES == 0) | (np.arange(count) == 0)
    firsts = np.flatnonzero(starts)
    clusters = np.empty(len(firsts), CLUSTER)
    clusters["draw"], clusters["instances"] = primitives.draws[firsts] + first_draw, 1
    clusters["first_instance"], clusters["first_primitive"] = instances[firsts], numbers[firsts]
    clusters["primitives"] = np.diff(firsts, append=count)
    clusters["first_position"] = firsts * corners
    return clusters
