"""Draws a list of triangles, each by the stage that suits its size."""

from functools import cache

from engine.pipeline.layouts import LANES, BoundDraw
from engine.pipeline.raster.quads import QuadQueue
from engine.pipeline.raster.spans import find_spans
from engine.pipeline.raster.triangles import FRAGMENT_STAGE, TAKES_LIST, Triangle, TriangleList
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function


@cache
def rasteriser_routine() -> Routine:
    return Routine(_build, "rasteriser")


def _build() -> Function:
    b = Builder("rasteriser", TAKES_LIST)
    listed = TriangleList(b.parameters[0], mutable=True)
    bound = BoundDraw(b, listed.header["draw"])
    b.call(bound.batch["setup"], TAKES_LIST, listed.bytes)
    queue = QuadQueue(bound, listed)
    with b.for_range(0, listed.header["triangles"]) as slot:
        triangle = Triangle(listed, slot)
        with b.if_(triangle["is_small"].ne(0)):
            queue.add(triangle, slot)
            with b.if_(~queue.has_room):
                queue.draw()
        with b.else_():
            queue.draw()
            find_spans(listed, triangle)
            b.call(bound.program["fragment_stage"], FRAGMENT_STAGE, listed.bytes, slot)
    queue.draw()
    return b.finish(lanes=LANES)
