"""Opening the tools."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from engine.capture.errors import CaptureError
from engine.capture.findings import Pixel, Vertex
from engine.debug.errors import DebugError
from engine.questions.answer import describe_caveats
from engine.replay import Job
from engine.workspace.wording import counted
from tui import subjects, tools
from tui.actions.help_page import help_tool
from tui.actions.needs import DRAW, DRAW_OR_RAYS, EDITS, FRAME, IMAGE, PAUSED, SOURCE
from tui.actions.registry import Section, action
from tui.interface.ui import Ui
from tui.widgets.prompt import Choice, Question

if TYPE_CHECKING:
    from engine.questions.find import Match

_SECTION = Section.TOOLS


@action("history", _SECTION, "Pixel history", "h", "history", IMAGE)
def _history(ui: Ui) -> None:
    assert ui.model.shown
    ui.model.pixel = ui.model.cursor
    ui.tool.show(tools.history.history_tool(ui.model.shown, ui.model.sample))


action("findings", _SECTION, "Findings: NaNs, races, bad reads", "!", "findings", FRAME)(
    lambda ui: ui.tool.show(tools.findings.FINDINGS)
)
action(
    "why_nothing",
    _SECTION,
    "Why nothing? What became of the draw",
    "i",
    "why nothing",
    DRAW_OR_RAYS,
)(lambda ui: ui.tool.show(tools.why_nothing.WHY_NOTHING))


@action("vertices", _SECTION, "Vertices and wireframe of the draw", "m", "mesh", DRAW)
def _vertices(ui: Ui) -> None:
    """It opens at the primitive under the cursor, if that is one of this draw's."""
    from engine.debug.origins.stages.primitives import primitive_at

    model = ui.model
    event, view, pixel = model.event, model.view, Pixel(*model.cursor)

    def work(job: Job) -> Vertex | None:
        with suppress(DebugError):
            primitive = primitive_at(model.replay(job), pixel, event, view)
            first = primitive.vertices[0]
            return first if primitive.event == event and isinstance(first, Vertex) else None
        return None

    def show(first: Vertex | None) -> None:
        vertices = tools.vertices.Vertices(instance=first.instance if first else 0)
        ui.tool.show(vertices.tool(), first.index if first else None)

    if model.pixel is None:
        show(None)
    else:
        ui.jobs.start("tool", work, show, activity="Finding the primitive")


action("diff", _SECTION, "Diff with original", "D", "diff", EDITS)(
    lambda ui: ui.tool.show(tools.diff.DIFF)
)
action("sample", _SECTION, "Texels and weights of this statement", "T", "texels", PAUSED)(
    lambda ui: ui.tool.show(tools.sample.SAMPLE)
)
action("ray", _SECTION, "The ray here: its candidates and its hit", "ctrl+r", "ray", PAUSED)(
    lambda ui: ui.tool.show(tools.ray.RAY)
)
action("histogram", _SECTION, "Histogram of the image", "H", "", IMAGE)(
    lambda ui: ui.tool.show(tools.values.HISTOGRAM)
)
action("magnifier", _SECTION, "Magnifier: values round the cursor", "M", "", IMAGE)(
    lambda ui: ui.tool.show(tools.values.MAGNIFIER)
)
action("agreement", _SECTION, "Screenshot agreement and skipped calls", "~", "skipped", FRAME)(
    lambda ui: ui.tool.show(tools.agreement.AGREEMENT)
)
action("source_tree", _SECTION, "Source tree: what matched and what differs")(
    lambda ui: ui.tool.show(tools.source_tree.SOURCE_TREE)
)


@action("usage", _SECTION, "Every use of this texture or buffer", "@", "uses", FRAME)
def _usage(ui: Ui) -> None:
    resource = ui.pane.resource() or (ui.model.shown and ui.model.shown.view.resource)
    if not resource:
        raise CaptureError(ui.keymap.fill("No resource is shown: {resources} chooses one"))
    ui.tool.show(tools.usage.usage_tool(resource))


@action("state_diff", _SECTION, "Diff the state of two events", "K", "compare", FRAME)
def _state_diff(ui: Ui) -> None:
    other = ui.events.nearest_work(-1)
    other = ui.events.nearest_work(1) if other is None else other

    def answered(text: str) -> None:
        ui.tool.show(tools.state_diff.state_diff_tool(ui.events.event_in(text)))

    ui.ask(
        Question(
            f"Compare event {ui.model.event} with event",
            answered,
            "" if other is None else str(other),
        )
    )


@action("lanes", _SECTION, "An expression across the quad, wave or group", "l", "lanes", PAUSED)
def _lanes(ui: Ui) -> None:
    ui.variables.with_expression(
        "Across the lanes", lambda text: ui.tool.show(tools.lanes.lanes_tool(text))
    )


@action("visualize", Section.IMAGE, "Choose a visualizer", "v", "visualize", IMAGE)
def _visualize(ui: Ui) -> None:
    choices = tools.overlays.visualizer_choices(ui)
    none = [Choice("none", partial(ui.model.show_overlay, None))] * bool(ui.model.overlay)
    ui.choose(
        "Visualize",
        [
            *none,
            *choices,
            Choice(
                "cost heat map", partial(ui.perform, "heat_map"), "modelled cycles at each pixel"
            ),
        ],
    )


@action(
    "paint", _SECTION, "Paint an expression at this line over the draw", "p", "paint", SOURCE, IMAGE
)
def _paint(ui: Ui) -> None:
    file, line = ui.source.running_place()

    def paint(expression: str) -> None:
        ui.model.show_overlay(tools.overlays.painting(file, line, expression, ui.image.look))

    ui.variables.with_expression(f"Before line {line}, paint", paint)


@action("find", _SECTION, "Find the first invocation where a condition holds", "F", "find", SOURCE)
def _find(ui: Ui) -> None:
    from engine.questions.debug_session import where
    from engine.questions.find import find

    (file, line), event = ui.source.running_place(), ui.model.event

    def answered(condition: str) -> None:
        def work(job: Job) -> Match:
            return find(ui.model.replay(job), event, file, line, condition)

        def done(found: Match) -> None:
            if found.invocation is None:
                lacks = f", but that depends on {describe_caveats(found.caveats)}"
                never = f"{condition} never holds at line {line} in event {event}"
                ui.say(never + lacks if found.caveats else never, "note")
            else:
                about = f"{condition} holds here, and in {counted(found.matches - 1, 'other')}"
                first = where(found.file, found.line, condition, about)
                ui.start_debugging(subjects.exactly(found.invocation, event), first)

        ui.jobs.start("find", work, done, activity="Searching the draw")

    hint = "An HLSL condition, such as isnan(color.r) or depth > 1"
    ui.ask(Question(f"Before line {line}, find where", answered, hint=hint))


@action("help", Section.FILES, "Help on this pane, and every key", "? f1", "help")
def _help(ui: Ui) -> None:
    tool = ui.tool.tool if ui.pane is ui.tool else None
    subject, about = (tool.name, tool.help) if tool else (ui.pane.KEY.capitalize(), ui.pane.HELP)
    ui.tool.show(help_tool(ui.keymap, subject, about))
