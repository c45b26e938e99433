"""Named calls with their fields: what a container hands to an API."""

from collections.abc import Callable, Iterator
from typing import Any

from engine.capture.blob import Blob
from engine.capture.model import Screenshot
from hlsl.classes import dataclass

VULKAN, D3D11 = 8, 1  # As RenderDoc numbers them.
Fields = dict[str, Any]  # Of a call or a structure: numbers, names, data, lists, fields, None.


@dataclass(slots=True)
class Data:
    """A run of bytes in the file, of which any part can be read without the rest."""

    size: int
    _read: Callable[[int, int], bytes]  # Takes an offset and a size.
    _offset: int = 0

    @classmethod
    def of(cls, data: bytes) -> "Data":
        return cls(len(data), lambda offset, size: data[offset : offset + size])

    @classmethod
    def in_blob(cls, blob: Blob) -> "Data":
        if isinstance(blob, _DataBlob):
            return blob.data
        return cls(blob.size, lambda offset, size: bytes(blob.read()[offset : offset + size]))

    def part(self, offset: int, size: int) -> "Data":
        """As much of that range as there is."""
        offset = min(offset, self.size)
        return Data(min(size, self.size - offset), self._read, self._offset + offset)

    def read(self) -> bytes:
        return self._read(self._offset, self.size)

    def blob(self) -> Blob:
        return _DataBlob(self)


class _DataBlob(Blob):
    __slots__ = ("data",)

    def __init__(self, data: Data) -> None:
        super().__init__(data.size, data.read)
        self.data = data

    def read_part(self, offset: int, size: int) -> bytes:
        return self.data.part(offset, size).read()


@dataclass(slots=True)
class Chunk:
    """One call, or one piece of the state in which the frame starts."""

    name: str
    fields: Fields
    thread: int | None = None
    time_us: float | None = None
    duration_us: float | None = None
    problem: str = ""  # Why the rest of its fields could not be read.
    may_hold_data: bool = True  # If not, its fields need not be searched for any.


@dataclass(frozen=True)
class CallStream:
    driver: int
    version: int
    chunks: Iterator[Chunk]
    screenshot: Screenshot | None
    tool: str
