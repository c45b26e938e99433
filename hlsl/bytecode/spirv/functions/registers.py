"""Finds the floats that Mesa keeps in variables of unsigned integers.

It gives every register that one type, and casts at each use. A debugger would show 1065353216
for 1.0. Casts keep every bit, so a wrong guess here only costs legibility.
"""

from collections import Counter
from collections.abc import Sequence

from hlsl.bytecode.spirv.module import Instruction, Module

# Each with the operands whose bits it passes on.
_MOVES = {
    "Bitcast": slice(2, 3),
    "Load": slice(2, 3),
    "CompositeExtract": slice(2, 3),
    "VectorShuffle": slice(2, 4),
    "CompositeConstruct": slice(2, None),
    "Select": slice(3, 5),
}


def float_variables(module: Module, code: Sequence[Instruction]) -> set[int]:
    """Those without a name that are given a float's bits, and only ever loaded and stored whole."""
    declared = (item.operands[1] for item in code if item.op == "Variable")
    if not (variables := [number for number in declared if not module.name(number)]):
        return set()
    float_types = {item.operands[0] for item in module.all("TypeFloat")}
    float_types |= {i.operands[0] for i in module.all("TypeVector") if i.operands[1] in float_types}
    floats: set[int] = set()
    other_uses: list[int] = []
    for item in code:
        words = item.operands
        if item.op == "Store":
            floats.update(words[:1] if words[1] in floats else ())
        elif len(words) > 1:
            moved = words[_MOVES[item.op]] if item.op in _MOVES else ()
            floats.update(words[1:2] if words[0] in float_types or floats & {*moved} else ())
        if item.op != "Store" and item.op not in _MOVES:
            other_uses += words
    counts = Counter(other_uses)
    return {number for number in variables if number in floats and counts[number] == 1}
