"""The fragment stage: for one triangle in one tile, cover, test, shade and merge, wave by wave."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_

import numpy as np

from engine.capture.pipelines import Blend, DepthStencil
from engine.formats.dxgi import Format
from engine.pipeline import handles
from engine.pipeline.blend import merge
from engine.pipeline.depth_stencil import DepthStencilTest, writes_on_failure
from engine.pipeline.interpolate import Attributes, SamplePoint, centroid
from engine.pipeline.layouts import (
    DEPTH_SURFACE,
    JOB,
    LANES,
    PIXEL,
    STENCIL_SURFACE,
    TRIANGLE,
    BoundDraw,
    shader_tables,
)
from engine.pipeline.observer import FragmentWave, Observer, Place, SampleOutcome
from engine.pipeline.signatures import by_label, feeding_output
from engine.pipeline.targets import TargetTile
from engine.pipeline.tiles import FRAGMENT_STAGE
from hlsl.abi import SAMPLE_COUNT_INPUT, SAMPLE_POSITIONS, port_type, shader_signature
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import tile_position, tile_size
from hlsl.ir.records import Record
from hlsl.ir.types import BOOL, F32, F64, I32, U32
from hlsl.reflection import Interpolation, Location, Parameter, Reflection

_DEPTH_OUTPUTS = ("SV_DEPTH0", "SV_DEPTHGREATEREQUAL0", "SV_DEPTHLESSEQUAL0")
_STENCIL_OUTPUT = "SV_STENCILREF0"


@dataclass(frozen=True)
class FragmentVariant:
    """All that the stage's code depends on."""

    vertex_shader: Reflection
    shader: Reflection | None
    colors: tuple[Format | None, ...]
    depth: Format | None
    has_stencil: bool
    samples: int
    blends: tuple[Blend, ...]  # One for each colour.
    depth_stencil: DepthStencil
    depth_clip: bool
    alpha_to_coverage: bool
    sample_mask: int
    by_location: bool
    reciprocal_w: bool
    late_depth: bool
    observer: Observer

    @property
    def tests_first(self) -> bool:
        """Whether depth and stencil count before the shader, whatever it then does."""
        return self.shader is None or self.shader.early_depth

    @property
    def can_reject_early(self) -> bool:
        """Whether leaving a fragment that fails a test unshaded could not be noticed."""
        if self.shader is None or self.tests_first:
            return True
        decides = any(
            row.label in (*_DEPTH_OUTPUTS, _STENCIL_OUTPUT) for row in self.shader.outputs
        )
        noticed = self.shader.writes_memory or writes_on_failure(self.depth_stencil)
        return not (decides or noticed or self.late_depth)

    @property
    def shades_each_sample(self) -> bool:
        inputs = self.shader.inputs if self.shader else ()
        return any(row.at is Location.SAMPLE or row.semantic == "SV_SAMPLEINDEX" for row in inputs)


def build_fragment_stage(variant: FragmentVariant) -> Function:
    b = Builder("fragment stage", FRAGMENT_STAGE)
    lanes = variant.shader.lanes if variant.shader else LANES
    bound, triangle = BoundDraw(b, b.parameters[0]), Record(TRIANGLE, b.parameters[1])
    width, height = tile_size(lanes)
    positions = np.array([tile_position(lane) for lane in range(lanes)], np.int32).T
    across, down = (b.load_row(I32, b.table(axis.tobytes()), 0) for axis in positions)
    centres = (
        (b.load_row(F64, b.table(((axis + 0.5) * PIXEL).tobytes()), 0)) for axis in positions
    )
    first_wave = SamplePoint(triangle, [triangle["c", edge] for edge in range(3)]).moved(*centres)
    (left, top), (right, bottom) = ([triangle[end, i] for i in (0, 1)] for end in ("low", "high"))
    with b.for_range(top & -height, bottom + 1, height) as y:
        in_rows = (y + down >= top) & (y + down <= bottom)
        with b.for_range(left & -width, right + 1, width) as x:
            in_bounds = in_rows & (x + across >= left) & (x + across <= right)
            centre = first_wave.moved(x.to(F64) * PIXEL, y.to(F64) * PIXEL)
            place = [x.bitcast(U32), y.bitcast(U32), triangle["layer"]]
            wave = _Wave(variant, bound, triangle, centre, place, (x + across, y + down))
            wave.draw(in_bounds)
    return b.finish(lanes=lanes)


def _as_bits(samples: Iterable[tuple[int, Value]]) -> Value:
    return reduce(or_, (flag.to(U32) << index for index, flag in samples))


def _whole_quads(lanes: Value) -> Value:
    b, flags = lanes.builder, -lanes.to(I32)
    flags |= b.swizzle(flags, flip=1)
    return (flags | b.swizzle(flags, flip=2)) < 0


