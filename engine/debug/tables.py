"""Buffers as typed tables. A row is decoded only when it is asked for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from engine.capture.resources import Buffer, BufferView
from engine.debug.errors import DebugError
from engine.debug.readings import Reading, bytes_source, vector_reading
from engine.formats.dxgi import Format
from engine.formats.table import info, typed
from engine.pipeline.texture.readback import decode_array
from engine.replay import Replay
from engine.replay.state import How, Use
from hlsl.ir.machine import Bytes
from hlsl.reflection import Layout, NumericLayout, Scalar, Shape

MAX_COLUMNS = 256


@dataclass(frozen=True)
class Table:
    """Each cell is a Reading, with a `text` and a JSON `value`."""

    columns: Sequence[str]
    count: int
    row: Callable[[int], list[Reading]]
    description: str = ""  # Where its types come from.

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[list[Reading]]:
        return map(self.row, range(self.count)[start:stop])

    def as_json(self, start: int = 0, stop: int | None = None) -> dict[str, Any]:
        rows = [[cell.value for cell in row] for row in self.rows(start, stop)]
        return {"columns": list(self.columns), "count": self.count, "first": start, "rows": rows}


def buffer_table(
    replay: Replay, buffer: int | BufferView, event: int | None = None, element: str = ""
) -> Table:
    """As it is after the event. `element` is an HLSL type such as "float4", the members of a
    struct such as "float3 p; uint id;", or a format's name. Without it, the types are those that
    the nearest event to use the buffer gives it, or else uints."""
    view = BufferView(buffer) if isinstance(buffer, int) else buffer
    if not isinstance(replay.capture.resources.get(view.resource), Buffer):
        raise DebugError(f"{replay.capture.resource_name(view.resource)} is not a buffer")
    uses = [] if element else _uses_nearest_first(replay, view, event)
    if isinstance(buffer, int) and uses and isinstance(uses[0].view, BufferView):
        view = uses[0].view
    data = replay.contents(view.resource, event)[view.offset :][: view.size]
    format = Format.__members__.get(element.strip().upper()) if element else view.format
    if format and info(format).block_bytes and not info(format).compressed:
        return _formatted(replay, data, [(format.name, typed(format), 0)], 0, format.name)
    if element:
        return _structured(data, _parse_element(element), 0, element)
    tables = (_as_used(replay, use, data, view.stride) for use in uses)
    words = NumericLayout("uint", 4, Scalar.UINT, 1, 1, 4, 4)
    return next(filter(None, tables), None) or _structured(data, words, 0, "uint")


def _uses_nearest_first(replay: Replay, view: BufferView, event: int | None) -> list[Use]:
    rank = replay.session.timeline.rank
    now = len(replay.order) if event is None else rank(event)
    own = [] if event is None else [use for use in replay.uses_at(event) if use.view == view]
    uses = own or [u for u in replay.uses(view.resource) if u.view and u.resource == view.resource]
    return sorted(uses, key=lambda use: (use.view != view, abs(rank(use.event) - now)))


def _as_used(replay: Replay, use: Use, data: Bytes, stride: int) -> Table | None:
    state = replay.state(use.event)
    if use.how is How.VERTICES and isinstance(use.view, BufferView):
        slot = state.bound.vertex_buffers.index(use.view)
        elements = [each for each in getattr(state.pipeline, "inputs", ()) if each.slot == slot]
        cells = [(f"{e.semantic or 'location '}{e.index}", e.format, e.offset) for e in elements]
        return _formatted(replay, data, cells, use.view.stride, f"vertices of event {use.event}")
    stage = state.stage(use.stage) if use.stage else None
    for bound in stage.bindings if stage else ():
        binding = bound.binding
        has_layout = binding.shape in (Shape.STRUCTURED, Shape.CONSTANTS)
        if binding.name == use.name and binding.element and has_layout:
            stride = len(data) if binding.shape is Shape.CONSTANTS else 0
            return _structured(data, binding.element, stride, f"{use.name} at event {use.event}")
    return None


def _parse_element(text: str) -> Layout:
    from hlsl.compiler import compile_shader
    from hlsl.diagnostics import CompileError
    from hlsl.options import Options
    from hlsl.sources import MemorySources

    members = text.strip().removesuffix(";") + ("" if re.search(r"[\w>]\s+\w", text) else " value")
    source = (
        f"struct Row {{ {members}; }}; RWStructuredBuffer<Row> rows;\n"
        "[numthreads(1, 1, 1)] void main() { rows[0] = rows[1]; }"
    )
    options = Options(profile="cs_6_6", native_16bit=True)
    try:
        compiled = compile_shader("row.hlsl", MemorySources({"row.hlsl": source}), options)
    except CompileError as error:
        raise DebugError(f"{text} is no type or format: {error.diagnostics[0].message}") from None
    layout = compiled.reflection.bindings[0].element
    assert layout
    return layout


def _cells(reading: Reading) -> Iterator[Reading]:
    if isinstance(reading.layout, NumericLayout):
        yield reading
    else:
        yield from (
            cell for index in range(reading.child_count) for cell in _cells(reading.child(index))
        )


def _structured(data: Bytes, layout: Layout, stride: int, description: str) -> Table:
    stride, source = max(stride or layout.size, 1), bytes_source(data)

    def row(index: int) -> list[Reading]:
        return list(islice(_cells(Reading("", layout, source, index * stride)), MAX_COLUMNS))

    columns = [cell.path or layout.name for cell in row(0)]
    return Table(columns, len(data) // stride, row, description)


def _formatted(
    replay: Replay,
    data: Bytes,
    cells: Sequence[tuple[str, Format, int]],
    stride: int,
    description: str,
) -> Table:
    """Each cell has a name, a format and an offset in the row."""
    size = max((offset + info(format).block_bytes for _, format, offset in cells), default=1)
    stride, machine = stride or size, replay.machine()

    def cell(index: int, name: str, format: Format, offset: int) -> Reading:
        texel = data[index * stride + offset :][: info(format).block_bytes].copy()
        channels = decode_array(machine, format, texel[None])[0][list(info(format).channels)]
        return vector_reading(name, Scalar(channels.dtype.name), list(channels))

    count = max(0, (len(data) - size) // stride + 1)
    names = [name for name, _, _ in cells]
    return Table(names, count, lambda index: [cell(index, *each) for each in cells], description)
