"""Takes a user's edits and place from one frame of a program to another.

An edit goes over only if all that it names is surely there: to put it on the wrong draw would be
worse than to leave it.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from engine.capture.bookmarks import Bookmark
from engine.capture.edits import ActiveEdit, BindResource, Edit, ReplaceSource, Shelved
from engine.capture.resources import Resource
from engine.replay import Replay
from engine.workspace.edits.editing import original_text
from engine.workspace.edits.journal import Position
from engine.workspace.matching_events import EventMatch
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
        earlier = () if old.event is None else range(old.event, -1, -1)
        nearest = next((event for event in earlier if self._events.of(event) is not None), None)
        if nearest is None:
            return replace(old, event=None, invocation=None)
        invocation = old.invocation if nearest == old.event else None
        file = old.file if old.file and self.has_same(old.file) else None
        return replace(old, event=self._event(nearest), invocation=invocation, file=file)

    def bookmarks(self) -> list[Bookmark]:
        return [
            replace(mark, event=self._event(mark.event))
            for mark in self.old.bookmarks
            if self._events.of(mark.event) is not None
            and (not mark.view or self._has(mark.view.resource))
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
        if (found := self._events.of(event)) is None:
            raise _Absent
        return found

    @cached_property
    def _events(self) -> EventMatch:
        return EventMatch(self.old, self.new)


def _shader_key(replay: Replay, number: int) -> Hashable:
    shader = replay.capture.shaders.get(number)
    return shader and (shader.source or (shader.bytecode and bytes(shader.bytecode.read())))


def _described(resource: Resource | None) -> Resource | None:
    return resource and replace(resource, contents=None, states=())
