"""The app: it lays the panes out, and hands each key to an action."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.events import Event, Key, MouseDown, MouseUp
from textual.geometry import Region
from textual.screen import Screen
from textual.widget import Widget

from engine.capture.edits import Edit
from engine.capture.errors import CaptureError
from engine.capture.findings import Invocation
from engine.capture.resources import TextureView
from engine.replay import Job
from engine.workspace.config import Config
from engine.workspace.nodes import ResourceLink, ShaderLink
from engine.workspace.sources.merging import Conflict
from engine.workspace.workspace import Workspace
from hlsl.keeping import Keeper
from tui import bars, resuming, subjects, tools
from tui.actions import ACTIONS, Keymap
from tui.conflicts import conflict_question, layout_question
from tui.debugging import Debugging
from tui.interface.panes import AnyPane
from tui.jobs import Jobs, explain
from tui.keyboard import Keyboard
from tui.layout.regions import Needs, Places, arrange
from tui.layout.splits import Splits
from tui.layout.tasks import TaskFollower
from tui.lookahead import Lookahead
from tui.model import Model, Topic
from tui.panes.events import EventsPane
from tui.panes.image import ImagePane
from tui.panes.pane import Pane
from tui.panes.pipeline import PipelinePane
from tui.panes.source import SourcePane
from tui.panes.strip import Strip
from tui.panes.tool import ToolPane
from tui.panes.variables import VariablesPane
from tui.supplying import Supplier
from tui.terminal import Graphics
from tui.text import Run
from tui.theme import THEMES, Palette
from tui.trail import Trail
from tui.widgets.lines import Lines
from tui.widgets.picture_app import PictureApp
from tui.widgets.prompt import Choice, Prompt, Question

if TYPE_CHECKING:
    from engine.questions.debug_session import Move

_TICK_SECONDS = 0.15


class _Backdrop(Screen[None]):
    BLANK = True  # The panes cover it, so it is not worth painting with care.


class Framestep(PictureApp, Keeper, inherit_bindings=False):
    CSS = """
    Screen { overflow: hidden hidden; }
    .bar, Prompt { position: absolute; }
    .edge { background: $panel; }
    """
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = None

    workspace: Workspace
    model: Model
    debugging: Debugging
    events: EventsPane
    source: SourcePane
    image: ImagePane
    tool: ToolPane
    trail: Trail
    tasks: TaskFollower
    splits: Splits

    def __init__(
        self,
        workspace: Workspace,
        config: Config,
        event: int | None = None,
        invocation: Invocation | None = None,
        graphics: Graphics | None = None,
    ) -> None:
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        if event is not None:
            workspace.replay.bound(event)  # It knows how to say that there is no such event.
        self.workspace = workspace
        self.config = config
        self.keymap = Keymap(config.keys)
        self.use_graphics(graphics or Graphics())
        self.animation_level = "none"
        for theme in THEMES:
            self.register_theme(theme)
        self.palette = self._palette_for(config.theme or "dark")
        self.jobs = Jobs(self.call_later, partial(self.say, role="error"), self._bars_are_stale)
        self.model = Model(workspace, self.jobs, event)
        self.debugging = Debugging(self.model, self.say)
        self.events, self.pipeline = EventsPane(self), PipelinePane(self)
        self.source, self.image = SourcePane(self), ImagePane(self)
        self.variables, self.tool = VariablesPane(self), ToolPane(self)
        panes = self.events, self.pipeline, self.source, self.image, self.variables, self.tool
        self.panes: dict[str, Pane] = {pane.KEY: pane for pane in panes}
        self.pane: Pane = self.events
        self.strip = Strip(self, self.events)
        self.prompt = Prompt(self, self.arrange)
        self.header, self.footer = Lines(self, "bar edge"), Lines(self, "bar edge")
        self.status = Lines(self, "bar")
        self.keyboard = Keyboard(self)
        self.zoomed = False
        self.tasks, self.splits = TaskFollower(), Splits()
        self.message: tuple[str, str] = ("", "")
        self.agreement: Run = ("", "")
        self.trail = Trail(self)
        self._opened_at = event, invocation
        self.events.shows_passes = event is None
        self._places: dict[Widget, Region | None] = {}
        self._after_replay: list[Callable[[], None]] = []
        self._questions: dict[str, tuple[Question, Callable[[], object]]] = {}  # By their hints.
        self._ticking = self._bars_pending = False

    def get_default_screen(self) -> Screen[None]:
        return _Backdrop(id="_default")

    def compose(self) -> ComposeResult:
        yield from (self.header, *self.panes.values(), self.strip)
        yield from (self.status, self.prompt, self.footer)

    def on_mount(self) -> None:
        workspace = self.workspace
        self.footer.on_pick = self._footer_clicked
        self.model.follow(self._replayed, Topic.FRAME)
        self.model.follow(self.arrange, Topic.IMAGE, Topic.PAUSE)
        self.kept(Supplier)
        self.kept(Lookahead)
        recoveries = workspace.keep_state()
        resuming.begin(self, *self._opened_at, unsaved_work=bool(recoveries))
        self.once_replayed(partial(tools.agreement.measure, self))
        if note := workspace.document.note:
            self.say(note.capitalize(), "warning")
        self.turn_to("source" if workspace.document.shader_file else "events")
        workspace.watch(
            lambda paths: self.from_thread(partial(self._files_changed, paths)),
            lambda error: self.from_thread(partial(self._watching_failed, error)),
            poll=self.config.poll,
        )
        if workspace.local.active:
            warnings = "; ".join(workspace.local.warnings())
            remark = self.keymap.fill(tools.source_tree.opening_remark(workspace.local))
            self.say(warnings or remark, "warning" if warnings else "note")
        if recoveries:
            resuming.offer(self, recoveries[0])

    def on_unmount(self) -> None:
        self.source.editor.keep_draft()
        self.jobs.close()
        self._keep_position()

    def exit(self, *args: object, **options: object) -> None:
        self.clear_pictures()
        super().exit()

    def panic(self, *renderables: RenderableType) -> None:
        self._return_code = 1  # Textual would leave it at 0.
        super().panic(*renderables)

    # What actions and panes call, as `tui.interface.ui` lists it.

    def say(self, text: str, role: str = "") -> None:
        """It stays in the status line until the next key."""
        self.message = text, role
        self._bars_are_stale()

    def guard(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self.say(explain(error), "error")

    def perform(self, id: str) -> None:
        self.source.editor.keep_draft()
        if obstacle := ACTIONS[id].obstacle(self):
            self.say(self.keymap.fill(obstacle), "warning")
        else:
            ACTIONS[id].run(self)

    def ask(self, question: Question) -> None:
        self.source.stop_editing()
        self.prompt.ask(question)

    def ask_in_turn(self, question: Question, applies: Callable[[], object] = lambda: True) -> None:
        """For a question that the user did not call for. It waits for any that is open, whose
        answer may settle it too."""
        if not (self.prompt.question and self.prompt.question.hint == question.hint):
            self._questions[question.hint] = question, applies
            self._bars_are_stale()

    def choose(self, label: str, choices: Sequence[Choice]) -> None:
        self.ask(Question(label, choices=choices))

    def choose_later(self, label: str, choices: Callable[[Job], Sequence[Choice]]) -> None:
        """For choices that take work to list. Keys that are typed meanwhile wait for them."""
        self.jobs.start("choices", choices, partial(self.choose, label), activity="Listing")

    def apply(self, edits: Callable[[Job], list[Edit]]) -> None:
        def done(made: list[Edit]) -> None:
            self.changed(self.workspace.apply(made))

        self.jobs.start("override", edits, done, activity="Applying", queued=True)

    def apply_drafts(self, paths: Iterable[str]) -> None:
        changed, conflicts = [], []
        for path in paths:
            try:
                changed += [path] if self.workspace.apply_draft(path) else []
            except Conflict as conflict:
                conflicts.append(conflict)
        self.source.editor.reload()
        self.changed(bool(changed))
        if not set(changed).isdisjoint(self.workspace.unwritten()):
            remark = "Applied here only. {write_back} writes it to your file"
            self.say(self.keymap.fill(remark), "note")
        for each in conflicts:
            self.ask_in_turn(conflict_question(self, each))

    def changed(self, changed: bool) -> None:
        """Takes the result of a change to the workspace's edits."""
        if changed or self.workspace.stale:
            self.model.edited()
        else:
            self.say("Nothing has changed")

    def once_replayed(self, work: Callable[[], None]) -> None:
        self._after_replay.append(work)

    def start_debugging(self, find: subjects.Find, first: Move = lambda debugger: None) -> None:
        self.debugging.start(find, first)
        self.turn_to("source")

    def follow(self, link: ShaderLink | ResourceLink) -> None:
        self.trail.remember()
        if isinstance(link, ShaderLink):
            self.source.show_shader(link.shader)
            self.turn_to("source")
        elif isinstance(link.view, TextureView):
            self.model.show_view(link.view)
            self.turn_to("image")
        else:
            self.tool.show(tools.buffer.buffer_tool(link.view))

    def theme_names(self) -> list[str]:
        return sorted(self.available_themes, key=lambda name: name not in ("dark", "light"))

    def use_theme(self, name: str) -> None:
        self.palette = self._palette_for(name)
        for widget in self.screen.walk_children(Widget):
            widget.refresh()

    def _palette_for(self, name: str) -> Palette:
        if name not in self.available_themes:
            raise CaptureError(f"there is no theme {name!r}: try {', '.join(self.theme_names())}")
        self.theme = "ansi-dark" if self.no_color else name
        return Palette(
            dark=self.available_themes[name].dark,
            colorless=self.no_color,
            graphics=self.graphics,
        )

    # Focus and layout.

    def turn_to(self, name: str, rearrange: bool = True) -> None:
        """A click does not rearrange, or the pane would move from under the mouse."""
        if name != "source":
            self.source.stop_editing()
        self.pane = self.panes[name]
        self.tasks.focused(name)
        for pane in self.panes.values():
            pane.set_current(pane is self.pane)
        if rearrange:
            self.arrange()
        self._bars_are_stale()

    def cycle(self, direction: int) -> None:
        empty = {"tool": not self.tool.tool, "variables": not self.debugging.active}
        names = [name for name in self.panes if name == self.pane.KEY or not empty.get(name)]
        self.turn_to(names[(names.index(self.pane.KEY) + direction) % len(names)])

    def next_layout(self) -> None:
        self.zoomed = False
        self.tasks.choose_next()
        chosen = self.tasks.task
        if self.pane.KEY not in self._regions(self.size.region):
            self.turn_to("image" if not self.tool.tool else "tool", rearrange=False)
            self._follow_task()
            self.tasks.task = chosen
        self.arrange()

    def _follow_task(self) -> None:
        self.tasks.follow(
            self.pane.KEY,
            self.tool.tool.task if self.tool.tool else None,
            paused=self.debugging.active,
            costs=bool(self.events.columns),
            width=self.size.width,
        )

    def _regions(self, area: Region) -> Places:
        across, down = self.model.shown.size if self.model.shown else (16, 9)
        needs = Needs(
            self.tasks.task,
            self.pane.KEY,
            zoomed=self.zoomed,
            paused=self.debugging.active,
            tool_rows=self.tool.rows_wanted,
            event_rows=self.events.rows_wanted,
            figures=sum(column.width + 1 for column in self.events.columns),
            aspect=down / across,
            thumbnails=self.strip.is_wanted,
            shift=self.splits.of(self.tasks.task),
        )
        return arrange(area, needs)

    def arrange(self) -> None:
        (width, height), asking = self.size, self.prompt.question is not None
        rows = min(self.prompt.rows_needed if asking else len(self.status.lines) or 1, height // 2)
        area = Region(0, 1, width, max(1, height - rows - 2))
        self._follow_task()
        if self.pane.KEY not in (regions := self._regions(area)):
            self.tasks.forget_choice()
            regions = self._regions(area)
        bottom = Region(0, height - rows - 1, width, rows)
        places: dict[Widget, Region | None] = {
            **{pane: regions.get(name) for name, pane in self.panes.items()},
            self.strip: regions.get("thumbnails"),
            self.header: Region(0, 0, width, 1),
            self.status: None if asking else bottom,
            self.prompt: bottom if asking else None,
            self.footer: Region(0, height - 1, width, 1),
        }
        for widget, region in places.items():
            if widget not in self._places or region != self._places[widget]:
                widget.display = region is not None
                if region:
                    widget.styles.offset = region.offset
                    widget.styles.width, widget.styles.height = region.size
        self._places = places
        self.strip.fit(regions.get("thumbnails", Region()).size)

    def width_of(self, pane: AnyPane) -> int:
        """As last arranged, which the pane itself learns only when the screen is next painted."""
        region = self._places.get(self.panes[pane.KEY])
        return region.width if region else self.size.width

    def on_resize(self) -> None:
        self.call_later(self.arrange)
        self._bars_are_stale()

    # Input.

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key) and not event.is_forwarded:
            await self.keyboard.press(event)
            return
        if isinstance(event, MouseDown):
            self.say("")
        await super().on_event(event)
        if isinstance(event, MouseUp):  # The pane under it has yet to hear of the click.
            self.set_timer(_TICK_SECONDS / 3, self._bars_are_stale)

    def _footer_clicked(self, column: int) -> None:
        if id := bars.hint_at(bars.hints(self, self.size.width), column):
            self.perform(id)

    # Keeping up.

    def after(self, seconds: float, work: Callable[[], object]) -> None:
        self.set_timer(seconds, partial(self.guard, work))

    def from_thread(self, work: Callable[[], None]) -> None:
        self.call_later(self.guard, work)

    def _files_changed(self, paths: list[str]) -> None:
        self.say(f"Reloaded {', '.join(paths)}", "note")
        self.model.edited()

    def _watching_failed(self, error: CaptureError) -> None:
        if isinstance(error, Conflict):
            self.ask_in_turn(
                conflict_question(self, error), lambda: error.path in self.workspace.conflicts
            )
        else:
            self.say(str(error), "error")

    def _replayed(self) -> None:
        waiting, self._after_replay = self._after_replay, []
        for work in waiting:
            self.guard(work)
        status = self.workspace.status
        if status.unsettled:
            question = layout_question(self, f"{status.unsettled}.")
            self.ask_in_turn(question, lambda: status.edits == self.workspace.edits)
        elif status.problem and not self.source.display:
            self.say(status.problem, "error")
        elif status.moves:
            self.say("The " + "; ".join(map(str, status.moves)), "warning")

    def _bars_are_stale(self) -> None:
        if not self._bars_pending:
            self._bars_pending = True
            self.call_later(self._catch_up)

    async def _catch_up(self) -> None:
        await self.keyboard.catch_up()
        while self._questions and not self.prompt.question:
            question, applies = self._questions.pop(next(iter(self._questions)))
            if applies():
                self.ask(question)
        self.guard(self._show_bars)
        self._bars_pending = False
        if not self._ticking:
            self._ticking = True
            self.set_timer(_TICK_SECONDS, self._tick)

    def _show_bars(self) -> None:
        width = self.size.width
        self.header.show([bars.header(self, width)])
        self.status.show(bars.status_lines(self, width))
        self.arrange()
        self.footer.show([bars.footer(bars.hints(self, width))])

    def _tick(self) -> None:
        """Only after something has happened, or while a job runs: an idle app does nothing."""
        self._ticking = False
        self._keep_position()
        if self.jobs.busy():
            self._bars_are_stale()
        elif self.model.opened:
            self.kept(_preload)

    def _keep_position(self) -> None:
        if self.model.ready and not self._after_replay and not self.jobs.busy("debugger"):
            self.workspace.set_position(resuming.position_of(self))


def _preload(app: Framestep) -> None:
    """A launch leaves out the tools and the debugger. They are imported before a key needs them."""
    app.jobs.start("imports", lambda job: [getattr(tools, name) for name in tools.__all__])
