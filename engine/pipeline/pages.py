"""Memory for resources.

Large arrays are mapped straight from the system, since the C allocator would keep gigabytes of
freed ones scattered over its arenas. A few are kept to use again, because a fresh page costs
several times more to touch than to fill.
"""

import mmap
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

from hlsl.ir.machine import Bytes

_CACHE_LINE = 64
_LARGE = 256 << 10
_LARGEST_KEPT = 17 << 20  # A 1080p image of 8 bytes a texel.

# Filled by finalizers, which can run on any thread at any time, so it is changed only by single
# atomic calls.
_spare: deque[mmap.mmap] = deque(maxlen=8)


def zeroed(size: int) -> Bytes:
    """Starts on a cache line, so that no tile's row straddles two."""
    data, is_zero = _allocate(size)
    if not is_zero:
        data.fill(0)
    return data


def unfilled(size: int) -> Bytes:
    """For a caller that writes every byte."""
    return _allocate(size)[0]


def copy_of(array: Bytes) -> Bytes:
    copy = unfilled(len(array))
    copy[:] = array
    return copy


def _allocate(size: int) -> tuple[Bytes, bool]:
    """Also says whether it is all zeros."""
    if size < _LARGE:
        data = np.zeros(size + _CACHE_LINE, np.uint8)
        return data[-data.ctypes.data % _CACHE_LINE :][:size], True
    used = _take_spare(size)
    pages = _map(size) if used is None else used
    data = np.frombuffer(pages, np.uint8)
    if size <= _LARGEST_KEPT:
        weakref.finalize(data, _spare.append, pages)  # Views of `data` keep it alive.
    return data, used is None


def _take_spare(size: int) -> mmap.mmap | None:
    for pages in _spare.copy():
        if len(pages) == size:
            with suppress(ValueError, IndexError):  # Another thread was there first.
                _spare.remove(pages)
                return pages
    return None


def _map(size: int) -> mmap.mmap:
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # Only Linux has this, and not always.
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages
