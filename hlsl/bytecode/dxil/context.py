"""The state of one pass over a function: what each value has become, and the statements so far."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import field
from typing import NamedTuple, TypeVar

from hlsl.bytecode.dxil.expressions import Expression
from hlsl.bytecode.dxil.function import BasicBlock
from hlsl.bytecode.dxil.interface import Interface
from hlsl.bytecode.dxil.module import Module, Value
from hlsl.bytecode.dxil.records import Place, Records, Slot
from hlsl.bytecode.dxil.types import Kind
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer.expressions import construct
from hlsl.bytecode.writer.memory import Handle
from hlsl.bytecode.writer.resources import Resource
from hlsl.bytecode.writer.shader import ShaderText
from hlsl.classes import dataclass

_INLINE_WIDTH = 48
_LANE = re.compile(r"([\w.]+)\.[xyzw]")
_T = TypeVar("_T")


class Pointer(NamedTuple):
    """An array of any shape is flat, and is held as a resource with a name, type and size."""

    memory: Resource
    position: Expression


class ResourcePointer(NamedTuple):
    memory: Resource
    position: Expression


class HeapIndex(NamedTuple):
    """A handle into a descriptor heap, whose type a later instruction gives."""

    text: str


AnyPointer = Pointer | Place | ResourcePointer
Result = Expression | list[Expression] | Handle | AnyPointer | HeapIndex
Lifter = Callable[["Context", Value], Result | None]


class Signature(NamedTuple):
    name: str
    parameters: list[Slot]
    result: Slot | None


@dataclass
class Program:
    """What a shader's functions share. It is kept from pass to pass, as is each one's `Frame`."""

    interface: Interface
    shader: ShaderText
    records: Records
    globals: dict[int, Resource | Slot] = field(default_factory=dict)
    signatures: dict[int, Signature] = field(default_factory=dict)
    mesh_payload: Slot | None = None
    query_flags: list[int] = field(default_factory=list)  # Of each ray query.
    chooses_queries: bool = False  # At run time, so that they must be an array.


@dataclass
class Frame:
    """One function's own memory, by the value that makes each piece."""

    locals: dict[int, Resource | Slot] = field(default_factory=dict)
    copies: dict[tuple[int, int], Slot] = field(default_factory=dict)  # See `calls.py`.
    heap_resources: dict[int, Resource] = field(default_factory=dict)
    queries: dict[int, int] = field(default_factory=dict)  # Their numbers in the program.


class Context:
    def __init__(
        self, module: Module, blocks: Sequence[BasicBlock], program: Program, frame: Frame
    ) -> None:
        self.module, self.program, self.frame = module, program, frame
        self.interface, self.shader = program.interface, program.shader
        self.records = program.records
        self.recent: dict[str, str] = {}  # The variable that holds each call, while it is valid.
        self.results: dict[int, Result] = {}
        self.lines: list[str] = []
        self.variables: dict[str, str] = {}  # With their types.
        self.extracted: dict[int, set[int]] = {}  # The fields of each aggregate that are used.
        self._uses: Counter[int] = Counter()
        self._used_elsewhere: set[int] = set()
        homes = {item.number: here for here, block in enumerate(blocks) for item in block}
        for here, block in enumerate(blocks):
            self._count_uses(block, here, homes)

    def _count_uses(self, block: BasicBlock, here: int, homes: dict[int, int]) -> None:
        for instruction in block:
            self._uses.update(instruction.operands)
            for position, operand in enumerate(instruction.operands):
                # A phi takes its value at the end of the block that control comes from.
                user = instruction.literals[position] if instruction.op == "phi" else here
                if homes.get(operand) != user:
                    self._used_elsewhere.add(operand)
            if instruction.op == "extract":
                self.extracted.setdefault(instruction.operands[0], set()).update(
                    instruction.literals
                )

    def result(self, number: int, kind: type[_T]) -> _T:
        found = self.results.get(number)
        if not isinstance(found, kind):
            value = self.module.values[number]
            raise BytecodeError(f"a value made by '{value.op}' is used in an unsupported way")
        return found

    def get(self, number: int, scalar: str = "") -> Expression:
        """A scalar value, converted to this type if one is given."""
        value = self.module.values[number]
        if value.op in ("constant", "null", "undefined"):
            found = Expression.constant(self.module.bits(number), value.type.scalar)
        else:
            found = self.result(number, Expression)
        return found.to(scalar or found.scalar)

    def parts(self, number: int) -> list[Expression]:
        """The scalars in a value of any type."""
        value = self.module.values[number]
        if value.type.kind == Kind.SCALAR:
            return [self.get(number)]
        if value.op not in ("aggregate", "data", "null", "undefined"):
            return self.result(number, list)
        pairs = zip(value.type.flattened(), self.module.scalars(number), strict=False)
        return [Expression.constant(bits, scalar) for scalar, bits in pairs]

    def vector(self, numbers: Sequence[int], scalar: str) -> str:
        parts = [self.get(number, scalar).text for number in numbers]
        lanes = [_LANE.fullmatch(part) for part in parts]
        if len({lane and lane[1] for lane in lanes}) == 1 and all(lanes):
            return parts[0] + "".join(part[-1] for part in parts[1:])
        return construct(scalar, parts)

    def is_used(self, instruction: Value) -> bool:
        return instruction.number in self._uses

    def handle(self, number: int) -> Handle:
        return self.result(number, Handle)

    def is_zero(self, number: int) -> bool:
        """Operands that do not apply are undefined, and count as zero."""
        return self.get(number).bits == 0

    def declare(self, type_name: str, text: str = "") -> str:
        """A new variable, with this value if one is given."""
        name = f"_{len(self.variables) + 1}"
        self.variables[name] = type_name
        if text:
            self.lines.append(f"{type_name} {name} = {self.shader.define_helpers(text)};")
        return name

    def keep(self, expression: Expression) -> Expression:
        """Evaluates it here, as anything that reads memory or other lanes must be."""
        return Expression(self.declare(expression.scalar, expression.text), expression.scalar)

    def keep_vector(self, text: str, scalar: str, width: int = 4) -> list[Expression]:
        name = self.declare(f"{scalar}{width}", text)
        return [Expression(f"{name}.{lane}", scalar) for lane in "xyzw"[:width]]

    def pure(self, instruction: Value, expression: Expression) -> Expression:
        """A short expression with one use nearby is written where it is used."""
        number = instruction.number
        is_local = self._uses[number] <= 1 and number not in self._used_elsewhere
        if expression.bits is not None or (is_local and len(expression.text) <= _INLINE_WIDTH):
            self.shader.define_helpers(expression.text)
            return expression
        return self.keep(expression)
