"""How native code is called, and the memory that it shares with the machine that runs it.

Every routine is the C function `int main(context, arguments, results)`, which gives 0 if the
machine stopped before it had finished. The last two are blocks that `port_offsets` lays out.
Given a null context, one that LLVM has made just gives the size of its frame.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from hlsl.ir.types import BOOL, Port, Signature


class Loaded(NamedTuple):
    addresses: dict[str, int]  # By symbol.
    keeper: object  # The code is unloaded when this is collected.


class Field(IntEnum):
    """Each is a 64-bit word."""

    STOP = 0
    BUFFERS = 1  # The address of (address, length) pairs.
    LAST_BUFFER = 2  # The index of an empty one, which stands in for handles out of range.
    LINKS = 3  # The address of (tag, code address) pairs, in an open-addressed hash table.
    RESOLVE = 4  # address resolve(key, tag, lanes), which adds a link or returns null.
    STOPPED_CODE = 5
    STOPPED_LOOP = 6


class Stop(IntEnum):
    RUNNING = 0
    CANCELLED = 1
    HALTED = 2
    LOOP_LIMIT = 3
    BAD_WINDOW = 4
    BAD_CALL = 5


# A call's tag is its key XOR its signature's fingerprint, so a callee of another type misses.
LINK_BITS = 12
LINK_MULTIPLIER = 0x9E3779B97F4A7C15
MAX_LINKS = (1 << LINK_BITS) - 1
LINK_SLOTS = 2 << LINK_BITS  # Enough that probing never has to wrap.

MIN_BUFFERS = 64  # The table has at least so many, so the pipeline's own handles need no check.

STACK_SIZE = 64 << 20
MAX_FRAME_SIZE = 24 << 20

UNIFORM_PORT_SIZE = 16  # Enough for a buffer's address and length.
BLOCK_ALIGNMENT = 32


def caller_ports(signature: Signature) -> tuple[Port, ...]:
    """The parameters, after the active lanes if those are shared."""
    active = (Port(BOOL, uniform=False),) if signature.shares_lanes else ()
    return active + signature.parameters


def port_offsets(ports: Sequence[Port], lanes: int) -> list[int]:
    """Of each, and then of the block's end. A boolean is a word, of zeros or of ones."""
    offsets, end = [], 0
    for port in ports:
        size = UNIFORM_PORT_SIZE if port.uniform else lanes * max(port.type.size, 4)
        offsets.append(end + -end % min(size, BLOCK_ALIGNMENT))
        end = offsets[-1] + size
    return [*offsets, end + -end % BLOCK_ALIGNMENT]


def first_slot(tag: int) -> int:
    return tag * LINK_MULTIPLIER % (1 << 64) >> 64 - LINK_BITS
