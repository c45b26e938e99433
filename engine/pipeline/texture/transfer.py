"""Initial contents, clears and copies, on the resources' own arrays."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from engine.capture.blob import Blob
from engine.capture.commands import (
    Blit,
    BufferLocation,
    Clear,
    ClearColor,
    ClearDepthStencil,
    Copy,
    CopyBuffer,
    CopyResource,
    CopyTexture,
    Rect,
    Resolve,
    TextureLocation,
    WriteBuffer,
    WriteTexture,
)
from engine.capture.record import Int3
from engine.capture.resources import (
    Buffer,
    BufferView,
    Image,
    Plane,
    Resource,
    Subresource,
    Texture,
    TextureView,
)
from engine.formats.dxgi import Format
from engine.formats.storage import MipLayout
from engine.formats.table import info
from engine.pipeline.filling import fill
from engine.pipeline.pages import zeroed
from engine.pipeline.texture import regions
from engine.pipeline.texture.blit import blit, resolve
from engine.pipeline.texture.compressed import decode_blocks
from engine.pipeline.texture.convert import encode_color
from engine.pipeline.texture.stored import (
    Stored,
    TextureError,
    checked_layout,
    viewed,
    viewed_bytes,
)
from hlsl.ir.machine import MAX_BUFFER_SIZE, Bytes, Machine


def storage_size(resource: Resource) -> int:
    """Raises TextureError for a resource that cannot be stored."""
    if isinstance(resource, Texture):
        return checked_layout(resource).size
    if not 0 <= resource.size <= MAX_BUFFER_SIZE:
        raise TextureError("a buffer cannot be larger than 2 GiB")
    return resource.size


def initial_contents(resource: Resource) -> Bytes:
    """A new array with what the resource holds at the start of the frame."""
    data = zeroed(storage_size(resource))
    if isinstance(resource, Texture):
        for image in resource.contents:
            stored = Stored(resource, data)
            decode_region(stored, *load_image(stored, image))
    elif resource.contents:
        contents = _bytes_of(resource.contents)[: resource.size]
        data[: len(contents)] = contents
    return data


def initial_texel(texture: Texture, location: TextureLocation, sample: int) -> Bytes | None:
    """As in `initial_contents`. None if that is the quicker way to it. The texel must exist."""
    layout = checked_layout(texture)
    if info(texture.format).compressed:
        return None
    level, (x, y, layer) = regions.level_at(layout, location), regions.origin_of(location)
    size, blocks = level.texel_bytes, (level.width, level.height, level.layers // layout.slices)
    for image in reversed(texture.contents):
        own, z = TextureLocation(0, image.subresource), layer - image.subresource.slice
        if regions.level_at(layout, own) != level or image.sample not in (None, sample):
            continue
        box = regions.place_box(image.data.size, image.footprint, (0, 0, 0), blocks, size)
        if box and y < box.blocks[1] and 0 <= z < box.blocks[2]:
            offset = box.start + z * box.layer_pitch + y * box.row_pitch + x * size
            data = image.data.read_part(offset, size)
            return None if data is None else np.frombuffer(data, np.uint8)
    return np.zeros(size, np.uint8)


def perform(machine: Machine, command: Clear | Copy, find: Callable[[int], Stored]) -> None:
    """Changes the destination's array in place. `find` takes a resource's id.

    Raises TextureError for a command that makes no sense. One that only overruns a resource does
    the part that fits before it raises.
    """
    match command:
        case ClearColor(view=BufferView() as view):
            _clear_buffer(command, view, find(view.resource))
        case ClearColor(view=view):
            _clear(machine, command, find(view.resource))
        case ClearDepthStencil(view=view):
            stored = find(view.resource)
            for clear in _plane_clears(command, stored.resource):
                _clear(machine, clear, stored)
        case CopyResource(destination, source):
            _copy_resource(find(destination), find(source))
        case CopyBuffer(destination, source, size):
            data = _buffer(find(source.resource), source.offset)[: max(size, 0)]
            _write(_buffer(find(destination.resource), destination.offset), data, size)
        case WriteBuffer(destination):
            write_buffer(command, find(destination.resource))
        case CopyTexture(destination, source):
            _copy_texture(command, find(destination.resource), find(source.resource))
        case WriteTexture(destination, extent, blob, footprint):
            copy = CopyTexture(destination, BufferLocation(0, footprint), extent)
            _copy_texture(
                copy, find(destination.resource), Stored(Buffer(blob.size), _bytes_of(blob))
            )
        case Blit(destination=destination, source=source):
            blit(machine, command, find(destination.resource), find(source.resource))
        case Resolve(destination, source):
            resolve(machine, command, find(destination.resource), find(source.resource))


def write_buffer(command: WriteBuffer, stored: Stored) -> None:
    """As `perform`."""
    _write(_buffer(stored, command.destination.offset), _bytes_of(command.data), command.data.size)


def _bytes_of(blob: Blob) -> Bytes:
    return np.frombuffer(blob.read(), np.uint8)


def load_image(stored: Stored, image: Image) -> tuple[TextureLocation, Int3]:
    """Leaves compressed blocks to be decoded, and returns which they are."""
    layout, location = regions.texture_layout(stored), TextureLocation(0, image.subresource)
    level = regions.level_at(layout, location)
    blocks = (level.width, level.height, level.layers // layout.slices)
    source = regions.buffer_box(
        _bytes_of(image.data), image.footprint, (0, 0, 0), blocks, level.texel_bytes
    )
    destination = regions.texture_box(stored, location, blocks)
    if image.sample is not None:
        destination = destination[:, image.sample : image.sample + 1]
    regions.assign(destination, source)
    return location, blocks


def decode_region(stored: Stored, location: TextureLocation, blocks: Int3) -> None:
    """Brings a compressed texture's decoded texels up to date with these blocks."""
    layout = regions.texture_layout(stored)
    column, row, z = regions.in_blocks(layout, regions.origin_of(location))
    x, y = column * info(layout.format).block_width, row * info(layout.format).block_height
    for plane, format in enumerate(layout.decodings, 1):
        texels = layout.mip(location.subresource.mip, plane).padded(stored.data)
        for layer, samples in enumerate(regions.texture_box(stored, location, blocks), z):
            if samples.size:
                decoded = decode_blocks(format, samples[0])
                regions.assign(texels[layer : layer + 1, :, y:, x:], decoded[None, None])


