"""A module's types and constants. Each is translated when it is first asked for."""

from msgspec.structs import replace

from hlsl.bytecode.spirv.expressions.definitions import Definitions, Names
from hlsl.bytecode.spirv.expressions.operation import Operation
from hlsl.bytecode.spirv.expressions.types import (
    ACCELERATION_STRUCTURE,
    BOOL,
    RAY_QUERY,
    SAMPLER,
    VOID,
    Array,
    Image,
    Member,
    Numeric,
    Pointer,
    Struct,
    Type,
    declarator,
    dimensions,
    expect,
    member_declaration,
    struct_definition,
)
from hlsl.bytecode.spirv.expressions.values import Value, composite, literal, zero
from hlsl.bytecode.spirv.grammar import OPCODES, STORAGE_CLASSES
from hlsl.bytecode.spirv.instructions import arithmetic, composites
from hlsl.bytecode.spirv.module import (
    MAX_DEPTH,
    Decorations,
    Instruction,
    Module,
    damaged,
)
from hlsl.reflection import Shape

PURE = arithmetic.TRANSLATORS | composites.TRANSLATORS

_CUBE, _SUBPASS = 3, 6
_SHAPES = {  # By dimension, and whether it is arrayed and multisampled.
    (0, 0, 0): Shape.TEXTURE_1D,
    (0, 1, 0): Shape.TEXTURE_1D_ARRAY,
    (1, 0, 0): Shape.TEXTURE_2D,
    (1, 1, 0): Shape.TEXTURE_2D_ARRAY,
    (1, 0, 1): Shape.TEXTURE_2D_MS,
    (1, 1, 1): Shape.TEXTURE_2D_MS_ARRAY,
    (2, 0, 0): Shape.TEXTURE_3D,
    (_CUBE, 0, 0): Shape.TEXTURE_CUBE,
    (_CUBE, 1, 0): Shape.TEXTURE_CUBE_ARRAY,
    (5, 0, 0): Shape.BUFFER,
    (_SUBPASS, 0, 0): Shape.TEXTURE_2D,
    (_SUBPASS, 0, 1): Shape.TEXTURE_2D_MS,
}
_ATOMIC_FORMATS = (3, 24, 33, 40, 41)  # R32f, R32i, R32ui, R64ui and R64i.


