"""The instructions that selection chooses from, and the registers that have fixed roles."""

from collections.abc import Callable
from functools import cache, lru_cache, partial

from hlsl.classes import dataclass
from hlsl.ir.x86.encoding import (
    R12,
    R14,
    R15,
    RAX,
    RBP,
    RBX,
    RDX,
    RSP,
    Address,
    Condition,
    Place,
    do_while,
    int32,
    legacy,
    unless,
    vex,
)

OCTET_LANES, OCTET_BYTES = 8, 32

SHARED_FRAME, WAVE_FRAME, CONTEXT, ARGUMENTS, CONSTANTS = RSP, RBP, R12, R14, R15
OCTET = RBX  # In a run, the offset of its octet in each row of lanes.
# With RAX and RDX, it is free for use within one form. In a run, only a gather may use it.
SPARE_VECTOR = 15

Mover = Callable[[int, Place], bytes]


@dataclass(eq=False, slots=True)
class Kind:
    """How a register is filled from memory or from another, and how it is stored."""

    is_vector: bool
    size: int  # Of its home.
    load: Mover
    store: Mover


@dataclass(eq=False, slots=True)
class Form:
    """`encode` takes the result's register, if there is one, and then the operands' places."""

    encode: Callable[..., bytes]
    result: Kind | None = None
    memory: int = 0  # Its last operand can stay in a home of this size.
    commutes: bool = False
    overwrites: bool = False  # The result starts as a copy of the first operand, and stands for it.
    varies: bool = False  # It belongs in a run, whatever its operands are.
    for_next_octet: "Form | None" = None  # Where that is not the same form.
    target: object = None  # A label, whose distance follows the instruction.


def _one_source(name: str, immediate: int | None = None) -> Mover:
    encode = vex(name, immediate)
    return lambda register, other: encode(register, 0, other)


move, move_wide = (legacy("8B", size) for size in (4, 8))
save, save_wide = (legacy("89", size) for size in (4, 8))
test_word, test = (legacy("85", size) for size in (4, 8))
load_address, compare_wide = legacy("8D", 8), legacy("3B", 8)
move_vector, save_vector = _one_source("256.0F 10"), _one_source("256.0F 11")
BROADCAST = {
    size: _one_source(f"256.66.0F38 {opcode}")
    for size, opcode in {1: "78", 2: "79", 4: "58", 8: "59", 16: "5A"}.items()
}

WORD, WIDE = Kind(False, 4, move, save), Kind(False, 8, move_wide, save_wide)
VECTOR = Kind(True, OCTET_BYTES, move_vector, save_vector)
BROADCASTS = {
    kind: Kind(True, kind.size, BROADCAST[kind.size], save_vector) for kind in (WORD, WIDE)
}

# Between a register and a home, which is the last operand.
_KINDS = (WORD, WIDE, VECTOR, *BROADCASTS.values())
FETCHES = {kind: Form(kind.load, kind, kind.size) for kind in _KINDS}
SAVES = {kind: Form(kind.store, None, kind.size) for kind in _KINDS}
ADDRESS_OF = Form(load_address, WIDE, WIDE.size)


def immediate(operation: str, place: Place, number: int) -> bytes:
    """ADD, AND, SUB or CMP, in 64 bits."""
    return _with_immediate({"add": 0, "and": 4, "sub": 5, "cmp": 7}[operation], place) + int32(
        number
    )


def assign(place: Place, number: int) -> bytes:
    return _assign(0, place) + int32(number)


def assign_wide(register: int, number: int) -> bytes:
    return bytes([0x48 | register >> 3, 0xB8 | register & 7]) + number.to_bytes(8, "little")


_with_immediate, _assign = legacy("81", 8), legacy("C7", 8)


# Jumps and calls.

JUMP, CALL = b"\xe9", b"\xe8"  # A label's distance follows.
RETURN, CLEAR_HIGH_HALVES = b"\xc3", b"\xc5\xf8\x77"
TO_RAX = Form(lambda x: move_wide(RAX, x), None, WIDE.size)
call_through, jump_through = (partial(legacy("FF"), extension) for extension in (2, 4))


def address_of_label(register: int) -> bytes:
    """Its distance follows."""
    return bytes([0x48 | register >> 3 << 2, 0x8D, (register & 7) << 3 | 5])


def push(register: int) -> bytes:
    return bytes([0x40 | register >> 3, 0x50 | register & 7])


