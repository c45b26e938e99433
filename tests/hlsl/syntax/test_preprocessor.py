import pytest

from hlsl.diagnostics import CompileError
from hlsl.options import Options
from hlsl.sources import MemorySources
from hlsl.syntax.preprocessor import run_preprocessor


def output(text, files=(), **options):
    sources = MemorySources({"src/a.hlsl": text, **dict(files)})
    transcript = run_preprocessor("src/a.hlsl", sources, Options(**options))
    transcript.raise_errors()
    return "".join(text for text, _, _ in transcript.tokens).replace(" ", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#define A B\n#define B A 1\nA B", "A1B1"),
        ("#define F(x) x + F(x)\nF(F(1))", "1+F(1)+F(1+F(1))"),
        ("#define F (x) x\nF(1)", "(x)x(1)"),
        ("#define F(x) [x]\nF F\n(1) F((2, 3))", "F[1][(2,3)]"),
        ("#define G F\n#define F(x) [x]\nG(1)", "[1]"),
        ('#define S(x) #x\n#define N 1\nS(N "a")', '"N\\"a\\""'),
        (
            "#define C(a, b) a##b\n#define N 1\n#define x1 ok\nC(N, 2) C(x, 1) C(, y) C(z, )",
            "N2okyz",
        ),
        ("#define V(a, ...) a(0, ##__VA_ARGS__)\nV(f) V(g, 1, 2)", "f(0)g(0,1,2)"),
        ("#define F(a, b) b a\nF(1,\n#if 0\n2\n#else\n3\n#endif\n)", "31"),
        ("#define A 1 /* two\nlines */ 2 \\\n 3\nA", "123"),
        ("#define AB 1\nA\\\nB", "1"),
        ("// one \\\ntwo\nthree", "three"),
        ("// ”\\\nkept", "kept"),
        ('"/* // */" a', '"/*//*/"a'),
        ("\n__LINE__ __FILE__ __COUNTER__ __COUNTER__", '2"src/a.hlsl"01'),
        ("#if 0\n#if 1/0\n#bad\n#endif\n#elif 1\na\n#elif 1/0\n#else\nb\n#endif", "a"),
        ("#define A\n#undef A\n#ifdef A\na\n#endif\nb", "b"),
        ('_Pragma("x") a\n#pragma unknown\n#', "a"),
    ],
)
def test_expansion(text, expected):
    assert output(text) == expected


@pytest.mark.parametrize(
    "condition",
    [
        "2 + 3 * 4 == 14 && -7 / 2 == -3 && 1 << 40 > 1",
        "-1 > 0u && -1 < 0",
        "!UNKNOWN && defined ONE && defined(ONE) && !defined(TWO) && ONE == 1 && X == 5",
        "1 || 1 / 0",
        "(0 ? 1 / 0 : 2) == 2",
        '__has_include("a.hlsl") && !__has_include(<b.h>)',
        "__SHADER_TARGET_STAGE == __SHADER_STAGE_PIXEL && __SHADER_TARGET_MINOR == 6",
    ],
)
def test_condition_holds(condition):
    assert output(f"#if {condition}\nyes\n#endif", defines=("ONE", "X=5")) == "yes"


def test_defined_may_come_out_of_a_macro():
    text = "#define ON (defined(ONE) && defined X && !defined(TWO))\n#if ON && X == 5\nyes\n#endif"
    assert output(text, defines=("ONE", "X=5")) == "yes"


def test_a_pushed_macro_comes_back_as_it_was():
    push, pop = (f'#pragma {verb}_macro("A")\n' for verb in ("push", "pop"))
    text = f'{push}#define A 1\n#include "b.h"\nA\n{pop}A\n{pop}{pop}A'
    for _ in ("read", "remembered"):
        assert output(text, {"src/b.h": f"{push}#undef A\n#define A 2"}) == "21A"


def test_legacy_expansion_expands_before_pasting():
    assert output("#define C(a, b) a##b\n#define N 1\nC(x, N)", legacy_macros=True) == "x1"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("\n#error no   good", 2, "no good"),
        ('#include "b.h"', 1, "'b.h' file not found"),
        ("\n#if 1", 2, "unterminated conditional directive"),
        ("#else", 1, "#else without #if"),
        ("#if 1 +\n#endif", 1, "expected an integer in preprocessor expression"),
        ("#define F(a) a\nF(1, 2)", 2, "too many arguments for macro 'F'"),
        ("#define F(a) a\nF(1", 2, "unterminated call of macro 'F'"),
        ("\n\n/* open", 3, "unterminated /* comment"),
    ],
)
def test_errors(text, line, message):
    with pytest.raises(CompileError) as caught:
        output(text)
    assert [(d.span.line, d.message) for d in caught.value.diagnostics] == [(line, message)]


def test_include_search_and_once():
    files = {"src/x.h": "#pragma once\nnear", "lib/x.h": "far", "lib/Sub/y.h": "y"}
    text = '#include "x.h"\n#include "x.h"\n#include <x.h>\n#include "sub\\Y.H"'
    assert output(text, files, includes=("lib",)) == "nearfary"


def test_a_remembered_include_notices_macros_and_edits():
    files = {"src/x.h": '#include "y.h"\n#define FROM_X K', "src/y.h": "K"}
    text = '#define K 1\n#include "x.h"\nFROM_X'
    assert output(text, files) == output(text, files) == "11"
    assert output(text.replace("1", "2"), files) == "22"
    assert output(text, files | {"src/y.h": "edited"}) == "edited1"


def transcript(text):
    return run_preprocessor("a.hlsl", MemorySources({"a.hlsl": text}), Options())


def test_places():
    tokens = transcript("#define F(x) (x)\r\n/* a\r\n b */ c F(\r\n  d)").tokens
    places = [(text, span.line, span.column) for text, span, _ in tokens]
    assert places == [("c", 3, 7), ("(", 3, 9), ("d", 4, 3), (")", 3, 9)]


def test_line_marks_name_the_original_files():
    done = transcript('#line 3 "D:\\\\lit.h"\nx // why\n#line 1 "b.h"\ny\n#line 1 "D:/lit.h"\nz\n')
    assert [span[:2] for _, span, _ in done.tokens] == [
        ("D:/lit.h", 3),
        ("b.h", 1),
        ("D:/lit.h", 1),
    ]
    assert done.text_of("D:/lit.h") == "z\n\nx // why\n"
