"""Expected pixels are worked by hand from the functional specification, section 3.4."""

import numpy as np
import pytest

from framestep import Blend, BlendFactor, Cull, Equation, Rasterizer, Topology
from tests.engine.pipeline.scene import Scene

ADD = Blend(True, Equation(BlendFactor.ONE, BlendFactor.ONE))
PRIMITIVE_ID = "float4 PSMain(V v, uint id : SV_PrimitiveID) : SV_Target { return id + 1; }"


def test_centres_on_top_and_left_edges_are_inside():
    scene = Scene(5, 5).pipeline(blend=ADD)
    scene.draw([(0.5, 0.5), (4.5, 0.5), (4.5, 4.5)]).draw([(0.5, 0.5), (4.5, 4.5), (0.5, 4.5)], 2)
    assert scene.picture() == ["1111.", "2111.", "2211.", "2221.", "....."]


@pytest.mark.parametrize(("left", "drawn"), [(0.5 + 0.4 / 256, "11"), (0.5 + 0.6 / 256, ".1")])
def test_vertices_snap_to_256ths(left, drawn):
    assert Scene(2, 1).pipeline().draw([(left, -4), (9, 0), (left, 4)]).picture() == [drawn]


@pytest.mark.parametrize("samples", [1, 4])
@pytest.mark.parametrize("seed", range(4))
def test_a_mesh_covers_each_sample_exactly_once(seed, samples):
    rng, scene = np.random.default_rng(seed), Scene(300, 140, samples=samples).pipeline(blend=ADD)
    grid = np.stack(np.meshgrid(np.linspace(-20, 320, 35), np.linspace(-20, 160, 19)), -1)
    grid += rng.uniform(-2, 2, grid.shape)
    if seed % 2:
        grid = np.round(grid * 2) / 2  # Edges then pass through pixel centres.
    grid[:, 0, 0], grid[-1, :, 1] = -1e5, 3e5  # These are clipped to the guard band.
    points = np.dstack([grid, np.full((19, 35), 0.5), 2.0 ** rng.integers(-2, 3, (19, 35))])
    corners = np.arange(19 * 35).reshape(19, 35)[:-1, :-1].reshape(-1, 1)
    triangles = rng.permutation((corners + np.array([0, 1, 35, 35, 1, 36])).reshape(-1, 3))
    scene.vertices(points.reshape(-1, 4)).r.set_index_buffer(
        scene.r.buffer(np.uint16(triangles.ravel()))
    )
    scene.r.draw_indexed(triangles.size)
    for sample in range(samples):
        assert (scene.image(sample=sample)[..., 0] == 1).all()


@pytest.mark.parametrize(
    ("cull", "counter_clockwise", "sum_drawn"),
    [(Cull.BACK, False, 1), (Cull.FRONT, False, 2), (Cull.BACK, True, 2), (Cull.NONE, False, 3)],
)
def test_culling(cull, counter_clockwise, sum_drawn):
    scene = Scene(1, 1).pipeline(blend=ADD, rasterizer=Rasterizer(cull, counter_clockwise))
    assert scene.fill(1).fill(2, clockwise=False).picture() == [str(sum_drawn)]


def test_a_floor_that_passes_behind_the_eye_is_clipped_and_keeps_its_attributes():
    scene = Scene(8, 8).pipeline(rasterizer=Rasterizer(Cull.BACK))
    distances = np.array([[-50], [1000], [-50]])
    scene.clip_vertices(
        [[x, -1, w - 1.5, w] for x, w in ((-900, -50), (0, 1000), (900, -50))], distances
    )
    scene.r.draw(3)
    # Row y looks down at (y - 3.5) / 4, and so meets the floor at 4 / (y - 3.5). Near is 1.5.
    np.testing.assert_allclose(scene.image()[:, 3, 0], [0, 0, 0, 0, 8, 8 / 3, 1.6, 0], rtol=2e-3)


@pytest.mark.parametrize(("clip", "drawn"), [(True, ".11."), (False, "1111")])
def test_depth_clip(clip, drawn):
    scene = Scene(4, 1).pipeline(rasterizer=Rasterizer(depth_clip=clip))
    assert scene.draw([(0, 0, -0.5), (8, 0, 3.5), (0, 8, -0.5)]).picture() == [drawn]


@pytest.mark.parametrize(
    ("mode", "expected"), [("", 0.25), ("noperspective", 0.5), ("nointerpolation", 0)]
)
def test_interpolation(mode, expected):
    scene = Scene(4, 1).pipeline(mode=mode)
    scene.draw([(-0.5, 0.5, 0.5, 1), (3.5, 0.5, 0.5, 3), (-0.5, 4, 0.5, 1)], [[0], [1], [0]])
    assert scene.image()[0, 1, 0] == pytest.approx(expected)


