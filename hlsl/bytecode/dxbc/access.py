"""Instructions that reach textures, buffers and group-shared memory."""

from collections.abc import Callable
from dataclasses import replace

from hlsl.bytecode.dxbc.arithmetic import Lifter, saturated, typed
from hlsl.bytecode.dxbc.opcodes import File
from hlsl.bytecode.dxbc.registers import Registers
from hlsl.bytecode.dxbc.tokens import Instruction, Operand
from hlsl.bytecode.writer import memory
from hlsl.bytecode.writer.expressions import (
    LANES,
    Component,
    construct,
    gather,
    plus,
    swizzled,
    type_name,
)
from hlsl.bytecode.writer.memory import Handle
from hlsl.bytecode.writer.resources import CHANNELS, CUBES
from hlsl.reflection import Shape

_SAMPLE_METHODS = {
    "sample": "Sample",
    "sample_b": "SampleBias",
    "sample_l": "SampleLevel",
    "sample_d": "SampleGrad",
    "sample_c": "SampleCmp",
    "sample_c_lz": "SampleCmpLevelZero",
}
_CLAMPED = ("sample_s", "sample_b_s", "sample_d_s", "sample_c_s")
_AS_RECIPROCAL, _AS_UINT = 1, 2
# With the type that they compare as.
_ATOMICS = {
    "and": ("And", ""),
    "or": ("Or", ""),
    "xor": ("Xor", ""),
    "iadd": ("Add", ""),
    "imax": ("Max", "int"),
    "imin": ("Min", "int"),
    "umax": ("Max", "uint"),
    "umin": ("Min", "uint"),
    "exch": ("Exchange", ""),
    "cmp_exch": ("CompareExchange", ""),
    "cmp_store": ("CompareStore", ""),
}


def _picked(instruction: Instruction, resource: Operand) -> list[int]:
    """The resource operand's swizzle applies to the result."""
    return [resource.swizzle[lane] for lane in instruction.operands[0].mask]


def _write_picked(
    registers: Registers, instruction: Instruction, resource: Operand, text: str, scalar: str
) -> str:
    lanes = "".join(LANES[lane] for lane in _picked(instruction, resource))
    picked = text if lanes == LANES else f"{text}.{lanes}"
    return registers.write(instruction.operands[0], saturated(picked, instruction), scalar)


def _offset(instruction: Instruction, texture: Handle) -> str:
    offsets = instruction.offsets[: texture.resource.geometry.axes]
    return construct("int", list(map(str, offsets))) if offsets else ""


def _coordinates(registers: Registers, operand: Operand, texture: Handle, scalar: str) -> str:
    return registers.read(operand, scalar, range(texture.resource.geometry.coordinates))


def _sample(registers: Registers, instruction: Instruction) -> str:
    destination, place, resource, sampler, *extras = instruction.operands
    texture, name = registers.handle(resource), instruction.name.removesuffix("_s")
    axes = texture.resource.geometry.axes
    clamp = registers.read(extras.pop(), "float") if instruction.name in _CLAMPED else ""
    offset = _offset(instruction, texture)
    if clamp and not offset and texture.resource.shape not in CUBES:
        offset = construct("int", ["0"] * axes)
    lanes = range(axes if name == "sample_d" else 1)
    text = texture.call(
        _SAMPLE_METHODS[name],
        registers.handle(sampler).text,
        _coordinates(registers, place, texture, "float"),
        *(registers.read(extra, "float", lanes) for extra in extras),
        offset,
        clamp,
    )
    if name.startswith("sample_c"):
        return registers.write(destination, saturated(text, instruction), "float")
    return _write_picked(registers, instruction, resource, text, texture.resource.scalar)


def _gather(registers: Registers, instruction: Instruction) -> str:
    _, place, *operands = instruction.operands
    moved = registers.read(operands.pop(0), "int", (0, 1)) if "_po" in instruction.name else ""
    resource, sampler, *reference = operands
    texture = registers.handle(resource)
    text = texture.call(
        f"Gather{'Cmp' if reference else ''}{CHANNELS[sampler.swizzle[0]]}",
        registers.handle(sampler).text,
        _coordinates(registers, place, texture, "float"),
        *(registers.read(value, "float") for value in reference),
        moved or _offset(instruction, texture),
    )
    return _write_picked(registers, instruction, resource, text, texture.resource.scalar)


