"""Corners of the language. DXC 1.8 gave each verdict and value."""

import numpy as np
import pytest

from tests.hlsl.check.shaders import errors, pixel_shader, program
from tests.hlsl.lower.running import run_compute, values_of

SAMPLING = "Texture2D t; Texture3D volume; SamplerState s; SamplerComparisonState c;"
EVERY_PATH = "must return a value on every path"


@pytest.mark.parametrize(
    ("declarations", "body", "message"),
    [
        ("struct S { int a; };", "S s, t; true ? s : t;", "'?:' cannot choose a 'S'"),
        ("", "int a[2]; true ? a : a;", "'?:' cannot choose a 'int[2]'"),
        ("", "bool b; b++;", "updated only with &=, |= and ^="),
        ("", "bool2 b; b *= true;", "updated only with &=, |= and ^="),
        ("", "float2 v; float(v);", "but 2 are given"),
        ("struct S { const int a; };", "", "member cannot be 'const'"),
        ("struct S { int a; }; struct T : S { int b; };", "S s; (T)s;", "from 'S' to 'T'"),
        ("typedef const int C;", "C c = 1; c = 2;", "'c', which is const"),
        ("typedef const int C; void f(C c) { c = 2; }", "", "'c', which is const"),
        ("typedef static int T;", "", "a typedef cannot be 'static'"),
        ("typedef int T = 1;", "", "a typedef cannot have a value"),
        ("void f(int a = 1); void f(int a = 1) {}", "", "was already given"),
        ("void f(int2 a = {1, 2}) {}", "", "cannot be a list in braces"),
        ("void f(out int a = 1) { a = 1; }", "f();", "the output 'a' needs an argument"),
        ("void f(out int4 a) { a = 1; }", "int2 v; f(v);", "'int4' cannot fill 'int2'"),
        (SAMPLING, "t[1];", "is indexed by 'uint2'"),
        (SAMPLING, "t.Gather(s, 0, 1, 2, 3, 4);", "does not take"),
        (SAMPLING, "volume.SampleCmp(c, 0, 0);", "has no method 'SampleCmp'"),
        ("", "float g(float); g(1);", "'g' is declared but never defined"),
        ("struct S { uint a : 0; };", "", "cannot have 0 bits"),
        ("int f() {}", "", EVERY_PATH),
        ("int f(int n) { if (n && true) return 1; }", "", EVERY_PATH),
        ("int f(int n) { if (n) return 1; }", "f(1);", EVERY_PATH),
        ("int f(int n) { while (n) return 1; }", "", EVERY_PATH),
        ("int f(int n) { do { if (n) break; return 1; } while (false); }", "", EVERY_PATH),
        ("int f(int n) { switch (n) { case 1: return 1; } }", "", EVERY_PATH),
        ("int f() { switch (3) { case 2: return 1; } }", "", EVERY_PATH),
    ],
)
def test_rejected(declarations, body, message):
    (error,) = errors(pixel_shader(declarations, body))
    assert message in error.message


def test_a_vector_condition_has_the_shape_of_what_it_chooses():
    (error,) = errors(pixel_shader("", "bool2 b; float4 v; b ? v : v;"), language=2018)
    assert error.message == "the shapes of 'bool2' and 'float4' do not match"


