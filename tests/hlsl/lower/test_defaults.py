import numpy as np
import pytest

from hlsl.lower.defaults import initial_values
from tests.hlsl.lower.running import compiled


def floats(declarations):
    shader = compiled(f"{declarations} float4 main() : SV_Target {{ return (float)z; }}")
    return {v.offset: np.frombuffer(v.data, np.float32).item() for v in initial_values(shader)}


@pytest.mark.parametrize(
    ("declarations", "expected"),
    [
        ("float a; const float z = 2;", {4: 2}),
        ("const float half_turn = 180; const float z = 2 * half_turn;", {0: 180, 4: 360}),
        ("static const float2 up = normalize(float2(0, 4)); float2 z = up;", {0: 0, 4: 1}),
        ("float twice(float x) { return 2 * x; } float z = twice(4);", {0: 8}),
        ("cbuffer C { float z[] = {1, 2}; }", {0: 1, 16: 2}),
        ("float2x2 z = {1, 2, 3, 4};", {0: 1, 16: 2, 4: 3, 20: 4}),
        ("float supplied; float z = supplied + 1;", {}),
        ("float missing(); float z = missing();", {}),
        ("cbuffer Unused { float a = 1; } float z;", {}),
    ],
)
def test_initial_values_are_laid_out_as_their_buffers_are(declarations, expected):
    assert floats(declarations) == expected


def test_the_compiled_shader_still_reads_the_buffer_and_says_so():
    shader = compiled("const bool k = true; float4 main() : SV_Target { return k; }")
    assert initial_values(shader) == (("$Globals", 0, b"\1\0\0\0"),)
    assert [binding.name for binding in shader.reflection.bindings] == ["$Globals"]
    [warning] = shader.warnings
    assert warning.message == "the initial value of 'k' is ignored unless it is declared static"
