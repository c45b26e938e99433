"""A cluster's vertex stage: fetch, call the shader, project, and store. Where a producer has
listed the vertices already, it only reads, projects and stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from engine.capture.pipelines import InputElement
from engine.pipeline import handles
from engine.pipeline.layouts import (
    CLUSTER,
    CLUSTER_VERTICES,
    GUARD_BAND,
    LANES,
    LAYER_SHIFT,
    ROW,
    STREAM,
    VIEWPORT_SHIFT,
    BoundDraw,
    Outcode,
    VertexRow,
    shader_tables,
    vertex_offset,
)
from engine.pipeline.observer import Observer, Place, VertexWave
from engine.pipeline.signatures import DISTANCES, POSITION, by_label, by_row, feeding_element
from engine.pipeline.texture.texels import decode, word_layout
from hlsl.abi import BASE_INSTANCE, BASE_VERTEX, DRAW_INDEX, port_type, port_types, shader_signature
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Function, Value
from hlsl.ir.records import Record
from hlsl.ir.types import BUFFER, F32, I32, U32, Signature, uniform
from hlsl.reflection import Parameter, Reflection

# (cluster, each vertex's number, how many there are for each instance, the draw position of the
# first, where in VERTICES they go)
VERTEX_STAGE = Signature(uniform(U32, BUFFER, U32, U32, U32))
NUMBERS_SIZE = CLUSTER_VERTICES * 4 + ROW


class InputLayout(NamedTuple):
    elements: tuple[InputElement, ...]
    vulkan_rules: bool


@dataclass(frozen=True)
class VertexVariant:
    """All that the stage's code depends on."""

    shader: Reflection
    layout: InputLayout | None  # None where the vertices are listed.
    flip_y: bool
    negative_one_to_one: bool
    observer: Observer


def vertex_rows(shader: Reflection) -> int:
    return VertexRow.OUTPUTS + sum(row.components for row in stored_outputs(shader))


def stored_outputs(shader: Reflection) -> list[Parameter]:
    return [row for row in shader.outputs if row.label != POSITION]


def output_rows(shader: Reflection) -> dict[Parameter, list[int]]:
    return by_row(stored_outputs(shader), count(VertexRow.OUTPUTS))


def project(viewport: Record, clip: Sequence[Value]) -> list[Value]:
    """To x and y in whole subpixels, z/w and 1/w. Clipped primitives take this path too, so that
    they still meet their neighbours exactly."""
    b, (_, _, z, w) = clip[0].builder, clip
    q = 1.0 / w
    x, y = (clip[i] * q * viewport["scale", i] + viewport["centre", i] for i in (0, 1))
    snapped = [b.round(b.clamp(each, -GUARD_BAND, GUARD_BAND)) for each in (x, y)]
    return [*snapped, z / w, q]


def split_slot(slot: Value, per_instance: Value) -> tuple[Value, Value]:
    """Quotient and remainder. For a cluster's small numbers, floats get them exactly and
    cheaply."""
    ratio = (slot.bitcast(I32).to(F32) + 0.5) * (1.0 / per_instance.to(F32))
    instance = slot.builder.clamp(ratio, 0, 1 << 20).to(U32)
    return instance, slot - instance * per_instance


def build_vertex_stage(variant: VertexVariant) -> Function:
    b, shader = Builder("vertex stage", VERTEX_STAGE), variant.shader
    cluster_index, numbers, per_instance, first_position, destination = b.parameters
    cluster = Record(CLUSTER, b.buffer(handles.CLUSTERS), cluster_index)
    bound = BoundDraw(b, cluster["draw"])
    total = per_instance * cluster["instances"]
    types, height = port_types(shader.outputs), vertex_rows(shader)

    def outputs_at(slot: Value) -> Sequence[Value]:
        instance, position = split_slot(slot, per_instance)
        (number,) = b.load_block(numbers, position * 4, 1)
        if not variant.layout:
            offset = number * bound.draw["listed_pitch"]
            return _load_words(b.buffer(handles.LISTED_VERTICES), offset, len(types))
        instance += cluster["first_instance"]
        arguments = shader_tables(b, bound.draw["bindings"])
        arguments += fetch_inputs(bound, shader, variant.layout, number, instance)
        place = Place(bound.draw["event"], bound.index)
        wave = VertexWave(place, shader, instance, first_position + position, number, arguments)
        return call_observed(variant.observer, wave, bound.program["vertex_shader"])

    with b.for_range(0, total, shader.lanes) as first:
        slot, block = first + b.lane(), destination + vertex_offset(first, height)
        for index in range(height):  # The rows arrive while the shader runs.
            b.prefetch(bound.vertices, block + index * ROW)
        outputs = [b.variable(type) for type in types]
        with b.if_(slot < total):
            for output, value in zip(outputs, outputs_at(slot), strict=True):
                output.set(value.bitcast(output.type))
        rows = _rows(bound, variant, [output.get() for output in outputs])
        if shader.lanes == LANES:  # All of the block is this cluster's, so no lane is left out.
            window = b.window(bound.vertices, block, height * ROW)
            for index, row in enumerate(rows):
                b.store_row(window, 0, row, index * ROW)
        else:
            with b.if_(slot < total):
                offsets = destination + vertex_offset(slot, height)
                for index, row in enumerate(rows):
                    b.store(bound.vertices, offsets, row, index * ROW)
    return b.finish(lanes=shader.lanes)


