"""A module's global variables: resources, shared and private memory, inputs and outputs."""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from hlsl.bytecode.spirv.declarations import Declarations
from hlsl.bytecode.spirv.expressions.places import MEMORY, Place
from hlsl.bytecode.spirv.expressions.types import (
    ACCELERATION_STRUCTURE,
    SAMPLER,
    UINT,
    Array,
    Image,
    Pointer,
    Struct,
    Type,
    attributed,
    declarator,
    dimensions,
    expect,
)
from hlsl.bytecode.spirv.expressions.values import Value, part, zero
from hlsl.bytecode.spirv.grammar import STORAGE_CLASSES
from hlsl.bytecode.spirv.module import Decorations, Instruction, damaged, unsupported
from hlsl.bytecode.spirv.stages.interface import EXCHANGED, Interface

_OUTPUT = 3  # The storage class.
_DXC_PREFIXES = ("in.var.", "out.var.")
_UNBOUND = {"PushConstant": "vk::push_constant", "ShaderRecordBuffer": "vk::shader_record_ext"}


class Variables:
    def __init__(self, declarations: Declarations, interface: Interface) -> None:
        self._declarations = declarations
        self._definitions = declarations.definitions
        self._module = declarations.module
        self.interface = interface
        self._linked: tuple[int, ...] = ()
        self._no_attributes = ""
        self._instructions = {item.operands[1]: item for item in self._module.all("Variable")}
        self._places: dict[int, Place] = {}
        self._zeroed: list[Place] = []
        self.private: dict[Place, Value] = {}  # Each with its first value.

    def __contains__(self, number: int) -> bool:
        return number in self._instructions

    def place(self, number: int) -> Place:
        if number not in self._places:
            self._places[number] = self._declare(number, self._instructions[number])
        return self._places[number]

    def declare_interface(self, numbers: tuple[int, ...]) -> None:
        """Outputs, and what starts with a value, matter even if no code mentions them."""
        self._linked = numbers
        for number in numbers:
            _, _, storage, *initial = self._instructions[number].operands
            if storage == _OUTPUT or initial:
                self.place(number)

    def at_location(self, storages: Collection[str], location: int) -> int:
        for number in self._stored_in(storages, self._instructions):
            if self._module.decorations(number).get("Location", 0) == location:
                return number
        raise damaged(f"it has no payload at location {location}")

    def structure_in(self, storage: str) -> str:
        """The name of the entry point's one variable of this class. Empty if it has none."""
        numbers = self._stored_in([storage], (*self._linked, *self._places))
        return next((self.place(number).text.partition(".")[0] for number in numbers), "")

    def hit_attributes(self) -> str:
        """The structure that an intersection shader reports."""
        if name := self.structure_in("HitAttribute"):
            return name
        if not self._no_attributes:
            self._no_attributes = self._definitions.names.claim("no_attributes", "")
            self.interface.exchanged("HitAttribute", self._no_attributes, None)
        return self._no_attributes

    def _stored_in(self, storages: Collection[str], numbers: Iterable[int]) -> Iterator[int]:
        kinds = ((n, STORAGE_CLASSES.get(self._instructions[n].operands[2])) for n in numbers)
        return (number for number, storage in kinds if storage in storages)

    def clearing(self) -> list[str]:
        """Statements that zero the groupshared variables which ask for it."""
        if not self._zeroed:
            return []
        thread = self.interface.built_in("input", "LocalInvocationIndex", UINT, {})
        clears = [f"{place.text} = {zero(place.type)};" for place in self._zeroed]
        return [f"if ({thread.text} == 0)", "{", *clears, "}", "GroupMemoryBarrierWithGroupSync();"]

    def _declare(self, number: int, item: Instruction) -> Place:
        pointer = expect(self._declarations.type(item.operands[0]), Pointer)
        type_, marks, name = (
            pointer.pointee,
            self._module.decorations(number),
            self._module.name(number),
        )
        initial = [self._declarations.constant(value) for value in item.operands[3:]]
        if pointer.storage in ("Input", "Output"):
            for prefix in _DXC_PREFIXES:
                name = name.removeprefix(prefix)
            place = self.interface.variable(pointer.storage.lower(), name, type_, marks)
            if initial:
                self.interface.on_entry += _initialising(place, initial[0])
            return place
        inner = dimensions(type_)[1]
        if not name and isinstance(inner, Struct) and not inner.name.startswith("Struct"):
            name = inner.name[0].lower() + inner.name[1:]
        default = f"binding{marks['Binding']}" if "Binding" in marks else f"global{number}"
        default = EXCHANGED.get(pointer.storage, default)
        name = self._definitions.names.claim(name, default)
        match pointer.storage:
            case "Private":
                ending = f" = {initial[0]};" if initial else ";"
                self._definitions.add(name, f"static {declarator(type_, name)}{ending}")
                self.private[Place(type_, name, name)] = next(iter(initial), zero(type_))
                return Place(type_, name, name)
            case "Workgroup":
                is_block = isinstance(type_, Struct) and "Block" in type_.decorations
                aliased = attributed(["vk::aliased"] if is_block else [])
                self._definitions.add(name, f"{aliased}groupshared {declarator(type_, name)};")
                place = Place(type_, name, MEMORY)
                self._zeroed += [place] if initial else []
                return place
            case "UniformConstant":
                return self._handle(name, type_, marks)
            case "Uniform" | "StorageBuffer" | "PushConstant" | "ShaderRecordBuffer":
                return self._buffer(name, type_, pointer.storage, marks)
            case storage if storage in EXCHANGED:
                return self.interface.exchanged(storage, name, type_)
        raise unsupported(f"the storage class {pointer.storage}")

    def _bind(self, name: str, type_: Type, spelled: str, attributes: list[str]) -> None:
        lengths = "".join(f"[{array.length}]" for array in dimensions(type_)[0])
        self._definitions.add(name, f"{attributed(attributes)}{spelled} {name}{lengths};")

    def _buffer(self, name: str, type_: Type, storage: str, marks: Decorations) -> Place:
        block = expect(dimensions(type_)[1], Struct)
        attributes = [_UNBOUND.get(storage) or _binding(marks)]
        last = block.members[-1].type if block.members else None
        is_unsized = isinstance(last, Array) and not last.length  # A shader record may be.
        if storage != "StorageBuffer" and "BufferBlock" not in block.decorations and not is_unsized:
            self._bind(name, type_, f"ConstantBuffer<{block}>", attributes)
            return Place(type_, name, None)
        is_read_only = (
            storage in _UNBOUND
            or "NonWritable" in marks
            or all("NonWritable" in member.decorations for member in block.members)
        )
        kind = "StorageBuffer" if is_read_only else "RWStorageBuffer"
        self._bind(name, type_, f"vk::{kind}<{block}>", attributes)
        return Place(type_, name, MEMORY)

    def _handle(self, name: str, type_: Type, marks: Decorations) -> Place:
        inner, attributes = dimensions(type_)[1], [_binding(marks)]
        place = Place(type_, name, None)
        if inner == SAMPLER:
            return replace(place, samplers=self._samplers(name, name, type_, marks))
        if inner == ACCELERATION_STRUCTURE:
            self._bind(name, type_, str(inner), attributes)
            return place
        if not isinstance(inner, Image):
            raise unsupported("a uniform outside any block")
        if "InputAttachmentIndex" in marks:
            attributes.append(f"vk::input_attachment_index({marks['InputAttachmentIndex']})")
        self._bind(name, type_, str(inner), attributes)
        if not inner.with_sampler:
            return place
        sampler = self._definitions.names.claim(f"{name}_sampler", "")
        return replace(place, samplers=self._samplers(sampler, name, type_, marks))

    def _samplers(self, plain: str, stem: str, type_: Type, marks: Decorations) -> tuple[str, str]:
        comparing = self._definitions.names.claim(f"{stem}_compare", "")
        self._bind(plain, type_, "SamplerState", [_binding(marks)])
        self._bind(comparing, type_, "SamplerComparisonState", [_binding(marks)])
        return plain, comparing


def _initialising(output: Place, value: Value) -> Iterator[str]:
    """Outputs start as 0."""
    if value == zero(value.type):
        return
    for index, member in enumerate(output.members):
        yield from _initialising(member, part(value, index))
    if not output.members:
        yield f"{output.text} = {value};"


def _binding(marks: Decorations) -> str:
    return f"vk::binding({marks.get('Binding', 0)}, {marks.get('DescriptorSet', 0)})"
