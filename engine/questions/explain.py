"""Where a pixel came from, as far back as a budget allows; and where it parts from another."""

import heapq
from collections.abc import Sequence
from dataclasses import field
from itertools import count
from typing import Any

from msgspec import Struct, to_builtins

from engine.capture.findings import Invocation, Pixel
from engine.capture.resources import TextureView
from engine.debug.draws.pixel_history import horizon_of, last_shaded
from engine.debug.errors import DebugError
from engine.debug.inspect.texels import place_in, view_of
from engine.debug.origins import BUDGET
from engine.debug.origins.explorer import Explorer
from engine.debug.origins.origin import Kind, Origin
from engine.debug.origins.parting import Parting, first_branch, partings
from engine.questions.answer import Answer
from engine.replay import Replay
from hlsl.classes import dataclass

VALUES_FOR_A_RUN = 25  # The budget also allows one wave or group to be run again for so many.
_CHOOSING = 0.05  # How a branch or a coordinate ranks beside the heaviest input, for the budget.
_MOST_PARTINGS = 10
_LEAD_TO_RUNS = (Kind.TEXEL, Kind.BLEND, Kind.INTERPOLANT, Kind.BUFFER)


class Node(Struct, frozen=True):
    id: int  # Its place in the list.
    kind: Kind
    event: int | None
    name: str
    value: Any
    text: str
    file: str | None
    line: int | None
    inputs: list[int]  # Ranked. In JSON it is "from".
    shares: list[float | None]  # Of each input. None where it only chose.
    weights: list[float | None]  # A texel's in its filter, or a vertex's barycentric coordinate.
    invocation: Invocation | None
    note: str
    stopped: str  # Why it may have inputs that are not listed: "depth", "budget" or a sentence.


class Difference(Struct, frozen=True):
    name: str
    file: str | None
    line: int | None
    value: Any
    other: Any


class Comparison(Struct, frozen=True):
    pixel: tuple[int, int]
    branch: Difference | None  # The first that they take differently.
    values: list[Difference]  # Where they part most.


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation(Answer):
    nodes: list[Node] = field(repr=False)  # The value that was asked about is first.
    budget: int
    against: Comparison | None

    def facts(self) -> dict[str, Any]:
        listed = to_builtins(self.nodes)
        nodes = [{"from" if key == "inputs" else key: v for key, v in n.items()} for n in listed]
        return {"nodes": nodes} | super().facts()


def explain(
    replay: Replay,
    x: int,
    y: int,
    target: int | TextureView | None = None,
    event: int | None = None,
    *,
    channels: str = "",
    depth: int | None = None,
    budget: int = BUDGET,
    against: tuple[int, int] | None = None,
    mip: int = 0,
    slice: int = 0,
    sample: int = 0,
    format: str | None = None,
) -> Explanation:
    """The texture is chosen as for `history`. `channels` is such as "r", "rgb" or "3"."""
    view = view_of(replay, target, event, mip, slice, format, strict=True)
    explorer, horizon = Explorer(replay), horizon_of(replay, target, event)
    value = explorer.pixel(place_in(view, x, y, sample), horizon, _channel_numbers(channels))
    comparison = None
    if against:
        branch, found = compare(
            explorer, view, horizon, (x, y), against, _channel_numbers(channels)
        )
        differences = [_difference(each) for each in found[:_MOST_PARTINGS]]
        comparison = Comparison(against, branch and _difference(branch), differences)
    caveats = replay.caveats(view.resource if target is not None else None, event)
    nodes = _nodes(explorer, value, depth, budget)
    return Explanation(nodes=nodes, budget=budget, against=comparison, caveats=caveats)


def compare(
    explorer: Explorer,
    view: TextureView,
    horizon: int,
    own: tuple[int, int],
    other: tuple[int, int],
    channels: Sequence[int] = (),
) -> tuple[Parting | None, list[Parting]]:
    """The first branch that the shaders of two pixels take differently, and their partings."""
    replay = explorer.replay
    event = replay.order[horizon - 1] if horizon else None
    writers = [last_shaded(replay, Pixel(*at), event, view) for at in (own, other)]
    first, second = (explorer.run(*writer).trace() for writer in writers)
    if first.subject.shader != second.subject.shader:
        raise DebugError(
            f"events {first.event} and {second.event} made those pixels with different shaders: "
            "choose two that one shader made"
        )
    branch = None
    if steps := first_branch(first, second):
        branch = Parting(explorer.statement(steps[0]), explorer.statement(steps[1]), 1.0)
    values = [explorer.pixel(place_in(view, *at), horizon, channels) for at in (own, other)]
    ours, theirs = (_first_statement(each) for each in values)
    return branch, partings(ours, theirs) if len(ours.values) == len(theirs.values) else []


def _first_statement(origin: Origin) -> Origin:
    """Past texels, copies and blends."""
    while origin.kind is not Kind.STATEMENT and origin.inputs:
        shaded = (each for each in origin.inputs if each.origin.kind is Kind.STATEMENT)
        origin = next(shaded, origin.inputs[0]).origin
    return origin


def _difference(parting: Parting) -> Difference:
    own, other, _ = parting
    file, line = own.span[:2] if own.span else (None, None)
    return Difference(own.name, file, line, own.value, other.value)


def _channel_numbers(channels: str) -> list[int]:
    letters = "rgbaxyzw0123"
    if not set(channels.lower()) <= set(letters):
        raise DebugError(f"{channels!r} names no channels: use r, g, b and a, or 0 to 3")
    return [letters.index(letter) % 4 for letter in channels.lower()]


def _nodes(explorer: Explorer, value: Origin, depth: int | None, budget: int) -> list[Node]:
    """A value's heaviest input is as urgent as the value itself, so that the heaviest way is
    followed to its end before the budget is spent on others. With a depth, the nearest go first."""
    ids, order = {value: 0}, count(1)
    stopped: dict[Origin, str] = {}
    queue = [(-1.0, 0, 0, value)]
    while queue:
        urgency, _, level, origin = heapq.heappop(queue)
        has_runs = len(explorer.traces) <= budget // VALUES_FOR_A_RUN
        if origin.find_inputs is tuple:
            continue
        if level == depth:
            stopped[origin] = "depth"
        elif len(ids) >= budget or (origin.kind in _LEAD_TO_RUNS and not has_runs):
            stopped[origin] = "budget"
        else:
            top = max((each.share or 0 for each in origin.inputs), default=0) or 1
            for each in (each for each in origin.inputs if each.origin not in ids):
                ids[each.origin] = len(ids)
                part = _CHOOSING if each.share is None else max(each.share / top, _CHOOSING / 2)
                own = level + 1 if depth is not None else urgency * part
                heapq.heappush(queue, (own, next(order), level + 1, each.origin))
    return [_node(origin, ids, stopped.get(origin)) for origin in ids]


def _node(origin: Origin, ids: dict[Origin, int], stopped: str | None) -> Node:
    inputs = [] if stopped else origin.inputs
    file, line = origin.span[:2] if origin.span else (None, None)
    return Node(
        ids[origin],
        origin.kind,
        origin.event,
        origin.name,
        origin.value,
        origin.text,
        file,
        line,
        inputs=[ids[each.origin] for each in inputs],
        shares=[each.share for each in inputs],
        weights=[each.weight for each in inputs],
        invocation=origin.stop.invocation if origin.stop else None,
        note=origin.note,
        stopped=stopped or origin.unfollowed,
    )
