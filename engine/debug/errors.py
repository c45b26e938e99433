"""The error for a question that has no answer."""

from engine.capture.errors import CaptureError


class DebugError(CaptureError):
    """Its text is one line that says why, such as that no fragment covers the pixel."""
