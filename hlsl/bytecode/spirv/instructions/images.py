"""Instructions that sample, read, write and measure images."""

from collections.abc import Callable

from msgspec.structs import replace

from hlsl.bytecode.spirv.expressions.operation import Operation
from hlsl.bytecode.spirv.expressions.places import LANES, MEMORY, Place
from hlsl.bytecode.spirv.expressions.types import (
    BOOL,
    FLOAT,
    INT,
    UINT,
    Image,
    Numeric,
    Type,
    expect,
    part_type,
)
from hlsl.bytecode.spirv.expressions.values import (
    Value,
    binary,
    call,
    composite,
    converted,
    lanes,
    literal,
    part,
    reinterpreted,
    vector,
    zero,
)
from hlsl.bytecode.spirv.functions.body import Body
from hlsl.bytecode.spirv.instructions.memory import Handler
from hlsl.bytecode.spirv.module import Instruction, Words, unsupported
from hlsl.bytecode.writer import helpers
from hlsl.bytecode.writer.resources import CHANNELS, MULTISAMPLED
from hlsl.reflection import Shape

# In the order of their bits, each with how many ids follow the mask for it.
_OPERANDS = (
    *(("Bias", 1), ("Lod", 1), ("Grad", 2), ("Offset", 1), ("Offset", 1), ("Offsets", 1)),
    *(("Sample", 1), ("MinLod", 1), ("MakeAvailable", 1), ("MakeVisible", 1), ("NonPrivate", 0)),
    *(("Volatile", 0), ("SignExtend", 0), ("ZeroExtend", 0), ("Nontemporal", 0), ("", 0)),
    ("Offsets", 1),
)
_FACES = 6


class _Access:
    """An image, and the optional operands that an instruction gives for it."""

    def __init__(self, body: Body, image: int, optional: Words = ()) -> None:
        self.handle = body.place(image)
        self.image = expect(self.handle.type, Image)
        self.geometry = self.image.resource.geometry
        self.operands: dict[str, list[Value]] = {}
        mask, *ids = optional or (0,)
        for bit, (name, count) in enumerate(_OPERANDS):
            if mask >> bit & 1:
                self.operands[name] = [body.value(ids.pop(0)) for _ in range(count)]

    def call(self, type_: Type, method: str, *arguments: Value | str) -> Value:
        return call(type_, f"{self.handle.text}.{method}", *arguments)

    def sampler(self, comparing: bool) -> str:
        return self.handle.samplers[comparing]

    def position(self, coordinate: Value) -> Value:
        return vector(lanes(coordinate)[: self.geometry.coordinates])

    def integer(self, name: str) -> Value:
        return converted(self.operands[name][0], INT) if name in self.operands else zero(INT)

    def texel(self, coordinate: Value, sample: Value) -> Place:
        """Of a storage image."""
        selector = f".sample[{sample}]" if self.image.shape in MULTISAMPLED else ""
        text = f"{self.handle.text}{selector}[{self.position(coordinate)}]"
        return Place(self.image.texel, text, MEMORY)


def _as_type(texel: Value, type_: Numeric) -> Value:
    """With the channels that a format lacks, or without those that are not wanted."""
    if texel.numeric.width != type_.width:
        scalar = texel.numeric.having(width=1)
        missing = [zero(scalar), zero(scalar), converted(literal(INT, 1), scalar)]
        texel = vector([*lanes(texel), *missing][: type_.width])
    return converted(texel, type_)


def _sample(body: Body, op: Operation, name: str) -> Value:
    comparing = "Dref" in name
    access = _Access(body, op.words[0], op.words[2 + comparing :])
    position, reference = access.position(op[1]), [op[2]] if comparing else []
    if "Proj" in name:
        divisor = part(op[1], access.geometry.coordinates)
        position, *reference = (binary(each, "/", divisor) for each in (position, *reference))
    given = access.operands
    mode = next((each for each in ("Bias", "Lod", "Grad") if each in given), "")
    rest = [*given.get(mode, ()), *given.get("Offset", ())]
    if "MinLod" in given:
        if "Offset" not in given and not access.image.is_cube:
            rest.append(zero(INT.having(width=access.geometry.axes)))
        rest += given["MinLod"]
    method = f"Sample{'Cmp' if comparing else ''}{'Level' if mode == 'Lod' else mode}"
    type_ = FLOAT if comparing else access.image.texel
    return access.call(type_, method, access.sampler(comparing), position, *reference, *rest)


