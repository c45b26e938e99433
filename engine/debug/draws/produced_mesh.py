"""The mesh that leaves any stage of a draw."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import overload

import numpy as np
from msgspec.structs import replace

from engine.capture.findings import Invocation, PrimitiveInvocation
from engine.debug.draws.mesh import MAX_MESH_BYTES, Mesh, by_semantic, mesh
from engine.debug.errors import DebugError
from engine.debug.probes.calls import draws_of
from engine.pipeline.assembly import Words
from engine.pipeline.producers.stream import Primitives
from engine.replay import Replay
from hlsl.classes import dataclass
from hlsl.options import Stage
from hlsl.reflection import Parameter


@dataclass(frozen=True)
class _Makers(Sequence[Invocation]):
    stage: Stage
    fields: Words  # A row of the rest of each invocation's.

    def __len__(self) -> int:
        return len(self.fields)

    @overload
    def __getitem__(self, row: int) -> Invocation: ...
    @overload
    def __getitem__(self, row: slice) -> "_Makers": ...
    def __getitem__(self, row: int | slice) -> "Invocation | _Makers":
        if isinstance(row, slice):
            return _Makers(self.stage, self.fields[row])
        return PrimitiveInvocation(self.stage, *self.fields[row].tolist())


def mesh_after(replay: Replay, event: int, stage: Stage | None, instance: int = 0) -> Mesh:
    """After a later stage than the vertex shader, it has no inputs, and a row for each vertex
    that a primitive uses. A hull shader's constants are repeated for each control point, and
    a mesh shader's primitive attributes for each corner. None is the first stage with vertices."""
    first = replay.sandbox(event)
    if first.dispatch:
        raise DebugError(f"event {event} is a dispatch, which has no vertices")
    program = first.programs[first.calls[first.start].program]
    stages = [each for each in program.producers if each is not Stage.AMPLIFICATION]
    if (stage := stage or stages[0]) not in stages:
        raise DebugError(f"event {event} has vertices only after these stages: {', '.join(stages)}")
    if stage is Stage.VERTEX:
        return mesh(replay, event, instance)
    vertices, corners, makers = list[Words](), list[Words](), list[Words]()
    rows: tuple[Parameter, ...] = ()
    total = 0
    for call, lot in _lots(replay, event, stage, instance):
        used, own = lot.corners.reshape(-1), np.arange(lot.corners.size)
        if not lot.constant_rows:
            used, own = np.unique(used, return_inverse=True)
        rows = tuple(replace(row, per_vertex=False) for row in lot.rows)
        words = lot.vertices[used]
        if lot.constant_rows:
            owner = "patch" if stage is Stage.HULL else "primitive"
            rows += tuple(replace(r, semantic=f"{owner}.{r.semantic}") for r in lot.constant_rows)
            words = np.hstack([words, lot.constants.repeat(lot.corners.shape[1], axis=0)])
        vertices.append(words)
        corners.append((own.reshape(lot.corners.shape) + total).astype(np.uint32))
        if lot.makers:
            fields = np.broadcast_arrays(*(each[used] for each in lot.makers()), instance, call)
            makers.append(np.column_stack(fields).astype(np.uint32))
        if (total := total + len(used)) * words[0].nbytes > MAX_MESH_BYTES:
            raise DebugError(f"event {event}'s {stage} shader makes too many vertices to list")
    viewports = first.calls[first.start].dynamic.viewports[:1]
    outputs = by_semantic(rows, count(), np.vstack(vertices)) if vertices else {}
    indices, made_by = np.arange(total, dtype=np.uint32), np.vstack(makers) if makers else None
    if stage is Stage.MESH and made_by is not None:
        indices, outputs = made_by[:, 1], {"group": made_by[:, :1]} | outputs
    return Mesh(
        indices,
        np.ones(total, np.bool_),
        {},
        outputs,
        np.vstack(corners) if corners else np.zeros((0, 3), np.uint32),
        program.shaders[stage].flip_y != any(port.height < 0 for port in viewports),
        () if made_by is None else _Makers(stage, made_by),
    )


def _lots(
    replay: Replay, event: int, stage: Stage, instance: int
) -> Iterator[tuple[int, Primitives]]:
    """Each with the number of its call."""
    draws = list(draws_of(replay, event))
    instances = max(sandbox.calls[number].arguments.instances for sandbox, number, _ in draws)
    if not 0 <= instance < instances:
        raise DebugError(f"there is no instance {instance}: event {event} has {instances}")
    for call, (sandbox, number, _) in enumerate(draws):
        for lot in sandbox.produced(number, stage):
            start, stop = np.searchsorted(lot.instances, [instance, instance + 1])
            if start < stop:
                yield call, lot.part(slice(start, stop))
            if stop < len(lot.instances):
                break


def primitives_after(replay: Replay, event: int, stage: Stage) -> int:
    draws = draws_of(replay, event)
    return sum(len(lot.corners) for box, number, _ in draws for lot in box.produced(number, stage))
