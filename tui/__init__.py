"""The terminal UI. It shows what the engine works out, and holds no graphics logic."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.capture.findings import Invocation
    from engine.workspace.config import Config
    from engine.workspace.workspace import Workspace


def run(
    workspace: "Workspace",
    config: "Config",
    *,
    event: int | None = None,
    invocation: "Invocation | None" = None,
) -> None:
    """Returns when the user quits. Raises CaptureError for a wrong key, theme or event."""
    import sys

    from tui.app import Framestep
    from tui.terminal import choose_graphics

    app = Framestep(workspace, config, event, invocation)
    app.graphics = choose_graphics(config.images)
    sys.setswitchinterval(0.001)  # So that a compile on another thread does not hold up keys.
    app.run()
