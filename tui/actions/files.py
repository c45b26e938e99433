"""Saving, exporting, copying, and the app itself."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from engine.capture.atomic import write_atomically
from engine.capture.errors import CaptureError
from engine.replay import Job
from engine.workspace.options import invocation_words
from engine.workspace.sources.merging import Conflict
from engine.workspace.wording import first_few
from hlsl.folders import user_folder
from tui import command_lines, tools
from tui.actions.needs import EDITS, FRAME, IMAGE, SOURCE
from tui.actions.registry import ACTIONS, Section, action
from tui.conflicts import conflict_question
from tui.interface.ui import Ui
from tui.pictures import export_image
from tui.save_as import require_new, write_as
from tui.widgets.prompt import Choice, Question

_SECTION = Section.FILES


@action("save", _SECTION, "Save the capture and its edits as .fstep", "W", "save")
def _save(ui: Ui) -> None:
    outside = ui.workspace.document.outside_includes()

    def write(job: Job, path: Path, overwrite: bool) -> None:
        ui.workspace.save(path, overwrite=overwrite, outside_includes=bool(outside))

    save = partial(write_as, ui, "Save as", ui.workspace.save_path, write)
    if outside:
        hint = f"It includes {first_few(outside)}, from outside its folder and the -I folders."
        choices = [Choice("Do not save", lambda: None), Choice("Pack those files too", save)]
        _after_drafts(ui, partial(ui.ask, Question("Pack them?", hint=hint, choices=choices)))
    else:
        _after_drafts(ui, save)


def _after_drafts(ui: Ui, write: Callable[[], None]) -> None:
    """Only applied text is written, so text that is still being typed is asked about first."""

    def apply() -> None:
        ui.apply_drafts(ui.workspace.drafts)
        if not ui.workspace.drafts:
            write()

    if drafts := list(ui.workspace.drafts):
        choices = [Choice("Apply it first", apply), Choice("Leave it out", write)]
        hint = f"Text typed in {first_few(drafts)} has not been applied."
        ui.ask(Question("Typed text", hint=hint, choices=choices))
    else:
        write()


@action("export_patch", _SECTION, "Export the source edits as a patch", "", "", EDITS)
def _export_patch(ui: Ui) -> None:
    def write(job: Job, path: Path, overwrite: bool) -> None:
        if not (patch := ui.workspace.patch()):
            raise CaptureError("No source file has been edited")
        require_new(path, overwrite)
        write_atomically(path, patch)

    usual = Path(ui.workspace.save_path.with_suffix(".patch").name)
    _after_drafts(ui, partial(write_as, ui, "Export patch as", usual, write))


@action("export_image", _SECTION, "Export the image", "", "", IMAGE)
def _export_image(ui: Ui) -> None:
    event, shown = ui.model.event, ui.model.shown
    assert shown
    look = ui.image.look(shown)

    def write(job: Job, path: Path, overwrite: bool) -> None:
        require_new(path, overwrite)
        export_image(shown, look, path)

    hint = ".png as it is shown, at full size; .exr or .npy for the exact values"
    write_as(ui, "Export image as", Path(f"event-{event}.png"), write, hint)


@action("write_back", _SECTION, "Write this file back to the source tree", "", "", SOURCE)
def _write_back(ui: Ui) -> None:
    workspace, path = ui.workspace, ui.model.file or ""

    def work(job: Job) -> Path | Conflict:
        try:
            return workspace.write_back(path)
        except Conflict as conflict:
            return conflict

    def done(written: Path | Conflict) -> None:
        catch_up()
        if isinstance(written, Conflict):
            ui.ask(conflict_question(ui, written, write))
        elif others := workspace.unwritten():
            ui.say(f"Wrote {written}, but not yet {first_few(others)}", "warning")
        else:
            ui.say(f"Wrote {written}", "good")

    def failed(problem: str) -> None:
        catch_up()
        ui.say(problem, "error")

    def catch_up() -> None:
        if workspace.stale:
            ui.model.edited()

    def write() -> None:
        ui.jobs.start("files", work, done, failed, queued=True)

    write()


@action("copy_command", _SECTION, "Copy the command line for this view", "y", "copy", FRAME)
def _copy_command(ui: Ui) -> None:
    words = ["framestep", *ui.workspace.document.command_words(), "--event", str(ui.model.event)]
    if pause := ui.debugging.pause:
        words += invocation_words(pause.trace.invocation)
    elif ui.model.pixel:
        words += ["--pixel", "{},{}".format(*ui.model.cursor)]
    shell = " (quoted for PowerShell)" if command_lines.needs_powershell(words) else ""
    unsaved = " (unsaved edits are not in it)" if ui.workspace.unsaved else ""
    _copy(ui, command_lines.for_pasting(words), shell + unsaved)


@action("copy_text", _SECTION, "Copy the row or value under the cursor", "Y")
def _copy_text(ui: Ui) -> None:
    _copy(ui, ui.pane.copied())


def _copy(ui: Ui, text: str, caution: str = "") -> None:
    """A terminal never says whether it took the text, so there is always a file too."""
    ui.copy_to_clipboard(text)
    fallback = user_folder("state") / "copied.txt"
    fallback.parent.mkdir(parents=True, exist_ok=True)
    fallback.touch(0o600)  # Other users of the machine have no business with it.
    write_atomically(fallback, f"{text}\n".encode(errors="replace"))
    ui.say(f"Copied, and kept in {fallback}{caution}: {text}", "good")


@action("theme", _SECTION, "Choose a theme")
def _theme(ui: Ui) -> None:
    ui.choose("Theme", [Choice(name, partial(ui.use_theme, name)) for name in ui.theme_names()])


@action("palette", _SECTION, "Find an action by name", ": ctrl+p", "commands")
def _palette(ui: Ui) -> None:
    listed = sorted(
        ACTIONS.values(), key=lambda a: (bool(a.obstacle(ui)), a.section is Section.MOVING)
    )
    choices = [
        Choice(a.title, partial(ui.perform, a.id), ui.keymap.names(a.id), f"{a.id} {a.label}")
        for a in listed
    ]
    if ui.model.shown:
        choices += (
            Choice(f"Visualize: {c.label}", c.pick) for c in tools.overlays.visualizer_choices(ui)
        )
    ui.choose("Do", choices)


@action("cancel", _SECTION, "Cancel, or close what is open", "escape", "close")
def _cancel(ui: Ui) -> None:
    if ui.prompt.question:
        ui.prompt.cancel()
    elif ui.source.editing:
        ui.source.stop_editing()
    elif ui.tool.tool and ui.tool.tool.abandon and ui.tool.opening:
        ui.tool.tool.abandon(ui)
    elif ui.tool.tool:
        ui.tool.dismiss()
    elif ui.jobs.interrupt():
        return
    elif ui.zoomed:
        ui.perform("maximize")
    elif ui.model.overlay:
        ui.model.show_overlay(None)
    elif ui.model.view:
        ui.model.show_view(None)
    else:
        ui.events.set_filter("")


@action("quit", _SECTION, "Quit; unsaved edits are offered back next time", "q ctrl+q", "quit")
def _quit(ui: Ui) -> None:
    ui.exit()