def _level_of_detail(registers: Registers, instruction: Instruction) -> str:
    destination, place, resource, sampler = instruction.operands
    texture = registers.handle(resource)
    position = registers.read(place, "float", range(texture.resource.geometry.axes))
    levels = [
        texture.call(f"CalculateLevelOfDetail{suffix}", registers.handle(sampler).text, position)
        for suffix in ("", "Unclamped")
    ]
    parts = [[*levels, "0.0", "0.0"][lane] for lane in _picked(instruction, resource)]
    return registers.write(destination, saturated(construct("float", parts), instruction), "float")


def _load_texel(registers: Registers, instruction: Instruction) -> str:
    _, place, resource, *sample = instruction.operands
    texture = registers.handle(resource)
    level = registers.read(sample[0], "int") if sample else registers.read(place, "int", (3,))
    position = _coordinates(registers, place, texture, "int")
    text = memory.load_texel(texture, position, level, _offset(instruction, texture))
    return _write_picked(registers, instruction, resource, text, texture.resource.scalar)


def _store_texel(registers: Registers, instruction: Instruction) -> str:
    resource, place, value = instruction.operands
    texture = registers.handle(resource)
    texel = registers.read(value, texture.resource.scalar, range(texture.resource.components))
    return f"{texture.text}[{_coordinates(registers, place, texture, 'uint')}] = {texel};"


def _dimensions(registers: Registers, instruction: Instruction) -> str:
    _, mip, resource = instruction.operands
    texture = registers.handle(resource)
    text = registers.shader.dimensions(*texture, registers.read(mip, "uint"))
    if instruction.controls & 3 == _AS_UINT:
        return _write_picked(registers, instruction, resource, text, "uint")
    text = f"float4({text})"
    if instruction.controls & 3 == _AS_RECIPROCAL:  # Of the sizes, but not the slices or mips.
        geometry = texture.resource.geometry
        axes = min(geometry.axes, 2 if texture.resource.shape in CUBES else 3)
        text = f"float4(1.0 / {text}.{LANES[:axes]}, {text}.{LANES[axes:]})"
    return _write_picked(registers, instruction, resource, text, "float")


def _buffer_size(registers: Registers, instruction: Instruction) -> str:
    destination, resource = instruction.operands
    size = registers.shader.dimensions(*registers.handle(resource), "0")
    return registers.write(destination, f"{size}.x", "uint")


def _sample_count(registers: Registers, instruction: Instruction) -> str:
    _, resource = instruction.operands
    count = "GetRenderTargetSampleCount()"
    if resource.file != File.RASTERIZER:
        count = f"{registers.shader.dimensions(*registers.handle(resource), '0')}.w"
    scalar = "uint" if instruction.controls & 1 else "float"
    return _write_picked(registers, instruction, resource, f"{scalar}4({count}, 0, 0, 0)", scalar)


def _sample_position(registers: Registers, instruction: Instruction) -> str:
    _, resource, sample = instruction.operands[:3]
    function = "GetRenderTargetSamplePosition"
    if resource.file != File.RASTERIZER:
        function = f"{registers.handle(resource).text}.GetSamplePosition"
    text = f"float4({function}({registers.read(sample, 'int')}), 0, 0)"
    return _write_picked(registers, instruction, resource, text, "float")


def _words(
    registers: Registers, resource: Operand, address: list[str]
) -> Callable[[int], Component]:
    """Names the words from an address on, in a structured buffer or in group-shared memory."""
    handle = registers.handle(resource)
    *element, offset = address
    if resource.file != File.GROUP_SHARED:
        return lambda step: memory.structure_word(handle, element[0], offset, step)
    start = "".join(f"{index} * {handle.resource.size // 4} + " for index in element)
    first, scalar = memory.word_index(offset), handle.resource.scalar
    return lambda step: Component(f"{handle.text}[{start}{plus(first, step)}]", "", scalar)


def _load_words(registers: Registers, instruction: Instruction) -> str:
    destination, *address, resource = instruction.operands
    handle, picked = registers.handle(resource), _picked(instruction, resource)
    place = [registers.read(part, "uint") for part in address]
    if handle.resource.shape == Shape.RAW:
        text = handle.call(type_name("Load", max(picked) + 1), *place)
        whole = picked == list(range(len(picked)))
        text += "" if whole else "." + "".join(LANES[lane] for lane in picked)
        return registers.write(destination, text, "uint")
    words = list(map(_words(registers, resource, place), picked))
    return registers.write(destination, gather(words, words[0].scalar), words[0].scalar)


