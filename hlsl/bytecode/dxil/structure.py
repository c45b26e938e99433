"""Turns a control-flow graph into `if`, `while`, `break` and `continue`.

A block with one way in is written inside the branch that leads to it. Any other follows the code
of its immediate dominator, and one that leaves a loop follows the whole loop. So lanes that part
meet again as early as they can, which derivatives, wave operations and barriers rely on.

Where control may be heading for any of several blocks, the variable `next` says which.
"""

from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import NamedTuple

from hlsl.bytecode.errors import BytecodeError
from hlsl.classes import dataclass

MAX_BLOCKS = 10_000
_LONG_ARM = 50  # Lines. Longer arms of a branch count as equal.


class Edge(NamedTuple):
    target: int
    condition: str = ""  # Empty for the last edge of a block, which is taken if no other is.
    copies: Sequence[str] = ()  # Statements that run on the way.
    opposite: str = ""  # The condition negated, if the block has just one other edge.


class Graph:
    """The blocks that can be reached from block 0, their dominators and their loops."""

    def __init__(self, successors: Sequence[Sequence[int]]) -> None:
        if len(successors) > MAX_BLOCKS:
            raise BytecodeError(f"the shader has more than {MAX_BLOCKS:,} basic blocks")
        self.order = _reverse_postorder(successors)
        self._rank = {block: rank for rank, block in enumerate(self.order)}
        self.forward: dict[int, list[int]] = {block: [] for block in self.order}  # Predecessors.
        latches: dict[int, list[int]] = {}
        for block in self.order:
            for target in dict.fromkeys(successors[block]):
                edges = self.forward if self._rank[target] > self._rank[block] else latches
                edges.setdefault(target, []).append(block)
        self.dominator: dict[int, int] = {}
        for block in self.order[1:]:
            self.dominator[block] = self._common_dominator(self.forward[block])
        self.loops: dict[int, list[int]] = {block: [] for block in self.order}  # Outermost first.
        for header in sorted(latches, key=self._rank.__getitem__):
            for block in self._loop_body(header, latches):
                self.loops[block].append(header)

    def _common_dominator(self, blocks: list[int]) -> int:
        common = blocks[0]
        for block in blocks[1:]:
            while block != common:
                block, common = sorted((block, common), key=self._rank.__getitem__)
                common = self.dominator[common]
        return common

    def _loop_body(self, header: int, latches: dict[int, list[int]]) -> set[int]:
        body, waiting = {header}, list(latches[header])
        while waiting:
            block = waiting.pop()
            if self._rank[block] < self._rank[header]:
                raise BytecodeError("the shader has a loop with more than one way in")
            if block not in body:
                body.add(block)
                waiting += self.forward[block] + latches.get(block, [])
        return body


def _reverse_postorder(successors: Sequence[Sequence[int]]) -> list[int]:
    finished, seen = [], {0}
    stack = [(0, reversed(successors[0]))]
    while stack:
        block, targets = stack[-1]
        target = next((target for target in targets if target not in seen), None)
        if target is None:
            finished.append(block)
            stack.pop()
        else:
            seen.add(target)
            stack.append((target, reversed(successors[target])))
    return finished[::-1]


class _Heading(NamedTuple):
    """Stands for `next = target`, which is written only if something tests for the target."""

    target: int


@dataclass
class _Code:
    lines: list[str | _Heading] = field(default_factory=list)
    # Where control is heading if it runs off the end, and if it breaks.
    pending: set[int] = field(default_factory=set)
    exits: set[int] = field(default_factory=set)

    @property
    def is_one_if(self) -> bool:
        """Whether it is a single `if` statement, with any `else` that belongs to it."""
        if not (self.lines and str(self.lines[0]).startswith("if (") and self.lines[-1] == "}"):
            return False
        depth = 0
        for line in self.lines[1:]:
            if depth == 0 and line != "{" and not str(line).startswith("else"):
                return False
            depth += (line == "{") - (line == "}")
        return True

    def extend(self, other: "_Code", heading: str = "") -> None:
        self.lines += [heading, "{", *other.lines, "}"] if heading else other.lines
        self.pending |= other.pending
        self.exits |= other.exits


def structure(
    graph: Graph, statements: dict[int, list[str]], edges: dict[int, list[Edge]]
) -> list[str]:
    return _Structurer(graph, statements, edges).lines()


