"""Decodes the untagged chunks of a `.rdc`, with readers compiled from the schema."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from struct import Struct
from typing import Any

from engine.capture.errors import CaptureError
from engine.importers.apis.call_stream import Chunk, Data, Fields
from engine.importers.containers.rdc.chunks import (
    LONGER,
    MAX_EXTENSIONS,
    SHORTER,
    Clock,
    UnreadableChunk,
    first_fit,
    unknown_chunk,
)
from engine.importers.containers.rdc.stream import Section
from engine.importers.schema import (
    DROPPED,
    JOINED,
    Array,
    Field,
    Nullable,
    Scalar,
    Schema,
    Special,
    Structure,
    Type,
    is_plain,
    plain_reader,
)

MAX_ARRAY_ITEMS = 1 << 22
MAX_STRING_BYTES = 1 << 20

_ALIGNMENT = 64
_WINDOW_BYTES = 256 << 10
_EAGER_BYTES = 4096  # Less data is cheaper to keep than to find again.
_CALL_STACK, _THREAD, _DURATION, _TIME, _LONG = (1 << bit for bit in range(16, 21))
_FLAG, _U32, _U64, _LINK = Struct("<?"), Struct("<I"), Struct("<Q"), Struct("<4x?")
_NULL_STRING = 0xFFFFFFFF
_PADDING = b"\xbb"  # Fills a chunk whose length was estimated before it was written.


class Cursor:
    """Reads forwards through a window onto the section, up to `end`."""

    __slots__ = ("_section", "_start", "_window", "_window_end", "at", "end", "met_data")

    def __init__(self, section: Section) -> None:
        self._section = section
        self._window = b""
        self._start = self._window_end = self.at = 0
        self.end = section.size
        self.met_data = False

    def unpack(self, layout: Struct) -> tuple[Any, ...]:
        at, following = self.at, self.at + layout.size
        if following <= self.end and following <= self._window_end:
            self.at = following
            return layout.unpack_from(self._window, at - self._start)
        return layout.unpack(self.raw(layout.size))

    def raw(self, size: int) -> bytes:
        at = self.at
        self.at += size
        if self.at > self.end:
            raise UnreadableChunk(SHORTER)
        if self.at > self._window_end:
            self._window = self._section.read(
                at, max(size, min(_WINDOW_BYTES, self._section.size - at))
            )
            self._start, self._window_end = at, at + len(self._window)
        return self._window[at - self._start : self.at - self._start]

    def count(self, layout: Struct, limit: int) -> int:
        return self.checked(self.unpack(layout)[0], limit)

    def checked(self, count: int, limit: int) -> int:
        if count > self.end - self.at:
            raise UnreadableChunk(SHORTER)
        if count > limit:
            raise UnreadableChunk(f"holds a string or array of over {limit:,} items")
        return count

    def string(self) -> str:
        (size,) = self.unpack(_U32)
        if size == _NULL_STRING:
            return ""
        return self.raw(self.checked(size, MAX_STRING_BYTES)).decode(errors="replace")

    def rewind(self, at: int) -> None:
        self.at = at
        if at < self._start:
            self._window, self._start, self._window_end = b"", at, at

    def peek(self, size: int) -> bytes:
        """As many of the next bytes as are at hand."""
        at = self.at - self._start
        return self._window[at : at + min(size, self.end - self.at)]

    def skip_padding(self) -> None:
        while self.at < self.end:
            if self.raw(min(self.end - self.at, _WINDOW_BYTES)).strip(_PADDING):
                raise UnreadableChunk(LONGER)

    def skip_rest(self) -> None:
        self.at = self.end

    def data(self) -> Data:
        (size,) = self.unpack(_U64)
        self.at += -self.at % _ALIGNMENT
        self.met_data = True
        if size <= _EAGER_BYTES:
            return Data.of(self.raw(size))
        self.at += size
        if self.at > self.end:
            raise UnreadableChunk(SHORTER)
        return Data(size, self._section.read, self.at - size)


_Read = Callable[[Cursor], Any]
_Fill = Callable[[Cursor, Fields], None]
_SPECIAL_READERS: dict[Special, _Read] = {
    Special.STRING: Cursor.string,
    Special.BYTES: Cursor.data,
    Special.REST: Cursor.skip_rest,
    Special.DERIVED: lambda _: None,
}


class _Compiler:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._compiled: dict[Structure, list[_Fill]] = {}

    def steps(self, structure: Structure) -> list[_Fill]:
        """Each run of plain numbers becomes one step."""
        if structure not in self._compiled:
            steps: list[_Fill] = []
            for plain, group in groupby(structure.fields, is_plain):
                fields = list(group)
                steps += [plain_reader(fields)] if plain else map(self._field, fields)
            self._compiled[structure] = steps
        return self._compiled[structure]

    def _field(self, field: Field) -> _Fill:
        if field.type is Special.NEXT:
            return self._extensions
        if field.name == JOINED and isinstance(field.type, Structure):
            return partial(_join, field, self.steps(field.type))
        name, read = field.name, self._reader(field.type)

        def fill_always(cursor: Cursor, node: Fields) -> None:
            node[name] = read(cursor)

        def fill(cursor: Cursor, node: Fields) -> None:
            if field.when is None or field.is_in(node):
                value = [read(cursor) for _ in field.repeats(node)] if field.times else read(cursor)
                if name != DROPPED:
                    node[name] = value

        return fill if field.when or field.times or name == DROPPED else fill_always

    def _reader(self, kind: Type) -> _Read:
        match kind:
            case Scalar(code, names):
                layout = Struct("<" + code)
                if names is None:
                    return lambda cursor: cursor.unpack(layout)[0]
                return lambda cursor: names.get(value := cursor.unpack(layout)[0], value)
            case Array(Structure() as element, shares_items=True):
                return partial(_shared_items, self.steps(element))
            case Array(element):
                return partial(_items, self._reader(element))
            case Nullable(element):
                present = self._reader(element)
                return lambda cursor: present(cursor) if cursor.unpack(_FLAG)[0] else None
            case Structure():
                return partial(_node, self.steps(kind))
        return _SPECIAL_READERS[kind]

    def _extensions(self, cursor: Cursor, node: Fields) -> None:
        """A chain is nested: the types of all its links come first, then their fields from last."""
        chain: list[Structure] = []
        while cursor.unpack(_LINK)[0]:
            (number,) = cursor.unpack(_U32)
            if number not in self.schema.extensions or len(chain) == MAX_EXTENSIONS:
                raise UnreadableChunk(f"holds the unknown extension structure {number}")
            cursor.unpack(_FLAG)
            chain.append(self.schema.extensions[number])
        for extension in reversed(chain):
            node[extension.name] = _node(self.steps(extension), cursor)


def _node(steps: list[_Fill], cursor: Cursor) -> Fields:
    node: Fields = {}
    for step in steps:
        step(cursor, node)
    return node


def _items(read: _Read, cursor: Cursor) -> list[Any]:
    (count,) = cursor.unpack(_U64)
    return [read(cursor) for _ in range(cursor.checked(count, MAX_ARRAY_ITEMS))] if count else []


def _join(field: Field, steps: list[_Fill], cursor: Cursor, node: Fields) -> None:
    if field.is_in(node):
        for step in steps:
            step(cursor, node)


def _shared_items(steps: list[_Fill], cursor: Cursor) -> list[Fields]:
    """A descriptor heap has up to a million items, and few that differ. The first step reads what
    kind an item is. If the bytes after that have been decoded before, they are not again."""
    items = []
    kinds: dict[tuple[Any, ...], tuple[set[int], dict[bytes, Fields]]] = {}
    for _ in range(cursor.count(_U64, MAX_ARRAY_ITEMS)):
        node: Fields = {}
        steps[0](cursor, node)
        if (kind := tuple(node.values())) not in kinds:
            kinds[kind] = set(), {}
        sizes, known = kinds[kind]
        for size in sizes:
            if (ahead := cursor.peek(size)) in known:
                node = known[ahead]
                cursor.at += len(ahead)
                break
        else:
            start = cursor.at
            for step in steps[1:]:
                step(cursor, node)
            sizes.add(size := cursor.at - start)
            cursor.rewind(start)
            known[cursor.raw(size)] = node
        items.append(node)
    return items


@cache
def _header(flags: int) -> Struct:
    codes = [
        code for flag, code in ((_THREAD, "Q"), (_DURATION, "q"), (_TIME, "Q")) if flags & flag
    ]
    return Struct("<" + "".join(codes) + ("Q" if flags & _LONG else "I"))


def read_chunks(section: Section, schemas: Sequence[Schema], clock: Clock) -> Iterator[Chunk]:
    cursor, compilers = Cursor(section), list(map(_Compiler, schemas))
    while cursor.at < section.size:
        try:
            (word,) = cursor.unpack(_U32)
            if word & _CALL_STACK:
                cursor.raw(8 * cursor.count(_U32, 4096))
            header = iter(cursor.unpack(_header(word & 0x1F0000)))
        except UnreadableChunk as error:
            raise CaptureError("the capture's frame is cut short or damaged") from error
        thread = next(header) if word & _THREAD else None
        duration = clock.duration(next(header)) if word & _DURATION else None
        time = clock.time(next(header)) if word & _TIME else None
        end = cursor.end = cursor.at + next(header)
        if end > section.size or word & 0xFFFF == 0:
            raise CaptureError("the capture's frame is cut short or damaged")
        chunk = first_fit(compilers, partial(_decode, cursor, cursor.at, word & 0xFFFF))
        chunk.thread, chunk.time_us, chunk.duration_us = thread, time, duration
        chunk.may_hold_data, cursor.met_data = cursor.met_data, False
        yield chunk
        cursor.at, cursor.end = end + -end % _ALIGNMENT, section.size


def _decode(cursor: Cursor, start: int, number: int, compiler: _Compiler) -> Chunk:
    cursor.rewind(start)
    if (layout := compiler.schema.chunks.get(number)) is None:
        return unknown_chunk(number, _first_id(cursor, start))
    chunk = Chunk(layout.name, {})
    try:
        for step in compiler.steps(layout):
            step(cursor, chunk.fields)
        if compiler.schema.exact:
            cursor.skip_padding()
    except UnreadableChunk as error:
        chunk.problem = str(error)
        first = layout.fields[0] if layout.fields else None
        if first and first.type is compiler.schema.types["id"] and first.name != DROPPED:
            chunk.fields[first.name] = _first_id(cursor, start)  # Which puts the call in its place.
    return chunk


def _first_id(cursor: Cursor, start: int) -> int:
    cursor.rewind(start)
    return int(cursor.unpack(_U64)[0]) if cursor.end - start >= _U64.size else 0
