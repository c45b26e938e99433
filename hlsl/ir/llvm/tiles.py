"""Loads and stores of tiles and of quads of texels, which are checked as `memory.py` says."""

from collections.abc import Callable

from hlsl.ir.details import TexelWord
from hlsl.ir.llvm.memory import (
    advanced,
    base_of,
    fits_within,
    joined,
    lane_offset,
    length_of,
    widened,
)
from hlsl.ir.llvm.writer import SCALARS, Writer
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op, tile_position, tile_size
from hlsl.ir.types import BOOL, Type


class _Tile:
    """Moves whole rows of texels, and shuffles between their order and the lanes'."""

    def __init__(self, w: Writer, value: Value, type: Type, words: int, spare: str) -> None:
        self.w, self.type, self.words = w, type, words
        buffer, offset, pitch = value.operands[:3]
        self.width, height = tile_size(w.lanes)
        self.row_length = self.width * words
        stride = widened(w, pitch)
        last_row = w.once(f"mul i64 {stride}, {height - 1}")
        extent = w.once(f"add i64 {last_row}, {self.row_length * type.size}")
        fits = fits_within(w, buffer, offset, extent)
        start = advanced(w, base_of(w, buffer), widened(w, offset))
        self.rows = [w.once(f"select i1 {fits}, ptr {start}, ptr {spare}")]
        stride = w.once(f"select i1 {fits}, i64 {stride}, i64 0")
        for _ in range(height - 1):
            self.rows.append(advanced(w, self.rows[-1], stride))

    def vector(self, length: int) -> str:
        return f"<{length} x {SCALARS[self.type]}>"

    def position(self, lane: int, word: int) -> int:
        x, y = tile_position(lane)
        return (y * self.width + x) * self.words + word

    def load(self, word: int) -> str:
        w, row = self.w, self.vector(self.row_length)
        rows = [w.let(f"load {row}, ptr {address}, align 1") for address in self.rows]
        picks = (self.position(lane, word) for lane in range(w.lanes))
        whole = joined(w, self.type, rows, self.row_length)
        return w.shuffle(self.vector(w.lanes * self.words), whole, "poison", picks)

    def store(self, words: list[str]) -> None:
        w, lanes = self.w, self.w.lanes
        whole = joined(w, self.type, words, lanes)
        type = self.vector(lanes << (self.words - 1).bit_length())
        order = sorted(
            range(lanes * self.words), key=lambda i: self.position(i % lanes, i // lanes)
        )
        for y, address in enumerate(self.rows):
            picks = order[y * self.row_length : (y + 1) * self.row_length]
            row = w.shuffle(type, whole, "poison", picks)
            w.do(f"store {self.vector(self.row_length)} {row}, ptr {address}, align 1")


def _load_tile(w: Writer, value: Value) -> str:
    words, word = value.detail_as(TexelWord)
    return _Tile(w, value, value.type, words, "@zeros").load(word)


def _store_tile(w: Writer, value: Value) -> None:
    words = value.operands[3:]
    type, mask = words[0].type, w.active()
    tile = _Tile(w, value, type, len(words), "%sink")
    tile.store(
        [w.select(mask, w.vectors[type], w.use(x, True), tile.load(i)) for i, x in enumerate(words)]
    )


class _Quad:
    """The two rows of the quad that starts at a lane. End to end, they are its lanes' texels."""

    def __init__(self, w: Writer, access: Value, first: int, type: Type, words: int) -> None:
        buffer, pitch, offsets = access.operands[:3]
        self.w, self.length, stride = w, 4 * words, widened(w, pitch)
        self.row, self.whole = (f"<{n * words} x {SCALARS[type]}>" for n in (2, 4))
        extent = w.once(f"add i64 {stride}, {2 * words * type.size - 1}")
        limit = w.once(f"call i64 @llvm.usub.sat(i64 {length_of(w, buffer)}, i64 {extent})")
        offset = lane_offset(w, offsets, first)
        fits, top = (
            w.once(f"icmp ult i64 {offset}, {limit}"),
            advanced(w, base_of(w, buffer), offset),
        )
        spare = "%sink" if access.op.has_effect else "@zeros"
        rows = top, advanced(w, top, stride)
        self.rows = [w.once(f"select i1 {fits}, ptr {row}, ptr {spare}") for row in rows]

    def load(self) -> str:
        top, bottom = (self.w.let(f"load {self.row}, ptr {row}, align 1") for row in self.rows)
        return self.w.shuffle(self.row, top, bottom, range(self.length))

    def store(self, texels: str) -> None:
        w, half = self.w, self.length // 2
        for start, address in zip((0, half), self.rows, strict=True):
            row = w.shuffle(self.whole, texels, "poison", range(start, start + half))
            w.do(f"store {self.row} {row}, ptr {address}, align 1")


def _load_quads(w: Writer, value: Value) -> str:
    type, (words, word) = value.type, value.detail_as(TexelWord)
    quads = [_Quad(w, value, first, type, words).load() for first in range(0, w.lanes, 4)]
    length = w.lanes * words
    whole = joined(w, type, quads, 4 * words)
    return w.shuffle(f"<{length} x {SCALARS[type]}>", whole, "poison", range(word, length, words))


def _store_quads(w: Writer, value: Value) -> None:
    words = value.operands[3:]
    type, count, mask = words[0].type, len(words), w.active()
    whole = joined(w, type, [w.use(word, True) for word in words], w.lanes)
    padded = f"<{w.lanes << (count - 1).bit_length()} x {SCALARS[type]}>"
    flags = w.let(f"sext {w.vectors[BOOL]} {mask} to {w.vectors[type.unsigned]}")
    for first in range(0, w.lanes, 4):
        quad = _Quad(w, value, first, type, count)
        places = [(lane, word) for lane in range(first, first + 4) for word in range(count)]
        new = w.shuffle(padded, whole, "poison", (word * w.lanes + lane for lane, word in places))
        own = w.shuffle(w.vectors[type.unsigned], flags, "poison", (lane for lane, _ in places))
        kept = w.let(f"icmp slt <{len(places)} x i{type.bits}> {own}, zeroinitializer")
        choices = f"{quad.whole} {new}, {quad.whole} {quad.load()}"
        quad.store(w.let(f"select <{len(places)} x i1> {kept}, {choices}"))


WRITERS: dict[Op, Callable[[Writer, Value], str | None]] = {
    Op.LOAD_TILE: _load_tile,
    Op.STORE_TILE: _store_tile,
    Op.LOAD_QUADS: _load_quads,
    Op.STORE_QUADS: _store_quads,
}
