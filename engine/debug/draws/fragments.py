"""Every fragment that some draws make at one pixel, and what became of it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.capture.commands import Rect
from engine.capture.pipelines import Cull
from engine.debug.errors import DebugError
from engine.debug.probes import result_buffers
from engine.debug.probes.variations import (
    chosen_calls,
    chosen_programs,
    contains,
    run_geometry,
    writes_memory,
)
from engine.debug.stepping.waves import save_wave
from engine.pipeline.inputs import Program
from engine.pipeline.observer import FragmentWave, Observer, SampleOutcome
from engine.pipeline.producers.chain import drawn_corners
from engine.replay.running.sandbox import Sandbox
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Halted
from hlsl.ir.nodes import Value
from hlsl.ir.records import record_type
from hlsl.ir.types import F32, U8, U32

MAX_FRAGMENTS = 1 << 16  # At one pixel, in one pass.
DEPTH_SLOT, STENCIL_SLOT = 8, 9  # After the colour targets.
_TEXEL_BYTES = 16
_MAX_OUTPUTS = 48
_USUALLY_ENOUGH = 256
_NEVER = 0xFFFFFFFF


class Fate(StrEnum):
    """After the first come the tests that a fragment meets, in order."""

    WRITTEN = "written"
    DEPTH_CLIP = "depth-clip"
    CLIP_DISTANCE = "clip-distance"
    SAMPLE_MASK = "sample-mask"
    DISCARD = "discard"  # Also by SV_Coverage or alpha to coverage.
    DEPTH_BOUNDS = "depth-bounds"
    STENCIL = "stencil"
    DEPTH = "depth"
    CULL = "cull"
    SCISSOR = "scissor"


FATES = list(Fate)
REASONS = {
    Fate.WRITTEN: "was written",
    Fate.DEPTH_CLIP: "lay outside the depth range",
    Fate.CLIP_DISTANCE: "was cut off by a clip distance",
    Fate.SAMPLE_MASK: "was left out by the sample mask",
    Fate.DEPTH_BOUNDS: "failed the depth bounds test",
    Fate.STENCIL: "failed the stencil test",
    Fate.DEPTH: "failed the depth test",
    Fate.DISCARD: "was discarded",
    Fate.CULL: "was culled for the way it faces",
    Fate.SCISSOR: "lay outside the scissor rectangle",
}


def fate_of(b: Builder, outcome: SampleOutcome) -> Value:
    """Its index in FATES, for a sample that is covered."""
    tests = (
        *(outcome.in_depth_range, outcome.unclipped, outcome.unmasked),
        *(outcome.kept, outcome.in_depth_bounds, outcome.stencil_passed, outcome.depth_passed),
    )
    fate = b.constant(U32, 0)
    for number, passed in reversed(list(enumerate(tests, 1))):
        fate = b.select(passed, fate, number)
    return fate


FRAGMENT = record_type(
    event=U32,
    call=U32,
    instance=U32,
    primitive=U32,
    front_facing=U32,
    layer=U32,
    sample=U32,
    fate=U32,
    wave=U32,  # How many waves had been shaded at the pixel, this one included.
    depth=F32,
    outputs=(U32, _MAX_OUTPUTS),
    before=(U8, (STENCIL_SLOT + 1) * _TEXEL_BYTES),
    after=(U8, (STENCIL_SLOT + 1) * _TEXEL_BYTES),
)
_REQUEST = record_type(x=U32, y=U32, halt_at=U32, wave_size=U32, waves=U32, fragments=U32)


@dataclass(frozen=True)
class _AtPixel(Observer):
    """One thread sees all the fragments of a pixel, so the counts need no atomics."""

    every_fragment = True

    def shading(self, b: Builder, wave: FragmentWave, arguments: Sequence[Value]) -> None:
        request = result_buffers.request_in(b, _REQUEST)
        here = wave.x.eq(request["x"]) & wave.y.eq(request["y"]) & wave.covered.ne(0)
        with b.if_(b.any(here)):
            count = request["waves"]
            save_wave(b, count * request["wave_size"], (wave.x, wave.y), arguments)
            request["waves"] = count + 1
            with b.if_((count + 1).eq(request["halt_at"])):
                b.halt()

    def fragments_done(
        self,
        b: Builder,
        wave: FragmentWave,
        results: Sequence[Value],
        outcomes: Sequence[SampleOutcome],
    ) -> None:
        request = result_buffers.request_in(b, _REQUEST)
        here = wave.x.eq(request["x"]) & wave.y.eq(request["y"])
        for outcome in outcomes:
            with b.if_(b.any(here & outcome.covered)):
                index = request["fragments"]
                request["fragments"] = index + 1
                fields = {"wave": request["waves"], "fate": fate_of(b, outcome)}
                with b.if_(here):
                    _describe(b, index, wave, outcome, fields)
                    _keep_values(b, index * FRAGMENT.itemsize, results[1:], outcome)


def _describe(
    b: Builder, index: Value, wave: FragmentWave, outcome: SampleOutcome, more: dict[str, Value]
) -> None:
    names = ("instance", "primitive", "front_facing", "layer")
    fields = {name: getattr(wave, name) for name in names} | more
    fields |= {"event": wave.place.event, "call": wave.place.call, "depth": outcome.depth}
    result_buffers.store_fields(
        b, FRAGMENT, result_buffers.RESULTS, index, sample=outcome.sample, **fields
    )


def _keep_values(
    b: Builder, start: Value, outputs: Sequence[Value], outcome: SampleOutcome
) -> None:
    records = b.buffer(result_buffers.RESULTS)
    for number, output in enumerate(outputs[:_MAX_OUTPUTS]):
        b.store(records, start, output, result_buffers.offset_of(FRAGMENT, "outputs") + 4 * number)
    for name, texels in (("before", outcome.before), ("after", outcome.after)):
        slots = [*range(len(texels) - 2), DEPTH_SLOT, STENCIL_SLOT]
        for slot, words in zip(slots, texels, strict=True):
            first = result_buffers.offset_of(FRAGMENT, name) + slot * _TEXEL_BYTES
            for number, word in enumerate(words):
                b.store(records, start, word, first + number * word.type.size)


def texels_of(fragments: NDArray[Any], when: str, slot: int, size: int) -> NDArray[np.uint8]:
    """The bytes of one target "before" or "after" each fragment."""
    return np.ascontiguousarray(fragments[when][:, slot * _TEXEL_BYTES :][:, :size])


class Seen(NamedTuple):
    sandbox: Sandbox  # As the run left it.
    fragments: NDArray[Any]  # FRAGMENT records, in order.
    waves: NDArray[np.uint32]  # What the pixel shader was called with, by `wave` - 1.


def fragments_at(
    sandbox: Sandbox,
    x: int,
    y: int,
    wave_shape: tuple[int, int] = (0, 0),
    *,
    halt_at: int = _NEVER,
    programs: Mapping[int, Program] | None = None,
) -> Seen:
    """Shaders that write memory may depend on other pixels, so only others keep to this one."""
    region = None if writes_memory(sandbox) else Rect(x, y, x + 1, y + 1)

    def run(fresh: Sandbox) -> None:
        with suppress(Halted):
            fresh.run(
                observer=_AtPixel(), region=region, programs=programs, as_replayed=not programs
            )

    request = {"x": x, "y": y, "halt_at": halt_at}
    return _collect(partial(sandbox.again, region), run, request, wave_shape)


def _collect(
    new_sandbox: Callable[[], Sandbox],
    run: Callable[[Sandbox], None],
    request: dict[str, int],
    wave_shape: tuple[int, int] = (0, 0),
    capacity: int = _USUALLY_ENOUGH,
) -> Seen:
    sandbox = new_sandbox()
    machine = sandbox.machine
    fragments = result_buffers.bind_zeros(machine, result_buffers.RESULTS, capacity, FRAGMENT)
    waves = result_buffers.bind_zeros(
        machine, result_buffers.WAVES, (capacity, *wave_shape), np.uint32
    )
    counts = result_buffers.bind_request(machine, _REQUEST, wave_size=waves[0].nbytes, **request)[0]
    run(sandbox)
    needed = int(max(counts["fragments"], counts["waves"]))
    if needed > MAX_FRAGMENTS:
        raise DebugError(f"one pass has {needed:,} fragments there: the limit is {MAX_FRAGMENTS:,}")
    if needed > capacity:
        return _collect(new_sandbox, run, request, wave_shape, needed)
    return Seen(sandbox, fragments[: counts["fragments"]], waves)


def with_rejected(seen: Seen, x: int, y: int) -> NDArray[Any]:
    """Adds, in order, the primitives that would cover the pixel but for culling, a scissor
    rectangle or lying wholly outside the depth range. They are not `is_shaded`."""
    sandbox = seen.sandbox
    states = {id(call.dynamic): call.dynamic for call in chosen_calls(sandbox)}.values()
    scissored = {s for s in states if not (s.scissors and contains(s.scissors[0], x, y))}
    rasterizers = [program.pipeline.rasterizer for program in chosen_programs(sandbox).values()]
    if not scissored and all(r.cull is Cull.NONE and not r.depth_clip for r in rasterizers):
        return seen.fragments

    def run(_: Sandbox) -> None:
        region = Rect(x, y, x + 1, y + 1)
        opened: dict[str, Any] = {"cull": Cull.NONE, "depth_clip": False}
        run_geometry(sandbox, _AtPixel(), region=region, scissors=not scissored, **opened)

    covering = _collect(lambda: sandbox, run, {"x": x, "y": y, "halt_at": _NEVER}).fragments
    covering["call"] += sandbox.start
    identity = ["call", "instance", "primitive"]
    drawn = set(seen.fragments[identity].tolist())
    rejected = covering[[each not in drawn for each in covering[identity].tolist()]]
    rejected["wave"] = _NEVER
    for fragment in rejected:
        is_scissored = sandbox.calls[fragment["call"]].dynamic in scissored
        fate = Fate.SCISSOR if is_scissored else Fate.DEPTH_CLIP
        fragment["fate"] = FATES.index(Fate.CULL if _is_culled(sandbox, fragment) else fate)
    both = np.concatenate([seen.fragments, rejected], dtype=FRAGMENT)
    merged: NDArray[Any] = both[np.lexsort([both[name] for name in reversed(identity)])]
    return merged


def is_shaded(fragment: np.void) -> bool:
    """The record of one that is not holds no values."""
    return bool(fragment["wave"] != _NEVER)


def _is_culled(sandbox: Sandbox, fragment: np.void) -> bool:
    call = sandbox.calls[fragment["call"]]
    program = sandbox.programs[call.program]
    cull = program.pipeline.rasterizer.cull
    faces = Cull.FRONT if fragment["front_facing"] else Cull.BACK
    return drawn_corners(program, call.topology) == 3 and cull in (Cull.BOTH, faces)
