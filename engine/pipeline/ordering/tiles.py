"""Draws the tiles of a batch whose pixel shaders write memory: as if along each row in turn."""

from collections.abc import Sequence

from engine.capture.commands import Rect
from engine.pipeline import handles
from engine.pipeline.inputs import Framebuffer
from engine.pipeline.layouts import TILE_HEIGHT, TILE_WIDTH
from engine.pipeline.ordering.speculation import Units, run_in_order
from engine.pipeline.raster.tile_order import pack_order
from engine.pipeline.rects import area, bytes_within, tiles_of, whole_tiles
from hlsl.ir.machine import Bytes, Machine, Routine


def draw_in_order(
    machine: Machine,
    routine: Routine,
    framebuffer: Framebuffer,
    pixels: Rect,
    shaders: Sequence[Routine],
) -> None:
    """The machine is ready for the routine to draw these pixels."""
    tiles, order = tiles_of(pixels), pack_order(pixels, threads=1)

    def run(own: Machine, numbers: range) -> None:
        part = order.copy()
        part["next"], part["turns"] = numbers.start, numbers.stop
        own.bind(handles.TILE_ORDER, part)
        own.run(routine)

    def targets(numbers: range) -> list[Bytes]:
        across = tiles.right - tiles.left
        found = []
        for row in range(numbers[0] // across, numbers[-1] // across + 1):
            first, last = max(numbers[0] - row * across, 0), numbers[-1] - row * across
            left, right = ((tiles.left + n) * TILE_WIDTH for n in (first, min(last, across - 1)))
            top = (tiles.top + row) * TILE_HEIGHT
            own = whole_tiles(Rect(left, top, right + 1, top + 1), framebuffer)
            found += [
                bytes_within(own, framebuffer, surface, machine.buffers[surface.buffer])
                for surface in framebuffer.surfaces
            ]
        return found

    run_in_order(machine, Units(area(tiles), run, shaders, targets))
