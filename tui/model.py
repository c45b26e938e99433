"""What the user has chosen. Panes never talk to each other: they change this, and follow it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import chain
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.capture.model import EventKind
from engine.capture.resources import Texture, TextureView
from engine.debug.inspect.viewing import Image, Look, Picture
from engine.formats.dxgi import Format
from engine.pipeline.texture.readback import decode_array
from engine.replay import Job, Replay
from engine.replay.analysis.caveats import Caveats
from engine.workspace.workspace import Workspace
from hlsl.classes import dataclass
from hlsl.ir.interpreter import Interpreter
from hlsl.ir.machine import Bytes, Machine
from tui.jobs import Jobs
from tui.text import Line
from tui.widgets.viewport import Point

SHADING = (EventKind.DRAW, EventKind.DISPATCH)
_GIVING_WAY_SECONDS = 0.5


class Topic(Enum):
    EDITS = auto()  # They have changed, and are yet to be tried.
    FRAME = auto()  # The edits have been tried: see `workspace.status`.
    EVENT = auto()
    VIEW = auto()  # Which texture is to be shown, or what lies over it.
    IMAGE = auto()  # `shown` has arrived, or `look` has changed.
    PIXEL = auto()
    PLACE = auto()  # The file and line.
    PAUSE = auto()
    MARKS = auto()  # Breakpoints, or the source gutter.


@dataclass(frozen=True, eq=False)
class Shown:
    """The image on screen. Its texels are decoded only as they are asked for."""

    view: TextureView
    texture: Texture
    name: str
    format: Format  # That of the texels.
    texels: Bytes
    machine: Callable[[], Machine]
    srgb: bool
    caveats: Caveats
    sample: int
    layer: "Layer | None" = None

    @property
    def size(self) -> Point:
        return self.texels.shape[1], self.texels.shape[0]

    @cached_property
    def values(self) -> Image:
        """All of them, which is work for a worker."""
        return self.decode(self.texels)

    def decode(self, texels: Bytes) -> Image:
        return decode_array(self.machine(), self.format, texels).astype(np.float32, copy=False)

    def exact(self, x: int, y: int, count: int = 1) -> NDArray[Any]:
        """A few pixels of a row, with integers as integers. It waits for no other thread."""
        return decode_array(Interpreter(), self.format, self.texels[y, x : x + count])


class Layer(NamedTuple):
    """What an overlay puts in the image's place. It has the image's size."""

    picture: Picture
    legend: Line = ()
    describe: Callable[[int, int], str] | None = None  # What it says of a pixel.
    fine: NDArray[Any] | None = None  # True at pixels that scaling down must not lose.


class Overlay(NamedTuple):
    """`draw` is called on a worker with the replay, the event and the plain image, again whenever
    one of them changes."""

    name: str
    draw: Callable[[Replay, int, Shown], Layer]


class Model:
    def __init__(self, workspace: Workspace, jobs: Jobs, event: int | None) -> None:
        self.workspace = workspace
        self.jobs = jobs
        self.event = last_work(workspace) if event is None else event
        self.replays = 0
        self.opened = False  # As `ready`, but only once the panes have been told.
        self.skipped: dict[int, str] = {}
        self.view: TextureView | None = None  # None follows the event.
        self.sample = 0
        self.look = Look()
        self.overlay: Overlay | None = None
        self.shown: Shown | None = None
        self.size: Point | None = None  # That of the first image.
        self.pixel: Point | None = None  # None until the user or the debugger chooses one.
        self.file: str | None = None
        self.line = 1
        self.gutter: Callable[[str, int], Line] | None = None  # By file and line; all one width.
        # Gives what to do on the worker between compiling an edit and replaying it.
        self.previewer: Callable[[], Callable[[Replay], None] | None] = lambda: None
        # Set by work that would share Python's lock with replaying an edit, once it is done.
        self.goes_first: Event | None = None
        self._followers: dict[Topic, list[Callable[[], object]]] = defaultdict(list)

    def follow(self, follower: Callable[[], object], *topics: Topic) -> None:
        for topic in topics:
            self._followers[topic].append(follower)

    def announce(self, *topics: Topic) -> None:
        for follower in dict.fromkeys(f for topic in topics for f in self._followers[topic]):
            follower()

    @property
    def ready(self) -> bool:
        """Whether the edits that it opened with have been tried."""
        return self.workspace.status.edits is not None and bool(self.workspace.capture.events)

    @property
    def cancelled(self) -> bool:
        """Whether the frame is older than the edits, and nothing is being done about it."""
        return self.workspace.stale and not any(map(self.jobs.busy, ("events", "replay")))

    def replay(self, job: Job) -> Replay:
        return self.workspace.replay.with_job(job)

    @property
    def kind(self) -> EventKind | None:
        events = self.workspace.capture.events
        return events[self.event].kind if events else None

    @property
    def cursor(self) -> Point:
        """The chosen pixel, if the image has it; else the middle."""
        if not self.shown:
            return self.pixel or (0, 0)
        width, height = self.shown.size
        x, y = self.pixel or (-1, -1)
        return (x, y) if 0 <= x < width and 0 <= y < height else (width // 2, height // 2)

    def select(self, event: int) -> None:
        if event != self.event:
            self.event = event
            self.announce(Topic.EVENT)

    def point_at(self, pixel: Point) -> None:
        self.pixel = pixel
        self.announce(Topic.PIXEL)

    def show_line(self, file: str, line: int) -> None:
        self.file, self.line = file, line
        self.announce(Topic.PLACE)

    def show_view(self, view: TextureView | None) -> None:
        if view is None or self.shown is None or view.resource != self.shown.view.resource:
            self.sample, self.look = 0, Look()
        self.view = view
        self.announce(Topic.VIEW)

    def show_overlay(self, overlay: Overlay | None) -> None:
        self.overlay = overlay
        self.announce(Topic.VIEW)

    def set_look(self, look: Look) -> None:
        self.look = look
        self.announce(Topic.IMAGE)

    def edited(self) -> None:
        """Replays after a change to the workspace's edits. A newer change cancels it."""
        event = self.event if self.workspace.capture.events else None
        self.replays += 1
        preview = self.previewer()
        self.announce(Topic.EDITS)
        first, self.goes_first = self.goes_first, None

        def compiled(replay: Replay) -> None:
            if first:
                first.wait(_GIVING_WAY_SECONDS)
            if preview:
                preview(replay)

        self.jobs.start(
            "replay",
            lambda job: self.workspace.refresh(job, event, compiled),
            lambda status: self._replayed(),
            activity="Replaying",
        )

    def _replayed(self) -> None:
        self.opened = True
        self.announce(Topic.FRAME)


def last_work(workspace: Workspace) -> int:
    """The event to open on. An overlay such as ImGui's is drawn last, and seldom has source."""
    capture = workspace.capture
    backwards = range(len(capture.events) - 1, -1, -1)

    def last(*kinds: EventKind) -> Iterator[int]:
        return (n for n in backwards if capture.events[n].kind in kinds)

    def has_source(event: int) -> bool:
        pipeline = capture.pipelines.get(workspace.events.all[event].pipeline)
        shader = getattr(pipeline, "pixel_shader", 0) or getattr(pipeline, "shader", 0)
        return shader in with_source

    with_source = {number for number, shader in capture.shaders.items() if shader.source}
    mixed = 0 < len(with_source) < len(capture.shaders)
    preferred = filter(has_source, last(*SHADING)) if mixed else ()
    return next(chain(preferred, last(*SHADING), last(EventKind.CLEAR, EventKind.COPY)), 0)
