"""What gave a texel its value: a fragment and its blend, a thread, a copy, a clear, or nothing."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from engine.capture import commands
from engine.capture.commands import Rect, ResolveMode
from engine.capture.findings import Pixel
from engine.capture.pipelines import Blend, BlendFactor, BlendOp
from engine.capture.resources import Filter, Plane, TextureView
from engine.debug.draws.pixel_history import Entry, latest_writes
from engine.debug.errors import DebugError
from engine.debug.inspect.texels import Texel, TexelPlace, texture_of
from engine.debug.origins import shares
from engine.debug.origins.fetches import stored
from engine.debug.origins.origin import Input, Kind, Origin
from engine.debug.origins.parts import Part, swizzle
from engine.debug.origins.runs import Run, Runs
from engine.debug.origins.stages.interpolants import depth_inputs
from engine.debug.readings import vector_layout
from engine.formats.table import info
from engine.pipeline.inputs import Program
from engine.pipeline.raster.blend import blends_of, factor_source
from engine.pipeline.raster.fragment_variant import DEPTH_OUTPUTS
from engine.pipeline.signatures import by_target
from engine.pipeline.texture.texels import ALPHA
from engine.replay import Replay
from hlsl.reflection import Parameter, Scalar

Values = tuple[np.generic, ...]


class _Moment(NamedTuple):
    """In a texel's history: after so many writes of the last pass before the horizon."""

    horizon: int  # How many events have run.
    writes: int | None = None  # None is all of them.


def place_name(replay: Replay, place: TexelPlace) -> str:
    parts = {"mip": place.mip, "slice": place.slice, "sample": place.sample}
    more = "".join(f", {name} {number}" for name, number in parts.items() if number)
    return f"{replay.capture.resource_name(place.resource)}[{place.x}, {place.y}{more}]"


def channels_name(channels: Sequence[int]) -> str:
    return "" if len(channels) == 4 else f".{swizzle(channels, 'rgba')}"


def texel_part(name: str) -> Part:
    """Its type is whatever was stored."""
    return Part(name, vector_layout(Scalar.FLOAT, 4), keeps_type=True, letters="rgba")


def texel_before(runs: Runs, place: TexelPlace, channels: Sequence[int], horizon: int) -> Origin:
    """As it is once so many events have run."""
    return _texel(
        runs, place, channels, _values(runs.replay, place, channels, horizon), _Moment(horizon)
    )


def as_read(run: Run, place: TexelPlace, channels: Sequence[int], values: Values) -> Origin:
    """Through a UAV, a shader may read what another group of the same event has written."""
    runs, horizon = run.runs, run.runs.replay.session.timeline.rank(run.event)
    is_written = (
        runs.replay.session.resources.require(place.resource).owner in run.subject.sandbox.writes
    )
    if (
        is_written
        and (run.subject.compiled.reflection.writes_memory or run.subject.sandbox.launch)
        and not _same(values, _values(runs.replay, place, channels, horizon))
    ):
        if not _same(values, _values(runs.replay, place, channels, horizon + 1)):
            name = place_name(runs.replay, place) + channels_name(channels)
            return Origin(Kind.TEXEL, name, values, run.event, texel=place, unfollowed=OVERWRITTEN)
        horizon += 1
    return _texel(runs, place, channels, values, _Moment(horizon))


OVERWRITTEN = "another part of the same event wrote it, and then wrote it again"


def _same(these: Values, those: Values) -> bool:
    return np.array_equal(these, those, equal_nan=True)


def _values(replay: Replay, place: TexelPlace, channels: Sequence[int], horizon: int) -> Values:
    view = TextureView(place.resource, place.format, plane=place.plane)
    event = replay.order[horizon - 1] if horizon else None
    rect = Rect(place.x, place.y, place.x + 1, place.y + 1)
    texel = replay.values(view, event, not horizon, place.mip, place.slice, place.sample, rect)[
        0, 0
    ]
    return tuple(texel[channel] for channel in channels)


def _texel(
    runs: Runs, place: TexelPlace, channels: Sequence[int], values: Values, at: _Moment
) -> Origin:
    replay = runs.replay
    name = place_name(replay, place) + channels_name(channels)
    event = replay.order[at.horizon - 1] if at.horizon else None
    find = partial(_writer, runs, place, channels, values, at)
    make = partial(Origin, Kind.TEXEL, name, values, event, find, texel=place, relays=True)
    return runs.once((place, at, *channels), make)


