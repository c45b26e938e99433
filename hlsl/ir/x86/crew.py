"""The three functions of `hlsl.ir.native.crew`, which has them in LLVM's language too."""

from hlsl.ir.x86.encoding import (
    R8,
    R9,
    RAX,
    RCX,
    RDI,
    RDX,
    RSI,
    RSP,
    Address,
    Condition,
    do_while,
    int32,
    unless,
)
from hlsl.ir.x86.instructions import (
    JUMP,
    RETURN,
    assign,
    call_through,
    compare_wide,
    immediate,
    move_wide,
    save_wide,
    test_word,
)

# The arguments are kept in the frame, which has a word of padding. The seventh comes on the stack.
_ACQUIRE, _RELEASE, _SEATS, _END, _FUNCTION, _FIRST = _SAVED = [
    Address(RSP, 8 * index) for index in range(6)
]
_FRAME_SIZE = 56
_SECOND = Address(RSP, _FRAME_SIZE + 8)
_ITS_START, _ITS_DONE, *_ITS_CALL = (Address(RAX, 8 * index) for index in range(5))  # Of a seat.


def serve() -> bytes:
    own = move_wide(RAX, _SEATS)
    turn = own + _acquire(_ITS_START, waits=True) + own + _call(*_ITS_CALL)
    turn += own + _release(_ITS_DONE)
    return _function(turn + JUMP + int32(-len(turn) - 5))


def wake() -> bytes:
    pairs = zip((_FUNCTION, _FIRST, _SECOND), _ITS_CALL, strict=True)
    tell = b"".join(move_wide(RCX, ours) + save_wide(RCX, its) for ours, its in pairs)
    return _function(_each_seat(_seat() + tell + _release(_ITS_START)))


def join() -> bytes:
    take_back = _seat() + _acquire(_ITS_START, waits=False) + test_word(RAX, RAX)
    wait = unless(Condition.NOT_EQUAL, _seat() + _acquire(_ITS_DONE, waits=True))
    return _function(_call(_FUNCTION, _FIRST, _SECOND) + _each_seat(take_back + wait))


def _function(body: bytes) -> bytes:
    saves = b"".join(map(save_wide, (RDI, RSI, RDX, RCX, R8, R9), _SAVED))
    enter, leave = (immediate(operation, RSP, _FRAME_SIZE) for operation in ("sub", "add"))
    return enter + saves + body + leave + RETURN


def _each_seat(body: bytes) -> bytes:
    advance = immediate("add", _SEATS, 8) + move_wide(RAX, _SEATS) + compare_wide(RAX, _END)
    return do_while(body + advance, Condition.NOT_EQUAL)


def _seat() -> bytes:
    return move_wide(RAX, _SEATS) + move_wide(RAX, Address(RAX))


def _call(function: Address, first: Address, second: Address) -> bytes:
    return move_wide(RDI, first) + move_wide(RSI, second) + call_through(function)


def _acquire(lock: Address, waits: bool) -> bytes:
    return move_wide(RDI, lock) + assign(RSI, waits) + call_through(_ACQUIRE)


def _release(lock: Address) -> bytes:
    return move_wide(RDI, lock) + call_through(_RELEASE)
