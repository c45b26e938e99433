"""A capture's events as a tree of queues and markers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, get_args

from engine.capture import commands
from engine.capture.bound import BoundState, advance, dispatches, seen_by
from engine.capture.commands import Command
from engine.capture.errors import CaptureError
from engine.capture.model import SHADING, Capture, EventKind
from engine.capture.resources import ResourceState
from engine.capture.structures import Boxes, StructureInputs, TopLevel
from engine.workspace.wording import counted, first_few

MAX_DEPTH = 64  # Markers below this are listed, but hold nothing.

_WORK = frozenset((*SHADING, EventKind.CLEAR, EventKind.COPY, EventKind.PRESENT, EventKind.SKIPPED))
# Most commands are of these, which have no effect on a row.
_PLAIN_STATE = {*get_args(commands.StateCommand)} - {commands.Reset, commands.SetPipeline}


class EventRow(NamedTuple):
    id: int
    name: str  # The call's name, or a marker's label.
    kind: EventKind
    detail: str  # A few words on what it does, such as "36 indices · Crate".
    queue: int
    depth: int  # How many markers it is in.
    parent: int | None  # The marker that it is in.
    is_group: bool  # A marker that has begun a region.
    pipeline: int  # That of a draw or dispatch; otherwise 0.
    is_work: bool  # It is listed among GPU work, and not only among all calls.

    @property
    def text(self) -> str:
        return f"{self.name}{':' * (self.kind == EventKind.SKIPPED)} {self.detail}".rstrip()


class EventTree:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture

    @cached_property
    def all(self) -> list[EventRow]:
        """A row for every call, by id."""
        return list(self._walk())

    @cached_property
    def queues(self) -> dict[int, str]:
        """The name of each queue that has events. Queue 0 is the CPU."""
        known = self._capture.queues
        return {
            queue: (known[queue].name or f"{known[queue].kind.capitalize()} queue {queue}")
            if queue in known
            else "CPU"
            for queue in dict.fromkeys(event.queue for event in self._capture.events)
        }

    def rows(
        self,
        *,
        all_calls: bool = False,
        pattern: re.Pattern[str] | None = None,
        queue: int | None = None,
        among: set[int] | None = None,
        context: bool = True,
    ) -> list[EventRow]:
        """The rows to show. With `context`, a match brings the markers round it and a matching
        marker brings its contents. `among` are matches that were found in some other way."""
        rows = [r for r in self.all if (all_calls or r.is_work) and queue in (None, r.queue)]
        if pattern or among is not None:
            matched = {row.id for row in rows if pattern and pattern.search(row.text)}
            matched |= among or set()
            if context:
                for row in rows:
                    matched.update([row.id] * (row.parent in matched))
                matched |= {marker.id for event in matched for marker in self.markers(event)}
            rows = [row for row in rows if row.id in matched]
        return rows

    def markers(self, event: int) -> list[EventRow]:
        """The markers round an event, outermost first."""
        found: list[EventRow] = []
        while (parent := self.all[event].parent) is not None:
            found.insert(0, self.all[parent])
            event = parent
        return found

    def last_in(self, event: int) -> int:
        """The last work under a marker, which is what selecting the marker shows."""
        inside, last = {event}, event
        for number in range(event + 1, len(self.all)) if self.all[event].is_group else ():
            if (row := self.all[number]).parent in inside:
                inside.add(row.id)
                last = row.id if row.kind in _WORK else last
            elif row.queue == self.all[event].queue:
                break
        return last

    def count(self, kind: EventKind) -> int:
        return sum(row.kind == kind for row in self.all)

    def _walk(self) -> Iterator[EventRow]:
        capture = self._capture
        open_markers: dict[int, list[int]] = defaultdict(list)  # These two are by queue.
        states: dict[int, BoundState] = defaultdict(BoundState)
        for number, event in enumerate(capture.events):
            queue, stack = event.queue, open_markers[event.queue]
            depth = min(len(stack), MAX_DEPTH)
            parent = stack[depth - 1] if stack else None
            label, details, begun, shading = None, [], False, None
            for command in event.commands:
                if type(command) in _PLAIN_STATE:
                    continue
                match command:
                    case commands.Reset() | commands.SetPipeline():
                        states[queue] = advance(states[queue], command, capture.pipelines)
                    case commands.BeginMarker():
                        stack.append(number)
                        label, begun = command.label, True
                    case commands.SetMarker():
                        label = command.label
                    case commands.EndMarker():
                        del stack[-1:]
                    case _:
                        details.append(_describe(command, states[queue], capture))
                        shading = command if isinstance(command, commands.Shading) else shading
            name, kind = event.name if label is None else label, event.kind
            detail = _joined(details, kind) if len(details) > 1 else "".join(details)
            is_work = label is not None or kind in _WORK
            pipeline = _pipeline_of(shading, states[queue]) if shading else 0
            yield EventRow(
                number, name, kind, detail, queue, depth, parent, begun, pipeline, is_work
            )


def filter_pattern(text: str, *, strict: bool = False) -> re.Pattern[str]:
    """A regular expression, in any letter case. What is not one is plain text, unless `strict`."""
    try:
        return re.compile(text, re.IGNORECASE)
    except (re.error, OverflowError, RecursionError) as error:
        if strict:
            raise CaptureError(f"{text!r} is not a regular expression: {error}") from None
        return re.compile(re.escape(text), re.IGNORECASE)


def _joined(details: list[str], kind: EventKind) -> str:
    """The start of a render pass clears several targets, and its end may resolve several."""
    said = list(dict.fromkeys(filter(None, details)))
    return first_few(said) if kind in (EventKind.CLEAR, EventKind.COPY) else "".join(said[-1:])


def _describe(command: Command, state: BoundState, capture: Capture) -> str:
    name = capture.resource_name
    match command:
        case _ if isinstance(command, commands.Shading):
            pipeline = capture.pipelines.get(_pipeline_of(command, state))
            return " · ".join(filter(None, (pipeline.name if pipeline else "", _amount(command))))
        case commands.ClearColor(view=view) | commands.ClearDepthStencil(view=view):
            return name(view.resource)
        case commands.BuildStructure(destination, inputs):
            return f"{name(destination)} · {_built_from(inputs)}"
        case commands.CopyResource() | commands.CopyStructure():
            return f"{name(command.source)} → {name(command.destination)}"
        case commands.CopyBuffer() | commands.CopyTexture() | commands.Blit() | commands.Resolve():
            return f"{name(command.source.resource)} → {name(command.destination.resource)}"
        case commands.WriteBuffer() | commands.WriteTexture():
            return name(command.destination.resource)
        case commands.Present():
            return name(command.resource)
        case commands.Transition(before=before, after=after):
            return f"{name(command.resource)}: {_state_name(before)} → {_state_name(after)}"
        case commands.Skipped():
            return command.reason
    return ""


def _pipeline_of(command: Command, state: BoundState) -> int:
    return seen_by(command, state).pipeline(dispatches(command))


def _built_from(inputs: StructureInputs) -> str:
    if isinstance(inputs, TopLevel):
        return counted(inputs.count, "instance")
    is_boxes = any(isinstance(each, Boxes) for each in inputs.geometries)
    return counted(sum(each.count for each in inputs.geometries), "box" if is_boxes else "triangle")


def _state_name(state: ResourceState) -> str:
    return state.name or ("COMMON" if not state else hex(state))


def _amount(command: commands.Shading) -> str:
    if isinstance(command, commands.DispatchRays):
        return "×".join(map(str, command.size)) + " rays"
    if isinstance(command, commands.ExecuteIndirect):
        is_auto = any(each.kind is commands.IndirectKind.DRAW_AUTO for each in command.signature)
        return "what was streamed out" if is_auto else f"up to {command.max_count}"
    if isinstance(command, commands.Dispatch) or command.groups:
        return "×".join(map(str, command.groups or ())) + " groups"
    instances = f" × {command.instances}" * (command.instances != 1)
    return f"{command.count} {'indices' if command.indexed else 'vertices'}{instances}"
