"""Chooses a type for each value in a temporary register, so that a debugger shows it truly.

Registers have no type, and FXC reuses them freely. Lifted code has three variables for register
N: `rN`, `iN` and `uN`. Writes that can reach the same read form a web and must go to the same
one. A first pass over the code finds the webs and counts the types that each is used as.
"""

from collections import Counter
from collections.abc import Iterable

from hlsl.bytecode.writer.expressions import BITS

PREFIXES = {"float": "r", "int": "i", "uint": "u"}

# The latest write to each register and lane, or to any that is in the same web.
Reaching = dict[tuple[int, int], int]


class Banks:
    def __init__(self) -> None:
        self.reaching: Reaching = {}
        self._writes = 0
        self._parents: dict[int, int] = {}
        self._votes: Counter[tuple[int, str]] = Counter()
        self._chosen: dict[int, str] | None = None

    def settle(self, only_floats: bool) -> None:
        """Ends the first pass."""
        totals: Counter[tuple[int, str]] = Counter()
        for (write, scalar), votes in self._votes.items():
            totals[self._web(write), scalar] += votes
        self._chosen = {} if only_floats else dict(key for key, _ in reversed(totals.most_common()))
        self.reaching, self._writes = {}, 0

    @property
    def next_bank(self) -> str:
        """The type that the next write will be kept as. BITS until it is known."""
        return BITS if self._chosen is None else self._bank(self._writes)

    def read(self, register: int, lane: int, scalar: str) -> str:
        write = self._latest(self.reaching, (register, lane))
        self._vote(write, scalar, 2)
        return self._bank(write)

    def write(self, register: int, lanes: Iterable[int], scalar: str) -> str:
        write = self._writes
        self._writes += 1
        self.reaching.update({(register, lane): write for lane in lanes})
        self._vote(write, scalar, 1)
        return self._bank(write)

    def join(self, other: Reaching) -> None:
        """Control can come to this point from where `other` was taken, too."""
        for key in self.reaching.keys() | other.keys():
            mine, theirs = (self._web(self._latest(side, key)) for side in (self.reaching, other))
            if mine != theirs:
                self._parents[theirs] = mine

    @staticmethod
    def _latest(reaching: Reaching, key: tuple[int, int]) -> int:
        return reaching.get(key, -1 - 4 * key[0] - key[1])  # The value that it starts with.

    def _vote(self, write: int, scalar: str, weight: int) -> None:
        if scalar != BITS:
            self._votes[write, scalar] += weight

    def _bank(self, write: int) -> str:
        return (self._chosen or {}).get(self._web(write), "float")

    def _web(self, write: int) -> int:
        while (parent := self._parents.get(write)) is not None:
            self._parents[write] = write = self._parents.get(parent, parent)
        return write
