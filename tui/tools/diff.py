"""The edited frame against the original."""

from collections.abc import Iterator
from functools import partial

from engine.capture.edits import Edit, ReplaceSource
from engine.capture.findings import Pixel
from engine.debug.inspect.viewing import SIGN_OF_ZERO
from engine.questions.cost_change import CostChange, ShaderChange
from engine.questions.debug_session import at_step
from engine.questions.diff import Diff, diff_with_original
from engine.workspace.comparison import ImageDifference
from engine.workspace.edits.undo import describe_edit
from engine.workspace.wording import counted
from tui import subjects
from tui.cells import aligned
from tui.interface.tool import Query, Report, Row, Tool, rows_of
from tui.interface.ui import Ui
from tui.layout.tasks import Task
from tui.model import Topic
from tui.pictures import at_size, difference_picture
from tui.text import rounded
from tui.tools.gallery import gallery

_ROLES = {"+": "good", "-": "error", "@": "dim"}


def _load(query: Query) -> Report:
    from tui.profile.choices import choices_for  # The profiler is too slow to import at start-up.

    workspace, replay = query.workspace, query.replay
    title = f"Diff with original · {counted(len(workspace.edits), 'edit')}"
    if not workspace.edits:
        return Report(title, query.paragraph("No edit is left: the frame is as captured.", "dim"))
    original = workspace.original.with_job(replay.job)
    view, sample = (query.shown.view, query.shown.sample) if query.shown else (None, 0)
    near = query.pause.trace.invocation if query.pause else Pixel(*query.pixel)
    gpu = choices_for(workspace).gpu
    found = diff_with_original(
        original, replay, workspace.edits, query.event, near, view=view, sample=sample, gpu=gpu
    )
    rows = []
    if problem := workspace.status.problem:
        rows += query.paragraph(f"▲ The images are of the last good frame: {problem}", "error")
    if found.image:
        rows += _image_rows(found.image, query)
    if found.mismatch:
        rows += query.paragraph(found.mismatch, "strong")
    rows += _parting_rows(found, query)
    rows += _cost_rows(found.cost) if found.cost else []
    for edit in workspace.edits:
        remove = partial(_remove, edit)
        rows += [Row(()), Row([(f" {describe_edit(edit)}", "heading")], remove=remove)]
        if isinstance(edit, ReplaceSource):
            rows += _source_rows(edit.path, found.sources.get(edit.path, ""))
    for shader in found.cost.shaders if found.cost else ():
        rows += _shader_rows(shader)
    return Report(title, rows, caveats=found.caveats)


def _image_rows(images: ImageDifference, query: Query) -> list[Row]:
    pictures = {
        "Before": partial(at_size, images.before, query.look),
        "After": partial(at_size, images.after, query.look),
        "Difference": partial(difference_picture, images),
    }
    share = f"{images.changed / images.mask.size:.2%}"
    text = f"{images.changed:,} of {counted(images.mask.size, 'pixel')} changed ({share})"
    if bounds := images.bounds:
        text += f", within {bounds[0]},{bounds[1]} to {bounds[2] - 1},{bounds[3] - 1}"
        greatest = images.difference.max().item()
        size = "the sign of a zero" if greatest == SIGN_OF_ZERO else rounded(greatest)
        text += f". Yellow is the greatest change, {size}"
    return [*gallery(pictures, images.mask.shape, query), *query.paragraph(text, "strong")]


def _parting_rows(found: Diff, query: Query) -> list[Row]:
    """For what is being debugged, else for the pixel under the cursor."""
    new, parting = found.traced, found.parting
    if new is None:
        return query.paragraph(found.about_pixel, "dim") if found.about_pixel else []
    if parting is None:
        return query.paragraph(
            f"For {new.title}, event {new.event} computes the same values.", "dim"
        )

    def debug(ui: Ui) -> None:
        ui.start_debugging(subjects.exactly(new.invocation, new.event), at_step(parting.step))

    text = f"For {new.title}, they first part at {parting.file}:{parting.line}: {parting.message}"
    return query.paragraph(text, "changed", debug=debug)


def _cost_rows(cost: CostChange) -> list[Row]:
    table = [
        [(change.label, ""), (kind, "dim"), (change.text, "number")]
        for kind in ("modelled", "counted")
        for change in cost.changes[kind]
    ]
    return rows_of([(), [(" Cost of the frame", "heading")], *aligned(table)])


def _shader_rows(shader: ShaderChange) -> list[Row]:
    table = [[(change.label, ""), (change.text, "number")] for change in shader.figures]
    table.append([("Occupancy is limited by", ""), (shader.limiter_text, "number")])
    figures = rows_of([(), [(f" {shader.title}", "heading")], *aligned(table)])
    lines = ([(f" {text}", _ROLES[text[0]])] for text in shader.code)
    return figures + rows_of([(), [(f" Machine code of {shader.title}", "heading")], *lines])


def _source_rows(path: str, diff: str) -> Iterator[Row]:
    line = 1
    for text in diff.split("\n")[2:-1]:
        if text.startswith("@@"):
            line = subjects.numbers_in(text.partition("+")[2])[0]
        yield Row(
            [(" " + text.expandtabs(4), _ROLES.get(text[:1], ""))], partial(_visit, path, line)
        )
        line += text[:1] in " +"


def _visit(path: str, line: int, ui: Ui) -> None:
    ui.source.visit(path, line)


def _remove(edit: Edit, ui: Ui) -> None:
    ui.changed(ui.workspace.remove(lambda each: each == edit))


DIFF: Tool = Tool(
    "Diff with original",
    "The image before and after all the edits, the first statement at which the chosen pixel's "
    "values part, and each edit. {open} goes to a statement or line, and {remove} on an edit's "
    "name drops it. {visualize} shows the original or the difference at full size.",
    _load,
    (Topic.IMAGE, Topic.PIXEL),
    ("undo", "redo", "save"),
    fills=True,
    task=Task.COMPARING,
)
