"""A captured frame under a set of edits."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import index
from pathlib import Path
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from engine.capture.edits import Edit, ReplaceSource, SkipEvent
from engine.capture.errors import CaptureError
from engine.capture.findings import Finding, Invocation, Pixel, Thread, Vertex
from engine.capture.model import Capture
from engine.capture.recorder.recorder import Recorder
from engine.capture.resources import Buffer
from engine.replay import Replay
from engine.workspace import editing, overrides
from engine.workspace.document import open_document
from engine.workspace.history import Edits
from engine.workspace.options import OpenOptions, shader_flags
from engine.workspace.pictures import Contents, find_resource
from engine.workspace.stand_ins import stand_in
from engine.workspace.state import resource_facts, state_tree
from engine.workspace.workspace import Workspace
from framestep.arguments import Defines, Paths, StrPath, as_typed, defines_of, paths_of
from framestep.results import Event, Modification, Resource, Step, Trace
from framestep.samples import sample as load_sample

ResourceName = str | SupportsIndex  # A name, an id, a Resource or a recorder's handle.


def open(
    file: StrPath | Capture | Recorder = "demo",
    *,
    shader_dirs: Paths = (),
    source_map: Mapping[str, StrPath] | None = None,
    pdb_dirs: Paths = (),
    encoding: str | None = None,
    executor: Literal["jit", "interpreter"] = "jit",
    threads: int | None = None,
    constants: Mapping[str, Any] | None = None,
    defines: Defines = (),
    entry: str | None = None,
    profile: str | None = None,
    includes: Paths = (),
    size: tuple[int, int] | None = None,
    textures: Mapping[str, StrPath] | None = None,
    dispatch: tuple[int, int, int] | None = None,
) -> "Frame":
    """Opens a capture, a shader file, a sample or a recording. Raises CaptureError.

    The options are the command line's. Those from `entry` on are for a shader file.
    """
    options = OpenOptions(
        shader_dirs=paths_of(shader_dirs),
        source_maps=[(old, Path(new)) for old, new in (source_map or {}).items()],
        pdb_dirs=paths_of(pdb_dirs),
        encoding=encoding,
        executor=executor,
        threads=threads,
        defines=defines_of(defines),
        values={name: as_typed(value) for name, value in (constants or {}).items()},
        flags=shader_flags(entry, profile, paths_of(includes)),
        size=size,
        textures={name: Path(path) for name, path in (textures or {}).items()},
        groups=dispatch,
    )
    source = file.finish() if isinstance(file, Recorder) else file
    found = source if isinstance(source, Capture) else os.fspath(source)
    workspace = Workspace(open_document(found, options, load_sample))
    return Frame(workspace, workspace.edits)


class Frame:
    """Get one from `framestep.open`. It never changes: each `with_` method gives another.

    An `event` is an id from `events`, and means "after that event"; None is the end of the frame.
    A `resource` of None is the presented image, else the last colour target drawn to. A question
    that has no answer raises CaptureError, and a shader that is broken raises CompileError.
    """

    def __init__(self, workspace: Workspace, edits: Edits) -> None:
        self._workspace = workspace
        self._document = workspace.document
        self._edits = edits

    def __repr__(self) -> str:
        return f"<Frame {self.name!r}, edits: {len(self._edits)}>"

    @cached_property
    def _unchecked(self) -> Replay:
        return self._document.replay(self._edits)

    @cached_property
    def _replay(self) -> Replay:
        editing.check(self._document, self._unchecked)
        return self._unchecked

    # What it holds.

    @property
    def name(self) -> str:
        return self._document.name

    @property
    def events(self) -> list[Event]:
        """Every call, so that `events[n].id` is n."""
        tree, calls = self._workspace.events, self._document.capture.events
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
        capture = self._unchecked.capture
        return [Resource(**resource_facts(capture, number)) for number in capture.resources]

    @property
    def sources(self) -> dict[str, str]:
        """The text of each source file, as edited, by its relative path."""
        return {path: each.text for path, each in self._unchecked.sources(compiled=True).items()}

    def state(self, event: int) -> dict[str, Any]:
        """What `framestep state --json` prints."""
        return {"event": event, **state_tree(self._replay, event).to_json()}

    def skipped(self) -> dict[int, str]:
        """Why each event that cannot be replayed is skipped."""
        return {f.event: f.message for f in self._replay.skipped() if f.event is not None}

    def profile(
        self,
        event: int | None = None,
        *,
        gpu: StrPath = "console",
        experiments: bool = False,
        instructions: bool = False,
    ) -> dict[str, Any]:
        """Counted and modelled figures for the frame, or for one event or marker, as
        `framestep profile --json` gives them. `gpu` is console, desktop or a TOML file."""
        from engine.profile.experiments import run_experiments
        from engine.profile.gpu import load_gpu
        from engine.profile.profile import profile_of
        from engine.profile.summary import summary

        if event is not None:
            self._replay.bound(event := index(event))
        found = profile_of(self._replay, load_gpu(os.fspath(gpu)))
        outcomes = list(run_experiments(self._replay, found, event)) if experiments else None
        return summary(found, event, outcomes, instructions=instructions)

    def findings(self) -> list[Finding]:
        """What `framestep check` lists."""
        from engine.workspace.findings import all_findings

        return all_findings(self._replay)

    # Contents.

    def image(
        self,
        event: int | None = None,
        resource: ResourceName | None = None,
        *,
        mip: int = 0,
        slice: int = 0,
        sample: int = 0,
    ) -> NDArray[np.float32]:
        """Height × width × 4, as a shader would load it."""
        name = _optional_name(resource)
        return Contents(self._replay, name, event, mip=mip, slice=slice, sample=sample).image()

    def displayed(
        self, event: int | None = None, resource: ResourceName | None = None
    ) -> NDArray[np.uint8]:
        """Height × width × 4, as the bytes that a screen would be sent."""
        return Contents(self._replay, _optional_name(resource), event).displayed()

    def buffer(
        self, resource: ResourceName, event: int | None = None, *, dtype: DTypeLike = np.uint8
    ) -> NDArray[Any]:
        """A copy of a buffer's contents, as whole items of `dtype`."""
        capture = self._replay.capture
        number = find_resource(capture, _name(resource))
        record = capture.resources[number]
        if not isinstance(record, Buffer):
            raise CaptureError(f"{capture.resource_name(number)} is a texture: use image()")
        data = self._replay.contents(number, event)
        return np.frombuffer(data, dtype, record.size // np.dtype(dtype).itemsize).copy()

    # Debugging.

    def debug_pixel(
        self,
        x: int,
        y: int,
        event: int | None = None,
        *,
        instance: int | None = None,
        primitive: int | None = None,
        sample: int | None = None,
    ) -> Trace:
        """By default, of the last fragment that wrote the pixel."""
        return self._trace(Pixel(index(x), index(y), instance, primitive, sample), event)

    def debug_vertex(self, vertex: int, event: int | None = None, *, instance: int = 0) -> Trace:
        """`vertex` is its place in the draw, which by default is the last."""
        return self._trace(Vertex(index(vertex), instance), event)

    def debug_thread(self, x: int, y: int = 0, z: int = 0, event: int | None = None) -> Trace:
        """By SV_DispatchThreadID, and by default in the last dispatch."""
        return self._trace(Thread((index(x), index(y), index(z))), event)

    def pixel_history(
        self, x: int, y: int, event: int | None = None, resource: ResourceName | None = None
    ) -> list[Modification]:
        """Every event and fragment that touched the pixel, in order."""
        from engine.debug.history import pixel_history

        target = None if resource is None else find_resource(self._replay.capture, _name(resource))
        return [
            Modification(
                entry.event,
                entry.fate.value,
                entry.before,
                entry.after,
                entry.kind,
                entry.outputs,
                getattr(entry.invocation, "primitive", None),
                getattr(entry.invocation, "instance", None),
            )
            for entry in pixel_history(self._replay, index(x), index(y), target, event).history
        ]

    def _trace(self, invocation: Invocation, event: int | None) -> Trace:
        from engine.debug.locate import trace

        found = trace(self._replay, invocation, event)
        steps = [Step(step.file, step.line, step.function, step.changes) for step in found.steps]
        return Trace(
            found.event,
            found.stage.value,
            steps,
            found.inputs,
            found.outputs,
            found.discarded,
            found.truncated,
        )

    # Edits. Each is checked at once. `events` limits one to those events.

    @property
    def original(self) -> "Frame":
        """The frame as it was captured."""
        return Frame(self._workspace, ())

    def with_source(self, path: StrPath, text: str, *, new: bool = False) -> "Frame":
        """`path` is a key of `sources`, or an end of one. With `new`, it adds a file to include."""
        name = os.fspath(path) if new else editing.find_source(self._unchecked, os.fspath(path))
        return self._with([ReplaceSource(name, text)])

    def with_define(self, name: str, value: object = 1) -> "Frame":
        """None undefines it."""
        text = f"-{name}" if value is None else defines_of({name: value})[0]
        return self._with([overrides.override_define(text)])

    def with_constant(self, name: str, value: Any, events: Iterable[int] | None = None) -> "Frame":
        """`name` is as in "roughness" or "lights[1].color". A matrix is given row by row."""
        text, where = as_typed(value), _events(events)
        return self._with(overrides.override_constant(self._replay, name, text, where))

    def with_state(self, field: str, value: Any, events: Iterable[int] | None = None) -> "Frame":
        """`field` is as in "rasterizer.cull" or "blends.0.enabled", or an end of that."""
        return self._with([overrides.override_state(field, as_typed(value), _events(events))])

    def with_sampler(self, field: str, value: Any, events: Iterable[int] | None = None) -> "Frame":
        """`field` is as in "lod_bias" for every sampler, or "NAME.lod_bias" for one."""
        text, where = as_typed(value), _events(events)
        return self._with(overrides.override_sampler(self._replay, field, text, where))

    def with_output(
        self, event: int, file: StrPath, resource: ResourceName | None = None
    ) -> "Frame":
        """Puts an image or buffer file in place of what an event writes."""
        edit = stand_in(self._replay, index(event), _optional_name(resource), Path(file))
        return self._with([edit])

    def without_event(self, event: int) -> "Frame":
        return self._with([SkipEvent(index(event))])

    def _with(self, edits: Iterable[Edit]) -> "Frame":
        edited = Frame(self._workspace, editing.added(self._document, self._edits, edits))
        _ = edited._replay  # Refuses a wrong edit now, and not at the first question.
        return edited

    # Files.

    def save(self, path: StrPath, event: int | None = None) -> None:
        """Writes an .fstep file with the edits, as `framestep convert` does."""
        from engine.workspace.convert import convert

        convert(self._document, self._edits, Path(path), event)

    def patch(self) -> bytes:
        """The edits to sources, for `git apply`."""
        return editing.patch(self._document, self._edits, self._workspace.local)


def _name(resource: ResourceName) -> str | int:
    return resource if isinstance(resource, str) else index(resource)


def _optional_name(resource: ResourceName | None) -> str | int | None:
    return None if resource is None else _name(resource)


def _events(events: Iterable[int] | None) -> tuple[int, ...] | None:
    return None if events is None else tuple(map(index, events))
