"""The primitive operations: what each takes and gives, and its result at every edge.

Each is declared as `_op(result, operands, traits, detail)`. The builder, the analyses and both
executors go by these declarations, and `validate.py` holds a function to them.

An operation runs in every lane, active or not, unless it says "active". No operation runs when no
lane is active. Integers wrap. Floats are IEEE 754, and round to nearest even. They keep denormals,
except in an instruction whose detail is a `Flush` (`denormals.py`).
Arithmetic makes only the canonical NaN; loads, selects and sign changes pass other NaNs through.
"""

from __future__ import annotations

from enum import Flag, auto
from types import NoneType
from typing import NamedTuple, cast

import numpy as np

from hlsl.ir.details import BlockShape, Mark, Reduction, Swizzle, TexelWord
from hlsl.ir.types import Signature, Type


class Place(NamedTuple):
    """What an operand or a result may be."""

    types: frozenset[Type]
    generic: bool = False  # An instruction's generic places all have one type.
    uniform: bool = False  # It must be the same in every active lane.


class Trait(Flag):
    NONE = 0
    PURE = auto()  # A function of each lane's own operands, so constants fold.
    COMMUTES = auto()
    ROUNDS = auto()  # Its NaNs are computed, and so differ between processors until made canonical.
    FLUSHES = auto()  # Its detail may be a Flush.
    EFFECT = auto()  # Kept even when nothing uses its result.
    VARYING = auto()  # Its result is, whatever its operands are.
    UNIFORM = auto()
    ON_VARIABLE = auto()  # Its detail is a Variable.


class _Declaration(NamedTuple):
    result: Place
    operands: tuple[Place, ...]
    traits: Trait
    detail: type
    rest: Place | None


def _op(
    result: Place,
    operands: tuple[Place, ...] = (),
    traits: Trait = Trait.NONE,
    detail: type = NoneType,
    rest: Place | None = None,
) -> Op:
    """A class cannot hold its own instances, so each declaration becomes one afterwards."""
    return cast("Op", _Declaration(result, operands, traits, detail, rest))


_integers = frozenset(each for each in Type if each.is_integer)
_floats = frozenset(each for each in Type if each.is_float)

_INTEGER = Place(_integers, generic=True)
_FLOAT = Place(_floats, generic=True)
_NUMBER = Place(_integers | _floats, generic=True)
_BITS = Place(_integers | {Type.BOOL}, generic=True)
_SCALAR = Place(_NUMBER.types | {Type.BOOL}, generic=True)
_VALUE = Place(_SCALAR.types | {Type.BUFFER}, generic=True)
_OTHER_NUMBER, _OTHER_SCALAR = Place(_NUMBER.types), Place(_SCALAR.types)
_ANYTHING = Place(_VALUE.types)
_BOOL, _U32, _F32, _VOID = (
    Place(frozenset({t})) for t in (Type.BOOL, Type.U32, Type.F32, Type.VOID)
)
_BUFFER, _ONE_U32, _ONE_U64 = (
    Place(frozenset({t}), uniform=True) for t in (Type.BUFFER, Type.U32, Type.U64)
)
_ROW = (_BUFFER, _ONE_U32)  # A buffer and an offset.
_TILE = (*_ROW, _ONE_U32)  # And a pitch.
_QUADS = (_BUFFER, _ONE_U32, _U32)  # A buffer, a pitch and offsets.

_PURE, _EFFECT, _VARYING, _UNIFORM = Trait.PURE, Trait.EFFECT, Trait.VARYING, Trait.UNIFORM
_ORDERING = _PURE | Trait.FLUSHES
_ARITHMETIC = _PURE | Trait.FLUSHES | Trait.ROUNDS


