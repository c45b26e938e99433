"""Every edit, in the set that is in force and in the other."""

from functools import partial

from engine.workspace.edits import shelf
from engine.workspace.wording import counted
from tui.interface.tool import Query, Report, Row, Tool
from tui.interface.ui import Ui
from tui.model import Topic


def _load(query: Query) -> Report:
    entries = shelf.entries(query.workspace.edits)
    own = [_row(entry) for entry in entries if not entry.other_set]
    others = [_row(entry) for entry in entries if entry.other_set]
    rows = own or query.paragraph("No edits: the frame is as captured.", "dim")
    if others:
        rows = [*rows, Row([(" The other set", "heading")]), *others]
    return Report(f"Edits · {counted(len(own), 'edit')} in this set", rows, caveats=())


def _row(entry: shelf.Entry) -> Row:
    role = "dim" if entry.off or entry.other_set else ""
    line = [(" [ ] " if entry.off else " [x] ", role or "changed"), (entry.text, role)]
    return Row(line, partial(_toggle, entry), remove=partial(_remove, entry))


def _toggle(entry: shelf.Entry, ui: Ui) -> None:
    ui.changed(ui.workspace.rearrange(lambda edits: shelf.toggled(edits, entry)))


def _remove(entry: shelf.Entry, ui: Ui) -> None:
    ui.changed(ui.workspace.remove(lambda edit: edit in entry.edits))


EDIT_LIST: Tool = Tool(
    "Edits",
    "Every edit. {open} turns one off or on, and {remove} drops it. {flip_edits} changes places "
    "with the other set, and {fork_edits} makes that a copy of this one.",
    _load,
    (Topic.EDITS,),
    ("flip_edits", "undo", "save"),
    opens="on/off",
)
