"""Buffers, loads and stores. Every address that this code touches is checked here.

An access that does not fit is turned aside: a load to zeros, and a store to a sink. Sums are made
in 64 bits, where they cannot wrap.
"""

from collections.abc import Callable

import numpy as np

from hlsl.ir import blocks
from hlsl.ir.dataflow import is_confined
from hlsl.ir.details import BlockShape
from hlsl.ir.native.context import MIN_BUFFERS, Field, Stop
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import F64, I64, U64, Type
from hlsl.ir.x86 import instructions as x86
from hlsl.ir.x86.encoding import Address, Condition
from hlsl.ir.x86.instructions import OCTET_BYTES, OCTET_LANES, V_AND, V_BLEND, VECTOR, WIDE
from hlsl.ir.x86.lanes import as_bits, permuted
from hlsl.ir.x86.scalars import Comparison, least, narrowed
from hlsl.ir.x86.selection import (
    SPARE_SIZE,
    Register,
    Registers,
    Selection,
    Unsupported,
    scalar_kind,
)
from hlsl.ir.x86.vectors import less, packed, widened, wrapped

Pointer = tuple[Register, int]  # With a displacement.
_HALVES = (0, 1, 2, 3), (4, 5, 6, 7)
_PICK = {blocks.EVEN: x86.EVEN_WORDS, blocks.ODD: x86.ODD_WORDS}


def field(name: Field) -> Address:
    return Address(x86.CONTEXT, 8 * name)


def plus(s: Selection, x: Register, number: int) -> Register:
    if number >= 1 << 31:
        return s.let(x86.SUM, x, s.integer(number, WIDE))
    return s.let(x86.load_at(x86.load_address, WIDE, number), x) if number else x


def advanced(s: Selection, base: Register, offset: Value, at: int = 0) -> Register:
    if offset.op is Op.CONSTANT:
        return plus(s, base, offset.constant + at)
    return plus(s, s.let(x86.SUM, base, s.scalar(offset)), at)


def _fits(s: Selection, buffer: Value, offset: Value, extent: int) -> Comparison:
    if offset.op is Op.CONSTANT:
        end = s.integer(offset.constant + extent, WIDE)
    else:
        end = plus(s, s.scalar(offset), extent)
    return Comparison(Condition.ABOVE_OR_EQUAL, WIDE, s.values[buffer][1], end)


def _surely_fits(buffer: Value, offset: Value, extent: int) -> bool:
    if offset.op is not Op.CONSTANT or buffer.op not in (Op.TABLE, Op.WINDOW, Op.SCRATCH):
        return False
    length = len(buffer.detail_as(bytes)) if buffer.op is Op.TABLE else buffer.immediate
    return bool(offset.constant + extent <= length)


def spare_for(s: Selection, access: Value) -> Register:
    return s.pointer(s.sink if access.op.has_effect else s.home(s.table(bytes(SPARE_SIZE))))


def _checked(s: Selection, access: Value, size: int) -> Pointer:
    """To so many bytes at an instruction's uniform offset."""
    (buffer, offset, *_), at = access.operands, access.immediate
    base = s.values[buffer][0]
    if _surely_fits(buffer, offset, at + size):
        return base, offset.constant + at
    fits = _fits(s, buffer, offset, at + size)
    return fits.choose(s, advanced(s, base, offset, at), spare_for(s, access), WIDE), 0


def room(s: Selection, length: Register, used: Register) -> Register:
    """The difference, or 0."""
    return s.let(x86.SUBTRACT[WIDE], length, least(s, used, length))


def _lane_range(s: Selection, access: Value, size: int) -> tuple[Register, Register, Register]:
    """The address that the lanes' offsets count from, the first offset that does not fit, and the
    lanes that do."""
    (base, length), at = s.values[access.operands[0]], access.immediate
    limit = s.let(x86.TRUNCATE, room(s, length, s.integer(at + size - 1, WIDE)))
    return plus(s, base, at), limit, less(s, s.vector(access.operands[1]), s.broadcast(limit))


def _buffer(s: Selection, value: Value) -> Registers:
    table, last = (Register(WIDE, home=field(name)) for name in (Field.BUFFERS, Field.LAST_BUFFER))
    if (known := value.operands[0].constant) is not None and known < MIN_BUFFERS:
        return tuple(
            s.let(x86.load_at(x86.move_wide, WIDE, 16 * known + at), table) for at in (0, 8)
        )
    handle = least(s, s.scalar(value.operands[0]), last)
    entry = s.let(x86.ADD[WIDE], s.let(x86.SHIFT_LEFT[WIDE], s.integer(4), handle), table)
    return tuple(s.let(x86.load_at(x86.move_wide, WIDE, at), entry) for at in (0, 8))


def _table(s: Selection, value: Value) -> Registers:
    data = value.detail_as(bytes)
    return s.pointer(s.home(s.table(data))), s.integer(len(data), WIDE)


def _scratch(s: Selection, value: Value) -> Registers:
    return s.pointer(s.zeroed(value.immediate)), s.integer(value.immediate, WIDE)


