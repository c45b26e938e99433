"""Runs a sandbox's draws under other state, to see what the real state hides."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from engine.capture.commands import Rect
from engine.capture.pipelines import DepthStencil
from engine.pipeline.inputs import MAX_TARGET_SIZE, DrawCall, Program, ShaderCode
from engine.pipeline.observer import Observer
from engine.replay.running.sandbox import Sandbox

_EVERYWHERE = Rect(0, 0, MAX_TARGET_SIZE, MAX_TARGET_SIZE)


def chosen_calls(sandbox: Sandbox) -> list[DrawCall]:
    return sandbox.calls[sandbox.start : sandbox.stop]


def chosen_programs(sandbox: Sandbox) -> dict[int, Program]:
    calls = chosen_calls(sandbox)
    numbers = sandbox.programs if len(calls) == len(sandbox.calls) else {c.program for c in calls}
    return {number: sandbox.programs[number] for number in sorted(numbers)}


def changed_programs(
    sandbox: Sandbox, change: Callable[[int, Program], Program]
) -> dict[int, Program]:
    chosen = chosen_programs(sandbox)
    return {**sandbox.programs, **{n: change(n, program) for n, program in chosen.items()}}


def with_codes(sandbox: Sandbox, codes: Mapping[int, ShaderCode]) -> dict[int, Program]:
    """Its programs, running this code for each shader."""

    def change(number: int, program: Program) -> Program:
        own = sandbox.shaders[number]
        return replace(program, shaders={stage: codes[shader] for stage, shader in own.items()})

    return changed_programs(sandbox, change)


def writes_memory(sandbox: Sandbox) -> bool:
    return any(program.writes_memory for program in chosen_programs(sandbox).values())


def run_geometry(
    sandbox: Sandbox,
    observer: Observer,
    *,
    region: Rect | None = None,
    scissors: bool = True,
    **rasterizer: Any,
) -> None:
    """With no pixel shader, targets or tests, and with these fields of Rasterizer.
    `Place.call` counts from the first of the chosen calls."""
    from engine.pipeline.draw import DrawBatch

    def bare(_: int, program: Program) -> Program:
        pipeline = structs.replace(
            program.pipeline,
            rasterizer=structs.replace(program.pipeline.rasterizer, **rasterizer),
            depth_stencil=DepthStencil(depth_test=False, depth_write=False),
            blends=(),
            alpha_to_coverage=False,
        )
        return replace(program, pipeline=pipeline).with_pixel(None)

    calls = chosen_calls(sandbox)
    if not scissors:
        opened = {
            state: state._replace(scissors=(_EVERYWHERE,) * len(state.viewports))
            for state in {call.dynamic for call in calls}
        }
        calls = [call._replace(dynamic=opened[call.dynamic]) for call in calls]
    batch = sandbox.batch.without_targets()
    if sandbox.start or not scissors:
        batch = DrawBatch(batch.framebuffer, calls)
    programs = changed_programs(sandbox, bare)
    # Footprints go by the numbers that clusters have in the whole batch.
    within_reach = not sandbox.start and rasterizer.keys() <= {"cull", "depth_clip"}
    reach = sandbox.footprints.reaching() if within_reach else None
    batch.run(
        sandbox.machine, programs, 0, len(calls), observer=observer, region=region, footprints=reach
    )


def contains(rect: Rect, x: int, y: int) -> bool:
    return rect.left <= x < rect.right and rect.top <= y < rect.bottom


def run_with(
    sandbox: Sandbox, codes: Mapping[int, ShaderCode], observer: Observer | None = None
) -> None:
    """`codes` has every shader of its draws or its dispatch, by id."""
    if sandbox.dispatch:
        sandbox.run(observer=observer, codes=codes)
    else:
        sandbox.run(observer=observer, programs=with_codes(sandbox, codes))
