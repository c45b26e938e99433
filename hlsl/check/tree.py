"""The checked program: every name resolved, every conversion written out.

Values are flat runs of leaves (see `types`). A *place* is an expression that can be stored to or
read in part: a `Name`, `Element`, `Contents` or `Pointee`, or a `Select`, `BitField`, `Index` or
`Swizzle` of a place. Those four also apply to plain values. Operands are evaluated from left to
right. Nodes are never changed once a `Program` holds them.
"""

from __future__ import annotations

from dataclasses import field
from enum import Enum, auto
from typing import TYPE_CHECKING

from hlsl.check.types import Member, Type
from hlsl.classes import dataclass
from hlsl.diagnostics import Diagnostic
from hlsl.options import Stage
from hlsl.reflection import Binding, Emission, Layout, Meshing, Parameter, Tessellation
from hlsl.span import Span

if TYPE_CHECKING:
    from hlsl.check.unit import Unit

Number = bool | int | float


class Storage(Enum):
    LOCAL = auto()
    IN = auto()
    OUT = auto()
    INOUT = auto()
    THIS = auto()  # A method's first parameter. It aliases its argument, if that is a place.
    STATIC = auto()  # One for each invocation: static globals, static locals and static members.
    GROUPSHARED = auto()
    RESOURCE = auto()  # A global resource or array of them; `Program.bindings` says where it is.

    __hash__ = object.__hash__  # Enum's own is written in Python, and this is a hot key.


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    type: Type
    storage: Storage
    span: Span
    const: bool = False
    initializer: Expression | None = None  # Of a static. Without one, it starts as zero.
    value: tuple[Number, ...] | None = None  # The leaves of a compile-time constant.
    row_major: bool = False  # It matters only when a matrix is stored in a raw buffer.
    # Groupshared variables that are aliased all start at one byte. Such a parameter is a reference.
    aliased: bool = False


@dataclass(eq=False, slots=True)
class Function:
    """One overload, template instance, method or operator. No function can reach itself."""

    name: str  # Qualified, such as "Light::shade".
    result: Type
    parameters: list[Variable]
    span: Span
    body: Block | None = None  # Set for every function that the entry point can reach.
    scope: object = None  # Where `check_expression` looks names up.
    facts: object = field(default=None, init=False)  # What lowering has found out about the body.
    lowered: object = field(default=None, init=False)  # What it last made of it as an entry point.


@dataclass(eq=False, slots=True)
class Expression:
    type: Type
    span: Span


@dataclass(eq=False, slots=True)
class Constant(Expression):
    values: tuple[Number, ...]  # One for each leaf, already rounded or wrapped to its type.


@dataclass(eq=False, slots=True)
class String(Expression):
    text: str


@dataclass(eq=False, slots=True)
class Name(Expression):
    variable: Variable


@dataclass(eq=False, slots=True)
class Select(Expression):
    """A struct's member: `member.type.size` leaves from `member.slot`."""

    base: Expression
    member: Member


@dataclass(eq=False, slots=True)
class BitField(Expression):
    """`member.bits` of the leaf `member.slot`, sign-extended if the member's type is signed."""

    base: Expression
    member: Member


@dataclass(eq=False, slots=True)
class Index(Expression):
    """An array's element, a vector's component or a matrix's row. The index is an int or uint."""

    base: Expression
    index: Expression


@dataclass(eq=False, slots=True)
class Swizzle(Expression):
    """Chosen leaves of a scalar, vector or matrix, or the leading leaves of a derived struct."""

    base: Expression
    picks: tuple[int, ...]


Part = Select | BitField | Index | Swizzle


def whole_of(expression: Expression) -> Expression:
    while isinstance(expression, Part):
        expression = expression.base
    return expression


@dataclass(eq=False, slots=True)
class Contents(Expression):
    """The value in a constant or storage buffer.

    A `cbuffer` block and `$Globals` are resource variables like any `ConstantBuffer<T>`, so the
    name of one of their constants is `Select(Contents(Name(buffer)), member)`.
    """

    resource: Expression
    layout: Layout


