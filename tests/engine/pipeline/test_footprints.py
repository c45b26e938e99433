import numpy as np

from engine.capture.commands import Rect
from engine.pipeline.footprints import Footprints
from engine.pipeline.layouts import NO_PIXEL
from engine.pipeline.rects import NOWHERE, area


def test_only_clusters_that_are_known_to_lie_elsewhere_are_left_out():
    footprints, numbers = Footprints(), np.arange(6)
    assert footprints.split(numbers, Rect(0, 0, 8, 8))[0].tolist() == [0, 1, 2, 3, 4, 5]
    bounds = np.int16([[(0, 0), (7, 7)], [(8, 0), (9, 3)], [(15, 7), (20, 30)]])
    footprints.note(np.array([0, 1, 3]), np.concatenate([bounds, bounds], axis=1))

    kept, others = footprints.split(numbers, Rect(8, 0, 16, 8))
    assert (kept.tolist(), others) == ([1, 2, 3, 4, 5], Rect(0, 0, 8, 8))
    kept, others = footprints.split(numbers, NOWHERE)
    assert (kept.tolist(), others) == ([2, 4, 5], Rect(0, 0, 21, 31))
    assert not area(footprints.split(numbers, Rect(0, 0, 64, 64))[1])


def test_a_culled_cluster_is_kept_only_for_its_reach():
    footprints, numbers, region = Footprints(), np.arange(2), Rect(0, 0, 8, 8)
    nowhere = [(NO_PIXEL, NO_PIXEL), (0, 0)]
    footprints.note(numbers, np.int16([[*nowhere, (2, 2), (5, 5)], [*nowhere, (8, 2), (9, 5)]]))
    assert footprints.reaching().split(numbers, region)[0].tolist() == [0]
    assert footprints.split(numbers, region)[0].tolist() == []


def test_a_cluster_between_spaced_pixels_is_left_out_and_an_unknown_one_is_not():
    footprints = Footprints()
    bounds = np.int16([[(1, 0), (7, 9)], [(1, 1), (8, 8)], [(0, 9), (20, 15)], [(16, 0), (16, 0)]])
    footprints.note(np.array([0, 1, 3, 4]), np.concatenate([bounds, bounds], axis=1))
    everything = np.arange(5), Rect(0, 0, 64, 64)
    assert footprints.spaced(8).split(*everything)[0].tolist() == [1, 2, 4]
    assert len(footprints.split(*everything)[0]) == 5
