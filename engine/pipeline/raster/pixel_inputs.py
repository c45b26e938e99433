"""What a pixel shader is called with: the vertex shader's outputs, and system values."""

from collections.abc import Sequence

from engine.pipeline.layouts import PIXEL, BoundDraw
from engine.pipeline.observer import FragmentWave
from engine.pipeline.raster.fragment_variant import FragmentVariant
from engine.pipeline.raster.interpolate import Attributes, DepthRange, SamplePoint, centroid
from engine.pipeline.raster.shapes import ShapePoint
from engine.pipeline.raster.triangles import Triangle
from engine.pipeline.signatures import Component, feeding_components
from hlsl.abi import POINT_COORD, SAMPLE_COUNT_INPUT, SAMPLE_POSITION, TEXEL_INPUT, port_type
from hlsl.identity import FRAGMENT_INPUT
from hlsl.ir.nodes import Value
from hlsl.ir.types import F32, F64, I32, U32
from hlsl.reflection import Interpolation, Location, Parameter


class PixelInputs:
    def __init__(
        self,
        variant: FragmentVariant,
        bound: BoundDraw,
        triangle: Triangle,
        centre: SamplePoint,
        wave: FragmentWave,
    ) -> None:
        self._b, self._variant, self._bound = bound.b, variant, bound
        self._triangle, self._centre, self._wave = triangle, centre, wave
        self._attributes = Attributes(bound, triangle, variant.vertex_shader)

    def of(
        self, row: Parameter, sample: int, covered: Sequence[Value], alive: Value
    ) -> list[Value]:
        """`sample` is the first of those being shaded, and `alive` their mask. What nothing
        supplies is 0."""
        b, variant, zero = self._b, self._variant, self._b.constant(port_type(row.scalar), 0)
        offset, point = [b.constant(F64, 0)] * 2, self._centre
        if variant.samples > 1 and row.at is not Location.CENTER:
            offset = [b.constant(F64, each) for each in variant.sample_offsets[sample]]
            if row.at is Location.CENTROID:
                offset = centroid(variant.sample_offsets, covered)
            point = point.moved(*offset)
        sources = feeding_components(row, list(self._attributes.rows), variant.vulkan_rules)
        if any(sources):
            return [self._attribute(row, source, point) if source else zero for source in sources]
        system = self._system_values(row, point, offset, sample) | {"SV_COVERAGE": [alive]}
        values = [each.to(zero.type) for each in system.get(row.semantic, [])]
        return (values + [zero] * row.components)[: row.components]

    def _attribute(self, row: Parameter, source: Component, point: SamplePoint) -> Value:
        type, shader = port_type(row.scalar), self._variant.shader
        is_flat = row.interpolation is Interpolation.FLAT or source.row.per_primitive
        if type is F32 and not is_flat:
            return self._attributes.at(point, source, row.interpolation)
        # GetAttributeAtVertex adds a row for each other vertex, and counts from the first.
        per_vertex = shader and any(r.vertex and r.label == row.label for r in shader.inputs)
        vertex = row.vertex if per_vertex else self._variant.provoking_vertex
        return self._attributes.at_vertex(source, vertex).bitcast(type)

    def _system_values(
        self, row: Parameter, point: SamplePoint, offset: Sequence[Value], sample: int
    ) -> dict[str, list[Value]]:
        b, variant, wave, draw = self._b, self._variant, self._wave, self._bound.draw
        pixel = [wave.x.bitcast(I32), wave.y.bitcast(I32)]
        x, y = (p.to(F32) + (d / PIXEL + 0.5).to(F32) for p, d in zip(pixel, offset, strict=True))
        depths = DepthRange(self._bound, self._triangle, variant.depth_clamp)
        # Vulkan clamps only after the shader.
        z = depths.at(point) if variant.vulkan_rules else depths.clamped(depths.at(point))
        u, v = self._attributes.weights(point, row.interpolation)
        return {
            "SV_POSITION": [x, y, z, point.plane("q") if variant.reciprocal_w else point.w()],
            "SV_BARYCENTRICS": [1 - u - v, u, v],
            "SV_ISFRONTFACE": [wave.front_facing],
            "SV_PRIMITIVEID": [wave.primitive],
            "SV_SAMPLEINDEX": [b.constant(U32, sample)],
            "SV_VIEWID": [draw["view"]],
            POINT_COORD: ShapePoint(self._bound, self._triangle, pixel, offset).point_coordinates(),
            SAMPLE_COUNT_INPUT: [b.constant(U32, variant.samples)],
            SAMPLE_POSITION: [
                b.constant(F32, d / PIXEL + 0.5) for d in variant.sample_offsets[sample]
            ],
            TEXEL_INPUT: [*pixel, wave.layer],
            FRAGMENT_INPUT: [wave.primitive, wave.instance, draw["draw_index"], draw["view"]],
        }
