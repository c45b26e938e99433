"""The machine code's flow graph, and which of its blocks run equally often."""

import re
from collections.abc import Sequence
from dataclasses import field

from engine.profile.isa.program import NEVER, Frequency, Instruction
from hlsl.classes import dataclass

_RUN = re.compile(r"run(\d+)x(.*)")  # LLVM adds an ending to name a block that it makes.


@dataclass(eq=False)
class Block:
    name: str = ""  # Of the LLVM block that it comes from.
    offset: int = 0
    instructions: list[Instruction] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)


_Graph = dict[Block, list[Block]]


def assign_frequencies(blocks: Sequence[Block]) -> list[Frequency]:
    """A block runs as often as the nearest one that dominates it in its loop, if every way on from
    there leads through it. Such blocks share a frequency, whatever was moved between them."""
    forward = {block: list(filter(_is_usual, block.successors)) for block in blocks}
    end = Block()
    backward = _reversed({block: after or [end] for block, after in forward.items()})
    dominators, postdominators = _dominators(forward, blocks[0]), _dominators(backward, end)
    loops = _loops(backward, dominators)
    frequencies, numbers = [Frequency(0, [])], {blocks[0]: 0}
    made: list[list[int]] = [[]]  # For each, the names that only blocks of LLVM's making have.
    for block in list(dominators)[1:]:
        above = dominators[block]
        while not loops[above] <= loops[block]:
            above = dominators[above]
        repeats = loops[above] != loops[block]
        if not repeats and _dominates(block, above, postdominators):
            numbers[block] = numbers[above]
        else:
            numbers[block] = len(frequencies)
            frequencies.append(Frequency(numbers[above], [], repeats))
            made.append([])
        if named := _RUN.match(block.name):
            number = numbers[block]
            (made[number] if named[2] else frequencies[number].blocks).append(int(named[1]))
    for frequency, others in zip(frequencies, made, strict=True):
        frequency.blocks = frequency.blocks or others
    for block in blocks:
        for instruction in block.instructions:
            instruction.frequency = numbers.get(block, NEVER)
    return frequencies


def in_order(blocks: Sequence[Block]) -> list[Block]:
    """Each comes after those that lead to it, loops aside, which their layout does not promise."""
    return _reverse_postorder({block: block.successors for block in blocks}, blocks[0])


def _is_usual(block: Block) -> bool:
    """A wave whose pixels have all been discarded ends early. The replay counts on."""
    texts = [each.text for each in block.instructions]
    return not (texts[-1:] == ["s_endpgm"] and re.match(r"s_mov_b\d+ exec(_lo)?, 0$", texts[0]))


def _reversed(graph: _Graph) -> _Graph:
    backward: _Graph = {block: [] for block in graph}
    for block, successors in graph.items():
        for each in successors:
            backward.setdefault(each, []).append(block)
    return backward


def _reverse_postorder(graph: _Graph, start: Block) -> list[Block]:
    order, seen, stack = [], {start}, [(start, iter(graph.get(start, ())))]
    while stack:
        if following := next((each for each in stack[-1][1] if each not in seen), None):
            seen.add(following)
            stack.append((following, iter(graph[following])))
        else:
            order.append(stack.pop()[0])
    return order[::-1]


def _dominators(graph: _Graph, start: Block) -> dict[Block, Block]:
    """Each block's nearest, in reverse postorder (Cooper, Harvey and Kennedy)."""
    order, before = _reverse_postorder(graph, start), _reversed(graph)
    ranks = {block: rank for rank, block in enumerate(order)}
    nearest, changed = {start: start}, True
    while changed:
        changed = False
        for block in order[1:]:
            common, *others = (each for each in before[block] if each in nearest)
            for other in others:
                while other is not common:
                    if ranks[other] > ranks[common]:
                        other = nearest[other]
                    else:
                        common = nearest[common]
            changed |= nearest.get(block) is not common
            nearest[block] = common
    return nearest


def _dominates(first: Block, second: Block, nearest: dict[Block, Block]) -> bool:
    while second is not first and nearest.get(second, second) is not second:
        second = nearest[second]
    return second is first


def _loops(backward: _Graph, dominators: dict[Block, Block]) -> dict[Block, set[Block]]:
    """The headers of the loops that each block is in."""
    loops: dict[Block, set[Block]] = {block: set() for block in dominators}
    ranks = {block: rank for rank, block in enumerate(dominators)}
    for header in dominators:
        later = (each for each in backward[header] if ranks.get(each, -1) >= ranks[header])
        pending = [each for each in later if _dominates(header, each, dominators)]
        if pending:
            loops[header].add(header)
        while pending:
            block = pending.pop()
            if block in loops and header not in loops[block]:
                loops[block].add(header)
                pending += backward[block]
    return loops
