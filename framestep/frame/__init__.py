"""A captured frame under a set of edits."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from engine.capture.model import Capture
from engine.workspace.document import open_document
from engine.workspace.options import OpenOptions, shader_flags
from engine.workspace.workspace import Workspace
from framestep.arguments import Defines, Paths, StrPath, as_typed, defines_of, paths_of
from framestep.frame.analysis import Analysis
from framestep.frame.contents import Contents
from framestep.frame.debugging import Debugging
from framestep.frame.edits import Editing
from framestep.samples import sample as load_sample
from hlsl.collector import collector_relaxed

if TYPE_CHECKING:
    from engine.capture.recorder.recorder import Recorder


class Frame(Contents, Analysis, Debugging, Editing):
    """Get one from `framestep.open`. It never changes: each `with_` method gives another.

    An `event` is an id from `events`, and means "after that event"; None is the end of the frame.
    A `resource` of None is the presented image, else the last colour target drawn to. A texture
    is read as the frame views it at that event, unless a `format` such as "R16_UNORM" is given. A
    question that has no answer raises CaptureError, and a broken shader raises CompileError.
    An answer that depends on something that was not replayed comes with a CaveatWarning.
    """


@collector_relaxed()
def open(
    file: StrPath | Capture | Recorder = "demo",
    *,
    shader_dirs: Paths = (),
    source_map: Mapping[str, StrPath] | None = None,
    pdb_dirs: Paths = (),
    frame: int | None = None,
    encoding: str | None = None,
    layout: Literal["by-name", "by-offset"] | None = None,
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
    mesh: StrPath | None = None,
) -> Frame:
    """Opens a capture, a shader file, a sample or a recording. Raises CaptureError.

    The options are the command line's. Those from `entry` on are for a shader file.
    """
    options = OpenOptions(
        shader_dirs=paths_of(shader_dirs),
        source_maps=[(old, Path(new)) for old, new in (source_map or {}).items()],
        pdb_dirs=paths_of(pdb_dirs),
        frame=frame,
        encoding=encoding,
        layout=layout,
        executor=executor,
        threads=threads,
        defines=defines_of(defines),
        values={name: as_typed(value) for name, value in (constants or {}).items()},
        flags=shader_flags(entry, profile, paths_of(includes)),
        size=size,
        textures={name: Path(path) for name, path in (textures or {}).items()},
        groups=dispatch,
        mesh=None if mesh is None else os.fspath(mesh),
    )
    source = file.finish() if hasattr(file, "finish") else file  # As a Recorder has.
    found = source if isinstance(source, Capture) else os.fspath(source)
    workspace = Workspace(open_document(found, options, load_sample))
    if options.shader_dirs or options.source_maps:
        workspace.local.require_matches()
    workspace.require_layout()
    return Frame(workspace, workspace.edits)