def _writer(
    runs: Runs, place: TexelPlace, channels: Sequence[int], values: Values, at: _Moment
) -> list[Input]:
    replay = runs.replay
    while writes := runs.once(
        (place, at.horizon), partial(latest_writes, replay, place, at.horizon)
    ):
        for count in reversed(range(len(writes[: at.writes]))):
            write = _Write(runs, place, channels, values, writes[count], at._replace(writes=count))
            if origin := write.origin():
                return [Input(origin, 1.0)]
        at = _Moment(replay.session.timeline.rank(writes[0].event))
    name = f"{replay.capture.resource_name(place.resource)} at the start of the frame"
    return [Input(Origin(Kind.INITIAL, name, values, None, texel=place), 1.0)]


class _Write(NamedTuple):
    runs: Runs
    place: TexelPlace
    channels: Sequence[int]
    values: Values
    entry: Entry
    before: _Moment

    def origin(self) -> Origin | None:
        """None if it left these channels as they were."""
        if self.entry.kind == "fragment":
            return self._fragment()
        if self.entry.kind == "store":
            return self._store()
        name = self.runs.replay.capture.events[self.entry.event].name
        if self.entry.kind == "edit":
            return self._new(Kind.INITIAL, "an edit that replaces it")
        return self._new(Kind.CLEAR, name) if self.entry.kind == "clear" else self._copy(name)

    def _new(self, kind: Kind, name: str, **more: Any) -> Origin:
        return Origin(kind, name, self.values, self.entry.event, texel=self.place, **more)

    def _typed(self, texel: Sequence[Any], channels: Sequence[int]) -> Values:
        return tuple(self.values[0].dtype.type(texel[channel]) for channel in channels)

    def _copy(self, name: str) -> Origin:
        runs, event, source = self.runs, self.entry.event, self.entry.copied_from
        texel = Texel(runs.replay, self.place)
        command = next(
            filter(texel.is_written_by, reversed(runs.replay.capture.events[event].commands))
        )
        if source is None:
            if isinstance(command, commands.CopyTexture):
                buffer = runs.replay.capture.resource_name(command.source.resource)
                return self._new(
                    Kind.COPY,
                    name,
                    unfollowed=f"it comes from the buffer {buffer}, where it is not followed",
                )
            return self._new(Kind.COPY, name, note="from the CPU")
        places = [source]
        if isinstance(command, commands.Resolve) and command.mode is not ResolveMode.SAMPLE_ZERO:
            samples = texture_of(runs.replay, source.resource).samples
            places = [source._replace(sample=sample) for sample in range(samples)]

        def find() -> Iterator[Input]:
            horizon = runs.replay.session.timeline.rank(event)
            texels = [texel_before(runs, each, self.channels, horizon) for each in places]
            sizes = [[each.item() for each in texel.values] for texel in texels]
            return map(Input, texels, shares.among_weighted([1.0] * len(texels), sizes))

        origin = self._new(Kind.COPY, name, find_inputs=find)
        if isinstance(command, commands.Blit) and command.filter is Filter.LINEAR:
            origin.unfollowed = "of the texels that it filters, only the nearest is followed"
        return origin

    def _store(self) -> Origin:
        runs, entry = self.runs, self.entry
        if entry.invocation is None:
            raise DebugError(
                f"event {entry.event} changed it, but no invocation is seen to store it"
            )
        offset = Texel(runs.replay, self.place).offset
        find = methodcaller("last_store_to", self.place.resource, offset)
        store = find(run := runs.storing(entry.event, entry.invocation, find))
        if store is None:
            raise DebugError(f"the store of event {entry.event} to it was not found again")
        part = texel_part(place_name(runs.replay, self.place))
        pieces = (stored(run.subject, store, part, channel) for channel in self.channels)
        return run.gathered(dict.fromkeys(pieces, 1.0))[0].origin

    def _fragment(self) -> Origin | None:
        replay, event = self.runs.replay, self.entry.event
        sandbox, texel = replay.sandbox(event), Texel(replay, self.place)
        program = sandbox.programs[sandbox.calls[sandbox.start].program]
        for slot, view in enumerate(replay.bound(event).targets.colors):
            if texel.layer_in(view) is not None:
                surface = sandbox.framebuffer.colors[slot]
                return self._color(program, slot, bool(surface and info(surface.format).is_integer))
        if self.place.plane == Plane.STENCIL:
            changed = self.entry.before != self.entry.after
            return (
                self._new(Kind.CONSTANT, "a stencil operation", note=self.entry.text)
                if changed
                else None
            )
        state = program.pipeline.depth_stencil
        writes = state.depth_test and state.depth_write and not sandbox.framebuffer.read_only_depth
        return self._depth(program) if writes else None

    def _run(self) -> Run:
        assert self.entry.invocation
        return self.runs.run(self.entry.event, self.entry.invocation)

    def _depth(self, program: Program) -> Origin:
        rows = program.pixel.reflection.outputs if program.pixel else ()
        for row in (each for each in rows if each.label in DEPTH_OUTPUTS):
            return self._run().output([(row, 0)])
        pixel = self.entry.invocation
        assert isinstance(pixel, Pixel)
        find = partial(depth_inputs, self.runs, self.entry.event, pixel)
        return self._new(
            Kind.INTERPOLANT, f"the depth of primitive {pixel.primitive}", find_inputs=find
        )

    def _color(self, program: Program, slot: int, is_integer: bool) -> Origin | None:
        rows = program.pixel.reflection.outputs if program.pixel else ()
        outputs = by_target(rows, ((row, n) for row in rows for n in range(row.components)))
        blend, own = blends_of(program.pipeline, slot + 1)[slot], outputs.get(slot, {})
        written = [c for c in self.channels if c in own and blend.write_mask >> c & 1]
        if not written:
            return None
        is_plain = blend.logic_op is None and (is_integer or not blend.enabled)
        if is_plain and len(written) == len(self.channels):
            return self._run().output([own[channel] for channel in written])
        name = "the write mask" if is_plain else _equation_name(blend, written)
        sources = {"source": own, "second": outputs.get(1, {})}
        find = partial(self._blended, None if is_plain else blend, written, sources)
        return self._new(Kind.BLEND, name, find_inputs=find, note=self.entry.text, is_source=False)

    def _blended(
        self,
        blend: Blend | None,
        written: Sequence[int],
        outputs: dict[str, dict[int, tuple[Parameter, int]]],
    ) -> Iterator[Input]:
        run = self._run()
        constant = self.runs.replay.bound(self.entry.event).blend_factor

        def origin_of(name: str, channels: Sequence[int]) -> Origin:
            if name in outputs:
                return run.output([outputs[name][channel] for channel in channels])
            if name == "constant":
                values = tuple(np.float32(constant[channel]) for channel in channels)
                return Origin(
                    Kind.CONSTANT, f"the blend factor{channels_name(channels)}", values, run.event
                )
            return _texel(
                self.runs,
                self.place,
                channels,
                self._typed(self.entry.before, channels),
                self.before,
            )

        def number(term: _Operand) -> float:
            exists = term.name not in outputs or term.channel in outputs[term.name]
            value = (
                origin_of(term.name, [term.channel]).values[0].item()
                if exists
                else term.channel == ALPHA
            )
            return float(1 - value if term.inverted else value)

        dealt: dict[str, dict[int, float]] = {}
        for channel in self.channels:
            products = (
                _products(blend, channel)
                if channel in written
                else [[_Operand("destination", channel)]]
            )
            parts = shares.among_products([list(map(number, each)) for each in products])
            for factors, own in zip(products, parts, strict=True):
                for (name, read, _), share in zip(factors, own, strict=True):
                    if name not in outputs or read in outputs[name]:
                        so_far = dealt.setdefault(name, {})
                        so_far[read] = so_far.get(read, 0) + share
        return (
            Input(origin_of(name, sorted(own)), sum(own.values())) for name, own in dealt.items()
        )


