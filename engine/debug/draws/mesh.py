"""A draw's vertices before and after the vertex shader, as tables and as a picture."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.findings import Invocation
from engine.debug.draws.mesh_picture import Points, brightness, draw_loops, fill_triangles, turned
from engine.debug.errors import DebugError
from engine.debug.inspect.tables import Table
from engine.debug.inspect.viewing import Picture
from engine.debug.probes import result_buffers
from engine.debug.probes.calls import sandboxes_of
from engine.debug.probes.primitive_vertices import in_draw_order, primitive_vertices, shaded_places
from engine.debug.probes.variations import chosen_calls
from engine.debug.readings import Reading, vector_reading
from engine.pipeline.observer import Observer, VertexWave
from engine.pipeline.signatures import POSITION, by_row, column_name
from engine.replay import Replay
from engine.replay.running.sandbox import Sandbox
from hlsl.abi import port_type
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.nodes import Value
from hlsl.ir.records import record_type
from hlsl.ir.types import U32
from hlsl.options import Stage
from hlsl.reflection import Parameter, Scalar

MAX_MESH_BYTES = 1 << 30
MODEL_ANGLES = 0.5, 0.35
_REQUEST = record_type(instance=U32)
_BACKGROUND, _EDGE, _FRAME, _CHOSEN = (18, 18, 24), (120, 200, 255), (90, 90, 100), (255, 80, 60)
_VIEWPORT = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], float)


@dataclass(frozen=True)
class _KeepVertices(Observer):
    """A row for each vertex: a 1, its index, and the shader's inputs and outputs. SLOTS has
    the first row of each call."""

    every_index = True
    rasterize = False

    def vertices_done(self, b: Builder, wave: VertexWave, results: Sequence[Value]) -> None:
        if wave.stage is not Stage.VERTEX:
            return
        request = result_buffers.request_in(b, _REQUEST)
        words = [b.constant(U32, 1), wave.part, *wave.arguments[2:], *results]
        row = b.load(U32, b.buffer(result_buffers.SLOTS), wave.place.call * 4) + wave.position
        with b.if_(wave.instance.eq(request["instance"])):
            for number, word in enumerate(words):
                b.store(b.buffer(result_buffers.RESULTS), row * (4 * len(words)), word, 4 * number)


@dataclass(frozen=True)
class Mesh:
    """Arrays have a row for each place in the draw, which is what `Vertex.index` counts."""

    indices: NDArray[np.uint32]
    shaded: NDArray[np.bool_]  # Not one that restarts a strip, or is in no whole primitive.
    inputs: dict[str, NDArray[Any]]  # By semantic.
    outputs: dict[str, NDArray[Any]]
    primitives: NDArray[np.uint32]  # The rows that are the corners of each.
    flip_y: bool  # Clip-space +Y is down on the screen, by the compiler's or the viewport's doing.
    makers: Sequence[Invocation] = ()  # Of each row, after a later stage than the vertex shader.

    def table(self, after: bool = True) -> Table:
        """Of the shader's outputs, or else of its inputs."""
        columns = {"index": self.indices[:, None]} | (self.outputs if after else self.inputs)

        def row(number: int) -> list[Reading]:
            return [
                vector_reading(
                    name,
                    Scalar(values.dtype.name),
                    [each if self.shaded[number] else None for each in values[number]],
                )
                for name, values in columns.items()
            ]

        return Table(list(columns), len(self.indices), row)

    def preview(
        self,
        width: int,
        height: int,
        *,
        after: bool = True,
        vertex: int | None = None,
        angles: tuple[float, float] | None = None,
        zoom: float = 1,
        shaded: bool = False,
        dot_height: float = 1,
    ) -> Picture:
        """After the shader and without `angles`: as the camera sees it, with the edge of the
        viewport, zoomed out to hold all that is in front. Otherwise from a yaw and a pitch in
        radians. `zoom` closes in on the vertex, and `dot_height` is in widths of a dot."""
        on_screen = after and angles is None
        solid = self._in_view_space() if after else self._in_model_space()
        solid = solid if on_screen else turned(solid, *(angles or MODEL_ANGLES))
        points = self._on_screen() if on_screen else solid
        frame = _VIEWPORT if on_screen else _VIEWPORT[:0]
        placed = np.isfinite(points).all(axis=1) & self.shaded
        everything = np.concatenate([points[placed, :2], frame])
        canvas: Picture = np.full((height, width, 3), _BACKGROUND, np.uint8)
        if not len(everything):
            return canvas
        low, high = everything.min(axis=0), everything.max(axis=0)
        room = 0.92 * zoom * (np.array([width, height]) - 1) / np.maximum(high - low, 1e-30)
        scale = room if on_screen else (room * (1, dot_height)).min() / np.array([1, dot_height])
        chosen = vertex if vertex is not None and 0 <= vertex < len(points) else None
        is_followed = chosen is not None and zoom > 1 and placed[chosen]
        centre = points[chosen, :2] if is_followed else (low + high) / 2
        dots, frame = (
            (each - centre) * scale * (1, -1) + (width / 2, height / 2)
            for each in (points[:, :2], frame)
        )
        if shaded and self.primitives.shape[1] == 3:
            corners = np.column_stack([dots, points[:, 2]])[self.primitives]
            fill_triangles(canvas, corners, brightness(solid[self.primitives])[:, None] * _EDGE)
            draw_loops(canvas, frame[None], _FRAME)
        else:
            draw_loops(canvas, frame[None], _FRAME)  # An edge along it must still show.
            draw_loops(canvas, dots[self.primitives], _EDGE)
        if chosen is not None:
            around = self.primitives[(self.primitives == chosen).any(axis=1)]
            draw_loops(canvas, dots[around], _CHOSEN)
            draw_loops(canvas, (dots[chosen] + 2 * _VIEWPORT)[None], _CHOSEN)
        return canvas

    def _clip(self) -> Points:
        clip = _padded(self.outputs.get(POSITION), len(self.indices), 4)
        return clip * (1, -1 if self.flip_y else 1, 1, 1)

    def _on_screen(self) -> Points:
        """Under a perspective the depth comes from w, which a reversed z does not reverse."""
        clip = self._clip()
        with np.errstate(all="ignore"):
            points = np.where(clip[:, 3:] > 0, clip[:, :2] / clip[:, 3:], np.nan).clip(-8, 8)
            depth = -1 / clip[:, 3] if self._has_perspective(clip) else clip[:, 2]
        return np.column_stack([points, depth])

    def _in_view_space(self) -> Points:
        """Up to a scale along each axis. Dividing by w would press all into a sliver."""
        clip = self._clip()
        return clip[:, [0, 1, 3 if self._has_perspective(clip) else 2]]

    def _has_perspective(self, clip: Points) -> bool:
        return bool((clip[self.shaded, 3] != 1).any())

    def _in_model_space(self) -> Points:
        vectors = {name: each for name, each in self.inputs.items() if each.shape[1] > 1}
        name = next((name for name in vectors if "POS" in name), next(iter(vectors), ""))
        return _padded(vectors.get(name), len(self.indices), 3)