def pop(register: int) -> bytes:
    return bytes([0x40 | register >> 3, 0x58 | register & 7])


# Through a pointer.


@lru_cache(4096)
def load_at(load: Mover, kind: Kind, displacement: int = 0) -> Form:
    return Form(lambda result, pointer: load(result, Address(pointer, displacement)), kind)


@lru_cache(4096)
def store_at(store: Mover, displacement: int = 0) -> Form:
    return Form(lambda x, pointer: store(x, Address(pointer, displacement)))


def _through_row(encode: Callable[[int, Address], bytes], result: Kind | None, at: int) -> Form:
    first, second = (
        Form(lambda x, row, at=each: encode(x, Address(row, at, OCTET)), result, varies=True)
        for each in (at, at + OCTET_BYTES)
    )
    first.for_next_octet = second
    return first


@lru_cache(4096)
def store_octet_at(displacement: int = 0) -> Form:
    return _through_row(save_vector, None, displacement)


def word_of(row: Address) -> Form:
    """Takes its index."""
    return Form(lambda x, index: move(x, Address(row.base, row.displacement, index, 4)), WORD)


PREFETCH = Form(lambda base, offset: legacy("0F18")(1, Address(base, 0, offset)))
LOAD_OCTET = _through_row(move_vector, VECTOR, 0)

# By the size of an element. A narrow one is extended with zeros.
LOAD_ELEMENT = {1: legacy("0FB6"), 2: legacy("0FB7"), 4: move, 8: move_wide}
STORE_ELEMENT = {1: legacy("88"), 2: legacy("89", prefix="66"), 4: save, 8: save_wide}
LOAD_FOUR = {
    size: _one_source(name)
    for size, name in {1: "128.66.0F38 31", 2: "128.66.0F38 33", 4: "128.0F 10"}.items()
}
# By the number of bytes, from the low end of a vector.
STORE_LOW = {1: _one_source("128.66.0F3A 14", 0), 2: _one_source("128.66.0F3A 15", 0)}
STORE_LOW |= {
    size: _one_source(name)
    for size, name in {4: "128.66.0F 7E", 8: "128.66.0F D6", 16: "128.0F 11"}.items()
}


@lru_cache(4096)
def load_within(size: int, displacement: int) -> Form:
    """Takes a pointer and a length. It gives zero unless all of the element lies within that."""

    def encode(result: int, pointer: int, length: int) -> bytes:
        load = LOAD_ELEMENT[size](RAX, Address(pointer, displacement))
        compare = assign(RAX, 0) + immediate("cmp", length, displacement + size)
        return compare + unless(Condition.BELOW, load) + move_wide(result, RAX)

    return Form(encode, WIDE if size == 8 else WORD)


_load_low_word = _one_source("128.66.0F 6E")
_clear_lowest_bit, _exclusive_or = vex("128.0F38 F3"), vex("256.0F 57")


@cache
def gather(size: int, lanes: tuple[int, ...] = tuple(range(OCTET_LANES)), at: int = 0) -> Form:
    """Takes a pointer, and the home of some offsets. Narrow elements are repeated to fill a lane.

    On most processors this is quicker than the instruction made for it."""
    load, width = BROADCAST[size], OCTET_LANES // len(lanes)
    keeps = [vex("256.66.0F3A 0C", (1 << width) - 1 << width * n) for n in range(1, len(lanes))]

    @cache
    def after_offsets(result: int, base: int) -> list[bytes]:
        element = Address(base, at, RAX)
        rest = (load(SPARE_VECTOR, element) + keep(result, result, SPARE_VECTOR) for keep in keeps)
        return [load(result, element), *rest]

    def encode(result: int, base: int, home: Address) -> bytes:
        offsets = (Address(home.base, home.displacement + 4 * lane, home.index) for lane in lanes)
        pairs = zip(offsets, after_offsets(result, base), strict=True)
        return b"".join(move(RAX, offset) + rest for offset, rest in pairs)

    return Form(encode, VECTOR, OCTET_BYTES, varies=True)


