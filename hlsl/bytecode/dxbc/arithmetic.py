"""Instructions that compute from registers alone."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hlsl.bytecode.dxbc.opcodes import File
from hlsl.bytecode.dxbc.registers import Registers
from hlsl.bytecode.dxbc.tokens import Instruction
from hlsl.bytecode.writer.expressions import BITS, type_name

Lifter = Callable[[Registers, Instruction], str]

_SCALARS = {"f": "float", "i": "int", "u": "uint", "b": BITS, "d": "double"}


class _Rule(NamedTuple):
    """`types` is a letter for each source, then `>` and one for the result. In each form, {n} is
    the number of lanes, or nothing if that is one. There is a form for each destination."""

    types: str
    forms: tuple[str, ...]


def _rules(types: str, **forms: str | tuple[str, str]) -> dict[str, _Rule]:
    return {
        name.rstrip("_"): _Rule(types, (form,) if isinstance(form, str) else form)
        for name, form in forms.items()
    }


def _comparisons(types: str, **operators: str) -> dict[str, _Rule]:
    """True is all ones."""
    return _rules(types, **{name: f"-int{{n}}({{0}} {op} {{1}})" for name, op in operators.items()})


def _calls(types: str, **functions: str) -> dict[str, _Rule]:
    arguments = ", ".join(f"{{{position}}}" for position in range(types.index(">")))
    return _rules(types, **{name: f"{call}({arguments})" for name, call in functions.items()})


_RULES = {
    **_rules("ff>f", add="{0} + {1}", mul="{0} * {1}", div="{0} / {1}"),
    **_rules("fff>f", mad="{0} * {1} + {2}"),
    **_calls("ff>f", min="min", max="max"),
    **_calls("f>f", exp="exp2", log="log2", frc="frac", rcp="rcp", rsq="rsqrt", sqrt="sqrt"),
    **_calls("f>f", round_ne="round", round_ni="floor", round_pi="ceil", round_z="trunc"),
    **_calls("f>f", deriv_rtx="ddx", deriv_rtx_coarse="ddx_coarse", deriv_rtx_fine="ddx_fine"),
    **_calls("f>f", deriv_rty="ddy", deriv_rty_coarse="ddy_coarse", deriv_rty_fine="ddy_fine"),
    **_rules("f>f", sincos=("sin({0})", "cos({0})")),
    **_comparisons("ff>i", eq="==", ne="!=", lt="<", ge=">="),
    **_comparisons("ii>i", ieq="==", ine="!=", ilt="<", ige=">="),
    **_comparisons("uu>i", ult="<", uge=">="),
    **_comparisons("dd>i", deq="==", dne="!=", dlt="<", dge=">="),
    **_rules("ii>i", iadd="{0} + {1}", ishl="{0} << {1}", ishr="{0} >> {1}"),
    **_rules("ii>i", imul=("int{n}(int64_t{n}({0}) * {1} >> 32)", "{0} * {1}")),
    **_rules("iii>i", imad="{0} * {1} + {2}"),
    **_rules("i>i", ineg="0 - {0}"),
    **_calls("ii>i", imin="min", imax="max"),
    **_calls("uu>u", umin="min", umax="max"),
    **_rules("uu>u", ushr="{0} >> {1}", udiv=("{0} / {1}", "{0} % {1}")),
    **_rules("uu>u", umul=("uint{n}(uint64_t{n}({0}) * {1} >> 32)", "{0} * {1}")),
    **_rules("uu>u", uaddc=("{0} + {1}", "uint{n}({0} + {1} < {0})")),
    **_rules("uu>u", usubb=("{0} - {1}", "uint{n}({0} < {1})")),
    **_rules("uuu>u", umad="{0} * {1} + {2}"),
    **_rules("bb>u", and_="{0} & {1}", or_="{0} | {1}", xor="{0} ^ {1}"),
    **_rules("b>u", not_="~{0}", check_access_fully_mapped="0xffffffffu"),
    **_calls("u>u", countbits="countbits", bfrev="reversebits", firstbit_lo="firstbitlow"),
    **_rules("u>u", firstbit_hi="count_from_top(firstbithigh({0}))"),
    **_rules("i>u", firstbit_shi="count_from_top(uint{n}(firstbithigh({0})))"),
    **_calls("uuu>u", ubfe="extract_bits", msad="masked_differences"),
    **_calls("uui>i", ibfe="extract_signed_bits"),
    **_calls("uuuu>u", bfi="insert_bits"),
    **_rules("bff>f", swapc=("select({0} != 0, {2}, {1})", "select({0} != 0, {1}, {2})")),
    **_calls("f>u", f32tof16="f32tof16", ftou="uint{n}"),
    **_calls("u>f", f16tof32="f16tof32", utof="float{n}"),
    **_calls("f>i", ftoi="int{n}"),
    **_calls("i>f", itof="float{n}"),
    **_rules("dd>d", dadd="{0} + {1}", dmul="{0} * {1}", ddiv="{0} / {1}"),
    **_calls("dd>d", dmin="min", dmax="max"),
    **_calls("ddd>d", dfma="fma"),
    **_rules("d>d", dmov="{0}", drcp="1.0L / {0}"),
    **_rules("bdd>d", dmovc="select({0} != 0, {1}, {2})"),
    **_calls("d>f", dtof="float{n}"),
    **_calls("d>i", dtoi="int{n}"),
    **_calls("d>u", dtou="uint{n}"),
    **_calls("f>d", ftod="double{n}"),
    **_calls("i>d", itod="double{n}"),
    **_calls("u>d", utod="double{n}"),
}
_EVALUATIONS = {  # With the lanes of the operand that says where.
    "eval_centroid": ("EvaluateAttributeCentroid", ()),
    "eval_sample_index": ("EvaluateAttributeAtSample", (0,)),
    "eval_snapped": ("EvaluateAttributeSnapped", (0, 1)),
}


def saturated(text: str, instruction: Instruction) -> str:
    return f"saturate({text})" if instruction.saturates else text


def typed(operand: str, scalar: str) -> str:
    """HLSL computes with 64 bits where a bare number meets no other type, as under FXC's /Od."""
    is_bare = scalar in ("int", "float") and not operand[0].isalpha()
    return f"{scalar}({operand})" if is_bare else operand


