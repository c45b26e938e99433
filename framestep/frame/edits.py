"""Edits, each of which gives another frame, and the files that hold them."""

import os
import warnings
from collections.abc import Iterable
from operator import index
from pathlib import Path
from typing import Any, Self

from engine.capture.edits import Edit, ReplaceSource, SkipEvent
from engine.workspace.edits import editing, overrides, shelf
from engine.workspace.edits.stand_ins import stand_in
from framestep.arguments import Paths, StrPath, as_typed, defines_of, paths_of
from framestep.frame.base import (
    FrameBase,
    ResourceName,
    name_of,
    optional_name,
    stage_called,
)
from hlsl.options import Stage


class Editing(FrameBase):
    """Each edit is checked at once. `events` limits one to those events."""

    def with_source(self, path: StrPath, text: str, *, new: bool = False) -> Self:
        """`path` is a key of `sources`, or an end of one. With `new`, it adds a file to include."""
        name = os.fspath(path) if new else editing.find_source(self._unchecked, os.fspath(path))
        return self._with([ReplaceSource(name, text)])

    def with_define(self, name: str, value: object = 1) -> Self:
        """None undefines it."""
        text = f"-{name}" if value is None else defines_of({name: value})[0]
        return self._with([overrides.override_define(text)])

    def with_constant(self, name: str, value: Any, events: Iterable[int] | None = None) -> Self:
        """`name` is as in "roughness" or "lights[1].color", of a constant buffer or any other,
        or with `events` a vertex's attribute such as "NORMAL[3]". A matrix is given row by row."""
        from engine.workspace.edits.buffer_values import set_value

        text, where = as_typed(value), _events(events)
        return self._with(set_value(self._replay, name, text, where))

    def with_binding(
        self, name: str, to: StrPath | ResourceName, events: Iterable[int] | None = None
    ) -> Self:
        """Binds a file or a resource. A sampler takes another's name, or as in "point clamp"."""
        from engine.workspace.edits.binding import bind

        what = os.fspath(to) if isinstance(to, os.PathLike) else str(name_of(to))
        return self._with([bind(self._replay, name, what, _events(events))])

    def with_shader(self, event: int, file: StrPath, *, includes: Paths = ()) -> Self:
        """Runs a file, or "FILE:ENTRY", wherever the event's shader of that stage runs."""
        from engine.workspace.edits.trying import try_shader

        folders = tuple(paths_of(includes))
        return self._with(try_shader(self._replay, index(event), os.fspath(file), folders))

    def with_mesh(self, mesh: StrPath) -> Self:
        """Draws a shader file on "sphere", "cube" or an .obj file, with a camera and a light."""
        from engine.workspace.edits.trying import try_on_mesh

        return self._with([try_on_mesh(self._document, os.fspath(mesh))])

    def with_state(self, field: str, value: Any, events: Iterable[int] | None = None) -> Self:
        """`field` is as in "rasterizer.cull" or "blends.0.enabled", or an end of that."""
        return self._with([overrides.override_state(field, as_typed(value), _events(events))])

    def with_sampler(self, field: str, value: Any, events: Iterable[int] | None = None) -> Self:
        """`field` is as in "lod_bias" for every sampler, or "NAME.lod_bias" for one."""
        text, where = as_typed(value), _events(events)
        return self._with(overrides.override_sampler(self._replay, field, text, where))

    def with_local(
        self,
        event: int,
        file: StrPath,
        line: int,
        name: str,
        value: Any,
        *,
        only: Iterable[int] = (),
        visit: int = 0,
        stage: Stage | str | None = None,
    ) -> Self:
        """Sets a variable just before a line, to numbers or to an HLSL expression. `only` names one
        pixel, vertex or thread, and `visit` the one time, from 1, that it comes there."""
        from engine.workspace.edits.locals import local_at_line

        path, who = editing.find_source(self._replay, os.fspath(file)), tuple(map(index, only))
        what = self._replay, index(event), path, index(line), name, as_typed(value)
        return self._with([local_at_line(*what, who=who, visit=visit, stage=stage_called(stage))])

    def with_output(self, event: int, file: StrPath, resource: ResourceName | None = None) -> Self:
        """Puts an image or buffer file in place of what an event writes."""
        edit = stand_in(self._replay, index(event), optional_name(resource), Path(file))
        return self._with([edit])

    def without_event(self, event: int) -> Self:
        return self._with([SkipEvent(index(event))])

    @property
    def edits(self) -> dict[str, bool]:
        """This set's edits in words, and whether each is on."""
        return {e.text: not e.off for e in shelf.entries(self._edits) if not e.other_set}

    def toggled(self, edit: str) -> Self:
        """Turns an edit off, or on again. `edit` is a key of `edits`, or a part of one."""
        edits = shelf.toggled(self._edits, shelf.find_entry(self._edits, edit))
        return type(self)(self._workspace, editing.carried(self._document, self._edits, edits))

    def flipped(self) -> Self:
        """Under the other set of edits, which starts empty. Saving keeps both."""
        return type(self)(self._workspace, shelf.flipped(self._edits))

    def _with(self, edits: Iterable[Edit]) -> Self:
        edited = type(self)(self._workspace, editing.added(self._document, self._edits, edits))
        _ = edited._replay  # Refuses a wrong edit now, and not at the first question.
        for move in editing.moves(self._document, edited._edits):
            if move not in editing.moves(self._document, self._edits):
                warnings.warn(str(move), stacklevel=3)
        return edited

    def save(self, path: StrPath, event: int | None = None, *, force: bool = False) -> None:
        """Writes an .fstep file with the edits, as `framestep convert` does."""
        from engine.workspace.export.convert import convert

        convert(self._document, self._edits, Path(path), event, force=force)

    def patch(self) -> bytes:
        """The edits to sources, for `git apply`."""
        return editing.patch(self._document, self._edits, self._workspace.local)


def _events(events: Iterable[int] | None) -> tuple[int, ...] | None:
    return None if events is None else tuple(map(index, events))
