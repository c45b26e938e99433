"""The time that a program's threads spent on a frame, as its capture recorded it."""

from collections import defaultdict
from itertools import islice, pairwise

from engine.capture.model import Capture, EventKind
from hlsl.classes import dataclass


@dataclass(frozen=True)
class Pause:
    """The longest that a thread went from the start of one call to the next."""

    duration_us: float
    before_event: int


@dataclass(frozen=True)
class ThreadTime:
    thread: int
    calls: int
    # These are None where the file has no times.
    active_us: float | None = None  # From its first call to the end of its last.
    api_us: float | None = None  # Inside the calls.
    longest: Pause | None = None


def thread_times(capture: Capture) -> list[ThreadTime]:
    """The presenting thread is active from the start of the frame. Left out are the present, in
    which the tool saves the frame, and command lists that were recorded in earlier frames."""
    # Most Vulkan files do not say when it began. Their first call is usually a wait for a fence.
    first = next((each.time_us for each in capture.events if each.time_us is not None), 0)
    began = first if capture.began_us is None else capture.began_us
    calls: dict[int, list[int]] = defaultdict(list)
    for number, event in islice(enumerate(capture.events), capture.first_event, None):
        if event.thread is not None and (event.time_us is None or event.time_us >= began):
            calls[event.thread].append(number)
    return [_timed(capture, began, thread, numbers) for thread, numbers in calls.items()]


def _timed(capture: Capture, began: float, thread: int, numbers: list[int]) -> ThreadTime:
    calls: dict[float, tuple[int, float]] = {}  # By time, since a list may be submitted twice.
    presents = False
    for number in numbers:
        event = capture.events[number]
        is_present = event.kind is EventKind.PRESENT
        presents |= is_present
        if event.time_us is not None:
            calls.setdefault(event.time_us, (number, 0 if is_present else event.duration_us or 0))
    if not calls:
        return ThreadTime(thread, len(numbers))
    times = sorted(calls)
    starts = [began, *times] if presents else times
    pauses = (Pause(later - time, calls[later][0]) for time, later in pairwise(starts))
    return ThreadTime(
        thread,
        len(calls),
        times[-1] + max(calls[times[-1]][1], 0) - starts[0],
        sum(max(taken, 0) for _, taken in calls.values()),
        max(pauses, key=lambda pause: pause.duration_us, default=None),
    )
