"""Derivatives, `clip`, and evaluating an input elsewhere in its pixel."""

from collections.abc import Callable, Sequence, Set
from functools import partial, reduce

import numpy as np
from msgspec.structs import replace

from hlsl import abi
from hlsl.check import tree
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import F32, U32
from hlsl.lower.context import Context, Input
from hlsl.lower.scalars import Leaves
from hlsl.options import Stage
from hlsl.reflection import Interpolation, Location, Parameter, Scalar

_X, _Y, _QUAD = 1, 2, 3  # The bits of a lane's number that place it in its quad.

_POSITION = Parameter("", "SV_POSITION", 0, Scalar.FLOAT, 4, Interpolation.LINEAR)
_SAMPLE_COUNT = Parameter("", abi.SAMPLE_COUNT_INPUT, 0, Scalar.UINT, 1, Interpolation.FLAT)

# Sample i of n is at index n + i, since the counts are the powers of two.
_POSITIONS = (
    np.array([(0, 0), *(p for row in abi.SAMPLE_POSITIONS.values() for p in row)], np.float32) / 16
).tobytes()

_NEEDS_SAMPLE_COUNT = {
    "EvaluateAttributeAtSample",
    "GetRenderTargetSampleCount",
    "GetRenderTargetSamplePosition",
}


def _difference(axis: int, shared: int, x: Value) -> Value:
    """Along an axis. Lanes that differ only in the `shared` bits get the same result."""
    b = x.builder
    return b.swizzle(x, keep=~shared, flip=axis) - b.swizzle(x, keep=~shared)


def _clip(context: Context, node: tree.Intrinsic, values: Leaves) -> Leaves:
    context.require_stage(node.name, Stage.PIXEL)
    context.discard(reduce(Value.__or__, (x < 0.0 for x in values)))
    return []


def sample_position(count: Value, sample: Value) -> Leaves:
    """In pixels from the centre, where a sample that does not exist is."""
    b, sample = count.builder, sample.to(U32)
    offset = b.select(sample < count, count + sample, 0) * 8
    return [b.load(F32, b.table(_POSITIONS), offset, at, invariant=True) for at in (0, 4)]


def _moved(row: Parameter, at: Location) -> Parameter:
    return row if row.at is at else replace(row, name="", at=at)


def _others(row: Parameter) -> list[Parameter]:
    return [replace(row, name="", vertex=vertex) for vertex in (1, 2)]


def hidden_inputs(
    stage: Stage, declared: Sequence[Parameter], builtins: Set[str]
) -> tuple[Parameter, ...]:
    """The inputs that these intrinsics need besides those that the source declares."""
    if stage is not Stage.PIXEL:
        return ()
    smooth = [row for row in declared if row.interpolation is not Interpolation.FLAT]
    rows = [_SAMPLE_COUNT] if builtins & _NEEDS_SAMPLE_COUNT else []
    if "EvaluateAttributeCentroid" in builtins:
        rows += [_moved(row, Location.CENTROID) for row in smooth]
    if builtins & {"EvaluateAttributeAtSample", "EvaluateAttributeSnapped"}:
        rows += [_POSITION, *(_moved(row, Location.CENTER) for row in smooth)]
    if "GetAttributeAtVertex" in builtins:
        rows += [other for row in declared if row not in smooth for other in _others(row)]
    return tuple(row for row in rows if row not in declared)


def _input(context: Context, node: tree.Intrinsic, row: Parameter, component: int = 0) -> Value:
    context.require_stage(node.name, Stage.PIXEL)
    if (value := context.inputs.get(Input(row, component))) is None:
        raise context.error(f"{node.name} needs an input that the shader does not have")
    return value


def _source(context: Context, node: tree.Intrinsic, x: Value) -> Input:
    """The input that a value is a copy of."""
    context.require_stage(node.name, Stage.PIXEL)
    while x.op in (Op.CONVERT, Op.HALF_TO_FLOAT, Op.FLOAT_TO_HALF):
        x = x.operands[0]
    if found := next((key for key, value in context.inputs.items() if value is x), None):
        return found
    raise context.error(f"the argument of {node.name} must be an input of the shader")


def _evaluate(
    context: Context, node: tree.Intrinsic, values: Leaves, offset: Leaves | None = None
) -> Leaves:
    """At the centroid, or else at an offset from the centre."""
    results = []
    for x in values:
        row, component = _source(context, node, x)
        if row.interpolation is not Interpolation.FLAT:
            at = Location.CENTER if offset else Location.CENTROID
            x = _input(context, node, _moved(row, at), component)
        if offset and row.interpolation is Interpolation.PERSPECTIVE:
            inverse_w = 1.0 / _input(context, node, _POSITION, 3)
            x = _along_plane(x * inverse_w, offset) / _along_plane(inverse_w, offset)
        elif offset and row.interpolation is Interpolation.LINEAR:
            x = _along_plane(x, offset)
        results.append(x)
    return results


def _along_plane(x: Value, offset: Leaves) -> Value:
    return x + offset[0] * _difference(_X, _X, x) + offset[1] * _difference(_Y, _Y, x)


def _target_position(context: Context, node: tree.Intrinsic, sample: Leaves) -> Leaves:
    return sample_position(_input(context, node, _SAMPLE_COUNT), sample[0])


def _at_sample(context: Context, node: tree.Intrinsic, values: Leaves, sample: Leaves) -> Leaves:
    return _evaluate(context, node, values, _target_position(context, node, sample))


def _snapped(context: Context, node: tree.Intrinsic, values: Leaves, offset: Leaves) -> Leaves:
    """Only the low four bits count: from -8 to 7 sixteenths."""
    return _evaluate(context, node, values, [(x << 28 >> 28).to(F32) * (1 / 16) for x in offset])


def _at_vertex(context: Context, node: tree.Intrinsic, values: Leaves, vertex: Leaves) -> Leaves:
    b, results = context.b, []
    for row, component in (_source(context, node, x) for x in values):
        if row.interpolation is not Interpolation.FLAT:
            raise context.error(f"the argument of {node.name} must be a nointerpolation input")
        first, second, third = (_input(context, node, r, component) for r in (row, *_others(row)))
        results.append(b.select(vertex[0].eq(1), second, b.select(vertex[0].eq(2), third, first)))
    return results


COMPONENTWISE: dict[str, Callable[..., Value | tuple[Value, ...]]] = {
    **dict.fromkeys(("ddx", "ddx_coarse"), partial(_difference, _X, _QUAD)),
    **dict.fromkeys(("ddy", "ddy_coarse"), partial(_difference, _Y, _QUAD)),
    "ddx_fine": partial(_difference, _X, _X),
    "ddy_fine": partial(_difference, _Y, _Y),
    "fwidth": lambda x: abs(_difference(_X, _QUAD, x)) + abs(_difference(_Y, _QUAD, x)),
}
CONTEXTUAL: dict[str, Callable[..., Leaves]] = {
    "clip": _clip,
    "EvaluateAttributeAtSample": _at_sample,
    "EvaluateAttributeCentroid": _evaluate,
    "EvaluateAttributeSnapped": _snapped,
    "GetAttributeAtVertex": _at_vertex,
    "GetRenderTargetSampleCount": lambda context, node: [_input(context, node, _SAMPLE_COUNT)],
    "GetRenderTargetSamplePosition": _target_position,
    "IsHelperLane": lambda context, _: [~context.is_live()],
}
