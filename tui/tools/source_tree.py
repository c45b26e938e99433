"""Which of the user's files stand for the capture's sources."""

from functools import partial

from engine.workspace.sources.local_sources import LocalFile, LocalSources
from engine.workspace.wording import counted
from tui.cells import aligned
from tui.interface.tool import Query, Report, Row, Tool
from tui.interface.ui import Ui
from tui.text import Run

_NONE = "No source tree is in use. Start framestep with --shader-dir DIR to work from one."


def opening_remark(local: LocalSources) -> str:
    """Why the frame starts with edits. `{name}` stands for that action's key."""
    count = sum(file.differs for file in local.files.values())
    text = f"The source tree differs in {counted(count, 'file')}, applied as edits: "
    return (text + "{diff} shows how, and {source_tree} lists the files") * bool(count)


def _load(query: Query) -> Report:
    files = sorted(query.workspace.local.files.items())
    lines = aligned([(path, ""), _state(file), (_where(file), "dim")] for path, file in files)
    rows = [
        Row(line, partial(_visit, path), detail=_where(file))
        for line, (path, file) in zip(lines, files, strict=True)
    ]
    return Report("Source tree", rows or query.paragraph(_NONE, "dim"), caveats=())


def _state(file: LocalFile) -> Run:
    if file.match.local is None:
        return f"✗ {file.match.how}", "warning"
    return ("● differs", "changed") if file.differs else ("✓ same", "good")


def _where(file: LocalFile) -> str:
    match = file.match
    if match.candidates:
        return "settle it with --source-map: " + ", ".join(map(str, match.candidates))
    return (
        f"{match.local} ({match.how} match)"
        if match.local
        else "no local file matches, so it is as captured"
    )


def _visit(path: str, ui: Ui) -> None:
    ui.source.visit(path, 1)


SOURCE_TREE: Tool = Tool(
    "Source tree",
    "Each captured source, the local file that stands for it, and whether the two differ. {open} "
    "shows one; {write_back} writes its edited text to the local file.",
    _load,
)
