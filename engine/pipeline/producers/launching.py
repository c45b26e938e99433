"""Runs the groups of an amplification or mesh shader, a bounded number at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.pipeline import handles
from engine.pipeline.assembly import Words
from engine.pipeline.layouts import BoundDraw, shader_tables
from engine.pipeline.observer import Observer, Place, VertexWave
from engine.pipeline.producers.stream import Producing
from engine.pipeline.programs import specialised
from engine.pipeline.vertex import call_observed
from hlsl.abi import Launch
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function
from hlsl.ir.records import Record, record_type
from hlsl.ir.types import U32, U64, Signature
from hlsl.options import Stage
from hlsl.reflection import Reflection

_REQUEST = record_type(
    shader=U64,
    next=U32,
    count=U32,
    first=U32,
    first_draw=U32,
    bindings=U32,
    results_pitch=U32,
    vertices_pitch=U32,
)
_LAUNCHED = ("x", "y", "z", "across", "down", "deep", "parent", "payload")  # Of a Launch's fields.
_GROUP = record_type(**dict.fromkeys((*_LAUNCHED, "draw", "number"), U32))
_AT_ONCE = 4  # The groups that a thread takes.


class Grids(NamedTuple):
    """What each of some draws asks for, or each of some amplification groups."""

    counts: NDArray[np.int64]  # A row of three for each.
    draws: Words
    parents: Words  # The number of the amplification group.
    payloads: Words


class Groups(NamedTuple):
    """Some that follow one another. `first` counts those of the stage before them."""

    first: int
    records: NDArray[np.void]  # Each is a _GROUP, whose `number` is within its grid.
    payloads: Words


def groups_of(grids: Grids, first: int, at_once: int) -> Iterator[Groups]:
    """In the order that they are drawn: grid by grid, with x fastest."""
    sizes = grids.counts.prod(axis=1)
    ends = sizes.cumsum()
    for start in range(0, int(ends[-1]), at_once):
        numbers = np.arange(start, min(start + at_once, ends[-1]))
        grid = np.searchsorted(ends, numbers, side="right")
        across, down, deep = grids.counts[grid].T
        numbers -= (ends - sizes)[grid]
        row, x = np.divmod(numbers, across)
        z, y = np.divmod(row, down)
        given = grids.parents[grid], grid * grids.payloads[0].nbytes
        fields = x, y, z, across, down, deep, *given, grids.draws[grid], numbers
        records = np.column_stack(fields).astype(np.uint32).view(_GROUP)[:, 0]
        yield Groups(first + start, records, grids.payloads)


def launch(
    source: Producing, stage: Stage, groups: Groups, result_words: int, vertex_words: int = 0
) -> tuple[Words, Words]:
    """For each group, a row of its results and a row of its vertices. Vertices beyond the count
    that it gave are left as they come."""
    machine, _, first_draw, program, observer = source
    code, count = program.shaders[stage], len(groups.records)
    results = np.zeros((count, result_words), np.uint32)
    vertices = np.empty((count, vertex_words), np.uint32)
    bindings = program.first_binding(stage)
    pitches = 4 * result_words, 4 * vertex_words
    request = (code.routine.key, 0, count, groups.first, first_draw, bindings, *pitches)
    machine.bind(handles.STAGE_REQUEST, np.array([request], _REQUEST))
    machine.bind(handles.STAGE_INVOCATIONS, groups.records)
    machine.bind(handles.PAYLOADS, groups.payloads)
    machine.bind(handles.GROUP_RESULTS, results)
    machine.bind(handles.EMITTED, vertices)
    variant = _Variant(Reflection(stage, (), (), (), code.reflection.lanes), observer)
    parallel = count > _AT_ONCE and not (observer.serial or code.reflection.writes_memory)
    machine.run(specialised(_build_launching, variant), parallel=parallel)
    return results, vertices


@dataclass(frozen=True)
class _Variant:
    shader: Reflection
    observer: Observer


def _build_launching(variant: _Variant) -> Function:
    b = Builder(f"{variant.shader.stage} stage", Signature())
    request = Record(_REQUEST, b.buffer(handles.STAGE_REQUEST))
    zero = b.constant(U32, 0)
    with b.loop() as done:
        start = request.claim("next", _AT_ONCE)
        b.exit(done, start >= request["count"])
        with b.for_range(start, b.min(start + _AT_ONCE, request["count"])) as index:
            group = Record(_GROUP, b.buffer(handles.STAGE_INVOCATIONS), index)
            bound = BoundDraw(b, request["first_draw"] + group["draw"])
            tables = shader_tables(b, bound.draw["bindings"] + request["bindings"])
            given = Launch(
                **{name: group[name] for name in _LAUNCHED},
                draw_index=bound.draw["draw_index"],
                view=bound.draw["view"],
                call=bound.index,
                results=index * request["results_pitch"],
                vertices=index * request["vertices_pitch"],
            )
            place, number = Place(bound.draw["event"], bound.index), request["first"] + index
            wave = VertexWave(place, variant.shader, zero, number, zero, [*tables, *given])
            call_observed(variant.observer, wave, request["shader"])
    return b.finish(lanes=variant.shader.lanes)
