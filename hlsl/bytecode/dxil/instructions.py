"""LLVM's own instructions: arithmetic, casts, and memory in arrays."""

from hlsl.bytecode.dxil import expressions as e
from hlsl.bytecode.dxil.context import Context, Lifter, Pointer
from hlsl.bytecode.dxil.expressions import FLOATS, SIZES, Binding, Expression
from hlsl.bytecode.dxil.module import Value
from hlsl.bytecode.dxil.types import MAX_DEPTH, MAX_ELEMENTS, Kind, Type
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer import memory
from hlsl.bytecode.writer.resources import Resource
from hlsl.reflection import RegisterClass, Shape

# With the sign that integer operands must have, where it matters.
_OPERATORS = (
    *(("+", ""), ("-", ""), ("*", ""), ("/", "u"), ("/", "s"), ("%", "u"), ("%", "s")),
    *(("<<", ""), (">>", "u"), (">>", "s"), ("&", ""), ("|", ""), ("^", "")),
)
_ORDERS = (">", ">=", "<", "<=")
_COMPARISONS = {
    1: ("==", ""),
    14: ("!=", ""),
    32: ("==", ""),
    33: ("!=", ""),
    **{2 + n: (operator, "") for n, operator in enumerate(_ORDERS)},
    **{34 + n: (operator, "u") for n, operator in enumerate(_ORDERS)},
    **{38 + n: (operator, "s") for n, operator in enumerate(_ORDERS)},
}
_NEVER, _ORDERED_UNEQUAL, _UNORDERED, _ALWAYS = 0, 6, 8, 15
_TRUNCATE, _ZERO_EXTEND, _SIGN_EXTEND, _TO_UNSIGNED, _TO_SIGNED, _FROM_UNSIGNED, _FROM_SIGNED = (
    range(7)
)
_BIT_CAST = 11
_ATOMICS = {0: "Exchange", 1: "Add", 2: "Add", 3: "And", 5: "Or", 6: "Xor"}
_ATOMICS |= {7: "Max", 8: "Min", 9: "Max", 10: "Min"}
_SUBTRACT, _FIRST_SIGNED_ORDER, _FIRST_UNSIGNED_ORDER = 2, 7, 9


def _pair(context: Context, numbers: list[int], sign: str = "") -> tuple[Expression, Expression]:
    """With no sign asked for, a constant takes the type of the other operand."""
    left, right = map(context.get, numbers)
    scalar = (left if left.bits is None else right).with_sign(sign).scalar
    return left.to(scalar), right.to(scalar)


def _binary(context: Context, instruction: Value) -> Expression:
    operator, sign = _OPERATORS[instruction.literals[0]]
    left, right = _pair(context, list(instruction.operands), sign)
    if left.scalar == "bool":
        result = _logical(left, operator, right)
    elif left.scalar not in FLOATS and (operator, right.bits) == ("+", 0):
        result = left
    elif left.scalar in FLOATS and operator == "%":
        result = e.call("fmod", left.scalar, left, right)
    elif left.scalar in FLOATS and operator == "-" and left.bits == 1 << 8 * SIZES[left.scalar] - 1:
        result = Expression(f"-{right.within(Binding.PRIMARY)}", left.scalar, Binding.PRODUCT)
    else:
        result = e.binary(left, operator, right)
    return context.pure(instruction, result)


def _logical(left: Expression, operator: str, right: Expression) -> Expression:
    if operator in ("&", "*", "|"):
        return e.call("or" if operator == "|" else "and", "bool", left, right)
    return e.negation(left) if right.bits else e.binary(left, "!=", right, "bool")


def _compare(context: Context, instruction: Value) -> Expression:
    return context.pure(instruction, _comparison(context, instruction, instruction.literals[0]))


