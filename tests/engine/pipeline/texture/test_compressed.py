"""Blocks are put together by hand from section 19.5 of the functional specification."""

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from engine.formats.dxgi import Format
from engine.pipeline.texture.compressed import decode_blocks
from engine.pipeline.texture.readback import decode_array, read_texels
from engine.pipeline.texture.transfer import initial_contents
from hlsl.ir.interpreter import Interpreter
from tests.engine.pipeline.texture.rig import texture


def packed(size, *fields):
    """Each field is a value and its width, from the lowest bits up."""
    bits = 0
    for value, width in reversed(fields):
        bits = bits << width | value % (1 << width)
    return list(bits.to_bytes(size, "little"))


def texels(format, block, view=Format.UNKNOWN):
    resource = texture(block, format=format, dtype="u1")
    found = decode_array(
        Interpreter(), *read_texels(resource, initial_contents(resource), format=view)
    )
    return found.reshape(16, 4)


def colors(first, second):
    return packed(8, (first, 16), (second, 16), *((index, 2) for index in range(4)))


def channel(first, second):
    return packed(8, (first, 8), (second, 8), *((index, 3) for index in range(8)))


def test_bc1_has_four_colors_or_three_and_a_hole():
    four = [(1, 0, 0, 1), (0, 0, 1, 1), (2 / 3, 0, 1 / 3, 1), (1 / 3, 0, 2 / 3, 1)]
    assert texels(Format.BC1_UNORM, colors(0xF800, 0x1F))[:4] == approx(np.array(four))
    three = np.array([(0.5, 0, 0.5, 1), (0, 0, 0, 0)])
    assert texels(Format.BC1_UNORM, colors(0x1F, 0xF800))[2:4] == approx(three, abs=1 / 255)


def test_bc2_and_bc3_always_have_four_colors():
    explicit = texels(Format.BC2_UNORM, packed(8, (0x3F05, 16)) + colors(0x1F, 0xF800))
    assert explicit[3] == approx([2 / 3, 0, 1 / 3, 0.2])
    interpolated = texels(Format.BC3_UNORM, channel(70, 0) + colors(0x1F, 0xF800))
    assert interpolated[3] == approx([2 / 3, 0, 1 / 3, 50 / 255])


def test_bc4_keeps_the_steps_between_two_close_endpoints():
    expected = (100 + np.array([7, 0, 6, 5, 4, 3, 2, 1]) / 7) / 255
    assert texels(Format.BC4_UNORM, channel(101, 100))[:8, 0] == approx(expected, abs=1e-5)


def test_a_typeless_bc5_is_signed_or_not_by_its_view():
    block = channel(-128, 127) + channel(0, 0)
    signed = texels(Format.BC5_TYPELESS, block, Format.BC5_SNORM)
    assert signed[:8, 0] == approx([-1, 1, -0.6, -0.2, 0.2, 0.6, -1, 1], abs=2e-5)
    assert texels(Format.BC5_TYPELESS, block, Format.BC5_UNORM)[0] == approx([128 / 255, 0, 0, 1])


def test_bc6h_keeps_its_range_and_sign():
    # One region with plain 10-bit endpoints; the second texel takes the far one.
    def block(*ends):
        return packed(16, (3, 5), *((end, 10) for end in ends), (0, 3), (15, 4))

    unsigned = texels(Format.BC6H_UF16, block(1023, 495, 0, 0, 0, 1023))
    assert unsigned[:2].tolist() == [[65504, 1, 0, 1], [0, 0, 65504, 1]]
    assert texels(Format.BC6H_SF16, block(-511, 511, 0, 0, 0, 0))[0].tolist() == [
        -65504,
        65504,
        0,
        1,
    ]


@pytest.mark.parametrize("mode", [0, 1, 2, 6, 10, 14, 18, 22, 26, 30, 3, 7, 11, 15, 19])
def test_bc6h_modes_agree_with_pillow_where_eight_bits_can_tell(mode):
    blocks = np.random.default_rng(mode).integers(0, 256, (1, 2000, 16), np.uint8)
    blocks[..., 0] = blocks[..., 0] & (0xE0 if mode > 1 else 0xFC) | mode
    theirs = Image.frombytes("RGB", (8000, 4), blocks.tobytes(), "bcn", (6, "BC6H"))
    ours = decode_blocks(Format.BC6H_UF16, blocks).view("f2")[..., :3].astype("f4")
    assert abs(ours.clip(0, 1) * 255 - np.asarray(theirs)).max() < 1.5


def test_bc7():
    # Mode 6: 7-bit endpoints with a low bit each, and weights of 0, 64 and 34 sixty-fourths.
    ends = [(end, 7) for end in (0, 127, 64, 64, 127, 0, 127, 127)]
    block = packed(16, (64, 7), *ends, (0, 1), (1, 1), (0, 3), (15, 4), (8, 4))
    found = np.rint(texels(Format.BC7_UNORM, block)[:3] * 255).tolist()
    assert found == [[0, 128, 254, 254], [255, 129, 1, 255], [135, 129, 120, 255]]
