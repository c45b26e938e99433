"""Every texture and buffer, with its size and how the frame uses it."""

from collections import defaultdict

from engine.capture.resources import Texture, TextureView
from engine.workspace.nodes import ResourceLink
from engine.workspace.resource_files.pictures import whole
from engine.workspace.trees.resources import describe_resource
from engine.workspace.wording import counted
from tui.interface.cards import Card, Shot
from tui.interface.tool import Query, Report, Tool
from tui.layout.tasks import Task
from tui.model import Topic
from tui.tools.inputs_and_outputs import card_rows, showing


def _load(query: Query) -> Report:
    capture, resources = query.replay.capture, query.replay.capture.resources
    reads, writes = _counts(query)

    def card(number: int) -> Card:
        is_texture = isinstance(resources[number], Texture)
        counts = (writes[number], "write"), (reads[number], "read")
        used = ", ".join(counted(*each) for each in counts if each[0])
        return Card(
            [(capture.resource_name(number), "strong")],
            Shot(TextureView(number), query.event) if is_texture else None,
            [[(describe_resource(capture, number), "dim")], [(used or "unused", "note")]],
            number,
        )

    order = sorted(
        resources,
        key=lambda n: (not isinstance(resources[n], Texture), not writes[n], not reads[n]),
    )
    if not order:
        return Report("Resources", query.paragraph("The capture has none.", "dim"))
    cards = list(map(card, order))
    rows = card_rows(cards, lambda index: showing(ResourceLink(whole(capture, order[index]))))
    return Report(f"Resources after event {query.event} · {len(cards):,}", rows, cards=cards)


def _counts(query: Query) -> tuple[dict[int, int], dict[int, int]]:
    """How many commands read, and how many write, each resource."""
    shared: dict[int, tuple[set[tuple[bool, int]], int]] = {}
    for _, uses in query.replay.uses_by_action():
        touched, count = shared.get(id(uses)) or ({(use.writes, use.resource) for use in uses}, 0)
        shared[id(uses)] = touched, count + 1
    counts = defaultdict[int, int](int), defaultdict[int, int](int)
    for touched, count in shared.values():
        for writes, resource in touched:
            counts[writes][resource] += count
    for presented in query.replay.session.timeline.presentations:
        counts[False][presented.resource] += 1
    return counts


RESOURCE_BROWSER: Tool = Tool(
    "Resources",
    "Every texture as it is after the selected event, those that the frame writes first, and then "
    "every buffer. Each has the number of calls that write and read it. {open} shows one, {usage} "
    "lists its uses, and {search} finds one by name, size or format.",
    _load,
    (Topic.FRAME, Topic.EVENT),
    ("usage",),
    fills=True,
    task=Task.BROWSING,
)
