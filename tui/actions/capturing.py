"""Going on to another frame, of a running program or of a file that holds several."""

from typing import Literal

from hlsl.classes import dataclass
from tui.actions.registry import Need, Section, action
from tui.interface.ui import Ui
from tui.widgets.prompt import Question


@dataclass
class NextFrame:
    """The UI ends for it, and its caller opens the new frame."""

    can_capture: bool = False
    wanted: int | Literal["capture"] | None = None  # A number is of a frame in this file.


def next_frame(ui: Ui) -> NextFrame:
    return NextFrame()


_RUNNING = Need(
    lambda ui: ui.kept(next_frame).can_capture,
    "No program is running: start one with `framestep capture --on-key`",
)
_SEVERAL = Need(lambda ui: ui.workspace.document.holds_frames, "This file holds one frame")


@action("capture", Section.FILES, "Capture the program again", "ctrl+n", "capture", _RUNNING)
def _capture(ui: Ui) -> None:
    ui.kept(next_frame).wanted = "capture"
    ui.exit()


@action("other_frame", Section.FILES, "Open another frame of a .gfxr file", "", "", _SEVERAL)
def _other_frame(ui: Ui) -> None:
    def answered(text: str) -> None:
        if text.isdecimal() and len(text) < 10:
            ui.kept(next_frame).wanted = int(text)
            ui.exit()
        elif text:
            ui.say(f"A frame is a whole number, not {text!r}", "warning")

    hint = f"This is {ui.workspace.document.which_frame}. Your edits and place go with you"
    ui.ask(Question("Frame", answered, hint=hint))
