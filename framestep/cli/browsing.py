"""Commands that list what a capture holds."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.workspace.wording import counted
from framestep.cli.inputs import Input, RequiredEvent, option, takes_input
from framestep.cli.output import Json, answer_no, say, say_json, say_table

if TYPE_CHECKING:
    from engine.workspace.nodes import Node


@takes_input
def events(
    source: Input,
    all_calls: Annotated[bool, typer.Option("--all", help="List every call.")] = False,
    regex: Annotated[str | None, option("--filter", "REGEX", "Only lines that match.")] = None,
    json: Json = False,
) -> None:
    """List GPU work, or every call."""
    from engine.capture.model import EventKind
    from engine.workspace.events import filter_pattern
    from engine.workspace.skipping import skipped_events

    pattern = filter_pattern(regex, strict=True) if regex else None
    tree, capture = source.workspace.events, source.replay.capture
    rows = tree.rows(all_calls=all_calls, pattern=pattern, context=False)
    skipped = skipped_events(source.replay, tree)
    if json:
        listed = [
            {"id": row.id, "name": row.name, "kind": row.kind, "detail": row.detail}
            | {
                "queue": tree.queues[row.queue],
                "parent": row.parent,
                "skipped": skipped.get(row.id),
            }
            | {"arguments": capture.events[row.id].arguments}
            for row in rows
        ]
        say_json({"api": capture.api, "skipped": len(skipped), "events": listed})
        return
    counts = [counted(len(capture.events), "call"), counted(tree.count(EventKind.DRAW), "draw")]
    say(" · ".join([source.workspace.name, capture.api, *counts, f"{len(skipped)} skipped"]))
    several = len({row.queue for row in rows}) > 1
    table = []
    for row in rows:
        why = skipped.get(row.id, row.detail)
        text = "  " * row.depth + row.text + f"  [skipped: {why}]" * (why != row.detail)
        table.append([row.id, *[tree.queues[row.queue]] * several, row.kind, text])
    say_table(["ID", *["QUEUE"] * several, "KIND", "EVENT"], table)


@takes_input
def state(
    source: Input,
    event: RequiredEvent,
    against: Annotated[
        int | None, option("--diff", "M", "Show only what differs at event M.", min=0)
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every field.")] = False,
    json: Json = False,
) -> None:
    """Show an event's pipeline state, bindings and constants."""
    from engine.workspace.nodes import differences
    from engine.workspace.state import state_tree

    tree = state_tree(source.replay, event)
    if against is None:
        if json:
            say_json({"event": event} | tree.to_json())
        else:
            _say_tree(tree, everything)
        return
    changes = differences(tree, state_tree(source.replay, against))
    if json:
        say_json({"events": [event, against], "differences": [c._asdict() for c in changes]})
    else:
        rows = [(path, before or "-", after or "-") for path, before, after in changes]
        say_table(["STATE", f"EVENT {event}", f"EVENT {against}"], rows)
    if changes:
        answer_no()


@takes_input
def resources(source: Input, json: Json = False) -> None:
    """List the buffers and textures."""
    from engine.workspace.state import describe_resource, resource_facts

    capture = source.replay.capture
    if json:
        say_json({"resources": [resource_facts(capture, number) for number in capture.resources]})
        return
    rows = (
        (number, capture.resource_name(number), describe_resource(resource))
        for number, resource in capture.resources.items()
    )
    say_table(["ID", "NAME", "DESCRIPTION"], rows)


@takes_input
def usage(
    source: Input,
    resource: Annotated[str, option("--resource", "R", "A resource's name or id.")],
    json: Json = False,
) -> None:
    """List every event that reads or writes a resource."""
    from engine.workspace.pictures import find_resource

    number = find_resource(source.replay.capture, resource)
    uses: list[dict[str, Any]] = [
        {"event": u.event, "how": u.how, "writes": u.writes, "stage": u.stage, "binding": u.name}
        for u in source.replay.uses(number)
    ]
    if json:
        say_json({"resource": number, "usage": uses})
        return
    names = source.workspace.events.all
    rows = (
        (
            use["event"],
            "write" if use["writes"] else "read",
            " ".join(filter(None, (use["how"], use["stage"], use["binding"]))),
            names[use["event"]].text,
        )
        for use in uses
    )
    say_table(["EVENT", "ACCESS", "AS", "CALL"], rows)


def _say_tree(node: "Node", everything: bool, depth: int = 0) -> None:
    say(f"{'  ' * depth}{node.label}" + f": {node.text}" * bool(node.text))
    for child in node.children if everything or not node.summarized else ():
        _say_tree(child, everything, depth + 1)
