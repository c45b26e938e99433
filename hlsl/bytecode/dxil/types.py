"""LLVM's types."""

from enum import Enum, auto

from hlsl.bytecode.bitstream import Block
from hlsl.bytecode.errors import BytecodeError
from hlsl.classes import dataclass

TYPE_BLOCK = 17
MAX_ELEMENTS = 1 << 20
MAX_VALUE_SCALARS = 4096
MAX_DEPTH = 32  # Of types, and of constants.

_COUNT, _INTEGER, _POINTER, _ARRAY, _VECTOR = 1, 7, 8, 11, 12
_ANONYMOUS_STRUCT, _STRUCT_NAME, _NAMED_STRUCT, _FUNCTION = 18, 19, 20, 21
_SCALARS = {2: "void", 3: "float", 4: "double", 10: "half"}
_INTEGERS = {1: "bool", 16: "int16_t", 32: "int", 64: "int64_t"}


class Kind(Enum):
    SCALAR = auto()
    POINTER = auto()
    ARRAY = auto()
    VECTOR = auto()
    STRUCT = auto()
    FUNCTION = auto()  # Its elements are the result and then the parameters.


@dataclass(eq=False)
class Type:
    kind: Kind
    name: str = ""  # A struct's, or HLSL's for a scalar. Integers have no sign, and go as signed.
    elements: tuple["Type", ...] = ()
    count: int = 0
    scalars: int = 1  # How many it holds in all.

    def __post_init__(self) -> None:
        self.depth: int = 1 + max((item.depth for item in self.elements), default=0)
        if self.depth > MAX_DEPTH:
            raise BytecodeError("the DXIL's types are nested too deeply")
        leaves = (leaf for item in self.elements for leaf in item.leaves)
        # The different scalar types in it, in order.
        self.leaves: tuple[Type, ...] = tuple(dict.fromkeys(leaves))[:8] or (self,)

    @property
    def element(self) -> "Type":
        return self.elements[0]

    @property
    def is_sequence(self) -> bool:
        return self.kind in (Kind.ARRAY, Kind.VECTOR)

    @property
    def is_matrix(self) -> bool:
        return self.kind == Kind.STRUCT and self.name.startswith("class.matrix.")

    @property
    def objects(self) -> int:
        """How many things other than arrays it is made of."""
        return self.count * self.element.objects if self.kind == Kind.ARRAY else 1

    def flattened(self) -> list[str]:
        """The type of each scalar in a value."""
        if self.scalars > MAX_VALUE_SCALARS:
            raise BytecodeError(f"the shader moves over {MAX_VALUE_SCALARS:,} numbers as one value")
        if self.kind == Kind.STRUCT:
            return [scalar for item in self.elements if item.scalars for scalar in item.flattened()]
        return self.element.flattened() * self.count if self.is_sequence else [self.scalar]

    @property
    def scalar(self) -> str:
        if self.kind != Kind.SCALAR or self.name.startswith("<"):
            if self.kind == Kind.VECTOR:
                raise BytecodeError("Shader Model 6.9's arithmetic on vectors is not supported")
            what = self.name if self.kind == Kind.SCALAR else self.kind.name.lower()
            raise BytecodeError(f"an operation on a value of type {what} is not supported")
        return self.name


VOID, BOOL = Type(Kind.SCALAR, "void"), Type(Kind.SCALAR, "bool")


def pointer_to(target: Type) -> Type:
    return Type(Kind.POINTER, elements=(target,))


def struct_of(elements: tuple[Type, ...], name: str = "") -> Type:
    return Type(Kind.STRUCT, name, elements, scalars=sum(item.scalars for item in elements))


def read_types(block: Block) -> list[Type]:
    types: list[Type] = []
    name = ""
    for code, operands in block.records():
        if code == _STRUCT_NAME:
            name = bytes(operands).decode(errors="replace")
        elif code == _INTEGER:
            types.append(Type(Kind.SCALAR, _INTEGERS.get(operands[0], f"<i{operands[0]}>")))
        elif code == _POINTER:
            types.append(pointer_to(types[operands[0]]))
        elif code in (_ARRAY, _VECTOR):
            count, element = operands[0], types[operands[1]]
            kind = Kind.ARRAY if code == _ARRAY else Kind.VECTOR
            types.append(Type(kind, "", (element,), count, count * element.scalars))
        elif code in (_ANONYMOUS_STRUCT, _NAMED_STRUCT):
            types.append(struct_of(tuple(types[number] for number in operands[1:]), name))
            name = ""
        elif code == _FUNCTION:
            types.append(Type(Kind.FUNCTION, "", tuple(types[number] for number in operands[1:])))
        elif code != _COUNT:
            types.append(Type(Kind.SCALAR, _SCALARS.get(code, "<other>")))
    return types
