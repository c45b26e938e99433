"""A stage's inputs and outputs, as the members of `input` and `output`."""

import re

from hlsl.bytecode.spirv.expressions.definitions import Definitions, Names
from hlsl.bytecode.spirv.expressions.operation import Operation
from hlsl.bytecode.spirv.expressions.places import LANES, STAGE_INPUT, Place
from hlsl.bytecode.spirv.expressions.types import (
    BOOL,
    UINT,
    Array,
    Numeric,
    Struct,
    Type,
    attributed,
    declarator,
    dimensions,
    expect,
    part_type,
    struct_definition,
)
from hlsl.bytecode.spirv.expressions.values import POSTFIX, Value, converted, part, selector
from hlsl.bytecode.spirv.grammar import BUILT_INS
from hlsl.bytecode.spirv.instructions import subgroups
from hlsl.bytecode.spirv.instructions.composites import bitcast
from hlsl.bytecode.spirv.module import Decorations, damaged, unsupported
from hlsl.classes import dataclass
from hlsl.options import Stage

MAX_LOCATIONS = 128

SEMANTICS = {
    "Position": "SV_Position",
    "FragCoord": "SV_Position",
    "ClipDistance": "SV_ClipDistance",
    "CullDistance": "SV_CullDistance",
    "VertexIndex": "SV_VertexID",
    "InstanceIndex": "SV_InstanceID",
    "PrimitiveId": "SV_PrimitiveID",
    "InvocationId": "SV_GSInstanceID",
    "TessCoord": "SV_DomainLocation",
    "TessLevelOuter": "SV_TessFactor",
    "TessLevelInner": "SV_InsideTessFactor",
    "Layer": "SV_RenderTargetArrayIndex",
    "ViewportIndex": "SV_ViewportArrayIndex",
    "ViewIndex": "SV_ViewID",
    "CullPrimitive": "SV_CullPrimitive",
    "FrontFacing": "SV_IsFrontFace",
    "SampleId": "SV_SampleIndex",
    "SampleMask": "SV_Coverage",
    "FragDepth": "SV_Depth",
    "FragStencilRef": "SV_StencilRef",
    "BaryCoord": "SV_Barycentrics",
    "BaryCoordNoPersp": "SV_Barycentrics1",
    "WorkgroupId": "SV_GroupID",
    "LocalInvocationId": "SV_GroupThreadID",
    "GlobalInvocationId": "SV_DispatchThreadID",
    "LocalInvocationIndex": "SV_GroupIndex",
}
# The storage classes that one shader hands to another, each with a name for such a variable.
EXCHANGED = {
    **dict.fromkeys(("RayPayload", "IncomingRayPayload"), "ray_payload"),
    **dict.fromkeys(("CallableData", "IncomingCallableData"), "callable_data"),
    "HitAttribute": "attributes",
    "TaskPayloadWorkgroup": "task_payload",
}
_BY_ATTRIBUTE = (
    *("PointSize", "PointCoord", "SamplePosition", "BaseVertex", "BaseInstance", "DrawIndex"),
    *("DeviceIndex", "NumWorkgroups", "NumSubgroups", "SubgroupId", "PatchVertices"),
)
_COMPUTED = {
    "SubgroupSize": subgroups.LANE_COUNT,
    "SubgroupLocalInvocationId": subgroups.LANE,
    "HelperInvocation": Value(BOOL, "IsHelperLane()"),
}
_INTERPOLATIONS = {"NoPerspective": "noperspective", "Centroid": "centroid", "Sample": "sample"}
_OF_A_BLOCK = (*_INTERPOLATIONS, "Flat", "PerVertex", "PerPrimitive")
_RETURN = re.compile(r"return;(.*)")
_MENTION = re.compile(r"(?:\b|(?<=stage_))(?:in|out)put\.\w+")


@dataclass(frozen=True)
class _Port:
    place: Place
    declaration: str
    is_needed: bool  # Even if no code mentions it.
    refusal: str = ""  # What it is, if it cannot be lifted. A block may declare it to no purpose.


