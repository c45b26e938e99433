"""No input may give anything but a program or a diagnostic."""

import random
import re
import sys

import pytest

from hlsl.diagnostics import CompileError
from hlsl.syntax import macros
from tests.hlsl.check.shaders import TOUR, errors, pixel_shader, program

PIECES = re.findall(r"\w+|\s+|.", TOUR)
WORDS = [piece for piece in PIECES if not piece.isspace()]
WORDS += ['"', "'", "\\", "/*", "\n#", "##", "\0", "é", "::", ">>", "0", "-1", "1e99", "4294967296"]
WORDS += ["void", "[]", "sizeof", "using", "string", "Texture2D", "ResourceDescriptorHeap[0]", "{}"]


def damaged(rng):
    pieces = list(PIECES)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces))
        length = rng.choice([0, 1, 1, 1, rng.randrange(12)])
        pieces[at : at + length] = rng.choices(WORDS, k=rng.choice([0, 1, 1, 2]))
    return "".join(pieces)


def test_the_undamaged_program_is_valid():
    assert len(program(TOUR).functions) == 6


@pytest.mark.parametrize("seed", range(4))
def test_damage_gives_a_located_diagnostic(seed):
    rng, rejected = random.Random(seed), 0
    for _ in range(100):
        try:
            program(damaged(rng))
        except CompileError as error:
            assert error.diagnostics and all(d.span.line for d in error.diagnostics)
            rejected += 1
    assert rejected > 50


DOUBLING = f"#define M0 {'1,' * 500}\n" + "".join(
    f"#define M{n + 1} M{n} M{n}\n" for n in range(40)
)
CALLS = "void f0() {}" + "".join(f"void f{n + 1}() {{ f{n}(); }}" for n in range(200))
STRUCTS = "struct S0 {};" + "".join(f"struct S{n + 1} {{ S{n} s; }};" for n in range(70))
TOO_MUCH = {
    "macros": (DOUBLING, "M40", "macros expand to more than"),
    "arguments": ("#define F(x) x", "F(" * 300 + ")" * 300, "macro calls are nested"),
    "includes": ('#include "a.hlsl"', "", "#include is nested"),
    "conditions": (f"#if {'(' * 300}1{')' * 300}\n#endif", "", "expression is nested"),
    "operators": ("", "- " * 5000 + "1;", "the code is nested"),
    "sums": ("", "1" + "+1" * 5000 + ";", "the code is nested"),
    "blocks": ("", "{" * 3000 + "}" * 3000, "the code is nested"),
    "names": ("", "a::" * 5000 + "b;", "the code is nested"),
    "namespaces": ("namespace a {" * 100 + "}" * 100, "", "namespaces are nested"),
    "structs": (STRUCTS, "", "structs are nested"),
    "calls": (CALLS, "f200();", "calls are nested"),
    "arrays": ("", "float4 a[65536][65536];", "components"),
    "types": ("template <int N> struct S { S<N + 1> s; };", "S<0> s;", "templates are nested"),
    "functions": ("template <int N> void f() { f<N + 1>(); }", "f<0>();", "templates are nested"),
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_limits(case, monkeypatch):
    monkeypatch.setattr(macros, "MAX_EXPANDED_TOKENS", 200_000)
    declarations, body, message = TOO_MUCH[case]
    assert message in errors(pixel_shader(declarations, body))[0].message


def test_deep_code_within_the_limit():
    body = "int a = 0;" + "if (a) a++; else " * 300 + "a = a" + " + a" * 400 + ";"
    assert len(program(pixel_shader("", body)).entry.body.statements) == 3


def test_the_recursion_limit_is_put_back():
    limit = sys.getrecursionlimit()
    errors("wrong")
    assert sys.getrecursionlimit() == limit < 30_000
