import math

import pytest

from tests.hlsl.check.shaders import expression, value

VARIABLES = """
static bool b; static int i; static uint u; static half h; static float f; static double d;
static int64_t l; static min16float m; static int2 i2; static float3 f3; static float4 f4;
static float2x3 m23; static float3x4 m34; static float2x2 m22;
enum E { A, B };
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("b + b", "int"),
        ("i + u", "uint"),
        ("u + l", "uint64_t"),
        ("i * 0.5", "float"),
        ("h * 0.5", "half"),
        ("h * 0.5f", "float"),
        ("m + 1", "min16float"),
        ("f + d", "double"),
        ("u << l", "uint"),
        ("1 << u", "uint"),
        ("0x80000000 >> i", "int"),
        ("i2 + f4", "float2"),
        ("m23 * m34", "float2x3"),
        ("f3 < 1", "bool3"),
        ("!f3", "bool3"),
        ("-b", "int"),
        ("h * (b ? 1 : 0.5)", "half"),
        ("A | B", "int"),
        ("m34[1]", "float4"),
        ("m34._m00_m23", "float2"),
        ("f.xxx", "float3"),
        ("1.0f.xxxx.yz", "float2"),
        ("mul(m23, m34)", "float2x4"),
        ("mul(f3, m34)", "float4"),
        ("mul(m34, f4)", "float3"),
        ("mul(f3, f3)", "float"),
        ("transpose(m23)", "float3x2"),
        ("sqrt(i2)", "float2"),
        ("lerp(h, 1, 0.5)", "half"),
        ("max(u, 1)", "uint"),
        ("sign(f3)", "int3"),
        ("select(f3 > 0, 1, i)", "int3"),
        ("WaveActiveBallot(b)", "uint4"),
    ],
)
def test_type(text, expected):
    assert str(expression(text, VARIABLES).type) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - 4 / 3", 6),
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("1 | 2 ^ 3 & 4 << 1", 3),
        ("10 - 3 - 2", 5),
        ("0u - 1", 0xFFFFFFFF),
        ("(int)3000000000", 3000000000 - 2**32),
        ("(float)(3000000000 + 3000000000)", 6e9),
        ("1u << 33", 2),
        ("1ull << 33", 2**33),
        ("017 + 0x1F + 'a'", 15 + 31 + 97),
        ("(int)-2.9", -2),
        ("(uint)-1.0f", 0),
        ("(int)1e20f", 2**31 - 1),
        ("0.1f", 13421773 / 2**27),
        ("(double)0.1", 0.1),
        ("16777216.0f + 1.0f", 16777216),
        ("1.0f / 0", math.inf),
        ("1e39f", math.inf),
        ("1 < 2 ? 3 : 4", 3),
        ("true || 1 / 0", True),
        ("float3(int2(1, 2), true).zyx", (1, 2, 1)),
        ("(float2x2)float3x3(1, 2, 3, 4, 5, 6, 7, 8, 9)", (1, 2, 4, 5)),
        ("float2x2(1, 2, 3, 4)._21", 3),
        ("sizeof(float3x2)", 24),
        ("clamp(7, 1, 5) + abs(-2)", 7),
    ],
)
def test_constant(text, expected):
    assert value(text) == expected


def test_half_has_16_bits_only_when_asked():
    assert value("2049.0h") == 2049
    assert value("2049.0h", native_16bit=True) == 2048


def test_literals_of_202x_are_plain():
    assert value("(double)0.1", language=2029) == 13421773 / 2**27
    assert str(expression("3000000000", language=2029).type) == "int64_t"
    assert str(expression("0xB2D05E00", language=2029).type) == "uint"


def test_lists_ignore_nesting():
    declarations = """
    struct S { int a; float2 b; };
    static const S table[] = { 1.5, 2, 3, { float2(4, 5) }, 6 };"""
    assert value("table", declarations) == (1, 2, 3, 4, 5, 6)
    assert value("table[1].b.x", declarations) == 5


def test_bit_fields_share_words():
    declarations = """
    struct S { uint a : 4; int b : 4; uint : 8; uint c : 16; uint d : 1; };
    static const S s = { 0x13, -1, 5, 1 };"""
    assert value("s", declarations) == (0x000500F3, 1)


def test_enumerators_count_on():
    assert value("int3(A, C, (int)F::X)", "enum { A, B = 5, C }; enum class F { X = C + 1 };") == (
        0,
        6,
        7,
    )


def test_logic_evaluates_both_sides_before_2021():
    assert type(expression("b && f", VARIABLES)).__name__ == "Conditional"
    assert expression("b && f3", VARIABLES, language=2018).operator == "&"
    assert expression("b ? f : i", VARIABLES, language=2018).name == "select"


@pytest.mark.parametrize(
    ("parameters", "argument", "chosen"),
    [
        (("int", "uint", "float"), "u", "uint"),
        (("int", "float"), "1", "int"),
        (("half", "float", "double"), "1.0", "float"),
        (("half", "double"), "f", "double"),
        (("int", "double2"), "f", "double2"),
        (("float2", "half4"), "f4", "half4"),
        (("float3", "double"), "f", "float3"),
        (("uint", "min16int"), "i", "uint"),
        (("int", "E"), "A", "E"),
    ],
)
def test_overload(parameters, argument, chosen):
    overloads = "".join(f"void g({name} x) {{}}" for name in parameters)
    call = expression(f"g({argument})", VARIABLES + overloads)
    assert str(call.function.parameters[0].type) == chosen


def test_a_later_overload_is_not_seen():
    declarations = (
        "float g(float x) { return 0; } float h() { return g(1); } int g(int x) { return 1; }"
    )
    returned = expression("h()", declarations).function.body.statements[0].value
    assert str(returned.function.parameters[0].type) == "float"


def test_dxc_prefers_an_intrinsic_and_fxc_the_function():
    declarations = "float max(float a, float b) { return 0; }"
    assert expression("max(1.0f, 2.0f)", declarations).name == "max"
    assert expression("max(1.0f, 2.0f)", declarations, profile="ps_5_0").function.name == "max"


TEMPLATES = """
template <int N> struct Factorial { static const int value = N * Factorial<N - 1>::value; };
template <> struct Factorial<0> { static const int value = 1; };
template <typename A, typename B> struct Same { static const bool value = false; };
template <typename A> struct Same<A, A> { static const bool value = true; };
template <bool B, typename T = void> struct EnableIf {};
template <typename T> struct EnableIf<true, T> { typedef T type; };
template <typename T> typename EnableIf<Same<T, int>::value, int2>::type pick(T x) { return 0; }
template <typename T> typename EnableIf<!Same<T, int>::value, int3>::type pick(T x) { return 0; }
template <typename T, int N> matrix<T, N, N> outer(vector<T, N> v) { return 0; }
template <typename T> using Three = vector<T, 3>;
template <typename T> struct Box { T item; T get(); template <typename U> U as() { return item; } };
template <typename T> T Box<T>::get() { return item; }
template <typename T> T open(Box<T> box) { return box.get(); }
static Box<Three<uint>> box;
"""


def test_templates():
    assert value("Factorial<5>::value", TEMPLATES) == 120
    assert value("bool2(Same<int, int>::value, Same<int, uint>::value)", TEMPLATES) == (True, False)
    for text, expected in [
        ("pick(1)", "int2"),
        ("pick(1.0)", "int3"),
        ("outer(uint2(1, 2))", "uint2x2"),
        ("open(box)", "uint3"),
        ("box.as<half3>()", "half3"),
    ]:
        assert str(expression(text, TEMPLATES).type) == expected
