"""The textures that the selected event reads and writes, side by side."""

from collections.abc import Callable, Sequence

from engine.capture.resources import Texture, TextureView
from engine.replay import Replay
from engine.replay.analysis.state import How, Use
from engine.workspace.nodes import ResourceLink
from engine.workspace.trees.resources import describe_resource
from tui.interface.cards import Card, Shot
from tui.interface.tool import Effect, Query, Report, Row, Tool
from tui.layout.tasks import Task
from tui.model import Topic
from tui.text import plain


def textures_of(replay: Replay, event: int) -> tuple[list[Card], list[Card]]:
    """Its inputs as it finds them, and its outputs as it leaves them."""
    uses = sorted(replay.uses_at(event), key=lambda use: use.is_possible)
    cards: tuple[dict[TextureView, Card], dict[TextureView, Card]] = {}, {}
    for use in uses:
        if isinstance(replay.capture.resources.get(use.resource), Texture):
            view = use.view if isinstance(use.view, TextureView) else TextureView(use.resource)
            cards[use.writes].setdefault(view, _card(replay, use, view))
    return list(cards[False].values()), list(cards[True].values())


def _card(replay: Replay, use: Use, view: TextureView) -> Card:
    name = replay.capture.resource_name(use.resource)
    texture = replay.capture.resources[use.resource]
    sign = ("→ ", "changed") if use.writes else ("? " if use.is_possible else "", "dim")
    role = use.name or ("depth test" if use.how is How.DEPTH and not use.writes else use.how.value)
    parts = {f"mip {view.first_mip}": view.first_mip, f"slice {view.first_slice}": view.first_slice}
    how = ", ".join([role, *(part for part, holds in parts.items() if holds)])
    return Card(
        [
            sign,
            (name if texture.name or not use.name else use.name, "strong" if use.writes else ""),
        ],
        Shot(view, use.event, before=not use.writes),
        [[(how, "note")], [(describe_resource(replay.capture, use.resource), "dim")]],
        use.resource,
    )


def card_rows(cards: Sequence[Card], opening: Callable[[int], Effect]) -> list[Row]:
    """What is searched, opened and put in the status line for each."""
    texts = (" · ".join(filter(None, map(plain, (c.label, *c.captions)))) for c in cards)
    return [Row([(text, "")], opening(n), detail=text) for n, text in enumerate(texts)]


def showing(link: ResourceLink) -> Effect:
    return lambda ui: ui.follow(link)


def _load(query: Query) -> Report:
    inputs, outputs = textures_of(query.replay, query.event)
    cards, title = [*inputs, *outputs], f"Inputs and outputs of event {query.event}"
    if not cards:
        return Report(title, query.paragraph("It reads and writes no texture.", "dim"))
    views = [card.shot.view for card in cards if card.shot and card.shot.view]
    rows = card_rows(cards, lambda index: showing(ResourceLink(views[index])))
    return Report(title, rows, cards=cards, caveats=query.replay.caveats_at(query.event))


INPUTS_AND_OUTPUTS: Tool = Tool(
    "Inputs and outputs",
    "The textures that the selected event reads, as it finds them, and those that it writes (→), "
    "as it leaves them. ? marks one in an array, which it may not read. {open} shows one in the "
    "image pane, and {usage} lists its uses.",
    _load,
    (Topic.FRAME, Topic.EVENT),
    ("usage", "next_draw"),
    fills=True,
    task=Task.BROWSING,
)
