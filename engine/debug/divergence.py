"""The first event at which two frames differ, and what differs going into it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product, takewhile, zip_longest
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from engine.capture import commands
from engine.capture.edits import ReplaceOutput, SkipEvent
from engine.capture.model import EventKind
from engine.capture.resources import BufferView, Plane, Sampler, Texture, TextureView
from engine.capture.values import Member
from engine.debug.digests import digests
from engine.debug.variations import writes_memory
from engine.debug.viewing import gaps
from engine.formats.storage import layout_of
from engine.formats.table import info
from engine.replay import Replay
from engine.replay.state import EventState, How, StageState, Use
from hlsl.reflection import NumericLayout, Shape

_WORK = (EventKind.DRAW, EventKind.DISPATCH, EventKind.CLEAR, EventKind.COPY, EventKind.SKIPPED)
_LOOKS_IN_A_PASS = 16
_MOST_DETAILS = 8

# Object numbers and names, which differ between two captures of the very same frame.
_IDENTITIES = frozenset(
    {"name", "resource", "vertex_shader", "pixel_shader", "shader", "root_signature", "data"}
)
_BOUND = ("topology", "viewports", "scissors", "blend_factor", "stencil_references")


class Cause(Struct, frozen=True):
    kind: str  # "source", "constants", "state", "inputs" or "events".
    detail: str


class Divergence(Struct, frozen=True):
    event_a: int | None  # None where only the other frame has the event.
    event_b: int | None
    resource: str  # What it writes differently.
    largest: float  # The greatest difference there. Infinite if it cannot be measured.
    causes: list[Cause]

    @property
    def text(self) -> str:
        if self.event_a is None or self.event_b is None:
            return self.causes[0].detail
        other = f" (event {self.event_b} of the second)" * (self.event_a != self.event_b)
        kinds = ", ".join(dict.fromkeys(cause.kind for cause in self.causes))
        because = f": they differ in {kinds}" if kinds else ""
        return f"{self.resource} first differs after event {self.event_a}{other}{because}"


class _Side(NamedTuple):
    replay: Replay
    event: int


_Pair = tuple[_Side, _Side]


def first_divergence(a: Replay, b: Replay, tolerance: float = 0) -> Divergence | None:
    """The first draw, dispatch, clear or copy that leaves a value more than the tolerance from the
    other frame's, or that the other lacks. Where many draws of a pass differ within the tolerance,
    the rest are searched by halving, so a difference that is soon drawn over may be passed by."""
    ours, theirs = ([e for e in r.order if r.capture.events[e].kind in _WORK] for r in (a, b))
    alike = (
        a.capture.events[x].kind is b.capture.events[y].kind
        for x, y in zip(ours, theirs, strict=False)
    )
    shared = len(list(takewhile(bool, alike)))
    pairs = [(_Side(a, x), _Side(b, y)) for x, y in zip(ours[:shared], theirs, strict=False)]
    if pair := _first_differing(pairs, tolerance):
        resource, largest = next(_different_outputs(pair, tolerance))
        return Divergence(pair[0].event, pair[1].event, resource, largest, list(_causes(pair)))
    if len(ours) == len(theirs) == shared:
        return None
    first_has_more = len(ours) > shared and len(ours) >= len(theirs)
    replay, event = (a, ours[shared]) if first_has_more else (b, theirs[shared])
    which = "first" if first_has_more else "second"
    cause = Cause(
        "events", f"only the {which} has event {event} ({replay.capture.events[event].name})"
    )
    events = (event, None) if first_has_more else (None, event)
    return Divergence(events[0], events[1], "", np.inf, [cause])


def _first_differing(pairs: Sequence[_Pair], tolerance: float) -> _Pair | None:
    def differs(pair: _Pair) -> bool:
        return next(_different_outputs(pair, tolerance), None) is not None

    def pass_of(pair: _Pair) -> object:
        draws = pair[0].replay.capture.events[pair[0].event].kind is EventKind.DRAW
        return [replay.bound(event).targets for replay, event in pair] if draws else pair[0].event

    for _, members in groupby(pairs, pass_of):
        run = list(members)
        for alike, look in pairwise([-1, *_looks(run)]):
            if differs(run[look]):
                return run[bisect_left(run, True, alike + 1, look, key=differs)]
    return None


def _looks(run: list[_Pair]) -> list[int]:
    """Where to compare a pass: at the first few suspects, as many of the rest, and its end."""
    suspects = _suspects(run)
    first, rest = suspects[:_LOOKS_IN_A_PASS], suspects[_LOOKS_IN_A_PASS:]
    return sorted({*first, *rest[:: len(rest) // _LOOKS_IN_A_PASS + 1], len(run) - 1})


def _suspects(run: list[_Pair]) -> Sequence[int]:
    """Of a long pass, the draws that can be the first to differ: its first, which shows what came
    before, those that change the targets differently, and those whose result is replaced.
    Digests do not cover UAVs."""
    if len(run) <= _LOOKS_IN_A_PASS:
        return range(len(run))
    sides = [(side[0].replay, [each.event for each in side]) for side in zip(*run, strict=True)]
    rehearsals = (each for replay, draws in sides for each in replay.rehearsals(draws))
    if any(map(writes_memory, rehearsals)):
        return range(len(run))
    ours, theirs = (digests(*side) for side in sides)
    replaced = {0}.union(*(_after_replacements(*side) for side in sides))
    return [at for at in range(len(run)) if at in replaced or ours[at] != theirs[at]]


def _after_replacements(replay: Replay, draws: list[int]) -> Iterator[int]:
    rank = replay.session.timeline.rank
    for edit in replay.edits:
        if isinstance(edit, ReplaceOutput):
            yield bisect_left(draws, rank(edit.event), key=rank)


def _uses(pair: _Pair) -> Iterator[tuple[Use, Use]]:
    """Those that play the same part in both."""
    ours, theirs = (replay.uses_at(event) for replay, event in pair)
    for use in ours:
        role = use.how, use.stage, use.name
        if other := next(
            (each for each in theirs if (each.how, each.stage, each.name) == role), None
        ):
            theirs.remove(other)
            yield use, other


def _different_outputs(pair: _Pair, tolerance: float) -> Iterator[tuple[str, float]]:
    for uses in _uses(pair):
        is_output = uses[0].writes or uses[1].writes or uses[0].how is How.DEPTH
        if is_output and (largest := _distance(pair, uses, before=False)) > tolerance:
            yield pair[0].replay.capture.resource_name(uses[0].resource), largest


def _distance(pair: _Pair, uses: Sequence[Use], before: bool) -> float:
    sides = list(zip(pair, uses, strict=True))
    found = [side.replay.capture.resources.get(use.resource) for side, use in sides]
    if None in found:
        return 0 if found[0] is found[1] else np.inf
    data = [side.replay.contents(use.resource, side.event, before=before) for side, use in sides]
    first, second = found
    if not (isinstance(first, Texture) and isinstance(second, Texture)):
        views = [use.view if isinstance(use.view, BufferView) else BufferView(0) for use in uses]
        return _buffer_distance(
            *(d[v.offset :][: v.size] for d, v in zip(data, views, strict=True))
        )
    if layout_of(first) != layout_of(second):
        return np.inf
    if np.array_equal(data[0], data[1]):
        return 0
    largest = 0.0
    for part in _parts(first):
        view = {"before": before, "mip": part[0], "slice": part[1], "sample": part[2]}
        images = [
            s.replay.values(TextureView(use.resource, plane=part[3]), s.event, **view)
            for s, use in sides
        ]
        largest = max(largest, _largest_gap(*images))
    return largest


def _parts(texture: Texture) -> Iterator[tuple[Any, ...]]:
    planes = list(Plane)[: info(texture.format).planes]
    for mip in range(texture.mips):
        layers = layout_of(texture).extent(mip)[2]
        yield from product([mip], range(layers), range(texture.samples), planes)


def _largest_gap(a: NDArray[Any], b: NDArray[Any]) -> float:
    return float(gaps(a, b).max(initial=0))


def _buffer_distance(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> float:
    """Words are taken as floats, but for denormals and NaNs, which small integers look like."""
    if len(a) != len(b):
        return np.inf
    x, y = (np.pad(each, (0, -len(each) % 4)).view(np.uint32) for each in (a, b))
    x, y = x[x != y], y[x != y]
    floats = x.view(np.float32), y.view(np.float32)
    if ((x | y) < 1 << 23).any() or np.isnan(floats).any():
        return np.inf
    return _largest_gap(*floats)


def _causes(pair: _Pair) -> Iterator[Cause]:
    a, b = (replay.state(event) for replay, event in pair)
    shades = isinstance(a.command, commands.Draw | commands.Dispatch | commands.ExecuteIndirect)
    details = {"state": list(_changed_fields("call", a.command, b.command))}
    skipped = [SkipEvent(event) in replay.edits for replay, event in pair]
    if skipped[0] != skipped[1]:
        yield Cause("events", f"the {'first' if skipped[0] else 'second'} skips it")
    if shades:
        stages = list(zip(a.stages, b.stages, strict=False))
        details["source"] = [text for each in stages for text in _changed_source(pair, *each)]
        details["constants"] = [text for each in stages for text in _changed_constants(pair, *each)]
        details["state"] += _changed_state(a, b)
    details["inputs"] = [
        f"{uses[0].name or uses[0].how} ({pair[0].replay.capture.resource_name(uses[0].resource)})"
        for uses in _uses(pair)
        if uses[0].how not in (How.CONSTANTS, How.CLEAR, How.COPY)
        and _distance(pair, uses, before=True)
    ]
    if isinstance(a.command, commands.WriteBuffer | commands.WriteTexture):
        details["inputs"].append("the data that it writes")
    for kind in ("source", "constants", "state", "inputs"):
        yield from (
            Cause(kind, text) for text in list(dict.fromkeys(details.get(kind, ())))[:_MOST_DETAILS]
        )


def _changed_source(pair: _Pair, a: StageState, b: StageState) -> Iterator[str]:
    for ours, theirs in zip_longest(a.shader.files, b.shader.files):
        if ours is None or theirs is None:
            yield f"{ours or theirs} is in only one"
            continue
        texts = pair[0].replay.source(ours).text, pair[1].replay.source(theirs).text
        lines = enumerate(zip_longest(*(text.splitlines() for text in texts)), 1)
        if line := next((number for number, (x, y) in lines if x != y), None):
            yield f"{ours}:{line}"
    yield from _changed_fields(f"{a.stage} shader", a.shader.options, b.shader.options)


def _changed_constants(pair: _Pair, a: StageState, b: StageState) -> Iterator[str]:
    theirs = {bound.binding.name for bound in b.bindings}
    for binding in (bound.binding for bound in a.bindings):
        if binding.shape is Shape.CONSTANTS and binding.element and binding.name in theirs:
            x, y = (replay.constants(event, a.stage, binding.name) for replay, event in pair)
            yield from _changed_members(Member(binding.name, binding.element), binding.name, x, y)


def _changed_members(member: Member, path: str, a: bytes, b: bytes) -> Iterator[str]:
    own = slice(member.offset, member.offset + member.layout.size)
    if a[own] == b[own]:
        return
    if isinstance(member.layout, NumericLayout):
        yield f"{path}: {member.read(a)} → {member.read(b)}"
    for part in member.parts():
        yield from _changed_members(part, path + "." * (part.name[0] != "[") + part.name, a, b)


def _changed_state(a: EventState, b: EventState) -> Iterator[str]:
    yield from _changed_fields("", a.pipeline, b.pipeline)
    for name in () if a.compute else _BOUND:
        yield from _changed_fields(name, getattr(a.bound, name), getattr(b.bound, name))
    for ours, theirs in zip(a.stages, b.stages, strict=False):
        others = {bound.binding.name: bound.descriptors for bound in theirs.bindings}
        for bound in ours.bindings:
            for x, y in zip(bound.descriptors, others.get(bound.binding.name, ()), strict=False):
                if isinstance(x, Sampler | TextureView) or (x is None) != (y is None):
                    yield from _changed_fields(bound.binding.name, x, y)


def _changed_fields(path: str, a: object, b: object) -> Iterator[str]:
    if isinstance(a, Struct) and type(a) is type(b):
        for field in structs.fields(a):
            pair = getattr(a, field.name), getattr(b, field.name)
            is_number = field.name in ("source", "destination") and type(pair[0]) is int
            if field.name not in _IDENTITIES and not is_number:
                yield from _changed_fields(f"{path}.{field.name}".lstrip("."), *pair)
    elif (
        isinstance(a, tuple)
        and isinstance(b, tuple)
        and len(a) == len(b)
        and any(isinstance(x, Struct) for x in a)
    ):
        for index, (x, y) in enumerate(zip(a, b, strict=True)):
            yield from _changed_fields(f"{path}.{index}", x, y)
    elif a != b:
        yield f"{path}: {getattr(a, 'name', a)} → {getattr(b, 'name', b)}"
