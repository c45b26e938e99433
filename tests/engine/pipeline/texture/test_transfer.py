import random
from contextlib import suppress

import numpy as np
import pytest

from engine.capture.blob import Blob
from engine.capture.commands import (
    Blit,
    BufferLocation,
    ClearColor,
    ClearDepthStencil,
    CopyBuffer,
    CopyResource,
    CopyTexture,
    Rect,
    Resolve,
    TextureLocation,
    WriteBuffer,
    WriteTexture,
)
from engine.capture.resources import (
    Address,
    Buffer,
    BufferView,
    Filter,
    Footprint,
    Image,
    Plane,
    Subresource,
    Texture,
    TextureView,
)
from engine.formats.dxgi import Format
from engine.pipeline.texture.readback import decode_array, display_array, read_texels
from engine.pipeline.texture.stored import Stored, TextureError
from engine.pipeline.texture.transfer import initial_contents, perform
from hlsl.ir.interpreter import Interpreter
from hlsl.reflection import Shape
from tests.engine.pipeline.texture.rig import texture

FIRST, SECOND = TextureLocation(0), TextureLocation(1)


class Memory:
    def __init__(self, *resources):
        self.stored = [Stored(each, initial_contents(each)) for each in resources]

    def do(self, command):
        perform(Interpreter(), command, self.stored.__getitem__)
        return self

    def values(self, *subresource):
        return decode_array(Interpreter(), *read_texels(*self.stored[0], Subresource(*subresource)))

    def red(self, *subresource):
        return self.values(*subresource)[..., 0].tolist()


def buffer(data):
    return Buffer(len(data), contents=Blob.of(bytes(data)))


def test_a_clear_keeps_to_its_view_and_rectangles():
    view = TextureView(0, shape=Shape.TEXTURE_2D_ARRAY, first_mip=1, first_slice=1)
    memory = Memory(Texture(Format.R16G16B16A16_FLOAT, 6, 4, slices=2, mips=2))
    memory.do(ClearColor(view, (2, 0, 0, 1), (Rect(1, -5, 99, 1),)))
    assert memory.red(1, 1) == [[0, 2, 2], [0, 0, 0]]
    assert not memory.values(1, 0).any() and not memory.values(0, 1).any()


def test_a_clear_converts_to_the_views_format():
    memory = Memory(Texture(Format.R8G8B8A8_TYPELESS, 1))
    memory.do(ClearColor(TextureView(0, Format.R8G8B8A8_UNORM_SRGB), (0.5, 0, 1, 0.5)))
    shown = display_array(Interpreter(), *read_texels(*memory.stored[0]))
    assert shown.tolist() == [[[188, 0, 255, 128]]]


def test_depth_and_stencil_are_cleared_apart():
    memory = Memory(Texture(Format.D32_FLOAT_S8X24_UINT, 1))
    memory.do(ClearDepthStencil(TextureView(0), 7, 0x1FE)).do(
        ClearDepthStencil(TextureView(0), None, 3)
    )
    assert (memory.red(), memory.red(0, 0, Plane.STENCIL)) == ([[1]], [[3]])


def test_buffers_are_cleared_copied_and_written():
    memory = Memory(Buffer(8), buffer(range(8)))
    memory.do(
        ClearColor(BufferView(0, 2, 4, format=Format.R8G8_UNORM), (0x101, 9, 0, 0), bits=True)
    )
    memory.do(CopyBuffer(Address(0, 6), Address(1, 5), 1))
    with pytest.raises(TextureError, match="only 1 of the 2 bytes"):
        memory.do(WriteBuffer(Address(0, 7), Blob.of(b"\x08\x09")))
    assert memory.stored[0].data.tolist() == [0, 0, 1, 9, 1, 9, 5, 8]


def test_copies_follow_footprints_whose_last_row_is_short():
    memory = Memory(Texture(Format.R8_UINT, 3, 2), buffer(range(7)))
    memory.do(
        CopyTexture(
            TextureLocation(0, origin=(1, 0, 0)), BufferLocation(1, Footprint(1, 4)), (2, 2, 1)
        )
    )
    assert memory.red() == [[0, 1, 2], [0, 5, 6]]
    memory.do(CopyTexture(BufferLocation(1, Footprint(0, 3)), FIRST, (3, 2, 1)))
    assert memory.stored[1].data.tolist() == [0, 1, 2, 0, 5, 6, 6]


def test_a_copy_into_a_compressed_texture_is_decoded():
    red_block = texture([0xF800, 0], format=Format.R32G32_UINT, dtype="u4")
    memory = Memory(Texture(Format.BC1_UNORM, 8, 4), red_block)
    memory.do(CopyTexture(TextureLocation(0, origin=(4, 0, 0)), SECOND, (1, 1, 1)))
    assert memory.red() == [[0] * 4 + [1] * 4] * 4