def test_position_holds_the_centre_the_viewports_depth_and_w():
    scene = Scene(4, 2).pipeline("float4 PSMain(V v) : SV_Target { return v.position; }")
    scene.r.set_viewports((0, 0, 4, 2, 0.5, 0.75))
    scene.draw([(0, 0, 0.5, 4), (8, 0, 0.5, 4), (0, 8, 0.5, 4)])
    assert list(scene.image()[1, 2]) == [2.5, 1.5, 0.625, 4]


def test_helpers_give_a_lone_pixel_its_derivatives():
    pixel = (
        "float4 PSMain(V v) : SV_Target { return float4(ddx(v.color.x), ddy(v.color.x), 0, 0); }"
    )
    scene = Scene(4, 4).pipeline(pixel).draw([(1, 1), (2.5, 1), (1, 2.5)], [[0], [3], [6]])
    np.testing.assert_allclose(scene.image()[1, 1, :2], [2, 4], rtol=1e-6)
    assert np.count_nonzero(scene.image()[..., 0]) == 1


def test_viewport_and_scissor():
    scene = Scene(6, 3).pipeline()
    scene.r.set_viewports((1, 0, 4, 2))
    scene.r.set_scissors((2, 1, 9, 9))
    assert scene.fill().picture() == ["......", "..111.", "......"]


def test_the_first_vertex_chooses_the_viewport():
    scene = Scene(4, 1).pipeline(
        members="uint at : SV_ViewportArrayIndex;", vertex="v.at = id == 0"
    )
    scene.r.set_viewports((0, 0, 1, 1), (2, 0, 2, 1))
    scene.r.set_scissors((0, 0, 4, 1), (0, 0, 4, 1))
    assert scene.fill().picture() == ["..11"]


def test_instances_can_choose_their_slice():
    members, vertex = (
        "uint at : SV_RenderTargetArrayIndex;",
        "v.at = 2 - instance; v.color = instance + 1",
    )
    scene = Scene(1, 1, slices=3).pipeline(members=members, vertex=vertex)
    scene.draw([(0, 0), (2, 0), (0, 2)], instances=2)
    assert [scene.image(slice=index)[0, 0, 0] for index in range(3)] == [0, 2, 1]


@pytest.mark.parametrize(("semantic", "drawn"), [("Clip", "..22"), ("Cull", "2222")])
def test_clip_and_cull_distances(semantic, drawn):
    members = f"float d : SV_{semantic}Distance;"
    scene = Scene(4, 1).pipeline(members=members, vertex="v.d = position.x - color.y", blend=ADD)
    assert scene.fill([2, 0, 0, 0]).fill([1, 9, 0, 0]).picture() == [drawn]


def test_a_point_is_a_square_with_the_top_left_rule():
    scene = Scene(3, 3).pipeline()
    scene.r.set_topology(Topology.POINT_LIST)
    assert scene.draw([(1, 1), (2.9, 1.1), (1.5, 2.5, 7)]).picture() == ["1..", "..1", "..."]


@pytest.mark.parametrize(
    ("line", "picture"),
    [
        ([(0.5, 0.5), (3.5, 0.5)], ["111.", "...."]),  # It ends inside the last diamond.
        ([(3.5, 0.5), (0.5, 0.5)], [".111", "...."]),
        (
            [(0.9, 0.9), (3.9, 0.9)],
            [".111", "...."],
        ),  # It starts past one diamond, and ends past one.
        ([(0, 1), (4, 1)], ["1111", "...."]),  # A diamond owns its bottom corner.
        ([(2, -0.5), (2, 2.5)], [".1..", ".1.."]),  # And for a steep line, its right one.
        ([(0.5, 0.5), (4.5, 2.1)], ["11..", "..11"]),
        ([(1.4, 0.5), (1.6, 0.5)], ["....", "...."]),
        ([(-1e6, 1.5), (1e6, 1.5)], ["....", "1111"]),
    ],
)
def test_lines_follow_the_diamond_exit_rule(line, picture):
    scene = Scene(4, 2).pipeline(blend=ADD)
    scene.r.set_topology(Topology.LINE_LIST)
    assert scene.draw(line).picture() == picture


def test_wireframe_draws_each_edge_once_and_still_culls():
    scene = Scene(5, 5).pipeline(blend=ADD, rasterizer=Rasterizer(wireframe=True))
    corners = [(0.5, 0.5), (4.5, 0.5), (0.5, 4.5)]
    assert scene.draw(corners + corners[::-1]).picture() == [
        "11111",
        "1..1.",
        "1.1..",
        "11...",
        "1....",
    ]


def test_a_strip_keeps_its_winding_and_restarts():
    scene = Scene(6, 1).pipeline(PRIMITIVE_ID, rasterizer=Rasterizer(), strip_cut=True)
    scene.r.set_topology(Topology.TRIANGLE_STRIP)
    scene.vertices([(x, y) for x in (0, 2, 4, 6) for y in (1, 0)])
    scene.r.set_index_buffer(scene.r.buffer(np.uint16([0, 1, 2, 0xFFFF, 4, 5, 6, 7])))
    scene.r.draw_indexed(8)
    assert scene.picture() == ["1...23"]


