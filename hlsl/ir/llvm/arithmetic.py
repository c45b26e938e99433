"""The pure operations, with each edge that LLVM leaves undefined spelled out."""

import math
from collections.abc import Callable

import numpy as np

from hlsl.ir.dataflow import bounds, is_number
from hlsl.ir.llvm.writer import Writer
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, F32, F64, I16, I32, I64, Type

# For floats, signed integers and unsigned integers.
INSTRUCTIONS = {
    Op.ADD: ("fadd", "add", "add"),
    Op.SUB: ("fsub", "sub", "sub"),
    Op.MUL: ("fmul", "mul", "mul"),
    Op.DIV: ("fdiv", "sdiv", "udiv"),
    Op.REM: ("", "srem", "urem"),
    Op.AND: ("", "and", "and"),
    Op.OR: ("", "or", "or"),
    Op.XOR: ("", "xor", "xor"),
    Op.SHL: ("", "shl", "shl"),
    Op.SHR: ("", "ashr", "lshr"),
    Op.EQ: ("fcmp oeq", "icmp eq", "icmp eq"),
    Op.NE: ("fcmp une", "icmp ne", "icmp ne"),
    Op.LT: ("fcmp olt", "icmp slt", "icmp ult"),
    Op.LE: ("fcmp ole", "icmp sle", "icmp ule"),
}
_INTRINSICS = {
    Op.SQRT: "sqrt",
    Op.FLOOR: "floor",
    Op.CEIL: "ceil",
    Op.TRUNC: "trunc",
    Op.ROUND: "rint",
    Op.POPCOUNT: "ctpop",
}


