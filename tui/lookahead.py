"""Works out the likely next hop back to a value's origins, while the user reads or points."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from engine.debug.inspect.texels import TexelPlace, place_in
from engine.debug.inspect.viewing import channel_indices
from engine.replay import Job
from tui.interface.ui import Ui
from tui.model import Topic

if TYPE_CHECKING:
    from engine.debug.origins.explorer import Explorer
    from engine.debug.origins.origin import Origin

_LANE = "next hop"
_POLL_SECONDS = 0.01
_REST_SECONDS = 0.5


class Lookahead:
    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        self._wanted: list[tuple[Explorer, Origin]] = []  # The last comes first.
        self._current: Origin | None = None
        self._warmed: set[int] = set()  # Events.
        self._moves = 0
        ui.model.follow(self._pointed, Topic.PIXEL)
        ui.model.follow(self._edited, Topic.EDITS)

    def prepare(self, explorer: Explorer, origins: list[Origin]) -> None:
        self._wanted = [(explorer, origin) for origin in origins]
        self._start(self._work)

    def give_way_to(self, origin: Origin | None) -> None:
        """Work on that very hop goes on, and the hop waits for it."""
        self._wanted, self._moves = [], self._moves + 1
        if origin is None or self._current is not origin:
            self._ui.jobs.cancel(_LANE)

    def _edited(self) -> None:
        self._warmed.clear()
        self.give_way_to(None)

    def _pointed(self) -> None:
        if self._ui.pane is self._ui.image and self._ui.model.event not in self._warmed:
            self._moves += 1
            self._ui.after(_REST_SECONDS, partial(self._warm, self._moves))

    def _warm(self, moves: int) -> None:
        """Most of a first hop is compiling, which serves for the pixels round this one too."""
        from engine.debug.origins.explorer import Explorer

        model, explorer = self._ui.model, Explorer(self._ui.workspace.replay)
        if moves != self._moves or model.shown is None or self._ui.jobs.busy():
            return
        place = place_in(model.shown.view, *model.cursor, model.sample)
        horizon = explorer.replay.session.timeline.rank(model.event) + 1
        channels = channels_on_show(self._ui, explorer, place)
        self._warmed.add(model.event)

        def work(job: Job) -> None:
            with explorer.serving(job):
                _explore(explorer.pixel(place, horizon, channels))

        self._start(work)

    def _start(self, work: Callable[[Job], None]) -> None:
        self._ui.jobs.start(_LANE, work, failed=lambda why: None, queued=True)

    def _work(self, job: Job) -> None:
        from engine.debug.origins.weighing import past_copies

        while self._ui.jobs.busy("debugger") and not job.cancelled:  # This hop's own comes first.
            time.sleep(_POLL_SECONDS)
        while wanted := self._wanted:
            explorer, self._current = wanted.pop()
            with explorer.serving(job):
                _explore(self._current)
                _explore(past_copies(self._current))


def channels_on_show(ui: Ui, explorer: Explorer, place: TexelPlace) -> list[int]:
    """Or the way might follow an alpha that nobody sees."""
    shown = channel_indices(ui.model.look.channels)
    return [each for each in explorer.channels_of(place) if each in shown]


def _explore(origin: Origin) -> None:
    from engine.debug.origins.weighing import relayed, sources_of

    sources_of(value := relayed(origin)[-1])
    if value.stop:
        value.stop.step()
