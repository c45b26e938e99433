"""Watches an interpreter's calls, to learn what each TraceRay, CallShader and ReportHit did.

Only what the traced shader itself asks for is kept. What those shaders go on to call is found when
they are traced in their turn.
"""

from collections.abc import Callable
from dataclasses import field
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.debug.probes import result_buffers
from engine.pipeline.rays import services, traversal
from hlsl import rays
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.evaluate import Lanes
from hlsl.ir.interpreter import AroundCalls, Interpreter
from hlsl.ir.machine import Bytes, Machine, Routine
from hlsl.ir.nodes import Function
from hlsl.ir.types import U32, Signature, uniform

Invoke = Callable[[], list[Lanes]]


def words_of(rows: Bytes) -> NDArray[np.uint32]:
    """A copy, by word and lane."""
    return rows.view(np.uint32).reshape(-1, rays.LANES).copy()


class Traversed(NamedTuple):
    active: Lanes
    before: NDArray[np.uint32]
    after: NDArray[np.uint32]


@dataclass(eq=False)
class Ran:
    """One call of a shader."""

    routine: Routine
    arguments: list[Lanes]  # As it found them.
    active: Lanes
    number: int  # Among all that the watcher has kept.


@dataclass
class ServiceCall:
    events: list[Traversed | Ran] = field(default_factory=list)
    arguments: list[Lanes] = field(default_factory=list)  # Its buffers, as it left them.


class Reached(Exception):
    pass


class CallWatcher:
    """With `stop_at`, it raises Reached just before the shader of that number runs."""

    def __init__(
        self, machine: Interpreter, clock: Callable[[], int], stop_at: int | None = None
    ) -> None:
        self.calls: dict[int, ServiceCall] = {}  # By the time on the clock.
        self._clock, self._stop_at = clock, stop_at
        self._inner, machine.around_calls = machine.around_calls, self._around
        self._depth = self._shaders = 0
        self._current = ServiceCall()

    def _around(
        self, routine: Routine, arguments: list[Lanes], active: Lanes, invoke: Invoke
    ) -> list[Lanes]:
        depth, signature = self._depth, routine.function.signature
        is_service = depth == 0 and routine.sealed and signature != rays.Service.PROCEED.signature
        is_kept = depth == 1 and bool(self._current.arguments)
        if is_service:
            self._current = self.calls[self._clock()] = ServiceCall(arguments=arguments[:3])
        elif is_kept and signature == rays.CALLED_SHADER:
            self._keep_shader(routine, arguments, active)
        before = words_of(arguments[0]) if is_kept and signature == traversal.SIGNATURE else None
        self._depth += 1
        results = self._inner(routine, arguments, active, invoke)
        self._depth -= 1
        if before is not None:
            taking_part = int(arguments[2]) >> np.arange(rays.LANES) & 1 != 0
            self._current.events.append(Traversed(taking_part, before, words_of(arguments[0])))
        if is_service:
            self._current.arguments = [each.copy() for each in self._current.arguments]
            self._current = ServiceCall()
        return results

    def _keep_shader(self, routine: Routine, arguments: list[Lanes], active: Lanes) -> None:
        if self._shaders == self._stop_at:
            raise Reached
        kept = [*arguments[:2], *(each.copy() for each in arguments[2:])]
        self._current.events.append(Ran(routine, kept, active, self._shaders))
        self._shaders += 1


def traversing_on(new_machine: Callable[[], Machine]) -> AroundCalls:
    """Has another machine take rays through their structures. A wave's rays go one at a time, which
    an interpreter is slow at, and both executors find the same."""
    other = cache(new_machine)

    def around(routine: Routine, arguments: list[Lanes], _: Lanes, invoke: Invoke) -> list[Lanes]:
        lanes = services.lanes_traversed_by(routine)
        if lanes is None:
            return invoke()
        with other().lent({result_buffers.WAVES: arguments[0]}):
            other().run(_entry(lanes), *map(int, arguments[1:]))
        return []

    return around


@cache
def _entry(lanes: int) -> Routine:
    def build() -> Function:
        b = Builder("traverse", Signature(uniform(U32, U32)))
        rows = b.buffer(result_buffers.WAVES)
        b.call(services.TRAVERSAL + lanes, traversal.SIGNATURE, rows, *b.parameters)
        return b.finish(lanes=lanes)

    return Routine(build, f"traverse {lanes} lanes")