class _Instruction:
    """One instruction, with its operands brought to its own shape."""

    def __init__(self, w: Writer, value: Value) -> None:
        self.w, self.value = w, value
        self.wide = wide = value in w.varying
        self.operands = [self._use(operand) for operand in value.operands]
        self.source = value.operands[-1].type
        self.type = w.shaped(self.source, wide)
        self.result = w.shaped(value.type, wide)

    def _use(self, operand: Value) -> str:
        w = self.w
        if (self.value, operand) not in w.flushes.operands:
            return w.use(operand, self.wide)
        name = _flushed(w, operand, w.use(operand))
        return w.splat(operand.type, name) if self.wide and operand not in w.varying else name

    def number(self, number: float) -> str:
        return self.w.number(self.source, number, self.wide)

    def apply(self, op: Op, a: str, b: str) -> str:
        kind = 0 if self.source.is_float else 1 if self.source.is_signed else 2
        return self.w.let(f"{INSTRUCTIONS[op][kind]} {self.type} {a}, {b}")

    def cast(self, how: str, x: str, source: Type, result: Type) -> str:
        shaped = self.w.shaped
        return self.w.let(f"{how} {shaped(source, self.wide)} {x} to {shaped(result, self.wide)}")

    def plain(self) -> str:
        return self.apply(self.value.op, *self.operands)

    def by_intrinsic(self) -> str:
        return self.w.intrinsic(_INTRINSICS[self.value.op], self.type, *self.operands)

    def count_zeros(self) -> str:
        name = "ctlz" if self.value.op is Op.LEADING_ZEROS else "cttz"
        return self.w.let(f"call {self.type} @llvm.{name}({self.type} {self.operands[0]}, i1 0)")

    def negate(self) -> str:
        if self.source.is_float:
            return self.w.let(f"fneg {self.type} {self.operands[0]}")
        return self.apply(Op.SUB, self.number(0), self.operands[0])

    def absolute(self) -> str:
        x = self.operands[0]
        if self.source.is_float:
            return self.w.intrinsic("fabs", self.type, x)
        return self.w.intrinsic("smax", self.type, x, self.negate()) if self.source.is_signed else x

    def invert(self) -> str:
        return self.apply(Op.XOR, self.operands[0], self.number(-1))

    def shift(self) -> str:
        x, count = self.operands
        return self.apply(
            self.value.op, x, self.apply(Op.AND, count, self.number(self.source.bits - 1))
        )

    def extreme(self) -> str:
        w, (a, b), name = self.w, self.operands, self.value.op.name.lower()
        if not self.source.is_float:
            return w.intrinsic(("s" if self.source.is_signed else "u") + name, self.type, a, b)
        if self.wide and self.value.operands[0].constant == 0:
            a = w.fenced(self.type, a)  # Or LLVM makes two instructions of this.
        beats = self.apply(Op.LT, b, a) if name == "min" else self.apply(Op.LT, a, b)
        result = w.select(beats, self.type, b, a)
        if is_number(self.value.operands[0]):
            return result
        return w.select(w.let(f"fcmp uno {self.type} {a}, {a}"), self.type, b, result)

    def divide(self) -> str:
        """Division by 0, and of the least integer by -1, would raise SIGFPE."""
        w, op, (a, b) = self.w, self.value.op, self.operands
        if self.source.is_float or (self.value.operands[1].constant or 0) > 0:
            return self.plain()
        by_zero = self.apply(Op.EQ, b, self.number(0))
        divisor = w.select(by_zero, self.type, self.number(1), b)
        if self.source.is_signed:
            negates = self.apply(Op.EQ, b, self.number(-1))
            divisor = w.select(negates, self.type, self.number(1), divisor)
        result = self.quotient(a, divisor)
        if op is Op.REM:
            result = self.apply(Op.SUB, a, self.apply(Op.MUL, result, divisor))
        elif self.source.is_signed:
            result = w.select(negates, self.type, self.negate(), result)
        return w.select(by_zero, self.type, self.number(-1), result)

    def quotient(self, a: str, b: str) -> str:
        if not self.wide or self.source.bits != 32:
            return self.apply(Op.DIV, a, b)
        # Processors have no vector integer division, but doubles are exact for 32 bits.
        sign = "s" if self.source.is_signed else "u"
        x, y = (self.cast(f"{sign}itofp", each, self.source, F64) for each in (a, b))
        ratio = self.w.let(f"fdiv {self.w.vectors[F64]} {x}, {y}")
        return self.cast(f"fpto{sign}i", ratio, F64, self.source)

    def choose(self) -> str:
        condition = self.value.operands[0]
        _, a, b = self.operands
        typed = f"{self.w.type_of(condition)} {self.w.use(condition)}"
        return self.w.let(f"select {typed}, {self.type} {a}, {self.type} {b}")

    def bitcast(self) -> str:
        x = self.operands[0]
        return (
            x if self.type == self.result else self.cast("bitcast", x, self.source, self.value.type)
        )

    def convert(self) -> str:
        source, result, x = self.source, self.value.type, self.operands[0]
        if result is BOOL:
            return self.apply(Op.NE, x, self.number(0))
        if source.is_float and not result.is_float:
            return self.float_to_integer()
        if source.is_float:
            how = "fpext" if result.bits > source.bits else "fptrunc"
        elif result.is_float:
            how = "sitofp" if source.is_signed else "uitofp"
        elif source is BOOL or result.bits > source.bits:
            how = "sext" if source.is_signed else "zext"
        else:
            how = "trunc" if result.bits < source.bits else "bitcast"
        return self.cast(how, x, source, result)

    def float_to_integer(self) -> str:
        w, result, x = self.w, self.value.type, self.operands[0]
        limits = np.iinfo(result.dtype)
        low, high = bounds(self.value.operands[0]) or (math.nan, math.nan)
        signed = result.is_signed or (result.bits == 32 and low >= 0 and high < 1 << 31)
        integer = self.cast("fptosi" if signed else "fptoui", x, self.source, result)
        edges = (
            (low >= limits.min, "ole", limits.min, limits.min),
            (high <= limits.max, "oge", limits.max + 1, limits.max),
            (low == low, "uno", 0, 0),
        )
        for impossible, test, bound, saturated in edges:
            if not impossible:
                beyond = w.let(f"fcmp {test} {self.type} {x}, {self.number(float(bound))}")
                integer = w.select(
                    beyond, self.result, w.number(result, saturated, self.wide), integer
                )
        return integer

    def _sixteen_bits(self) -> tuple[str, str]:
        short = self.w.shaped(I16, self.wide)
        return short, short.replace("i16", "half")

    def half_to_float(self) -> str:
        w, (short, half) = self.w, self._sixteen_bits()
        bits = w.let(f"trunc {self.type} {self.operands[0]} to {short}")
        return w.let(f"fpext {half} {w.let(f'bitcast {short} {bits} to {half}')} to {self.result}")

    def float_to_half(self) -> str:
        w, x, (short, half) = self.w, self.operands[0], self._sixteen_bits()
        bits = w.let(f"bitcast {half} {w.let(f'fptrunc {self.type} {x} to {half}')} to {short}")
        word = w.let(f"zext {short} {bits} to {self.result}")
        is_nan = w.let(f"fcmp uno {self.type} {x}, {x}")
        return w.select(is_nan, self.result, w.number(I32, 0x7E00, self.wide), word)