def _padded(values: NDArray[Any] | None, rows: int, columns: int) -> NDArray[np.float64]:
    if values is None:
        return np.full((rows, columns), np.nan)
    return np.pad(
        values[:, :columns].astype(np.float64), ((0, 0), (0, max(columns - values.shape[1], 0)))
    )


def mesh(replay: Replay, event: int, instance: int = 0) -> Mesh:
    """The draws of an indirect call, or a draw's views, follow one another, as `Vertex.index`
    counts them. The vertices of a draw that lacks the instance are not shaded."""
    first = replay.sandbox(event)
    if first.dispatch or Stage.VERTEX not in first.producers(first.start):
        raise DebugError(f"event {event} has no vertex shader")
    draws = [c.arguments for each in sandboxes_of(replay, event) for c in chosen_calls(each)]
    instances, count = max(draw.instances for draw in draws), sum(draw.count for draw in draws)
    if not 0 <= instance < max(instances, 1):
        raise DebugError(f"there is no instance {instance}: event {event} has {instances}")
    call = first.calls[first.start]
    vertex = first.programs[call.program].shaders[Stage.VERTEX]
    shader = vertex.reflection
    width = 2 + sum(row.components for row in (*shader.inputs, *shader.outputs))
    if count * width * 4 > MAX_MESH_BYTES:
        raise DebugError(f"event {event} has {count:,} vertices, which is too many to list")
    parts = [p for each in sandboxes_of(replay, event) for p in _shaded(each, instance, width)]
    starts = accumulate((len(rows) for rows, _ in parts), initial=0)
    words = np.concatenate([rows for rows, _ in parts])
    primitives = np.concatenate([own + at for (_, own), at in zip(parts, starts, strict=False)])
    columns = iter(range(2, width))
    inputs, outputs = (
        by_semantic(rows, columns, words) for rows in (shader.inputs, shader.outputs)
    )
    flipped = vertex.flip_y != any(port.height < 0 for port in call.dynamic.viewports[:1])
    return Mesh(words[:, 1], words[:, 0] != 0, inputs, outputs, primitives, flipped)


def _shaded(
    sandbox: Sandbox, instance: int, width: int
) -> Iterator[tuple[NDArray[np.uint32], NDArray[np.uint32]]]:
    """For each draw, the rows of its vertices and the corners of its primitives."""
    calls, machine = chosen_calls(sandbox), sandbox.machine
    places = [shaded_places(sandbox, call) for call in calls]
    counts = [
        max(call.arguments.count, 0) if own is None else len(own)
        for call, own in zip(calls, places, strict=True)
    ]
    starts = np.cumsum([0] * (sandbox.start + 1) + counts, dtype=np.uint32)
    words = result_buffers.bind_zeros(
        machine, result_buffers.RESULTS, (starts[-1], width), np.uint32
    )
    machine.bind(result_buffers.SLOTS, starts)
    result_buffers.bind_request(machine, _REQUEST, instance=instance)
    sandbox.run(observer=_KeepVertices())
    by_call = np.split(words, starts[sandbox.start + 1 : -1])
    for call, own, rows in zip(calls, places, by_call, strict=True):
        yield in_draw_order(rows, own, call.arguments.count), primitive_vertices(sandbox, call)


def by_semantic(
    rows: Sequence[Parameter], columns: Iterator[int], words: NDArray[np.uint32]
) -> dict[str, NDArray[Any]]:
    return {
        column_name(row, rows): words[:, own[0] : own[-1] + 1].view(port_type(row.scalar).dtype)
        for row, own in by_row(rows, columns).items()
    }