def scatter(size: int, values: Address, offsets: Address) -> Form:
    """Takes the lanes as bits, and a pointer. It stores in the order of the lanes."""
    value, offset = (Address(row.base, row.displacement, RDX, 4) for row in (values, offsets))

    def encode(lanes: int, base: int) -> bytes:
        one = TRAILING_ZEROS[WORD].encode(RDX, RAX) + _load_low_word(SPARE_VECTOR, value)
        one += move(RDX, offset) + STORE_LOW[size](SPARE_VECTOR, Address(base, 0, RDX))
        each = do_while(one + _clear_lowest_bit(1, RAX, RAX), Condition.NOT_EQUAL)
        return move(RAX, lanes) + test(RAX, RAX) + unless(Condition.EQUAL, each)

    return Form(encode)


def zero_fill(start: Address, size: int) -> bytes:
    """Of whole octets."""
    one = save_vector(SPARE_VECTOR, Address(start.base, start.displacement - OCTET_BYTES, RAX))
    each = do_while(one + immediate("sub", RAX, OCTET_BYTES), Condition.GREATER)
    return _exclusive_or(*[SPARE_VECTOR] * 3) + assign(RAX, size) + each


# General registers, by the kind of their operands.


def _scalar(opcode: str, *, commutes: bool = True) -> dict[Kind, Form]:
    return {
        kind: Form(legacy(opcode, kind.size), kind, kind.size, commutes, overwrites=True)
        for kind in (WORD, WIDE)
    }


def _count(opcode: str) -> dict[Kind, Form]:
    return {kind: Form(legacy(opcode, kind.size, "F3"), kind, kind.size) for kind in (WORD, WIDE)}


def _shift(prefix: str) -> dict[Kind, Form]:
    """The count comes first."""
    names = {WORD: f"128.{prefix}.0F38.W0 F7", WIDE: f"128.{prefix}.0F38.W1 F7"}
    return {kind: Form(vex(name), kind, kind.size) for kind, name in names.items()}


def _divide(kind: Kind, wanted: int) -> Form:
    divide = legacy("F7", kind.size)

    def encode(result: int, a: int, b: int) -> bytes:
        return kind.load(RAX, a) + assign(RDX, 0) + divide(6, b) + kind.load(result, wanted)

    return Form(encode, kind)


ADD, OR, AND, XOR, MULTIPLY = map(_scalar, ("03", "0B", "23", "33", "0FAF"))
SUBTRACT = _scalar("2B", commutes=False)
SHIFT_LEFT, SHIFT_RIGHT, SHIFT_SIGNED = map(_shift, ("66", "F2", "F3"))
POPCOUNT, TRAILING_ZEROS, LEADING_ZEROS = map(_count, ("0FB8", "0FBC", "0FBD"))
QUOTIENT, REMAINDER = ({k: _divide(k, wanted) for k in (WORD, WIDE)} for wanted in (RAX, RDX))
SUM = Form(lambda result, a, b: load_address(result, Address(a, 0, b)), WIDE)
TRUNCATE, ZERO_EXTEND, SIGN_EXTEND = Form(move, WORD), Form(move, WIDE), Form(legacy("63", 8), WIDE)
# By the size of what they keep, and whether it has a sign.
NARROWINGS = {
    (size, signed): Form(legacy(opcode), WORD)
    for size, opcodes in {1: ("0FB6", "0FBE"), 2: ("0FB7", "0FBF")}.items()
    for signed, opcode in zip((False, True), opcodes, strict=True)
}


@cache
def flag_if(condition: Condition, kind: Kind) -> Form:
    """All ones or zero, from comparing two operands."""
    compare, widen, negate = legacy("3B", kind.size), legacy("0FB6"), legacy("F7")
    flag = legacy(f"0F9{condition:X}")(0, RAX)
    return Form(
        lambda result, a, b: compare(a, b) + flag + widen(result, RAX) + negate(3, result),
        WORD,
        kind.size,
    )


@cache
def move_if(condition: Condition, compared: Kind, moved: Kind) -> Form:
    """Takes the result if not, the result if so, and two operands to compare."""
    compare, choose = legacy("3B", compared.size), legacy(f"0F4{condition:X}", moved.size)
    return Form(
        lambda result, other, a, b: compare(a, b) + choose(result, other),
        moved,
        compared.size,
        overwrites=True,
    )


def jump_if(condition: Condition, kind: Kind, label: object) -> Form:
    compare = compare_wide if kind is WIDE else _compare
    return Form(lambda a, b: compare(a, b) + condition.jump, None, kind.size, target=label)


