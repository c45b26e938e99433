"""What lowering leaves for debuggers: the details of MARK instructions, and where variables live.

Calls are inlined, so a `Frame`, a `SourceVariable` and a mark each belong to one call path. They
compare by identity. A mark concerns the lanes that are active at it, helper pixels among them,
except that helpers are inactive at a write to memory. Its span is its instruction's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, TypeAlias

from hlsl.abi import Access
from hlsl.classes import dataclass
from hlsl.ir.details import Mark
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.types import Type
from hlsl.reflection import Layout, Scalar
from hlsl.span import Span


class Cell(NamedTuple):
    """An element of an IR array."""

    array: Variable
    position: int


class SharedCell(NamedTuple):
    """A place in a groupshared variable's SCRATCH buffer, which aliased variables share."""

    buffer: Value
    offset: int
    type: Type


# Where one *leaf* (a scalar or a resource handle) lives. A variable that never changes needs no
# storage: its slots are Values, each a constant or else an operand of its `Declared` mark.
# A half is an F32, but in aliased groupshared memory it is its bits, a U16. In a cell of either
# kind a bool is a U32.
Slot: TypeAlias = Variable | Value | Cell | SharedCell


class Lifetime(StrEnum):
    PARAMETER = "parameter"
    LOCAL = "local"
    STATIC = "static"
    GROUPSHARED = "groupshared"


@dataclass(eq=False, slots=True)
class Frame:
    """One inlined call, or the entry point."""

    function: str
    definition: Span
    call: Span  # NO_SPAN for the entry point.
    caller: Frame | None
    caller_scope: Scope | None  # What the caller can see at the call.
    origin: object = field(repr=False)  # The checked function, for watches.
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = self.caller.depth + 1 if self.caller else 0


@dataclass(eq=False)
class SourceVariable:
    """`this`, and an `out` or `inout` parameter, may share the slots of its argument."""

    name: str
    span: Span
    lifetime: Lifetime
    frame: Frame | None  # None for a global.
    initialized: bool  # False: declared without a value. It reads as zero until it is written.
    origin: object = field(repr=False)  # The checked variable and its place, for watches.
    describe: Callable[[object], tuple[Layout, Sequence[Slot]]] = field(repr=False)  # Its origin.

    @property
    def layout(self) -> Layout:
        """Its type, with sizes and offsets that count leaves. A resource is a uint, its handle."""
        return self._description[0]

    @property
    def slots(self) -> Sequence[Slot]:
        """One for each leaf. Empty where only a watch can find them, as for the `this` of
        `lights[i].shade()`."""
        return self._description[1]

    @cached_property
    def _description(self) -> tuple[Layout, Sequence[Slot]]:
        return self.describe(self.origin)


class Scope(NamedTuple):
    """The parameters and locals that a statement can see, as a list that others share."""

    variable: SourceVariable
    earlier: Scope | None


def visible(scope: Scope | None) -> Iterator[SourceVariable]:
    """Newest first, so the first with a name hides the others."""
    while scope:
        yield scope.variable
        scope = scope.earlier


@dataclass(eq=False, slots=True)
class Named(Mark):
    name: str  # Of what it concerns, as the source has it.


@dataclass(eq=False, slots=True)
class Statement(Mark):
    """Just before a statement, a loop's test or step, or a function's closing brace."""

    span: Span
    frame: Frame
    scope: Scope | None
    closing: bool = False  # The brace. Every lane that entered the function comes here.


@dataclass(eq=False, slots=True)
class ThreadId(Mark):
    """First in a shader that a dispatch runs. Operands: the three components of
    SV_DispatchThreadID, or of DispatchRaysIndex()."""


@dataclass(eq=False, slots=True)
class Enter(Mark):
    """After the arguments have been evaluated, and before the parameters are declared."""

    frame: Frame


@dataclass(eq=False, slots=True)
class Leave(Mark):
    """Operands: the leaves of the result. Output arguments are copied after this."""

    frame: Frame
    describe: Callable[[], Layout]  # The result's type, as `SourceVariable.layout`.


@dataclass(eq=False, slots=True)
class Declared(Mark):
    """A variable begins, once more if this is a loop. Operands: its slots, if they are Values."""

    variable: SourceVariable


@dataclass(eq=False, slots=True)
class MaybeUnset(Named):
    """A scalar, vector or matrix is read from slots that may have had no SET since their `Unset`.
    Copying a whole struct or array does not count."""

    slots: tuple[Variable, ...]
    is_output: bool = False  # All of an output, in order. The name is its semantic.


