"""Wave and quad operations.

Floats are combined pairwise, neighbours first, so a result never depends on the host.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from hlsl.check import tree
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, U32, Type
from hlsl.lower.context import Context, is_constant
from hlsl.lower.scalars import Leaves
from hlsl.options import GROUP_STAGES, Stage

_COMBINING = {"Sum": Op.ADD, "Product": Op.MUL, "BitAnd": Op.AND, "BitOr": Op.OR, "BitXor": Op.XOR}


def _identity(op: Op, type_: Type) -> float:
    if op not in (Op.MIN, Op.MAX):
        return {Op.MUL: 1, Op.AND: -1}.get(op, 0)
    if type_.is_float:
        return math.nan  # Which min and max skip.
    limits = np.iinfo(type_.dtype)
    return limits.max if op is Op.MIN else limits.min


def _bits(x: Value) -> Value:
    return x.bitcast(x.type.unsigned) if x.type.is_float else x


class _Wave:
    """The lanes that take part in one operation."""

    def __init__(self, context: Context) -> None:
        self.b = b = context.b
        self.lanes = context.lanes
        # Helpers stay out, until they alone are left: then a loop that retires the first lane each
        # time round still ends for them.
        live = context.is_live()
        self.members = live if is_constant(live) else live | ~b.any(live)

    def _distances(self) -> Iterator[int]:
        return (1 << level for level in range(self.lanes.bit_length() - 1))

    def _or_identity(self, op: Op, x: Value) -> Value:
        return self.b.select(self.b.active() & self.members, x, _identity(op, x.type))

    def first(self, x: Value) -> Value:
        return self.b.read_lane(x, self.b.first_lane(self.members))

    def is_first(self) -> Value:
        return self.b.lane().eq(self.b.first_lane(self.members))

    def any(self, condition: Value) -> Value:
        return self.b.any(condition & self.members)

    def all(self, condition: Value) -> Value:
        return ~self.any(~condition)

    def all_equal(self, x: Value) -> Value:
        return self.all(x.eq(self.first(x)))

    def ballot(self, condition: Leaves) -> Leaves:
        b, voting = self.b, condition[0] & self.members
        return [
            b.ballot(voting, w) if w * 32 < self.lanes else b.constant(U32, 0) for w in range(4)
        ]

    def count(self, condition: Value) -> Value:
        return reduce(
            Value.__add__, (self.b.unary(Op.POPCOUNT, w) for w in self.ballot([condition]))
        )

    def total(self, x: Value, op: Op) -> Value:
        b = self.b
        if x.type.is_integer:
            return b.reduce(op, b.select(self.members, x, _identity(op, x.type)))
        total = self._or_identity(op, x)
        for distance in self._distances():
            total = b.binary(op, total, b.swizzle(total, flip=distance))
        return b.read_lane(total, 0)

    def prefix(self, x: Value, op: Op) -> Value:
        """Each round doubles the run of lanes that `total` covers."""
        b, x = self.b, x.to(U32) if x.type is BOOL else x
        total, before = self._or_identity(op, x), b.constant(x.type, _identity(op, x.type))
        for distance in self._distances():
            other = b.swizzle(total, flip=distance)
            before = b.select((b.lane() & distance).ne(0), b.binary(op, other, before), before)
            total = b.binary(op, total, other)
        return before

    def multi_prefix(self, values: Leaves, mask: Leaves, op: Op) -> Leaves:
        b, values = self.b, [x.to(U32) if x.type is BOOL else x for x in values]
        totals = [b.variable(x.type, _identity(op, x.type)) for x in values]
        with b.each_lane(self.members) as lane:
            word = reduce(Value.__or__, (m & _lane_bit(lane, i) for i, m in enumerate(mask)))
            counts = word.ne(0) & (lane < b.lane())
            for total, x in zip(totals, values, strict=True):
                combined = b.binary(op, total.get(), b.read_lane(x, lane))
                total.set(b.select(counts, combined, total.get()))
        return [total.get() for total in totals]

    def match(self, values: Leaves) -> Leaves:
        b, bits = self.b, list(map(_bits, values))
        words = [b.variable(U32) for _ in range(4)]
        with b.each_lane(self.members) as lane:
            same = reduce(Value.__and__, (x.eq(b.read_lane(x, lane)) for x in bits))
            for index, word in enumerate(words):
                word.set(word.get() | b.select(same, _lane_bit(lane, index), 0))
        return [word.get() for word in words]

    def read_at(self, values: Leaves, lane: Leaves) -> Leaves:
        return [self.b.read_lane(x, lane[0]) for x in values]


def _lane_bit(lane: Value, word: int) -> Value:
    """A lane's bit in one word of a ballot."""
    return lane.builder.select((lane >> 5).eq(word), 1 << lane, 0)


