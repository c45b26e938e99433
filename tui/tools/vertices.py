"""A draw's vertices, before and after the shader, with a wireframe."""

from dataclasses import field, replace
from functools import partial

from engine.capture.findings import Vertex
from engine.pipeline.signatures import POSITION
from engine.questions.vertices import vertices
from engine.replay.analysis.state import EventState
from engine.workspace.trees.settable import attribute_nodes
from hlsl.classes import dataclass
from hlsl.options import Stage
from tui import subjects
from tui.cells import table_rows
from tui.interface.tool import Query, Report, Tool, debugging
from tui.interface.ui import Ui
from tui.model import Topic
from tui.setting import choose_setting
from tui.tools.mesh_view import MeshView
from tui.widgets.prompt import Choice, Question

_HELP = (
    "The selected draw's vertices, with the one under the cursor marked in the picture. Shift and "
    "the arrows turn it, and {zoom_in} closes in on that vertex. {view_options} switches between "
    "wireframe and shaded, and between the shader's inputs and outputs, and chooses an instance. "
    "{debug} debugs the vertex. {left} and {right} scroll."
)
_NO_VERTICES = (Stage.AMPLIFICATION, Stage.PIXEL)


def _placing_stage(state: EventState) -> Stage:
    for each in state.stages:
        shader = each.shader.reflection
        if shader and any(row.label == POSITION for row in shader.outputs):
            return shader.stage
    return Stage.MESH if state.stage(Stage.MESH) else Stage.VERTEX


@dataclass(frozen=True)
class Vertices:
    after: bool = True
    instance: int = 0
    stage: Stage | None = None  # A draw that lacks it shows its first stage that gives positions.
    view: MeshView = field(default_factory=MeshView)

    def tool(self) -> Tool:
        return Tool(
            "Vertices",
            _HELP,
            self._load,
            (Topic.FRAME, Topic.EVENT),
            ("view_options", "zoom_in", "go_to"),
            self._options,
            zoom=self.view.magnify,
            nudge=self.view.turn,
            override=self._override,
            has_aside=True,
        )

    def _load(self, query: Query) -> Report:
        state = query.replay.state(query.event)
        stage = self.stage if self.stage and state.stage(self.stage) else _placing_stage(state)
        after = self.after or stage is Stage.MESH
        found = vertices(query.replay, query.event, self.instance, stage)
        makers = found.mesh.makers
        heading, rows = table_rows(
            found.mesh.table(after),
            lambda row: debugging(
                makers[row] if makers else Vertex(row, self.instance), query.event
            ),
        )
        picture = partial(self.view.lines, found.mesh, after, query.palette)
        shader = "shader" if stage is Stage.VERTEX else f"{stage} shader"
        side = "after" if after else "before"
        title = f"Vertices of event {query.event}, {side} the {shader}"
        footnote = f"instance {self.instance}" if self.instance else "Shift and the arrows turn it"
        return Report(title, rows, heading, 0, footnote, picture, found.caveats)

    def _override(self, ui: Ui, row: int) -> None:
        choose_setting(ui, lambda replay, event: attribute_nodes(replay, event, row, self.instance))

    def _options(self, ui: Ui) -> None:
        def show(changed: Vertices) -> None:
            ui.tool.show(changed.tool(), ui.tool.cursor)

        def instance(text: str) -> None:
            show(replace(self, instance=next(iter(subjects.numbers_in(text)), 0)))

        other = "before the shader" if self.after else "after the shader"
        choices = [
            Choice(other, lambda: show(replace(self, after=not self.after, stage=Stage.VERTEX))),
            *self.view.choices(ui),
            Choice("instance…", lambda: ui.ask(Question("Instance", instance, str(self.instance)))),
        ]
        replay, event = ui.model.workspace.replay, ui.model.event
        pipeline = replay.capture.pipelines.get(replay.bound(event).graphics_pipeline)
        stages = [s for s in pipeline.shaders if s not in _NO_VERTICES] if pipeline else []
        choices += [
            Choice(
                f"after the {stage} shader", partial(show, replace(self, after=True, stage=stage))
            )
            for stage in stages
            if stages[1:]
        ]
        ui.choose("View", choices)
