"""A shader as the instructions that are counted, in *runs* that the same lanes always execute.

They are the same whatever the GPU: the IR's operations, less dead code, moves, sign changes and
descriptor look-ups. A multiply that feeds one add counts with it, and an intrinsic that the IR
spells out, such as `sin`, is the few instructions that a GPU has for it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import field
from enum import StrEnum

from msgspec import Struct

from hlsl.classes import dataclass
from hlsl.ir import debug_info as marks
from hlsl.ir.dataflow import reach
from hlsl.ir.nodes import (
    Block,
    Exit,
    Function,
    If,
    Loop,
    Node,
    Region,
    Value,
    regions_of,
    walk,
)
from hlsl.ir.ops import Op
from hlsl.ir.uniformity import analyse
from hlsl.span import NO_SPAN, Span


class Kind(StrEnum):
    ALU = "alu"
    TRANSCENDENTAL = "transcendental"
    SCALAR = "scalar"  # Integer work that is the same in every lane.
    CONSTANT = "constant"
    TEXTURE = "texture"
    BUFFER = "buffer"
    GROUPSHARED = "groupshared"
    BRANCH = "branch"
    BARRIER = "barrier"


class Instruction(Struct, array_like=True):
    kind: Kind
    run: int = 0
    site: int | None = None  # Texture and buffer accesses are numbered.
    resource: str = ""  # As the source names it.
    in_loop: bool = False
    bytes_read: int = 0  # By each lane, from a buffer.
    bytes_written: int = 0


class Listing(Struct, eq=False):
    name: str
    file: str
    instructions: list[Instruction]
    runs: int  # Run 0 is the entry.
    sites: int


# Transcendental and plain instructions, for each component of the result.
_NATIVE = {
    **dict.fromkeys(("exp2", "log2", "sqrt", "rsqrt"), (1, 0)),
    **dict.fromkeys(("exp", "log", "log10", "ldexp", "sin", "cos", "sincos"), (1, 1)),
    **dict.fromkeys(("saturate", "clamp", "frac"), (0, 1)),
    "pow": (2, 1),
    "tan": (3, 3),
}
_MOVES = frozenset({Op.NEG, Op.ABS, Op.BITCAST, Op.GET, Op.SET, Op.DECLARE, Op.RESULT})
_MOVES |= {Op.LOAD_ROW, Op.STORE_ROW}  # Of a ray's state, or of a mesh's outputs.
_UNLISTED = _MOVES | {Op.CALL, Op.LANE, Op.LANE_COUNT, Op.WAVE, Op.ACTIVE, Op.MARK}
# How many leading operands only say which routine or memory is meant.
_PLUMBING = {Op.CALL: 4, Op.LOAD: 1, Op.STORE: 1, Op.LENGTH: 1, Op.FETCH_ADD: 1}
_SPACES = {marks.Space.BUFFER: Kind.BUFFER, marks.Space.GROUPSHARED: Kind.GROUPSHARED}


@dataclass(eq=False)
class _Run:
    values: list[Value] = field(default_factory=list)
    is_guard: bool = False  # It is all marks, in an `If` that decides nothing.
    instructions: list[Instruction] = field(default_factory=list)


def _inputs(value: Value) -> Sequence[Value]:
    return value.operands[_PLUMBING.get(value.op, 0) :]


def is_lane_loop(block: Block) -> bool:
    """The IR visits lanes one by one for an atomic, a wave sum or a varying handle."""
    return any(
        isinstance(node, Loop) and not any(map(_is_statement, walk(node.body)))
        for node in block.body.nodes
    )


def _is_statement(node: Node) -> bool:
    return type(node) is Value and type(node.detail) is marks.Statement


def decides(node: Node) -> bool:
    """Whether it is a branch, and not an `If` that only guards marks."""
    if not isinstance(node, If):
        return isinstance(node, Exit)
    return bool(node.otherwise) or not all(
        type(each) is Value and each.op is Op.MARK for each in node.then.nodes
    )


def _escapes(node: Node) -> bool:
    """Whether some lanes that enter it may not come out at its end."""
    inside = [node, *(each for region in regions_of(node) for each in walk(region))]
    blocks = {each for each in inside if isinstance(each, Block)}
    return any(isinstance(each, Exit) and each.block not in blocks for each in inside)


class Analysis:
    """`runs` gives each instruction's run, `anchors` an instruction in each run but the first, and
    `sites` the number of each access: a texture's CALL, or a buffer's mark."""

    def __init__(self, marked: Function) -> None:
        nodes = list(walk(marked.body))
        self._code = code = [node for node in nodes if type(node) is Value]
        self._varying = analyse(marked).varying
        conditions = [n.condition for n in nodes if isinstance(n, If | Exit) and decides(n)]
        roots = [*marked.results, *conditions]
        self._live = reach(code, [*roots, *(v for v in code if v.op.has_effect)], _inputs)
        self._uses = Counter([*roots, *(x for v in code if v in self._live for x in _inputs(v))])
        self._native: dict[Value, list[Value]] = {}  # For a mark, the results that it stands for.
        self._absorbed: set[Value] = set()
        self._absorb_tree_walks()
        self._fold_intrinsics()
        self._fuse_multiplies()
        self._divisors: set[Value] = set()
        self._calls = dict(self._texture_calls())
        self._access: Span | None = None
        self._loops = 0  # Around what is being listed.
        self._instructions: list[Instruction] = []
        self.sites: dict[Value, int] = {}
        self._runs = [_Run()]
        self._region(marked.body, self._runs[0])
        self.anchors = self._number_runs()
        listed = [each for each in self._instructions if each.run >= 0]
        statements = [v.detail for v in code if type(v.detail) is marks.Statement]
        self.definition = next((each.frame.definition for each in statements), NO_SPAN)
        own = (each.span for each in reversed(statements) if not each.closing)
        self.ending = next(own, self.definition)
        self.listing = Listing(
            marked.name, self.definition.file, listed, len(self.anchors) + 1, len(self.sites)
        )

    def _number_runs(self) -> dict[Value, int]:
        anchors: dict[Value, int] = {}
        self.runs = dict.fromkeys(self._runs[0].values, 0)
        for run in self._runs[1:]:
            if run.values and (run.instructions or not run.is_guard):
                anchors[run.values[0]] = len(anchors) + 1
                self.runs |= dict.fromkeys(run.values, len(anchors))
            for instruction in run.instructions:
                instruction.run = len(anchors) if run.values else -1
        return anchors

    def _absorb_tree_walks(self) -> None:
        """A GPU's heap is flat."""
        for mark in self._code:
            if type(mark.detail) is marks.ArrayElement:
                flat, walked = (reach((), [x], lambda v: v.operands) for x in mark.operands[1:])
                self._absorbed.update(each for each in walked - flat if isinstance(each, Value))

    def _fold_intrinsics(self) -> None:
        since: set[Value] = set()
        for value in self._code:
            if value.op is not Op.MARK:
                since.add(value)
                continue
            if type(value.detail) is marks.Operation and value.detail.name in _NATIVE:
                self._fold(value, since.difference(value.operands[: value.detail.inputs]))
            since = set()

    def _fold(self, mark: Value, fresh: set[Value]) -> None:
        operation = mark.detail_as(marks.Operation)
        given = dict.fromkeys(mark.operands[operation.inputs :])
        results = [each for each in given if each in fresh and each in self._live]
        inner = fresh & reach((), results, lambda v: v.operands if v in fresh else ())
        if len(inner) > len(results) * sum(_NATIVE[operation.name]):
            self._absorbed |= inner
            self._native[mark] = results

    def _fuse_multiplies(self) -> None:
        for value in self._code:
            if value.op in (Op.ADD, Op.SUB) and value.type.is_float and self._is_issued(value):
                for x in value.operands:
                    alone = self._uses[x] == 1 and x.region is value.region
                    if x.op is Op.MUL and alone and self._is_issued(x):
                        self._absorbed.add(x)
                        break

    def _is_issued(self, value: Value) -> bool:
        return value in self._live and value not in self._absorbed

    def _texture_calls(self) -> Iterator[tuple[Value, Value]]:
        """Each access's mark, and its CALL."""
        calls: list[Value] = []
        for value in self._code:
            if value.op is Op.CALL:
                calls.append(value)
            elif type(value.detail) is marks.TextureAccess:
                yield value, calls[-1]

    def _region(self, region: Region, run: _Run) -> None:
        for node in region.nodes:
            if type(node) is Value:
                run.values.append(node)
                self._value(node, run)
                continue
            if isinstance(node, Block) and is_lane_loop(node):
                self._lane_loop(node, run)
                continue
            if isinstance(node, If | Exit) and decides(node) and node.condition.constant is None:
                self._add(run, Kind.BRANCH)
            self._loops += isinstance(node, Loop)
            for inner in regions_of(node):
                is_guard = isinstance(node, If) and not decides(node)
                self._region(inner, self._new_run(is_guard))
            self._loops -= isinstance(node, Loop)
            if _escapes(node):
                run = self._new_run()

    def _lane_loop(self, node: Block, run: _Run) -> None:
        """Each lane passes through it once, and a GPU needs just one instruction for it."""
        values = [each for each in walk(node.body) if type(each) is Value]
        for mark in (each for each in values if each.op is Op.MARK):
            self._value(mark, run)
        if not any(each.op in (Op.CALL, Op.LOAD, Op.STORE) for each in values):
            self._add(run, Kind.ALU)

    def _new_run(self, is_guard: bool = False) -> _Run:
        self._runs.append(_Run(is_guard=is_guard))
        return self._runs[-1]

    def _add(self, run: _Run, kind: Kind) -> Instruction:
        instruction = Instruction(kind, in_loop=self._loops > 0)
        run.instructions.append(instruction)
        self._instructions.append(instruction)
        return instruction

    def _value(self, value: Value, run: _Run) -> None:
        if value in self._native:
            self._intrinsic(value, run)
        elif value in self._calls:
            instruction = self._add(run, Kind.TEXTURE)
            instruction.site = self.sites[self._calls[value]] = len(self.sites)
            instruction.resource = value.detail_as(marks.TextureAccess).name
        elif type(value.detail) is marks.MemoryAccess and value.detail.space in _SPACES:
            self._memory(value, run)
        elif self._is_issued(value) and (kind := self._kind(value)):
            self._add(run, kind)

    def _kind(self, value: Value) -> Kind | None:
        op = value.op
        if op in _UNLISTED:
            return None
        if op is Op.BARRIER:
            return Kind.BARRIER
        if op is Op.LOAD or op is Op.STORE:
            return Kind.CONSTANT if op is Op.LOAD and value.span != self._access else None
        divides = op in (Op.DIV, Op.REM) and value.operands[1].op is not Op.CONSTANT
        if divides and value.operands[1] not in self._divisors:  # One reciprocal serves them all.
            self._divisors.add(value.operands[1])
            return Kind.TRANSCENDENTAL
        if op is Op.SQRT:
            return Kind.TRANSCENDENTAL
        floats = any(each.type.is_float for each in (value, *value.operands))
        return Kind.ALU if floats or value in self._varying else Kind.SCALAR

    def _intrinsic(self, mark: Value, run: _Run) -> None:
        slow, plain = _NATIVE[mark.detail_as(marks.Operation).name]
        for kind in ([Kind.ALU] * plain + [Kind.TRANSCENDENTAL] * slow) * len(self._native[mark]):
            self._add(run, kind)

    def _memory(self, mark: Value, run: _Run) -> None:
        detail, self._access = mark.detail_as(marks.MemoryAccess), mark.span
        instruction = self._add(run, _SPACES[detail.space])
        if instruction.kind is Kind.BUFFER:
            size = sum(size for _, size in detail.parts)
            instruction.site = self.sites[mark] = len(self.sites)
            instruction.resource = detail.name
            instruction.bytes_written = size * (detail.use is not marks.Use.READ)
            instruction.bytes_read = size * (detail.use is not marks.Use.WRITE)
