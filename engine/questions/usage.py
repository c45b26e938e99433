"""Which events read or write a resource."""

from engine.debug.probes.used_descriptors import confirmed_uses
from engine.questions.answer import Answer
from engine.replay import Replay
from engine.replay.analysis.caveats import CaveatKind, of_file
from engine.workspace.resource_files.pictures import find_resource
from hlsl.classes import dataclass
from hlsl.options import Stage


@dataclass(frozen=True)
class Access:
    event: int
    how: str  # "target", "depth", "uav", "read", "vertices", "copy"...
    writes: bool
    stage: Stage | None  # These two are for an access by a shader.
    binding: str


@dataclass(frozen=True, eq=False, kw_only=True)
class ResourceUsage(Answer):
    resource: int
    usage: list[Access]


def usage(replay: Replay, resource: str | int) -> ResourceUsage:
    """What a skipped event uses is not fully known, so any of them may be missing here."""
    number = find_resource(replay.capture, resource)
    uses, caveats = replay.uses(number), replay.frame_caveats()
    if any(use.is_possible for use in uses):  # Then any input may decide.
        uses = confirmed_uses(replay, number, uses)
    else:
        caveats = tuple(each for each in caveats if each.kind is CaveatKind.SKIPPED)
        caveats += of_file(replay.capture)
    accesses = [Access(u.event, u.how.value, u.writes, u.stage, u.name) for u in uses]
    return ResourceUsage(resource=number, usage=accesses, caveats=caveats)
