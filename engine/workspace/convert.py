"""Writes a capture for someone else to open."""

from pathlib import Path

from engine.capture.fstep import write_fstep
from engine.workspace import editing
from engine.workspace.document import Document
from engine.workspace.excerpt import excerpt
from engine.workspace.history import Edits
from engine.workspace.privacy import without_paths


def convert(document: Document, edits: Edits, path: Path, event: int | None = None) -> None:
    """As .fstep, without absolute paths. With `event`, just that event and its inputs."""
    editing.refuse_imported(document, path)
    replay = document.replay(edits)
    capture, edits = (replay.capture, edits) if event is None else excerpt(replay, edits, event)
    write_fstep(path, *without_paths(capture, edits, document.options.encoding))
