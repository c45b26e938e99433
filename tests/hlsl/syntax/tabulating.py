"""Has lark build the parser's tables. `python -m tests.hlsl.syntax.tabulating` writes them anew."""

import msgspec
from lark import Lark
from lark.parsers.lalr_analysis import Shift

from hlsl.syntax.tables import TABLES, Rule, Tables

GRAMMAR = TABLES.with_name("grammar.lark")


def build_tables():
    """Conflicts go to lark's log."""
    lark = Lark(GRAMMAR.read_text(encoding="utf-8"), parser="lalr", lexer="basic", debug=True)
    table = lark.parser.parser._parse_table
    spelling = {terminal.name: terminal.pattern.value for terminal in lark.terminals}
    rules = {rule: n for n, rule in enumerate(lark.rules)}
    # States are numbered as they are reached, since lark's own order differs from run to run.
    reached, states = [table.start_states["start"]], []
    for state in reached:
        row = {}
        for symbol, (action, to) in sorted(table.states[state].items()):
            if action is Shift and to not in reached:
                reached.append(to)
            step = reached.index(to) if action is Shift else ~rules[to]
            row[str(spelling.get(symbol, symbol))] = step
        states.append(row)
    return Tables(states, list(map(_rule, rules)), 0, reached.index(table.end_states["start"]))


def _rule(rule):
    symbols = iter(enumerate(rule.expansion))
    kept = []
    for is_absent in rule.options.empty_indices or [False] * len(rule.expansion):
        index, symbol = (-1, None) if is_absent else next(symbols)
        if not getattr(symbol, "filter_out", False):
            kept.append(index)
    return Rule(str(rule.origin.name), len(rule.expansion), str(rule.alias or ""), kept)


if __name__ == "__main__":
    TABLES.write_bytes(msgspec.json.encode(build_tables()) + b"\n")