@dataclass(eq=False, slots=True)
class Pointee(Expression):
    """What lies at a uint64_t address. `table` is the binding of the buffers that have one."""

    address: Expression
    table: Variable
    layout: Layout


@dataclass(eq=False, slots=True)
class ArrayLength(Expression):
    """How many elements an unsized array in a storage buffer has."""

    array: Expression


@dataclass(eq=False, slots=True)
class Element(Expression):
    """`resource[index]`, with uint coordinates. `level` is from `.mips[level]` or `.sample[n]`."""

    resource: Expression
    index: Expression
    layout: Layout | None = None  # Of a structured buffer's element; its `size` is the stride.
    level: Expression | None = None


@dataclass(eq=False, slots=True)
class HeapResource(Expression):
    """`ResourceDescriptorHeap[index]` or `SamplerDescriptorHeap[index]`, as the resource `type`."""

    heap: Variable
    index: Expression


@dataclass(eq=False, slots=True)
class Convert(Expression):
    """Leaf i is the operand's leaf `picks[i]` (or i), converted to the type of leaf i.

    This is every cast, splat and truncation.
    """

    operand: Expression
    picks: tuple[int, ...] | None = None


@dataclass(eq=False, slots=True)
class Construct(Expression):
    """The leaves of `parts` in a row, each converted to the type of the leaf that it becomes."""

    parts: list[Expression]


@dataclass(eq=False, slots=True)
class Unary(Expression):
    operator: str  # One of - ~ ! on an operand of the result's type.
    operand: Expression


@dataclass(eq=False, slots=True)
class Binary(Expression):
    """Component by component, on two operands of one type, both always evaluated.

    The operators are + - * / % << >> & | ^ and, giving bools, < <= > >= == !=. Only & | ^ == !=
    take bools. `&&` and `||` become & and | under the 2018 rules, and a `Conditional` after.
    """

    operator: str
    left: Expression
    right: Expression


@dataclass(eq=False, slots=True)
class Conditional(Expression):
    """Evaluates one side only, by a scalar bool. The 2018 `?:` is the intrinsic `select`."""

    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(eq=False, slots=True)
class Comma(Expression):
    first: Expression
    second: Expression


@dataclass(eq=False, slots=True)
class Held(Expression):
    """Stands for the value that the nearest enclosing `Update` or `Output` supplies."""


@dataclass(eq=False, slots=True)
class Assign(Expression):
    """Stores `value`, which has the type of the place `target`, and gives it."""

    target: Expression
    value: Expression


@dataclass(eq=False, slots=True)
class Update(Expression):
    """`+=`, `++` and the like: `value` is written in terms of `Held`, the target's old value."""

    target: Expression
    value: Expression
    gives_old: bool = False


@dataclass(eq=False, slots=True)
class Output(Expression):
    """The argument of an `out` or `inout` parameter, whose type it has. `target` is a place."""

    target: Expression
    copy_in: Expression | None  # The parameter's first value, from the target's as `Held`.
    copy_out: Expression  # The target's new value, from the parameter's last as `Held`.


@dataclass(eq=False, slots=True)
class Call(Expression):
    function: Function
    arguments: list[Expression]  # One for each parameter, defaults included.


@dataclass(eq=False, slots=True)
class Intrinsic(Expression):
    """A call of one of `signatures.INTRINSICS`. A `ref` argument is the place itself."""

    name: str
    arguments: list[Expression]
    is_operator: bool = False  # Written as `?:`, whose operands are evaluated in order.


@dataclass(eq=False, slots=True)
class Method(Expression):
    """A call of one of `signatures.METHODS`, with its arguments under their parameters' names."""

    name: str
    resource: Expression
    arguments: dict[str, Expression]
    layout: Layout | None = None  # Of a structured element, or of a raw load or store.


@dataclass(eq=False, slots=True)
class Print(Expression):
    """A call of `printf`."""

    format: str
    arguments: list[Expression]


@dataclass(eq=False, slots=True)
class Statement:
    span: Span


