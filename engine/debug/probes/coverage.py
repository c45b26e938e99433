"""A number for each pixel that some draws reach."""

from collections.abc import Sequence
from enum import IntFlag, StrEnum
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.findings import Pixel
from engine.debug.errors import DebugError
from engine.debug.probes import result_buffers
from engine.debug.probes.variations import run_geometry
from engine.pipeline.observer import FragmentWave, Observer, SampleOutcome
from engine.replay.running.sandbox import Sandbox
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Value
from hlsl.ir.records import record_type
from hlsl.ir.types import U32

MAX_CANVAS_PIXELS = 1 << 26

_CANVAS = record_type(width=U32, height=U32, layer=U32)


class Met(IntFlag):
    """What one fragment at least did at a pixel."""

    FRONT = 1
    BACK = 2
    DEPTH_PASSED = 4
    DEPTH_FAILED = 8
    STENCIL_PASSED = 16
    STENCIL_FAILED = 32
    WRITTEN = 64


class Measure(StrEnum):
    """All but the first are of the fragments that pass the depth and stencil tests."""

    MET = "met"
    COUNT = "count"
    QUAD_USE = "quad use"  # How many of the last one's quad were such fragments too.
    AREA = "area"  # The bits of a float: the size of the last one's primitive.


def bind_canvas(
    sandbox: Sandbox, size: Sequence[int], layer: int, canvas: NDArray[Any] | None, dtype: Any
) -> NDArray[Any]:
    """Makes a canvas of this width and height, unless one is given."""
    width, height = size
    if not 0 <= layer < 1 << 32:
        raise DebugError(f"there is no layer {layer}")
    if width * height > MAX_CANVAS_PIXELS:
        raise DebugError(f"an image of {width}×{height} is too large to make; is a target bound?")
    canvas = np.zeros((height, width), dtype) if canvas is None else canvas
    sandbox.machine.bind(result_buffers.RESULTS, canvas)
    result_buffers.bind_request(sandbox.machine, _CANVAS, width=width, height=height, layer=layer)
    return canvas


def canvas_index(b: Builder, x: Value, y: Value, layer: Value) -> tuple[Value, Value]:
    """With whether the canvas has that place."""
    canvas = result_buffers.request_in(b, _CANVAS)
    inside = (x < canvas["width"]) & (y < canvas["height"]) & layer.eq(canvas["layer"])
    return y * canvas["width"] + x, inside


@dataclass(frozen=True)
class Measuring(Observer):
    measure: Measure = Measure.MET
    every_fragment = True

    def fragments_done(
        self,
        b: Builder,
        wave: FragmentWave,
        results: Sequence[Value],
        outcomes: Sequence[SampleOutcome],
    ) -> None:
        index, inside = canvas_index(b, wave.x, wave.y, wave.layer)
        canvas, offset = b.buffer(result_buffers.RESULTS), index * 4
        old = b.load(U32, canvas, offset)
        passes = reduce(or_, map(passes_tests, outcomes))
        pairs = passes.to(U32) + b.swizzle(passes.to(U32), flip=1)
        new = {
            Measure.MET: old | reduce(or_, (_met(wave, outcome) for outcome in outcomes)),
            Measure.COUNT: old + passes.to(U32),
            Measure.QUAD_USE: b.select(passes, pairs + b.swizzle(pairs, flip=2), old),
            Measure.AREA: b.select(passes, wave.area.bitcast(U32), old),
        }[self.measure]
        with b.if_(inside):
            b.store(canvas, offset, new)


def reaches_tests(outcome: SampleOutcome) -> Value:
    unclipped = outcome.covered & outcome.in_depth_range & outcome.unclipped
    return unclipped & outcome.unmasked & outcome.in_depth_bounds


def passes_tests(outcome: SampleOutcome) -> Value:
    return reaches_tests(outcome) & outcome.stencil_passed & outcome.depth_passed


def _met(wave: FragmentWave, outcome: SampleOutcome) -> Value:
    tested = reaches_tests(outcome)
    flags = {
        Met.FRONT: outcome.covered & wave.front_facing,
        Met.BACK: outcome.covered & ~wave.front_facing,
        Met.DEPTH_PASSED: tested & outcome.depth_passed,
        Met.DEPTH_FAILED: tested & ~outcome.depth_passed,
        Met.STENCIL_PASSED: tested & outcome.stencil_passed,
        Met.STENCIL_FAILED: tested & ~outcome.stencil_passed,
        Met.WRITTEN: outcome.written,
    }
    return reduce(or_, (holds.to(U32) * int(flag) for flag, holds in flags.items()))


def measured(
    sandbox: Sandbox,
    measure: Measure,
    layer: int = 0,
    canvas: NDArray[np.uint32] | None = None,
) -> NDArray[np.uint32]:
    """By row and column. It adds to a canvas that is given."""
    canvas = bind_canvas(sandbox, sandbox.framebuffer[:2], layer, canvas, np.uint32)
    sandbox.run(observer=Measuring(measure))
    return canvas


def outline(sandbox: Sandbox, layer: int = 0, **state: Any) -> NDArray[np.uint32]:
    """`Met` for the geometry alone, with the options of `run_geometry`."""
    canvas = bind_canvas(sandbox, sandbox.framebuffer[:2], layer, None, np.uint32)
    run_geometry(sandbox, Measuring(), **state)
    return canvas


def central_pixel(mask: NDArray[np.bool_]) -> tuple[int, int] | None:
    """Of those that are set, the x and y of the one nearest to their middle."""
    rows, columns = np.nonzero(mask)
    if not len(rows):
        return None
    nearest = np.argmin((rows - np.median(rows)) ** 2 + (columns - np.median(columns)) ** 2)
    return int(columns[nearest]), int(rows[nearest])


def typical_pixel(met: NDArray[np.uint32]) -> Pixel | None:
    """Near the middle of what was written, or else of what was covered."""
    found = central_pixel((met & Met.WRITTEN) != 0) or central_pixel(met != 0)
    return Pixel(*found) if found else None
