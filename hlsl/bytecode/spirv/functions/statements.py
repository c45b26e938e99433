"""A function's body as a tree of statements, whose text still refers to symbols by number."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field

from hlsl.bytecode.spirv.expressions.places import Root
from hlsl.bytecode.spirv.expressions.types import Type
from hlsl.bytecode.spirv.expressions.values import LOOSEST, SYMBOL
from hlsl.classes import dataclass


@dataclass(slots=True)
class Symbol:
    """A value, variable or parameter of one function."""

    type: Type
    name: str = ""  # The source's. One without a name may be folded away.
    is_parameter: bool = False
    is_set_once: bool = False
    outlives_iteration: bool = False  # A loop may read what an earlier time round left in it.
    spelling: str = ""  # What stands for it, if that is declared outside the function.


@dataclass(eq=False, slots=True)
class Simple:
    """A statement without its semicolon; with `defines`, what that symbol is set to."""

    text: str
    reads: frozenset[Root] = frozenset()  # Besides the symbols in its text.
    writes: frozenset[Root] = frozenset()  # Besides the one that it defines.
    defines: int | None = None
    precedence: int = LOOSEST
    is_cheap: bool = False
    is_jump: bool = False
    comment: str = ""
    _searched: str | None = None  # The text that `_symbols` were found in.
    _symbols: Sequence[int] = ()

    @property
    def symbols(self) -> Sequence[int]:
        if self._searched is not self.text:
            self._searched, self._symbols = self.text, [*map(int, SYMBOL.findall(self.text))]
        return self._symbols


@dataclass(eq=False, slots=True)
class If:
    test: Simple
    then: Block
    otherwise: Block = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Loop:
    body: Block
    continuing: Block  # Runs between one time round and the next.
    has_continue: bool
    test: Simple | None = None


@dataclass(eq=False, slots=True)
class Switch:
    test: Simple
    cases: list[tuple[list[str], Block]]  # Each with its labels.


Statement = Simple | If | Loop | Switch
Block = list[Statement]


def blocks_in(statement: Statement) -> list[Block]:
    match statement:
        case Simple():
            return []
        case If():
            return [statement.then, statement.otherwise]
        case Loop():
            return [statement.body, statement.continuing]
        case Switch():
            return [body for _, body in statement.cases]


def own_text(statement: Statement) -> Simple | None:
    return statement if isinstance(statement, Simple) else statement.test


def simple_statements(block: Block) -> Iterator[Simple]:
    """At any depth, with the tests of branches."""
    for statement in block:
        if own := own_text(statement):
            yield own
        for inner in blocks_in(statement):
            yield from simple_statements(inner)


def ends_in_jump(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, If):
        return ends_in_jump(last.then) and ends_in_jump(last.otherwise)
    return isinstance(last, Simple) and last.is_jump
