"""Unrolls the loops whose number of iterations is a constant, and drops the branches that constants
decide. It runs the function on what is constant, and keeps the nodes that it passes.

The result shares its values with the function, and a value stands once in each copy of its loop.
"""

from dataclasses import field
from typing import TypeAlias

import numpy as np

from engine.profile.counting.listing import decides
from engine.profile.isa.llvm.idioms import Atomic, Elementary, Idioms, ImageAtomic
from hlsl.classes import dataclass
from hlsl.ir.dataflow import reach
from hlsl.ir.evaluate import evaluator
from hlsl.ir.nodes import Block, Exit, Function, If, Loop, Node, Region, Value, Variable, walk
from hlsl.ir.ops import Op

# The most iterations, and operations in all of them: for a plain loop, and one with [unroll].
_LIMITS = {None: (256, 4096), True: (1024, 65536)}
_MOST_WITH_BRANCHES = 64  # Iterations of a plain loop whose copies would still branch.
_ATOMIC_SIZE = 32  # LLVM combines the lanes' operands first.

_FREE = frozenset({Op.GET, Op.SET, Op.DECLARE, Op.RESULT, Op.BITCAST, Op.NEG, Op.ABS})
_Known: TypeAlias = dict[Variable, np.generic]


@dataclass
class _Ending:
    """The end of a block."""

    copy: Block
    arrivals: list[_Known] = field(default_factory=list)  # What is known at each exit to it.


class Unroller:
    def __init__(self, function: Function, idioms: Idioms) -> None:
        self._idioms = idioms
        nodes = list(walk(function.body))
        code = [node for node in nodes if type(node) is Value]
        conditions = (n.condition for n in nodes if isinstance(n, If | Exit) and decides(n))
        self._deciding = reach(code, map(idioms.original, conditions), idioms.operands)
        self._constants: dict[Value, np.generic | None] = {}
        self._known: _Known | None = {}  # None where no lane can be.
        self._endings: dict[Block, _Ending] = {}
        self._size = self._decided = 0  # Operations so far, and exits that were surely passed.
        with np.errstate(all="ignore"):
            self.nodes = self._copy(function.body.nodes)
        self.ends = self._known is not None

    def _copy(self, nodes: list[Node]) -> list[Node]:
        copied: list[Node] = []
        for node in nodes:
            if self._known is None:
                break
            match node:
                case Value():
                    self._evaluate(node, self._known)
                    copied.append(node)
                case If():
                    copied += self._if(node, self._known) if decides(node) else ()
                case Exit():
                    copied += self._exit(node, self._known)
                case Block():
                    copied += self._block(node)
                case Loop():
                    copied += self._unrolled(node, self._known) or self._loop(node, self._known)
        return copied

    def _constant(self, value: Value) -> np.generic | None:
        value = self._idioms.original(value)
        return value.number if value.op is Op.CONSTANT else self._constants.get(value)

    def _evaluate(self, value: Value, known: _Known) -> None:
        op, native = value.op, self._idioms.natives.get(value)
        self._size += value in self._idioms.live and op not in _FREE
        self._size += _ATOMIC_SIZE if isinstance(native, Atomic | ImageAtomic) else 0
        if value not in self._deciding or (native and type(native) is not Elementary):
            return
        numbers = list(map(self._constant, value.operands))
        if op is Op.GET:
            self._constants[value] = known.get(value.variable)
        elif op.on_variable:
            known.pop(value.variable, None)
            if value.variable.length is None and numbers[0] is not None:
                known[value.variable] = numbers[0]
        elif op.is_pure and all(each is not None for each in numbers):
            evaluate = evaluator(op, value.operands[0].type, value.type, value.detail)
            self._constants[value] = evaluate(*numbers)
        else:
            self._constants[value] = None

    def _if(self, node: If, known: _Known) -> list[Node]:
        otherwise = node.otherwise.nodes if node.otherwise else []
        if (taken := self._constant(node.condition)) is not None:
            return self._copy(node.then.nodes if taken else otherwise)
        sides, ends = [], []
        for nodes in (node.then.nodes, otherwise):
            self._known = dict(known)
            sides.append(Region(0, self._copy(nodes)))
            ends += [] if self._known is None else [self._known]
        self._known = _agreed(ends)
        return [If(node.condition, sides[0], sides[1] if otherwise else None)]

    def _exit(self, node: Exit, known: _Known) -> list[Node]:
        taken, ending = self._constant(node.condition), self._endings[node.block]
        if taken is not None and not taken:
            self._decided += 1
            return []
        ending.arrivals.append(dict(known))
        if taken is None:
            return [Exit(ending.copy, node.condition)]
        self._known = None
        return [Exit(ending.copy, node.condition.builder.constant(node.condition.type, True))]

    def _block(self, node: Block) -> list[Node]:
        if node in self._idioms.straightened:
            return self._copy(self._idioms.straightened[node])
        ending = self._endings[node] = _Ending(Block(Region(0)))
        nodes = ending.copy.body.nodes = self._copy(node.body.nodes)
        del self._endings[node]
        if node in self._idioms.waterfalls:
            self._idioms.waterfalls.add(ending.copy)
        self._known = _agreed(ending.arrivals + ([] if self._known is None else [self._known]))
        last = nodes[-1] if nodes else None
        is_only_exit = isinstance(last, Exit) and last.block is ending.copy
        if is_only_exit and len(ending.arrivals) == 1 and _is_certain(last):
            return nodes[:-1]
        return [ending.copy] if ending.arrivals else nodes

    def _unrolled(self, node: Loop, known: _Known) -> list[Node]:
        """Nothing if it does not end within its limits."""
        if node.unroll is False:
            return []
        most_iterations, most_size = _LIMITS[node.unroll]
        size, decided = self._size, self._decided
        arrived = [(ending.arrivals, len(ending.arrivals)) for ending in self._endings.values()]
        self._known, copied = dict(known), []
        for done in range(most_iterations + 1):  # The last may only test.
            before = self._decided
            copied += self._copy(node.body.nodes)
            if self._known is None:
                self._decided = decided
                return copied
            is_tangled = done == _MOST_WITH_BRANCHES and not node.unroll and _branches(copied)
            if self._decided == before or self._size - size > most_size or is_tangled:
                break
        for arrivals, count in arrived:
            del arrivals[count:]
        self._known, self._size, self._decided = known, size, decided
        return []

    def _loop(self, node: Loop, known: _Known) -> list[Node]:
        for each in walk(node.body):
            if type(each) is Value and each.op is Op.SET:
                known.pop(each.variable, None)
        loop = Loop(Region(0, self._copy(node.body.nodes)), node.span)
        self._known = None
        return [loop]


def _branches(nodes: list[Node]) -> bool:
    return any(type(node) is not Value for node in nodes)


def _is_certain(node: Node | None) -> bool:
    return isinstance(node, Exit) and node.condition.op is Op.CONSTANT


def _agreed(arrivals: list[_Known]) -> _Known | None:
    if not arrivals:
        return None
    first, *others = arrivals
    return {name: x for name, x in first.items() if all(each.get(name) == x for each in others)}
