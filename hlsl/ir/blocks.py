"""How vector code loads a block for each lane, whichever generator makes it.

A row of the block is cut into *pieces* of 4, 2 or 1 words, each of which takes one load. The pieces
of four lanes fill as many 128-bit registers as a piece has words, and `transposed` sorts those out.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from hlsl.ir.details import BlockShape
from hlsl.ir.nodes import Function, Value, walk
from hlsl.ir.ops import Op
from hlsl.ir.rewrite import Rewriter
from hlsl.ir.types import U32, U64

T = TypeVar("T")

# In each four lanes: two of the first vector's, then the same two of the second's.
EVEN, ODD = (0, 2), (1, 3)
_NOWHERE = 0xFFFFFFFF


def pieces(words: int) -> Iterator[tuple[int, int]]:
    """The first word of each, and how many it has."""
    first = 0
    for size in (4, 2, 1):
        while words - first >= size:
            yield first, size
            first += size


def lanes_of_vectors(size: int, lanes: int) -> list[tuple[int, ...]]:
    """For pieces of this size: whose lie end to end in each of the vectors."""
    return [
        tuple(lane for lane in range(lanes) if lane % 4 * size // 4 == vector)
        for vector in range(size)
    ]


def transposed(vectors: Sequence[T], shuffle: Callable[[tuple[int, int], T, T], T]) -> list[T]:
    """A vector for each word, with the lanes in order."""
    if len(vectors) == 1:
        return list(vectors)
    pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
    even, odd = (
        transposed([shuffle(picks, *pair) for pair in pairs], shuffle) for picks in (EVEN, ODD)
    )
    return [word for both in zip(even, odd, strict=True) for word in both]


def as_single_loads(function: Function) -> Function:
    """For a pass that knows only of those."""
    has_blocks = any(type(x) is Value and x.op is Op.LOAD_BLOCK for x in walk(function.body))
    return _SingleLoads(function).rewrite() if has_blocks else function


class _SingleLoads(Rewriter):
    def copy(self, old: Value) -> Value:
        if old.op is Op.LOAD_BLOCK:
            return self._first_offset(old)
        if old.op is not Op.RESULT or (block := old.operands[0]).op is not Op.LOAD_BLOCK:
            return super().copy(old)
        (buffer, pitch), first = map(self.new, block.operands[:2]), self.new(block)
        row, word = divmod(old.immediate, block.detail_as(BlockShape).words)
        offset = self.b.select(first.eq(_NOWHERE), first, first + pitch * row)
        return self.b.load(U32, buffer, offset, 4 * word)

    def _first_offset(self, block: Value) -> Value:
        b, (rows, words) = self.b, block.detail_as(BlockShape)
        buffer, pitch, offset = map(self.new, block.operands)
        reach = pitch.to(U64) * (rows - 1) + (4 * words - 1)
        limit = b.max(b.length(buffer).to(U64), reach) - reach
        return b.select(offset < limit.to(U32), offset, _NOWHERE)
