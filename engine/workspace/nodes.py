"""A tree of named values that a pane can show, a command can print, and JSON can hold."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, Flag
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from engine.capture.edits import Edit
from engine.capture.resources import BufferView, TextureView
from hlsl.classes import dataclass
from hlsl.reflection import Layout

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class ShaderLink(NamedTuple):
    shader: int
    path: str  # Its main file.
    entry: str


class ResourceLink(NamedTuple):
    view: TextureView | BufferView
    element: Layout | None = None  # What the shader takes a buffer's rows to be.


Setter = Callable[[str], list[Edit]]


@dataclass(eq=False)
class Node:
    """All text in it may be a capture's, so it must be shown as plain text."""

    key: str  # Unique among its siblings, and the same from event to event.
    label: str
    text: str = ""  # A leaf's value, or a summary of the children.
    value: Any = None  # For JSON. Where it is None, the children stand for it.
    expand: Callable[[], Iterable["Node"]] | None = None
    link: ShaderLink | ResourceLink | None = None  # What opening it shows.
    set: Setter | None = None  # Edits that give it a typed value here. May raise CaptureError.
    problem: bool = False  # Something is missing or wrong, and `text` says what.
    starts_open: bool = False
    summarized: bool = False  # `text` says all that is usually wanted of the children.
    is_aside: bool = False  # It may be vast, so it is left out of JSON and of comparisons.
    kind: type = object  # A leaf's, before its value was made plain.

    @cached_property
    def children(self) -> list["Node"]:
        return list(self.expand()) if self.expand else []

    def to_json(self) -> Any:
        if self.value is not None or not self.expand:
            return self.value
        return {child.key: child.to_json() for child in self.children if not child.is_aside}

    def leaves(self, path: str = "") -> Iterator[tuple[str, "Node"]]:
        """Each node without children, under its labels from here down."""
        for child in (each for each in self.children if not each.is_aside):
            name = f"{path} › {child.label}" if path else child.label
            yield from child.leaves(name) if child.children else [(name, child)]


def group(
    key: str, children: Iterable[Node], text: str = "", label: str = "", **fields: Any
) -> Node:
    listed = list(children)
    return Node(key, label or title(key), text, expand=lambda: listed, **fields)


def leaf(key: str, value: Any, label: str = "", **fields: Any) -> Node:
    return Node(
        key, label or title(key), value_text(value), plain(value), kind=type(value), **fields
    )


def record_nodes(record: Struct, setter: Callable[[str], Setter] | None = None) -> Iterator[Node]:
    """A node for each field. `setter` is given a field's dotted path."""

    def walk(part: Struct, prefix: str) -> Iterator[Node]:
        for name in part.__struct_fields__:
            value = getattr(part, name)
            if isinstance(value, Struct):
                children = list(walk(value, f"{prefix}{name}."))
                yield group(
                    name, children, " ".join(child.text for child in children), summarized=True
                )
            else:
                yield leaf(name, value, set=setter(prefix + name) if setter else None)

    return walk(record, "")


def title(key: str) -> str:
    return key.replace("_", " ").capitalize()


def plain(value: Any) -> Any:
    """As JSON, with enums by name."""
    if isinstance(value, Flag):
        return value.name or "COMMON"
    if isinstance(value, Enum):
        return value.value if isinstance(value, str) else value.name
    if isinstance(value, Struct):
        return {name: plain(getattr(value, name)) for name in value.__struct_fields__}
    if isinstance(value, dict):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, float) and _is_float32(value):
        return float(str(np.float32(value)))  # Without the digits that widening it added.
    return value if isinstance(value, str | int | float | None) else repr(value)


def _is_float32(value: float) -> bool:
    return abs(value) <= _FLOAT32_MAX and float(np.float32(value)) == value


def value_text(value: Any) -> str:
    value = plain(value)
    if isinstance(value, list):
        return f"({', '.join(map(value_text, value))})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {value_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace("nan", "NaN").replace("inf", "Inf")
    return str(value).lower() if isinstance(value, bool | None) else str(value)


class Change(NamedTuple):
    path: str
    before: str | None  # None where that side has no such thing.
    after: str | None


def differences(before: Node, after: Node) -> list[Change]:
    """Of two events' states. Which events they are does not count as a difference."""
    old, new = ({path: node.text for path, node in tree.leaves()} for tree in (before, after))
    old.pop("Call › Event", None)
    new.pop("Call › Event", None)
    return [
        Change(path, old.get(path), new.get(path))
        for path in old | new
        if old.get(path) != new.get(path)
    ]
