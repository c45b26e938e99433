"""Seeded random programs. `run_compute` itself requires the executors to agree bit for bit."""

import random
import re

import numpy as np
import pytest

from hlsl.diagnostics import CompileError
from hlsl.ir.flatten import flatten
from tests.hlsl.lower.programs import Writer
from tests.hlsl.lower.running import compiled, run_compute

_FUNCTIONS = {
    1: "abs sin cos tan asin acos atan exp log sqrt rsqrt frac round saturate rcp tanh normalize "
    "ddx_fine WaveActiveSum WaveActiveMax WavePrefixSum QuadReadAcrossX - (int4) (uint4) (half4) "
    "(double4) (int16_t4) (uint64_t4) (bool4) asuint f32tof16 sign",
    2: "min max pow atan2 fmod step ldexp reflect dot distance",
    3: "lerp clamp smoothstep mad faceforward",
}
_EDGES = np.float32([0, -0.0, 1, -1, 0.5, 1e-40, 3e38, -3e9, 65504, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("seed", range(24))
def test_control_flow_and_variables_match_a_reference(seed):
    source, reference = Writer(seed).program()
    result = run_compute(source, result=np.zeros(16, np.uint32))["result"]
    assert result.tolist() == [reference(thread) for thread in range(16)]


def float_expression(choose, depth):
    if not depth:
        return f"{choose.choice('ab')}.{''.join(choose.choices('xyzw', k=4))}"
    count = choose.choice((1, 1, 2, 2, 3))
    operands = [float_expression(choose, depth - 1) for _ in range(count)]
    if count == 2 and choose.random() < 0.6:
        return (
            f"(float4)({choose.choice([' + ', ' - ', ' * ', ' / ', ' % ', ' < ']).join(operands)})"
        )
    return f"(float4)({choose.choice(_FUNCTIONS[count].split())}({', '.join(operands)}))"


@pytest.mark.parametrize("seed", range(12))
def test_executors_agree_on_floats_at_every_edge(seed):
    choose, numbers = random.Random(seed), np.random.default_rng(seed)
    stores = (f"result[i * 4 + {n}] = {float_expression(choose, 2)};" for n in range(4))
    source = f"""
        StructuredBuffer<float4> source;
        RWStructuredBuffer<float4> result;
        [numthreads(32, 1, 1)] void main(uint i : SV_DispatchThreadID) {{
            float4 a = source[i], b = source[i + 32];
            {" ".join(stores)}
        }}
    """
    ordinary = numbers.normal(0, 3, 256).astype(np.float32)
    inputs = np.where(numbers.random(256) < 0.2, numbers.choice(_EDGES, 256), ordinary)
    unwritten = np.full(512, 12345, np.float32)
    result = run_compute(source, flags="-enable-16bit-types", source=inputs, result=unwritten)
    assert not (result["result"] == 12345).any()


def damaged(source, choose):
    """One token gives way to another of the same sort, so that the text often still parses."""
    tokens = re.findall(r"\w+|\s+|.", source)
    at = choose.choice([i for i, token in enumerate(tokens) if not token.isspace()])
    tokens[at] = choose.choice([t for t in tokens if t.isalnum() == tokens[at].isalnum()])
    return "".join(tokens)


def test_a_damaged_program_gives_a_diagnostic_or_valid_ir():
    choose, (source, _) = random.Random(1), Writer(5).program()
    refused = 0
    for _ in range(50):
        try:
            flatten(compiled(damaged(source, choose), "-T cs_6_6").function)
        except CompileError as error:
            assert error.diagnostics[0].span.file
            assert "internal" not in str(error)
            refused += 1
    assert 0 < refused < 50