@dataclass
class _Sample:
    """One sample of each pixel, as far as the tests that need no shader."""

    index: int
    covered: Value
    in_depth_range: Value
    unclipped: Value
    unmasked: Value
    depth: Value
    tiles: list[TargetTile | None]  # The colours, then depth and stencil.

    @property
    def alive(self) -> Value:
        return self.covered & self.in_depth_range & self.unclipped & self.unmasked


class _Wave:
    def __init__(
        self,
        variant: FragmentVariant,
        bound: BoundDraw,
        triangle: Record,
        centre: SamplePoint,
        place: list[Value],
        pixel: tuple[Value, Value],
    ) -> None:
        self.b, self.variant, self.bound, self.triangle = bound.b, variant, bound, triangle
        self.centre, self.place, self.pixel = centre, place, pixel
        sixteenths = SAMPLE_POSITIONS[variant.samples]
        self.positions = [(x * PIXEL // 16, y * PIXEL // 16) for x, y in sixteenths]
        self.front_facing = triangle["front_facing"].ne(0)

    def draw(self, in_bounds: Value) -> None:
        b, variant = self.b, self.variant
        self.covered = [self.centre.moved(*at).inside() & in_bounds for at in self.positions]
        with b.if_(b.any(reduce(or_, self.covered))):
            self.viewport = self.bound.viewport(self.triangle["viewport"])
            self.attributes = Attributes(self.bound, self.triangle, variant.vertex_shader)
            samples = [self.sample(*each) for each in enumerate(self.covered)]
            for group in [[each] for each in samples] if variant.shades_each_sample else [samples]:
                self.shade_and_merge(group)

    def sample(self, index: int, covered: Value) -> _Sample:
        b, variant, point = self.b, self.variant, self.centre.moved(*self.positions[index])
        always, z = b.constant(BOOL, True), point.plane("z")
        distances = [
            distance >= 0
            for row in self.attributes.rows
            if row.semantic == "SV_CLIPDISTANCE"
            for distance in self.attributes.at(point, row, Interpolation.PERSPECTIVE)
        ]
        surfaces = [*enumerate(variant.colors), (DEPTH_SURFACE, variant.depth)]
        surfaces.append((STENCIL_SURFACE, Format.R8_UINT if variant.has_stencil else None))
        return _Sample(
            index,
            covered,
            in_depth_range=(z >= 0) & (z <= 1) if variant.depth_clip else always,
            unclipped=reduce(and_, distances, always),
            unmasked=b.constant(BOOL, variant.sample_mask >> index & 1),
            depth=self.depth_at(point),
            tiles=[
                TargetTile(self.bound.batch, surface, format, self.place, index) if format else None
                for surface, format in surfaces
            ],
        )

    def depth_at(self, point: SamplePoint) -> Value:
        near, far = self.viewport["near"], self.viewport["far"]
        return self.clamped(point.plane("z") * (far - near) + near + self.triangle["depth_bias"])

    def clamped(self, depth: Value) -> Value:
        b, near, far = self.b, self.viewport["near"], self.viewport["far"]
        low, high = b.min(near, far), b.max(near, far)
        raised = b.select(depth > low, depth, low)
        return b.select(raised < high, raised, high)

    def test(self, sample: _Sample, outputs: dict[str, list[Value]]) -> DepthStencilTest:
        dynamic = self.bound.dynamic
        references = (dynamic["stencil_reference", face] for face in (0, 1))
        (reference, *_) = outputs.get(
            _STENCIL_OUTPUT, [self.b.select(self.front_facing, *references)]
        )
        for label in outputs.keys() & _DEPTH_OUTPUTS:
            sample.depth = self.clamped(outputs[label][0].bitcast(F32))
        *_, depth, stencil = sample.tiles
        state = self.variant.depth_stencil
        return DepthStencilTest(state, (depth, stencil), sample.depth, reference, self.front_facing)

    def shade_and_merge(self, samples: list[_Sample]) -> None:
        b, variant, observer = self.b, self.variant, self.variant.observer
        wave = self.observed(samples)
        observer.covered(b, wave)
        tests = [self.test(sample, {}) for sample in samples] if variant.can_reject_early else []
        alive = [sample.alive for sample in samples]
        passing = (
            [a & test.passed for a, test in zip(alive, tests, strict=True)] if tests else alive
        )
        wanted = alive if writes_on_failure(variant.depth_stencil) else passing
        if observer.every_fragment:
            wanted = [sample.covered for sample in samples]
        live, needed = reduce(or_, passing), reduce(or_, wanted)
        with b.if_(_whole_quads(needed) if variant.shader else b.any(needed)):
            results: Sequence[Value] = (live,)
            if variant.shader:
                results = self.shade(variant.shader, wave, samples, live)
            outputs = by_label(variant.shader.outputs, results[1:]) if variant.shader else {}
            tests = tests or [self.test(sample, outputs) for sample in samples]
            outcomes = [
                self.write(sample, test, outputs, discarded=live & ~results[0])
                for sample, test in zip(samples, tests, strict=True)
            ]
            observer.fragments_done(b, wave, results if variant.shader else (), outcomes)

    def observed(self, samples: list[_Sample]) -> FragmentWave:
        b, triangle = self.b, self.triangle
        job = Record(JOB, b.buffer(handles.JOBS), triangle["job"])
        return FragmentWave(
            Place(self.bound.draw["event"], self.bound.index),
            self.variant.shader,
            instance=job["first_instance"] + triangle["number"] // job["primitives"],
            primitive=job["first_primitive"] + triangle["number"] % job["primitives"],
            front_facing=self.front_facing,
            layer=triangle["layer"],
            area=(triangle["double_area"] * (0.5 / PIXEL**2)).to(F32),
            x=self.pixel[0].bitcast(U32),
            y=self.pixel[1].bitcast(U32),
            covered=_as_bits((sample.index, sample.covered) for sample in samples),
        )

    def shade(
        self, shader: Reflection, wave: FragmentWave, samples: list[_Sample], live: Value
    ) -> Sequence[Value]:
        b = self.b
        arguments = [*shader_tables(b, self.bound.draw["pixel_bindings"]), live]
        for row in shader.inputs:
            type = port_type(row.scalar)
            values = [*self.input(row, wave, samples), *[b.constant(type, 0)] * row.components]
            arguments += values[: row.components]
        self.variant.observer.shading(b, wave, arguments)
        key, signature = self.bound.program["pixel_shader"], shader_signature(shader)
        return self.variant.observer.call_shader(b, wave, key, signature, arguments)

    def input(self, row: Parameter, wave: FragmentWave, samples: list[_Sample]) -> list[Value]:
        b, variant, type = self.b, self.variant, port_type(row.scalar)
        offset, point = [b.constant(F64, 0)] * 2, self.centre
        if variant.samples > 1 and row.at is not Location.CENTER:
            offset = [b.constant(F64, each) for each in self.positions[samples[0].index]]
            if row.at is Location.CENTROID:
                offset = centroid(self.positions, self.covered)
            point = point.moved(*offset)
        if source := feeding_output(row, list(self.attributes.rows), variant.by_location):
            if type is F32 and row.interpolation is not Interpolation.FLAT:
                return self.attributes.at(point, source, row.interpolation)
            return [each.bitcast(type) for each in self.attributes.at_vertex(source, row.vertex)]
        x, y = (
            p.to(F32) + (d / PIXEL + 0.5).to(F32) for p, d in zip(self.pixel, offset, strict=True)
        )
        u, v = self.attributes.weights(point, row.interpolation)
        w = point.plane("q") if variant.reciprocal_w else point.w()
        system = {
            "SV_POSITION": [x, y, self.depth_at(point), w],
            "SV_BARYCENTRICS": [1 - u - v, u, v],
            "SV_ISFRONTFACE": [wave.front_facing],
            "SV_PRIMITIVEID": [wave.primitive],
            "SV_SAMPLEINDEX": [b.constant(U32, samples[0].index)],
            "SV_COVERAGE": [_as_bits((sample.index, sample.alive) for sample in samples)],
            SAMPLE_COUNT_INPUT: [b.constant(U32, variant.samples)],
        }
        return [each.to(type) for each in system.get(row.semantic, [])]

    def kept(self, sample: _Sample, outputs: dict[str, list[Value]], discarded: Value) -> Value:
        kept, first = ~discarded, outputs.get("SV_TARGET0", [])
        if coverage := outputs.get("SV_COVERAGE0"):
            kept &= (coverage[0].bitcast(U32) >> sample.index & 1).ne(0)
        elif self.variant.alpha_to_coverage and len(first) == 4:
            kept &= first[3].bitcast(F32) >= (sample.index + 0.5) / self.variant.samples
        return kept

    def write(
        self,
        sample: _Sample,
        test: DepthStencilTest,
        outputs: dict[str, list[Value]],
        discarded: Value,
    ) -> SampleOutcome:
        variant, kept = self.variant, self.kept(sample, outputs, discarded)
        before = [tile.load() if tile else [] for tile in sample.tiles]
        test.write(sample.alive if variant.tests_first else sample.alive & kept)
        written = sample.alive & kept & test.passed
        constant = [self.bound.dynamic["blend_factor", channel] for channel in range(4)]
        for slot, blend in enumerate(variant.blends):
            tile, color = sample.tiles[slot], outputs.get(f"SV_TARGET{slot}")
            if tile and color and blend.write_mask:
                second = outputs.get("SV_TARGET1", [])
                tile.store(merge(blend, tile.format, tile.load(), color, second, constant), written)
        after = [tile.load() if tile else [] for tile in sample.tiles]
        return SampleOutcome(
            sample.index,
            sample.covered,
            sample.in_depth_range,
            sample.unclipped,
            sample.unmasked,
            kept,
            test.stencil_passed,
            test.depth_passed,
            written,
            sample.depth,
            before,
            after,
        )
