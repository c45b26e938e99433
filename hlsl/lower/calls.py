"""Inlines functions, and passes their arguments."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, cast

from hlsl.check import tree
from hlsl.check.tree import Storage
from hlsl.check.types import Array, Resource, innermost
from hlsl.ir import debug_info
from hlsl.ir.debug_info import Frame
from hlsl.ir.types import BOOL
from hlsl.lower.describe import leaf_layout
from hlsl.lower.places import Addressed, Place
from hlsl.lower.scalars import IR_TYPE, Leaves, kinds_of, zeros
from hlsl.lower.statements import Exits, Statements
from hlsl.lower.stores import Table
from hlsl.lower.usage import root_of
from hlsl.span import Span

_WORK_OF_A_CALL = 8
# No callee can reach these but through its parameters.
_OWN = (Storage.LOCAL, Storage.IN, Storage.OUT, Storage.INOUT)


class Passed(NamedTuple):
    """An argument, as a place to share or else as a first value (which `out` lacks)."""

    shared: Place | None = None
    values: Leaves | None = None
    copy_back: Callable[[Leaves], None] | None = None


class Lowerer(Statements):
    def call(self, node: tree.Call) -> Leaves:
        pairs = list(zip(node.function.parameters, node.arguments, strict=True))
        changed = Counter(root_of(a) for p, a in pairs if p.storage is not Storage.IN)
        arguments = [self._pass(parameter, argument, changed) for parameter, argument in pairs]
        with self.frame(node.function, node.span):
            result = self.inline(node.function, arguments)
        finals = [
            (passed.copy_back, self.final_value(parameter))
            for (parameter, _), passed in zip(pairs, arguments, strict=True)
            if passed.copy_back
        ]
        for copy_back, values in finals:
            copy_back(values)
        return result

    def final_value(self, parameter: tree.Variable) -> Leaves:
        return self.variables.place(parameter).read(self.context, kinds_of(parameter.type))

    def _pass(
        self,
        parameter: tree.Variable,
        argument: tree.Expression,
        changed: Counter[tree.Variable | None],
    ) -> Passed:
        """Shares the argument's place wherever the callee could not tell that from a copy."""
        root = root_of(argument)
        is_own = root is not None and root.storage in _OWN
        if isinstance(argument, tree.Output):
            return self._pass_output(argument, is_own and changed[root] == 1)
        is_assigned = parameter in self.usage.assigned
        if parameter.storage is Storage.THIS:
            place = self.place(argument)
            may_share = place.writable or not is_assigned
        elif not is_assigned and (parameter in self.usage.indexed or _holds_resources(parameter)):
            place = self.place(argument)
            may_share = isinstance(place, Addressed) and (
                not place.writable or (place.private and is_own and not changed[root])
            )
        else:
            return Passed(values=self.evaluate(argument))
        return Passed(place) if may_share else Passed(values=self.read(place, argument))

    def _pass_output(self, output: tree.Output, is_exclusive: bool) -> Passed:
        target = self.place(output.target)
        if is_exclusive and target.private and output.target.type == output.type:
            return Passed(target)
        values = None
        if output.copy_in:
            old = target.read(self.context, kinds_of(output.target.type))
            values = self.with_held(lambda: old, output.copy_in)
        return Passed(None, values, partial(self.copy_out, output, target))

    @contextmanager
    def frame(self, function: tree.Function, call: Span) -> Iterator[None]:
        variables = self.variables
        outer = variables.frame, variables.scope, self.exits
        frame = Frame(function.name, function.span, call, *outer[:2], function)
        variables.debug_info.frames.append(frame)
        variables.frame, variables.scope, self.exits = frame, None, Exits()
        self.b.span = function.span
        self.context.mark(debug_info.Enter(frame))
        yield
        variables.frame, variables.scope, self.exits = outer

    def inline(self, function: tree.Function, arguments: Sequence[Passed]) -> Leaves:
        """Within the function's `frame`."""
        variables, body = self.variables, function.body
        self.context.spend(_WORK_OF_A_CALL)
        if body is None:
            raise self.context.error(f"'{function.name}' is declared but never defined")
        for parameter, passed in zip(function.parameters, arguments, strict=True):
            self.b.span = parameter.span
            if passed.shared:
                variables.declare(parameter, passed.shared)
            else:
                variables.define(parameter, passed.values)
        result = self._body(function, body)
        self.step(body.end, closing=True)
        describe = partial(leaf_layout, function.result)
        self.context.mark(debug_info.Leave(cast(Frame, variables.frame), describe), *result)
        return result

    def _body(self, function: tree.Function, body: tree.Block) -> Leaves:
        b, exits, kinds = self.b, self.exits, kinds_of(function.result)
        ends_in_return = any(type(statement) is tree.Return for statement in body.statements)
        if self.usage.returns[function] == ends_in_return:
            self.run(body.statements)
            return exits.result or zeros(b, kinds)
        parameters = self.variables.scope
        exits.slots = [b.variable(IR_TYPE[kind]) for kind in kinds]
        with b.block() as exits.returned:
            self.run(body.statements)
        self.variables.scope = parameters  # A lane that returned early never met the locals.
        return [slot.get() for slot in exits.slots]

    def define_globals(self, globals_: Iterable[tree.Variable]) -> None:
        b, variables = self.b, self.variables
        for variable in globals_:
            b.span = variable.span
            if variable.storage is Storage.GROUPSHARED:
                variables.define_groupshared(variable)
            elif variable.value is not None:
                variables.declare(variable, Table(variable.value, kinds_of(variable.type)).whole())
            else:
                variables.define(variable, self._static_value(variable))

    def _static_value(self, variable: tree.Variable) -> Leaves:
        self.variables.check_size(variable)
        if self.usage.waits_for_its_turn(variable):
            self.usage.assigned.add(variable)
            self.waiting[variable] = self.b.variable(BOOL, True)
        if variable.initializer is None or variable in self.waiting:
            return zeros(self.b, kinds_of(variable.type))
        values = self.evaluate(variable.initializer)
        self.b.span = variable.span
        return values


def _holds_resources(variable: tree.Variable) -> bool:
    return isinstance(variable.type, Array) and isinstance(innermost(variable.type), Resource)
