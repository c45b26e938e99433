"""Places in source text."""

from typing import NamedTuple


class Span(NamedTuple):
    """A run of characters on one line. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    length: int = 1


NO_SPAN = Span("", 0, 0, 0)
