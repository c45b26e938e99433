"""Types as debuggers see them: layouts whose sizes and offsets count leaves."""

from hlsl.check import types
from hlsl.reflection import ArrayLayout, Field, Layout, NumericLayout, Scalar, StructLayout


def leaf_layout(type_: types.Type) -> Layout:
    name = str(type_)
    match type_:
        case types.Numeric(scalar=scalar, rows=rows, columns=columns):
            return NumericLayout(name, type_.size, scalar, rows, columns, columns, 1)
        case types.Enumeration():
            return NumericLayout(name, 1, type_.underlying.scalar, 1, 1, 1, 1)
        case types.Resource():
            return NumericLayout(name, 1, Scalar.UINT, 1, 1, 1, 1)
        case types.Array(element=element):
            count = type_.count or 0
            return ArrayLayout(name, type_.size, leaf_layout(element), count, element.size)
        case types.Struct():
            fields = (Field(m.name, m.slot, leaf_layout(m.type), m.bits) for m in type_.members)
            return StructLayout(name, type_.size, tuple(fields))
    return StructLayout(name, 0, ())
