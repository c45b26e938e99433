"""An expression at one line, over a whole draw or dispatch: as an image, or as a search."""

from collections.abc import Sequence
from dataclasses import field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.capture.findings import Invocation, Thread
from engine.debug.errors import DebugError
from engine.debug.inspect.viewing import Image
from engine.debug.probes import result_buffers
from engine.debug.probes.calls import first_invocation, sandboxes_of
from engine.debug.probes.coverage import Measure, bind_canvas, canvas_index, measured, typical_pixel
from engine.debug.probes.instrumenting import (
    Collector,
    Instrument,
    Probe,
    Who,
    passing_reports,
    probed,
)
from engine.debug.probes.probe_hits import (
    ProbeHit,
    ProbeHits,
    Reporter,
    collect_hits,
    run_probed,
    shaders_of,
)
from engine.debug.probes.tagging import tagging
from engine.debug.probes.variations import with_codes
from engine.debug.stepping.expressions import Expression, any_true
from engine.pipeline.inputs import ShaderCode
from engine.replay import Replay
from engine.replay.running.sandbox import Sandbox
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.debug_info import Space, Statement
from hlsl.ir.nodes import Value
from hlsl.ir.types import F32, U32
from hlsl.options import RAY_STAGES, Stage

if TYPE_CHECKING:
    from hlsl.compiler import Compiled

PAINT = np.dtype([("reached", np.uint32), ("value", np.float32, (4,))])


@dataclass(frozen=True)
class _Question:
    """An expression, compiled at each inlined copy of a line."""

    text: str
    file: str
    line: int
    shader: int = field(repr=False)
    stage: Stage = field(repr=False)
    expressions: dict[Statement, Expression] = field(repr=False)

    def emit(self, probe: Probe, statement: Statement) -> list[Value]:
        return self.expressions[statement].emit(probe.b, probe.translate)


def _ask(
    replay: Replay, sandbox: Sandbox, text: str, file: str, line: int, stage: Stage | None
) -> _Question:
    """The line's own shader, or of two that share it the later stage's."""
    for shader, code in reversed(shaders_of(sandbox).items()):
        compiled = replay.compiled(shader)
        statements = compiled.debug_info.statements
        on_line = [each for each in statements if each.span[:2] == (file, line)]
        if on_line and stage in (None, code.reflection.stage):
            firsts = {each.frame: each for each in reversed(on_line)}.values()
            expressions = dict(_compile_near(compiled, text, first) for first in firsts)
            return _Question(text, file, line, shader, code.reflection.stage, expressions)
    raise DebugError(f"event {sandbox.events[0]} has no statement at {file}:{line}")


def _compile_near(
    compiled: "Compiled", text: str, first: Statement
) -> tuple[Statement, Expression]:
    """Just before the line, or as soon after its start as the variables that it declares exist."""
    own = [each for each in compiled.debug_info.statements if each.frame is first.frame]
    candidates = own[own.index(first) :]
    count = next((n for n, each in enumerate(candidates) if each.span.line != first.span.line), 0)
    errors = []
    for statement in candidates[: count + 1]:
        try:
            expression = Expression(compiled, text, statement.frame, statement.scope)
        except DebugError as error:
            errors.append(error)
        else:
            expression.require_numbers()
            return statement, expression
    raise errors[-1]


# Painting.


class Painting(NamedTuple):
    """A scalar fills red, green and blue. Alpha is 1 unless the expression has four components."""

    image: Image  # Zero where the line was not reached.
    reached: NDArray[np.bool_]
    type: str


class Painter(Instrument):
    """Reports whether it has a value, and the bits of four floats."""

    def __init__(self, probe: Probe) -> None:
        super().__init__(probe)
        self.hits = self.b.variable(U32)
        self._channels = [self.b.variable(F32) for _ in range(4)]

    def paint(self, leaves: Sequence[Value]) -> None:
        numbers = [leaf.to(F32) for leaf in leaves[:4]] * (3 if len(leaves) == 1 else 1)
        defaults = [self.b.constant(F32, each) for each in (0, 0, 0, 1)]
        for channel, number in zip(self._channels, numbers + defaults[len(numbers) :], strict=True):
            channel.set(number)

    def finish(self, results: Sequence[Value]) -> Sequence[Value]:
        return [self.hits.get(), *(channel.get().bitcast(U32) for channel in self._channels)]


_PAINTED_DIRECTLY = (Stage.PIXEL, Stage.COMPUTE, *RAY_STAGES)


@dataclass(frozen=True)
class Canvas(Collector):
    """Keeps what Painters report, where they were hit so many times at least."""

    hits: int = 1

    def collect(self, b: Builder, who: Who, reports: Sequence[Value]) -> None:
        index, inside = canvas_index(b, who.x, who.y, who.z)
        with b.if_(inside & (who.stage in _PAINTED_DIRECTLY)):
            reached = (reports[0] >= self.hits).to(U32)
            for number, word in enumerate((reached, *reports[1:])):
                b.store(b.buffer(result_buffers.RESULTS), index * PAINT.itemsize, word, 4 * number)


class _ExpressionPainter(Painter):
    def __init__(self, probe: Probe, recipe: "_Paint") -> None:
        super().__init__(probe)
        self._recipe = recipe

    def after(self, old: Value, new: Value) -> None:
        question, hit = self._recipe.question, self._recipe.hit
        if isinstance(old.detail, Statement) and old.detail in question.expressions:
            leaves = question.emit(self.probe, old.detail)
            with self.b.if_(~self.probe.discarded.get()):
                self.hits.set(self.hits.get() + 1)
                with self.b.if_(self.hits.get().eq(hit) if hit else True):
                    self.paint(leaves)


