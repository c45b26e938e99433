"""Turns a compiled shader into HLSL, which then replays, steps and is edited like any other."""

from dataclasses import dataclass

from hlsl.bytecode.container import Container
from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.spirv import MAGIC as SPIRV_MAGIC
from hlsl.options import Options


@dataclass(frozen=True)
class Lifted:
    """One self-contained file, with the original registers, spaces, semantics and offsets."""

    text: str
    options: Options


def lift(bytecode: bytes) -> Lifted:
    """Raises BytecodeError, with a message that names the cause."""
    if bytecode.startswith(SPIRV_MAGIC):
        from hlsl.bytecode.spirv_cross import lift_spirv

        return Lifted(*lift_spirv(bytecode))
    container = Container.parse(bytecode)
    raise BytecodeError(f"{container.profile} bytecode cannot be lifted")
