"""Units of work, with all that they read and write. They hold no code, so they outlast edits to
the bodies of shaders."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import NamedTuple

from engine.capture.commands import Clear, Copy, ResolveQueries
from engine.capture.findings import Finding, Severity
from engine.capture.pipelines import GraphicsPipeline
from engine.capture.record import Int3
from engine.pipeline.draw import DrawBatch
from engine.pipeline.footprints import Footprints
from engine.pipeline.inputs import DrawCall, Framebuffer
from engine.pipeline.texture.transfer import PlaneFill
from engine.replay.binding.descriptors import Resolved
from engine.replay.events.queries import Outcome
from engine.replay.events.timeline import Action
from engine.replay.memory.resources import Resources, View
from engine.replay.planning.binding_tables import Tables
from engine.replay.planning.overrides import Output
from hlsl.classes import dataclass
from hlsl.ir.machine import Routine

Owners = frozenset[int]


class Omission(NamedTuple):
    """An event that cannot be replayed."""

    rank: int
    finding: Finding


class CannotRun(Exception):
    """Its text says why, and what to change if anything would help."""

    def __init__(self, reason: str, kind: str = "invalid") -> None:
        super().__init__(reason)
        self.kind = kind

    def at(self, action: Action) -> Omission:
        severity = Severity.WARNING if self.kind == "unsupported" else Severity.ERROR
        return Omission(action.rank, Finding(self.kind, severity, action.event, str(self)))


@dataclass(eq=False, kw_only=True)
class Work:
    """On its own, it stands for events that are omitted: `writes` are what they would change."""

    rank: int  # That of its first event.
    actions: Sequence[Action] = ()  # One for each call that runs.
    omissions: Sequence[Omission] = ()
    reads: Owners = frozenset()
    writes: Owners = frozenset()
    overwrites: Owners = frozenset()  # Written whole, so that what they held does not matter.
    snapshots: Owners = frozenset()  # Read where they are written, so read from the old version.
    paged: Owners = frozenset()  # Within reach, but unpacked only if they are read.
    variation: str = ""  # Differs whenever the edits that have an effect on it do.
    identity: bytes = b""  # With its code and its inputs, this decides what it writes.
    seconds: float | None = None  # That it took when it last ran, with whatever code.

    @cached_property
    def inputs(self) -> Owners:
        return self.reads | (self.writes - self.overwrites)

    @cached_property
    def ranks(self) -> list[int]:
        return [action.rank for action in self.actions]

    @cached_property
    def events(self) -> list[int]:
        return [action.event for action in self.actions]

    @property
    def shaders(self) -> Sequence[int]:
        return ()


@dataclass(eq=False, kw_only=True)
class Shading(Work):
    tables: Tables
    # By key, what its runs have been seen to call besides its shaders.
    callees: Mapping[int, Routine] = field(default_factory=dict)


class PipelineUse(NamedTuple):
    pipeline: GraphicsPipeline  # After edits.
    late_depth: bool


@dataclass(eq=False, kw_only=True)
class Draws(Shading):
    framebuffer: Framebuffer
    calls: list[DrawCall]
    pipelines: dict[int, PipelineUse]  # By the number that calls give.
    # The latest, with a key for the code and the inputs that placed its vertices.
    footprints: tuple[bytes, Footprints] | None = None

    @cached_property
    def batch(self) -> DrawBatch:
        return DrawBatch(self.framebuffer, self.calls)

    @cached_property
    def shaders(self) -> Sequence[int]:
        pipelines = [use.pipeline for use in self.pipelines.values()]
        return sorted({shader for each in pipelines for shader in each.shaders.values()})


@dataclass(eq=False, kw_only=True)
class Dispatching(Shading):
    shader: int
    groups: Int3

    @property
    def shaders(self) -> Sequence[int]:
        return (self.shader,)


@dataclass(eq=False, kw_only=True)
class Transfer(Work):
    command: Clear | Copy
    fills: Sequence[PlaneFill] = ()  # Of a clear that sets every byte of a texture.


@dataclass(eq=False, kw_only=True)
class Resolving(Work):
    """It also reads the SAMPLES of the batches that its queries cover."""

    command: ResolveQueries
    outcomes: Sequence[Outcome]


@dataclass(eq=False, kw_only=True)
class Replacement(Work):
    edit: Output


def accesses(
    resources: Resources, bound: Iterable[Resolved], targets: Mapping[int, list[View]]
) -> tuple[Owners, Owners, Owners, Owners]:
    """The reads, writes, snapshots and paged of some bindings, with the targets that are written
    beside them."""
    # The states of a heap differ in their rows, but share the long lists of what they reach.
    distinct = set(bound)
    entries = {(id(each.reads), id(each.uavs), each.written): each for each in distinct}.values()
    written = {owner: list(views) for owner, views in targets.items()}
    reads = set(_union(each.constant for each in distinct))
    for entry in entries:
        reads.update(entry.reads)
        if not entry.written:
            reads.update(entry.uavs)
            continue
        for owner, views in entry.uavs.items():
            written.setdefault(owner, []).extend(views)
    shared = {owner: written[owner] for owner in reads.intersection(written)}
    snapshots = {owner for entry in entries for owner in overlaps(resources, entry, shared)}
    paged = _union(each.paged for each in distinct)
    return frozenset(reads), frozenset(written), frozenset(snapshots), paged


def _union(several: Iterable[Owners]) -> Owners:
    """Copies nothing if they are all one set."""
    distinct = set(filter(None, several))
    return distinct.pop() if len(distinct) == 1 else frozenset[int]().union(*distinct)


def overlaps(resources: Resources, entry: Resolved, written: Mapping[int, list[View]]) -> list[int]:
    """The owners of which a binding reads a part that is written."""
    return [
        owner
        for owner, views in written.items()
        if any(
            resources.overlap(read, view, one_mip=True)
            for read in entry.reads.get(owner, ())
            for view in views
        )
    ]
