"""A module as one pipeline uses it, and without the paths of the machine that compiled it."""

import re
import struct
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.bytecode.spirv.lines import base_name, debug_files, variable_names
from hlsl.bytecode.spirv.module import HEADER_WORDS, STAGES, Instruction, Module, Words
from hlsl.bytecode.spirv.source import spirv_source
from hlsl.options import Stage

_SPEC_CONSTANT_TRUE, _SPEC_CONSTANT_FALSE = 48, 49
_NAMING_PATHS = re.compile(
    rb'^// OpModuleProcessed .*\n|^(\s*#\s*(?:line|include)\b.*?["<]).*[/\\]', re.M
)


def specialized(module: Module, stage: Stage, entry: str, constants: Mapping[int, int]) -> bytes:
    """With only this entry point, and with these bits as the values of the specialization
    constants of these ids."""
    with reading("the SPIR-V module"):
        declarations = list(_declarations(module, _entry_point(module, stage, entry), constants))
    words = list(module.words[:HEADER_WORDS])
    for item in declarations:
        words += ((len(item.operands) + 1) << 16 | item.opcode, *item.operands)
    words += module.code_words
    return struct.pack(f"<{len(words)}I", *words)


def _entry_point(module: Module, stage: Stage, entry: str) -> Instruction:
    for item in module.all("EntryPoint"):
        if STAGES.get(item.operands[0]) == stage and item.text(2) == entry:
            return item
    raise BytecodeError(f"the SPIR-V module has no {stage} shader named {entry}")


def _declarations(
    module: Module, entry: Instruction, constants: Mapping[int, int]
) -> Iterator[Instruction]:
    has_source = _is_hlsl(module)  # Which is then kept apart from the module.
    strings = _printf_formats(module) | ({} if has_source else _source_strings(module))
    for item in module.instructions:
        match item.op:
            case "ModuleProcessed":
                pass
            case "EntryPoint" if item is not entry:
                pass
            case "SourceContinued" if has_source:
                pass
            case "Source" if has_source:
                yield replace(item, operands=item.operands[:3])
            case "String":
                yield _with_text(item, 1, strings.get(item.operands[0], b""))
            case "Source" | "SourceContinued":
                first = 3 if item.op == "Source" else 0
                has_text = len(item.operands) > first
                yield _with_text(item, first, _public(item.literal(first))) if has_text else item
            case "SpecConstant" | "SpecConstantTrue" | "SpecConstantFalse":
                number = module.decorations(item.operands[1]).get("SpecId", -1)
                yield _with_value(item, constants[number]) if number in constants else item
            case _:
                yield item


def _is_hlsl(module: Module) -> bool:
    return spirv_source(module, Stage.PIXEL, "main") is not None


def _source_strings(module: Module) -> dict[int, bytes]:
    """The names of files and variables, and source text. The rest may hold command lines."""
    strings = {item.operands[0]: item.literal(1) for item in module.all("String")}
    kept = {number: strings[number] for number in variable_names(module).values()}
    for file in debug_files(module).values():
        kept[file.path] = base_name(strings[file.path].decode(errors="replace")).encode()
        kept |= {part: _public(strings[part]) for part in file.strings}
    return kept


def _printf_formats(module: Module) -> dict[int, bytes]:
    sets = {n for n, name in module.instruction_sets.items() if name == "NonSemantic.DebugPrintf"}
    calls = (item for item in module.code if item.op == "ExtInst") if sets else ()
    used = {item.operands[4] for item in calls if item.operands[2] in sets}
    return {i.operands[0]: i.literal(1) for i in module.all("String") if i.operands[0] in used}


def _public(text: bytes) -> bytes:
    """Without glslang's record of its options, or folders in directives."""
    return _NAMING_PATHS.sub(lambda match: match[1] or b"", text)


def _with_text(item: Instruction, first: int, text: bytes) -> Instruction:
    count = len(text) // 4 + 1
    words: Words = struct.unpack(f"<{count}I", text.ljust(4 * count, b"\0"))
    return replace(item, operands=(item.operands[:first] + words)[:0xFFFE])


def _with_value(item: Instruction, bits: int) -> Instruction:
    if item.op != "SpecConstant":
        return replace(item, opcode=_SPEC_CONSTANT_TRUE if bits else _SPEC_CONSTANT_FALSE)
    words = (bits >> 32 * index & 0xFFFFFFFF for index in range(len(item.operands) - 2))
    return replace(item, operands=(*item.operands[:2], *words))
