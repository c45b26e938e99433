"""Translates every call up to the end of a frame, and keeps what that frame depends on.

What the CPU wrote or uploaded before the frame becomes the contents that resources start with. What
the GPU worked out, such as mips, a simulation or last frame's picture, stays as events ahead of the
frame's own, so that it is replayed, edited and debugged like the rest.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from engine.capture import commands
from engine.capture.bound import dispatches
from engine.capture.commands import Shading, Skipped
from engine.capture.model import CPU_QUEUE, Capture, Event
from engine.importers.apis.call_stream import VULKAN, CallStream, Chunk
from engine.importers.apis.vulkan.device import Device
from engine.importers.apis.vulkan.earlier.drawn_areas import Drawn, drawn_areas
from engine.importers.apis.vulkan.earlier.folding import Folded
from engine.importers.apis.vulkan.earlier.objects import cut_down
from engine.importers.apis.vulkan.earlier.overdrawing import causes, differing
from engine.importers.apis.vulkan.earlier.pruning import Needed, Pruner
from engine.importers.apis.vulkan.earlier.staleness import Staleness
from engine.importers.apis.vulkan.earlier.steps import Step, Steps, count_of
from engine.importers.apis.vulkan.effects.effects import ADDRESSED
from engine.importers.apis.vulkan.translate import Frame, finish
from hlsl.classes import dataclass

_TRIALS = 3  # Each leaves out the textures that the last one found to matter.


class Part(NamedTuple):
    label: str
    chunks: list[Chunk]
    is_last: bool


@dataclass(frozen=True)
class ProgramRun:
    set_up: list[Chunk]  # Every object, whenever it was made.
    parts: Iterable[Part]  # The frames, after any saved state.
    destroyed: set[int]  # The resources that are gone before the last part begins.
    tool: str
    origin: dict[str, str]


class TranslatedRun:
    def __init__(self, run: ProgramRun) -> None:
        self._device = device = Device(version=0)
        self._destroyed = run.destroyed
        for chunk in run.set_up:
            device.set_up(chunk, may_be_unused=True)
        device.finish_set_up()
        builder, self._steps = device.builder, Steps(device)
        self._failures = builder.events[:]
        self._earlier: list[Step] = []
        self._frame: list[Step] = []
        for label, chunks, is_last in run.parts:
            self._start = len(builder.events)
            Frame(device, chunks).run()
            steps = self._steps.of_part(label, self._start, is_last)
            (self._frame if is_last else self._earlier).extend(steps)
        builder.origin |= run.origin
        self._whole = finish(device, CallStream(VULKAN, 0, iter(()), None, run.tool))

    def capture(self) -> Capture:
        """Of its last frame."""
        drawn = drawn_areas(self._earlier, self._device.builder, self._device.effects)
        for _ in range(_TRIALS):
            fewer = self._needed(drawn)
            if not fewer.overdrawn:
                return self._assemble(fewer)[0]
            # A trial has to save either time or a caveat.
            cost = 3 * count_of(Shading, fewer.steps) + 2 * count_of(Shading, self._frame)
            every = self._needed({}, cost)
            saves_caveat = count_of(Skipped, fewer.steps) < count_of(Skipped, every.steps)
            if count_of(Shading, every.steps) <= cost and not saves_caveat:
                return self._assemble(every)[0]
            trial, numbers = self._assemble(fewer)
            after = sorted(numbers)
            cuts = {numbers[after[bisect_left(after, n)]]: r for n, r in fewer.overdrawn.items()}
            if not (changed := differing(trial, cuts, drawn)):
                return trial
            found = causes(changed, [*fewer.steps, *self._frame], self._device.effects)
            if found.isdisjoint(drawn):
                break
            drawn = {number: each for number, each in drawn.items() if number not in found}
        return self._assemble(self._needed({}))[0]

    def _needed(self, drawn: dict[int, Drawn], max_shading: float = math.inf) -> Needed:
        pruner = Pruner(self._device, self._steps.history, self._destroyed)
        return pruner.needed(self._earlier, self._frame, drawn, max_shading)

    def _assemble(self, needed: Needed) -> tuple[Capture, dict[int, int]]:
        """Also gives the new number of each event that is kept."""
        device, whole = self._device, self._whole
        folded = Folded(needed.steps, device.effects, whole.addresses)
        ahead, numbers = _as_events(folded.left, self._failures)
        numbers |= {n: len(ahead) + n - self._start for n in range(self._start, len(whole.events))}
        events = [*ahead, *whole.events[self._start :]]
        displaced = device.memory.displaced
        addresses = {n: at for n, at in whole.addresses.items() if n not in displaced}
        for number, mark in dict(self._astray([*folded.left, *self._frame], addresses)).items():
            event = events[numbers[number]]
            events[numbers[number]] = replace(event, commands=(*event.commands, mark))
        resources = {
            number: folded.filled(number, each) for number, each in whole.resources.items()
        }
        capture = cut_down(
            replace(whole, events=tuple(events), resources=resources, addresses=addresses),
            needed.reached,
            self._destroyed | device.memory.shared,
            device.builder.new_id,
        )
        staleness = Staleness(device.effects, numbers)
        staleness.follow(self._earlier, needed, folded.left, self._frame)
        unreplayed = staleness.unreplayed(capture)
        return replace(capture, first_event=len(ahead), unreplayed=unreplayed), numbers

    def _astray(self, steps: list[Step], addressed: Iterable[int]) -> Iterator[tuple[int, Skipped]]:
        """A capture has one buffer at an address, which is the last that had it. This marks each
        event that follows pointers while some address still meant another."""
        effects, displaced = self._device.effects, self._device.memory.displaced
        for step in steps if displaced else ():
            if ADDRESSED not in effects.reads(step.command, step.state):
                continue
            for buffer in (n for n, lifetime in displaced.items() if step.number in lifetime):
                reason = f"Pointers into buffer {buffer} go astray: its address is reused later"
                reach = tuple(addressed) if ADDRESSED in step.writes else ()
                computes = dispatches(step.command)
                yield step.number, Skipped(reason, reach, not computes, computes)


def _as_events(steps: list[Step], first: list[Event]) -> tuple[list[Event], dict[int, int]]:
    """They run one after another on no queue, under a marker for each frame. Also gives the new
    number of each event."""
    events, numbers = [*first], {}
    if steps:
        events.append(Event("Begin", (commands.BeginMarker("Before this frame"),)))
        for label, part in groupby(steps, lambda step: step.part):
            events.append(Event("Begin", (commands.BeginMarker(label),)))
            for number, group in groupby(part, lambda step: step.number):
                own, numbers[number] = list(group), len(events)
                kept = tuple(step.command for step in own)
                events.append(replace(own[0].event, commands=kept, queue=CPU_QUEUE))
            events.append(Event("End", (commands.EndMarker(),)))
        events.append(
            Event("End", (commands.EndMarker(), commands.MemoryBarrier(), commands.Reset()))
        )
    return events, numbers
