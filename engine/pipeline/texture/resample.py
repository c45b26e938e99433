"""Runs the sampler over a grid, for blits that filter."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from engine.capture.resources import AddressMode, Sampler, Subresource, Texture, TextureView
from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.handles import RESULT, SOURCE
from engine.pipeline.layouts import LANES
from engine.pipeline.pages import zeroed
from engine.pipeline.texture import texels
from engine.pipeline.texture.access import routine_for
from engine.pipeline.texture.descriptors import DescriptorTable, Located
from engine.pipeline.texture.stored import Stored, TextureError, viewed
from hlsl.abi import DESCRIPTOR, Access, Level, Method
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Bytes, Machine, Routine
from hlsl.ir.nodes import Function
from hlsl.ir.rewrite import Rewriter
from hlsl.ir.types import F32, U32, Signature, uniform
from hlsl.reflection import Shape

_CLAMP = AddressMode.CLAMP
_SAMPLER = Sampler(address_u=_CLAMP, address_v=_CLAMP, address_w=_CLAMP)
_VIEW_HANDLE, _SAMPLER_HANDLE = 1, 2


def resample(
    machine: Machine,
    source: Stored,
    part: Subresource,
    positions: Sequence[NDArray[np.float64]],
    target: Format,
    format: Format = Format.UNKNOWN,
) -> Bytes:
    """Filters at every combination of the x, y and z positions, which are in texels. The result
    is a box of the target's texels."""
    texture = source.resource
    if not isinstance(texture, Texture) or texture.samples > 1:
        raise TextureError("a blit can filter only a texture with one sample")
    volume = texture.depth > 1
    shape = Shape.TEXTURE_3D if volume else Shape.TEXTURE_2D_ARRAY
    view = TextureView(1, format, shape, first_mip=part.mip, mips=1, plane=part.plane)
    table = DescriptorTable(lambda _: Located(texture, SOURCE))
    handles = [table.handle(view), table.handle(_SAMPLER)]
    access = Access(Method.SAMPLE, 2 + volume, arrayed=not volume, level=Level.ZERO)
    variants = table.array.view(DESCRIPTOR)["variant"][handles].tolist()
    routine = _routine(routine_for(access, variants[0], variants[1], LANES), target)

    level, (xs, ys, zs) = viewed(texture, view).levels[0], positions
    across = np.resize(xs / level.width, len(xs) + -len(xs) % LANES)
    axes = [across, ys / level.height, zs / level.layers if volume else np.floor(zs)]
    inputs = np.concatenate([np.concatenate(axes).astype(np.float32).view(np.uint8), table.array])
    box = (len(zs), 1, len(ys), len(across), info(target).block_bytes)
    size = int(np.prod(box))
    work = zeroed(size + len(inputs))
    work[size:] = inputs
    with machine.lent({SOURCE: np.require(source.data, requirements=["W"]), RESULT: work}):
        machine.run(routine, size, *map(len, axes))
    return work[:size].reshape(box)[:, :, :, : len(xs)]


@cache
def _routine(sample: Routine, target: Format) -> Routine:
    return Routine(partial(_build, sample, target), f"resample {sample.identity} to {target.name}")


def _build(sample: Routine, target: Format) -> Function:
    """Its buffer holds the results, the coordinates along each axis, and the descriptors."""
    b = Builder("resample", Signature(uniform(U32, U32, U32, U32)))
    xs, width, height, depth = b.parameters
    work, size = b.buffer(RESULT), info(target).block_bytes
    ys = xs + width * 4
    zs = ys + height * 4
    descriptors = b.slice(work, zs + depth * 4, b.length(work))
    handles = [b.constant(U32, handle) for handle in (_VIEW_HANDLE, _SAMPLER_HANDLE)]
    with (
        b.for_range(0, depth) as z,
        b.for_range(0, height) as y,
        b.for_range(0, width, LANES) as x,
    ):
        at = [
            b.load_row(F32, work, xs + x * 4),
            b.load(F32, work, ys + y * 4),
            b.load(F32, work, zs + z * 4),
        ]
        bits = Rewriter(sample.function, b).inline([descriptors, *handles, *at])
        color = [each.bitcast(F32).to(texels.channel_type(target)) for each in bits]
        offset = ((z * height + y) * width + x + b.lane()) * size
        for index, word in enumerate(texels.encode(target, color)):
            b.store(work, offset, word, index * word.type.size)
    return b.finish(lanes=LANES)
