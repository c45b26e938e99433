"""Runs a compute shader over a grid of groups."""

import math
from collections.abc import Sequence

import numpy as np

from engine.capture.record import Int3
from engine.pipeline import handles
from engine.pipeline.inputs import ShaderCode
from engine.pipeline.layouts import shader_tables
from engine.pipeline.observer import Observer
from engine.pipeline.ordering.speculation import Units, run_in_order
from engine.pipeline.programs import specialised
from hlsl.abi import GROUP_COUNT, compute_arguments, shader_signature
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Machine, Routine
from hlsl.ir.nodes import Function
from hlsl.ir.records import Record, record_type
from hlsl.ir.types import U32, U64, Signature
from hlsl.reflection import Reflection

_GRID = record_type(
    next_group=U64,
    groups=U64,
    shader=U64,
    across=U64,
    down=U64,
    deep=U64,
    bindings=U32,
    extent=(U32, 3),
)
GROUPS_AT_ONCE = 8  # Neighbouring groups share cache lines, so one thread takes several.


@dataclass(frozen=True)
class _Variant:
    shader: Reflection
    observer: Observer


def dispatch(
    machine: Machine,
    code: ShaderCode,
    bindings: int,
    groups: Int3,
    *,
    observer: Observer | None = None,
    extent: Int3 | None = None,
    callees: Sequence[Routine] = (),
) -> None:
    """The result is that of running the groups in order, x fastest. A raygen shader is given its
    `extent` in place of the count of groups, and may lead to `callees`."""
    start_dispatch(machine, code, bindings, groups, observer, extent, callees)
    machine.wait()


def start_dispatch(
    machine: Machine,
    code: ShaderCode,
    bindings: int,
    groups: Int3,
    observer: Observer | None = None,
    extent: Int3 | None = None,
    callees: Sequence[Routine] = (),
) -> None:
    """As `Machine.start` runs a routine."""
    shader, observer = code.reflection, observer or Observer()
    if min(groups) <= 0:
        return
    independent = _are_independent(shader, groups)
    counted = tuple(row for row in shader.inputs if row.semantic == GROUP_COUNT)
    variant = _Variant(Reflection(shader.stage, (), counted, (), shader.lanes), observer)
    routine, total = specialised(_build_dispatch, variant), math.prod(groups)

    def run(own: Machine, numbers: range) -> None:
        grid = (numbers.start, numbers.stop, code.routine.key, *groups, bindings, extent or groups)
        own.bind(handles.BATCH, np.array([grid], _GRID))
        own.start(routine, parallel=independent and not observer.serial and total > GROUPS_AT_ONCE)

    if independent or type(observer) is not Observer:
        run(machine, range(total))
    else:
        machine.wait()
        run_in_order(machine, Units(total, run, [code.routine, *callees]))


def dispatch_width(shader: Reflection, groups: Int3) -> int:
    """How many threads are sure to find work."""
    return max(math.prod(groups) // GROUPS_AT_ONCE, 1) if _are_independent(shader, groups) else 1


def _are_independent(shader: Reflection, groups: Int3) -> bool:
    apart = all(count == 1 or axis in shader.disjoint_axes for axis, count in enumerate(groups))
    return apart or not shader.writes_memory


def _build_dispatch(variant: _Variant) -> Function:
    b = Builder("dispatch", Signature())
    grid = Record(_GRID, b.buffer(handles.BATCH))
    tables = shader_tables(b, grid["bindings"])
    with b.loop() as done:
        first = grid.claim("next_group", GROUPS_AT_ONCE)
        b.exit(done, first >= grid["groups"])
        with b.for_range(first, b.min(first + GROUPS_AT_ONCE, grid["groups"])) as index:
            row = index // grid["across"]
            group = index % grid["across"], row % grid["down"], row // grid["down"]
            count = [grid["extent", axis] for axis in range(3)]
            arguments = tables + [
                x.to(U32) for x in compute_arguments(variant.shader, group, count)
            ]
            variant.observer.group(b, arguments)
            signature = shader_signature(variant.shader)
            variant.observer.call_shader(b, None, grid["shader"], signature, arguments)
    return b.finish(lanes=variant.shader.lanes)
