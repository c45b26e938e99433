"""Reading the source as in an IDE: names, searches, loops, values and bookmarks."""

from functools import partial

from msgspec.structs import replace

from engine.capture.bookmarks import Bookmark
from engine.capture.errors import CaptureError
from hlsl.span import Span
from tui import tools
from tui.actions.needs import FRAME, PAUSED, SOURCE
from tui.actions.registry import Section, action
from tui.interface.panes import InlineValues
from tui.interface.ui import Ui
from tui.model import Topic
from tui.widgets.prompt import Choice, Question

_SECTION = Section.SOURCE


def _shader(ui: Ui) -> int | None:
    pause, shader = ui.debugging.pause, ui.source.shader
    return pause.trace.subject.shader if pause else shader.id if shader else None


@action("definition", _SECTION, "Go to the definition of a name", "f12", "definition", SOURCE)
def _definition(ui: Ui) -> None:
    from engine.questions.source_search import Symbol

    place, shader = ui.source.running_span(), _shader(ui)

    def go(found: Span) -> None:
        ui.trail.remember()
        ui.source.visit(*found[:3])

    ui.jobs.start(
        "choices", lambda job: Symbol(ui.model.replay(job), place, shader).defined_at(), go
    )


@action("uses", _SECTION, "Find the uses of a name", "* shift+f12", "uses", SOURCE)
def _uses(ui: Ui) -> None:
    ui.tool.show(tools.source_hits.uses_tool(ui.source.running_span(), _shader(ui)))


@action("search_shaders", _SECTION, "Search every shader of the frame", "ctrl+f", "", FRAME)
def _search_shaders(ui: Ui) -> None:
    def search(text: str) -> None:
        if text:
            ui.tool.show(tools.source_hits.search_tool(text))

    ui.ask(Question("In every shader", search, ui.source.word(), "Text or a regular expression"))


@action("rename", _SECTION, "Rename a name in lifted text", "f2", "rename", SOURCE)
def _rename(ui: Ui) -> None:
    from engine.questions.source_search import Symbol

    place, shader, old = ui.source.running_span(), _shader(ui), ui.source.word()

    def rename(name: str) -> None:
        workspace = ui.workspace
        if workspace.text(place.file) != workspace.replay.source(place.file).text:
            raise CaptureError("The last edit of this file has to compile first")
        ui.apply(lambda job: [Symbol(ui.model.replay(job), place, shader).renamed(name.strip())])

    ui.ask(Question(f"Rename {old} to", rename))


@action("loop_table", _SECTION, "Show the loop as a table", "J", "loop", PAUSED, SOURCE)
def _loop_table(ui: Ui) -> None:
    ui.tool.show(tools.loop_table.LoopView(ui.debugging, *ui.source.running_place()).tool())


@action("inline_values", _SECTION, "Values beside the code: short, exact or none")
def _inline_values(ui: Ui) -> None:
    choices = [Choice(each, partial(ui.source.show_values, each)) for each in InlineValues]
    ui.choose("Values beside the code", choices)


action("wrap_lines", _SECTION, "Wrap long lines, or scroll them")(
    lambda ui: ui.source.toggle_wrapping()
)


@action("bookmark", _SECTION, "Bookmark the step, pixel or event", '"', "bookmark", FRAME)
def _bookmark(ui: Ui) -> None:
    from engine.questions.marked_steps import marked_step

    model, pause = ui.model, ui.debugging.pause
    if ui.pane is ui.image and model.shown:
        place = Bookmark(model.event, pixel=model.cursor, view=model.view)
    elif pause and ui.pane is not ui.events:
        place = Bookmark(model.event, step=marked_step(pause.step))
    else:
        place = Bookmark(model.event)
    same = [each for each in ui.workspace.bookmarks if replace(each, note="") == place]

    def keep(note: str) -> None:
        others = (each for each in ui.workspace.bookmarks if each not in same)
        ui.workspace.set_bookmarks([*others, replace(place, note=note)])
        model.announce(Topic.MARKS)
        ui.say(ui.keymap.fill("Marked: {bookmarks} lists the bookmarks"), "note")

    title = f"Bookmark {tools.bookmarks.describe(place)}"
    ui.ask(Question(title, keep, same[0].note if same else "", "A note"))


action("bookmarks", _SECTION, "List the bookmarks", "'", "", FRAME)(
    lambda ui: ui.tool.show(tools.bookmarks.BOOKMARKS)
)
