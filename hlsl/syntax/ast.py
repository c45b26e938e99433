"""The syntax tree.

Nodes hold no places, only `at`: the index of a token within their declaration or function body.
So one tree serves wherever the same text stands, and an edit reparses only what it changed.
"""

from __future__ import annotations

from hlsl.classes import dataclass


@dataclass(eq=False, slots=True)
class Node:
    at: int


@dataclass(eq=False, slots=True)
class Name(Node):
    """Names a value, a type or a namespace: `qualifier::text<arguments>`."""

    text: str  # Empty for the global namespace.
    arguments: list[Node] | None = None
    qualifier: Name | None = None

    def __str__(self) -> str:
        return self.text if self.qualifier is None else f"{self.qualifier}::{self.text}"


@dataclass(eq=False, slots=True)
class Literal(Node):
    text: str


@dataclass(eq=False, slots=True)
class Unary(Node):
    operator: str
    operand: Node
    postfix: bool = False


@dataclass(eq=False, slots=True)
class Binary(Node):
    """Also assignments and the comma."""

    operator: str
    left: Node
    right: Node


@dataclass(eq=False, slots=True)
class Conditional(Node):
    condition: Node
    then: Node
    otherwise: Node


@dataclass(eq=False, slots=True)
class Cast(Node):
    type: TypeId
    operand: Node


@dataclass(eq=False, slots=True)
class SizeOf(Node):
    operand: Node


@dataclass(eq=False, slots=True)
class Index(Node):
    base: Node
    index: Node


@dataclass(eq=False, slots=True)
class Call(Node):
    callee: Node
    arguments: list[Node]


@dataclass(eq=False, slots=True)
class Member(Node):
    base: Node
    name: Name


@dataclass(eq=False, slots=True)
class InitializerList(Node):
    items: list[Node]


@dataclass(eq=False, slots=True)
class DirectInitializer(Node):
    """The parentheses in `Pointer p(address);`."""

    value: Node


@dataclass(eq=False, slots=True)
class Struct(Node):
    name: Name | None
    bases: list[Node]
    members: list[Node] | None  # None where the struct is only mentioned.


@dataclass(eq=False, slots=True)
class Enum(Node):
    name: Name | None
    scoped: bool
    underlying: Specifier | None
    enumerators: list[Declarator]


@dataclass(eq=False, slots=True)
class Specifier(Node):
    modifiers: frozenset[str]
    type: Name | Struct | Enum


@dataclass(eq=False, slots=True)
class TypeId(Node):
    specifier: Specifier
    dimensions: list[Node | None]


@dataclass(eq=False, slots=True)
class Declarator(Node):
    name: Name
    dimensions: list[Node | None]
    annotations: list[Node]
    initializer: Node | None


@dataclass(eq=False, slots=True)
class Attribute(Node):
    name: str
    arguments: list[Node] | None


@dataclass(eq=False, slots=True)
class Variables(Node):
    """Also typedefs, parameters, and a struct or enum that is declared alone."""

    specifier: Specifier
    declarators: list[Declarator]
    attributes: tuple[Attribute, ...] = ()


@dataclass(eq=False, slots=True)
class Function(Node):
    result: TypeId
    name: Name
    parameters: list[Variables]
    annotations: list[Node]
    is_const: bool
    body: int | Block | None  # A number is the token that stands for a body not yet parsed.
    attributes: tuple[Attribute, ...] = ()


@dataclass(eq=False, slots=True)
class Buffer(Node):
    keyword: str
    name: str
    annotations: list[Node]
    members: list[Node]
    attributes: tuple[Attribute, ...] = ()


@dataclass(eq=False, slots=True)
class TemplateParameter(Node):
    name: str
    type: Specifier | None  # None for `typename`.
    default: Node | None


@dataclass(eq=False, slots=True)
class Template(Node):
    parameters: list[TemplateParameter]
    declaration: Node


@dataclass(eq=False, slots=True)
class Using(Node):
    name: Name
    is_namespace: bool


@dataclass(eq=False, slots=True)
class NamespaceAlias(Node):
    name: Name
    target: Name


@dataclass(eq=False, slots=True)
class StaticAssert(Node):
    arguments: list[Node]


@dataclass(eq=False, slots=True)
class PackMatrix(Node):
    row_major: bool


@dataclass(eq=False, slots=True)
class Empty(Node):
    pass


@dataclass(eq=False, slots=True)
class Block(Node):
    statements: list[Node]
    end: int


@dataclass(eq=False, slots=True)
class Evaluate(Node):
    expression: Node


@dataclass(eq=False, slots=True)
class If(Node):
    condition: Node
    then: Node
    otherwise: Node | None


@dataclass(eq=False, slots=True)
class Loop(Node):
    start: Node | None
    condition: Node | None
    step: Node | None
    body: Node
    tests_first: bool = True
    limit: Node | None = None  # The N of [unroll(N)].
    unroll: bool | None = None  # True with [unroll], and False with [loop].


@dataclass(eq=False, slots=True)
class Switch(Node):
    selector: Node
    body: Block


@dataclass(eq=False, slots=True)
class Label(Node):
    value: Node | None  # None for `default`.


@dataclass(eq=False, slots=True)
class Return(Node):
    value: Node | None


@dataclass(eq=False, slots=True)
class Jump(Node):
    keyword: str  # break, continue or discard.
