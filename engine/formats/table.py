"""What each format holds. A format's name spells out its channels, so the table is read from it."""

import re
from dataclasses import replace
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from engine.formats.dxgi import Format
from hlsl.classes import dataclass


class Kind(StrEnum):
    """How the bits of a channel stand for a number."""

    UNORM = "UNORM"
    SNORM = "SNORM"
    UINT = "UINT"
    SINT = "SINT"
    USCALED = "USCALED"  # An integer that is read as a float.
    SSCALED = "SSCALED"
    FLOAT = "FLOAT"
    SHAREDEXP = "SHAREDEXP"
    TYPELESS = "TYPELESS"
    UNSUPPORTED = "UNSUPPORTED"  # UNKNOWN, and the video and palette formats.


NORMALIZED_RANGES = {Kind.UNORM: (0, 1), Kind.SNORM: (-1, 1)}


class Field(NamedTuple):
    channel: int  # 0 to 3 for red, green, blue and alpha. Depth and stencil count as red.
    shift: int  # From the lowest bit of the little-endian texel.
    bits: int


@dataclass(frozen=True)
class FormatInfo:
    """Depth and stencil are kept apart, so for such a format this describes the depth plane."""

    format: Format
    kind: Kind
    block_bytes: int  # Of a texel, or of a compressed block.
    fields: tuple[Field, ...] = ()  # A compressed format has those of its decoded texels.
    block_width: int = 1  # In texels.
    block_height: int = 1
    srgb: bool = False
    family: Format = Format.UNKNOWN  # What its views have in common: mostly a typeless format.
    planes: int = 1
    has_depth: bool = False
    has_stencil: bool = False
    decoded: Format = Format.UNKNOWN  # What holds a compressed format's texels without loss.

    @property
    def supported(self) -> bool:
        return self.kind is not Kind.UNSUPPORTED

    @property
    def typeless(self) -> bool:
        return self.kind is Kind.TYPELESS

    @property
    def compressed(self) -> bool:
        return self.block_width > 1

    @property
    def is_integer(self) -> bool:
        return self.kind in (Kind.UINT, Kind.SINT)

    @property
    def is_signed(self) -> bool:
        """Whether its fields are in two's complement."""
        return self.kind in (Kind.SNORM, Kind.SINT, Kind.SSCALED)

    @property
    def stores_stencil(self) -> bool:
        """True of a typeless texture too, whose views may have it."""
        return self.planes == 2 or self.has_stencil

    @property
    def channels(self) -> tuple[int, ...]:
        """Which of the four it holds."""
        return tuple(sorted(field.channel for field in self.fields))

    def blocks_across(self, width: int) -> int:
        return -(-width // self.block_width)

    def blocks_down(self, height: int) -> int:
        return -(-height // self.block_height)


# Views that read the stencil plane, into green.
STENCIL_VIEWS = frozenset({Format.X24_TYPELESS_G8_UINT, Format.X32_TYPELESS_G8X24_UINT})

# Where the name says something else, or more: the plane's layout, and the family.
_RESPELLED = {
    "R32G8X24_TYPELESS": ("R32_TYPELESS", "R32G8X24"),
    "D32_FLOAT_S8X24_UINT": ("R32_FLOAT", "R32G8X24"),
    "R32_FLOAT_X8X24_TYPELESS": ("R32_FLOAT", "R32G8X24"),
    "X32_TYPELESS_G8X24_UINT": ("G8_UINT", "R32G8X24"),
    "R24G8_TYPELESS": ("R24X8_TYPELESS", "R24G8"),
    "D24_UNORM_S8_UINT": ("R24X8_UNORM", "R24G8"),
    "R24_UNORM_X8_TYPELESS": ("R24X8_UNORM", "R24G8"),
    "X24_TYPELESS_G8_UINT": ("G8_UINT", "R24G8"),
    "D24_UNORM_X8": ("R24X8_UNORM", ""),
    "D32_FLOAT": ("R32_FLOAT", "R32"),
    "D16_UNORM": ("R16_UNORM", "R16"),
    "D16_UNORM_S8_UINT": ("R16_UNORM", ""),
    "S8_UINT": ("R8_UINT", ""),
}
_TWO_PLANES = frozenset({Format.R32G8X24_TYPELESS, Format.R24G8_TYPELESS, Format.D16_UNORM_S8_UINT})

# Bytes in a block, and the layout of its decoded texels.
_COMPRESSED = {
    "BC1": (8, "R8G8B8A8"),
    "BC2": (16, "R8G8B8A8"),
    "BC3": (16, "R8G8B8A8"),
    "BC4": (8, "R16"),
    "BC5": (16, "R16G16"),
    "BC6H": (16, "R16G16B16X16"),
    "BC7": (16, "R8G8B8A8"),
    "ETC2_R8G8B8": (8, "R8G8B8A8"),
    "ETC2_R8G8B8A1": (8, "R8G8B8A8"),
    "ETC2_R8G8B8A8": (16, "R8G8B8A8"),
    "EAC_R11": (8, "R16"),
    "EAC_R11G11": (16, "R16G16"),
}
_COMPRESSED_NAME = re.compile(r"(BC\dH?|(?:ETC2|EAC)_[^_]+|ASTC_(\d+)x(\d+))_(.+)")
_PLAIN = re.compile(rf"((?:[RGBAXE]\d+)+)_({'|'.join(Kind)})(_SRGB)?")


def _family(format: Format, layout: str) -> Format:
    return Format.__members__.get(f"{layout}_TYPELESS", format)


def _plain(format: Format, name: str) -> FormatInfo:
    match = _PLAIN.fullmatch(name)
    if not match or format is Format.R1_UNORM:
        return FormatInfo(format, Kind.UNSUPPORTED, 0, family=format)
    layout, kind, srgb = match.groups()
    fields, shift = [], 0
    for letter, bits in re.findall(r"(\D)(\d+)", layout):
        if letter in "RGBA":
            fields.append(Field("RGBA".index(letter), shift, int(bits)))
        shift += int(bits)
    family = _family(format, layout)
    return FormatInfo(format, Kind(kind), shift // 8, tuple(fields), srgb=bool(srgb), family=family)


def _compressed(format: Format, name: re.Match[str]) -> FormatInfo:
    scheme, width, height, suffix = name.groups("4")
    suffix = "FLOAT" if suffix.endswith("F16") else suffix
    astc = (16, "R16G16B16A16" if suffix == "FLOAT" else "R8G8B8A8")
    size, layout = _COMPRESSED.get(scheme, astc)
    return replace(
        _plain(format, f"{layout}_{suffix}"),
        block_bytes=size,
        block_width=int(width),
        block_height=int(height),
        family=_family(Format[format.name.removesuffix("_SRGB")], scheme),
        decoded=Format[f"{layout.replace('X', 'A')}_{suffix}"],
    )


@cache
def info(format: Format) -> FormatInfo:
    if compressed := _COMPRESSED_NAME.fullmatch(format.name):
        return _compressed(format, compressed)
    if format.name not in _RESPELLED:
        return _plain(format, format.name)
    name, layout = _RESPELLED[format.name]
    family = _family(format, layout)
    return replace(
        _plain(format, name),
        family=family,
        planes=2 if family in _TWO_PLANES else 1,
        has_depth=format.name.startswith("D"),
        has_stencil="S8" in format.name,
    )


def plane_format(format: Format, plane: int) -> Format:
    """The format of one plane's texels. Plane 1 is stencil."""
    if plane:
        return Format.R8_UINT
    return typed(info(format).family) if format in STENCIL_VIEWS else format


_USUAL_VIEWS = {
    Format.R32G8X24_TYPELESS: Format.D32_FLOAT_S8X24_UINT,
    Format.R24G8_TYPELESS: Format.D24_UNORM_S8_UINT,
    Format.R16G16B16A16_TYPELESS: Format.R16G16B16A16_FLOAT,
    Format.R16G16_TYPELESS: Format.R16G16_FLOAT,
    Format.BC6H_TYPELESS: Format.BC6H_UF16,
}


def typed(format: Format) -> Format:
    """The format itself, or the view that a typeless one most often gets."""
    if not info(format).typeless:
        return format
    layout = format.name.removesuffix("_TYPELESS")
    return _USUAL_VIEWS.get(format) or Format[layout + ("_FLOAT" if "32" in layout else "_UNORM")]
