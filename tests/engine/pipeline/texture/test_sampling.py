"""Expected values are worked by hand from section 7.18 of the functional specification."""

import numpy as np
import pytest
from pytest import approx

from engine.capture.resources import (
    AddressMode,
    Channel,
    Comparison,
    Filter,
    Reduction,
    Sampler,
    TextureView,
)
from engine.formats.dxgi import Format
from hlsl.abi import Access, Level, Method
from hlsl.reflection import Shape
from tests.engine.pipeline.texture.rig import Rig, texture

P, L = Filter.POINT, Filter.LINEAR
INF, NAN = float("inf"), float("nan")
ZERO = Access(Method.SAMPLE, 2, level=Level.ZERO)
EXPLICIT = ZERO._replace(level=Level.EXPLICIT)
GRADIENT = ZERO._replace(level=Level.GRADIENT)
GATHER = ZERO._replace(method=Method.GATHER)
ROW = texture([10, 20, 30])
SQUARE = texture([[1, 2], [4, 8]])
LEVELS = texture(*(np.full((16 >> mip, 16 >> mip), mip) for mip in range(5)))


def sampler(filter=L, mode=AddressMode.CLAMP, **fields):
    modes = {"address_u": mode, "address_v": mode, "address_w": mode}
    return Sampler(**{"min_filter": filter, "mag_filter": filter, **modes, **fields})


def red(resource, state, access, *operands, **view):
    return Rig(resource, TextureView(1, **view), state)(access, *operands)[0].tolist()


# Texels -4 to 7 of ROW.
ADDRESSED = {
    AddressMode.WRAP: [30, 10, 20, 30, 10, 20, 30, 10, 20, 30, 10, 20],
    AddressMode.MIRROR: [30, 30, 20, 10, 10, 20, 30, 30, 20, 10, 10, 20],
    AddressMode.CLAMP: [10, 10, 10, 10, 10, 20, 30, 30, 30, 30, 30, 30],
    AddressMode.BORDER: [7, 7, 7, 7, 10, 20, 30, 7, 7, 7, 7, 7],
    AddressMode.MIRROR_ONCE: [30, 30, 20, 10, 10, 20, 30, 30, 30, 30, 30, 30],
}


@pytest.mark.parametrize("mode", AddressMode)
def test_address_modes(mode):
    texels, expected = np.arange(-4, 8), np.array(ADDRESSED[mode])
    between = (0.75 * expected[:-1] + 0.25 * expected[1:]).tolist()
    point, linear = (sampler(f, mode, border=(7, 0, 0, 0)) for f in (P, L))
    assert red(ROW, point, ZERO, (texels + 0.9) / 3, 0.5) == expected.tolist()
    assert red(ROW, linear, ZERO, (texels[:-1] + 0.75) / 3, 0.5) == between
    offset = ZERO._replace(offset=True)
    assert red(ROW, point, offset, 0.1, 0.5, texels, 0) == expected.tolist()
    assert red(ROW, linear, offset, 0.25, 0.5, texels[:-1], 0) == between


@pytest.mark.parametrize("mode", [AddressMode.WRAP, AddressMode.CLAMP, AddressMode.MIRROR])
@pytest.mark.parametrize(
    ("format", "dtype", "channels"),
    [(Format.R8_UINT, "u1", 1), (Format.R16_UINT, "u2", 1), (Format.R32G32B32_UINT, "u4", 3)],
)
@pytest.mark.parametrize(("width", "height"), [(16, 8), (2, 1)])
def test_taps_are_the_same_within_the_edges_and_at_them(
    mode, format, dtype, channels, width, height
):
    """The larger texture has no padding, so its last texel ends its buffer."""
    image = np.arange(width * height).reshape(height, width)
    how = {AddressMode.WRAP: "wrap", AddressMode.CLAMP: "edge", AddressMode.MIRROR: "symmetric"}
    around = np.pad(image, 2, how[mode])
    rig = Rig(
        texture(image.repeat(channels, 1), format=format, dtype=dtype), sampler=sampler(L, mode)
    )
    for y in {-2, -1, 0, height - 2, height - 1}:
        for x in (np.arange(-2, width + 1), np.arange(max(width - 3, 1))):
            found = rig(
                GATHER._replace(channel=channels - 1), (x + 1) / width, (y + 1) / height, dtype="u4"
            )
            corners = ((3, 2), (3, 3), (2, 3), (2, 2))
            assert found.tolist() == [
                around[y + down, x + across].tolist() for down, across in corners
            ]


