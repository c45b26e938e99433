"""What follows the colons of a declaration, and the `[[vk::…]]` attributes before it."""

import re
from collections.abc import Sequence
from dataclasses import field, replace

from hlsl.check.expressions import dispatch as expressions
from hlsl.check.intrinsics import vulkan_builtins
from hlsl.check.layout import REGISTER
from hlsl.check.types import Linkage, Resource, Strides, Type
from hlsl.check.unit import Context, Reservation
from hlsl.classes import dataclass
from hlsl.reflection import RegisterClass, Shape
from hlsl.syntax import ast
from hlsl.vocabulary import words

_REGISTER = re.compile(r"([bcistu])(\d{0,10})", re.IGNORECASE)
_SPACE = re.compile(r"space(\d{1,10})")
_PROFILE = re.compile(r"[vpcghd]s(_\w+)?")
_NUMBERED = words(
    "vk::binding vk::location vk::index vk::component vk::constant_id vk::offset vk::array_stride"
    " vk::matrix_stride vk::ext_builtin_input"
)
_FOREIGN = ("vk::ext_builtin_output", "vk::ext_storage_class")


@dataclass(slots=True)
class Annotations:
    semantic: str | None = None
    width: ast.Node | None = None  # Of a bit field.
    pack_offset: int | None = None
    registers: dict[str, int] = field(default_factory=dict)  # By their letter.
    space: int = 0
    linkage: Linkage = field(default_factory=Linkage)
    offset: int | None = None
    strides: Strides = field(default_factory=Strides)
    vulkan: tuple[int, int] | None = None
    push_constant: bool = False
    shader_record: bool = False
    constant_id: int | None = None
    aliased: bool = False
    reference: bool = False
    foreign: str = ""  # An attribute that makes the variable something that we do not run.

    def reservation(self, register_class: RegisterClass) -> Reservation:
        register = self.registers.get(register_class.value)
        return Reservation(
            register, self.space, self.vulkan, self.push_constant, self.shader_record
        )

    def strided(self, type_: Type) -> Type:
        """On a structured buffer, [[vk::array_stride]] is part of the type."""
        if self.strides.arrays and isinstance(type_, Resource) and type_.shape is Shape.STRUCTURED:
            return replace(type_, stride=self.strides.arrays[0])
        return type_


_NONE = Annotations()


def read(cx: Context, nodes: list[ast.Node], attributes: Sequence[ast.Attribute]) -> Annotations:
    if not nodes and not attributes:
        return _NONE
    notes = Annotations()
    profiles: dict[tuple[str, str], int] = {}
    for node in nodes:
        if isinstance(node, ast.Call) and str(node.callee) == "register":
            _read_register(cx, notes, node, profiles)
        elif isinstance(node, ast.Call) and str(node.callee) == "packoffset":
            notes.pack_offset = _pack_offset(cx, node)
        elif isinstance(node, ast.Call) and str(node.callee) in ("read", "write"):
            continue  # Who may access a ray's payload.
        elif isinstance(node, ast.Name) and node.qualifier is None:
            notes.semantic = node.text
        else:
            notes.width = node
    for attribute in attributes:
        _read_attribute(cx, notes, attribute)
    return notes


def _read_attribute(cx: Context, notes: Annotations, node: ast.Attribute) -> None:
    arguments = node.arguments or []
    if node.name in _NUMBERED and arguments:
        numbers = [expressions.integer(cx, each, f"[[{node.name}]]") for each in arguments]
        if not all(0 <= number < 1 << 31 for number in numbers):
            raise cx.error(node, f"[[{node.name}]] cannot be negative, or 2^31 and over")
        _read_numbers(notes, node.name, numbers, cx.unit.options.spirv)
    elif cx.unit.options.spirv:
        if node.name == "vk::builtin" and arguments and isinstance(arguments[0], ast.Literal):
            notes.linkage = notes.linkage._replace(builtin=arguments[0].text.strip('"'))
        notes.push_constant |= node.name == "vk::push_constant"
        notes.shader_record |= node.name in ("vk::shader_record_ext", "vk::shader_record_nv")
        notes.aliased |= node.name == "vk::aliased"
        if node.name in _FOREIGN:
            notes.foreign = f"[[{node.name}]]"
        notes.reference |= node.name == "vk::ext_reference"


def _read_numbers(notes: Annotations, attribute: str, numbers: list[int], spirv: bool) -> None:
    """What would change a Direct3D shader's meaning counts only under -spirv."""
    first, second, *_ = *numbers, 0
    match attribute:
        case "vk::binding":
            notes.vulkan = second, first
        case "vk::location" | "vk::index":  # Index 1 is the second target.
            notes.linkage = notes.linkage._replace(location=first + (notes.linkage.location or 0))
        case "vk::constant_id" if spirv:  # For DXIL, such a constant is an ordinary uniform.
            notes.constant_id = first
        case "vk::component" if spirv:
            notes.linkage = notes.linkage._replace(component=first)
        case "vk::ext_builtin_input" if spirv:
            name = vulkan_builtins.INPUTS_BY_NUMBER.get(first, str(first))
            notes.linkage = notes.linkage._replace(builtin=name)
        case "vk::offset" if spirv:
            notes.offset = first
        case "vk::array_stride" if spirv:
            notes.strides = notes.strides._replace(arrays=tuple(numbers))
        case "vk::matrix_stride" if spirv:
            notes.strides = notes.strides._replace(matrix=first)


def _read_register(
    cx: Context, notes: Annotations, node: ast.Call, profiles: dict[tuple[str, str], int]
) -> None:
    """`register([profile,] t0[offset] [, space1])`. Only FXC heeds the profile and the offset."""
    parts, offset = [], 0
    for argument in node.arguments:
        if isinstance(argument, ast.Index) and not _PROFILE.fullmatch(str(argument.base)):
            offset = expressions.integer(cx, argument.index, "a register's offset", lenient=True)
            argument = argument.base
        parts.append(str(argument) if isinstance(argument, ast.Name) else "?")
    profile = parts.pop(0) if len(parts) > 1 and _PROFILE.fullmatch(parts[0]) else ""
    if parts and (space := _SPACE.fullmatch(parts[-1].lower() if cx.unit.is_fxc else parts[-1])):
        notes.space = int(space[1])
        parts.pop()
        if not parts:
            return
    match = _REGISTER.fullmatch(parts[0]) if len(parts) == 1 else None
    if match is None or offset < 0:
        raise cx.error(node, "expected a register, as in register(t0) or register(t0, space1)")
    letter, number = match[1].lower(), int(match[2] or 0) + offset * cx.unit.is_fxc
    differing = {stated for (stated, c), n in profiles.items() if c == letter and n != number}
    if (differing & {profile, ""} if profile else differing) and not cx.unit.is_fxc:
        raise cx.error(node, "this register conflicts with an earlier one")
    profiles[profile, letter] = number
    if not cx.unit.is_fxc or cx.unit.options.profile.startswith(profile):
        notes.registers[letter] = number


def _pack_offset(cx: Context, node: ast.Call) -> int:
    argument = node.arguments[0] if len(node.arguments) == 1 else node
    component = "x"
    if isinstance(argument, ast.Member):
        component, argument = argument.name.text, argument.base
    match = _REGISTER.fullmatch(str(argument)) if isinstance(argument, ast.Name) else None
    if match is None or match[1] not in "cC" or component not in tuple("xyzwrgba"):
        raise cx.error(node, "expected an offset, as in packoffset(c1) or packoffset(c1.y)")
    return int(match[2] or 0) * REGISTER + "xyzwrgba".index(component) % 4 * 4
