"""Finding a stage's inputs among the previous stage's outputs."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from engine.capture.pipelines import InputElement
from hlsl.reflection import Parameter

T = TypeVar("T")
POSITION = "SV_POSITION0"
DISTANCES = ("SV_CLIPDISTANCE", "SV_CULLDISTANCE")


def by_row(rows: Sequence[Parameter], components: Iterable[T]) -> dict[Parameter, list[T]]:
    """Deals a shader's flat list of inputs or outputs out to the rows of its signature."""
    remaining = iter(components)
    return {row: [next(remaining) for _ in range(row.components)] for row in rows}


def by_label(rows: Sequence[Parameter], components: Iterable[T]) -> dict[str, list[T]]:
    return {row.label: values for row, values in by_row(rows, components).items()}


def feeding_element(
    row: Parameter, elements: Sequence[InputElement], by_location: bool
) -> InputElement | None:
    wanted = ("", row.location) if by_location else (row.semantic, row.index)
    return next((each for each in elements if (each.semantic, each.index) == wanted), None)


def feeding_output(
    row: Parameter, outputs: Sequence[Parameter], by_location: bool
) -> Parameter | None:
    if by_location and row.location is not None:
        return next((each for each in outputs if each.location == row.location), None)
    return next((each for each in outputs if each.label == row.label), None)
