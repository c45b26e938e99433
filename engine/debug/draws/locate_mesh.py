"""Finds a group of an amplification or mesh shader, and traces one of its threads."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import and_

import numpy as np

from engine.capture.findings import PrimitiveInvocation, Thread
from engine.debug.errors import DebugError
from engine.debug.probes import result_buffers
from engine.debug.probes.calls import stage_of_call
from engine.debug.probes.variations import writes_memory
from engine.debug.stepping.emitted import writer_of_vertex
from engine.debug.stepping.recording import Recording
from engine.debug.stepping.subject import Subject, name_of, threads_in
from engine.debug.stepping.trace import Trace
from engine.debug.stepping.waves import start_of
from engine.pipeline.observer import FragmentWave, Observer, VertexWave
from engine.replay import Replay
from hlsl.abi import Launch
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Halted
from hlsl.ir.nodes import Value
from hlsl.ir.records import record_type
from hlsl.ir.types import U32, Signature
from hlsl.options import Stage

_REQUEST = record_type(call=U32, number=U32, x=U32, y=U32, z=U32, parent=U32)
_ANY = 0xFFFFFFFF


@dataclass(frozen=True)
class _HaltAtGroup(Observer):
    """At the first that fits the request. It leaves the group's Launch, and then a 1."""

    stage: Stage
    alone: bool  # The stage's earlier groups need not run, and so cannot keep it waiting.
    serial = True
    rasterize = False

    def vertices(self, b: Builder, wave: VertexWave) -> None:
        if wave.stage is not self.stage:
            return
        request, launch = result_buffers.request_in(b, _REQUEST), Launch(*wave.arguments[2:])
        own = launch._asdict() | {"number": wave.position}
        fits = (request[n].eq(_ANY) | request[n].eq(own[n]) for n in _REQUEST.names or ())
        with b.if_(reduce(and_, fits)):
            for word, value in enumerate((*launch, b.constant(U32, 1))):
                b.store(b.buffer(result_buffers.RESULTS), 4 * word, value)
            b.halt()

    def call_shader(
        self,
        b: Builder,
        wave: VertexWave | FragmentWave | None,
        key: Value,
        signature: Signature,
        arguments: Sequence[Value],
    ) -> Sequence[Value]:
        if self.alone and isinstance(wave, VertexWave) and wave.stage is self.stage:
            return ()
        return super().call_shader(b, wave, key, signature, arguments)


def trace_in_group(
    replay: Replay, event: int, wanted: Thread | PrimitiveInvocation, limit: int
) -> Trace:
    """Of a thread, or of the one that gave a mesh shader's vertex its position."""
    stage = wanted.stage
    sandbox, number, shader = stage_of_call(replay, event, wanted.call, stage)
    compiled, call = replay.compiled(shader), sandbox.calls[number]
    size, has_parents = compiled.reflection.group_size, len(sandbox.producers(number)) > 1
    if isinstance(wanted, Thread):
        asked = {axis: at // n for axis, at, n in zip("xyz", wanted.id, size, strict=True)}
        asked |= {} if wanted.parent is None else {"parent": wanted.parent}
    else:
        asked = {"number": wanted.primitive}
    found = result_buffers.bind_zeros(
        sandbox.machine, result_buffers.RESULTS, len(Launch._fields) + 1, np.uint32
    )
    if all(0 <= each < _ANY for each in asked.values()):
        request = dict.fromkeys(_REQUEST.names or (), _ANY) | asked | {"call": number}
        result_buffers.bind_request(sandbox.machine, _REQUEST, **request)
        with suppress(Halted):
            sandbox.run(observer=_HaltAtGroup(stage, not writes_memory(sandbox)))
    if not found[-1]:
        raise DebugError(f"event {event}'s {stage} shader does not run for {name_of(wanted)}")
    launch = Launch(*found[:-1])
    every_lane = np.ones(compiled.function.lanes, bool)
    start = start_of(sandbox, compiled, sandbox.first_binding(call, stage), launch, every_lane)
    x, y, z = (int(at) * n for at, n in zip(launch[:3], size, strict=True))
    parent = int(launch.parent) if has_parents and stage is Stage.MESH else None
    first = Thread((x, y, z), wanted.call, stage, parent)

    def record(thread: Thread) -> tuple[Subject, Recording]:
        recording = Recording(dataclasses.replace(start, thread=thread.id), limit)
        threads = threads_in(recording, first)
        return Subject(replay, sandbox, event, shader, compiled, start, threads), recording

    if isinstance(wanted, Thread):
        chosen = Thread(wanted.id, wanted.call, stage, parent)
        subject, recording = record(chosen)
    else:
        subject, recording = record(first)
        writer = writer_of_vertex(subject, recording, wanted.part)
        if not isinstance(writer, Thread):
            raise DebugError(f"no thread of event {event} writes {name_of(wanted)}")
        chosen = writer
        if recording.is_truncated(subject.invocations.index(chosen) // recording.lanes):
            subject, recording = record(chosen)
    if chosen not in subject.invocations:
        raise DebugError(f"the trace reached its limit before {name_of(chosen)} had started")
    return Trace(subject, recording, subject.invocations.index(chosen))
