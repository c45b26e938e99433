"""Overlays that show what a draw, or its pass, did at each pixel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from engine.capture.model import EventKind
from engine.capture.pipelines import Cull
from engine.capture.resources import TextureView
from engine.debug.draws.paint_and_find import PAINT, Canvas, Painter
from engine.debug.errors import DebugError
from engine.debug.inspect.texels import layer_in_targets, view_of
from engine.debug.inspect.viewing import (
    INFINITY_COLOR,
    NAN_COLOR,
    Color,
    Image,
    Look,
    Picture,
    channel_indices,
    picture,
)
from engine.debug.probes.calls import sandboxes_of
from engine.debug.probes.coverage import Measure, Met, bind_canvas, measured, outline
from engine.debug.probes.instrumenting import Instrument, Probe
from engine.debug.probes.probe_hits import run_probed, shaders_of
from engine.pipeline.programs import tests_within
from engine.replay import Replay
from engine.replay.running.sandbox import Sandbox
from hlsl.abi import Level, Method
from hlsl.classes import dataclass
from hlsl.ir.debug_info import TextureAccess
from hlsl.ir.nodes import Value
from hlsl.options import Stage

Mask: TypeAlias = Any  # Of bools, by row and column.
Layer: TypeAlias = tuple[str, Color, Mask]  # Later ones lie over earlier ones.

_GREEN, _RED, _YELLOW = (40, 200, 70), (230, 50, 40), (240, 220, 50)
_BLUE, _ORANGE, _CYAN, _PINK = (50, 90, 230), (245, 140, 30), (40, 190, 210), (235, 70, 220)
_HEAT = (_BLUE, _CYAN, _GREEN, _YELLOW, _ORANGE, _RED, _PINK, (255, 255, 255))
_LUMA = np.array([0.3, 0.59, 0.11], np.float32)
_DIMMED = (6 * np.sqrt(np.arange(256))).astype(np.uint8)  # A dark scene must still be made out.


class Visualizer(StrEnum):
    HIGHLIGHT = "highlight"
    WIREFRAME = "wireframe"
    DEPTH_TEST = "depth-test"
    STENCIL_TEST = "stencil-test"
    BACK_FACE = "back-face"
    VIEWPORT = "viewport-scissor"
    SPECIAL = "nan-inf-negative"
    CLIPPING = "clipping"
    OVERDRAW = "overdraw"
    QUAD_USE = "quad-use"
    TRIANGLE_SIZE = "triangle-size"
    MIP_LEVEL = "mip-level"


class Key(NamedTuple):
    """A line of the legend."""

    label: str
    color: Color
    pixels: int


class Overlay(NamedTuple):
    picture: Picture  # Over the image in dim grey.
    legend: list[Key]
    keys: NDArray[np.int8]  # For each pixel its index in the legend, or -1.


@dataclass(frozen=True)
class _Scene:
    replay: Replay
    event: int
    image: Image
    look: Look
    layer: int
    whole_pass: bool

    def draw(self) -> Sandbox:
        return self.replay.sandbox(self.event)

    def draws(self) -> Iterator[Sandbox]:
        self.draw()  # It knows how to say why the draw does not run.
        if not self.whole_pass:
            return sandboxes_of(self.replay, self.event)
        return self.replay.sandboxes(_pass_up_to(self.replay, self.event))

    def met(
        self, find: Callable[[Sandbox], NDArray[np.uint32]] | None = None
    ) -> NDArray[np.uint32]:
        """`Met` for all the draws that the event makes."""
        find = find or partial(measured, measure=Measure.MET, layer=self.layer)
        return reduce(np.bitwise_or, map(find, sandboxes_of(self.replay, self.event)))

    def outline(self, **state: Any) -> NDArray[np.uint32]:
        return self.met(partial(outline, layer=self.layer, **state))

    def measure(self, measure: Measure) -> NDArray[np.uint32]:
        canvas = None
        for sandbox in self.draws():
            canvas = measured(sandbox, measure, self.layer, canvas)
        assert canvas is not None
        return canvas


def _pass_up_to(replay: Replay, event: int) -> list[int]:
    """The draws to the same targets since the last clear or change of targets."""
    targets, draws = replay.bound(event).targets, []
    for earlier in reversed(replay.order[: replay.session.timeline.rank(event) + 1]):
        kind = replay.capture.events[earlier].kind
        if kind is EventKind.CLEAR or (
            kind is EventKind.DRAW and replay.bound(earlier).targets != targets
        ):
            break
        draws += [earlier] * (kind is EventKind.DRAW)
    return draws


def visualize(
    replay: Replay,
    event: int,
    visualizer: Visualizer,
    *,
    target: int | TextureView | None = None,
    look: Look = Look(),  # noqa: B008
    layer: int = 0,
    whole_pass: bool = True,
) -> Overlay:
    """`whole_pass` makes the last four count the draws before this one too. The two that look at
    values alone work at any event; `look` gives their channels, and the range for clipping."""
    replay.bound(event)  # It knows how to say that there is no such event.
    is_draw = replay.capture.events[event].kind is EventKind.DRAW
    if not is_draw and visualizer not in (Visualizer.SPECIAL, Visualizer.CLIPPING):
        raise DebugError(f"this visualizer needs a draw, and event {event} is not one")
    view = view_of(replay, target, event, slice=layer)
    image = replay.image(view, event)
    if is_draw and (own := layer_in_targets(replay, view, event)) is not None:
        layer = own
    layers = list(_LAYERS[visualizer](_Scene(replay, event, image, look, layer, whole_pass)))
    keys = np.full(image.shape[:2], -1, np.int8)
    for index, (_, _, mask) in enumerate(layers):
        shared = keys[: mask.shape[0], : mask.shape[1]]
        shared[mask[: shared.shape[0], : shared.shape[1]]] = index
    grey = _DIMMED[(picture(image, replace(look, mark_special=False)) @ _LUMA).astype(np.uint8)]
    palette = np.array([color for _, color, _ in layers] + [(0, 0, 0)], np.uint8)
    shown = np.where(keys[..., None] < 0, grey[..., None], palette[keys])
    counts = np.bincount(keys.reshape(-1) + 1, minlength=len(layers) + 1)[1:].tolist()
    legend = [Key(label, color, n) for (label, color, _), n in zip(layers, counts, strict=True)]
    return Overlay(shown, legend, keys)


def _has(met: NDArray[np.uint32], flag: Met) -> Mask:
    mask: Mask = (met & flag) != 0
    return mask


def _highlight(scene: _Scene) -> Iterator[Layer]:
    met = scene.met()
    yield "covered, not written", (110, 40, 105), met != 0
    yield "written", _PINK, _has(met, Met.WRITTEN)


def _wireframe(scene: _Scene) -> Iterator[Layer]:
    met = scene.outline(wireframe=True, cull=Cull.NONE)
    yield "back edges", (110, 100, 30), _has(met, Met.BACK)
    yield "front edges", _YELLOW, _has(met, Met.FRONT)


def _test(name: str, failed: Met, passed: Met) -> Callable[[_Scene], Iterator[Layer]]:
    def layers(scene: _Scene) -> Iterator[Layer]:
        draw = scene.draw()
        state = draw.programs[draw.calls[draw.start].program].pipeline.depth_stencil
        is_on = getattr(tests_within(state, draw.framebuffer), name)
        met = scene.met()
        yield "failed", _RED, _has(met, failed)
        yield "passed", _GREEN, _has(met, passed) & is_on
        if not is_on:
            yield "not tested", _BLUE, _has(met, passed)

    return layers


def _back_face(scene: _Scene) -> Iterator[Layer]:
    met = scene.outline(cull=Cull.NONE)
    yield "only back faces", _RED, _has(met, Met.BACK)
    yield "a front face", _GREEN, _has(met, Met.FRONT)


def _viewport(scene: _Scene) -> Iterator[Layer]:
    sandbox = scene.draw()
    y, x = (axis + 0.5 for axis in np.ogrid[: scene.image.shape[0], : scene.image.shape[1]])
    state = sandbox.calls[sandbox.start].dynamic
    in_viewport, in_scissor = np.zeros((2, *scene.image.shape[:2]), bool)
    for port in state.viewports:
        top, bottom = sorted((port.y, port.y + port.height))
        in_viewport |= (port.x <= x) & (x < port.x + port.width) & (top <= y) & (y < bottom)
    for rect in state.scissors:
        in_scissor |= (rect.left <= x) & (x < rect.right) & (rect.top <= y) & (y < rect.bottom)
    yield "outside the viewport", (25, 35, 90), ~in_viewport
    yield "outside the scissor", (90, 60, 20), in_viewport & ~in_scissor
    covered = scene.outline(scissors=False) != 0
    height, width = map(min, covered.shape, in_scissor.shape)
    yield "cut by the scissor", _RED, covered
    yield "drawn", _GREEN, covered[:height, :width] & in_scissor[:height, :width]


def _special(scene: _Scene) -> Iterator[Layer]:
    values = scene.image[..., channel_indices(scene.look.channels + "a")]
    yield "negative", _BLUE, (values < 0).any(axis=-1)
    yield "infinite", INFINITY_COLOR, np.isinf(values).any(axis=-1)
    yield "NaN", NAN_COLOR, np.isnan(values).any(axis=-1)


def _clipping(scene: _Scene) -> Iterator[Layer]:
    look = scene.look
    values = scene.image[..., channel_indices(look.channels)]
    yield f"below {look.low:g}", _BLUE, (values < look.low).any(axis=-1)
    yield f"above {look.high:g}", _RED, (values > look.high).any(axis=-1)


def _bands(
    values: NDArray[Any], where: Mask, starts: Mapping[str, float], colors: Sequence[Color]
) -> Iterator[Layer]:
    for (label, start), color in zip(starts.items(), colors, strict=False):
        yield label, color, where & (values >= start)


def _overdraw(scene: _Scene) -> Iterator[Layer]:
    counts = scene.measure(Measure.COUNT)
    starts = {"1": 1, "2": 2, "3": 3, "4": 4, "5–7": 5, "8–15": 8, "16–63": 16, "64+": 64}
    return _bands(counts, counts > 0, starts, _HEAT)


def _quad_use(scene: _Scene) -> Iterator[Layer]:
    used = scene.measure(Measure.QUAD_USE)
    starts = {f"{count} of 4": count for count in range(1, 5)}
    return _bands(used, used > 0, starts, (_RED, _ORANGE, _YELLOW, _GREEN))


def _triangle_size(scene: _Scene) -> Iterator[Layer]:
    areas = scene.measure(Measure.AREA).view(np.float32)
    starts = {"under 1 pixel": 0, "1–4": 1, "4–16": 4, "16–64": 16, "64–256": 64, "256+": 256}
    return _bands(areas, areas > 0, starts, _HEAT[5::-1])


class _FirstLevel(Painter):
    """The level that is read by the first sample whose level is not a fixed 0. It is negative where
    the texture is magnified."""

    def after(self, old: Value, new: Value) -> None:
        mark, b = old.detail, self.b
        if not isinstance(mark, TextureAccess) or mark.access.method is not Method.SAMPLE:
            return
        if mark.access.level is not Level.ZERO:
            asking = mark.access._replace(method=Method.LOD)
            level, unclamped = self.probe.access(asking, *new.operands[:-4])
            with b.if_(self.hits.get().eq(0)):
                self.paint([b.select(level.eq(0), b.min(unclamped, 0), level)])
                self.hits.set(1)


@dataclass(frozen=True)
class _FindLevels:
    reports = 5

    def instruments(self, probe: Probe) -> list[Instrument]:
        return [_FirstLevel(probe)]


def _mip_level(scene: _Scene) -> Iterator[Layer]:
    canvas = None
    for sandbox in scene.draws():
        canvas = bind_canvas(sandbox, sandbox.framebuffer[:2], scene.layer, canvas, PAINT)
        codes = shaders_of(sandbox).items()
        shaders = [shader for shader, code in codes if code.reflection.stage is Stage.PIXEL]
        run_probed(scene.replay, sandbox, dict.fromkeys(shaders, _FindLevels()), Canvas())
    assert canvas is not None
    starts = {"magnified": -np.inf, "mip 0": -0.5} | {f"mip {n}": n - 0.5 for n in range(1, 6)}
    return _bands(canvas["value"][..., 0], canvas["reached"] != 0, starts | {"mip 6+": 5.5}, _HEAT)


_LAYERS: dict[Visualizer, Callable[[_Scene], Iterator[Layer]]] = {
    Visualizer.HIGHLIGHT: _highlight,
    Visualizer.WIREFRAME: _wireframe,
    Visualizer.DEPTH_TEST: _test("depth_test", Met.DEPTH_FAILED, Met.DEPTH_PASSED),
    Visualizer.STENCIL_TEST: _test("stencil_test", Met.STENCIL_FAILED, Met.STENCIL_PASSED),
    Visualizer.BACK_FACE: _back_face,
    Visualizer.VIEWPORT: _viewport,
    Visualizer.SPECIAL: _special,
    Visualizer.CLIPPING: _clipping,
    Visualizer.OVERDRAW: _overdraw,
    Visualizer.QUAD_USE: _quad_use,
    Visualizer.TRIANGLE_SIZE: _triangle_size,
    Visualizer.MIP_LEVEL: _mip_level,
}
