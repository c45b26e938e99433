"""Keeps keys quick while workers compile and replay. They all share one interpreter lock."""

import asyncio
import gc
import os
import selectors
import sys
import time

from hlsl.ir import threads

_TURN_SECONDS = 0.001
_POLL_SECONDS = 0.01


def put_the_ui_first() -> None:
    """Call it before Textual is imported."""
    os.environ.setdefault("TEXTUAL_FPS", "500")  # At its own 60, a repaint may wait 33 ms.
    sys.setswitchinterval(_TURN_SECONDS)
    threads.give_way()
    gc.disable()  # Importing makes many objects and no garbage.


def collect_in_small_steps() -> None:
    """What has been imported and opened so far is there to stay."""
    gc.freeze()
    gc.set_threshold(3_000, 2, 2_000)
    gc.enable()


def event_loop() -> asyncio.AbstractEventLoop:
    return asyncio.SelectorEventLoop(_SparingSelector())


class _SparingSelector(selectors.DefaultSelector):  # type: ignore[misc, valid-type, unused-ignore]
    """A key takes some twenty turns of the loop to reach the screen, and a poll at each would hand
    the lock to a worker. Other threads' calls join the queue without one."""

    _polled = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0 and time.monotonic() < self._polled + _POLL_SECONDS:
            return []
        ready = super().select(timeout)
        self._polled = time.monotonic()
        return ready
