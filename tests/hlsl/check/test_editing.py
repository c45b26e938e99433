"""Rechecking after an edit, and watch expressions."""

import pytest

from hlsl.check.check import check_expression
from hlsl.diagnostics import CompileError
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
        ("unused.Load(0)", "the shader does not use 'unused', so nothing is bound to it"),
    ],
)
def test_watch_errors(text, message):
    with pytest.raises(CompileError) as caught:
        check_expression(text, program(TEXT))
    assert [error.message for error in caught.value.diagnostics] == [message]
