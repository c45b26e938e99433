"""LLVM itself: assembly text to object code, and object code into this process.

The text is the same for every system. Windows differs in three ways, all of them here:

- llvmlite has no JITLink there, and LLVM's older linker is reliable only for ELF. So the code has
  Windows' calling convention, in an ELF object.
- That linker may put code and its constants more than 2 GB apart, so addresses take 64 bits.
- A large frame is probed by the system's `__chkstk`, which LLVM calls unasked.
"""

import itertools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from hlsl.ir.native.context import Loaded

# Level 1 takes time by the square of a function's size, above all to allocate registers. Past so
# many characters, level 0 saves more in compiling than it costs in running.
HUGE_TEXT = 3 << 20

_lock = threading.Lock()  # LLVM's global context, and a target machine, serve one thread at a time.


class Target:
    """A system and a processor to compile for."""

    def __init__(self, triple: str, cpu: str, features: str = "") -> None:
        _initialise()
        self.name = f"{triple} {cpu} {features} {llvmlite.__version__}"
        self.converts_halves = not triple.startswith("x86") or "+f16c" in features
        self.has_mask_registers = "+avx512f" in features
        if "windows" in triple:
            triple, reloc, model, probes = f"{triple}-elf", "static", "large", ""
        else:
            reloc, model, probes = "pic", "small", '"probe-stack"="inline-asm"'
        self._attributes = f"\nattributes #0 = {{nounwind {probes}}}"
        self._hasty_machine, self._machine = (
            llvm.Target.from_triple(triple).create_target_machine(
                cpu=cpu, features=features, opt=level, reloc=reloc, codemodel=model, jit=True
            )
            for level in (0, 1)
        )

    def compile(self, text: str) -> bytes:
        """The text leaves attribute group 0, that of `main`, to be defined here."""
        with _lock:
            context = llvm.create_context()  # A shared one would keep every constant for ever.
            with context, llvm.parse_assembly(text + self._attributes, context) as module:
                module.triple = self._machine.triple
                module.data_layout = str(self._machine.target_data)
                module.verify()  # Code generation aborts the process on invalid IR.
                self._optimise(module)
                machine = self._hasty_machine if len(text) > HUGE_TEXT else self._machine
                with _in_written_order():
                    code: bytes = machine.emit_object(module)
                return code

    def _optimise(self, module: Any) -> None:
        """The builder has shared subexpressions already; more passes only cost time."""
        options = llvm.create_pipeline_tuning_options(speed_level=1)
        with llvm.create_new_function_pass_manager() as passes:
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.run(
                module.get_function("main"), llvm.create_pass_builder(self._machine, options)
            )


class Host(Target):
    """This machine, which can also load what it compiles."""

    def __init__(self, baseline: bool) -> None:
        triple = llvm.get_process_triple()
        if baseline:
            super().__init__(triple, "x86-64" if triple.startswith("x86") else "generic")
        else:
            super().__init__(
                triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
            )
        self._jit = llvm.create_lljit_compiler(use_jit_link=sys.platform != "win32")
        self._numbers = itertools.count()

    def load(self, code: bytes, symbols: list[str]) -> Loaded:
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol in symbols:
            library.export_symbol(symbol)
        with _lock:
            tracker = library.link(self._jit, f"routine{next(self._numbers)}")
            return Loaded({symbol: tracker[symbol] for symbol in symbols}, tracker)


@contextmanager
def _in_written_order() -> Iterator[None]:
    """A wave takes several registers, whose instructions alternate as written, and so hide one
    another's latency. The scheduler would part them. Its option is the whole process's, which may
    also compile for GPUs."""
    llvm.set_option("framestep", "-enable-misched=false")
    try:
        yield
    finally:
        llvm.set_option("framestep", "-enable-misched=true")


@cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # Splitting live ranges without bound takes half the time to compile a large shader.
    llvm.set_option("framestep", "-grow-region-complexity-budget=500")


@cache
def target(baseline: bool) -> Host:
    return Host(baseline)
