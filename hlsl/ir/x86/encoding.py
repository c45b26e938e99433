"""How x86-64 spells an instruction (Intel's manual, volume 2, chapter 2)."""

from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache
from typing import TypeAlias

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)


class Address:
    """Base + displacement + index × scale, with its part of an instruction worked out."""

    __slots__ = ("base", "displacement", "high_bits", "index", "mode", "rest")

    def __init__(
        self, base: int, displacement: int = 0, index: int | None = None, scale: int = 1
    ) -> None:
        self.base, self.displacement, self.index = base, displacement, index
        is_near = -128 <= displacement < 128
        self.rest = displacement.to_bytes(1 if is_near else 4, "little", signed=True)
        self.high_bits, self.mode = base >> 3, 0x40 if is_near else 0x80
        if index is None and base & 7 != RSP:
            self.mode |= base & 7
            return
        index = RSP if index is None else index  # There, RSP stands for no index.
        self.high_bits |= index >> 3 << 1
        self.mode |= RSP
        self.rest = bytes([scale.bit_length() - 1 << 6 | (index & 7) << 3 | base & 7]) + self.rest


# The same object each time, so that an instruction that holds it can be looked up.
address = lru_cache(1 << 13)(Address)

Place: TypeAlias = int | Address  # A register's number, or memory.


class Condition(IntEnum):
    BELOW, ABOVE_OR_EQUAL, EQUAL, NOT_EQUAL, BELOW_OR_EQUAL, ABOVE = range(2, 8)
    LESS, GREATER_OR_EQUAL, LESS_OR_EQUAL, GREATER = range(12, 16)

    @property
    def opposite(self) -> "Condition":
        return Condition(self ^ 1)

    @property
    def jump(self) -> bytes:
        """A 32-bit distance follows."""
        return bytes([0x0F, 0x80 | self])


def legacy(opcode: str, size: int = 4, prefix: str = "") -> Callable[[int, Place], bytes]:
    """An instruction on general registers. Its first operand may be a part of the opcode."""
    before, middle, rex = bytes.fromhex(prefix), bytes.fromhex(opcode), 0x48 if size == 8 else 0x40

    def encode(register: int, other: Place) -> bytes:
        high, low = rex | register >> 3 << 2, (register & 7) << 3
        if isinstance(other, int):
            return b"%b%c%b%c" % (before, high | other >> 3, middle, 0xC0 | low | other & 7)
        return b"%b%c%b%c%b" % (
            before,
            high | other.high_bits,
            middle,
            other.mode | low,
            other.rest,
        )

    return encode


def vex(name: str, immediate: int | None = None) -> Callable[[int, int, Place], bytes]:
    """An instruction named as the manual has it, such as "256.66.0F38.W0 40"."""
    text, opcode = name.split()
    fields, number = text.split("."), int(opcode, 16)
    table = next(n for n, escape in enumerate(("0F", "0F38", "0F3A"), 1) if escape in fields)
    prefix = next((n for n, each in enumerate(("66", "F3", "F2"), 1) if each in fields), 0)
    # Register numbers are stored inverted, so they are applied with XOR.
    first, second = 0xE0 | table, ("W1" in fields) << 7 | 0x78 | ("256" in fields) << 2 | prefix
    last = b"" if immediate is None else bytes([immediate])

    def encode(register: int, source: int, other: Place) -> bytes:
        high, middle, low = first ^ register >> 3 << 7, second ^ source << 3, (register & 7) << 3
        if isinstance(other, int):
            high, low, rest = high ^ other >> 3 << 5, 0xC0 | low | other & 7, last
        else:
            high, low, rest = high ^ other.high_bits << 5, other.mode | low, other.rest + last
        return b"\xc4%c%c%c%c%b" % (high, middle, number, low, rest)

    return encode


def int32(number: int) -> bytes:
    return number.to_bytes(4, "little", signed=True)


def do_while(body: bytes, condition: Condition) -> bytes:
    """Repeats a body that ends by setting the flags."""
    return body + condition.jump + int32(-len(body) - 6)


def unless(condition: Condition, body: bytes) -> bytes:
    return condition.jump + int32(len(body)) + body
