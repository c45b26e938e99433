import random

import numpy as np
import pytest

from engine.capture.blob import Blob
from engine.capture.resources import (
    AddressMode,
    Buffer,
    BufferView,
    Comparison,
    Filter,
    Footprint,
    Image,
    Plane,
    Reduction,
    Sampler,
    Subresource,
    Texture,
    TextureView,
)
from engine.formats.dxgi import Format
from engine.formats.storage import layout_of
from engine.pipeline.handles import DESCRIPTORS
from engine.pipeline.texture.access import resolve, routine_for
from engine.pipeline.texture.descriptors import DescriptorTable, Located
from engine.pipeline.texture.marks import Lod
from engine.pipeline.texture.readback import decode_array, read_texels
from hlsl.abi import DESCRIPTOR, Access, Level, Method
from hlsl.ir.interpreter import Interpreter
from hlsl.ir.jit import Jit
from hlsl.ir.ops import tile_position
from hlsl.ir.types import F32
from hlsl.reflection import Shape
from tests.engine.pipeline.texture.rig import Rig, texture

LOAD, STORE, SIZE = (Access(method, 2) for method in (Method.LOAD, Method.STORE, Method.SIZE))
SAMPLE = Access(Method.SAMPLE, 2, level=Level.EXPLICIT)
MIPPED = texture([[1, 2], [3, 4]], [5])


def test_loads_outside_the_view_are_zero():
    found = Rig(MIPPED)(LOAD, [1, 0, 1, -1, 0, 0], [1, 0, 0, 0, 2, 0], [0, 1, 1, 0, 0, 2])
    assert found[[0, 3]].tolist() == [[4, 5, 0, 0, 0, 0], [1] * 6]


@pytest.mark.parametrize("corner", [0, 3, 6, -1])
def test_a_tile_of_loads_may_hang_over_the_edge(corner):
    values = np.arange(1, 65).reshape(8, 8)
    x, y = np.array([tile_position(lane) for lane in range(16)]).T + corner
    found = Rig(texture(values))(LOAD, x, y, 0)[0]
    assert found.tolist() == np.pad(values, 4)[y + 4, x + 4].tolist()


def test_samples_are_loaded_one_by_one():
    images = tuple(
        Image(Subresource(0, 1), Blob.of(bytes([i + 1])), Footprint(0, 1), i) for i in range(4)
    )
    resource = Texture(Format.R8_UINT, 1, slices=2, samples=4, contents=images)
    rig = Rig(resource, TextureView(1, shape=Shape.TEXTURE_2D_MS_ARRAY))
    found = rig(LOAD._replace(arrayed=True), 0, 0, 1, range(5), dtype="u4")
    assert found[0].tolist() == [1, 2, 3, 4, 0]
    assert rig(SIZE, 0, dtype="u4")[:, 0].tolist() == [1, 1, 2, 4]


def test_a_stencil_view_reads_green():
    stencil = Image(Subresource(plane=Plane.STENCIL), Blob.of(b"\x2a"), Footprint(0, 1))
    resource = Texture(Format.R24G8_TYPELESS, 1, contents=(stencil,))
    rig = Rig(resource, TextureView(1, Format.X24_TYPELESS_G8_UINT))
    assert rig(LOAD, 0, 0, 0, dtype="u4")[:, 0].tolist() == [0, 42, 0, 1]


def test_stores_convert_and_those_outside_are_lost():
    resource = Texture(Format.R8G8_UNORM, 4, 2, mips=2)
    rig, half = Rig(resource, TextureView(1, first_mip=1)), np.float32(0.5).view("u4")
    rig(STORE, [1, 2, 0], [0, 0, -1], 0, half, 0, 0, 0)
    stored = decode_array(rig.machine, *read_texels(resource, rig.data, Subresource(1)))
    assert (stored[0, 1, 0], np.count_nonzero(rig.data)) == (np.float32(128 / 255), 1)


def test_a_typed_buffer_ends_with_its_view():
    resource = Buffer(16, contents=Blob.of(np.arange(-4, 4, dtype="i2").tobytes()))
    rig = Rig(resource, BufferView(1, 2, 5, format=Format.R16_SINT))
    assert rig(LOAD._replace(dimensions=1), [-1, 0, 1, 2], 0, dtype="i4")[0].tolist() == [
        0,
        -3,
        -2,
        0,
    ]
    assert rig(Access(Method.ADDRESS, 1), [1, 2], dtype="i4")[0].tolist() == [4, -1]
    assert rig(SIZE._replace(dimensions=1), 0, dtype="u4")[0] == 2


def test_sizes():
    volume = Rig(Texture(Format.R8_UNORM, 10, 3, 4, mips=3), TextureView(1, shape=Shape.TEXTURE_3D))
    found = volume(SIZE._replace(dimensions=3), [0, 2, 3], dtype="u4").T.tolist()
    assert found == [[10, 3, 4, 3], [2, 1, 1, 3], [0, 0, 0, 3]]
    view = TextureView(1, shape=Shape.TEXTURE_CUBE_ARRAY)
    cubes = Rig(Texture(Format.R8_UNORM, 2, 2, slices=12), view)
    assert cubes(Access(Method.SIZE, 3, True, True), 0, dtype="u4")[:, 0].tolist() == [2, 2, 2, 1]


