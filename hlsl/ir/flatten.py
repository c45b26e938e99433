"""Turns structured control flow into masks and jumps. Both executors run the result, so they
cannot disagree about which lanes are active, or about what the inactive ones hold."""

import itertools
import math

from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.dataflow import live_instructions, visible_nans
from hlsl.ir.nodes import Block, Detail, Exit, Function, If, Loop, Region, Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, VOID, Signature, Type
from hlsl.ir.uniformity import Varying, analyse
from hlsl.span import NO_SPAN, Span


@dataclass(frozen=True)
class Flat:
    function: Function
    code: list[Value]
    mask: Variable  # The active lanes. It starts as the caller's.
    varying: Varying
    masked: set[Value]  # The SETs and STORE_ROWs that must leave inactive lanes alone.
    canonical: set[Value]  # Arithmetic whose NaN's bits could be seen.
    loops: list[Span]  # By the detail of POLL.
    resumable_loops: set[int]  # The labels of the loops that hold a barrier.


def flatten(function: Function, *, for_tracing: bool = False) -> Flat:
    """Drops whatever cannot affect the results or memory, unless a tracer may want to see it."""
    uniformity = analyse(function)
    flat = _Flattener(uniformity.varying)
    flat.region(function.body, end=-1)
    code = flat.code if for_tracing else live_instructions(flat.code, function.results, flat.mask)
    canonical = visible_nans(code, function.results)
    return Flat(
        function,
        code,
        flat.mask,
        uniformity.varying,
        uniformity.masked,
        canonical,
        flat.loops,
        flat.resumable_loops,
    )


class _Flattener:
    """Each method that takes `end` jumps to that label when no lane is left. It returns the depth
    of the outermost block that lanes may have left through a varying exit."""

    def __init__(self, varying: Varying) -> None:
        self.code: list[Value] = []
        self.loops: list[Span] = []
        self.resumable_loops: set[int] = set()
        self._b = Builder("masks", Signature())
        self._varying = varying
        self._labels = itertools.count()
        self._ends: dict[Block, int] = {}
        self._waiting: dict[Block, Variable] = {}
        self._barriers = 0
        self._no_lanes = self._b.constant(BOOL, False)
        self.mask = self._mask_variable()

    def _add(self, op: Op, type: Type, *operands: Value, detail: Detail = None) -> Value:
        value = Value(op, type, operands, detail, NO_SPAN, self._b.root, False, self._b)
        self.code.append(value)
        if detail in self._varying or not self._varying.isdisjoint(operands):
            self._varying.add(value)
        return value

    def _mask_variable(self) -> Variable:
        variable = Variable(BOOL, self._b.root, self._b)
        self._varying.add(variable)
        return variable

    def _active(self) -> Value:
        return self._add(Op.GET, BOOL, detail=self.mask)

    def _activate(self, lanes: Value) -> None:
        self._add(Op.SET, VOID, lanes, detail=self.mask)

    def _continue_with(self, lanes: Value, end: int) -> None:
        self._activate(lanes)
        self._add(Op.BRANCH, VOID, lanes, detail=end)

    def _split(self, lanes: Value, condition: Value) -> tuple[Value, Value]:
        opposite = self._add(Op.NOT, BOOL, condition)
        return self._add(Op.AND, BOOL, lanes, condition), self._add(Op.AND, BOOL, lanes, opposite)

    def region(self, region: Region, end: int) -> float:
        escape = math.inf
        for node in region.nodes:
            if type(node) is Value:
                self.code.append(node)
                self._barriers += node.op is Op.BARRIER
            elif isinstance(node, If):
                run = self._varying_if if node.condition in self._varying else self._uniform_if
                escape = min(escape, run(node, end))
            elif isinstance(node, Block):
                escape = min(escape, self._block(node, end))
            elif isinstance(node, Loop):
                escape = min(escape, self._loop(node, end))
            elif isinstance(node, Exit):
                escape = min(escape, self._exit(node, end))
        return escape

    def _uniform_if(self, node: If, end: int) -> float:
        label = next(self._labels)
        self._add(Op.BRANCH, VOID, node.condition, detail=label)
        escape = self.region(node.then, end)
        if node.otherwise:
            otherwise, label = label, next(self._labels)
            self._add(Op.JUMP, VOID, detail=label)
            self._add(Op.LABEL, VOID, detail=otherwise)
            escape = min(escape, self.region(node.otherwise, end))
        self._add(Op.LABEL, VOID, detail=label)
        return escape

    def _varying_if(self, node: If, end: int) -> float:
        entered = self._active()
        taken, others = self._split(entered, node.condition)
        taken, escape = self._arm(node.then, taken)
        if node.otherwise:
            others, other_escape = self._arm(node.otherwise, others)
            escape = min(escape, other_escape)
        if escape < node.then.depth:
            self._continue_with(self._add(Op.OR, BOOL, taken, others), end)
        else:
            self._activate(entered)
        return escape

    def _arm(self, region: Region, lanes: Value) -> tuple[Value, float]:
        """Also returns the lanes that come out of it."""
        end = next(self._labels)
        self._continue_with(lanes, end)
        escape = self.region(region, end)
        self._add(Op.LABEL, VOID, detail=end)
        return self._active(), escape

    def _block(self, node: Block, end: int) -> float:
        label = self._ends[node] = next(self._labels)
        if node not in self._varying:
            escape = self.region(node.body, end)
            self._add(Op.LABEL, VOID, detail=label)
            return escape
        entered = self._active()
        waiting = self._waiting[node] = self._mask_variable()
        self._add(Op.DECLARE, VOID, self._no_lanes, detail=waiting)
        escape = self.region(node.body, label)
        self._add(Op.LABEL, VOID, detail=label)
        if escape < node.body.depth:
            waited = self._add(Op.GET, BOOL, detail=waiting)
            self._continue_with(self._add(Op.OR, BOOL, self._active(), waited), end)
        else:
            self._activate(entered)
        return escape

    def _loop(self, node: Loop, end: int) -> float:
        top, barriers = next(self._labels), self._barriers
        self._add(Op.LABEL, VOID, detail=top)
        self._add(Op.POLL, VOID, detail=len(self.loops))
        self.loops.append(node.span)
        escape = self.region(node.body, end)
        self._add(Op.JUMP, VOID, detail=top)
        if self._barriers > barriers:
            self.resumable_loops.add(top)
        return escape

    def _exit(self, node: Exit, end: int) -> float:
        if node not in self._varying:
            stays = self._add(Op.NOT, BOOL, node.condition)
            self._add(Op.BRANCH, VOID, stays, detail=self._ends[node.block])
            return math.inf
        leaving, staying = self._split(self._active(), node.condition)
        waiting = self._waiting[node.block]
        waited = self._add(Op.GET, BOOL, detail=waiting)
        self._add(Op.SET, VOID, self._add(Op.OR, BOOL, waited, leaving), detail=waiting)
        self._continue_with(self._no_lanes if node.condition.constant else staying, end)
        return node.block.body.depth
