"""A copy of a shader that shows a tracer every value that it computes.

One mark, a `Site`, stands before each instruction whose order matters (a write, a call, a branch)
and carries all the values that have been computed since the last. It names the original's nodes, so
the original's debug information applies to what is recorded.
"""

from collections import defaultdict

from engine.debug.origins.branches import Branches, depth_of
from hlsl.classes import dataclass
from hlsl.ir import debug_info as marks
from hlsl.ir.details import Mark
from hlsl.ir.nodes import Block, Exit, Function, If, Node, Region, Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.rewrite import Rewriter
from hlsl.ir.types import VOID
from hlsl.rays import Service


@dataclass(eq=False, slots=True)
class Site(Mark):
    """Operands: the new values. Before a STORE, its buffer and offset follow, and in an atomic
    operation the lane whose turn it is."""

    node: Node | None  # What comes next.
    statement: marks.Statement | None  # None outside the entry point's body.
    count: int  # Of the new values.
    meeting_depth: int | None = None  # Where the ways of branches meet.

    @property
    def instruction(self) -> Value:
        assert isinstance(self.node, Value)
        return self.node


class Sites(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.branches = Branches(function)
        self.carrier: dict[Value, tuple[Site, int]] = {}  # Each value's site and operand.
        self.before: dict[Node, Site] = {}
        self.declarations: dict[marks.SourceVariable, Site] = {}
        self.assigned_to: dict[Value, set[Variable]] = defaultdict(set)
        self.accesses: dict[Value, marks.TextureAccess] = {}  # By CALL.
        # The Leave marks of the calls that each statement makes.
        self.leaves: dict[marks.Statement | None, list[Value]] = defaultdict(list)
        self.results: dict[Value, list[Value]] = defaultdict(list)  # By CALL.
        self.calls_with: dict[Value, Value] = {}  # By the buffer that is its payload.
        self._new: list[Value] = []
        self._statement: marks.Statement | None = None
        self._callers: list[marks.Statement | None] = []
        self._call: Value | None = None
        self._is_atomic = False
        self._turn: list[Value] = []
        results = self.inline(self.b.parameters)
        self.marked = self.finish(results)

    def _region(self, region: Region) -> None:
        outer = self._statement
        for node in region.nodes:
            if isinstance(node, Value):
                self._instruction(node)
            elif not _only_guards_marks(node):
                self._site(node if isinstance(node, If | Exit) else None)
                super()._region(Region(region.depth, [node]))
                if isinstance(node, If | Block):
                    self._site(None).meeting_depth = depth_of(node)
        if self._new:
            self._site(None)
        self._statement = outer

    def _instruction(self, old: Value) -> None:
        if old.op is Op.MARK:
            self._mark(old)
            return
        if old.op is Op.STORE:
            self._site(old, *old.operands[:2], *self._turn)
        elif old.op is Op.SET or old.op is Op.DECLARE:
            self._site(old)
            for value in old.operands[:1]:
                self.assigned_to[value].add(old.variable)
        elif old.op.has_effect:
            self._site(old)
            self._call = old if old.op is Op.CALL else None
            if old.op is Op.CALL and old.operands[0].constant in (
                Service.TRACE_RAY,
                Service.CALL_SHADER,
            ):
                self.calls_with[old.operands[2]] = old
        elif old.op is Op.RESULT:
            self.results[old.operands[0]].append(old)
        elif old.op is Op.FIRST_LANE and self._is_atomic:
            self._turn = [old]
        self.b.span = old.span
        self._values[old] = self.copy(old)
        if old.type is not VOID:
            self._new.append(old)

    def _mark(self, old: Value) -> None:
        match mark := old.detail:
            case marks.Statement():
                self._statement, self._is_atomic, self._turn = mark, False, []
                self._site(old)
            case marks.Enter():
                self._callers.append(self._statement)
            case marks.Leave():
                self._statement = self._callers.pop()
                self.leaves[self._statement].append(old)
                self._site(old)
            case marks.ShaderCall():
                self._site(old)
            case marks.Declared():
                self.declarations[mark.variable] = self._site(old)
            case marks.MemoryAccess() | marks.TextureAccess():
                self._is_atomic, self._turn = mark.use is marks.Use.ATOMIC, []
                if isinstance(mark, marks.TextureAccess) and self._call is not None:
                    self.accesses[self._call] = mark

    def _site(self, node: Node | None, *more: Value) -> Site:
        site = Site(node, self._statement, len(self._new))
        self.carrier.update((value, (site, at)) for at, value in enumerate(self._new))
        self.b.mark(site, *map(self.new, (*self._new, *more)))
        self._new = []
        if node is not None:
            self.before[node] = site
        return site


def _only_guards_marks(node: Node) -> bool:
    """Such a branch is not in the source: see `Context.mark`."""
    if not isinstance(node, If) or node.otherwise or len(node.then.nodes) != 1:
        return False
    [inner] = node.then.nodes
    return (
        isinstance(inner, Value)
        and inner.op is Op.MARK
        and type(inner.detail) is not marks.Statement
    )