def test_a_coordinate_just_below_zero_wraps_to_the_last_texel():
    assert red(ROW, sampler(P, AddressMode.WRAP), ZERO, -1e-9, 0) == [30]


def test_bilinear_weights_have_eight_bits():
    assert red(SQUARE, sampler(), ZERO, [0.5, 0.375], [0.5, 0.625]) == [3.75, 4.0625]
    assert red(texture([0, 256]), sampler(), ZERO, 0.25 + np.array([0.4, 0.6, 9.2]) / 512, 0) == [
        0,
        1,
        9,
    ]


def test_infinities_stay_where_they_have_weight():
    assert red(texture([1, INF, 2, NAN]), sampler(), ZERO, [0.125, 0.25, 0.375, 0.625], 0) == [
        1,
        INF,
        INF,
        2,
    ]


def test_srgb_is_made_linear_before_filtering():
    pair = texture([0, 0, 0, 0, 255, 188, 0, 51], format=Format.R8G8B8A8_UNORM_SRGB, dtype="u1")
    assert Rig(pair, sampler=sampler())(ZERO, 0.5, 0)[:, 0] == approx(
        [0.5, 0.2514432, 0, 0.1], abs=1e-4
    )


def test_filtered_srgb_is_within_a_twentieth_of_a_step():
    codes = np.arange(256)
    ramp = texture(codes, format=Format.R8_UNORM_SRGB, dtype="u1")
    x = np.array(red(ramp, sampler(), ZERO, (codes + 0.5) / 256, 0))
    back = 255 * np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)
    assert back == approx(codes, abs=0.05)
    assert (x[0], x[-1]) == (0, 1)


def test_a_border_keeps_to_the_formats_range_and_channels():
    state = sampler(P, AddressMode.BORDER, border=(2, 0.25, 0.5, 0))
    rig = Rig(texture([0, 0], format=Format.R8G8_UNORM, dtype="u1"), sampler=state)
    assert rig(ZERO, -1, 0)[:, 0].tolist() == [1, 0.25, 0, 1]


def test_explicit_levels():
    levels = [-1, 0.25, 1.49, 1.5, 3.75, 9, NAN]
    assert red(LEVELS, sampler(), EXPLICIT, 0, 0, levels) == [0, 0.25, 381 / 256, 1.5, 3.75, 4, 0]
    assert red(LEVELS, sampler(mip_filter=P), EXPLICIT, 0, 0, levels) == [0, 0, 1, 2, 4, 4, 0]


def test_bias_and_clamps():
    limited = sampler(lod_bias=0.5, min_lod=1, max_lod=3)
    assert red(LEVELS, limited, EXPLICIT, 0, 0, [0, 1, 4]) == [1, 1.5, 3]
    assert red(LEVELS, sampler(), EXPLICIT, 0, 0, [0, 1, 4], first_mip=1, mips=2) == [1, 2, 2]
    assert red(LEVELS, sampler(), EXPLICIT, 0, 0, [0, 2], first_mip=1, min_lod=2.5) == [2.5, 3]
    clamped = GRADIENT._replace(clamp=True)
    assert red(LEVELS, sampler(), clamped, 0, 0, 0.25, 0, 0, 0, [1, 3.5]) == [2, 3.5]


