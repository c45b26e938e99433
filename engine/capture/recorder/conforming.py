"""Gives records the types that they declare, so that they can be saved and read back."""

from typing import Any, TypeVar

import msgspec
import numpy as np

from engine.capture.blob import Blob
from engine.capture.record import Record
from engine.capture.recorder.errors import RecordingError

_R = TypeVar("_R", bound=Record)


def conformed(record: _R) -> _R:
    """NumPy's numbers become Python's, and an enum's values its members. Raises RecordingError."""
    kind, blobs = type(record), list[Blob]()

    def plain(value: Any) -> Any:
        if isinstance(value, Blob):
            blobs.append(value)
            return len(blobs) - 1
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        raise RecordingError(f"a {kind.__name__} cannot hold a {type(value).__name__}")

    fields = msgspec.to_builtins(record, enc_hook=plain, builtin_types=(bytes,))
    try:
        return msgspec.convert(fields, kind, dec_hook=lambda _, at: blobs[at])
    except msgspec.ValidationError as error:
        raise RecordingError(f"{kind.__name__}: {error}".replace("`$.", "`")) from None