@pytest.mark.parametrize(
    ("view", "sampler"),
    [
        (TextureView(0), Sampler()),
        (TextureView(9), Sampler()),
        (TextureView(1), None),
        (TextureView(1), TextureView(1)),
        (Sampler(), Sampler()),
        (BufferView(1, format=Format.R32_FLOAT), Sampler()),
        (TextureView(1, Format.R8_UNORM), Sampler()),
        (TextureView(1, shape=Shape.TEXTURE_3D), Sampler()),
        (TextureView(1, first_mip=2), Sampler()),
        (TextureView(1, first_slice=-1), Sampler()),
    ],
)
def test_null_and_mismatched_descriptors_give_zero(view, sampler):
    assert not Rig(MIPPED, view, sampler)(SAMPLE, 0.5, 0.5, 0).any()


def test_a_run_of_descriptors_is_contiguous():
    table = DescriptorTable({1: Located(Buffer(4096), 40, 100), 2: Located(MIPPED, 41)}.get)
    views = [TextureView(2), None, *(BufferView(1, offset) for offset in range(300))]
    first = table.run(views)
    records = table.array.view(DESCRIPTOR)[first:]
    assert records["buffer"][:3].tolist() == [41, 0, 40]
    assert records["offset"][2:].tolist() == list(range(100, 400))
    assert (table.run(views), table.descriptor(first)) == (first, TextureView(2))


class Marks(list):
    def mark(self, wave, mark, operands, active):
        self.append((mark.detail, *(np.ravel(value)[0].item() for value in operands)))

    def store(self, *_):
        pass


def test_marks_show_the_level_and_each_tap():
    rig, marks = (
        Rig(
            texture(np.zeros((4, 4)), [[1, 2], [3, 4]], [5]), TextureView(1, first_mip=1), Sampler()
        ),
        Marks(),
    )
    table = rig.machine.buffers[DESCRIPTORS]
    view, sampler = table.view(DESCRIPTOR)["variant"][list(rig.handles)].tolist()
    routine = routine_for(SAMPLE, view, sampler, 4)
    operands = [np.full(4, x) for x in (0.875, 0.25, 0.5)]
    rig.machine.call(routine, [table, *rig.handles, *operands], tracer=marks)
    assert marks[0] == (Lod(), 0.5, 1)
    taps = [(x, y, mip, weight, red) for _, x, y, _, mip, weight, _, _, _, red, *_ in marks[1:]]
    assert taps[:2] == [(1, 0, 1, 0.375, 2), (0, 0, 1, 0.125, 1)]
    assert sum(weight * red for *_, weight, red in taps) == 0.75 + 0.125 + 2.5


def random_case(rng):
    shape, dimensions = rng.choice(
        [
            (Shape.TEXTURE_1D_ARRAY, 1),
            (Shape.TEXTURE_2D_ARRAY, 2),
            (Shape.TEXTURE_2D, 2),
            (Shape.TEXTURE_3D, 3),
            (Shape.TEXTURE_CUBE_ARRAY, 3),
        ]
    )
    cube, volume = shape is Shape.TEXTURE_CUBE_ARRAY, shape is Shape.TEXTURE_3D
    layers = {"depth": 5} if volume else {"slices": 12}
    format = rng.choice(
        [
            Format.R8G8B8A8_UNORM_SRGB,
            Format.R16G16B16A16_UNORM,
            Format.R8G8B8A8_UNORM,
            Format.R32_FLOAT,
        ]
    )
    resource = Texture(format, 7, 7 if dimensions > 1 else 1, mips=rng.choice([1, 3]), **layers)
    modes = [mode for mode in AddressMode if mode is not AddressMode.BORDER]
    sampler = Sampler(
        *rng.choices(list(Filter), [1, 3], k=3),
        rng.choice([1, 16]),
        rng.choice(list(Reduction)),
        *rng.choices(modes, k=3),
        rng.choice(list(Comparison)),
        lod_bias=rng.choice([0, 0, float("nan"), 1e99]),
    )
    options = (rng.choice(list(Level)), False, not cube and rng.random() < 0.5, rng.random() < 0.5)
    access = Access(Method.SAMPLE, dimensions, "array" in shape, cube, *options)
    return resource, TextureView(1, shape=shape), sampler, access


def hostile_operands(rng, access):
    floats = [float("nan"), float("inf"), -float("inf"), 3e38, -3e38, 1e9, -1e-40, 0, 1, -1]
    return [
        [rng.choice([*floats, *(rng.uniform(-2, 2) for _ in range(30))]) for _ in range(64)]
        if port.type is F32
        else rng.choices([-(2**31), 2**31 - 1, -8, 0, 7], k=64)
        for port in access.signature.parameters[3:]
    ]


@pytest.mark.parametrize("seed", range(60))
def test_any_coordinates_read_only_the_views_texels(seed):
    rng = random.Random(seed)
    resource, view, sampler, access = random_case(rng)
    rig = Rig(resource, view, sampler)
    white = b"\0\0\x80\x3f" if resource.format is Format.R32_FLOAT else b"\xff"
    for mip in range(resource.mips):
        texels = layout_of(resource).mip(mip).texels(rig.data)
        texels[:] = np.resize(np.frombuffer(white, "u1"), texels.shape[-1])
    assert rig(access, *hostile_operands(rng, access))[0] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_executors_agree_whatever_the_wave_size(seed):
    rng = random.Random(seed)
    resource, view, sampler, access = random_case(rng)
    operands, results = hostile_operands(rng, access), []
    for machine, lanes in ((Interpreter(resolve), 4), (Jit(resolve), 32)):
        rig = Rig(resource, view, sampler, machine, lanes)
        rig.data[:] = np.random.default_rng(seed).integers(0, 256, len(rig.data))
        results.append(rig(access, *operands, dtype="u4"))
    np.testing.assert_array_equal(*results)
