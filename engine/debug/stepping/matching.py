"""Two traces of one invocation: the statement that matches, and the first at which they part."""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from engine.debug.readings import Reading, same_leaf
from engine.debug.stepping.alignment import Alignment, Path, path_of
from engine.debug.stepping.trace import Step, StepKind, Trace


def matching_step(step: Step, trace: Trace) -> Step:
    """The one with the same calls, line and count of hits. Failing that it is the last hit, the
    next line of the function that runs, or the same for its caller."""
    if trace.recording is step.trace.recording and trace.step_at(step.time).time == step.time:
        return trace.step_at(step.time)
    if step is step.trace.steps[-1]:
        return trace.steps[-1]
    earlier = step.trace.steps[: step.index]
    hit = sum(
        (s.frame, s.span[:2], s.kind) == (step.frame, step.span[:2], step.kind) for s in earlier
    )
    path = Alignment(step.trace, trace).path(step)
    paths = [path_of(each) for each in trace.steps]
    while path:
        *callers, (function, file, line) = path
        nearby = [
            (other[-1][2], each.kind is not step.kind, each.index)
            for each, other in zip(trace.steps, paths, strict=True)
            if list(other[:-1]) == callers
            and other[-1][:2] == (function, file)
            and other[-1][2] >= line
        ]
        if nearby:
            best = min(nearby)[:2]
            hits = [index for *rank, index in nearby if tuple(rank) == best]
            return trace.steps[hits[min(hit, len(hits) - 1)]]
        path, hit = path[:-1], 0
    return trace.steps[0]


def matching_along_ray(step: Step, root: Trace) -> Step:
    """As `matching_step`, for one that may be in a shader that a ray led to. If the ray now leads
    to no such shader, it is the step that traces it."""
    if (caller := step.trace.caller) is None:
        return matching_step(step, root)
    found = matching_along_ray(caller, root)
    alike = [each for each in found.callees if each.stage is step.trace.stage]
    earlier = [each for each in caller.callees if each.stage is step.trace.stage].index(step.trace)
    return matching_step(step, alike[min(earlier, len(alike) - 1)]) if alike else found


class Parting(Struct, frozen=True):
    what: str  # "input", "value", "branch" or "output".
    file: str
    line: int  # In the new source, like `step`.
    step: int
    old_step: int
    name: str = ""
    old: Any = None
    new: Any = None
    message: str = ""


class _Moment(NamedTuple):
    """A step, taken together with any calls from it that only its own trace makes."""

    path: Path
    step: Step
    last: Step

    @property
    def following(self) -> Step:
        steps = self.last.trace.steps
        return steps[min(self.last.index + 1, len(steps) - 1)]


def first_parting(old: Trace, new: Trace) -> Parting | None:
    """None if they compute the same. New variables alone are no difference."""
    first, last = ((old.steps[end], new.steps[end]) for end in (0, -1))
    partings = (
        _differences("input", *first, old.input_readings, new.input_readings),
        _along_the_way(old, new),
        _differences("output", *last, old.output_readings, new.output_readings),
    )
    return next((parting for each in partings for parting in each), None)


def _call_of(path: Path) -> object:
    return path[:-1], path[-1][0]


def _moments(trace: Trace, place: Callable[[Step], Path], shared: set[object]) -> list[_Moment]:
    moments: list[_Moment] = []
    skipping = False
    for step in trace.steps:
        path = place(step)
        if step.depth and _call_of(path) not in shared:
            skipping = True
            continue
        if skipping and step.kind is StepKind.RESUME and moments:
            moments[-1] = moments[-1]._replace(last=step)
        else:
            moments.append(_Moment(path, step, step))
        skipping = False
    return moments


def _along_the_way(old: Trace, new: Trace) -> Iterator[Parting]:
    edit = Alignment(old, new)
    shared = {_call_of(edit.path(step)) for step in old.steps if not edit.deleted(step)}
    shared &= {_call_of(path_of(step)) for step in new.steps}
    ours, theirs = _moments(old, edit.path, shared), _moments(new, path_of, shared)
    i = j = 0
    while i < len(ours) and j < len(theirs):
        a, b = ours[i], theirs[j]
        if edit.deleted(a.step):
            changed = a.last.changed
            yield from _differences("value", a.step, b.step, changed, _held(b.step, changed))
            i += 1
        elif edit.inserted(b.step):
            changed = b.last.changed
            yield from _differences("value", a.step, b.step, _held(a.step, changed), changed)
            j += 1
        elif (a.path, a.step.kind) == (b.path, b.step.kind):
            yield from _same_statement(a, b)
            i, j = i + 1, j + 1
        else:
            was, now = ours[max(i - 1, 0)].step, theirs[max(j - 1, 0)].step
            message = f"it goes on to line {b.step.line}, where it went to line {a.path[-1][2]}"
            yield Parting("branch", now.file, now.line, now.index, was.index, message=message)
            return


def _same_statement(a: _Moment, b: _Moment) -> Iterator[Parting]:
    """What only one of them writes is compared with what the other leaves there, unless it is a
    parameter of a call."""
    yield from _in_callees(a.step, b.step)
    old, new = a.last.changed, b.last.changed
    yield from _differences("value", a.step, b.step, old, new)
    if b.following.depth <= b.step.depth:
        both = {each.path for each in old} & {each.path for each in new}
        old, new = ([each for each in own if each.path not in both] for own in (old, new))
        yield from _differences("value", a.step, b.step, old, _held(b.following, old))
        yield from _differences("value", a.step, b.step, _held(a.following, new), new)


def _in_callees(a: Step, b: Step) -> Iterator[Parting]:
    """In the shaders that a ray leads to. Its steps stay those that trace the ray."""
    for old, new in zip_longest(a.callees, b.callees):
        was, now = (_shader_name(each) for each in (old, new))
        if was != now:
            message = f"it runs {now}, where it ran {was}"
            yield Parting("branch", b.file, b.line, b.index, a.index, message=message)
        elif parting := first_parting(old, new):
            yield replace(parting, step=b.index, old_step=a.index)


def _shader_name(trace: Trace | None) -> str:
    return f"{trace.steps[0].function} ({trace.stage})" if trace else "no further shader"


def _held(step: Step, wanted: list[Reading]) -> list[Reading]:
    """The parts with the same paths, as they are at a step of the other trace."""
    trace, names = step.trace, {re.split(r"[.\[]", each.path)[0] for each in wanted}
    variables = (each for each in trace.visible_variables(step) if each.name in names)
    roots = [trace.values.read(variable, step.time, frozenset()) for variable in variables]
    return [part for each in wanted for root in roots if (part := root.find(each.path))]


def _differences(
    what: str, a: Step, b: Step, old: list[Reading], new: list[Reading]
) -> Iterator[Parting]:
    before = {reading.path: reading for reading in old}
    for now in new:
        if (was := before.get(now.path)) and not _same(was, now):
            message = f"{now.path} is {now.text}, where it was {was.text}"
            place = b.file, b.line, b.index, a.index
            yield Parting(what, *place, now.path, was.value, now.value, message)


def _same(a: Reading, b: Reading) -> bool:
    ours, theirs = a.leaves, b.leaves
    return len(ours) == len(theirs) and all(map(same_leaf, ours, theirs))
