"""Buffers, loads and stores. Every address that this code touches is checked here.

An access that does not fit is turned aside: a load to zeros, and a store to a sink. Sums are made
in 64 bits, where they cannot wrap.
"""

from collections.abc import Callable, Iterator

import numpy as np

from hlsl.ir import blocks
from hlsl.ir.dataflow import confinement
from hlsl.ir.details import BlockShape, Confinement, TexelWord
from hlsl.ir.native.context import MIN_BUFFERS, Field, Stop
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op, tile_position, tile_size
from hlsl.ir.types import F64, I64, U64, Type
from hlsl.ir.x86 import instructions as x86
from hlsl.ir.x86.encoding import Address, Condition
from hlsl.ir.x86.instructions import OCTET_BYTES, OCTET_LANES, V_AND, V_BLEND, VECTOR, WIDE
from hlsl.ir.x86.lanes import as_bits, permuted, shuffled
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

_Pointer = tuple[Register, int]  # With a displacement.
_HALVES = (0, 1, 2, 3), (4, 5, 6, 7)
_PICK = {blocks.EVEN: x86.EVEN_WORDS, blocks.ODD: x86.ODD_WORDS}


def field(name: Field) -> Address:
    return Address(x86.CONTEXT, 8 * name)


def _plus(s: Selection, x: Register, number: int) -> Register:
    if number >= 1 << 31:
        return s.let(x86.SUM, x, s.integer(number, WIDE))
    return s.let(x86.load_at(x86.load_address, WIDE, number), x) if number else x


def _advanced(s: Selection, base: Register, offset: Value, at: int = 0) -> Register:
    if offset.op is Op.CONSTANT:
        return _plus(s, base, offset.constant + at)
    return _plus(s, s.let(x86.SUM, base, s.scalar(offset)), at)


def _fits(s: Selection, buffer: Value, offset: Value, extent: int) -> Comparison:
    if offset.op is Op.CONSTANT:
        end = s.integer(offset.constant + extent, WIDE)
    else:
        end = _plus(s, s.scalar(offset), extent)
    return Comparison(Condition.ABOVE_OR_EQUAL, WIDE, s.values[buffer][1], end)


def _surely_fits(buffer: Value, offset: Value, extent: int) -> bool:
    if offset.op is not Op.CONSTANT or buffer.op not in (Op.TABLE, Op.WINDOW, Op.SCRATCH):
        return False
    length = len(buffer.detail_as(bytes)) if buffer.op is Op.TABLE else buffer.immediate
    return bool(offset.constant + extent <= length)


def _spare(s: Selection, access: Value) -> Register:
    return s.pointer(s.sink if access.op.has_effect else s.home(s.table(bytes(SPARE_SIZE))))


def _checked(s: Selection, access: Value, size: int) -> _Pointer:
    """To so many bytes at an instruction's uniform offset."""
    (buffer, offset, *_), at = access.operands, access.immediate
    base = s.values[buffer][0]
    if _surely_fits(buffer, offset, at + size):
        return base, offset.constant + at
    fits = _fits(s, buffer, offset, at + size)
    return fits.choose(s, _advanced(s, base, offset, at), _spare(s, access), WIDE), 0


def _room(s: Selection, length: Register, used: Register) -> Register:
    """The difference, or 0."""
    return s.let(x86.SUBTRACT[WIDE], length, least(s, used, length))


def _lane_range(s: Selection, access: Value, size: int) -> tuple[Register, Register, Register]:
    """The address that the lanes' offsets count from, the first offset that does not fit, and the
    lanes that do."""
    (base, length), at = s.values[access.operands[0]], access.immediate
    limit = s.let(x86.TRUNCATE, _room(s, length, s.integer(at + size - 1, WIDE)))
    return _plus(s, base, at), limit, less(s, s.vector(access.operands[1]), s.broadcast(limit))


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
    available = _room(s, length, s.scalar(offset))
    return _advanced(s, base, offset), least(s, s.scalar(wanted), available)


def _window(s: Selection, value: Value) -> Registers:
    (buffer, offset), size = value.operands, value.immediate
    if not _surely_fits(buffer, offset, size):
        _fits(s, buffer, offset, size).jump_unless(s, Stop.BAD_WINDOW)
    return _advanced(s, s.values[buffer][0], offset), s.integer(size, WIDE)


