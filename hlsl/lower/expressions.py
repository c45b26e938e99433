"""Lowers expressions, to the values of their leaves or to places."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, cast

from hlsl.check import tree
from hlsl.check.types import Numeric, Resource, is_unsized
from hlsl.ir import debug_info
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL, U32
from hlsl.lower import intrinsics, methods
from hlsl.lower.blocks import LaidOut, Pointee, StorageBuffer
from hlsl.lower.context import Context, is_constant
from hlsl.lower.describe import leaf_layout, placement
from hlsl.lower.intrinsics import dialects
from hlsl.lower.places import Addressed, BitField, Place, Registers, Values
from hlsl.lower.rays import queries
from hlsl.lower.scalars import (
    HALF,
    IR_TYPE,
    UNARY,
    Leaves,
    constants,
    convert,
    convert_all,
    kinds_of,
)
from hlsl.lower.stores import Buffer, ConstantBuffer, Table
from hlsl.lower.texels import Texel, Texture
from hlsl.lower.usage import CHILDREN, Usage, root_of, spelling
from hlsl.lower.variables import Variables, is_unbounded
from hlsl.reflection import RegisterClass, Scalar, Shape

_MAX_SPECULATED_NODES = 24  # Up to here, computing both sides of a choice beats branching.
# By operation and operand: what the first operand is where that one is used.
_USED_WHEN = dict.fromkeys([("&", 1), ("and", 1), ("select", 1)], True)
_USED_WHEN |= dict.fromkeys([("|", 1), ("or", 1), ("select", 2)], False)
_MAX_LEAVES = 1 << 16
_PARTS = (tree.Name, tree.Select, tree.Swizzle)
_HARMLESS = frozenset(
    {tree.Constant, tree.Name, tree.Select, tree.BitField, tree.Swizzle, tree.Index, tree.Contents}
    | {tree.Convert, tree.Construct, tree.Unary, tree.Binary, tree.Conditional, tree.Held}
)


class Expressions(ABC):
    def __init__(self, context: Context, usage: Usage) -> None:
        self.context = context
        self.b = context.b
        self.usage = usage
        self.variables = Variables(context, usage)
        self._held: Callable[[], Leaves] = list
        self._operators = dialects.operators(context.options)
        self._constants: dict[tree.Constant, Leaves] = {}

    @abstractmethod
    def call(self, node: tree.Call) -> Place:
        """Its result, which is in Registers only if it has holes."""

    def evaluate(self, node: tree.Expression) -> Leaves:
        """The list may be shared, and must not be changed."""
        size = node.type.size
        if size > _MAX_LEAVES:
            self.b.span = node.span
            raise self.context.error(f"a value of more than {_MAX_LEAVES:,} components is copied")
        self.context.spend(size + 1)
        return _VALUES[type(node)](self, node)

    def scalar(self, node: tree.Expression) -> Value:
        return self.evaluate(node)[0]

    def place(self, node: tree.Expression) -> Place:
        find = _PLACES.get(type(node))
        return find(self, node) if find else Values(self.evaluate(node))

    def evaluate_copy(self, node: tree.Expression) -> tuple[Leaves, Registers | None]:
        """A new variable's value, with its source if that is a vector, matrix or struct with
        holes. Only using a hole is a mistake, and copying it is not."""
        if not (self.context.marking and node.type.size > 1 and self._may_have_holes(node)):
            return self.evaluate(node), None
        place = self.place(node)
        if type(place) is not Registers:
            return self.read(place, node), None
        return place.read(self.context, kinds_of(node.type)), place

    def evaluate_aggregate(self, node: tree.Expression) -> tuple[Leaves, Registers | None]:
        """For an assignment or a result, where only a struct or an array may have holes."""
        if type(node.type) is Numeric:
            return self.evaluate(node), None
        return self.evaluate_copy(node)

    def _may_have_holes(self, node: tree.Expression) -> bool:
        root = root_of(node) if type(node) in _PARTS else None
        whole = self.variables.places.get(root) if root else None
        doubtful = type(whole) is Registers and whole.doubtful(self.context)
        return bool(doubtful) or type(node) is tree.Call

    def with_held(self, held: Callable[[], Leaves], node: tree.Expression) -> Leaves:
        outer, self._held = self._held, held
        values = self.evaluate(node)
        self._held = outer
        return values

    def copy_out(self, output: tree.Output, target: Place, values: Leaves) -> None:
        converted = self.with_held(lambda: values, output.copy_out)
        self.b.span = output.span
        target.write(self.context, kinds_of(output.target.type), converted)

    # Places.

    def _name(self, node: tree.Name) -> Place:
        if (place := self.variables.places.get(node.variable)) is not None:
            return place
        self.b.span = node.span
        return self.variables.place(node.variable)

    def _table(self, node: tree.Constant) -> Place:
        return Table(node.values, kinds_of(node.type)).whole()

    def _select(self, node: tree.Select) -> Place:
        base, first = self.place(node.base), node.member.slot
        if type(base) is LaidOut:
            return base.member(node.member)
        if not node.type.size and is_unsized(node.type):
            self.b.span = node.span
            raise self.context.error(
                f"'{node.member.name}' is unsized, so it needs a storage buffer or a pointer"
            )
        return base.pick(range(first, first + node.type.size))

    def _bit_field(self, node: tree.BitField) -> Place:
        slot = node.member.slot
        word = self.place(node.base).pick(range(slot, slot + 1))
        return BitField(word, kinds_of(node.base.type)[slot], *node.member.bits or (0, 0))

    def _swizzle(self, node: tree.Swizzle) -> Place:
        return self.place(node.base).pick(node.picks)

    def _index(self, node: tree.Index) -> Place:
        base, index = self.place(node.base), self.scalar(node.index)
        self.b.span = node.span
        index, size = index.to(U32), node.type.size
        if type(base) is LaidOut:
            return base.element(self.context, spelling(node.base), index)
        if not size:
            return Values([])
        unbounded = is_unbounded(node.base.type)
        count = (1 << 31) // size if unbounded else node.base.type.size // size
        if is_constant(index) and index.constant < count:
            return base.pick(range(index.constant * size, (index.constant + 1) * size))
        if self.context.marking and not unbounded:
            subscript = debug_info.Subscript(spelling(node.base))
            self.context.mark(subscript, index < count, index, self.b.constant(U32, count))
        return base.index(index, count, size)

    def _result(self, node: tree.Call) -> Place:
        return self.call(node) if self.context.marking else Values(self.evaluate(node))

    def _contents(self, node: tree.Contents) -> Place:
        handle, type_ = self.scalar(node.resource), cast(Resource, node.resource.type)
        if type_.shape is Shape.RAW:
            store = StorageBuffer(spelling(node.resource), type_, handle)
            return LaidOut(store, node.type, node.layout).simplest()
        addresses, stored = placement(node.type, node.layout)
        return Addressed(ConstantBuffer(handle, stored), addresses)

    def _pointee(self, node: tree.Pointee) -> Place:
        store = Pointee(spelling(node), node.table, self.scalar(node.address))
        return LaidOut(store, node.type, node.layout).simplest()

    def _element(self, node: tree.Element) -> Place:
        handle = self.scalar(node.resource)
        level = self.scalar(node.level) if node.level else self.b.constant(U32, 0)
        index = self.evaluate(node.index)
        name, type_ = spelling(node.resource), cast(Resource, node.resource.type)
        if node.layout is None:
            return Texel(Texture(name, type_, handle), index, level)
        addresses, stored = placement(node.type, node.layout)
        store = Buffer(name, type_, handle, index[0].to(U32), node.layout.size, stored=stored)
        return Addressed(store, addresses)

    # Values.

    def _read_name(self, node: tree.Name) -> Leaves:
        place = self.variables.places.get(node.variable) or self._name(node)
        return place.values if type(place) is Values else self.read(place, node)

    def _read(self, node: tree.Expression) -> Leaves:
        place = _PLACES[type(node)](self, node)
        return place.values if type(place) is Values else self.read(place, node)

    def read(self, place: Place, node: tree.Expression) -> Leaves:
        self.b.span = node.span
        if self.context.marking and type(node.type) is Numeric:
            place.mark_read(self.context, partial(spelling, node))
        return place.read(self.context, kinds_of(node.type))

    def _constant(self, node: tree.Constant) -> Leaves:
        if (values := self._constants.get(node)) is None:
            values = self._constants[node] = constants(self.b, kinds_of(node.type), node.values)
        if self.context.marking and not all(map(math.isfinite, node.values)):
            self.b.span = node.span
            self.context.mark_operation(debug_info.CONSTANT, (), values)
        return values

    def _heap_resource(self, node: tree.HeapResource) -> Leaves:
        if cast(Resource, node.heap.type).shape is Shape.STRUCTURES:
            return [self.context.resolve(node.heap, self.scalar(node.index)).handle]
        handle = self.context.handle(node.heap, self.scalar(node.index).to(U32))
        is_uav = cast(Resource, node.type).register_class is RegisterClass.UAV
        return [self.context.as_uav(handle) if is_uav else handle]

    def _array_length(self, node: tree.ArrayLength) -> Leaves:
        array = self.place(node.array)
        self.b.span = node.span
        if type(array) is not LaidOut:
            raise self.context.error("only an array in a storage buffer has a length to ask for")
        return [array.length(self.context)]

    def _print(self, node: tree.Print) -> Leaves:
        leaves = [leaf for argument in node.arguments for leaf in self.evaluate(argument)]
        self.b.span = node.span
        types = [argument.type for argument in node.arguments]
        self.context.mark(
            debug_info.Print(node.format, lambda: tuple(map(leaf_layout, types))), *leaves
        )
        return []

    def _convert(self, node: tree.Convert) -> Leaves:
        operand, sources = node.operand, kinds_of(node.operand.type)
        if node.picks is None:
            values = self.evaluate(operand)
        elif type(operand) is tree.Name and len(node.picks) < len(sources):
            # What a truncation drops is not read, and so need not have been written.
            place = self._name(operand).pick(node.picks)
            if self.context.marking:
                place.mark_read(self.context, partial(spelling, operand))
            values = place.read(self.context, [sources[leaf] for leaf in node.picks])
        else:
            whole = self.evaluate(operand)
            values = [whole[leaf] for leaf in node.picks]
        if node.picks is not None:
            sources = tuple([sources[leaf] for leaf in node.picks])
        return self._converted(node, values, sources)

    def _construct(self, node: tree.Construct) -> Leaves:
        values = [leaf for part in node.parts for leaf in self.evaluate(part)]
        return self._converted(node, values, [k for p in node.parts for k in kinds_of(p.type)])

    def _converted(self, node: tree.Expression, values: Leaves, kinds: Sequence[Scalar]) -> Leaves:
        wanted = kinds_of(node.type)
        if wanted == tuple(kinds):
            return values
        self.b.span = node.span
        triples = zip(values, kinds, wanted, strict=False)
        results = [x if have is want else convert(x, want) for x, have, want in triples]
        if self.context.marking and (HALF in wanted or Scalar.DOUBLE in kinds):  # It may overflow.
            self.context.mark_operation(f"({node.type})", [values], results)
        return results

    def _unary(self, node: tree.Unary) -> Leaves:
        operand = self.evaluate(node.operand)
        self.b.span = node.span
        return list(map(UNARY[node.operator], operand))

    def _binary(self, node: tree.Binary) -> Leaves:
        first, symbol = node.left, node.operator
        if type(first.operand if type(first) is tree.Convert else first) is tree.Held:
            # In `x += f()`, x is read after the call.
            right, left = self.evaluate(node.right), self.evaluate(first)
        elif symbol in ("&", "|"):
            left = self.evaluate(first)
            right = self._operand(node.right, left, _USED_WHEN[symbol, 1])
        else:
            left, right = self.evaluate(first), self.evaluate(node.right)
        self.b.span = node.span
        results = list(map(self._operators[symbol], left, right))
        if results[0].type.is_float:
            if (kinds := kinds_of(node.type))[0] is HALF:
                results = convert_all(results, kinds)
            if self.context.marking:
                self.context.mark_operation(symbol, (left, right), results)
        return results

    def _operand(self, node: tree.Expression, tests: Leaves, when: bool) -> Leaves:
        """Every lane evaluates it, but it is used only where `tests` equal `when`.
        So `found && t < 1` is no read of an unset `t`, even where `&&` does not short-circuit."""
        if not (self.context.marking and tests[0].type is BOOL and _is_cheap(node)):
            return self.evaluate(node)
        with self.context.guarded(reduce(or_, (test if when else ~test for test in tests))):
            return self.evaluate(node)

    def _conditional(self, node: tree.Conditional) -> Leaves:
        b, condition = self.b, self.scalar(node.condition)
        if is_constant(condition):
            return self.evaluate(node.then if condition.constant else node.otherwise)
        if _is_cheap(node.then, node.otherwise):
            with self.context.guarded(condition):
                then = self.evaluate(node.then)
            with self.context.guarded(~condition):
                otherwise = self.evaluate(node.otherwise)
            b.span = node.span
            return [_choose(condition, x, y) for x, y in zip(then, otherwise, strict=True)]
        slots = [b.variable(IR_TYPE[kind]) for kind in kinds_of(node.type)]
        for region, side in ((b.if_(condition), node.then), (b.else_(), node.otherwise)):
            with region:
                for slot, value in zip(slots, self.evaluate(side), strict=True):
                    slot.set(value)
        return [slot.get() for slot in slots]

    def _comma(self, node: tree.Comma) -> Leaves:
        self.evaluate(node.first)
        return self.evaluate(node.second)

    def _assign(self, node: tree.Assign) -> Leaves:
        values, source = self.evaluate_aggregate(node.value)
        target = self.place(node.target)
        self.b.span = node.span
        kinds = kinds_of(node.target.type)
        target.write(self.context, kinds, values)
        if source and type(target) is Registers:
            target.doubt(self.context, source)
        return [target.wrapped(values[0])] if type(target) is BitField else values

    def _update(self, node: tree.Update) -> Leaves:
        """The target is found and read only after the right side, as in an assignment."""
        found: list[tuple[Place, Leaves]] = []

        def read_target() -> Leaves:
            place = self.place(node.target)
            found.append((place, self.read(place, node.target)))
            return found[-1][1]

        values = self.with_held(read_target, node.value)
        [(target, old)] = found
        self.b.span = node.span
        target.write(self.context, kinds_of(node.target.type), values)
        if node.gives_old:
            return old
        return [target.wrapped(values[0])] if type(target) is BitField else values

    # Intrinsics and methods.

    def argument_order(self, call: tree.Call | tree.Intrinsic | tree.Method) -> int:
        """A slice's step. DXC goes from last to first, which we follow only where it can show,
        since stepping is clearer from left to right."""
        return -1 if call in self.usage.order_matters and self.context.program.unit.is_dxil else 1

    def _query_method(self, node: tree.Intrinsic) -> Leaves:
        query, *others = node.arguments
        place = self.place(query.target if isinstance(query, tree.Output) else query)
        order = self.argument_order(node)
        arguments = [self.evaluate(argument) for argument in others[::order]][::order]
        self.b.span = node.span
        return queries.lower(self.context, node, place, arguments)

    def _intrinsic(self, node: tree.Intrinsic) -> Leaves:
        if node.name.startswith(queries.PREFIX):
            return self._query_method(node)
        arguments: list[Leaves] = []
        outputs = []
        target = self.place(node.arguments[0]) if node.name in intrinsics.ON_PLACES else None
        order = 1 if node.is_operator else self.argument_order(node)
        for argument in node.arguments[target is not None :][::order]:
            if isinstance(argument, tree.Output):
                outputs.append((argument, place := self.place(argument.target)))
                if argument.copy_in:  # A payload, whose type is its place's.
                    arguments.append(place.read(self.context, kinds_of(argument.type)))
            elif order == 1 and (when := _USED_WHEN.get((node.name, len(arguments)))) is not None:
                arguments.append(self._operand(argument, arguments[0], when))
            else:
                arguments.append(self.evaluate(argument))
        arguments, outputs = arguments[::order], outputs[::order]
        self.b.span = node.span
        kinds = kinds_of(node.type)
        for output, _ in outputs:
            kinds += kinds_of(output.type)
        results = intrinsics.lower(self.context, node, target, arguments, kinds)
        start = node.type.size
        for output, place in outputs:
            self.copy_out(output, place, results[start : start + output.type.size])
            start += output.type.size
        return results[: node.type.size]

    def _method(self, node: tree.Method) -> Leaves:
        handle = self.scalar(node.resource)
        arguments, outputs = {}, {}
        for name, argument in list(node.arguments.items())[:: self.argument_order(node)]:
            if isinstance(argument, tree.Output):
                outputs[name] = (argument, self.place(argument.target))
            else:
                arguments[name] = self.evaluate(argument)
        self.b.span = node.span
        result, produced = methods.lower(self.context, node, handle, arguments)
        for name, (output, place) in list(outputs.items())[:: self.argument_order(node)]:
            self.copy_out(output, place, convert_all([produced[name]], kinds_of(output.type)))
        return result


def _choose(condition: Value, x: Value, y: Value) -> Value:
    """As `select`, but `&&` and `||` come out as single operations."""
    if x.type is condition.type:
        if y.constant is False:
            return condition & x
        if x.constant is True:
            return condition | y
    return condition.builder.select(condition, x, y)


def _is_cheap(*sides: tree.Expression) -> bool:
    """Whether these have no effects and cost little, so that no branch need go round them."""
    pending: list[Any] = list(sides)
    for _ in range(_MAX_SPECULATED_NODES):
        node = pending.pop()
        kind = type(node)
        if kind not in _HARMLESS and not (kind is tree.Intrinsic and node.name in intrinsics.CHEAP):
            return False
        pending += CHILDREN[kind](node)
        if not pending:
            return True
    return False


_PLACES: dict[type, Callable[[Expressions, Any], Place]] = {
    tree.Name: Expressions._name,
    tree.Constant: Expressions._table,
    tree.Select: Expressions._select,
    tree.BitField: Expressions._bit_field,
    tree.Swizzle: Expressions._swizzle,
    tree.Index: Expressions._index,
    tree.Contents: Expressions._contents,
    tree.Pointee: Expressions._pointee,
    tree.Element: Expressions._element,
    tree.Call: Expressions._result,
}
_VALUES: dict[type, Callable[[Expressions, Any], Leaves]] = {
    **dict.fromkeys(_PLACES, Expressions._read),
    tree.Name: Expressions._read_name,
    tree.Constant: Expressions._constant,
    tree.HeapResource: Expressions._heap_resource,
    tree.String: lambda self, _: [],
    tree.ArrayLength: Expressions._array_length,
    tree.Print: Expressions._print,
    tree.Convert: Expressions._convert,
    tree.Construct: Expressions._construct,
    tree.Unary: Expressions._unary,
    tree.Binary: Expressions._binary,
    tree.Conditional: Expressions._conditional,
    tree.Comma: Expressions._comma,
    tree.Held: lambda self, _: self._held(),
    tree.Assign: Expressions._assign,
    tree.Update: Expressions._update,
    tree.Call: lambda self, node: self.call(node).read(self.context, kinds_of(node.type)),
    tree.Intrinsic: Expressions._intrinsic,
    tree.Method: Expressions._method,
}
