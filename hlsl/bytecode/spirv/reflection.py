"""Where a SPIR-V compiler put each resource, and each member of a buffer, under its HLSL name."""

from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.bytecode.spirv.grammar import CAPABILITIES, EXECUTION_MODES
from hlsl.bytecode.spirv.module import MAX_DEPTH, Instruction, Module
from hlsl.classes import dataclass
from hlsl.options import RecordedLayout, RecordedMember

MAX_MEMBERS = 100_000  # In all of a module's buffers, with nested structures spelled out.

_TOO_DEEP = "the shader's types are nested too deeply"
_PUSH_CONSTANT, _SHADER_RECORD = 9, 5343
_ARRAYS = ("TypeArray", "TypeRuntimeArray")
_TYPES = (*_ARRAYS, "TypeStruct", "TypePointer", "TypeSampler")


@dataclass(frozen=True)
class Placed:
    name: str
    set: int
    binding: int
    is_sampler: bool

    @property
    def counts_for(self) -> str | None:
        """The structured buffer whose hidden counter this is, in glslang's or DXC's spelling."""
        owner = self.name.removesuffix("@count").removeprefix("counter.var.")
        return owner if owner != self.name else None


@dataclass(frozen=True)
class Resources:
    placed: tuple[Placed, ...]
    push_constants: str  # The name of their buffer, if there is one.
    layouts: tuple[RecordedLayout, ...]


def spirv_resources(module: Module) -> Resources:
    with reading("the SPIR-V module"):
        return _Reader(module).read()


class _Reader:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._types = {item.operands[0]: item for item in module.all(*_TYPES)}
        self._members_left = MAX_MEMBERS

    def read(self) -> Resources:
        placed, layouts, push_constants = [], [], ""
        for variable in self._module.all("Variable"):
            pointer, result, storage = variable.operands[:3]
            binding = self._module.decorations(result).get("Binding")
            if binding is None and storage not in (_PUSH_CONSTANT, _SHADER_RECORD):
                continue
            type_id, _ = self._element(self._types[pointer].operands[2])
            if not (name := self._name(result, type_id)):
                continue
            if storage == _PUSH_CONSTANT:
                push_constants = name
            elif binding is not None:
                number = self._module.decorations(result).get("DescriptorSet", 0)
                placed.append(Placed(name, number, binding, self._is(type_id, "TypeSampler")))
            if self._is(type_id, "TypeStruct"):
                layouts.append(self._layout(name, self._types[type_id]))
        return Resources(tuple(placed), push_constants, tuple(layouts))

    def _is(self, type_id: int, *ops: str) -> bool:
        return type_id in self._types and self._types[type_id].op in ops

    def _name(self, variable: int, type_id: int) -> str:
        """glslang names a cbuffer's type and not its variable, and has its own name for globals."""
        name = self._module.name(variable) or self._module.name(type_id)
        return "$Globals" if name == "$Global" else name

    def _element(self, type_id: int) -> tuple[int, int]:
        """What lies inside any arrays, and the stride of the innermost."""
        stride = 0
        for _ in range(MAX_DEPTH):
            if not self._is(type_id, *_ARRAYS):
                return type_id, stride
            stride = self._module.decorations(type_id).get("ArrayStride", 0)
            type_id = self._types[type_id].operands[1]
        raise BytecodeError(_TOO_DEEP)

    def _layout(self, name: str, block: Instruction) -> RecordedLayout:
        type_id, *member_types = block.operands
        if len(member_types) == 1 and self._is(member_types[0], "TypeRuntimeArray"):
            stride = self._module.decorations(member_types[0]).get("ArrayStride", 0)
            return RecordedLayout(name, self._members(self._element(member_types[0])[0]), stride)
        return RecordedLayout(name, self._members(type_id))

    def _members(self, type_id: int, depth: int = 0) -> tuple[RecordedMember, ...]:
        if not self._is(type_id, "TypeStruct"):
            return ()
        if depth == MAX_DEPTH:
            raise BytecodeError(_TOO_DEEP)
        member_types = self._types[type_id].operands[1:]
        self._members_left -= len(member_types)
        if self._members_left < 0:
            raise BytecodeError(f"the shader's buffers have over {MAX_MEMBERS:,} members")
        return tuple(self._member(type_id, *member, depth) for member in enumerate(member_types))

    def _member(self, owner: int, index: int, type_id: int, depth: int) -> RecordedMember:
        element, stride = self._element(type_id)
        return RecordedMember(
            self._module.name(owner, index),
            self._module.decorations(owner, index).get("Offset", 0),
            stride,
            self._module.decorations(owner, index).get("MatrixStride", 0),
            # SPIR-V's columns are HLSL's rows.
            row_major="ColMajor" in self._module.decorations(owner, index),
            members=self._members(element, depth + 1),
        )


def used_bindings(module: Module) -> list[tuple[int, int]]:
    """The binding and set of each variable that some function reaches into."""
    used: set[int] = set()
    for item in module.code:
        if item.op.endswith(("Load", "AccessChain", "Pointer", "ArrayLength", "CopyObject")):
            used.update(item.operands[2:3])
        elif item.op == "FunctionCall":
            used.update(item.operands[3:])
    marks = (module.decorations(number) for number in sorted(used))
    return [(each["Binding"], each.get("DescriptorSet", 0)) for each in marks if "Binding" in each]


def uses_feedback(module: Module) -> bool:
    with reading("the SPIR-V module"):
        return "Xfb" in (EXECUTION_MODES.get(m.operands[1]) for m in module.all("ExecutionMode"))


def uses_subgroups(module: Module) -> bool:
    names = (CAPABILITIES.get(item.operands[0], "") for item in module.all("Capability"))
    return any(name.startswith(("GroupNonUniform", "Subgroup")) for name in names)
