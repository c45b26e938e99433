"""Counts the invocations that report each site of a shader, and keeps the first of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.capture.findings import Invocation, Pixel, PrimitiveInvocation, Thread, Vertex
from engine.debug.probes import result_buffers
from engine.debug.probes.calls import call_number, dispatch_number, draw_number, draws_of
from engine.debug.probes.instrumenting import (
    Collector,
    Instrument,
    Probe,
    Recipe,
    Who,
    probed,
    sites_of,
)
from engine.debug.probes.primitive_vertices import shaded_places
from engine.debug.probes.variations import chosen_programs, run_with
from engine.pipeline.inputs import ShaderCode
from engine.replay import Replay
from engine.replay.running.sandbox import Sandbox
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.ops import Op
from hlsl.ir.records import Record, record_type
from hlsl.ir.types import U32, U64
from hlsl.options import MESH_STAGES, PRIMITIVE_STAGES, Stage

_SLOT = record_type(
    major=U64,  # The call and z, then y and x: the order of invocations.
    minor=U64,
    count=U32,
    waves=U32,
    detail=U32,
    instance=U32,
    primitive=U32,
)


class Reporter(Instrument):
    """Reports one site and one detail for each invocation: the first that it is given."""

    def __init__(self, probe: Probe) -> None:
        super().__init__(probe)
        self._site = self.b.variable(U32)
        self._detail = self.b.variable(U32)

    def report(self, when: Value, detail: Operand = 0, site: Operand | None = None) -> None:
        b = self.b
        if when.constant is not False:
            first = when & self._site.get().eq(0) & ~self.probe.discarded.get()
            self._detail.set(b.select(first, detail, self._detail.get()))
            self._site.set(
                b.select(first, self.probe.site if site is None else site, self._site.get())
            )

    def finish(self, results: Sequence[Value]) -> Sequence[Value]:
        return self._site.get(), self._detail.get()


@dataclass(frozen=True)
class ProbeHits(Collector):
    """Its counts are always right, but only one thread at a time can tell which came first."""

    last: bool = False  # Keep the last invocation instead.

    def collect(self, b: Builder, who: Who, reports: Sequence[Value]) -> None:
        bases = b.buffer(result_buffers.SLOTS)
        base = b.load(U32, bases, (who.call * len(Stage) + list(Stage).index(who.stage)) * 4)
        pairs = list(zip(reports[::2], reports[1::2], strict=True))
        for number, (site, detail) in enumerate(pairs):
            with b.if_(site.ne(0)), b.each_distinct(base + site * len(pairs) + number) as [index]:
                self._note(
                    b,
                    Record(_SLOT, b.buffer(result_buffers.RESULTS), index, mutable=True),
                    who,
                    detail,
                )

    def _note(self, b: Builder, slot: Record, who: Who, detail: Value) -> None:
        flip = -self.last
        major = (who.call.to(U64) << 32 | who.z.to(U64)) ^ flip
        minor = (who.y.to(U64) << 32 | who.x.to(U64)) ^ flip
        least = b.reduce(Op.MIN, major)
        then_least = b.reduce(Op.MIN, b.select(major.eq(least), minor, -1))
        lane = b.first_lane(major.eq(least) & minor.eq(then_least))
        b.fetch_add(
            slot.bytes,
            result_buffers.offset_of(_SLOT, "count"),
            result_buffers.lane_count(b, b.active()),
        )
        waves = b.fetch_add(
            slot.bytes, result_buffers.offset_of(_SLOT, "waves"), b.constant(U32, 1)
        )
        ahead = then_least <= slot["minor"] if self.last else then_least < slot["minor"]
        with b.if_(waves.eq(0) | (least < slot["major"]) | (least.eq(slot["major"]) & ahead)):
            slot["major"], slot["minor"] = least, then_least
            kept = {"detail": detail, "instance": who.instance, "primitive": who.primitive}
            for name, value in kept.items():
                slot[name] = b.read_lane(value, lane)


class ProbeHit(NamedTuple):
    shader: int
    reporter: int  # Its place among the recipe's.
    site: Value
    detail: int
    invocations: int
    event: int
    invocation: Invocation
    order: tuple[int, int]  # Sorts the invocations of one sandbox.


def shaders_of(sandbox: Sandbox) -> dict[int, ShaderCode]:
    if sandbox.dispatch:
        return sandbox.dispatched
    return {
        shader: program.shaders[stage]
        for number, program in chosen_programs(sandbox).items()
        for stage, shader in sandbox.shaders[number].items()
    }


def run_probed(
    replay: Replay,
    sandbox: Sandbox,
    recipes: Mapping[int, Recipe],
    collector: Collector,
) -> None:
    """`recipes` says which shaders to probe, and how."""
    own = shaders_of(sandbox)
    places = {shader: place for place, shader in enumerate(sandbox.dispatched)}
    codes = own | {
        n: probed(own[n], replay.compiled(n).function, recipe, collector, places.get(n, 0))
        for n, recipe in recipes.items()
    }
    run_with(sandbox, codes, collector)


def collect_hits(
    replay: Replay,
    new_sandbox: Callable[[], Sandbox],
    recipes: Mapping[int, Recipe],
    collector: ProbeHits,
) -> list[ProbeHit]:
    """The recipes' instruments are Reporters. `new_sandbox` may be called twice, and binds whatever
    else they need."""
    sandbox = new_sandbox()
    codes = shaders_of(sandbox)
    sites = {shader: sites_of(replay.compiled(shader).function) for shader in recipes}
    sizes = [(len(sites[shader]) + 1) * recipe.reports // 2 for shader, recipe in recipes.items()]
    bases = dict(zip(recipes, accumulate([0, *sizes]), strict=False))
    slots = result_buffers.bind_zeros(sandbox.machine, result_buffers.RESULTS, sum(sizes), _SLOT)
    sandbox.machine.bind(result_buffers.SLOTS, _bases_by_call(sandbox, bases))
    vertices = any(codes[shader].reflection.stage is Stage.VERTEX for shader in recipes)
    run_probed(replay, sandbox, recipes, replace(collector, every_index=vertices))
    if not collector.serial and sandbox.machine.threads > 1 and (slots["waves"] > 1).any():
        return collect_hits(replay, new_sandbox, recipes, replace(collector, serial=True))
    found = []
    for (shader, base), size in zip(bases.items(), sizes, strict=True):
        stage, reporters = codes[shader].reflection.stage, recipes[shader].reports // 2
        for index in np.flatnonzero(slots["count"][base : base + size]).tolist():
            slot, (site, reporter) = slots[base + index], divmod(index, reporters)
            major, minor = (
                int(~x if collector.last else x) for x in (slot["major"], slot["minor"])
            )
            event, invocation = _whose(replay, sandbox, stage, slot, major, minor)
            found.append(
                ProbeHit(
                    shader,
                    reporter,
                    sites[shader][site - 1],
                    detail=int(slot["detail"]),
                    invocations=int(slot["count"]),
                    event=event,
                    invocation=invocation,
                    order=(major, minor),
                )
            )
    return found


def _bases_by_call(sandbox: Sandbox, bases: Mapping[int, int]) -> NDArray[Any]:
    """A row for each call, with a word for each stage."""
    if sandbox.dispatch:
        return np.array([[bases.get(n, 0)] * len(Stage) for n in sandbox.dispatched], np.uint32)
    by_program = {
        number: [bases.get(shaders.get(stage, 0), 0) for stage in Stage]
        for number, shaders in sandbox.shaders.items()
    }
    rows = [by_program[call.program] for call in sandbox.calls]
    return np.array(rows, np.uint32)


def _whose(
    replay: Replay, sandbox: Sandbox, stage: Stage, slot: np.void, major: int, minor: int
) -> tuple[int, Invocation]:
    (number, z), (y, x) = divmod(major, 1 << 32), divmod(minor, 1 << 32)
    if sandbox.dispatch:
        return sandbox.events[0], Thread((x, y, z), dispatch_number(replay, sandbox), stage)
    call = sandbox.calls[number]
    if stage is Stage.PIXEL:
        instance, primitive = int(slot["instance"]), int(slot["primitive"])
        slice = z if sandbox.framebuffer.layers > 1 else None
        return call.event, Pixel(x, y, instance, primitive, None, slice, draw_number(replay, call))
    if stage in PRIMITIVE_STAGES:
        return call.event, PrimitiveInvocation(stage, y, x, z, call_number(replay, sandbox, number))
    if stage in MESH_STAGES:
        parent = int(slot["instance"]) if stage in sandbox.producers(number)[1:] else None
        return call.event, Thread((x, y, z), call_number(replay, sandbox, number), stage, parent)
    places = shaded_places(sandbox, call)
    firsts = {(each.place, at): first for each, at, first in draws_of(replay, call.event)}
    position = x if places is None else int(places[x])
    return call.event, Vertex(firsts[sandbox.place, number] + position, z)
