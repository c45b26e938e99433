from itertools import product

import numpy as np

from engine.pipeline.clusters import Clusters
from engine.pipeline.layouts import DRAW
from engine.pipeline.topology import PATTERNS


def test_lots_are_sized_by_the_most_vertices_that_a_cluster_can_shade():
    for topology, primitives, instances in product(PATTERNS, (1, 7, 100, 1000), (1, 3, 500)):
        draws, pattern = np.zeros(1, DRAW), PATTERNS[topology]
        draws[["topology", "primitives", "instances"]] = topology, primitives, instances
        clusters = Clusters(draws)
        made = clusters.records(next(clusters.of_draws(0, 1, at_once=1 << 20)))
        positions = (made["primitives"] - 1) * pattern.step + pattern.span
        assert clusters.most_vertices == (positions * made["instances"]).max()
