"""Buffers, loads and stores. Every address that native code touches is checked here.

An access that does not fit is turned aside: a load to @zeros, and a store to %sink.
"""

from collections.abc import Callable
from functools import partial

from hlsl.ir import blocks
from hlsl.ir.dataflow import is_confined
from hlsl.ir.details import BlockShape
from hlsl.ir.llvm.lanes import gather, scatter
from hlsl.ir.llvm.writer import SCALARS, Writer
from hlsl.ir.native.context import Field
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import BUFFER, U32, Type

SPARE_SIZE = 1024  # The longest row: 128 doubles.
_LARGE_FUNCTION = 10_000  # Instructions.
_PAIR = SCALARS[BUFFER]


def _pair(w: Writer, address: str, length: object) -> str:
    half = w.let(f"insertvalue {_PAIR} poison, ptr {address}, 0")
    return w.let(f"insertvalue {_PAIR} {half}, i64 {length}, 1")


def _known_length(buffer: Value) -> int | None:
    if buffer.op is Op.TABLE:
        return len(buffer.detail_as(bytes))
    return buffer.immediate if buffer.op in (Op.WINDOW, Op.SCRATCH) else None


def base_of(w: Writer, buffer: Value) -> str:
    return w.once(f"extractvalue {_PAIR} {w.use(buffer)}, 0")


def length_of(w: Writer, buffer: Value) -> str:
    known = _known_length(buffer)
    return w.once(f"extractvalue {_PAIR} {w.use(buffer)}, 1") if known is None else str(known)


def widened(w: Writer, offset: Value) -> str:
    if offset.op is Op.CONSTANT:
        return str(offset.constant)
    return w.once(f"zext i32 {w.use(offset)} to i64")


def advanced(w: Writer, address: str, distance: object) -> str:
    return (
        address
        if distance in (0, "0")
        else w.once(f"getelementptr i8, ptr {address}, i64 {distance}")
    )


def fits_within(w: Writer, buffer: Value, offset: Value, extent: object) -> str:
    """Sums are made in 64 bits, where they cannot wrap."""
    end = w.once(f"add i64 {widened(w, offset)}, {extent}")
    return w.once(f"icmp ule i64 {end}, {length_of(w, buffer)}")


def _checked(w: Writer, value: Value, size: int, spare: str) -> str:
    """The address of `size` bytes at an instruction's uniform offset."""
    (buffer, offset, *_), at = value.operands, value.immediate
    address = advanced(w, advanced(w, base_of(w, buffer), widened(w, offset)), at)
    known = _known_length(buffer)
    if offset.op is Op.CONSTANT and known is not None and offset.constant + at + size <= known:
        return address
    return w.select(fits_within(w, buffer, offset, at + size), "ptr", address, spare)


def _lane_range(w: Writer, value: Value, size: int) -> tuple[str, str]:
    """The address that the lanes' offsets count from, and the first offset that does not fit."""
    buffer, at = value.operands[0], value.immediate
    starts = w.once(f"call i64 @llvm.usub.sat(i64 {length_of(w, buffer)}, i64 {at + size - 1})")
    return advanced(w, base_of(w, buffer), at), w.once(f"trunc i64 {starts} to i32")


def _gather_function(w: Writer, type: Type) -> str:
    """`_load_lanes` out of line, since without a quick gather it takes 50 instructions."""
    name, vector, offsets = f"@gather_{SCALARS[type]}", w.vectors[type], w.vectors[U32]
    every_lane = f"{w.conditions} splat (i1 1)"
    definition = f"""define private fastcc {vector} {name}(
ptr %base, i32 %limit, {offsets} %offsets) nounwind willreturn memory(read) {{
%first = insertelement {offsets} poison, i32 %limit, i32 0
%limits = shufflevector {offsets} %first, {offsets} poison, {offsets} zeroinitializer
%fits = icmp ult {offsets} %offsets, %limits
%safe = select {w.conditions} %fits, {offsets} %offsets, {offsets} zeroinitializer
%empty = icmp eq i32 %limit, 0
%start = select i1 %empty, ptr @zeros, ptr %base
%addresses = getelementptr i8, ptr %start, {offsets} %safe
%all = call {vector} @llvm.masked.gather(
<{w.lanes} x ptr> align 1 %addresses, {every_lane}, {vector} poison)
%kept = select {w.conditions} %fits, {vector} %all, {vector} zeroinitializer
ret {vector} %kept
}}"""
    if definition not in w.globals:
        w.globals.append(definition)
    return name


