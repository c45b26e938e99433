"""Runs a batch of draws that share a framebuffer."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from engine.capture.commands import Rect
from engine.pipeline import assembly, handles, layouts
from engine.pipeline.clusters import Clusters
from engine.pipeline.footprints import Footprints
from engine.pipeline.inputs import DrawCall, Framebuffer, Program
from engine.pipeline.listed import Listed, listed
from engine.pipeline.observer import Observer
from engine.pipeline.packing import PackedCalls, Records, pack_batch
from engine.pipeline.phases import Phases, by_cluster, working_memory
from engine.pipeline.producers.chain import may_share_lots
from engine.pipeline.producers.stream import Producing
from engine.pipeline.programs import Stages, stages_for
from engine.pipeline.raster.tile_order import TileClear
from engine.pipeline.rects import union, whole_waves
from engine.pipeline.topology import STRIPS
from hlsl.ir.machine import Machine, Routine

_PLAIN = Observer()
_LOTS_AT_ONCE = 64  # What a region needs of so many usually makes just one.


class DrawBatch:
    """No draw may read what another writes, except by testing and blending against the targets."""

    def __init__(self, framebuffer: Framebuffer, calls: Sequence[DrawCall]) -> None:
        self.framebuffer = framebuffer
        self.calls = calls
        self._batch = pack_batch(framebuffer)
        self._packed = PackedCalls(framebuffer, calls)
        self._clusters = Clusters(self._packed.draws)
        self._strips = [index for index, call in enumerate(calls) if call.topology in STRIPS]
        self._stages: dict[int, tuple[Program, Stages]] = {}  # The last, with no observer.

    def without_targets(self) -> "DrawBatch":
        """The same calls, which need not be packed again."""
        other, own = copy.copy(self), self.framebuffer
        other.framebuffer = Framebuffer(
            own.width, own.height, layers=own.layers, samples=own.samples
        )
        other._batch, other._stages = pack_batch(other.framebuffer), {}
        return other

    def spaced(self, spacing: int) -> "DrawBatch":
        """The same, drawing only the waves whose x and y are multiples of this power of two."""
        other = copy.copy(self)
        other._batch = self._batch.copy()
        other._batch["spacing"] = spacing
        return other

    def run(
        self,
        machine: Machine,
        programs: Mapping[int, Program],
        start: int = 0,
        stop: int | None = None,
        *,
        observer: Observer | None = None,
        region: Rect | None = None,
        footprints: Footprints | None = None,
    ) -> Rect:
        """Draws `calls[start:stop]`. With a region, only its `whole_waves` are drawn, and clusters
        that the footprints show to lie outside those are left out. It adds to them.

        Returns the bounds of the pixels that the calls may touch, in the region or not.
        """
        start, stop, _ = slice(start, stop).indices(len(self.calls))
        region = region and whole_waves(region, self.framebuffer)
        phases = self._phases(machine, observer or _PLAIN, region)

        def draw() -> None:
            with working_memory(machine):
                self._start(phases, programs, start, stop, footprints)
            machine.wait()

        machine.drive(draw)
        return phases.bounds

    def start(
        self,
        machine: Machine,
        programs: Mapping[int, Program],
        footprints: Footprints,
        clears: Sequence[TileClear] = (),
    ) -> None:
        """Draws all the calls, as `Machine.start` runs a routine. The machine has to have
        `working_memory`. With clears, no shader may write memory or read what they clear."""
        phases = self._phases(machine, _PLAIN, None, clears)
        self._start(phases, programs, 0, len(self.calls), footprints)
        phases.finish_clears()

    def _phases(
        self,
        machine: Machine,
        observer: Observer,
        region: Rect | None,
        clears: Sequence[TileClear] = (),
    ) -> Phases:
        reach = self._packed.reach
        return Phases(machine, self.framebuffer, self._batch, reach, observer, region, clears)

    def _start(
        self,
        phases: Phases,
        programs: Mapping[int, Program],
        start: int,
        stop: int,
        footprints: Footprints | None,
    ) -> None:
        machine, observer = phases.machine, phases.observer
        for first, end in self._runs(programs, start, stop):
            program = programs[self.calls[first].program]
            if not program.lists_primitives:
                self._start_plain(phases, programs, first, end, footprints)
                continue
            step = end - first if may_share_lots(program, observer) else 1
            starts = range(first, end, step)
            sources = (self.producing(machine, programs, n, observer, step) for n in starts)
            for lot in listed(sources):
                self._run_listed(phases, program, lot)

    def _runs(
        self, programs: Mapping[int, Program], start: int, stop: int
    ) -> Iterator[tuple[int, int]]:
        """Of plain draws, and of the draws of one program that has producers."""
        packed, cuts = self._packed, []
        listing = [n for n, used in enumerate(packed.programs) if programs[used].lists_primitives]
        if listing:
            own = packed.draws["program"][start:stop]
            kinds = np.where(np.isin(own, listing), own.astype(int), -1)
            cuts = (np.flatnonzero(np.diff(kinds)) + start + 1).tolist()
        return pairwise([start, *cuts, stop] if start < stop else [])

    def producing(
        self,
        machine: Machine,
        programs: Mapping[int, Program],
        index: int,
        observer: Observer,
        count: int = 1,
    ) -> Producing:
        """Readies the machine for the producers of a call, or of so many from there."""
        machine.wait()
        self._bind(machine, self._packed.draws, {})
        calls = self.calls[index : index + count]
        return Producing(machine, calls, index, programs[calls[0].program], observer)

    def _start_plain(
        self,
        phases: Phases,
        programs: Mapping[int, Program],
        start: int,
        stop: int,
        footprints: Footprints | None,
    ) -> None:
        packed, machine = self._packed, phases.machine
        stages = {
            used: self._stages_of(used, programs[packed.programs[used]], phases.observer)
            for used in np.bincount(packed.draws["program"][start:stop]).nonzero()[0].tolist()
        }
        draws = self._with_lists(machine, programs, start, stop)
        self._bind(machine, draws, stages)
        clusters = self._clusters if draws is packed.draws else Clusters(draws)
        if clusters is not self._clusters or any(s.in_order or s.writer for s in stages.values()):
            footprints = None
        at_once = phases.lot_size(stages, clusters.most_vertices)
        for numbers in clusters.of_draws(start, stop, at_once * _LOTS_AT_ONCE):
            if footprints and phases.region:
                numbers, others = footprints.split(numbers, phases.region)
                phases.left_out = union(phases.left_out, others)
            for first in range(0, len(numbers), at_once):
                lot = numbers[first : first + at_once]
                phases.start(clusters.records(lot), stages)
                if footprints:
                    machine.then(partial(_note, footprints, lot, phases.cluster_bounds[-1]))

    def likely_routines(self, programs: Mapping[int, Program]) -> Iterator[Routine]:
        """Less the stages that follow other producers, which depend on what those write."""
        for ours, number in enumerate(self._packed.programs):
            if not programs[number].lists_primitives:
                yield from self._stages_of(ours, programs[number], _PLAIN).routines[:-1]

    def _stages_of(self, number: int, program: Program, observer: Observer) -> Stages:
        arguments = program, self.framebuffer, observer, self._packed.primitives[number]
        if type(observer) is not Observer:
            return stages_for(*arguments)
        known = self._stages.get(number)
        if known is None or known[0] != program:
            known = self._stages[number] = program, stages_for(*arguments)
        return known[1]

    def _run_listed(self, phases: Phases, program: Program, lot: Listed) -> None:
        """With a vertex stage that only reads its vertices."""
        draws, corners, clusters = self._packed.draws.copy(), lot.corners, lot.clusters
        own = draws[lot.draws]
        own["listed_pitch"] = lot.vertices.strides[0]
        words = _point_at_list(own, program, corners, corners, handles.LISTED_CORNERS, 0)
        stages = stages_for(program, self.framebuffer, phases.observer, len(corners), lot.rows)
        machine, by_program = phases.machine, {int(own["program"][0]): stages}
        self._bind(machine, draws, by_program)
        machine.bind(handles.LISTED_CORNERS, words)
        machine.bind(handles.LISTED_VERTICES, lot.memory)
        at_once = phases.lot_size(by_program)
        for part in np.split(clusters, range(at_once, len(clusters), at_once)):
            phases.start(part, by_program)
        machine.wait()  # The producers may use the lot's memory again.

    def _bind(self, machine: Machine, draws: Records, stages: Mapping[int, Stages]) -> None:
        packed = self._packed
        records = np.zeros(len(packed.programs), layouts.PROGRAM)
        with np.errstate(over="ignore"):
            for number, each in stages.items():
                records[number] = each.record
        machine.bind(handles.PROGRAMS, records)
        machine.bind(handles.DRAWS, draws)
        machine.bind(handles.STREAMS, packed.streams)
        machine.bind(handles.DYNAMIC, packed.dynamic)
        machine.bind(handles.VIEWPORTS, packed.viewports)

    def _with_lists(
        self, machine: Machine, programs: Mapping[int, Program], start: int, stop: int
    ) -> Records:
        """The draw records, with those that `assembly` rewrites pointed at their new lists."""
        packed, offset = self._packed, 0
        draws, suspects = packed.draws, [each for each in self._strips if start <= each < stop]
        if any(assembly.restarts_lists(programs[number].pipeline) for number in packed.programs):
            suspects = list(range(start, stop))
        lists: list[Records] = []
        for index in suspects:
            call = self.calls[index]
            program = programs[call.program]
            if call.arguments.indexed:
                machine.wait()
            corners = assembly.rewritten_as_list(machine, call, program.pipeline)
            if corners is None:
                continue
            draws = draws if lists else draws.copy()
            indices = assembly.indices_at(machine, call, corners)
            lists.append(
                _point_at_list(
                    draws[index : index + 1],
                    program,
                    corners,
                    indices,
                    handles.UNCUT_INDICES,
                    offset,
                )
            )
            offset += lists[-1].nbytes
        if lists:
            machine.bind(handles.UNCUT_INDICES, np.concatenate(lists))
        return draws


def _note(footprints: Footprints, numbers: Records, bounds: Records) -> None:
    footprints.note(numbers, by_cluster(bounds)[: len(numbers)])


def _point_at_list(
    draw: Records, program: Program, corners: Records, indices: Records, buffer: int, offset: int
) -> Records:
    """Makes DRAWs an indexed list. Returns the words that must lie at the offset in the buffer."""
    words = indices.reshape(-1)
    draw["topology"], draw["primitives"] = assembly.LISTS[corners.shape[1]], len(corners)
    draw["index_buffer"], draw["index_size"] = buffer, 4
    draw["index_offset"], draw["index_bytes"] = offset, words.nbytes
    has_strips = corners.shape[1] == 2 and not program.pipeline.mesh_shader
    if program.pipeline.rasterizer.stipple_factor and has_strips:
        draw["joins"] = offset + words.nbytes
        return np.concatenate([words, assembly.joins(corners)])
    return np.ascontiguousarray(words)