def call_observed(observer: Observer, wave: VertexWave, key: Value) -> Sequence[Value]:
    b = key.builder
    observer.vertices(b, wave)
    results = observer.call_shader(b, wave, key, shader_signature(wave.reflection), wave.arguments)
    observer.vertices_done(b, wave, results)
    return results


def fetch_inputs(
    bound: BoundDraw, shader: Reflection, layout: InputLayout, number: Value, instance: Value
) -> list[Value]:
    return [each for row in shader.inputs for each in _input(bound, layout, row, number, instance)]


def _input(
    bound: BoundDraw, layout: InputLayout, row: Parameter, number: Value, instance: Value
) -> list[Value]:
    b, draw, type = bound.b, bound.draw, port_type(row.scalar)
    base_vertex, first_instance = draw["base_vertex"], draw["first_instance"]
    system = {
        "SV_VERTEXID": number + base_vertex if layout.vulkan_rules else number,
        "SV_INSTANCEID": instance + first_instance if layout.vulkan_rules else instance,
        "SV_STARTVERTEXLOCATION": base_vertex,
        "SV_STARTINSTANCELOCATION": first_instance,
        BASE_VERTEX: base_vertex,
        BASE_INSTANCE: first_instance,
        DRAW_INDEX: draw["draw_index"],
        "SV_VIEWID": draw["view"],
    }
    if row.semantic in system:
        return [system[row.semantic].to(type)] * row.components
    element = feeding_element(row, layout.elements, layout.vulkan_rules)
    if element is None:
        return [b.constant(type, 0)] * row.components
    index = number + base_vertex
    if element.per_instance:
        index = first_instance + (instance // element.step_rate if element.step_rate else 0)
    channels = _fetch(bound, element, index)[row.component :]
    return [channel.bitcast(type) for channel in channels[: row.components]]


def _fetch(bound: BoundDraw, element: InputElement, index: Value) -> list[Value]:
    b, draw = bound.b, bound.draw
    # Stream 0 is empty, and stands in for slots that are not bound.
    slot = b.select(draw["streams"] > element.slot, draw["first_stream"] + element.slot, 0)
    stream = Record(STREAM, b.buffer(handles.STREAMS), slot)
    view = b.slice(b.buffer(stream["buffer"]), stream["offset"], stream["size"])
    # An index far past the end must not wrap round to the start.
    offset = b.min(index, b.length(view) // b.max(stream["stride"], 1) + 1) * stream["stride"]
    word, length = word_layout(element.format)
    start = min(max(element.offset, 0), 1 << 31)
    if word is U32:
        return decode(element.format, _load_words(b.slice(view, start, -1), offset, length))
    words = [b.load(word, view, offset, start + i * word.size) for i in range(length)]
    return decode(element.format, words)


def _load_words(view: Value, offset: Value, count: int) -> list[Value]:
    """As so many loads would. They are one block, unless the view ends among them."""
    b = view.builder
    if count < 2:
        return [b.load(U32, view, offset)] * count
    words = [b.variable(U32, word) for word in b.load_block(view, offset, count)]
    with b.each_lane(b.length(view) - offset < 4 * count) as lane:
        for index, word in enumerate(words[:-1]):
            own = b.load(U32, view, b.read_lane(offset, lane), 4 * index)
            word.set(b.select(b.lane().eq(lane), own, word.get()))
    return [word.get() for word in words]


def _rows(bound: BoundDraw, variant: VertexVariant, results: Sequence[Value]) -> list[Value]:
    b, shader = bound.b, variant.shader
    written = [each.bitcast(F32) for each in by_label(shader.outputs, results).get(POSITION, [])]
    clip = (written + [b.constant(F32, 0)] * 4)[:4]
    if variant.flip_y:
        clip[1] = -clip[1]
    if variant.negative_one_to_one:  # From here on, the near plane is at z = 0.
        clip[2] = (clip[2] + clip[3]) * 0.5
    x, y, z, q = project(bound.viewport(), clip)
    outputs = by_row(shader.outputs, results)
    fits = (clip[3] > 0) & (abs(x) < GUARD_BAND) & (abs(y) < GUARD_BAND)
    stored = [component for row in stored_outputs(shader) for component in outputs[row]]
    return [*clip, _outcode(clip, fits, outputs), x.to(I32), y.to(I32), z, q, *stored]


def _outcode(clip: list[Value], fits: Value, outputs: dict[Parameter, list[Value]]) -> Value:
    b, (x, y, z, w) = fits.builder, clip
    distances = [d for row, values in outputs.items() if row.semantic in DISTANCES for d in values]
    tests = [x < -w, x > w, y < -w, y > w, z < 0, z > w, w <= 0]
    tests += [~(distance.bitcast(F32) >= 0) for distance in distances[:8]]
    code = b.select(fits, b.constant(U32, 0), Outcode.NEEDS_CLIPPING)
    for bit, test in enumerate(tests):
        code = b.select(test, code | 1 << bit, code)
    # Zero times a number is zero, but times an infinity or a NaN it is NaN.
    code = b.select((x * 0 + y * 0 + z * 0 + w * 0).eq(0), code, code | Outcode.INVALID)
    for row, (index, *_) in outputs.items():
        if row.semantic == "SV_RENDERTARGETARRAYINDEX":
            code |= b.select(index.to(U32) < 2048, index.to(U32), 0) << LAYER_SHIFT
        elif row.semantic == "SV_VIEWPORTARRAYINDEX":
            # The first vertex chooses for all three, so they are projected again later.
            viewport = b.select(index.to(U32) < 16, index.to(U32), 0)
            code |= viewport << VIEWPORT_SHIFT | Outcode.NEEDS_CLIPPING
    return code
