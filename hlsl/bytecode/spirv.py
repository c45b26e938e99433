"""A SPIR-V module's declarations: everything but the code of its functions."""

import struct
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.options import Stage

MAGIC = b"\x03\x02\x23\x07"
PROFILES = {Stage.VERTEX: "vs_6_6", Stage.PIXEL: "ps_6_6", Stage.COMPUTE: "cs_6_6"}
Words = tuple[int, ...]
_HEADER_WORDS = 5
_STAGES = {0: Stage.VERTEX, 4: Stage.PIXEL, 5: Stage.COMPUTE}


class Op(IntEnum):
    SOURCE_CONTINUED = 2
    SOURCE = 3
    NAME = 5
    MEMBER_NAME = 6
    STRING = 7
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    ENTRY_POINT = 15
    CAPABILITY = 17
    TYPE_SAMPLER = 26
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    CONSTANT = 43
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    FUNCTION = 54
    VARIABLE = 59
    DECORATE = 71
    MEMBER_DECORATE = 72
    MODULE_PROCESSED = 330


class Decoration(IntEnum):
    SPEC_ID = 1
    COL_MAJOR = 5
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35


_TEXT_OPS = (Op.SOURCE, Op.SOURCE_CONTINUED, Op.MODULE_PROCESSED, Op.STRING)


@dataclass(frozen=True, slots=True)
class Instruction:
    op: int
    operands: Words
    at: int  # The index of its first word.

    def literal(self, first: int) -> bytes:
        """The string that starts at this operand."""
        words = self.operands[first:]
        return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]

    def text(self, first: int) -> str:
        return self.literal(first).decode(errors="replace")


class Module:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(MAGIC) or len(data) < 4 * _HEADER_WORDS:
            raise BytecodeError("the shader is not a SPIR-V module")
        self.words: Words = struct.unpack_from(f"<{len(data) // 4}I", data)
        self.instructions = _declarations(self.words)
        self._by_op: dict[int, list[Instruction]] = defaultdict(list)
        for instruction in self.instructions:
            self._by_op[instruction.op].append(instruction)
        with reading("the SPIR-V module"):
            self.names = {item.operands[0]: item.text(1) for item in self.all(Op.NAME)}
            # Those without a value have the value 0. A member's key has its index in the middle.
            self.decorations = {
                item.operands[:size]: (*item.operands, 0)[size]
                for op, size in ((Op.DECORATE, 2), (Op.MEMBER_DECORATE, 3))
                for item in self.all(op)
            }

    @property
    def generator(self) -> int:
        """The number that Khronos gave the compiler."""
        return self.words[2] >> 16

    def all(self, *ops: Op) -> list[Instruction]:
        return [item for op in ops for item in self._by_op.get(op, ())]

    def stage(self) -> Stage:
        """That of the first entry point."""
        with reading("the SPIR-V module"):
            model = self.all(Op.ENTRY_POINT)[0].operands[0]
        if model not in _STAGES:
            raise BytecodeError("only vertex, pixel and compute shaders can be lifted")
        return _STAGES[model]

    def specialized(self, stage: Stage, entry: str, constants: Mapping[int, int]) -> bytes:
        """The module as a pipeline uses it: with this entry point first, and with these bits as
        the values of the specialization constants of these ids. Its source text is left out, and
        with it the paths of the machine that compiled it."""
        words = list(self.words)
        with reading("the SPIR-V module"):
            for item in self.all(Op.SPEC_CONSTANT, Op.SPEC_CONSTANT_TRUE, Op.SPEC_CONSTANT_FALSE):
                number = self.decorations.get((item.operands[1], Decoration.SPEC_ID), -1)
                if number in constants:
                    _set_constant(words, item, constants[number])
            self._promote_entry(words, stage, entry)
            words = _without_text(words, self.all(*_TEXT_OPS))
        return struct.pack(f"<{len(words)}I", *words)

    def _promote_entry(self, words: list[int], stage: Stage, entry: str) -> None:
        entries = self.all(Op.ENTRY_POINT)
        for item in entries:
            if _STAGES.get(item.operands[0]) == stage and item.text(2) == entry:
                first, end = entries[0].at, item.at + 1 + len(item.operands)
                words[first:end] = words[item.at : end] + words[first : item.at]
                return
        raise BytecodeError(f"the SPIR-V module has no {stage} shader named {entry}")


def _declarations(words: Words) -> list[Instruction]:
    found = []
    at = _HEADER_WORDS
    while at < len(words):
        size, op = divmod(words[at], 1 << 16)
        if size == 0 or at + size > len(words):
            raise BytecodeError("the SPIR-V module is cut short or damaged")
        if op == Op.FUNCTION:
            break
        found.append(Instruction(op, words[at + 1 : at + size], at))
        at += size
    return found


def _without_text(words: list[int], texts: list[Instruction]) -> list[int]:
    """Other instructions refer to strings, so those stay, empty."""
    kept, at = [], 0
    for item in sorted(texts, key=lambda item: item.at):
        kept += words[at : item.at]
        if item.op == Op.STRING:
            kept += [3 << 16 | Op.STRING, item.operands[0], 0]
        at = item.at + 1 + len(item.operands)
    return kept + words[at:]


def _set_constant(words: list[int], constant: Instruction, bits: int) -> None:
    if constant.op == Op.SPEC_CONSTANT:
        for index in range(len(constant.operands) - 2):
            words[constant.at + 3 + index] = bits >> 32 * index & 0xFFFFFFFF
    else:
        op = Op.SPEC_CONSTANT_TRUE if bits else Op.SPEC_CONSTANT_FALSE
        words[constant.at] = words[constant.at] & 0xFFFF0000 | op
