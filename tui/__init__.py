"""The terminal UI. It shows what the engine works out, and holds no graphics logic."""

from contextlib import closing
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
    from tui import promptness

    promptness.put_the_ui_first()
    from tui.app import Framestep
    from tui.terminal import choose_graphics

    app = Framestep(workspace, config, event, invocation)
    app.graphics = choose_graphics(config.images)
    promptness.collect_in_small_steps()
    with closing(promptness.event_loop()) as loop:
        app.run(loop=loop)
