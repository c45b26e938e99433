"""The metadata of an LLVM 3.7 module: strings, references to values, and tuples of them."""

from typing import NamedTuple

from hlsl.bytecode.bitstream import Block
from hlsl.bytecode.errors import BytecodeError

MODULE_BLOCK = 8
METADATA_BLOCK = 15

_STRING, _VALUE, _NODE, _NAME, _DISTINCT_NODE, _KIND = range(1, 7)
_NAMED_NODE = 10


class ValueReference(NamedTuple):
    number: int  # Among the module's values.


Node = list["bytes | ValueReference | Node | None"]
Item = bytes | ValueReference | Node | None  # Debug information reads as None.


def named_metadata(module: Block) -> dict[str, Node]:
    items: Node = []
    nodes: list[tuple[Node, list[int]]] = []
    named: dict[str, Node] = {}
    name = ""
    for block in module.blocks(METADATA_BLOCK):
        for code, operands in block.records():
            if code == _NAME:
                name = bytes(operands).decode(errors="replace")
            elif code == _NAMED_NODE:
                nodes.append((named.setdefault(name, []), [number + 1 for number in operands]))
            elif code in (_NODE, _DISTINCT_NODE):
                node: Node = []
                nodes.append((node, list(operands)))
                items.append(node)
            elif code == _STRING:
                items.append(bytes(operands))
            elif code != _KIND:
                items.append(ValueReference(operands[1]) if code == _VALUE else None)
    for node, numbers in nodes:  # Filled last, since a node may name later ones.
        node.extend(items[number - 1] if number else None for number in numbers)
    return named


def as_node(item: Item) -> Node:
    if item is not None and not isinstance(item, list):
        raise BytecodeError("the DXIL metadata is damaged")
    return item or []


def as_bytes(item: Item) -> bytes:
    if not isinstance(item, bytes):
        raise BytecodeError("the DXIL metadata is damaged")
    return item


def as_text(item: Item) -> str:
    return as_bytes(item).decode(errors="replace")
