"""Work that is kept off the UI thread.

Each lane is one thread. A job cancels those before it in its lane, unless it is `queued` behind
them. Its result, or why it failed, is handed over on the UI thread; a cancelled one hands over
nothing.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import field
from functools import partial
from logging.handlers import RotatingFileHandler
from typing import Any, TypeVar

from engine.capture.errors import CaptureError
from engine.replay import Job, Progress
from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError
from hlsl.folders import user_folder
from hlsl.ir.machine import Cancelled

T = TypeVar("T")

CANCELLED = "Cancelled"
_NOTICEABLE_SECONDS = 0.15
_MAX_LOG_BYTES = 1 << 20


@dataclass(eq=False)
class _Started:
    lane: str
    progress: Progress
    failed: Callable[[str], None]
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.job = Job(partial(setattr, self, "progress"))


class Jobs:
    """`post` runs a function on the UI thread. `changed` is called as jobs start and end."""

    def __init__(
        self,
        post: Callable[[Callable[[], None]], Any],
        report: Callable[[str], None],
        changed: Callable[[], None],
    ) -> None:
        self._post = post
        self._report = report
        self._changed = changed
        self._lanes: dict[str, ThreadPoolExecutor] = {}
        self._live: list[_Started] = []

    def start(
        self,
        lane: str,
        work: Callable[[Job], T],
        done: Callable[[T], object] = lambda result: None,
        failed: Callable[[str], None] | None = None,
        *,
        activity: str = "",
        queued: bool = False,
    ) -> None:
        """A job with an `activity` is one that the user waits for, sees and can cancel."""
        if not queued:
            self.cancel(lane)
        entry = _Started(lane, Progress(activity), failed or self._report)
        self._live.append(entry)
        if lane not in self._lanes:
            self._lanes[lane] = ThreadPoolExecutor(1, f"framestep {lane}")
        self._lanes[lane].submit(self._run, entry, work, done)
        self._changed()

    def hand_over(self, job: Job, early: Callable[[], object]) -> None:
        """From a job's own thread: runs this on the UI thread, unless the job is cancelled."""

        def run() -> None:
            if not job.cancelled:
                early()

        self._post(run)

    def busy(self, lane: str | None = None) -> bool:
        return any(lane in (None, entry.lane) for entry in self._live)

    @property
    def progress(self) -> Progress | None:
        """That of the oldest job that has run for long enough to be noticed."""
        return next((entry.progress for entry in self._noticeable()), None)

    def cancel(self, lane: str) -> None:
        for entry in [entry for entry in self._live if entry.lane == lane]:
            entry.job.cancel()
            self._live.remove(entry)

    def interrupt(self) -> bool:
        """Cancels what the user is waiting for. Returns whether there was any."""
        waited_for = {entry.lane: entry for entry in self._noticeable()}
        for entry in waited_for.values():
            self.cancel(entry.lane)
            entry.failed(CANCELLED)
        self._changed()
        return bool(waited_for)

    def close(self) -> None:
        for lane, thread in self._lanes.items():
            self.cancel(lane)
            thread.shutdown(wait=False, cancel_futures=True)

    def _noticeable(self) -> list[_Started]:
        before = time.monotonic() - _NOTICEABLE_SECONDS
        return [entry for entry in self._live if entry.progress.activity and entry.started < before]

    def _run(self, entry: _Started, work: Callable[[Job], T], done: Callable[[T], object]) -> None:
        outcome: Callable[[], object]
        try:
            entry.job.check()
            outcome = partial(done, work(entry.job))
        except Exception as error:
            outcome = partial(entry.failed, explain(error))
        self._post(partial(self._finish, entry, outcome))

    def _finish(self, entry: _Started, outcome: Callable[[], object]) -> None:
        if entry in self._live:
            self._live.remove(entry)
            try:
                outcome()
            except Exception as error:
                self._report(explain(error))
        self._changed()


def explain(error: Exception) -> str:
    """One line for the user. What is a fault of ours is logged as well."""
    if isinstance(error, Cancelled):
        return CANCELLED
    if isinstance(error, CaptureError | CompileError):
        return str(error).partition("\n")[0]
    log = user_folder("state") / "errors.log"
    with suppress(OSError):
        log.parent.mkdir(parents=True, exist_ok=True)
        entry = {"msg": time.ctime(), "exc_info": (type(error), error, error.__traceback__)}
        handler = RotatingFileHandler(log, "a", _MAX_LOG_BYTES, 1, "utf-8", errors="replace")
        with closing(handler):
            handler.emit(logging.makeLogRecord(entry))
    return f"Internal error: {type(error).__name__}: {error} (details are in {log})"
