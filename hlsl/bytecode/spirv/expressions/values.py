"""HLSL expressions with their types, and ways to build one from others.

A value remembers what it was made of. Taking a vector apart again, or casting its bits back, gives
the original, which undoes most of what Mesa and other optimisers put between operations.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby

import msgspec
from msgspec.structs import replace

from hlsl.bytecode.spirv.expressions.types import (
    Array,
    Numeric,
    Pointer,
    Struct,
    Type,
    expect,
    part_type,
)
from hlsl.bytecode.spirv.module import damaged
from hlsl.bytecode.writer import expressions
from hlsl.bytecode.writer.expressions import LANES
from hlsl.vocabulary import PRECEDENCE

BRACES, LOOSEST, UNARY, POSTFIX = -1, 0, 11, 12

# A function's own variables and values are named last. Until then, text refers to each by its
# number, with the precedence that an expression needs to stand in its place.
REFERENCE = re.compile("\x01(\\d+):(\\d+)\x02")
SYMBOL = re.compile("\x01(\\d+)")

_CLEAR_WITHOUT_PARENTHESES = ("+", "-", "*", "/", "%", "<", ">", "<=", ">=", "==", "!=")


class Value(msgspec.Struct, frozen=True):
    type: Type
    text: str
    precedence: int = POSTFIX
    is_cheap: bool = False  # It may be repeated wherever it is used.
    bits: int | None = None  # Of a literal scalar.
    parts: tuple[Value, ...] = ()  # Of a composite, where they are known.
    lane_of: tuple[Value, int] | None = None
    cast_from: Value | None = None  # The same bits as another type.

    def __str__(self) -> str:
        return self.text

    @property
    def numeric(self) -> Numeric:
        return expect(self.type, Numeric)

    @property
    def constant(self) -> int:
        if self.bits is None:
            raise damaged("an operand that must be a constant is not")
        return self.bits

    def operand(self, precedence: int) -> str:
        """Its text, for a place that binds this tightly."""
        if match := REFERENCE.fullmatch(self.text):
            return reference(int(match[1]), precedence)
        return self.text if self.precedence >= precedence else f"({self.text})"


def reference(symbol: int, precedence: int = LOOSEST) -> str:
    return f"\x01{symbol}:{precedence}\x02"


def literal(type_: Numeric, bits: int) -> Value:
    """A vector has the same bits in each lane."""
    if type_.count > 1:
        return composite(type_, [literal(type_.element, bits)] * type_.count)
    bits %= 1 << type_.bits
    if type_.bits == 8:
        signed = type_.kind == "int" and bits >= 128
        text = f"{type_}({bits - 256 if signed else bits})"
    else:
        text = expressions.literal(bits, type_.scalar)
    return Value(type_, text, UNARY if text[0] == "-" else POSTFIX, is_cheap=True, bits=bits)


def zero(type_: Type) -> Value:
    if isinstance(type_, Numeric):
        return literal(type_, 0)
    if isinstance(type_, Pointer):
        return Value(type_, f"{type_}(0ull)", is_cheap=True)
    return Value(type_, f"({type_})0", UNARY, is_cheap=True)


def call(type_: Type, function: str, *arguments: Value | str) -> Value:
    return Value(type_, f"{function}({', '.join(map(str, arguments))})")


def unary(operator: str, value: Value) -> Value:
    return Value(value.type, operator + value.operand(POSTFIX), UNARY)


def binary(left: Value, operator: str, right: Value, type_: Type | None = None) -> Value:
    level = PRECEDENCE[operator]
    levels = (level, level + 1) if operator in _CLEAR_WITHOUT_PARENTHESES else (UNARY, UNARY)
    text = f"{left.operand(levels[0])} {operator} {right.operand(levels[1])}"
    return Value(type_ or left.type, text, level)


def converted(value: Value, type_: Numeric) -> Value:
    """By HLSL's rules, so an integer extends by its own sign."""
    if value.type == type_:
        return value
    if value.numeric.bits == type_.bits and {value.numeric.kind, type_.kind} == {"int", "uint"}:
        return reinterpreted(value, type_.kind)
    return call(type_, str(type_), value)


