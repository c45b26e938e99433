"""Turns a compiled shader into HLSL, which then replays, steps and is edited like any other."""

import re

from hlsl.bytecode.container import Container
from hlsl.bytecode.dxil.attributes import preserves_denormals
from hlsl.bytecode.errors import BytecodeError, reading
from hlsl.bytecode.spirv.module import MAGIC as SPIRV_MAGIC
from hlsl.bytecode.spirv.module import PROFILES
from hlsl.classes import dataclass
from hlsl.options import PRIMITIVE_STAGES, Options, Stage

_NARROW_TYPE = re.compile(r"\b(half|u?int16_t)(\d(x\d)?)?\b")


@dataclass(frozen=True)
class Lifted:
    """One self-contained file, with the original registers, spaces, semantics and offsets."""

    text: str
    options: Options


def lift(bytecode: bytes, export: str = "") -> Lifted:
    """`export` names one of a library's shaders. Raises BytecodeError, which names the cause."""
    if bytecode.startswith(SPIRV_MAGIC):
        from hlsl.bytecode.spirv.lifter import lift_spirv

        return Lifted(*lift_spirv(bytecode))
    container = Container.parse(bytecode)
    stage = container.stage
    with reading("the shader's code"):
        if container.is_dxil and (stage or container.profile.startswith("lib")):
            from hlsl.bytecode.dxil.lifter import lift_dxil

            text, stage, entry = lift_dxil(container, export)
            options = Options(
                entry,
                PROFILES[stage],
                native_16bit=bool(_NARROW_TYPE.search(text)),
                flush_denormals=() if preserves_denormals(container) else None,
            )
            return Lifted(text, options)
        if stage not in (Stage.VERTEX, *PRIMITIVE_STAGES, Stage.PIXEL, Stage.COMPUTE):
            raise BytecodeError(f"{container.profile} shaders cannot be lifted")
        from hlsl.bytecode.dxbc.lifter import lift_dxbc

        return Lifted(lift_dxbc(container), Options(profile=PROFILES[stage]))
