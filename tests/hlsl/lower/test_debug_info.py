import numpy as np
import pytest

from hlsl.diagnostics import CompileError
from hlsl.ir import debug_info
from hlsl.ir.debug_info import visible
from hlsl.ir.interpreter import Interpreter
from hlsl.ir.nodes import Value, Variable, walk
from hlsl.ir.ops import Op
from hlsl.ir.rewrite import Rewriter
from hlsl.lower.watch import compile_watch, lower_expression
from tests.hlsl.lower.running import BINDINGS, DESCRIPTORS, compiled, pixel_inputs, tables

SOURCE = """\
cbuffer Settings { float zero, gain; };
static float bias = 100 + zero;
float twice(float x) { return x * 2; }
float4 main(float4 p : SV_Position) : SV_Target {
    float list[8];
    float late;
    if (p.x > 1) late = twice(p.x);
    list[uint(p.x)] = p.y;
    {
        float p = late + bias;
        return p;
    }
}
"""


def marks(shader, kind):
    nodes = (node for node in walk(shader.function.body) if isinstance(node, Value))
    return [node for node in nodes if node.op is Op.MARK and isinstance(node.detail, kind)]


def test_statements_know_their_call_and_what_they_can_see():
    statements = compiled(SOURCE).debug_info.statements
    steps = [
        (s.span.line, s.frame.function, [v.name for v in visible(s.scope)]) for s in statements
    ]
    assert (3, "twice", ["x"]) in steps
    assert (11, "main", ["p", "late", "list", "p"]) in steps
    assert statements[-1].closing
    assert next(s for s in statements if s.span.line == 3).frame.call.line == 7


def test_each_variable_has_the_cheapest_slots_that_will_do():
    variables = {v.name: v for v in compiled(SOURCE).debug_info.variables}
    kinds = {name: (type(v.slots[0]), v.initialized) for name, v in variables.items()}
    assert kinds == {
        "p": (Value, True),
        "x": (Value, True),
        "late": (Variable, False),
        "list": (debug_info.Cell, False),
    }
    assert (variables["list"].layout.name, len(variables["list"].slots)) == ("float[8]", 8)


def test_only_a_read_that_may_come_before_any_write_is_marked():
    shader = compiled(SOURCE)
    assert [(m.detail.name, m.span.line) for m in marks(shader, debug_info.MaybeUnset)] == [
        ("late", 10)
    ]
    assert not marks(compiled(SOURCE.replace("if (p.x > 1) ", "")), debug_info.MaybeUnset)


def test_a_component_chosen_by_an_index_may_be_unset():
    source = "float4 main(uint i : I) : SV_Target { float2 a; a.x = 1; return a[i]; }"
    [mark] = marks(compiled(source), debug_info.MaybeUnset)
    assert (mark.detail.name, len(mark.detail.slots)) == ("a", 1)


def test_the_inside_of_an_intrinsic_is_one_operation():
    shader = compiled("float4 main(float2 a : A) : SV_Target { return pow(a.x, a.y) + 1; }")
    operations = marks(shader, debug_info.Operation)
    assert [(m.detail.name, m.detail.inputs, len(m.operands)) for m in operations] == [
        ("pow", 2, 3),
        ("+", 2, 3),
    ]


def watched(text, line=11):
    """The watch's first leaf in each lane, from a copy of the shader that returns it instead."""
    shader = compiled(SOURCE)
    statement = next(s for s in shader.debug_info.statements if s.span.line == line)
    watch = compile_watch(shader, text, statement.frame, statement.scope)

    class Painter(Rewriter):
        def after(self, old, new):
            if old.op is Op.MARK and old.detail is statement:
                leaves = lower_expression(watch, self.b, *self.b.parameters[:2], self.stand_in)
                self.b.store_row(self.b.buffer(99), 0, leaves[0])

        def stand_in(self, old):
            return self.variables[old] if isinstance(old, Variable) else self.new(old)

    buffers = tables(shader.reflection.bindings, {"Settings": np.float32([0, 7])})
    machine, painted = Interpreter(), np.zeros(16, np.float32)
    for handle, array in (buffers | {99: painted}).items():
        machine.bind(handle, array)
    arguments = [*(machine.buffers[h] for h in (DESCRIPTORS, BINDINGS)), True]
    machine.call(Painter(shader.function).rewrite(), [*arguments, *pixel_inputs(shader)])
    return painted[:4].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p", [100, 103, 100, 103]),
        ("twice(late) - bias", [-100, -94, -100, -94]),
        ("list[late > 0]", [0.5, 0.5, 1.5, 1.5]),
        ("gain", [7] * 4),
        ("ddx(p)", [3] * 4),
    ],
)
def test_watch(text, expected):
    assert watched(text) == expected


@pytest.mark.parametrize(("text", "message"), [("late++", "cannot change"), ("x", "'x'")])
def test_a_wrong_watch_is_an_error(text, message):
    with pytest.raises(CompileError, match=message):
        watched(text)
