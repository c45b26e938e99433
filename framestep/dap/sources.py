"""A capture's sources as the editor knows them: the user's own files, or else text by reference.

While a saved file does not compile, the editor shows newer text than the one that runs. Lines are
then taken from one to the other by a diff.
"""

from contextlib import suppress
from pathlib import Path, PurePosixPath

from engine.capture.errors import CaptureError
from engine.debug.stepping.moved_lines import moved_line
from engine.replay import Replay
from engine.workspace.workspace import Workspace
from framestep.dap.arguments import Source
from framestep.dap.client import Client
from framestep.dap.connection import Json
from framestep.dap.numbering import Numbering


class Sources:
    def __init__(self, client: Client, workspace: Workspace, replay: Replay) -> None:
        self.replay = replay  # Under the latest edits that compile.
        self._client = client
        self._workspace = workspace
        self._references = Numbering[tuple[str, str]]("source")  # A new text is a new source.

    def describe(self, path: str) -> Json:
        name = PurePosixPath(path).name
        if local := self._local(path):
            return {"name": name, "path": self._client.its_path(local)}
        is_lifted = self.replay.source(path).lifted
        return {
            "name": name,
            "path": path,
            "sourceReference": self._references.number((path, self.shown_text(path))),
            "origin": "lifted from bytecode" if is_lifted else "in the capture",
        }

    def place(self, replay: Replay, path: str, line: int) -> Json:
        """Of a line of the text that this replay runs."""
        shown = moved_line(replay.source(path).text, self.shown_text(path), line)
        return {"source": self.describe(path), "line": self._client.its_line(shown)}

    def shown_text(self, path: str) -> str:
        own = self._workspace.local.texts.get(path) if self._local(path) else None
        return self.replay.source(path).text if own is None else own

    def content(self, reference: int) -> str:
        return self._references[reference][1]

    def path_of(self, source: Source) -> str | None:
        """In the capture."""
        if source.source_reference and not source.path:
            return self._references[source.source_reference][0]
        with suppress(CaptureError):
            return self.replay.source(source.path).path
        file = self._client.our_path(source.path)
        for path in self._workspace.local.files:
            if (local := self._local(path)) and file.exists() and local.samefile(file):
                return path
        return self._references[source.source_reference][0] if source.source_reference else None

    def _local(self, path: str) -> Path | None:
        found = self._workspace.local.files.get(path)
        local = found.match.local if found else None
        return local if local and local.exists() else None
