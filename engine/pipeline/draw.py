"""Runs a batch of draws that share a framebuffer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np

from engine.capture.commands import Rect
from engine.capture.errors import CaptureError
from engine.capture.pipelines import Topology
from engine.pipeline import handles, layouts
from engine.pipeline.geometry import build_geometry
from engine.pipeline.inputs import DrawCall, Framebuffer, Program
from engine.pipeline.jobs import Jobs
from engine.pipeline.layouts import LANES, NO_PIXEL
from engine.pipeline.observer import Observer
from engine.pipeline.packing import PackedCalls, Records, pack_batch
from engine.pipeline.programs import specialised, stages_for
from engine.pipeline.rects import NOWHERE, area, intersection, tiles_of, union
from engine.pipeline.tiles import build_tiles
from engine.pipeline.topology import PATTERNS, STRIPS, as_list
from hlsl.ir.machine import Bytes, Machine, Routine

MAX_RESTARTED_INDICES = 1 << 24  # In one fan, or one strip that can restart.

# Jobs run in lots whose vertices fit here even if no index repeats. Only what is used is touched.
_VERTEX_BYTES = 64 << 20
_MOST_JOBS = 2048
_spare_memory: list[tuple[Bytes, Bytes]] = []


@cache
def _tiles() -> Routine:
    return Routine(build_tiles, "tiles")


@contextmanager
def _working_memory(machine: Machine) -> Iterator[None]:
    """It is kept for the next batch, since fresh pages cost more to touch than to fill."""
    try:
        memory = _spare_memory.pop()
    except IndexError:
        primitive_bytes = _MOST_JOBS * layouts.JOB_PRIMITIVE_BYTES
        memory = np.zeros(_VERTEX_BYTES, np.uint8), np.zeros(primitive_bytes, np.uint8)
    try:
        with machine.lent({handles.VERTICES: memory[0], handles.PRIMITIVES: memory[1]}):
            yield
    finally:
        _spare_memory.append(memory)


class DrawBatch:
    """No draw may read what another writes, except by testing and blending against the targets."""

    def __init__(self, framebuffer: Framebuffer, calls: Sequence[DrawCall]) -> None:
        self.framebuffer = framebuffer
        self.calls = calls
        self._batch = pack_batch(framebuffer)
        self._packed = PackedCalls(framebuffer, calls)
        self._jobs = Jobs(self._packed.draws)
        self._strips = [index for index, call in enumerate(calls) if call.topology in STRIPS]

    def run(
        self,
        machine: Machine,
        programs: Mapping[int, Program],
        start: int = 0,
        stop: int | None = None,
        *,
        observer: Observer | None = None,
        region: Rect | None = None,
    ) -> Rect:
        """Draws `calls[start:stop]`. With a region, only the tiles that touch it are drawn.

        Returns the bounds of the pixels that the calls may touch, in the region or not.
        """
        packed, observer = self._packed, observer or Observer()
        start, stop, _ = slice(start, stop).indices(len(self.calls))
        stages = {
            used: stages_for(programs[packed.programs[used]], self.framebuffer, observer)
            for used in set(packed.draws["program"][start:stop].tolist())
        }
        if not stages:
            return NOWHERE
        records = np.zeros(len(packed.programs), layouts.PROGRAM)
        with np.errstate(over="ignore"):
            records[list(stages)] = [each.record for each in stages.values()]
        draws = self._with_lists(machine, programs, start, stop)
        machine.bind(handles.PROGRAMS, records)
        machine.bind(handles.DRAWS, draws)
        machine.bind(handles.STREAMS, packed.streams)
        machine.bind(handles.DYNAMIC, packed.dynamic)
        machine.bind(handles.VIEWPORTS, packed.viewports)
        job_bytes = layouts.JOB_VERTICES * 4 * max(each.vertex_rows for each in stages.values())
        parallel = not (observer.serial or any(each.writes_memory for each in stages.values()))
        jobs = self._jobs if draws is packed.draws else Jobs(draws)
        bounds = NOWHERE
        with _working_memory(machine):
            for lot in jobs.of_draws(start, stop, min(_VERTEX_BYTES // job_bytes, _MOST_JOBS)):
                bounds = union(bounds, self._run_jobs(machine, lot, observer, region, parallel))
        return bounds

    def _run_jobs(
        self,
        machine: Machine,
        jobs: Records,
        observer: Observer,
        region: Rect | None,
        parallel: bool,
    ) -> Rect:
        batch = self._batch.copy()
        batch["jobs"] = len(jobs)
        # Blocks of a row of LOWs and a row of HIGHs, each an x and a y.
        bounds = np.zeros((-(-len(jobs) // LANES), 2, LANES, 2), np.int16)
        bounds[:, 0] = NO_PIXEL
        machine.bind(handles.BATCH, batch)
        machine.bind(handles.JOBS, jobs)
        machine.bind(handles.JOB_BOUNDS, bounds)
        machine.run(specialised(build_geometry, observer), parallel=parallel and len(jobs) > 1)

        low, high = bounds[:, 0].min(axis=(0, 1)), bounds[:, 1].max(axis=(0, 1))
        touched = Rect(*low.tolist(), *(high + 1).tolist())
        tiles = tiles_of(intersection(touched, region or touched))
        if observer.rasterize and (count := area(tiles)):
            batch["first_tile_x"], batch["first_tile_y"] = tiles.left, tiles.top
            # Threads that draw side by side would prefetch each other's cache lines.
            batch["by_columns"], batch["tiles"] = parallel, count
            across = tiles.right - tiles.left
            batch["tiles_in_line"] = count // across if parallel else across
            machine.run(_tiles(), parallel=parallel and count > 2)
        return touched

    def _with_lists(
        self, machine: Machine, programs: Mapping[int, Program], start: int, stop: int
    ) -> Records:
        """The draw records, with fans and restarting strips pointed at new lists of indices."""
        draws, offset = self._packed.draws, 0
        lists: list[Records] = []
        for index in (each for each in self._strips if start <= each < stop):
            call = self.calls[index]
            restarts = call.arguments.indexed and programs[call.program].pipeline.strip_cut
            if not (restarts or call.topology is Topology.TRIANGLE_FAN):
                continue
            draws = draws if lists else draws.copy()
            draw = draws[index]
            cut = (1 << 8 * int(draw["index_size"])) - 1 if restarts else None
            topology, indices = as_list(call.topology, _indices(machine, call, draw), cut)
            draw["topology"] = topology
            draw["primitives"] = PATTERNS[topology].primitives(len(indices))
            draw["index_buffer"], draw["index_size"] = handles.UNCUT_INDICES, 4
            draw["index_offset"], draw["index_bytes"] = offset, indices.nbytes
            offset += indices.nbytes
            lists.append(indices)
        if lists:
            machine.bind(handles.UNCUT_INDICES, np.concatenate(lists))
        return draws


def _indices(machine: Machine, call: DrawCall, draw: np.void) -> Records:
    count, size = max(call.arguments.count, 0), int(draw["index_size"])
    if count > MAX_RESTARTED_INDICES:
        raise CaptureError(
            f"event {call.event} draws a strip or fan of {count:,} indices; "
            f"the limit is {MAX_RESTARTED_INDICES:,}"
        )
    if not size:
        return np.arange(count, dtype=np.uint32)
    held = machine.buffers[draw["index_buffer"]][draw["index_offset"] :][: draw["index_bytes"]]
    present = held[: min(len(held) // size, count) * size].view(f"<u{size}")
    return np.pad(present.astype(np.uint32), (0, count - len(present)))
