"""Buffers as typed tables. A row is decoded only when it is asked for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from engine.capture.resources import Buffer, BufferView
from engine.capture.values import sized
from engine.debug.errors import DebugError
from engine.debug.inspect.buffer_types import (
    BufferType,
    Column,
    declared_type,
    of_format,
    uses_nearest_first,
)
from engine.debug.readings import Reading, bytes_source, vector_reading
from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.texture.readback import decode_array
from engine.replay import Replay
from engine.replay.analysis.state import Use
from hlsl.classes import dataclass
from hlsl.ir.machine import Bytes
from hlsl.reflection import ArrayLayout, Layout, NumericLayout, Scalar

MAX_COLUMNS = 256


@dataclass(frozen=True)
class Table:
    """Each cell is a Reading, with a `text` and a JSON `value`."""

    columns: Sequence[str]
    count: int
    row: Callable[[int], list[Reading]]
    description: str = ""  # Where its types come from.
    view: BufferView | None = None  # The bytes that it shows, if they are all of one buffer's.
    formats: BufferType | None = None  # Where its cells are decoded, and have no layout.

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
    uses = [] if element else _uses(replay, buffer, event)
    if isinstance(buffer, int) and uses and isinstance(uses[0].view, BufferView):
        view = uses[0].view
    return replace(_typed_table(replay, view, event, element, uses), view=view)


def _typed_table(
    replay: Replay, view: BufferView, event: int | None, element: str, uses: list[Use]
) -> Table:
    data = replay.contents(view.resource, event)[view.offset :][: view.size]
    format = Format.__members__.get(element.strip().upper()) if element else view.format
    if format and (type := of_format(format)):
        return _table(replay, data, type, format.name)
    if element:
        layout = _parse_element(element)
        return _table(replay, data, BufferType(layout, max(layout.size, 1)), element)
    for use in uses:
        if getattr(use.view, "offset", 0) == view.offset and (type := declared_type(replay, use)):
            return _table(replay, data, type, f"{use.name or use.how} at event {use.event}")
    words = NumericLayout("uint", 4, Scalar.UINT, 1, 1, 4, 4)
    return _table(replay, data, BufferType(words, words.size), "uint")


def _uses(replay: Replay, buffer: int | BufferView, event: int | None) -> list[Use]:
    """The nearest first, but those of the very view before others."""
    if isinstance(buffer, int):
        return uses_nearest_first(replay, buffer, event)
    own = [] if event is None else [use for use in replay.uses_at(event) if use.view == buffer]
    uses = own or uses_nearest_first(replay, buffer.resource, event)
    return sorted(uses, key=lambda use: use.view != buffer)


def _table(replay: Replay, data: Bytes, type: BufferType, description: str) -> Table:
    if isinstance(type.element, tuple):
        return _formatted(replay, data, type.element, type.stride, description)
    source, stride = bytes_source(data), type.stride
    whole = Reading("", sized(type.element, len(data)), source)
    if stride:
        count = len(data) // stride
        return _rows(count, lambda index: [replace(whole, offset=index * stride)], description)
    # A block that ends in an array has a row for each element, beside the members before it.
    *others, last = whole.children or [whole]
    if not (isinstance(last.layout, ArrayLayout) and last.child_count and type.is_storage):
        return _rows(min(len(data), 1), lambda _: [whole], description)

    def parts(index: int) -> list[Reading]:
        return [replace(last.child(index), name=last.name, parent_path=""), *others]

    return _rows(last.child_count, parts, description)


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


def _rows(count: int, parts: Callable[[int], list[Reading]], description: str) -> Table:
    def row(index: int, most: int = MAX_COLUMNS) -> list[Reading]:
        return list(islice(chain.from_iterable(map(_cells, parts(index))), most))

    columns = [cell.path or cell.type for cell in row(0, MAX_COLUMNS + 1)]
    if len(columns) > MAX_COLUMNS:
        description += f", the first {MAX_COLUMNS} columns"
    return Table(columns[:MAX_COLUMNS], count, row, description)


def _formatted(
    replay: Replay,
    data: Bytes,
    cells: Sequence[Column],
    stride: int,
    description: str,
) -> Table:
    size = max((offset + info(format).block_bytes for _, format, offset in cells), default=1)
    stride, machine = stride or size, replay.machine()

    def cell(index: int, name: str, format: Format, offset: int) -> Reading:
        texel = data[index * stride + offset :][: info(format).block_bytes].copy()
        channels = decode_array(machine, format, texel[None])[0][list(info(format).channels)]
        return vector_reading(name, Scalar(channels.dtype.name), list(channels))

    count = max(0, (len(data) - size) // stride + 1)
    names = [name for name, _, _ in cells]
    formats = BufferType(tuple(cells), stride)
    return Table(
        names, count, lambda at: [cell(at, *each) for each in cells], description, None, formats
    )
