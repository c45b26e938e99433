import logging
import re

import lark

from hlsl.syntax.actions import ACTIONS
from hlsl.syntax.highlight import highlight
from hlsl.syntax.tables import load_tables
from tests.hlsl.syntax.tabulating import build_tables


def test_the_tables_are_the_grammars_and_its_only_conflicts_are_the_known_ones(caplog):
    with caplog.at_level(logging.DEBUG, lark.logger.name):
        tables = build_tables()
    conflicts = re.findall(r"conflict for terminal (\w+).*\n.*\* <(.*)>", caplog.text)
    # Shifting is right in each: an else takes the nearest if, and a tag's definition goes on.
    assert set(conflicts) == {
        ("ELSE", "statement : IF LPAR condition RPAR statement"),
        *((t, f"tagged : {tag} name") for t in ("LBRACE", "COLON") for tag in ("STRUCT", "ENUM")),
    }
    assert {rule.action for rule in tables.rules} - {""} == ACTIONS.keys()
    assert load_tables() == tables, "run python -m tests.hlsl.syntax.tabulating"


def test_highlighting():
    text = '#define A "s" /* x\ny */ float3 f(in int n) { return 1.5f; } // z'
    runs = [
        [(line[start:end], kind) for start, end, kind in found]
        for line, found in zip(text.split("\n"), highlight(text), strict=True)
    ]
    assert runs[0] == [
        ("#define", "directive"),
        ("A", "name"),
        ('"s"', "string"),
        ("/* x", "comment"),
    ]
    assert runs[1][:4] == [
        ("y */", "comment"),
        ("float3", "type"),
        ("f", "function"),
        ("in", "keyword"),
    ]
    assert runs[1][-2:] == [("1.5f", "number"), ("// z", "comment")]
