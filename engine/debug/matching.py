"""Lines up two traces of a shader whose source may have been edited between them."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

from engine.debug.readings import Reading, same_leaf
from engine.debug.trace import Step, StepKind, Trace

# The function, file and line at each level of the stack, from the entry point down.
Path: TypeAlias = tuple[tuple[str, str, int], ...]


class _Lines(NamedTuple):
    nearest: dict[int, int]  # From every old line to a new one.
    kept: frozenset[int]  # The old lines that are still there, changed or not.
    inherited: frozenset[int]  # The new lines that those have become.


@lru_cache(maxsize=32)
def _line_map(old_text: str, new_text: str) -> _Lines:
    old, new = ([line.strip() for line in text.split("\n")] for text in (old_text, new_text))
    nearest, kept = {}, set()
    for _, i, i_end, j, j_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for line in range(i, i_end):
            place = j if old[i:i_end] == new[j:j_end] else _likest(old[line], new, j, j_end)
            nearest[line + 1] = place + 1
            if place < j_end:
                kept.add(line + 1)
                j = place + 1
    return _Lines(nearest, frozenset(kept), frozenset(nearest[line] for line in kept))


def _likest(line: str, lines: list[str], start: int, stop: int) -> int:
    candidates = range(start, min(stop, start + 20))
    return max(
        candidates, key=lambda at: SequenceMatcher(None, line, lines[at]).ratio(), default=stop
    )


def moved_line(old_text: str, new_text: str, line: int) -> int:
    """Where a line is after an edit, or the one after it if it is gone. For breakpoints."""
    return line if old_text == new_text else _line_map(old_text, new_text).nearest.get(line, line)


class _Edit:
    """Says where the old trace's steps would stand in the new one's source."""

    def __init__(self, old: Trace, new: Trace) -> None:
        self._lines: dict[str, _Lines] = {}
        files = [{step.file for step in trace.steps} for trace in (old, new)]
        for file in files[0] & files[1]:
            before, after = (trace.subject.replay.source(file).text for trace in (old, new))
            if before != after:
                self._lines[file] = _line_map(before, after)

    def path(self, step: Step) -> Path:
        return tuple(
            (name, file, self._lines[file].nearest.get(line, line) if file in self._lines else line)
            for name, file, line in _path(step)
        )

    def deleted(self, step: Step) -> bool:
        return any(f in self._lines and n not in self._lines[f].kept for _, f, n in _path(step))

    def inserted(self, step: Step) -> bool:
        lines = self._lines
        return any(f in lines and n not in lines[f].inherited for _, f, n in _path(step))


def _path(step: Step) -> Path:
    return tuple(reversed(step.stack))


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
    path = _Edit(step.trace, trace).path(step)
    paths = [_path(each) for each in trace.steps]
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


class Parting(Struct, frozen=True):
    """The first place at which two traces differ."""

    what: str  # "input", "value", "branch" or "output".
    file: str
    line: int  # In the new source, like `step`.
    step: int
    old_step: int
    name: str = ""
    old: Any = None
    new: Any = None
    message: str = ""


def first_parting(old: Trace, new: Trace) -> Parting | None:
    """None if they compute the same. New variables alone are no difference."""
    return next(_partings(old, new), None)


def _partings(old: Trace, new: Trace) -> Iterator[Parting]:
    edit = _Edit(old, new)
    yield from _differences(
        "input", old.steps[0], new.steps[0], old.input_readings, new.input_readings
    )
    i = j = 0
    while i < len(old.steps) and j < len(new.steps):
        a, b = old.steps[i], new.steps[j]
        if edit.deleted(a):
            yield from _differences("value", a, b, a.changed, _held(b, a.changed))
            i += 1
        elif edit.inserted(b):
            yield from _differences("value", a, b, _held(a, b.changed), b.changed)
            j += 1
        elif (edit.path(a), a.kind) == (_path(b), b.kind):
            yield from _same_statement(a, b)
            i, j = i + 1, j + 1
        elif (
            a.depth != b.depth
            and i
            and j
            and _path(new.steps[j - 1]) in (edit.path(a)[:-1], _path(b)[:-1])
        ):
            i, j = _skip_call(old, i, b.depth), _skip_call(new, j, a.depth)
        elif StepKind.RESUME in (a.kind, b.kind) and i and j:
            yield from _same_statement(*_ends_of_statement(old, i, new, j))
            i, j = i + (a.kind is StepKind.RESUME), j + (b.kind is StepKind.RESUME)
        else:
            last = new.steps[max(j - 1, 0)]
            message = f"it goes on to line {b.line}, where it went to line {edit.path(a)[-1][2]}"
            yield Parting(
                "branch", last.file, last.line, last.index, max(i - 1, 0), message=message
            )
            return
    last_steps = old.steps[-1], new.steps[-1]
    yield from _differences("output", *last_steps, old.output_readings, new.output_readings)


def _skip_call(trace: Trace, index: int, depth: int) -> int:
    """Passes over a call that only one of the traces makes."""
    return next((s.index for s in trace.steps[index:] if s.depth <= depth), len(trace.steps))


def _ends_of_statement(old: Trace, i: int, new: Trace, j: int) -> tuple[Step, Step]:
    return (
        old.steps[i - (old.steps[i].kind is not StepKind.RESUME)],
        new.steps[j - (new.steps[j].kind is not StepKind.RESUME)],
    )


def _same_statement(a: Step, b: Step) -> Iterator[Parting]:
    old, new = a.changed, b.changed
    yield from _differences("value", a, b, old, new)
    calls = any(
        s.trace.steps[s.index + 1 :][:1] and s.trace.steps[s.index + 1].depth > s.depth
        for s in (a, b)
    )
    if not calls:
        names = Counter(reading.path for reading in old + new)
        only_old, only_new = ([r for r in each if names[r.path] == 1] for each in (old, new))
        after = [s.trace.steps[min(s.index + 1, len(s.trace.steps) - 1)] for s in (a, b)]
        yield from _differences("value", a, b, only_old, _held(after[1], only_old))
        yield from _differences("value", a, b, _held(after[0], only_new), only_new)


def _held(step: Step, wanted: list[Reading]) -> list[Reading]:
    """The parts with the same paths, as they are at a step of the other trace."""
    trace = step.trace
    roots = [trace.values.read(v, step.time, frozenset()) for v in trace.visible_variables(step)]
    return [part for each in wanted for root in roots if (part := root.find(each.path))]


def _differences(
    what: str, a: Step, b: Step, old: list[Reading], new: list[Reading]
) -> Iterator[Parting]:
    before = {reading.path: reading for reading in old}
    for now in new:
        was = before.get(now.path)
        if was and not (
            len(was.leaves) == len(now.leaves) and all(map(same_leaf, was.leaves, now.leaves))
        ):
            message = f"{now.path} is {now.text}, where it was {was.text}"
            place = b.file, b.line, b.index, a.index
            yield Parting(what, *place, now.path, was.value, now.value, message)
