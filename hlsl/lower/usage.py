"""What a program does with its variables, found before lowering so that each gets the cheapest
storage that will do."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from hlsl.check import tree
from hlsl.check.types import Array

_FEW_ELEMENTS = 4  # Choosing among so few, of few leaves, is cheaper than addressing them.
_FEW_LEAVES = 16

_UNCHANGING = (tree.Storage.STATIC, tree.Storage.RESOURCE)  # Unless they are assigned to.
# No callee can reach these but through its parameters.
OWN = (tree.Storage.LOCAL, tree.Storage.IN, tree.Storage.OUT, tree.Storage.INOUT)
_STORES = (tree.Assign, tree.Update, tree.Output)
# How the names of the intrinsics and methods that write to memory begin.
WRITING_BUILTINS = ("Interlocked", "Store", "Append", "Consume", "Increment", "Decrement")

Node = tree.Expression | tree.Statement

CHILDREN: dict[type, Callable[[Any], Iterable[Node | None]]] = {
    **dict.fromkeys((tree.Constant, tree.Name, tree.Held), lambda _: ()),
    **dict.fromkeys((tree.Break, tree.Continue, tree.Discard), lambda _: ()),
    **dict.fromkeys((tree.Select, tree.BitField, tree.Swizzle), lambda n: (n.base,)),
    **dict.fromkeys((tree.Convert, tree.Unary), lambda n: (n.operand,)),
    **dict.fromkeys((tree.Assign, tree.Update), lambda n: (n.target, n.value)),
    **dict.fromkeys((tree.Call, tree.Intrinsic), lambda n: n.arguments),
    **dict.fromkeys((tree.Conditional, tree.If), lambda n: (n.condition, n.then, n.otherwise)),
    tree.Index: lambda n: (n.base, n.index),
    tree.Contents: lambda n: (n.resource,),
    tree.Element: lambda n: (n.resource, n.index, n.level),
    tree.HeapResource: lambda n: (n.index,),
    tree.Construct: lambda n: n.parts,
    tree.Binary: lambda n: (n.left, n.right),
    tree.Comma: lambda n: (n.first, n.second),
    tree.Output: lambda n: (n.target, n.copy_in, n.copy_out),
    tree.Method: lambda n: (n.resource, *n.arguments.values()),
    tree.Block: lambda n: n.statements,
    tree.Declare: lambda n: (n.initializer,),
    tree.Evaluate: lambda n: (n.expression,),
    tree.Loop: lambda n: (n.condition, n.body, n.step),
    tree.Switch: lambda n: (n.selector, *(s for case in n.cases for s in case.statements)),
    tree.Return: lambda n: (n.value,),
}


def root_of(expression: tree.Expression) -> tree.Variable | None:
    """The variable that a place is part of, unless the place is in a resource."""
    while isinstance(expression, tree.Select | tree.BitField | tree.Index | tree.Swizzle):
        expression = expression.base
    if isinstance(expression, tree.Output):
        return root_of(expression.target)
    return expression.variable if isinstance(expression, tree.Name) else None


def spelling(expression: tree.Expression) -> str:
    """A short name for a place, for findings."""
    match expression:
        case tree.Name():
            return expression.variable.name
        case tree.Select() | tree.BitField():
            return f"{spelling(expression.base)}.{expression.member.name}".removeprefix("$Globals.")
        case tree.Index() | tree.Swizzle():
            return spelling(expression.base)
        case tree.Contents() | tree.Element():
            return spelling(expression.resource)
        case tree.HeapResource():
            return expression.heap.name
    return str(expression.type)


def continues(statement: Node | None) -> bool:
    """Whether the body of a loop holds a `continue` of its own."""
    if isinstance(statement, tree.Block | tree.If | tree.Switch):
        return any(map(continues, CHILDREN[type(statement)](statement)))
    return isinstance(statement, tree.Continue)


class Usage:
    """The facts about these roots and about every function that they call."""

    def __init__(self, roots: Iterable[Node | None]) -> None:
        self.named: set[tree.Variable] = set()
        self.assigned: set[tree.Variable | None] = set()  # None stands for any resource.
        self.indexed: set[tree.Variable | None] = set()  # Worth an address of its own.
        self.declared: set[tree.Variable] = set()  # By a statement, as a static local is.
        self.builtins: set[str] = set()  # The names of intrinsics and methods, and "discard".
        self.returns: Counter[tree.Function | None] = Counter()
        self._impure: set[tree.Function | None] = set()  # They write more than their own variables.
        self._changing: dict[tree.Expression, bool] = {}
        self._visit(roots, None)

    def arguments_change_things(self, call: tree.Call | tree.Intrinsic | tree.Method) -> bool:
        """Whether evaluating the arguments writes anything, so that their order can matter."""
        if call not in self._changing:
            given = CHILDREN[type(call)](call)
            pending = [each.target if type(each) is tree.Output else each for each in given]
            changes = False
            while pending and not changes:
                if (node := pending.pop()) is not None:
                    changes = type(node) in _STORES or self._writes_outside(node)
                    pending += CHILDREN[type(node)](node)
            self._changing[call] = changes
        return self._changing[call]

    def _writes_outside(self, node: Node) -> bool:
        """Whether the node itself writes anything but variables of the function that it is in."""
        if isinstance(node, _STORES):
            root = root_of(node.target)
            return root is None or root.storage not in OWN
        if isinstance(node, tree.Intrinsic | tree.Method):
            return node.name.startswith(WRITING_BUILTINS)
        return isinstance(node, tree.Call) and node.function in self._impure

    def include(self, function: tree.Function) -> None:
        if function not in self.returns:
            self.returns[function] = 0
            self._visit([function.body], function)

    def waits_for_its_turn(self, static: tree.Variable) -> bool:
        """Whether it matters that a static local is initialised where it stands."""
        if static not in self.declared or static.initializer is None:
            return False
        needs = Usage([static.initializer])
        return bool(needs.assigned) or any(
            variable in self.assigned
            or (variable.value is None and variable.storage not in _UNCHANGING)
            for variable in needs.named
        )

    def _visit(self, roots: Iterable[Node | None], function: tree.Function | None) -> None:
        pending = list(roots)
        while pending:
            if (node := pending.pop()) is None:
                continue
            kind = type(node)
            pending += CHILDREN[kind](node)
            if kind is tree.Return:
                self.returns[function] += 1
            elif note := _NOTES.get(kind):
                note(self, node)
                if kind is not tree.Name and self._writes_outside(node):
                    self._impure.add(function)

    def _name(self, node: tree.Name) -> None:
        self.named.add(node.variable)

    def _declare(self, node: tree.Declare) -> None:
        self.declared.add(node.variable)

    def _store(self, node: tree.Assign | tree.Update | tree.Output) -> None:
        self.assigned.add(root_of(node.target))

    def _index(self, node: tree.Index) -> None:
        array = node.base.type
        if not isinstance(array, Array) or isinstance(node.index, tree.Constant):
            return
        if (array.count or 0) > _FEW_ELEMENTS or array.size > _FEW_LEAVES:
            self.indexed.add(root_of(node.base))

    def _call(self, node: tree.Call) -> None:
        self.include(node.function)
        for parameter, argument in zip(node.function.parameters, node.arguments, strict=True):
            if parameter.storage is tree.Storage.THIS and parameter in self.assigned:
                self.assigned.add(root_of(argument))
            if parameter in self.indexed:
                self.indexed.add(root_of(argument))

    def _builtin(self, node: tree.Intrinsic | tree.Method) -> None:
        self.builtins.add(node.name)

    def _discard(self, _: tree.Discard) -> None:
        self.builtins.add("discard")


_NOTES: dict[type, Callable[[Usage, Any], None]] = {
    **dict.fromkeys(_STORES, Usage._store),
    **dict.fromkeys((tree.Intrinsic, tree.Method), Usage._builtin),
    tree.Name: Usage._name,
    tree.Declare: Usage._declare,
    tree.Index: Usage._index,
    tree.Call: Usage._call,
    tree.Discard: Usage._discard,
}