def _confine(s: Selection, value: Value) -> Registers:
    (buffer, offsets), (size, sharing) = value.operands, value.detail_as(Confinement)
    length = s.values[buffer][1]
    has_room = Comparison(Condition.ABOVE_OR_EQUAL, WIDE, length, s.integer(size, WIDE))
    has_room.jump_unless(s, Stop.BAD_WINDOW)
    last = s.let(x86.SUBTRACT[x86.WORD], s.let(x86.TRUNCATE, length), s.integer(size))
    lowered = s.let(x86.V_MIN, s.vector(offsets), s.broadcast(last))
    return (permuted(s, lowered, [lane & -sharing for lane in range(OCTET_LANES)]),)


def _load_confined(s: Selection, value: Value, sharing: int) -> Registers:
    (buffer, offsets), type = value.operands, value.type
    groups = _HALVES if type is F64 else (tuple(range(OCTET_LANES)),)
    forms = (x86.gather(type.size, lanes[::sharing], value.immediate) for lanes in groups)
    return tuple(s.gather(form, s.values[buffer][0], s.vector(offsets)) for form in forms)


def _load(s: Selection, value: Value) -> Registers:
    type = value.type
    if (confined := confinement(value)) and (type.size == 4 or type is F64):
        return _load_confined(s, value, confined.sharing)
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
    base = is_empty.choose(s, _spare(s, value), base, WIDE)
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
    reach = _plus(s, s.let(x86.MULTIPLY[WIDE], stride, s.integer(rows - 1, WIDE)), 4 * words - 1)
    limit = s.let(x86.TRUNCATE, _room(s, length, reach))
    is_empty = Comparison(Condition.EQUAL, x86.WORD, limit, s.integer(0))
    row = is_empty.choose(s, _spare(s, value), base, WIDE)
    stride = is_empty.choose(s, s.integer(0), stride, WIDE)
    fits = less(s, s.vector(offset), s.broadcast(limit))
    offsets = s.let(V_AND, s.vector(offset), fits)
    found: list[Register] = []
    for _ in range(rows):
        for first, size in blocks.pieces(words):
            vectors = [
                s.gather(x86.gather(4 * size, lanes), _plus(s, row, 4 * first), offsets)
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
    pointer = _plus(s, *_checked(s, value, value.type.size))
    old = s.read(x86.fetch_add(value.type.size), s.scalar(value.operands[2]), pointer)
    s.home(old)  # So that it is kept, though nothing may use it.
    (buffer, offset, _), kind = value.operands, old.kind
    fits = _fits(s, buffer, offset, value.immediate + value.type.size)
    return (narrowed(s, fits.choose(s, old, s.integer(0, kind), kind), value.type),)


# Rows and tiles. Between runs, they move an octet at a time, as two groups of four elements.


def _load_fours(s: Selection, type: Type, places: list[_Pointer]) -> Register:
    load = x86.LOAD_FOUR[type.size]
    fours = (s.read(x86.load_at(load, VECTOR, at), pointer) for pointer, at in places)
    return s.let(x86.JOIN_HALVES, *fours)


def _store_fours(
    s: Selection, type: Type, places: list[_Pointer], x: Register, mask: Register
) -> None:
    x = s.let(V_BLEND, mask, _load_fours(s, type, places), x)
    x = packed(s, x, type.size) if type.size < 4 else x
    for (pointer, at), four in zip(places, (x, s.let(x86.HIGH_HALF, x)), strict=True):
        s.do(x86.store_at(x86.STORE_LOW[4 * type.size], at), four, pointer)


def _row_octets(s: Selection, access: Value, type: Type) -> list[list[_Pointer]]:
    pointer, start = _checked(s, access, s.lanes * type.size)
    fours = [(pointer, start + lane * type.size) for lane in range(0, s.lanes, 4)]
    return [fours[first : first + 2] for first in range(0, len(fours), 2)]


def _load_vector(s: Selection, place: _Pointer) -> Register:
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
        return (s.read(x86.LOAD_OCTET, _plus(s, *octets[0][0])),)
    if type is F64:
        return tuple(
            s.from_octets(_load_vector(s, each[half]) for each in octets) for half in (0, 1)
        )
    return (wrapped(s, s.from_octets(_load_fours(s, type, each) for each in octets), type),)


def _store_row(s: Selection, value: Value) -> None:
    x, type = value.operands[2], value.operands[2].type
    if type.size == 8 and type is not F64:
        raise Unsupported
    s.end_run()
    halves = [s.each_octet(half) for half in s.shaped(x, varying=True)]
    octets = zip(_row_octets(s, value, type), s.each_octet(s.mask()), *halves, strict=True)
    for places, mask, *parts in octets:
        if type.size < 4:
            _store_fours(s, type, places, parts[0], mask)
            continue
        if value in s.flat.masked:
            masks = widened(s, mask) if type is F64 else [mask]
            olds = (_load_vector(s, place) for place in places)
            parts = [s.let(V_BLEND, *each) for each in zip(masks, olds, parts, strict=False)]
        for (pointer, at), part in zip(places, parts, strict=False):
            s.do(x86.store_at(x86.save_vector, at), part, pointer)


class _Tile:
    """An octet is two rows of four texels. So for each word of a texel there is a *piece*, with
    four elements of the first row and then those below them."""

    def __init__(self, s: Selection, access: Value, type: Type, words: int) -> None:
        if type.size == 8 or tile_size(s.lanes)[0] * words * type.size > SPARE_SIZE:
            raise Unsupported
        self._s, self._type, self._words = s, type, words
        (buffer, offset, pitch), (width, height) = access.operands[:3], tile_size(s.lanes)
        (base, length), stride = s.values[buffer], s.scalar(pitch)
        last_row = s.let(x86.MULTIPLY[WIDE], stride, s.integer(height - 1, WIDE))
        end = _advanced(s, last_row, offset, width * words * type.size)
        fits = Comparison(Condition.ABOVE_OR_EQUAL, WIDE, length, end)
        self._rows = [fits.choose(s, _advanced(s, base, offset), _spare(s, access), WIDE)]
        stride = fits.choose(s, stride, s.integer(0), WIDE)
        for _ in range(height - 1):
            self._rows.append(s.let(x86.SUM, self._rows[-1], stride))

    def pieces(self) -> Iterator[list[list[_Pointer]]]:
        """Those of each octet."""
        size = self._type.size
        for x, y in map(tile_position, range(0, self._s.lanes, OCTET_LANES)):
            starts = ((x * self._words + 4 * piece) * size for piece in range(self._words))
            yield [[(row, start) for row in self._rows[y : y + 2]] for start in starts]

    def positions(self, word: int) -> list[int]:
        """Where each lane of an octet has this word, among its pieces end to end."""
        elements = ((x * self._words + word, y) for x, y in map(tile_position, range(OCTET_LANES)))
        return [element // 4 * OCTET_LANES + 4 * y + element % 4 for element, y in elements]


def _load_tile(s: Selection, value: Value) -> Registers:
    type, (words, word) = value.type, value.detail_as(TexelWord)
    tile = _Tile(s, value, type, words)
    octets = (
        shuffled(s, [_load_fours(s, type, piece) for piece in pieces], tile.positions(word))
        for pieces in tile.pieces()
    )
    x = s.from_octets(octets)
    return (wrapped(s, x, type) if type.is_signed else x,)


def _store_tile(s: Selection, value: Value) -> None:
    words = value.operands[3:]
    s.end_run()
    tile = _Tile(s, value, words[0].type, len(words))
    positions = [position for word in range(len(words)) for position in tile.positions(word)]
    sources = sorted(range(len(positions)), key=positions.__getitem__)
    each_word = (s.each_octet(s.vector(word)) for word in words)
    for pieces, mask, *texel in zip(tile.pieces(), s.each_octet(s.mask()), *each_word, strict=True):
        for number, piece in enumerate(pieces):
            picks = sources[number * OCTET_LANES :][:OCTET_LANES]
            own = permuted(s, mask, [pick % OCTET_LANES for pick in picks])
            _store_fours(s, words[0].type, piece, shuffled(s, texel, picks), own)


class _Quad:
    """That which starts at a lane. For each word of a texel it has a piece, with two elements of
    its first row and then those below them."""

    def __init__(self, s: Selection, access: Value, first: int, type: Type, words: int) -> None:
        if type.size == 8:
            raise Unsupported
        self._s, self._size = s, type.size
        buffer, pitch, offsets = access.operands[:3]
        (base, length), row = s.values[buffer], s.row(s.vector(offsets))
        offset = Register(x86.WORD, home=Address(row.base, row.displacement + 4 * first))
        offset = s.let(x86.ZERO_EXTEND, offset)
        limit = _room(s, length, _plus(s, s.scalar(pitch), 2 * words * type.size - 1))
        fits, top = Comparison(Condition.BELOW, WIDE, offset, limit), s.let(x86.SUM, base, offset)
        rows = top, s.let(x86.SUM, top, s.scalar(pitch))
        self._rows = [fits.choose(s, each, _spare(s, access), WIDE) for each in rows]

    def load(self, piece: int) -> Register:
        """Into both halves of a register."""
        s, size = self._s, self._size
        form = x86.load_at(x86.BROADCAST[2 * size], VECTOR, 2 * size * piece)
        x = s.let(x86.blend_lanes(0b11001100), *(s.read(form, row) for row in self._rows))
        if size == 4:
            return x
        starts = (4 * lane + lane % 2 * size for lane in range(4))
        picks = b"".join(bytes(range(start, start + size)).ljust(4, b"\x80") for start in starts)
        return s.let(x86.SHUFFLE_BYTES, x, s.table(picks * 2))

    def store(self, piece: int, x: Register, mask: Register) -> None:
        """From the low half of a register."""
        s, size = self._s, self._size
        top = s.let(V_BLEND, mask, self.load(piece), x)
        bottom = permuted(s, top, [lane ^ 2 for lane in range(OCTET_LANES)])
        form = x86.store_at(x86.STORE_LOW[2 * size], 2 * size * piece)
        for row, pair in zip(self._rows, (top, bottom), strict=True):
            s.do(form, packed(s, pair, size) if size < 4 else pair, row)


def _quad_positions(words: int, word: int) -> list[int]:
    """Where each lane of an octet has this word, among the pieces of its two quads side by side."""
    elements = ((lane & ~1, lane % 2 * words + word) for lane in range(OCTET_LANES))
    return [element // 2 * OCTET_LANES + row + element % 2 for row, element in elements]


def _load_quads(s: Selection, value: Value) -> Registers:
    type, (words, word) = value.type, value.detail_as(TexelWord)
    quads = [_Quad(s, value, first, type, words) for first in range(0, s.lanes, 4)]
    octets = []
    for low, high in zip(quads[::2], quads[1::2], strict=True):
        pieces = [s.let(x86.blend_lanes(0xF0), low.load(n), high.load(n)) for n in range(words)]
        octets.append(shuffled(s, pieces, _quad_positions(words, word)))
    x = s.from_octets(octets)
    return (wrapped(s, x, type) if type.is_signed else x,)


def _store_quads(s: Selection, value: Value) -> None:
    words = value.operands[3:]
    type, count = words[0].type, len(words)
    s.end_run()
    positions = [position for word in range(count) for position in _quad_positions(count, word)]
    sources = sorted(range(len(positions)), key=positions.__getitem__)
    each_word = (s.each_octet(s.vector(word)) for word in words)
    for octet, (mask, *texel) in enumerate(zip(s.each_octet(s.mask()), *each_word, strict=True)):
        for half in (0, 1):
            quad = _Quad(s, value, octet * OCTET_LANES + 4 * half, type, count)
            for piece in range(count):
                picks = sources[piece * OCTET_LANES :][:OCTET_LANES]
                own = permuted(s, mask, [pick % OCTET_LANES for pick in picks])
                both = shuffled(s, texel, picks), own
                quad.store(piece, *(s.let(x86.HIGH_HALF, x) if half else x for x in both))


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
    Op.LOAD_TILE: _load_tile,
    Op.STORE_TILE: _store_tile,
    Op.LOAD_QUADS: _load_quads,
    Op.STORE_QUADS: _store_quads,
    Op.FETCH_ADD: _fetch_add,
    Op.PREFETCH: _prefetch,
}
