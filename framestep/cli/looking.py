"""Commands that show the contents of textures and buffers."""

from typing import Annotated

import typer

from framestep.cli.inputs import (
    Event,
    Input,
    Mip,
    Output,
    Resource,
    Sample,
    Slice,
    takes_input,
    warn_of_skipped,
)
from framestep.cli.output import Json, say_json


@takes_input
def render(
    source: Input,
    output: Output,
    event: Event = None,
    resource: Resource = None,
    mip: Mip = 0,
    slice: Slice = 0,
    sample: Sample = None,
    alpha: Annotated[bool, typer.Option("--alpha", help="Keep alpha in a .png.")] = False,
    json: Json = False,
) -> None:
    """Write the presented image, or any resource: .png, .npy or .exr; .csv or .bin for buffers."""
    from engine.workspace.pictures import Contents

    contents = Contents(source.replay, resource, event, mip=mip, slice=slice, sample=sample or 0)
    contents.save_image(output, alpha=alpha)
    skipped = contents.skipped_inputs()
    warn_of_skipped(skipped)
    if json:
        say_json({"output": output, "resource": contents.view.resource, "skipped": skipped})
