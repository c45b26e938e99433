"""Rechecking after an edit, and watch expressions."""

import pytest

from hlsl.check.check import check
from hlsl.check.watch import check_expression
from hlsl.diagnostics import CompileError
from hlsl.options import Options
from hlsl.sources import MemorySources
from tests.hlsl.check.shaders import errors, program

TEXT = """\
#define TWO 2
Texture2D unused;
float kept() { return 1; }
float leaf() { return 10; }
float middle() { return leaf(); }
float4 main() : SV_Target {
    float3 local = kept() + middle();
    return local.x;
}
"""


def functions(checked):
    return {function.name: function for function in checked.functions}


def returned(function):
    return function.body.statements[0].value.values


def test_an_edit_renews_only_a_function_and_its_callers():
    before, after = functions(program(TEXT)), functions(program(TEXT.replace("10", "20")))
    assert [name for name in after if after[name] is before[name]] == ["kept"]
    assert (returned(before["leaf"]), returned(after["leaf"])) == ((10,), (20,))
    assert after["middle"].body.statements[0].value.function is after["leaf"]


def test_entry_points_share_functions_unless_the_source_asks_for_the_stage():
    text = TEXT + "float4 vertex() : SV_Position { return leaf(); }"
    stages = [{}, {"entry": "vertex", "profile": "vs_6_0"}]
    first, second = (functions(program(text, **options))["leaf"] for options in stages)
    assert first is second
    text = text.replace("10", "__SHADER_TARGET_STAGE")
    assert [returned(functions(program(text, **o))["leaf"]) for o in stages] == [(0,), (1,)]


def test_functions_that_move_get_their_new_lines():
    program(TEXT)
    after = functions(program(TEXT.replace("return 10;", "\n\nreturn 10;")))
    assert (after["middle"].span.line, after["main"].body.statements[0].span.line) == (7, 9)


def test_an_error_comes_and_goes():
    program(TEXT)
    for _ in range(2):
        assert [error.span.line for error in errors(TEXT.replace("10", "ten"))] == [4]
    assert returned(functions(program(TEXT))["leaf"]) == (10,)


def test_an_edit_reaches_the_initializer_of_a_global():
    text = "float f() { return 10; } static float g = f(); float main() : SV_Depth { return g; }"
    program(text)
    (variable,) = program(text.replace("10", "20")).globals
    assert returned(variable.initializer.function) == (20,)


HEADER = """
struct Thing { float weight; };
Buffer<float> table;
float helper() { return 1; }
float promised();
template <typename T> float weigh(T thing) { return weight_of(thing); }
"""


def with_header(declarations, result, header=HEADER):
    text = f'#include "h.h"\n{declarations}\nfloat main() : SV_Depth {{ return {result}; }}'
    return check("b.hlsl", MemorySources({"b.hlsl": text, "h.h": header}), Options())


def test_new_declarations_keep_the_headers():
    before = with_header("Buffer<float> old;", "helper() + old[0] + table[0]")
    after = with_header("float k; Buffer<float> new;", "helper() + new[0] + k")
    assert functions(after)["helper"] is functions(before)["helper"]
    assert [binding.name for binding in after.bindings.values()] == ["$Globals", "new"]
    assert before.bindings[check_expression("old", before).expression.variable].register == 1
    with pytest.raises(CompileError, match="undeclared identifier 'old'"):
        with_header("", "old[0]")


def test_a_header_edit_after_new_declarations():
    first = with_header("static int a;", "helper()")
    with_header("static int b;", "helper()")
    edited = with_header("static int b;", "helper()", HEADER.replace("1", "2"))
    assert returned(functions(edited)["helper"]) == (2,)
    assert returned(check_expression("helper()", first).expression.function) == (1,)


@pytest.mark.parametrize(
    ("declaration", "call", "name"),
    [
        ("float promised() { return 5; }", "promised()", "promised"),
        ("float helper(int x) { return 5; }", "helper(0)", "helper"),
        ("float weight_of(Thing t) { return 5; }", "weigh((Thing)0)", "weight_of"),
    ],
)
def test_the_main_file_can_complete_its_headers(declaration, call, name):
    with_header("", "helper()")
    assert returned(functions(with_header(declaration, call))[name]) == (5,)
    with pytest.raises(CompileError):
        with_header("", call)


def test_a_watch_sees_locals_and_macros():
    checked = program(TEXT)
    local = checked.entry.body.statements[0].variable
    watch = check_expression("local.xy * TWO", checked, checked.entry, [local])
    assert str(watch.expression.type) == "float2"


def test_a_watch_calls_the_functions_of_its_own_program():
    before, after = program(TEXT), program(TEXT.replace("10", "20"))
    for checked, expected in [(before, 10), (after, 20), (before, 10)]:
        assert returned(check_expression("leaf()", checked).expression.function) == (expected,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("local", "use of undeclared identifier 'local'"),
        ("1 +", "expected an expression before the end of the input"),
        (" ", "expected an expression"),
        ("unused.Load(0)", "a watch cannot read 'unused': the shader does not use it"),
    ],
)
def test_watch_errors(text, message):
    with pytest.raises(CompileError) as caught:
        check_expression(text, program(TEXT))
    assert [error.message for error in caught.value.diagnostics] == [message]
