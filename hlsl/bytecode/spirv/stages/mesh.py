"""The entry points of amplification (task) and mesh shaders.

SPIR-V has an array for each output. They become the members of two arrays of structures, one for
the vertices and one for the primitives.
"""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from hlsl.bytecode.spirv.expressions.definitions import Definitions
from hlsl.bytecode.spirv.expressions.places import ELEMENT, MEMORY, Place
from hlsl.bytecode.spirv.expressions.types import (
    Array,
    Numeric,
    Struct,
    Type,
    dimensions,
    expect,
    struct_definition,
)
from hlsl.bytecode.spirv.grammar import BUILT_INS
from hlsl.bytecode.spirv.module import Decorations, Words, damaged, unsupported
from hlsl.bytecode.spirv.stages.interface import Interface
from hlsl.bytecode.writer.primitives import MESH_ARRAYS, STRUCTURES
from hlsl.options import Stage

STAGES = (Stage.AMPLIFICATION, Stage.MESH)
_VERTICES, _PRIMITIVES, _INDICES = MESH_ARRAYS
NAMES = (*MESH_ARRAYS, STRUCTURES[_PRIMITIVES], "DispatchMesh", "SetMeshOutputCounts")

_TOPOLOGIES = {
    "OutputPoints": ("point", "uint"),
    "OutputLines": ("line", "uint2"),
    "OutputTriangles": ("triangle", "uint3"),
}
_OF_PRIMITIVES = ("PrimitiveId", "Layer", "ViewportIndex", "CullPrimitive", "PrimitiveShadingRate")
_MEMBER = re.compile(r"(?<=\]\.)\w+")


class MeshInterface(Interface):
    """As an Interface, it holds the inputs."""

    def __init__(
        self, definitions: Definitions, stage: Stage, modes: Mapping[str, list[Words]]
    ) -> None:
        super().__init__(definitions, stage)
        self._arrays = {array: Interface(definitions, stage) for array in (_VERTICES, _PRIMITIVES)}
        self._declarators: dict[str, str] = {}
        if stage is Stage.AMPLIFICATION:
            return
        topology = next((_TOPOLOGIES[mode] for mode in _TOPOLOGIES if mode in modes), None)
        if not (topology and "OutputVertices" in modes and "OutputPrimitives" in modes):
            raise damaged("a mesh shader does not say what it makes")
        self.attributes.append(f'[outputtopology("{topology[0]}")]')
        for array in MESH_ARRAYS:
            count = modes["OutputVertices" if array == _VERTICES else "OutputPrimitives"][0][0]
            element = STRUCTURES.get(array, topology[1])
            self._declarators[array] = f"{element} {array}[{max(count, 1)}]"
            self.passed_on[array] = f"inout {self._declarators[array]}"

    def variable(self, side: str, name: str, type_: Type, marks: Decorations) -> Place:
        if side == "input":
            return super().variable(side, name, type_, marks)
        element = expect(type_, Array).element
        if BUILT_INS.get(marks.get("BuiltIn", -1), "").endswith("Indices"):
            return Place(type_, _INDICES, _INDICES)
        _check_fits_signature(element)
        array = _PRIMITIVES if _is_of_primitives(element, marks) else _VERTICES
        port = self._arrays[array].variable(side, name, element, marks)
        return Place(type_, array, array, element=_within(array, port))

    def exchanged(self, storage: str, name: str, type_: Type | None) -> Place:
        holder, place = self._held(storage, name, type_)
        if self._stage is Stage.MESH:
            self._receive("in payload", holder, name)
            return place
        self._definitions.add(name, f"groupshared {holder} {name};")
        return replace(place, root=MEMORY)

    def entry_parameters(self, code: str) -> list[str]:
        parameters = list(self._received.values())
        mentions = " ".join(f"output.{name}" for name in _MEMBER.findall(code))
        for array, declarator in self._declarators.items():
            if array in self._arrays:
                members = self._arrays[array].structures(mentions)[1]
                if array == _PRIMITIVES and not members:
                    continue
                self.structs.append(struct_definition(STRUCTURES[array], members))
            parameters.append(f"out {array.removeprefix('out_')} {declarator}")
        return parameters


def _is_of_primitives(element: Type, marks: Decorations) -> bool:
    members = element.members if isinstance(element, Struct) else []
    return any(
        "PerPrimitive" in each or BUILT_INS.get(each.get("BuiltIn", -1)) in _OF_PRIMITIVES
        for each in (marks, *(member.decorations for member in members))
    )


def _check_fits_signature(type_: Type) -> None:
    if isinstance(type_, Struct):
        for member in type_.members:
            _check_fits_signature(member.type)
    elif not isinstance(inner := dimensions(type_)[1], Numeric) or inner.bits == 64:
        raise unsupported("a mesh output that has 64-bit numbers or an array of structures")


def _within(array: str, port: Place) -> Place:
    text = port.text.replace("output.", f"{array}[{ELEMENT}].", 1)
    return Place(port.type, text, array, members=tuple(_within(array, m) for m in port.members))
