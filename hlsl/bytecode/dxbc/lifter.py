"""Walks a program. Its control flow is structured already, and carries over as it is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field

from hlsl.bytecode.container import Container
from hlsl.bytecode.dxbc import access, arithmetic
from hlsl.bytecode.dxbc.banks import PREFIXES, Reaching
from hlsl.bytecode.dxbc.declarations import Declarations
from hlsl.bytecode.dxbc.opcodes import File
from hlsl.bytecode.dxbc.registers import Registers
from hlsl.bytecode.dxbc.tokens import Index, Instruction, Operand, decode
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.writer.expressions import BITS
from hlsl.bytecode.writer.primitives import PrimitiveStage, emitting
from hlsl.bytecode.writer.shader import MAX_NESTING, ShaderText, function_heading, indented
from hlsl.classes import dataclass
from hlsl.options import Stage

_LIFTERS = arithmetic.LIFTERS | access.LIFTERS
_WITHOUT_EFFECT = ("nop", "debug_break", "hs_decls", "hs_control_point_phase")


@dataclass
class _Phase:
    """Code with registers of its own. Only a hull shader has more than one."""

    registers: Registers
    routines: dict[int | None, list[Instruction]] = field(default_factory=lambda: {None: []})
    instances: int = 0  # Of one that makes a patch's constants.
    name: str = ""  # Likewise.

    @property
    def parameters(self) -> list[str]:
        """Of its function, if it has one, and of its subroutines."""
        shader = self.registers.shader
        if self.name and shader.primitives:
            return [*shader.primitives.patch_parameters, "inout Patch patch", "uint instance"]
        return shader.subroutine_parameters

    def lift(self) -> list[str]:
        return _Program(self).lift()

    def locals(self) -> list[str]:
        """Registers that subroutines share are globals instead."""
        registers = self.registers
        return (
            []
            if len(self.routines) > 1
            else [*_variables(registers.variables, registers.declarations)]
        )


def lift_dxbc(container: Container) -> str:
    shader = ShaderText(f"{container.profile} bytecode", container.stage)
    declarations = Declarations(container, shader)
    main, *others = phases = _phases(container, declarations, shader)
    for phase in phases:
        phase.lift()
        # Subroutines share the registers, whose webs are not followed through calls.
        phase.registers.banks.settle(only_floats=len(phase.routines) > 1)
        phase.registers.variables.clear()
    shader.forget_definitions()
    body = main.lift()
    if shader.primitives and container.stage is Stage.HULL:
        _define_patch_function(shader, shader.primitives, others)
    for number, words in declarations.shared_words.items():
        memory = declarations.resources[File.GROUP_SHARED, number]
        shader.globals.append(f"groupshared {memory.scalar} {memory.name}[{words}];")
    if calling := [phase.registers.variables for phase in phases if len(phase.routines) > 1]:
        shared = set[tuple[str, int]]().union(*calling)
        shader.globals += [f"static {line}" for line in _variables(shared, declarations)]
    return shader.text(body if len(main.routines) > 1 else [*main.locals(), "", *body])


def _phases(container: Container, declarations: Declarations, shader: ShaderText) -> list[_Phase]:
    phases = [_Phase(Registers(declarations, shader))]
    code = phases[0].routines[None]
    for instruction in decode(container.first("SHEX", "SHDR") or b""):
        name = instruction.name
        if name in ("hs_fork_phase", "hs_join_phase"):
            registers = Registers(declarations, shader, of_patch=True)
            phases.append(_Phase(registers, instances=1, name=f"phase{len(phases) - 1}"))
            code = phases[-1].routines[None]
        elif name.endswith("_phase_instance_count"):
            phases[-1].instances = max(instruction.words[0], 1)
        elif name.startswith(("dcl_", "customdata")):
            declarations.add(instruction)
        elif name == "label":
            code = phases[-1].routines.setdefault(instruction.operands[0].number, [])
        elif name not in _WITHOUT_EFFECT:
            code.append(instruction)
    if container.stage is Stage.HULL and not phases[0].routines[None]:
        phases[0].routines[None] += _passing_through(declarations)
    return phases


def _passing_through(declarations: Declarations) -> Iterator[Instruction]:
    """What a hull shader does without a control point phase."""
    point = Index(0, Operand(File.CONTROL_POINT_ID))
    for register in sorted({n for file, n, _ in declarations.varyings if file == File.OUTPUT}):
        target = Operand(File.OUTPUT, (Index(register),), mask=(0, 1, 2, 3))
        yield Instruction("mov", 0, (target, Operand(File.INPUT, (point, Index(register)))))
    yield Instruction("ret")


def _define_patch_function(shader: ShaderText, stage: PrimitiveStage, phases: list[_Phase]) -> None:
    calls = []
    for phase in phases:
        body = phase.lift()
        lines = [
            function_heading("void", phase.name, phase.parameters),
            "{",
            *phase.locals(),
            *body,
            "}",
        ]
        shader.define_function("\n".join(indented(lines)))
        calls += [f"for (uint instance = 0; instance < {phase.instances}; instance++)", "{"]
        calls += [f"{phase.name}(vertices, input, points, patch, instance);", "}"]
    shader.define_function("\n".join(indented(stage.patch_function([*calls, "return patch;"]))))


def _variables(used: set[tuple[str, int]], declarations: Declarations) -> Iterator[str]:
    for scalar, prefix in PREFIXES.items():
        numbers = sorted(number for bank, number in used if bank == scalar)
        for start in range(0, len(numbers), 8):
            yield f"{scalar}4 {', '.join(f'{prefix}{n} = 0' for n in numbers[start : start + 8])};"
    for number, length in declarations.arrays.items():
        yield f"float4 x{number}[{length}] = (float4[{length}])0;"


@dataclass
class _Construct:
    kind: str  # "if", "loop", "switch" or "call".
    entry: Reaching  # For an `if` that has had its `else`, the end of the first branch.
    breaks: list[Reaching] = field(default_factory=list)


class _Program:
    """One pass over the code."""

    def __init__(self, phase: _Phase) -> None:
        self._phase, self._registers, self._routines = phase, phase.registers, phase.routines
        self._shader = phase.registers.shader
        self._banks = phase.registers.banks
        self._open: list[_Construct] = []
        self._defined: set[int] = set()
        self._return = "return;" if phase.name else self._shader.return_statement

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
        if name.startswith(("emit", "cut")) and self._shader.primitives:
            stream = instruction.operands[0].number if instruction.operands else 0
            vertex = self._registers.declarations.vertex_of(stream) if "emit" in name else ()
            return [*vertex, *emitting(stream, "emit" in name, "cut" in name)]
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
        name, parameters = f"{self._phase.name}_label{label}".lstrip("_"), self._phase.parameters
        if len(self._open) > MAX_NESTING:
            raise BytecodeError("the shader's subroutines are nested too deeply")
        if label not in self._defined:
            self._defined.add(label)
            outer, self._return = self._return, "return;"
            self._open.append(_Construct("call", {}))
            body = self._lines(self._routines[label])
            self._open.pop()
            self._return = outer
            lines = [function_heading("void", name, parameters), *indented(["{", *body, "}"])]
            self._shader.define_function("\n".join(lines))
        arguments = (each.rpartition(" ")[2].partition("[")[0] for each in parameters)
        return [f"{name}({', '.join(arguments)});"]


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
