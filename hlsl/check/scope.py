"""Scopes, and the things that a name can stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import field
from typing import TYPE_CHECKING

from hlsl.check.tree import Constant, Function, Variable
from hlsl.check.types import Member, Struct, Type
from hlsl.classes import dataclass
from hlsl.diagnostics import Diagnostic
from hlsl.span import Span
from hlsl.syntax import ast

if TYPE_CHECKING:
    from hlsl.check.unit import Context

TemplateArgument = Type | int
Uses = dict["Variable | Routine", Span]  # What some code refers to, and where it first does.


@dataclass(frozen=True, slots=True)
class TypeName:
    type: Type
    row_major: bool | None = None  # A typedef may fix the order of a matrix.
    const: bool = False


@dataclass(eq=False, slots=True)
class Uniform:
    """A member of a constant buffer. Resources within it are variables of their own, by path."""

    buffer: Variable
    member: Member
    resources: dict[str, Variable] = field(default_factory=dict)
    default: Variable | None = None  # A static that holds its initial value, which a GPU ignores.


@dataclass(eq=False, slots=True)
class Routine:
    """A declared function. Its body is checked when something first needs it."""

    function: Function
    node: ast.Function  # The definition, once there is one.
    context: Context
    order: int
    owner: Struct | None = None  # Set for a method that has a `this`.
    defaults: dict[int, tuple[ast.Node, Context]] = field(default_factory=dict)
    attributes: list[tuple[ast.Attribute, Context]] = field(default_factory=list)
    is_checked: bool = False
    uses: Uses = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    obstacle: Diagnostic | None = None  # An error only if the entry point reaches this function.

    @property
    def parameters(self) -> list[Variable]:
        """Those that a call lists, so without `this`."""
        return self.function.parameters[self.owner is not None :]


@dataclass(eq=False, slots=True)
class FunctionTemplate:
    parameters: list[ast.TemplateParameter]
    node: ast.Function
    context: Context
    order: int
    instances: dict[tuple[TemplateArgument, ...], Routine] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Overloads:
    candidates: list[Routine | FunctionTemplate]
    scope: Scope
    is_ahead: bool = False  # Prototypes in a function, which may name later definitions.


@dataclass(eq=False, slots=True)
class TypeTemplate:
    """A struct template with its specialisations and outside methods, or an alias template."""

    name: str
    node: ast.Template
    context: Context
    specializations: list[tuple[ast.Template, Context]] = field(default_factory=list)
    methods: list[tuple[ast.Template, Context]] = field(default_factory=list)
    instances: dict[tuple[TemplateArgument, ...], TypeName] = field(default_factory=dict)


class Broken:
    """A name whose declaration had an error. Using it reports nothing more."""


@dataclass(eq=False, slots=True)
class Scope:
    """A block, struct, enum or namespace.

    Bodies are checked late and out of order, so each name carries the number of the top-level
    declaration that made it, and a lookup sees no further than its `horizon`.
    """

    parent: Scope | None
    prefix: str = ""  # Such as "Light::".
    struct: Struct | None = None
    is_template: bool = False  # It holds the arguments of a template, and nothing else.
    names: dict[str, tuple[Symbol, int]] = field(default_factory=dict)
    tags: dict[str, tuple[Symbol, int]] = field(default_factory=dict)  # A variable may hide these.
    imports: list[Scope] = field(default_factory=list)  # Base structs and `using namespace`.

    def find(self, name: str, horizon: int, wanted: Filter | None = None) -> Symbol | None:
        """Looks in this scope and in those around it."""
        scope: Scope | None = self
        while scope is not None:
            if name in scope.names or name in scope.tags or scope.imports:
                for symbol in scope.holdings(name, horizon):
                    if wanted is None or wanted(symbol):
                        return symbol
            scope = scope.parent
        return None

    def holdings(self, name: str, horizon: int) -> Iterator[Symbol]:
        """What the name means in this scope itself, and then in those that it imports."""
        scopes: list[Scope] = [self]
        for scope in scopes:
            for entry in (scope.names.get(name), scope.tags.get(name)):
                if entry is not None and entry[1] <= horizon:
                    yield entry[0]
            scopes += [other for other in scope.imports if other not in scopes]


Symbol = (
    Variable | Uniform | Member | Constant | Overloads | TypeName | TypeTemplate | Scope | Broken
)
Filter = Callable[[Symbol], bool]


def names_type(symbol: Symbol) -> bool:
    return isinstance(symbol, TypeName | TypeTemplate | Broken)


def names_free_functions(symbol: Symbol) -> bool:
    return isinstance(symbol, Overloads) and symbol.scope.struct is None


def names_scope(symbol: Symbol) -> bool:
    return isinstance(symbol, TypeName | TypeTemplate | Scope | Broken)
