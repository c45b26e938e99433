"""`.` and `[]`: members, swizzles, elements and texels."""

import re
from functools import lru_cache

from hlsl.check import tree
from hlsl.check.builtins import COORDINATES, MULTISAMPLED
from hlsl.check.expressions import calls
from hlsl.check.expressions import dispatch as expressions
from hlsl.check.expressions.conversions import (
    DESCRIPTOR,
    Descriptor,
    arithmetic,
    concrete,
    contents,
    convert,
    reshape,
)
from hlsl.check.scope import Broken, Symbol, Uniform
from hlsl.check.tree import Constant, Expression
from hlsl.check.types import (
    INT,
    UINT,
    Array,
    Base,
    Member,
    Numeric,
    Resource,
    Struct,
    Type,
    has_resources,
    innermost,
    numeric,
)
from hlsl.check.unit import EVERYTHING, Context
from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError, error
from hlsl.reflection import Shape, StructLayout
from hlsl.span import Span
from hlsl.syntax import ast

_MATRIX_SWIZZLE = re.compile(r"(?:_m[0-3]{2}){1,4}|(?:_[1-4]{2}){1,4}")
_NOT_INDEXED = ("TextureCube", "AppendStructuredBuffer", "ConsumeStructuredBuffer")


@dataclass(eq=False, slots=True)
class Partial(Expression):
    """Stands between two steps of an access, and never in a checked program."""

    def whole(self, cx: Context) -> Expression:
        raise error(self.span, "expected two subscripts: the level or sample, then the position")


@dataclass(eq=False, slots=True)
class _Levels(Partial):
    """`texture.mips` or `texture.sample`, and then the same with its first subscript."""

    resource: Expression
    level: Expression | None = None


@dataclass(eq=False, slots=True)
class _Mixed(Partial):
    """Part of a uniform that holds resources. Only those that are named count as used."""

    place: Expression
    path: str
    uniform: Uniform

    def part(self, cx: Context, place: Expression, step: str) -> Expression:
        return _part_of(cx, self.uniform, place, self.path + step)

    def element(self, cx: Context, index: int) -> Expression:
        assert isinstance(self.type, Array)
        position = Constant(INT, self.span, (index,))
        return self.part(
            cx, tree.Index(self.type.element, self.span, self.place, position), f"[{index}]"
        )

    def member(self, cx: Context, member: Member, span: Span) -> Expression:
        return self.part(cx, select(self.place, member, span), f".{member.name}")

    def whole(self, cx: Context) -> Expression:
        if isinstance(self.type, Struct):
            parts = [self.member(cx, member, self.span) for member in self.type.members]
        else:
            assert isinstance(self.type, Array)
            parts = [self.element(cx, index) for index in range(self.type.count or 0)]
        return tree.Construct(self.type, self.span, [whole(cx, part) for part in parts])


def whole(cx: Context, expression: Expression) -> Expression:
    return expression.whole(cx) if isinstance(expression, Partial) else expression


def uniform(cx: Context, symbol: Uniform, span: Span) -> Expression:
    buffer = symbol.buffer
    assert isinstance(buffer.type, Resource) and buffer.type.element is not None
    unplaced = cx.unit.unplaced if buffer.name == "$Globals" else None
    layout = cx.unit.layouts.of_buffer(buffer.type) if unplaced is None else StructLayout("", 0, ())
    held = tree.Contents(buffer.type.element, span, tree.Name(buffer.type, span, buffer), layout)
    if unplaced is not None:
        unplaced.append(held)
    return _part_of(cx, symbol, select(held, symbol.member, span), symbol.member.name)


def _part_of(cx: Context, symbol: Uniform, place: Expression, path: str) -> Expression:
    resource = symbol.resources.get(path)
    if resource is None and has_resources(place.type):
        return _Mixed(place.type, place.span, place, path, symbol)
    cx.uses.setdefault(resource or symbol.buffer, place.span)
    return place if resource is None else tree.Name(place.type, place.span, resource)


def select(base: Expression, member: Member, span: Span) -> Expression:
    return (tree.BitField if member.bits else tree.Select)(member.type, span, base, member)


def member(cx: Context, base: Expression, name: ast.Name) -> Expression:
    span = cx.span(name)
    if isinstance(base.type, Resource):
        if name.text == _levels_name(base.type) and not isinstance(base, Partial):
            return _Levels(base.type, span, base)
        base = contents(cx, base)
    type_ = base.type
    if isinstance(type_, Numeric):
        return _swizzle(cx, base, type_, name)
    if isinstance(type_, Struct):
        return _struct_member(cx, base, type_, name)
    if isinstance(type_, Array) and name.text == "Length" and (type_.patch or not cx.unit.is_2021):
        return Constant(UINT, span, (type_.count or 0,))
    raise cx.error(name, f"'{type_}' has no member '{name}'")


def _levels_name(resource: Resource) -> str:
    if resource.shape in MULTISAMPLED:
        return "sample"
    is_texture = resource.name.startswith("Texture") and "Cube" not in resource.name
    return "mips" if is_texture and resource.shape in COORDINATES else ""


