"""Where a file's frames are, found from the headers of its blocks alone."""

from dataclasses import field
from pathlib import Path
from struct import Struct

from engine.capture.errors import CaptureError
from engine.importers.containers.gfxr.blocks import Block, BlockFile, Damage, Kind
from engine.importers.containers.gfxr.parameters import decoder
from hlsl.classes import dataclass

VULKAN_FAMILY = 1

_OPENXR_FAMILY = 7
_END_MARKER = 2
_THREAD = Struct("<Q")
_BOUNDARIES = ("vkQueuePresentKHR", "vkFrameBoundaryANDROID")
_SUBMITS = ("vkQueueSubmit", "vkQueueSubmit2")


@dataclass(frozen=True)
class FrameSummary:
    number: int  # From 1.
    blocks: range
    finished: bool = True  # Otherwise the file ends before it is presented.


@dataclass
class Index:
    frames: list[FrameSummary] = field(default_factory=list)
    damage: str = ""  # Why nothing after the last of them can be read.

    def choose(self, number: int | None) -> FrameSummary:
        """By default, the last that was finished."""
        if not self.frames:
            cause = self.damage and f"{self.damage}, before the end of its first frame"
            raise CaptureError(cause or "it holds no Vulkan calls")
        if number is None:
            return next((each for each in self.frames[::-1] if each.finished), self.frames[-1])
        if not 1 <= number <= len(self.frames):
            known = f"its frames are 1 to {len(self.frames)}"
            then = f", and then {self.damage}" if self.damage else ""
            raise CaptureError(f"the capture has no frame {number}: {known}{then}")
        return self.frames[number - 1]


def list_frames(path: Path) -> Index:
    """Raises CaptureError or OSError."""
    return index_frames(BlockFile(path))


def index_frames(file: BlockFile) -> Index:
    scan = _Scan()
    try:
        for block in file.blocks():
            scan.add(block)
    except Damage as error:
        scan.index.damage = str(error)
    return scan.finish()


def call_name(number: int) -> str:
    return decoder().names.get(number & 0xFFFF) or f"Unknown call {number & 0xFFFF:#x}"


def thread_of(block: Block) -> int:
    if block.size < _THREAD.size:
        raise block.source.damage(block.at)
    thread: int = _THREAD.unpack_from(block.head)[0]
    return thread


def _numbers_of(calls: tuple[str, ...]) -> set[int]:
    return {number for number, name in decoder().names.items() if name.startswith(calls)}


class _Scan:
    """A frame ends at a present. Newer files also mark each end, which only adds those of programs
    that end their frames in another way. A trimmed file's state comes before its first frame."""

    def __init__(self) -> None:
        self.index = Index()
        self._start = self._position = 0
        self._calls: set[int] = set()  # Those of the frame so far.
        self._has_work = self._is_vulkan = False
        self._is_marked = True  # The last end has had its marker.
        self._in_state = self._is_direct3d = False
        self._boundaries, self._submits = _numbers_of(_BOUNDARIES), _numbers_of(_SUBMITS)

    def add(self, block: Block) -> None:
        self._position += 1
        family = block.number >> 16
        if block.kind == Kind.FUNCTION_CALL and family == VULKAN_FAMILY:
            thread_of(block)  # Refuses one that is too short to be a call.
            self._calls.add(block.number & 0xFFFF)
            self._is_vulkan = True
            if block.number & 0xFFFF in self._boundaries and not self._in_state:
                self._end_frame()
                self._is_marked = False
        elif block.kind == Kind.FRAME_MARKER and block.number == _END_MARKER:
            if self._is_marked and not self._in_state:
                self._end_frame()
            self._is_marked = True
        elif block.kind == Kind.STATE_MARKER:
            self._in_state = block.number != _END_MARKER
            self._start = self._position
            self._calls.clear()
        elif block.kind in (Kind.FUNCTION_CALL, Kind.METHOD_CALL) and family != _OPENXR_FAMILY:
            self._is_direct3d = True

    def finish(self) -> Index:
        """Work after the last present is a frame too: a program may present nothing, or crash."""
        frames = self.index.frames
        if frames:
            has_more = bool(self._calls & self._submits) and not self._in_state
        else:
            has_more = self._is_vulkan and not self.index.damage
        if has_more:
            self._end_frame(finished=False)
        if self._is_direct3d and not self._has_work:
            raise CaptureError(
                "this is a GFXReconstruct capture of Direct3D; only those of Vulkan can be opened"
            )
        return self.index

    def _end_frame(self, finished: bool = True) -> None:
        self._has_work |= bool(self._calls & (self._boundaries | self._submits))
        frames, blocks = self.index.frames, range(self._start, self._position)
        frames.append(FrameSummary(len(frames) + 1, blocks, finished))
        self._start = self._position
        self._calls.clear()