_WRITERS: dict[Op, Callable[[_Instruction], str]] = {
    **dict.fromkeys(INSTRUCTIONS, _Instruction.plain),
    **dict.fromkeys(_INTRINSICS, _Instruction.by_intrinsic),
    Op.DIV: _Instruction.divide,
    Op.REM: _Instruction.divide,
    Op.NEG: _Instruction.negate,
    Op.ABS: _Instruction.absolute,
    Op.MIN: _Instruction.extreme,
    Op.MAX: _Instruction.extreme,
    Op.NOT: _Instruction.invert,
    Op.SHL: _Instruction.shift,
    Op.SHR: _Instruction.shift,
    Op.LEADING_ZEROS: _Instruction.count_zeros,
    Op.TRAILING_ZEROS: _Instruction.count_zeros,
    Op.SELECT: _Instruction.choose,
    Op.CONVERT: _Instruction.convert,
    Op.BITCAST: _Instruction.bitcast,
    Op.HALF_TO_FLOAT: _Instruction.half_to_float,
    Op.FLOAT_TO_HALF: _Instruction.float_to_half,
}


def _combined_masks(w: Writer, value: Value) -> str:
    first, *rest = map(w.mask_of, value.operands)
    op, second = (Op.XOR, w.masks.all) if value.op is Op.NOT else (value.op, rest[0])
    return w.let(f"{INSTRUCTIONS[op][2]} {w.masks.type} {first}, {second}")


def write_pure(w: Writer, value: Value) -> str | None:
    if value.op in (Op.AND, Op.OR, Op.XOR, Op.NOT) and w.is_mask(value):
        w.keep(value, _combined_masks(w, value))
        return None
    instruction = _Instruction(w, value)
    name = _WRITERS[value.op](instruction)
    if value in w.flushes.results:
        name = _flushed(w, value, name)
    if value not in w.flat.canonical:
        return name
    type = instruction.result
    is_nan = w.let(f"fcmp uno {type} {name}, {name}")
    return w.select(is_nan, type, w.number(value.type, math.nan, instruction.wide), name)


def _flushed(w: Writer, value: Value, name: str) -> str:
    """Without its mantissa, a denormal is the zero of its sign, and no other number is zero."""
    wide, real = value in w.varying, w.type_of(value)
    integer = I32 if value.type is F32 else I64
    whole, mask = (
        w.shaped(integer, wide),
        w.number(integer, -1 << np.finfo(value.type.dtype).nmant, wide),
    )
    bits = w.once(f"bitcast {real} {name} to {whole}")
    coarse = w.once(f"bitcast {whole} {w.once(f'and {whole} {bits}, {mask}')} to {real}")
    is_zero = w.once(f"fcmp oeq {real} {coarse}, zeroinitializer")
    return w.once(f"select {w.shaped(BOOL, wide)} {is_zero}, {real} {coarse}, {real} {name}")
