"""From basic blocks to `if`, `switch` and loops.

SPIR-V is structured already: each header names the block where its construct ends, and a branch
can only go to that, or to the end or the continue target of the innermost loop or switch. So one
walk from the entry block finds the tree. A phi becomes a variable that each edge into its block
assigns.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field, replace

from hlsl.bytecode.spirv.expressions.places import LANES, MEMORY
from hlsl.bytecode.spirv.expressions.types import BOOL, Pointer, is_handle
from hlsl.bytecode.spirv.expressions.values import Value, literal, reference
from hlsl.bytecode.spirv.functions.body import Body
from hlsl.bytecode.spirv.functions.statements import (
    Block,
    If,
    Loop,
    Simple,
    Switch,
    Symbol,
    ends_in_jump,
)
from hlsl.bytecode.spirv.module import Instruction, damaged, unsupported
from hlsl.bytecode.writer.shader import MAX_NESTING
from hlsl.classes import dataclass

_ENDING_THE_SHADER = ("IgnoreIntersectionKHR", "TerminateRayKHR", "EmitMeshTasksEXT")
_TERMINATORS = (
    *_ENDING_THE_SHADER,
    *("Branch", "BranchConditional", "Switch", "Return", "ReturnValue"),
    *("Kill", "TerminateInvocation", "Unreachable"),
)


@dataclass(slots=True)
class BasicBlock:
    terminator: Instruction
    merge: Instruction | None
    phis: list[Instruction]
    code: list[Instruction]


def basic_blocks(code: Sequence[Instruction]) -> dict[int, BasicBlock]:
    """By their labels, the entry first."""
    blocks, label, pending = {}, 0, list[Instruction]()
    for item in code:
        if item.op == "Label":
            label = item.operands[0]
        elif item.op in _TERMINATORS:
            merge = next((each for each in pending if each.op.endswith("Merge")), None)
            phis = [each for each in pending if each.op == "Phi"]
            rest = [each for each in pending if each is not merge and each.op != "Phi"]
            blocks[label], pending = BasicBlock(item, merge, phis, rest), []
        else:
            pending.append(item)
    if not blocks:
        raise damaged("a function has no code")
    return blocks


@dataclass(slots=True)
class _Loop:
    merge: int
    continue_target: int
    has_continue: bool = False


@dataclass(slots=True)
class _Switch:
    merge: int
    leaving: int | None = None  # The flag that carries a break out to the loop around it.


@dataclass(frozen=True, slots=True)
class _Context:
    ends: frozenset[int] = frozenset()  # Reaching one of these ends the statements, with no jump.
    loop: _Loop | None = None
    switch: _Switch | None = None  # Only if it is within that loop.
    depth: int = 0
    reached: set[int] = field(default_factory=set)  # Which of the ends were.


class Flow:
    def __init__(
        self, body: Body, blocks: dict[int, BasicBlock], lift: Callable[[Instruction], None]
    ) -> None:
        self._body = body
        self._blocks = blocks
        self._lift = lift
        self._visited: set[int] = set()
        self._targets: set[int] = set()
        self._phis: dict[int, int] = {}

    def lift(self) -> None:
        self._run(next(iter(self._blocks)), _Context())

    @contextmanager
    def _nested(self) -> Iterator[Block]:
        outer, self._body.block = self._body.block, []
        yield self._body.block
        self._body.block = outer

    def _inner(self, context: _Context, *ends: int) -> _Context:
        if context.depth == MAX_NESTING:
            raise unsupported(f"branches nested over {MAX_NESTING} deep")
        return replace(context, ends=frozenset(ends), depth=context.depth + 1, reached=set())

    def _run(self, label: int | None, context: _Context) -> None:
        while label is not None and not self._leaves(label, context):
            if label in self._visited:
                raise damaged("its control flow is not structured")
            merge = self._blocks[label].merge
            is_loop = merge is not None and merge.op == "LoopMerge"
            label = self._loop(label, context) if is_loop else self._block(label, context)

    def _is_exit(self, label: int, context: _Context) -> bool:
        loop, switch = context.loop, context.switch
        exits = [*([loop.merge, loop.continue_target] if loop else []), switch and switch.merge]
        return label not in context.ends and label in exits

    def _leaves(self, label: int, context: _Context) -> bool:
        """Jumps, if that is how this block is reached from here."""
        if label in context.ends:
            context.reached.add(label)
        elif not self._is_exit(label, context):
            return False
        elif context.switch and label == context.switch.merge:
            self._jump("break")
        elif context.loop and label == context.loop.continue_target:
            context.loop.has_continue = True
            self._jump("continue")
        else:
            self._break_loop(context)
        return True

    def _jump(self, text: str) -> None:
        self._body.statement(text).is_jump = True

    def _break_loop(self, context: _Context) -> None:
        if switch := context.switch:
            if switch.leaving is None:
                switch.leaving, _ = self._body.symbol(Symbol(BOOL, "leave_loop"))
            self._body.assign(switch.leaving, literal(BOOL, 1))
        self._jump("break")

    def _block(self, label: int, context: _Context) -> int | None:
        """Lifts it, with the construct that it heads. Returns where control goes on."""
        body, block = self._body, self._blocks[label]
        self._visited.add(label)
        for phi in block.phis:
            self._phi(phi)
        for item in block.code:
            self._lift(item)
        words = block.terminator.operands
        is_selection = block.merge is not None and block.merge.op == "SelectionMerge"
        merge = block.merge.operands[0] if block.merge and is_selection else None
        match block.terminator.op:
            case "Branch":
                return self._edge(label, words[0])
            case "BranchConditional" if words[1] == words[2]:
                return self._edge(label, words[1])
            case "BranchConditional" if merge is None:
                return self._conditional_exit(label, body.value(words[0]), words[1:3], context)
            case "BranchConditional":
                inner = self._inner(context, merge or 0)
                test = self._test(body.value(words[0]))
                self._if(test, *(self._arm(label, target, inner) for target in words[1:3]))
            case "Switch" if merge is not None:
                self._switch(label, merge, context)
            case "Return":
                self._jump("return")
            case "ReturnValue":
                self._jump(f"return {body.value(words[0])}")
            case op if op in _ENDING_THE_SHADER:
                self._lift(block.terminator)
                self._jump(body.early_return)
            case op:
                self._abandon(op, context)
        return merge if merge in self._targets else None

    def _abandon(self, op: str, context: _Context) -> None:
        """A discarded pixel goes on as a helper, as on most GPUs, but leaves its loop."""
        if op == "Switch":
            raise damaged("a switch has no merge block")
        if op != "Unreachable":
            self._body.statement("discard", writes=[LANES, MEMORY])
        if context.loop:
            self._break_loop(context)
        elif context.switch:
            self._jump("break")

    def _phi(self, phi: Instruction) -> int:
        type_, number = phi.operands[:2]
        if number not in self._phis:
            held = self._body.declarations.type(type_)
            if is_handle(held) or (isinstance(held, Pointer) and not held.is_address):
                raise unsupported("a variable pointer, or a choice between resources")
            self._phis[number], value = self._body.symbol(
                Symbol(held, self._body.module.name(number))
            )
            self._body.stand_for(number, value)
        return self._phis[number]

    def _edge(self, source: int, target: int) -> int:
        """Every incoming value is read before any phi changes, since one may be another's."""
        body, incoming = self._body, []
        self._targets.add(target)
        for phi in self._blocks[target].phis:
            values = dict(zip(phi.operands[3::2], phi.operands[2::2], strict=True))
            incoming.append((self._phi(phi), body.held(body.value(values[source]))))
        for symbol, value in incoming:
            body.assign(symbol, value)
        return target

    def _test(self, value: Value) -> Simple:
        return Simple(value.text, precedence=value.precedence, comment=self._body.comment)

    def _arm(self, source: int, target: int, context: _Context) -> Block:
        with self._nested() as arm:
            self._run(self._edge(source, target), context)
        return arm

    def _if(self, test: Simple, then: Block, otherwise: Block) -> None:
        """What follows an arm that jumps needs no `else`."""
        rest: Block = []
        if ends_in_jump(then):
            rest, otherwise = otherwise, []
        elif ends_in_jump(otherwise):
            rest, then = then, []
        self._body.block += [If(test, then, otherwise), *rest]

    def _conditional_exit(
        self, label: int, condition: Value, targets: Sequence[int], context: _Context
    ) -> int | None:
        """A branch without a merge block, at least one side of which leaves the construct."""
        test = self._test(condition)
        for side in (1, 0):
            if self._is_exit(targets[side], context):
                arms: list[Block] = [[], []]
                arms[side] = self._arm(label, targets[side], context)
                self._body.block.append(If(test, *arms))
                return self._edge(label, targets[1 - side])
        inner = replace(self._inner(context), ends=context.ends, reached=context.reached)
        self._if(test, *(self._arm(label, target, inner) for target in targets))
        return None

    def _loop(self, header: int, context: _Context) -> int | None:
        merge, continue_target = (
            self._blocks[header].merge or self._blocks[header].terminator
        ).operands[:2]
        loop = _Loop(merge, continue_target)
        inner = replace(self._inner(context, continue_target), loop=loop, switch=None)
        with self._nested() as statements:
            self._run(self._block(header, inner), inner)
        with self._nested() as continuing:
            if continue_target != header and continue_target in self._targets:
                back = replace(inner, ends=frozenset([header]), loop=_Loop(merge, header))
                self._run(continue_target, back)
        self._body.block.append(Loop(statements, continuing, loop.has_continue))
        return merge if merge in self._targets else None

    def _switch(self, label: int, merge: int, context: _Context) -> None:
        body = self._body
        selector, default, *pairs = self._blocks[label].terminator.operands
        value = body.value(selector)
        test, size = self._test(value), 2 + value.numeric.bits // 64
        labels: dict[int, list[str]] = {}
        for start in range(0, len(pairs), size):
            *words, target = pairs[start : start + size]
            bits = sum(word << 32 * index for index, word in enumerate(words))
            labels.setdefault(target, []).append(f"case {literal(value.numeric, bits)}:")
        labels.setdefault(default, []).append("default:")
        switch = _Switch(merge)
        outside = replace(self._inner(context), switch=switch)
        own = [target for target in labels if not self._is_exit(target, outside)]
        for target in own:  # Before the switch, since a case may also be fallen into.
            self._edge(label, target)
        bodies: dict[int, Block] = {}
        falls_into: dict[int, int] = {}
        for target in labels:
            inner = replace(outside, ends=frozenset(own) - {target}, reached=set())
            with self._nested() as bodies[target]:
                self._run(target if target in own else self._edge(label, target), inner)
            falls_into |= dict.fromkeys(
                [target] if inner.reached else [], min(inner.reached, default=0)
            )
        if switch.leaving is not None:
            body.assign(switch.leaving, literal(BOOL, 0))
        order = _in_falling_order(list(labels), falls_into)
        body.block.append(Switch(test, [(labels[target], bodies[target]) for target in order]))
        if switch.leaving is not None:
            with self._nested() as leaving:
                self._break_loop(context)
            body.block.append(If(Simple(reference(switch.leaving)), leaving))


def _in_falling_order(cases: list[int], falls_into: dict[int, int]) -> list[int]:
    order: list[int] = []
    fallen_into = set(falls_into.values())
    for first in cases:
        case = None if first in fallen_into else first
        while case is not None and len(order) <= len(cases):
            order.append(case)
            case = falls_into.get(case)
    if sorted(order) != sorted(cases):
        raise damaged("the cases of a switch fall into each other")
    return order
