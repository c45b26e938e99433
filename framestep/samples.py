"""The sample captures, by name."""

import os

import captures
from engine.capture.errors import CaptureError
from engine.capture.model import Capture


def sample(name: str) -> Capture | None:
    """Raises CaptureError for a bare word that names neither a sample nor a file."""
    if name in captures.NAMES:
        return captures.load(name)
    if name.replace("-", "_").isidentifier() and not os.path.lexists(name):
        raise CaptureError(
            f"there is no file or sample called {name}; the samples are {', '.join(captures.NAMES)}"
        )
    return None