def _by_rule(registers: Registers, instruction: Instruction) -> str:
    rule = _RULES[instruction.name]
    results = [
        (destination, *_result(registers, instruction, rule, position))
        for position, destination in enumerate(instruction.operands[: len(rule.forms)])
        if destination.file != File.NULL
    ]
    if len(results) < 2:
        return "".join(registers.write(*result) for result in results)
    (first, text, scalar), second = results  # The first destination may be a source of the second.
    held = f"{type_name(scalar, len(first.mask))} _0 = {text};"
    return f"{{ {held} {registers.write(*second)} {registers.write(first, '_0', scalar)} }}"


def _result(
    registers: Registers, instruction: Instruction, rule: _Rule, position: int
) -> tuple[str, str]:
    mask = instruction.operands[position].mask
    source_types, _, result_type = rule.types.partition(">")
    width = len(mask) // 2 if result_type == "d" else len(mask)
    # Beside doubles, other values are packed from the first lane.
    lanes: Sequence[int] = range(width) if "d" in rule.types else mask
    if instruction.name == "dmovc":  # But each double has a condition of its own, in x or y.
        lanes = [lane // 2 for lane in mask[::2]]
    pairs = mask if result_type == "d" else range(2 * width)
    sources = [
        registers.read_doubles(instruction.operands[number], pairs)
        if letter == "d"
        else registers.read(instruction.operands[number], _SCALARS[letter], lanes)
        for number, letter in enumerate(source_types, len(rule.forms))
    ]
    if all(operand.words for operand in instruction.operands[len(rule.forms) :][:2]):
        sources[0] = typed(sources[0], _SCALARS[source_types[0]])
    text = rule.forms[position].format(*sources, n=width if width > 1 else "")
    text = saturated(text.replace("+ -", "- "), instruction)
    if result_type == "d":
        return registers.shader.define_helpers(f"{type_name('double', width)}_bits({text})"), "uint"
    return registers.shader.define_helpers(text, width), _SCALARS[result_type]


def _move(registers: Registers, instruction: Instruction) -> str:
    """Moves have no type, unless a modifier makes them float."""
    destination, *values = instruction.operands
    condition = values.pop(0) if instruction.name == "movc" else None
    modified = instruction.saturates or any(value.negate or value.absolute for value in values)
    scalar = "float" if modified else registers.natural_type(destination)
    lanes = destination.mask
    text = ", ".join(registers.read(value, scalar, lanes) for value in values)
    if condition:
        text = f"select({registers.read(condition, BITS, lanes)} != 0, {text})"
    return registers.write(destination, saturated(text, instruction), scalar)


def _dot(registers: Registers, instruction: Instruction) -> str:
    destination, *sources = instruction.operands
    left, right = (
        registers.read(item, "float", range(int(instruction.name[2]))) for item in sources
    )
    return registers.write(destination, saturated(f"dot({left}, {right})", instruction), "float")


def _evaluate(registers: Registers, instruction: Instruction) -> str:
    destination, source, *where = instruction.operands
    function, lanes = _EVALUATIONS[instruction.name]
    place = "".join(f", {registers.read(operand, 'int', lanes)}" for operand in where)
    text = registers.read(source, "float", destination.mask, f"{function}({{}}{place})")
    return registers.write(destination, saturated(text, instruction), "float")


LIFTERS: dict[str, Lifter] = {
    **dict.fromkeys(_RULES, _by_rule),
    **dict.fromkeys(("mov", "movc"), _move),
    **dict.fromkeys(("dp2", "dp3", "dp4"), _dot),
    **dict.fromkeys(_EVALUATIONS, _evaluate),
}
