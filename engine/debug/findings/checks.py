"""Each check of a running shader: the probe that looks for a fault, and the words for a hit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import field
from typing import NamedTuple

from engine.capture.findings import Severity
from engine.debug.findings import pointers, races, rays
from engine.debug.findings.invocation_checks import (
    OutOfBounds,
    OutsideTexture,
    SpecialOutputs,
    Uninitialized,
)
from engine.debug.probes.instrumenting import Probe
from engine.debug.probes.probe_hits import ProbeHit, Reporter
from engine.pipeline.signatures import POSITION
from hlsl.classes import dataclass
from hlsl.ir import debug_info as marks
from hlsl.ir.debug_info import Use
from hlsl.ir.nodes import Value
from hlsl.options import THREAD_STAGES, Stage
from hlsl.reflection import Reflection, Shape
from hlsl.span import Span

_NOUNS = {Stage.VERTEX: "vertex", Stage.PIXEL: "fragment"} | dict.fromkeys(THREAD_STAGES, "thread")
_VERBS = {Use.READ: "read", Use.WRITE: "write", Use.ATOMIC: "atomic operation"}


class Check(NamedTuple):
    kind: str  # That of its findings.
    reporter: Callable[[Probe, "AllChecks"], Reporter]
    # Given the hit, its shader and all of that shader's sites.
    explain: Callable[[ProbeHit, Reflection, Sequence[Value]], tuple[Severity, str]]


@dataclass(frozen=True)
class AllChecks:
    """The recipe that puts every check into one shader."""

    follow_nans: bool  # To their origins. It is slow, so it is left until one has been seen.
    uav_races: bool
    # Compilers move whole registers with holes in them, so in lifted text a copy is no fault.
    copies: frozenset[Span] = field(repr=False)  # The routine's identity decides them.

    @property
    def reports(self) -> int:
        return 2 * len(CHECKS)

    def instruments(self, probe: Probe) -> list[Reporter]:
        return [check.reporter(probe, self) for check in CHECKS]


def check_of(hit: ProbeHit) -> Check:
    return CHECKS[hit.reporter]


def _name(site: Value) -> str:
    assert isinstance(site.detail, marks.Named)
    return site.detail.name


def _use(site: Value) -> Use:
    assert isinstance(site.detail, marks.MemoryAccess | marks.TextureAccess)
    return site.detail.use


def _nan(hit: ProbeHit, shader: Reflection, sites: Sequence[Value]) -> tuple[Severity, str]:
    what = "a NaN" if hit.detail else "an infinity"
    if hit.site is sites[0]:
        return Severity.WARNING, f"{what} comes into the {shader.stage} shader, which passes it on"
    name = _name(hit.site)
    if not isinstance(hit.site.detail, marks.Operation):
        return Severity.WARNING, f"{what} is read from {name}, and passed on to the output"
    if name == marks.CONSTANT:  # An infinity may well be meant, as the start of a minimum is.
        severity = Severity.ERROR if hit.detail else Severity.WARNING
        return severity, f"{what} that reaches the output is born in a constant expression"
    maker = f"{name}()" if name[0].isalpha() else f"operator {name}"
    return Severity.ERROR, f"{what} that reaches the output is born in {maker}"


def _uninitialized(hit: ProbeHit, shader: Reflection, _: object) -> tuple[Severity, str]:
    read = hit.site.detail
    if not (isinstance(read, marks.MaybeUnset) and read.is_output):
        return Severity.ERROR, f"{_name(hit.site)} is read before it has been given a value"
    is_vertex = shader.stage is not Stage.PIXEL
    may_go_unread = read.name != POSITION if is_vertex else not hit.detail
    message = f"the output {read.name}, or a part of it, has not been given a value"
    return Severity.WARNING if may_go_unread else Severity.ERROR, message


def _out_of_bounds(hit: ProbeHit, shader: Reflection, _: object) -> tuple[Severity, str]:
    name, count = _name(hit.site), hit.site.operands[2].constant
    index = hit.detail - (hit.detail >> 31 << 32)
    if count is not None:
        return Severity.ERROR, f"index {index} is outside {name}, which has {count} elements"
    is_raw = any(each.name == name and each.shape is Shape.RAW for each in shader.bindings)
    where = f"{'byte' if is_raw else 'element'} {index} is outside the view of {name}"
    return Severity.WARNING, f"{where}: reads give 0, and writes are lost"


def _outside(hit: ProbeHit, *_: object) -> tuple[Severity, str]:
    return Severity.WARNING, f"a load lies outside {_name(hit.site)}, and gives 0"


def _race(hit: ProbeHit, shader: Reflection, sites: Sequence[Value]) -> tuple[Severity, str]:
    later, earlier = hit.site, sites[hit.detail - 1]
    shared = getattr(later.detail, "space", None) is marks.Space.GROUPSHARED
    space = "groupshared " if shared else ""
    uses = {_use(later), _use(earlier)}
    there = (
        f"line {earlier.span.line}"
        if earlier.span.file == later.span.file
        else "{}:{}".format(*earlier.span)
    )
    noun = _NOUNS.get(shader.stage, "invocation")
    message = (
        f"this {_VERBS[_use(later)]} of {space}{_name(later)} races "
        f"with another {noun}'s {_VERBS[_use(earlier)]} at {there}"
    )
    if shared:
        message += ": put GroupMemoryBarrierWithGroupSync() between them"
    may_be_meant = uses == {Use.READ, Use.ATOMIC} or not (shared or shader.stage is Stage.COMPUTE)
    may_be_meant |= not shared and _hands_over(sites)
    return Severity.WARNING if may_be_meant else Severity.ERROR, message


def _hands_over(sites: Sequence[Value]) -> bool:
    """A device barrier and an atomic counter let one group safely read what others wrote."""
    details = [site.detail for site in sites]
    fences = any(isinstance(mark, marks.Barrier) and mark.device for mark in details)
    return fences and any(getattr(mark, "use", None) is Use.ATOMIC for mark in details)


def _divergent(hit: ProbeHit, shader: Reflection, _: object) -> tuple[Severity, str]:
    threads = math.prod(shader.group_size)
    return (
        Severity.ERROR,
        f"only {hit.detail} of the group's {threads} threads reach this barrier",
    )


def _stray(hit: ProbeHit, *_: object) -> tuple[Severity, str]:
    return Severity.ERROR, pointers.explain(hit.site.detail_as(marks.PointerAccess), hit.detail)


def _invalid_ray(hit: ProbeHit, *_: object) -> tuple[Severity, str]:
    return Severity.ERROR, rays.MESSAGES[hit.detail]


CHECKS = (
    Check("nan", lambda probe, how: SpecialOutputs(probe, how.follow_nans), _nan),
    Check("uninitialized", lambda probe, how: Uninitialized(probe, how.copies), _uninitialized),
    Check("out-of-bounds", lambda probe, _: OutOfBounds(probe), _out_of_bounds),
    Check("out-of-bounds", lambda probe, _: OutsideTexture(probe), _outside),
    Check("race", lambda probe, how: races.Races(probe, how.uav_races), _race),
    Check("divergent-barrier", lambda probe, _: races.DivergentBarriers(probe), _divergent),
    Check("invalid-address", lambda probe, _: pointers.StrayPointers(probe), _stray),
    Check("invalid-ray", lambda probe, _: rays.InvalidRays(probe), _invalid_ray),
)