def test_the_level_comes_from_the_longer_gradient():
    # Three texels across and four down make five.
    found = red(LEVELS, sampler(), GRADIENT, 0, 0, [3 / 16, 0], [4 / 16, 0], 0, [1 / 16, 0.5])
    assert found == approx([np.log2(5), 3], abs=1 / 256)


def test_each_quad_has_its_own_level():
    u, v = [0, 0.125, 0, 0.125, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0.5, 0.5]
    assert red(LEVELS, sampler(), Access(Method.SAMPLE, 2), u, v) == [1] * 4 + [3] * 4
    assert (
        red(LEVELS, sampler(), ZERO._replace(level=Level.BIAS), u, v, -0.5) == [0.5] * 4 + [2.5] * 4
    )
    queried = Rig(LEVELS, sampler=sampler(max_lod=2))(Access(Method.LOD, 2), u, v)
    assert queried[:, ::4].tolist() == [[1, 2], [1, 3]]


def test_minification_and_magnification_differ():
    state = sampler(min_filter=P, mag_filter=L)
    assert red(texture([0, 8]), state, EXPLICIT, 0.375, 0, [0, 1]) == [2, 0]


@pytest.mark.parametrize(("limit", "level"), [(1, 3), (2, 2), (4, 1), (16, 1)])
def test_anisotropy_sharpens_as_far_as_its_limit(limit, level):
    # Eight texels by two, upright and then turned.
    c, s = np.array([1, 0.6]) / 16, np.array([0, 0.8]) / 16
    found = red(LEVELS, sampler(anisotropy=limit), GRADIENT, 0, 0, 8 * c, 8 * s, -2 * s, 2 * c)
    assert found == approx([level] * 2, abs=1e-5)


def test_anisotropic_probes_lie_along_the_major_axis():
    stripes = texture(np.tile([1, 2, 4, 8, 16, 32, 64, 128], (8, 1)))
    across, down = [0.5, 0.125], [0.125, 0.5]
    found = red(stripes, sampler(anisotropy=16), GRADIENT, 0.5, 0.5, across, 0, 0, down)
    assert found == [(4 + 8 + 16 + 32) / 4, 12]


@pytest.mark.parametrize(
    ("reduction", "expected"), [(Reduction.MINIMUM, [1, 1, 1]), (Reduction.MAXIMUM, [8, 4, 2])]
)
def test_reductions_skip_texels_without_weight(reduction, expected):
    state = sampler(reduction=reduction)
    assert red(SQUARE, state, ZERO, [0.5, 0.25], 0.5) == expected[:2]
    assert red(LEVELS, state, EXPLICIT, 0, 0, 1.5) == expected[2:]


@pytest.mark.parametrize(
    ("comparison", "passed"), list(zip(Comparison, [0, 2, 1, 3, 1, 3, 2, 4], strict=True))
)
def test_each_tap_is_compared_before_filtering(comparison, passed):
    state = sampler(reduction=Reduction.COMPARISON, comparison=comparison)
    assert red(SQUARE, state, ZERO._replace(compare=True), 0.5, 0.5, 2) == [passed / 4]


def test_a_reference_is_clamped_for_unorm_depth():
    far = texture([0xFFFF], format=Format.D16_UNORM, dtype="u2")
    state = sampler(comparison=Comparison.LESS_EQUAL)
    assert red(far, state, ZERO._replace(compare=True), 0, 0, 1.5) == [1]


def test_gather():
    rig = Rig(SQUARE, sampler=sampler(P, AddressMode.WRAP, comparison=Comparison.LESS))
    assert rig(GATHER, 0.5, 0.5)[:, 0].tolist() == [4, 8, 2, 1]
    assert rig(GATHER._replace(offset=True), 0.5, 0.5, 1, -32)[:, 0].tolist() == [8, 4, 1, 2]
    assert rig(GATHER._replace(channel=3), 0.5, 0.5)[:, 0].tolist() == [1] * 4
    assert rig(GATHER._replace(compare=True), 0.5, 0.5, 3)[:, 0].tolist() == [1, 1, 0, 0]


