"""Evaluates an expression over the variables that one statement of a shader can see."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from hlsl.check import tree
from hlsl.check.check import exclusively
from hlsl.check.watch import check_expression
from hlsl.classes import dataclass
from hlsl.compiler import Compiled
from hlsl.diagnostics import error
from hlsl.ir.builder import Builder
from hlsl.ir.debug_info import Frame, Scope, SourceVariable, visible
from hlsl.ir.nodes import Value
from hlsl.lower.calls import Lowerer
from hlsl.lower.context import Context
from hlsl.lower.describe import leaf_layout
from hlsl.lower.places import Place, Translate
from hlsl.lower.rays.frame import RayFrame
from hlsl.lower.scalars import Leaves
from hlsl.lower.usage import EFFECTS, Usage
from hlsl.options import RAY_STAGES
from hlsl.reflection import Binding, Layout


@dataclass(frozen=True, eq=False)
class Watch:
    """A checked expression, and what it needs."""

    layout: Layout  # Its type, in leaves.
    compiled: Compiled
    frame: Frame
    expression: tree.Expression
    usage: Usage
    existing: dict[tree.Variable, Place]  # The shader's variables that it names.
    fresh: tuple[tree.Variable, ...]  # Statics that the shader itself never uses.
    unused: dict[tree.Variable, Binding]  # Their rows are to follow those of the shader's own.


def compile_watch(
    compiled: Compiled, text: str, frame: Frame, scope: Scope | None, *, reads_unused: bool = False
) -> Watch:
    """Raises CompileError, also if the expression would change one of the shader's variables."""
    program, locals_ = compiled.program, _origins(reversed(list(visible(scope))))
    function = cast(tree.Function, frame.origin)
    checked = check_expression(text, program, function, list(locals_), reads_unused=reads_unused)
    places = _origins(compiled.debug_info.globals) | locals_
    fresh = tuple(variable for variable in checked.globals if variable not in places)
    with exclusively():
        usage = Usage([checked.expression, *(variable.initializer for variable in fresh)])
    existing = {variable: place for variable, place in places.items() if variable in usage.named}
    changes = None in usage.assigned or not usage.assigned.isdisjoint(existing)
    if changes or any(name.startswith(EFFECTS) for name in usage.builtins):
        raise error(checked.expression.span, "a watch cannot change anything")
    return Watch(
        leaf_layout(checked.expression.type),
        compiled,
        frame,
        checked.expression,
        usage,
        existing,
        fresh,
        checked.unused,
    )


def _origins(variables: Iterable[SourceVariable]) -> dict[tree.Variable, Place]:
    return dict(cast(tuple[tree.Variable, Place], variable.origin) for variable in variables)


def lower_expression(
    watch: Watch, b: Builder, descriptors: Value, bindings: Value, translate: Translate
) -> Leaves:
    """Emits the expression where the builder stands, and returns its leaves.

    `translate` gives the stand-in, in `b`, of one of the shader's IR Variables, of an operand of a
    `Declared` mark, or of a SCRATCH. It is called before any region is opened. The code has marks,
    which tell a debugger whether it reads memory that the shader may change. May raise
    CompileError.
    """
    compiled = watch.compiled
    tables = (descriptors, bindings)
    program = replace(compiled.program, bindings=compiled.program.bindings | watch.unused)
    context = Context(b, program, tables, compiled.reflection.lanes, marking=True)
    if program.stage in RAY_STAGES:
        context.ray_frame = RayFrame.of(b.parameters[2 : len(compiled.function.parameters)])
    lowerer = Lowerer(context, watch.usage)
    lowerer.variables.frame = watch.frame
    for variable, place in watch.existing.items():
        if (moved := place.translated(translate)) is None:
            raise error(watch.expression.span, f"'{variable.name}' cannot be read here")
        lowerer.variables.places[variable] = moved
    lowerer.define_globals(watch.fresh)
    return lowerer.evaluate(watch.expression)
