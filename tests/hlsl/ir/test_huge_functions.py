import numpy as np
import pytest

from hlsl.ir.llvm import memory, target
from hlsl.ir.native import library
from hlsl.ir.types import F32
from hlsl.processes import Pool
from tests.hlsl.ir.kernels import MACHINES, kernel, run_everywhere


def test_what_is_done_for_huge_functions_changes_no_result(monkeypatch):
    """Loads out of line, level 0, and another process."""
    monkeypatch.setattr(memory, "_LARGE_FUNCTION", 0)

    def scaled_by(factor):
        def body(b):
            source, out = b.buffer(1), b.buffer(2)
            b.store(out, b.lane() * 4, b.load(F32, source, b.lane() * 8) * factor)

        return run_everywhere(body, np.arange(1, 6, dtype="f4"), np.ones(5, "f4"))[1].tolist()

    with monkeypatch.context() as patch:
        patch.setattr(target, "HUGE_TEXT", 0)
        assert scaled_by(2.0) == [2, 6, 10, 0, 0]
    pool = Pool()
    monkeypatch.setattr(library, "pool", lambda: pool)
    monkeypatch.setattr(library, "_LONG_TEXT", 0)
    monkeypatch.setattr(target.Target, "compile", None)
    assert scaled_by(4.0) == [4, 12, 20, 0, 0]
    pool.close()


@pytest.mark.parametrize("machine", ["jit", "baseline"])
def test_a_frames_size_counts_what_is_spilled(machine):
    def body(b):
        rows = [b.load_row(F32, b.buffer(1), 0, 64 * row) for row in range(200)]
        for number, row in enumerate(rows):
            b.store_row(b.buffer(1), 64, row, 64 * number)

    assert 64 * 160 < MACHINES[machine]().frame_size(kernel(body)) < 64 * 1000
