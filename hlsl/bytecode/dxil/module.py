"""An LLVM 3.7 module: its global variables, constants, functions and metadata."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat

import numpy as np

from hlsl.bytecode.bitstream import Block, read_block
from hlsl.bytecode.dxil.library import unmangled
from hlsl.bytecode.dxil.types import (
    MAX_DEPTH,
    MAX_ELEMENTS,
    TYPE_BLOCK,
    Kind,
    Type,
    pointer_to,
    read_types,
)
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.metadata import (
    METADATA_BLOCK,
    MODULE_BLOCK,
    Item,
    ValueReference,
    as_node,
    named_metadata,
)
from hlsl.classes import dataclass

CONSTANTS_BLOCK, _FUNCTION_BLOCK, _SYMBOLS_BLOCK = 11, 12, 14

_GLOBAL, _FUNCTION = 7, 8
_SYMBOL = 1
_SET_TYPE, _NULL, _UNDEFINED, _INTEGER, _FLOAT, _AGGREGATE, _CAST, _DATA = 1, 2, 3, 4, 6, 7, 11, 22
_ELEMENT_POINTERS = (12, 20)


@dataclass(eq=False)
class Value:
    """An instruction, a constant or a global. Operands are the numbers of other values."""

    op: str
    type: Type
    operands: Sequence[int] = ()
    # What is not a value: a constant's bits, an operator, a predicate, or the numbers of blocks.
    literals: Sequence[int] = ()
    name: str = ""
    number: int = -1  # Stays -1 if it has no result.

    @property
    def source_name(self) -> str:
        return unmangled(self.name)


def signed(encoded: int) -> int:
    """The sign is in the lowest bit. Minus zero stands for the least number."""
    return -(encoded >> 1 or 1 << 63) if encoded & 1 else encoded >> 1


@lru_cache(2)  # A library and its reflection data, whose exports are lifted one after another.
def _decoded(bitcode: bytes) -> Block:
    wanted = (MODULE_BLOCK, TYPE_BLOCK, CONSTANTS_BLOCK, _FUNCTION_BLOCK, _SYMBOLS_BLOCK)
    return read_block(bitcode, (*wanted, METADATA_BLOCK))


class Module:
    def __init__(self, bitcode: bytes) -> None:
        block = _decoded(bitcode)
        self.types = [item for table in block.blocks(TYPE_BLOCK) for item in read_types(table)]
        self.values: list[Value] = []
        self.metadata = named_metadata(block)
        defined = list(self._read_globals(block))
        self.bodies = dict(zip(defined, block.blocks(_FUNCTION_BLOCK), strict=False))
        for constants in block.blocks(CONSTANTS_BLOCK):
            self.read_constants(constants)
        for symbols in block.blocks(_SYMBOLS_BLOCK):
            for code, operands in symbols.records():
                if code == _SYMBOL:
                    self.values[operands[0]].name = bytes(operands[1:]).decode(errors="replace")

    def add(self, value: Value) -> Value:
        value.number = len(self.values)
        self.values.append(value)
        return value

    def value(self, item: Item) -> Value:
        if not isinstance(item, ValueReference):
            raise BytecodeError("the DXIL metadata is damaged")
        return self.values[item.number]

    def integer(self, item: Item) -> int:
        return self.bits(self.value(item).number)

    def tagged(self, item: Item) -> dict[int, Item]:
        """Metadata that lists each tag and then its value."""
        node = as_node(item)
        return dict(zip(map(self.integer, node[::2]), node[1::2], strict=False))

    def bits(self, number: int) -> int:
        value = self.values[number]
        if value.op not in ("constant", "null", "undefined"):
            raise BytecodeError("the DXIL has a variable where a constant must be")
        return value.literals[0] if value.op == "constant" else 0

    def scalars(self, number: int, depth: int = 0) -> Iterator[int]:
        """The bits of each scalar in a constant of any type."""
        value = self.values[number]
        is_empty = value.op in ("aggregate", "data") and not (value.operands or value.literals)
        if depth > MAX_DEPTH or is_empty or not value.type.scalars:
            raise BytecodeError("a constant in the DXIL is damaged")
        if value.op == "aggregate":
            for operand in value.operands:
                yield from self.scalars(operand, depth + 1)
        elif value.op == "data":
            yield from value.literals
        else:
            yield from repeat(self.bits(number), min(value.type.scalars, MAX_ELEMENTS))

    def widen_halves(self) -> None:
        """Makes every half a float, as a GPU may do where 16 bits is only the minimum precision."""
        for value in self.values:
            element = value.type.element if value.op == "data" else value.type
            if value.op in ("constant", "data") and element.name == "half":
                halves = np.array([bits & 0xFFFF for bits in value.literals], np.uint16)
                value.literals = halves.view(np.float16).astype(np.float32).view(np.uint32).tolist()
        for kind in self.types:
            kind.name = "float" if kind.name == "half" else kind.name

    def read_constants(self, block: Block) -> None:
        kind = Type(Kind.SCALAR, "int")
        for code, operands in block.records():
            if code == _SET_TYPE:
                kind = self.types[operands[0]]
            else:
                self.add(_constant(code, kind, operands))

    def _read_globals(self, block: Block) -> Iterator[int]:
        """Yields the functions that have bodies."""
        for code, operands in block.records():
            if code == _GLOBAL:
                kind, flags, initializer = self.types[operands[0]], operands[1], operands[2]
                pointer = pointer_to(kind) if flags & 2 else kind
                self.add(Value("global", pointer, [initializer - 1] * bool(initializer), [flags]))
            elif code == _FUNCTION:
                kind = self.types[operands[0]]
                function = self.add(
                    Value("function", kind.element if kind.kind == Kind.POINTER else kind)
                )
                if not operands[2]:
                    yield function.number


def _constant(code: int, kind: Type, operands: Sequence[int]) -> Value:
    if code in (_INTEGER, _FLOAT):
        return Value(
            "constant", kind, (), [signed(operands[0]) if code == _INTEGER else operands[0]]
        )
    if code == _AGGREGATE:
        return Value("aggregate", kind, operands)
    if code == _DATA:
        return Value("data", kind, (), operands)
    if code == _CAST:
        return Value("cast", kind, [operands[2]], [operands[0]])
    if code in _ELEMENT_POINTERS:
        # Pairs of a type and a value, perhaps after the pointer's target.
        return Value("element", kind, operands[len(operands) % 2 + 1 :: 2])
    return Value({_NULL: "null", _UNDEFINED: "undefined"}.get(code, "constant expression"), kind)