def _load_lanes(w: Writer, value: Value) -> str:
    """Lanes that do not fit load the first element and drop it. On a processor without a quick
    gather, LLVM would turn a mask into a branch for each lane."""
    vector, words = w.vectors[value.type], w.vectors[U32]
    base, limit = _lane_range(w, value, value.type.size)
    offsets = w.use(value.operands[1], True)
    if len(w.flat.code) > _LARGE_FUNCTION:
        arguments = f"ptr {base}, i32 {limit}, {words} {offsets}"
        return w.let(f"call fastcc {vector} {_gather_function(w, value.type)}({arguments})")
    fits = w.let(f"icmp ult {words} {offsets}, {w.splat(U32, limit)}")
    start = w.select(w.let(f"icmp eq i32 {limit}, 0"), "ptr", "@zeros", base)
    safe = w.select(fits, words, offsets, "zeroinitializer")
    addresses = w.let(f"getelementptr i8, ptr {start}, {words} {safe}")
    return w.select(fits, vector, gather(w, vector, addresses, "splat (i1 1)"), "zeroinitializer")


def _load_block(w: Writer, value: Value) -> None:
    """Lanes that do not fit load the first block and drop it."""
    (buffer, pitch, offset), (rows, words) = value.operands, value.detail_as(BlockShape)
    vector, stride = w.vectors[U32], widened(w, pitch)
    reach = w.let(f"add i64 {w.let(f'mul i64 {stride}, {rows - 1}')}, {4 * words - 1}")
    limit = w.let(f"trunc i64 {w.intrinsic('usub.sat', 'i64', length_of(w, buffer), reach)} to i32")
    is_empty, offsets = w.let(f"icmp eq i32 {limit}, 0"), w.use(offset, True)
    row = w.select(is_empty, "ptr", "@zeros", base_of(w, buffer))
    stride = w.select(is_empty, "i64", 0, stride)
    fits = w.let(f"icmp ult {vector} {offsets}, {w.splat(U32, limit)}")
    # A lane's offset is cheaper to load than to take out of a register, or to keep in one.
    starts = w.allocate(vector, 4 * w.lanes)
    safe = w.select(fits, vector, offsets, "zeroinitializer")
    w.do(f"store {vector} {safe}, ptr {starts}, align 16")
    found: list[str] = []
    for _ in range(rows):
        for first, size in blocks.pieces(words):
            vectors = [
                _load_pieces(w, advanced(w, row, 4 * first), starts, size, lanes)
                for lanes in blocks.lanes_of_vectors(size, w.lanes)
            ]
            found += blocks.transposed(vectors, partial(_shuffled_in_fours, w))
        row = advanced(w, row, stride)
    w.results[value] = [w.select(fits, vector, word, "zeroinitializer") for word in found]


def _load_pieces(w: Writer, base: str, offsets: str, size: int, lanes: tuple[int, ...]) -> str:
    piece, loaded = "<4 x i32>" if size == 4 else f"i{32 * size}", []
    for lane in lanes:
        offset = w.let(f"load volatile i32, ptr {advanced(w, offsets, 4 * lane)}")
        address = advanced(w, base, w.let(f"zext i32 {offset} to i64"))
        loaded.append(w.let(f"load {piece}, ptr {address}, align 1"))
    if size == 4:
        return joined(w, U32, loaded, 4)
    type, whole = f"<{len(lanes)} x {piece}>", "poison"
    for index, each in enumerate(loaded):
        whole = w.let(f"insertelement {type} {whole}, {piece} {each}, i32 {index}")
    return w.let(f"bitcast {type} {whole} to {w.vectors[U32]}")


def _shuffled_in_fours(w: Writer, picks: tuple[int, int], a: str, b: str) -> str:
    fours = (start + side for start in range(0, w.lanes, 4) for side in (0, w.lanes))
    return w.shuffle(w.vectors[U32], a, b, (four + pick for four in fours for pick in picks))


def _buffer(w: Writer, value: Value) -> str:
    last = w.load_field(Field.LAST_BUFFER, "i64")
    handle = w.intrinsic("umin", "i64", widened(w, value.operands[0]), last)
    entry = w.let(f"getelementptr {_PAIR}, ptr {w.load_field(Field.BUFFERS, 'ptr')}, i64 {handle}")
    return w.let(f"load {_PAIR}, ptr {entry}, !invariant.load !{{}}")


def _table(w: Writer, value: Value) -> str:
    name, data = w.fresh("@table"), value.detail_as(bytes)
    text = "\\" + data.hex("\\") if data else ""
    w.globals.append(f'{name} = private global [{len(data)} x i8] c"{text}", align 64')
    return _pair(w, name, len(data))


def _scratch(w: Writer, value: Value) -> str:
    name = w.allocate(f"[{value.immediate} x i8]", value.immediate)
    w.entry.append(f"call void @llvm.memset(ptr {name}, i8 0, i64 {value.immediate}, i1 0)")
    return _pair(w, name, value.immediate)


def _slice(w: Writer, value: Value) -> str:
    buffer, offset, length = value.operands
    start = widened(w, offset)
    available = w.intrinsic("usub.sat", "i64", length_of(w, buffer), start)
    size = w.intrinsic("umin", "i64", available, widened(w, length))
    return _pair(w, advanced(w, base_of(w, buffer), start), size)


def _window(w: Writer, value: Value) -> str:
    buffer, offset = value.operands
    w.continue_if(fits_within(w, buffer, offset, value.immediate), "bad_window")
    return _pair(w, advanced(w, base_of(w, buffer), widened(w, offset)), value.immediate)


