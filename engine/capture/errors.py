"""The error for input that cannot be read, and for questions that it cannot answer."""


class CaptureError(Exception):
    """Its text is one line that names the cause."""
