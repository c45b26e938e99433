"""Lowers statements. Each routine returns whether control can come out at its end."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import field
from functools import reduce
from typing import Any, cast

from hlsl.check import tree
from hlsl.check.types import is_query
from hlsl.classes import dataclass
from hlsl.ir import debug_info
from hlsl.ir.debug_info import Frame
from hlsl.ir.nodes import Block, Value, Variable
from hlsl.ir.types import BOOL, U32
from hlsl.lower.context import Context, is_constant
from hlsl.lower.expressions import Expressions
from hlsl.lower.overrides import Overrider
from hlsl.lower.places import Place, Registers, Unborn, Values
from hlsl.lower.scalars import kinds_of
from hlsl.lower.stores import Table
from hlsl.lower.usage import Usage, continues, root_of
from hlsl.span import Span


@dataclass
class Exits:
    """Where the jumps of the function being inlined lead."""

    function: tree.Function | None = None
    returned: Block | None = None  # None if the only `return` is the last statement.
    slots: list[Variable] = field(default_factory=list)  # For the result, if there is a block.
    result: Place | None = None  # The result itself, if there is no block or it has holes.
    broken: Block | None = None
    continued: Block | None = None


class Statements(Expressions):
    def __init__(self, context: Context, usage: Usage) -> None:
        super().__init__(context, usage)
        self.exits = Exits()
        self.overrider: Overrider | None = None
        # For a static local that is initialised on the first pass: whether that is still to come.
        self.waiting: dict[tree.Variable, Variable] = {}
        self._hoisted: set[tree.Variable] = set()

    def run(self, statements: Iterable[tree.Statement]) -> bool:
        for statement in statements:  # noqa: SIM110 - Recursing through `all` takes C stack.
            if not self._statement(statement):
                return False
        return True

    def _statement(self, node: tree.Statement) -> bool:
        return _STATEMENTS[type(node)](self, node)

    def step(self, span: Span, *, closing: bool = False) -> None:
        """A place where a debugger can stop."""
        variables = self.variables
        self.b.span = span
        if self.overrider:
            self.overrider.before(self.exits.function, span, self.evaluate)
        if not self.context.marking:
            return
        mark = debug_info.Statement(span, cast(Frame, variables.frame), variables.scope, closing)
        variables.debug_info.statements.append(mark)
        self.context.mark(mark)

    def _scoped(self, statements: Iterable[tree.Statement]) -> bool:
        outer = self.variables.scope
        reaches_end = self.run(statements)
        self.variables.scope = outer
        return reaches_end

    def _block(self, node: tree.Block) -> bool:
        *first, last = node.statements or [node]
        if isinstance(last, tree.Loop) and all(type(s) is tree.Declare for s in first):
            return self._loop(last, first)
        return self._scoped(node.statements)

    def _declare(self, node: tree.Declare) -> bool:
        variable, variables = node.variable, self.variables
        if variable.storage is not tree.Storage.LOCAL:
            self._static_local(node)
            return True
        if node.initializer:
            self.step(node.span)
        if variable.value is not None:
            variables.declare(variable, Table(variable.value, kinds_of(variable.type)).whole())
            return True
        if node.initializer is None:
            self.b.span = variable.span
            if variable not in self._hoisted:
                variables.define(variable, None)
        elif is_query(variable.type) and root_of(node.initializer) not in (None, variable):
            variables.declare(variable, self.place(node.initializer))
        elif variable in self._hoisted:
            values = self.evaluate(node.initializer)
            self.b.span = variable.span
            variables.place(variable).write(self.context, kinds_of(variable.type), values)
        else:
            variables.places[variable] = Unborn()  # It is in scope already: `float x = x;`.
            values, source = self.evaluate_copy(node.initializer)
            self.b.span = variable.span
            variables.define(variable, values, source)
        return True

    def _static_local(self, node: tree.Declare) -> None:
        variable, variables = node.variable, self.variables
        if (waiting := self.waiting.get(variable)) and variable.initializer:
            with self.b.if_(waiting.get()):
                self.step(node.span)
                values = self.evaluate(variable.initializer)
                variables.place(variable).write(self.context, kinds_of(variable.type), values)
                waiting.set(False)
        variables.reveal(variable)

    def _evaluate(self, node: tree.Evaluate) -> bool:
        self.step(node.span)
        self.evaluate(node.expression)
        return True

    def _if(self, node: tree.If) -> bool:
        self.step(node.span)
        condition = self.scalar(node.condition)
        if is_constant(condition):
            taken = node.then if condition.constant else node.otherwise
            return taken is None or self._scoped([taken])
        with self.b.if_(condition):
            then_ends = self._scoped([node.then])
        if node.otherwise is None:
            return True
        with self.b.else_():
            return self._scoped([node.otherwise]) or then_ends

    def _loop(self, node: tree.Loop, counters: Iterable[tree.Statement] = ()) -> bool:
        b, exits = self.b, self.exits
        outer = exits.broken, exits.continued, self.variables.scope
        with b.block() as done:
            self.run(counters)  # Declared here, they can stay uniform as lanes leave.
            b.span = node.span
            remaining = b.variable(U32, node.limit) if node.limit else None
            with b.repeat(node.unroll):
                if node.tests_first:
                    self._test(node, done)
                with b.block() if continues(node.body) else nullcontext() as exits.continued:
                    exits.broken = done
                    self._scoped([node.body])
                if node.step:
                    self.step(node.step.span)
                    self.evaluate(node.step)
                if not node.tests_first:
                    self._test(node, done)
                if remaining is not None:
                    remaining.set(remaining.get() - 1)
                    b.exit(done, remaining.get().eq(0))
        exits.broken, exits.continued, self.variables.scope = outer
        return True

    def _test(self, loop: tree.Loop, done: Block) -> None:
        self.step(loop.condition.span if loop.condition else loop.span)
        if loop.condition and (goes_on := self.scalar(loop.condition)).constant is not True:
            self.b.exit(done, ~goes_on)

    def _switch(self, node: tree.Switch) -> bool:
        self.step(node.span)
        b, selector = self.b, self.scalar(node.selector)
        never = b.constant(BOOL, False)
        matches = [reduce(Value.__or__, map(selector.eq, c.values), never) for c in node.cases]
        outer = self.exits.broken, self.variables.scope
        with b.block() as self.exits.broken:
            self._hoist(node)
            falling = never
            for case, matched in zip(node.cases, matches, strict=True):
                b.span = case.span
                entering = falling | matched
                if case.is_default:
                    entering |= ~reduce(Value.__or__, matches)
                falling = entering if self._case(case, entering) else never
        self.exits.broken, self.variables.scope = outer
        return True

    def _hoist(self, node: tree.Switch) -> None:
        """What one case declares, the later ones can see."""
        for statement in (s for case in node.cases[:-1] for s in case.statements):
            if not isinstance(statement, tree.Declare):
                continue
            variable = statement.variable
            if variable.storage is tree.Storage.LOCAL and variable.value is None:
                self._hoisted.add(variable)
                self.variables.define(variable, None)

    def _case(self, case: tree.Case, entering: Value) -> bool:
        if entering.constant is False:
            return False
        statements = case.statements
        with self.b.if_(entering):
            if not statements or type(statements[-1]) is not tree.Break:
                return self._scoped(statements)
            outer = self.variables.scope
            if self.run(statements[:-1]):
                self.step(statements[-1].span)  # No later case lets these lanes in.
            self.variables.scope = outer
            return False

    def _jump(self, node: tree.Break | tree.Continue) -> bool:
        self.step(node.span)
        exits = self.exits
        self.b.exit(cast(Block, exits.broken if type(node) is tree.Break else exits.continued))
        return False

    def _discard(self, node: tree.Discard) -> bool:
        self.step(node.span)
        self.context.discard(True)
        return True

    def _return(self, node: tree.Return) -> bool:
        self.step(node.span)
        exits = self.exits
        values, source = self.evaluate_aggregate(node.value) if node.value else ([], None)
        self.b.span = node.span
        if exits.returned is None:
            exits.result = self.variables.copy(values, source) if source else Values(values)
            return False
        for slot, value in zip(exits.slots, values, strict=False):
            slot.set(value)
        if source:
            exits.result = slots = Registers(exits.slots)
            slots.doubt(self.context, source)
        if self.b.region is not exits.returned.body:
            self.b.exit(exits.returned)
        return False


_STATEMENTS: dict[type, Callable[[Statements, Any], bool]] = {
    tree.Block: Statements._block,
    tree.Declare: Statements._declare,
    tree.Evaluate: Statements._evaluate,
    tree.If: Statements._if,
    tree.Loop: Statements._loop,
    tree.Switch: Statements._switch,
    tree.Break: Statements._jump,
    tree.Continue: Statements._jump,
    tree.Discard: Statements._discard,
    tree.Return: Statements._return,
}
