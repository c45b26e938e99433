"""The types of IR values, and the signatures of functions."""

from enum import Enum
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np


class Type(Enum):
    """What one lane holds. A half is an F32 that has been through FLOAT_TO_HALF and back."""

    BOOL = "bool"
    I8 = "int8"
    U8 = "uint8"
    I16 = "int16"
    U16 = "uint16"
    I32 = "int32"
    U32 = "uint32"
    I64 = "int64"
    U64 = "uint64"
    F32 = "float32"
    F64 = "float64"
    BUFFER = "object"  # A run of bytes with its length. Always uniform.
    VOID = "void"

    __hash__ = object.__hash__  # Enum's own hash is Python code, and types key hot tables.

    def __init__(self, name: str) -> None:
        self.dtype: np.dtype[Any] = np.dtype(name)
        self.size: int = self.dtype.itemsize
        self.bits = self.size * 8
        self.is_float = self.dtype.kind == "f"
        self.is_signed = self.dtype.kind == "i"
        self.is_integer = self.dtype.kind in "iu"
        # Makes a Python number of one, several times as quickly as NumPy's `item`.
        self.python: type[float] = float if self.is_float else int if self.is_integer else bool

    @property
    def unsigned(self) -> "Type":
        """The unsigned integer of the same size."""
        return Type(f"uint{self.bits}")

    def __repr__(self) -> str:
        return self.name


BOOL, BUFFER, VOID = Type.BOOL, Type.BUFFER, Type.VOID
I8, I16, I32, I64 = Type.I8, Type.I16, Type.I32, Type.I64
U8, U16, U32, U64 = Type.U8, Type.U16, Type.U32, Type.U64
F32, F64 = Type.F32, Type.F64


class Port(NamedTuple):
    """A parameter or result."""

    type: Type
    uniform: bool


def uniform(*types: Type) -> tuple[Port, ...]:
    return tuple(Port(type, True) for type in types)


def varying(*types: Type) -> tuple[Port, ...]:
    return tuple(Port(type, False) for type in types)


class Signature(NamedTuple):
    parameters: tuple[Port, ...] = ()
    results: tuple[Port, ...] = ()

    @property
    def shares_lanes(self) -> bool:
        """If so, the callee has as many lanes as its caller, and the same ones active. Otherwise it
        has any number, all active."""
        return not all(port.uniform for port in self.parameters + self.results)

    def fingerprint(self, lanes: int) -> int:
        """Caller and callee must have the same one, or the call is not made."""
        text = repr((self, lanes if self.shares_lanes else None))
        return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


class IRError(Exception):
    """The IR was built wrongly. This is a fault of ours, never of the input."""
