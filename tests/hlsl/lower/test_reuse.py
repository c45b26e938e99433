"""An entry point keeps its IR across an edit only if compiling it afresh would give the same."""

import pytest

from hlsl.compiler import compile_shader
from hlsl.ir.nodes import Value, walk
from hlsl.ir.printer import function_text
from hlsl.options import Options
from hlsl.sources import MemorySources

HEADER = """
#define GAIN 2
struct Point { float4 at : P; float weighed() { return at.w * 3; } };
cbuffer Frame { float4x4 view; float near, far; };
float bias(float by = 4) { return by + near; }
static float start = bias();
"""
MAIN = """#pragma pack_matrix(row_major)
#include "header.hlsli"
struct Factors { float edges[2] : SV_TessFactor; };
Factors factors() { Factors f = { 5, 6 }; return f; }
[domain("isoline")] [partitioning("integer")] [outputtopology("line")]
[outputcontrolpoints(2)] [patchconstantfunc("factors")]
Point main(InputPatch<Point, 2> points) {
    Point p = points[0];
    p.at = mul(view, p.at) * GAIN + p.weighed() + start;
    return p;
}
float unused() { return 7; }
"""


def compiled(name, old="", new=""):
    """The checker keeps what it knows by the main file's name."""
    files = {name: MAIN.replace(old, new), "header.hlsli": HEADER.replace(old, new)}
    return compile_shader(name, MemorySources(files), Options("main", "hs_6_0"))


def described(function):
    lines = [node.span.line for node in walk(function.body) if isinstance(node, Value)]
    return function_text(function).partition("\n")[2], lines


def test_an_edit_to_a_function_that_it_does_not_call_leaves_it_alone():
    before = compiled("kept.hlsl")
    assert compiled("kept.hlsl", "return 7;", "\nreturn 8;").plain is before.plain


EDITS = {
    "lines above": ("Point main", "\n\nPoint main"),
    "macro": ("GAIN 2", "GAIN 8"),
    "method": ("at.w * 3", "at.w * 8"),
    "buffer": ("near, far", "far, near"),
    "default argument": ("by = 4", "by = 8"),
    "static's function": ("by + near", "by - near"),
    "pragma": ("row_major", "column_major"),
    "patch constants": ("5, 6", "5, 8"),
}


@pytest.mark.parametrize("name", EDITS)
def test_any_edit_that_reaches_it_gives_what_a_first_compilation_would(name):
    before = compiled(f"{name}.hlsl")
    after, fresh = (compiled(f"{name}{end}.hlsl", *EDITS[name]) for end in ("", " afresh"))
    assert described(before.plain) != described(after.plain) == described(fresh.plain)
