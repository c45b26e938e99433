"""What the walk back from a value meets, and how those things lead to one another.

An edge either carries *data*, and then a part of the share (see `shares`), or only *steers*: a
condition, an index, a branch that led to a write or kept one from happening.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from engine.debug.origins.pieces import (
    ONLY,
    Component,
    Piece,
    Whole,
)
from engine.debug.origins.reads import Leaf, Names
from engine.debug.origins.tape import Tape
from engine.debug.stepping.subject import Subject
from hlsl.ir.nodes import Value


class Use(NamedTuple):
    value: Value
    time: int
    lane: int
    leaf: int | None = None  # Where it is copied to, which tells equal leaves of its source apart.


class Held(NamedTuple):
    """What a variable holds at some time."""

    leaf: Leaf
    time: int
    lane: int


Target: TypeAlias = Use | Held | Piece


class Edges(NamedTuple):
    data: Sequence[tuple[Target, float]] = ()
    steering: Sequence[Target] = ()


def evenly(data: Iterable[Target], steering: Sequence[Target] = ()) -> Edges:
    return Edges([(target, 1.0) for target in data], steering)


def joined(all_edges: Sequence[Edges]) -> Edges:
    data = [edge for each in all_edges for edge in each.data]
    return Edges(data, [target for each in all_edges for target in each.steering])


class Stretch(NamedTuple):
    """The part of a wave's tape that one run of a statement takes."""

    subject: Subject
    names: Names
    tape: Tape
    began: int

    @property
    def first_thread(self) -> int:
        return self.tape.wave * self.subject.start.function.lanes

    def piece(self, lane: int, whole: Whole, component: Component = ONLY) -> Piece:
        return Piece(self.first_thread + lane, whole, component)
