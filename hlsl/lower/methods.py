"""The methods of textures and buffers."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import cast

from hlsl.abi import Access, Level, Method
from hlsl.check import tree
from hlsl.check.types import Resource
from hlsl.classes import dataclass
from hlsl.ir.nodes import Value
from hlsl.ir.types import I32, U32
from hlsl.lower.context import Context
from hlsl.lower.describe import placement
from hlsl.lower.intrinsics import atomics
from hlsl.lower.intrinsics.pixels import sample_position
from hlsl.lower.places import Addressed
from hlsl.lower.scalars import Leaves, kinds_of
from hlsl.lower.stores import Buffer
from hlsl.lower.texels import Texel, Texture, from_words
from hlsl.lower.usage import spelling
from hlsl.options import GROUP_STAGES, Stage
from hlsl.reflection import Layout, Shape

_LEVELS = {
    "": (Level.IMPLICIT, ()),
    "Bias": (Level.BIAS, ("bias",)),
    "Grad": (Level.GRADIENT, ("ddx", "ddy")),
    "Level": (Level.EXPLICIT, ("lod",)),
    "LevelZero": (Level.ZERO, ()),
}
_CHANNELS = {"": 0, "Red": 0, "Green": 1, "Blue": 2, "Alpha": 3}
_SIZES = {"width": 0, "height": 1, "depth": 2, "elements": 2, "levels": 3, "samples": 3}
_PLAIN = (Shape.RAW, Shape.STRUCTURED)

# Those that take derivatives.
QUAD_WIDE = frozenset(
    {"Sample", "SampleBias", "SampleCmp", "SampleCmpBias"}
    | {"CalculateLevelOfDetail", "CalculateLevelOfDetailUnclamped"}
)


@dataclass
class _Call:
    context: Context
    node: tree.Method
    resource: Texture
    arguments: dict[str, Leaves]
    outputs: dict[str, Value] = field(default_factory=dict)

    def operands(self, *names: str) -> Leaves:
        return [leaf for name in names for leaf in self.arguments.get(name, ())]

    def access(self, access: Access, operands: Leaves) -> Leaves:
        sampler = self.arguments["sampler"][0] if "sampler" in self.arguments else None
        return self.resource.call(self.context, self.node.name, access, operands, sampler)

    def element(self, position: Value) -> Addressed:
        """At an index of a structured buffer, or an address of a raw one."""
        resource, layout = self.resource, self.node.layout
        stride = self.stride if resource.type.shape is Shape.STRUCTURED else None
        type_, index = self.node.arguments.get("value", self.node).type, position.to(U32)
        addresses, stored = placement(type_, layout) if layout else ([0], {})
        store = Buffer(resource.name, resource.type, resource.handle, index, stride, stored=stored)
        return Addressed(store, addresses)

    @property
    def stride(self) -> int:
        return cast(Layout, self.node.layout).size


def lower(
    context: Context, node: tree.Method, handle: Value, arguments: dict[str, Leaves]
) -> tuple[Leaves, dict[str, Value]]:
    """The result, and the value of each output by its parameter's name."""
    if node.name in QUAD_WIDE:
        context.require_stage(f"{node.name}, which takes derivatives,", Stage.PIXEL, *GROUP_STAGES)
    resource = Texture(spelling(node.resource), cast(Resource, node.resource.type), handle)
    call = _Call(context, node, resource, arguments)
    # Every tile is mapped. A shader that looks at the bits sees its compiler's idea of true.
    call.outputs["status"] = context.b.constant(U32, -1 if context.program.unit.is_fxc else 1)
    return _METHODS[node.name](call), call.outputs


def _sample(level: Level, for_level: tuple[str, ...], call: _Call) -> Leaves:
    has = call.arguments.__contains__
    offset = any(x.constant != 0 for x in call.operands("offset"))
    access = call.resource.access(Method.SAMPLE)._replace(
        level=level, compare=has("compare"), offset=offset, clamp=has("clamp")
    )
    operands = call.operands("location", "compare", *for_level, "offset" * offset, "clamp")
    return from_words(call.access(access, operands), kinds_of(call.node.type))


def _gather(channel: int, call: _Call) -> Leaves:
    def gather(offset: str) -> Leaves:
        access = call.resource.access(Method.GATHER)._replace(
            level=Level.ZERO,
            compare="compare" in call.arguments,
            offset=offset in call.arguments,
            channel=channel,
        )
        return call.access(access, call.operands("location", "compare", offset))

    if "offset1" in call.arguments:
        words = [gather(f"offset{corner + 1}")[corner] for corner in range(4)]
    else:
        words = gather("offset")
    return from_words(words, kinds_of(call.node.type))


