"""Blending, logic operations and write masks (functional specification, 17.1 to 17.7)."""

from collections.abc import Callable, Mapping, Sequence

from engine.capture.pipelines import (
    Blend,
    BlendFactor,
    BlendOp,
    Equation,
    GraphicsPipeline,
    LogicOp,
)
from engine.formats.dxgi import Format
from engine.formats.table import NORMALIZED_RANGES, Kind, info
from engine.pipeline.texture.texels import ALPHA, channel_mask, decode, encode
from hlsl.ir.nodes import Value
from hlsl.ir.types import F32

_LOGIC: dict[LogicOp, Callable[[Value, Value], Value]] = {
    LogicOp.CLEAR: lambda s, d: s & 0,
    LogicOp.SET: lambda s, d: ~(s & 0),
    LogicOp.COPY: lambda s, d: s,
    LogicOp.COPY_INVERTED: lambda s, d: ~s,
    LogicOp.NOOP: lambda s, d: d,
    LogicOp.INVERT: lambda s, d: ~d,
    LogicOp.AND: lambda s, d: s & d,
    LogicOp.NAND: lambda s, d: ~(s & d),
    LogicOp.OR: lambda s, d: s | d,
    LogicOp.NOR: lambda s, d: ~(s | d),
    LogicOp.XOR: lambda s, d: s ^ d,
    LogicOp.EQUIV: lambda s, d: ~(s ^ d),
    LogicOp.AND_REVERSE: lambda s, d: s & ~d,
    LogicOp.AND_INVERTED: lambda s, d: ~s & d,
    LogicOp.OR_REVERSE: lambda s, d: s | ~d,
    LogicOp.OR_INVERTED: lambda s, d: ~s | d,
}

# The input that each factor reads, and whether it takes alpha for every channel.
_FACTORS = {
    BlendFactor.SRC_COLOR: ("source", False),
    BlendFactor.SRC_ALPHA: ("source", True),
    BlendFactor.DEST_COLOR: ("destination", False),
    BlendFactor.DEST_ALPHA: ("destination", True),
    BlendFactor.BLEND_FACTOR: ("constant", False),
    BlendFactor.ALPHA_FACTOR: ("constant", True),
    BlendFactor.SRC1_COLOR: ("second", False),
    BlendFactor.SRC1_ALPHA: ("second", True),
}
_INVERSES = {BlendFactor[f"INV_{factor.name}"]: factor for factor in _FACTORS}


def blends_of(pipeline: GraphicsPipeline, targets: int) -> tuple[Blend, ...]:
    """One for each target. Those that the pipeline leaves out are the default."""
    return (pipeline.blends + (Blend(),) * targets)[:targets]


def factor_source(factor: BlendFactor) -> tuple[str, bool, bool]:
    """The input that it reads, whether it takes its alpha, and whether it is 1 minus that."""
    return *_FACTORS[_INVERSES.get(factor, factor)], factor in _INVERSES


def merge(
    blend: Blend,
    format: Format,
    old: Sequence[Value],
    source: Mapping[int, Value],
    second: Mapping[int, Value],
    constant: Sequence[Value],
) -> list[Value]:
    """A texel's new words. Channels that the shader's output lacks are left as they are."""
    b, about = old[0].builder, info(format)
    channels = blend.write_mask & sum(1 << channel for channel in source)
    padding = [b.constant(F32, channel == ALPHA) for channel in range(4)]
    color, other = ([each.get(c, padding[c]) for c in range(4)] for each in (source, second))
    if blend.enabled and blend.logic_op is None and not about.is_integer:
        given = {"source": color, "second": other, "constant": constant}
        inputs = {name: [_in_range(about.kind, x) for x in each] for name, each in given.items()}
        inputs["destination"] = decode(format, old)
        color = [_blend(blend.alpha if c == ALPHA else blend.color, inputs, c) for c in range(4)]
    new = encode(format, color)
    if blend.logic_op is not None and about.kind is not Kind.FLOAT and not about.srgb:
        new = [_LOGIC[blend.logic_op](*pair) for pair in zip(new, old, strict=True)]
    elif all(channels >> channel & 1 for channel in about.channels):
        return new
    masks = channel_mask(format, channels)
    return [n & mask | o & ~mask for n, o, mask in zip(new, old, masks, strict=True)]


def _in_range(kind: Kind, value: Value) -> Value:
    b, x = value.builder, value.bitcast(F32)
    if kind is Kind.SNORM:
        x = b.select(x.eq(x), x, 0)
    return b.clamp(x, *NORMALIZED_RANGES[kind]) if kind in NORMALIZED_RANGES else x


def _blend(equation: Equation, inputs: dict[str, list[Value]], channel: int) -> Value:
    source, destination = inputs["source"][channel], inputs["destination"][channel]
    b = source.builder
    if equation.op in (BlendOp.MIN, BlendOp.MAX):
        return (b.min if equation.op is BlendOp.MIN else b.max)(source, destination)
    source = _weighted(source, equation.source, inputs, channel)
    destination = _weighted(destination, equation.destination, inputs, channel)
    if equation.op is BlendOp.ADD:
        return source + destination
    return source - destination if equation.op is BlendOp.SUBTRACT else destination - source


def _weighted(x: Value, factor: BlendFactor, inputs: dict[str, list[Value]], channel: int) -> Value:
    b = x.builder
    if factor is BlendFactor.ZERO:
        return b.constant(F32, 0)  # Even for a NaN or an infinity, as GPUs have it.
    if factor is BlendFactor.ONE or (factor is BlendFactor.SRC_ALPHA_SAT and channel == ALPHA):
        return x
    if factor is BlendFactor.SRC_ALPHA_SAT:
        return x * b.min(inputs["source"][ALPHA], 1 - inputs["destination"][ALPHA])
    name, from_alpha, inverted = factor_source(factor)
    weight = inputs[name][ALPHA if from_alpha else channel]
    return x * (1 - weight if inverted else weight)
