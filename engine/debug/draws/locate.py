"""Finds the wave that holds a pixel, vertex or thread, and traces it."""

import dataclasses
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from engine.capture.bound import dispatches, seen_by
from engine.capture.commands import Rect, Shading
from engine.capture.findings import Invocation, Pixel, PrimitiveInvocation, Thread, Vertex
from engine.capture.model import EventKind
from engine.capture.resources import TextureView
from engine.debug.draws.fragments import FATES, REASONS, Fate, Seen, fragments_at, with_rejected
from engine.debug.draws.locate_mesh import trace_in_group
from engine.debug.draws.locate_primitive import trace_primitive
from engine.debug.draws.locate_ray import first_callee
from engine.debug.draws.pixel_history import last_shaded
from engine.debug.draws.unshaded import has_no_say, without_shading
from engine.debug.errors import DebugError
from engine.debug.inspect.texels import layer_in_targets, view_of
from engine.debug.probes import result_buffers
from engine.debug.probes.calls import draw_number, draws_of, sandboxes_of
from engine.debug.probes.primitive_vertices import shaded_places
from engine.debug.stepping.recording import MAX_ENTRIES, Recording
from engine.debug.stepping.subject import Subject, name_of, narrowed_by, narrowing, threads_in
from engine.debug.stepping.trace import Trace
from engine.debug.stepping.waves import save_wave, saved_start, start_of, wave_shape
from engine.pipeline.observer import Observer, VertexWave
from engine.replay import Replay
from engine.replay.running.runner import EndlessLoop
from engine.replay.running.sandbox import Sandbox
from hlsl.abi import compute_arguments
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Halted
from hlsl.ir.nodes import Value
from hlsl.ir.records import record_type
from hlsl.ir.types import U32
from hlsl.options import MESH_STAGES, RAY_STAGES, Stage
from hlsl.rays import wave_extent

_ENDLESS_ENTRIES = 20_000  # Enough to see why a loop does not end.


def trace(
    replay: Replay,
    invocation: Invocation,
    event: int | None = None,
    *,
    target: int | TextureView | None = None,
    mip: int = 0,
    limit: int = MAX_ENTRIES,
    ahead: bool = False,
) -> Trace:
    """Without an event, it is of the last draw or dispatch that has its stage. For a pixel
    and any event but a draw to that mip and slice of the target, it is whatever last wrote it by
    then, which may be a thread, or a fragment that was copied there. Raises DebugError if there
    is nothing.

    `ahead` of the replay, a pixel or vertex is found without its shader's native code, if that can
    be done. An endless loop in another wave then goes unseen."""
    if event is not None:
        replay.bound(event)  # It knows how to say that there is no such event.
    if isinstance(invocation, Pixel):
        event, invocation = _who_shaded(replay, invocation, event, target, mip)
    elif event is None and invocation.stage not in (Stage.VERTEX, Stage.COMPUTE):
        event = _last_with(replay, invocation.stage)
    match invocation:
        case Pixel():
            draw = _or_last(replay, event, EventKind.DRAW)
            return _trace_pixel(replay, draw, invocation, limit, ahead)
        case Thread() | PrimitiveInvocation() if invocation.stage in MESH_STAGES:
            draw = _or_last(replay, event, EventKind.DRAW)
            return trace_in_group(replay, draw, invocation, limit)
        case PrimitiveInvocation():
            draw = _or_last(replay, event, EventKind.DRAW)
            return trace_primitive(replay, draw, invocation, limit)
        case Vertex():
            draw = _or_last(replay, event, EventKind.DRAW)
            return _trace_vertex(replay, draw, invocation, limit, ahead)
    return _trace_thread(replay, _or_last(replay, event, EventKind.DISPATCH), invocation, limit)


def _who_shaded(
    replay: Replay, pixel: Pixel, event: int | None, target: int | TextureView | None, mip: int
) -> tuple[int, Invocation]:
    if event is not None and _is(replay, event, EventKind.DRAW):
        if target is None and not mip:
            return event, pixel
        view = view_of(replay, target, event, mip, pixel.slice or 0)
        if (layer := layer_in_targets(replay, view, event)) is not None:
            return event, replace(pixel, slice=layer)
    return last_shaded(replay, pixel, event, target, mip)