def _level_of_detail(which: int, call: _Call) -> Leaves:
    access = call.resource.access(Method.LOD)._replace(arrayed=False)
    return [call.access(access, call.operands("location"))[which]]


def _load(call: _Call) -> Leaves:
    context, kinds = call.context, kinds_of(call.node.type)
    if call.resource.type.shape in _PLAIN:
        return call.element(call.operands("location", "address")[0]).read(context, kinds)
    access = call.resource.access(Method.LOAD)
    count = access.dimensions + access.arrayed
    location = [*call.operands("location", "sample"), context.b.constant(U32, 0)]
    coordinates, level = location[:count], location[count]
    for axis, offset in enumerate(call.operands("offset")):
        coordinates[axis] = coordinates[axis].to(I32) + offset
    return Texel(call.resource, coordinates, level, call.node.name).read(context, kinds)


def _write(call: _Call, position: Value) -> Leaves:
    kinds = kinds_of(call.node.arguments["value"].type)
    call.element(position).write(call.context, kinds, call.arguments["value"])
    return []


def _store(call: _Call) -> Leaves:
    return _write(call, call.arguments["address"][0])


def _interlocked(name: str, call: _Call) -> Leaves:
    [kind] = kinds_of(call.node.arguments["value"].type)
    place, operands = call.element(call.arguments["address"][0]), call.operands("compare", "value")
    wanted = "original" in call.node.arguments
    call.outputs["original"] = atomics.update(call.context, name, place, kind, operands, wanted)
    return []


def _count(call: _Call, step: int) -> Value:
    """Moves the hidden counter, and gives the index that this lane has taken or given up."""
    context, resource = call.context, call.resource
    b = context.b
    add = partial(atomics.in_lane_order, "InterlockedAdd", [b.constant(U32, step)], True)

    def move(handle: Value) -> Leaves:
        descriptor = context.descriptor(handle)
        return [add(b.buffer(descriptor["counter_buffer"]), descriptor["counter_offset"])]

    context.note_access(resource.handle, resource.type, [], 1, writes=True)
    each_view = partial(context.for_distinct, [resource.handle], [U32], move)
    [before] = context.gathered([U32], context.without_helpers(), lambda _: each_view())
    return before + min(step, 0)


def _consume(call: _Call) -> Leaves:
    return call.element(_count(call, -1)).read(call.context, kinds_of(call.node.type))


def _texture_size(call: _Call) -> Leaves:
    level = call.operands("mip") or [call.context.b.constant(U32, 0)]
    return call.access(call.resource.access(Method.SIZE), level)


def _get_dimensions(call: _Call) -> Leaves:
    context, resource = call.context, call.resource
    if resource.type.shape not in _PLAIN:
        size = _texture_size(call)
        call.outputs |= {name: size[index] for name, index in _SIZES.items()}
        return []
    length = context.view_size(resource.handle)
    call.outputs["width"] = length
    if resource.type.shape is Shape.STRUCTURED:
        call.outputs["count"] = length // max(call.stride, 1)
        call.outputs["stride"] = context.b.constant(U32, call.stride)
    return []


def _get_sample_position(call: _Call) -> Leaves:
    return sample_position(_texture_size(call)[3], call.arguments["sample"][0])


_METHODS: dict[str, Callable[[_Call], Leaves]] = {
    **{
        f"{stem}{ending}": partial(_sample, *how)
        for stem in ("Sample", "SampleCmp")
        for ending, how in _LEVELS.items()
    },
    **{
        f"{stem}{colour}": partial(_gather, channel)
        for stem in ("Gather", "GatherCmp")
        for colour, channel in _CHANNELS.items()
    },
    **{
        f"{name}{ending}": partial(_interlocked, name)
        for name in atomics.OPERATIONS
        for ending in ("", "64", "Float")
    },
    **dict.fromkeys(("Load", "Load2", "Load3", "Load4"), _load),
    **dict.fromkeys(("Store", "Store2", "Store3", "Store4"), _store),
    "CalculateLevelOfDetail": partial(_level_of_detail, 0),
    "CalculateLevelOfDetailUnclamped": partial(_level_of_detail, 1),
    "GetDimensions": _get_dimensions,
    "GetSamplePosition": _get_sample_position,
    "IncrementCounter": lambda call: [_count(call, 1)],
    "DecrementCounter": lambda call: [_count(call, -1)],
    "Append": lambda call: _write(call, _count(call, 1)),
    "Consume": _consume,
}
NAMES = frozenset(_METHODS)
