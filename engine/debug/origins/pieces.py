"""What a statement can be found to use. Components of one whole become one origin."""

from typing import NamedTuple

from engine.debug.origins.origin import Kind
from engine.debug.origins.parts import Part
from engine.debug.origins.tape import Entry
from hlsl.classes import dataclass
from hlsl.ir.debug_info import SourceVariable
from hlsl.ir.nodes import Value
from hlsl.reflection import Parameter
from hlsl.span import Span


@dataclass(frozen=True, slots=True)
class Assigned:
    """A variable or a result, by one run of a statement."""

    began: int
    part: Part
    variable: SourceVariable | None


@dataclass(frozen=True, slots=True)
class Stored:
    """Memory, by one run of a statement."""

    began: int
    part: Part


@dataclass(frozen=True, slots=True)
class Unset:
    part: Part


@dataclass(frozen=True, slots=True)
class Decided:
    entry: Entry


@dataclass(frozen=True, slots=True)
class Given:
    """An input of the stage."""

    row: Parameter


@dataclass(frozen=True, slots=True)
class Loaded:
    """From memory that its own group had not written."""

    kind: Kind
    part: Part
    owner: int | None  # None for constants that are in no resource.


@dataclass(frozen=True, slots=True)
class Received:
    """A part of a mesh shader's payload."""

    part: Part


@dataclass(frozen=True, slots=True)
class Carried:
    """Rows of a ray's payload. Like `OfRay`, it is no origin itself, and stands for its inputs."""

    after: Entry | None  # The call that brought it back. None if the shader was given it.


@dataclass(frozen=True, slots=True)
class OfRay:
    """Rows of the ray that a pipeline's shader was given."""


@dataclass(frozen=True, slots=True)
class Called:
    """A texture access, or some other routine."""

    entry: Entry


@dataclass(frozen=True, slots=True)
class Folded:
    """A constant or a macro that has a name in the source, and is only a number once checked."""

    part: Part
    span: Span  # Of its use.


Handed = Carried | OfRay
Whole = Folded | Assigned | Stored | Unset | Decided | Given | Loaded | Received | Handed | Called


class Component(NamedTuple):
    number: int  # Within its part.
    value: Value | None = None
    time: int = 0  # At which it has that value.
    offset: int = 0  # A leaf of its variable, or a byte of its resource.


ONLY = Component(0)


class Piece(NamedTuple):
    thread: int
    whole: Whole
    component: Component
