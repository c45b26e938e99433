"""Draw calls and their framebuffer as the records that the kernels read."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine.capture.bound import MAX_TARGETS, MAX_VIEWPORTS
from engine.capture.commands import Rect, Viewport
from engine.formats.table import Kind, info
from engine.pipeline import layouts
from engine.pipeline.inputs import MAX_PRIMITIVES, DrawCall, DynamicState, Framebuffer, Stream
from engine.pipeline.layouts import GUARD_BAND, PIXEL
from engine.pipeline.outline import outline_routine
from engine.pipeline.raster.rasteriser import rasteriser_routine
from engine.pipeline.raster.triangle_setup import setup_routine
from engine.pipeline.rects import NOWHERE, enclosing
from engine.pipeline.topology import PATTERNS
from hlsl.abi import SAMPLE_POSITIONS

Records: TypeAlias = NDArray[Any]

_MAX_WORD = 0xFFFFFFFF
_NO_VIEWPORT = Viewport(0, 0, 0, 0), NOWHERE


def _words(rows: Sequence[Sequence[int]], layout: np.dtype[Any]) -> Records:
    """Records whose fields are all U32s."""
    return np.array(rows, np.int64).astype(np.uint32).reshape(-1).view(layout)


def pack_batch(framebuffer: Framebuffer) -> Records:
    batch = np.zeros(1, layouts.BATCH)
    batch["outline"], batch["setup"] = outline_routine().key, setup_routine().key
    batch["rasteriser"] = rasteriser_routine().key
    batch["layers"] = framebuffer.layers
    offsets = np.array(SAMPLE_POSITIONS[framebuffer.samples]) * PIXEL // 16 + PIXEL // 2
    batch["first_sample"], batch["last_sample"] = offsets.min(), offsets.max()
    if framebuffer.depth and (depth := info(framebuffer.depth.format)).kind is Kind.UNORM:
        batch["depth_unit"] = 1 / ((1 << depth.fields[0].bits) - 1)
    colors = (*framebuffer.colors, *[None] * MAX_TARGETS)[:MAX_TARGETS]
    for slot, surface in enumerate((*colors, framebuffer.depth, framebuffer.stencil)):
        for name in surface._fields[1:] if surface else ():
            batch[name][0, slot] = getattr(surface, name)
    return batch


class PackedCalls:
    def __init__(self, framebuffer: Framebuffer, calls: Sequence[DrawCall]) -> None:
        self._framebuffer = framebuffer
        self._streams = [Stream()]
        self._viewports: list[tuple[Any, ...]] = []
        self._dynamic: list[tuple[Any, ...]] = []
        self._first_streams: dict[tuple[Stream, ...], int] = {}
        self._dynamic_indices: dict[int, int] = {}  # By identity: calls share their state.
        self._programs: dict[int, int] = {}
        self.draws = _words([self._draw(call) for call in calls], layouts.DRAW)
        self.programs = list(self._programs)  # The callers' numbers, by ours.
        counts = self.draws["primitives"] * self.draws["instances"]
        totals = np.bincount(self.draws["program"], counts)
        self.primitives = totals.astype(int).tolist()  # Of each program, by our number.
        self.streams = _words(self._streams, layouts.STREAM)
        with np.errstate(over="ignore"):
            self.viewports = np.array(self._viewports, layouts.VIEWPORT)
            self.dynamic = np.array(self._dynamic, layouts.DYNAMIC)
        # The pixels that any viewport allows.
        corners = (self.viewports[end].clip(0).reshape(-1, 1, 2) for end in ("low", "high"))
        self.reach = enclosing(np.concatenate([*corners], axis=1))

    def _draw(self, call: DrawCall) -> tuple[int, ...]:
        draw, indices, pattern = call.arguments, call.indices, PATTERNS.get(call.topology)
        primitives = min(pattern.primitives(draw.count), MAX_PRIMITIVES) if pattern else 0
        skipped = min(max(draw.first, 0) * indices.stride, indices.size)
        first_stream = self._first_streams.setdefault(call.streams, len(self._streams))
        if first_stream == len(self._streams):
            self._streams += call.streams
        dynamic = self._dynamic_indices.setdefault(id(call.dynamic), len(self._dynamic))
        if dynamic == len(self._dynamic):
            self._add_dynamic(call.dynamic)
        return (
            call.event,
            self._programs.setdefault(call.program, len(self._programs)),
            dynamic,
            call.bindings,
            first_stream,
            len(call.streams),
            indices.buffer,
            indices.offset + skipped,
            indices.size - skipped,
            (indices.stride if indices.stride in (1, 2) else 4) if draw.indexed else 0,
            (draw.base_vertex if draw.indexed else draw.first) & _MAX_WORD,
            draw.first_instance & _MAX_WORD,
            call.topology if pattern else 0,
            primitives,
            min(max(draw.instances, 0), MAX_PRIMITIVES // max(primitives, 1)),
            draw.draw_index & _MAX_WORD,
            call.view,
            0,
            0,
        )

    def _add_dynamic(self, state: DynamicState) -> None:
        scissors = (*state.scissors, *[NOWHERE] * MAX_VIEWPORTS)[:MAX_VIEWPORTS]
        pairs = list(zip(state.viewports, scissors, strict=False)) or [_NO_VIEWPORT]
        references = [reference & 0xFF for reference in state.stencil_references]
        self._dynamic.append(
            (len(self._viewports), len(pairs), references, state.blend_factor, state.depth_bounds)
        )
        self._viewports += [self._viewport(*pair, state.exact_viewports) for pair in pairs]

    def _viewport(self, viewport: Viewport, scissor: Rect, exact: bool) -> tuple[Any, ...]:
        x, y, width, height = viewport.x, viewport.y, viewport.width, viewport.height
        if not abs(x) + abs(y) + abs(width) + abs(height) < 4 * GUARD_BAND / PIXEL:
            return self._viewport(*_NO_VIEWPORT, exact)
        left, right, top, bottom = (_side(at, exact) for at in (x, x + width, y, y + height))
        across = _pixels(left, right, scissor.left, scissor.right, self._framebuffer.width)
        down = _pixels(top, bottom, scissor.top, scissor.bottom, self._framebuffer.height)
        return (
            (width * PIXEL / 2, -height * PIXEL / 2),
            ((x + width / 2) * PIXEL, (y + height / 2) * PIXEL),
            viewport.min_depth,
            viewport.max_depth,
            *zip(across, down, strict=True),
        )


def _side(at: float, exact: bool) -> int:
    """Direct3D rounds a viewport's sides down (specification, 15.6). Vulkan clips to them, which
    leaves the pixels whose centres are inside."""
    return math.ceil(at - 0.5) if exact else math.floor(at)


def _pixels(one: int, other: int, start: int, stop: int, size: int) -> tuple[int, int]:
    """The first and last along one axis."""
    first, end = max(min(one, other), start, 0), min(max(one, other), stop, size)
    return min(first, size), max(end, 0) - 1
