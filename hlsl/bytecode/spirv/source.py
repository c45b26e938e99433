"""The HLSL that glslang and DXC embed in SPIR-V, and the options that they compiled it with."""

import re

from hlsl.bytecode.errors import reading
from hlsl.bytecode.source import EmbeddedSource
from hlsl.bytecode.spirv.module import PROFILES, Instruction, Module
from hlsl.classes import dataclass
from hlsl.options import RAY_STAGES, Stage

MISSING_SOURCE_ADVICE = (
    "The shader has no HLSL source. To keep it, compile with DXC's -spirv -Zi or "
    "-fspv-debug=vulkan-with-source, or with glslang's -D -g."
)
_HLSL = 5
_GLSLANG = 8
_DEBUG_SETS = ("NonSemantic.Shader.DebugInfo.100", "OpenCL.DebugInfo.100")
_COMPILATION_UNIT, _SOURCE, _SOURCE_CONTINUED, _ENTRY_POINT = 1, 35, 102, 107
# Vulkan 1.0 has no OpModuleProcessed, so glslang puts its options before the text.
_GLSLANG_HEADER = re.compile(rb"((?:// OpModuleProcessed .*\n)+)#line 1\n")
_GLSLANG_FLAGS = {  # As DXC spells them.
    "define-macro": "-D",
    "undef-macro": "-U",
    "source-entrypoint": "-E",
    "invert-y": "-fvk-invert-y",
    "dx-position-w": "-fvk-use-dx-position-w",
}
_DXC_OPTIONS = "dxc-cl-option:"


@dataclass(frozen=True)
class SpirvSource:
    embedded: EmbeddedSource
    flip_y: bool  # The compiler negated SV_Position.y.
    reciprocal_w: bool  # SV_Position.w was left as Vulkan has it.


def spirv_source(module: Module, stage: Stage, entry: str) -> SpirvSource | None:
    """None if the module has no text, or has that of another language."""
    with reading("the shader's debug data"):
        debug = _DebugData(module)
    if not debug.is_hlsl or not debug.files:
        return None
    files = {path: b"".join(parts) for path, parts in debug.files.items()}
    main = debug.main if debug.main in files else next(iter(files))
    for path, text in files.items():
        if header := _GLSLANG_HEADER.match(text):
            lines = header[1].decode(errors="replace").splitlines()
            debug.processes += [line.removeprefix("// OpModuleProcessed ") for line in lines]
            files[path] = text[header.end() :]
    arguments = ["-spirv", "-T", PROFILES[stage], "-E", entry]
    if module.generator == _GLSLANG:
        arguments.append("-glslang")
        if _has_16_bit_types(module):  # glslang does not record the option that gave it them.
            arguments.append("-enable-16bit-types")
    # Each file's header repeats the options. Of -D and -U, the last one counts.
    distinct = reversed(dict.fromkeys(reversed(debug.processes)))
    arguments += filter(None, map(_glslang_flag, distinct))
    for process in debug.processes:
        if process.startswith(_DXC_OPTIONS):
            arguments += process.removeprefix(_DXC_OPTIONS).split()
    if stage in RAY_STAGES:  # A library's options name no entry point, or DXC's default.
        arguments += ("-E", entry)
    return SpirvSource(
        EmbeddedSource(main, files, tuple(arguments)),
        flip_y=stage in (Stage.VERTEX, Stage.DOMAIN, Stage.GEOMETRY, Stage.MESH)
        and "-fvk-invert-y" in arguments,
        reciprocal_w=stage == Stage.PIXEL and "-fvk-use-dx-position-w" not in arguments,
    )


def _has_16_bit_types(module: Module) -> bool:
    types = module.all("TypeInt", "TypeFloat")
    return any(16 in item.operands[1:2] for item in types)


def _glslang_flag(process: str) -> str | None:
    name, _, value = process.partition(" ")
    return _GLSLANG_FLAGS[name] + value if name in _GLSLANG_FLAGS else None


class _DebugData:
    """Gathers both forms of debug data: core instructions, and the extended sets."""

    def __init__(self, module: Module) -> None:
        self.is_hlsl = False
        self.main: str | None = None
        self.files: dict[str, list[bytes]] = {}
        self.processes = [item.text(0) for item in module.all("ModuleProcessed")]
        self._strings = {item.operands[0]: item.literal(1) for item in module.all("String")}
        self._constants = {item.operands[1]: item.operands[2] for item in module.all("Constant")}
        self._paths: dict[int, str] = {}
        self._text: list[bytes] = []  # What a continuation adds to.
        sets = {item.operands[0]: item.text(1) for item in module.all("ExtInstImport")}
        for item in module.instructions:
            if item.op == "Source":
                self._source(item)
            elif item.op == "SourceContinued":
                self._text.append(item.literal(0))
            elif item.op == "ExtInst" and sets.get(item.operands[2]) in _DEBUG_SETS:
                self._extended(item, literals=sets[item.operands[2]].startswith("OpenCL"))

    def _string(self, string: int) -> str:
        return self._strings[string].decode(errors="replace")

    def _start_file(self, path: str, text: bytes) -> None:
        self._text = [text]
        if text:
            self.files.setdefault(path, self._text)

    def _source(self, item: Instruction) -> None:
        self.is_hlsl |= item.operands[0] == _HLSL
        if len(item.operands) > 2:
            path = self._string(item.operands[2])
            self.main = path if self.main is None else self.main
            self._start_file(path, item.literal(3))

    def _extended(self, item: Instruction, literals: bool) -> None:
        _, result, _, kind, *operands = item.operands
        if kind == _SOURCE:
            path = self._paths[result] = self._string(operands[0])
            self._start_file(path, self._strings[operands[1]] if operands[1:] else b"")
        elif kind == _SOURCE_CONTINUED:
            self._text.append(self._strings[operands[0]])
        elif kind == _COMPILATION_UNIT:
            self.is_hlsl |= (operands[3] if literals else self._constants[operands[3]]) == _HLSL
            self.main = self._paths.get(operands[2]) if self.main is None else self.main
        elif kind == _ENTRY_POINT:
            self.processes.append(_DXC_OPTIONS + self._string(operands[3]))
