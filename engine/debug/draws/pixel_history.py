"""Pixel history: every clear, copy, dispatch and fragment that touched a texel."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import filterfalse, groupby
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from engine.capture.findings import Invocation, Pixel
from engine.capture.model import EventKind
from engine.capture.resources import Plane, TextureView
from engine.debug.draws.fragments import (
    DEPTH_SLOT,
    FATES,
    REASONS,
    STENCIL_SLOT,
    Fate,
    fragments_at,
    is_shaded,
    texels_of,
    with_rejected,
)
from engine.debug.errors import DebugError
from engine.debug.inspect.texels import Texel, TexelPlace, place_in, view_of
from engine.debug.inspect.view_formats import as_viewed, format_of, known_formats
from engine.debug.probes import result_buffers
from engine.debug.probes.calls import draw_number, sandboxes_of
from engine.debug.probes.instrumenting import Probe
from engine.debug.probes.probe_hits import ProbeHits, Reporter, collect_hits, shaders_of
from engine.debug.probes.variations import writes_memory
from engine.debug.readings import format_leaf
from engine.debug.stepping.subject import name_of, narrowing
from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.signatures import by_row, column_name
from engine.pipeline.texture.readback import decode_array
from engine.replay import Replay
from engine.replay.running.sandbox import Sandbox
from hlsl.abi import Method, port_type
from hlsl.classes import dataclass
from hlsl.ir.debug_info import TextureAccess, Use
from hlsl.ir.nodes import Value
from hlsl.ir.records import record_type
from hlsl.ir.types import U32


class Entry(Struct, frozen=True, omit_defaults=True):
    """`before` and `after` are four channels, as a shader would load them."""

    event: int
    kind: str  # "fragment", "clear", "copy", "store" (through a UAV) or "edit".
    fate: Fate
    before: list[Any]
    after: list[Any]
    invocation: Invocation | None = None  # For the debugger. Of several that stored, the last.
    outputs: dict[str, Any] = {}
    front_facing: bool | None = None
    depth: float | None = None  # The fragment's own.
    depth_before: float | None = None
    depth_after: float | None = None
    stencil_before: int | None = None
    stencil_after: int | None = None
    copied_from: TexelPlace | None = None
    format: str | None = None  # Of its values, where its view is not that of the history.

    @property
    def text(self) -> str:
        """What happened, without the event or the values."""
        who, viewed = self.invocation, f" · as {self.format}" if self.format else ""
        if self.kind != "fragment" or not isinstance(who, Pixel):
            return _VERBS[self.kind] + (f" by {name_of(who)}" if who else "") + viewed
        name = f"primitive {who.primitive}" + (
            f" of instance {who.instance}" if who.instance else ""
        )
        name += "" if who.call is None else f" of call {who.call}"
        against = " ({} against {})".format(*self.depths) if self.fate is Fate.DEPTH else ""
        return f"{name} {REASONS[self.fate]}{against}{viewed}"

    @property
    def depths(self) -> list[str]:
        """Its own and the buffer's, with the digits that tell two fighting surfaces apart."""
        return [format_leaf(np.float32(each)) for each in (self.depth, self.depth_before)]


_VERBS = {"clear": "cleared", "copy": "copied", "store": "stored", "edit": "replaced by an edit"}


class History(Struct, frozen=True):
    place: TexelPlace
    format: str  # What its values are read as.
    initial: list[Any]  # At the start of the frame.
    history: list[Entry]

    @property
    def value(self) -> list[Any]:
        return self.history[-1].after if self.history else self.initial


