"""Commands that compare frames."""

from pathlib import Path
from typing import Annotated

from engine.capture.errors import CaptureError
from framestep.cli.inputs import Input, option, takes_input, warn_of_skipped
from framestep.cli.output import Json, answer_no, say, say_json

DifferenceImage = Annotated[
    Path | None, option("-o --output", "OUT.png", "Write both images and their difference.")
]


@takes_input
def diff(source: Input) -> None:
    """Compare two captures, or one with its edits against its original."""


@takes_input
def screenshot(source: Input, output: DifferenceImage = None, json: Json = False) -> None:
    """Compare the replay with the screenshot or thumbnail that the capture holds."""
    from engine.workspace.comparison import screenshot_agreement

    agreement = screenshot_agreement(source.replay)
    if agreement is None:
        raise CaptureError(f"{source.workspace.name} holds no screenshot of a frame that we replay")
    warn_of_skipped(source.replay.skipped_inputs())
    if json:
        say_json(agreement.as_json())
    else:
        say(f"{'Matches' if agreement.matches else 'Differs'}: {agreement.summary}")
    if not agreement.matches:
        answer_no()
