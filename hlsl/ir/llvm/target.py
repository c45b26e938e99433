"""LLVM itself: assembly text to object code, and object code into this process."""

import itertools
import platform
import threading
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

_library_numbers = itertools.count()
_lock = threading.Lock()  # LLVM's global context, and a target machine, serve one thread at a time.


class Loaded:
    """Native code, which is unloaded when this is collected."""

    def __init__(self, tracker: Any, symbols: list[str]) -> None:
        self._tracker = tracker
        self.addresses: dict[str, int] = {symbol: tracker[symbol] for symbol in symbols}


class Target:
    def __init__(self, baseline: bool) -> None:
        _initialise()
        on_x86 = platform.machine().lower() in ("x86_64", "amd64")
        if baseline:
            cpu, features = "x86-64" if on_x86 else "generic", ""
        else:
            cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        self.name = f"{llvm.get_process_triple()} {cpu} {features} {llvmlite.__version__}"
        self.converts_halves = not on_x86 or "+f16c" in features
        self._machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=cpu, features=features, opt=1, reloc="pic", codemodel="small", jit=True
        )
        self._jit = llvm.create_lljit_compiler(use_jit_link=True)

    def compile(self, text: str) -> bytes:
        with _lock:
            context = llvm.create_context()  # A shared one would keep every constant for ever.
            with context, llvm.parse_assembly(text, context) as module:
                module.data_layout = str(self._machine.target_data)
                module.verify()  # Code generation aborts the process on invalid IR.
                self._optimise(module)
                code: bytes = self._machine.emit_object(module)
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

    def load(self, code: bytes, symbols: list[str]) -> Loaded:
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol in symbols:
            library.export_symbol(symbol)
        with _lock:
            return Loaded(library.link(self._jit, f"routine{next(_library_numbers)}"), symbols)


@cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # Splitting live ranges without bound takes half the time to compile a large shader.
    llvm.set_option("framestep", "-grow-region-complexity-budget=500")


@cache
def target(baseline: bool) -> Target:
    return Target(baseline)
