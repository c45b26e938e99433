"""Instructions that look at other lanes: subgroup operations and derivatives.

A subgroup is a wave of at most 32 lanes, so only the first word of a ballot counts.
"""

from functools import partial

from msgspec.structs import replace

from hlsl.bytecode.spirv.expressions import helpers
from hlsl.bytecode.spirv.expressions.definitions import Definitions
from hlsl.bytecode.spirv.expressions.operation import Operation, Translator
from hlsl.bytecode.spirv.expressions.types import BOOL, FLOAT, UINT, Numeric
from hlsl.bytecode.spirv.expressions.values import (
    Value,
    binary,
    call,
    converted,
    literal,
    part,
    reinterpreted,
    splat,
)
from hlsl.bytecode.spirv.instructions.arithmetic import as_result, intrinsic

LANE = Value(UINT, "WaveGetLaneIndex()")
LANE_COUNT = Value(UINT, "WaveGetLaneCount()")

_REDUCE, _INCLUSIVE, _EXCLUSIVE, _CLUSTERED = range(4)
_ZERO, _ONE = literal(UINT, 0), literal(UINT, 1)
_NEXT_LANE = binary(LANE, "+", _ONE)
_OPERATORS = {"Sum": "+", "Product": "*", "BitAnd": "&", "BitOr": "|", "BitXor": "^"}
_QUAD_SWAPS = ("QuadReadAcrossX", "QuadReadAcrossY", "QuadReadAcrossDiagonal")
_OVER_LANES = """{type} {name}({type} value, uint first, uint end)
{{
    {type} total = {identity};
    uint active = WaveActiveBallot(true).x;
    for (uint lane = 0; lane < WaveGetLaneCount(); ++lane)
    {{
        {type} other = WaveReadLaneAt(value, lane);
        if (lane >= first && lane < end && (active >> lane & 1u))
            total = {combined};
    }}
    return total;
}}"""
_RANGE_NAMES = {name: f"{name.lower()}_over_lanes" for name in (*_OPERATORS, "Min", "Max")}
NAMES = tuple(_RANGE_NAMES.values())


def _scoped(translator: Translator, op: Operation) -> Value:
    """Vulkan allows no scope but the subgroup."""
    return translator(replace(op, words=op.words[1:]))


def _combined(name: str, x: Value, y: Value) -> Value:
    return (
        binary(x, _OPERATORS[name], y) if name in _OPERATORS else call(x.type, name.lower(), x, y)
    )


def _identity(name: str, type_: Numeric) -> Value:
    scalar = type_.having(width=1)
    if name not in ("Min", "Max"):
        number = {"Product": 1, "BitAnd": -1}.get(name, 0)
        return splat(converted(literal(Numeric("int", 64), number), scalar), type_.width)
    if type_.kind == "float":
        infinity = literal(FLOAT, 0x7F800000 if name == "Min" else 0xFF800000)
        return splat(converted(infinity, scalar), type_.width)
    least = 1 << type_.bits - 1 if type_.kind == "int" else 0
    return literal(type_, least - 1 if name == "Min" else least)


def _over_lanes(name: str, op: Operation, value: Value, first: Value, end: Value) -> Value:
    function, type_ = _RANGE_NAMES[name], value.numeric
    combined = _combined(name, Value(type_, "total"), Value(type_, "other"))
    identity = _identity(name, type_)
    text = _OVER_LANES.format(type=type_, name=function, identity=identity, combined=combined)
    op.definitions.add(function, text)
    return call(type_, function, value, first, end)


def _arithmetic(name: str, kind: str, op: Operation) -> Value:
    value, form = op[1], op.words[0]
    if value.numeric.kind == "bool":
        value = converted(value, value.numeric.having("uint"))
    value = reinterpreted(value, kind or value.numeric.kind)
    if form == _REDUCE:
        result = call(value.type, f"WaveActive{name}", value)
    elif form == _CLUSTERED:
        size = converted(op[2], UINT)
        first = binary(binary(LANE, "/", size), "*", size)
        result = _over_lanes(name, op, value, first, binary(first, "+", size))
    elif name in ("Sum", "Product"):
        result = call(value.type, f"WavePrefix{name}", value)
        result = _combined(name, result, value) if form == _INCLUSIVE else result
    else:
        result = _over_lanes(name, op, value, _ZERO, _NEXT_LANE if form == _INCLUSIVE else LANE)
    return as_result(op, result)


def lane_mask(definitions: Definitions, first: Value, end: Value) -> Value:
    """A ballot of the lanes from `first` up to `end`."""
    helpers.define(definitions, "lanes_below", UINT)
    below = [call(UINT.having(width=4), "lanes_below", lane) for lane in (end, first)]
    return below[0] if first == _ZERO else binary(below[0], "^", below[1])


MASKS = {
    "SubgroupEqMask": (LANE, _NEXT_LANE),
    "SubgroupGeMask": (LANE, LANE_COUNT),
    "SubgroupGtMask": (_NEXT_LANE, LANE_COUNT),
    "SubgroupLeMask": (_ZERO, _NEXT_LANE),
    "SubgroupLtMask": (_ZERO, LANE),
}