def _is(replay: Replay, event: int | None, kind: EventKind) -> bool:
    return event is not None and replay.capture.events[event].kind is kind


def _last_with(replay: Replay, stage: Stage) -> int:
    """The last draw or dispatch that has a shader of this stage."""
    for number in reversed(replay.order):
        for command in replay.capture.events[number].commands:
            if isinstance(command, Shading):
                used = seen_by(command, replay.bound(number)).pipeline(dispatches(command))
                if (pipeline := replay.capture.pipelines.get(used)) and stage in pipeline.shaders:
                    return number
    raise DebugError(f"no draw or dispatch has a shader for the {stage} stage")


def _or_last(replay: Replay, event: int | None, kind: EventKind) -> int:
    if event is None:
        event = next((e for e in reversed(replay.order) if _is(replay, e, kind)), None)
        if event is None:
            has_meshes = any(Stage.MESH in p.shaders for p in replay.capture.pipelines.values())
            hint = ": for a mesh shader's thread, name that stage" * has_meshes
            raise DebugError(f"the capture has no {kind}{hint}")
    if not _is(replay, event, kind):
        raise DebugError(f"event {event} ({replay.capture.events[event].name}) is not a {kind}")
    return event


# Pixels.


def _batch_of(replay: Replay, event: int, pixel: Pixel) -> Sandbox:
    """Of an event's batches, the last that writes the pixel, else the last that shades it."""
    batches = list(sandboxes_of(replay, event))
    shading = []
    for batch in reversed(batches) if batches[1:] else ():
        with suppress(EndlessLoop):
            fragment = _chosen(fragments_at(batch, pixel.x, pixel.y).fragments, batch, pixel)
            if fragment is None:
                continue
            if FATES[fragment["fate"]] is not Fate.WRITTEN:
                shading.append(batch)
                continue
        return batch
    return next(iter(shading), batches[0])


def _trace_pixel(replay: Replay, event: int, pixel: Pixel, limit: int, ahead: bool) -> Trace:
    sandbox = _batch_of(replay, event, pixel)
    width, height = sandbox.framebuffer[:2]
    if not (0 <= pixel.x < width and 0 <= pixel.y < height):
        raise DebugError(f"{name_of(pixel)} is outside event {event}'s {width}×{height} target")
    layers = sandbox.framebuffer.layers
    if (pixel.slice or 0) >= layers:
        raise DebugError(f"there is no slice {pixel.slice}: event {event} draws to {layers}")
    call = sandbox.calls[sandbox.start]  # The calls of one event share their shaders.
    shader = sandbox.shaders[call.program].get(Stage.PIXEL)
    if not shader:
        raise DebugError(f"event {event} has no pixel shader")
    compiled = replay.compiled(shader)
    search = partial(fragments_at, sandbox, pixel.x, pixel.y, wave_shape(compiled.function))
    if ahead := ahead and has_no_say(sandbox.programs[call.program], Stage.PIXEL):
        search = partial(search, programs=without_shading(sandbox, Stage.PIXEL))
    note = ""
    try:
        seen = search()
    except EndlessLoop as loop:
        search = partial(search, programs=without_shading(sandbox, Stage.PIXEL))
        seen, note, limit = search(), loop.finding.message, min(limit, _ENDLESS_ENTRIES)
    if (fragment := _chosen(seen.fragments, sandbox, pixel)) is None:
        raise DebugError(_why_none(seen, event, pixel))
    wave, call = int(fragment["wave"]), sandbox.calls[fragment["call"]]
    if compiled.reflection.writes_memory:
        seen = search(halt_at=wave)
    bindings = sandbox.first_binding(call, Stage.PIXEL)
    start, places = saved_start(seen.sandbox, compiled, bindings, seen.waves[wave - 1])
    instance, primitive, layer = (int(fragment[n]) for n in ("instance", "primitive", "layer"))
    slice, number = layer if layers > 1 else None, draw_number(replay, call)
    found = replace(pixel, instance=instance, primitive=primitive, slice=slice, call=number)
    pixels = [place and replace(found, x=place[0], y=place[1]) for place in places]
    subject = Subject(replay, seen.sandbox, event, shader, compiled, start, pixels)
    fate = FATES[fragment["fate"]]
    if rejected := not note and fate is not Fate.WRITTEN:
        note = f"this fragment {REASONS[fate]}"
    recording = Recording(start, min(limit, _ENDLESS_ENTRIES) if ahead else limit)
    if ahead and recording.is_truncated(0):  # Only native code can tell whether it ever ends.
        return _trace_pixel(replay, event, pixel, limit, ahead=False)
    return Trace(subject, recording, pixels.index(found), note, rejected=rejected)


