"""Literals, casts and vectors. Scalar types go by their HLSL names."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

LANES = "xyzw"
BITS = "bits"  # In place of a scalar type: 32 bits as int or uint, whichever needs no cast.

_FLOATS = {"half": ("f2", "h"), "float": ("f4", ""), "double": ("f8", "L")}
_INTEGERS = {  # Width, and how to write a number.
    "int16_t": (16, "int16_t({})"),
    "uint16_t": (16, "uint16_t({})"),
    "int": (32, "{}"),
    "uint": (32, "{}u"),
    "int64_t": (64, "{}ll"),
    "uint64_t": (64, "{}ull"),
}
_CASTS = {"float": "asfloat", "int": "asint", "uint": "asuint", BITS: "asuint"}


class Component(NamedTuple):
    """One 32-bit number that is a variable, or one lane of it."""

    variable: str
    lane: str  # Such as "x" or "_m01". Empty for a scalar.
    scalar: str


def type_name(scalar: str, width: int = 1) -> str:
    return ("uint" if scalar == BITS else scalar) + (str(width) if width > 1 else "")


def construct(scalar: str, parts: Sequence[str], width: int | None = None) -> str:
    if len(parts) == 1:
        return parts[0]
    return f"{type_name(scalar, width or len(parts))}({', '.join(parts)})"


def literal(bits: int, scalar: str) -> str:
    """Reads back as exactly these bits."""
    if scalar == "bool":
        return "true" if bits else "false"
    if scalar in _FLOATS:
        return _float_literal(bits, scalar)
    width, form = _INTEGERS["uint" if scalar == BITS else scalar]
    bits %= 1 << width
    if not scalar.startswith("int"):
        return form.format(hex(bits) if bits > 0xFFFF else bits)
    if bits == 1 << width - 1:
        return f"{scalar}({literal(bits, 'u' + scalar)})"
    return form.format(bits - (bits >> width - 1 << width))


def _float_literal(bits: int, scalar: str) -> str:
    dtype, suffix = _FLOATS[scalar]
    size = int(dtype[1])
    value = np.frombuffer((bits % (1 << 8 * size)).to_bytes(size, "little"), "<" + dtype)[0]
    if np.isfinite(value) and (bits == 0 or abs(value) >= np.finfo(dtype).tiny):
        return str(value) + suffix
    if scalar == "double":
        return f"asdouble({literal(bits, 'uint')}, {literal(bits >> 32, 'uint')})"
    if scalar == "half":
        return f"asfloat16({literal(bits, 'uint16_t')})"
    return f"asfloat({literal(bits, 'uint')})"


def reinterpret(text: str, scalar: str, wanted: str) -> str:
    """The same 32 bits as another type."""
    if scalar == wanted or (wanted == BITS and scalar != "float"):
        return text
    return f"{_CASTS[wanted]}({text})"


def swizzled(components: Sequence[Component]) -> str:
    """These components, which are all of one variable."""
    variable, lane, _ = components[0]
    if not lane and len(components) == 1:
        return variable
    return f"{variable}.{''.join(component.lane or 'x' for component in components)}"


def gather(components: Sequence[Component | int], wanted: str) -> str:
    """A vector of these components. A plain number is the bits of a constant."""
    parts = []
    for variable, run in groupby(components, lambda item: isinstance(item, int) or item.variable):
        items = list(run)
        if variable is True:
            parts += [literal(item, wanted) for item in items if isinstance(item, int)]
        else:
            named = [item for item in items if isinstance(item, Component)]
            parts.append(reinterpret(swizzled(named), named[0].scalar, wanted))
    return construct(wanted, parts, len(components))


def plus(text: str, amount: int) -> str:
    if text.isdecimal():
        return str(int(text) + amount)
    return f"{text} {'-' if amount < 0 else '+'} {abs(amount)}" if amount else text
