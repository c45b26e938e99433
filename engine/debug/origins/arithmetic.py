"""How much each operand of a pure operation counts."""

from functools import partial

from engine.debug.origins import shares
from engine.debug.origins.edges import Edges, Use, evenly
from engine.debug.origins.tape import Tape
from hlsl.ir.nodes import Value
from hlsl.ir.ops import Op


def of_arithmetic(tape: Tape, value: Value, time: int, lane: int) -> Edges:
    op, use = value.op, partial(Use, time=time, lane=lane)

    def numbers(*values: Value) -> list[float]:
        return [float(tape.number(each, time, lane).item()) for each in values]

    if op is Op.SELECT:
        condition, if_true, if_false = value.operands
        return evenly([use(if_true if numbers(condition)[0] else if_false)], [use(condition)])
    if mixed := _as_lerp(value):
        x, y, t = numbers(*mixed)
        (of_x, against), (of_y, towards) = shares.among_products([(x, 1 - t), (y, t)])
        return Edges(list(zip(map(use, mixed), (of_x, of_y, against + towards), strict=True)))
    if op is Op.ADD or op is Op.SUB:
        parts = shares.among_terms(numbers(*value.operands))
    elif op is Op.MUL or op is Op.DIV:
        parts = shares.among_factors(numbers(*value.operands))
    elif op is Op.MIN or op is Op.MAX or op is Op.AND or op is Op.OR:
        result, *operands = numbers(value, *value.operands)
        parts = [float(each == result) for each in operands]
    else:
        parts = [1.0] * len(value.operands)
    return Edges(list(zip(map(use, value.operands), parts, strict=True)))


def _as_lerp(value: Value) -> tuple[Value, Value, Value] | None:
    """The x, y and t of x + t·(y - x), whose terms say nothing of how much x and y count."""
    if value.op is not Op.ADD:
        return None
    for x, product in (value.operands, value.operands[::-1]):
        if product.op is Op.MUL:
            for t, difference in (product.operands, product.operands[::-1]):
                if difference.op is Op.SUB and difference.operands[1] is x:
                    return x, difference.operands[0], t
    return None
