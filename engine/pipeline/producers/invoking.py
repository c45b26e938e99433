"""Runs one stage's shader for many invocations, with its inputs and results in arrays.

A producer lists its invocations as *columns*, each with a word for every invocation. A column is
either an input itself, or the address of a row in some table, such as a vertex of the stage before.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine.pipeline import handles
from engine.pipeline.assembly import Words
from engine.pipeline.layouts import BoundDraw, shader_tables
from engine.pipeline.observer import Observer, Place, VertexWave
from engine.pipeline.producers.stream import Primitives, Producing
from engine.pipeline.producers.strips import Strips
from engine.pipeline.programs import interface_of, specialised
from engine.pipeline.signatures import feeding_components
from engine.pipeline.vertex import InputLayout, call_observed, fetch_inputs
from hlsl.abi import PATCH_VERTICES, port_types, returned
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Value
from hlsl.ir.records import Record, record_type
from hlsl.ir.types import U32, U64, Signature, Type
from hlsl.options import Stage
from hlsl.reflection import Parameter, Reflection, by_row

_REQUEST = record_type(shader=U64, next=U32, chunks=U32, pitch=U32, bindings=U32)
# What a thread takes: invocations of one draw. They stand where the rasteriser has its clusters.
_CHUNK = record_type(start=U32, stop=U32, draw=U32)
_AT_ONCE = 256  # The most invocations in a chunk. Every wave size divides it.


class Source(NamedTuple):
    """Where one component of an input comes from."""

    column: int
    word: int | None = None  # Of the row that the column addresses. None: the column itself.


Inputs: TypeAlias = tuple[Source | None, ...]  # One with no source is 0.
# A vertex of the primitive, or None for its constants; what that holds; the column that finds it.
_Given: TypeAlias = tuple[int | None, tuple[Parameter, ...], int]


@lru_cache(maxsize=256)
def _link(
    rows: tuple[Parameter, ...],
    given: tuple[_Given, ...],
    system_values: tuple[tuple[str, tuple[Source, ...]], ...],
    by_location: bool,
) -> Inputs:
    system = dict(system_values)
    tables = {at: by_row(own, (Source(column, n) for n in count())) for at, own, column in given}
    inputs: list[Source | None] = []
    for row in rows:
        if row.semantic in system and not row.per_vertex:
            inputs += [*system[row.semantic], None, None, None][: row.components]
        else:
            table = tables.get(row.vertex if row.per_vertex else None, {})
            found = feeding_components(row, list(table), by_location)
            inputs += [table[each.row][each.number] if each else None for each in found]
    return tuple(inputs)


class Invocations:
    """The first three columns say who they are, as a `VertexWave` does.

    With `taken`, each takes that primitive of a lot, and all but `parts` are by primitive.
    """

    def __init__(
        self,
        draws: Words,
        instances: Words,
        positions: Words,
        parts: Words,
        taken: NDArray[np.intp] | None = None,
    ) -> None:
        self._draws, self._taken = draws, taken
        self.count = len(parts)
        self._columns: list[tuple[Words, bool]] = []  # With whether it is by primitive.
        self._tables: list[Words] = []
        self._by_primitive(instances)
        self._by_primitive(positions)
        self.part = self.column(parts)

    @classmethod
    def taking(cls, lot: Primitives, taken: Words, parts: Words) -> "Invocations":
        return cls(lot.draws, lot.instances, lot.numbers, parts, taken.astype(np.intp))

    def column(self, values: Words, by_primitive: bool = False) -> Source:
        self._columns.append((values.view(np.uint32), by_primitive))
        return Source(len(self._columns) - 1)

    def _by_primitive(self, values: Words) -> Source:
        return self.column(values, by_primitive=True)

    def _row_of(self, table: Words, rows: Words) -> int:
        """The column that addresses each primitive's row of the table."""
        start = 0
        for earlier in self._tables:
            if earlier is table:
                break
            start += earlier.nbytes
        else:
            self._tables.append(table)
        return self._by_primitive(rows * np.uint32(table.shape[1] * 4) + np.uint32(start)).column

    def linked(
        self,
        source: Producing,
        stage: Stage,
        lot: Primitives,
        system_values: Mapping[str, Sequence[Source]],
    ) -> Inputs:
        """The inputs of a stage whose invocations each take one of the lot's primitives."""
        shader = source.program.shaders[stage].reflection
        given: list[_Given] = [
            (vertex, lot.rows, self._row_of(lot.vertices, corners))
            for vertex, corners in enumerate(lot.corners.T)
        ]
        if lot.constant_rows:
            rows = np.arange(len(lot.constants), dtype=np.uint32)
            given.append((None, lot.constant_rows, self._row_of(lot.constants, rows)))
        system = {name: tuple(sources) for name, sources in system_values.items()}
        wanted = {row.semantic for row in shader.inputs}
        if "SV_PRIMITIVEID" in wanted:
            system["SV_PRIMITIVEID"] = (self._by_primitive(lot.origins),)
        if "SV_VIEWID" in wanted:
            views = np.array([call.view for call in source.calls], np.uint32)
            system["SV_VIEWID"] = (self._by_primitive(views.take(lot.draws)),)
        if PATCH_VERTICES in wanted:
            counts = np.full(self.count, lot.corners.shape[1], np.uint32)
            system[PATCH_VERTICES] = (self.column(counts),)
        by_location = source.program.pipeline.vulkan_rules
        return _link(shader.inputs, tuple(given), tuple(system.items()), by_location)

    def run(
        self,
        source: Producing,
        stage: Stage,
        inputs: Inputs | InputLayout,
        strips: Strips | None = None,
    ) -> Words:
        """A row of the shader's results for each invocation."""
        machine, program, observer = source.machine, source.program, source.observer
        code, padded, chunks = program.shaders[stage], self.count + _AT_ONCE, self._chunks(source)
        shader = code.reflection
        columns = np.empty((len(self._columns), padded), np.uint32)
        for column, (values, by_primitive) in zip(columns, self._columns, strict=True):
            if by_primitive and self._taken is not None:  # With "raise", NumPy copies it twice.
                values.take(self._taken, out=column[: self.count], mode="clip")
            else:
                column[: self.count] = values
        columns[:, self.count :] = 0
        results = np.empty((self.count, sum(row.components for row in returned(shader))), np.uint32)
        request = (code.routine.key, 0, len(chunks), padded * 4, program.first_binding(stage))
        tables = [table.ravel() for table in self._tables] or [np.zeros(0, np.uint32)]
        machine.bind(handles.STAGE_REQUEST, np.array([request], _REQUEST))
        machine.bind(handles.CLUSTERS, chunks)
        machine.bind(handles.STAGE_INVOCATIONS, columns)
        machine.bind(handles.STAGE_INPUT, np.concatenate(tables) if tables[1:] else tables[0])
        machine.bind(handles.STAGE_OUTPUT, results)
        parallel = self.count > _AT_ONCE and not (observer.serial or shader.writes_memory)
        variant = _Variant(interface_of(shader), inputs, strips, observer)
        machine.run(specialised(_build_invoking, variant), parallel=parallel)
        return results

    def _chunks(self, source: Producing) -> Words:
        edges = source.starts(self._draws)
        if self._taken is not None:
            edges = self._taken.searchsorted(edges)
        counts = -(-np.diff(edges) // _AT_ONCE)
        draws = np.arange(len(counts)).repeat(counts)
        ranks = np.arange(len(draws)) - (counts.cumsum() - counts)[draws]
        starts = edges[draws] + ranks * _AT_ONCE
        stops = np.minimum(starts + _AT_ONCE, edges[draws + 1])
        return np.column_stack([starts, stops, draws + source.first]).astype(np.uint32)


@dataclass(frozen=True)
class _Variant:
    shader: Reflection
    inputs: Inputs | InputLayout
    strips: Strips | None
    observer: Observer


def _build_invoking(variant: _Variant) -> Function:
    b, lanes = Builder(f"{variant.shader.stage} stage", Signature()), variant.shader.lanes
    request = Record(_REQUEST, b.buffer(handles.STAGE_REQUEST))
    with b.loop() as done:
        index = request.claim("next")
        b.exit(done, index >= request["chunks"])
        chunk = Record(_CHUNK, b.buffer(handles.CLUSTERS), index)
        bound = BoundDraw(b, chunk["draw"])
        with (
            b.for_range(chunk["start"], chunk["stop"], lanes) as first,
            b.if_(first + b.lane() < chunk["stop"]),
        ):
            if variant.strips:
                variant.strips.clear(first + b.lane())
            results = _invoke(bound, variant, request, first)
            if variant.strips:
                variant.strips.cut(first + b.lane())
            offsets = (first + b.lane()) * (4 * len(results))
            for word, result in enumerate(results):
                b.store(b.buffer(handles.STAGE_OUTPUT), offsets, result, 4 * word)
    return b.finish(lanes=lanes)


def _invoke(bound: BoundDraw, variant: _Variant, request: Record, first: Value) -> Sequence[Value]:
    b, shader = bound.b, variant.shader
    loaded: dict[int, Value] = {}

    def column(number: int) -> Value:
        if number not in loaded:
            offset = request["pitch"] * number + first * 4
            loaded[number] = b.load_row(U32, b.buffer(handles.STAGE_INVOCATIONS), offset)
        return loaded[number]

    def read(source: Source | None, type: Type) -> Value:
        if source is None:
            return b.constant(type, 0)
        if source.word is None:
            return column(source.column).bitcast(type)
        return b.load(type, b.buffer(handles.STAGE_INPUT), column(source.column), 4 * source.word)

    instance, position, part = map(column, range(3))
    arguments = shader_tables(b, bound.draw["bindings"] + request["bindings"])
    if isinstance(variant.inputs, InputLayout):
        arguments += fetch_inputs(bound, shader, variant.inputs, part, instance)
    else:
        arguments += map(read, variant.inputs, port_types(shader.inputs))
    place = Place(bound.draw["event"], bound.index)
    wave = VertexWave(place, shader, instance, position, part, arguments)
    return call_observed(variant.observer, wave, request["shader"])
