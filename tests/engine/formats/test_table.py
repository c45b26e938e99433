import pytest

from engine.formats.dxgi import Format
from engine.formats.storage import Layout
from engine.formats.table import info, typed


@pytest.mark.parametrize(
    ("name", "size", "channels", "family"),
    [
        ("R32G32B32_FLOAT", 12, (0, 1, 2), "R32G32B32_TYPELESS"),
        ("B8G8R8X8_UNORM_SRGB", 4, (0, 1, 2), "B8G8R8X8_TYPELESS"),
        ("A8_UNORM", 1, (3,), "A8_UNORM"),
        ("R9G9B9E5_SHAREDEXP", 4, (0, 1, 2), "R9G9B9E5_SHAREDEXP"),
        ("D16_UNORM", 2, (0,), "R16_TYPELESS"),
        ("D32_FLOAT_S8X24_UINT", 4, (0,), "R32G8X24_TYPELESS"),
        ("X24_TYPELESS_G8_UINT", 1, (1,), "R24G8_TYPELESS"),
        ("BC1_UNORM_SRGB", 8, (0, 1, 2, 3), "BC1_TYPELESS"),
        ("BC6H_SF16", 16, (0, 1, 2), "BC6H_TYPELESS"),
        ("R16G16B16_SSCALED", 6, (0, 1, 2), "R16G16B16_SSCALED"),
    ],
)
def test_sizes_channels_and_families(name, size, channels, family):
    about = info(Format[name])
    assert (about.block_bytes, about.channels, about.family.name) == (size, channels, family)


def test_only_video_palette_and_subsampled_formats_are_unsupported():
    unsupported = {format for format in Format if not info(format).supported}
    assert unsupported == {0, 66, 68, 69, 89, *range(100, 115)}


def test_every_typeless_format_has_a_usual_view_in_its_family():
    for format in (format for format in Format if info(format).typeless):
        assert not info(typed(format)).typeless
        assert info(typed(format)).family is format


def test_planes_hold_padded_mips():
    layout = Layout(Format.D24_UNORM_S8_UINT, 20, 9, slices=2, mips=2, samples=4)
    top, second, stencil = layout.mip(0), layout.mip(1), layout.mip(0, 1)
    assert (top.row_pitch, top.sample_pitch, top.layer_pitch) == (128, 2048, 8192)
    assert (second.offset, second.width, second.height, second.row_pitch) == (16384, 10, 4, 64)
    assert (stencil.offset, stencil.row_pitch, layout.size) == (20480, 32, 25600)


def test_a_volume_shrinks_in_depth_and_blocks_round_up():
    layout = Layout(Format.BC1_UNORM, 10, 4, depth=5, mips=3)
    sizes = [(layout.mip(mip).width, layout.mip(mip).layers) for mip in range(3)]
    assert sizes == [(3, 5), (2, 2), (1, 1)]
