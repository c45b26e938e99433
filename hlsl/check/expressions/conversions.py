"""Which types convert to which, at what cost, and the nodes that do it."""

from dataclasses import replace
from enum import IntEnum
from functools import cache

from hlsl.check import tree
from hlsl.check.expressions.constants import cast_values
from hlsl.check.tree import Constant, Expression
from hlsl.check.types import (
    BOOL,
    Array,
    Base,
    Enumeration,
    Numeric,
    Opaque,
    Resource,
    Struct,
    Type,
    derives_from,
    has_resources,
    leaf_types,
    leaves,
    numeric,
)
from hlsl.check.unit import Context, Unit
from hlsl.classes import dataclass
from hlsl.diagnostics import error
from hlsl.reflection import RegisterClass

Dimensions = tuple[int, ...]
DESCRIPTOR = Opaque("heap descriptor")
_UNSIGNED = {
    Base.INT8: Base.UINT8,
    Base.MIN16INT: Base.MIN16UINT,
    Base.INT16: Base.UINT16,
    Base.INT: Base.UINT,
    Base.INT64: Base.UINT64,
}


class Cost(IntEnum):
    """What overload resolution adds up. One of any kind outweighs all of the kinds above it."""

    LITERAL = 1 << 0
    SPLAT = 1 << 8
    WIDENING = 1 << 16
    SIGN = 1 << 24
    NARROWING = 1 << 32
    TO_LOWER_KIND = 1 << 40  # Such as float to int.
    TO_HIGHER_KIND = 1 << 48
    TRUNCATION = 1 << 56


@dataclass(eq=False, slots=True)
class Descriptor(Expression):
    """An entry of a descriptor heap, which has no type until it is converted to a resource."""

    heap: tree.Variable
    index: Expression


def unsigned(base: Base) -> Base:
    return _UNSIGNED.get(base, base)


@cache
def common_base(left: Base, right: Base) -> Base:
    """The scalar type in which an operator works on these two."""
    low, high = sorted((left, right), key=lambda base: base.rank)
    if high.is_literal and not low.is_literal:
        return Base.FLOAT if high.is_float else Base.INT
    return unsigned(high) if low.is_unsigned else high


@cache
def common_shape(left: Dimensions, right: Dimensions) -> Dimensions | None:
    """One component spreads to the other's shape. Otherwise the larger is cut to the smaller."""
    sizes = [numeric(Base.BOOL, shape).size for shape in (left, right)]
    if 1 in sizes:
        return max(left, right, key=lambda shape: (numeric(Base.BOOL, shape).size, len(shape)))
    smaller, larger = (left, right) if sizes[0] <= sizes[1] else (right, left)
    return smaller if picks_between(larger, smaller) is not None else None


@cache
def picks_between(source: Dimensions, target: Dimensions) -> Dimensions | None:
    """The leaf of `source` that each leaf of `target` takes, if the shapes convert at all."""
    have, want = numeric(Base.BOOL, source), numeric(Base.BOOL, target)
    if have.size == 1 or want.size == 1:
        return (0,) * want.size
    if len(source) == len(target):
        if want.rows > have.rows or want.columns > have.columns:
            return None
        return tuple(r * have.columns + c for r in range(want.rows) for c in range(want.columns))
    is_line = 1 in (source if len(source) == 2 else target)
    fits = have.size == want.size or (is_line and have.size > want.size)
    return tuple(range(want.size)) if fits else None


@cache
def _numeric_cost(source: Numeric, target: Numeric) -> int | None:
    if picks_between(source.shape, target.shape) is None:
        return None
    shape = Cost.SPLAT * (source.size < target.size) + Cost.TRUNCATION * (source.size > target.size)
    return shape + _base_cost(source.base, target.base)


