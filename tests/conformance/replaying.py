"""The little of the public API that both suites need beyond the recorder."""

import tempfile
from pathlib import Path

import framestep


def compile_error(text, profile, flags):
    """The CompileError that this source gives, or None."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "test.hlsl")
        path.write_text(text, encoding="utf-8")
        try:
            framestep.compile_hlsl(path, profile=profile, flags=flags)
        except framestep.CompileError as error:
            return error
    return None


class Replayed:
    def __init__(self, recorder):
        self._frame = framestep.open(recorder.finish())
        self._skipped = self._frame.skipped()

    def bytes_of(self, buffer):
        return self._frame.buffer(buffer).tobytes()

    def why_skipped(self, event):
        """The reason that a draw or dispatch did not run, if it did not."""
        return self._skipped.get(event)
