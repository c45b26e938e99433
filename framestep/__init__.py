"""A GPU frame debugger that needs no GPU. Start with `open`, `compile_hlsl` or `Recorder`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hlsl.collector import collector_paused

__version__ = "0.1.0"

if TYPE_CHECKING:
    from framestep._exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """Imports on first use, so that the command line starts without NumPy, and a frame opens
        without the recorder or the compiler."""
        if name == "__all__" or not (name.startswith("_") or name == "cli"):
            with collector_paused():
                exports = import_module(f"framestep.{'frame' if name == 'open' else '_exports'}")
            if hasattr(exports, name):
                return getattr(exports, name)
        raise AttributeError(f"module 'framestep' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return ["__version__", *import_module("framestep._exports").__all__]