def _store_words(registers: Registers, instruction: Instruction) -> str:
    resource, *address, value = instruction.operands
    handle, mask = registers.handle(resource), resource.mask
    place = [registers.read(part, "uint") for part in address]
    if handle.resource.shape == Shape.RAW:
        words = registers.read(value, "uint", mask)
        return f"{handle.call(type_name('Store', len(mask)), *place, words)};"
    targets = zip(mask, map(_words(registers, resource, place), mask), strict=True)
    return " ".join(
        f"{swizzled([word])} = {registers.read(value, word.scalar, (lane,))};"
        for lane, word in targets
    )


def _atomic(registers: Registers, instruction: Instruction) -> str:
    operands = list(instruction.operands)
    destination = operands.pop(0) if instruction.name.startswith("imm_") else None
    resource, address, *values = operands
    operation, ordering = _ATOMICS[instruction.name.partition("atomic_")[2]]
    scalar = memory.prepare_atomic(registers.handle(resource).resource, ordering)
    place = _atomic_place(registers, resource, address)
    arguments = [typed(registers.read(value, scalar), scalar) for value in values]
    if destination is None:
        return memory.atomic(operation, place, arguments)
    statement = memory.atomic(operation, place, [*arguments, "_0"])
    return f"{{ {scalar} _0; {statement} {registers.write(destination, '_0', scalar)} }}"


def _atomic_place(
    registers: Registers, resource: Operand, address: Operand
) -> str | tuple[Handle, str]:
    handle = registers.handle(resource)
    if handle.resource.shape == Shape.RAW:
        return handle, registers.read(address, "uint")
    if handle.resource.shape != Shape.STRUCTURED:
        return f"{handle.text}[{_coordinates(registers, address, handle, 'uint')}]"
    is_flat = resource.file == File.GROUP_SHARED and not handle.resource.size
    parts = [registers.read(address, "uint", (lane,)) for lane in range(1 if is_flat else 2)]
    return _words(registers, resource, parts)(0).variable


def _counter(registers: Registers, instruction: Instruction) -> str:
    destination, resource = instruction.operands
    method = "IncrementCounter" if instruction.name.endswith("alloc") else "DecrementCounter"
    count = registers.handle(resource).call(method)
    return registers.write(destination, count, "uint") or f"{count};"


def _sync(_: Registers, instruction: Instruction) -> str:
    flags = instruction.controls
    return memory.barrier(device=bool(flags & 12), group=bool(flags & 2), wait=bool(flags & 1))


def _without_status(lifter: Lifter) -> Lifter:
    """The second operand tells of unmapped tiles, and every tile is mapped."""

    def lift(registers: Registers, instruction: Instruction) -> str:
        destination, _, *sources = instruction.operands
        return lifter(registers, replace(instruction, operands=(destination, *sources)))

    return lift


_WITH_STATUS: dict[str, Lifter] = {
    **dict.fromkeys(_SAMPLE_METHODS, _sample),
    **dict.fromkeys(("gather4", "gather4_c", "gather4_po", "gather4_po_c"), _gather),
    **dict.fromkeys(("ld", "ld_ms", "ld_uav_typed"), _load_texel),
    **dict.fromkeys(("ld_raw", "ld_structured"), _load_words),
}
LIFTERS: dict[str, Lifter] = {
    **_WITH_STATUS,
    **{f"{name}_s": _without_status(lifter) for name, lifter in _WITH_STATUS.items()},
    **{f"{prefix}atomic_{name}": _atomic for name in _ATOMICS for prefix in ("", "imm_")},
    **dict.fromkeys(("store_raw", "store_structured"), _store_words),
    **dict.fromkeys(("imm_atomic_alloc", "imm_atomic_consume"), _counter),
    "store_uav_typed": _store_texel,
    "lod": _level_of_detail,
    "resinfo": _dimensions,
    "bufinfo": _buffer_size,
    "sample_info": _sample_count,
    "sample_pos": _sample_position,
    "sync": _sync,
}
