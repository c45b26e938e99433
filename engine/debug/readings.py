"""Values as a debugger shows them: a tree by member and element, as JSON or as text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from engine.capture.values import dtype_of
from engine.debug.float_words import holds_floats
from hlsl.classes import dataclass
from hlsl.reflection import ArrayLayout, Field, Layout, NumericLayout, Scalar, StructLayout

# A number with the exact bits that the shader holds, the description of a resource, or None for
# what has not been given a value.
Leaf: TypeAlias = np.generic | str | None

# Gives the leaf at an offset, which counts in whatever unit the layout does.
Source: TypeAlias = Callable[[int, NumericLayout], Leaf]

# From an address and the name of a type: where that is in words, and what lies there.
Follow: TypeAlias = Callable[[int, str], "tuple[str, Reading | None]"]

_SUMMARY_ITEMS = 4
_UNSET = "?"
_SWIZZLE = re.compile(r"(.+)(?:\.([xyzwrgba]+)|\[([0-3])\])")
_MATRIX = re.compile(r"\dx\d$")


class Style(StrEnum):
    """A watch asks for one with a suffix, as in `flags, x`. All but a colour show the same bits."""

    HEX = "x"
    BINARY = "b"
    FLOAT = "f"
    INTEGER = "i"
    UNSIGNED = "u"
    COLOR = "c"
    NATURAL = ""


@dataclass(frozen=True, slots=True)
class Reading:
    """A variable or expression, or a part of one. Nothing is read until it is asked for."""

    name: str
    layout: Layout
    source: Source
    offset: int = 0
    changes: frozenset[int] = frozenset()  # The offsets of the leaves that have just changed.
    parent_path: str = ""
    style: Style = Style.NATURAL
    bits: tuple[int, int] | None = None  # Of a bit field.
    follow: Follow | None = None  # For the pointers in it.
    floats: frozenset[int] = frozenset()  # The offsets of integers that hold floats' bits.

    @property
    def type(self) -> str:
        return self.layout.name

    @property
    def path(self) -> str:
        """An HLSL expression for it, such as "lights[2].color"."""
        dot = "." if self.parent_path and not self.name.startswith("[") else ""
        return self.parent_path + dot + self.name

    @property
    def changed(self) -> bool:
        return bool(self.changes)

    @property
    def child_count(self) -> int:
        """Members, elements or rows. Scalars and vectors have none."""
        match self.layout:
            case StructLayout(fields=fields):
                return len(fields)
            case ArrayLayout(count=count):
                return count
        return self.layout.rows if _MATRIX.search(self.type) or self.layout.rows > 1 else 0

    @property
    def children(self) -> list["Reading"]:
        return [self.child(index) for index in range(self.child_count)]

    def child(self, index: int) -> "Reading":
        match self.layout:
            case StructLayout(fields=fields):
                return self._part(fields[index])
            case ArrayLayout(element=element) as array:
                return self._part(Field(f"[{index}]", array.offset_of(index), element))
        first = self.layout.offsets()[index * self.layout.columns]
        return self._part(Field(f"[{index}]", first, _row(self.layout)))

    @property
    def leaves(self) -> list[Leaf]:
        layout = self.layout
        if not isinstance(layout, NumericLayout):
            return [leaf for child in self.children for leaf in child.leaves]
        leaves = [self.source(self.offset + at, layout) for at in layout.offsets()]
        return [_bit_field(leaves[0], layout.scalar, *self.bits)] if self.bits else leaves

    @property
    def pointee(self) -> "Reading | None":
        """What a pointer points to. It is no child, since pointers may lead round in a circle."""
        found = self._followed()[1]
        return found and replace(found, name="Get()", parent_path=self.path, style=self.style)

    @property
    def is_pointer(self) -> bool:
        return isinstance(self.layout, NumericLayout) and bool(self.layout.pointee)

    def _followed(self) -> "tuple[str, Reading | None]":
        if isinstance(self.layout, NumericLayout) and self.layout.pointee and self.follow:
            [address] = self.leaves
            if isinstance(address, np.integer) and address:
                return self.follow(int(address), self.layout.pointee)
        return "", None

    @property
    def value(self) -> Any:
        """For JSON: a number, a list for a vector, matrix or array, a dict for a struct."""
        if isinstance(self.layout, StructLayout):
            return {child.name: child.value for child in self.children}
        if self._is_compound:
            return [child.value for child in self.children]
        plain = [leaf.item() if isinstance(leaf, np.generic) else leaf for leaf in self.leaves]
        return plain if len(plain) > 1 else plain[0]

    @property
    def text(self) -> str:
        """One line. That of a large value is cut short: its children hold the rest."""
        if self._is_compound:
            parts = [self.child(i).text for i in islice(range(self.child_count), _SUMMARY_ITEMS)]
            return "{" + ", ".join(parts + ["…"] * (self.child_count > _SUMMARY_ITEMS)) + "}"
        if self.style is Style.COLOR and (color := self.color):
            return "#" + bytes(color).hex()
        if self.is_pointer and not self.style and isinstance(address := self.value, int):
            place = self._followed()[0]
            return (f"0x{address:X}" if address else "null") + (f" ({place})" if place else "")
        words = [format_leaf(leaf, self.style) for leaf in self.leaves]
        return words[0] if len(words) == 1 else f"({', '.join(words)})"

    @property
    def color(self) -> tuple[int, ...] | None:
        """A byte for each of red, green, blue and any alpha, if this can stand for a colour."""
        leaves = [] if self._is_compound else self.leaves
        if len(leaves) not in (1, 3, 4) or not all(isinstance(x, np.floating) for x in leaves):
            return None
        channels = np.nan_to_num(np.array(leaves * 3 if len(leaves) == 1 else leaves, np.float64))
        return tuple(int(each) for each in np.rint(channels.clip(0, 1) * 255))

    def changed_parts(self) -> Iterator["Reading"]:
        """The largest parts that changed as a whole. A vector or matrix is never split.
        This is for layouts that count leaves."""
        if isinstance(self.layout, NumericLayout) or len(self.changes) == self.layout.size:
            yield from [self] * self.changed
            return
        indices: Sequence[int] = range(self.child_count)
        if isinstance(self.layout, ArrayLayout):
            indices = sorted({(at - self.offset) // self.layout.stride for at in self.changes})
        for index in indices:
            yield from self.child(index).changed_parts()

    def find(self, path: str) -> "Reading | None":
        """The part with this path."""
        if path == self.path:
            return self
        if not path.startswith((f"{self.path}.", f"{self.path}[")):
            return None
        return next(filter(None, (child.find(path) for child in self.children)), None)

    def offsets_of(self, path: str) -> Sequence[int]:
        """The leaves of the part with this path, which may end in a swizzle; none if there is no
        such part. This too is for layouts that count leaves."""
        if part := self.find(path):
            return range(part.offset, part.offset + part.layout.size)
        swizzle = _SWIZZLE.fullmatch(path)
        if not swizzle or not (part := self.find(swizzle[1])) or part._is_compound:
            return ()
        picks = ["xyzwrgba0123".index(letter) % 4 for letter in swizzle[2] or swizzle[3]]
        return [part.offset + pick for pick in picks] if max(picks) < part.layout.size else ()

    @property
    def _is_compound(self) -> bool:
        return not isinstance(self.layout, NumericLayout) or self.child_count > 0

    def _part(self, field: Field) -> "Reading":
        first = self.offset + field.offset
        changes = self.changes and self.changes.intersection(
            range(first, first + field.layout.size)
        )
        is_float = not self.style and holds_floats(field.layout, first, self.floats)
        return replace(
            self,
            style=Style.FLOAT if is_float else self.style,
            name=field.name,
            layout=field.layout,
            offset=first,
            changes=changes,
            parent_path=self.path,
            bits=field.bits,
        )


class Watched(NamedTuple):
    text: str
    reading: Reading | str  # Or why there is none.


def vector_layout(scalar: Scalar, count: int) -> NumericLayout:
    """It counts leaves."""
    name = _SPELLINGS.get(scalar, f"{scalar}_t") + (str(count) if count > 1 else "")
    return NumericLayout(name, count, scalar, 1, count, count, 1)


def vector_reading(name: str, scalar: Scalar, leaves: Sequence[Leaf]) -> Reading:
    return Reading(name, vector_layout(scalar, len(leaves)), lambda at, _: leaves[at])


def text_reading(name: str, type: str, text: str) -> Reading:
    return Reading(name, NumericLayout(type, 1, Scalar.UINT, 1, 1, 1, 1), lambda *_: text)


def bytes_source(data: NDArray[np.uint8]) -> Source:
    """Reads as a shader would, with zeros past the end."""

    def read(offset: int, layout: NumericLayout) -> Leaf:
        dtype = dtype_of(layout.scalar)
        inside = offset + dtype.itemsize <= len(data)
        number = data[offset : offset + dtype.itemsize].view(dtype)[0] if inside else dtype.type(0)
        return as_scalar(number, layout.scalar)

    return read


def as_scalar(number: np.generic, scalar: Scalar) -> np.generic:
    """A bool or a half, from the wider type that holds it, or a half from its bits."""
    if scalar is Scalar.HALF and number.dtype == np.uint16:
        return number.view(np.float16)
    return number.astype(scalar.value) if scalar in (Scalar.BOOL, Scalar.HALF) else number


_SPELLINGS = {
    Scalar.BOOL: "bool",
    Scalar.INT: "int",
    Scalar.UINT: "uint",
    Scalar.FLOAT: "float",
    Scalar.DOUBLE: "double",
}


def _row(matrix: NumericLayout) -> NumericLayout:
    name, columns = _MATRIX.sub(str(matrix.columns), matrix.name), matrix.columns
    size = columns * matrix.column_stride
    held = matrix.held and (1, matrix.held[1])
    return NumericLayout(name, size, matrix.scalar, 1, columns, 0, matrix.column_stride, held=held)


def _bit_field(word: Leaf, scalar: Scalar, first: int, width: int) -> Leaf:
    """Fields of either sign may share a word, which has the type of the first."""
    if not isinstance(word, np.integer):
        return word
    spare = word.nbytes * 8 - width
    field: np.generic = word.view(scalar.value) << spare - first >> spare
    return field


def _as(kind: str, number: np.generic) -> np.generic:
    """The same bits, as another kind of number. A bool takes four bytes, as in HLSL."""
    wide = np.uint32(number) if isinstance(number, np.bool_) else number
    same: np.generic = wide.view(f"{kind}{wide.nbytes}")
    return same


def _natural(number: np.generic) -> str:
    if isinstance(number, np.bool_):
        return "true" if number else "false"
    return str(number).removesuffix(".0").replace("nan", "NaN").replace("inf", "Inf")


def _padded(prefix: str, code: str, bits_a_digit: int) -> Callable[[np.generic], str]:
    def show(number: np.generic) -> str:
        bits = _as("u", number)
        return f"{prefix}{bits.item():0{bits.nbytes * 8 // bits_a_digit}{code}}"

    return show


_FORMATTERS: dict[Style, Callable[[np.generic], str]] = {
    Style.HEX: _padded("0x", "X", 4),
    Style.BINARY: _padded("0b", "b", 1),
    Style.FLOAT: lambda number: _natural(_as("f", number) if number.nbytes > 1 else number),
    Style.INTEGER: lambda number: str(_as("i", number)),
    Style.UNSIGNED: lambda number: str(_as("u", number)),
}


def format_leaf(leaf: Leaf, style: Style = Style.NATURAL) -> str:
    """A float gets the fewest digits that tell it from its neighbours."""
    if not isinstance(leaf, np.generic):
        return leaf or _UNSET
    return _FORMATTERS.get(style, _natural)(leaf)


def same_leaf(a: Leaf, b: Leaf) -> bool:
    """Compares bits, so that a NaN equals itself and 0 differs from -0."""
    if isinstance(a, np.generic) and isinstance(b, np.generic):
        return a.tobytes() == b.tobytes()
    return type(a) is type(b) and a == b


def split_style(text: str) -> tuple[str, Style]:
    """Takes a suffix such as `, x` off a watch."""
    expression, comma, suffix = text.rpartition(",")
    style = _SUFFIXES.get(suffix.strip()) if comma else None
    return (expression.strip(), style) if style else (text.strip(), Style.NATURAL)


_SUFFIXES = {word: style for style in Style if style for word in (style.value, style.name.lower())}
_SUFFIXES |= {"d": Style.INTEGER, "colour": Style.COLOR}
