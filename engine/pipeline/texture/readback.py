"""A texture's texels as numbers, or as pixels to show."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.commands import Rect
from engine.capture.resources import Subresource, Texture
from engine.formats.dxgi import Format
from engine.formats.table import info
from engine.pipeline.pages import copy_of
from engine.pipeline.texture.convert import convert, widest
from engine.pipeline.texture.stored import TextureError, checked_layout, stored_format
from engine.pipeline.texture.texels import channel_type
from hlsl.ir.machine import Bytes, Machine

_FIRST = Subresource()


def decode_array(machine: Machine, format: Format, data: Bytes) -> NDArray[Any]:
    """Bytes along the last axis become four channels, exactly as a shader would load them: float32
    with sRGB made linear, or for an integer format uint32 or int32."""
    return convert(machine, data, format, widest(format)).view(channel_type(format).dtype)


def read_texels(
    texture: Texture,
    data: Bytes,
    subresource: Subresource = _FIRST,
    *,
    format: Format = Format.UNKNOWN,
    sample: int = 0,
    rect: Rect | None = None,
) -> tuple[Format, Bytes]:
    """The stored format, and a view of the bytes by row, column and byte.

    `format` is that of a view, and by default the texture's own. The slices of a volume are along
    its depth. Stencil comes in channel 0. What the texture does not have raises TextureError.
    """
    layout = checked_layout(texture)
    stored, plane = stored_format(layout, format or texture.format, subresource.plane)
    if not 0 <= subresource.mip < texture.mips:
        raise TextureError(f"there is no mip {subresource.mip}: the texture has {texture.mips}")
    level = layout.mip(subresource.mip, plane)
    if not 0 <= subresource.slice < level.layers:
        raise TextureError(f"there is no slice {subresource.slice}: the mip has {level.layers}")
    if not 0 <= sample < level.samples:
        raise TextureError(f"there is no sample {sample}: the texture has {level.samples}")
    image = level.texels(data)[subresource.slice, sample]
    if rect:
        left, top, right, bottom = (
            max(x, 0) for x in (rect.left, rect.top, rect.right, rect.bottom)
        )
        image = image[top:bottom, left:right]
    return stored, image


def display_array(machine: Machine, format: Format, data: Bytes) -> Bytes:
    """What is stored, as 8-bit RGBA: sRGB stays encoded, other values from 0 to 1 become 0 to
    255, and integers saturate."""
    about = info(format)
    if about.family is Format.R8G8B8A8_TYPELESS and not about.is_signed:
        return copy_of(data, machine.threads)
    if about.is_integer:
        return np.asarray(decode_array(machine, format, data).clip(0, 255), np.uint8)
    shown = Format.R8G8B8A8_UNORM_SRGB if about.srgb else Format.R8G8B8A8_UNORM
    return convert(machine, data, format, shown)
