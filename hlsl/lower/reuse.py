"""An entry point that an edit has not reached keeps its IR.

The checker makes new objects of an edited function and of all that call it, and keeps the others.
So two programs are the same if they are made of the same objects.
"""

import weakref
from dataclasses import fields
from typing import NamedTuple

from hlsl.check.tree import Program
from hlsl.ir.debug_info import DebugInfo
from hlsl.ir.nodes import Function
from hlsl.lower.entry import Lowered, lower
from hlsl.reflection import Reflection

_NOT_LOWERED = ("unit", "warnings", "defaults")
_PARTS = [field.name for field in fields(Program) if field.name not in _NOT_LOWERED]


class _Last(NamedTuple):
    parts: list[object]
    function: "weakref.ref[Function]"  # A unit may long outlive the frame that it was checked for.
    reflection: Reflection


def earlier_lowering(program: Program) -> Lowered | None:
    """Without marks."""
    last = program.entry.lowered
    if isinstance(last, _Last) and (function := last.function()) and last.parts == _parts(program):
        return Lowered(function, last.reflection, DebugInfo())
    return None


def lower_plain(program: Program) -> Lowered:
    if lowered := earlier_lowering(program):
        return lowered
    lowered = lower(program, marking=False)
    program.entry.lowered = _Last(
        _parts(program), weakref.ref(lowered.function), lowered.reflection
    )
    return lowered


def _parts(program: Program) -> list[object]:
    """The order of its bindings counts too."""
    return [program.unit.options, [*program.bindings], *(getattr(program, name) for name in _PARTS)]
