import pytest

from hlsl.diagnostics import CompileError
from tests.hlsl.lower.running import compiled, values_of

PRELUDE = """
static int calls = 0;
static const float table[6] = {10, 11, 12, 13, 14, 15};
struct Mixed { float f; bool b; int64_t wide; uint list[5]; };
struct Flags { uint low : 4; int signed_ : 4; uint rest : 24; };
struct Counter {
    int n;
    int next() { return n++; }
    int peek() { return n; }
};
int count() { return ++calls; }
int first_above(int limit) {
    for (int i = 0; ; i++) { if (i * i > limit) return i; }
    return -1;
}
void swap(inout int a, inout int b) { int t = a; a = b; b = t; }
void set_both(out int a, out int b) { a = 1; b = 2; a += 10; }
void bump(inout int x) { x += 1; calls += 100; }
void halve(inout float x) { x /= 2; }
int pick(int list[6], int i) { return list[i]; }
int pick_after_clearing(int list[6], inout int other[6], int i) { other[i] = 0; return list[i]; }
int first(int x) { static const int seen = x; return seen; }
int seven() { static int own = 7; return own; }
int tick() { static int ticks = 5; return ticks++; }
static int first_tick = tick();
"""

CASES = {
    "short circuit": ("bool b = v(false) && count(); b = v(true) || count(); return calls;", 0),
    "one side of ?:": ("int x = v(true) ? count() : count() + 10; return int2(x, calls);", 1, 1),
    "comma": ("return (count(), count());", 2),
    "increments": ("int x = v(1); int a = x++; int b = ++x; return int3(a, b, x);", 1, 3, 3),
    "compound reads last": ("calls += count(); return calls;", 2),
    "index once": ("int a[2] = {0, 0}; a[count()] += 5; return int2(a[1], calls);", 5, 1),
    "return from a loop": ("return first_above(v(10));", 4),
    "continue runs the step": (
        "int s = 0; for (int i = 0; i < v(5); i++) { if (i & 1) continue; s += i; } return s;",
        6,
    ),
    "continue in do": (
        "int i = 0, s = 0; do { if (++i == v(2)) continue; s += i; } while (i < 2); return s;",
        1,
    ),
    "continue through a switch": (
        "int s = 0; for (int i = 0; i < 3; i++) {"
        " switch (v(i)) { case 0: continue; case 1: s += 10; break; } s++; } return s;",
        12,
    ),
    "default in the middle": (
        "int s = 0; switch (v(9)) { case 1: s += 1; default: s += 2; case 2: s += 4; } return s;",
        6,
    ),
    "declared in an earlier case": (
        "switch (v(1)) { case 0: int x; x = 3; case 1: x = 4; return x; } return 0;",
        4,
    ),
    "inout": ("int a = v(1), b = 2; swap(a, b); return int2(a, b);", 2, 1),
    "inout of components": ("int2 p = v(int2(1, 2)); swap(p.x, p.y); return p;", 2, 1),
    "outputs are copies": ("int a; set_both(a, a); return a == 2 || a == 11;", 1),
    "inout of a static is a copy": ("bump(calls); return calls;", 1),
    "inout converts": ("int x = v(5); halve(x); return x;", 2),
    "array argument": ("int a[6] = {1, 2, 3, 4, 5, v(6)}; return pick(a, v(5));", 6),
    "array argument is a copy": (
        "int a[6] = {1, 2, 3, 4, 5, 6}; int x = pick_after_clearing(a, a, v(2));"
        " return int2(x, a[2]);",
        *(3, 0),
    ),
    "methods change this": ("Counter c = {v(7)}; c.next(); return int2(c.next(), c.peek());", 8, 9),
    "method of an element": (
        "Counter c[8] = (Counter[8])0; c[v(3)].next(); return int2(c[3].n, c[2].n);",
        *(1, 0),
    ),
    "static local": ("int a = tick(); return tick() - a;", 1),
    "static local behind a global": ("return first_tick;", 5),
    "static local behind another": ("static int n = seven(); return n;", 7),
    "static local from a parameter": ("return int2(first(v(3)), first(9));", 3, 3),
    "table": ("return float3(table[v(4)], table[v(6)], table[v(-1)]);", 14, 0, 0),
    "vector index": ("float3 p = 1; p[v(1)] = 5; p[v(3)] = 9; return p;", 1, 5, 1),
    "swizzle index": ("float3 p = float3(1, 2, 3); return p.zxy[v(1)];", 1),
    "matrix index": (
        "float2x2 m = 0; m[v(1)][v(0)] = 3; m._m01_m11 = 4; return float4(m[0], m[1]);",
        *(0, 4, 3, 4),
    ),
    "mixed struct": (
        "Mixed m[5] = (Mixed[5])0; m[v(2)].wide = 1ll << 40; m[2].b = true; m[2].list[v(4)] = 7;"
        " return double4(m[2].wide, m[v(2)].b, m[2].list[4], m[3].f);",
        *(2**40, 1, 7, 0),
    ),
    "an index stays in its member": (
        "Mixed m[2] = (Mixed[2])0; m[0].list[v(8)] = 7; m[1].list[0] += 1;"
        " return uint2(m[1].list[0], m[0].list[v(8)]);",
        *(1, 0),
    ),
    "bit fields": (
        "Flags f = (Flags)0; f.low = v(31); f.signed_ = v(13); f.rest = 1;"
        " return int4(f.low, f.signed_, f.rest, ++f.low);",
        *(15, -3, 1, 0),
    ),
    "a loop's variable starts afresh": (
        "int s = 0; for (int i = 0; i < 3; i++) { int a[8]; a[v(i)] += 1; s += a[0]; } return s;",
        1,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_statements(name):
    body, *expected = CASES[name]
    assert values_of(f"calls = 0; {body}", len(expected), PRELUDE).tolist() == expected


def test_older_rules_evaluate_both_sides():
    source = "static int n; int f() { return ++n; } "
    source += "float4 main(float4 p : SV_Position) : SV_Target { p.x > 0 ? f() : f(); return n; }"
    [_, first, *_] = compiled(source, "-T ps_6_0 -HV 2018").function.results
    assert first.constant == 2


def doubling(levels):
    calls = (f"float f{n + 1}(float x) {{ return f{n}(f{n}(x)); }}" for n in range(levels))
    return "float f0(float x) { return x * x; }\n" + "\n".join(calls)


@pytest.mark.parametrize(
    ("profile", "prelude", "body", "message"),
    [
        ("ps", doubling(40), "return f40(p.x);", "too large"),
        ("ps", "", "float a[20000]; a[p.x] = 1; return a[p.y];", "'a' is too large"),
        ("vs", "", "return ddx(p);", "ddx cannot be used in a vertex shader"),
        ("vs", "Texture2D t; SamplerState s;", "return t.Sample(s, p.xy);", "takes derivatives"),
        ("vs", "", "clip(p); return p;", "cannot be used in a vertex shader"),
        ("ps", "groupshared float g;", "return g;", "groupshared"),
        ("ps", "", "return EvaluateAttributeCentroid(p * 2);", "must be an input"),
    ],
)
def test_what_cannot_be_lowered_is_an_error_with_a_place(
    profile, prelude, body, message, monkeypatch
):
    monkeypatch.setattr("hlsl.lower.context.MAX_WORK", 20_000)
    output = "SV_Target" if profile == "ps" else "SV_Position"
    with pytest.raises(CompileError, match=message) as caught:
        compiled(
            f"{prelude}\nfloat4 main(float4 p : P) : {output} {{ {body} }}", f"-T {profile}_6_6"
        )
    assert caught.value.diagnostics[0].source_line