def _base_cost(source: Base, target: Base) -> int:
    if source is target:
        return 0
    unusual = Cost.LITERAL * (source.is_literal and target not in (Base.INT, Base.UINT, Base.FLOAT))
    kinds = [(base.is_float, base.is_integer) for base in (source, target)]
    if kinds[0] != kinds[1]:
        return unusual + (Cost.TO_HIGHER_KIND if kinds[0] < kinds[1] else Cost.TO_LOWER_KIND)
    if source.is_literal:
        return unusual
    sign = Cost.SIGN * (source.is_unsigned != target.is_unsigned)
    if unsigned(source) is unsigned(target):
        return sign
    return sign + (Cost.WIDENING if source.rank < target.rank else Cost.NARROWING)


def implicit_cost(unit: Unit, source: Type, target: Type) -> int | None:
    """None where only a cast, or nothing, converts `source` to `target`."""
    if isinstance(source, Numeric) and isinstance(target, Numeric):
        return _numeric_cost(source, target)
    if source == target:
        return 0
    if isinstance(source, Enumeration) and isinstance(target, Numeric) and not source.scoped:
        return (_numeric_cost(source.underlying, target) or 0) + Cost.LITERAL
    if isinstance(target, Resource):
        return Cost.NARROWING if source is DESCRIPTOR or _same_resource(source, target) else None
    if isinstance(source, Resource) and source.is_block and source.element:
        return implicit_cost(unit, source.element, target)
    if derives_from(source, target):
        return Cost.WIDENING + source.size - target.size
    aggregates = isinstance(source, Array | Struct) and isinstance(target, Array | Struct)
    if unit.is_fxc:
        is_flat = source.size == target.size > 0 and _leaves_convert(source, target)
        return Cost.TRUNCATION if is_flat else None
    arrays = isinstance(source, Array) and isinstance(target, Array)
    if arrays or (aggregates and not unit.is_2021):
        return Cost.NARROWING if leaves(source) == leaves(target) else None
    return None


def _same_resource(source: Type, target: Resource) -> bool:
    """`Texture2D<half4>` and `Texture2D<float4>` hold the same, unless half has 16 bits."""
    if not isinstance(source, Resource) or replace(source, element=target.element) != target:
        return False
    have, want = source.element, target.element
    if isinstance(have, Numeric) and isinstance(want, Numeric):
        return have.scalar is want.scalar and have.size == want.size
    return have == want


def _leaves_convert(source: Type, target: Type) -> bool:
    if not has_resources(source) and not has_resources(target):
        return True
    pairs = zip(leaf_types(source), leaf_types(target), strict=False)
    return all(a == b or (isinstance(a, Numeric) and isinstance(b, Numeric)) for a, b in pairs)


def convert(cx: Context, value: Expression, target: Type) -> Expression:
    """An implicit conversion."""
    if value.type is target:
        return value
    cost = implicit_cost(cx.unit, value.type, target)
    if cost is None:
        raise error(value.span, f"cannot convert from '{value.type}' to '{target}'")
    if cost >= Cost.TRUNCATION and isinstance(value.type, Numeric):
        cx.warn(value.span, f"implicit truncation from '{value.type}' to '{target}'")
    return _converted(cx, value, target)


def cast(cx: Context, value: Expression, target: Type) -> Expression:
    """An explicit conversion. It may also spread a scalar over, or flatten, a struct or array."""
    if implicit_cost(cx.unit, value.type, target) is None:
        value = contents(cx, value)
        source = value.type
        both_numeric = isinstance(source, Numeric) and isinstance(target, Numeric)
        spreads = source.size == 1 and not has_resources(source) and not has_resources(target)
        flattens = source.size >= target.size and _leaves_convert(source, target)
        is_opaque = isinstance(source, Opaque) or isinstance(target, Opaque)
        is_downcast = derives_from(target, source) and source.size < target.size
        if both_numeric or is_opaque or is_downcast or not (spreads or flattens):
            raise error(value.span, f"cannot convert from '{source}' to '{target}'")
    return _converted(cx, value, target)


