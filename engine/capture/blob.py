"""Bulk data that stays in its file until it is needed."""

from collections.abc import Callable


class Blob:
    """Blobs are equal only to themselves, so that comparing or hashing one never reads it."""

    __slots__ = ("_read", "size")

    def __init__(self, size: int, read: Callable[[], bytes | memoryview]) -> None:
        self.size = size
        self._read = read

    @classmethod
    def of(cls, data: bytes) -> "Blob":
        return cls(len(data), lambda: data)

    def read(self) -> bytes | memoryview:
        """Unpacks the data anew on each call. Raises CaptureError if the file is damaged."""
        return self._read()

    def read_part(self, offset: int, size: int) -> bytes | None:
        """None unless that is quicker than reading it all."""
        return None

    def __reduce__(self) -> tuple[Callable[[bytes], "Blob"], tuple[bytes]]:
        """Another process gets the data, since it has not got the file open."""
        return Blob.of, (bytes(self.read()),)

    def __repr__(self) -> str:
        return f"<{self.size} bytes>"