def test_component_mapping():
    view = TextureView(1, swizzle=(Channel.BLUE, Channel.ONE, Channel.RED, Channel.ZERO))
    rig = Rig(texture([5, 6, 7, 8], format=Format.R32G32B32A32_FLOAT), view, sampler())
    assert rig(ZERO, 0, 0)[:, 0].tolist() == [7, 1, 5, 0]
    assert rig(GATHER, 0, 0)[:, 0].tolist() == [7] * 4


def test_integers_are_never_filtered():
    big = texture([[2**31 + 1, 5]] * 2, [9], format=Format.R32_UINT, dtype="u4")
    found = Rig(big, sampler=sampler())(EXPLICIT, 0.4, 0, [0.25, 0.75], dtype="u4")
    assert found[[0, 3]].tolist() == [[2**31 + 1, 9], [1, 1]]


def test_array_slices_round_to_even_and_clamp():
    layers, access = texture([[[0]], [[1]], [[2]], [[3]]]), ZERO._replace(arrayed=True)
    view = {"shape": Shape.TEXTURE_2D_ARRAY, "first_slice": 1}
    assert red(layers, sampler(), access, 0, 0, [-3, 0.5, 0.6, 1.5, 9], **view) == [1, 1, 2, 3, 3]


def test_one_and_three_dimensions():
    line = ZERO._replace(dimensions=1, arrayed=True)
    rows = texture([[[0, 4]], [[8, 16]]])
    assert red(rows, sampler(), line, 0.5, [0, 1], shape=Shape.TEXTURE_1D_ARRAY) == [2, 12]
    volume = texture(np.arange(8).reshape(2, 2, 2), [100], volume=True)
    access = EXPLICIT._replace(dimensions=3)
    found = red(volume, sampler(), access, 0.375, 0.5, 0.625, [0, 1], shape=Shape.TEXTURE_3D)
    assert found == [0.25 + 1 + 3, 100]


CUBE = ZERO._replace(dimensions=3, cube=True)


def face_directions(s, t):
    """The specification's table, turned round."""
    one = np.ones_like(s)
    faces = [(one, -t, -s), (-one, -t, s), (s, one, t), (s, -one, -t), (s, -t, one), (-s, -t, -one)]
    return np.array(faces).swapaxes(0, 1)


def test_cube_faces_and_their_orientation():
    directions = face_directions(*np.meshgrid([-0.5, 0.5], [-0.5, 0.5])).reshape(3, -1)
    cubes, shape = texture(np.arange(48).reshape(12, 2, 2)), Shape.TEXTURE_CUBE_ARRAY
    for filter in Filter:
        assert red(cubes, sampler(filter), CUBE, *directions * 3, shape=shape) == list(range(24))
    second = red(cubes, sampler(), CUBE._replace(arrayed=True), *directions, 7, shape=shape)
    assert second == list(range(24, 48))


def test_cube_edges_blend_the_two_nearest_texels():
    centres = face_directions(*np.meshgrid([-0.5, 0.5], [-0.5, 0.5])).reshape(3, -1).T
    s, t = np.array([[-1, -1, 1, 1, -0.5, 0.5, -0.5, 0.5], [-0.5, 0.5, -0.5, 0.5, -1, -1, 1, 1]])
    edges = face_directions(s, t).reshape(3, -1).T
    values = np.arange(24.0) ** 2
    nearest = np.linalg.norm(edges[:, None] - centres, axis=2).argsort(1)[:, :2]
    # Nudged, so that each edge is reached from both of its faces.
    edges += face_directions(s * 0, t * 0).reshape(3, -1).T * 1e-4
    found = red(
        texture(values.reshape(6, 2, 2)), sampler(), CUBE, *edges.T, shape=Shape.TEXTURE_CUBE
    )
    assert found == values[nearest].mean(1).tolist()


