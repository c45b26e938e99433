"""What the binary and the XML form of RenderDoc's chunks have in common."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from engine.capture.errors import CaptureError
from engine.importers.apis.call_stream import Chunk
from hlsl.classes import dataclass

MAX_EXTENSIONS = 64  # In one pNext chain.
SHORTER, LONGER = "is shorter than its known layout", "is longer than its known layout"

_Way = TypeVar("_Way")


@dataclass(frozen=True)
class Clock:
    base: int = 0
    ticks_per_us: float = 1.0

    def __post_init__(self) -> None:
        if not 1e-6 < self.ticks_per_us < 1e12:
            raise CaptureError("the capture's clock is damaged")

    def time(self, ticks: int | None) -> float | None:
        return None if ticks is None else (ticks - self.base) / self.ticks_per_us

    def duration(self, ticks: int | None) -> float | None:
        return None if ticks is None or ticks < 0 else ticks / self.ticks_per_us


class UnreadableChunk(Exception):
    """The rest of one chunk is lost. The text completes "the call ..."."""


def first_fit(ways: Sequence[_Way], decode: Callable[[_Way], Chunk]) -> Chunk:
    """If none fits, the chunk is as far as the first way got."""
    chunk = decode(ways[0])
    if not chunk.problem:
        return chunk
    return next((other for other in map(decode, ways[1:]) if not other.problem), chunk)


def unknown_chunk(number: int, first_id: int) -> Chunk:
    """Calls start with the object that they are made on, which puts an unknown one in its place."""
    return Chunk(f"Unknown call {number}", {"object": first_id}, problem="is not known")
