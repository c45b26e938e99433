"""What the tool pane can show. A tool is one file here, and one action in `actions.tools`.

`tools.NAME` imports a file on first use, so that a launch does not wait for what lies behind it.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = [
    "agreement",
    "bookmarks",
    "buffer",
    "diff",
    "edit_list",
    "findings",
    "history",
    "inputs_and_outputs",
    "lanes",
    "loop_table",
    "origins",
    "overlays",
    "overview",
    "ray",
    "resource_browser",
    "sample",
    "source_hits",
    "source_tree",
    "state_diff",
    "usage",
    "values",
    "vertices",
    "why_nothing",
]

if TYPE_CHECKING:
    from tui.tools import (
        agreement,
        bookmarks,
        buffer,
        diff,
        edit_list,
        findings,
        history,
        inputs_and_outputs,
        lanes,
        loop_table,
        origins,
        overlays,
        overview,
        ray,
        resource_browser,
        sample,
        source_hits,
        source_tree,
        state_diff,
        usage,
        values,
        vertices,
        why_nothing,
    )
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in __all__:
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
