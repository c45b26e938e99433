"""Which places in a draw are the corners of its primitives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.pipelines import Topology
from engine.debug.errors import DebugError
from engine.pipeline.inputs import DrawCall
from engine.pipeline.topology import PATTERNS, STRIPS, as_list
from engine.replay.rehearsal import Rehearsal

MAX_VERTICES = 1 << 24
_CUT = 0xFFFFFFFF


def _restarts(rehearsal: Rehearsal, call: DrawCall) -> bool:
    cuts = rehearsal.programs[call.program].pipeline.strip_cut
    return cuts and call.arguments.indexed and call.topology in STRIPS


def corners_of(rehearsal: Rehearsal, call: DrawCall) -> NDArray[np.uint32]:
    """A row for each primitive."""
    count = max(call.arguments.count, 0)
    if count > MAX_VERTICES:
        raise DebugError(
            f"event {call.event} has {count:,} vertices: the limit is {MAX_VERTICES:,}"
        )
    places = np.arange(count, dtype=np.uint32)
    if _restarts(rehearsal, call) and (size := call.indices.stride):
        view = rehearsal.machine.buffers[call.indices.buffer][call.indices.offset :]
        data = view[: call.indices.size][call.arguments.first * size :][: count * size]
        cuts = (data[: len(data) // size * size].reshape(-1, size) == 0xFF).all(axis=1)
        places[: len(cuts)][cuts] = _CUT
    return as_list(call.topology, places, _CUT)[1].reshape(-1, PATTERNS[call.topology].corners)


def shaded_places(rehearsal: Rehearsal, call: DrawCall) -> NDArray[np.uint32] | None:
    """The pipeline draws a fan, or a strip that restarts, as a list. This gives the place in the
    draw for each position in that list, or None where the two are the same."""
    if call.topology is Topology.TRIANGLE_FAN or _restarts(rehearsal, call):
        return corners_of(rehearsal, call).reshape(-1)
    return None


def in_draw_order(
    rows: NDArray[Any], places: NDArray[np.uint32] | None, count: int
) -> NDArray[Any]:
    """From a row for each position that was shaded."""
    if places is None:
        return rows
    ordered = np.zeros((count, *rows.shape[1:]), rows.dtype)
    ordered[places] = rows
    return ordered