class Declarations:
    def __init__(self, module: Module, definitions: Definitions) -> None:
        self.module = module
        self.definitions = definitions
        self._instructions: dict[int, Instruction] = {}
        self._types: dict[int, Type] = {}
        self._constants: dict[int, Value] = {}
        self._unfinished: set[Struct] = set()
        self._depth = 0
        for item in module.instructions:
            if item.op.startswith("Type") and item.op != "TypeForwardPointer":
                self._instructions[item.operands[0]] = item
            elif item.op.startswith(("Constant", "SpecConstant", "Undef")):
                self._instructions[item.operands[1]] = item

    def type(self, number: int) -> Type:
        if number not in self._types:
            self._types[number] = self._type(number, self._enter(number))
            self._depth -= 1
        return self._types[number]

    def constant(self, number: int) -> Value:
        if number not in self._constants:
            self._constants[number] = self._constant(number, self._enter(number))
            self._depth -= 1
        return self._constants[number]

    def _enter(self, number: int) -> Instruction:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise damaged("its types or constants are nested too deeply")
        if number not in self._instructions:
            raise damaged(f"%{number} is used where it is not defined")
        return self._instructions[number]

    def _type(self, number: int, item: Instruction) -> Type:
        stride = self.module.decorations(number).get("ArrayStride", 0)
        match item.op, item.operands[1:]:
            case "TypeVoid", _:
                return VOID
            case "TypeBool", _:
                return BOOL
            case "TypeInt", (8 | 16 | 32 | 64 as bits, signed):
                return Numeric("int" if signed else "uint", bits)
            case "TypeFloat", (16 | 32 | 64 as bits,):
                return Numeric("float", bits)
            case "TypeVector", (scalar, 2 | 3 | 4 as width):
                return expect(self.type(scalar), Numeric).having(width=width)
            case "TypeMatrix", (column, 2 | 3 | 4 as columns):
                return replace(expect(self.type(column), Numeric), columns=columns)
            case "TypeArray", (element, length):
                return Array(self._complete(element), self.length(length), stride)
            case "TypeRuntimeArray", (element,):
                return Array(self._complete(element), "", stride)
            case "TypeStruct", members:
                return self._struct(number, members)
            case "TypePointer", (storage, pointee):
                return self._pointer(STORAGE_CLASSES.get(storage, str(storage)), pointee, stride)
            case "TypeSampler", _:
                return SAMPLER
            case "TypeAccelerationStructureKHR", _:
                return ACCELERATION_STRUCTURE
            case "TypeRayQueryKHR", _:
                return RAY_QUERY
            case "TypeImage", (scalar, dimension, _, arrayed, multisampled, sampled, format_, *_):
                shape = _SHAPES[dimension, arrayed, multisampled]
                is_storage = sampled == 2 and dimension != _SUBPASS
                channels = 1 if is_storage and format_ in _ATOMIC_FORMATS else 4
                return Image(
                    expect(self.type(scalar), Numeric).having(width=channels),
                    Shape.TEXTURE_2D_ARRAY if is_storage and dimension == _CUBE else shape,
                    is_storage,
                    is_subpass=dimension == _SUBPASS,
                    is_cube=dimension == _CUBE,
                    is_array=bool(arrayed),
                )
            case "TypeSampledImage", (image,):
                return replace(expect(self.type(image), Image), with_sampler=True)
        raise damaged(f"%{number} is not a type that Vulkan has")

    def length(self, number: int) -> str:
        value = self.constant(number)
        return value.text if value.bits is None else str(value.bits)

    def _complete(self, number: int) -> Type:
        type_ = self.type(number)
        if isinstance(type_, Struct) and type_ in self._unfinished:
            raise damaged(f"the structure {type_} holds itself")
        return type_

    def _struct(self, number: int, member_types: tuple[int, ...]) -> Struct:
        module, names = self.module, Names()
        name = self.definitions.names.claim(module.name(number), f"Struct{number}")
        struct = self._types[number] = Struct(name, module.decorations(number))
        self._unfinished.add(struct)
        for index, member in enumerate(member_types):
            member_name = names.claim(module.name(number, index), f"m{index}")
            marks = module.decorations(number, index)
            struct.members.append(Member(member_name, self._complete(member), marks))
        self._unfinished.remove(struct)
        self._define(struct)
        return struct

    def _define(self, struct: Struct) -> None:
        members = map(member_declaration, struct.members)
        self.definitions.add(struct.name, struct_definition(struct.name, members))

    def _pointer(self, storage: str, pointee: int, stride: int) -> Pointer:
        pointer = Pointer(storage, self.type(pointee), stride)
        target = pointer.pointee
        if isinstance(target, Struct) and target in self._unfinished:
            self.definitions.add(target.name, f"struct {target};")
        elif pointer.is_address and (marks := _own_layout(target)):
            name = self.definitions.names.claim("", f"Pointee{pointee}")
            holder = Struct(name, {}, [Member("value", target, marks)])
            self._define(holder)
            return replace(pointer, holder=holder)
        return pointer

    def _constant(self, number: int, item: Instruction) -> Value:
        if item.op.startswith("Type"):
            raise damaged(f"the type %{number} is used as a value")
        type_, words = self.type(item.operands[0]), item.operands[2:]
        operation = Operation(type_, words, {}, self.definitions, self.constant)
        match item.op.removeprefix("Spec"):
            case "ConstantTrue" | "ConstantFalse":
                value = literal(BOOL, item.op.endswith("True"))
            case "Constant":
                bits = sum(word << 32 * index for index, word in enumerate(words))
                value = literal(expect(type_, Numeric), bits)
            case "ConstantComposite":
                value = composite(type_, operation.values)
            case "ConstantCompositeReplicateEXT":
                value = PURE["CompositeConstructReplicateEXT"](operation)
            case "ConstantOp":
                value = PURE[OPCODES[words[0]]](replace(operation, words=words[1:]))
            case _:
                value = zero(type_)
        identifier = self.module.decorations(number).get("SpecId")
        if identifier is not None:
            return self._named(number, value, f"[[vk::constant_id({identifier})]] const")
        return value if value.is_cheap else self._named(number, value, "static const")

    def _named(self, number: int, value: Value, modifiers: str) -> Value:
        name = self.definitions.names.claim(self.module.name(number), f"constant{number}")
        self.definitions.add(name, f"{modifiers} {declarator(value.type, name)} = {value};")
        return Value(value.type, name, is_cheap=True, parts=value.parts)


def _own_layout(pointee: Type) -> Decorations:
    """Of an array or a matrix, which HLSL can lay out only as a member. Columns lie end to end."""
    arrays, inner = dimensions(pointee)
    if isinstance(inner, Numeric) and inner.columns:
        return {"Offset": 0, "MatrixStride": inner.width * inner.bits // 8}
    return {"Offset": 0} if arrays else {}