def reinterpreted(value: Value, kind: str) -> Value:
    """The bits of each lane as another kind of number."""
    own = value.numeric
    if own.kind == kind:
        return value
    type_ = own.having(kind)
    if value.bits is not None:
        return literal(type_, value.bits)
    if value.cast_from:
        return reinterpreted(value.cast_from, kind)
    parts = [reinterpreted(each, kind) for each in value.parts]
    is_splat = len({each.text for each in parts}) == 1
    if is_splat or (parts and kind == "float" and any(p.cast_from for p in value.parts)):
        return composite(type_, parts)
    if parts and all(each.bits is not None for each in parts):
        return composite(type_, parts)
    if parts and kind == "float":  # So that what is named, and seen in the debugger, is the floats.
        value = composite(own, value.parts)
    if "float" not in (own.kind, kind):
        result = call(type_, str(type_), value)
    elif own.bits < 64:
        result = call(type_, f"as{kind}{16 if own.bits == 16 else ''}", value)
    elif kind == "float":
        result = call(type_, "bits_as_double", reinterpreted(value, "uint"))
    else:
        bits = call(own.having("uint"), "double_as_bits", value)
        result = bits if kind == "uint" else call(type_, str(type_), bits)
    is_cheap = value.is_cheap and own.bits < 64
    return replace(result, is_cheap=is_cheap, parts=tuple(parts), cast_from=value)


def part(value: Value, index: int) -> Value:
    """A member, element, column or lane."""
    if value.parts:
        return value.parts[index]
    if value.cast_from and value.numeric.width > 1:
        return reinterpreted(part(value.cast_from, index), value.numeric.kind)
    whole = value.type
    text = value.operand(POSTFIX) + selector(whole, index)
    lane_of = (value, index) if isinstance(whole, Numeric) and not whole.columns else None
    return Value(part_type(whole, index), text, is_cheap=value.is_cheap, lane_of=lane_of)


def selector(type_: Type, index: int) -> str:
    if isinstance(type_, Struct):
        return f".{type_.members[index].name}"
    if isinstance(type_, Array) or expect(type_, Numeric).columns:
        return f"[{index}]"
    return f".{LANES[: expect(type_, Numeric).width][index]}"


def lanes(value: Value) -> list[Value]:
    width = value.numeric.width
    return [part(value, index) for index in range(width)] if width > 1 else [value]


def vector(parts: Sequence[Value]) -> Value:
    """Of these scalars. One alone stays a scalar."""
    if len(parts) == 1:
        return parts[0]
    return composite(parts[0].numeric.having(width=len(parts)), parts)


def composite(type_: Type, parts: Sequence[Value]) -> Value:
    if not isinstance(type_, Numeric):
        return Value(type_, f"{{ {', '.join(map(str, parts))} }}", BRACES, parts=tuple(parts))
    if len(parts) != type_.count:
        raise damaged(f"a {type_} is made of {len(parts)} parts")
    runs = [_swizzle(list(run)) for _, run in groupby(parts, _vector_of)]
    if len(runs) == 1 and parts[0].lane_of:
        if runs[0] == parts[0].lane_of[0].text:
            return parts[0].lane_of[0]
        return Value(type_, runs[0], is_cheap=parts[0].is_cheap, parts=tuple(parts))
    is_literal = all(each.bits is not None for each in parts)
    if not type_.columns and len({each.text for each in parts}) == 1:
        text = f"({type_}){parts[0].operand(UNARY)}"
        return Value(type_, text, UNARY, parts[0].is_cheap, parts=tuple(parts))
    return Value(type_, f"{type_}({', '.join(runs)})", is_cheap=is_literal, parts=tuple(parts))


def _vector_of(value: Value) -> str | None:
    return value.lane_of[0].text if value.lane_of else None


def _swizzle(run: list[Value]) -> str:
    origins = [each.lane_of for each in run if each.lane_of]
    if not origins:
        return ", ".join(map(str, run))
    whole, letters = origins[0][0], "".join(LANES[lane] for _, lane in origins)
    if letters == LANES[: whole.numeric.width]:
        return whole.text
    return f"{whole.operand(POSTFIX)}.{letters}"


def splat(value: Value, width: int) -> Value:
    return vector([value] * width) if value.numeric.width == 1 else value
