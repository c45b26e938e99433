"""The lines of GLSL, Slang or any other source that instructions came from, and its names."""

import re
from dataclasses import field

from hlsl.bytecode.spirv.module import Instruction, Module
from hlsl.classes import dataclass

DEBUG_SET = "NonSemantic.Shader.DebugInfo.100"
MAX_COMMENT = 160

_DEBUG_SOURCE, _DEBUG_SOURCE_CONTINUED, _DEBUG_LINE, _DEBUG_NO_LINE = 35, 102, 103, 104
_DEBUG_LOCAL_VARIABLE, _DEBUG_DECLARE, _DEBUG_VALUE = 26, 28, 29
_DIRECTIVE = re.compile(r"\s*#\s*line\s+(\d{1,9})\s*(.*)")


@dataclass
class DebugFile:
    path: int  # The id of a string.
    strings: list[int] = field(default_factory=list)  # Its text, in the extended set's form.
    inline: list[bytes] = field(default_factory=list)  # Its text, in OpSource's form.


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def debug_files(module: Module) -> dict[int, DebugFile]:
    """By the id that line instructions call each."""
    files: dict[int, DebugFile] = {}
    last = DebugFile(0)
    for item in module.instructions:
        words = item.operands
        if item.op == "Source" and len(words) > 2:
            last = files[words[2]] = DebugFile(words[2], inline=[item.literal(3)])
        elif item.op == "SourceContinued":
            last.inline.append(item.literal(0))
        elif _debug_kind(module, item) == _DEBUG_SOURCE:
            last = files[words[1]] = DebugFile(words[4], list(words[5:6]))
        elif _debug_kind(module, item) == _DEBUG_SOURCE_CONTINUED:
            last.strings.append(words[4])
    return files


def variable_names(module: Module) -> dict[int, int]:
    """The string that names each local variable of the debug information."""
    if DEBUG_SET not in module.instruction_sets.values():
        return {}
    return {
        item.operands[1]: item.operands[4]
        for item in (*module.instructions, *module.code)
        if _debug_kind(module, item) == _DEBUG_LOCAL_VARIABLE
    }


def local_names(module: Module) -> dict[int, str]:
    """The source's names for variables, and for the values that an optimiser left of them."""
    strings = {item.operands[0]: item.text(1) for item in module.all("String")}
    variables = {number: strings[name] for number, name in variable_names(module).items()}
    declared: dict[int, str] = {}
    values: dict[int, str] = {}
    for item in module.code if variables else ():
        kind, words = _debug_kind(module, item), item.operands
        if kind == _DEBUG_DECLARE:
            declared.setdefault(words[5], variables[words[4]])
        elif kind == _DEBUG_VALUE and len(words) == 7:  # More would be indices, of just a part.
            values.setdefault(words[5], variables[words[4]])
    # A value that is also stored in its variable is seen there.
    kept = set(declared.values())
    return {number: name for number, name in values.items() if name not in kept} | declared


def _debug_kind(module: Module, item: Instruction) -> int | None:
    is_debug = item.op == "ExtInst" and module.instruction_sets.get(item.operands[2]) == DEBUG_SET
    return item.operands[3] if is_debug else None


class SourceLines:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._constants = {item.operands[1]: item.operands[2] for item in module.all("Constant")}
        self._files: dict[int, tuple[str, dict[int, str]]] = {}
        strings = {item.operands[0]: item.literal(1) for item in module.all("String")}
        for number, file in debug_files(module).items():
            text = b"".join([*file.inline, *(strings[part] for part in file.strings)])
            name = base_name(strings[file.path].decode(errors="replace"))
            entry = name, _by_number(text.decode(errors="replace"), name)
            self._files[number] = entry
            if text:
                self._files[file.path] = entry

    def comment(self, item: Instruction) -> str | None:
        """What the instructions after this one came from. None if this one does not say."""
        kind = _debug_kind(self._module, item)
        if item.op == "Line":
            return self._quoted(*item.operands[:2])
        if kind == _DEBUG_LINE:
            return self._quoted(item.operands[4], self._constants[item.operands[5]])
        return "" if item.op == "NoLine" or kind == _DEBUG_NO_LINE else None

    def _quoted(self, file: int, line: int) -> str:
        name, lines = self._files.get(file, ("", {}))
        if line not in lines:
            return ""
        text = f"{name}:{line}: {lines[line].strip()}"[:MAX_COMMENT]
        # A backslash at the end would join the next line to the comment.
        return "".join(c if c.isprintable() else " " for c in text).rstrip("\\ ")


def _by_number(text: str, name: str) -> dict[int, str]:
    """As `#line` numbers them. A number that two lines share is left out, since either may be
    meant."""
    lines: dict[int, str] = {}
    shared, number, is_own = set(), 1, True
    for line in re.split(r"\r\n?|\n", text):
        if directive := _DIRECTIVE.match(line):
            number, file = int(directive[1]), directive[2].strip()
            is_own = base_name(file.strip('"')) == name if file.startswith('"') else is_own
            continue
        if is_own and line.strip() and not line.lstrip().startswith(("#", "//")):
            if number in lines:
                shared.add(number)
            lines[number] = line
        number += 1
    return {number: line for number, line in lines.items() if number not in shared}
