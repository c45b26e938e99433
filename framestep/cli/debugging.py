"""Commands that follow a pixel, vertex or thread."""

from framestep.cli.inputs import (
    Input,
    takes_input,
)


@takes_input
def debug(source: Input) -> None:
    """Print the trace of a pixel, vertex or thread."""
