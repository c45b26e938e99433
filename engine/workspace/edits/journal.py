"""Keeps a run's edits, drafts and position on disk, so that a killed process loses none of them.

Each run has a folder of its own, which it holds a lock on. So two runs on one capture never touch
each other's state, and a folder that nobody holds is one to offer back.
"""

import hashlib
import secrets
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from engine.capture.atomic import write_atomically
from engine.capture.bookmarks import Bookmark
from engine.capture.edits import Edit
from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation
from engine.capture.fstep import let_go_of, read_fstep, write_fstep
from engine.capture.model import Capture
from engine.debug.stepping.breakpoints import Breakpoint
from engine.workspace.edits.drafts import Drafts, EditorCopy
from hlsl.classes import dataclass
from hlsl.folders import user_folder

VERSION = 1

_NO_CAPTURE = Capture("", (), {}, {}, {}, {}, {})
_LOCK, _STATE, _EDITS = "lock", "state.json", "edits.fstep"


class Position(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where the user was. Nothing in it is checked against the capture."""

    event: int | None = None
    file: str | None = None
    line: int = 1
    pixel: tuple[int, int] | None = None
    invocation: Invocation | None = None  # What is being debugged.
    step: int = 0
    breakpoints: tuple[Breakpoint, ...] = ()
    watches: tuple[str, ...] = ()
    view: dict[str, Any] = msgspec.field(default_factory=dict)  # Any other JSON values.


class _State(msgspec.Struct):
    version: int
    time: float
    stamp: str
    has_edits: bool
    drafts: dict[str, str]
    position: Position
    draft_bases: dict[str, str] = msgspec.field(default_factory=dict)
    copies: dict[str, EditorCopy] = msgspec.field(default_factory=dict)
    file_bases: dict[str, str] = msgspec.field(default_factory=dict)
    bookmarks: tuple[Bookmark, ...] = ()


@dataclass(frozen=True)
class Recovery:
    """What an earlier run left."""

    folder: Path
    time: float
    edits: tuple[Edit, ...] | None  # All of that run's edits. None if it had saved them.
    drafts: dict[str, str]  # Text that was still being typed, by path.
    position: Position
    file_changed: bool  # The capture's file is not as it was then.
    draft_bases: dict[str, str]  # The applied text that each draft was typed over.
    file_bases: dict[str, str]  # The local file's text that each edited source came from.
    bookmarks: tuple[Bookmark, ...] = ()  # Those that the capture's own file lacks.

    @property
    def has_work(self) -> bool:
        return self.edits is not None or bool(self.drafts)


class Journal:
    """`identity` names a capture, and `stamp` its version. Writes raise CaptureError."""

    def __init__(self, identity: str, stamp: str) -> None:
        digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:24]
        self.stamp = stamp
        self._runs = user_folder("state") / "runs" / digest
        self._folder = self._runs / secrets.token_hex(8)
        self._lock: sqlite3.Connection | None = None
        self._written: tuple[Edit, ...] | None = None

    def recoveries(self, capture: Capture) -> list[Recovery]:
        """Newest first. What is damaged, or from a newer framestep, is left where it is."""
        found = (self._read(state.parent, capture) for state in self._runs.glob(f"*/{_STATE}"))
        return sorted(filter(None, found), key=lambda recovery: -recovery.time)

    def write(
        self,
        edits: tuple[Edit, ...] | None,
        drafts: Drafts,
        position: Position,
        file_bases: dict[str, str],
        bookmarks: tuple[Bookmark, ...] = (),
    ) -> None:
        self.claim()
        if edits is not None and edits is not self._written:
            write_fstep(self._folder / _EDITS, _NO_CAPTURE, edits)
            self._written = edits
        state = _State(
            VERSION,
            time.time(),
            self.stamp,
            edits is not None,
            drafts.texts,
            position,
            drafts.bases,
            drafts.copies,
            file_bases,
            bookmarks,
        )
        write_atomically(self._folder / _STATE, msgspec.json.encode(state))

    def discard(self, recovery: Recovery) -> None:
        with suppress(OSError):
            let_go_of(recovery.folder / _EDITS, self._runs)
        shutil.rmtree(recovery.folder, ignore_errors=True)

    def close(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None

    def claim(self) -> Path:
        """This run's own folder."""
        if self._lock is None:
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._lock = _hold(self._folder)
            except (OSError, sqlite3.Error) as error:
                raise CaptureError(f"cannot keep edits in {self._runs}: {error}") from error
        return self._folder

    def _read(self, folder: Path, capture: Capture) -> Recovery | None:
        with (
            suppress(OSError, ValueError, RecursionError, sqlite3.Error, CaptureError),
            closing(_hold(folder)),
        ):
            state = msgspec.json.decode((folder / _STATE).read_bytes(), type=_State)
            if state.version <= VERSION:
                edits = read_fstep(folder / _EDITS, capture).edits if state.has_edits else None
                changed = state.stamp != self.stamp
                drafts = Drafts(state.drafts, state.draft_bases, state.copies)
                drafts.collect()
                return Recovery(
                    folder,
                    state.time,
                    edits,
                    drafts.texts,
                    state.position,
                    changed,
                    drafts.bases,
                    state.file_bases,
                    state.bookmarks,
                )
        return None


def _hold(folder: Path) -> sqlite3.Connection:
    """SQLite's lock works on every system, and ends with the process however that ends."""
    connection = sqlite3.connect(folder / _LOCK, timeout=0, check_same_thread=False)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
