"""What goes wrong with compiled shaders, which are untrusted input."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager


class BytecodeError(ValueError):
    """The bytes are damaged, or use something that we cannot read. The message names which."""


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Reports a read past an end, or a reference to nothing, as damage to `what`."""
    try:
        yield
    except BytecodeError:
        raise
    except (struct.error, zlib.error, LookupError, ValueError, ArithmeticError) as error:
        raise BytecodeError(f"{what} is cut short or damaged") from error
