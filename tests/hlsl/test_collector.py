import gc

import pytest

from hlsl.collector import RELAXED, collector_relaxed


@pytest.mark.parametrize(
    ("own", "meanwhile"), [((700, 9, 8), RELAXED), ((0, 9, 8), (0, 9, 8)), ((10**6, 9, 8),) * 2]
)
def test_a_program_keeps_its_own_thresholds(own, meanwhile):
    before = gc.get_threshold()
    gc.set_threshold(*own)
    try:
        with pytest.raises(KeyError), collector_relaxed():
            assert gc.get_threshold()[:2] == meanwhile[:2]
            raise KeyError
        assert gc.get_threshold()[:2] == own[:2]
    finally:
        gc.set_threshold(*before)
