"""The members of buffers. Nested structures are flattened, so that `packoffset` can pin each."""

from collections.abc import Iterator
from typing import NamedTuple

from hlsl.bytecode.writer.expressions import LANES, Component, type_name

MAX_ROWS = 4096  # Direct3D's limit.
MAX_MEMBERS = 1024
ROW_BYTES = 16


class UnnamedLayout(Exception):
    """A buffer holds what `Member` cannot describe, and so is declared as plain rows."""


class Member(NamedTuple):
    """A 32-bit scalar, vector or matrix, or an array of them."""

    name: str
    offset: int
    scalar: str
    columns: int = 1
    rows: int = 0  # 0 unless it is a matrix.
    row_major: bool = False
    length: int = 0  # 0 unless it is an array.

    @property
    def declarator(self) -> str:
        kind = type_name(self.scalar, self.columns)
        if self.rows:
            order = "row_major" if self.row_major else "column_major"
            kind = f"{order} {self.scalar}{self.rows}x{self.columns}"
        return f"{kind} {self.name}{f'[{self.length}]' if self.length else ''}"

    @property
    def declaration(self) -> str:
        row, lane = divmod(self.offset // 4, 4)
        place = f"c{row}.{LANES[lane]}" if lane else f"c{row}"
        return f"{self.declarator} : packoffset({place});"

    def lanes(self) -> list[list[str]]:
        """Those in each of the buffer's rows that one element takes."""
        if not self.rows:
            return [list(LANES[: self.columns]) if self.columns > 1 else [""]]
        rows = [[f"_m{r}{c}" for c in range(self.columns)] for r in range(self.rows)]
        return rows if self.row_major else [list(column) for column in zip(*rows, strict=True)]

    @property
    def size(self) -> int:
        lanes = self.lanes()
        return ROW_BYTES * (len(lanes) * max(self.length, 1) - 1) + 4 * len(lanes[-1])

    def words(self) -> Iterator[tuple[int, Component]]:
        """By their number in the buffer."""
        lanes = self.lanes()
        for element in range(max(self.length, 1)):
            variable = f"{self.name}[{element}]" if self.length else self.name
            for row, names in enumerate(lanes, element * len(lanes)):
                for word, lane in enumerate(names, self.offset // 4 + 4 * row):
                    yield word, Component(variable, lane, self.scalar)


def checked(members: Iterator[Member]) -> list[Member]:
    """None of them, if they are too many or any is beyond what a constant buffer can hold."""
    found: list[Member] = []
    try:
        for member in members:
            if len(found) == MAX_MEMBERS or not (1 <= member.columns <= 4 and member.rows <= 4):
                return []
            if member.offset % 4 or member.offset + member.size > MAX_ROWS * ROW_BYTES:
                return []
            found.append(member)
    except UnnamedLayout:
        return []
    return found