@dataclass(eq=False, slots=True)
class Block(Statement):
    """Opens a scope. `span` is the opening brace and `end` the closing one."""

    statements: list[Statement]
    end: Span


@dataclass(eq=False, slots=True)
class Declare(Statement):
    """Brings a local into scope. For a static local it does nothing else."""

    variable: Variable
    initializer: Expression | None


@dataclass(eq=False, slots=True)
class Evaluate(Statement):
    expression: Expression


@dataclass(eq=False, slots=True)
class If(Statement):
    condition: Expression  # A scalar bool, as in `Loop`.
    then: Statement
    otherwise: Statement | None


@dataclass(eq=False, slots=True)
class Loop(Statement):
    """Every kind of loop. A `for` loop's first clause comes before it, in an enclosing `Block`."""

    condition: Expression | None
    step: Expression | None
    body: Statement
    tests_first: bool = True
    limit: int = 0  # With [unroll(N)], DXC and FXC end a loop after N iterations. 0 is no limit.
    unroll: bool | None = None  # True with [unroll], and False with [loop].


@dataclass(eq=False, slots=True)
class Case:
    """Falls through to the next case unless it leaves the switch."""

    span: Span
    values: list[int]
    is_default: bool
    statements: list[Statement]


@dataclass(eq=False, slots=True)
class Switch(Statement):
    selector: Expression  # A scalar integer.
    cases: list[Case]


@dataclass(eq=False, slots=True)
class Break(Statement):
    pass


@dataclass(eq=False, slots=True)
class Continue(Statement):
    pass


@dataclass(eq=False, slots=True)
class Discard(Statement):
    pass


@dataclass(eq=False, slots=True)
class Return(Statement):
    value: Expression | None


@dataclass(frozen=True, slots=True)
class Port:
    """Ties a signature row to leaves of the entry point's parameter, of a static, or of its
    result (None)."""

    parameter: Parameter
    variable: Variable | None
    slots: tuple[int, ...]  # One leaf for each of the row's components.


@dataclass(frozen=True, slots=True)
class Default:
    """The initial value that the source gives a member of a constant buffer, as a static."""

    buffer: Variable
    member: Member
    static: Variable
    globals: list[Variable]  # It and those that it needs, in order of initialisation.


@dataclass(frozen=True, slots=True)
class PatchConstants:
    """A hull shader's second function. The entry point's own ports are of one control point."""

    function: Function
    inputs: list[Port]
    outputs: list[Port]
    control_points: list[Port]  # Those of its OutputPatch, which the entry point supplies.


@dataclass(frozen=True, slots=True)
class MeshParameters:
    """Those of an amplification or mesh shader that have no ports."""

    meshing: Meshing
    indices: Variable | None = None
    payload: Variable | None = None


@dataclass(eq=False, slots=True)
class Program:
    """An entry point and all that it can reach."""

    stage: Stage
    entry: Function
    inputs: list[Port]
    outputs: list[Port]
    bindings: dict[Variable, Binding]  # The reachable RESOURCE variables, descriptor heaps too.
    globals: list[Variable]  # The reachable statics and groupshared, in order of initialisation.
    functions: list[Function]
    unit: Unit = field(repr=False)  # Everything declared, for `check_expression`.
    defaults: list[Default] = field(default_factory=list)
    # The value that each `uniform` parameter of the entry point takes.
    uniforms: dict[Variable, Expression] = field(default_factory=dict)
    group_size: tuple[int, int, int] = (1, 1, 1)
    wave_size: int | None = None  # From [WaveSize].
    early_depth: bool = False
    warnings: tuple[Diagnostic, ...] = ()
    pointees: tuple[Layout, ...] = ()
    tessellation: Tessellation | None = None
    patch_constants: PatchConstants | None = None
    emission: Emission | None = None
    mesh: MeshParameters | None = None

    @property
    def entries(self) -> list[Function]:
        return [self.entry, self.patch_constants.function] if self.patch_constants else [self.entry]

    @property
    def all_inputs(self) -> list[Port]:
        return self.inputs + self.patch_constants.inputs if self.patch_constants else self.inputs
