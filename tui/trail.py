"""The places that the user has jumped from, and the way back to them."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from engine.capture.resources import TextureView
from tui import subjects
from tui.interface.tool import Tool
from tui.interface.ui import Ui
from tui.widgets.viewport import Point

if TYPE_CHECKING:
    from engine.questions.debug_session import Pause

_MAX_PLACES = 100


class _Place(NamedTuple):
    event: int
    view: TextureView | None
    pixel: Point | None
    file: str | None
    line: int
    tool: Tool | None
    row: int
    pane: str
    pause: Pause | None


class Trail:
    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        self.places: deque[_Place] = deque(maxlen=_MAX_PLACES)

    def remember(self) -> None:
        """Makes this the place that going back leads to."""
        model, tool = self._ui.model, self._ui.tool
        chosen = model.event, model.view, model.pixel, model.file, model.line
        self.places.append(
            _Place(*chosen, tool.tool, tool.cursor, self._ui.pane.KEY, self._ui.debugging.pause)
        )

    def go_back(self) -> None:
        ui, model, place = self._ui, self._ui.model, self.places.pop()
        model.select(place.event)
        self._resume(place.pause)
        if place.view != model.view:
            model.show_view(place.view)
        if place.pixel:
            model.point_at(place.pixel)
        if place.file:
            model.show_line(place.file, place.line)
        if place.tool is None:
            ui.tool.close()
        elif place.tool is not ui.tool.tool:
            ui.tool.show(place.tool, place.row)
        ui.turn_to(place.pane)

    def _resume(self, pause: Pause | None) -> None:
        from engine.questions.debug_session import at_step
        from engine.questions.trace import Traced

        debugging = self._ui.debugging
        if pause is debugging.pause:
            return
        if pause is None:
            debugging.stop()
        elif pause.trace.subject.replay.edits != debugging.replay.edits:
            if debugging.pause is None:  # Its steps are those of another frame.
                debugging.start(subjects.exactly(pause.trace.invocation, pause.trace.event))
        else:
            traced = Traced(trace=pause.trace, caveats=pause.caveats)
            debugging.pause = pause  # At once, for the tool that is about to be shown again.
            debugging.start(lambda replay: traced, at_step(pause.step.index))
            if pause.level:
                debugging.move(lambda debugger: None, pause.level)
