"""A capture: its objects, and its events in the order that they were submitted."""

from enum import StrEnum
from types import UnionType
from typing import Any

from engine.capture import commands
from engine.capture.blob import Blob
from engine.capture.bookmarks import Bookmark
from engine.capture.bound import dispatches
from engine.capture.commands import Command
from engine.capture.pipelines import Pipeline, RootSignature, Shader, SourceFile
from engine.capture.record import Record
from engine.capture.resources import DescriptorHeap, Resource
from engine.capture.structures import Structure

CPU_QUEUE = 0  # Its events run after all earlier work that is free to run.


class EventKind(StrEnum):
    DRAW = "draw"
    DISPATCH = "dispatch"
    CLEAR = "clear"
    COPY = "copy"
    PRESENT = "present"
    SKIPPED = "skipped"
    MARKER = "marker"
    BARRIER = "barrier"
    SYNC = "sync"
    STATE = "state"


SHADING = (EventKind.DRAW, EventKind.DISPATCH)

_KINDS: tuple[tuple[type | UnionType, EventKind], ...] = (
    (commands.Draw, EventKind.DRAW),
    (commands.Dispatch | commands.DispatchRays, EventKind.DISPATCH),
    (commands.Clear, EventKind.CLEAR),
    (commands.Copy | commands.ResolveQueries | commands.StructureWork, EventKind.COPY),
    (commands.Present, EventKind.PRESENT),
    (commands.Skipped, EventKind.SKIPPED),
    (commands.Marker, EventKind.MARKER),
    (commands.Barrier, EventKind.BARRIER),
    (commands.Sync, EventKind.SYNC),
)
_RANKS = {
    command: rank
    for rank, (union, _) in enumerate(_KINDS)
    for command in getattr(union, "__args__", (union,))
}


def _rank(command: Command) -> int:
    if isinstance(command, commands.ExecuteIndirect):
        return _RANKS[commands.Dispatch if dispatches(command) else commands.Draw]
    return _RANKS.get(type(command), len(_KINDS))


class Event(Record, frozen=True):
    """One API call. A bundle's or secondary buffer's calls follow the call that runs it."""

    name: str  # The API's own, such as "DrawIndexedInstanced" or "vkCmdDraw".
    commands: tuple[Command, ...] = ()
    arguments: dict[str, Any] = {}  # The API's own, as JSON values, for people to read.
    queue: int = CPU_QUEUE
    thread: int | None = None  # The CPU thread and times, where the file records them.
    time_us: float | None = None
    duration_us: float | None = None

    @property
    def kind(self) -> EventKind:
        """That of its most notable command."""
        rank = min(map(_rank, self.commands)) if self.commands else len(_KINDS)
        return _KINDS[rank][1] if rank < len(_KINDS) else EventKind.STATE


class QueueKind(StrEnum):
    GRAPHICS = "graphics"
    COMPUTE = "compute"
    COPY = "copy"


class Queue(Record, frozen=True):
    kind: QueueKind = QueueKind.GRAPHICS
    name: str = ""


class Screenshot(Record, frozen=True):
    """What the author's GPU showed. It is only ever compared with a replay."""

    image: Blob  # A PNG or JPEG file, which may be smaller than the frame.
    lossy: bool = False


class Placement(Record, frozen=True):
    """The part of a heap of memory that a resource takes."""

    heap: int
    offset: int
    size: int  # Where only the driver knows it, the least that it can be.


class Capture(Record, frozen=True):
    """An event's id is its index in `events`."""

    api: str  # "Direct3D 12", "Direct3D 11" or "Vulkan".
    events: tuple[Event, ...]
    queues: dict[int, Queue]
    resources: dict[int, Resource]
    pipelines: dict[int, Pipeline]
    shaders: dict[int, Shader]
    files: dict[str, SourceFile]  # By relative path, with forward slashes and no "..".
    root_signatures: dict[int, RootSignature] = {}
    heaps: dict[int, DescriptorHeap] = {}
    screenshot: Screenshot | None = None
    origin: dict[str, str] = {}  # The tool and GPU. Never a machine or user name.
    missing_contents: dict[int, str] = {}  # Why a resource does not start as it did on the GPU.
    addresses: dict[int, int] = {}  # Of the buffers that pointers or indirect arguments can reach.
    placements: dict[
        int, Placement
    ] = {}  # Of textures that share memory, and what they share with.
    bookmarks: tuple[Bookmark, ...] = ()
    structures: dict[int, Structure] = {}  # The resources that are acceleration structures.
    unproven: str = ""  # Why its file may have been misread. Every answer says so.
    began_us: float | None = None  # When the frame began, on the clock of its events' times.
    first_event: int = 0  # Those before it are work of earlier frames, on which this one depends.
    # Resources that lack some work of earlier frames, which this one only overwrites. Each is right
    # once that event has run. One past the last event means never.
    unreplayed: dict[int, int] = {}

    def resource_name(self, resource: int) -> str:
        found = self.resources.get(resource)
        kind = "Acceleration structure" if resource in self.structures else type(found).__name__
        return (found.name or f"{kind} {resource}") if found else f"#{resource}"
