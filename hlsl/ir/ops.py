"""The primitive operations, with the result of each at every edge.

An operation runs in every lane, active or not, unless it says "active". No operation runs when no
lane is active. Integers wrap. Floats are IEEE 754, round to nearest even, and keep denormals.
Arithmetic makes only the canonical NaN; loads, selects and sign changes pass other NaNs through.
"""

from enum import Enum, auto


class Op(Enum):
    __hash__ = object.__hash__

    # Leaves.
    CONSTANT = auto()
    PARAMETER = auto()
    LANE = auto()
    LANE_COUNT = auto()
    WAVE = auto()  # Which of the function's waves is running.

    # Arithmetic.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()  # Integers truncate; x / 0 is all ones, and MIN / -1 is MIN.
    REM = auto()  # Integers only, with the sign of the dividend; x % 0 is all ones.
    NEG = auto()
    ABS = auto()
    MIN = auto()  # The second operand if it is less, or if the first is NaN; else the first.
    MAX = auto()
    SQRT = auto()
    FLOOR = auto()
    CEIL = auto()
    TRUNC = auto()
    ROUND = auto()  # Ties go to even.

    # Bits and booleans.
    AND = auto()
    OR = auto()
    XOR = auto()
    NOT = auto()
    SHL = auto()  # The count is taken modulo the width.
    SHR = auto()  # Arithmetic for signed types.
    POPCOUNT = auto()
    LEADING_ZEROS = auto()  # The width, for 0.
    TRAILING_ZEROS = auto()

    # Comparison. Only NE is true of a NaN.
    EQ = auto()
    NE = auto()
    LT = auto()
    LE = auto()
    SELECT = auto()

    # Conversion.
    CONVERT = auto()  # Float to integer truncates and saturates, and takes NaN to 0.
    BITCAST = auto()
    HALF_TO_FLOAT = auto()  # From the low 16 bits of a U32.
    FLOAT_TO_HALF = auto()  # To a U32, rounding to even; NaN becomes 0x7E00.

    # Across lanes.
    ACTIVE = auto()
    ANY = auto()  # Whether the operand is true in an active lane.
    FIRST_LANE = auto()  # The first active lane where it is true, else the lane count.
    BALLOT = auto()  # The operand in 32 active lanes, as bits; the detail says which 32.
    REDUCE = auto()  # The detail's integer Op over the active lanes.
    READ_LANE = auto()  # (value, lane), the lane taken modulo the count.
    SWIZZLE = auto()  # Lane i reads lane (i & keep) ^ flip; the detail is (keep, flip).

    # Buffers.
    BUFFER = auto()  # The machine's buffer with this handle, else an empty one.
    TABLE = auto()  # The bytes in the detail.
    SCRATCH = auto()  # Zeroed bytes that the waves of one call share.
    SLICE = auto()  # (buffer, offset, length), cut to what the buffer holds.
    WINDOW = auto()  # (buffer, offset): exactly the detail's size, else the machine faults.
    LENGTH = auto()

    # Memory. The address is offset + detail. Outside its buffer a load is 0 and a store is lost.
    LOAD = auto()
    STORE = auto()  # By the active lanes, in order.
    LOAD_ROW = auto()  # Lanes take consecutive elements. All are in range, or none is.
    STORE_ROW = auto()  # No other thread may be writing the inactive lanes' elements.
    LOAD_TILE = auto()  # (buffer, offset, pitch): lanes take texels in Morton order; as a row.
    STORE_TILE = auto()  # (buffer, offset, pitch, *words)
    FETCH_ADD = auto()  # Once for the whole wave, and atomic between threads.

    # Variables. The detail is the Variable; an array's take an index as their last operand.
    DECLARE = auto()  # Gives every lane its first value. An array starts as zeros.
    GET = auto()  # An index out of range gives 0.
    SET = auto()  # In the active lanes.

    # The rest.
    CALL = auto()  # (key, *arguments); the detail is the Signature.
    RESULT = auto()
    BARRIER = auto()  # Lets every other wave run to its next barrier or its end.
    HALT = auto()  # Stops the machine.
    MARK = auto()  # Shows its detail and operands to tracers and passes, and does nothing.

    # Only in flattened code, where control flow is explicit.
    LABEL = auto()
    JUMP = auto()
    BRANCH = auto()  # Jumps unless the operand is true in some lane, active or not.
    POLL = auto()  # Counts a loop iteration, and leaves the function if the machine has stopped.


VARYING_RESULT = frozenset({Op.LANE, Op.ACTIVE, Op.LOAD_ROW, Op.LOAD_TILE})
UNIFORM_RESULT = frozenset({Op.ANY, Op.FIRST_LANE, Op.BALLOT, Op.REDUCE})

# Kept even when nothing uses their result.
EFFECTS = frozenset(
    {Op.STORE, Op.STORE_ROW, Op.STORE_TILE, Op.FETCH_ADD, Op.CALL, Op.BARRIER, Op.HALT}
)

# How many leading operands must be uniform.
UNIFORM_OPERANDS = {
    Op.BUFFER: 1,
    Op.SLICE: 3,
    Op.WINDOW: 2,
    Op.LOAD: 1,
    Op.STORE: 1,
    Op.LOAD_ROW: 2,
    Op.STORE_ROW: 2,
    Op.LOAD_TILE: 3,
    Op.STORE_TILE: 3,
    Op.FETCH_ADD: 3,
    Op.CALL: 1,
}


def tile_position(lane: int) -> tuple[int, int]:
    """A lane's (x, y) in its tile. Even bits are x, so each four lanes form a 2×2 quad."""
    x = sum((lane >> 2 * bit & 1) << bit for bit in range(4))
    y = sum((lane >> 2 * bit + 1 & 1) << bit for bit in range(4))
    return x, y


def tile_size(lanes: int) -> tuple[int, int]:
    x, y = tile_position(lanes - 1)
    return x + 1, y + 1