def _clear(machine: Machine, command: ClearColor, stored: Stored) -> None:
    assert isinstance(command.view, TextureView)
    if not isinstance(stored.resource, Texture) or info(stored.resource.format).compressed:
        raise TextureError("only an uncompressed texture can be cleared through a texture view")
    part = viewed(stored.resource, command.view)
    level = part.levels[0]
    layers = regions.whole_texels(level.texels(stored.data)[part.first_layer :][: part.layers])
    texel = regions.whole_texels(encode_color(part.format, command.color, bits=command.bits))
    for r in command.rects or [Rect(0, 0, level.width, level.height)]:
        fill(layers[:, :, _span(r.top, r.bottom), _span(r.left, r.right)], texel, machine.threads)


class PlaneFill(NamedTuple):
    """A clear of all of a plane's first mip."""

    level: MipLayout
    format: Format
    clear: ClearColor

    @property
    def texel(self) -> Bytes:
        return encode_color(self.format, self.clear.color, bits=self.clear.bits)


def plane_fills(command: Clear, texture: Texture) -> list[PlaneFill]:
    """Of a clear that covers an uncompressed texture. Raises TextureError."""
    fills = []
    for clear in [command] if isinstance(command, ClearColor) else _plane_clears(command, texture):
        assert isinstance(clear.view, TextureView)
        part = viewed(texture, clear.view)
        fills.append(PlaneFill(part.levels[0], part.format, clear))
    return fills


def _plane_clears(command: ClearDepthStencil, texture: Resource) -> Iterator[ClearColor]:
    if not isinstance(texture, Texture):
        raise TextureError("a buffer is used as a texture")
    if command.depth is not None and texture.format is not Format.S8_UINT:
        view, depth = replace(command.view, plane=Plane.MAIN), min(max(0, command.depth), 1)
        yield ClearColor(view, (depth,) * 4, rects=command.rects)
    if command.stencil is not None and info(texture.format).stores_stencil:
        view = replace(command.view, plane=Plane.STENCIL)
        yield ClearColor(view, (command.stencil,) * 4, rects=command.rects, bits=True)


def _clear_buffer(command: ClearColor, view: BufferView, stored: Stored) -> None:
    format = view.format or Format.R32_UINT
    if not info(format).supported or info(format).compressed:
        raise TextureError(f"a buffer cannot be cleared as {format.name}")
    texel = encode_color(format, command.color, bits=command.bits)
    part = viewed_bytes(view, len(_buffer(stored, 0)))
    count = len(part) // len(texel)
    elements = stored.data[part.start :][: count * len(texel)].reshape(count, len(texel))
    for rect in command.rects or [Rect(0, 0, count, 1)]:
        regions.whole_texels(elements)[_span(rect.left, rect.right)] = regions.whole_texels(texel)


def _span(start: int, stop: int) -> slice:
    return slice(max(start, 0), max(stop, 0))


def _buffer(stored: Stored, offset: int) -> Bytes:
    if not isinstance(stored.resource, Buffer):
        raise TextureError("a texture is used as a buffer")
    if offset < 0:
        raise TextureError("an offset into a buffer is negative")
    return stored.data[offset:]


def _write(destination: Bytes, source: Bytes, size: int) -> None:
    fits = min(len(destination), len(source))
    destination[:fits] = source[:fits]
    if fits < size:
        raise TextureError(f"only {fits} of the {size} bytes lie within the buffer")


def _copy_resource(destination: Stored, source: Stored) -> None:
    if isinstance(source.resource, Buffer):
        _write(_buffer(destination, 0), source.data, len(source.data))
        return
    ours, theirs = regions.texture_layout(destination), regions.texture_layout(source)
    if ours == theirs:
        destination.data[:] = source.data
        return
    for plane in list(Plane)[: min(info(ours.format).planes, info(theirs.format).planes)]:
        for mip in range(theirs.mips):
            whole = TextureLocation(0, Subresource(mip, 0, plane))
            _copy_texture(CopyTexture(whole, whole, theirs.extent(mip)), destination, source)


def _copy_texture(command: CopyTexture, destination: Stored, source: Stored) -> None:
    sides = ((destination, command.destination), (source, command.source))
    textures = [(stored, at) for stored, at in sides if isinstance(at, TextureLocation)]
    if not textures:
        raise TextureError("a texture copy has a buffer on both sides")
    layout = regions.texture_layout(textures[-1][0])
    blocks = regions.in_blocks(layout, command.extent)
    size = regions.level_at(layout, textures[-1][1]).texel_bytes
    boxes = [
        regions.texture_box(stored, at, blocks)
        if isinstance(at, TextureLocation)
        else regions.buffer_box(
            _buffer(stored, 0), at.footprint, regions.in_blocks(layout, at.origin), blocks, size
        )
        for stored, at in sides
    ]
    copied = regions.assign(*boxes)
    if isinstance(command.destination, TextureLocation):
        decode_region(destination, command.destination, copied)
    if copied != blocks and 0 not in blocks:
        raise TextureError("part of the copied region lies outside its source or destination")
