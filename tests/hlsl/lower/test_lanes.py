"""Operations that look at other lanes: waves, quads, derivatives and attribute evaluation."""

import numpy as np
import pytest

from tests.hlsl.lower.running import compiled, run_compute, run_pixels

ACTIVE = [1, 2, 4, 5, 7]  # Of eight threads.


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("WaveGetLaneCount()", [32] * 5),
        ("WaveGetLaneIndex()", ACTIVE),
        ("WaveIsFirstLane()", [1, 0, 0, 0, 0]),
        ("WaveReadLaneFirst(i * 10)", [10] * 5),
        ("WaveReadLaneAt(i * 10, i < 4 ? 7 : 2)", [70, 70, 20, 20, 20]),
        ("WaveActiveSum(i)", [19] * 5),
        ("WaveActiveSum(i * 0.5f)", [9.5] * 5),
        ("WaveActiveSum(2.0f)", [10] * 5),
        ("WaveActiveProduct((double)i)", [280] * 5),
        ("WaveActiveMin(-(int)i) + WaveActiveMax(-1.0f * i)", [-8] * 5),
        ("WaveActiveBitAnd(i | 8) + WaveActiveBitOr(i) + WaveActiveBitXor(i)", [20] * 5),
        ("WaveActiveAllTrue(i % 3) + 2 * WaveActiveAnyTrue(i == 3)", [1] * 5),
        ("WaveActiveAllEqual(i % 3 != 0) + 2 * WaveActiveAllEqual(i)", [1] * 5),
        ("WaveActiveBallot(i > 1).x", [0b10110100] * 5),
        ("WaveActiveCountBits(i & 1)", [3] * 5),
        ("WavePrefixSum(i)", [0, 1, 3, 7, 12]),
        ("WavePrefixProduct(i * 1.0f)", [1, 1, 2, 8, 40]),
        ("WavePrefixCountBits(i & 1)", [0, 1, 1, 1, 2]),
        ("WaveMatch(i & 1).x", [0b10100010, 0b10100, 0b10100, 0b10100010, 0b10100010]),
        ("WaveMultiPrefixSum(i, WaveMatch(i & 1))", [0, 0, 2, 1, 6]),
        ("WaveMultiPrefixCountBits(true, WaveMatch(i & 1))", [0, 0, 1, 1, 2]),
        ("QuadReadAcrossX(i) + 10 * QuadReadAcrossY(i)", [30, 3, 65, 74, 56]),
        ("QuadReadAcrossDiagonal(i) + 10 * QuadReadLaneAt(i, 1)", [12, 11, 57, 56, 54]),
        ("QuadReadLaneAt(i, i / 2)", [0, 1, 6, 6, 7]),
        ("QuadAny(i == 2) + 2 * QuadAll(i > 3)", [1, 1, 2, 2, 2]),
    ],
)
def test_in_divergent_code(expression, expected):
    source = f"""
        RWStructuredBuffer<float> result;
        [numthreads(8, 1, 1)] void main(uint i : SV_GroupIndex) {{
            if (i % 3) result[i] = {expression};
        }}
    """
    result = run_compute(source, flags="-T cs_6_7", result=np.zeros(8, np.float32))["result"]
    assert result[ACTIVE].tolist() == expected


def test_wave_size_attribute():
    source = """
        RWStructuredBuffer<uint4> result;
        [WaveSize(64)] [numthreads(100, 1, 1)] void main(uint i : SV_GroupIndex) {
            result[i / 64] = uint4(WaveActiveBallot(true).xyz, WaveActiveCountBits(true));
        }
    """
    result = run_compute(source, result=np.zeros((2, 4), np.uint32))["result"]
    assert result.tolist() == [[2**32 - 1, 2**32 - 1, 0, 64], [2**32 - 1, 15, 0, 36]]


def test_lanes_are_sixteen_unless_the_shader_can_tell():
    shader = "float4 main() : SV_Target {{ return {}; }}"
    assert compiled(shader.format("1")).reflection.lanes == 16
    assert compiled(shader.format("WaveGetLaneIndex()")).reflection.lanes == 32


def test_helpers_stay_out_of_wave_operations_and_their_loops_still_end():
    source = """
        float4 main(float4 p : SV_Position) : SV_Target {
            uint turns = 0;
            while (WaveReadLaneFirst(p.x) != p.x) turns++;
            return float4(WaveActiveCountBits(true), IsHelperLane(), turns, 0);
        }
    """
    outputs, _, _ = run_pixels(source, live=np.isin(np.arange(32), [1, 4]))
    assert outputs[[1, 4], :3].tolist() == [[2, 0, 0], [2, 0, 1]]
    assert outputs[0, 1] == 1


def test_coarse_and_fine_derivatives():
    source = """
        float4 main(float4 p : SV_Position) : SV_Target {
            float f = p.x * p.y;
            return float4(ddx(f), ddx_fine(f), ddy_fine(f), fwidth(-f));
        }
    """
    assert run_pixels(source)[0][[0, 3]].tolist() == [[0.5, 0.5, 0.5, 1], [0.5, 1.5, 1.5, 1]]


def test_evaluating_an_attribute_elsewhere_is_perspective_correct():
    def inverse_w(x, y):
        return 1 + x / 4

    def attribute(x, y):
        return [(x + 2 * y) / inverse_w(x, y)]

    source = """
        float4 main(float a : A, noperspective float b : B) : SV_Target {
            return float4(EvaluateAttributeSnapped(a, int2(4, -8)), EvaluateAttributeAtSample(a, 1),
                          EvaluateAttributeSnapped(b, int2(20, 0)), GetRenderTargetSampleCount());
        }
    """
    inputs = {
        "SV_POSITION0": lambda x, y: (x, y, 0, 1 / inverse_w(x, y)),
        "A0": attribute,
        "B0": lambda x, y: [x],
        "SV_SAMPLECOUNT0": lambda x, y: [4],
    }
    expected = [*attribute(0.75, 0), *attribute(0.875, 0.375), 0.75, 4]
    assert run_pixels(source, inputs=inputs)[0][0] == pytest.approx(expected, rel=1e-6)
