"""The layouts of a file's chunks, read from `.schema` files.

A statement is a line and the indented lines after it, and may use what earlier ones define:

    enum VkFilter: NEAREST LINEAR 1000015000=CUBIC R8_{UNORM,SNORM}
    struct VkExtent2D: u32 width height
    extension 1000391001 VkImageViewMinLodCreateInfoEXT: f32 minLod
    chunk 1052 vkCmdSetLineWidth: id commandBuffer, f32 lineWidth
    include ../other.schema

A group of fields may end in `if FIELD=A|B` or `if FIELD!=A|B`, and then in `if version>=N`,
`if version<N`, or `if early` or `if late` for a layout that changed within one version.

    T[]      an array; in `T[=]`, equal items may be one object
    T?       may be absent
    T*FIELD  T's fields over again, as often as an earlier number or array says
    skipN    one element of N bytes
    next     a Vulkan sType and pNext
    rest     whatever else the chunk holds, which is not read
    derived  an element that an export may have and a `.rdc` never does

Fields named `_` are dropped, and those of a structure named `.` join the ones around it. Unless the
schema is `exact`, a chunk need not list what follows its last useful field.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import field
from enum import Enum, auto
from pathlib import Path
from struct import Struct, calcsize
from typing import Any, Protocol

import msgspec

from hlsl.classes import dataclass

DROPPED, JOINED = "_", "."


@dataclass(frozen=True, eq=False)
class Scalar:
    code: str  # The struct module's.
    names: dict[int, str] | None = None  # An enum's values decode to their names.


class Special(Enum):
    STRING = auto()
    BYTES = auto()  # Decodes to Data.
    NEXT = auto()  # Each extension becomes a field of the structure that it extends.
    REST = auto()
    DERIVED = auto()


@dataclass(frozen=True, eq=False)
class Array:
    element: "Type"
    shares_items: bool = False


@dataclass(frozen=True, eq=False)
class Nullable:
    element: "Type"


class Field(msgspec.Struct, frozen=True, eq=False):
    name: str
    type: "Type"
    when: tuple[str, frozenset[str]] | None = None  # An earlier field, and the values it must have.
    times: str = ""  # The earlier field that says how often it repeats.
    negated: bool = False  # It must have none of those values.

    def is_in(self, node: dict[str, Any]) -> bool:
        return self.when is None or (str(node.get(self.when[0])) in self.when[1]) != self.negated

    def repeats(self, node: dict[str, Any]) -> range:
        count = node[self.times]
        return range(len(count) if isinstance(count, list) else count)


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    fields: tuple[Field, ...]


Type = Scalar | Special | Array | Nullable | Structure
_BUILT_IN: dict[str, Type] = {
    "bool": Scalar("?"),
    "i8": Scalar("b"),
    "u8": Scalar("B"),
    "u16": Scalar("H"),
    "u32": Scalar("I"),
    "i32": Scalar("i"),
    "u64": Scalar("Q"),
    "id": Scalar("Q"),
    "f32": Scalar("f"),
    "str": Special.STRING,
    "bytes": Special.BYTES,
    "next": Special.NEXT,
    "rest": Special.REST,
    "derived": Special.DERIVED,
}


@dataclass
class Schema:
    version: int
    exact: bool = False  # A chunk is believed only if its layout uses it up.
    late: bool = True
    types: dict[str, Type] = field(default_factory=lambda: dict(_BUILT_IN))
    chunks: dict[int, Structure] = field(default_factory=dict)
    extensions: dict[int, Structure] = field(default_factory=dict)  # By sType.

    def read(self, path: Path) -> None:
        text = re.sub("#.*", "", path.read_text(encoding="utf-8"))
        for statement in filter(str.strip, re.split(r"\n(?=\S)", text)):
            if statement.startswith("include "):
                self.read(path.parent / statement.split()[1])
            else:
                self.define(statement)

    def define(self, statement: str) -> None:
        head, _, body = statement.partition(":")
        kind, *number, name = head.split()
        if kind == "enum":
            self.types[name] = Scalar("I", _enum_names(body))
            return
        structure = Structure(name, tuple(self._fields(body)))
        if kind == "struct":
            self.types[name] = structure
        else:
            (self.chunks if kind == "chunk" else self.extensions)[int(number[0])] = structure

    def _fields(self, body: str) -> Iterator[Field]:
        for group in filter(str.strip, body.split(",")):
            type_name, *names = words = group.split()
            if "if" not in names and "*" not in type_name:
                kind = self._type(type_name)
                yield from [Field(name, kind) for name in names or [DROPPED]]
                continue
            group, *versions = re.split(r" if version(<|>=)(\w+)$", " ".join(words))
            if versions and (self.version < int(versions[1], 0)) != (versions[0] == "<"):
                continue
            group, *era = re.split(r" if (early|late)$", group)
            if era and (era[0] == "late") != self.late:
                continue
            declaration, _, condition = group.partition(" if ")
            key, _, values = condition.partition("=")
            when = (key.removesuffix("!"), frozenset(values.split("|"))) if condition else None
            type_name, *names = declaration.split()
            type_name, _, times = type_name.partition("*")
            for name in names or [DROPPED]:
                yield Field(name, self._type(type_name), when, times, key.endswith("!"))

    def _type(self, name: str) -> Type:
        if name in self.types:
            return self.types[name]
        if name.endswith("[]"):
            return Array(self._type(name[:-2]))
        if name.endswith("[=]"):
            return Array(self._type(name[:-3]), shares_items=True)
        if name.endswith("?"):
            return Nullable(self._type(name[:-1]))
        return Scalar(f"{name[4:]}s") if name.startswith("skip") else self.types[name]


class Unpacking(Protocol):
    def unpack(self, layout: Struct) -> tuple[Any, ...]: ...


def is_plain(field: Field) -> bool:
    return isinstance(field.type, Scalar) and field.when is None and not field.times


def plain_reader(fields: list[Field]) -> Callable[[Unpacking, dict[str, Any]], None]:
    """Reads a run of plain numbers into a node, in one step."""
    scalars = [(field.name, field.type) for field in fields if isinstance(field.type, Scalar)]
    codes = (f"{calcsize(kind.code)}x" if name == DROPPED else kind.code for name, kind in scalars)
    layout = Struct("<" + "".join(codes))
    names = [name for name, _ in scalars if name != DROPPED]
    enums = [(name, kind.names) for name, kind in scalars if kind.names and name != DROPPED]

    def fill(cursor: Unpacking, node: dict[str, Any]) -> None:
        node.update(zip(names, cursor.unpack(layout)))  # noqa: B905 - A keyword is slow.
        for name, spellings in enums:
            node[name] = spellings.get(node[name], node[name])

    return fill


def _enum_names(body: str) -> dict[int, str]:
    names, value = {}, 0
    for word in body.split():
        number, _, pattern = word.rpartition("=")
        value = int(number, 0) if number else value
        before, choices, after = re.split("[{}]", pattern) if "{" in pattern else (pattern, "", "")
        for choice in choices.split(","):
            names[value] = before + choice + after
            value += 1
    return names
