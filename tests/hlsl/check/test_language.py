"""Forms that are easy to misread, each judged by the type that its last expression gets."""

import pytest

from tests.hlsl.check.shaders import pixel_shader, program

FXC = {"profile": "ps_5_0", "language": 2018}


def last_type(declarations, body, **options):
    statements = program(pixel_shader(declarations, body), **options).entry.body.statements
    return str(statements[-2].expression.type)


@pytest.mark.parametrize(
    ("declarations", "body", "expected"),
    [
        ("ByteAddressBuffer b;", "float2 p = b.Load<float2>(0); p.x < 3;", "bool"),
        ("ByteAddressBuffer b;", "b.Load<vector<int, 2>>(0) >> 1;", "int2"),
        ("struct Color { int r; };", "float2 Color = 1; (Color) - 1;", "float2"),
        ("typedef int2 Pair;", "(Pair) - 1;", "int2"),
        ("struct Light { uint n; }; cbuffer Light { Light Light; }", "Light.n;", "uint"),
        ("", "int sample = 1, point = 2, line = 3, vector = 4; vector < line * point;", "bool"),
        ("", "unsigned int a = 1; unsigned b = 2; float const c = 1; (unsigned int)c;", "uint"),
        ("", "struct L { int v; int2 both() { return v; } }; L l = {1}; l.both();", "int2"),
        ("", "float a; (a = 1) += 2;", "float"),
        ("", "float a[3]; (float[2])a = (float[2])0;", "float[2]"),
        ("float2 pair()[2] { return (float2[2])0; }", "pair()[1];", "float2"),
        ("int3 f(int a = 1); int3 f(int a) { return a; }", "f();", "int3"),
        ("namespace a { struct S {}; int2 f(S s) { return 0; } }", "a::S s; f(s);", "int2"),
        ("namespace a::b { static half k; } namespace c = a::b;", "::c::k;", "half"),
        ("namespace a { static half k; } using namespace a;", "k;", "half"),
        (
            "struct B { int2 f() { return 0; } }; struct D : B { void f() {} };",
            "D d; d.B::f();",
            "int2",
        ),
        ("struct S { int3 operator[](int i) { return i; } };", "S s; s[0];", "int3"),
        ("struct S { static uint n; }; uint S::n = 1;", "S::n;", "uint"),
        ("Texture2D<uint2> t;", "t.mips[1][uint2(0, 0)];", "uint2"),
        ("Texture2D<half> t; SamplerState s;", "t.GatherRed(s, 0);", "half4"),
        ("struct S { int2 v; };", "ConstantBuffer<S> c = ResourceDescriptorHeap[0]; c.v;", "int2"),
        (
            'float x <string ui = "a";>; sampler s { Filter = A; }; technique T { pass {} }',
            "x;",
            "float",
        ),
        (
            "void gs(triangle float4 v[3], inout LineStream<float4> s) { s.Append(v[0]); }",
            "1;",
            "int",
        ),
        ("void rays() { RayQuery<RAY_FLAG_NONE> q; }", "if (false) rays(); 1;", "int"),
    ],
)
def test_dxc(declarations, body, expected):
    assert last_type(declarations, body) == expected


@pytest.mark.parametrize(
    ("declarations", "body", "expected"),
    [
        ("", "for (uint i = 0; i < 2; i++) {} for (int i = 0; i < 2; i++) {} i;", "int"),
        ("", "float3 v = 1; v > 0 ? 1 : v;", "float3"),
        ("struct A { float2 v; }; struct B { int x, y; };", "A a = {1, 2}; B b; b = a;", "B"),
        ("", "float4 v; (float2)v = 1;", "float2"),
        ("Texture2D t;", "t[uint3(0, 0, 0)];", "float4"),
        ("sampler2D s;", "tex2Dlod(s, float4(0, 0, 0, 1));", "float4"),
    ],
)
def test_fxc(declarations, body, expected):
    assert last_type(declarations, body, **FXC) == expected
