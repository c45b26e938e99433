"""Inlines functions, and passes their arguments."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import cast

from hlsl.check import tree
from hlsl.check.tree import Storage
from hlsl.check.types import Array, Numeric, Resource, innermost, is_query
from hlsl.classes import dataclass
from hlsl.ir import debug_info
from hlsl.ir.debug_info import Frame, Scope
from hlsl.ir.types import BOOL
from hlsl.lower.describe import leaf_layout
from hlsl.lower.places import Addressed, Place, Registers, Unborn, Values
from hlsl.lower.scalars import IR_TYPE, Leaves, kinds_of, zeros
from hlsl.lower.statements import Exits, Statements
from hlsl.lower.stores import Table
from hlsl.lower.usage import OWN, facts_of, root_of
from hlsl.span import Span

_WORK_OF_A_CALL = 8


@dataclass(slots=True)
class Passed:
    """An argument, as a place to share or else as a first value (which `out` lacks)."""

    shared: Place | None = None
    values: Leaves | None = None
    copy_back: tuple[tree.Output, Place] | None = None
    source: Registers | None = None  # Of `values`, if it has holes.


class Lowerer(Statements):
    def call(self, node: tree.Call) -> Place:
        function = node.function
        pairs = list(zip(function.parameters, node.arguments, strict=False))
        has_this = bool(pairs) and pairs[0][0].storage is Storage.THIS
        order = self.argument_order(node)
        pairs[has_this:] = pairs[has_this:][::order]
        # Recursing through `map`, or a call with `*`, would take C stack.
        arguments = [self._pass(node, parameter, argument) for parameter, argument in pairs]
        arguments[has_this:] = arguments[has_this:][::order]
        outer = self.enter(function, node.span)
        result = self.inline(function, arguments)
        self.variables.frame, self.variables.scope, self.exits = outer
        finals = [
            (parameter, *passed.copy_back, self.final_value(parameter))
            for parameter, passed in zip(function.parameters, arguments, strict=True)
            if passed.copy_back
        ]
        for parameter, output, target, values in finals:
            self.copy_out(output, target, values)
            if self.context.marking:
                self._pass_holes(parameter, output, target)
        return result

    def _pass_holes(self, parameter: tree.Variable, output: tree.Output, target: Place) -> None:
        """Storing them in a resource is using them."""
        source = self.variables.place(parameter)
        if type(source) is not Registers or not source.doubtful(self.context):
            return
        if type(target) is Registers and len(target.variables) == len(source.variables):
            target.doubt(self.context, source)
        elif root_of(output) is None and type(parameter.type) is Numeric:
            source.mark_read(self.context, lambda: parameter.name)

    def final_value(self, parameter: tree.Variable) -> Leaves:
        return self.variables.place(parameter).read(self.context, kinds_of(parameter.type))

    def _pass(self, call: tree.Call, parameter: tree.Variable, argument: tree.Expression) -> Passed:
        """Shares the argument's place wherever the callee could not tell that from a copy."""
        if is_query(parameter.type):  # A query is a reference, whatever the parameter says.
            place = self.place(argument.target if isinstance(argument, tree.Output) else argument)
            return Passed(place) if place.writable else Passed(None, self.read(place, argument))
        if isinstance(argument, tree.Output):
            if parameter.aliased and argument.target.type == argument.type:
                return Passed(self.place(argument.target))
            return self._pass_output(argument, _ways_to_change(call, argument) == 1)
        is_assigned = parameter in self.usage.assigned
        if parameter.storage is Storage.THIS:
            place = self.place(argument)
            may_share = not is_assigned or place.writable
        elif not is_assigned and (parameter in self.usage.indexed or _holds_resources(parameter)):
            place = self.place(argument)
            may_share = isinstance(place, Addressed) and (
                not place.writable or (place.private and _ways_to_change(call, argument) == 0)
            )
        else:
            values, source = self.evaluate_copy(argument)
            return Passed(None, values, source=source)
        return Passed(place) if may_share else Passed(None, self.read(place, argument))

    def _pass_output(self, output: tree.Output, is_exclusive: bool) -> Passed:
        target = self.place(output.target)
        may_share = target.by_reference or (is_exclusive and target.private)
        if may_share and output.target.type == output.type:
            return Passed(target)
        values = None
        if output.copy_in:
            old = target.read(self.context, kinds_of(output.target.type))
            values = self.with_held(lambda: old, output.copy_in)
        return Passed(None, values, (output, target))

    def enter(
        self, function: tree.Function, call: Span
    ) -> tuple[Frame | None, Scope | None, Exits]:
        """Opens a frame, and returns what the caller must restore."""
        variables = self.variables
        outer = variables.frame, variables.scope, self.exits
        self.exits, self.b.span = Exits(function), function.span
        if self.context.marking:
            frame = Frame(function.name, function.span, call, *outer[:2], function)
            variables.debug_info.frames.append(frame)
            variables.frame, variables.scope = frame, None
            self.context.mark(debug_info.Enter(frame))
        return outer

    def inline(self, function: tree.Function, arguments: Sequence[Passed]) -> Place:
        """Once the function has been entered."""
        variables, body = self.variables, function.body
        self.context.spend(_WORK_OF_A_CALL)
        if body is None:
            raise self.context.error(f"'{function.name}' is declared but never defined")
        for parameter, passed in zip(function.parameters, arguments, strict=True):
            self.b.span = parameter.span
            if passed.shared:
                variables.declare(
                    parameter, passed.shared, initialized=not passed.shared.by_reference
                )
                if parameter.storage is Storage.OUT and type(passed.shared) is Registers:
                    passed.shared.doubt(self.context)
            else:
                variables.define(parameter, passed.values, passed.source)
        result = self._body(function, body)
        self.step(body.end, closing=True)
        if self.context.marking:
            describe = partial(leaf_layout, function.result)
            leaves = result.read(self.context, kinds_of(function.result))
            self.context.mark(debug_info.Leave(cast(Frame, variables.frame), describe), *leaves)
        return result

    def _body(self, function: tree.Function, body: tree.Block) -> Place:
        b, exits, kinds = self.b, self.exits, kinds_of(function.result)
        ends_in_return = tree.Return in map(type, body.statements)
        if facts_of(function).returns == ends_in_return:
            self.run(body.statements)
            return exits.result or Values(zeros(b, kinds))
        parameters = self.variables.scope
        exits.slots = [b.variable(IR_TYPE[kind]) for kind in kinds]
        with b.block() as exits.returned:
            self.run(body.statements)
        self.variables.scope = parameters  # A lane that returned early never met the locals.
        return exits.result or Values([slot.get() for slot in exits.slots])

    def define_globals(self, globals_: Iterable[tree.Variable]) -> None:
        b, variables = self.b, self.variables
        for variable in globals_:
            b.span = variable.span
            if variable.storage is Storage.GROUPSHARED:
                variables.define_groupshared(variable)
            elif variable.value is not None:
                variables.declare(variable, Table(variable.value, kinds_of(variable.type)).whole())
            else:
                variables.places[variable] = Unborn()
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


def _ways_to_change(call: tree.Call, argument: tree.Expression) -> float:
    """How many ways the callee has to write to the variable that an argument is part of."""
    root = root_of(argument)
    if root is None or root.storage not in OWN:
        return math.inf
    pairs = zip(call.function.parameters, call.arguments, strict=True)
    return sum(p.storage is not Storage.IN and root_of(other) is root for p, other in pairs)
