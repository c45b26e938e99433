"""Finding one's way about a frame."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.questions.answer import describe_caveats
from engine.replay import Job
from tui import tools
from tui.actions.needs import FRAME, IMAGE
from tui.actions.registry import Section, action
from tui.interface.ui import Ui

if TYPE_CHECKING:
    from engine.questions.pick import Picked

action("passes", Section.TOOLS, "Overview of the passes", "7", "passes", FRAME)(
    lambda ui: ui.tool.show(tools.overview.OVERVIEW)
)
action("inputs", Section.TOOLS, "The event's inputs and outputs", "8", "inputs", FRAME)(
    lambda ui: ui.tool.show(tools.inputs_and_outputs.INPUTS_AND_OUTPUTS)
)
action("browse", Section.TOOLS, "Resource browser", "9", "resources", FRAME)(
    lambda ui: ui.tool.show(tools.resource_browser.RESOURCE_BROWSER)
)
action("previous_pass", Section.MOVING, "Select the end of the previous pass", "{", "", FRAME)(
    lambda ui: ui.events.step_pass(-1)
)
action("next_pass", Section.MOVING, "Select the end of the next pass", "}", "next pass", FRAME)(
    lambda ui: ui.events.step_pass(1)
)


@action("pick", Section.TOOLS, "Select the draw that made this pixel", ".", "pick", IMAGE)
def _pick(ui: Ui) -> None:
    from engine.questions.pick import pick

    model, shown = ui.model, ui.model.shown
    assert shown
    event, (x, y) = model.event, model.cursor

    def work(job: Job) -> Picked:
        return pick(model.replay(job), shown.view, x, y, event, shown.sample)

    def done(found: Picked) -> None:
        ui.trail.remember()
        model.point_at((x, y))
        ui.events.go_to_event(found.event)
        said = f"Event {found.event} last wrote {x},{y}"
        if found.caveats:
            ui.say(f"{said}, but that depends on {describe_caveats(found.caveats)}", "warning")
        else:
            ui.say(said, "note")

    ui.jobs.start("pick", work, done, activity="Finding the draw")
