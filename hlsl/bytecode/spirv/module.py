"""A SPIR-V module as instructions, with the names and decorations of its ids."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec

from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.bytecode.spirv.grammar import DECORATIONS, OPCODES
from hlsl.options import RAY_STAGES, Stage

MAGIC = b"\x03\x02\x23\x07"
PROFILES = {stage: f"{stage.prefix}_6_6" for stage in Stage}
STAGES = {  # By execution model.
    0: Stage.VERTEX,
    1: Stage.HULL,
    2: Stage.DOMAIN,
    3: Stage.GEOMETRY,
    4: Stage.PIXEL,
    5: Stage.COMPUTE,
    **dict(enumerate(RAY_STAGES, 5313)),
    5364: Stage.AMPLIFICATION,
    5365: Stage.MESH,
}
_REFUSED_MODELS = {6: "an OpenCL kernel", 5267: "NVIDIA's task stage", 5268: "NVIDIA's mesh stage"}
HEADER_WORDS = 5
MAX_DEPTH = 64  # Of types within types, and of constants made from constants.

Words = tuple[int, ...]
Decorations = dict[str, int]  # One without a value has 0.


class Instruction(msgspec.Struct, frozen=True):
    op: str  # Its name without "Op", or its number if we know none.
    operands: Words
    opcode: int

    def literal(self, first: int) -> bytes:
        """The string that starts at this operand."""
        words = self.operands[first:]
        return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]

    def text(self, first: int) -> str:
        return self.literal(first).decode(errors="replace")

    def after_text(self, first: int) -> Words:
        return self.operands[first + len(self.literal(first)) // 4 + 1 :]


class Module:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(MAGIC) or len(data) < 4 * HEADER_WORDS:
            raise BytecodeError("the shader is not a SPIR-V module")
        self.words: Words = struct.unpack_from(f"<{len(data) // 4}I", data)
        self.instructions: list[Instruction] = []  # Those before the first function.
        self._by_op: dict[str, list[Instruction]] = defaultdict(list)
        self._code_start = HEADER_WORDS
        for instruction in _decoded(self.words, HEADER_WORDS):
            if instruction.op == "Function":
                break
            self._code_start += 1 + len(instruction.operands)
            self.instructions.append(instruction)
            self._by_op[instruction.op].append(instruction)
        self._decorations: dict[Words, Decorations] = defaultdict(dict)
        with reading("the SPIR-V module"):
            self._names = {item.operands[:1]: item.text(1) for item in self.all("Name")}
            self._names |= {item.operands[:2]: item.text(2) for item in self.all("MemberName")}
            self.instruction_sets = {
                item.operands[0]: item.text(1) for item in self.all("ExtInstImport")
            }
            self._read_decorations()

    @cached_property
    def code(self) -> list[Instruction]:
        return list(_decoded(self.words, self._code_start))

    @property
    def code_words(self) -> Words:
        return self.words[self._code_start :]

    @property
    def generator(self) -> int:
        """The number that Khronos gave the compiler."""
        return self.words[2] >> 16

    def all(self, *ops: str) -> list[Instruction]:
        return [item for op in ops for item in self._by_op.get(op, ())]

    def name(self, *target: int) -> str:
        """Of an id, or of a structure's member by its index."""
        return self._names.get(target, "")

    def rename(self, names: Mapping[int, str]) -> None:
        self._names |= {(number,): name for number, name in names.items() if name}

    def decorations(self, *target: int) -> Decorations:
        return self._decorations.get(target, {})

    def stage(self) -> Stage:
        """That of the first entry point."""
        with reading("the SPIR-V module"):
            model = self.all("EntryPoint")[0].operands[0]
        if model not in STAGES:
            raise unsupported(_REFUSED_MODELS.get(model, f"the execution model {model}"))
        return STAGES[model]

    def _read_decorations(self) -> None:
        for op, size in (("Decorate", 1), ("MemberDecorate", 2)):
            for item in self.all(op):
                kind, value, *_ = (*item.operands[size:], 0)
                self._decorations[item.operands[:size]][DECORATIONS.get(kind, str(kind))] = value
        for op, size in (("GroupDecorate", 1), ("GroupMemberDecorate", 2)):
            for item in self.all(op):
                for start in range(1, len(item.operands), size):
                    target = item.operands[start : start + size]
                    self._decorations[target] |= self.decorations(item.operands[0])


def _decoded(words: Words, at: int) -> Iterator[Instruction]:
    end = len(words)
    while at < end:
        size, opcode = words[at] >> 16, words[at] & 0xFFFF
        if size == 0 or at + size > end:
            raise BytecodeError("the SPIR-V module is cut short or damaged")
        yield Instruction(OPCODES.get(opcode) or str(opcode), words[at + 1 : at + size], opcode)
        at += size


def unsupported(feature: str) -> BytecodeError:
    return BytecodeError(f"the shader uses {feature}, which cannot be lifted")


def damaged(cause: str) -> BytecodeError:
    return BytecodeError(f"the SPIR-V module is damaged: {cause}")
