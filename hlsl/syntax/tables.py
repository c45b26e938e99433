"""The LALR tables of `grammar.lark`. `python -m tests.hlsl.syntax.tabulating` writes them anew."""

from pathlib import Path

import msgspec

TABLES = Path(__file__).with_name("tables.json")
END = "$END"


class Rule(msgspec.Struct, array_like=True):
    origin: str
    length: int
    action: str  # Empty for a rule that passes its one kept symbol on.
    kept: list[int]  # The symbols that the action gets; -1 stands for an absent one.


class Tables(msgspec.Struct):
    # For each state and symbol: the next state, or ~n to reduce by rule n. A terminal that is
    # fixed text goes by that text.
    states: list[dict[str, int]]
    rules: list[Rule]
    start: int
    accept: int


def load_tables() -> Tables:
    return msgspec.json.decode(TABLES.read_bytes(), type=Tables)
