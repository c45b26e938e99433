"""Expected values follow section 3.2 of the functional specification."""

import numpy as np
import pytest

from engine.formats.dxgi import Format
from engine.formats.table import Kind, info
from engine.pipeline.texture.convert import convert, encode_color, widest
from engine.pipeline.texture.readback import decode_array
from engine.pipeline.texture.texels import channel_mask
from hlsl.ir.interpreter import Interpreter
from hlsl.ir.jit import Jit

INF, NAN = float("inf"), float("nan")
PLAIN = [f for f in Format if info(f).supported and not (info(f).compressed or info(f).typeless)]


def decoded(name, bits):
    format = Format[name]
    data = np.frombuffer(bits.to_bytes(info(format).block_bytes, "little"), np.uint8)
    return decode_array(Interpreter(), format, data)


def encoded(format, colors):
    return convert(Jit(), np.array(colors, "f4").view("u1"), Format.R32G32B32A32_FLOAT, format)


@pytest.mark.parametrize(
    ("name", "bits", "color"),
    [
        ("R8G8B8A8_UNORM", 0xFF_80_33_00, (0, 0.2, 128 / 255, 1)),
        ("B8G8R8X8_UNORM", 0x00_FF_33_00, (1, 0.2, 0, 1)),
        ("R8G8_SNORM", 0x81_40, (64 / 127, -1, 0, 1)),
        ("R16G16_SINT", 0x8000_7FFF, (32767, -32768, 0, 1)),
        ("R32G32_UINT", 0xFFFFFFFF_00000007, (7, 2**32 - 1, 0, 1)),
        ("R16G16B16_FLOAT", 0x7C00_0001_C000, (-2, 2**-24, INF, 1)),
        ("R10G10B10A2_UNORM", 1 << 30 | 1023 << 10 | 341, (1 / 3, 1, 0, 1 / 3)),
        ("B10G10R10A2_UINT", 3 << 30 | 5 << 20 | 6, (5, 0, 6, 3)),
        ("R11G11B10_FLOAT", (16 << 5 | 16) << 22 | 1 << 11 | 15 << 6, (1, 2**-20, 3, 1)),
        ("R9G9B9E5_SHAREDEXP", 17 << 27 | 1 << 9 | 256, (2, 2**-7, 0, 1)),
        ("B5G6R5_UNORM", 31 << 11 | 21 << 5, (1, 1 / 3, 0, 1)),
        ("B5G5R5A1_UNORM", 0x801F, (0, 0, 1, 1)),
        ("B4G4R4A4_UNORM", 0x3F05, (1, 0, 1 / 3, 0.2)),
        ("A8_UNORM", 0x33, (0, 0, 0, 0.2)),
        ("R8G8_SSCALED", 0xFD_05, (5, -3, 0, 1)),
        ("D24_UNORM_S8_UINT", 0x555555, (1 / 3, 0, 0, 1)),
    ],
)
def test_texels_both_ways(name, bits, color):
    found = decoded(name, bits)
    assert found.tolist() == np.array(color, found.dtype).tolist()
    assert int.from_bytes(encode_color(Format[name], color), "little") == bits


@pytest.mark.parametrize(
    ("name", "color", "bits"),
    [
        ("R8G8B8A8_UNORM", (NAN, -1, INF, 0.5), 0x80_FF_00_00),
        ("R8G8B8A8_UNORM_SRGB", (NAN, -1, INF, 0.5), 0x80_FF_00_00),
        ("R8G8B8A8_SNORM", (NAN, -2, INF, -0.5), 0xC0_7F_81_00),
        ("R8G8B8A8_UINT", (300, -5, 7.9, NAN), 0x00_07_00_FF),
        ("R8G8_SINT", (300, -300, 0, 0), 0x80_7F),
        ("R11G11B10_FLOAT", (-1, 1e9, INF, 0), 0x3E0 << 22 | 0x7BF << 11),
        ("R11G11B10_FLOAT", (NAN, 1 + 3 / 128, -0.0, 0), (15 << 6 | 2) << 11 | 0x7FF),
        ("R9G9B9E5_SHAREDEXP", (1e9, NAN, -1, 0), 31 << 27 | 511),
        ("R9G9B9E5_SHAREDEXP", (0.9995, 0, 0, 0), 16 << 27 | 256),
        ("D24_UNORM_S8_UINT", (1, 0, 0, 0), 0xFFFFFF),
    ],
)
def test_what_does_not_fit(name, color, bits):
    assert int.from_bytes(encode_color(Format[name], color), "little") == bits


def test_the_most_negative_snorm_is_minus_one_too():
    assert decoded("R8_SNORM", 0x80)[0] == -1


@pytest.mark.parametrize("format", PLAIN, ids=lambda format: format.name)
def test_formats_round_trip(format):
    about, machine = info(format), Interpreter()
    data = np.random.default_rng(format).integers(0, 256, (48, about.block_bytes), np.uint8)
    values = decode_array(machine, format, data)
    again = convert(machine, values.view("u1"), widest(format), format)
    np.testing.assert_array_equal(decode_array(machine, format, again), values)
    if about.kind in (Kind.UNORM, Kind.UINT, Kind.SINT):
        used = np.array(
            channel_mask(format, 15), f"u{about.block_bytes // len(channel_mask(format, 0))}"
        )
        np.testing.assert_array_equal(again, data & used.view("u1"))


@pytest.mark.parametrize(
    ("format", "bits"),
    [(Format.R8_UNORM_SRGB, 8), (Format.D16_UNORM, 16), (Format.D24_UNORM_X8, 24)],
)
def test_every_code_survives(format, bits):
    size = info(format).block_bytes
    codes = np.arange(0, 1 << bits, 1 if bits < 24 else 15, f"u{size}").view("u1").reshape(-1, size)
    np.testing.assert_array_equal(encoded(format, decode_array(Jit(), format, codes)), codes)


def test_srgb_encoding_is_well_within_the_allowed_error():
    x = np.linspace(0, 1, 100_000, dtype="f4") ** 2
    exact = 255 * np.where(x <= 0.0031308, 12.92 * x, 1.055 * x.astype("f8") ** (1 / 2.4) - 0.055)
    codes = encoded(Format.R8_UNORM_SRGB, np.stack([x] * 4, 1))[:, 0]
    assert abs(codes - exact).max() < 0.505


@pytest.mark.parametrize(
    "name",
    [
        "R8_UNORM",
        "R8_SNORM",
        "R16_UNORM",
        "R16_SNORM",
        "B5G6R5_UNORM",
        "B4G4R4A4_UNORM",
        "R10G10B10A2_UNORM",
        "R10G10B10A2_SNORM",
        "D24_UNORM_X8",
    ],
)
def test_normalized_codes_are_divided_exactly(name):
    about = info(Format[name])
    for channel, shift, bits in about.fields:
        largest = (1 << bits - about.is_signed) - 1
        codes = np.unique(
            np.r_[np.arange(largest, 0, -1 if bits < 24 else -61), 1 << np.arange(bits - 1)]
        )
        data = (codes << shift).astype(f"u{about.block_bytes}").view("u1").reshape(len(codes), -1)
        found = decode_array(Jit(), about.format, data)[:, channel]
        np.testing.assert_array_equal(found, (codes / largest).astype("f4"))