class Interface:
    def __init__(self, definitions: Definitions, stage: Stage) -> None:
        self.has_outputs = False
        self.on_entry: list[str] = []  # Statements.
        self.on_exit: list[str] = []
        self.attributes: list[str] = []  # Of the entry point.
        self.structs: list[str] = []  # Those that `entry_parameters` need.
        # How a function takes each of the entry point's parameters, by its root.
        self.passed_on = {STAGE_INPUT: f"Input {STAGE_INPUT}"}
        self._received: dict[str, str] = {}  # The parameter that has each mode, such as "inout".
        self._definitions = definitions
        self._stage = stage
        self._ports: list[_Port] = []
        self._names = {"input": Names(), "output": Names()}
        self._built_ins: dict[tuple[str, str], Place] = {}
        self._location = 0

    def variable(self, side: str, name: str, type_: Type, marks: Decorations) -> Place:
        """`side` is "input" or "output"."""
        self.has_outputs |= side == "output"
        self._location = marks.get("Location", self._location)
        if "BuiltIn" in marks:
            number = marks["BuiltIn"]
            return self.built_in(side, BUILT_INS.get(number, str(number)), type_, marks)
        if isinstance(type_, Struct):
            shared = {mark: 0 for mark in _OF_A_BLOCK if mark in marks}
            members = (
                self.variable(side, f"{name}_{each.name}", each.type, shared | each.decorations)
                for each in type_.members
            )
            return Place(type_, "", _root(side), members=tuple(members))
        inner = dimensions(type_)[1]
        if "PerVertex" in marks or not isinstance(inner, Numeric) or inner.bits == 64:
            return self._copied(side, name, type_, marks)
        return self._located(side, name, type_, marks)

    def built_in(self, side: str, name: str, type_: Type, marks: Decorations) -> Place:
        if name in subgroups.MASKS or name in _COMPUTED:
            value = _COMPUTED.get(name) or subgroups.lane_mask(
                self._definitions, *subgroups.MASKS[name]
            )
            return Place(type_, converted(value, expect(type_, Numeric)).operand(POSTFIX), LANES)
        if (side, name) not in self._built_ins:
            if name not in SEMANTICS and name not in _BY_ATTRIBUTE:
                place = Place(type_, f"{side}.gl_{name}", _root(side))
                self._ports.append(_Port(place, "", False, f"the built-in {name}"))
                return place
            marks = marks | {"NoPerspective": 0} if name == "BaryCoordNoPersp" else marks
            attributes = [f'vk::builtin("{name}")'] if name in _BY_ATTRIBUTE else []
            self._built_ins[side, name] = self._add(
                side,
                f"gl_{name}",
                type_,
                attributes,
                marks,
                SEMANTICS.get(name),
                name == "Position",
            )
        return self._built_ins[side, name]

    def exchanged(self, storage: str, name: str, type_: Type | None) -> Place:
        """A variable of one of the EXCHANGED classes. Without a type, it is empty."""
        raise damaged(f"a {self._stage} shader has a variable of the class {storage}")

    def entry_parameters(self, code: str) -> list[str]:
        """Besides its inputs."""
        return []

    def _held(self, storage: str, name: str, type_: Type | None) -> tuple[str, Place]:
        """HLSL exchanges only structures, so anything else is the one member of one."""
        if isinstance(type_, Struct):
            return type_.name, Place(type_, name, name)
        holder = self._definitions.names.claim(storage.removeprefix("Incoming"), "")
        members = [f"{declarator(type_, 'value')};"] if type_ else []
        self._definitions.add(holder, struct_definition(holder, members))
        return holder, Place(type_ or UINT, f"{name}.value", name)

    def _receive(self, mode: str, holder: str, name: str) -> None:
        if mode in self._received:
            raise damaged("it is given two payloads, or two sets of hit attributes")
        self._received[mode] = f"{mode} {holder} {name}"
        self.passed_on[name] = f"[[vk::ext_reference]] {holder} {name}"

    def structures(self, code: str) -> tuple[list[str], list[str]]:
        """The members of Input and of Output that this code needs."""
        mentioned = set(_MENTION.findall(code))
        kept = [port for port in self._ports if port.is_needed or port.place.text in mentioned]
        if refusal := next((port.refusal for port in kept if port.refusal), ""):
            raise unsupported(refusal)
        inputs = [port.declaration for port in kept if port.place.root is None]
        return inputs, [port.declaration for port in kept if port.place.root is not None]

    def with_exits(self, body: list[str]) -> list[str]:
        if not self.has_outputs:
            return body[:-1] if _RETURN.fullmatch(body[-1]) else body
        lines = []
        for line in body:
            found = _RETURN.fullmatch(line)
            lines += [*self.on_exit, f"return output;{found[1]}"] if found else [line]
        return lines

    def _located(self, side: str, name: str, type_: Type, marks: Decorations) -> Place:
        attributes = [f"vk::location({self._location})"]
        attributes += [
            f"vk::{m.lower()}({marks[m]})" for m in ("Component", "Index") if marks.get(m)
        ]
        is_target = (self._stage, side) == (Stage.PIXEL, "output")
        semantic = f"SV_Target{self._location + marks.get('Index', 0)}" if is_target else None
        name = name or f"location{self._location}"
        arrays, inner = dimensions(type_)
        count = expect(inner, Numeric).columns or 1
        for array in arrays:
            count *= int(array.length) if array.length.isdecimal() else 1
        self._location += count
        # The next stage may declare what this one never writes.
        is_needed = side == "output" and self._stage is not Stage.PIXEL
        return self._add(side, name, type_, attributes, marks, semantic, is_needed)

    def _add(
        self,
        side: str,
        name: str,
        type_: Type,
        attributes: list[str],
        marks: Decorations,
        semantic: str | None,
        is_needed: bool,
    ) -> Place:
        if len(self._ports) > 4 * MAX_LOCATIONS:
            raise damaged("it has too many inputs and outputs")
        name = self._names[side].claim(name, "value")
        modifiers = [word for mark, word in _INTERPOLATIONS.items() if mark in marks]
        if marks.keys() & {"Flat", "PerVertex", "PerPrimitive"}:
            modifiers = ["nointerpolation"]
        if (self._stage, side) != (Stage.PIXEL, "input") or semantic not in (
            None,
            "SV_Position",
            "SV_Barycentrics",
            "SV_Barycentrics1",
        ):
            modifiers = []
        if expect(dimensions(type_)[1], Numeric).columns:
            modifiers.append("row_major")
        text = " ".join(
            [*modifiers, declarator(type_, name), *([":", semantic] if semantic else [])]
        )
        place = Place(type_, f"{side}.{name}", _root(side))
        self._ports.append(_Port(place, f"{attributed(attributes)}{text};", is_needed))
        return place

    def _copied(self, side: str, name: str, type_: Type, marks: Decorations) -> Place:
        """What a signature cannot hold lives in a global, and is copied a row at a time."""
        name = self._definitions.names.claim(name, f"location{self._location}")
        self._definitions.add(name, f"static {declarator(type_, name)};")
        if "PerVertex" in marks:
            array = expect(type_, Array)
            port = self._located(side, name, array.element, marks)
            self.on_entry += (
                f"{name}[{vertex}] = GetAttributeAtVertex(stage_{port.text}, {vertex});"
                for vertex in range(min(array.count, 3))
            )
        else:
            self._copy_rows(side, Value(type_, name, is_cheap=True), marks)
        return Place(type_, name, name if side == "output" else None)

    def _copy_rows(self, side: str, whole: Value, marks: Decorations) -> None:
        type_ = whole.type
        if isinstance(type_, Struct):
            for index, member in enumerate(type_.members):
                self._copy_rows(side, part(whole, index), marks | member.decorations)
        elif isinstance(type_, Array) or expect(type_, Numeric).columns:
            for index in range(min(type_.count if isinstance(type_, Array | Numeric) else 0, 999)):
                inner = Value(part_type(type_, index), whole.text + selector(type_, index))
                self._copy_rows(side, inner, marks)
        elif whole.numeric.bits < 64:
            self._copy_row(side, whole, whole.numeric, marks)
        else:
            for letters in ("xy", "zw")[: (whole.numeric.width + 1) // 2]:
                letters = "".join(c for c in letters if "xyzw".index(c) < whole.numeric.width)
                half = Value(whole.numeric.having(width=len(letters)), f"{whole}.{letters}")
                self._copy_row(side, half, UINT.having(width=2 * len(letters)), marks)

    def _copy_row(self, side: str, value: Value, carrier: Numeric, marks: Decorations) -> None:
        port = Value(carrier, self._located(side, value.text, carrier, marks).text)
        op = Operation(carrier, (), {}, self._definitions, lambda _: value)
        if side == "input":
            self.on_entry.append(f"{value} = {bitcast(op, port, value.type)};")
        else:
            self.on_exit.append(f"{port} = {bitcast(op, value, carrier)};")


def _root(side: str) -> str | None:
    return None if side == "input" else side
