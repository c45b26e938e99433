"""From a shader's read of a texture or a typed buffer to the texels behind it."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from engine.capture.resources import BufferView, Channel, Descriptor, Texture, TextureView
from engine.debug.inspect.texels import TexelPlace
from engine.debug.origins import shares
from engine.debug.origins.buffer_writers import buffer_inputs
from engine.debug.origins.edges import Edges, Use
from engine.debug.origins.fetches import stored
from engine.debug.origins.origin import Input, Kind, Origin
from engine.debug.origins.parts import Part
from engine.debug.origins.pieces import Component
from engine.debug.origins.runs import Run
from engine.debug.origins.tape import Entry, in_lane
from engine.debug.origins.texel_writers import as_read, channels_name, place_name, texel_part
from engine.pipeline.texture.marks import Tap
from hlsl.abi import Access, Method
from hlsl.ir.evaluate import Lanes
from hlsl.rays import Service


def call_result(run: Run, call: Entry, results: Sequence[Component]) -> Origin:
    instruction, words = call.site.instruction, run.numbers(results)
    arguments = [Use(each, call.time, run.lane) for each in instruction.operands[1:]]

    def chosen_by() -> list[Input]:
        return run.inputs(run.operands(call.began), Edges((), arguments))

    mark = run.tape.sites.accesses.get(instruction)
    if mark is None:
        if instruction.operands[0].constant == Service.REPORT_HIT:
            return run.in_statement(call.began, "ReportHit()", words, chosen_by)
        origin = run.in_statement(call.began, "a built-in routine", words, chosen_by)
        origin.unfollowed = "only its arguments are followed, and not the memory that it reads"
        return origin
    if mark.access.method is Method.SIZE:
        name = f"{mark.name}.{mark.method}()"
        return Origin(Kind.CONSTANT, name, words, run.event, chosen_by, site=name)
    view, dtype = run.viewed_by(call)
    numbers = [each.number for each in results]
    values = tuple(word.view(dtype) for word in words)
    texels = partial(_texels, run, call, mark.access, view, numbers)
    if mark.access.method is Method.LOAD and len(found := list(texels())) == 1:
        return found[0].origin
    suffix = "" if mark.access.compare else channels_name(numbers)
    origin = run.in_statement(
        call.began,
        f"{mark.name}.{mark.method}(){suffix}",
        values,
        lambda: [*texels(), *chosen_by()],
    )
    origin.is_source = True
    origin.note = (
        run.runs.replay.capture.resource_name(view.resource)
        if isinstance(view, TextureView | BufferView) and view.resource
        else "nothing is bound"
    )
    return origin


def _texels(
    run: Run, call: Entry, access: Access, view: Descriptor | None, results: Sequence[int]
) -> Iterator[Input]:
    channels = list(results)
    if access.method is Method.GATHER or access.compare:
        channels = [access.channel]
    if isinstance(view, TextureView) and not access.compare:
        channels = sorted(
            {int(view.swizzle[c]) for c in channels if view.swizzle[c] < Channel.ZERO}
        )
    weights: dict[Origin, float] = {}
    for tap, operands in call.taps if channels else ():
        if weight := float(in_lane(operands[4], run.lane).item()):
            texel = _texel(run, call, tap, operands, view, channels)
            weights[texel] = weights.get(texel, 0) + weight
    # What a comparison makes of a texel has nothing to do with its size.
    values = [[1.0] if access.compare else [v.item() for v in each.values] for each in weights]
    dealt = shares.among_weighted(list(weights.values()), values)
    return map(Input, weights, dealt, weights.values())


def _texel(
    run: Run,
    call: Entry,
    tap: Tap,
    operands: Sequence[Lanes],
    view: Descriptor | None,
    channels: Sequence[int],
) -> Origin:
    own = [in_lane(each, run.lane) for each in operands]
    x, y, layer, mip, _, outside, buffer, offset = (
        int(each != 0) if each.dtype.kind == "f" else int(each.item()) for each in own[:8]
    )
    values, replay = tuple(own[8 + channel] for channel in channels), run.runs.replay
    if outside or not isinstance(view, TextureView | BufferView):
        note = "the border colour, or zero, stands in for it"
        make = partial(Origin, Kind.CONSTANT, "a texel out of bounds", values, run.event, note=note)
        return run.runs.once((run, call, "outside", *channels), make)
    texture, place = replay.capture.resources[view.resource], None
    name = f"{replay.capture.resource_name(view.resource)}[{x}]"
    if isinstance(view, TextureView) and isinstance(texture, Texture):
        last = call.site.instruction.operands[-1]
        sample = run.tape.integer(last, call.time, run.lane) if texture.samples > 1 else 0
        place = TexelPlace(view.resource, x, y, mip, layer, sample, view.plane, view.format)
        name = place_name(replay, place)
    launch, writes = run.subject.sandbox.launch, run.subject.compiled.reflection.writes_memory
    store = run.tape.last_store(run.tape.address(buffer, offset), call.time) if writes else None
    others_write = launch and any(code.reflection.writes_memory for code in launch.callees)
    if store and not (others_write and run.tape.calls_shaders_between(store.entry.time, call.time)):
        pieces = (stored(run.subject, store, texel_part(name), channel) for channel in channels)
        return run.gathered(dict.fromkeys(pieces, 1.0))[0].origin
    if place:
        return as_read(run, place, channels, values)
    return _element(run, name, channels, values, range(offset, offset + tap.texel_bytes), buffer)


def _element(
    run: Run,
    name: str,
    channels: Sequence[int],
    values: tuple[np.generic, ...],
    part: range,
    buffer: int,
) -> Origin:
    """Of a typed buffer."""
    origin = Origin(Kind.BUFFER, name + channels_name(channels), values, run.event, relays=True)
    if (owner := run.subject.sandbox.resource_of(buffer)) is not None:
        origin.find_inputs = partial(
            buffer_inputs,
            run.runs,
            owner,
            [part],
            run.runs.replay.session.timeline.rank(run.event),
            Part(name),
            values,
        )
    return run.runs.once((run.event, buffer, part, *channels), lambda: origin)