class _Structurer:
    def __init__(
        self, graph: Graph, statements: dict[int, list[str]], edges: dict[int, list[Edge]]
    ) -> None:
        self._graph, self._statements, self._edges = graph, statements, edges
        self._followers: dict[int, list[int]] = {}
        self._after_loop: dict[int, list[int]] = {}
        self._inline: set[int] = set()
        self._code: dict[int, _Code] = {}
        self._tested: set[int] = set()
        for block in graph.order[1:]:
            self._place(block)

    def lines(self) -> list[str]:
        for block in reversed(self._graph.order):  # So that what a block contains is ready.
            self._code[block] = self._region(block)
        lines = [
            line if isinstance(line, str) else f"next = {line.target};"
            for line in self._code[0].lines
            if isinstance(line, str) or line.target in self._tested
        ]
        return ["int next = 0;"] * bool(self._tested) + list(_tidied(lines))

    def _place(self, block: int) -> None:
        graph = self._graph
        dominator = graph.dominator[block]
        left = [header for header in graph.loops[dominator] if header not in graph.loops[block]]
        if left:
            self._after_loop.setdefault(left[0], []).append(block)
        elif len(graph.forward[block]) == 1:
            self._inline.add(block)
        else:
            self._followers.setdefault(dominator, []).append(block)

    def _region(self, block: int) -> _Code:
        code = _Code([*self._statements[block]])
        code.extend(self._branches(block))
        self._follow(code, self._followers.get(block, []))
        loops = self._graph.loops[block]
        if loops[-1:] != [block]:
            return code
        body = code.lines[:-1] if code.lines[-1:] == ["continue;"] else code.lines
        loop = _Code(["while (true)", "{", *body, "}"], pending=code.exits)
        for target in sorted(loop.pending):
            if escape := self._escape(target, loops[:-1]):
                self._when_heading_for(target, loop, escape)
        self._follow(loop, self._after_loop.get(block, []))
        return loop

    def _follow(self, code: _Code, followers: list[int]) -> None:
        for block in followers:
            self._when_heading_for(block, code, self._code.pop(block))

    def _when_heading_for(self, target: int, code: _Code, then: _Code) -> None:
        is_certain = code.pending == {target}
        if not is_certain:
            self._tested |= code.pending
        code.pending = code.pending - {target}
        code.extend(then, "" if is_certain else f"if (next == {target})")

    def _escape(self, target: int, loops: list[int]) -> _Code | None:
        """How to reach a target that is not further on in the innermost of these loops."""
        if loops and target == loops[-1]:
            return _Code(["continue;"])
        if loops and (loops[-1] not in self._graph.loops[target]):
            return _Code(["break;"], exits={target})
        return None

    def _along(self, block: int, edge: Edge) -> _Code:
        code = _Code([*edge.copies])
        loops = self._graph.loops[block]
        if edge.target in self._inline and edge.target not in loops:
            code.extend(self._code.pop(edge.target))
            return code
        if [edge.target] != loops[-1:]:
            code.lines.append(_Heading(edge.target))
        code.extend(self._escape(edge.target, loops) or _Code(pending={edge.target}))
        return code

    def _branches(self, block: int) -> _Code:
        edges = self._edges[block]
        arms = [self._along(block, edge) for edge in edges]
        conditions = [edge.condition for edge in edges]
        if len(arms) == 2 and edges[0].opposite and _goes_first(arms[1], arms[0]):
            arms, conditions = arms[::-1], [edges[0].opposite, ""]
        code = _Code()
        for arm, condition in zip(arms, conditions, strict=True):
            words = ["else"] * bool(code.pending) + [f"if ({condition})"] * bool(condition)
            if words == ["else"] and arm.is_one_if:
                arm.lines[0], words = f"else {arm.lines[0]}", []
            code.extend(arm, " ".join(words))
        return code


def _goes_first(arm: _Code, other: _Code) -> bool:
    """An arm that ends in a jump needs no `else`, and nor does one that does little or nothing."""
    if not arm.pending:
        return bool(other.pending) or _size(arm) < _size(other)
    return bool(other.pending) and _size(other) == 0


def _size(code: _Code) -> int:
    """A `continue` counts for more, since it can be left out at the end of a loop."""
    statements = sum(isinstance(line, str) for line in code.lines[:_LONG_ARM])
    return statements + _LONG_ARM * (code.lines[-1:] == ["continue;"])


def _tidied(lines: list[str]) -> Iterator[str]:
    """Drops an empty `else`, and puts a lone jump on the line of its `if`."""
    position = 0
    while position < len(lines):
        line, *ahead = lines[position : position + 4]
        if line == "else" and ahead[:2] == ["{", "}"]:
            position += 3
        elif line.startswith("if (") and ahead in (["{", "break;", "}"], ["{", "continue;", "}"]):
            yield f"{line} {ahead[1]}"
            position += 4
        else:
            yield line
            position += 1
