"""What follows the colons of a declaration, and the `[[vk::…]]` attributes before it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from hlsl.check import expressions
from hlsl.check.layout import REGISTER
from hlsl.check.unit import Context, Reservation
from hlsl.reflection import RegisterClass
from hlsl.syntax import ast

_REGISTER = re.compile(r"([bcistu])(\d{0,10})", re.IGNORECASE)
_SPACE = re.compile(r"space(\d{1,10})")
_PROFILE = re.compile(r"[vpcghd]s(_\w+)?")
_NUMBERED = ("vk::binding", "vk::location", "vk::index", "vk::offset", "vk::constant_id")
_VULKAN_SEMANTICS = {
    "PointSize": "SV_PointSize",
    "HelperInvocation": "SV_IsHelperLane",
    "BaseVertex": "SV_StartVertexLocation",
    "BaseInstance": "SV_StartInstanceLocation",
}


@dataclass(slots=True)
class Annotations:
    semantic: str | None = None
    width: ast.Node | None = None  # Of a bit field.
    pack_offset: int | None = None
    registers: dict[str, int] = field(default_factory=dict)  # By their letter.
    space: int = 0
    location: int | None = None
    offset: int | None = None
    vulkan: tuple[int, int] | None = None
    push_constant: bool = False
    constant_id: int | None = None

    def reservation(self, register_class: RegisterClass) -> Reservation:
        register = self.registers.get(register_class.value)
        return Reservation(register, self.space, self.vulkan, self.push_constant)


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
    for attribute in attributes:  # Last, since [[vk::builtin]] overrides the semantic.
        _read_attribute(cx, notes, attribute)
    return notes


def _read_attribute(cx: Context, notes: Annotations, node: ast.Attribute) -> None:
    arguments = node.arguments or []
    if node.name in _NUMBERED and arguments:
        numbers = [expressions.integer(cx, each, f"[[{node.name}]]") for each in arguments]
        first, second, *_ = *numbers, 0
        if first < 0 or second < 0:
            raise cx.error(node, f"[[{node.name}]] cannot be negative")
        if node.name == "vk::binding":
            notes.vulkan = second, first
        elif node.name in ("vk::location", "vk::index"):  # Index 1 is the second target.
            notes.location = first + (notes.location or 0)
        elif node.name == "vk::constant_id":
            notes.constant_id = first
        elif cx.unit.options.spirv:
            notes.offset = first
    elif node.name == "vk::builtin" and arguments and isinstance(arguments[0], ast.Literal):
        name = arguments[0].text.strip('"')
        if cx.unit.options.spirv:
            notes.semantic = _VULKAN_SEMANTICS.get(name, name)
    notes.push_constant |= node.name == "vk::push_constant" and cx.unit.options.spirv


def _read_register(
    cx: Context, notes: Annotations, node: ast.Call, profiles: dict[tuple[str, str], int]
) -> None:
    """`register([profile,] t0[offset] [, space1])`. Only FXC heeds the profile and the offset."""
    words, offset = [], 0
    for argument in node.arguments:
        if isinstance(argument, ast.Index) and not _PROFILE.fullmatch(str(argument.base)):
            offset = expressions.integer(cx, argument.index, "a register's offset", lenient=True)
            argument = argument.base
        words.append(str(argument) if isinstance(argument, ast.Name) else "?")
    profile = words.pop(0) if len(words) > 1 and _PROFILE.fullmatch(words[0]) else ""
    if words and (space := _SPACE.fullmatch(words[-1].lower() if cx.unit.is_fxc else words[-1])):
        notes.space = int(space[1])
        words.pop()
        if not words:
            return
    match = _REGISTER.fullmatch(words[0]) if len(words) == 1 else None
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
