"""The edits that change events rather than shaders, sorted by the events that they apply to."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import fields, replace

from engine.capture.bound import MAX_TARGETS
from engine.capture.edits import (
    BindResource,
    DisableEarlyDepth,
    Edit,
    OverrideBuffer,
    OverrideConstant,
    OverrideLocal,
    OverrideSampler,
    OverrideState,
    ReplaceOutput,
    ShrinkTextures,
    SkipEvent,
)
from engine.capture.errors import CaptureError
from engine.capture.pipelines import GraphicsPipeline
from engine.capture.record import Record
from engine.capture.resources import Sampler
from engine.pipeline.raster.blend import blends_of
from engine.replay.events.segments import Segment
from engine.replay.planning.rebinding import find_again, numbered
from engine.replay.session import Session
from hlsl.options import Stage
from hlsl.reflection import NOWHERE

Override = (
    OverrideConstant
    | OverrideSampler
    | OverrideState
    | ShrinkTextures
    | DisableEarlyDepth
    | OverrideLocal
    | BindResource
    | SkipEvent
)
_R = TypeVar("_R", bound=Record)

MAX_CONSTANTS = 1 << 16  # Bytes in a constant buffer.


class Patch(NamedTuple):
    """An OverrideBuffer, as a write after the event that runs before its own."""

    event: int
    resource: int
    offset: int
    data: bytes


Output = ReplaceOutput | Patch


class Overrides:
    def __init__(self, edits: Iterable[Edit], session: Session) -> None:
        timeline, patches = session.timeline, []
        self.outputs: list[Output] = []
        self._all: list[Override] = []
        self._general: list[int] = []  # These hold indices into `_all`.
        self._by_event: dict[int, list[int]] = defaultdict(list)
        for edit in edits:
            if isinstance(edit, ReplaceOutput):
                timeline.rank(edit.event)
                self.outputs.append(edit)
            elif isinstance(edit, OverrideBuffer):
                previous = timeline.order[max(timeline.rank(edit.event) - 1, 0)]
                resource = find_again(session.capture, edit.resource, edit.resource_name)
                patches.append(Patch(previous, resource, edit.offset, edit.data))
            elif isinstance(edit, BindResource):
                self._add(numbered(session, edit))
            elif isinstance(edit, Override):
                self._add(edit)
        self.outputs += patches
        self._general_edits = tuple(self._all[index] for index in self._general)
        self._ranks = sorted(map(timeline.rank, self._by_event))
        self._order = timeline.order
        self._merged: dict[tuple[int, ...], tuple[Override, ...]] = {}

    def at(self, event: int) -> tuple[Override, ...]:
        """Events with the same edits get the very same tuple."""
        if event not in self._by_event:
            return self._general_edits
        indices = tuple(sorted(self._general + self._by_event[event]))
        return self._merged.setdefault(indices, tuple(self._all[index] for index in indices))

    def describe(self, segment: Segment) -> str:
        """Text that differs whenever the edits within a segment do."""
        if not self._all:
            return ""
        first = bisect_left(self._ranks, segment.actions[0].rank)
        stop = bisect_left(self._ranks, segment.actions[-1].rank + 1)
        own = {i for rank in self._ranks[first:stop] for i in self._by_event[self._order[rank]]}
        return repr([self._all[index] for index in sorted(own.union(self._general))])

    def skipped_events(self) -> list[int]:
        return [edit.event for edit in self._all if isinstance(edit, SkipEvent)]

    def bound_resources(self) -> set[int]:
        views = (edit.descriptor for edit in self._all if isinstance(edit, BindResource))
        return {view.resource for view in views if not isinstance(view, Sampler)}

    def events_with_locals(self) -> set[int]:
        return {edit.event for edit in self._all if isinstance(edit, OverrideLocal)}

    def check(self) -> None:
        with_state(GraphicsPipeline(0), [e for e in self._all if _fits_any_pipeline(e)])
        for edit in self._all:
            if isinstance(edit, OverrideSampler):
                with_field(Sampler(), edit.field, edit.value)
            elif isinstance(edit, OverrideConstant):
                patched(b"", [edit])

    def _add(self, edit: Override) -> None:
        events = (edit.event,) if isinstance(edit, SkipEvent | OverrideLocal) else edit.events
        if events is None:
            self._general.append(len(self._all))
        for event in set(events or ()):
            self._by_event[event].append(len(self._all))
        self._all.append(edit)


def _fits_any_pipeline(edit: Override) -> bool:
    return isinstance(edit, OverrideState) and not edit.field.startswith("inputs.")


def skips(edits: Sequence[Override]) -> bool:
    return any(isinstance(edit, SkipEvent) for edit in edits)


def with_state(pipeline: GraphicsPipeline, edits: Iterable[Override]) -> GraphicsPipeline:
    for edit in edits:
        if isinstance(edit, OverrideState):
            if edit.field.startswith("blends."):
                pipeline = replace(pipeline, blends=blends_of(pipeline, MAX_TARGETS))
            pipeline = with_field(pipeline, edit.field, edit.value)
    return pipeline


def constant_edits(edits: Iterable[Override], stage: Stage, name: str) -> list[OverrideConstant]:
    return [
        edit
        for edit in edits
        if isinstance(edit, OverrideConstant)
        and edit.binding == name
        and edit.stage in (None, stage)
    ]


def sampler_edits(edits: Iterable[Override], name: str) -> list[OverrideSampler]:
    return [e for e in edits if isinstance(e, OverrideSampler) and e.binding in (None, name)]


def with_sampler_edits(sampler: Sampler, edits: Iterable[OverrideSampler]) -> Sampler:
    for edit in edits:
        sampler = with_field(sampler, edit.field, edit.value)
    return sampler


def patched(data: bytes, edits: Iterable[OverrideConstant]) -> bytes:
    """Grows, with zeros, to hold what lies past its end."""
    for edit in edits:
        if NOWHERE <= edit.offset < 1 << 32:
            raise CaptureError(f"cannot set {edit.label}: by name, a new member has no bytes")
        if not 0 <= edit.offset <= MAX_CONSTANTS - len(edit.data):
            raise CaptureError(f"offset {edit.offset} lies outside the constants {edit.binding}")
        before = data[: edit.offset].ljust(edit.offset, b"\0")
        data = before + edit.data + data[edit.offset + len(edit.data) :]
    return data


def with_field(record: _R, path: str, value: Any) -> _R:
    """Sets a field such as "blends.0.enabled" to a JSON value, or to an enum member by name."""
    try:
        changed: _R = _set(record, type(record), path.split("."), value)
    except (LookupError, msgspec.ValidationError) as error:
        raise CaptureError(f"cannot set {path} to {value!r}: {error.args[0]}") from error
    return changed


def _set(current: Any, declared: Any, path: list[str], value: Any) -> Any:
    if not path:
        if isinstance(current, IntEnum) and isinstance(value, str) and not value.isdecimal():
            members = type(current).__members__
            if value.upper() not in members:
                raise LookupError(f"use one of {', '.join(members).lower()}")
            return members[value.upper()]
        return msgspec.convert(value, declared, strict=False)
    name, *rest = path
    if isinstance(current, tuple):
        if name not in map(str, range(len(current))):
            raise LookupError(f"there is no item {name}")
        index = int(name)
        item = _set(current[index], type(current[index]), rest, value)
        return (*current[:index], item, *current[index + 1 :])
    types = {f.name: f.type for f in fields(current)} if isinstance(current, Record) else {}
    if name not in types:
        raise LookupError(f"there is no field {name}; there are {', '.join(types) or 'none'}")
    return replace(current, **{name: _set(getattr(current, name), types[name], rest, value)})
