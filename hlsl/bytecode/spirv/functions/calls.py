"""Lifts functions, each when it is first called.

A pointer to a local becomes an `inout` parameter. Any other pointer, and a handle, cannot be passed
in HLSL without losing what it is, so the function is lifted once for each such argument, with only
the indices in it as parameters.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain

from hlsl.bytecode.spirv.declarations import PURE, Declarations
from hlsl.bytecode.spirv.expressions.definitions import Names
from hlsl.bytecode.spirv.expressions.places import (
    LANES,
    MEMORY,
    Place,
    Root,
    with_texts,
)
from hlsl.bytecode.spirv.expressions.types import VOID, Array, Pointer, Type, declarator
from hlsl.bytecode.spirv.expressions.values import REFERENCE, call, reference, zero
from hlsl.bytecode.spirv.functions.body import Body
from hlsl.bytecode.spirv.functions.flow import Flow, basic_blocks
from hlsl.bytecode.spirv.functions.folding import fold
from hlsl.bytecode.spirv.functions.printing import Printer
from hlsl.bytecode.spirv.functions.registers import float_variables
from hlsl.bytecode.spirv.functions.resuming import WAIT, WAITING, Resumable, stops
from hlsl.bytecode.spirv.functions.statements import (
    If,
    Simple,
    Symbol,
    ends_in_jump,
    simple_statements,
)
from hlsl.bytecode.spirv.grammar import GLSL_STD_450
from hlsl.bytecode.spirv.instructions import glsl, images, memory, rays, subgroups
from hlsl.bytecode.spirv.lines import SourceLines
from hlsl.bytecode.spirv.module import Instruction, damaged, unsupported
from hlsl.bytecode.spirv.stages.primitive_stages import EMITTING, emitting_function
from hlsl.bytecode.spirv.variables import Variables
from hlsl.bytecode.writer.shader import MAX_CALL_DEPTH, function_heading, indented
from hlsl.classes import dataclass

MAX_INSTRUCTIONS = 500_000

_HANDLERS = memory.HANDLERS | images.HANDLERS | rays.HANDLERS
# Pixels that write memory already run in order, so an interlock has nothing left to do.
_IGNORED = ("Nop", "AssumeTrueKHR", "BeginInvocationInterlockEXT", "EndInvocationInterlockEXT")
_IGNORED_SETS = ("NonSemantic.", "OpenCL.DebugInfo", "DebugInfo")
TASKS_EMITTED = "tasks_emitted"  # That ends the shader, which DispatchMesh does not.
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"}

# For each parameter, the place that it is fixed to; its symbols are those of the extra parameters.
_Fixed = tuple[Place | None, ...]


@dataclass(frozen=True)
class _Callee:
    name: str
    reads: frozenset[Root]
    writes: frozenset[Root]
    changed: frozenset[int]  # The positions of the arguments that it writes.


class Functions:
    def __init__(
        self, declarations: Declarations, variables: Variables, taking_turns: int = 0
    ) -> None:
        """`taking_turns` counts a control shader's invocations, if it needs `resuming.py`."""
        self._taking_turns = taking_turns
        self._declarations = declarations
        self._definitions = declarations.definitions
        self._module = module = declarations.module
        self._variables = variables
        self._lines = SourceLines(module)
        self._strings = {item.operands[0]: item.text(1) for item in module.all("String")}
        self._code: dict[int, list[Instruction]] = {}
        self._callees: dict[tuple[int, _Fixed, tuple[Type, ...]], _Callee] = {}
        self._calling: list[int] = []
        self._budget = MAX_INSTRUCTIONS
        code: list[Instruction] = []
        for item in module.code:
            if item.op == "Function":
                code = self._code[item.operands[1]] = []
            code.append(item)

    def entry_point(self, number: int) -> list[str]:
        """The lines of its body, which ends in a return."""
        body = Body(self._declarations, self._variables)
        self._lift(number, body, VOID)
        if not ends_in_jump(body.block):
            body.statement("return")
        return Printer(body.block, body.symbols, Names(outer=self._definitions.names)).lines()

    def _lift(self, number: int, body: Body, result: Type) -> None:
        if number in self._calling or len(self._calling) == MAX_CALL_DEPTH:
            raise damaged("its functions are recursive, or nested too deeply")
        code = self._code[number]
        self._budget -= len(code)
        if self._budget < 0:
            raise unsupported(f"over {MAX_INSTRUCTIONS:,} instructions")
        body.used = _taken_ids(code)
        body.float_variables = float_variables(self._module, code)
        body.early_return = "return" if result == VOID else f"return {zero(result)}"
        self._calling.append(number)
        rest = [item for item in code if item.op not in ("Function", "FunctionParameter")]
        Flow(body, basic_blocks(rest), partial(self._instruction, body)).lift()
        self._calling.pop()
        resumable = Resumable(body) if self._taking_turns and any(map(stops, body.block)) else None
        if result != VOID and not ends_in_jump(body.block):
            body.statement(body.early_return)
        fold(body.block, body.symbols)
        if resumable:
            resumable.keep_symbols(self._definitions, self._taking_turns)

    def _instruction(self, body: Body, item: Instruction) -> None:
        name = item.op
        if name == "ControlBarrier" and self._taking_turns and memory.waits(body, item):
            body.statement(WAIT, writes=[WAITING, MEMORY, "output"])
        elif name in _HANDLERS:
            _HANDLERS[name](body, item)
        elif name in PURE:
            body.define(item.operands[1], PURE[name](body.operation(item)))
        elif name in subgroups.TRANSLATORS:
            body.define(
                item.operands[1], subgroups.TRANSLATORS[name](body.operation(item)), [LANES]
            )
        elif (comment := self._lines.comment(item)) is not None:
            body.comment = comment
        elif name in ("ExtInst", "ExtInstWithForwardRefsKHR"):
            self._extended(body, item)
        elif name == "FunctionCall":
            self._call(body, item)
        elif name in EMITTING:
            stream = body.value(item.operands[0]).constant if item.operands else 0
            body.statement(f"{emitting_function(EMITTING[name], stream)}()", ["output"], [MEMORY])
        elif name == "SetMeshOutputsEXT":
            counts = map(body.value, item.operands)
            body.statement(call(VOID, "SetMeshOutputCounts", *counts).text, writes=[MEMORY])
        elif name == "EmitMeshTasksEXT":
            self._emit_tasks(body, item)
        elif name == "DemoteToHelperInvocation":
            body.statement("discard", writes=[LANES, MEMORY])
        elif name not in _IGNORED:
            raise unsupported(f"the instruction {name if name.isdecimal() else 'Op' + name}")

    def _emit_tasks(self, body: Body, item: Instruction) -> None:
        """glslang leaves out the payload's operand where the function comes before its use."""
        payloads = filter(None, [self._variables.structure_in("TaskPayloadWorkgroup")])
        counts = map(body.value, item.operands[:3])
        body.statement(call(VOID, "DispatchMesh", *counts, *payloads).text, [MEMORY], [MEMORY])
        if self._calling[1:]:
            self._definitions.add(TASKS_EMITTED, f"static bool {TASKS_EMITTED} = false;")
            body.statement(f"{TASKS_EMITTED} = true", writes=[TASKS_EMITTED])

    def _extended(self, body: Body, item: Instruction) -> None:
        _, number, set_id, opcode, *operands = item.operands
        instruction_set = self._module.instruction_sets[set_id]
        name = GLSL_STD_450.get(opcode, "") if instruction_set == "GLSL.std.450" else ""
        if name in glsl.TRANSLATORS:
            body.define(number, glsl.TRANSLATORS[name](body.operation(item, first=4)))
        elif name in memory.GLSL_HANDLERS:
            memory.GLSL_HANDLERS[name](body, item)
        elif instruction_set == "NonSemantic.DebugPrintf":
            text, values = _quoted(self._strings[operands[0]]), map(body.value, operands[1:])
            body.statement(call(VOID, "printf", text, *values).text, [LANES], [MEMORY])
        elif not instruction_set.startswith(_IGNORED_SETS):
            raise unsupported(f"instruction {opcode} of {_quoted(instruction_set)}")

    def _call(self, body: Body, item: Instruction) -> None:
        type_id, number, function, *arguments = item.operands
        passed: list[str] = []
        roots: list[Root | None] = []
        indices: dict[int, int] = {}  # The callee's symbol for each of the caller's.

        def renumbered(match: re.Match[str]) -> str:
            return reference(indices.setdefault(int(match[1]), len(indices) + 1), int(match[2]))

        fixed: list[Place | None] = []
        for argument in arguments:
            found = body.meaning(argument)
            if isinstance(found, Place) and found.address:
                found = body.value(argument)
            if isinstance(found, Place) and not isinstance(found.root, int):
                fixed.append(with_texts(found, partial(REFERENCE.sub, renumbered)))
            else:
                fixed.append(None)
                passed.append(found.text)
                roots.append(found.root if isinstance(found, Place) else None)
        key = function, tuple(fixed), tuple(body.symbols[symbol].type for symbol in indices)
        if key not in self._callees:
            self._callees[key] = self._callee(*key)
        callee = self._callees[key]
        changed = (roots[position] for position in callee.changed)
        writes = {*callee.writes, *(root for root in changed if root is not None)}
        passed += map(reference, indices)
        passed += self._passed_on({*callee.reads, *callee.writes})
        result = call(self._declarations.type(type_id), callee.name, *passed)
        if result.type == VOID:
            body.statement(result.text, callee.reads, writes)
        else:
            body.define(number, result, {*callee.reads, LANES}, writes)
        if TASKS_EMITTED in writes:
            body.block.append(If(Simple(TASKS_EMITTED), [Simple(body.early_return, is_jump=True)]))

    def _passed_on(self, roots: Collection[Root | None]) -> dict[str, str]:
        """Which of the entry point's parameters a function needs, with their declarations."""
        parameters = self._variables.interface.passed_on
        return {name: text for name, text in parameters.items() if name in roots}

    def _callee(self, number: int, fixed: _Fixed, index_types: Sequence[Type]) -> _Callee:
        body, module = Body(self._declarations, self._variables), self._module
        indices = [body.symbol(Symbol(t, "index", is_parameter=True))[0] for t in index_types]
        declared = [item for item in self._code[number] if item.op == "FunctionParameter"]
        parameters = []
        for item, place in zip(declared, fixed, strict=True):
            type_, name = self._declarations.type(item.operands[0]), module.name(item.operands[1])
            if place:
                body.stand_for(item.operands[1], place)
            elif isinstance(type_, Pointer) and not type_.is_address:
                body.stand_for(item.operands[1], body.variable(Symbol(type_.pointee, name, True)))
            else:
                body.stand_for(item.operands[1], body.symbol(Symbol(type_, name, True))[1])
            parameters += [] if place else [len(body.symbols)]
        result = self._declarations.type(self._code[number][0].operands[0])
        self._lift(number, body, result)
        if body.block and getattr(body.block[-1], "text", "") == "return":
            body.block.pop()
        statements = list(simple_statements(body.block))
        reads = {root for each in statements for root in each.reads}
        writes = {root for each in statements for root in (*each.writes, each.defines)}
        name = self._definitions.names.claim(
            module.name(number).partition("(")[0], f"function{number}"
        )
        printer = Printer(body.block, body.symbols, Names(outer=self._definitions.names))
        signature = [
            f"{'inout ' if n in writes else ''}{declarator(body.symbols[n].type, printer.name(n))}"
            for n in (*parameters, *indices)
        ]
        signature += self._passed_on(reads | writes).values()
        lines = [
            function_heading(self._returned(result), name, signature),
            *indented(["{", *printer.lines(), "}"]),
        ]
        self._definitions.add(name, "\n".join(lines))
        return _Callee(
            name,
            frozenset(root for root in reads if isinstance(root, str)),
            frozenset(root for root in writes if isinstance(root, str)),
            frozenset(position for position, n in enumerate(parameters) if n in writes),
        )

    def _returned(self, type_: Type) -> str:
        """An array can be returned only under a name."""
        if not isinstance(type_, Array):
            return str(type_)
        name = self._definitions.names.claim("", "Elements")
        self._definitions.add(name, f"typedef {declarator(type_, name)};")
        return name


def _taken_ids(code: Sequence[Instruction]) -> set[int]:
    """Each id stands once where it is defined. A literal that looks like one does no harm."""
    counts = Counter(chain.from_iterable([item.operands for item in code]))
    return {word for word, count in counts.items() if count > 1}


def _quoted(text: str) -> str:
    return '"' + "".join(_ESCAPES.get(c, c if c.isprintable() else "?") for c in text) + '"'
