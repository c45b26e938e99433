"""Loads and stores of tiles and of quads of texels, which are checked as `memory.py` says."""

from collections.abc import Callable, Iterator

from hlsl.ir.details import TexelWord
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op, tile_position, tile_size
from hlsl.ir.types import Type
from hlsl.ir.x86 import instructions as x86
from hlsl.ir.x86.encoding import Address, Condition
from hlsl.ir.x86.instructions import OCTET_LANES, V_BLEND, VECTOR, WIDE
from hlsl.ir.x86.lanes import permuted, shuffled
from hlsl.ir.x86.memory import Pointer, advanced, load_fours, plus, room, spare_for, store_fours
from hlsl.ir.x86.scalars import Comparison
from hlsl.ir.x86.selection import (
    SPARE_SIZE,
    Register,
    Registers,
    Selection,
    Unsupported,
)
from hlsl.ir.x86.vectors import packed, wrapped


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
        end = advanced(s, last_row, offset, width * words * type.size)
        fits = Comparison(Condition.ABOVE_OR_EQUAL, WIDE, length, end)
        self._rows = [fits.choose(s, advanced(s, base, offset), spare_for(s, access), WIDE)]
        stride = fits.choose(s, stride, s.integer(0), WIDE)
        for _ in range(height - 1):
            self._rows.append(s.let(x86.SUM, self._rows[-1], stride))

    def pieces(self) -> Iterator[list[list[Pointer]]]:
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
        shuffled(s, [load_fours(s, type, piece) for piece in pieces], tile.positions(word))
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
            store_fours(s, words[0].type, piece, shuffled(s, texel, picks), own)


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
        limit = room(s, length, plus(s, s.scalar(pitch), 2 * words * type.size - 1))
        fits, top = Comparison(Condition.BELOW, WIDE, offset, limit), s.let(x86.SUM, base, offset)
        rows = top, s.let(x86.SUM, top, s.scalar(pitch))
        self._rows = [fits.choose(s, each, spare_for(s, access), WIDE) for each in rows]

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
    Op.LOAD_TILE: _load_tile,
    Op.STORE_TILE: _store_tile,
    Op.LOAD_QUADS: _load_quads,
    Op.STORE_QUADS: _store_quads,
}