class _Operand(NamedTuple):
    name: str  # As `factor_source` has it.
    channel: int
    inverted: bool = False


def _products(blend: Blend | None, channel: int) -> list[list[_Operand]]:
    """The terms of a channel's blend, each as its factors."""
    source, destination = _Operand("source", channel), _Operand("destination", channel)
    if blend is None:
        return [[source]]
    equation = blend.alpha if channel == ALPHA else blend.color
    if blend.logic_op is not None or equation.op in (BlendOp.MIN, BlendOp.MAX):
        return [[source], [destination]]
    products = []
    for operand, factor in ((source, equation.source), (destination, equation.destination)):
        if factor is BlendFactor.ONE or (factor is BlendFactor.SRC_ALPHA_SAT and channel == ALPHA):
            products.append([operand])
        elif factor is BlendFactor.SRC_ALPHA_SAT:
            products.append(
                [operand, _Operand("source", ALPHA), _Operand("destination", ALPHA, True)]
            )
        elif factor is not BlendFactor.ZERO:
            name, from_alpha, inverted = factor_source(factor)
            products.append([operand, _Operand(name, ALPHA if from_alpha else channel, inverted)])
    return products


def _equation_name(blend: Blend, channels: Sequence[int]) -> str:
    if blend.logic_op is not None:
        return f"logic operation {blend.logic_op.name}"
    equation = blend.alpha if list(channels) == [ALPHA] else blend.color
    if equation.op in (BlendOp.MIN, BlendOp.MAX):
        return f"blend {equation.op.name}"
    return f"blend {equation.source.name} {equation.op.name} {equation.destination.name}"