def jump_if_none(label: object) -> Form:
    return Form(lambda mask: _test_signs(mask, mask) + Condition.EQUAL.jump, target=label)


_compare, _test_signs = legacy("3B"), _one_source("256.66.0F38 0E")


@cache
def fetch_add(size: int) -> Form:
    """Takes the amount and a pointer."""
    exchange = legacy("0FC0" if size == 1 else "0FC1", size, "66F0" if size == 2 else "F0")
    kind = WIDE if size == 8 else WORD
    return Form(lambda x, pointer: exchange(x, Address(pointer)), kind, overwrites=True)


# Vectors.


@cache
def binary(name: str, immediate: int | None = None, *, commutes: bool = False) -> Form:
    return Form(vex(f"256.{name}", immediate), VECTOR, OCTET_BYTES, commutes)


@cache
def unary(name: str, immediate: int | None = None) -> Form:
    return Form(_one_source(f"256.{name}", immediate), VECTOR, OCTET_BYTES)


def _to_low_half(name: str, immediate: int) -> Form:
    """These have their result where others have a source."""
    encode = _one_source(f"256.{name}", immediate)
    return Form(lambda result, x: encode(x, result), VECTOR)


V_AND, V_OR, V_XOR = (binary(f"0F {opcode}", commutes=True) for opcode in ("54", "56", "57"))
V_AND_NOT = binary("0F 55")  # The first operand is the one inverted.
V_ADD, V_SUBTRACT = binary("66.0F FE", commutes=True), binary("66.0F FA")
V_MULTIPLY, V_ABSOLUTE = binary("66.0F38 40", commutes=True), unary("66.0F38 1E")
V_EQUAL, V_GREATER = binary("66.0F 76", commutes=True), binary("66.0F 66")
V_MIN_SIGNED, V_MIN, V_MAX_SIGNED, V_MAX = (
    binary(f"66.0F38 {opcode}", commutes=True) for opcode in ("39", "3B", "3D", "3F")
)
V_SHIFT_RIGHT, V_SHIFT_SIGNED, V_SHIFT_LEFT = (binary(f"66.0F38 {n}") for n in (45, 46, 47))

_blend = vex("256.66.0F3A 4A")
V_BLEND = Form(  # Takes a mask, the result if not, and the result if so.
    lambda result, mask, a, b: _blend(result, a, b) + bytes([mask << 4]), VECTOR, OCTET_BYTES
)

INT_TO_FLOAT, FLOAT_TO_INT = unary("0F 5B"), unary("F3.0F 5B")
# Each of these has four lanes on one side, in the low half of its register.
INT_TO_DOUBLE, DOUBLE_TO_INT = unary("F3.0F E6"), unary("66.0F E6")
FLOAT_TO_DOUBLE, DOUBLE_TO_FLOAT = unary("0F 5A"), unary("66.0F 5A")
WIDEN_MASK = unary("66.0F38 25")
# And these have eight of 16 bits.
HALF_TO_FLOAT, FLOAT_TO_HALF = unary("66.0F38 13"), _to_low_half("66.0F3A 1D", 0)
WIDEN_SHORTS = unary("66.0F38 33")

HIGH_HALF, JOIN_HALVES = _to_low_half("66.0F3A 19", 1), binary("66.0F3A 18", 1)
# Two of the first operand's, then two of the second's, in each half.
EVEN_WORDS, ODD_WORDS = binary("0F C6", 0x88), binary("0F C6", 0xDD)
SHUFFLE_BYTES, SHUFFLE_IN_HALVES = binary("66.0F38 00"), binary("66.0F38 0C")
PERMUTE = binary("66.0F38 16")  # The indices come first.
SIGN_BITS = Form(_one_source("256.0F 50"), WORD)


@cache
def shift_by(shift: Form, count: int) -> Form:
    """One of the three above, which with a constant count has twice the throughput."""
    encode = vex("256.66.0F 72", count)
    extension = {V_SHIFT_RIGHT: 2, V_SHIFT_SIGNED: 4, V_SHIFT_LEFT: 6}[shift]
    return Form(lambda result, x: encode(extension, result, x), VECTOR)


def permute_pairs(picks: tuple[int, ...]) -> Form:
    return unary("66.0F3A.W1 01", sum(pick << 2 * place for place, pick in enumerate(picks)))


def blend_lanes(bits: int) -> Form:
    return binary("66.0F3A 0C", bits)