def _whole(method: Callable[..., Leaves], **options: Any) -> Callable[..., Leaves]:
    return lambda context, _, *arguments: method(_Wave(context), *arguments, **options)


def _each(method: Callable[..., Value], **options: Any) -> Callable[..., Leaves]:
    return _whole(lambda wave, values: [method(wave, x, **options) for x in values])


def _quad(operation: Callable[..., Value]) -> Callable[..., Leaves]:
    def lower(context: Context, node: tree.Intrinsic, values: Leaves, *rest: Leaves) -> Leaves:
        context.require_stage(node.name, Stage.PIXEL, *GROUP_STAGES)
        return [operation(x, *(scalar for [scalar] in rest)) for x in values]

    return lower


def _across(flip: int, x: Value) -> Value:
    return x.builder.swizzle(x, flip=flip)


def _quad_lane(x: Value, corner: Value) -> Value:
    b = x.builder
    if is_constant(corner):
        return b.swizzle(x, keep=~3, flip=corner.constant & 3)
    return b.read_lane(x, b.lane() & ~3 | corner & 3)


def _quad_any(condition: Value) -> Value:
    b = condition.builder
    return b.in_quad(condition & b.active())


CONTEXTUAL: dict[str, Callable[..., Leaves]] = {
    **{f"WaveActive{name}": _each(_Wave.total, op=op) for name, op in _COMBINING.items()},
    **{f"WaveMultiPrefix{n}": _whole(_Wave.multi_prefix, op=op) for n, op in _COMBINING.items()},
    "WaveActiveAllEqual": _each(_Wave.all_equal),
    "WaveActiveAllTrue": _each(_Wave.all),
    "WaveActiveAnyTrue": _each(_Wave.any),
    "WaveActiveBallot": _whole(_Wave.ballot),
    "WaveActiveCountBits": _each(_Wave.count),
    "WaveActiveMax": _each(_Wave.total, op=Op.MAX),
    "WaveActiveMin": _each(_Wave.total, op=Op.MIN),
    "WaveGetLaneCount": _whole(lambda wave: [wave.b.constant(U32, wave.lanes)]),
    "WaveGetLaneIndex": _whole(lambda wave: [wave.b.lane()]),
    "WaveIsFirstLane": _whole(lambda wave: [wave.is_first()]),
    "WaveMatch": _whole(_Wave.match),
    "WaveMultiPrefixCountBits": _whole(_Wave.multi_prefix, op=Op.ADD),
    "WavePrefixCountBits": _each(_Wave.prefix, op=Op.ADD),
    "WavePrefixProduct": _each(_Wave.prefix, op=Op.MUL),
    "WavePrefixSum": _each(_Wave.prefix, op=Op.ADD),
    "WaveReadLaneAt": _whole(_Wave.read_at),
    "WaveReadLaneFirst": _each(_Wave.first),
    "QuadAll": _quad(lambda condition: ~_quad_any(~condition)),
    "QuadAny": _quad(_quad_any),
    "QuadReadAcrossDiagonal": _quad(partial(_across, 3)),
    "QuadReadAcrossX": _quad(partial(_across, 1)),
    "QuadReadAcrossY": _quad(partial(_across, 2)),
    "QuadReadLaneAt": _quad(_quad_lane),
}
