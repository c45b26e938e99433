"""Turns a capture and some edits into images. `Replay` is the way in.

The layers keep an edit from redoing what it cannot change:

    timeline    the order of events and their bound state     once for each capture
    segments    rows of draws, and each other command         once for each capture
    work        resolved bindings and packed draws            until a shader's bindings change
    plan        tasks, keyed by their inputs and their code   for each set of edits
    evaluation  the contents of resources, on demand          kept under a memory budget
"""

from importlib import import_module
from typing import TYPE_CHECKING

from engine.replay.job import Job, Progress

__all__ = ["Job", "Progress", "Replay", "Settings"]

if TYPE_CHECKING:
    from engine.replay.replay import Replay
    from engine.replay.session import Settings
else:

    def __getattr__(name: str) -> type:
        """Imports on first use, so that a process that only compiles starts without the rest."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.replay"), name)
