"""A capture's edits with their undo, and the last frame that they gave."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace

from engine.capture.edits import DrawOnMesh, Edit, ReplaceSource
from engine.capture.errors import CaptureError
from engine.capture.findings import Finding
from engine.capture.model import Capture
from engine.replay import Job, Replay
from engine.replay.shaders.moved_members import Move
from engine.workspace.document import Document
from engine.workspace.edits import editing
from engine.workspace.edits.undo import Edits, History
from engine.workspace.sources.local_sources import LocalSources
from engine.workspace.trees.events import EventTree
from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError, Diagnostic
from hlsl.keeping import Keeper


@dataclass(frozen=True)
class Status:
    """The outcome of the last `refresh`."""

    replay: Replay  # The last good frame.
    edits: Edits | None = None  # What was tried. None before the first refresh.
    problem: str = ""  # One line on why those edits give no frame. Empty if they do.
    diagnostics: tuple[Diagnostic, ...] = ()  # Compile errors, to show in place.
    finding: Finding | None = None  # Where an endless loop was stopped.
    seconds: float = 0.0
    moves: tuple[Move, ...] = ()  # Of buffers' members, by the edits.
    unsettled: str = ""  # What has moved, if the problem is that nobody has said how to read it.


class Edited(Keeper, ABC):
    """Each call that changes the edits is one step of undo, and returns whether it changed them."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.local = LocalSources(document)
        self.original = document.replay()
        self.status = Status(self.original)
        self._lock = threading.RLock()
        self._history = History(editing.initial_edits(document, self.local))
        self._saved = self.edits  # What opening the file again would bring back.
        self._event_trees: dict[Edits, EventTree] = {}
        # For each text that a source has had, the local file's text that it came from.
        self._bases = {(path, text): text for path, text in self.local.texts.items()}

    @abstractmethod
    def _write_journal(self) -> None: ...

    @property
    def name(self) -> str:
        return self.document.name

    @property
    def replay(self) -> Replay:
        return self.status.replay

    @property
    def capture(self) -> Capture:
        """That of `replay`. An edit to a bare shader may change its resources, not its events."""
        return self.replay.capture

    @property
    def events(self) -> EventTree:
        return self.events_under(self.edits)

    def events_under(self, edits: Edits) -> EventTree:
        """Only a mesh changes what an event says."""
        meshes = tuple(edit for edit in edits if isinstance(edit, DrawOnMesh))
        if meshes not in self._event_trees:
            capture = self.document.replay(meshes).capture if meshes else self.document.capture
            self._event_trees[meshes] = EventTree(capture)
        return self._event_trees[meshes]

    @property
    def edits(self) -> Edits:
        """All of them, broken or not. `history.describe_edit` words each one."""
        return self._history.edits

    @property
    def stale(self) -> bool:
        """Whether the edits have changed since the last `refresh` that finished."""
        return self.status.edits != self.edits

    @property
    def unsaved(self) -> bool:
        return len(self.edits) != len(self._saved) or any(e not in self._saved for e in self.edits)

    @property
    def can_undo(self) -> bool:
        return self._history.can_undo

    @property
    def can_redo(self) -> bool:
        return self._history.can_redo

    def text(self, path: str) -> str:
        """A source as last edited, even if it does not compile."""
        edited = editing.edited_texts(self.edits)
        if path in edited:
            return edited[path]
        return self.replay.source(path).original or ""

    def apply(self, edits: Iterable[Edit]) -> bool:
        """See `overrides` for edits made from what a user types."""
        with self._lock:
            edits = list(edits)
            for path, text in editing.edited_texts(tuple(edits)).items():
                self._bases[path, text] = self._base(path)
            return self._push(edits)

    def remove(self, unwanted: Callable[[Edit], bool]) -> bool:
        return self.rearrange(lambda edits: tuple(edit for edit in edits if not unwanted(edit)))

    def exchange(self, old: Edit, new: Edit) -> bool:
        return self.rearrange(lambda edits: tuple(new if each is old else each for each in edits))

    def rearrange(self, change: Callable[[Edits], Edits]) -> bool:
        with self._lock:
            new = editing.carried(self.document, self.edits, change(self.edits))
            return self._kept(self._history.push(new))

    def revert(self, path: str | None = None) -> bool:
        """Goes back to the captured text of one file, or else drops every edit."""
        return self.remove(
            lambda edit: path is None or (isinstance(edit, ReplaceSource) and edit.path == path)
        )

    def undo(self) -> bool:
        with self._lock:
            return self._kept(self._history.undo())

    def redo(self) -> bool:
        with self._lock:
            return self._kept(self._history.redo())

    def checked(self) -> Replay:
        """The replay under all the edits, for a caller that has no use for a last good frame.

        Raises CompileError if they are broken.
        """
        replay = self.document.replay(self.edits)
        editing.check(self.document, replay)
        self.require_layout()
        return replay

    def require_layout(self) -> None:
        """Raises MovedMembers until `MatchMembers` or --layout says how to read them."""
        self._require_layout(self.edits)

    def _require_layout(self, edits: Edits) -> None:
        if moves := editing.unsettled_moves(self.document, edits, self.local):
            raise MovedMembers(moves)

    def refresh(
        self,
        job: Job | None = None,
        event: int | None = None,
        compiled: Callable[[Replay], None] | None = None,
    ) -> Status:
        """Compiles the edits, and replays them as far as `event` (None is the end). `compiled` is
        called in between.

        A failure is in the result, never raised. If the job is cancelled, this raises Cancelled
        and changes nothing.
        """
        edits, started = self.edits, time.perf_counter()
        status = Status(self.replay, edits)
        try:
            replay = self.document.replay(edits)
            working = replay.with_job(job) if job else replay
            editing.check(self.document, working)
            moves = tuple(editing.moves(self.document, edits))
            self._require_layout(edits)
            if compiled:
                compiled(working)
            if view := working.default_view(event):
                working.contents(view.resource, event)
            status = replace(status, replay=replay, moves=moves)
        except MovedMembers as error:
            status = replace(status, problem=error.what, unsettled=error.what)
        except CompileError as error:
            problem = str(error).partition("\n")[0]
            status = replace(status, problem=problem, diagnostics=error.diagnostics)
        except CaptureError as error:
            status = replace(status, problem=str(error), finding=getattr(error, "finding", None))
        with self._lock:
            if edits is self.edits:
                self.status = replace(status, seconds=time.perf_counter() - started)
            return self.status

    def patch(self) -> bytes:
        """The source edits, for `git apply` or `patch -p1 --binary`."""
        return editing.patch(self.document, self.edits, self.local)

    def _base(self, path: str) -> str:
        """The local file's text that the applied text came from."""
        text = self._applied(path)
        return self._bases.get((path, text), editing.original_text(self.document, path) or "")

    def _applied(self, path: str) -> str:
        edited = editing.edited_texts(self.edits).get(path)
        return (editing.original_text(self.document, path) or "") if edited is None else edited

    def _push(self, edits: Iterable[Edit]) -> bool:
        return self._kept(self._history.push(editing.added(self.document, self.edits, edits)))

    def _kept(self, changed: bool) -> bool:
        if changed:
            self._write_journal()
        return changed


class MovedMembers(CaptureError):
    def __init__(self, moves: list[Move]) -> None:
        self.what = "In the source tree, " + "; ".join(move.what for move in moves)
        super().__init__(
            f"{self.what}. Give --layout by-name if the capture is older than that change, or "
            "--layout by-offset if it mends the shader's packing"
        )