def pixel_history(
    replay: Replay,
    x: int,
    y: int,
    target: int | TextureView | None = None,
    event: int | None = None,
    *,
    mip: int = 0,
    slice: int = 0,
    sample: int = 0,
    format: str | None = None,
) -> History:
    """Up to and including an event. The target, mip, slice and format are as for `view_of`.

    Values are in the format that the image has at that event. Unless a `format` is given, those
    that were written through another view than the last ones were are in that view's."""
    view = view_of(replay, target, event, mip, slice, format, strict=True)
    texel = Texel(replay, place_in(view, x, y, sample))
    passes = _passes(texel, horizon_of(replay, target, event))
    runs = [(texel, events) for events in passes]
    if format is None and len(known_formats(replay, view.resource)) > 1:
        runs = _by_view(texel, passes, event)
    value = initial = texel.value(None, before=True)
    entries, last = [], texel
    for seen, events, found in _ending_in(texel, runs):
        value = value if seen is last else seen.value(events[0], before=True)
        label, last = None if seen is texel else seen.part.format.name, seen
        for entry in found:
            values = {} if entry.before else {"before": value, "after": value}
            entries.append(replace(entry, format=label, **values))
            value = entries[-1].after
    return History(texel.place, format_of(replay.capture, view).name, initial, entries)


def _ending_in(
    texel: Texel, runs: list[tuple[Texel, list[int]]]
) -> list[tuple[Texel, list[int], list[Entry]]]:
    """The runs that touch the texel, with their entries. The last is read in the history's own
    view, so that the history ends on the image."""
    found = [(seen, events, list(_entries(seen, events, rejected=True))) for seen, events in runs]
    found = [run for run in found if run[2]]
    if found and found[-1][0] is not texel:
        events = found[-1][1]
        found[-1] = texel, events, list(_entries(texel, events, rejected=True))
    return found


def _by_view(
    texel: Texel, passes: list[list[int]], event: int | None
) -> list[tuple[Texel, list[int]]]:
    """Cuts passes where the format that they write in changes. The last values are left in the
    format of the history's view, which may be that of a later read."""
    replay, unformatted = texel.replay, replace(texel.view, format=Format.UNKNOWN)

    def format_at(event: int | None) -> Format:
        return format_of(replay.capture, as_viewed(replay, unformatted, event))

    own = format_of(replay.capture, texel.view)
    runs = [(each, list(run)) for events in passes for each, run in groupby(events, format_at)]
    texels = {format: texel.read_as(format) for format, _ in runs} | {own: texel}
    if runs:
        texels[runs[-1][0]] = texel
    return [(texels[format], events) for format, events in runs]


def texel_writer(replay: Replay, place: TexelPlace, reader: int) -> Entry | None:
    """What gave a texel the value that an event reads. None if it has had it all the frame."""
    texel = Texel(replay, place)
    return next(
        (e for e in _backwards(texel, replay.order.index(reader)) if e.fate is Fate.WRITTEN), None
    )


def latest_writes(replay: Replay, place: TexelPlace, horizon: int) -> list[Entry]:
    """In order, those of the last pass that wrote a texel while so many events ran."""
    texel = Texel(replay, place)
    for events in reversed(_passes(texel, horizon)):
        entries = _entries(texel, events, rejected=False)
        if writes := [
            each
            for each in entries
            if each.fate is Fate.WRITTEN or repr(each.before) != repr(each.after)
        ]:
            return writes
    return []


def last_shaded(
    replay: Replay, pixel: Pixel, event: int | None, target: int | TextureView | None, mip: int = 0
) -> tuple[int, Invocation]:
    """The fragment or thread that last wrote a pixel, through any copies; failing that, the last
    fragment that a test rejected. The mip, and the pixel's slice, count from the target's first."""
    view = view_of(replay, target, event, mip, pixel.slice or 0)
    place = place_in(view, pixel.x, pixel.y, pixel.sample or 0)
    entries, rejected = _backwards(Texel(replay, place), horizon_of(replay, target, event)), None
    while entry := next(entries, None):
        if entry.copied_from:
            source = entry.copied_from._replace(sample=place.sample)
            entries = _backwards(Texel(replay, source), replay.order.index(entry.event))
        elif entry.invocation is None and entry.kind != "fragment":
            break
        elif entry.invocation and _matches(entry, pixel):
            if entry.fate is Fate.WRITTEN:
                return entry.event, entry.invocation
            rejected = rejected or (entry.event, entry.invocation)
    if rejected:
        return rejected
    name = replay.capture.resource_name(place.resource)
    since = f" since event {entry.event} {_VERBS[entry.kind]} it" if entry else ""
    raise DebugError(f"no fragment{narrowing(pixel)} covers {name_of(pixel)} of {name}{since}")


