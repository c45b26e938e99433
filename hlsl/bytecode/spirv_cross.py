"""Lifts SPIR-V to HLSL with Khronos's spirv-cross, where that is installed."""

import re
import shutil
import subprocess

from hlsl.bytecode.errors import BytecodeError
from hlsl.bytecode.spirv import PROFILES, Module, Op
from hlsl.options import Options

TIMEOUT_SECONDS = 60

_ARGUMENTS = ("--hlsl", "--shader-model", "66", "--hlsl-enable-compat", "-")
_UNSUPPORTED_CAPABILITIES = {5347: "buffer device addresses", 4472: "ray queries"}
# It leaves only push constants without a register, and turns location N into TEXCOORDN.
_PUSH_CONSTANTS = re.compile(r"^(?=cbuffer \w+$)", re.MULTILINE)
_LOCATED = re.compile(r"^( +)(.* : TEXCOORD(\d+);)$", re.MULTILINE)


def lift_spirv(bytecode: bytes) -> tuple[str, Options]:
    """The first entry point's text, in which register(xN, spaceM) is binding N of set M."""
    module = Module(bytecode)
    options = Options(profile=PROFILES[module.stage()], language=2018, spirv=True)
    used = {number for item in module.all(Op.CAPABILITY) for number in item.operands}
    for capability, feature in _UNSUPPORTED_CAPABILITIES.items():
        if capability in used:
            raise BytecodeError(f"the shader uses {feature}, which cannot be replayed")
    text = _PUSH_CONSTANTS.sub("[[vk::push_constant]] ", _run(bytecode))
    return _LOCATED.sub(r"\1[[vk::location(\3)]] \2", text), options


def _run(bytecode: bytes) -> str:
    program = shutil.which("spirv-cross")
    if program is None:
        raise BytecodeError(
            "SPIR-V without HLSL source needs spirv-cross, which is not on the PATH; "
            "it comes with the Vulkan SDK, and most Linux distributions package it"
        )
    try:
        result = subprocess.run(
            [program, *_ARGUMENTS], input=bytecode, capture_output=True, timeout=TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BytecodeError(f"spirv-cross did not finish: {error}") from error
    if result.returncode:
        cause = " ".join(result.stderr.decode(errors="replace").split()) or "it crashed"
        raise BytecodeError(f"spirv-cross cannot convert the shader: {cause}")
    return result.stdout.decode(errors="replace").replace("\r\n", "\n")
