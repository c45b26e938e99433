"""What an instruction holds beside its operands, where a number or a variable will not do."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hlsl.ir.ops import Op


class Flush(NamedTuple):
    """The widths of the floats whose denormals an instruction takes for zero."""

    operands: tuple[int, ...] = ()
    result: tuple[int, ...] = ()


class Reduction(NamedTuple):
    op: "Op"  # ADD, MUL, MIN, MAX, AND, OR or XOR.


class Swizzle(NamedTuple):
    """Lane i reads lane (i & keep) ^ flip."""

    keep: int
    flip: int


class TexelWord(NamedTuple):
    words: int  # In each texel.
    word: int  # The one to load.


class BlockShape(NamedTuple):
    rows: int
    words: int  # In each row.


class Mark:
    """What a MARK says. `debug_info.py` has the compiler's kinds, and a pass may add its own."""

    __slots__ = ()
