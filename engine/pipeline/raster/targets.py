"""A wave's tile of each bound surface."""

from collections.abc import Sequence

from engine.formats.dxgi import Format
from engine.pipeline.texture.texels import word_layout
from hlsl.ir.nodes import Value
from hlsl.ir.records import Record
from hlsl.ir.types import U32


class TargetTile:
    """One sample of the texels whose top left is at (x, y). If those are not uniform, each quad has
    a top left of its own."""

    def __init__(
        self, batch: Record, surface: int, format: Format, place: Sequence[Value], sample: int
    ) -> None:
        x, y, layer = (each.bitcast(U32) for each in place)
        self.format = format
        self._b, self.is_whole = x.builder, x.surely_uniform
        self._word, self._words = word_layout(format)
        self._buffer = self._b.buffer(batch["buffer", surface])
        self._pitch = batch["row_pitch", surface]
        start = batch["offset", surface] + layer * batch["layer_pitch", surface]
        start += batch["sample_pitch", surface] * sample
        self._offset = start + y * self._pitch + x * (self._word.size * self._words)

    def load(self) -> list[Value]:
        load = self._b.load_tile if self.is_whole else self._b.load_quads
        return load(self._word, self._words, self._buffer, self._offset, self._pitch)

    def prefetch(self, rows: int) -> None:
        """So that the wait for memory passes during other work."""
        for row in range(rows):
            self._b.prefetch(self._buffer, self._offset + self._pitch * row)

    def store(self, words: Sequence[Value], where: Value) -> None:
        store = self._b.store_tile if self.is_whole else self._b.store_quads
        with self._b.if_(where):
            store(self._buffer, self._offset, self._pitch, words)
