"""Prepares and runs clears, copies, and the contents that a user puts in place of an output."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from math import prod

import numpy as np
from msgspec.structs import replace

from engine.capture import commands
from engine.capture.commands import Clear, Copy, Rect
from engine.capture.errors import CaptureError
from engine.capture.resources import Buffer, Texture, TextureView
from engine.formats.storage import layout_of
from engine.formats.table import info
from engine.pipeline.texture.stored import Stored, TextureError, viewed
from engine.pipeline.texture.transfer import PlaneFill, initial_contents, perform, plane_fills
from engine.replay.events.timeline import Action, destination_of
from engine.replay.memory.resources import Block, Resources
from engine.replay.planning.overrides import Output, Patch
from engine.replay.planning.work import CannotRun, Replacement, Transfer, Work
from engine.replay.session import Session
from engine.replay.shaders.compilations import digest
from hlsl.ir.machine import Bytes, Machine


def source_of(command: Clear | Copy) -> int | None:
    if isinstance(command, Clear | commands.WriteBuffer | commands.WriteTexture):
        return None
    return command.source if isinstance(command.source, int) else command.source.resource


def prepare_transfer(resources: Resources, action: Action) -> Iterator[Work]:
    command = action.command
    assert isinstance(command, Clear | Copy)
    to, start = destination_of(command), source_of(command)
    if isinstance(command, Clear) and not to:
        return
    writes = resources.owners(to)
    try:
        destination = resources.require(to)
        source = None if start is None else resources.require(start)
    except CaptureError as error:
        yield Work(rank=action.rank, omissions=[CannotRun(str(error)).at(action)], writes=writes)
        return
    reads = frozenset([source.owner] if source else [])
    whole = destination.owner == to and reads != writes and _covers(command, destination, source)
    yield Transfer(
        rank=action.rank,
        actions=[action],
        reads=reads,
        writes=writes,
        overwrites=writes if whole else frozenset(),
        command=command,
        fills=_fills(command, destination) if whole and isinstance(command, Clear) else (),
    )


def run_transfer(
    work: Transfer, machine: Machine, resources: Resources, arrays: Mapping[int, Bytes]
) -> None:
    def find(resource: int) -> Stored:
        block = resources.require(resource)
        return block.within(arrays[block.owner])

    with contextlib.suppress(TextureError):  # What fits has been done. Validation says the rest.
        perform(machine, work.command, find)


def _covers(command: Clear | Copy, destination: Block, source: Block | None) -> bool:
    """Whether it is sure to write all of its destination."""
    resource = destination.resource
    if isinstance(command, commands.CopyResource) and source:
        if isinstance(resource, Texture) and isinstance(source.resource, Texture):
            return layout_of(resource) == layout_of(source.resource)
        return type(resource) is type(source.resource) and source.size >= destination.size
    if isinstance(command, commands.WriteBuffer) and isinstance(resource, Buffer):
        return command.destination.offset == 0 and command.data.size >= resource.size
    if not (isinstance(command, Clear) and isinstance(resource, Texture)):
        return False
    about = info(resource.format)
    if isinstance(command, commands.ClearColor):
        every_plane = about.planes == 1
    else:
        keeps_stencil = about.stores_stencil and command.stencil is None
        every_plane = command.depth is not None and not keeps_stencil
    return every_plane and not about.compressed and _clears_all(command, resource)


def _fills(command: Clear, block: Block) -> Sequence[PlaneFill]:
    """Of one that covers its texture. None unless they set every byte, which padding rules out."""
    assert isinstance(block.resource, Texture)
    try:
        fills = plane_fills(command, block.resource)
    except TextureError:
        return ()
    levels = {fill.level for fill in fills}
    sizes = (prod((a.width, a.height, a.layers, a.samples, a.texel_bytes)) for a in levels)
    return fills if sum(sizes) == block.size else ()


def _clears_all(command: Clear, texture: Texture) -> bool:
    if not isinstance(command.view, TextureView) or texture.mips > 1:
        return False
    try:
        part = viewed(texture, command.view)
    except TextureError:
        return False
    rects = command.rects or [Rect(0, 0, texture.width, texture.height)]
    return part.layers == part.levels[0].layers and any(
        max(r.left, r.top) <= 0 and r.right >= texture.width and r.bottom >= texture.height
        for r in rects
    )


def prepare_replacement(session: Session, edit: Output) -> Work:
    block = session.resources.require(edit.resource)
    name, is_patch = session.capture.resource_name(edit.resource), isinstance(edit, Patch)
    if isinstance(edit, Patch) and not 0 <= edit.offset <= block.size - len(edit.data):
        raise CaptureError(f"an edit writes at byte {edit.offset}, which is outside {name}")
    if isinstance(block.resource, Buffer) == (edit.data is None):
        raise CaptureError(f"{name} takes {'bytes' if edit.data is None else 'images'}")
    writes, rank = frozenset([block.owner]), session.timeline.rank(edit.event)
    return Replacement(
        rank=rank,
        actions=[session.timeline.view_from(edit.event)],
        writes=writes,
        overwrites=writes if block.owner == edit.resource and not is_patch else frozenset(),
        identity=digest("output", session.number_of(edit)),
        edit=edit,
    )


def run_replacement(work: Replacement, resources: Resources, arrays: Mapping[int, Bytes]) -> None:
    """As with a resource's initial contents, what the edit leaves out is zero."""
    block, edit = resources.require(work.edit.resource), work.edit
    if isinstance(edit, Patch):
        part = block.within(arrays[block.owner]).data[edit.offset :][: len(edit.data)]
        part[:] = np.frombuffer(edit.data, np.uint8)
        return
    if isinstance(block.resource, Buffer):
        contents = initial_contents(Buffer(block.size, contents=edit.data))
    else:
        contents = initial_contents(replace(block.resource, contents=edit.images))
    np.copyto(block.within(arrays[block.owner]).data, contents)
