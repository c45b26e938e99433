"""A tree, as the rows of it that are in sight."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from tui.text import Run

T = TypeVar("T")
Path = tuple[str, ...]


class Shape(NamedTuple, Generic[T]):
    """How to walk one kind of tree. A node's key is the same from one tree to the next."""

    key: Callable[[T], str]
    can_open: Callable[[T], bool]
    starts_open: Callable[[T], bool]
    children: Callable[[T], Iterable[T]]


class Branch(NamedTuple, Generic[T]):
    node: T
    path: Path
    is_open: bool | None  # None for a leaf.

    @property
    def lead(self) -> Run:
        sign = {True: "▾ ", False: "▸ ", None: "  "}[self.is_open]
        return " " * (len(self.path) - 1) + sign, "dim"


def flatten(
    nodes: Iterable[T], shape: Shape[T], opened: Mapping[Path, bool], above: Path = ()
) -> Iterator[Branch[T]]:
    """`opened` holds what the user has opened and closed."""
    for node in nodes:
        path = (*above, shape.key(node))
        is_open = opened.get(path, shape.starts_open(node)) if shape.can_open(node) else None
        yield Branch(node, path, is_open)
        if is_open:
            yield from flatten(shape.children(node), shape, opened, path)
