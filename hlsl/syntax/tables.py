"""The grammar's LALR tables. lark builds them once, and they are kept as JSON in the cache."""

from pathlib import Path
from typing import Any

import msgspec

from hlsl.disk_cache import DiskCache, digest

GRAMMAR = Path(__file__).with_name("grammar.lark")
END = "$END"
_FORMAT = "1"  # Of `Tables`.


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
    grammar = GRAMMAR.read_text(encoding="utf-8")
    cache, key = DiskCache("grammar"), digest(_FORMAT, grammar)
    if stored := cache.get(key):
        return msgspec.json.decode(stored, type=Tables)
    tables = build_tables(grammar)
    cache.put(key, msgspec.json.encode(tables))
    return tables


def build_tables(grammar: str, *, log_conflicts: bool = False) -> Tables:
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    lark = Lark(grammar, parser="lalr", lexer="basic", debug=log_conflicts)
    table = lark.parser.parser._parse_table
    spelling = {terminal.name: terminal.pattern.value for terminal in lark.terminals}
    numbers = {state: n for n, state in enumerate(table.states)}
    rules = {rule: n for n, rule in enumerate(lark.rules)}
    states = [
        {
            str(spelling.get(symbol, symbol)): numbers[to] if action is Shift else ~rules[to]
            for symbol, (action, to) in row.items()
        }
        for row in table.states.values()
    ]
    start, accept = numbers[table.start_states["start"]], numbers[table.end_states["start"]]
    return Tables(states, [_rule(rule) for rule in rules], start, accept)


def _rule(rule: Any) -> Rule:
    symbols = iter(enumerate(rule.expansion))
    kept = []
    for is_absent in rule.options.empty_indices or [False] * len(rule.expansion):
        index, symbol = (-1, None) if is_absent else next(symbols)
        if not getattr(symbol, "filter_out", False):
            kept.append(index)
    return Rule(str(rule.origin.name), len(rule.expansion), str(rule.alias or ""), kept)
