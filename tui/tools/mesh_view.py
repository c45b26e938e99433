"""The picture beside a table of vertices, and how the user has turned it."""

from collections.abc import Sequence
from math import pi

from engine.debug.draws.mesh import MODEL_ANGLES, Mesh
from hlsl.classes import dataclass
from tui.interface.ui import Ui
from tui.text import Line
from tui.theme import Palette
from tui.widgets.dots import braille, picture_lines
from tui.widgets.prompt import Choice
from tui.widgets.viewport import Point

_TURN = pi / 12
_MOST_ZOOM = 8


@dataclass
class MeshView:
    """Changing it draws the picture again, but does not load the vertices again."""

    turns: Point = (0, 0)
    zoom: int = 0
    shaded: bool = False

    def lines(
        self, mesh: Mesh, after: bool, palette: Palette, row: int, cells: Point
    ) -> Sequence[Line]:
        yaw, pitch = (0, 0) if after else MODEL_ANGLES
        angles = yaw + self.turns[0] * _TURN, pitch + self.turns[1] * _TURN
        is_drawing = palette.graphics.protocol == "blocks" and not self.shaded
        across, down = (2, 4) if is_drawing else palette.graphics.cell
        picture = mesh.preview(
            cells[0] * across,
            cells[1] * down,
            after=after,
            vertex=row,
            angles=angles if any(self.turns) else None,
            zoom=2.0**self.zoom,
            shaded=self.shaded,
            dot_height=2 * across / down if palette.graphics.protocol == "blocks" else 1,
        )
        return braille(picture) if is_drawing else picture_lines(picture, palette)

    def turn(self, ui: Ui, dx: int, dy: int) -> None:
        self.turns = self.turns[0] - dx, self.turns[1] + dy
        ui.tool.moved()

    def magnify(self, ui: Ui, steps: int) -> None:
        self.zoom = max(0, min(self.zoom + steps, _MOST_ZOOM))
        ui.tool.moved()

    def choices(self, ui: Ui) -> list[Choice]:
        def switch() -> None:
            self.shaded = not self.shaded
            ui.tool.moved()

        def reset() -> None:
            self.turns, self.zoom = (0, 0), 0
            ui.tool.moved()

        return [
            Choice("wireframe" if self.shaded else "shaded", switch),
            Choice("turn the model", lambda: self.turn(ui, -3, 0)),
            Choice("reset the view", reset),
        ]
