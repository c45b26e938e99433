"""Finds the wave that holds an invocation of a hull, domain or geometry shader, and traces it."""

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from engine.capture.findings import PrimitiveInvocation
from engine.debug.errors import DebugError
from engine.debug.probes import result_buffers
from engine.debug.probes.calls import stage_of_call
from engine.debug.stepping.recording import Recording
from engine.debug.stepping.subject import Subject, name_of
from engine.debug.stepping.trace import Trace
from engine.debug.stepping.waves import save_wave, saved_start, wave_shape
from engine.pipeline.observer import Observer, VertexWave
from engine.replay import Replay
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Halted
from hlsl.ir.records import record_type
from hlsl.ir.types import U32
from hlsl.options import PRIMITIVE_STAGES, Stage

_REQUEST = record_type(call=U32, position=U32, part=U32, instance=U32)


@dataclass(frozen=True)
class _HaltAtInvocation(Observer):
    stage: Stage
    serial = True
    rasterize = False

    def vertices(self, b: Builder, wave: VertexWave) -> None:
        if wave.stage is not self.stage:
            return
        request = result_buffers.request_in(b, _REQUEST)
        here = wave.position.eq(request["position"]) & wave.part.eq(request["part"])
        here &= wave.instance.eq(request["instance"]) & wave.place.call.eq(request["call"])
        with b.if_(b.any(here)):
            save_wave(b, b.constant(U32, 0), (wave.position, wave.part), wave.arguments)
            b.store_row(b.buffer(result_buffers.RESULTS), 0, wave.instance)
            b.halt()


def trace_primitive(replay: Replay, event: int, wanted: PrimitiveInvocation, limit: int) -> Trace:
    stage = wanted.stage
    if stage not in PRIMITIVE_STAGES:
        raise DebugError(f"a {stage} shader does not take primitives")
    sandbox, number, shader = stage_of_call(replay, event, wanted.call, stage)
    call, compiled, machine = sandbox.calls[number], replay.compiled(shader), sandbox.machine
    shape = wave_shape(compiled.function)
    rows = result_buffers.bind_zeros(machine, result_buffers.WAVES, shape, np.uint32)
    instances = result_buffers.bind_zeros(machine, result_buffers.RESULTS, shape[1], np.uint32)
    asked = {"position": wanted.primitive, "part": wanted.part, "instance": wanted.instance}
    if all(0 <= each < 1 << 32 for each in asked.values()):
        result_buffers.bind_request(machine, _REQUEST, call=number, **asked)
        with suppress(Halted):
            sandbox.run(observer=_HaltAtInvocation(stage))
    start, places = saved_start(sandbox, compiled, sandbox.first_binding(call, stage), rows)
    lanes = [
        place and replace(wanted, primitive=place[0], part=place[1], instance=instance)
        for place, instance in zip(places, instances.tolist(), strict=True)
    ]
    if wanted not in lanes:
        raise DebugError(f"event {event}'s {stage} shader does not run for {name_of(wanted)}")
    subject = Subject(replay, sandbox, event, shader, compiled, start, lanes)
    return Trace(subject, Recording(start, limit), lanes.index(wanted))
