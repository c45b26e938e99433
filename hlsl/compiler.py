"""From source files to IR: the compiler's front door."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import field

from hlsl.check.check import check, exclusively
from hlsl.check.tree import Program
from hlsl.classes import dataclass
from hlsl.diagnostics import CompileError, Diagnostic
from hlsl.ir.debug_info import DebugInfo
from hlsl.ir.nodes import Function
from hlsl.lower.entry import Lowered, lower
from hlsl.lower.overrides import Assignment, VariableOverride, check_override
from hlsl.lower.reuse import earlier_lowering, lower_plain
from hlsl.options import RAY_STAGES, Options
from hlsl.reflection import Reflection
from hlsl.sources import Sources


@dataclass(frozen=True, eq=False)
class Compiled:
    """Both functions have the signature that `hlsl.abi.shader_signature` gives, and run alike."""

    reflection: Reflection
    program: Program
    assignments: tuple[Assignment, ...] = ()  # Those that a debugger has added.
    _lowered: dict[bool, Lowered] = field(default_factory=dict, repr=False)  # By its marking.

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return self.program.warnings

    @property
    def plain(self) -> Function:
        return self._lowering(marking=False).function

    @property
    def plain_so_far(self) -> Function | None:
        return self._lowered[False].function if False in self._lowered else None

    @property
    def function(self) -> Function:
        """With the marks that debuggers read. Those take time, so it is lowered on demand."""
        return self._lowering(marking=True).function

    @property
    def debug_info(self) -> DebugInfo:
        return self._lowering(marking=True).debug_info

    def overridden(self, overrides: Iterable[VariableOverride]) -> "Compiled":
        """Raises CompileError."""
        program, info = self.program, self.debug_info
        checked = tuple(a for each in overrides for a in check_override(program, info, each))
        with exclusively():
            lowered = lower(program, marking=False, assignments=checked)
        return Compiled(lowered.reflection, program, checked, {False: lowered})

    def _lowering(self, marking: bool) -> Lowered:
        if marking not in self._lowered:
            with exclusively():  # Marks compare by identity, so there must be just one set.
                if marking not in self._lowered:
                    self._lowered[marking] = (
                        lower(self.program, marking=True, assignments=self.assignments)
                        if marking
                        else lower_plain(self.program)
                    )
        return self._lowered[marking]


def compile_shader(
    path: str,
    sources: Sources,
    options: Options,
    known: Reflection | None = None,
    *,
    for_debugger: bool = False,
) -> Compiled:
    """Raises CompileError, whose diagnostics have their source lines. Given the reflection of an
    earlier compilation, it lowers nothing until asked: a debugger needs only the marked one.

    `for_debugger` lowers that one now, and leaves the plain one until it is asked for. Its
    reflection may claim less, as marks can hide that groups keep apart."""
    with exclusively():
        program = check(path, sources, options)
        if known:
            return Compiled(known, program)
        # Marks would swell the frames of a ray's shaders.
        if for_debugger and program.stage not in RAY_STAGES and not earlier_lowering(program):
            with suppress(CompileError):  # The marks may be what takes it past a limit.
                lowered = lower(program, marking=True)
                return Compiled(lowered.reflection, program, (), {True: lowered})
        with program.unit.transcript.quoting():
            lowered = lower_plain(program)
    return Compiled(lowered.reflection, program, (), {False: lowered})
