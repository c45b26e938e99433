"""What a frame holds: its events, resources and sources, and their state and contents."""

from __future__ import annotations

from operator import index
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from engine.capture.errors import CaptureError
from engine.capture.resources import Buffer
from engine.questions.contents import contents
from engine.replay.analysis.caveats import Caveats
from engine.workspace.resource_files.pictures import find_resource
from framestep.frame.base import (
    FrameBase,
    ResourceName,
    marked,
    name_of,
    optional_name,
    stage_called,
)
from framestep.results import Event, Resource
from hlsl.collector import collector_relaxed

if TYPE_CHECKING:
    from engine.questions.vertices import Vertices


class Contents(FrameBase):
    @property
    def events(self) -> list[Event]:
        """Every call, so that `events[n].id` is n."""
        tree, calls = self._workspace.events_under(self._edits), self._document.capture.events
        return [
            Event(
                row.id,
                row.name,
                row.kind.value,
                row.detail,
                tree.queues[row.queue],
                row.parent,
                dict(call.arguments),
            )
            for row, call in zip(tree.all, calls, strict=True)
        ]

    @property
    def resources(self) -> list[Resource]:
        from engine.workspace.trees.resources import resource_facts

        capture = self._unchecked.capture
        return [Resource(**resource_facts(capture, number)) for number in capture.resources]

    @property
    def sources(self) -> dict[str, str]:
        """The text of each source file, as edited, by its relative path."""
        return {path: each.text for path, each in self._unchecked.sources(compiled=True).items()}

    def state(self, event: int) -> dict[str, Any]:
        """What `framestep state --json` prints."""
        from engine.questions.state import state

        return marked(state(self._replay, index(event))).as_json()

    def skipped(self) -> dict[int, str]:
        """Why each event that does not run is skipped."""
        from engine.questions.events import skipped

        return skipped(self._replay)

    def caveats(self, event: int | None = None, resource: ResourceName | None = None) -> Caveats:
        """What `image` or `buffer` may lack for these arguments."""
        return self._replay.caveats(self._target(resource), event)

    def image(
        self,
        event: int | None = None,
        resource: ResourceName | None = None,
        *,
        mip: int = 0,
        slice: int = 0,
        sample: int = 0,
        format: str | None = None,
    ) -> NDArray[np.float32]:
        """Height × width × 4, as a shader would load it."""
        name = optional_name(resource)
        with collector_relaxed():
            held = contents(
                self._replay, name, event, mip=mip, slice=slice, sample=sample, format=format
            )
            return marked(held).contents.image()

    def displayed(
        self,
        event: int | None = None,
        resource: ResourceName | None = None,
        *,
        format: str | None = None,
    ) -> NDArray[np.uint8]:
        """Height × width × 4, as the bytes that a screen would be sent."""
        with collector_relaxed():
            held = contents(self._replay, optional_name(resource), event, format=format)
            return marked(held).contents.displayed()

    def buffer(
        self, resource: ResourceName, event: int | None = None, *, dtype: DTypeLike = np.uint8
    ) -> NDArray[Any]:
        """A copy of a buffer's contents, as whole items of `dtype`."""
        capture = self._replay.capture
        number = find_resource(capture, name_of(resource))
        record = capture.resources[number]
        if not isinstance(record, Buffer):
            raise CaptureError(f"{capture.resource_name(number)} is a texture: use image()")
        data = self._replay.contents(marked(contents(self._replay, number, event)).resource, event)
        return np.frombuffer(data, dtype, record.size // np.dtype(dtype).itemsize).copy()

    def vertices(self, event: int, instance: int = 0, *, stage: str | None = None) -> Vertices:
        """A draw's, before and after its vertex shader, or after its mesh shader or any stage."""
        from engine.questions.vertices import vertices

        return marked(vertices(self._replay, index(event), instance, stage_called(stage)))
