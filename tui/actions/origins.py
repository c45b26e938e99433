"""Asking where the value under the cursor came from."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from engine.capture.errors import CaptureError
from engine.debug.errors import DebugError
from engine.debug.inspect.texels import place_in
from tui import subjects, tools
from tui.actions.needs import FRAME, IMAGE
from tui.actions.registry import Section, action
from tui.interface.ui import Ui
from tui.lookahead import Lookahead, channels_on_show
from tui.widgets.prompt import Question

if TYPE_CHECKING:
    from engine.debug.origins.explorer import Explorer
    from engine.debug.origins.origin import Origin
    from engine.questions.debug_session import Pause


@action("origins", Section.TOOLS, "Where did this value come from?", ",", "origins", FRAME)
def _origins(ui: Ui) -> None:
    from engine.debug.origins.explorer import Explorer

    tool, pause = ui.tool.tool, ui.debugging.pause
    if ui.pane is ui.tool and tool and isinstance(tool.load, tools.origins.Hop):
        if tool.load.onwards is None:
            ui.say(ui.keymap.fill("Nothing lies further back: {back} retraces the way"), "note")
        else:
            ui.trail.remember()
            tool.load.onwards(ui)
        return
    ui.kept(Lookahead).give_way_to(None)
    explorer = Explorer(ui.workspace.replay)
    find: Callable[[], Origin]
    if pause and ui.pane.KEY in ("source", "variables"):
        in_source = ui.pane.KEY == "source"
        path = (ui.source if in_source else ui.variables).expression()
        if in_source and ui.source.running_span()[:3] == pause.step.span[:3]:
            path = ""  # A step leaves the cursor on what the statement is about to overwrite.
        find, caveats = partial(_in_shader, explorer, pause, path, in_source), pause.caveats
    else:
        find, caveats = (
            _under_cursor(ui, explorer),
            ui.model.shown.caveats if ui.model.shown else (),
        )
    ui.trail.remember()
    ui.tool.show(tools.origins.Hop(ui, explorer, cache(find), caveats).tool)


def _in_shader(explorer: Explorer, pause: Pause, path: str, or_statement: bool) -> Origin:
    if path:
        try:
            return explorer.variable(pause.step, path, pause.level)
        except DebugError:
            if not or_statement:
                raise
    return explorer.statement(pause.step)


def _under_cursor(ui: Ui, explorer: Explorer) -> Callable[[], Origin]:
    if (shown := ui.model.shown) is None:
        raise CaptureError(ui.keymap.fill(IMAGE.otherwise))
    place = place_in(shown.view, *ui.model.cursor, ui.model.sample)
    return partial(explorer.pixel, place, _horizon(ui), channels_on_show(ui, explorer, place))


def _horizon(ui: Ui) -> int:
    return ui.workspace.replay.session.timeline.rank(ui.model.event) + 1


@action("against", Section.TOOLS, "Compare this pixel with a good one", "", "", IMAGE)
def _against(ui: Ui) -> None:
    from engine.debug.origins.explorer import Explorer
    from engine.questions.explain import compare

    def answered(text: str) -> None:
        shown, explorer = ui.model.shown, Explorer(ui.workspace.replay)
        if shown is None or len(numbers := subjects.numbers_in(text)) != 2:
            raise CaptureError("Name the pixel as X,Y")
        x, y = numbers
        cursor = ui.model.cursor
        channels = channels_on_show(ui, explorer, place_in(shown.view, *cursor, ui.model.sample))
        find = partial(compare, explorer, shown.view, _horizon(ui), cursor, (x, y), channels)
        ui.tool.show(tools.origins.parting_tool(explorer, f"{x},{y}", cache(find), shown.caveats))

    ui.ask(Question("Compare {},{} with pixel".format(*ui.model.cursor), answered, hint="X,Y"))
