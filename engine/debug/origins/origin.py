"""One value, and the values that it was made from."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import field
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation
from engine.debug.inspect.texels import TexelPlace
from engine.debug.readings import format_leaf
from engine.debug.stepping.trace import Step
from hlsl.classes import dataclass
from hlsl.span import Span


class Kind(StrEnum):
    STATEMENT = "statement"  # Also a branch, an argument, a texture read or a stage's output.
    BLEND = "blend"
    TEXEL = "texel"
    INTERPOLANT = "interpolant"
    ATTRIBUTE = "attribute"  # Also a system value, such as a thread's id.
    CONSTANT = "constant"
    BUFFER = "buffer"
    CLEAR = "clear"
    COPY = "copy"
    INITIAL = "initial"


class Input(NamedTuple):
    origin: Origin
    # How much of the value it accounts for. None if it only chose: a branch, say, or an index.
    share: float | None
    weight: float | None = None  # A texel's in its filter, or a vertex's barycentric coordinate.


class Stop(Protocol):
    """A statement, at one time in one invocation."""

    @property
    def invocation(self) -> Invocation: ...
    @property
    def repetition(self) -> tuple[int, int]:
        """Which run of the statement this is, from 1, and how many the invocation makes."""

    def step(self) -> Step:
        """For the debugger. It may have to trace the invocation."""


@dataclass(eq=False)
class Origin:
    kind: Kind
    name: str
    values: tuple[np.generic, ...]  # Just the components that matter to whatever reads it.
    event: int | None
    find_inputs: Callable[[], Iterable[Input]] = field(default=tuple, repr=False)
    note: str = ""
    span: Span | None = None
    stop: Stop | None = field(default=None, repr=False)
    texel: TexelPlace | None = None
    # The same for the same piece of code in any invocation. None outside a shader.
    site: Hashable = field(default=None, repr=False)
    is_branch: bool = False
    is_source: bool = True  # It comes into its shader from outside.
    relays: bool = False  # It is only its input again, if it has just one.
    unfollowed: str = ""  # Why it may have inputs that are not listed.
    _inputs: list[Input] | None = field(default=None, init=False, repr=False)

    @property
    def inputs(self) -> list[Input]:
        """The largest share first, and those that only chose last."""
        if self._inputs is None:
            try:
                self._inputs = ranked(self.find_inputs())
            except CaptureError as error:
                self._inputs, self.unfollowed = [], str(error).partition("\n")[0]
        return self._inputs

    @property
    def value(self) -> Any:
        """For JSON."""
        plain = [each.item() for each in self.values]
        return plain[0] if len(plain) == 1 else plain

    @property
    def text(self) -> str:
        words = list(map(format_leaf, self.values))
        return words[0] if len(words) == 1 else f"({', '.join(words)})"


def ranked(inputs: Iterable[Input]) -> list[Input]:
    """Each origin once, with shares that add up to 1."""
    merged: dict[Origin, Input] = {}
    for each in inputs:
        if (known := merged.get(each.origin)) and known.share is not None:
            each = known._replace(share=known.share + (each.share or 0))
        merged[each.origin] = each
    total = sum(each.share or 0 for each in merged.values()) or 1
    scaled = [e if e.share is None else e._replace(share=e.share / total) for e in merged.values()]
    return sorted(
        scaled, key=lambda each: (each.origin.is_branch, each.share is None, -(each.share or 0))
    )
