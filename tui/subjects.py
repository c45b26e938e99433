"""What to debug, given what the user is pointing at. Each way is a function for a worker to run."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation, Pixel, PrimitiveInvocation, Thread, Vertex
from engine.capture.model import EventKind
from engine.capture.resources import TextureView
from engine.debug.errors import DebugError
from engine.replay import Replay
from hlsl.options import MESH_STAGES, PRIMITIVE_STAGES, RAY_STAGES, Stage
from tui.model import Model

if TYPE_CHECKING:
    from engine.debug.stepping.debugger import Debugger
    from engine.questions.trace import Traced

Find = Callable[[Replay], "Traced"]


def exactly(invocation: Invocation, event: int | None) -> Find:
    from engine.questions.trace import trace

    return lambda replay: trace(replay, invocation, event)


def under_cursor(model: Model) -> Find:
    from engine.questions.choosing import trace_at

    if model.pixel is None:
        return of_event(model, None)
    event, view, shown = model.event, model.view, model.shown
    sample = model.sample if shown and shown.texture.samples > 1 else None
    pixel = Pixel(*model.cursor, sample=sample, slice=0)

    def find(replay: Replay) -> Traced:
        with suppress(DebugError):
            if _lacks_pixel_shader(replay, event):
                return _vertex_at(replay, pixel, event, view)
        try:
            return trace_at(replay, pixel, event, view)
        except DebugError:
            with suppress(DebugError):
                return _vertex_at(replay, pixel, event, view)
            raise

    return find


def _lacks_pixel_shader(replay: Replay, event: int) -> bool:
    pipeline = replay.capture.pipelines.get(replay.bound(event).graphics_pipeline)
    is_draw = replay.capture.events[event].kind is EventKind.DRAW
    return is_draw and pipeline is not None and Stage.PIXEL not in pipeline.shaders


def _vertex_at(replay: Replay, pixel: Pixel, event: int, view: TextureView | None) -> Traced:
    """For a pixel that a draw without a pixel shader wrote, the nearest of its primitive's."""
    from engine.debug.origins.stages.primitives import nearest_vertex, primitive_at
    from engine.questions.trace import trace

    primitive = primitive_at(replay, pixel, event, view)
    if primitive.program.pixel:
        raise DebugError(f"event {primitive.event} has a pixel shader")
    traced = trace(replay, nearest_vertex(primitive), primitive.event)
    vertices = ", ".join(
        str(each.index if isinstance(each, Vertex) else each.part) for each in primitive.vertices
    )
    traced.trace.note = (
        f"primitive {primitive.pixel.primitive} is at {pixel.x},{pixel.y}, with vertices {vertices}"
    )
    return traced


def of_event(model: Model, stage: Stage | None) -> Find:
    """A fragment that was not written will do only if the cursor was put there."""
    from engine.questions.choosing import trace_of_event

    event, view, pixel = model.event, model.view, Pixel(*model.cursor)
    chosen = model.pixel is not None
    return lambda replay: trace_of_event(replay, event, pixel, view, stage, even_rejected=chosen)


def why_a_vertex(debugger: Debugger) -> str | None:
    """For when a pixel was wanted."""
    if debugger.trace.stage in (Stage.VERTEX, *MESH_STAGES):
        return f"The draw shades no pixel, so this is its {debugger.trace.title}"
    return None


def numbers_in(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d{1,10}", text)]


def parse(text: str, kind: EventKind | None) -> Invocation:
    """Without a word, the event and the count of numbers tell which is meant."""
    numbers = numbers_in(text)
    usual = "t" if kind is EventKind.DISPATCH else "v" if len(numbers) == 1 else "p"
    word = re.sub("[^a-z]", "", text.lower())
    stage = next((each for each in RAY_STAGES if word[1:] and each.startswith(word)), None)
    if stage and 0 < len(numbers) <= 3:
        x, y, z, *_ = *numbers, 0, 0
        return Thread((x, y, z), stage=stage)
    match text[:1].lower() if text[:1].isalpha() else usual, numbers:
        case "p", [x, y]:
            return Pixel(x, y)
        case "v", [index, *instance] if len(instance) < 2:
            return Vertex(index, *instance)
        case "h" | "d" | "g" as letter, [primitive, *rest] if len(rest) < 3:
            stage = next(each for each in PRIMITIVE_STAGES if each.startswith(letter))
            return PrimitiveInvocation(stage, primitive, *rest)
        case "t", [_, *rest] if len(rest) < 3:
            x, y, z, *_ = *numbers, 0, 0
            return Thread((x, y, z))
        case "a", [_, *rest] if len(rest) < 3:
            x, y, z, *_ = *numbers, 0, 0
            return Thread((x, y, z), stage=Stage.AMPLIFICATION)
        case "m", [_, *rest] if len(rest) < 4:
            x, y, z, *_ = *numbers, 0, 0
            return Thread((x, y, z), stage=Stage.MESH, parent=next(iter(rest[2:]), None))
    raise CaptureError(
        "Name one as pixel X,Y or vertex INDEX or thread X,Y,Z, "
        "as hull, domain or geometry PRIMITIVE,PART, "
        "as amplification X,Y,Z or mesh X,Y,Z,PARENT, or as raygen, closesthit or miss X,Y,Z"
    )
