"""The base of everything in a capture."""

from msgspec import Struct


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Class and field names are part of the .fstep format."""


class Tagged(Record, frozen=True, tag=True):
    """A record that is one case of a union, and so is saved with its class name."""


Float4 = tuple[float, float, float, float]
Int3 = tuple[int, int, int]
