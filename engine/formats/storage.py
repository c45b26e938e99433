"""How a texture lies in its one flat array of bytes.

Planes follow one another. A plane holds its mips, a mip its layers (array slices, or a volume's
depth), a layer its samples, and a sample its rows. Rows are padded to 16 texels and heights to 8,
so that the rasteriser can load whole tiles. A compressed texture holds its blocks as plane 0, and
after them their decoded texels, which are what the sampler reads.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from engine.formats.dxgi import Format
from engine.formats.table import FormatInfo, info
from hlsl.classes import dataclass

ROW_ALIGNMENT = 16
HEIGHT_ALIGNMENT = 8
MAX_MIPS = 15

# A typeless texture of these families is decoded both ways, since its views may differ in sign.
_SIGNED_OR_NOT = {
    Format.BC4_TYPELESS: (Format.BC4_UNORM, Format.BC4_SNORM),
    Format.BC5_TYPELESS: (Format.BC5_UNORM, Format.BC5_SNORM),
    Format.BC6H_TYPELESS: (Format.BC6H_UF16, Format.BC6H_SF16),
}


class MipLayout(NamedTuple):
    """One mip of one plane. Its width and height are in texels, or in compressed blocks."""

    offset: int
    width: int
    height: int
    layers: int
    samples: int
    texel_bytes: int
    row_pitch: int
    sample_pitch: int
    layer_pitch: int

    @property
    def end(self) -> int:
        return self.offset + self.layers * self.layer_pitch

    def padded(self, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A view of the storage by layer, sample, row, column and byte."""
        rows, columns = self.sample_pitch // self.row_pitch, self.row_pitch // self.texel_bytes
        shape = (self.layers, self.samples, rows, columns, self.texel_bytes)
        return data[self.offset : self.end].reshape(shape)

    def texels(self, data: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The same, without the padding."""
        return self.padded(data)[:, :, : self.height, : self.width]


@dataclass(frozen=True)
class Layout:
    """The format must be a supported one, and every count at least 1."""

    format: Format
    width: int
    height: int = 1
    depth: int = 1
    slices: int = 1
    mips: int = 1
    samples: int = 1

    def extent(self, mip: int) -> tuple[int, int, int]:
        """Width, height and layers, in texels."""
        layers = max(self.depth >> mip, 1) * self.slices
        return max(self.width >> mip, 1), max(self.height >> mip, 1), layers

    def mip(self, mip: int = 0, plane: int = 0) -> MipLayout:
        """A format that is all stencil has one plane, under either number."""
        return self._planes[0 if self.format is Format.S8_UINT else plane][mip]

    @property
    def size(self) -> int:
        return self._planes[-1][-1].end

    @property
    def decodings(self) -> tuple[Format, ...]:
        """What the blocks are decoded as, for planes 1 and up."""
        if not info(self.format).compressed:
            return ()
        return _SIGNED_OR_NOT.get(self.format, (self.format,))

    def decoded_plane(self, view: Format) -> int | None:
        """The plane that holds what a compressed view shows."""
        family = info(self.format).family
        if info(view).family is not family:
            return None
        if family not in _SIGNED_OR_NOT:
            return 1
        return 1 + self.decodings.index(view) if view in self.decodings else None

    @cached_property
    def _planes(self) -> list[list[MipLayout]]:
        about = info(self.format)
        units = [about, info(Format.S8_UINT)][: about.planes]
        units += [info(about.decoded)] * len(self.decodings)
        planes: list[list[MipLayout]] = []
        offset = 0
        for unit in units:
            planes.append([])
            for mip in range(self.mips):
                planes[-1].append(self._place(offset, mip, unit))
                offset = planes[-1][-1].end
        return planes

    def _place(self, offset: int, mip: int, unit: FormatInfo) -> MipLayout:
        width, height, layers = self.extent(mip)
        width, height = unit.blocks_across(width), unit.blocks_down(height)
        texel_bytes = unit.block_bytes
        row_pitch = (width + -width % ROW_ALIGNMENT) * texel_bytes
        sample_pitch = (height + -height % HEIGHT_ALIGNMENT) * row_pitch
        pitches = (row_pitch, sample_pitch, sample_pitch * self.samples)
        return MipLayout(offset, width, height, layers, self.samples, texel_bytes, *pitches)


class Described(Protocol):
    """What a capture's texture says of itself."""

    @property
    def format(self) -> Format: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...
    @property
    def depth(self) -> int: ...
    @property
    def slices(self) -> int: ...
    @property
    def mips(self) -> int: ...
    @property
    def samples(self) -> int: ...


_shared_layout = lru_cache(maxsize=4096)(Layout)


def layout_of(texture: Described) -> Layout:
    t = texture
    return _shared_layout(t.format, t.width, t.height, t.depth, t.slices, t.mips, t.samples)
