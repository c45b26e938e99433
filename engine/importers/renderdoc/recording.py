"""What a `.rdc` and its `.zip.xml` export both decode to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from engine.capture.blob import Blob
from engine.capture.errors import CaptureError
from engine.capture.model import Screenshot
from engine.importers.renderdoc.schema import Schema, load_schema

MAX_EXTENSIONS = 64  # In one pNext chain.
VULKAN, D3D11 = 8, 1
Node = dict[str, Any]  # A structure's fields: numbers, names, data, lists, nodes and None.

_DRIVERS = {VULKAN: ("vulkan", 0xB), D3D11: ("d3d11", 0x10)}  # Folder, and oldest version.


@dataclass(slots=True)
class Data:
    """A run of bytes in the file, of which any part can be read without the rest."""

    size: int
    _read: Callable[[int, int], bytes]  # Takes an offset and a size.
    _offset: int = 0

    @classmethod
    def of(cls, data: bytes) -> "Data":
        return cls(len(data), lambda offset, size: data[offset : offset + size])

    def part(self, offset: int, size: int) -> "Data":
        """As much of that range as there is."""
        offset = min(offset, self.size)
        return Data(min(size, self.size - offset), self._read, self._offset + offset)

    def read(self) -> bytes:
        return self._read(self._offset, self.size)

    def blob(self) -> Blob:
        return Blob(self.size, partial(self._read, self._offset, self.size))


@dataclass(slots=True)
class Chunk:
    """One call, or one piece of the state in which the frame starts."""

    name: str
    fields: Node
    thread: int | None = None
    time_us: float | None = None
    duration_us: float | None = None
    problem: str = ""  # Why the rest of its fields could not be read.


@dataclass(frozen=True)
class Recording:
    driver: int
    version: int
    chunks: Iterator[Chunk]
    screenshot: Screenshot | None
    tool: str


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


def schema_for(driver: int, driver_name: str, version: int) -> Schema:
    if driver not in _DRIVERS:
        raise CaptureError(
            f"this is a RenderDoc capture of {driver_name or f'API {driver}'}; "
            "only those of Vulkan and Direct3D 11 can be opened"
        )
    folder, oldest = _DRIVERS[driver]
    if version < oldest:
        raise CaptureError(f"the frame's format, {version:#x}, is too old: capture it again")
    return load_schema(folder, version)


def unknown_chunk(number: int, first_id: int) -> Chunk:
    """Calls start with the object that they are made on, which puts an unknown one in its place."""
    return Chunk(f"Unknown call {number}", {"object": first_id}, problem="is not known")