def _chosen(fragments: NDArray[Any], sandbox: Sandbox, pixel: Pixel) -> np.void | None:
    for name, wanted in narrowed_by(pixel).items():
        own = fragments["layer" if name == "slice" else name]
        if name == "call":
            own = np.array([sandbox.calls[number].arguments.draw_index for number in own])
        fragments = fragments[own == wanted]
    fragments = fragments[fragments["layer"] == min(fragments["layer"], default=0)]
    written = fragments[fragments["fate"] == FATES.index(Fate.WRITTEN)]
    return next(iter([*written[-1:], *fragments[-1:]]), None)


def _why_none(seen: Seen, event: int, pixel: Pixel) -> str:
    fragments = with_rejected(seen, pixel.x, pixel.y)
    if (rejected := _chosen(fragments, seen.sandbox, pixel)) is not None:
        reason = REASONS[FATES[rejected["fate"]]]
        return (
            f"event {event} shades no fragment at {name_of(pixel)}: "
            f"primitive {rejected['primitive']} {reason}"
        )
    return f"no fragment of event {event} covers {name_of(pixel)}{narrowing(pixel)}"


# Vertices.

_VERTEX = record_type(call=U32, position=U32, instance=U32)


@dataclass(frozen=True)
class _HaltAtVertex(Observer):
    serial = True
    every_index = True
    rasterize = False

    def vertices(self, b: Builder, wave: VertexWave) -> None:
        if wave.stage is not Stage.VERTEX:
            return
        request = result_buffers.request_in(b, _VERTEX)
        here = wave.position.eq(request["position"]) & wave.instance.eq(request["instance"])
        with b.if_(b.any(here & wave.place.call.eq(request["call"]))):
            save_wave(b, b.constant(U32, 0), (wave.position, wave.instance), wave.arguments)
            b.halt()


def _trace_vertex(replay: Replay, event: int, vertex: Vertex, limit: int, ahead: bool) -> Trace:
    if Stage.MESH in (box := replay.sandbox(event)).producers(box.start):
        raise DebugError(f"event {event} has no vertex shader: debug a thread of its mesh shader")
    sandbox, call, first = _call_of(replay, event, vertex)
    program = sandbox.calls[call].program
    shader, programs = sandbox.shaders[program][Stage.VERTEX], None
    if ahead and has_no_say(sandbox.programs[program], Stage.VERTEX):
        sandbox = sandbox.again(Rect(0, 0, 1, 1))  # Its targets do not matter.
        programs = without_shading(sandbox, Stage.VERTEX)
    compiled, machine = replay.compiled(shader), sandbox.machine
    rows = result_buffers.bind_zeros(
        machine, result_buffers.WAVES, wave_shape(compiled.function), np.uint32
    )
    order = shaded_places(sandbox, sandbox.calls[call])
    position = vertex.index - first
    if order is not None:
        position = int(np.append(order == position, True).argmax())
    result_buffers.bind_request(
        machine, _VERTEX, call=call, position=position, instance=vertex.instance
    )
    with suppress(Halted):
        sandbox.run(observer=_HaltAtVertex(), programs=programs)
    start, places = saved_start(sandbox, compiled, sandbox.calls[call].bindings, rows)
    vertices = [
        place and Vertex(first + (place[0] if order is None else int(order[place[0]])), place[1])
        for place in places
    ]
    if vertex not in vertices:
        raise DebugError(
            f"event {event} does not shade {name_of(vertex)}: "
            "it restarts a strip, or belongs to no whole primitive"
        )
    subject = Subject(replay, sandbox, event, shader, compiled, start, vertices)
    return Trace(subject, Recording(start, limit), vertices.index(vertex))


