"""The executor that runs IR in NumPy, one array for each value. The debugger traces it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hlsl.collector import collector_paused
from hlsl.ir.evaluate import Lanes, is_any
from hlsl.ir.flatten import flatten
from hlsl.ir.machine import Cancelled, LoopLimitExceeded, Machine, Resolver, Routine
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import Op
from hlsl.ir.steps import SEVERAL, SHOWN, WAVE, Registers, Step, Steps, Tracer, Wave
from hlsl.ir.types import BUFFER, IRError, Signature

_ENDS_RUN = frozenset({Op.LABEL, Op.JUMP, Op.BRANCH, Op.POLL, Op.BARRIER})


class _Run(NamedTuple):
    """Straight-line code, and the instruction that says where to go next."""

    steps: list[Step]
    constants: Registers
    op: Op
    target: Any  # A label, or for POLL a loop.
    condition: Value | None


class _Prepared:
    """Each run is made when it is first reached, since a wave leaves out most of a large shader."""

    @collector_paused()
    def __init__(self, function: Function, tracing: bool) -> None:
        self.flat, self._tracing = flatten(function, for_tracing=tracing), tracing
        code = self.flat.code
        self._ends = [at for at, value in enumerate(code) if value.op in _ENDS_RUN]
        self.runs: list[_Run | None] = [None] * (len(self._ends) + 1)
        self.labels = {
            code[end].detail: following
            for following, end in enumerate(self._ends, 1)
            if code[end].op is Op.LABEL
        }

    def make_run(self, position: int) -> _Run:
        start = self._ends[position - 1] + 1 if position else 0
        code = self.flat.code
        end = self._ends[position] if position < len(self._ends) else len(code)
        made = Steps(self.flat, code[start:end], self._tracing)
        op, target, condition = Op.LABEL, None, None
        for last in code[end : end + 1]:
            op, target, condition = last.op, last.detail, next(iter(last.operands), None)
        if condition is not None and condition.op is Op.CONSTANT:
            made.constants[condition] = condition.detail
        run = self.runs[position] = _Run(made.steps, made.constants, op, target, condition)
        return run


_PLAIN, _TRACED = (partial(_Prepared, tracing=each) for each in (False, True))


# Stands around each call that IR makes: (callee, arguments, active lanes, what makes the call).
AroundCalls = Callable[[Routine, list[Lanes], Lanes, Callable[[], list[Lanes]]], list[Lanes]]


class Interpreter(Machine):
    def __init__(self, resolver: Resolver | None = None, threads: int = 1) -> None:
        super().__init__(resolver, threads)
        self.around_calls: AroundCalls = lambda routine, arguments, active, invoke: invoke()

    def run(self, routine: Routine, *arguments: int, parallel: bool = False) -> None:
        self.call(routine, arguments)

    def call(
        self,
        callee: Routine | Function,
        arguments: Sequence[Lanes],
        active: Lanes | None = None,
        tracer: Tracer | None = None,
    ) -> list[Lanes]:
        """Arguments are numbers, arrays of one element a lane, or byte arrays for buffers. Varying
        results come back as such arrays."""
        routine = callee if isinstance(callee, Routine) else Routine.of(callee)
        function = routine.function
        values = [
            argument if port.type is BUFFER else np.asarray(argument, port.type.dtype)[()]
            for argument, port in zip(arguments, function.signature.parameters, strict=True)
        ]
        mask = np.ones(function.lanes, bool) if active is None else np.asarray(active, bool)
        self._check_cancelled()
        with np.errstate(all="ignore"):
            results = self._invoke(routine, values, mask, tracer)
        return [
            result if port.uniform else np.broadcast_to(result, function.lanes).copy()
            for result, port in zip(results, function.signature.results, strict=True)
        ]

    def call_key(
        self, key: int, signature: Signature, arguments: list[Lanes], mask: Lanes, wave: Wave
    ) -> list[Lanes]:
        routine = self.routine(key, len(mask))
        function = routine.function
        if not signature.shares_lanes:
            mask = np.ones(function.lanes, bool)
        if (function.signature, function.lanes) != (signature, len(mask)):
            raise IRError(f"{function.name} was called with the wrong signature")
        tracer = None if routine.sealed else wave.tracer
        invoke = partial(self._invoke, routine, arguments, mask, tracer, wave.traced_as)
        return self.around_calls(routine, arguments, mask, invoke)

    def _invoke(
        self,
        routine: Routine,
        arguments: list[Lanes],
        mask: Lanes,
        tracer: Tracer | None,
        caller_wave: int = 0,
    ) -> list[Lanes]:
        function = routine.function
        code = function.kept(_PLAIN if tracer is None else _TRACED)
        scratch: dict[Value, Lanes] = {}
        running = []
        for index in range(function.waves):
            registers: Registers = dict(zip(function.parameters, arguments, strict=True))
            registers[WAVE] = Wave(self, tracer, index, caller_wave + index, scratch)
            registers[code.flat.mask] = mask
            running.append(self._execute(routine, code, registers))
        while running:
            running = [wave for wave in running if next(wave, False)]
        return [x.detail if x.op is Op.CONSTANT else registers[x] for x in function.results]

    def _execute(self, routine: Routine, code: _Prepared, r: Registers) -> Iterator[bool]:
        """Runs one wave, yielding at each barrier."""
        runs, labels, limit = code.runs, code.labels, routine.function.loop_limit
        wave, mask, read = r[WAVE], code.flat.mask, r.__getitem__
        position = iterations = 0
        while position < len(runs):
            steps, constants, op, target, condition = runs[position] or code.make_run(position)
            r.update(constants)
            for function, out, a, b in steps:
                if b is None:
                    r[out] = function(r[a])
                elif b is SHOWN:
                    wave.tracer.mark(wave.traced_as, out, (*map(read, a),) if a else a, r[mask])
                elif b is SEVERAL:
                    r[out] = function(*map(read, a))
                else:
                    r[out] = function(r[a], r[b])
            position += 1
            if op is Op.BRANCH:
                if not is_any(r[condition]):
                    position = labels[target]
            elif op is Op.JUMP:
                position = labels[target]
            elif op is Op.POLL:
                self._check_cancelled()
                iterations += 1
                if limit is not None and iterations > limit:
                    raise LoopLimitExceeded(routine, code.flat.loops[target])
            elif op is Op.BARRIER:
                yield True

    def _check_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled
