"""The executor that runs IR in NumPy, one array for each value. The debugger traces it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from functools import partial

import numpy as np

from hlsl.classes import dataclass
from hlsl.collector import collector_paused
from hlsl.ir.closures import MASK, WAVE, Closure, ClosureMaker, Registers, Tracer, Wave
from hlsl.ir.evaluate import Lanes
from hlsl.ir.flatten import flatten
from hlsl.ir.machine import Cancelled, LoopLimitExceeded, Machine, Resolver, Routine
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import Op
from hlsl.ir.types import BUFFER, IRError, Signature

_ENDS_RUN = frozenset({Op.LABEL, Op.JUMP, Op.BRANCH, Op.POLL, Op.BARRIER})


@dataclass
class _Run:
    """Straight-line closures, and the instruction that says where to go next."""

    closures: list[Closure] = field(default_factory=list)
    op: Op = Op.LABEL
    target: int = 0  # A label, or for POLL a loop.
    condition: int = 0  # A register.


class _Prepared:
    @collector_paused()
    def __init__(self, function: Function, tracing: bool) -> None:
        flat = flatten(function, for_tracing=tracing)
        maker = ClosureMaker(flat, tracing)
        self.loops = flat.loops
        self.parameters = [maker.register(value) for value in function.parameters]
        self.runs = [_Run()]
        self.labels: dict[int, int] = {}
        for value in flat.code:
            if value.op in _ENDS_RUN:
                self._end_run(value, maker)
            else:
                self.runs[-1].closures += maker.closures(value)
        self.results = [maker.register(value) for value in function.results]
        self.registers = maker.registers

    def _end_run(self, value: Value, maker: ClosureMaker) -> None:
        run = self.runs[-1]
        run.op, run.target = value.op, 0 if value.op is Op.BARRIER else value.immediate
        if value.op is Op.BRANCH:
            run.condition = maker.register(value.operands[0])
        elif value.op is Op.LABEL:
            self.labels[run.target] = len(self.runs)
        self.runs.append(_Run())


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
            registers = code.registers.copy()
            registers[WAVE] = Wave(self, tracer, index, caller_wave + index, scratch)
            registers[MASK] = mask
            for register, argument in zip(code.parameters, arguments, strict=True):
                registers[register] = argument
            running.append(self._execute(routine, code, registers))
        while running:
            running = [wave for wave in running if next(wave, False)]
        return [registers[register] for register in code.results]

    def _execute(self, routine: Routine, code: _Prepared, registers: Registers) -> Iterator[bool]:
        """Runs one wave, yielding at each barrier."""
        runs, labels, limit = code.runs, code.labels, routine.function.loop_limit
        position = iterations = 0
        while position < len(runs):
            run = runs[position]
            for closure in run.closures:
                closure(registers)
            position += 1
            if run.op is Op.BRANCH:
                if not np.count_nonzero(registers[run.condition]):
                    position = labels[run.target]
            elif run.op is Op.JUMP:
                position = labels[run.target]
            elif run.op is Op.POLL:
                self._check_cancelled()
                iterations += 1
                if limit is not None and iterations > limit:
                    raise LoopLimitExceeded(routine, code.loops[run.target])
            elif run.op is Op.BARRIER:
                yield True

    def _check_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled
