"""How far the replay can be trusted: its agreement with the screenshot, and what it skips."""

from functools import partial

from engine.questions.events import skipped as skipped_events
from engine.questions.screenshot import Agreement, screenshot_agreement
from engine.replay import Job
from engine.replay.analysis.caveats import CaveatKind
from tui.interface.tool import Query, Report, Row, Tool, selecting
from tui.interface.ui import Ui
from tui.layout.tasks import Task
from tui.pictures import difference_picture, resized
from tui.tools.gallery import gallery

_VERDICTS = {
    "Matches": ("✓ matches", "good"),
    "Incomplete": ("≈ incomplete, but looks like", "warning"),
    "Differs": ("≠ differs from", "warning"),
}


def measure(ui: Ui) -> None:
    """For the header. Where the file may have been misread, the pictures are shown too."""

    def work(job: Job) -> Agreement | None:
        return screenshot_agreement(ui.workspace.original.with_job(job))

    def done(found: Agreement | None) -> None:
        if found:
            what = "thumbnail" if found.lossy else "screenshot"
            words, role = _VERDICTS[found.verdict]
            ui.agreement = f"{words} {what}", role

    if ui.workspace.capture.screenshot:
        ui.jobs.start("agreement", work, done)
    if ui.workspace.capture.unproven and not ui.debugging.active:
        ui.tool.show(AGREEMENT)


def _load(query: Query) -> Report:
    found = screenshot_agreement(query.workspace.original.with_job(query.replay.job))
    if found is None:
        rows = query.paragraph("The file holds no screenshot to compare the replay with.", "dim")
    else:
        images = found.images
        pictures = {
            "The author's GPU": partial(resized, images.before),
            "Our replay, unedited": partial(resized, images.after),
            "Difference": partial(difference_picture, images),
        }
        rows = gallery(pictures, images.mask.shape, query)
        rows += query.paragraph(f"{found.verdict}: {found.summary}", _VERDICTS[found.verdict][1])
    skipped = skipped_events(query.replay)
    rows += [
        Row(()),
        *query.paragraph("Skipped calls" if skipped else "No call is skipped", "heading"),
    ]
    for event, why in sorted(skipped.items()):
        rows += query.paragraph(
            f"✗ {event} {query.replay.capture.events[event].name}: {why}", open=selecting(event)
        )
    for caveat in query.replay.frame_caveats():
        if caveat.event is None:
            rows += query.paragraph(f"≈ {caveat.message}")
        elif caveat.kind is CaveatKind.APPROXIMATED:
            text = f"≈ {caveat.event} {query.name_of(caveat.event)}: {caveat.message}"
            rows += query.paragraph(text, open=selecting(caveat.event))
    return Report("How faithful the replay is", rows, caveats=())


AGREEMENT: Tool = Tool(
    "Agreement",
    "Our frame against the screenshot in the file, and every call that is not replayed. {open} "
    "selects one; {stand_in} then puts a file in place of its output.",
    _load,
    fills=True,
    task=Task.COMPARING,
)
