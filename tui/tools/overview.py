"""The frame as passes, with a thumbnail of each one's outputs."""

from functools import partial

from engine.capture.resources import TextureView
from engine.questions.passes import PassFlow, passes
from tui.interface.cards import Card, Shot
from tui.interface.tool import Query, Report, Tool
from tui.interface.ui import Ui
from tui.layout.tasks import Task
from tui.text import Line
from tui.tools.inputs_and_outputs import card_rows


def _load(query: Query) -> Report:
    found, replay = passes(query.replay, query.workspace.events), query.replay
    rank, cards, places, cursor = replay.session.timeline.rank, list[Card](), [], 0
    for number, each in enumerate(found.passes):
        if rank(each.first) <= rank(query.event) < rank(found.passes[-1].first):
            cursor = len(cards)
        outputs: list[TextureView | None] = [
            view for view in each.outputs if view.resource in each.writes
        ]
        for view in outputs or [None]:
            cards.append(_card(query, number, each, view))
            places.append((each.last, view if outputs[1:] else None))
    if not cards:
        return Report("Passes", query.paragraph("The frame does no work.", "dim"))
    rows = card_rows(cards, lambda index: partial(_go_to, *places[index]))
    title = f"Passes · {len(found.passes):,}"
    return Report(title, rows, cursor=cursor, cards=cards, caveats=found.caveats)


def _card(query: Query, number: int, found: PassFlow, view: TextureView | None) -> Card:
    resource = view.resource if view else next(iter(found.writes), None)
    output: Line = [(query.replay.capture.resource_name(resource) if resource else "", "")]
    if resource in found.unread:
        output = [("unread: ", "warning"), *output]
    fed_by = "from " + " ".join(f"#{n}" for n in found.fed_by[::-1]) if found.fed_by else ""
    return Card(
        [(f"#{number} ", "dim"), (found.title, "heading")],
        Shot(view, found.last) if view else None,
        [output, [(found.extent, "dim")], [(fed_by, "note")]],
        resource,
    )


def _go_to(event: int, view: TextureView | None, ui: Ui) -> None:
    ui.model.select(event)
    ui.model.show_view(view)
    ui.tool.close()


OVERVIEW: Tool = Tool(
    "Passes",
    "What each pass leaves in each texture that it writes, with the numbers of the passes that "
    "feed it. Unread marks what no later pass reads and is not presented, though the next frame "
    "may read it. {open} selects the pass's last event, and {back} comes back.",
    _load,
    hints=("usage",),
    fills=True,
    task=Task.BROWSING,
)
