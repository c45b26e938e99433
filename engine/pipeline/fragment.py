"""The fragment stage: in one tile, cover, test, shade and merge, wave by wave.

It has two forms, which give the same results: for one triangle, and for a queue of quads.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_

import numpy as np

from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline import handles
from engine.pipeline.blend import merge
from engine.pipeline.depth_stencil import DepthStencilTest, writes_on_failure
from engine.pipeline.fragment_variant import DEPTH_OUTPUTS, STENCIL_OUTPUT, FragmentVariant
from engine.pipeline.interpolate import Attributes, DepthRange, SamplePoint
from engine.pipeline.layouts import (
    CLUSTER,
    DEPTH_SURFACE,
    LANES,
    PIXEL,
    STENCIL_SURFACE,
    BoundDraw,
    unpacked,
)
from engine.pipeline.observer import FragmentWave, Place, SampleOutcome
from engine.pipeline.pixel_inputs import PixelInputs
from engine.pipeline.quads import QUAD_STAGE, each_wave
from engine.pipeline.shapes import ShapePoint
from engine.pipeline.signatures import Component, by_label, by_target
from engine.pipeline.targets import TargetTile
from engine.pipeline.texture.texels import ALPHA
from engine.pipeline.triangles import FRAGMENT_STAGE, Triangle, TriangleList
from hlsl.abi import shader_signature
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Operand, Value
from hlsl.ir.ops import tile_position, tile_size
from hlsl.ir.records import Record
from hlsl.ir.types import BOOL, F32, F64, I32, U32
from hlsl.reflection import Interpolation, Reflection

_Colors = dict[int, dict[int, Value]]  # By slot, then by channel.


def build_fragment_stage(variant: FragmentVariant) -> Function:
    b = Builder("fragment stage", FRAGMENT_STAGE)
    lanes = variant.shader.lanes if variant.shader else LANES
    listed = TriangleList(b.parameters[0], mutable=False)
    bound, triangle = BoundDraw(b, listed.header["draw"]), Triangle(listed, b.parameters[1])
    width, height = tile_size(lanes)
    positions = np.array([tile_position(lane) for lane in range(lanes)], np.int32).T
    across, down = (b.load_row(I32, b.table(axis.tobytes()), 0) for axis in positions)
    centres = (
        (b.load_row(F64, b.table(((axis + 0.5) * PIXEL).tobytes()), 0)) for axis in positions
    )
    first_wave = SamplePoint.at(triangle, *centres)
    (left, top), (right, bottom) = (unpacked(triangle[end]) for end in ("low", "high"))
    spacing = bound.batch["spacing"].bitcast(I32)
    depths = DepthRange(bound, triangle, variant.depth_clamp)
    attributes = Attributes(bound, triangle, variant.vertex_shader)
    with b.hoisting(), _wave_starts(top, bottom, height, spacing) as y:
        in_rows = (down > top - 1 - y) & (down < bottom + 1 - y)
        with _wave_starts(left, right, width, spacing) as x:
            in_bounds = in_rows & (across > left - 1 - x) & (across < right + 1 - x)
            centre = first_wave.moved(x.to(F64) * PIXEL, y.to(F64) * PIXEL)
            wave = _Wave(variant, bound, triangle, centre, (x, y), (x + across, y + down))
            covered = wave.coverage(in_bounds)
            with b.if_(b.any(reduce(or_, covered))):
                wave.draw(covered, depths, attributes)
    return b.finish(lanes=lanes)


def build_quad_stage(variant: FragmentVariant) -> Function:
    b = Builder("quad stage", QUAD_STAGE)
    listed = TriangleList(b.parameters[0], mutable=False)
    bound = BoundDraw(b, listed.header["draw"])
    bound.viewport(listed.header["viewport"])  # Its window is then checked once.
    with b.hoisting(), each_wave(listed, b.parameters[1]) as quads:
        triangle, pixel = quads.triangle, quads.pixel
        centre = SamplePoint.at(triangle, *((at * PIXEL + PIXEL // 2).to(F64) for at in pixel))
        wave = _Wave(variant, bound, triangle, centre, pixel, pixel)
        # With one sample, a pixel that is touched is covered.
        covered = wave.coverage(quads.touched, is_exact=variant.samples == 1)
        taken = quads.take(_as_bits(enumerate(covered)))
        depths = DepthRange(bound, triangle, variant.depth_clamp)
        attributes = Attributes(bound, triangle, variant.vertex_shader)
        wave.draw([each & taken for each in covered], depths, attributes)
    return b.finish(lanes=LANES)


def _wave_starts(
    low: Value, high: Value, size: int, spacing: Value
) -> AbstractContextManager[Value]:
    """Loops over the waves that hold the pixels from `low` to `high` along one axis."""
    step = low.builder.max(spacing, size)
    return low.builder.for_range((low & -size) + (step - 1) & -step, high + 1, step)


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
        triangle: Triangle,
        centre: SamplePoint,
        corner: Sequence[Value],
        pixel: Sequence[Value],
    ) -> None:
        """`corner` is the top left pixel of the wave, or of each quad."""
        self.b, self.variant, self.bound, self.triangle = bound.b, variant, bound, triangle
        self.centre, self.pixel = centre, pixel
        self.place = [*(at.bitcast(U32) for at in corner), triangle.shared["layer"]]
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
        surfaces = [*enumerate(variant.colors), (DEPTH_SURFACE, variant.depth)]
        surfaces.append((STENCIL_SURFACE, Format.R8_UINT if variant.has_stencil else None))
        return _Sample(
            index,
            covered,
            in_depth_range=(z >= 0) & (z <= 1) if variant.depth_clip else always,
            unclipped=reduce(and_, distances, always),
            unmasked=b.constant(BOOL, variant.sample_mask >> index & 1),
            depth=self.depths.clamped(self.depths.at(point)),
            tiles=[
                TargetTile(self.bound.batch, surface, format, self.place, index) if format else None
                for surface, format in surfaces
            ],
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
        with b.if_(_whole_quads(needed) if variant.shader else b.any(needed)):
            results: Sequence[Value] = (live,)
            if variant.shader:
                for tile in filter(None, samples[0].tiles[: len(variant.colors)]):
                    tile.prefetch()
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
        b, triangle = self.b, self.triangle
        cluster = Record(CLUSTER, b.buffer(handles.CLUSTERS), triangle.shared["cluster"])
        return FragmentWave(
            Place(self.bound.draw["event"], self.bound.index),
            self.variant.shader,
            instance=cluster["first_instance"] + triangle["number"] // cluster["primitives"],
            primitive=cluster["first_primitive"] + triangle["number"] % cluster["primitives"],
            front_facing=self.front_facing,
            layer=triangle.shared["layer"],
            area=(triangle["double_area"] * (0.5 / PIXEL**2)).to(F32),
            x=self.pixel[0].bitcast(U32),
            y=self.pixel[1].bitcast(U32),
            covered=_as_bits((sample.index, sample.covered) for sample in samples),
        )

    def shade(
        self, shader: Reflection, wave: FragmentWave, samples: list[_Sample], live: Value
    ) -> Sequence[Value]:
        b, alive = self.b, _as_bits((sample.index, sample.alive) for sample in samples)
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
