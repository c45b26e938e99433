"""The sample captures, by name."""

from engine.capture.model import Capture


def sample(name: str) -> Capture | None:
    import captures

    return captures.load(name) if name in captures.NAMES else None
