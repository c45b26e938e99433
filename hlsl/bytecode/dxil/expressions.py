"""Scalar expressions that know their type, and when they need parentheses."""

from enum import IntEnum
from typing import NamedTuple

from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer.expressions import Component, literal, swizzled

SIZES = {"half": 2, "int16_t": 2, "uint16_t": 2, "double": 8, "int64_t": 8, "uint64_t": 8}
SIZES |= dict.fromkeys(("float", "int", "uint", "bool"), 4)
FLOATS = ("half", "float", "double")
UNSIGNED = {2: "uint16_t", 4: "uint", 8: "uint64_t"}

_AS_FLOAT = {"half": "asfloat16", "float": "asfloat"}
_AS_BITS = {"half": "asuint16", "float": "asuint"}


class Binding(IntEnum):
    """How loosely an expression holds together."""

    PRIMARY = 0
    PRODUCT = 1
    SUM = 2
    OTHER = 3


class Expression(NamedTuple):
    text: str
    scalar: str
    binding: Binding = Binding.PRIMARY
    bits: int | None = None  # A constant's.

    @classmethod
    def constant(cls, bits: int, scalar: str) -> "Expression":
        return cls(literal(bits, scalar), scalar, bits=bits)

    @classmethod
    def of(cls, word: Component | int) -> "Expression":
        if isinstance(word, int):
            return cls.constant(word, "uint")
        return cls(swizzled([word]), word.scalar)

    def within(self, loosest: Binding) -> str:
        return self.text if self.binding <= loosest else f"({self.text})"

    def to(self, scalar: str) -> "Expression":
        """The same number as another type. Between signs, that keeps the bits."""
        if scalar == self.scalar:
            return self
        if self.bits is not None and unsigned(scalar) == unsigned(self.scalar):
            return Expression.constant(self.bits, scalar)
        return Expression(f"{scalar}({self.text})", scalar)

    def with_sign(self, sign: str) -> "Expression":
        """`sign` is "u", "s", or anything else to leave it as it is. A float has none to change."""
        scalars = {"u": unsigned(self.scalar), "s": self.scalar.removeprefix("u")}
        return self.to(scalars.get(sign, self.scalar))

    def cast_bits(self, scalar: str) -> "Expression":
        if SIZES[scalar] != SIZES[self.scalar]:
            raise BytecodeError("memory is used as types of different sizes")
        if self.bits is not None:
            return Expression.constant(self.bits, scalar)
        if scalar == self.scalar or not (scalar in FLOATS or self.scalar in FLOATS):
            return self.to(scalar)
        if scalar == "double":
            whole = self.to("uint64_t").within(Binding.PRIMARY)
            return Expression(f"asdouble(uint({whole}), uint({whole} >> 32))", scalar)
        if self.scalar == "double":
            return Expression(f"double_as_uint64({self.text})", "uint64_t").to(scalar)
        if scalar in FLOATS:
            return Expression(f"{_AS_FLOAT[scalar]}({self.text})", scalar)
        bits = Expression(f"{_AS_BITS[self.scalar]}({self.text})", UNSIGNED[SIZES[scalar]])
        return bits.to(scalar)


def unsigned(scalar: str) -> str:
    return f"u{scalar}" if scalar.startswith("int") else scalar


def binary(left: Expression, operator: str, right: Expression, scalar: str = "") -> Expression:
    """`scalar` is the result's type, if it is not that of the left operand."""
    if operator in ("*", "/", "%"):
        binding, sides = Binding.PRODUCT, (Binding.PRODUCT, Binding.PRIMARY)
    elif operator in ("+", "-"):
        binding, sides = Binding.SUM, (Binding.SUM, Binding.PRODUCT)
    else:
        binding, sides = Binding.OTHER, (Binding.SUM if scalar == "bool" else Binding.PRIMARY,) * 2
    if operator == "+" and right.bits is not None and right.text.startswith("-"):
        operator, right = "-", right._replace(text=right.text[1:])
    text = f"{left.within(sides[0])} {operator} {right.within(sides[1])}"
    return Expression(text, scalar or left.scalar, binding)


def negation(condition: Expression) -> Expression:
    if condition.binding == Binding.PRIMARY and condition.text.startswith("!"):
        return Expression(condition.text[1:], "bool")
    return Expression(f"!{condition.within(Binding.PRIMARY)}", "bool")


def call(function: str, scalar: str, *arguments: Expression) -> Expression:
    return Expression(f"{function}({', '.join(argument.text for argument in arguments)})", scalar)


def offset(base: Expression, amount: int) -> Expression:
    if base.bits is not None:
        return Expression.constant(base.bits + amount, base.scalar)
    return binary(base, "+", Expression.constant(amount, base.scalar)) if amount else base
