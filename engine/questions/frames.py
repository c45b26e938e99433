"""Several frames of a program side by side, and the one that stands out."""

from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

from msgspec import to_builtins

from engine.capture.model import EventKind
from engine.profile.gpu import Gpu, load_gpu
from engine.profile.profile import profile_of
from engine.questions.answer import Answer
from engine.replay import Replay
from engine.replay.analysis.caveats import Caveats, skipped_events
from engine.replay.analysis.cpu_time import ThreadTime, thread_times
from hlsl.classes import dataclass

SPIKE = 1.5  # Times the median of the other frames.

_COUNTS = "vertices", "primitives", "pixels_shaded", "threads", "instructions"
_LEAST_CPU_US = 500  # A smaller rise is the scheduler's noise.


@dataclass(frozen=True)
class FrameCost:
    name: str
    cpu_us: float | None  # That of its busiest thread.
    threads: list[ThreadTime]
    counted: dict[str, int]
    modelled_ns: float
    skipped: list[int]


@dataclass(frozen=True)
class Spike:
    frame: int  # An index into the frames.
    measure: str  # "cpu" or "gpu".
    ratio: float
    causes: list[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Frames(Answer):
    gpu: str
    frames: list[FrameCost]
    spikes: list[Spike]

    def facts(self) -> dict[str, Any]:
        found: dict[str, Any] = to_builtins(super().facts())
        return found


def profile_frames(replays: Iterable[tuple[str, Replay]], gpu: Gpu | str = "console") -> Frames:
    """Each replay is let go before the next is asked for."""
    modelled = load_gpu(gpu) if isinstance(gpu, str) else gpu
    frames: list[FrameCost] = []
    caveats: Caveats = ()
    for name, replay in replays:
        caveats = tuple(dict.fromkeys((*caveats, *replay.frame_caveats())))
        frames.append(_cost(name, replay, modelled))
    return Frames(gpu=modelled.name, frames=frames, spikes=find_spikes(frames), caveats=caveats)


def _cost(name: str, replay: Replay, gpu: Gpu) -> FrameCost:
    profile, threads = profile_of(replay, gpu), thread_times(replay.capture)
    kinds = [event.kind for event in replay.capture.events[replay.capture.first_event :]]
    counts = {"draws": kinds.count(EventKind.DRAW), "dispatches": kinds.count(EventKind.DISPATCH)}
    counts |= {each: profile.counted()[each] for each in _COUNTS}
    busiest = max((each.active_us for each in threads if each.active_us is not None), default=None)
    skipped = skipped_events(replay.frame_caveats())
    return FrameCost(name, busiest, threads, counts, profile.duration(), skipped)


def find_spikes(frames: list[FrameCost]) -> list[Spike]:
    """The worst frame by each measure, if it is far above the rest."""
    measures: dict[str, tuple[Callable[[FrameCost], float | None], float]] = {
        "cpu": (lambda frame: frame.cpu_us, _LEAST_CPU_US),
        "gpu": (lambda frame: frame.modelled_ns, 0),
    }
    spikes = []
    for measure, (of, least) in measures.items():
        values = {n: value for n, frame in enumerate(frames) if (value := of(frame))}
        if len(values) < 2:
            continue
        worst = max(values, key=values.__getitem__)
        usual = median(value for n, value in values.items() if n != worst)
        if values[worst] > max(SPIKE * usual, usual + least):
            others = [frames[n] for n in values if n != worst]
            causes = _busy_thread(frames[worst]) if measure == "cpu" else []
            causes += _grown_counts(frames[worst], others)
            spikes.append(Spike(worst, measure, values[worst] / usual, causes))
    return spikes


def _busy_thread(frame: FrameCost) -> list[str]:
    thread = max(frame.threads, key=lambda each: each.active_us or 0)
    if not (pause := thread.longest):
        return []
    taken = f"{pause.duration_us / 1000:.2f} ms"
    return [f"thread {thread.thread} took {taken} to reach event {pause.before_event}"]


def _grown_counts(frame: FrameCost, others: list[FrameCost]) -> list[str]:
    usual = {name: median(each.counted[name] for each in others) for name in frame.counted}
    return [
        f"{name.replace('_', ' ')} are {count:,}, against {usual[name]:,.0f}"
        for name, count in frame.counted.items()
        if count > SPIKE * usual[name]
    ]
