"""The editor on one of the workspace's files. What is typed is a draft until it is applied."""

from engine.workspace.workspace import Workspace
from tui.panes.listing import Listing
from tui.widgets.editor import Editor
from tui.widgets.surface import Host


class DraftEditor(Editor):
    def __init__(self, host: Host, workspace: Workspace) -> None:
        super().__init__(host)
        self.path: str | None = None  # None while it is closed.
        self._workspace = workspace
        self._applied = ""  # The text that its own comes from.

    @property
    def line(self) -> int:
        return self.cursor_location[0] + 1

    def begin(self, path: str, line: int, rows_above: int, width: int) -> None:
        self.path, self._applied = path, self._workspace.text(path)
        self.open(self._workspace.drafts.get(path, self._applied), line - 1, rows_above, width)

    def end(self) -> None:
        self.keep_draft()
        self.path, self.display = None, False
        self.screen.set_focus(None)

    def keep_draft(self) -> None:
        if self.path:
            text = self.text
            changed = text not in (self._applied, self._workspace.text(self.path))
            self._workspace.set_draft(self.path, text if changed else None)

    def on_text_area_changed(self) -> None:
        self._host.guard(self.keep_draft)

    def catch_up(self, listing: Listing) -> None:
        """Takes text that was applied from elsewhere, unless the user has typed over the old."""
        if self.path == listing.path:
            if self.text == self._applied != listing.text:
                place = self.cursor_location
                self.load_text(listing.text)
                self.move_cursor(place)
            self._applied = listing.text
            self.mark([problem.span for problem in listing.problems])
