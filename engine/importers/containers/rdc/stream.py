"""Random access to a section of a `.rdc`, which may be far larger than memory."""

import struct
import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import lz4.block

from engine.capture.errors import CaptureError
from engine.importers.file import File

MAX_BLOCK_BYTES = 1 << 20
LZ4, ZSTD = 2, 4

_SEGMENT_BYTES = 4 << 20
_KEPT_SEGMENTS = 4
_LZ4_HISTORY = 64 << 10
_DAMAGED = "the capture is cut short or damaged"


class _Checkpoint(NamedTuple):
    """Where a segment starts. An LZ4 block refers back to the 64 KiB before it."""

    stored_at: int
    history: bytes = b""


class Section:
    """Unpacks a few megabytes at a time, and remembers only how to get back to each of them."""

    def __init__(self, file: File, offset: int, stored_size: int, size: int, flags: int) -> None:
        self.size = size
        self._file = file
        self._offset = offset
        self._stored_end = offset + stored_size
        self._compression = flags & (LZ4 | ZSTD)
        self._starts = [0]
        self._checkpoints = [_Checkpoint(offset)]
        self._kept: dict[int, list[bytes]] = {}
        self._lock = threading.Lock()

    def read(self, offset: int, size: int) -> bytes:
        end = offset + size
        if end > self.size:
            raise CaptureError(_DAMAGED)
        if not self._compression:
            return self._file.read(self._offset + offset, size)
        parts = []
        with self._lock:
            while offset >= self._starts[-1] + _SEGMENT_BYTES + MAX_BLOCK_BYTES:
                deque(self._blocks(len(self._starts) - 1), 0)  # None of these is wanted.
            while offset < end:
                index = bisect_right(self._starts, offset) - 1
                start = self._starts[index]
                for block in self._segment(index):
                    if start <= offset < min(start + len(block), end):
                        parts.append(memoryview(block)[offset - start : end - start])
                        offset += len(parts[-1])
                    start += len(block)
        return b"".join(parts)

    def _segment(self, index: int) -> list[bytes]:
        """Its blocks. Joining them would take longer than unpacking them does."""
        if index not in self._kept:
            if len(self._kept) == _KEPT_SEGMENTS:
                del self._kept[next(iter(self._kept))]
            self._kept[index] = list(self._blocks(index))
        return self._kept[index]

    def _blocks(self, index: int) -> Iterator[bytes]:
        """Those of a segment. After the last, it notes where the next segment starts."""
        (at, history), size = self._checkpoints[index], 0
        while size < _SEGMENT_BYTES and at < self._stored_end:
            (length,) = struct.unpack("<I", self._file.read(at, 4))
            if length > 2 * MAX_BLOCK_BYTES:
                raise CaptureError(_DAMAGED)
            stored = self._file.read(at + 4, length)
            if self._compression == LZ4:
                block = _lz4_block(stored, history)
                history = (block if len(block) >= _LZ4_HISTORY else history + block)[-_LZ4_HISTORY:]
            else:
                block = _zstd_block(stored)
            yield block
            at, size = at + 4 + length, size + len(block)
        if size == 0:
            raise CaptureError(_DAMAGED)
        if index + 1 == len(self._starts):
            self._starts.append(self._starts[index] + size)
            self._checkpoints.append(_Checkpoint(at, history))


def _lz4_block(stored: bytes, history: bytes) -> bytes:
    try:
        block: bytes = lz4.block.decompress(stored, MAX_BLOCK_BYTES, dict=history)
    except lz4.block.LZ4BlockError as error:
        raise CaptureError(_DAMAGED) from error
    return block


def _zstd_block(stored: bytes) -> bytes:
    import zstandard  # Only captures that were recompressed need it.

    try:
        return zstandard.ZstdDecompressor().stream_reader(stored).read(MAX_BLOCK_BYTES)
    except zstandard.ZstdError as error:
        raise CaptureError(_DAMAGED) from error
