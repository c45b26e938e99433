"""The error for a call that cannot be recorded."""


class RecordingError(ValueError):
    """Its text says what is wrong with the call and what to change."""
