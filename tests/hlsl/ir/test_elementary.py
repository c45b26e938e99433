import math

import numpy as np
import pytest

from hlsl.ir import elementary
from hlsl.ir.builder import Builder
from hlsl.ir.evaluate import evaluator
from hlsl.ir.ops import Op
from hlsl.ir.types import F32, Signature, varying

INF, NAN = math.inf, math.nan


def evaluate(function, *arguments):
    """Runs straight-line IR over arrays of any length."""
    b = Builder("f", Signature(varying(*[F32] * len(arguments))))
    result = function(*b.parameters)
    known = {p: np.asarray(a, np.float32) for p, a in zip(b.parameters, arguments, strict=True)}
    with np.errstate(all="ignore"):
        for node in b.root.nodes:
            operands = [x.detail if x.op is Op.CONSTANT else known[x] for x in node.operands]
            known[node] = evaluator(node.op, node.operands[0].type, node.type)(*operands)
    return known[result]


@pytest.mark.parametrize(
    ("name", "reference", "low", "high", "ulps"),
    [
        ("exp2", np.exp2, -126, 127.99, 2),
        ("exp2", np.exp2, -1, 1, 2),
        ("log2", np.log2, 0.01, 4, 4),
        ("log2", np.log2, 1, 1e38, 1),
        ("exp", np.exp, -4, 4, 6),
        ("log", np.log, 0.01, 100, 4),
        ("sin", np.sin, -7, 7, 3),
        ("cos", np.cos, -7, 7, 3),
        ("sin", np.sin, -1e4, 1e4, 3),
        ("tan", np.tan, -7, 7, 4),
        ("asin", np.arcsin, -1, 1, 3),
        ("acos", np.arccos, -1, 1, 3),
        ("atan", np.arctan, -20, 20, 3),
        ("sinh", np.sinh, -3, 3, 5),
        ("cosh", np.cosh, -3, 3, 5),
        ("tanh", np.tanh, -6, 6, 3),
    ],
)
def test_accuracy(name, reference, low, high, ulps):
    x = np.random.default_rng(1).uniform(low, high, 100_000).astype(np.float32)
    exact = reference(x.astype(np.float64))
    error = abs(evaluate(getattr(elementary, name), x) - exact)
    assert (error / np.spacing(abs(exact).astype(np.float32))).max() <= ulps


@pytest.mark.parametrize(
    ("name", "pairs"),
    [
        ("exp2", [(0, 1), (10, 1024), (-126, 2.0**-126), (-127, 0), (128, INF), (-INF, 0)]),
        ("log2", [(1, 0), (8, 3), (0.25, -2), (0, -INF), (-0.0, -INF), (-1, NAN), (INF, INF)]),
        ("sin", [(0, 0), (1e-20, 1e-20), (math.pi / 2, 1), (-math.pi / 2, -1), (INF, NAN)]),
        ("cos", [(0, 1), (math.pi, -1), (INF, NAN)]),
        ("asin", [(0, 0), (1, math.pi / 2), (1.001, NAN)]),
        ("acos", [(1, 0), (0, math.pi / 2), (-1, math.pi), (-2, NAN)]),
        ("atan", [(0, 0), (INF, math.pi / 2), (-INF, -math.pi / 2)]),
        ("sinh", [(0, 0), (-INF, -INF)]),
        ("cosh", [(0, 1), (-INF, INF)]),
        ("tanh", [(0, 0), (100, 1), (-INF, -1)]),
    ],
)
def test_exact_points(name, pairs):
    x, expected = zip(*pairs, (NAN, NAN), strict=True)
    np.testing.assert_array_equal(evaluate(getattr(elementary, name), x), np.float32(expected))


def test_sine_never_exceeds_one():
    near_peak = np.float32(math.pi / 2).view(np.int32) + np.arange(-50_000, 50_000, dtype=np.int32)
    assert evaluate(elementary.sin, near_peak.view(np.float32)).max() == 1


def test_power_follows_the_gpu_at_its_edges():
    result = evaluate(elementary.power, [2, 0, 5, 1, 0, -2], [10, 3, 0, 99, 0, 3])
    np.testing.assert_array_equal(result, [1024, 0, 1, 1, NAN, NAN])


def test_atan2_finds_the_quadrant():
    y, x = np.float32([1, 1, -1, -1, 0, 2, -2]), np.float32([2, -2, -2, 2, -1, 0, 0])
    np.testing.assert_allclose(evaluate(elementary.atan2, y, x), np.arctan2(y, x), rtol=2e-7)
