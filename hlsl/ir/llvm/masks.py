"""How a boolean that varies is kept.

Without mask registers, LLVM packs a vector of bits into bytes wherever it is stored or combined,
and widens it again for each use. So there a *mask* is a word for each lane, as comparisons give it
and as blends take it. A *condition* is always the vector of bits.
"""

from typing import TYPE_CHECKING

from hlsl.ir.types import BOOL, F32, I32

if TYPE_CHECKING:
    from hlsl.ir.llvm.writer import Writer

_NARROWEST_REGISTER = 8  # In lanes.


class BitMasks:
    def __init__(self, w: "Writer") -> None:
        self._w, self.type = w, w.vectors[BOOL]
        self.all = "splat (i1 1)"

    def of(self, condition: str) -> str:
        return condition

    def condition(self, mask: str) -> str:
        return mask

    def of_words(self, words: str) -> str:
        """Of those that are all ones or zero, as in a call's arguments."""
        return self._w.let(f"icmp slt {self._w.vectors[I32]} {words}, zeroinitializer")

    def words(self, mask: str) -> str:
        return self._w.let(f"sext {self.type} {mask} to {self._w.vectors[I32]}")

    def any(self, mask: str) -> str:
        return self._any(mask, self._w.lanes)

    def _any(self, condition: str, lanes: int) -> str:
        bits = self._w.let(f"bitcast <{lanes} x i1> {condition} to i{lanes}")
        return self._w.let(f"icmp ne i{lanes} {bits}, 0")


class WordMasks(BitMasks):
    def __init__(self, w: "Writer") -> None:
        self._w, self.type = w, w.vectors[I32]
        self.all = "splat (i32 -1)"

    def of(self, condition: str) -> str:
        """The fence hides where the words came from, or LLVM would narrow them again."""
        w, floats = self._w, self._w.vectors[F32]
        words = w.once(f"sext {w.vectors[BOOL]} {condition} to {self.type}")
        hidden = w.fenced(floats, w.once(f"bitcast {self.type} {words} to {floats}"))
        mask = w.once(f"bitcast {floats} {hidden} to {self.type}")
        w.know(self._test(mask), condition)
        return mask

    def condition(self, mask: str) -> str:
        return self._w.once(self._test(mask))

    def of_words(self, words: str) -> str:
        return words

    def words(self, mask: str) -> str:
        return mask

    def any(self, mask: str) -> str:
        w, lanes = self._w, self._w.lanes
        while lanes > _NARROWEST_REGISTER:
            whole, lanes = f"<{lanes} x i32>", lanes // 2
            low, high = (
                w.shuffle(whole, mask, "poison", range(first, first + lanes))
                for first in (0, lanes)
            )
            mask = w.let(f"or <{lanes} x i32> {low}, {high}")
        return self._any(w.let(f"icmp slt <{lanes} x i32> {mask}, zeroinitializer"), lanes)

    def _test(self, mask: str) -> str:
        return f"icmp slt {self.type} {mask}, zeroinitializer"
