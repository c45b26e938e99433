"""Compiles what a user types, as HLSL that stands at one statement of a shader."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from engine.debug.errors import DebugError
from engine.replay.rehearsal import Rehearsal
from hlsl.abi import BINDING
from hlsl.diagnostics import CompileError
from hlsl.ir.builder import Builder
from hlsl.ir.debug_info import Frame, Scope
from hlsl.ir.machine import Bytes
from hlsl.ir.nodes import Value
from hlsl.ir.types import BOOL
from hlsl.reflection import Binding, NumericLayout

if TYPE_CHECKING:
    from hlsl.compiler import Compiled
    from hlsl.lower.places import Translate
    from hlsl.lower.watch import Watch


@contextmanager
def _as_debug_error(text: str) -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        raise DebugError(f"{text}: {error.diagnostics[0].message}") from None


class Expression:
    """Raises DebugError if the text does not compile there."""

    def __init__(self, compiled: "Compiled", text: str, frame: Frame, scope: Scope | None) -> None:
        from hlsl.lower.watch import compile_watch

        self.text = text
        with _as_debug_error(text):
            self._watch: Watch = compile_watch(compiled, text, frame, scope)
        self.layout = self._watch.layout
        self.bindings: tuple[Binding, ...] = self._watch.bindings  # More than the shader's.

    def emit(self, b: Builder, tables: Sequence[Value], translate: "Translate") -> list[Value]:
        """`tables` are the descriptors and the bindings."""
        from hlsl.lower.watch import lower_expression

        with _as_debug_error(self.text):
            return lower_expression(self._watch, b, tables[0], tables[1], translate)

    def require_numbers(self) -> None:
        if not isinstance(self.layout, NumericLayout):
            raise DebugError(f"{self.text} is a {self.layout.name}, not a number or a vector")


def any_true(leaves: Sequence[Value]) -> Value:
    holds = leaves[0].to(BOOL)
    for leaf in leaves[1:]:
        holds |= leaf.to(BOOL)
    return holds


def binding_table(
    rehearsal: Rehearsal, event: int, compiled: "Compiled", own: Bytes, more: Sequence[Binding]
) -> Bytes:
    """The shader's bindings, which `own` starts with, and then those that expressions add."""
    size = len(compiled.reflection.bindings) * BINDING.itemsize
    added = rehearsal.bind_more(event, compiled.reflection.stage, more) if more else b""
    return np.frombuffer(bytearray(own[:size].tobytes() + added), np.uint8)
