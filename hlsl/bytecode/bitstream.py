"""LLVM's bitstream format: nested blocks of records, which abbreviations may shorten."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import field
from enum import IntEnum
from typing import NamedTuple

from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.classes import dataclass

MAGIC = b"BC\xc0\xde"
MAX_DEPTH = 16

_END_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION, _UNABBREVIATED, _FIRST_ABBREVIATION = range(5)
_BLOCK_INFO = 0
_SET_BLOCK_ID = 1
_CHAR6 = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


class Record(NamedTuple):
    code: int
    operands: Sequence[int]


@dataclass
class Block:
    id: int
    items: list["Record | Block"] = field(default_factory=list)

    def records(self) -> Iterator[Record]:
        return (item for item in self.items if isinstance(item, Record))

    def blocks(self, block_id: int) -> Iterator["Block"]:
        return (item for item in self.items if isinstance(item, Block) and item.id == block_id)


class _Encoding(IntEnum):
    LITERAL = 0
    FIXED = 1
    VBR = 2
    ARRAY = 3
    CHAR6 = 4
    BLOB = 5


_Operand = tuple[_Encoding, int]  # With a literal's value, or a width.
_Abbreviation = list[_Operand]


def read_block(data: bytes, wanted: Collection[int]) -> Block:
    """The first outermost block with a wanted id. Other blocks are skipped at every depth."""
    if data[:4] != MAGIC:
        raise BytecodeError("the DXIL part holds no LLVM bitcode")
    reader = _Reader(data, wanted)
    with reading("the DXIL bitcode"):
        while reader.fixed(2) == _ENTER_BLOCK:
            if block := reader.block(depth=0):
                return block
    raise BytecodeError("the DXIL bitcode holds no module")


class _Reader:
    def __init__(self, data: bytes, wanted: Collection[int]) -> None:
        self._data = data
        self._wanted = {_BLOCK_INFO, *wanted}
        self._bit = 8 * len(MAGIC)
        self._end = 8 * len(data)
        self._shared: dict[int, list[_Abbreviation]] = {}

    def fixed(self, width: int) -> int:
        start = self._bit
        self._bit = end = start + width
        if end > self._end:
            raise BytecodeError("the DXIL bitcode is cut short")
        window = int.from_bytes(self._data[start >> 3 : end + 7 >> 3], "little")
        return window >> (start & 7) & (1 << width) - 1

    def vbr(self, width: int) -> int:
        more = 1 << width - 1
        value = 0
        for shift in range(0, 64, width - 1):
            chunk = self.fixed(width)
            value |= (chunk & more - 1) << shift
            if chunk < more:
                return value
        raise BytecodeError("the DXIL bitcode holds a number wider than 64 bits")

    def block(self, depth: int) -> Block | None:
        block_id, width = self.vbr(8), self.vbr(4)
        self._align()
        words = self.fixed(32)
        if depth > MAX_DEPTH or not 2 <= width <= 32:
            raise BytecodeError("the DXIL bitcode has a damaged block")
        if block_id not in self._wanted:
            self._bit += 32 * words
            return None
        block = Block(block_id)
        abbreviations = list(self._shared.get(block_id, ()))
        while (kind := self.fixed(width)) != _END_BLOCK:
            if kind == _ENTER_BLOCK:
                if inner := self.block(depth + 1):
                    block.items.append(inner)
            elif kind == _DEFINE_ABBREVIATION:
                abbreviations.append(self._abbreviation())
            else:
                record = self._record(kind, abbreviations)
                block.items.append(record)
                if block_id == _BLOCK_INFO and record.code == _SET_BLOCK_ID:
                    abbreviations = self._shared.setdefault(record.operands[0], [])
        self._align()
        return None if block_id == _BLOCK_INFO else block

    def _align(self) -> None:
        self._bit = self._bit + 31 & ~31

    def _abbreviation(self) -> _Abbreviation:
        count = self.vbr(5)
        if not 0 < count <= 64:
            raise BytecodeError("the DXIL bitcode has a damaged abbreviation")
        return [self._operand() for _ in range(count)]

    def _operand(self) -> _Operand:
        if self.fixed(1):
            return _Encoding.LITERAL, self.vbr(8)
        encoding = _Encoding(self.fixed(3))
        if encoding not in (_Encoding.FIXED, _Encoding.VBR):
            return encoding, 0
        width = self.vbr(5)
        if width > 64:
            raise BytecodeError("the DXIL bitcode has a damaged abbreviation")
        return (encoding, width) if width else (_Encoding.LITERAL, 0)

    def _record(self, kind: int, abbreviations: list[_Abbreviation]) -> Record:
        if kind == _UNABBREVIATED:
            code, count = self._numbers(2)
            return Record(code, self._numbers(count))
        abbreviation = abbreviations[kind - _FIRST_ABBREVIATION]
        values = []
        for position, operand in enumerate(abbreviation):
            if operand[0] == _Encoding.ARRAY:
                tail = self._array(abbreviation[position + 1])
            elif operand[0] == _Encoding.BLOB:
                tail = self._blob()
            else:
                values.append(self._scalar(operand))
                continue
            return Record(values[0], [*values[1:], *tail] if position > 1 else tail)
        return Record(values[0], values[1:])

    def _numbers(self, count: int) -> list[int]:
        """In chunks of six bits. Debug information is mostly these, so they are read in bulk."""
        numbers: list[int] = []
        value = shift = 0
        while wanted := min(count - len(numbers), 32):  # Each takes one more chunk at least.
            window = self.fixed(6 * wanted)
            for _ in range(wanted):
                value |= (window & 31) << shift
                if window & 32:
                    shift += 5
                else:
                    numbers.append(value)
                    value = shift = 0
                window >>= 6
            if shift > 64:
                raise BytecodeError("the DXIL bitcode holds a number wider than 64 bits")
        return numbers

    def _scalar(self, operand: _Operand) -> int:
        encoding, argument = operand
        if encoding == _Encoding.FIXED:
            return self.fixed(argument)
        if encoding == _Encoding.VBR:
            return self.vbr(argument)
        return _CHAR6[self.fixed(6)] if encoding == _Encoding.CHAR6 else argument

    def _array(self, element: _Operand) -> Sequence[int]:
        count = self.vbr(6)
        if element[0] not in (_Encoding.FIXED, _Encoding.VBR, _Encoding.CHAR6):
            raise BytecodeError("the DXIL bitcode has a damaged abbreviation")
        if element == (_Encoding.FIXED, 8):  # Whole source files are stored this way.
            return self._bytes(count)
        if element == (_Encoding.VBR, 6):
            return self._numbers(count)
        return [self._scalar(element) for _ in range(count)]

    def _blob(self) -> bytes:
        count = self.vbr(6)
        self._align()
        data = self._bytes(count)
        self._align()
        return data

    def _bytes(self, count: int) -> bytes:
        return self.fixed(8 * count).to_bytes(count, "little")
