"""Probes for pointers that lead outside every buffer, and for uses of absent descriptors."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from engine.capture.bound import dispatches
from engine.debug.probes.instrumenting import Probe
from engine.debug.probes.probe_hits import ProbeHit, ProbeHits, Reporter, collect_hits, shaders_of
from engine.debug.probes.result_buffers import offset_of
from engine.pipeline.texture.descriptors import VIEW
from engine.replay import Replay
from engine.replay.analysis.caveats import Caveat, CaveatKind, Caveats
from engine.replay.running.runner import EndlessLoop
from hlsl.abi import DESCRIPTOR
from hlsl.classes import dataclass
from hlsl.ir import debug_info as marks
from hlsl.ir.nodes import Value
from hlsl.ir.types import U32, U64

_NULL, _OUTSIDE, _OVERRUN = range(3)
_NULL_PAGE = 1 << 12  # A member of what a null pointer points to has an address below this.


class StrayPointers(Reporter):
    """The detail says how the access misses."""

    def after(self, old: Value, new: Value) -> None:
        if isinstance(old.detail, marks.PointerAccess):
            b, (address, handle, offset) = self.b, new.operands
            row, at = handle * DESCRIPTOR.itemsize, offset_of(DESCRIPTOR, "size")
            size = b.load(U32, self.probe.descriptors, row, at)
            stray = b.select(address < _NULL_PAGE, b.constant(U32, _NULL), _OUTSIDE)
            misses = offset.to(U64) + old.detail.size > size.to(U64)
            self.report(misses, b.select(handle.eq(0), stray, _OVERRUN))


class NullDescriptors(Reporter):
    def after(self, old: Value, new: Value) -> None:
        mark = old.detail
        if isinstance(mark, marks.TextureAccess):
            self.report(self._field(new.operands[0], VIEW, "width").eq(0))
        elif isinstance(mark, marks.MemoryAccess) and mark.space is marks.Space.BUFFER:
            self.report(self._field(new.operands[2], DESCRIPTOR, "size").eq(0))

    def _field(self, handle: Value, row: np.dtype[Any], name: str) -> Value:
        return self.b.load(U32, self.probe.descriptors, handle * row.itemsize, offset_of(row, name))


@dataclass(frozen=True)
class _Only:
    reporter: Callable[[Probe], Reporter]
    reports: int = 2

    def instruments(self, probe: Probe) -> list[Reporter]:
        return [self.reporter(probe)]


def stray_caveats(replay: Replay, events: list[int]) -> Caveats:
    """In each batch, the first event at which an access is outside every buffer. A null pointer
    and an overrun are the program's own faults, whatever the addresses were. Also each event that
    uses a null descriptor, where one stands in for an object that the capture lacks."""
    found = []
    with suppress(EndlessLoop):  # Then there are no results to mark.
        for hit in _hits(replay, events if replay.capture.addresses else [], StrayPointers):
            if hit.detail == _OUTSIDE:
                message = explain(hit.site.detail_as(marks.PointerAccess), hit.detail)
                at = "{}:{}".format(*hit.site.span)
                found.append(Caveat(CaveatKind.APPROXIMATED, hit.event, f"{at}: {message}"))
        for event in events:
            if (absent := _absent(replay, event)) and any(_hits(replay, [event], NullDescriptors)):
                message = f"it reads zeros from an array of descriptors, which names {absent}"
                found.append(Caveat(CaveatKind.APPROXIMATED, event, message))
    return tuple(found)


def _hits(
    replay: Replay, events: list[int], reporter: Callable[[Probe], Reporter]
) -> Iterator[ProbeHit]:
    for sandbox in replay.sandboxes(events) if events else ():
        recipes = dict.fromkeys(shaders_of(sandbox), _Only(reporter))
        yield from collect_hits(replay, sandbox.again, recipes, ProbeHits())


def _absent(replay: Replay, event: int) -> str:
    action = replay.session.timeline.view_from(event)
    pipeline = replay.capture.pipelines.get(action.state.pipeline(dispatches(action.command)))
    return pipeline.absent if pipeline else ""


def explain(access: marks.PointerAccess, detail: int) -> str:
    problem = {
        _NULL: "is through a null pointer, and",
        _OUTSIDE: "is at an address outside every buffer, and",
        _OVERRUN: "runs past the end of the buffer that it starts in, where it",
    }[detail]
    effect = "gives 0" if access.use is marks.Use.READ else "is lost"
    return f"this {access.use} of {access.name} {problem} {effect}"