def test_a_long_strip_spans_clusters():
    scene = Scene(700, 1).pipeline(PRIMITIVE_ID, rasterizer=Rasterizer())
    scene.r.set_topology(Topology.TRIANGLE_STRIP)
    scene.draw([(x, y) for x in range(0, 701, 2) for y in (1, 0)])
    assert list(scene.image()[0, :, 0]) == list(range(1, 701))


def test_a_fan_shares_its_first_vertex():
    scene = Scene(2, 2).pipeline(PRIMITIVE_ID)
    scene.r.set_topology(Topology.TRIANGLE_FAN)
    assert scene.draw([(0, 0), (2, 0), (2, 2), (0, 2)]).picture() == ["11", "21"]


def test_vertex_ids_leave_out_the_base_and_reads_past_a_view_give_zero():
    vertex = "v.position = float4((instance + 0.5) / 150 - 1, 0, 0, 1); v.color.y = id"
    scene = Scene(300, 1).pipeline(vertex=vertex).vertices([(0, 0)] * 3, [[5], [6], [7]])
    scene.r.set_topology(Topology.POINT_LIST)
    scene.r.set_index_buffer(scene.r.buffer(np.uint32([9, 1, 1 << 27])))
    scene.r.validate = False
    scene.r.draw_indexed(1, 300, first=1, base_vertex=1)
    scene.r.draw_indexed(1, 2, first=2)  # Times the stride, this index is 0 in 32 bits.
    scene.r.draw_indexed(1, 1, first=3)
    assert scene.image()[0, :, :2].tolist() == [[5, 0], [0, 1 << 27]] + [[7, 1]] * 298


@pytest.mark.parametrize("seed", range(3))
def test_hostile_positions_draw_the_same_on_both_executors(seed):
    values = [0, 1, -1, 0.3, 1e-38, 1e38, -1e38, 1e9, np.nan, np.inf]
    scene = Scene(8, 8).pipeline(
        blend=ADD, rasterizer=Rasterizer(Cull.NONE, wireframe=seed == 1, depth_clip=False)
    )
    scene.r.set_topology(Topology.LINE_STRIP if seed == 2 else Topology.TRIANGLE_STRIP)
    scene.clip_vertices(
        np.random.default_rng(seed).choice(values + values[:4] * 4, (90, 4))
    ).r.draw(90)
    assert scene.image()[..., 0].any()


def test_shaders_with_wider_waves_than_the_pipelines():
    pixel = "float4 PSMain(V v) : SV_Target { return float4(v.color.x, WaveActiveSum(1), 0, 0); }"
    scene = Scene(8, 4).pipeline(pixel, vertex="v.color = WaveActiveSum(id)").fill()
    assert (scene.image()[..., :2] == [3, 32]).all()


@pytest.mark.parametrize(("flags", "drawn"), [(["-spirv"], ".111."), ([], "..1..")])
def test_only_vulkan_has_point_sizes(flags, drawn):
    members = '[[vk::builtin("PointSize")]] float size : PSIZE;'
    scene = Scene(5, 1).pipeline(members=members, vertex="v.size = 3", flags=flags)
    scene.r.set_topology(Topology.POINT_LIST)
    assert scene.draw([(2.5, 0.5)]).picture() == [drawn]


@pytest.mark.parametrize("lanes", [4, 16, 64])
def test_spans_leave_out_no_pixel_and_add_none(lanes):
    pixel = f"[WaveSize({lanes})] float4 PSMain() : SV_Target {{ return WaveGetLaneCount(); }}"
    corners = np.array([(3.25, 70.5), (-900, -300.75), (139.5, 9.25)])
    image = Scene(150, 80).pipeline(pixel).draw(corners).image()
    centres = np.stack(np.mgrid[:80, :150][::-1], -1) + 0.5
    sides = [
        (centres - start) @ (start[1] - end[1], end[0] - start[0])
        for start, end in zip(corners, np.roll(corners, -1, 0), strict=True)
    ]
    np.testing.assert_array_equal(image[..., 0], np.all(np.greater(sides, 0), 0) * lanes)


def test_an_attribute_keeps_the_words_that_lie_within_its_buffer():
    scene = Scene(2, 1).pipeline()
    scene.r.set_topology(Topology.POINT_LIST)
    data = np.float32([-0.5, 0, 0.5, 1, 1, 2, 3, 4, 0.5, 0, 0.5, 1, 5, 6])
    scene.r.set_vertex_buffers(scene.r.buffer(data).view(stride=32))
    scene.r.draw(2)
    assert scene.image()[0].tolist() == [[1, 2, 3, 4], [5, 6, 0, 0]]
