"""Source files to a checked `Program`."""

import gc
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace

from hlsl.check import entry, expressions
from hlsl.check.bindings import assign_registers
from hlsl.check.conversions import concrete, contents
from hlsl.check.reach import Reach
from hlsl.check.revision import revise
from hlsl.check.scope import Routine, Scope, Uses
from hlsl.check.statements import check_body
from hlsl.check.tree import Expression, Function, Program, Variable
from hlsl.check.unit import Context, Unit
from hlsl.check.units import build_unit
from hlsl.diagnostics import CompileError, Diagnostic, Severity, error
from hlsl.options import Options
from hlsl.recent import Recent
from hlsl.reflection import Binding
from hlsl.sources import Sources
from hlsl.span import Span
from hlsl.syntax.outline import Excerpt, outline
from hlsl.syntax.parser import parse
from hlsl.syntax.preprocessor import run_preprocessor
from hlsl.syntax.tokens import tokenize
from hlsl.syntax.transcript import MAX_ERRORS, Transcript

# In a shader up to this size, every function is checked. In a larger one, those that the entry
# point cannot reach are checked only in the main file, and only if that is within this size.
THOROUGH_TOKENS = 12_000
WATCH_FILE = "<watch>"
_PYTHON_FRAMES = 30_000  # Enough for the deepest nesting that the limits allow.
_units: Recent[tuple[str, Options], Unit] = Recent(24)
_lock = threading.RLock()  # Checking a body late changes a unit that programs share.


@dataclass(frozen=True, slots=True)
class Watch:
    """A checked expression, with the statics and resources that it can reach."""

    expression: Expression
    globals: list[Variable]
    bindings: dict[Variable, Binding]  # Only those that the program itself binds.


def check(path: str, sources: Sources, options: Options) -> Program:
    """Raises CompileError with every error found, up to a limit."""
    entry.stage_of(options.profile)
    with exclusively():
        transcript = run_preprocessor(path, sources, options)
        transcript.raise_errors()
        try:
            return _check(transcript, options)
        except CompileError as failure:
            raise CompileError(transcript.quote(failure.diagnostics)[:MAX_ERRORS]) from None


@contextmanager
def exclusively() -> Iterator[None]:
    """One check at a time, with room to recurse, and without the cost of the cycle collector."""
    with _lock:
        frames, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        sys.setrecursionlimit(max(frames, _PYTHON_FRAMES))
        gc.disable()
        try:
            yield
        finally:
            sys.setrecursionlimit(frames)
            if was_collecting:
                gc.enable()


def _check(transcript: Transcript, options: Options) -> Program:
    key = transcript.main, transcript.options
    last = _units.take(key)
    instances = len(last.origins) if last else 0
    unit = build_unit(transcript, options, last)
    unit.options = options
    try:
        program = _link(unit)
    except CompileError:
        if len(unit.origins) == instances:  # Else an instance may be broken, and only said so once.
            _keep(key, unit)
        raise
    _keep(key, unit)
    return program


def _keep(key: tuple[str, Options], unit: Unit) -> None:
    if unit.is_reusable and (unit.headers or unit).is_reusable:
        _units.put(key, unit)


def _link(unit: Unit) -> Program:
    stage = entry.stage_of(unit.options.profile)
    problems: list[Diagnostic] = []
    interface = None
    uses: Uses = {}
    try:
        routine = entry.find_entry(unit)
        uses = {routine: routine.function.span}
        interface = entry.describe(unit, routine, stage)
    except CompileError as failure:
        # A declaration that failed may have been the entry point itself.
        problems += [] if _errors(unit.diagnostics) else failure.diagnostics
    reach = Reach(unit, interface.uses if interface else uses)
    checked = dict.fromkeys([*reach.routines, *_check_unreached(unit)])
    found = [*unit.diagnostics, *(d for routine in checked for d in routine.diagnostics)]
    errors = _errors(found) or reach.diagnostics
    if errors or problems or interface is None:
        raise CompileError(_in_source_order(unit, [*errors, *problems]))
    if unit.pixel_position in reach.statics:
        entry.supply_position(unit, interface)
    return Program(
        unit.options,
        stage,
        interface.function,
        interface.inputs,
        interface.outputs,
        assign_registers(unit, reach.resources),
        reach.statics,
        [interface.function, *(r.function for r in reach.routines if r is not interface.routine)],
        copy(unit),  # A later edit gives the unit itself another transcript.
        interface.uniforms,
        interface.group_size,
        interface.wave_size,
        interface.early_depth,
        interface.root_signature,
        unit.transcript.quote(_in_source_order(unit, [*unit.transcript.diagnostics, *found])),
    )


def _check_unreached(unit: Unit) -> list[Routine]:
    """DXC reports errors in functions that nothing calls, and so do we where that is cheap."""
    routines = [routine for routine in unit.all_routines() if not routine.context.instance_depth]
    if len(unit.transcript.tokens) > THOROUGH_TOKENS:
        routines = [r for r in routines if r.function.span.file == unit.transcript.main]
        sizes = (len(r.context.excerpt.bodies.get(_body_index(r), ())) for r in routines)
        routines = routines if sum(sizes) <= THOROUGH_TOKENS else []
    for routine in routines:
        check_body(routine)
    return routines


def _body_index(routine: Routine) -> int:
    return routine.node.body if isinstance(routine.node.body, int) else -1


def _errors(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [diagnostic for diagnostic in diagnostics if diagnostic.severity is Severity.ERROR]


def _in_source_order(unit: Unit, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    main = unit.transcript.main
    return sorted(diagnostics, key=lambda d: (d.span.file == main, d.span))


def check_expression(
    text: str, program: Program, function: Function | None = None, visible: Iterable[Variable] = ()
) -> Watch:
    """Checks an expression as if it stood in `function`, with the `visible` locals in scope.

    Of two locals with one name, the later hides the earlier. Raises CompileError.
    """
    function, transcript = function or program.entry, program.unit.transcript
    routine = function.scope
    assert isinstance(routine, Routine)
    home, unit = routine.context, program.unit.original
    scope = Scope(home.scope)
    scope.names = {v.name: (v, 0) for v in (*function.parameters, *visible) if v.name != "this"}
    try:
        with exclusively():
            if not unit.is_current(transcript):  # Calls must run this program's functions.
                revise(unit, transcript, outline(transcript.tokens))
            cx = replace(home, scope=scope, routine=routine, uses={}, diagnostics=[])
            cx.excerpt = Excerpt(transcript.expand(tokenize(text, WATCH_FILE, 1)))
            return _watch(cx, program)
    except CompileError as failure:
        lines = Transcript(files={**transcript.files, WATCH_FILE: text})
        raise CompileError(lines.quote(failure.diagnostics)) from None


def _watch(cx: Context, program: Program) -> Watch:
    whole = Span(WATCH_FILE, 1, 1)
    if not cx.excerpt.tokens:
        raise error(whole, "expected an expression")
    node = parse(cx.excerpt.tokens, cx, is_expression=True)
    expression = contents(cx, concrete(expressions.value(cx, node)))
    reach = Reach(program.unit, cx.uses)
    if errors := _errors(d for r in reach.routines for d in r.diagnostics) or reach.diagnostics:
        raise CompileError(errors)
    for resource in reach.resources - program.bindings.keys():
        raise error(whole, f"the shader does not use '{resource.name}', so nothing is bound to it")
    return Watch(expression, reach.statics, {v: program.bindings[v] for v in reach.resources})
