"""Gives each source variable a place, and records it for debuggers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from hlsl.check import tree
from hlsl.check.types import Array, Type
from hlsl.ir import debug_info
from hlsl.ir.debug_info import DebugInfo, Frame, Lifetime, Scope, Slot, SourceVariable
from hlsl.ir.nodes import Value
from hlsl.lower.context import Context, is_constant
from hlsl.lower.describe import leaf_layout, placement
from hlsl.lower.places import Addressed, Place, Registers, Unborn, Values
from hlsl.lower.scalars import CELL_TYPE, Leaves, kinds_of, zeros
from hlsl.lower.stores import (
    AliasedGroupshared,
    Arrays,
    Groupshared,
    Handles,
    Table,
    VariableStore,
    cell_size,
)
from hlsl.lower.usage import Usage
from hlsl.options import GROUP_STAGES
from hlsl.reflection import Layout

MAX_VARIABLE_LEAVES = 1 << 14  # Direct3D's 4,096 temporary registers.
MAX_ARRAY_LEAVES = 1 << 17  # All arrays together, counting each inlined copy.
MAX_GROUPSHARED_BYTES = 1 << 17  # Direct3D allows 32 KiB, but we give a 16-bit leaf four bytes.
_MAX_REGISTERS = 512
_UNBOUNDED = 1 << 32

_GLOBAL = frozenset({Lifetime.STATIC, Lifetime.GROUPSHARED})
_LIFETIMES = {
    **dict.fromkeys(tree.Storage, Lifetime.PARAMETER),
    tree.Storage.LOCAL: Lifetime.LOCAL,
    tree.Storage.STATIC: Lifetime.STATIC,
    tree.Storage.GROUPSHARED: Lifetime.GROUPSHARED,
}


class Variables:
    def __init__(self, context: Context, usage: Usage) -> None:
        self.context = context
        self.usage = usage
        self.debug_info = DebugInfo()
        self.frame: Frame | None = None
        self.scope: Scope | None = None
        # No function can reach itself, so a variable has one place at a time.
        self.places: dict[tree.Variable, Place] = {}
        self._globals: dict[tree.Variable, SourceVariable] = {}
        self._describe = partial(_describe, context)
        self._array_leaves = 0
        self._groupshared_bytes = 0
        self._aliased: AliasedGroupshared | None = None  # The first aliased variable's store.

    def place(self, variable: tree.Variable) -> Place:
        if (place := self.places.get(variable)) is None:
            place = self.places[variable] = self._undeclared(variable)
        return place

    def _undeclared(self, variable: tree.Variable) -> Place:
        if variable.value is not None:
            return Table(variable.value, kinds_of(variable.type)).whole()
        if variable.storage is tree.Storage.RESOURCE:
            count = _UNBOUNDED if is_unbounded(variable.type) else variable.type.size
            return Addressed(Handles(variable), range(count))
        raise self.context.error(f"'{variable.name}' has no value here")

    def define(
        self, variable: tree.Variable, values: Leaves | None, source: Registers | None = None
    ) -> None:
        """Brings a variable into being, with a first value or without. If that was read from a
        `source` with holes, the variable has the same ones."""
        if values and source and variable not in self.usage.indexed:
            self.declare(variable, self.copy(values, source))
        else:
            self.declare(variable, self._allocate(variable, values), initialized=values is not None)

    def copy(self, values: Leaves, source: Registers) -> Registers:
        self.context.spend(len(values))
        copies = Registers([self.context.b.variable(x.type, x) for x in values])
        copies.doubt(self.context, source)
        return copies

    def check_size(self, variable: tree.Variable) -> None:
        if variable.type.size > MAX_VARIABLE_LEAVES:
            raise self.context.error(
                f"'{variable.name}' is too large: the limit is {MAX_VARIABLE_LEAVES:,} components"
            )

    def _allocate(self, variable: tree.Variable, values: Leaves | None) -> Place:
        context, usage, size = self.context, self.usage, variable.type.size
        indexed = variable in usage.indexed
        if values is not None and variable not in usage.assigned:
            if not indexed:
                return Values(values)
            if all(map(is_constant, values)):
                return Table([x.constant for x in values], kinds_of(variable.type)).whole()
        if size > MAX_VARIABLE_LEAVES and values is None and variable not in usage.named:
            return Unborn()
        self.check_size(variable)
        context.spend(size)
        if indexed or size > _MAX_REGISTERS:
            return self._arrays(variable, values)
        first = zeros(context.b, kinds_of(variable.type)) if values is None else values
        registers = Registers([context.b.variable(x.type, x) for x in first])
        if values is None:
            registers.doubt(context)
        return registers

    def _arrays(self, variable: tree.Variable, values: Leaves | None) -> Place:
        context, kinds = self.context, kinds_of(variable.type)
        cells = dict.fromkeys(CELL_TYPE[kind] for kind in kinds)
        self._array_leaves += len(cells) * len(kinds)
        if self._array_leaves > MAX_ARRAY_LEAVES:
            raise context.error(
                f"the shader's arrays are too large: over {MAX_ARRAY_LEAVES:,} components in all"
            )
        store = Arrays({cell: context.b.array(cell, len(kinds)) for cell in cells})
        place = Addressed(store, range(len(kinds)))
        if values is not None:
            place.write(context, kinds, values)
        return place

    def define_groupshared(self, variable: tree.Variable) -> None:
        context, count = self.context, variable.type.size
        context.require_stage("groupshared memory", *GROUP_STAGES)
        if variable.aliased:
            self._define_aliased(variable)
            return
        unit = cell_size(kinds_of(variable.type)) if count <= MAX_GROUPSHARED_BYTES else 4
        store = Groupshared(self._groupshared_memory(count * unit), unit)
        self.declare(variable, Addressed(store, range(0, count * unit, unit)), initialized=False)

    def _define_aliased(self, variable: tree.Variable) -> None:
        program = self.context.program
        layouts = {v: program.unit.layouts.of_raw(v.type) for v in program.globals if v.aliased}
        if variable not in layouts:
            raise self.context.error(
                f"'{variable.name}' cannot be read: the shader does not use it"
            )
        if self._aliased is None:
            size = max(layout.size for layout in layouts.values())
            memory = self._groupshared_memory(size + -size % 4)
            store = self._aliased = AliasedGroupshared(variable.name, memory)
        else:
            store = AliasedGroupshared(variable.name, self._aliased.buffer)
            store.variable = self._aliased.variable
        addresses = placement(variable.type, layouts[variable]).addresses
        self.declare(variable, Addressed(store, addresses), initialized=False)

    def _groupshared_memory(self, size: int) -> Value:
        self._groupshared_bytes += size
        if self._groupshared_bytes > MAX_GROUPSHARED_BYTES:
            raise self.context.error(f"groupshared memory is over {MAX_GROUPSHARED_BYTES:,} bytes")
        return self.context.b.scratch(size)

    def declare(self, variable: tree.Variable, place: Place, *, initialized: bool = True) -> None:
        """Names a place, which may be another variable's too."""
        self.places[variable] = place
        if not self.context.marking:
            return
        lifetime = _LIFETIMES[variable.storage]
        is_global = lifetime in _GLOBAL
        source = SourceVariable(
            variable.name,
            variable.span,
            lifetime,
            None if is_global else self.frame,
            initialized,
            (variable, place),
            self._describe,
        )
        if type(place) is Addressed and isinstance(place.store, VariableStore):
            place.store.variable = place.store.variable or source
        self.context.mark(debug_info.Declared(source), *place.dependencies)
        if is_global:
            self._globals[variable] = source
            self.debug_info.globals.append(source)
        else:
            self.debug_info.variables.append(source)
            self.scope = Scope(source, self.scope)

    def reveal(self, static: tree.Variable) -> None:
        """Brings a static local into scope."""
        if source := self._globals.get(static):
            self.scope = Scope(source, self.scope)


def _describe(context: Context, origin: Any) -> tuple[Layout, Sequence[Slot]]:
    variable, place = origin
    return leaf_layout(variable.type), place.slots(context, kinds_of(variable.type))


def is_unbounded(type_: Type) -> bool:
    return isinstance(type_, Array) and type_.count is None
