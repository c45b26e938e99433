"""Programs in which one shader is still given its inputs, but returns at once.

They find a wave's arguments where the shader itself never ends, or has no native code yet.
"""

from dataclasses import replace

from engine.debug.probes.variations import changed_programs
from engine.pipeline.inputs import Program, ShaderCode
from engine.replay.running.sandbox import Sandbox
from hlsl.abi import shader_signature
from hlsl.ir.builder import Builder
from hlsl.ir.machine import Routine
from hlsl.ir.nodes import Function
from hlsl.options import Stage


def without_shading(sandbox: Sandbox, stage: Stage) -> dict[int, Program]:
    """The stage is the vertex or the pixel shader's."""

    def change(_: int, program: Program) -> Program:
        return replace(program, shaders={**program.shaders, stage: _idle(program.shaders[stage])})

    return changed_programs(sandbox, change)


def has_no_say(program: Program, stage: Stage) -> bool:
    """Whether that shader is given the same whatever it does, and its fragments fare the same."""
    if program.writes_memory:
        return False
    if stage is Stage.VERTEX:
        return not program.lists_primitives
    reflection = program.shaders[stage].reflection
    only_colours = all(row.semantic == "SV_TARGET" for row in reflection.outputs)
    return only_colours and not (reflection.discards or program.pipeline.alpha_to_coverage)


def _idle(code: ShaderCode) -> ShaderCode:
    reflection = code.reflection

    def build() -> Function:
        b = Builder("no shading", shader_signature(reflection))
        live = b.parameters[2:3] if reflection.stage is Stage.PIXEL else ()
        zeros = [0] * (len(b.signature.results) - len(live))
        return b.finish(*live, *zeros, lanes=reflection.lanes)

    return replace(code, routine=Routine(build))
