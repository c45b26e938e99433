"""Finds the stores to variables that have to reach memory.

Selection remembers what each variable holds as far as the next label. So a store is needed only if
control can reach a label, after which the variable may be read, before it is set again.
"""

from collections import defaultdict

from hlsl.ir.flatten import Flat
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.ops import Op

_READS_MASK = {Op.ACTIVE, Op.ANY, Op.FIRST_LANE, Op.BALLOT, Op.REDUCE, Op.CALL}
_READS_MASK |= {Op.STORE, Op.STORE_ROW, Op.STORE_TILE, Op.STORE_QUADS}
_MATTERS = _READS_MASK | {Op.GET, Op.SET, Op.DECLARE, Op.LABEL, Op.JUMP, Op.BRANCH, Op.BARRIER}


def needed_stores(flat: Flat) -> tuple[set[Value], bool]:
    """Also whether that is so of the mask that the function starts with."""
    backwards = [value for value in reversed(flat.code) if value.op in _MATTERS]
    bits: dict[Variable, int] = defaultdict(lambda: 1 << len(bits))  # Sets of them are integers.
    mask, live_at = bits[flat.mask], defaultdict[int, int](int)
    while True:
        needed, before = set(), dict(live_at)
        live = in_memory = 0
        for value in backwards:
            op = value.op
            if op is Op.LABEL:
                in_memory = live_at[value.immediate] = live
            elif op is Op.BARRIER:
                in_memory = live
            elif op is Op.JUMP:
                in_memory = live = live_at[value.immediate]
            elif op is Op.BRANCH:
                live |= live_at[value.immediate]
                in_memory |= live_at[value.immediate]
            elif op is Op.GET:
                live |= bits[value.variable]
            elif op in _READS_MASK:
                live |= mask
            else:
                own = bits[value.variable]
                if in_memory & own:
                    needed.add(value)
                in_memory &= ~own
                live = live | own | mask if value in flat.masked else live & ~own
        if live_at == before:
            return needed, bool(in_memory & mask)
