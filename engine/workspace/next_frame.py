"""Takes a user's edits and place from one frame of a program to another.

Events that look alike are matched in order, if both frames have as many of them. An edit goes over
only if all that it names is surely there: to put it on the wrong draw would be worse than to leave
it.
"""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from engine.capture.bookmarks import Bookmark
from engine.capture.edits import ActiveEdit, BindResource, Edit, ReplaceSource, Shelved
from engine.capture.model import SHADING, EventKind
from engine.capture.resources import Resource
from engine.replay import Replay
from engine.workspace.edits.editing import original_text
from engine.workspace.edits.journal import Position
from engine.workspace.sources.merging import merge
from engine.workspace.workspace import Workspace
from hlsl.classes import dataclass


class _Absent(Exception):
    """The new frame lacks it."""


def carry_over(old: Workspace, new: Workspace) -> list[Edit]:
    """Returns the edits that stay behind."""
    frames = _Frames(old, new)
    moved: list[Edit] = []
    left = []
    for edit in old.edits:
        try:
            moved.append(frames.moved(edit))
        except _Absent:
            left.append(edit)
    new.apply(edit for edit in moved if edit not in new.edits)
    for path, text in old.drafts.items():
        if frames.has_same(path):
            new.set_draft(path, text)
    new.set_bookmarks([*new.bookmarks, *frames.bookmarks()])
    new.set_position(frames.position(old.position))
    return left


@dataclass
class _Frames:
    old: Workspace
    new: Workspace

    def moved(self, edit: Edit) -> Edit:
        if isinstance(edit, Shelved):
            return replace(edit, edit=self._moved(edit.edit))
        return self._moved(edit)

    def position(self, old: Position) -> Position:
        """At the same event, or else the nearest before it that both frames have."""
        earlier = [event for event in self._events if event <= (old.event or 0)]
        if old.event is None or not earlier:
            return replace(old, event=None, invocation=None)
        nearest = max(earlier)
        invocation = old.invocation if nearest == old.event else None
        file = old.file if old.file and self.has_same(old.file) else None
        return replace(old, event=self._events[nearest], invocation=invocation, file=file)

    def bookmarks(self) -> list[Bookmark]:
        return [
            replace(mark, event=self._events[mark.event])
            for mark in self.old.bookmarks
            if mark.event in self._events and (not mark.view or self._has(mark.view.resource))
        ]

    def has_same(self, path: str) -> bool:
        return original_text(self.old.document, path) == original_text(self.new.document, path)

    def _moved(self, edit: ActiveEdit) -> ActiveEdit:
        if isinstance(edit, ReplaceSource):
            return replace(edit, text=self._merged(edit))
        changes: dict[str, Any] = {}
        if (event := getattr(edit, "event", None)) is not None:
            changes["event"] = self._event(event)
        if (events := getattr(edit, "events", None)) is not None:
            changes["events"] = tuple(map(self._event, events))
        shader = getattr(edit, "shader", None) or 0
        if _shader_key(self.old.original, shader) != _shader_key(self.new.original, shader):
            raise _Absent
        holder = edit.descriptor if isinstance(edit, BindResource) and not edit.brings else edit
        if (resource := getattr(holder, "resource", None)) and not self._has(resource):
            raise _Absent
        return replace(edit, **changes)

    def _has(self, resource: int) -> bool:
        before, after = (each.capture.resources.get(resource) for each in (self.old, self.new))
        return _described(before) == _described(after)

    def _merged(self, edit: ReplaceSource) -> str:
        """The program may have been built again from a changed file."""
        if self.has_same(edit.path):
            return edit.text
        before, after = (original_text(each.document, edit.path) for each in (self.old, self.new))
        if before is None or after is None or edit.path not in self.new.capture.files:
            raise _Absent
        if (merged := merge(before, edit.text, after)) is None:
            raise _Absent
        return merged

    def _event(self, event: int) -> int:
        if event not in self._events:
            raise _Absent
        return self._events[event]

    @cached_property
    def _events(self) -> dict[int, int]:
        before, after = _alike(self.old), _alike(self.new)
        found: dict[int, int] = {}
        for look, events in before.items():
            if len(events) == len(after[look]) and not self._is_shuffled(events, after[look]):
                found.update(zip(events, after[look], strict=True))
        return found

    def _is_shuffled(self, before: list[int], after: list[int]) -> bool:
        """As when objects with one mesh are sorted by depth. What a draw is given may change from
        frame to frame, but not to what one of its like was given."""
        if len(before) == 1 or self.old.original.capture.events[before[0]].kind not in SHADING:
            return False
        old = [_given(self.old.original, event) for event in before]
        new = [_given(self.new.original, event) for event in after]
        known = set(old)
        return any(was != now and now in known for was, now in zip(old, new, strict=True))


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


def _given(replay: Replay, event: int) -> Hashable:
    """Without offsets, which a program's allocator may hand to any draw."""
    bound = replay.bound(event)
    arguments = *bound.graphics_root.values, *bound.compute_root.values
    constants = tuple(each for each in arguments if isinstance(each, bytes))
    buffers = tuple(view and view.resource for view in bound.vertex_buffers)
    return bound.push_constants, constants, buffers


def _shader_key(replay: Replay, number: int) -> Hashable:
    shader = replay.capture.shaders.get(number)
    return shader and (shader.source or (shader.bytecode and bytes(shader.bytecode.read())))


def _described(resource: Resource | None) -> Resource | None:
    return resource and replace(resource, contents=None, states=())