@dataclass(frozen=True)
class _Paint:
    question: _Question
    hit: int
    reports = 5

    def instruments(self, probe: Probe) -> list[Instrument]:
        return [_ExpressionPainter(probe, self)]


def paint(
    replay: Replay,
    event: int,
    file: str,
    line: int,
    expression: str,
    *,
    hit: int = 0,
    layer: int = 0,
    stage: Stage | None = None,
) -> Painting:
    """Its value the last time that the line runs, or the time that `hit` counts from 1.

    Each pixel shows the last fragment that passed the depth and stencil tests. The values of a
    vertex shader are interpolated, as are those that a geometry or mesh shader had when it wrote
    each vertex; a mesh shader's primitives stand in if no vertex has one. A dispatch gives a
    pixel for each thread whose z is `layer`.
    """
    question = _ask(replay, replay.sandbox(event), expression, file, line, stage)
    extents = (_extent(sandbox) for sandbox in sandboxes_of(replay, event))
    size = [max(each) for each in zip(*extents, strict=True)]
    recipe, collector = _Paint(question, max(hit, 0)), Canvas(hits=max(hit, 1))
    for carrier in _carriers(replay, event, recipe, collector):
        canvas = None
        for sandbox in sandboxes_of(replay, event):
            canvas = bind_canvas(sandbox, size, layer, canvas, PAINT)
            if carrier is None:
                run_probed(replay, sandbox, {question.shader: recipe}, collector)
                continue
            programs = with_codes(sandbox, shaders_of(sandbox) | {question.shader: carrier})
            pixel = passing_reports(recipe.reports)
            sandbox.run(
                observer=collector, programs={n: p.with_pixel(pixel) for n, p in programs.items()}
            )
        assert canvas is not None
        if (reached := canvas["reached"] != 0).any():
            break
    assert canvas is not None
    name = next(iter(question.expressions.values())).layout.name
    return Painting(np.where(reached[..., None], canvas["value"], np.float32(0)), reached, name)


def _carriers(
    replay: Replay, event: int, recipe: _Paint, collector: Canvas
) -> list[ShaderCode | None]:
    """The copies of a shader whose outputs carry its values to the pixels, to try in turn. None
    where its invocations are the pixels. Raises if it does not make what is drawn."""
    question, sandbox = recipe.question, replay.sandbox(event)
    if question.stage in _PAINTED_DIRECTLY:
        return [None]
    program = sandbox.programs[sandbox.calls[sandbox.start].program]
    if question.stage is not program.producers[-1]:
        raise DebugError(
            f"the {question.stage} shader does not make the vertices that event {event} "
            "draws, so it cannot be painted: use `find` or `vertices --stage`"
        )
    code, marked = program.shaders[question.stage], replay.compiled(question.shader).function
    if question.stage is Stage.MESH:
        return [tagging(code, marked, recipe, to) for to in (Space.VERTICES, Space.PRIMITIVES)]
    if question.stage is Stage.GEOMETRY:
        output = program.pipeline.stream_output
        return [tagging(code, marked, recipe, output.rasterized_stream if output else 0)]
    return [probed(code, marked, recipe, collector)]


def _extent(sandbox: Sandbox) -> Sequence[int]:
    return (sandbox.extent if sandbox.dispatch else sandbox.framebuffer)[:2]


# Searching.


class Match(NamedTuple):
    invocation: Invocation
    matches: int  # How many invocations there are like it.
    file: str
    line: int  # Where a breakpoint with the same condition stops.


class _Condition(Reporter):
    def __init__(self, probe: Probe, question: _Question) -> None:
        super().__init__(probe)
        self._question = question

    def after(self, old: Value, new: Value) -> None:
        if isinstance(old.detail, Statement) and old.detail in self._question.expressions:
            self.report(any_true(self._question.emit(self.probe, old.detail)))


@dataclass(frozen=True)
class _Find:
    question: _Question
    reports = 2

    def instruments(self, probe: Probe) -> list[Instrument]:
        return [_Condition(probe, self.question)]


def find_first(
    replay: Replay, event: int, file: str, line: int, condition: str, *, stage: Stage | None = None
) -> Match | None:
    """Pixels are in reading order, hidden fragments included; threads go by z, y and x; vertices by
    instance and position."""
    question = _ask(replay, replay.sandbox(event), condition, file, line, stage)
    recipes, seen = {question.shader: _Find(question)}, list[ProbeHit]()
    for sandbox in sandboxes_of(replay, event):
        found = collect_hits(replay, sandbox.again, recipes, ProbeHits(every_fragment=True))
        seen += sorted(found, key=lambda each: each.order)
    if not seen:
        return None
    first = seen[0]
    return Match(first.invocation, sum(each.invocations for each in seen), *first.site.span[:2])


def default_invocation(replay: Replay, event: int) -> Invocation:
    """A pixel near the middle of what a draw writes, else of what it covers; else the first vertex
    or thread."""
    sandbox = replay.sandbox(event)
    if sandbox.dispatch:
        return Thread((0, 0, 0))
    framebuffer, call = sandbox.framebuffer, sandbox.calls[sandbox.start]
    has_target = any(framebuffer.colors) or framebuffer.depth
    shades = has_target and sandbox.programs[call.program].pixel
    return (typical_pixel(measured(sandbox, Measure.MET)) if shades else None) or first_invocation(
        sandbox
    )