def _slice(s: Selection, value: Value) -> Registers:
    (_, offset, wanted), (base, length) = value.operands, s.values[value.operands[0]]
    available = room(s, length, s.scalar(offset))
    return advanced(s, base, offset), least(s, s.scalar(wanted), available)


def _window(s: Selection, value: Value) -> Registers:
    (buffer, offset), size = value.operands, value.immediate
    if not _surely_fits(buffer, offset, size):
        _fits(s, buffer, offset, size).jump_unless(s, Stop.BAD_WINDOW)
    return advanced(s, s.values[buffer][0], offset), s.integer(size, WIDE)


def _confine(s: Selection, value: Value) -> Registers:
    (buffer, offsets), size = value.operands, value.immediate
    length = s.values[buffer][1]
    has_room = Comparison(Condition.ABOVE_OR_EQUAL, WIDE, length, s.integer(size, WIDE))
    has_room.jump_unless(s, Stop.BAD_WINDOW)
    last = s.let(x86.SUBTRACT[x86.WORD], s.let(x86.TRUNCATE, length), s.integer(size))
    lowered = s.let(x86.V_MIN, s.vector(offsets), s.broadcast(last))
    return (permuted(s, lowered, [lane & ~3 for lane in range(OCTET_LANES)]),)


def _load_confined(s: Selection, value: Value) -> Registers:
    (buffer, offsets), type = value.operands, value.type
    groups = _HALVES if type is F64 else (tuple(range(OCTET_LANES)),)
    forms = (x86.gather(type.size, lanes[::4], value.immediate) for lanes in groups)
    return tuple(s.gather(form, s.values[buffer][0], s.vector(offsets)) for form in forms)


def _load(s: Selection, value: Value) -> Registers:
    type = value.type
    if is_confined(value) and (type.size == 4 or type is F64):
        return _load_confined(s, value)
    if value in s.varying:
        return _load_lanes(s, value)
    (buffer, offset), extent = value.operands, value.immediate + type.size
    start = offset.constant
    if start is None or start + extent >= 1 << 31 or _surely_fits(buffer, offset, extent):
        pointer, at = _checked(s, value, type.size)
        x = s.read(x86.load_at(x86.LOAD_ELEMENT[type.size], scalar_kind(type), at), pointer)
    else:
        x = s.read(x86.load_within(type.size, start + value.immediate), *s.values[buffer])
    return (narrowed(s, x, type) if type.is_signed else x,)


def _load_lanes(s: Selection, value: Value) -> Registers:
    """Lanes that do not fit load the first element and drop it."""
    type = value.type
    base, limit, fits = _lane_range(s, value, type.size)
    is_empty = Comparison(Condition.EQUAL, x86.WORD, limit, s.integer(0))
    base = is_empty.choose(s, spare_for(s, value), base, WIDE)
    offsets = s.let(V_AND, s.vector(value.operands[1]), fits)
    if type.size < 8:
        return (
            wrapped(s, s.let(V_AND, s.gather(x86.gather(type.size), base, offsets), fits), type),
        )
    if type is F64:
        halves = (s.gather(x86.gather(8, lanes), base, offsets) for lanes in _HALVES)
        return tuple(s.let(V_AND, *pair) for pair in zip(halves, widened(s, fits), strict=True))
    raise Unsupported


def _load_block(s: Selection, value: Value) -> Registers:
    """Lanes that do not fit load the first block and drop it."""
    (buffer, pitch, offset), (rows, words) = value.operands, value.detail_as(BlockShape)
    (base, length), stride = s.values[buffer], s.scalar(pitch)
    reach = plus(s, s.let(x86.MULTIPLY[WIDE], stride, s.integer(rows - 1, WIDE)), 4 * words - 1)
    limit = s.let(x86.TRUNCATE, room(s, length, reach))
    is_empty = Comparison(Condition.EQUAL, x86.WORD, limit, s.integer(0))
    row = is_empty.choose(s, spare_for(s, value), base, WIDE)
    stride = is_empty.choose(s, s.integer(0), stride, WIDE)
    fits = less(s, s.vector(offset), s.broadcast(limit))
    offsets = s.let(V_AND, s.vector(offset), fits)
    found: list[Register] = []
    for _ in range(rows):
        for first, size in blocks.pieces(words):
            vectors = [
                s.gather(x86.gather(4 * size, lanes), plus(s, row, 4 * first), offsets)
                for lanes in blocks.lanes_of_vectors(size, OCTET_LANES)
            ]
            sorted_out = blocks.transposed(vectors, lambda picks, *pair: s.let(_PICK[picks], *pair))
            found += (s.let(V_AND, word, fits) for word in sorted_out)
        row = s.let(x86.SUM, row, stride)
    return tuple(found)


def _store(s: Selection, value: Value) -> None:
    _, offset, x = value.operands
    size = x.type.size
    if value not in s.varying:
        s.end_run()
        pointer, at = _checked(s, value, size)
        s.do(x86.store_at(x86.STORE_ELEMENT[size], at), s.scalar(x), pointer)
        return
    if size == 8:
        raise Unsupported
    base, _, fits = _lane_range(s, value, size)
    mask = s.let(V_AND, s.mask(), fits)
    form = x86.scatter(size, s.row(s.vector(x)), s.row(s.vector(offset)))
    s.end_run()
    s.do(form, as_bits(s, mask), base)