class Op:
    """Not an Enum, whose members take ten times as long to look up in Python 3.11. For the same
    reason, each trait is a plain attribute."""

    def __init__(self, name: str, declaration: _Declaration) -> None:
        self.name = name
        self.result, self.operands, traits, self.detail, self.rest = declaration
        self.uniform_operands = sum(place.uniform for place in self.operands)  # They come first.
        self.is_pure = Trait.PURE in traits
        self.commutes = Trait.COMMUTES in traits
        self.rounds = Trait.ROUNDS in traits
        self.flushes = Trait.FLUSHES in traits
        self.has_effect = Trait.EFFECT in traits
        self.is_varying = Trait.VARYING in traits
        self.is_uniform = Trait.UNIFORM in traits
        self.on_variable = Trait.ON_VARIABLE in traits

    def __repr__(self) -> str:
        return f"Op.{self.name}"

    # Leaves.
    CONSTANT = _op(_SCALAR, detail=np.generic)
    PARAMETER = _op(_VALUE, detail=int)  # The detail says which.
    LANE = _op(_U32, (), _VARYING)
    LANE_COUNT = _op(_U32)
    WAVE = _op(_U32)  # Which of the function's waves is running.

    # Arithmetic.
    ADD = _op(_NUMBER, (_NUMBER, _NUMBER), _ARITHMETIC | Trait.COMMUTES)
    SUB = _op(_NUMBER, (_NUMBER, _NUMBER), _ARITHMETIC)
    MUL = _op(_NUMBER, (_NUMBER, _NUMBER), _ARITHMETIC | Trait.COMMUTES)
    # Integers truncate; x / 0 is all ones, and MIN / -1 is MIN.
    DIV = _op(_NUMBER, (_NUMBER, _NUMBER), _ARITHMETIC)
    # With the sign of the dividend; x % 0 is all ones.
    REM = _op(_INTEGER, (_INTEGER, _INTEGER), _PURE)
    NEG = _op(_NUMBER, (_NUMBER,), _PURE)
    ABS = _op(_NUMBER, (_NUMBER,), _PURE)
    # The second operand if it is less, or if the first is NaN; else the first.
    MIN = _op(_NUMBER, (_NUMBER, _NUMBER), _ORDERING)
    MAX = _op(_NUMBER, (_NUMBER, _NUMBER), _ORDERING)
    SQRT = _op(_FLOAT, (_FLOAT,), _ARITHMETIC)
    FLOOR = _op(_FLOAT, (_FLOAT,), _ARITHMETIC)
    CEIL = _op(_FLOAT, (_FLOAT,), _ARITHMETIC)
    TRUNC = _op(_FLOAT, (_FLOAT,), _PURE | Trait.ROUNDS)
    ROUND = _op(_FLOAT, (_FLOAT,), _PURE | Trait.ROUNDS)  # Ties go to even.

    # Bits and booleans.
    AND = _op(_BITS, (_BITS, _BITS), _PURE | Trait.COMMUTES)
    OR = _op(_BITS, (_BITS, _BITS), _PURE | Trait.COMMUTES)
    XOR = _op(_BITS, (_BITS, _BITS), _PURE | Trait.COMMUTES)
    NOT = _op(_BITS, (_BITS,), _PURE)
    SHL = _op(_INTEGER, (_INTEGER, _INTEGER), _PURE)  # The count is taken modulo the width.
    SHR = _op(_INTEGER, (_INTEGER, _INTEGER), _PURE)  # Arithmetic for signed types.
    POPCOUNT = _op(_INTEGER, (_INTEGER,), _PURE)
    LEADING_ZEROS = _op(_INTEGER, (_INTEGER,), _PURE)  # The width, for 0.
    TRAILING_ZEROS = _op(_INTEGER, (_INTEGER,), _PURE)

    # Comparison. Only NE is true of a NaN.
    EQ = _op(_BOOL, (_SCALAR, _SCALAR), _ORDERING)
    NE = _op(_BOOL, (_SCALAR, _SCALAR), _ORDERING)
    LT = _op(_BOOL, (_SCALAR, _SCALAR), _ORDERING)
    LE = _op(_BOOL, (_SCALAR, _SCALAR), _ORDERING)
    SELECT = _op(_VALUE, (_BOOL, _VALUE, _VALUE), _PURE)

    # Conversion. Float to integer truncates and saturates, and takes NaN to 0.
    CONVERT = _op(_OTHER_SCALAR, (_SCALAR,), _ARITHMETIC)
    BITCAST = _op(_OTHER_NUMBER, (_NUMBER,), _PURE)
    HALF_TO_FLOAT = _op(_F32, (_U32,), _PURE | Trait.ROUNDS)  # From the low 16 bits.
    FLOAT_TO_HALF = _op(_U32, (_F32,), _PURE)  # Rounds to even; NaN becomes 0x7E00.

    # Across lanes.
    ACTIVE = _op(_BOOL, (), _VARYING)
    ANY = _op(_BOOL, (_BOOL,), _UNIFORM)  # Whether the operand is true in an active lane.
    FIRST_LANE = _op(_U32, (_BOOL,), _UNIFORM)  # The first such lane, else the lane count.
    BALLOT = _op(_U32, (_BOOL,), _UNIFORM, int)  # 32 active lanes as bits; the detail says which.
    REDUCE = _op(_INTEGER, (_INTEGER,), _UNIFORM, Reduction)  # Over the active lanes.
    READ_LANE = _op(_SCALAR, (_SCALAR, _U32))  # The lane is taken modulo the count.
    SWIZZLE = _op(_SCALAR, (_SCALAR,), detail=Swizzle)

    # Buffers.
    BUFFER = _op(_BUFFER, (_ONE_U32,))  # The machine's buffer with this handle, else an empty one.
    TABLE = _op(_BUFFER, detail=bytes)
    SCRATCH = _op(_BUFFER, detail=int)  # So many zeroed bytes, which the waves of one call share.
    SLICE = _op(_BUFFER, (*_ROW, _ONE_U32))  # That length, cut to what the buffer holds.
    WINDOW = _op(_BUFFER, _ROW, detail=int)  # Exactly so many bytes, else the machine faults.
    # The offset of each quad's first lane, lowered as far as it takes for so many bytes to fit. If
    # none will do, the machine faults. A LOAD within those bytes is then one a quad, unchecked.
    CONFINE = _op(_U32, (_BUFFER, _U32), _VARYING, int)
    LENGTH = _op(_U32, (_BUFFER,))

    # Memory. The address is offset + detail. Outside its buffer a load is 0 and a store is lost.
    LOAD = _op(_NUMBER, (_BUFFER, _U32), detail=int)
    STORE = _op(_VOID, (_BUFFER, _U32, _NUMBER), _EFFECT, int)  # By the active lanes, in order.
    # Rows of U32s, a pitch apart, from each lane's offset. They are its RESULTs, row by row. All of
    # a lane's are in range, or none is.
    LOAD_BLOCK = _op(_VOID, (_BUFFER, _ONE_U32, _U32), _VARYING, BlockShape)
    # Lanes take consecutive elements. All are in range, or none is. While a row is stored, no other
    # thread may be writing the inactive lanes' elements.
    LOAD_ROW = _op(_NUMBER, _ROW, _VARYING, int)
    STORE_ROW = _op(_VOID, (*_ROW, _NUMBER), _EFFECT, int)
    # Lanes take texels in Morton order; otherwise as a row.
    LOAD_TILE = _op(_NUMBER, _TILE, _VARYING, TexelWord)
    STORE_TILE = _op(_VOID, _TILE, _EFFECT, rest=_NUMBER)
    # Each quad is a tile of its own, at its first lane's offset. They are stored in order, so they
    # may overlap.
    LOAD_QUADS = _op(_NUMBER, _QUADS, _VARYING, TexelWord)
    STORE_QUADS = _op(_VOID, _QUADS, _EFFECT, rest=_NUMBER)
    PREFETCH = _op(
        _VOID, _ROW, _EFFECT
    )  # A hint that this byte will soon be used. Any offset will do.
    # Once for the whole wave, and atomic between threads.
    FETCH_ADD = _op(_INTEGER, (*_ROW, _INTEGER._replace(uniform=True)), _EFFECT, int)

    # Variables. An array's GET and SET take an index as their last operand.
    # DECLARE gives every lane its first value. An array has none, and starts as zeros.
    DECLARE = _op(_VOID, (), Trait.ON_VARIABLE, rest=_VALUE)
    GET = _op(_VALUE, (), Trait.ON_VARIABLE, rest=_U32)  # An index out of range gives 0.
    SET = _op(_VOID, (_VALUE,), Trait.ON_VARIABLE, rest=_U32)  # In the active lanes.

    # The rest.
    CALL = _op(_VOID, (_ONE_U64,), _EFFECT, Signature, rest=_ANYTHING)  # A key, then arguments.
    RESULT = _op(_VALUE, (_VOID,), detail=int)  # Of a CALL or a LOAD_BLOCK; the detail says which.
    BARRIER = _op(_VOID, (), _EFFECT)  # Lets every other wave run to its next barrier or its end.
    HALT = _op(_VOID, (), _EFFECT)  # Stops the machine.
    MARK = _op(_VOID, detail=Mark, rest=_ANYTHING)  # Only tracers and passes see it.

    # Only in flattened code, where control flow is explicit. The detail numbers a label or a loop.
    LABEL = _op(_VOID, detail=int)
    JUMP = _op(_VOID, detail=int)
    BRANCH = _op(_VOID, (_BOOL,), detail=int)  # Jumps unless some lane, active or not, has true.
    POLL = _op(_VOID, detail=int)  # Counts an iteration, and returns if the machine has stopped.


OPS = {name: Op(name, each) for name, each in vars(Op).items() if isinstance(each, _Declaration)}
for _each in OPS.values():
    setattr(Op, _each.name, _each)


def tile_position(lane: int) -> tuple[int, int]:
    """A lane's (x, y) in its tile. Even bits are x, so each four lanes form a 2×2 quad."""
    x = sum((lane >> 2 * bit & 1) << bit for bit in range(4))
    y = sum((lane >> 2 * bit + 1 & 1) << bit for bit in range(4))
    return x, y


def tile_size(lanes: int) -> tuple[int, int]:
    x, y = tile_position(lanes - 1)
    return x + 1, y + 1
