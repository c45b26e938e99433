"""From source files to IR: the compiler's front door."""

from dataclasses import dataclass

from hlsl.check.check import check, exclusively
from hlsl.check.tree import Program
from hlsl.diagnostics import CompileError, Diagnostic
from hlsl.ir.debug_info import DebugInfo
from hlsl.ir.nodes import Function
from hlsl.lower.entry import lower
from hlsl.options import Options
from hlsl.reflection import Reflection
from hlsl.sources import Sources


@dataclass(frozen=True, eq=False)
class Compiled:
    function: Function  # With the signature that `hlsl.abi.shader_signature` gives.
    reflection: Reflection
    debug_info: DebugInfo
    program: Program
    warnings: tuple[Diagnostic, ...]


def compile_shader(path: str, sources: Sources, options: Options) -> Compiled:
    """Raises CompileError, whose diagnostics have their source lines."""
    with exclusively():
        program = check(path, sources, options)
        try:
            return Compiled(*lower(program), program, program.warnings)
        except CompileError as error:
            raise program.unit.annotate(error) from None
