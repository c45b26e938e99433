"""Loads, stores and atomic operations on resources, given the text of their operands."""

from collections.abc import Sequence
from typing import NamedTuple

from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer.expressions import Component, construct, plus
from hlsl.bytecode.writer.resources import MULTISAMPLED, Resource
from hlsl.reflection import Shape

# By whether it waits for the group, and orders device memory and group memory.
_BARRIERS = {(True, True): "All", (True, False): "Device", (False, True): "Group"}


class Handle(NamedTuple):
    resource: Resource
    text: str

    def call(self, method: str, *arguments: str) -> str:
        """Empty arguments are left out."""
        return f"{self.text}.{method}({', '.join(filter(None, arguments))})"


def barrier(device: bool, group: bool, wait: bool) -> str:
    scope = _BARRIERS.get((device, group), "Group")
    return f"{scope}MemoryBarrier{'WithGroupSync' if wait else ''}();"


def word_index(offset: str, word_bytes: int = 4) -> str:
    if offset.removesuffix("u").isdecimal():
        return str(int(offset.removesuffix("u")) // word_bytes)
    return f"{offset} / {word_bytes}"


def structure_word(handle: Handle, element: str, offset: str, step: int = 0) -> Component:
    index = plus(word_index(offset, handle.resource.word_bytes), step)
    return handle.resource.field(f"{handle.text}[{element}]", index)


def load_texel(handle: Handle, place: str, mip_or_sample: str, offset: str = "") -> str:
    """Gives four components, whatever the resource is declared with."""
    resource = handle.resource
    arguments = [place]
    if resource.shape in MULTISAMPLED:
        arguments.append(mip_or_sample)
    elif resource.shape != Shape.BUFFER and not resource.writable:
        arguments = [construct("int", [place, mip_or_sample], resource.geometry.coordinates + 1)]
    loaded = handle.call("Load", *arguments, offset)
    if resource.components == 4:
        return loaded
    return construct(resource.scalar, [loaded, *("0", "0", "1")[resource.components - 1 :]], 4)


def atomic(operation: str, place: str | tuple[Handle, str], arguments: Sequence[str]) -> str:
    """`place` is a variable, or a raw buffer and an address. `operation` is such as "Add"."""
    if isinstance(place, str):
        return f"Interlocked{operation}({', '.join([place, *arguments])});"
    handle, address = place
    return handle.call(f"Interlocked{operation}", address, *arguments) + ";"


def prepare_atomic(resource: Resource, ordering: str) -> str:
    """Makes the declaration fit, and returns the type that the operands must have.

    `ordering` is the type that a minimum or maximum compares as, and is otherwise empty.
    """
    if resource.shape == Shape.RAW:
        return ordering or "uint"
    if resource.scalar in ("float", "half", "uint16_t"):
        raise BytecodeError(f"{resource.name} has atomic operations but no 32-bit integers")
    resource.components, resource.indexed = 1, True
    if ordering:
        resource.order_as(ordering)
    return resource.scalar
