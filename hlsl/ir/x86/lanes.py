"""Operations across lanes, and variables."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from hlsl.ir.details import Reduction, Swizzle
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op
from hlsl.ir.types import F64
from hlsl.ir.x86 import instructions as x86
from hlsl.ir.x86.encoding import Condition
from hlsl.ir.x86.instructions import OCTET_LANES, V_AND, V_BLEND, WORD
from hlsl.ir.x86.scalars import Comparison
from hlsl.ir.x86.selection import Register, Registers, Selection, Unsupported
from hlsl.ir.x86.vectors import integer_form, widened, wrapped


def permuted(s: Selection, x: Register, picks: Sequence[int]) -> Register:
    """Within an octet, by the quickest instruction that can do it."""
    if list(picks) == list(range(OCTET_LANES)):
        return x
    if all(pick // 4 == lane // 4 for lane, pick in enumerate(picks)):
        return s.let(x86.SHUFFLE_IN_HALVES, x, s.words(picks))
    pairs = tuple(pick // 2 for pick in picks[::2])
    if list(picks) == [2 * pair + odd for pair in pairs for odd in (0, 1)]:
        return s.let(x86.permute_pairs(pairs), x)
    return s.let(x86.PERMUTE, s.words(picks), x)


def shuffled(s: Selection, sources: Sequence[Register], picks: Sequence[int]) -> Register:
    """The picks count through the octets end to end."""
    result = None
    for number, source in enumerate(sources):
        own = [pick // OCTET_LANES == number for pick in picks]
        if any(own):
            moved = permuted(s, source, [pick % OCTET_LANES for pick in picks])
            bits = sum(is_own << lane for lane, is_own in enumerate(own))
            result = s.let(x86.blend_lanes(bits), result, moved) if result else moved
    assert result
    return result


def as_bits(s: Selection, mask: Register) -> Register:
    *rest, bits = (s.let(x86.SIGN_BITS, octet) for octet in s.each_octet(mask))
    for octet in reversed(rest):
        shifted = s.let(x86.SHIFT_LEFT[WORD], s.integer(OCTET_LANES), bits)
        bits = s.let(x86.OR[WORD], shifted, octet)
    return bits


def folded(s: Selection, form: x86.Form, x: Register) -> Register:
    """Its octets, combined into one."""
    return reduce(partial(s.let, form), s.each_octet(x))


def _ballot(s: Selection, value: Value) -> Register:
    return as_bits(s, s.let(V_AND, s.mask(), s.vector(value.operands[0])))


def _any(s: Selection, value: Value) -> Registers:
    either = folded(s, x86.V_OR, s.let(V_AND, s.mask(), s.vector(value.operands[0])))
    bits = s.lane_bits[value] = s.let(x86.SIGN_BITS, either)
    return (s.let(x86.flag_if(Condition.NOT_EQUAL, WORD), bits, s.integer(0)),)


def _first_lane(s: Selection, value: Value) -> Registers:
    bits = s.let(x86.OR[WORD], _ballot(s, value), s.integer(1 << s.lanes))
    return (s.let(x86.TRAILING_ZEROS[WORD], bits),)


def _reduce(s: Selection, value: Value) -> Registers:
    type, op = value.type, value.detail_as(Reduction).op
    if type.size == 8:
        raise Unsupported
    limits, form = np.iinfo(type.dtype), integer_form(op, type)
    identity = {Op.MUL: 1, Op.AND: -1, Op.MIN: limits.max, Op.MAX: limits.min}.get(op, 0)
    x = folded(s, form, s.let(V_BLEND, s.mask(), s.splat(identity), s.vector(value.operands[0])))
    for flip in (4, 2, 1):
        x = s.let(form, x, permuted(s, x, [lane ^ flip for lane in range(OCTET_LANES)]))
    return (wrapped(s, x, type),)


def _from_lanes(s: Selection, x: Register, offsets: Register) -> Register:
    return s.gather(x86.gather(4), s.pointer(s.row(x)), offsets)


def _one_register(s: Selection, value: Value) -> Register:
    if value.type.size == 8:
        raise Unsupported
    return s.vector(value)


def _read_lane(s: Selection, value: Value) -> Registers:
    source, lane = value.operands
    if source not in s.varying:
        return s.registers(source)
    x = _one_register(s, source)
    if lane in s.varying:
        index = s.let(V_AND, s.vector(lane), s.splat(s.lanes - 1))
        return (_from_lanes(s, x, s.let(x86.shift_by(x86.V_SHIFT_LEFT, 2), index)),)
    index = s.let(x86.AND[WORD], s.scalar(lane), s.integer(s.lanes - 1))
    return (s.let(x86.word_of(s.row(x)), index),)


def _swizzle(s: Selection, value: Value) -> Registers:
    (source,), (keep, flip) = value.operands, value.detail_as(Swizzle)
    if source not in s.varying:
        return s.registers(source)
    x, picks = _one_register(s, source), [(n & keep ^ flip) % s.lanes for n in range(s.lanes)]
    if all(pick // OCTET_LANES == lane // OCTET_LANES for lane, pick in enumerate(picks)):
        return (permuted(s, x, picks[:OCTET_LANES]),)
    octets, starts = s.each_octet(x), range(0, s.lanes, OCTET_LANES)
    return (s.from_octets(shuffled(s, octets, picks[n : n + OCTET_LANES]) for n in starts),)


def _get(s: Selection, value: Value) -> Registers:
    if value.variable.length is None:
        return s.get(value.variable)
    (index,), length = value.operands, value.variable.length
    if index not in s.varying:
        return (s.read(x86.LOAD_OCTET, _row(s, value, index, spare=length)),)
    offsets = _offsets(s, index, length, spare=length)
    return (s.gather(x86.gather(4), s.pointer(s.array(value.variable)), offsets),)


def _set(s: Selection, value: Value) -> None:
    variable = value.variable
    if variable.length is not None:
        _set_element(s, value, variable.length)
        return
    new = s.shaped(value.operands[0], variable in s.varying)
    if value in s.flat.masked:
        masks = widened(s, s.mask()) if variable.type is F64 else [s.mask()]
        new = tuple(s.let(V_BLEND, *each) for each in zip(masks, s.get(variable), new, strict=True))
    s.set(variable, new, value in s.needed_stores)


def _set_element(s: Selection, value: Value, length: int) -> None:
    array = s.array(value.variable)
    if not value.operands:
        s.verbatim(x86.zero_fill(array, (length + 1) * s.row_size))
        return
    x, index = s.vector(value.operands[0]), value.operands[1]
    mask = s.mask() if value in s.flat.masked else s.splat(-1)
    if index in s.varying:
        form = x86.scatter(4, s.row(x), s.row(_offsets(s, index, length, spare=length + 1)))
        s.end_run()
        s.do(form, as_bits(s, mask), s.pointer(array))
    else:
        row = _row(s, value, index, spare=length + 1)
        s.do(x86.store_octet_at(), s.let(V_BLEND, mask, s.read(x86.LOAD_OCTET, row), x), row)


def _row(s: Selection, access: Value, index: Value, spare: int) -> Register:
    length = s.integer(access.variable.length or 0)
    fits = Comparison(Condition.BELOW, WORD, s.scalar(index), length)
    row = fits.choose(s, s.scalar(index), s.integer(spare), WORD)
    offset = s.let(x86.MULTIPLY[WORD], row, s.integer(s.row_size))
    return s.let(x86.SUM, s.pointer(s.array(access.variable)), offset)


def _offsets(s: Selection, index: Value, length: int, spare: int) -> Register:
    row = s.let(x86.V_MIN, s.vector(index), s.splat(length))
    row = s.let(V_BLEND, s.let(x86.V_EQUAL, row, s.splat(length)), row, s.splat(spare))
    start = s.let(x86.shift_by(x86.V_SHIFT_LEFT, s.row_size.bit_length() - 1), row)
    return s.let(x86.V_ADD, start, s.words(range(0, s.row_size, 4), varies=True))


SELECTORS: dict[Op, Callable[[Selection, Value], Registers | None]] = {
    Op.LANE: lambda s, _: (s.words(range(s.lanes), varies=True),),
    Op.LANE_COUNT: lambda s, _: (s.integer(s.lanes),),
    Op.ACTIVE: lambda s, _: s.get(s.flat.mask),
    Op.ANY: _any,
    Op.FIRST_LANE: _first_lane,
    Op.BALLOT: lambda s, value: (s.integer(0) if value.immediate else _ballot(s, value),),
    Op.REDUCE: _reduce,
    Op.READ_LANE: _read_lane,
    Op.SWIZZLE: _swizzle,
    Op.DECLARE: _set,
    Op.GET: _get,
    Op.SET: _set,
}