def _prefetch(s: Selection, value: Value) -> None:
    buffer, offset = value.operands
    s.do(x86.PREFETCH, s.values[buffer][0], s.scalar(offset))


def _fetch_add(s: Selection, value: Value) -> Registers:
    s.end_run()
    pointer = plus(s, *_checked(s, value, value.type.size))
    old = s.read(x86.fetch_add(value.type.size), s.scalar(value.operands[2]), pointer)
    s.home(old)  # So that it is kept, though nothing may use it.
    (buffer, offset, _), kind = value.operands, old.kind
    fits = _fits(s, buffer, offset, value.immediate + value.type.size)
    return (narrowed(s, fits.choose(s, old, s.integer(0, kind), kind), value.type),)


# Rows, like tiles, move between runs: an octet at a time, as two groups of four elements.


def load_fours(s: Selection, type: Type, places: list[Pointer]) -> Register:
    load = x86.LOAD_FOUR[type.size]
    fours = (s.read(x86.load_at(load, VECTOR, at), pointer) for pointer, at in places)
    return s.let(x86.JOIN_HALVES, *fours)


def store_fours(
    s: Selection, type: Type, places: list[Pointer], x: Register, mask: Register
) -> None:
    x = s.let(V_BLEND, mask, load_fours(s, type, places), x)
    x = packed(s, x, type.size) if type.size < 4 else x
    for (pointer, at), four in zip(places, (x, s.let(x86.HIGH_HALF, x)), strict=True):
        s.do(x86.store_at(x86.STORE_LOW[4 * type.size], at), four, pointer)


def _row_octets(s: Selection, access: Value, type: Type) -> list[list[Pointer]]:
    pointer, start = _checked(s, access, s.lanes * type.size)
    fours = [(pointer, start + lane * type.size) for lane in range(0, s.lanes, 4)]
    return [fours[first : first + 2] for first in range(0, len(fours), 2)]


def _load_vector(s: Selection, place: Pointer) -> Register:
    return s.read(x86.load_at(x86.move_vector, VECTOR, place[1]), place[0])


def _constant_row(s: Selection, load: Value) -> Registers | None:
    (buffer, offset), size = load.operands, s.lanes * load.type.size
    if buffer.op is not Op.TABLE or not _surely_fits(buffer, offset, load.immediate + size):
        return None
    row = np.frombuffer(buffer.detail_as(bytes), np.uint8, size, offset.constant + load.immediate)
    halves = row.reshape(s.octets, -1, OCTET_BYTES).swapaxes(0, 1)
    return tuple(s.table(half.tobytes(), varies=True) for half in halves)


def _load_row(s: Selection, value: Value) -> Registers:
    type = value.type
    if type in (I64, U64):
        raise Unsupported
    if type.size >= 4 and (constant := _constant_row(s, value)):
        return constant
    octets = _row_octets(s, value, type)
    if type.size == 4:
        return (s.read(x86.LOAD_OCTET, plus(s, *octets[0][0])),)
    if type is F64:
        return tuple(
            s.from_octets(_load_vector(s, each[half]) for each in octets) for half in (0, 1)
        )
    return (wrapped(s, s.from_octets(load_fours(s, type, each) for each in octets), type),)


def _store_row(s: Selection, value: Value) -> None:
    x, type = value.operands[2], value.operands[2].type
    if type.size == 8 and type is not F64:
        raise Unsupported
    s.end_run()
    halves = [s.each_octet(half) for half in s.shaped(x, varying=True)]
    octets = zip(_row_octets(s, value, type), s.each_octet(s.mask()), *halves, strict=True)
    for places, mask, *parts in octets:
        if type.size < 4:
            store_fours(s, type, places, parts[0], mask)
            continue
        if value in s.flat.masked:
            masks = widened(s, mask) if type is F64 else [mask]
            olds = (_load_vector(s, place) for place in places)
            parts = [s.let(V_BLEND, *each) for each in zip(masks, olds, parts, strict=False)]
        for (pointer, at), part in zip(places, parts, strict=False):
            s.do(x86.store_at(x86.save_vector, at), part, pointer)


SELECTORS: dict[Op, Callable[[Selection, Value], Registers | None]] = {
    Op.BUFFER: _buffer,
    Op.TABLE: _table,
    Op.SCRATCH: _scratch,
    Op.SLICE: _slice,
    Op.WINDOW: _window,
    Op.CONFINE: _confine,
    Op.LENGTH: lambda s, value: (s.let(x86.TRUNCATE, s.values[value.operands[0]][1]),),
    Op.LOAD: _load,
    Op.STORE: _store,
    Op.LOAD_BLOCK: _load_block,
    Op.LOAD_ROW: _load_row,
    Op.STORE_ROW: _store_row,
    Op.FETCH_ADD: _fetch_add,
    Op.PREFETCH: _prefetch,
}