def _comparison(context: Context, instruction: Value, predicate: int) -> Expression:
    operator, sign = _COMPARISONS.get(predicate, ("", ""))
    left, right = _pair(context, list(instruction.operands), sign)
    if (left.scalar, operator, right.bits) == ("bool", "!=", 0):
        return left
    if operator:
        return e.binary(left, operator, right, "bool")
    if predicate == _NEVER:
        return Expression.constant(0, "bool")
    if predicate == _ORDERED_UNEQUAL:
        return e.call("or", "bool", *(e.binary(left, order, right, "bool") for order in "<>"))
    if predicate == _UNORDERED:
        return e.call("or", "bool", *(e.binary(side, "!=", side, "bool") for side in (left, right)))
    if not 0 <= predicate <= _ALWAYS:
        raise BytecodeError("a comparison in the DXIL is damaged")
    return e.negation(_comparison(context, instruction, _ALWAYS - predicate))


def _select(context: Context, instruction: Value) -> Expression:
    condition, *choices = instruction.operands
    if_true, if_false = _pair(context, choices)
    result = e.call("select", if_true.scalar, context.get(condition), if_true, if_false)
    if None not in (if_true.bits, if_false.bits):  # Literals alone would not fix its type.
        result = e.call(result.scalar, result.scalar, result)
    return context.pure(instruction, result)


def _cast(context: Context, instruction: Value) -> Expression | Pointer:
    (source,), (kind,) = instruction.operands, instruction.literals
    if instruction.type.kind == Kind.POINTER:
        return pointer(context, source)
    value, scalar = context.get(source), instruction.type.scalar
    if kind == _BIT_CAST:
        result = value.cast_bits(e.unsigned(scalar))
    elif kind == _TRUNCATE and scalar == "bool":
        one, zero = (Expression.constant(bits, value.scalar) for bits in (1, 0))
        result = e.binary(e.binary(value, "&", one), "!=", zero, "bool")
    elif kind in (_SIGN_EXTEND, _FROM_SIGNED) and value.scalar == "bool":
        result = Expression(f"-int({value.text})", "int", Binding.PRODUCT).to(scalar)
    elif kind in (_SIGN_EXTEND, _FROM_SIGNED):
        result = value.with_sign("s").to(scalar)
    elif kind in (_ZERO_EXTEND, _FROM_UNSIGNED, _TO_UNSIGNED):
        result = value.with_sign("u").to(e.unsigned(scalar))
    else:
        result = value.to(scalar)
    return context.pure(instruction, result)


def _extract(context: Context, instruction: Value) -> Expression:
    fields: list[Expression] = context.result(instruction.operands[0], list)
    return fields[instruction.literals[0]]


def _storage_type(kind: Type) -> str:
    if len({SIZES[leaf.scalar] for leaf in kind.leaves}) > 1:
        raise BytecodeError("an array of structures with members of several sizes is not supported")
    return e.unsigned(kind.leaves[0].scalar)


def _array(context: Context, value: Value) -> Pointer:
    if value.number not in context.memories:
        kind = value.type.element
        if not 0 < kind.scalars <= MAX_ELEMENTS:
            raise BytecodeError(f"the shader has an array of more than {MAX_ELEMENTS:,} numbers")
        name = f"{'g' if value.op == 'global' else 'x'}{len(context.memories)}"
        array = Resource(name, RegisterClass.UAV, Shape.BUFFER, scalar=_storage_type(kind))
        array.size = kind.scalars
        context.memories[value.number] = array
    return Pointer(context.memories[value.number], Expression.constant(0, "int"))


def pointer(context: Context, number: int) -> Pointer:
    """Globals, and constant expressions over them, are worked out where they are first used."""
    chain, value = [], context.module.values[number]
    while value.number not in context.results and value.op in _POINTERS:
        chain.append(value)
        if value.op == "global":
            break
        if len(chain) > MAX_DEPTH:
            raise BytecodeError("the DXIL's constants are nested too deeply")
        value = context.module.values[value.operands[0]]
    for value in reversed(chain):
        context.results[value.number] = _POINTERS[value.op](context, value)
    return context.result(number, Pointer)


