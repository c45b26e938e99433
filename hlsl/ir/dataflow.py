"""Analyses of flattened code: what is live, and what numbers a float may hold."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from hlsl.ir.nodes import Value, Variable
from hlsl.ir.ops import OPS, Op

_NEEDED = {op for op in OPS.values() if op.has_effect} | {Op.LABEL, Op.JUMP, Op.BRANCH, Op.POLL}
_STORES = {Op.SET, Op.DECLARE}
_SHOW_BITS = frozenset({Op.BITCAST, Op.STORE, Op.STORE_ROW, Op.STORE_TILE, Op.STORE_QUADS, Op.CALL})
_PASS_BITS = frozenset(
    {Op.SELECT, Op.NEG, Op.ABS, Op.MIN, Op.MAX, Op.READ_LANE, Op.SWIZZLE, Op.SET, Op.DECLARE}
)


def reach(
    code: Sequence[Value],
    roots: Iterable[Value | Variable],
    inputs: Callable[[Value], Sequence[Value]],
) -> set[Value | Variable]:
    """All that flows into the roots. Reading a variable reaches every store to it."""
    reached: set[Value | Variable] = set()
    _spread(reached, list(roots), (value for value in code if value.op in _STORES), inputs)
    return reached


def _spread(
    reached: set[Value | Variable],
    pending: list[Value | Variable],
    stores: Iterable[Value],
    inputs: Callable[[Value], Sequence[Value]],
) -> None:
    by_variable: dict[object, list[Value]] = defaultdict(list)
    for store in stores:
        by_variable[store.detail].append(store)
    for item in pending:
        if item not in reached:
            reached.add(item)
            if isinstance(item, Value):
                pending += inputs(item)
                if item.op is Op.GET:
                    pending.append(item.variable)
            else:
                pending += by_variable[item]


def live_instructions(
    code: Sequence[Value], results: Sequence[Value], mask: Variable
) -> list[Value]:
    """As `reach`, but one sweep backwards finds all except what a loop carries round."""
    passed_over = []
    live: set[Any] = {*results, mask}
    for value in reversed(code):
        op = value.op
        if value in live:
            live.update((value.detail, *value.operands) if op is Op.GET else value.operands)
        elif op in _NEEDED or (op in _STORES and value.detail in live):
            live.add(value)
            live.update(value.operands)
        elif op in _STORES:
            passed_over.append(value)
    carried: list[Value | Variable] = [store for store in passed_over if store.detail in live]
    _spread(live, carried, passed_over, attrgetter("operands"))
    return [value for value in code if value in live]


def visible_nans(code: Sequence[Value], results: Sequence[Value]) -> set[Value]:
    """The arithmetic whose NaN could reach memory, a bit cast or a call with its bits intact.
    Only there is it worth making canonical."""

    def passed_on(value: Value) -> Sequence[Value]:
        return value.operands if value.op in _PASS_BITS and not _skips_nan(value) else ()

    shown = [each for value in code if value.op in _SHOW_BITS for each in value.operands]
    roots = [value for value in (*shown, *results) if value.type.is_float]
    return {
        value
        for value in reach(code, roots, passed_on)
        if isinstance(value, Value) and value.op.rounds and _may_make_nan(value)
    }


def _skips_nan(value: Value) -> bool:
    return value.op in (Op.MIN, Op.MAX) and is_number(value.operands[0])


def _may_make_nan(value: Value) -> bool:
    return value.type.is_float and (value.op is not Op.CONVERT or value.operands[0].type.is_float)


def is_confined(load: Value) -> bool:
    """Whether a CONFINE keeps this LOAD within its buffer."""
    buffer, offsets = load.operands
    if offsets.op is not Op.CONFINE or offsets.operands[0] is not buffer:
        return False
    return load.immediate + load.type.size <= offsets.immediate


def is_number(value: Value) -> bool:
    """Whether it is a constant other than NaN."""
    return value.op is Op.CONSTANT and bool(value.detail == value.detail)


def bounds(value: Value, depth: int = 8) -> tuple[float, float] | None:
    """The range of a float that cannot be NaN, where a clamp to constants shows it."""
    op = value.op
    if is_number(value):
        return value.constant, value.constant
    if op not in _MONOTONIC or not depth:
        return None
    first, *rest = (bounds(operand, depth - 1) for operand in value.operands)
    if first is None:
        return None
    if op in (Op.MIN, Op.MAX):
        pick = min if op is Op.MIN else max
        low, high = rest[0] or (-math.inf, math.inf)
        return pick(first[0], low), pick(first[1], high)
    second = rest[0] if rest else first
    if second is None or not all(abs(bound) < 1e18 for bound in (*first, *second)):
        return None
    make = value.type.dtype.type  # Rounding is monotonic, so the corners give the exact range.
    corners = [float(_MONOTONIC[op](make(a), make(b))) for a in first for b in second]
    return min(corners), max(corners)


_MONOTONIC: dict[Op, Callable[..., np.generic]] = {
    Op.MIN: np.minimum,
    Op.MAX: np.maximum,
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.FLOOR: lambda x, _: np.floor(x),
    Op.ROUND: lambda x, _: np.rint(x),
}
