"""The fragment stage, which draws in one tile, wave by wave.

It has two forms, which give the same results: for one triangle, and for a queue of quads.
"""

from contextlib import AbstractContextManager
from functools import reduce
from operator import or_

import numpy as np

from engine.pipeline.layouts import (
    LANES,
    PIXEL,
    WAVE_HEIGHT,
    BoundDraw,
    unpacked,
)
from engine.pipeline.raster.fragment_variant import FragmentVariant
from engine.pipeline.raster.interpolate import Attributes, DepthRange, SamplePoint
from engine.pipeline.raster.pixel_wave import PixelWave, as_bits, target_tiles
from engine.pipeline.raster.quads import QUAD_STAGE, each_wave, every_other_corner
from engine.pipeline.raster.spans import Span, span_at
from engine.pipeline.raster.triangles import FRAGMENT_STAGE, Triangle, TriangleList
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import tile_position, tile_size
from hlsl.ir.types import BOOL, F64, I32


def build_fragment_stage(variant: FragmentVariant) -> Function:
    b = Builder("fragment stage", FRAGMENT_STAGE)
    lanes = variant.shader.lanes if variant.shader else LANES
    listed = TriangleList(b.parameters[0], mutable=False)
    bound, triangle = BoundDraw(b, listed.header["draw"]), Triangle(listed, b.parameters[1])
    width, height = tile_size(lanes)
    positions = np.array([tile_position(lane) for lane in range(lanes)], np.int32).T
    across, down = (b.load_row(I32, b.table(axis.tobytes()), 0) for axis in positions)
    centres = (
        (b.load_row(F64, b.table(((axis + 0.5) * PIXEL).tobytes()), 0)) for axis in positions
    )
    first_wave = SamplePoint.at(triangle, *centres)
    (left, top), (right, bottom) = (unpacked(triangle[end]) for end in ("low", "high"))
    spacing = bound.batch["spacing"].bitcast(I32)
    depths = DepthRange(bound, triangle, variant.depth_clamp)
    attributes = Attributes(bound, triangle, variant.vertex_shader)
    with b.hoisting(), _wave_starts(top, bottom, height, spacing) as y:
        span = span_at(listed, y) if height <= WAVE_HEIGHT else Span.untested(left, right)
        in_rows = (down > top - 1 - y) & (down < bottom + 1 - y)
        with _wave_starts(span.first, span.last, width, spacing) as x, b.block() as done:
            centre = first_wave.moved(x.to(F64) * PIXEL, y.to(F64) * PIXEL)
            wave = PixelWave(variant, bound, triangle, centre, (x, y), (x + across, y + down))
            covered = [b.variable(BOOL, True) for _ in range(variant.samples)]
            is_partial = (x < span.first_full) | (x + (width - 1) > span.last_full)
            with b.if_(is_partial | variant.stippled_lines):
                in_bounds = in_rows & (across > left - 1 - x) & (across < right + 1 - x)
                found = wave.coverage(in_bounds)
                b.exit(done, ~b.any(reduce(or_, found)))
                for variable, value in zip(covered, found, strict=True):
                    variable.set(value)
            wave.draw([variable.get() for variable in covered], depths, attributes)
    return b.finish(lanes=lanes)


def build_quad_stage(variant: FragmentVariant) -> Function:
    b = Builder("quad stage", QUAD_STAGE)
    listed, count = TriangleList(b.parameters[0], mutable=False), b.parameters[1]
    bound = BoundDraw(b, listed.header["draw"])
    bound.viewport(listed.header["viewport"])  # Its window is then checked once.
    with b.hoisting(), every_other_corner(listed, count) as corner:
        place = [*corner, listed.header["layer"]]
        for tile in filter(None, target_tiles(variant, bound, place, sample=0)):
            tile.prefetch(rows=2)
    with b.hoisting(), each_wave(listed, count) as quads:
        triangle, pixel = quads.triangle, quads.pixel
        centre = SamplePoint.at(triangle, *((at * PIXEL + PIXEL // 2).to(F64) for at in pixel))
        wave = PixelWave(variant, bound, triangle, centre, pixel, pixel)
        # With one sample, a pixel that is touched is covered.
        covered = wave.coverage(quads.touched, is_exact=variant.samples == 1)
        taken = quads.take(as_bits(enumerate(covered)))
        depths = DepthRange(bound, triangle, variant.depth_clamp)
        attributes = Attributes(bound, triangle, variant.vertex_shader)
        wave.draw([each & taken for each in covered], depths, attributes)
    return b.finish(lanes=LANES)


def _wave_starts(
    low: Value, high: Value, size: int, spacing: Value
) -> AbstractContextManager[Value]:
    """Loops over the waves that hold the pixels from `low` to `high` along one axis."""
    step = low.builder.max(spacing, size)
    return low.builder.for_range((low & -size) + (step - 1) & -step, high + 1, step)