def _matches(entry: Entry, pixel: Pixel) -> bool:
    wanted = ((name, getattr(pixel, name)) for name in ("call", "instance", "primitive"))
    return all(value in (None, getattr(entry.invocation, name, None)) for name, value in wanted)


def horizon_of(replay: Replay, target: object, event: int | None) -> int:
    """How many events have run. The frame's own image is as it was when it was presented."""
    timeline = replay.session.timeline
    if event is not None:
        return timeline.rank(event) + 1
    presented = timeline.presentations if target is None else ()
    return presented[-1].rank if presented else len(replay.order)


def _passes(texel: Texel, horizon: int) -> list[list[int]]:
    """The events that may write it, with draws that follow one another taken together."""
    replay, passes = texel.replay, list[list[int]]()
    after_draw, seen = False, set[int]()
    for calls in replay.writers_by_task(texel.place.resource):
        early = calls[: bisect_left(calls, horizon, key=replay.session.timeline.rank)]
        if events := list(filterfalse(seen.__contains__, dict.fromkeys(early))):
            is_draw = replay.capture.events[events[0]].kind is EventKind.DRAW
            if not (is_draw and after_draw):
                passes.append([])
            passes[-1] += events
            seen.update(events)
            after_draw = is_draw
        if len(early) < len(calls):
            break
    return passes


def _backwards(texel: Texel, horizon: int) -> Iterator[Entry]:
    for events in reversed(_passes(texel, horizon)):
        yield from reversed(list(_entries(texel, events, rejected=False)))


def _entries(texel: Texel, events: Sequence[int], rejected: bool) -> Iterator[Entry]:
    """Those of primitives that were `rejected` before they made fragments have no values."""
    replay, examined = texel.replay, set[int]()
    for sandbox in replay.sandboxes(events):
        if found := _as_target(texel, sandbox):
            yield from _fragments(texel, sandbox, *found, rejected)
        elif sandbox.dispatch or writes_memory(sandbox):
            unseen = (event for event in sandbox.events if event not in examined)
            yield from (entry for event in unseen for entry in _stores(texel, event))
        examined.update(sandbox.events)
    if not examined:
        yield from (entry for event in events for entry in _transfer(texel, event))


def _transfer(texel: Texel, event: int) -> Iterator[Entry]:
    own = texel.replay.capture.events[event]
    commands = [command for command in own.commands if texel.is_written_by(command)]
    is_transfer = own.kind in (EventKind.CLEAR, EventKind.COPY)
    if commands or not is_transfer:
        before, after = texel.value(event, before=True), texel.value(event)
        source = texel.copied_from(commands[-1]) if commands else None
        kind = own.kind.value if is_transfer else "edit"
        yield Entry(event, kind, Fate.WRITTEN, before, after, copied_from=source)


# Fragments.

_WHENS = ("before", "after")


def _as_target(texel: Texel, sandbox: Sandbox) -> tuple[int, int] | None:
    """The slot and layer of the framebuffer that hold it."""
    if sandbox.dispatch:
        return None
    targets = texel.replay.bound(sandbox.events[0]).targets
    depth_slot = STENCIL_SLOT if texel.part.plane == Plane.STENCIL else DEPTH_SLOT
    for slot, view in (*enumerate(targets.colors), (depth_slot, targets.depth)):
        if (layer := texel.layer_in(view)) is not None:
            return slot, layer
    return None