def test_a_whole_copy_keeps_the_bits_and_refuses_another_texel_size():
    memory = Memory(
        Texture(Format.R32_UINT, 2, mips=2), texture([1, 2], [-2]), Texture(Format.R8_UINT, 2)
    )
    assert memory.do(CopyResource(0, 1)).red(1) == [[0xC0000000]]
    with pytest.raises(TextureError, match="4 bytes cannot be copied to texels of 1"):
        memory.do(CopyResource(2, 1))


@pytest.mark.parametrize(
    ("format", "expected"), [(Format.R8G8B8A8_UNORM_SRGB, 137), (Format.R8G8B8A8_UINT, 255)]
)
def test_a_resolve_averages_linear_light_but_not_integers(format, expected):
    white = Image(Subresource(), Blob.of(b"\xff" * 4), Footprint(0, 4), sample=0)
    memory = Memory(Texture(format, 1), Texture(format, 1, samples=4, contents=(white,)))
    assert memory.do(Resolve(FIRST, SECOND)).stored[0].data[0] == expected


@pytest.mark.parametrize(
    ("start", "end", "filter", "expected"),
    [
        (0, 2, Filter.LINEAR, [2, 12, 0, 0]),
        (4, 0, Filter.LINEAR, [16, 8, 4, 0]),
        (0, 8, Filter.LINEAR, [0, 1, 3, 5]),
        (0, 8, Filter.POINT, [0, 0, 4, 4]),
    ],
)
def test_blits_scale_mirror_and_convert(start, end, filter, expected):
    memory = Memory(Texture(Format.R16_FLOAT, 4), texture([0, 4, 8, 16]))
    memory.do(
        Blit(TextureLocation(0, origin=(start, 0, 0)), (end, 1, 1), SECOND, (4, 1, 1), filter)
    )
    assert memory.red() == [expected]


@pytest.mark.parametrize(
    ("resource", "message"),
    [
        (Texture(Format.NV12, 4), "NV12"),
        (Texture(Format.R8_UNORM, 0), "texels a side"),
        (Texture(Format.R8_UNORM, 4, samples=3), "3 samples"),
        (Texture(Format.R32G32B32A32_FLOAT, 16384, 16384), "2 GiB"),
    ],
)
def test_textures_that_cannot_be_stored_say_why(resource, message):
    with pytest.raises(TextureError, match=message):
        initial_contents(resource)


def test_random_commands_work_or_raise_our_error():
    rng = random.Random(1)
    memory = Memory(
        Texture(Format.BC4_TYPELESS, 10, 6, mips=3),
        Texture(Format.D24_UNORM_S8_UINT, 5, 3, samples=2),
        Texture(Format.R32G32_UINT, 4, 4, depth=3, mips=2),
        Texture(Format.R8G8B8_UNORM, 4, 4, slices=2),
        buffer(range(200)),
    )

    def n():
        return rng.choice([0] * 9 + [1, 1, 1, 2, 2, 5, 64, -1, 1 << 40])

    def triple():
        return n() + 1, n() + 1, n() + 1

    def place():
        return TextureLocation(
            rng.randrange(5), Subresource(n(), n(), Plane(n() == 1)), (n(), n(), n())
        )

    def side():
        return rng.choice([place(), BufferLocation(4, Footprint(n(), n(), n()), (n(), n(), n()))])

    def view():
        format = rng.choice([Format.UNKNOWN, rng.choice(list(Format))])
        return TextureView(rng.randrange(5), format, first_mip=n(), first_slice=n())

    makers = [
        lambda: CopyTexture(side(), side(), triple()),
        lambda: CopyResource(rng.randrange(5), rng.randrange(5)),
        lambda: WriteTexture(place(), triple(), Blob.of(bytes(40)), Footprint(n(), n(), n())),
        lambda: Blit(place(), triple(), place(), triple(), Filter(n() == 0)),
        lambda: Resolve(place(), place(), view().format, rng.choice([None, triple()])),
        lambda: ClearColor(view(), (n(), 1e99, float("nan"), 0), (Rect(n(), *triple()),), n() == 0),
        lambda: ClearColor(BufferView(4, n(), n(), format=view().format), (1, 2, 3, 4)),
        lambda: ClearDepthStencil(view(), n(), n()),
    ]
    done = 0
    for _ in range(4000):
        with suppress(TextureError):
            memory.do(rng.choice(makers)())
            done += 1
    assert done > 400


def test_a_blit_filters_through_a_volume_but_not_across_slices():
    layers = np.arange(8).reshape(2, 2, 2)
    for volume, depth, expected in ((True, 2, 3.5), (False, 1, 1.5)):
        memory = Memory(Texture(Format.R32_FLOAT, 1), texture(layers, volume=volume))
        assert memory.do(Blit(FIRST, (1, 1, 1), SECOND, (2, 2, depth))).red() == [[expected]]
