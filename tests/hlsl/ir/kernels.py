"""Runs small IR functions on every executor."""

import numpy as np

from hlsl.ir.builder import Builder
from hlsl.ir.interpreter import Interpreter
from hlsl.ir.jit import Jit
from hlsl.ir.machine import Routine
from hlsl.ir.types import Signature

MACHINES = {"interpreter": Interpreter, "jit": Jit, "baseline": lambda: Jit(baseline=True)}


def kernel(body, **options):
    b = Builder("kernel", Signature())
    body(b)
    return Routine.of(b.finish(**options))


def run_everywhere(body, *arrays, **options):
    """Binds copies of the arrays from handle 1, and returns them once all executors agree."""
    routine, outcomes = kernel(body, **options), []
    for make in MACHINES.values():
        machine, copies = make(), [np.array(array) for array in arrays]
        for handle, array in enumerate(copies, 1):
            machine.bind(handle, array)
        machine.run(routine)
        outcomes.append(copies)
    for name, other in zip(MACHINES, outcomes, strict=True):
        for expected, got in zip(outcomes[0], other, strict=True):
            bits = f"u{got.itemsize}"
            np.testing.assert_array_equal(got.view(bits), expected.view(bits), err_msg=name)
    return outcomes[0]