def test_a_cube_corner_is_the_mean_of_three_faces():
    faces = texture(np.array([3, 0, 30, 0, 300, 0]).reshape(6, 1, 1))
    assert red(faces, sampler(), CUBE, 1, 1, 1, shape=Shape.TEXTURE_CUBE) == [111]


def test_a_cube_takes_its_level_from_the_face():
    cube = texture(*(np.full((6, 16 >> mip, 16 >> mip), mip) for mip in range(5)))
    access = CUBE._replace(level=Level.GRADIENT)
    # At a distance of 2 the face is 4 wide, so a step of 1 is four texels. Along the ray is none.
    operands = (0, 0, -2, 1, 0, 0, 0, 0, 5)
    assert red(cube, sampler(), access, *operands, shape=Shape.TEXTURE_CUBE) == [2]


def test_a_volume_is_probed_along_its_depth():
    layers = np.broadcast_to(2.0 ** np.arange(8)[:, None, None], (8, 8, 8))
    access, gradients = GRADIENT._replace(dimensions=3), (0, 0, 0.5, 0.125, 0, 0)
    volume, shape = texture(layers, volume=True), Shape.TEXTURE_3D
    found = [
        red(volume, sampler(anisotropy=limit), access, 0.5, 0.5, 0.5, *gradients, shape=shape)
        for limit in (16, 1)
    ]
    assert found == [[(4 + 8 + 16 + 32) / 4], [12]]


CUBE_GRADIENT = CUBE._replace(level=Level.GRADIENT)
FACE_NUMBERS = texture([np.full((8, 8), face) for face in range(6)])


def test_a_cube_is_probed_along_the_major_axis():
    """On +Z, whose s is x: four texels across, and one down."""
    faces = texture([np.tile(2.0 ** np.arange(8), (8, 1))] * 6)
    operands = (0, 0, 1, 1, 0, 0, 0, 0.25, 0)
    found = red(faces, sampler(anisotropy=16), CUBE_GRADIENT, *operands, shape=Shape.TEXTURE_CUBE)
    assert found == [(4 + 8 + 16 + 32) / 4]


def test_a_cubes_probes_cross_to_the_next_face():
    """At x = 0.5, 0.75, 1 and 1.25, where z = 1 wins the tie, so only the last is on +X."""
    operands = (0.875, 0, 1, 1, 0, 0, 0, 0.25, 0)
    found = red(
        FACE_NUMBERS, sampler(P, anisotropy=16), CUBE_GRADIENT, *operands, shape=Shape.TEXTURE_CUBE
    )
    assert found == [(4 + 4 + 4 + 0) / 4]


@pytest.mark.parametrize(("seamless", "expected"), [(True, 2), (False, 4)])
def test_a_cube_with_seams_clamps_to_each_face(seamless, expected):
    state = sampler(seamless_cubes=seamless)
    assert red(FACE_NUMBERS, state, CUBE, 1, 0, 1, shape=Shape.TEXTURE_CUBE) == [expected]


def test_unnormalized_coordinates_count_texels():
    assert red(ROW, sampler(unnormalized=True), ZERO, [0.5, 1, 2.25, 9], 0.5) == [10, 15, 27.5, 30]
    assert red(ROW, sampler(P, unnormalized=True), ZERO, [0.99, 1, 2], 0.5) == [10, 20, 30]


@pytest.mark.parametrize(("rounds", "expected"), [(False, np.log2(3)), (True, 2)])
def test_vulkan_reports_the_mip_that_a_point_filter_reads(rounds, expected):
    rig = Rig(LEVELS, sampler=sampler(mip_filter=P, rounds_queried_lod=rounds))
    quad = np.array([[0, 3, 0, 3], [0, 0, 3, 3]]) / 16
    level, unclamped = rig(Access(Method.LOD, 2), *quad)[:, 0]
    assert (level, unclamped) == approx((expected, np.log2(3)), abs=1e-5)
