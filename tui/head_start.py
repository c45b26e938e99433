"""Starts the replay while the UI is still being imported, since native code needs no lock.

It only fills caches. Whatever fails here will fail again, and be shown, when the UI asks for it.
"""

import threading
from contextlib import suppress
from itertools import takewhile

from engine.capture.resources import TextureView
from engine.replay import Job, Progress
from engine.workspace.edits import editing
from engine.workspace.trees.passes import Pass, find_passes
from engine.workspace.workspace import Workspace

_POLL_SECONDS = 0.02
_LEAD_SECONDS = 0.2  # A frame that is slower to plan must not keep the UI from appearing.


def passes_of(workspace: Workspace) -> list[Pass]:
    return find_passes(workspace.replay.session.timeline, workspace.events)


class HeadStart:
    def __init__(self, workspace: Workspace, event: int | None) -> None:
        """Without an event it stops at the end of each pass, as the thumbnails will."""
        self._workspace, self._edits = workspace, workspace.edits
        self._progress = Progress("Replaying")
        self._job = Job(self._progressed)
        self._is_under_way = threading.Event()
        self._is_wanted = True
        self._running: int | None = None  # The event that it is making its way to.
        self._thread = threading.Thread(target=self._replay, args=[event], name="head start")
        self._thread.start()
        self._is_under_way.wait(_LEAD_SECONDS)  # Until then, two threads would only take turns.

    def hand_over(self, job: Job, event: int | None) -> None:
        """Waits for the pass that is running, if that is on the way to this event."""
        self._is_wanted = False
        try:
            while self._thread.is_alive() and self._leads_to(event):
                job.report(*self._progress)
                self._thread.join(_POLL_SECONDS)
        finally:
            self._job.cancel()

    def close(self) -> None:
        self._job.cancel()
        self._thread.join()

    def _progressed(self, progress: Progress) -> None:
        self._progress = progress
        self._is_under_way.set()  # It is running native code, or has found a shader to compile.

    def _leads_to(self, event: int | None) -> bool:
        if event is None or self._running is None or self._workspace.edits != self._edits:
            return False
        rank = self._workspace.replay.session.timeline.rank
        return rank(self._running) <= rank(event)

    def _replay(self, event: int | None) -> None:
        with suppress(Exception):
            document = self._workspace.document
            replay = document.replay(self._edits).with_job(self._job)
            editing.check(document, replay)
            passes = self._workspace.kept(passes_of) if event is None else []
            ends = [each.calls[-1] for each in passes] if event is None else [event]
            for end in takewhile(lambda _: self._is_wanted, ends):
                self._running = end
                if isinstance(view := replay.default_view(end), TextureView):
                    replay.texels(view, end, browsing=len(ends) == 1)
        self._is_under_way.set()