def _has_lane(ballot: Value, lane: Value) -> Value:
    bit = binary(binary(part(ballot, 0), ">>", converted(lane, UINT)), "&", _ONE)
    return binary(bit, "!=", _ZERO, BOOL)


def _count_ballot(op: Operation) -> Value:
    end = {_REDUCE: LANE_COUNT, _INCLUSIVE: _NEXT_LANE, _EXCLUSIVE: LANE}[op.words[0]]
    counted = binary(part(op[1], 0), "&", part(lane_mask(op.definitions, _ZERO, end), 0))
    return as_result(op, call(UINT, "countbits", counted))


def _find_in_ballot(name: str, op: Operation) -> Value:
    return as_result(op, call(UINT, name, part(op[0], 0)))


def _all_equal(op: Operation) -> Value:
    return call(BOOL, "all", f"WaveActiveAllEqual({op[0]})")


def _read_lane(op: Operation) -> Value:
    return call(op.type, "WaveReadLaneAt", op[0], op[1])


def _read_relative(operator: str, op: Operation) -> Value:
    return call(op.type, "WaveReadLaneAt", op[0], binary(LANE, operator, converted(op[1], UINT)))


def _rotate(op: Operation) -> Value:
    size = converted(op[2], UINT) if len(op.words) > 2 else LANE_COUNT
    within = binary(binary(LANE, "+", converted(op[1], UINT)), "%", size)
    lane = binary(binary(binary(LANE, "/", size), "*", size), "+", within)
    return call(op.type, "WaveReadLaneAt", op[0], lane)


def _width(detail: str, op: Operation) -> Value:
    x, y = (call(op.type, "abs", f"dd{axis}_{detail}({op[0]})") for axis in "xy")
    return binary(x, "+", y)


_SCOPED: dict[str, Translator] = {
    "Elect": partial(intrinsic, "WaveIsFirstLane"),
    "All": partial(intrinsic, "WaveActiveAllTrue"),
    "Any": partial(intrinsic, "WaveActiveAnyTrue"),
    "AllEqual": _all_equal,
    "Broadcast": _read_lane,
    "BroadcastFirst": partial(intrinsic, "WaveReadLaneFirst"),
    "Ballot": partial(intrinsic, "WaveActiveBallot"),
    "InverseBallot": lambda op: _has_lane(op[0], LANE),
    "BallotBitExtract": lambda op: _has_lane(op[0], op[1]),
    "BallotBitCount": _count_ballot,
    "BallotFindLSB": partial(_find_in_ballot, "firstbitlow"),
    "BallotFindMSB": partial(_find_in_ballot, "firstbithigh"),
    "Shuffle": _read_lane,
    "ShuffleXor": partial(_read_relative, "^"),
    "ShuffleUp": partial(_read_relative, "-"),
    "ShuffleDown": partial(_read_relative, "+"),
    "RotateKHR": _rotate,
    "QuadBroadcast": partial(intrinsic, "QuadReadLaneAt"),
    "QuadSwap": lambda op: call(op.type, _QUAD_SWAPS[op[1].constant], op[0]),
    **dict.fromkeys(("IAdd", "FAdd"), partial(_arithmetic, "Sum", "")),
    **dict.fromkeys(("IMul", "FMul"), partial(_arithmetic, "Product", "")),
    **{
        prefix + name: partial(_arithmetic, name, kind)
        for prefix, kind in (("S", "int"), ("U", "uint"), ("F", "float"))
        for name in ("Min", "Max")
    },
    **{
        prefix + name: partial(_arithmetic, f"Bit{name}", "uint")
        for prefix in ("Bitwise", "Logical")
        for name in ("And", "Or", "Xor")
    },
}

TRANSLATORS: dict[str, Translator] = {
    **{f"GroupNonUniform{name}": partial(_scoped, each) for name, each in _SCOPED.items()},
    **{f"Subgroup{name}KHR": _SCOPED[name] for name in ("Ballot", "All", "Any", "AllEqual")},
    "SubgroupFirstInvocationKHR": _SCOPED["BroadcastFirst"],
    "SubgroupReadInvocationKHR": _read_lane,
    "GroupNonUniformQuadAllKHR": partial(intrinsic, "QuadAll"),
    "GroupNonUniformQuadAnyKHR": partial(intrinsic, "QuadAny"),
    "IsHelperInvocationEXT": partial(intrinsic, "IsHelperLane"),
    **{
        f"DPd{axis}{detail}": partial(intrinsic, f"dd{axis}_{detail.lower()}".rstrip("_"))
        for axis in "xy"
        for detail in ("", "Fine", "Coarse")
    },
    "Fwidth": partial(intrinsic, "fwidth"),
    "FwidthFine": partial(_width, "fine"),
    "FwidthCoarse": partial(_width, "coarse"),
}
