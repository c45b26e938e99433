"""The event list."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial

from textual.app import ComposeResult

from engine.capture.errors import CaptureError
from engine.capture.model import EventKind
from engine.questions.events import skipped
from engine.questions.passes import passes
from engine.replay import Job
from engine.workspace.trees.events import EventRow, EventTree, filter_pattern
from engine.workspace.trees.filtering import events_matching
from engine.workspace.trees.outline import Entry, GroupKey, GroupKind, Item, Outline
from engine.workspace.trees.passes import DEPTH_ONLY, Pass, find_passes
from engine.workspace.trees.skipped_events import plainly_skipped
from engine.workspace.wording import counted
from tui import subjects
from tui.interface.panes import Column
from tui.interface.ui import PaneHost
from tui.model import SHADING, Topic
from tui.panes.pane import ListPane
from tui.text import Line, clip, plain, spread
from tui.widgets.lines import Lines
from tui.widgets.prompt import Choice, Question

_MAX_INDENT = 12
_FRAME_ROWS = 2
_ALL_ROWS = 1 << 16
_ROOM_FOR_CALL_NAMES = 56


class EventsPane(ListPane):
    KEY = "events"
    HELP = (
        "The frame's calls, under their markers and passes. The other panes show the frame as it "
        "is after the selected one; a group stands for its last work. {left} and {right} fold. "
        "{search} filters by text or regular expression, or by target:NAME, uses:NAME or "
        "shader:NAME, and {cancel} clears the filter. ✗ marks a call that is not replayed. A "
        "call's arguments are under Call in the pipeline pane."
    )

    def __init__(self, ui: PaneHost) -> None:
        super().__init__(ui)
        self.listed: Sequence[Entry] = ()
        self.passes: Sequence[Pass] = ()
        self.shows_passes = True  # The user has a group in hand, and not one call.
        self.on_outline: Callable[[], None] = lambda: None  # That, or the passes, have changed.
        self.all_calls = False
        self.filter = ""
        self.queue: int | None = None
        self.columns: Sequence[Column] = ()
        self.sorted_by: Column | None = None
        self.draws = 0
        self._outline = self._listed_from = Outline(())
        self._opened: dict[GroupKey, bool] = {}
        self._pass_titles: Sequence[str] | None = (
            None  # Of the passes, once their readers are known.
        )
        self._pass_of: dict[int, int] = {}
        self._holding: set[GroupKey] = set()  # The groups round the selected event.
        self._heading = Lines(ui)
        self._heading.on_pick = self._heading_clicked
        self._choosing = False
        self._tree: EventTree | None = None
        self._uncompiled: dict[int, str] | None = None
        self.rows.tint = partial(self.rows.cursor_tint, inactive="selected")
        self.rows.on_reshape = self._show_heading
        self.model.follow(self._reveal, Topic.EVENT)
        self.model.follow(self._find_skipped, Topic.FRAME)
        self.model.follow(self._name_passes, Topic.FRAME)
        self.model.follow(self._follow_tree, Topic.FRAME)

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.rows

    def on_mount(self) -> None:
        self.entitle("Events")
        self.notice("Listing the events…")
        self.relist()

    def hints(self) -> Sequence[str]:
        of_draws = "why_nothing", "vertices", "skip_event"
        return "debug", "passes", "search", "all_calls", *of_draws, "go_to"

    @property
    def rows_wanted(self) -> int:
        """A filter leaves the pane its size, or it would jump at every key."""
        return _ALL_ROWS if self.filter or not self.listed else len(self.listed) + _FRAME_ROWS

    @property
    def entry(self) -> Entry | None:
        return self.listed[self.rows.cursor] if self.rows.count else None

    def set_columns(self, columns: Sequence[Column], sorted_by: Column | None = None) -> None:
        """Sorting lists the work alone, largest first. A click on a title sorts by it."""
        self.columns, self.sorted_by = columns, sorted_by
        self._show_heading()
        self.relist()

    def set_filter(self, text: str) -> None:
        self.filter = text
        self.relist()

    def toggle_all_calls(self) -> None:
        self.all_calls = not self.all_calls
        self.relist()

    def choose_queue(self) -> None:
        def choose(queue: int | None) -> None:
            self.queue = queue
            self.relist()

        queues = [(None, "All queues"), *self.ui.workspace.events.queues.items()]
        self.ui.choose("Queue", [Choice(name, partial(choose, n)) for n, name in queues])

    def _follow_tree(self) -> None:
        if self._tree is not self.ui.workspace.events:
            self.relist()

    def relist(self) -> None:
        tree, order, all_calls = self.ui.workspace.events, self.sorted_by, self.all_calls
        self._tree = tree
        text, queue, has_columns = self.filter, self.queue, bool(self.columns)

        def work(job: Job) -> tuple[Outline, Sequence[Pass], int]:
            replay = self.model.replay(job)
            found = self.passes or find_passes(replay.session.timeline, tree)
            among = events_matching(text, replay, tree)
            pattern = filter_pattern(text) if text and among is None else None
            rows = tree.rows(all_calls=all_calls, pattern=pattern, among=among, queue=queue)
            if order:
                work_alone = (row for row in rows if not row.is_group)
                rows = sorted(work_alone, key=lambda row: -(order.value(row.id) or 0))
            # The columns have figures only for calls and markers.
            outline = Outline(rows, () if has_columns else found, folds=not text)
            return outline, found, self.draws or tree.count(EventKind.DRAW)

        def done(result: tuple[Outline, Sequence[Pass], int]) -> None:
            self._outline, found, self.draws = result
            if found is not self.passes:
                self.passes = found
                self._pass_of = {event: n for n, each in enumerate(found) for event in each.events}
            self._show_event()
            title = "Events" if queue is None else tree.queues[queue]
            notes = ("all calls" if all_calls else "", f"/{text}" if text else "")
            self.entitle(title, " · ".join(filter(None, notes)))
            if not self.model.replays:  # Not sooner, or the two would slow each other down.
                self.ui.arrange()
                self.on_outline()
                self.model.edited()

        self.model.jobs.start("events", work, done, self.failed, activity="Listing the events")

    def _show_event(self) -> None:
        """Puts the cursor on the selected event, or on the folded group that holds it."""
        event = self.model.event
        path = self._path_to(event)
        self._holding = {item.key for item in path[:-1]}
        opening = {} if self.shows_passes else dict.fromkeys(self._holding, True)
        if opening.items() - self._opened.items() or self._listed_from is not self._outline:
            self._opened |= opening
            self._unfold()
        near = bisect_right(self.listed, event, key=lambda entry: entry.id) - 1
        if path and (near < 0 or all(self.listed[near].item is not item for item in path)):
            # Sorting, and queues that take turns, leave the list out of order.
            own = set(map(id, path))
            near = max(n for n, entry in enumerate(self.listed) if id(entry.item) in own)
        self.rows.place(near)

    def _path_to(self, event: int) -> list[Item]:
        if self.sorted_by:
            return [item for item in self._outline.items if item.row.id == event]
        return self._outline.path_to(event)

    def _unfold(self) -> None:
        self.listed, self._listed_from = self._outline.entries(self._opened), self._outline
        nothing = (
            "No event matches. {cancel} clears the filter."
            if self.filter
            else "No GPU work. {all_calls} lists all calls."
        )
        self.rows.show(len(self.listed), None, [[(self.ui.keymap.fill(nothing), "dim")]])

    def _reveal(self) -> None:
        event = self.model.event
        if self._choosing:
            self._holding = {item.key for item in self._path_to(event)[:-1]}
        elif self.model.replays:
            self.shows_passes = False
            if self._path_to(event):
                self._show_event()
            else:
                self.all_calls |= not self.ui.workspace.events.all[event].is_work
                self.filter, self.queue = "", None
                self.relist()

    def go_to_event(self, event: int) -> None:
        """It is brought into sight even if it is selected already."""
        self.model.select(event)
        self._reveal()
        self.on_outline()

    def pass_of(self, event: int) -> int | None:
        return self._pass_of.get(event)

    def title_of(self, number: int) -> str:
        return self._pass_titles[number] if self._pass_titles else self.passes[number].title

    def _name_passes(self) -> None:
        """Only its readers tell a shadow map from other depth."""

        def work(job: Job) -> list[str]:
            found = passes(self.model.replay(job), self.ui.workspace.events)
            return [each.title for each in found.passes]

        def done(titles: list[str]) -> None:
            self._pass_titles = titles
            self.rows.redraw()
            self.on_outline()

        if self._pass_titles is None and any(each.title == DEPTH_ONLY for each in self.passes):
            self._pass_titles = ()
            self.model.jobs.start("passes", work, done, failed=lambda why: None)

    def step_pass(self, direction: int) -> None:
        rank = self.ui.workspace.replay.session.timeline.rank
        ends = [each.events[-1] for each in self.passes][::direction]
        beyond = (end for end in ends if (rank(end) - rank(self.model.event)) * direction > 0)
        if (found := next(beyond, None)) is None:
            raise CaptureError(f"There is no {'later' if direction > 0 else 'earlier'} pass")
        self.select_pass(found)

    def select_pass(self, last: int) -> None:
        """By its last event, without unfolding it."""
        self._select(last, as_group=True)
        self._show_event()

    def _select(self, event: int, *, as_group: bool) -> None:
        is_same = event == self.model.event
        self.shows_passes, self._choosing = as_group, True
        try:
            self.model.select(event)
        finally:
            self._choosing = False
        if is_same:
            self.on_outline()

    def _find_skipped(self) -> None:
        """First those that are plain to see. Then those that take compiling every shader to find,
        which an edit can only make fewer."""
        tree, model = self.ui.workspace.events, self.model

        def plain(known: dict[int, str]) -> None:
            model.skipped = (self._uncompiled or {}) | known
            self.rows.redraw()
            if self._uncompiled != {}:
                model.jobs.start("skipped", compiling, partial(rest, known))

        def compiling(job: Job) -> dict[int, str]:
            return skipped(model.replay(job))

        def rest(known: dict[int, str], found: dict[int, str]) -> None:
            self._uncompiled = {event: why for event, why in found.items() if event not in known}
            model.skipped = self._uncompiled | known
            self.rows.redraw()

        model.jobs.start("skipped", lambda job: plainly_skipped(model.replay(job), tree), plain)

    def nearest_work(self, direction: int) -> int | None:
        events, start = self.ui.workspace.capture.events, self.model.event + direction
        ahead = range(start, len(events)) if direction > 0 else range(start, -1, -1)
        return next((n for n in ahead if events[n].kind in SHADING), None)

    def step_work(self, direction: int) -> None:
        if (found := self.nearest_work(direction)) is None:
            raise CaptureError(
                f"There is no {'later' if direction > 0 else 'earlier'} draw or dispatch"
            )
        self.model.select(found)

    def moved(self) -> None:
        if entry := self.entry:
            item = entry.item
            is_pass = item.group not in (None, GroupKind.RUN) and (
                item.in_pass is None or self._stands_for_pass(item)
            )
            self._select(self._last_in(item), as_group=is_pass)

    def _stands_for_pass(self, item: Item) -> bool:
        return item.group is GroupKind.PASS or (
            item.in_pass is not None and self.passes[item.in_pass].marker == item.row.id
        )

    def _last_in(self, item: Item) -> int:
        if item.group not in (None, GroupKind.MARKER):
            work = [child for child in item.children if child.in_pass is not None]
            return self._last_in((work or item.children)[-1])
        return self.ui.workspace.events.last_in(item.row.id)

    def sideways(self, direction: int) -> None:
        entry = self.entry
        if entry and entry.item.group and entry.is_open == (direction < 0):
            self.open()
        elif entry and direction < 0 and entry.depth:
            above = range(self.rows.cursor, -1, -1)
            self.place(next(n for n in above if self.listed[n].depth < entry.depth))

    def open(self) -> None:
        if (entry := self.entry) and entry.item.group:
            self._opened[entry.item.key] = not entry.is_open
            self._unfold()
        elif entry:
            self.moved()
            self.ui.turn_to("pipeline")

    def clicked(self, index: int, column: int, twice: bool) -> None:
        entry = self.listed[index]
        on_arrow = bool(entry.item.group) and column <= min(entry.depth, _MAX_INDENT) + 2
        super().clicked(index, column, on_arrow or twice)

    def search(self) -> None:
        def answered(text: str) -> None:
            self.model.jobs.start("events", lambda job: None, self._take_match, queued=True)

        hint = "Text, a regular expression, or target:NAME, uses:NAME or shader:NAME"
        self.ui.ask(Question("Filter", answered, self.filter, hint, typed=self.set_filter))

    def _take_match(self, _: None) -> None:
        entry = self.entry
        if entry and (entry.item.group or entry.id != self.model.event):
            self.place(next((n for n, each in enumerate(self.listed) if not each.item.group), 0))

    def go_to(self) -> None:
        def answered(text: str) -> None:
            self.ui.trail.remember()
            self.go_to_event(self.event_in(text))

        self.ui.ask(Question("Go to event", answered))

    def event_in(self, text: str) -> int:
        numbers, last = subjects.numbers_in(text), len(self.ui.workspace.capture.events) - 1
        if len(numbers) != 1 or not 0 <= numbers[0] <= last:
            raise CaptureError(f"An event is a number from 0 to {last}")
        return numbers[0]

    def summary(self) -> str:
        if not (entry := self.entry):
            return ""
        item, row = entry.item, entry.item.row
        path = [marker.name for marker in self.ui.workspace.events.markers(row.id)[-3:]]
        if item.group not in (None, GroupKind.MARKER):
            span = f"events {row.id} to {self._last_in(item)}"
            return " › ".join([*path, f"{plain(self._group_words(item))} · {span}"])
        why = self.model.skipped.get(row.id)
        return " › ".join([*path, f"{row.id} {row.text}"]) + (f" · skipped: {why}" if why else "")

    def line_at(self, index: int) -> Line:
        item, depth, is_open = self.listed[index]
        row = item.row
        if item.group:
            is_selected = not is_open and item.key in self._holding
            words = [("▾ " if is_open else "▸ ", "dim"), *self._group_words(item)]
        else:
            is_selected, words = row.id == self.model.event, [*self._words(row)]
        lead = ("▶" if is_selected else " ") + " " * min(depth, _MAX_INDENT)
        line: Line = [(lead, "accent"), *words]
        shown = self._columns_in_sight()
        if not shown:
            return line
        figures = [(c, c.value(row.id)) for c in shown]
        right = "".join(("" if v is None else c.text(v)).rjust(c.width + 1) for c, v in figures)
        room = self.rows.columns - len(right)
        return spread(clip(line, room - 1), [(right, "number")], self.rows.columns)

    def _group_words(self, item: Item) -> Line:
        if item.group is GroupKind.CHAIN:
            return [(f"{len(item.children):,} passes", "heading"), (" of one call each", "dim")]
        if item.group is GroupKind.RUN:
            draws = counted(sum(each.row.kind is EventKind.DRAW for each in item.children), "draw")
            pipeline = self.ui.workspace.capture.pipelines.get(item.row.pipeline)
            name = (pipeline and pipeline.name) or f"pipeline {item.row.pipeline}"
            return [(draws, "function"), (f" {name}", "")]
        if item.in_pass is None or not self._stands_for_pass(item):
            return [(item.row.name, "heading")]
        return [
            (self.title_of(item.in_pass), "heading"),
            (f" {self.passes[item.in_pass].extent}", "dim"),
        ]

    def _words(self, row: EventRow) -> Line:
        skipped = row.id in self.model.skipped
        digits = len(str(len(self.ui.workspace.capture.events) - 1))
        # In a narrow pane, what a call works on says more than its long name.
        brief = (
            row.is_work and row.detail and not skipped and self.rows.columns < _ROOM_FOR_CALL_NAMES
        )
        is_build = row.kind is EventKind.COPY and "Build" in row.name
        name = ("Build" if is_build else row.kind.capitalize()) if brief else row.name
        role = "warning" if skipped else "function" if row.kind in SHADING else "dim"
        return [
            (f"{row.id:>{digits}} ", "dim"),
            ("✗ " * skipped + name, role),
            (f" {row.detail}", "" if row.is_work else "dim"),
        ]

    def _columns_in_sight(self) -> list[Column]:
        """The one that it is sorted by, and as many others as leave room for the names."""
        room, kept = self.rows.columns - 16, []
        for column in sorted(self.columns, key=lambda each: each is not self.sorted_by):
            room -= column.width + 1
            kept += [column] * (room >= 0)
        return [column for column in self.columns if column in kept]

    def _show_heading(self) -> None:
        titles = [
            (("▼" * (c is self.sorted_by) + c.title).rjust(c.width + 1), "heading")
            for c in self._columns_in_sight()
        ]
        self._heading.show([spread([], titles, self.rows.columns)] if titles else [])

    def _heading_clicked(self, x: int) -> None:
        edge = self.rows.columns
        for column in reversed(self._columns_in_sight()):
            edge -= column.width + 1
            if x >= edge:
                self.set_columns(self.columns, None if column is self.sorted_by else column)
                return