def _fragments(
    texel: Texel, sandbox: Sandbox, slot: int, layer: int, rejected: bool
) -> Iterator[Entry]:
    _, x, y, _, _, sample, *_ = texel.place
    seen = fragments_at(sandbox, x, y)
    records = with_rejected(seen, x, y) if rejected else seen.fragments
    records = records[(records["layer"] == layer) & (records["sample"] == sample)]
    if not len(records):
        return
    columns = {when: texel.decode(texels_of(records, when, slot, texel.size)) for when in _WHENS}
    columns |= _depth_and_stencil(texel.replay, sandbox, records)
    own_sample = sample if texel.texture.samples > 1 else None
    own_slice = layer if sandbox.framebuffer.layers > 1 else None
    for index, record in enumerate(records):
        instance, primitive = int(record["instance"]), int(record["primitive"])
        call = draw_number(texel.replay, sandbox.calls[record["call"]])
        pixel = Pixel(x, y, instance, primitive, own_sample, own_slice, call)
        fate, facing = FATES[record["fate"]], bool(record["front_facing"])
        entry = Entry(int(record["event"]), "fragment", fate, [], [], pixel, front_facing=facing)
        if is_shaded(record):
            own = {field: column[index] for field, column in columns.items()}
            outputs, depth = _outputs(sandbox, record), float(record["depth"])
            entry = replace(entry, outputs=outputs, depth=depth, **own)
        yield entry


def _depth_and_stencil(
    replay: Replay, sandbox: Sandbox, records: NDArray[Any]
) -> Iterator[tuple[str, list[Any]]]:
    """Fields of Entry, each with its value for every fragment."""
    for plane, slot in (("depth", DEPTH_SLOT), ("stencil", STENCIL_SLOT)):
        if surface := getattr(sandbox.framebuffer, plane):
            size = info(surface.format).block_bytes
            for when in _WHENS:
                data = texels_of(records, when, slot, size)
                values = decode_array(replay.machine(), surface.format, data)
                yield f"{plane}_{when}", values[:, 0].tolist()


def _outputs(sandbox: Sandbox, record: np.void) -> dict[str, Any]:
    code = sandbox.programs[sandbox.calls[record["call"]].program].pixel
    rows = code.reflection.outputs if code else ()
    outputs = {}
    for row, words in by_row(rows, record["outputs"]).items():
        values = np.array(words).view(port_type(row.scalar).dtype).tolist()
        outputs[column_name(row, rows)] = values if len(values) > 1 else values[0]
    return outputs


# Stores through UAVs.

_ADDRESS = record_type(buffer=U32, offset=U32)


class _StoreAt(Reporter):
    def after(self, old: Value, new: Value) -> None:
        mark = old.detail
        if isinstance(mark, TextureAccess) and mark.use is not Use.READ:
            view, sampler, *operands = new.operands
            coordinates = operands[: mark.access.dimensions + mark.access.arrayed]
            access = mark.access._replace(method=Method.ADDRESS)
            [offset] = self.probe.access(access, view, sampler, *coordinates)
            request = result_buffers.request_in(self.b, _ADDRESS)
            with self.b.each_distinct(view) as [handle]:
                same_buffer = self.probe.descriptor(handle)["buffer"].eq(request["buffer"])
                self.report(same_buffer & offset.eq(request["offset"]))


@dataclass(frozen=True)
class _FindStores:
    reports = 2

    def instruments(self, probe: Probe) -> list[Reporter]:
        return [_StoreAt(probe)]


def _stores(texel: Texel, event: int) -> Iterator[Entry]:
    storers = (_last_to_store(texel, each) for each in sandboxes_of(texel.replay, event))
    invocation = next(filter(None, reversed(list(storers))), None)
    before, after = texel.value(event, before=True), texel.value(event)
    if invocation or repr(before) != repr(after):
        yield Entry(event, "store", Fate.WRITTEN, before, after, invocation)


def _last_to_store(texel: Texel, unused: Sandbox) -> Invocation | None:
    buffer = texel.replay.session.resources.handle(texel.place.resource, writing=True)

    def new_sandbox() -> Sandbox:
        sandbox = unused.again()
        result_buffers.bind_request(sandbox.machine, _ADDRESS, buffer=buffer, offset=texel.offset)
        return sandbox

    writers = [n for n, code in shaders_of(unused).items() if code.reflection.writes_memory]
    seen = collect_hits(
        texel.replay, new_sandbox, dict.fromkeys(writers, _FindStores()), ProbeHits(last=True)
    )
    return max(seen, key=lambda each: each.order).invocation if seen else None
