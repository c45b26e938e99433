"""Why a draw shows nothing: how much of it survives each stage, and what stopped the rest."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from engine.capture.commands import Draw
from engine.capture.edits import SkipEvent
from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation, Pixel, Vertex
from engine.capture.model import EventKind
from engine.capture.pipelines import Blend, Cull, Equation
from engine.capture.resources import TextureView
from engine.debug.counting import count
from engine.debug.coverage import Measure, Met, central_pixel, measured
from engine.debug.errors import DebugError
from engine.debug.fragments import Fate
from engine.debug.history import Entry, pixel_history
from engine.debug.locate import trace
from engine.debug.mesh import mesh
from engine.debug.samples import TextureUse, texture_uses
from engine.debug.variations import chosen_calls, fresh
from engine.pipeline.observer import PrimitiveFate
from engine.pipeline.signatures import POSITION
from engine.replay import Replay
from engine.replay.rehearsal import Rehearsal
from engine.replay.state import How
from hlsl.reflection import Shape


class Survivors(Struct, frozen=True):
    stage: str
    unit: str  # "vertices", "primitives" or "samples".
    count: int
    lost: int = 0
    reason: str = ""  # For those that were lost.

    @property
    def text(self) -> str:
        lost = f"; {self.lost:,} lost: {self.reason}" if self.lost else ""
        return f"{self.stage}: {self.count:,} {self.unit}{lost}"


class Explanation(Struct, frozen=True):
    event: int
    visible: bool
    verdict: str
    stages: list[Survivors]
    invocation: Invocation | None = None  # One that shows it in the debugger.


# What Visual C++ and the Windows heap fill memory with in debug builds.
_DEBUG_FILLS = (0xCDCDCDCD, 0xCCCCCCCC, 0xDDDDDDDD, 0xFEEEFEEE, 0xBAADF00D)

_PRIMITIVE_STAGES = {
    PrimitiveFate.DISCARDED: "Rasteriser on",
    PrimitiveFate.INVALID: "Valid positions",
    PrimitiveFate.OUTSIDE: "In the view volume",
    PrimitiveFate.ZERO_AREA: "With an area",
    PrimitiveFate.CULLED: "Face culling",
    PrimitiveFate.SCISSORED: "Viewport and scissor",
    PrimitiveFate.BETWEEN_SAMPLES: "Rasterised",
}
_SAMPLE_STAGES = {
    Fate.DEPTH_CLIP: "Depth clipping",
    Fate.CLIP_DISTANCE: "Clip distances",
    Fate.SAMPLE_MASK: "Sample mask",
    Fate.DISCARD: "Not discarded",
    Fate.STENCIL: "Stencil test",
    Fate.DEPTH: "Depth test",
}


def why_nothing(replay: Replay, event: int) -> Explanation:
    replay.bound(event)
    if replay.capture.events[event].kind not in (EventKind.DRAW, EventKind.SKIPPED):
        raise DebugError(f"event {event} ({replay.capture.events[event].name}) is not a draw")
    try:
        rehearsal = replay.rehearse(event)
    except CaptureError as error:
        return Explanation(event, False, _why_not_run(replay, event, error), [])
    return _Inquiry(replay, event, rehearsal).explain()


def _why_not_run(replay: Replay, event: int, error: CaptureError) -> str:
    if any(isinstance(edit, SkipEvent) and edit.event == event for edit in replay.edits):
        return "an edit skips it"
    draw = replay.state(event).command
    if isinstance(draw, Draw) and not (draw.count and draw.instances):
        return f"it asks for {draw.count} vertices and {draw.instances} instances"
    return str(error)


class _Inquiry:
    def __init__(self, replay: Replay, event: int, unused: Rehearsal) -> None:
        self.replay, self.event, self.unused = replay, event, unused
        self.call = unused.calls[unused.start]
        self.program = unused.programs[self.call.program]
        self.pipeline = self.program.pipeline
        self.targets = replay.bound(event).targets
        self.counts = count(fresh(unused))

    def explain(self) -> Explanation:
        stages = list(self._stages())
        written = self.counts.samples[Fate.WRITTEN]
        who: Invocation | None = self._pixel or Vertex(0)
        if not written:
            return Explanation(self.event, False, self._what_stopped_it(stages), stages, who)
        if self._shown and not self.counts.changed_color:
            verdict = (
                f"{written:,} samples are written, but no colour changes: {self._why_unchanged}"
            )
            return Explanation(self.event, False, verdict, stages, who)
        hidden = self._why_hidden()
        changed = self.counts.changed_color or self.counts.changed_depth
        verdict = f"it changes {changed:,} samples{self._of_what}" + (hidden and f", but {hidden}")
        return Explanation(self.event, bool(changed) and not hidden, verdict, stages, who)

    @property
    def _shown(self) -> TextureView | None:
        return next((view for view in self.targets.colors if view and view.resource), None)

    @property
    def _of_what(self) -> str:
        if self._shown:
            return f" of {self.replay.capture.resource_name(self._shown.resource)}"
        return " of the depth buffer" * bool(self.targets.depth) + "; no colour target is bound"

    def _stages(self) -> Iterator[Survivors]:
        draws = [call.arguments for call in chosen_calls(self.unused)]
        yield Survivors("Submitted", "vertices", sum(draw.count * draw.instances for draw in draws))
        left = sum(self.counts.primitives.values())
        yield Survivors("Assembled", "primitives", left)
        for primitive_fate, name in _PRIMITIVE_STAGES.items():
            lost = self.counts.primitives[primitive_fate]
            left -= lost
            reason = self._primitive_reason(primitive_fate, not left) if lost else ""
            yield Survivors(name, "primitives", left, lost, reason)
        left = sum(self.counts.samples.values())
        yield Survivors("Covered", "samples", left)
        for fate, name in _SAMPLE_STAGES.items():
            lost = self.counts.samples[fate]
            left -= lost
            yield Survivors(
                name, "samples", left, lost, self._sample_reason(fate, not left) if lost else ""
            )
        changed = self.counts.changed_color if self._shown else self.counts.changed_depth
        reason = (
            self._why_unchanged
            if self._shown and left and not changed
            else "they hold the same value"
        )
        yield Survivors(
            "Changed", "samples", changed, max(left - changed, 0), reason * (left > changed)
        )

    def _what_stopped_it(self, stages: list[Survivors]) -> str:
        if not stages[1].count:
            return (
                f"{stages[0].count} vertices make no whole primitive of a {self.call.topology.name}"
            )
        first_empty = next(stage for stage in stages if not stage.count)
        if not first_empty.lost:
            return "its primitives are too thin to cover the centre of any pixel"
        losers = [s for s in stages if s.lost and s.unit == first_empty.unit]
        worst = max(losers, key=lambda stage: stage.lost)
        total = sum(stage.lost for stage in losers)
        share = f"all {total:,}" if worst.lost == total else f"{worst.lost:,} of {total:,}"
        rest = (
            "" if worst is first_empty else f"; the last {first_empty.lost:,}: {first_empty.reason}"
        )
        return f"{share} {worst.unit} are lost: {worst.reason}{rest}"

    def _primitive_reason(self, fate: PrimitiveFate, were_the_last: bool) -> str:
        raster, state = self.pipeline.rasterizer, self.call.dynamic
        if fate is PrimitiveFate.CULLED:
            front = "counter-clockwise" if raster.front_counter_clockwise else "clockwise"
            hint = "; a mirroring transform reverses the winding" * (
                were_the_last and raster.cull is not Cull.BOTH
            )
            return f"they are culled, as rasterizer.cull is {raster.cull.name} and front faces are {front}{hint}"
        if fate is PrimitiveFate.SCISSORED:
            if not (state.viewports and state.scissors):
                return f"no {'scissor rectangle' if state.viewports else 'viewport'} is set"
            port, rect = state.viewports[0], state.scissors[0]
            return (
                f"they miss the target, the {port.width:g}×{abs(port.height):g} viewport or the scissor "
                f"rectangle from {rect.left},{rect.top} to {rect.right},{rect.bottom}"
            )
        plain = {
            PrimitiveFate.DISCARDED: "rasterizer.discard is on",
            PrimitiveFate.INVALID: "SV_Position is NaN or infinite",
            PrimitiveFate.OUTSIDE: "they lie outside the view volume, or a clip or cull distance",
            PrimitiveFate.ZERO_AREA: "they have no area on the screen",
            PrimitiveFate.BETWEEN_SAMPLES: "they fall between samples",
        }[fate]
        return plain + (self._about_positions() if were_the_last else "")

    def _about_positions(self) -> str:
        vertices = mesh(self.replay, self.event)
        clip = vertices.outputs.get(POSITION)
        if clip is None or clip.shape[1] < 4:
            return "; the vertex shader does not write SV_Position"
        clip = clip[vertices.shaded]
        x, y, z, w = clip.T
        sides = {
            f"is ({', '.join(f'{each:g}' for each in clip[0])})": (clip == clip[0]).all(axis=1),
            "has w ≤ 0, behind the eye": w <= 0,
            "has z < 0, before the near plane": z < 0,
            "has z > w, beyond the far plane": z > w,
            "has x < -w, off to the left": x < -w,
            "has x > w, off to the right": x > w,
            "has |y| > w, above or below the screen": abs(y) > w,
        }
        found = next((text for text, holds in sides.items() if holds.all()), None)
        return f"; every SV_Position {found}{self._zero_inputs()}" if found else ""

    def _zero_inputs(self) -> str:
        stage = self.replay.state(self.event).stages[0]
        names = [b.binding.name for b in stage.bindings if b.binding.shape is Shape.CONSTANTS]
        zero = [
            name for name in names if not any(self.replay.constants(self.event, stage.stage, name))
        ]
        inputs = mesh(self.replay, self.event).inputs.items()
        zero += [name for name, values in inputs if not values.any() and not name.startswith("SV_")]
        return (
            f", and {', '.join(zero)} {'is' if len(zero) == 1 else 'are'} all zeros" if zero else ""
        )

    def _sample_reason(self, fate: Fate, were_the_last: bool) -> str:
        tests, entry = self.pipeline.depth_stencil, self._entry if were_the_last else None
        entry = entry if entry and entry.fate is fate else None
        if fate is Fate.DEPTH:
            example = entry and f", as {entry.depth:.7g} does against {entry.depth_before:.7g}"
            return f"they fail the depth test {tests.depth_comparison.name}{example or ''}"
        if fate is Fate.STENCIL:
            back = bool(entry and not entry.front_facing)
            face, reference = (
                (tests.front, tests.back)[back],
                self.call.dynamic.stencil_references[back],
            )
            example = entry and f" against {entry.stencil_before}"
            return f"they fail the stencil test {face.comparison.name} with reference {reference}{example or ''}"
        return {
            Fate.DEPTH_CLIP: "their depth is outside 0 to 1, and rasterizer.depth_clip is on",
            Fate.CLIP_DISTANCE: "SV_ClipDistance is negative",
            Fate.SAMPLE_MASK: f"sample_mask is {self.pipeline.sample_mask:#x}",
            Fate.DISCARD: "the pixel shader discards them"
            + ", or alpha to coverage does" * self.pipeline.alpha_to_coverage,
        }[fate]

    @cached_property
    def _met(self) -> NDArray[np.uint32] | None:
        reached = any(self.counts.samples.values()) and (self._shown or self.targets.depth)
        return measured(fresh(self.unused), Measure.MET) if reached else None

    @cached_property
    def _pixel(self) -> Pixel | None:
        met = self._met
        found = met is not None and (
            central_pixel((met & Met.WRITTEN) != 0) or central_pixel(met != 0)
        )
        return Pixel(*found) if found and self.program.pixel else None

    @cached_property
    def _entry(self) -> Entry | None:
        """The draw's last fragment at a typical pixel."""
        view, pixel = self._shown or self.targets.depth, self._pixel
        if not (view and pixel):
            return None
        history = pixel_history(self.replay, pixel.x, pixel.y, view, self.event).history
        own = [entry for entry in history if entry.event == self.event and entry.depth is not None]
        return next((e for e in reversed(own) if e.fate is Fate.WRITTEN), own[-1] if own else None)

    @cached_property
    def _why_unchanged(self) -> str:
        slot = self.targets.colors.index(self._shown)
        blend, label = (*self.pipeline.blends, *[Blend()] * 8)[slot], f"SV_TARGET{slot}"
        if not blend.write_mask:
            return f"blends.{slot}.write_mask is 0"
        if not (self._entry and label in self._entry.outputs):
            return (
                f"the pixel shader does not write {label}"
                if self.program.pixel
                else "there is no pixel shader"
            )
        color = np.atleast_1d(self._entry.outputs[label]).tolist()
        shown = f"({', '.join(f'{each:g}' for each in color)})"
        if blend.logic_op is not None:
            return f"the logic op is {blend.logic_op.name}, and the shader gives {shown}"
        if not blend.enabled:
            masked = f" in the channels of write mask {blend.write_mask:#x}" * (
                blend.write_mask != 0xF
            )
            return f"the shader gives {shown}, which the target already holds{masked}{self._zero_texture()}"
        clamped = " once it is clamped" * (color[-1] < 0)
        output = f"alpha is 0{clamped}" if _is_transparent(color) else f"output is {shown}"
        return (
            f"the shader's {output}, and blending is {_spelled(blend.color)}{self._zero_texture()}"
        )

    def _zero_texture(self) -> str:
        """A sample that is transparent or black is the likely cause."""
        assert self._pixel
        for step in trace(self.replay, self._pixel, self.event).steps:
            for use in texture_uses(step):
                if _is_transparent(use.result) or not any(use.result[:3]):
                    what = (
                        f"an alpha of {use.result[3]:g}" if _is_transparent(use.result) else "black"
                    )
                    where = f"{use.name}.{use.method} at {step.file}:{step.line}"
                    return f"; {where} gives {what}{self._about_texture(use)}"
        return ""

    def _about_texture(self, use: TextureUse) -> str:
        if not use.resource:
            return ", as nothing is bound to it"
        words = np.array([texel.value for texel in use.texels], np.float32).view(np.uint32)
        if words.size and np.isin(words, _DEBUG_FILLS).any():
            fill = words[np.isin(words, _DEBUG_FILLS)][0]
            return f" from {use.resource_name}, which holds uninitialised memory (0x{fill:X})"
        rank = self.replay.session.timeline.rank
        fed = any(rank(each) < rank(self.event) for each in self.replay.writers(use.resource))
        return f" from {use.resource_name}" + ("" if fed else ", which the frame has not written")

    def _why_hidden(self) -> str:
        """What keeps the colours that it wrote out of the finished frame, if anything."""
        view, replay = self._shown, self.replay
        if view is None or self._met is None:
            return ""
        rank = replay.session.timeline.rank
        later = [use for use in replay.uses(view.resource) if rank(use.event) > rank(self.event)]
        readers = [use.event for use in later if not use.writes and use.how is not How.DEPTH]
        final = replay.default_view()
        if not readers and final and final.resource != view.resource:
            return f"nothing reads it afterwards, and the frame shows {replay.capture.resource_name(final.resource)}"
        before, after = (replay.image(view, self.event, before=flag) for flag in (True, False))
        changed = (before.view(np.uint32) != after.view(np.uint32)).any(axis=-1)
        skipping = replay.with_edits([*replay.edits, SkipEvent(self.event)])
        moment = {"event": readers[0], "before": True} if readers else {}
        if (
            not changed.any()
            or replay.image(view, **moment).tobytes() != skipping.image(view, **moment).tobytes()
        ):
            return ""
        x, y = central_pixel(changed) or (0, 0)
        history = pixel_history(replay, x, y, view).history
        cover = next(
            (e for e in history if rank(e.event) > rank(self.event) and e.fate is Fate.WRITTEN),
            None,
        )
        return (
            f"later events write over all of them, such as event {cover.event} at pixel {x},{y}"
            if cover
            else ""
        )


def _is_transparent(color: list[float]) -> bool:
    return len(color) == 4 and color[3] <= 0


def _spelled(equation: Equation) -> str:
    source, destination, op = equation.source.name, equation.destination.name, equation.op.name
    return f"{op}(source × {source}, target × {destination})"