def _call_of(replay: Replay, event: int, vertex: Vertex) -> tuple[Sandbox, int, int]:
    """As `draws_of` gives it. An indirect draw's vertices are counted throughout."""
    count = 0
    for sandbox, number, first in draws_of(replay, event):
        draw = sandbox.calls[number].arguments
        if first <= vertex.index < (count := first + draw.count):
            if not 0 <= vertex.instance < draw.instances:
                raise DebugError(
                    f"there is no instance {vertex.instance}: event {event} has {draw.instances}"
                )
            return sandbox, number, first
    raise DebugError(f"there is no vertex {vertex.index}: event {event} has {count}")


# Threads.

_GROUP = record_type(x=U32, y=U32, z=U32)


@dataclass(frozen=True)
class _HaltAtGroup(Observer):
    serial = True

    def group(self, b: Builder, arguments: Sequence[Value]) -> None:
        request, (x, y, z) = result_buffers.request_in(b, _GROUP), arguments[2:5]
        with b.if_(x.eq(request["x"]) & y.eq(request["y"]) & z.eq(request["z"])):
            b.halt()


def _trace_thread(replay: Replay, event: int, thread: Thread, limit: int) -> Trace:
    dispatches = list(sandboxes_of(replay, event))
    if not 0 <= thread.call < len(dispatches):
        raise DebugError(f"there is no call {thread.call}: event {event} makes {len(dispatches)}")
    sandbox = dispatches[thread.call]
    assert sandbox.dispatch
    code, bindings, groups, shader = sandbox.dispatch
    reflection, stages = (
        (sandbox.launch.whole, RAY_STAGES) if sandbox.launch else (code.reflection, ())
    )
    if thread.stage not in (Stage.COMPUTE, *stages) or thread.parent is not None:
        raise DebugError(f"event {event} has no {name_of(thread)}")
    if sandbox.launch and thread.stage in RAY_STAGES[1:]:
        raygen = _trace_thread(replay, event, replace(thread, stage=Stage.RAYGEN), limit)
        return first_callee(raygen, thread.stage)
    thread, extent = replace(thread, stage=reflection.stage), sandbox.extent
    size = (*wave_extent(extent[1]), 1) if sandbox.launch else reflection.group_size
    if not all(0 <= at < count for at, count in zip(thread.id, extent, strict=True)):
        threads = "×".join(map(str, extent))
        raise DebugError(f"there is no {name_of(thread)}: event {event} runs {threads} threads")
    group = [at // threads for at, threads in zip(thread.id, size, strict=True)]
    apart = math.prod(groups) == math.prod(groups[axis] for axis in reflection.disjoint_axes)
    if reflection.writes_memory and not apart and any(group):
        result_buffers.bind_request(sandbox.machine, _GROUP, **dict(zip("xyz", group, strict=True)))
        with suppress(Halted):
            sandbox.run(observer=_HaltAtGroup())
    compiled = replay.compiled(shader)
    arguments = compute_arguments(reflection, group, extent if sandbox.launch else groups)
    start = start_of(sandbox, compiled, bindings, arguments, np.ones(compiled.function.lanes, bool))
    start = dataclasses.replace(start, thread=thread.id)
    recording = Recording(start, limit)
    invocations = threads_in(recording, thread)
    if thread not in invocations:
        raise DebugError(f"the trace reached its limit before {name_of(thread)} had started")
    subject = Subject(replay, sandbox, event, shader, compiled, start, invocations)
    return Trace(subject, recording, invocations.index(thread))
