"""The GLSL.std.450 instructions that need only values."""

from functools import partial

from msgspec.structs import replace

from hlsl.bytecode.spirv.expressions import helpers
from hlsl.bytecode.spirv.expressions.operation import Operation, Translator
from hlsl.bytecode.spirv.expressions.types import FLOAT, Numeric, expect, part_type
from hlsl.bytecode.spirv.expressions.values import (
    Value,
    binary,
    call,
    composite,
    converted,
    reinterpreted,
    unary,
)
from hlsl.bytecode.spirv.instructions.arithmetic import as_result, helped, intrinsic, operands_as
from hlsl.bytecode.spirv.instructions.composites import bitcast

_SAME_NAME = (
    "Round Trunc Floor Ceil Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Atan2 Pow Exp"
    " Log Exp2 Log2 Sqrt Determinant Step SmoothStep Length Distance Cross Normalize FaceForward"
    " Reflect"
)
_RENAMED = {
    "RoundEven": "round",
    "FAbs": "abs",
    "Fract": "frac",
    "InverseSqrt": "rsqrt",
    "FMix": "lerp",
    "Fma": "mad",
    **{prefix + name: name.lower() for prefix in "FN" for name in ("Min", "Max", "Clamp")},
}
_PACKINGS = {"4x8": (8, 4), "2x16": (16, 2)}


def _integer(name: str, kind: str, op: Operation) -> Value:
    values = operands_as(kind, op)
    return as_result(op, call(values[0].type, name, *values))


def _giving(type_kind: str, name: str, kind: str, op: Operation) -> Value:
    """An intrinsic whose result is a 32-bit integer, whatever it is given."""
    result = call(op.numeric.having(type_kind, 32), name, *operands_as(kind, op))
    return as_result(op, reinterpreted(result, "int"))


def _refract(op: Operation) -> Value:
    return call(op.type, "refract", op[0], op[1], converted(op[2], op.numeric.having(width=1)))


def _inverse(op: Operation) -> Value:
    """Halves are widened, since their cofactors overflow long before the result does."""
    matrix = op.numeric.having(bits=max(op.numeric.bits, 32))
    helpers.define_inverse(op.definitions, matrix)
    return as_result(op, call(matrix, "inverse", converted(op[0], matrix)))


def _scaled(op: Operation, x: Value, exponent: Value) -> Value:
    wide = converted(reinterpreted(exponent, "int"), x.numeric.having("int", 64))
    return op.helper(x.type, "times_power_of_two", x, wide)


def modf(op: Operation) -> tuple[Value, Value]:
    whole = call(op[0].type, "trunc", op[0])
    return binary(op[0], "-", whole), whole


def frexp(op: Operation) -> tuple[Value, Value]:
    exponent = op.helper(op[0].numeric.having("int", 32), "exponent_of", op[0])
    return _scaled(op, op[0], unary("-", exponent)), exponent


def _both(results: tuple[Value, Value], op: Operation) -> Value:
    second = converted(results[1], expect(part_type(op.type, 1), Numeric))
    return composite(op.type, [results[0], second])


def _scale(field: Numeric) -> Value:
    return Value(FLOAT, f"{(1 << field.bits - (field.kind == 'int')) - 1}.0")


def _pack(field: Numeric, op: Operation) -> Value:
    clamped = call(op[0].type, "clamp", op[0], "-1.0" if field.kind == "int" else "0.0", "1.0")
    rounded = call(op[0].type, "round", binary(clamped, "*", _scale(field)))
    return bitcast(op, converted(rounded, field), op.type)


def _unpack(field: Numeric, op: Operation) -> Value:
    fraction = binary(as_result(op, bitcast(op, op[0], field)), "/", _scale(field))
    return call(op.type, "max", fraction, "-1.0") if field.kind == "int" else fraction


def _as_in_glsl(name: str) -> str:
    return name[0].lower() + name[1:]


def _as_function(name: str, translate: Translator, op: Operation) -> Value:
    """For what would make a long line, which names its operand once for each lane."""
    parameter = Value(op[0].type, "value", is_cheap=True)
    result = translate(replace(op, lookup=lambda _: parameter))
    heading = f"{op.type} {name}({parameter.type} {parameter})"
    op.definitions.add(name, f"{heading}\n{{\n    return {result};\n}}")
    return call(op.type, name, op[0])


_HALVES = Numeric("float", 16, 2)
_PACKERS: dict[str, Translator] = {
    **{
        f"{verb}{norm}{shape}": partial(function, Numeric(kind, *sizes))
        for verb, function in (("Pack", _pack), ("Unpack", _unpack))
        for norm, kind in (("Snorm", "int"), ("Unorm", "uint"))
        for shape, sizes in _PACKINGS.items()
    },
    "PackHalf2x16": lambda op: bitcast(op, converted(op[0], _HALVES), op.type),
    "UnpackHalf2x16": lambda op: as_result(op, bitcast(op, op[0], _HALVES)),
}
NAMES = tuple(map(_as_in_glsl, _PACKERS))

TRANSLATORS: dict[str, Translator] = {
    **{name: partial(intrinsic, name.lower()) for name in _SAME_NAME.split()},
    **{name: partial(intrinsic, spelled) for name, spelled in _RENAMED.items()},
    **{
        prefix + name: partial(_integer, name.lower(), kind)
        for prefix, kind in (("S", "int"), ("U", "uint"))
        for name in ("Min", "Max", "Clamp")
    },
    "SAbs": partial(_integer, "abs", "int"),
    "FSign": partial(_giving, "int", "sign", "float"),
    "SSign": partial(_giving, "int", "sign", "int"),
    "FindILsb": partial(_giving, "uint", "firstbitlow", "uint"),
    "FindSMsb": partial(_giving, "uint", "firstbithigh", "int"),
    "FindUMsb": partial(_giving, "uint", "firstbithigh", "uint"),
    **{name: partial(helped, name.lower(), "float") for name in ("Asinh", "Acosh", "Atanh")},
    "Refract": _refract,
    "MatrixInverse": _inverse,
    "Ldexp": lambda op: _scaled(op, op[0], op[1]),
    "ModfStruct": lambda op: _both(modf(op), op),
    "FrexpStruct": lambda op: _both(frexp(op), op),
    **{name: partial(_as_function, _as_in_glsl(name), each) for name, each in _PACKERS.items()},
    "PackDouble2x32": lambda op: bitcast(op, op[0], op.type),
    "UnpackDouble2x32": lambda op: bitcast(op, op[0], op.type),
}
