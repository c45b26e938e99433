"""Prepares a dispatch of rays from what its shader tables hold."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

from msgspec.structs import astuple, replace

from engine.capture.commands import DispatchRays, ShaderTable, ShaderTables
from engine.capture.pipelines import RayPipeline
from engine.capture.record import Int3
from engine.pipeline.inputs import ShaderCode
from engine.pipeline.rays.dispatching import Launch, waves_of
from engine.pipeline.rays.tables import (
    COLUMNS,
    FIRST_ENTRY,
    NO_SHADER,
    UNKNOWN_SHADER,
    Column,
    packed_tables,
)
from engine.replay.binding.descriptors import Binder
from engine.replay.binding.shader_records import (
    NULL_GROUP,
    ShaderRecord,
    local_supplies,
    read_records,
    record_count,
    with_supplies,
)
from engine.replay.events.timeline import Action
from engine.replay.planning.binding_tables import TableBuilder
from engine.replay.planning.overrides import Override
from engine.replay.planning.rays.builds import ReadBuffer
from engine.replay.planning.shading import MAX_DISPATCHED_THREADS, Preparation
from engine.replay.planning.work import CannotRun, Dispatching, Work, accesses
from hlsl.classes import dataclass
from hlsl.ir.machine import Bytes
from hlsl.options import Stage

MAX_RECORDS = 1 << 20  # In one table.
HIT_STAGES = (Stage.INTERSECTION, Stage.ANY_HIT, Stage.CLOSEST_HIT)


class Entry(NamedTuple):
    shader: int
    bindings: int  # Its first row.
    binders: Sequence[Binder]


@dataclass(eq=False, kw_only=True)
class Tracing(Dispatching):
    """Its own shader is the raygen shader, and its groups are that shader's waves."""

    size: Int3
    shader_tables: Bytes
    raygen: Entry
    entries: Sequence[Entry]  # From FIRST_ENTRY.
    records: dict[Stage, list[ShaderRecord]]  # Of each stage's table.
    columns: dict[Stage, Column]

    @cached_property
    def shaders(self) -> Sequence[int]:
        return list(dict.fromkeys([self.shader, *(entry.shader for entry in self.entries)]))

    def launch(self, codes: Mapping[int, ShaderCode]) -> Launch:
        entries = [(codes[each.shader], each.bindings) for each in self.entries]
        return Launch(codes[self.shader], self.size, self.shader_tables, entries)


def table_of(tables: ShaderTables, stage: Stage) -> ShaderTable | None:
    """None for one that is empty."""
    named = {Stage.RAYGEN: tables.raygen, Stage.MISS: tables.miss, Stage.CALLABLE: tables.callables}
    table = named.get(stage, tables.hit_groups)
    return table if table and table.size and table.start.resource else None


def table_buffers(tables: ShaderTables) -> list[int]:
    return [table.start.resource for table in astuple(tables) if table and table.size]


def prepare_rays(preparation: Preparation, action: Action, read: ReadBuffer) -> Iterator[Work]:
    """Raises CannotRun."""
    command = action.command
    assert isinstance(command, DispatchRays)
    if 0 in command.size:
        return
    if min(command.size) < 0 or prod(command.size) > MAX_DISPATCHED_THREADS:
        size = "×".join(map(str, command.size))
        raise CannotRun(f"it dispatches {size} rays: use at most {MAX_DISPATCHED_THREADS:,}")
    edits = preparation.overrides.at(action.event)
    pipeline = preparation.pipeline(action.state.compute_pipeline, True, edits, rays=True)
    assert isinstance(pipeline, RayPipeline)
    tables = {stage: table_of(command.tables, stage) for stage in (Stage.RAYGEN, *COLUMNS)}
    if first := tables[Stage.RAYGEN]:
        tables[Stage.RAYGEN] = replace(first, stride=0)
    read_once = {table: _records(pipeline, table, read) for table in set(tables.values())}
    records = {stage: read_once[table] for stage, table in tables.items()}
    entries = _Entries(preparation, action, pipeline, edits)
    if not any(entries.number(each, Stage.RAYGEN) >= FIRST_ENTRY for each in records[Stage.RAYGEN]):
        raise CannotRun(_why_no_raygen(records[Stage.RAYGEN]))
    raygen = entries.found.pop()
    columns = {
        stage: Column([entries.number(each, stage) for each in records[stage]], table.stride != 0)
        if (table := tables[stage])
        else Column()
        for stage in COLUMNS
    }
    builder = entries.builder
    reads, writes, snapshots, paged = accesses(preparation.session.resources, builder.entries, {})
    yield Tracing(
        rank=action.rank,
        actions=[action],
        reads=reads,
        writes=writes,
        snapshots=snapshots,
        paged=paged,
        variation=repr(list(entries.applied)),
        tables=builder.finish(),
        shader=raygen.shader,
        groups=waves_of(command.size),
        size=command.size,
        shader_tables=packed_tables(columns, pipeline.max_recursion, pipeline.ray_flags),
        raygen=raygen,
        entries=entries.found,
        records=records,
        columns=columns,
    )


def _records(
    pipeline: RayPipeline, table: ShaderTable | None, read: ReadBuffer
) -> list[ShaderRecord]:
    if table is None:
        return []
    buffer = read(table.start.resource)
    if (count := record_count(table, buffer)) > MAX_RECORDS:
        raise CannotRun(f"a shader table has {count:,} records: use at most {MAX_RECORDS:,}")
    return list(read_records(pipeline, table, buffer))


def _why_no_raygen(records: Sequence[ShaderRecord]) -> str:
    if not records:
        return "its raygen record lies in no buffer"
    identifier = records[0].identifier.hex()
    return f"its raygen record holds the identifier {identifier}, which is no known raygen shader's"


class _Entries:
    def __init__(
        self,
        preparation: Preparation,
        action: Action,
        pipeline: RayPipeline,
        edits: Sequence[Override],
    ) -> None:
        self.found: list[Entry] = []
        self.applied: dict[str, None] = {}
        self.builder = TableBuilder(preparation.session, preparation.histories)
        self._preparation, self._action, self._edits = preparation, action, edits
        self._signature = action.state.compute_root.signature or pipeline.root_signature
        self._numbers: dict[object, int] = {}

    def number(self, record: ShaderRecord, stage: Stage) -> int:
        key = stage, record.identifier, record.arguments
        if key not in self._numbers:
            self._numbers[key] = self._add(record, stage)
        return self._numbers[key]

    def _add(self, record: ShaderRecord, stage: Stage) -> int:
        shaders = record.group.shaders if record.group else {}
        if stage not in shaders:
            is_hit_group = stage in HIT_STAGES and shaders.keys() <= set(HIT_STAGES)
            is_empty = record.group is NULL_GROUP or (record.group and is_hit_group)
            return NO_SHADER if is_empty else UNKNOWN_SHADER
        session, action = self._preparation.session, self._action
        shader = self._preparation.shader(shaders[stage], stage)
        supplies = local_supplies(session.descriptions, session.timeline, shader, record, action)
        if (shader.id, supplies) not in self._numbers:
            binders = with_supplies(session.descriptions.binders(shader, self._signature), supplies)
            lookups, applied = self.builder.lookups(binders, stage, self._edits)
            self.applied |= dict.fromkeys(map(repr, applied))
            self._numbers[shader.id, supplies] = FIRST_ENTRY + len(self.found)
            self.found.append(Entry(shader.id, self.builder.add(lookups, action), binders))
        return self._numbers[shader.id, supplies]
