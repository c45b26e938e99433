"""Splits a program's 32-bit tokens into instructions and their operands."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hlsl.bytecode.dxbc.opcodes import MNEMONICS
from hlsl.bytecode.errors import BytecodeError
from hlsl.classes import dataclass

_EXTENDED = 1 << 31
_MASK, _SWIZZLE = 0, 1
_MODIFIER = _SAMPLE_CONTROLS = 1
_IMMEDIATE_WORDS = {(4, 1): 1, (4, 2): 4, (5, 1): 2, (5, 2): 4}  # By file and component count.
_INDEX_WORDS = (1, 2, 0, 1, 2)  # By representation. From the third on, a register is added.
# How the names of those without an operand begin.
_PLAIN_DECLARATIONS: tuple[str, ...] = (
    "dcl_temps",
    "dcl_indexabletemp",
    "dcl_globalflags",
    "dcl_thread_group",
)
_PLAIN_DECLARATIONS += ("dcl_outputtopology", "dcl_inputprimitive", "dcl_maxout", "dcl_gsinstances")
_PLAIN_DECLARATIONS += ("dcl_tessellator_", "dcl_hs_", "dcl_input_control_", "dcl_output_control_")
_INTERFACE_INSTRUCTIONS = ("fcall", "dcl_function_body", "dcl_function_table", "dcl_interface")


class Index(NamedTuple):
    offset: int
    register: "Operand | None" = None


@dataclass(frozen=True)
class Operand:
    file: int
    indices: tuple[Index, ...] = ()
    swizzle: tuple[int, ...] = (0, 1, 2, 3)
    mask: tuple[int, ...] = (0,)  # The lanes that a destination writes.
    words: tuple[int, ...] = ()  # An immediate's four.
    negate: bool = False
    absolute: bool = False
    non_uniform: bool = False

    @property
    def number(self) -> int:
        return self.indices[0].offset


@dataclass(frozen=True)
class Instruction:
    name: str
    controls: int = 0  # The bits of the first token between the opcode and the length.
    operands: tuple[Operand, ...] = ()
    words: Sequence[int] = ()  # What follows a declaration's operand.
    offsets: tuple[int, ...] = ()  # Of texels, in u, v and w. Empty if all are 0.

    @property
    def saturates(self) -> bool:
        return bool(self.controls & 4)

    @property
    def tests_nonzero(self) -> bool:
        return bool(self.controls & 0x80)


def decode(code: bytes) -> Iterator[Instruction]:
    (count,) = struct.unpack_from("<I", code, 4)
    tokens = struct.unpack_from(f"<{count}I", code)
    position = 2
    while position < count:
        token = tokens[position]
        if token & 0x7FF >= len(MNEMONICS):
            raise BytecodeError(f"instruction {token & 0x7FF} is unknown")
        name = MNEMONICS[token & 0x7FF]
        if name in _INTERFACE_INSTRUCTIONS:
            raise BytecodeError("class linkage (HLSL interfaces) is not supported")
        length = tokens[position + 1] if name == "customdata" else token >> 24 & 0x7F
        if not 0 < length <= count - position:
            raise BytecodeError("the shader's code is damaged")
        yield _instruction(name, token, list(reversed(tokens[position + 1 : position + length])))
        position += length


def _instruction(name: str, token: int, rest: list[int]) -> Instruction:
    """`rest` is the instruction's other tokens, last first."""
    controls = token >> 11 & 0x1FFF
    if name == "customdata":
        return Instruction(name, controls, words=rest[-2::-1])
    offsets: tuple[int, ...] = ()
    while token & _EXTENDED:
        token = rest.pop()
        if token & 0x3F == _SAMPLE_CONTROLS:
            offsets = tuple(((token >> shift & 15) ^ 8) - 8 for shift in (9, 13, 17))
    if name.startswith("dcl_"):
        declared = () if name.startswith(_PLAIN_DECLARATIONS) else (_operand(rest),)
        return Instruction(name, controls, declared, rest[::-1])
    operands = []
    while rest:
        operands.append(_operand(rest))
    return Instruction(name, controls, tuple(operands), offsets=offsets if any(offsets) else ())


def _operand(rest: list[int]) -> Operand:
    first = token = rest.pop()
    modifiers = 0
    while token & _EXTENDED:
        token = rest.pop()
        modifiers = token if token & 0x3F == _MODIFIER else modifiers
    file = first >> 12 & 0xFF
    indices = tuple(_index(first >> 22 + 3 * n & 7, rest) for n in range(first >> 20 & 3))
    words = tuple(rest.pop() for _ in range(_IMMEDIATE_WORDS.get((file, first & 3), 0)))
    swizzle, mask = ((0, 1, 2, 3), (0,)) if words else _selection(first)
    negate, absolute, non_uniform = (bool(modifiers >> bit & 1) for bit in (6, 7, 17))
    return Operand(file, indices, swizzle, mask, (words * 4)[:4], negate, absolute, non_uniform)


def _selection(token: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    mode, bits = token >> 2 & 3, token >> 4
    if token & 3 != 2:
        return (0, 0, 0, 0), (0,)
    if mode == _MASK:
        return (0, 1, 2, 3), tuple(lane for lane in range(4) if bits >> lane & 1)
    if mode == _SWIZZLE:
        return tuple(bits >> 2 * lane & 3 for lane in range(4)), (0,)
    return (bits & 3,) * 4, (bits & 3,)


def _index(representation: int, rest: list[int]) -> Index:
    words = [rest.pop() for _ in range(_INDEX_WORDS[representation])]
    return Index(words[-1] if words else 0, _operand(rest) if representation >= 2 else None)
