"""The registers that a compiler chose for a shader's resources."""

from typing import NamedTuple

from hlsl.bytecode.container import Container
from hlsl.bytecode.errors import reading
from hlsl.reflection import RegisterClass


class Register(NamedTuple):
    register_class: RegisterClass
    number: int
    space: int


def registers(container: Container) -> dict[str, Register]:
    """By the resource's name. Empty if the shader was stripped of reflection and debug data."""
    with reading("the shader's reflection data"):
        if container.is_dxil:
            from hlsl.bytecode.dxil.interface import named_registers

            return named_registers(container)
        from hlsl.bytecode.dxbc.reflection import Reflection

        return Reflection(container.first("RDEF")).registers