def _confine(w: Writer, value: Value) -> str:
    (buffer, offsets), size = value.operands, value.immediate
    length, words = length_of(w, buffer), w.vectors[U32]
    w.continue_if(w.once(f"icmp uge i64 {length}, {size}"), "bad_window")
    last = w.once(f"trunc i64 {w.once(f'sub i64 {length}, {size}')} to i32")
    lowered = w.intrinsic("umin", words, w.use(offsets, True), w.splat(U32, last))
    return w.shuffle(words, lowered, "poison", (lane & ~3 for lane in range(w.lanes)))


def lane_offset(w: Writer, offsets: Value, lane: int) -> str:
    offset = w.once(f"extractelement {w.vectors[U32]} {w.use(offsets, True)}, i32 {lane}")
    return w.once(f"zext i32 {offset} to i64")


def _load_confined(w: Writer, value: Value) -> str:
    (buffer, offsets), vector, scalar = value.operands, w.type_of(value), SCALARS[value.type]
    result = "poison"
    for first in range(0, w.lanes, 4):
        record = advanced(w, base_of(w, buffer), lane_offset(w, offsets, first))
        x = w.let(f"load {scalar}, ptr {advanced(w, record, value.immediate)}, align 1")
        picks = (lane + w.lanes * (lane & ~3 == first) for lane in range(w.lanes))
        result = w.shuffle(vector, result, w.splat(value.type, x), picks)
    return result


def _load(w: Writer, value: Value) -> str:
    type, size = w.type_of(value), value.type.size
    if is_confined(value):
        return _load_confined(w, value)
    if value in w.varying:
        return _load_lanes(w, value)
    return w.let(f"load {type}, ptr {_checked(w, value, size, '@zeros')}, align 1")


def _store(w: Writer, value: Value) -> None:
    x = value.operands[2]
    if value in w.varying:
        base, limit = _lane_range(w, value, x.type.size)
        offsets = f"{w.vectors[U32]} {w.use(value.operands[1], True)}"
        addresses = w.let(f"getelementptr i8, ptr {base}, {offsets}")
        fits = w.let(f"icmp ult {offsets}, {w.splat(U32, limit)}")
        mask = w.let(f"and {w.conditions} {w.active()}, {fits}")
        scatter(w, w.vectors[x.type], w.use(x, True), addresses, mask)
    else:
        address = _checked(w, value, x.type.size, "%sink")
        w.do(f"store {w.type_of(x)} {w.use(x)}, ptr {address}, align 1")


def _load_row(w: Writer, value: Value) -> str:
    address = _checked(w, value, w.lanes * value.type.size, "@zeros")
    return w.let(f"load {w.type_of(value)}, ptr {address}, align 1")


def _store_row(w: Writer, value: Value) -> None:
    x = value.operands[2]
    vector = w.vectors[x.type]
    address = _checked(w, value, w.lanes * x.type.size, "%sink")
    old = w.let(f"load {vector}, ptr {address}, align 1")
    new = w.select(w.active(), vector, w.use(x, True), old)
    w.do(f"store {vector} {new}, ptr {address}, align 1")


def _prefetch(w: Writer, value: Value) -> None:
    buffer, offset = value.operands
    address = advanced(w, base_of(w, buffer), widened(w, offset))
    w.do(f"call void @llvm.prefetch(ptr {address}, i32 0, i32 3, i32 1)")


def _fetch_add(w: Writer, value: Value) -> str:
    (buffer, offset, amount), type, size = value.operands, w.type_of(value), value.type.size
    address = _checked(w, value, size, "%sink")
    old = w.let(f"atomicrmw add ptr {address}, {type} {w.use(amount)} monotonic")
    return w.select(fits_within(w, buffer, offset, value.immediate + size), type, old, 0)


def joined(w: Writer, type: Type, parts: list[str], length: int) -> str:
    """Vectors of this length, end to end and padded to a power of two of them."""
    while len(parts) > 1:
        pairs = zip(parts[::2], [*parts, "poison"][1::2], strict=False)
        vector = f"<{length} x {SCALARS[type]}>"
        parts, length = [w.shuffle(vector, *pair, range(2 * length)) for pair in pairs], 2 * length
    return parts[0]


WRITERS: dict[Op, Callable[[Writer, Value], str | None]] = {
    Op.BUFFER: _buffer,
    Op.TABLE: _table,
    Op.SCRATCH: _scratch,
    Op.SLICE: _slice,
    Op.WINDOW: _window,
    Op.CONFINE: _confine,
    Op.LENGTH: lambda w, value: w.let(f"trunc i64 {length_of(w, value.operands[0])} to i32"),
    Op.LOAD: _load,
    Op.STORE: _store,
    Op.LOAD_BLOCK: _load_block,
    Op.LOAD_ROW: _load_row,
    Op.STORE_ROW: _store_row,
    Op.FETCH_ADD: _fetch_add,
    Op.PREFETCH: _prefetch,
}
