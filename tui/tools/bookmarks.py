"""The user's bookmarks."""

from functools import partial
from pathlib import PurePosixPath

from engine.capture.bookmarks import Bookmark
from engine.debug.stepping.subject import name_of
from engine.questions.marked_steps import at_mark
from tui import subjects
from tui.cells import aligned
from tui.interface.tool import Query, Report, Row, Tool
from tui.interface.ui import Ui
from tui.model import Topic

_HELP = (
    "{bookmark} marks the step that is paused, the pixel in the image pane, or else the event. "
    "{open} goes to one and {remove} removes it. {save} puts them in the .fstep file."
)


def describe(mark: Bookmark) -> str:
    if step := mark.step:
        return f"{name_of(step.invocation)} at {PurePosixPath(step.file).name}:{step.line}"
    return "pixel {},{}".format(*mark.pixel) if mark.pixel else f"event {mark.event}"


def _load(query: Query) -> Report:
    marks = sorted(query.workspace.bookmarks, key=lambda mark: mark.event)
    lines = aligned(
        [
            (str(mark.event), "dim"),
            (describe(mark) if mark.step or mark.pixel else query.name_of(mark.event), ""),
            (mark.note, "note"),
        ]
        for mark in marks
    )
    rows = [
        Row(line, partial(_go_to, mark), None, partial(_remove, mark), mark.note)
        for line, mark in zip(lines, marks, strict=True)
    ]
    return Report("Bookmarks", rows or query.paragraph("There are none yet.", "dim"), caveats=())


def _go_to(mark: Bookmark, ui: Ui) -> None:
    ui.model.select(mark.event)
    if mark.step:
        find = subjects.exactly(mark.step.invocation, mark.event)
        ui.start_debugging(find, at_mark(mark.step, mark.note))
    elif mark.pixel:
        ui.model.show_view(mark.view)
        ui.model.point_at(mark.pixel)
        ui.turn_to("image")


def _remove(mark: Bookmark, ui: Ui) -> None:
    ui.workspace.set_bookmarks(each for each in ui.workspace.bookmarks if each != mark)
    ui.model.announce(Topic.MARKS)


BOOKMARKS: Tool = Tool("Bookmarks", _HELP, _load, (Topic.MARKS,), ("bookmark", "save"))
