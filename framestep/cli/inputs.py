"""FILE and the flags that say how to open it, which every command that replays has."""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from engine.capture.errors import CaptureError
from framestep.cli.output import STATUS, tell
from hlsl.classes import dataclass

if TYPE_CHECKING:
    from engine.capture.findings import Invocation
    from engine.replay import Replay
    from engine.workspace.options import OpenOptions
    from engine.workspace.workspace import Workspace


def option(flag: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(*flag.split(), metavar=metavar, help=help, show_default=False, **more)


Event = Annotated[int | None, option("--event", "N", "As it is after this event.", min=0)]
RequiredEvent = Annotated[int, option("--event", "N", "An id that `events` lists.", min=0)]
Resource = Annotated[str | None, option("--resource", "R", "A resource's name or id.")]
Output = Annotated[Path, option("-o --output", "OUT", "The file to write.")]
PixelAt = Annotated[str | None, option("--pixel", "X,Y", "A pixel, from the top left.")]
VertexAt = Annotated[
    int | None, option("--vertex", "I", "A vertex, by its place in the draw.", min=0)
]
ThreadAt = Annotated[str | None, option("--thread", "X,Y,Z", "A thread, by SV_DispatchThreadID.")]
Instance = Annotated[int | None, option("--instance", "J", "The instance.", min=0)]
Primitive = Annotated[int | None, option("--primitive", "P", "The primitive.", min=0)]
Call = Annotated[
    int | None, option("--call", "C", "Which draw or dispatch of an indirect call.", min=0)
]
Sample = Annotated[
    int | None, option("--sample", "S", "The sample of a multisampled target.", min=0)
]
Mip = Annotated[int, option("--mip", "M", "The mip level.", min=0)]
Slice = Annotated[int, option("--slice", "S", "The array slice, cube face or depth.", min=0)]
Channels = Annotated[str, option("--channels", "RGBA", "Any of r, g, b and a.")]
Range = Annotated[str | None, option("--range", "LOW,HIGH", "What is black and white, or 'auto'.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a capture that holds more.")]
Encoding = Annotated[str | None, option("--encoding", "NAME", "The sources' text encoding.")]
Picture = Annotated[Path | None, option("-o --output", "OUT.png", "Write it as a picture.")]

_Words = list[str] | None


@dataclass
class Input:
    file: Annotated[str, typer.Argument(metavar="FILE", help="A capture, a shader or a sample.")]
    frame: Annotated[
        int | None, option("--frame", "N", "Of a .gfxr file, from 1. The last by default.", min=1)
    ] = None
    shader_dir: Annotated[
        list[Path] | None, option("--shader-dir", "DIR", "Files here replace captured sources.")
    ] = None
    source_map: Annotated[
        _Words, option("--source-map", "OLD=NEW", "Captured paths under OLD are in folder NEW.")
    ] = None
    pdb_dir: Annotated[
        list[Path] | None, option("--pdb-dir", "DIR", "Look for shader PDBs here.")
    ] = None
    encoding: Encoding = None
    layout: Annotated[
        Literal["by-name", "by-offset"] | None,
        typer.Option(help="How to read a buffer whose members have moved in the source tree."),
    ] = None
    executor: Annotated[
        Literal["jit", "interpreter"], typer.Option(help="What runs the shaders.")
    ] = "jit"
    threads: Annotated[
        int | None, option("--threads", "N", "One for each core by default.", min=1)
    ] = None
    values: Annotated[_Words, option("--set", "NAME[@N]=VALUE", "Set a value [at event N].")] = None
    bindings: Annotated[
        _Words, option("--bind", "NAME[@N]=WHAT", "Bind a file, a resource or a sampler.")
    ] = None
    shaders: Annotated[
        _Words, option("--try", "N=FILE[:ENTRY]", "Run a shader file in place of event N's.")
    ] = None
    toggles: Annotated[_Words, option("--toggle", "TEXT", "Turn a saved edit off, or on.")] = None
    other_set: Annotated[
        bool, typer.Option("--other-set", help="Flip to the file's other set of edits.")
    ] = False
    defines: Annotated[_Words, option("-D", "NAME[=VALUE]", "Define a macro.")] = None
    states: Annotated[_Words, option("--state", "FIELD[@N]=VALUE", "Override pipeline state.")] = (
        None
    )
    samplers: Annotated[_Words, option("--sampler", "FIELD[@N]=VALUE", "Override samplers.")] = None
    locals: Annotated[
        _Words, option("--local", "FILE:LINE:NAME@N=VALUE", "Set a variable at a line, at event N.")
    ] = None
    skips: Annotated[list[int] | None, option("--skip", "N", "Skip an event.", min=0)] = None
    stand_ins: Annotated[
        _Words, option("--stand-in", "N[:R]=FILE", "Put a file in place of an event's output.")
    ] = None
    allow_skipped: Annotated[
        bool, typer.Option("--allow-skipped", help="Exit with 0 though the replay lacks something.")
    ] = False
    entry: Annotated[str | None, option("-E", "NAME", "Shader file: the entry point.")] = None
    target: Annotated[str | None, option("-T", "PROFILE", "Shader file: the profile.")] = None
    includes: Annotated[_Words, option("-I", "DIR", "Shader file: an include folder.")] = None
    dxc: Annotated[_Words, option("--dxc", "FLAGS", "Shader file: other DXC flags, as '-Zpr'.")] = (
        None
    )
    size: Annotated[str | None, option("--size", "WxH", "Shader file: the target's size.")] = None
    textures: Annotated[_Words, option("--texture", "NAME=IMAGE", "Shader file: a texture.")] = None
    mesh: Annotated[
        str | None, option("--mesh", "MESH", "Shader file: sphere, cube or an .obj file.")
    ] = None
    dispatch: Annotated[
        str | None, option("--dispatch", "X,Y,Z", "Shader file: thread groups.")
    ] = None

    @cached_property
    def workspace(self) -> "Workspace":
        from engine.workspace.document import open_document
        from engine.workspace.workspace import Workspace
        from framestep.samples import sample

        workspace = Workspace(open_document(self.file, self._options(), sample))
        if note := workspace.document.note:
            tell(f"warning: {workspace.document.name}: {note}")
        if unproven := workspace.capture.unproven:
            check = "`framestep screenshot` compares the replay with its thumbnail"
            tell(f"warning: {workspace.document.name}: {unproven}; {check}")
        if self.shader_dir or self.source_map:
            workspace.local.require_matches()
            for warning in workspace.local.warnings():
                tell(f"warning: {warning}")
        _warn_of_idle_edits(workspace)
        return workspace

    @cached_property
    def replay(self) -> "Replay":
        from engine.replay import Job
        from engine.workspace.edits.editing import moves

        replay = self.workspace.checked()
        for move in moves(self.workspace.document, replay.edits):
            tell(f"note: {move}")
        return replay.with_job(Job(lambda progress: STATUS.show(*progress)))

    def _options(self) -> "OpenOptions":
        from engine.workspace.options import OpenOptions, shader_flags

        flags = shader_flags(self.entry, self.target, self.includes or ())
        return OpenOptions(
            frame=self.frame,
            shader_dirs=self.shader_dir or (),
            source_maps=list(_paths("--source-map", self.source_map, "OLD=NEW").items()),
            pdb_dirs=self.pdb_dir or (),
            encoding=self.encoding,
            layout=self.layout,
            executor=self.executor,
            threads=self.threads,
            defines=self.defines or (),
            skips=self.skips or (),
            values=_assignments("--set", self.values, "NAME=VALUE"),
            bindings=_assignments("--bind", self.bindings, "NAME=IMAGE or NAME=RESOURCE"),
            shaders=_assignments("--try", self.shaders, "EVENT=FILE"),
            mesh=self.mesh,
            toggles=self.toggles or (),
            other_set=self.other_set,
            states=_assignments("--state", self.states, "FIELD=VALUE"),
            samplers=_assignments("--sampler", self.samplers, "FIELD=VALUE"),
            locals=_assignments("--local", self.locals, "FILE:LINE:NAME@EVENT=VALUE"),
            stand_ins=_paths("--stand-in", self.stand_ins, "EVENT=FILE"),
            flags=[*flags, *" ".join(self.dxc or ()).split()],
            size=pair("--size", self.size, "WxH") if self.size else None,
            textures=_paths("--texture", self.textures, "NAME=IMAGE"),
            groups=triple("--dispatch", self.dispatch, 1) if self.dispatch else None,
        )


def takes_input(command: Callable[..., None], default: str | None = None) -> Callable[..., None]:
    """Shows typer the fields of Input in place of a command's first parameter."""
    file, *shared = inspect.signature(Input).parameters.values()
    own = list(inspect.signature(command).parameters.values())[1:]
    parameters = [file.replace(default=default or file.empty), *own, *shared]

    def run(**values: Any) -> None:
        command(Input(**{f.name: values.pop(f.name) for f in fields(Input)}), **values)

    run.__doc__ = command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    run.__dict__["__signature__"] = signature
    return run


def pair(flag: str, text: str, form: str = "X,Y") -> tuple[int, int]:
    x, y = _numbers(flag, text, form, (2,))
    return x, y


def triple(flag: str, text: str, missing: int) -> tuple[int, int, int]:
    x, y, z, *_ = *_numbers(flag, text, "X,Y,Z", (1, 2, 3)), missing, missing
    return x, y, z


def invocation_of(
    pixel: str | None,
    vertex: int | None,
    thread: str | None,
    instance: int | None = None,
    primitive: int | None = None,
    sample: int | None = None,
    slice: int | None = None,
    call: int | None = None,
) -> "Invocation | None":
    from engine.capture.findings import Pixel, Thread, Vertex

    if sum(each is not None for each in (pixel, vertex, thread)) > 1:
        raise CaptureError("give only one of --pixel, --vertex and --thread")
    if pixel is not None:
        return Pixel(*pair("--pixel", pixel), instance, primitive, sample, slice, call)
    if {primitive, sample, slice} != {None} or (vertex is None and instance is not None):
        raise CaptureError(
            "--primitive, --sample and --slice go with --pixel; --instance also with --vertex"
        )
    if call is not None and thread is None:
        raise CaptureError("--call goes with --pixel or --thread")
    if vertex is not None:
        return Vertex(vertex, instance or 0)
    return None if thread is None else Thread(triple("--thread", thread, 0), call or 0)


def value_range(text: str | None) -> tuple[float, float] | Literal["auto"] | None:
    if text is None:
        return None
    if text == "auto":
        return "auto"
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        low = high = 0
    if not 0 < high - low < math.inf:
        raise CaptureError(f"--range takes 'auto' or LOW,HIGH with LOW the less, not {text!r}")
    return low, high


def source_line(flag: str, text: str, replay: "Replay") -> tuple[str, int]:
    """FILE:LINE, where FILE may be any end of a source's path that only it has."""
    from engine.workspace.edits.editing import find_source

    file, _, line = text.rpartition(":")
    if not (file and line.isdecimal()):
        raise CaptureError(f"{flag} takes FILE:LINE, not {text!r}")
    return find_source(replay, file), int(line)


def _warn_of_idle_edits(workspace: "Workspace") -> None:
    """It is easy to give the id of a draw's marker for that of the draw."""
    from engine.capture.model import SHADING

    calls = workspace.capture.events
    for event in sorted({n for edit in workspace.edits for n in getattr(edit, "events", ()) or ()}):
        if 0 <= event < len(calls) and calls[event].kind not in SHADING:
            what = f"event {event} ({calls[event].name})"
            tell(f"warning: {what} is not a draw or dispatch, so a change there has no effect")


def _numbers(flag: str, text: str, form: str, counts: Sequence[int]) -> list[int]:
    words = re.split(r"\s*[,xX×]\s*", text.strip())
    if len(words) not in counts or not all(word.isdecimal() and len(word) < 10 for word in words):
        raise CaptureError(f"{flag} takes {form} in whole numbers, not {text!r}")
    return [int(word) for word in words]


def _assignments(flag: str, words: _Words, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for word in words or ():
        name, _, value = map(str.strip, word.partition("="))
        if not (name and value):
            raise CaptureError(f"{flag} takes {form}, not {word!r}")
        found.pop(name, None)  # Order counts: `tint.g` may follow `tint`, which follows `tint.g`.
        found[name] = value
    return found


def _paths(flag: str, words: _Words, form: str) -> dict[str, Path]:
    return {name: Path(path).expanduser() for name, path in _assignments(flag, words, form).items()}