@pytest.mark.parametrize(
    "declarations",
    [
        "int f(int n) { if (n) return 1; else return 2; }",
        "int f() { if (true) return 1; }",
        "int f(int n) { while (1) { if (n) return 1; } }",
        "int f(int n) { do { return 1; } while (n); }",
        "int f(int n) { for (;;) { switch (n) { case 1: return 2; default: break; } } }",
        "int f(int n) { switch (n) { case 1: default: return 2; } }",
        "int f() { switch (2) { case 1: break; case 2: return 1; } }",
        "enum E { A, B }; int f(E e) { switch (e) { case A: return 1; case B: return 2; } }",
        "int f(int n) { if (n || true) return 1; }",
        "int f(int n) { if (n && false) {} else return 1; }",
        "int f(int n) { while (n || 1) return 1; }",
        "void f(inout int a) {} void f(out int a) { a = 1; }",
    ],
)
def test_accepted(declarations):
    assert not program(pixel_shader(declarations)).warnings


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return double2(0xffffffff >> v(1), -8 >> v(1u));", [-1, 0x7FFFFFFC]),
        ("return double2(0xffffffff >> 1u, (1 << v(1u)) - 5);", [0x7FFFFFFF, 2**32 - 3]),
        ("return double2(firstbitlow(v(-2.25)), reversebits(v(true)));", [1, -(2**31)]),
        ("return double2(kind(1.0h), kind((half)1));", [1, 2]),
        ("int2 a[2] = {1, 2, 3, v(4)}; int b[4] = a; return double2(b[1], b[3]);", [2, 4]),
        ("float2 whole; modf(v(1.5), whole); return whole;", [1, 1]),
        ("int2 n = 0; while (int left = v(3) - n.x) n += int2(1, left); return n;", [3, 6]),
        ("int n = 0; for (int i = 0; int left = v(2) - i; i++) n += left; return n;", [3, 3]),
        ("return double2(pow(v(-2.0f), 0), mul((float1)2, v(float2(3, 4))));", [1, 6]),
        ("int i = v(1); return pair(i++, i++);", [2, 1]),
        ("n = 0; return pair(next(), next());", [2, 1]),
        ("n = 0; return double2(next(), mad(next(), 10, next()));", [1, 32]),
        ("switch (int n = v(4)) { case 4: return n; } return 0;", [4, 4]),
        ("int i = v(1); int2 a = 0; a[i--] += i; return a;", [0, 1]),
        ("int2 half = v(int2(3, 4)); return (half) - 1;", [2, 3]),
        ("bool2 b = v(bool2(1, 0)); return double2(dot(b, b) / 2, mul(b.x, b.x) / 2);", [0.5, 0.5]),
        ("const uint k = countbits((int64_t)-1); return double2(k, sizeof k);", [64, 4]),
        ("const float k = 1e10f % 3.3f; return double2(k, v(1e10f) % 3.3f);", [0, 0]),
        ("return double2(pow(-2, 3), pow(-2.0, -1));", [-8, -0.5]),
        ("return double2(fmod(7, 2.5), atan2(0, 0) + 0x1.8p1);", [2, 3]),
        ("static int a = a + 1; return a;", [1, 1]),
        ("struct S { uint : 0; uint a : 3; uint : 0; uint b : 3; }; return sizeof(S);", [8, 8]),
    ],
)
def test_value(body, expected):
    prelude = "int kind(float x) { return 1; } int kind(half x) { return 2; }"
    prelude += "static int n; int next() { return ++n; }"
    prelude += "int2 pair(int a, int b) { return int2(a, b); }"
    assert values_of(body, 2, prelude).tolist() == expected


def test_a_prototype_in_a_function_names_a_later_definition():
    prelude = "int early() { int late(int); return late(2); } int late(int n) { return 3 * n; }"
    assert values_of("int early(); return early();", 2, prelude).tolist() == [6, 6]


def test_an_intrinsic_is_preferred_unless_the_call_is_qualified():
    prelude = "namespace n { int abs(int x) { return 7; } int plain() { return abs(-1); } }"
    assert values_of("return int2(n::plain(), n::abs(-1));", 2, prelude).tolist() == [1, 7]


def test_a_global_that_is_never_named_is_still_initialised():
    prelude = "static int n; int next() { return ++n; } static int first = next(), last = next();"
    assert values_of("return int2(last, n);", 2, prelude).tolist() == [2, 2]


BY_ROWS, BY_COLUMNS = [1, 2, 3, 4], [1, 3, 2, 4]
ROWS_PRAGMA = "#pragma pack_matrix(row_major)"


@pytest.mark.parametrize(
    ("before", "body", "flags", "expected"),
    [
        ("", "raw.Store(0, float4(raw.Load<float2x2>(0)));", "", BY_ROWS),
        ("", "raw.Store(0, float4(raw.Load<column_major float2x2>(0)));", "", BY_ROWS),
        ("struct S { float2x2 m; };", "raw.Store(0, float4(raw.Load<S>(0).m));", "", BY_COLUMNS),
        ("", "raw.Store(0, float4(raw.Load<float2x2>(0)));", "-spirv", BY_COLUMNS),
        ("", "float2x2 m = V; raw.Store(0, m);", "", BY_COLUMNS),
        ("", "float2x2 m = V; raw.Store(0, m);", "-Zpr", BY_ROWS),
        ("", "column_major float2x2 m = V; raw.Store(0, m);", "-Zpr", BY_COLUMNS),
        ("", "row_major float2x2 m = V; raw.Store(0, m * 1);", "", BY_ROWS),
        ("", "row_major float2x2 m = V; raw.Store<float2x2>(0, m);", "", BY_COLUMNS),
        ("", "float2x2 m = V; raw.Store<row_major float2x2>(0, m);", "", BY_ROWS),
        ("struct S { row_major float2x2 m; };", "S s = {V}; raw.Store(0, s.m);", "", BY_ROWS),
        (ROWS_PRAGMA, "float2x2 m = V; raw.Store(0, m);", "", BY_ROWS),
    ],
)
def test_the_order_of_a_matrix_in_a_raw_buffer(before, body, flags, expected):
    source = f"""{before}
        #define V float4(1, 2, 3, 4)
        RWByteAddressBuffer raw;
        [numthreads(1, 1, 1)] void main() {{ {body} }}
        #pragma pack_matrix(column_major)
    """
    after = run_compute(source, flags=flags, raw=np.float32(BY_ROWS))
    assert after["raw"].tolist() == expected
