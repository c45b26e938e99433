"""What all the replays of one capture share, whatever their edits."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from itertools import count, permutations
from typing import Any, Literal

from engine.capture.errors import CaptureError
from engine.capture.findings import Finding
from engine.capture.memory import overlapping_pairs
from engine.capture.model import Capture
from engine.pipeline.rays import services
from engine.pipeline.texture import access
from engine.replay.binding.buffer_renaming import History
from engine.replay.binding.descriptors import Descriptions
from engine.replay.events.segments import Segments
from engine.replay.events.timeline import Timeline
from engine.replay.job import Job
from engine.replay.memory.resources import Resources
from engine.replay.memory.store import Store
from engine.replay.shaders.catalog import ShaderInfo
from engine.replay.shaders.compilations import Compiler
from engine.replay.shaders.sources import Originals
from hlsl.classes import dataclass
from hlsl.ir.machine import Machine, Resolver, Routine
from hlsl.keeping import Keeper

Executor = Literal["jit", "interpreter"]

MAX_THREADS = 256


@dataclass(frozen=True)
class Settings:
    """Only `encoding` can change a result."""

    executor: Executor = "jit"
    threads: int | None = None  # None is one for each core that this process may use.
    baseline: bool = False  # Compile for any x86-64, not for this machine.
    encoding: str | None = None  # Of the capture's source files. None guesses.
    memory_budget: int = 512 << 20  # Bytes of results to keep.

    def __post_init__(self) -> None:
        if self.threads is not None and not 1 <= self.threads <= MAX_THREADS:
            raise CaptureError(f"threads must be from 1 to {MAX_THREADS}, not {self.threads}")
        if self.executor not in ("jit", "interpreter"):
            raise CaptureError(f"there is no executor {self.executor}: use jit or interpreter")


def _available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Session(Keeper):
    def __init__(self, capture: Capture, settings: Settings) -> None:
        self.capture = capture
        self.settings = settings
        self.threads = settings.threads or min(_available_cores(), MAX_THREADS)
        self.resources = Resources(capture)
        self.originals = Originals(capture, settings.encoding)
        self.compiler = Compiler(2 * len(capture.shaders) + 64)
        self.unedited_shaders: dict[int, ShaderInfo] = {}
        self.store = Store(settings.memory_budget)
        self.timeline = Timeline(capture)
        segments = Segments(self.timeline, self.resources)
        self.segments = segments.all
        self.histories = {
            owner: History(self.resources, owner, writes)
            for owner, writes in segments.streamed.items()
        }
        self.descriptions = Descriptions(self.timeline, self.segments, self.resources)
        self.runs: Counter[int] = Counter()  # How often a run has started at each event.
        self.unpacked: set[int] = set()  # The owners whose initial contents have been read.
        self.faultless: set[bytes] = set()  # The keys of the dispatches of rays that ran cleanly.
        self.ray_faults: dict[bytes, list[Finding]] = {}  # By key, once they are asked for.
        self._outputs: dict[Hashable, int] = {}
        self._numbers = count()

    @cached_property
    def prepared(self) -> Callable[[Hashable], list[Any]]:
        """A place to keep the work of a segment under some edits."""
        return lru_cache(3 * len(self.segments) + 16)(lambda _: [])

    @cached_property
    def neighbours(self) -> dict[int, list[int]]:
        """For each owner, the others that share memory with it on the GPU but not here."""
        found: dict[int, dict[int, None]] = defaultdict(dict)
        for pair in overlapping_pairs(self.capture.placements):
            for owner, other in permutations(sorted(self.resources.owners(*pair)), 2):
                found[owner][other] = None
        return {owner: list(others) for owner, others in found.items()}

    def number_of(self, output: Hashable) -> int:
        """Stands for its data in a key."""
        return self._outputs.setdefault(output, next(self._numbers))

    def machine(
        self, job: Job, executor: Executor | None = None, resolver: Resolver = access.resolve
    ) -> Machine:
        def resolve(key: int, lanes: int) -> Routine | None:
            return services.resolve(key, lanes) or resolver(key, lanes)

        machine: Machine
        if (executor or self.settings.executor) == "interpreter":
            from hlsl.ir.interpreter import Interpreter

            machine = Interpreter(resolve)
        else:
            from hlsl.ir.jit import Jit

            machine = Jit(resolve, self.threads, baseline=self.settings.baseline)
        job.adopt(machine)
        return machine
