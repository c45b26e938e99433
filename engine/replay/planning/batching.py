"""Prepares draws: binds their shaders, and splits them into batches at hazards."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from engine.capture.bound import BoundState
from engine.capture.commands import Draw, SetTargets
from engine.capture.edits import DisableEarlyDepth, OverrideLocal, OverrideState
from engine.capture.pipelines import GraphicsPipeline, Topology, view_indices
from engine.capture.record import Record
from engine.capture.resources import BufferView, TextureView
from engine.capture.rules.draws import index_size, unsuited_call
from engine.pipeline.inputs import (
    MAX_PRIMITIVES,
    DrawCall,
    DynamicState,
    Program,
    Stream,
    StreamTarget,
)
from engine.replay.binding.descriptors import Resolved, counter_view
from engine.replay.events.timeline import Action
from engine.replay.planning.binding_tables import Lookup, TableBuilder, Tables
from engine.replay.planning.overrides import Override, skips, with_state
from engine.replay.planning.possible_writes import possible_writes, stream_views
from engine.replay.planning.primitive_flow import flow_problem, groups_problem, mixed_stages
from engine.replay.planning.shading import Preparation
from engine.replay.planning.targets import Targets, resolve_targets
from engine.replay.planning.work import (
    CannotRun,
    Draws,
    Omission,
    PipelineUse,
    Work,
    accesses,
    overlaps,
)
from engine.replay.session import Session
from hlsl.options import Stage
from hlsl.reflection import Reflection

MAX_STRIDE = 1 << 16

_WORD = 1 << 32
_NOT_PLAIN = (Topology.UNDEFINED, Topology.PATCH_LIST)


def prepare_draws(preparation: Preparation, actions: Sequence[Action]) -> Iterator[Work]:
    """The actions share their targets."""
    bound = actions[0].state.targets
    try:
        targets = resolve_targets(bound, preparation.session.resources)
    except CannotRun as reason:
        omissions = [reason.at(action) for action in actions]
        writes = _owners(preparation.session, bound)
        yield Work(rank=actions[0].rank, omissions=omissions, writes=writes)
    else:
        yield from _DrawPass(preparation, targets).batches(actions)


def _owners(session: Session, bound: SetTargets) -> frozenset[int]:
    return session.resources.owners(*(v.resource for v in (*bound.colors, bound.depth) if v))


class _Variant(NamedTuple):
    """A pipeline, with one root signature and one set of edits."""

    number: int
    use: PipelineUse
    lookups: list[Lookup]  # Of each stage in turn.
    written: list[TextureView]
    writes_memory: bool
    applied: list[Override]
    producers: dict[Stage, Reflection]  # Empty for a plain draw, whose clusters shade its vertices.


class _Geometry(NamedTuple):
    streams: tuple[Stream, ...]
    indices: Stream
    dynamic: DynamicState
    reads: Resolved


class _Drawn(Record, frozen=True):
    action: Action
    call: DrawCall
    variant: _Variant
    geometry: _Geometry
    end: int  # Of its rows in the bindings.


class _DrawPass:
    def __init__(self, preparation: Preparation, targets: Targets) -> None:
        self._preparation = preparation
        self._session = preparation.session
        self._targets = targets
        self._builder = TableBuilder(preparation.session, preparation.histories)
        self._variants: dict[tuple[int, int, int], _Variant | CannotRun | None] = {}
        self._geometries: dict[tuple[object, ...], _Geometry] = {}
        self._dynamic_states: dict[str, DynamicState] = {}
        self._vertex_buffers: dict[BufferView | None, Stream] = {}
        self._omitted: list[tuple[Action, Omission]] = []

    def batches(self, actions: Sequence[Action]) -> Iterator[Work]:
        drawn = self._bind(actions)
        tables = self._builder.finish()
        runs = self._split(drawn, actions[0].rank)
        for number, run in enumerate(runs):
            # An omission goes with the batch that it comes in or after.
            start = run[0].action.rank if number else actions[0].rank
            stop = runs[number + 1][0].action.rank if run is not runs[-1] else actions[-1].rank + 1
            omitted = [each for each in self._omitted if start <= each[0].rank < stop]
            if run or omitted:
                yield self._batch(start, run, omitted, tables)

    def _bind(self, actions: Sequence[Action]) -> list[_Drawn]:
        """This loop is the Python that every draw pays for."""
        drawn = []
        edits_at, add = self._preparation.overrides.at, self._builder.add
        entries, variants = self._builder.entries, self._variants
        views = view_indices(actions[0].state.targets.view_mask) or [0]
        for action in actions:
            event, draw, state = action.event, action.command, action.state
            assert type(draw) is Draw
            edits = edits_at(event)
            key = (state.graphics_pipeline, state.graphics_root.signature, id(edits))
            variant = variants[key] if key in variants else self._add_variant(key, edits)
            if variant is None or not (draw.count and draw.instances):
                continue
            if isinstance(variant, CannotRun):
                self._omitted.append((action, variant.at(action)))
                continue
            if reason := _problem(draw, state, variant):
                self._omitted.append((action, reason.at(action)))
                continue
            geometry = self._geometry(state, draw.indexed, variant.use.pipeline.vulkan_rules)
            first = add(variant.lookups, action)
            for view in views:
                call = DrawCall(
                    event, variant.number, draw, state.topology, *geometry[:3], first, view
                )
                if variant.producers:
                    call = self._for_producers(call, state, variant)
                drawn.append(_Drawn(action, call, variant, geometry, len(entries)))
        return drawn

    def _for_producers(self, call: DrawCall, state: BoundState, variant: _Variant) -> DrawCall:
        targets = tuple(
            StreamTarget(self._stream(view, 0), self._stream(counter_view(view), 0))
            if view
            else None
            for view in state.stream_targets
            if variant.use.pipeline.stream_output
        )
        return call._replace(control_points=state.control_points, stream_targets=targets)

    def _add_variant(
        self, key: tuple[int, int, int], edits: Sequence[Override]
    ) -> _Variant | CannotRun | None:
        try:
            self._variants[key] = None if skips(edits) else self._variant(key[0], key[1], edits)
        except CannotRun as reason:
            self._variants[key] = reason
        return self._variants[key]

    def _variant(self, number: int, signature: int, edits: Sequence[Override]) -> _Variant:
        captured = self._preparation.pipeline(number, compute=False, edits=edits)
        assert isinstance(captured, GraphicsPipeline)
        pipeline = with_state(captured, edits)
        if pipeline.samples > 1 and not (self._targets.views or pipeline.rasterizer.discard):
            raise CannotRun("multisampling with no target is not supported", "unsupported")
        if reason := mixed_stages(pipeline):
            raise CannotRun(reason)
        numbers = pipeline.shaders if pipeline.mesh_shader else {Stage.VERTEX: 0} | pipeline.shaders
        shaders = [self._preparation.shader(number, stage) for stage, number in numbers.items()]
        applied: list[Override] = [
            e for e in edits if isinstance(e, OverrideState | OverrideLocal | DisableEarlyDepth)
        ]
        late_depth = any(isinstance(edit, DisableEarlyDepth) for edit in edits)
        lookups: list[Lookup] = []
        for shader in shaders:
            binders = self._session.descriptions.binders(
                shader, signature or pipeline.root_signature
            )
            found, own = self._builder.lookups(binders, shader.stage, edits)
            lookups += found
            applied += own
        program = Program(pipeline, {shader.stage: shader.code for shader in shaders})
        listing = program.producers if program.lists_primitives else []
        return _Variant(
            len(self._variants),
            PipelineUse(pipeline, late_depth),
            lookups,
            self._targets.written_by(pipeline),
            program.writes_memory,
            applied,
            {stage: program.shaders[stage].reflection for stage in listing},
        )

    def _geometry(self, state: BoundState, indexed: bool, vulkan_rules: bool) -> _Geometry:
        """States share their tuples and outlive this pass, so identity can stand for equality."""
        key = (
            id(state.vertex_buffers),
            indexed and id(state.index_buffer),
            id(state.viewports),
            id(state.scissors),
            state.blend_factor,
            state.stencil_references,
            state.depth_bounds,
            vulkan_rules,
        )
        found = self._geometries.get(key)
        if found is None:
            indices = state.index_buffer if indexed else None
            views = [view for view in (*state.vertex_buffers, indices) if view]
            found = self._geometries[key] = _Geometry(
                tuple(map(self._vertex_buffer, state.vertex_buffers)),
                self._stream(indices, index_size(indices) if indices else 2),
                self._dynamic_state(state, vulkan_rules),
                Resolved(reads=self._session.descriptions.by_owner(views)),
            )
        return found

    def _dynamic_state(self, state: BoundState, vulkan_rules: bool) -> DynamicState:
        """Many programs set the same again for every draw. Its text tells -0.0 from 0.0."""
        found = DynamicState(
            state.viewports,
            state.scissors,
            state.blend_factor,
            state.stencil_references,
            state.depth_bounds,
            exact_viewports=vulkan_rules,
        )
        return self._dynamic_states.setdefault(repr(found), found)

    def _vertex_buffer(self, view: BufferView | None) -> Stream:
        if view not in self._vertex_buffers:
            self._vertex_buffers[view] = self._stream(view, view.stride if view else 0)
        return self._vertex_buffers[view]

    def _stream(self, view: BufferView | None, stride: int) -> Stream:
        resources = self._session.resources
        extent = resources.extent(view)
        if not (extent and 0 <= stride <= MAX_STRIDE):
            return Stream(stride=min(max(stride, 0), MAX_STRIDE))
        return Stream(resources.handle(extent.owner), extent.part.start, len(extent.part), stride)

    def _split(self, drawn: list[_Drawn], start: int) -> list[list[_Drawn]]:
        """A draw that writes memory, or reads what the pass draws into, has a batch to itself. One
        that reads what the CPU has written since its batch began starts another. The first batch
        begins at the rank `start`, and may be empty."""
        variants = [each for each in self._variants.values() if isinstance(each, _Variant)]
        entries, histories = self._builder.entries, self._session.histories
        distinct = {*entries, *(geometry.reads for geometry in self._geometries.values())}
        hazards = self._hazards(distinct, variants)
        streaming = {each for each in distinct if not histories.keys().isdisjoint(each.reads)}
        if not (hazards or streaming or any(variant.writes_memory for variant in variants)):
            return [drawn]
        runs: list[list[_Drawn]] = [[]]
        was_alone = False
        for each in drawn:
            rank, own = each.action.rank, entries[each.call.bindings : each.end]
            is_alone = each.variant.writes_memory or not hazards.isdisjoint(own)
            is_stale = any(
                owner in histories and histories[owner].changes(start, rank)
                for entry in streaming.intersection([*own, each.geometry.reads])
                for owner in entry.reads
            )
            if is_alone or was_alone or is_stale:
                runs.append([])
                start = rank
            runs[-1].append(each)
            was_alone = is_alone
        return runs

    def _hazards(self, entries: set[Resolved], variants: list[_Variant]) -> set[Resolved]:
        """Those that read what the pass draws into."""
        views = (view for variant in variants for view in variant.written)
        written, resources = self._session.descriptions.by_owner(views), self._session.resources
        return {
            entry
            for entry in entries
            if entry.reads and not entry.is_array and overlaps(resources, entry, written)
        }

    def _batch(
        self, rank: int, run: list[_Drawn], omitted: list[tuple[Action, Omission]], tables: Tables
    ) -> Work:
        session, omissions = self._session, [omission for _, omission in omitted]
        missed = frozenset().union(*(possible_writes(session, action) for action, _ in omitted))
        if not run:
            return Work(rank=rank, omissions=omissions, writes=missed)
        variants = {each.variant.number: each.variant for each in run}
        rows = self._builder.entries[run[0].call.bindings : run[-1].end]
        entries = chain(rows, (each.geometry.reads for each in run))
        by_owner = session.descriptions.by_owner
        drawn_into = (view for variant in variants.values() for view in variant.written)
        first = run[0]  # A draw with stream output has a batch to itself.
        streamed = stream_views(first.action.state) if first.call.stream_targets else []
        written = by_owner(chain(drawn_into, streamed))
        reads, writes, snapshots, paged = accesses(session.resources, entries, written)
        # The pipeline may store what it loaded from a target that it does not change.
        writes |= by_owner(view for view in self._targets.colors if view).keys()
        reads |= by_owner(self._targets.views).keys() - writes
        edited = [(each.call.event, each.variant.number) for each in run if each.variant.applied]
        applied = [variant.applied for variant in variants.values()] if edited else []
        return Draws(
            rank=rank,
            actions=[each.action for each in run],
            omissions=omissions,
            reads=reads,
            writes=writes | missed,
            snapshots=snapshots,
            paged=paged,
            variation=repr((edited, applied)),
            framebuffer=self._targets.framebuffer,
            calls=[each.call for each in run],
            pipelines={number: variant.use for number, variant in variants.items()},
            tables=tables,
        )


def _problem(draw: Draw, state: BoundState, variant: _Variant) -> CannotRun | None:
    topology = state.topology
    if (topology in _NOT_PLAIN or variant.producers or draw.groups) and (
        reason := unsuited_call(variant.use.pipeline, draw, topology)
        or (
            groups_problem(variant.producers, draw.groups)
            if draw.groups
            else flow_problem(variant.producers, topology, state.control_points, draw.count)
        )
    ):
        return CannotRun(reason)
    if not (
        draw.count > 0
        and 0 < draw.count * draw.instances <= MAX_PRIMITIVES
        and 0 <= draw.first < _WORD
        and 0 <= draw.first_instance < _WORD
        and -_WORD <= 2 * draw.base_vertex < _WORD
    ):
        return CannotRun(
            f"it draws {draw.count:,} vertices {draw.instances:,} times from {draw.first:,}: use "
            f"counts and starts that fit 32 bits, and at most {MAX_PRIMITIVES:,} vertices in all"
        )
    return None