def _struct_member(cx: Context, base: Expression, struct: Struct, name: ast.Name) -> Expression:
    scope = calls.member_scope(cx, struct, name)
    symbol: Symbol | None
    if scope is None:
        symbol = next((m for m in struct.members if m.name == name.text), None)
    else:
        symbol = next(scope.holdings(name.text, EVERYTHING), None)
    if symbol is None:
        raise cx.error(name, f"'{struct}' has no member '{name}'")
    if isinstance(symbol, Broken):
        raise CompileError([])
    if not isinstance(symbol, Member):
        return expressions.named(cx, symbol, name)
    if isinstance(base, _Mixed):
        return base.member(cx, symbol, cx.span(name))
    return select(base, symbol, cx.span(name))


def _swizzle(cx: Context, base: Expression, type_: Numeric, name: ast.Name) -> Expression:
    picks = _swizzle_picks(name.text, type_)
    if picks is None:
        raise cx.error(name, f"'{concrete(base).type}' has no component '{name}'")
    shape = (len(picks),) if len(picks) > 1 else ()
    if isinstance(base, Constant):
        return Constant(numeric(type_.base, shape), base.span, tuple(base.values[i] for i in picks))
    base = concrete(base)
    assert isinstance(base.type, Numeric)
    return tree.Swizzle(numeric(base.type.base, shape), cx.span(name), base, picks)


@lru_cache(maxsize=4096)
def _swizzle_picks(text: str, type_: Numeric) -> tuple[int, ...] | None:
    if len(type_.shape) < 2:
        letters = ("xyzw" if text[0] in "xyzw" else "rgba")[: type_.size]
        picks = tuple(letters.find(letter) for letter in text)
        return picks if len(picks) <= 4 and -1 not in picks else None
    if not _MATRIX_SWIZZLE.fullmatch(text):
        return None
    first = int("m" not in text)
    cells = [(int(part[-2]) - first, int(part[-1]) - first) for part in text.split("_")[1:]]
    if any(row >= type_.rows or column >= type_.columns for row, column in cells):
        return None
    return tuple(row * type_.columns + column for row, column in cells)


def index(cx: Context, base: Expression, position: Expression, node: ast.Index) -> Expression:
    base = contents(cx, base)
    type_, span = base.type, cx.span(node)
    if isinstance(type_, Resource):
        return _resource_element(cx, base, type_, position, span)
    if isinstance(type_, Struct):
        base = whole(cx, base)
        overloaded = calls.operator(cx, "[]", [base, position], span)
        if overloaded is not None:
            return overloaded
    position = _subscript(cx, position)
    base = concrete(base)
    element, count = _elements(cx, base.type, node)
    if isinstance(position, Constant) and count is not None:
        number = int(position.values[0])
        if not 0 <= number < count:
            message = f"index {number} is out of bounds for '{base.type}'"
            if not cx.unit.is_lenient and not isinstance(innermost(element), Resource):
                raise error(position.span, message)
            cx.warn(position.span, message)
        elif isinstance(base, _Mixed):
            return base.element(cx, number)
    return tree.Index(element, span, whole(cx, base), position)


def _elements(cx: Context, type_: Type, node: ast.Node) -> tuple[Type, int | None]:
    if isinstance(type_, Array):
        return type_.element, type_.count
    if isinstance(type_, Numeric) and (type_.shape or cx.unit.is_lenient):
        return numeric(type_.base, type_.shape[1:]), (*type_.shape, 1)[0]
    raise cx.error(node, f"'{type_}' cannot be indexed")


def _subscript(cx: Context, position: Expression) -> Expression:
    position = arithmetic(position)
    if not isinstance(position.type, Numeric) or position.type.size != 1:
        raise error(position.span, f"an index must be a scalar, not '{position.type}'")
    return reshape(position, UINT if position.type.base.is_unsigned else INT)


def _resource_element(
    cx: Context, base: Expression, resource: Resource, position: Expression, span: Span
) -> Expression:
    if resource.shape is Shape.HEAP and isinstance(base, tree.Name):
        return Descriptor(DESCRIPTOR, span, base.variable, convert(cx, position, UINT))
    is_indexed = resource.shape in COORDINATES and not resource.name.startswith(_NOT_INDEXED)
    if not is_indexed or resource.element is None:
        raise error(span, f"'{resource}' cannot be indexed")
    level = None
    if isinstance(base, _Levels):
        if base.level is None:
            return _Levels(resource, span, base.resource, convert(cx, position, UINT))
        level, base = base.level, base.resource
    count = COORDINATES[resource.shape][0]
    coordinates = numeric(Base.UINT, (count,) if count > 1 else ())
    if position.type.size != count and not cx.unit.is_lenient:
        raise error(
            position.span, f"'{resource.name}' is indexed by '{coordinates}', not '{position.type}'"
        )
    layout = cx.unit.layouts.of_buffer(resource) if resource.shape is Shape.STRUCTURED else None
    return tree.Element(
        resource.element, span, base, convert(cx, position, coordinates), layout, level
    )