@dataclass(eq=False, slots=True)
class Unset(Mark):
    """These hold no value from here on: a variable without one begins, or an `out` parameter."""

    slots: tuple[Variable, ...]


@dataclass(eq=False, slots=True)
class Copied(Mark):
    """Slots that may have had no SET have just been copied. That is no mistake yet: each copy is
    as unset as its slot."""

    slots: tuple[Variable, ...]
    copies: tuple[Variable, ...]


@dataclass(eq=False, slots=True)
class Discard(Mark):
    """`discard` or `clip`. Operand: whether the lane is discarded. It goes on as a helper."""


@dataclass(eq=False, slots=True)
class Barrier(Mark):
    """Just before a barrier intrinsic. Only one that waits for the group has a BARRIER."""

    waits: bool
    groupshared: bool  # The kinds of memory that it orders.
    device: bool


CONSTANT = "constant"  # The Operation of a literal or constant expression that is not finite.


@dataclass(eq=False, slots=True)
class Operation(Named):
    """Just after an operator or intrinsic that computes floats; what it does inside is unmarked.
    Operands: `inputs` float leaves of its arguments, and then those of its results."""

    inputs: int


@dataclass(eq=False, slots=True)
class Subscript(Named):
    """An index that is not known to be in range, into an array, vector, matrix or buffer.
    Operands: whether it is in range, the U32 index, and the count (for a raw buffer, in bytes)."""


@dataclass(eq=False, slots=True)
class ArrayElement(Mark):
    """A resource is taken from an array or a heap. Operands: the U32 index, the handle that it
    would have without `hlsl.handle_trees`, and its handle."""

    binding: int  # Its place in the shader's reflection.


class Space(StrEnum):
    ARRAY = "array"  # A local or static variable in Cells. Offsets count leaves, not bytes.
    GROUPSHARED = "groupshared"
    PAYLOAD = "payload"  # These three are a mesh shader's, and are kept as groupshared memory is.
    VERTICES = "vertices"
    PRIMITIVES = "primitives"
    BUFFER = "buffer"  # Raw or structured. Offsets count from the start of the view.


class Use(StrEnum):
    READ = "read"
    WRITE = "write"
    ATOMIC = "atomic"


@dataclass(eq=False, slots=True)
class MemoryAccess(Named):
    """Just before an access. Operands: whether it is in bounds, the U32 offset, and the buffer's
    descriptor handle (0 in the other spaces)."""

    space: Space
    use: Use
    parts: tuple[tuple[int, int], ...]  # The runs that it touches: (start past the offset, size).
    variable: SourceVariable | None  # Whose storage this is, unless it is a buffer.
    writable: bool = True  # False for an SRV, which cannot race.
    kinds: Sequence[Scalar] = ()  # In a buffer: what each leaf is, since memory has only bits.


@dataclass(eq=False, slots=True)
class PointerAccess(Named):
    """Just before the `MemoryAccess` of an access through a pointer. Operands: the U64 address of
    its first byte, the handle of the buffer that holds it (or 0), and the offset there."""

    use: Use
    size: int


@dataclass(eq=False, slots=True)
class Print(Mark):
    """`printf`. Operands: the leaves of the arguments that follow the format."""

    format: str
    describe: Callable[[], tuple[Layout, ...]]  # Their types, each as `SourceVariable.layout`.


@dataclass(eq=False, slots=True)
class TextureAccess(Named):
    """Just after a use of a texture or typed buffer. Operands: the view's handle, the sampler's,
    and then the varying operands and the results of `access.signature`. An atomic operation shows
    as its ADDRESS access."""

    method: str  # Such as "SampleLevel", or "[]".
    access: Access
    use: Use
    writable: bool


@dataclass(eq=False, slots=True)
class QueryCall(Named):
    """After a method that changes a RayQuery. Operands: `hlsl.rays.QUERY`, before and after."""

    method: str


@dataclass(eq=False, slots=True)
class ShaderCall(Named):
    """Just before TraceRay, CallShader or ReportHit. Operands: the varying ones of its Service."""


@dataclass(eq=False, slots=True)
class DebugInfo:
    """Lists are in program order. Statics are initialised inside the entry point's frame."""

    frames: list[Frame] = field(default_factory=list)  # The entry point's is first.
    statements: list[Statement] = field(default_factory=list)
    variables: list[SourceVariable] = field(default_factory=list)  # Parameters and locals.
    globals: list[SourceVariable] = field(default_factory=list)  # Statics and groupshared.
