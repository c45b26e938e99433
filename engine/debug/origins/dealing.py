"""Follows edges as far as they go, and deals a value's share out along them."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from engine.debug.origins.edges import Edges, Target, Use, evenly
from engine.debug.origins.pieces import Piece
from hlsl.ir.ops import Op

Graph: TypeAlias = dict[Target | None, Edges]
Order: TypeAlias = list[Target | None]


def explore(roots: Edges, edges_of: Callable[[Target], Edges]) -> tuple[Graph, Order]:
    """The order has each target after all that it uses. None stands for the roots."""
    graph: Graph = {None: roots}
    order: Order = []
    stack: list[tuple[Target | None, Iterator[Target]]] = [(None, _targets(roots))]
    while stack:
        for target in stack[-1][1]:
            if target not in graph:
                graph[target] = edges_of(target)
                stack.append((target, _targets(graph[target])))
                break
        else:
            order.append(stack.pop()[0])
    return graph, order


def dealt_out(graph: Graph, order: Order) -> dict[Piece, float | None]:
    """A piece that only steers has None."""
    named = {target for target in order if isinstance(target, Piece)}
    reaching: set[Target | None] = set(named)  # Those that data from something named reaches.
    for target in order:
        data, steering = graph[target]
        if (
            isinstance(target, Use)
            and target.value.op is Op.SELECT
            and not any(t in reaching for t, _ in data)
        ):
            graph[target] = evenly(steering)  # It chooses between literals, as `step` does.
        if any(each in reaching for each, _ in graph[target].data):
            reaching.add(target)
    dealt: dict[Target | None, float] = {None: 1.0}
    for target in (each for each in reversed(order) if each in dealt):
        takers = [(each, part) for each, part in graph[target].data if each in reaching]
        total = sum(part for _, part in takers)
        for each, part in takers:
            fraction = part / total if total else 1 / len(takers)
            dealt[each] = dealt.get(each, 0) + dealt[target] * fraction
    return {each: dealt.get(each) for each in order if isinstance(each, Piece)}


def _targets(edges: Edges) -> Iterator[Target]:
    yield from (target for target, _ in edges.data)
    yield from edges.steering
