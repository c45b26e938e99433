"""Trying things out: other resources and shaders, nudged numbers, and edits turned off and on."""

import posixpath
from functools import partial

from engine.capture.errors import CaptureError
from engine.replay import Job
from engine.workspace.edits import editing, shelf
from hlsl.reflection import Shape
from hlsl.sources import normalize
from tui import tools
from tui.actions.needs import EDITS, FRAME, SOURCE
from tui.actions.registry import Section, action
from tui.interface.ui import Ui
from tui.supplying import binding_question
from tui.widgets.prompt import Choice, Question

_SECTION = Section.EDITING
_NUDGES = {
    "scrub_up": ("Nudge the number under the cursor up", "ctrl+up alt+up", 1, False),
    "scrub_down": ("Nudge the number under the cursor down", "ctrl+down alt+down", -1, False),
    "scrub_up_finer": ("Nudge it up more finely", "ctrl+shift+up alt+shift+up", 1, True),
    "scrub_down_finer": ("Nudge it down more finely", "ctrl+shift+down alt+shift+down", -1, True),
}


def _nudge(steps: int, finer: bool, ui: Ui) -> None:
    from tui.scrubbing import Scrubber

    ui.kept(Scrubber).nudge(steps, finer)


for id, (title, key, steps, finer) in _NUDGES.items():
    action(id, _SECTION, title, key, "nudge", FRAME)(partial(_nudge, steps, finer))

action("edit_list", _SECTION, "List the edits, to turn each off or on", "Z", "edits", FRAME)(
    lambda ui: ui.tool.show(tools.edit_list.EDIT_LIST)
)


@action("flip_edits", _SECTION, "Flip to the other set of edits", "`", "flip", EDITS)
def _flip(ui: Ui) -> None:
    ui.changed(ui.workspace.rearrange(shelf.flipped))
    own = [e.text for e in shelf.entries(ui.workspace.edits) if not (e.other_set or e.off)]
    ui.say(f"Now: {'; '.join(own) or 'as captured'}", "note")


@action("fork_edits", _SECTION, "Copy these edits over the other set", "", "", EDITS)
def _fork(ui: Ui) -> None:
    ui.changed(ui.workspace.rearrange(shelf.forked))


@action("bind", _SECTION, "Bind a texture, buffer or sampler in the whole frame", "", "", FRAME)
def _bind(ui: Ui) -> None:
    from engine.workspace.edits.binding import is_bindable

    event = ui.model.event

    def choices(job: Job) -> list[Choice]:
        stages = ui.model.replay(job).state(event).stages
        bindings = {each.binding.name: each.binding for stage in stages for each in stage.bindings}
        return [
            Choice(name, partial(ui.ask, binding_question(ui, binding, None)), binding.shape)
            for name, binding in bindings.items()
            if is_bindable(binding) and binding.shape is not Shape.CONSTANTS
        ]

    ui.choose_later("Bind", choices)


@action("new_include", _SECTION, "Make a new include file", "", "", SOURCE)
def _new_include(ui: Ui) -> None:
    workspace, folder = ui.workspace, posixpath.dirname(ui.model.file or "")

    def answered(name: str) -> None:
        path = normalize(posixpath.join(folder, name))
        if path in workspace.capture.files or path in editing.edited_texts(workspace.edits):
            raise CaptureError(f"{path} exists already")
        ui.changed(workspace.edit_source(path, f"// {posixpath.basename(path)}\n"))
        ui.once_replayed(partial(ui.source.open_file, path))

    ui.ask(Question("New include", answered, hint="Its name, as #include will have it here"))


@action("try_shader", _SECTION, "Try a shader file in place of the event's", "", "", FRAME)
def _try_shader(ui: Ui) -> None:
    from engine.workspace.edits.trying import try_shader

    event, includes = ui.model.event, ui.workspace.document.options.includes

    def answered(file: str) -> None:
        ui.apply(lambda job: try_shader(ui.model.replay(job), event, file, includes))

    hint = "FILE or FILE:ENTRY. It gets what is bound under the same names"
    ui.ask(Question("Shader", answered, hint=hint))


@action("try_on_mesh", _SECTION, "Try this shader file on a mesh", "", "", FRAME)
def _try_on_mesh(ui: Ui) -> None:
    from engine.workspace.edits.trying import try_on_mesh

    def answered(name: str) -> None:
        ui.apply(lambda job: [try_on_mesh(ui.workspace.document, name)])

    ui.ask(Question("Mesh", answered, "sphere", "sphere, cube or an .obj file"))
