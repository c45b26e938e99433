"""Keeps Python's cycle collector out of work that makes many objects and little garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

RELAXED = 50_000, 20, 100  # Thresholds.
_MANY_OBJECTS = 50_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """It would otherwise walk everything again each time the objects grow by a quarter."""
    if not gc.isenabled():  # Whoever paused it, perhaps on another thread, may resume it at once.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        if gc.get_count()[0] > _MANY_OBJECTS:
            gc.collect(1)  # Left to itself, it would walk them twice as they came of age.


@contextmanager
def collector_relaxed() -> Iterator[None]:
    """For work that may go on for too long to do without it."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < RELAXED[0]:  # As above, or the program has chosen to do without it.
        yield
        return
    gc.set_threshold(*RELAXED)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