def _element(context: Context, instruction: Value) -> Pointer:
    base, *indices = instruction.operands
    array, index = pointer(context, base)
    kind = context.module.values[base].type
    for number in indices:
        step = context.get(number, "int" if context.get(number).bits is None else "")
        if kind.kind == Kind.STRUCT:
            field = context.module.bits(number)
            index = e.offset(index, sum(earlier.scalars for earlier in kind.elements[:field]))
            kind = kind.elements[field]
        else:
            kind = kind.element
            index = _advanced(index, step, kind.scalars)
    return Pointer(array, index)


def _advanced(index: Expression, steps: Expression, stride: int) -> Expression:
    if steps.bits is not None:
        return e.offset(index, steps.bits * stride)
    scaled = e.binary(steps, "*", Expression.constant(stride, "int")) if stride > 1 else steps
    return e.binary(scaled, "+", index) if index.bits is None else e.offset(scaled, index.bits)


def _place(context: Context, number: int) -> Expression:
    array, index = pointer(context, number)
    if index.bits is not None and not 0 <= index.bits < array.size:  # HLSL would reject this.
        index = context.keep(index)
    return Expression(f"{array.name}[{index.text}]", array.scalar)


def _load(context: Context, instruction: Value) -> Expression:
    place = _place(context, instruction.operands[0])
    return context.keep(place.cast_bits(e.unsigned(instruction.type.scalar)))


def _store(context: Context, instruction: Value) -> None:
    place = _place(context, instruction.operands[0])
    value = context.get(instruction.operands[1]).cast_bits(place.scalar)
    context.lines.append(context.shader.define_helpers(f"{place.text} = {value.text};"))


def _prepared(context: Context, number: int, scalar: str, ordering: str = "") -> Expression:
    """Memory that has atomic operations must be declared as integers."""
    array = pointer(context, number).memory
    if array.scalar in FLOATS:
        array.scalar = e.unsigned(scalar)
    if ordering:
        array.order_as(ordering)
    return _place(context, number)


def interlocked(
    context: Context, operation: str, place: str | tuple[memory.Handle, str], *values: Expression
) -> Expression:
    """The value that was there before."""
    scalar = values[0].scalar
    original = context.declare(scalar, "0")
    arguments = [
        value.text if value.bits is None else f"{scalar}({value.text})" for value in values
    ]
    context.lines.append(memory.atomic(operation, place, [*arguments, original]))
    return Expression(original, scalar)


def _atomic(context: Context, instruction: Value) -> Expression:
    (target, operand), (code,) = instruction.operands, instruction.literals
    scalar = instruction.type.scalar
    ordering = e.unsigned(scalar) if code >= _FIRST_UNSIGNED_ORDER else scalar
    place = _prepared(context, target, scalar, ordering if code >= _FIRST_SIGNED_ORDER else "")
    value = context.get(operand, place.scalar)
    if code == _SUBTRACT:
        value = e.binary(Expression.constant(0, place.scalar), "-", value)
    return interlocked(context, _ATOMICS[code], place.text, value)


def _compare_exchange(context: Context, instruction: Value) -> list[Expression]:
    target, *operands = instruction.operands
    place = _prepared(context, target, instruction.type.element.scalar)
    expected, new = (context.get(number, place.scalar) for number in operands)
    original = interlocked(context, "CompareExchange", place.text, expected, new)
    return [original, e.binary(original, "==", expected, "bool")]


_POINTERS = {"global": _array, "element": _element, "cast": _cast}
LIFTERS: dict[str, Lifter] = {
    "binary": _binary,
    "compare": _compare,
    "select": _select,
    "cast": _cast,
    "extract": _extract,
    "allocate": _array,
    "element": _element,
    "load": _load,
    "store": _store,
    "atomic": _atomic,
    "compare exchange": _compare_exchange,
}
