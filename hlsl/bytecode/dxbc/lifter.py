"""Walks a program. Its control flow is structured already, and carries over as it is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from hlsl.bytecode.container import Container
from hlsl.bytecode.dxbc import access, arithmetic
from hlsl.bytecode.dxbc.banks import PREFIXES, Reaching
from hlsl.bytecode.dxbc.declarations import Declarations
from hlsl.bytecode.dxbc.opcodes import File
from hlsl.bytecode.dxbc.registers import Registers
from hlsl.bytecode.dxbc.tokens import Instruction, decode
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer.expressions import BITS
from hlsl.bytecode.writer.shader import MAX_NESTING, ShaderText, indented

_LIFTERS = arithmetic.LIFTERS | access.LIFTERS
_WITHOUT_EFFECT = ("nop", "debug_break")


def lift_dxbc(container: Container) -> str:
    shader = ShaderText(f"{container.profile} bytecode")
    declarations = Declarations(container, shader)
    routines: dict[int | None, list[Instruction]] = {None: []}
    code = routines[None]
    for instruction in decode(container.first("SHEX", "SHDR") or b""):
        if instruction.name.startswith(("dcl_", "customdata")):
            declarations.add(instruction)
        elif instruction.name == "label":
            code = routines.setdefault(instruction.operands[0].number, [])
        elif instruction.name not in _WITHOUT_EFFECT:
            code.append(instruction)
    registers = Registers(declarations, shader)
    _Program(registers, routines).lift()
    # Subroutines share the registers, whose webs are not followed through calls.
    registers.banks.settle(only_floats=len(routines) > 1)
    registers.variables.clear()
    shader.forget_definitions()
    body = _Program(registers, routines).lift()
    for number, words in declarations.shared_words.items():
        memory = declarations.resources[File.GROUP_SHARED, number]
        shader.globals.append(f"groupshared {memory.scalar} {memory.name}[{words}];")
    variables = list(_variables(registers))
    if len(routines) > 1:
        shader.globals += [f"static {line}" for line in variables]
        return shader.text(body)
    return shader.text([*variables, "", *body])


def _variables(registers: Registers) -> Iterator[str]:
    for scalar, prefix in PREFIXES.items():
        numbers = sorted(number for bank, number in registers.variables if bank == scalar)
        for start in range(0, len(numbers), 8):
            yield f"{scalar}4 {', '.join(f'{prefix}{n} = 0' for n in numbers[start : start + 8])};"
    for number, length in registers.declarations.arrays.items():
        yield f"float4 x{number}[{length}] = (float4[{length}])0;"


@dataclass
class _Construct:
    kind: str  # "if", "loop", "switch" or "call".
    entry: Reaching  # For an `if` that has had its `else`, the end of the first branch.
    breaks: list[Reaching] = field(default_factory=list)


class _Program:
    """One pass over the code."""

    def __init__(self, registers: Registers, routines: dict[int | None, list[Instruction]]) -> None:
        self._registers = registers
        self._shader = registers.shader
        self._banks = registers.banks
        self._routines = routines
        self._open: list[_Construct] = []
        self._defined: set[int] = set()
        self._return = self._shader.return_statement

    def lift(self) -> list[str]:
        return self._lines(self._routines[None])

    def _lines(self, code: Sequence[Instruction]) -> list[str]:
        depth = len(self._open)
        lines = [line for instruction in code for line in self._statement(instruction) if line]
        if len(self._open) != depth:
            raise BytecodeError("the shader's control flow is not nested properly")
        return lines

    def _statement(self, instruction: Instruction) -> Sequence[str]:
        name = instruction.name
        if name in _LIFTERS:
            return [_LIFTERS[name](self._registers, instruction)]
        if name in _CONDITIONAL:
            test = self._test(instruction)
            return [f"if ({test}) {_FLOW[_CONDITIONAL[name]](self, instruction)[0]}"]
        if name in _FLOW:
            return _FLOW[name](self, instruction)
        raise BytecodeError(f"the instruction {name} is not supported")

    def _test(self, instruction: Instruction) -> str:
        value = self._registers.read(instruction.operands[0], BITS)
        return f"{value} {'!=' if instruction.tests_nonzero else '=='} 0"

    def _begin(self, kind: str, heading: str) -> list[str]:
        self._open.append(_Construct(kind, dict(self._banks.reaching)))
        return [heading, "{"]

    def _innermost(self, *kinds: str) -> _Construct:
        return [construct for construct in self._open if construct.kind in kinds][-1]

    def _if(self, instruction: Instruction) -> list[str]:
        return self._begin("if", f"if ({self._test(instruction)})")

    def _else(self, _: Instruction) -> list[str]:
        construct = self._innermost("if")
        construct.entry, self._banks.reaching = self._banks.reaching, construct.entry
        return ["}", "else", "{"]

    def _switch(self, instruction: Instruction) -> list[str]:
        return self._begin(
            "switch", f"switch ({self._registers.read(instruction.operands[0], 'int')})"
        )

    def _case(self, instruction: Instruction) -> list[str]:
        self._banks.join(self._innermost("switch").entry)
        labels = [f"case {self._registers.read(value, 'int')}:" for value in instruction.operands]
        return labels or ["default:"]

    def _end(self, _: Instruction) -> list[str]:
        construct = self._open.pop()
        for reaching in (construct.entry, *construct.breaks):
            self._banks.join(reaching)
        return ["}"]

    def _break(self, _: Instruction) -> list[str]:
        self._innermost("loop", "switch").breaks.append(dict(self._banks.reaching))
        return ["break;"]

    def _continue(self, _: Instruction) -> list[str]:
        self._banks.join(self._innermost("loop").entry)
        return ["continue;"]

    def _call(self, instruction: Instruction) -> list[str]:
        """A subroutine is defined before the first call to it ends, and so before its callers."""
        label = instruction.operands[-1].number
        inputs, outputs = self._shader.parameters
        if len(self._open) > MAX_NESTING:
            raise BytecodeError("the shader's subroutines are nested too deeply")
        if label not in self._defined:
            self._defined.add(label)
            outer, self._return = self._return, "return;"
            self._open.append(_Construct("call", {}))
            body = self._lines(self._routines[label])
            self._open.pop()
            self._return = outer
            declared = ", ".join(
                filter(None, (inputs and "Input input", outputs and "inout Output output"))
            )
            lines = [f"void label{label}({declared})", *indented(["{", *body, "}"])]
            self._shader.define_function("\n".join(lines))
        return [f"label{label}({', '.join(filter(None, (inputs, outputs)))});"]


_CONDITIONAL = {
    "breakc": "break",
    "continuec": "continue",
    "retc": "ret",
    "callc": "call",
    "discard": "discard",
}
_FLOW: dict[str, Callable[[_Program, Instruction], list[str]]] = {
    "if": _Program._if,
    "else": _Program._else,
    "loop": lambda program, _: program._begin("loop", "while (true)"),
    "switch": _Program._switch,
    **dict.fromkeys(("case", "default"), _Program._case),
    **dict.fromkeys(("endif", "endloop", "endswitch"), _Program._end),
    "break": _Program._break,
    "continue": _Program._continue,
    "call": _Program._call,
    "ret": lambda program, _: [program._return],
    "discard": lambda *_: ["discard;"],
}
