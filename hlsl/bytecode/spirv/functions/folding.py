"""Turns one statement for each instruction into statements that a person would write.

A value without a name is dropped if nothing uses it, and is moved into its one use if nothing that
it reads changes on the way. It never moves into or past a branch, so the same lanes compute it,
which derivatives and subgroup operations depend on.
"""

import re
from collections import Counter

from hlsl.bytecode.spirv.expressions.places import Root
from hlsl.bytecode.spirv.expressions.types import BOOL
from hlsl.bytecode.spirv.expressions.values import BRACES, LOOSEST, REFERENCE, reference
from hlsl.bytecode.spirv.functions.statements import (
    Block,
    If,
    Loop,
    Simple,
    Statement,
    Symbol,
    blocks_in,
    own_text,
    simple_statements,
)

_MAX_FOLDED = 96  # Characters, so that a step stays small enough to follow.
_MAX_WAITING = 64  # Values that wait for their use. This bounds the time for a long block.


def fold(body: Block, symbols: dict[int, Symbol]) -> None:
    folder = _Folder(body, symbols)
    folder.drop_unused(body)
    folder.fold(body)


class _Folder:
    def __init__(self, body: Block, symbols: dict[int, Symbol]) -> None:
        self._symbols = symbols
        self._uses = Counter(symbol for each in simple_statements(body) for symbol in each.symbols)

    def _is_temporary(self, statement: Simple) -> bool:
        symbol = None if statement.defines is None else self._symbols[statement.defines]
        return symbol is not None and not symbol.name and not symbol.is_parameter

    def _is_unused(self, statement: Simple) -> bool:
        return self._is_temporary(statement) and not self._uses[statement.defines or 0]

    def drop_unused(self, block: Block) -> None:
        kept: Block = []
        for statement in reversed(block):
            for inner in reversed(blocks_in(statement)):
                self.drop_unused(inner)
            if isinstance(statement, If) and not (statement.then or statement.otherwise):
                self._uses.subtract(statement.test.symbols)
                continue
            if isinstance(statement, Simple) and self._is_unused(statement):
                statement.defines = None
                if not statement.writes:
                    self._uses.subtract(statement.symbols)
                    continue
            kept.append(statement)
        block[:] = reversed(kept)

    def fold(self, block: Block) -> None:
        waiting: dict[int, Simple] = {}
        moved: set[Statement] = set()
        previous: Statement | None = None
        for statement in block:
            if own := own_text(statement):
                if isinstance(previous, Simple) and self._take_call(own, previous):
                    moved.add(previous)
                if not waiting.keys().isdisjoint(own.symbols):
                    self._substitute(own, waiting, moved)
            if isinstance(statement, Simple):
                self._wait(statement, waiting)
            else:
                waiting.clear()
                for inner in blocks_in(statement):
                    self.fold(inner)
            previous = statement
        block[:] = [
            shaped
            for statement in block
            if statement not in moved
            for shaped in (self._shaped(statement) if isinstance(statement, Loop) else [statement])
        ]

    def _take_call(self, user: Simple, call: Simple) -> bool:
        """A call with effects, or a list in braces, moves only to where it stands alone."""
        symbol = call.defines
        if symbol is None or not self._is_temporary(call) or self._uses[symbol] != 1:
            return False
        if user.defines is None or user.text != reference(symbol):
            return False
        if not call.writes and call.precedence != BRACES:
            return False
        user.text, user.precedence, user.is_cheap = call.text, call.precedence, False
        user.reads |= call.reads
        user.writes |= call.writes
        return True

    def _substitute(self, user: Simple, waiting: dict[int, Simple], moved: set[Statement]) -> None:
        is_alone = REFERENCE.fullmatch(user.text) is not None

        def replacement(match: re.Match[str]) -> str:
            symbol, precedence = int(match[1]), int(match[2])
            value = waiting.get(symbol)
            if value is None or symbol in user.writes:
                return match[0]
            if not value.is_cheap and (self._uses[symbol] != 1 or not fits(value)):
                return match[0]
            self._uses[symbol] -= 1
            if self._uses[symbol]:
                self._uses.update(value.symbols)
            else:
                moved.add(waiting.pop(symbol))
            user.reads |= value.reads
            user.is_cheap &= value.is_cheap
            if is_alone:
                user.precedence = value.precedence
            if lone := REFERENCE.fullmatch(value.text):
                return reference(int(lone[1]), precedence)
            return value.text if value.precedence >= precedence else f"({value.text})"

        def fits(value: Simple) -> bool:
            whole = reference(value.defines or 0)
            is_stored = user.text.endswith((f" = {whole}", f"return {whole}"))
            return is_alone or is_stored or len(value.text) <= _MAX_FOLDED

        user.text = REFERENCE.sub(replacement, user.text)

    def _wait(self, statement: Simple, waiting: dict[int, Simple]) -> None:
        changed: set[Root | None] = {*statement.writes, statement.defines}
        if statement.writes or statement.defines in waiting or not self._is_new(statement):
            for symbol, value in list(waiting.items()):
                if not changed.isdisjoint((symbol, *value.reads, *value.symbols)):
                    del waiting[symbol]
        is_movable = not statement.writes and statement.precedence != BRACES
        if (
            is_movable
            and self._is_temporary(statement)
            and statement.defines not in statement.symbols
        ):
            waiting[statement.defines or 0] = statement
        if len(waiting) > _MAX_WAITING:
            del waiting[next(iter(waiting))]

    def _is_new(self, statement: Simple) -> bool:
        """Whether it defines a symbol that nothing can have read yet."""
        return statement.defines is not None and self._symbols[statement.defines].is_set_once

    def _shaped(self, loop: Loop) -> Block:
        """As a `while` or a `for`, whose last clause can hold only a few assignments."""
        before: Block = []
        steps = [each for each in loop.continuing if isinstance(each, Simple)]
        is_clause = len(steps) == len(loop.continuing) <= 2 and not any(
            each.is_jump or each.precedence == BRACES or self._uses_new(each) for each in steps
        )
        if not is_clause:
            if loop.has_continue:
                before = self._continue_at_top(loop)
            else:
                loop.body += loop.continuing
            loop.continuing = []
        match loop.body:
            case [If(test=test, then=[], otherwise=[Simple(text="break")]), *rest]:
                loop.test, loop.body = test, rest
        return [*before, loop]

    def _uses_new(self, statement: Simple) -> bool:
        return self._is_new(statement) or any(
            self._symbols[symbol].is_set_once for symbol in statement.symbols
        )

    def _continue_at_top(self, loop: Loop) -> Block:
        """`continue` would skip statements at the end, so they open the next time round."""
        flag = max(self._symbols, default=0) + 1
        self._symbols[flag] = Symbol(BOOL, "again")
        for statement in simple_statements(loop.continuing):
            for symbol in statement.symbols:
                self._symbols[symbol].outlives_iteration = True
        test = Simple(reference(flag, LOOSEST))
        loop.body[:0] = [If(test, loop.continuing), Simple("true", defines=flag)]
        return [Simple("false", defines=flag)]
