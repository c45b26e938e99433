"""Takes a lot of clusters through the two phases: their geometry, and then the tiles."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce

import numpy as np

from engine.capture.commands import Rect
from engine.pipeline import handles, layouts
from engine.pipeline.geometry import build_geometry
from engine.pipeline.inputs import Framebuffer
from engine.pipeline.layouts import CLUSTER_VERTICES, LANES, NO_PIXEL, ROW
from engine.pipeline.observer import Observer
from engine.pipeline.ordering.tiles import draw_in_order
from engine.pipeline.packing import Records
from engine.pipeline.programs import Stages, specialised
from engine.pipeline.raster.tile_order import TileClear, pack_clears, pack_order
from engine.pipeline.raster.tiles import tiles_routine
from engine.pipeline.rects import (
    NOWHERE,
    area,
    enclosing,
    intersection,
    tiles_of,
    union,
    whole_waves,
)
from hlsl.ir.machine import Bytes, Machine

# Clusters run in lots whose vertices fit here even if no index repeats. Only what is used is
# touched.
_VERTEX_BYTES = 64 << 20
_USUAL_CLUSTERS, _MOST_CLUSTERS = 2048, 8192
_CLUSTERS_A_THREAD = 256  # Threads wait for one another twice in each lot.
_FEW_CLUSTERS = 16  # Waiting to see where they fall costs less than visiting every tile.
_spare_memory: list[tuple[Bytes, Bytes]] = []


@contextmanager
def working_memory(machine: Machine) -> Iterator[None]:
    """It is kept for the next batch, since fresh pages cost more to touch than to fill. The
    machine's runs are over when this is."""
    if any(map(len, machine.buffers[handles.VERTICES :][:1])):
        yield
        return
    try:
        memory = _spare_memory.pop()
    except IndexError:
        primitive_bytes = _MOST_CLUSTERS * layouts.CLUSTER_PRIMITIVE_BYTES
        memory = np.zeros(_VERTEX_BYTES, np.uint8), np.zeros(primitive_bytes, np.uint8)
    try:
        with machine.lent({handles.VERTICES: memory[0], handles.PRIMITIVES: memory[1]}):
            try:
                yield
            finally:
                machine.wait()
    finally:
        _spare_memory.append(memory)


def by_cluster(bounds: Records) -> Records:
    """The footprints in CLUSTER_BOUNDS, which end with some that are empty."""
    return bounds.swapaxes(1, 2).reshape(-1, 4, 2)


class Phases:
    """For one run of some of a batch's calls, which touch no pixel outside `reach`."""

    def __init__(
        self,
        machine: Machine,
        framebuffer: Framebuffer,
        batch: Records,
        reach: Rect,
        observer: Observer,
        region: Rect | None,
        clears: Sequence[TileClear],
    ) -> None:
        self.machine, self.observer, self.region = machine, observer, region
        self.cluster_bounds: list[Records] = []  # Of each lot, once it has run.
        self.left_out = NOWHERE  # The bounds of clusters that were known to miss the region.
        self._framebuffer, self._batch, self._reach = framebuffer, batch, reach
        self._clears = clears
        self._is_plain = type(observer) is Observer

    @property
    def bounds(self) -> Rect:
        lots = (enclosing(by_cluster(each)) for each in self.cluster_bounds)
        return reduce(union, lots, self.left_out)

    def lot_size(self, stages: Mapping[int, Stages], vertices: int = CLUSTER_VERTICES) -> int:
        """For clusters of up to so many vertices. Stores and observers can tell where a lot ends,
        so for them it does not depend on the threads."""
        most = min(max(_CLUSTERS_A_THREAD * self.machine.threads, _USUAL_CLUSTERS), _MOST_CLUSTERS)
        if not self._is_plain or any(s.in_order or s.writer for s in stages.values()):
            vertices, most = CLUSTER_VERTICES, _USUAL_CLUSTERS
        rows = max(each.vertex_rows for each in stages.values())
        return min(_VERTEX_BYTES // (-(-vertices // LANES) * rows * ROW), most)

    def start(self, clusters: Records, stages: Mapping[int, Stages]) -> None:
        """The machine has the records of their draws."""
        machine, observer = self.machine, self.observer
        in_order = observer.serial or any(each.in_order for each in stages.values())
        writers = [each.writer for each in stages.values() if each.writer]
        bounds = self._bind(clusters)
        geometry = specialised(build_geometry, observer)
        if in_order or writers or len(clusters) <= _FEW_CLUSTERS:
            machine.run(geometry, parallel=not in_order and len(clusters) > 1)
            touched = enclosing(by_cluster(bounds))
        else:
            machine.start(geometry, parallel=True)
            touched = self._reach
        if not observer.rasterize:
            return
        pixels = whole_waves(intersection(touched, self.region or touched), self._framebuffer)
        if writers and self._is_plain and area(pixels):
            draw_in_order(machine, tiles_routine(), self._framebuffer, pixels, writers)
        else:
            self._start_tiles(pixels, may_share=not (observer.serial or writers))

    def finish_clears(self) -> None:
        """If there was no lot to do them with."""
        if self._clears:
            self._bind(np.zeros(0, layouts.CLUSTER))
            self._start_tiles(NOWHERE, may_share=True)

    def _bind(self, clusters: Records) -> Records:
        self._batch = batch = self._batch.copy()  # With the stipple counter, as the last left it.
        batch["next_cluster"] = batch["vertex_bytes"] = 0
        batch["clusters"] = len(clusters)
        # Blocks of rows of LOWs and of HIGHs in turn, each an x and a y.
        bounds = np.zeros((-(-len(clusters) // LANES), 4, LANES, 2), np.int16)
        bounds[:, ::2] = NO_PIXEL
        self.cluster_bounds.append(bounds)
        self.machine.bind(handles.BATCH, batch)
        self.machine.bind(handles.CLUSTERS, clusters)
        self.machine.bind(handles.CLUSTER_BOUNDS, bounds)
        return bounds

    def _start_tiles(self, pixels: Rect, may_share: bool) -> None:
        machine, clears, self._clears = self.machine, self._clears, ()
        if clears:
            pixels = Rect(0, 0, self._framebuffer.width, self._framebuffer.height)
            machine.bind(handles.TILE_CLEARS, pack_clears(clears))
        if count := area(tiles_of(pixels)):
            is_shared = may_share and count > 2
            threads = machine.threads if is_shared else 1
            order = pack_order(pixels, threads, len(clears), may_cut=self._is_plain)
            machine.bind(handles.TILE_ORDER, order)
            machine.start(tiles_routine(), parallel=is_shared)