def _gather(body: Body, op: Operation, name: str) -> Value:
    comparing = "Dref" in name
    access = _Access(body, op.words[0], op.words[3:])
    if "Bias" in access.operands or "Lod" in access.operands:
        raise unsupported("a gather from a mip other than the first")
    rest = [*([op[2]] if comparing else []), *access.operands.get("Offset", ())]
    if "Offsets" in access.operands:
        rest += (part(access.operands["Offsets"][0], corner) for corner in range(4))
    method = "GatherCmpRed" if comparing else f"Gather{CHANNELS[op[2].constant]}"
    position = access.position(op[1])
    return access.call(access.image.texel, method, access.sampler(comparing), position, *rest)


def _fetch(body: Body, op: Operation, _: str) -> Value:
    access = _Access(body, op.words[0], op.words[2:])
    image, sample = access.image, access.integer("Sample")
    if image.is_subpass:
        return access.call(image.texel, "SubpassLoad", *access.operands.get("Sample", ()))
    if image.is_storage:
        return Value(image.texel, access.texel(op[1], sample).text)
    position = reinterpreted(access.position(op[1]), "int")
    if image.shape in MULTISAMPLED:
        arguments = [position, sample]
    elif image.shape is Shape.BUFFER:
        arguments = [position]
    else:
        arguments = [
            vector(
                [
                    *lanes(converted(position, position.numeric.having(bits=32))),
                    access.integer("Lod"),
                ]
            )
        ]
    return access.call(image.texel, "Load", *arguments, *access.operands.get("Offset", ()))


def _texel_result(read: Callable[[Body, Operation, str], Value]) -> Handler:
    def handle(body: Body, item: Instruction) -> None:
        op, is_sparse = body.operation(item), "Sparse" in item.op
        reads = [MEMORY, LANES]
        wanted = expect(part_type(op.type, 1) if is_sparse else op.type, Numeric)
        texel = _as_type(body.held(read(body, op, item.op), reads), wanted)
        if is_sparse:  # Every tile counts as resident.
            texel = composite(op.type, [zero(part_type(op.type, 0)), texel])
        body.define(item.operands[1], texel)

    return handle


def _write(body: Body, item: Instruction) -> None:
    image, coordinate, texel = item.operands[:3]
    access = _Access(body, image, item.operands[3:])
    place = access.texel(body.value(coordinate), access.integer("Sample"))
    value = _as_type(body.value(texel), access.image.texel)
    body.statement(f"{place.text} = {value}", writes=[MEMORY])


def _texel_pointer(body: Body, item: Instruction) -> None:
    op = body.operation(item)
    body.stand_for(item.operands[1], _Access(body, op.words[0]).texel(op[1], op[2]))


def _measure(body: Body, item: Instruction) -> None:
    op = body.operation(item)
    access = _Access(body, op.words[0])
    op.definitions.add("dimensions", helpers.dimensions(access.image.resource))
    mip = op[1] if item.op == "ImageQuerySizeLod" else zero(UINT)
    sizes = lanes(body.held(call(UINT.having(width=4), "dimensions", access.handle.text, mip)))
    if access.image.is_cube and access.image.is_storage:
        sizes[2] = binary(sizes[2], "/", literal(UINT, _FACES))
    result = vector(sizes[: op.numeric.width]) if "Size" in item.op else sizes[3]
    body.define(item.operands[1], converted(result, op.numeric))


def _query_lod(body: Body, item: Instruction) -> None:
    op = body.operation(item)
    access = _Access(body, op.words[0])
    arguments = access.sampler(False), vector(lanes(op[1])[: access.geometry.axes])
    levels = [
        body.held(access.call(FLOAT, f"CalculateLevelOfDetail{ending}", *arguments), [LANES])
        for ending in ("", "Unclamped")
    ]
    body.define(item.operands[1], converted(vector(levels), op.numeric))


def _combine(body: Body, item: Instruction) -> None:
    _, number, image, sampler = item.operands
    body.stand_for(number, replace(body.place(image), samplers=body.place(sampler).samplers))


HANDLERS: dict[str, Handler] = {
    **{
        f"Image{sparse}{name}": _texel_result(read)
        for sparse in ("", "Sparse")
        for name, read in {
            **{
                f"Sample{projected}{compared}{level}Lod": _sample
                for projected in ("", "Proj")
                for compared in ("", "Dref")
                for level in ("Implicit", "Explicit")
            },
            "Gather": _gather,
            "DrefGather": _gather,
            "Fetch": _fetch,
            "Read": _fetch,
        }.items()
    },
    "ImageSparseTexelsResident": lambda body, item: body.define(item.operands[1], literal(BOOL, 1)),
    "ImageWrite": _write,
    "ImageTexelPointer": _texel_pointer,
    **{f"ImageQuery{name}": _measure for name in ("SizeLod", "Size", "Levels", "Samples")},
    "ImageQueryLod": _query_lod,
    "SampledImage": _combine,
    "Image": lambda body, item: body.stand_for(item.operands[1], body.place(item.operands[2])),
}
