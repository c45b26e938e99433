"""Memory for resources.

Large arrays are mapped straight from the system, since the C allocator would keep gigabytes of
freed ones scattered over its arenas. Some are kept to use again, because a fresh page costs
several times more to touch than to fill.
"""

import mmap
import sys
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

from engine.pipeline.filling import fill
from hlsl.ir.machine import Bytes

_CACHE_LINE = 64
_LARGE = 256 << 10
_HUGE_PAGE = 2 << 20
_SPARE_BYTES = 144 << 20

# Filled by finalizers, which can run on any thread at any time, so it is changed only by single
# atomic calls.
_spare: deque[mmap.mmap] = deque()


def zeroed(size: int) -> Bytes:
    """Starts on a cache line, so that no tile's row straddles two."""
    data, is_zero = _allocate(size)
    if not is_zero:
        data.fill(0)
    return data


def unfilled(size: int) -> Bytes:
    """For a caller that writes every byte."""
    return _allocate(size)[0]


def sparse(size: int) -> Bytes:
    """Zeros, for a caller that touches few of them."""
    return zeroed(size) if size < _LARGE else np.frombuffer(_map(size, huge=False), np.uint8)


def copy_of(array: Bytes, threads: int) -> Bytes:
    copy = unfilled(array.size).reshape(array.shape)
    fill(copy, array, threads)
    return copy


def _allocate(size: int) -> tuple[Bytes, bool]:
    """Also says whether it is all zeros."""
    if size < _LARGE:
        data = np.zeros(size + _CACHE_LINE, np.uint8)
        return data[-data.ctypes.data % _CACHE_LINE :][:size], True
    # Linux aligns a mapping to huge pages only if it is made of whole ones.
    mapped = size + -size % _HUGE_PAGE if size > 2 * _HUGE_PAGE else size
    used = _take_spare(mapped)
    pages = _map(mapped) if used is None else used
    data = np.frombuffer(pages, np.uint8, size)
    if mapped <= _SPARE_BYTES // 4:
        weakref.finalize(data, _keep_spare, pages)  # Views of `data` keep it alive.
    return data, used is None


def _keep_spare(pages: mmap.mmap) -> None:
    _spare.append(pages)
    with suppress(IndexError):  # Another thread was there first.
        while sum(map(len, _spare.copy())) > _SPARE_BYTES:
            _spare.popleft()


def _take_spare(size: int) -> mmap.mmap | None:
    for pages in _spare.copy():
        if len(pages) == size:
            with suppress(ValueError, IndexError):
                _spare.remove(pages)
                return pages
    return None


def _map(size: int, huge: bool = True) -> mmap.mmap:
    if sys.platform == "win32":  # Private already. A copying view would take its size twice.
        return mmap.mmap(-1, size)
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    if sys.platform == "linux":
        with suppress(OSError):  # The kernel may have been built without them.
            pages.madvise(mmap.MADV_HUGEPAGE if huge else mmap.MADV_NOHUGEPAGE)
    return pages
