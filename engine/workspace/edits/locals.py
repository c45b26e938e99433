"""Edits that set a shader's variable before a statement, and how they follow their lines."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from engine.capture.edits import Edit, OverrideLocal
from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation, Pixel, Thread, Vertex
from engine.debug.draws import locate
from engine.debug.probes.calls import sandboxes_of
from engine.debug.stepping.moved_lines import line_map
from engine.debug.stepping.trace import Step, StepKind
from engine.replay import Replay
from engine.workspace.edits.binding import bind
from engine.workspace.edits.buffer_values import set_value
from engine.workspace.edits.overrides import bindings_at
from engine.workspace.edits.undo import Edits
from hlsl.abi import Launch
from hlsl.identity import IDENTITY, mesh_identity
from hlsl.lower.overrides import statements_on
from hlsl.options import MESH_STAGES, RAY_STAGES, THREAD_STAGES, Stage
from hlsl.reflection import Shape

_NOBODY = 0xFFFFFFFF
_TYPED = re.compile(
    r"(?P<file>.+):(?P<line>\d{1,9}):(?P<name>[^:@]+)@(?P<event>\d{1,9})"
    r"(?::(?P<who>\d{1,9}(?:,\d{1,9}){0,2}))?(?:#(?P<visit>\d{1,9}))?"
)


def is_variable(step: Step, name: str) -> bool:
    """Whether it is, or is part of, a local, a parameter, a static or groupshared memory."""
    root = re.split(r"[.\[]", name)[0].strip()
    return any(each.name == root for each in step.trace.visible_variables(step))


def set_at_step(step: Step, name: str, value: str, *, everywhere: bool = False) -> list[Edit]:
    """A constant, a buffer's member or a binding is set for the whole event, from its start."""
    if is_variable(step, name):
        return [_local_at_step(step, name, value, everywhere)]
    replay, events = step.trace.subject.replay, (step.trace.event,)
    if any(b.name == name and b.shape is not Shape.CONSTANTS for b in bindings_at(replay, events)):
        return [bind(replay, name, value, events)]
    return set_value(replay, name, value.strip("() "), events)


def _local_at_step(step: Step, name: str, value: str, everywhere: bool) -> Edit:
    """For this invocation at this visit to the statement, or else for all of them at every one."""
    trace, replay = step.trace, step.trace.subject.replay
    if step.kind is StepKind.RESUME:
        raise CaptureError(f"{name} cannot be set in the middle of a statement: take one more step")
    spans = statements_on(trace.subject.compiled.debug_info, step.file, step.line)
    place = step.file, step.line, spans.index(step.span)
    edit = OverrideLocal(trace.event, trace.stage, *place, name, value)
    if everywhere:
        return _checked(replay, edit)
    so_far = trace.steps[: step.index + 1]
    visit = sum(each.span == step.span and each.kind is step.kind for each in so_far)
    return _narrowed(replay, replace(edit, visit=visit), trace.invocation)


def local_at_line(
    replay: Replay,
    event: int,
    path: str,
    line: int,
    name: str,
    value: str,
    *,
    who: tuple[int, ...] = (),
    visit: int = 0,
    stage: Stage | None = None,
) -> Edit:
    """Before the line's first statement, by default in the last stage that has it. `who` is a
    pixel's x and y, a vertex's place and perhaps its instance, or a thread's id."""
    having = [
        each.shader.stage
        for each in replay.state(event).stages
        if stage in (None, each.shader.stage)
        and each.shader.reflection
        and statements_on(replay.compiled(each.shader.id).debug_info, path, line)
    ]
    if not having:
        raise CaptureError(f"no shader of event {event} has a statement at {path}:{line}")
    edit = OverrideLocal(event, having[-1], path, line, 0, name, value, visit)
    return _narrowed(replay, edit, _invocation(edit.stage, who)) if who else _checked(replay, edit)


def local_as_typed(replay: Replay, text: str, value: str, find: Callable[[str], str]) -> Edit:
    """`find` gives the path of a source from an end of it."""
    if not (parts := _TYPED.fullmatch(text)):
        raise CaptureError(f"--local takes FILE:LINE:NAME@EVENT[:WHO][#VISIT]=VALUE, not {text!r}")
    place = int(parts["event"]), find(parts["file"]), int(parts["line"])
    who = tuple(map(int, parts["who"].split(","))) if parts["who"] else ()
    return local_at_line(
        replay, *place, parts["name"], value, who=who, visit=int(parts["visit"] or 0)
    )


def carried_locals(old: Edits, new: Edits, text_of: Callable[[Edits, str], str]) -> Edits:
    """The new edits, with each old local on the line that its own has become, or gone with it."""
    kept = []
    for edit in new:
        if isinstance(edit, OverrideLocal) and edit in old:
            lines = line_map(text_of(old, edit.path), text_of(new, edit.path))
            if edit.line not in lines.kept:
                continue
            edit = replace(edit, line=lines.nearest[edit.line])
        kept.append(edit)
    return tuple(kept)


def _invocation(stage: Stage, who: tuple[int, ...]) -> Invocation:
    match stage, who:
        case Stage.PIXEL, (x, y):
            return Pixel(x, y)
        case Stage.VERTEX, (index, *instance) if len(instance) < 2:
            return Vertex(index, *instance)
        case _, (_, *rest) if stage in THREAD_STAGES and len(rest) < 3:
            x, y, z, *_ = *who, 0, 0
            return Thread((x, y, z), stage=stage)
    raise CaptureError(f"{','.join(map(str, who))} names no invocation of a {stage} shader")


def _checked(replay: Replay, edit: Edit) -> Edit:
    replay.with_edits((*replay.edits, edit)).check_edits()
    return edit


def _narrowed(replay: Replay, edit: OverrideLocal, invocation: Invocation) -> Edit:
    """Its identity is read from a trace of the shader as the edit will make it."""
    if edit.stage in (Stage.COMPUTE, *RAY_STAGES) and isinstance(invocation, Thread):
        if len(list(sandboxes_of(replay, edit.event))) > 1:
            raise CaptureError("a local cannot be set for one thread of several dispatches")
        locate.trace(replay, invocation, edit.event)  # It knows how to say that there is none.
        return _checked(replay, replace(edit, invocation=invocation, identity=invocation.id))
    if edit.stage in MESH_STAGES:
        trace = locate.trace(replay, invocation, edit.event)
        assert isinstance(trace.invocation, Thread)
        launch = Launch(*map(int, trace.subject.start.arguments[2:]))
        identity = tuple(mesh_identity(trace.invocation.id, launch))
        return _checked(replay, replace(edit, invocation=trace.invocation, identity=identity))
    if edit.stage not in IDENTITY:
        raise CaptureError(f"a local of a {edit.stage} shader can only be set for the whole event")
    size = sum(IDENTITY[edit.stage].values())
    idle = replay.with_edits((*replay.edits, replace(edit, identity=(_NOBODY,) * size)))
    trace = locate.trace(idle, invocation, edit.event)
    identity = tuple(int(trace.lane.of(each)) for each in trace.subject.start.arguments[-size:])
    return replace(edit, invocation=trace.invocation, identity=identity)