def _converted(cx: Context, value: Expression, target: Type) -> Expression:
    source = value.type
    if isinstance(source, Numeric) and isinstance(target, Numeric):
        if cx.unit.is_fxc and source.base is Base.LITERAL_FLOAT and target.base is Base.DOUBLE:
            value = concrete(value)  # Without an L, FXC's literals have only a float's precision.
        return reshape(value, target)
    if source == target:
        return value
    if isinstance(value, Descriptor) and isinstance(target, Resource):
        return _heap_resource(value, target)
    if isinstance(source, Resource) and source.is_block:
        return _converted(cx, contents(cx, value), target)
    picks = (0,) * target.size if source.size == 1 else tuple(range(target.size))
    if derives_from(source, target):
        return tree.Swizzle(target, value.span, value, picks)
    if isinstance(value, Constant):
        return Constant(target, value.span, cast_values([value.values[i] for i in picks], target))
    same_size = source.size == target.size
    return tree.Convert(target, value.span, concrete(value), None if same_size else picks)


def _heap_resource(value: Descriptor, target: Resource) -> Expression:
    heap = value.heap.type
    holds_samplers = isinstance(heap, Resource) and heap.register_class is RegisterClass.SAMPLER
    if holds_samplers != (target.register_class is RegisterClass.SAMPLER):
        raise error(value.span, f"{value.heap.name} holds no '{target}'")
    return tree.HeapResource(target, value.span, value.heap, value.index)


def reshape(value: Expression, target: Numeric) -> Expression:
    """Converts between numeric types whose shapes are known to allow it."""
    source = value.type
    if source is target:
        return value
    assert isinstance(source, Numeric)
    picks = picks_between(source.shape, target.shape)
    assert picks is not None
    if isinstance(value, Constant):
        return Constant(target, value.span, cast_values([value.values[i] for i in picks], target))
    if source.base.is_literal and isinstance(value, tree.Conditional):
        then, otherwise = reshape(value.then, target), reshape(value.otherwise, target)
        return replace(value, type=target, then=then, otherwise=otherwise)
    return tree.Convert(target, value.span, value, None if source.size == target.size else picks)


def concrete_base(value: Expression) -> Base:
    """The type that a literal takes when nothing else decides: the first that can hold it."""
    assert isinstance(value.type, Numeric)
    base = value.type.base
    if base is not Base.LITERAL_INT:
        return Base.FLOAT if base is Base.LITERAL_FLOAT else base
    if isinstance(value, tree.Conditional):
        return common_base(concrete_base(value.then), concrete_base(value.otherwise))
    number = value.values[0] if isinstance(value, Constant) else 0
    if -(1 << 31) <= number < 1 << 32:
        return Base.INT if number < 1 << 31 else Base.UINT
    return Base.INT64


def concrete(value: Expression) -> Expression:
    """The value without a literal type."""
    if isinstance(value.type, Numeric) and value.type.base.is_literal:
        return reshape(value, numeric(concrete_base(value), value.type.shape))
    if value.type is DESCRIPTOR:
        raise error(value.span, "a heap descriptor must be assigned or cast to a resource type")
    return value


def arithmetic(value: Expression) -> Expression:
    """An enum as its integer. Any other value is left alone."""
    if not isinstance(value.type, Enumeration):
        return value
    if isinstance(value, Constant):
        return Constant(value.type.underlying, value.span, value.values)
    return tree.Convert(value.type.underlying, value.span, value)


def contents(cx: Context, value: Expression) -> Expression:
    """A constant or storage buffer as the value in it. Any other value is left alone."""
    buffer = value.type
    if not isinstance(buffer, Resource) or not buffer.is_block:
        return value
    assert buffer.element is not None
    return tree.Contents(buffer.element, value.span, value, cx.unit.layouts.of_buffer(buffer))


def condition(cx: Context, value: Expression) -> Expression:
    value = arithmetic(value)
    if not isinstance(value.type, Numeric) or value.type.size != 1:
        raise error(value.span, f"a condition must be a scalar, not '{value.type}'")
    return reshape(value, BOOL)
