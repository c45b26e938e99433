"""Which event of one frame is which in another frame of the same program.

Events that look alike are matched in order, if both frames have as many of them. Objects with one
mesh may be sorted afresh in each frame, so what a draw is given must also be nearer to what its
match is given than to what any other is.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.capture.model import SHADING, EventKind
from engine.capture.resources import BufferView, TextureView
from engine.replay import Replay
from engine.workspace.workspace import Workspace
from hlsl.reflection import RegisterClass

_Numbers = NDArray[np.float64]
_LONGEST_TABLE = 64  # A longer one is a heap that draws share.


class EventMatch:
    def __init__(self, old: Workspace, new: Workspace) -> None:
        self._old, self._new = old, new
        self._given: dict[int, tuple[_Numbers, _Numbers]] = {}  # By a group's first event.

    def of(self, event: int) -> int | None:
        """The new frame's, if it surely has one."""
        if event not in self._groups:
            return None
        before, after = self._groups[event]
        place, kind = before.index(event), self._old.original.capture.events[event].kind
        is_sure = len(before) == 1 or kind not in SHADING or self._stays(place, before, after)
        return after[place] if is_sure else None

    @cached_property
    def _groups(self) -> dict[int, tuple[list[int], list[int]]]:
        before, after = _alike(self._old), _alike(self._new)
        groups = ((events, after[look]) for look, events in before.items())
        return {event: both for both in groups if len(both[0]) == len(both[1]) for event in both[0]}

    def _stays(self, place: int, before: list[int], after: list[int]) -> bool:
        if before[0] not in self._given:
            rows = [_given(self._old.original, event) for event in before]
            rows += (_given(self._new.original, event) for event in after)
            self._given[before[0]] = _differences(rows)
        old, new = self._given[before[0]]
        both_ways = (np.abs(new - old[place]).sum(1), np.abs(old - new[place]).sum(1))
        return all(distances[place] <= distances.min() for distances in both_ways)


def _alike(workspace: Workspace) -> dict[Hashable, list[int]]:
    """Events by their look. Clears and copies often name the back buffer, which changes."""
    replay, tree = workspace.original, workspace.events_under(())
    found: dict[Hashable, list[int]] = defaultdict(list)
    for number, event in enumerate(replay.capture.events):
        look: Hashable
        if event.kind in SHADING:
            bound = replay.bound(number)
            pipeline = bound.pipeline(compute=event.kind is EventKind.DISPATCH)
            look = event.name, repr(event.commands), pipeline, bound.index_buffer
        elif event.kind is EventKind.MARKER:
            look = repr(event.commands)
        elif event.kind in (EventKind.CLEAR, EventKind.COPY, EventKind.PRESENT):
            look = event.name
        else:
            continue
        marker = tuple(row.text for row in tree.markers(number)[-1:])
        found[look, marker, number < replay.capture.first_event].append(number)
    return found


def _given(replay: Replay, event: int) -> _Numbers:
    """Its resources and constants. Offsets are left out, as an allocator may hand any draw any."""

    def parts() -> Iterator[list[int] | NDArray[np.float32]]:
        state = replay.state(event)
        yield [view.resource if view else 0 for view in state.bound.vertex_buffers]
        for stage in state.stages:
            for bound in stage.bindings:
                if bound.binding.register_class is RegisterClass.CBV:
                    data = replay.constants_of(event, stage.stage, bound)
                    yield np.frombuffer(data, np.float32, len(data) // 4)
                elif bound.length <= _LONGEST_TABLE:
                    yield [
                        each.resource if isinstance(each, BufferView | TextureView) else 0
                        for each in bound.descriptors
                    ]

    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.concatenate(list(parts()), dtype=np.float64), posinf=0, neginf=0)


def _differences(rows: list[_Numbers]) -> tuple[_Numbers, _Numbers]:
    """Of the rows of each frame in turn. What all of a frame's have in common is taken off, such as
    the camera's move, and each number then has the same weight, whatever its size."""
    width = max(map(len, rows))
    frames = np.array([np.pad(row, (0, width - len(row))) for row in rows])
    frames = frames.reshape(2, len(rows) // 2, width)
    frames -= np.median(frames, axis=1, keepdims=True)
    spread = np.ptp(frames, axis=(0, 1))
    old, new = frames[..., spread > 0] / spread[spread > 0]
    return old, new
