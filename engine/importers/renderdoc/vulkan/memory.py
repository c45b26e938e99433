"""Buffers, and the device memory that RenderDoc saves their contents by."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from engine.capture.commands import Command, Skipped, TextureLocation, WriteBuffer
from engine.capture.resources import Address, Buffer, BufferView, Plane
from engine.formats.dxgi import Format
from engine.importers.renderdoc.builder import Builder, Commands, Objects
from engine.importers.renderdoc.contents import footprint, write_packed
from engine.importers.renderdoc.recording import Data, Node
from engine.importers.renderdoc.vulkan.values import WHOLE_SIZE, to_format


class _Span(NamedTuple):
    """The part of an allocation that a resource covers."""

    start: int
    end: int
    resource: int


class Memory:
    """Each buffer holds its own contents, so that a replay unpacks no more than it reads. Only
    buffers that overlap become aliases, of one more buffer that covers them all."""

    def __init__(self, builder: Builder) -> None:
        self.views: Objects[BufferView] = Objects("buffer view")
        self.contents: dict[int, Data] = {}
        self._builder = builder
        self._buffers: dict[int, list[_Span]] = defaultdict(list)
        self._linear_sizes: dict[int, int] = {}
        self._linear_images: dict[int, list[_Span]] = defaultdict(list)

    def create_buffer(self, call: Node) -> None:
        self._builder.buffers[call["id"]] = Buffer(call["info"]["size"])

    def create_view(self, call: Node) -> None:
        info = call["info"]
        self.views[call["id"]] = self.view(info, to_format(info["format"]))

    def view(self, info: Node, format: Format = Format.UNKNOWN) -> BufferView:
        buffer, offset, size = info["buffer"], info["offset"], info["range"]
        available = max(self._builder.buffers[buffer].size - offset, 0)
        return BufferView(buffer, offset, available if size == WHOLE_SIZE else size, format=format)

    def note_image(self, call: Node) -> None:
        if call["info"]["tiling"] == "LINEAR" and "requirements" in call:
            self._linear_sizes[call["id"]] = call["requirements"]["size"]

    def bind(self, call: Node) -> None:
        for info in call.get("pBindInfos", [call]):
            resource, memory, start = info["object"], info["memory"], info["memoryOffset"]
            if buffer := self._builder.buffers.get(resource):
                self._buffers[memory].append(_Span(start, start + buffer.size, resource))
            elif size := self._linear_sizes.get(resource):
                self._linear_images[memory].append(_Span(start, start + size, resource))

    def place_buffers(self) -> None:
        """Once all are bound, and all contents are known."""
        buffers = self._builder.buffers
        for memory, spans in self._buffers.items():
            self._buffers[memory] = [self._owner(memory, run) for run in _overlapping(spans)]
            for start, end, owner in self._buffers[memory] if memory in self.contents else ():
                contents = self.contents[memory].part(start, end - start).blob()
                buffers[owner] = replace(buffers[owner], contents=contents)

    def _owner(self, memory: int, run: list[_Span]) -> _Span:
        if len(run) == 1:
            return run[0]
        buffers = self._builder.buffers
        whole = _Span(run[0].start, max(span.end for span in run), self._builder.new_id())
        name = self._builder.names.get(memory, f"Memory {memory}")
        buffers[whole.resource] = Buffer(whole.end - whole.start, name)
        for start, _, buffer in run:
            alias = Address(whole.resource, start - whole.start)
            buffers[buffer] = replace(buffers[buffer], alias=alias)
        return whole

    def mapped_write(self, call: Node) -> Commands:
        place = call.get("range", call)
        return self._write(place["memory"], place["offset"], call["data"])

    def _write(self, memory: int, offset: int, data: Data) -> Iterator[Command]:
        for start, end, resource in (*self._buffers[memory], *self._linear_images[memory]):
            first, last = max(start, offset), min(end, offset + data.size)
            if first >= last:
                continue
            part = data.part(first - offset, last - first)
            if resource in self._builder.buffers:
                yield WriteBuffer(Address(resource, first - start), part.blob())
            elif self._is_packed(resource):
                place = TextureLocation(resource)
                yield from write_packed(self._builder, place, first - start, part)
            else:
                reason = "The CPU wrote to a linear image whose row pitch is not in the capture"
                yield Skipped(reason, (resource,))

    def _is_packed(self, image: int) -> bool:
        """If its texels take up all of its memory, there is only one way for them to lie."""
        texture = self._builder.textures[image]
        packed = footprint(texture.format, Plane.MAIN, texture.width, texture.height)
        return packed.slice_pitch * texture.depth == self._linear_sizes[image]


def _overlapping(spans: list[_Span]) -> list[list[_Span]]:
    runs: list[list[_Span]] = []
    end = 0
    for span in sorted(spans):
        if span.start >= end or not runs:
            runs.append([])
        runs[-1].append(span)
        end = max(end, span.end)
    return runs
