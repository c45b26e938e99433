"""The terminal UI. It shows what the engine works out, and holds no graphics logic."""

import sys
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Literal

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
    remark: str = "",
    warning: str = "",
    can_capture: bool = False,
) -> int | Literal["capture"] | None:
    """Returns when the user quits, or with the other frame that they want: one of this file's, or a
    new capture. Raises CaptureError for a wrong key, theme or event."""
    from tui import latency

    latency.put_the_ui_first()
    from engine.capture.errors import CaptureError
    from tui.actions.capturing import next_frame
    from tui.app import Framestep
    from tui.terminal.asking import choose_graphics
    from tui.widgets.prompt import Choice, Question

    with ExitStack() as stack:
        if sys.platform != "win32":
            from tui import posix_terminal

            stack.enter_context(posix_terminal.restored_on_every_exit())
        graphics = choose_graphics(config.images, config.glyphs)
        app = Framestep(workspace, config, event, invocation, graphics)
        app.kept(next_frame).can_capture = can_capture
        if remark:
            app.once_replayed(lambda: app.say(remark, "note"))
        if warning:  # The status line would lose it to a debugger that is taken up again.
            notice = Question("Note", hint=warning, choices=[Choice("Go on", lambda: None)])
            app.once_replayed(lambda: app.ask_in_turn(notice))
        if sys.platform != "win32":
            app.driver_class = posix_terminal.Driver
        latency.collect_in_small_steps()
        app.run(loop=stack.enter_context(closing(latency.event_loop())))
    if app.return_code:
        raise CaptureError("the UI has failed; unsaved work will be offered when it next opens")
    return app.kept(next_frame).wanted
