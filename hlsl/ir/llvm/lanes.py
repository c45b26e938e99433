"""Operations across lanes, and variables."""

from collections.abc import Callable

import numpy as np

from hlsl.ir.details import Reduction, Swizzle
from hlsl.ir.llvm.writer import SCALARS, Writer
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import U32


def lane_numbers(w: Writer) -> str:
    return f"<{', '.join(f'i32 {lane}' for lane in range(w.lanes))}>"


def _where_active(w: Writer, value: Value) -> str:
    return w.let(f"and {w.masks.type} {w.active_mask()}, {w.mask_of(value.operands[0])}")


def _as_bits(w: Writer, mask: str) -> str:
    return w.let(f"bitcast {w.conditions} {w.masks.condition(mask)} to i{w.lanes}")


def _as_256_bits(w: Writer, mask: str) -> str:
    return w.let(f"zext i{w.lanes} {_as_bits(w, mask)} to i256")


def _first_lane(w: Writer, value: Value) -> str:
    bits = f"i{w.lanes}"
    count = w.let(f"call {bits} @llvm.cttz({bits} {_as_bits(w, _where_active(w, value))}, i1 0)")
    return w.let(f"trunc i256 {w.let(f'zext {bits} {count} to i256')} to i32")


def _ballot(w: Writer, value: Value) -> str:
    word = w.let(f"lshr i256 {_as_256_bits(w, _where_active(w, value))}, {32 * value.immediate}")
    return w.let(f"trunc i256 {word} to i32")


def _reduce(w: Writer, value: Value) -> str:
    type, op = value.type, value.detail_as(Reduction).op
    limits, vector = np.iinfo(type.dtype), w.vectors[type]
    identity = {Op.MUL: 1, Op.AND: -1, Op.MIN: limits.max, Op.MAX: limits.min}.get(op, 0)
    sign = "" if op not in (Op.MIN, Op.MAX) else "s" if type.is_signed else "u"
    x = w.select(w.active(), vector, w.use(value.operands[0], True), w.number(type, identity, True))
    return w.let(f"call {SCALARS[type]} @llvm.vector.reduce.{sign}{op.name.lower()}({vector} {x})")


def _read_lane(w: Writer, value: Value) -> str:
    source, lane = value.operands
    if source not in w.varying:
        return w.use(source)
    vector, x, wide = w.vectors[value.type], w.use(source), lane in w.varying
    index = w.let(f"and {w.type_of(lane)} {w.use(lane)}, {w.number(U32, w.lanes - 1, wide)}")
    if not wide:
        return w.let(f"extractelement {vector} {x}, i32 {index}")
    result = "poison"
    for each in range(w.lanes):
        chosen = w.let(f"extractelement {w.vectors[U32]} {index}, i32 {each}")
        element = f"{SCALARS[value.type]} {w.let(f'extractelement {vector} {x}, i32 {chosen}')}"
        result = w.let(f"insertelement {vector} {result}, {element}, i32 {each}")
    return result


def _swizzle(w: Writer, value: Value) -> str | None:
    (source,), (keep, flip) = value.operands, value.detail_as(Swizzle)
    if source not in w.varying:
        return w.use(source)
    sources = ((lane & keep ^ flip) % w.lanes for lane in range(w.lanes))
    w.keep(value, w.shuffle(w.kept_type(value), w.kept(source), "poison", sources))
    return None


# An array is a row of lanes for each element, then a row that stays zero for reads out of range,
# then one that takes the writes out of range.
def _array(w: Writer, variable: Variable) -> str:
    return w.home(variable, (variable.length or 0) + 2)


def _element(w: Writer, variable: Variable, index: Value, spare_row: int) -> str:
    """The address of a row, or for a varying index a vector of addresses."""
    wide, type, length = index in w.varying, w.type_of(index), variable.length or 0
    fits = w.let(f"icmp ult {type} {w.use(index)}, {w.number(U32, length, wide)}")
    row = w.select(fits, type, w.use(index), w.number(U32, length + spare_row, wide))
    layout = f"[{w.lanes} x {SCALARS[variable.type]}]"
    lane = f", {type} {lane_numbers(w)}" if wide else ""
    return w.let(f"getelementptr {layout}, ptr {_array(w, variable)}, {type} {row}{lane}")


def gather(w: Writer, vector: str, addresses: str, mask: str) -> str:
    pointers = f"<{w.lanes} x ptr> align 1 {addresses}"
    arguments = f"{pointers}, {w.conditions} {mask}, {vector} zeroinitializer"
    return w.let(f"call {vector} @llvm.masked.gather({arguments})")


def scatter(w: Writer, vector: str, x: str, addresses: str, mask: str) -> None:
    pointers = f"<{w.lanes} x ptr> align 1 {addresses}"
    w.do(f"call void @llvm.masked.scatter({vector} {x}, {pointers}, {w.conditions} {mask})")


def _get(w: Writer, value: Value) -> str | None:
    variable = value.variable
    type = w.kept_type(variable)
    if not value.operands:
        w.keep(value, w.let(f"load {type}, ptr {w.home(variable)}"))
        return None
    address = _element(w, variable, value.operands[0], spare_row=0)
    if value.operands[0] in w.varying:
        return gather(w, type, address, "splat (i1 1)")
    return w.let(f"load {type}, ptr {address}, align 1")


def _set(w: Writer, value: Value) -> None:
    variable = value.variable
    type = w.kept_type(variable)
    if not value.operands:
        size = ((variable.length or 0) + 1) * w.lanes * variable.type.size
        w.do(f"call void @llvm.memset(ptr {_array(w, variable)}, i8 0, i64 {size}, i1 0)")
        return
    new, *index = value.operands
    x = w.mask_of(new) if w.is_mask(variable) else w.use(new, variable in w.varying)
    masked = value in w.flat.masked
    address = _element(w, variable, index[0], spare_row=1) if index else w.home(variable)
    if index and index[0] in w.varying:
        scatter(w, type, x, address, w.active() if masked else "splat (i1 1)")
        return
    place = f"ptr {address}, align 1" if index else f"ptr {address}"
    if masked:
        x = w.select(w.active(), type, x, w.let(f"load {type}, {place}"))
    w.do(f"store {type} {x}, {place}")


WRITERS: dict[Op, Callable[[Writer, Value], str | None]] = {
    Op.LANE: lambda w, _: lane_numbers(w),
    Op.LANE_COUNT: lambda w, _: str(w.lanes),
    Op.ACTIVE: lambda w, value: w.keep(value, w.active_mask()),
    Op.ANY: lambda w, value: w.masks.any(_where_active(w, value)),
    Op.FIRST_LANE: _first_lane,
    Op.BALLOT: _ballot,
    Op.REDUCE: _reduce,
    Op.READ_LANE: _read_lane,
    Op.SWIZZLE: _swizzle,
    Op.DECLARE: _set,
    Op.GET: _get,
    Op.SET: _set,
}
