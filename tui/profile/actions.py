"""The profiler's actions. Its views, and the engine behind them, are imported on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tui.actions.needs import FRAME, IMAGE
from tui.actions.registry import Section, action
from tui.actions.tools import OVERLAYS
from tui.tools.diff import SECTIONS

if TYPE_CHECKING:
    from engine.replay import Replay
    from tui.app import Framestep
    from tui.profile.profiler import Profiler
    from tui.tools.tool import Query, Row

_SECTION = Section.TOOLS


def _profiler(ui: Framestep) -> Profiler:
    from tui.profile.profiler import profiler_of

    return profiler_of(ui)


def _cost_changes(query: Query, original: Replay) -> list[Row]:
    from tui.profile.reports import change_rows

    return change_rows(query, original)


action("profile", _SECTION, "Profile: bottlenecks and counters", "P", "profile", FRAME)(
    lambda ui: _profiler(ui).show_report()
)
action("profile_scope", _SECTION, "Profile the frame, a marker or the event", ";", "scope", FRAME)(
    lambda ui: _profiler(ui).choose_scope()
)
action("timeline", _SECTION, "Timeline of the frame, modelled", "|", "timeline", FRAME)(
    lambda ui: _profiler(ui).show_timeline()
)
action("experiments", _SECTION, "Experiments: what would be faster?", "%", "experiments", FRAME)(
    lambda ui: _profiler(ui).show_experiments()
)
action("instructions", _SECTION, "Instruction trace of the event", "I", "instructions", FRAME)(
    lambda ui: _profiler(ui).show_instructions()
)
action("costs", _SECTION, "Cost columns beside events and source lines", "$", "costs", FRAME)(
    lambda ui: _profiler(ui).toggle_costs()
)
action("sort_events", _SECTION, "Sort the events by a counter", "^", "sort", FRAME)(
    lambda ui: _profiler(ui).choose_order()
)
action("heat_map", _SECTION, "Cost heat map", "", "", IMAGE)(
    lambda ui: ui.model.show_overlay(_profiler(ui).heat_map())
)
action("gpu", _SECTION, "Choose the GPU to model", "", "", FRAME)(
    lambda ui: _profiler(ui).choose_gpu()
)
action("export_trace", _SECTION, "Export the timeline for Perfetto", "", "", FRAME)(
    lambda ui: _profiler(ui).export_trace()
)
OVERLAYS.append(lambda ui: _profiler(ui).heat_map())
SECTIONS.append(_cost_changes)
