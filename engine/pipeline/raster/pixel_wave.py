"""What becomes of a wave of covered pixels: it is tested, shaded and merged."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_, or_

from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.layouts import (
    DEPTH_SURFACE,
    PIXEL,
    STENCIL_SURFACE,
    WAVE_HEIGHT,
    BoundDraw,
)
from engine.pipeline.observer import FragmentWave, Place, SampleOutcome
from engine.pipeline.raster.blend import merge
from engine.pipeline.raster.depth_stencil import DepthStencilTest, writes_on_failure
from engine.pipeline.raster.fragment_variant import DEPTH_OUTPUTS, STENCIL_OUTPUT, FragmentVariant
from engine.pipeline.raster.interpolate import Attributes, DepthRange, SamplePoint
from engine.pipeline.raster.pixel_inputs import PixelInputs
from engine.pipeline.raster.shapes import ShapePoint
from engine.pipeline.raster.targets import TargetTile
from engine.pipeline.raster.triangles import Triangle
from engine.pipeline.signatures import Component, by_label, by_target
from engine.pipeline.texture.texels import ALPHA
from hlsl.abi import shader_signature
from hlsl.classes import dataclass
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.types import BOOL, F32, U32
from hlsl.reflection import Interpolation, Reflection

_Colors = dict[int, dict[int, Value]]  # By slot, then by channel.


def target_tiles(
    variant: FragmentVariant, bound: BoundDraw, place: Sequence[Value], sample: int
) -> list[TargetTile | None]:
    """The colours, then depth and stencil."""
    surfaces = [*enumerate(variant.colors), (DEPTH_SURFACE, variant.depth)]
    surfaces.append((STENCIL_SURFACE, Format.R8_UINT if variant.has_stencil else None))
    return [
        TargetTile(bound.batch, surface, format, place, sample) if format else None
        for surface, format in surfaces
    ]


def as_bits(samples: Iterable[tuple[int, Value]]) -> Value:
    return reduce(or_, (flag.to(U32) << index for index, flag in samples))


@dataclass
class _Sample:
    """One sample of each pixel, as far as the tests that need no shader."""

    index: int
    covered: Value
    in_depth_range: Value
    unclipped: Value
    unmasked: Value
    depth: Value
    tiles: list[TargetTile | None]

    @property
    def alive(self) -> Value:
        return self.covered & self.in_depth_range & self.unclipped & self.unmasked


class PixelWave:
    def __init__(
        self,
        variant: FragmentVariant,
        bound: BoundDraw,
        triangle: Triangle,
        centre: SamplePoint,
        corner: Sequence[Value],
        pixel: Sequence[Value],
    ) -> None:
        """`corner` is the top left pixel of the wave, or of each quad."""
        self.b, self.variant, self.bound, self.triangle = bound.b, variant, bound, triangle
        self.centre, self.pixel = centre, pixel
        self.place = [*corner, triangle.shared["layer"]]
        self.positions = variant.sample_offsets

    @property
    def front_facing(self) -> Value:
        return self.triangle["front_facing"].ne(0)

    def coverage(self, pixels: Value, *, is_exact: bool = False) -> list[Value]:
        """Of each sample, among these pixels. `is_exact` says that they are all inside."""
        covered = [
            pixels if is_exact else self.centre.moved(*at).inside() & pixels
            for at in self.positions
        ]
        if self.variant.stippled_lines:
            pairs = zip(covered, self.positions, strict=True)
            return [each & self.in_shape(at).passes_stipple() for each, at in pairs]
        return covered

    def draw(self, covered: list[Value], depths: DepthRange, attributes: Attributes) -> None:
        self.covered, self.depths, self.attributes = covered, depths, attributes
        samples = [self.sample(*each) for each in enumerate(covered)]
        for group in [[each] for each in samples] if self.variant.shades_each_sample else [samples]:
            self.shade_and_merge(group)

    def in_shape(self, offset: Sequence[Operand] = (0, 0)) -> ShapePoint:
        return ShapePoint(self.bound, self.triangle, self.pixel, offset)

    def sample(self, index: int, covered: Value) -> _Sample:
        b, variant, point = self.b, self.variant, self.centre.moved(*self.positions[index])
        always, z = b.constant(BOOL, True), point.plane("z")
        distances = [
            self.attributes.at(point, Component(row, number), Interpolation.PERSPECTIVE) >= 0
            for row in self.attributes.rows
            if row.semantic == "SV_CLIPDISTANCE"
            for number in range(row.components)
        ]
        return _Sample(
            index,
            covered,
            in_depth_range=(z >= 0) & (z <= 1) if variant.depth_clip else always,
            unclipped=reduce(and_, distances, always),
            unmasked=b.constant(BOOL, variant.sample_mask >> index & 1),
            depth=self.depths.clamped(self.depths.at(point)),
            tiles=target_tiles(variant, self.bound, self.place, index),
        )

    def test(self, sample: _Sample, outputs: dict[str, list[Value]]) -> DepthStencilTest:
        dynamic = self.bound.dynamic
        references = (dynamic["stencil_reference", face] for face in (0, 1))
        (reference, *_) = outputs.get(
            STENCIL_OUTPUT, [self.b.select(self.front_facing, *references)]
        )
        for label in outputs.keys() & DEPTH_OUTPUTS:
            sample.depth = self.depths.clamped(outputs[label][0].bitcast(F32))
        *_, depth, stencil = sample.tiles
        state, bounds = self.variant.depth_stencil, [dynamic["depth_bounds", end] for end in (0, 1)]
        return DepthStencilTest(
            state, (depth, stencil), sample.depth, reference, self.front_facing, bounds
        )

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
        with b.if_(b.in_quad(needed) if variant.shader else b.any(needed)):
            results: Sequence[Value] = (live,)
            if variant.shader:
                for tile in samples[0].tiles[: len(variant.colors)]:
                    if tile and tile.is_whole:
                        tile.prefetch(WAVE_HEIGHT)
                results = self.shade(variant.shader, wave, samples, live)
            rows = variant.shader.outputs if variant.shader else ()
            outputs, colors = by_label(rows, results[1:]), by_target(rows, results[1:])
            tests = tests or [self.test(sample, outputs) for sample in samples]
            discarded = live & ~results[0]
            outcomes = [
                self.write(sample, test, colors, self.kept(sample, outputs, colors, discarded))
                for sample, test in zip(samples, tests, strict=True)
            ]
            observer.fragments_done(b, wave, results if variant.shader else (), outcomes)

    def observed(self, samples: list[_Sample]) -> FragmentWave:
        triangle = self.triangle
        instance, primitive = triangle.identity()
        return FragmentWave(
            Place(self.bound.draw["event"], self.bound.index),
            self.variant.shader,
            instance=instance,
            primitive=primitive,
            front_facing=self.front_facing,
            layer=triangle.shared["layer"],
            area=(triangle["double_area"] * (0.5 / PIXEL**2)).to(F32),
            x=self.pixel[0].bitcast(U32),
            y=self.pixel[1].bitcast(U32),
            covered=as_bits((sample.index, sample.covered) for sample in samples),
        )

    def shade(
        self, shader: Reflection, wave: FragmentWave, samples: list[_Sample], live: Value
    ) -> Sequence[Value]:
        b, alive = self.b, as_bits((sample.index, sample.alive) for sample in samples)
        inputs = PixelInputs(self.variant, self.bound, self.triangle, self.centre, wave)
        arguments = [*self.bound.pixel_tables(), live]
        for row in shader.inputs:
            arguments += inputs.of(row, samples[0].index, self.covered, alive)
        self.variant.observer.shading(b, wave, arguments)
        key, signature = self.bound.program["pixel_shader"], shader_signature(shader)
        return self.variant.observer.call_shader(b, wave, key, signature, arguments)

    def kept(
        self, sample: _Sample, outputs: dict[str, list[Value]], colors: _Colors, discarded: Value
    ) -> Value:
        variant, kept, alpha = self.variant, ~discarded, colors.get(0, {}).get(ALPHA)
        if coverage := outputs.get("SV_COVERAGE0"):
            kept &= (coverage[0].bitcast(U32) >> sample.index & 1).ne(0)
        # In Direct3D, a shader that gives its own coverage turns alpha to coverage off.
        if (
            variant.alpha_to_coverage
            and alpha is not None
            and (variant.vulkan_rules or not coverage)
        ):
            kept &= alpha.bitcast(F32) >= (sample.index + 0.5) / variant.samples
        return kept

    def with_final_alpha(self, color: dict[int, Value], format: Format) -> dict[int, Value]:
        if ALPHA not in color or info(format).is_integer:
            return color
        alpha = color[ALPHA].bitcast(F32)
        if self.variant.alpha_to_one:
            alpha = self.b.constant(F32, 1)
        if self.variant.smooth_lines:
            alpha *= self.in_shape().line_coverage()
        return color | {ALPHA: alpha}

    def write(
        self, sample: _Sample, test: DepthStencilTest, colors: _Colors, kept: Value
    ) -> SampleOutcome:
        variant = self.variant
        before = [tile.load() if tile else [] for tile in sample.tiles]
        test.write(sample.alive if variant.tests_first else sample.alive & kept)
        written = sample.alive & kept & test.passed
        constant = [self.bound.dynamic["blend_factor", channel] for channel in range(4)]
        for slot, blend in enumerate(variant.blends):
            tile = sample.tiles[slot]
            if tile and slot in colors and blend.write_mask:
                color, second = (
                    self.with_final_alpha(colors.get(n, {}), tile.format) for n in (slot, 1)
                )
                tile.store(merge(blend, tile.format, tile.load(), color, second, constant), written)
        after = [tile.load() if tile else [] for tile in sample.tiles]
        return SampleOutcome(
            sample.index,
            sample.covered,
            sample.in_depth_range,
            sample.unclipped,
            sample.unmasked,
            kept,
            test.in_bounds,
            test.stencil_passed,
            test.depth_passed,
            written,
            sample.depth,
            before,
            after,
        )
