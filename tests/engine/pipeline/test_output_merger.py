"""Expected values are worked by hand from the functional specification, sections 15 to 17."""

import numpy as np
import pytest

from framestep import (
    Blend,
    BlendFactor,
    BlendOp,
    Comparison,
    Cull,
    DepthStencil,
    Equation,
    Format,
    LogicOp,
    Plane,
    Rasterizer,
    StencilFace,
    StencilOp,
)
from tests.engine.pipeline.scene import Scene

SOURCE, SECOND = np.array([0.5, 0.25, 0.125, 0.75]), np.array([0.1, 0.2, 0.3, 0.4])
DESTINATION, CONSTANT = np.array([0.25, 1, 0.5, 0.5]), np.array([0.9, 0.8, 0.7, 0.6])
TWO_OUTPUTS = """void PSMain(V v, out float4 a : SV_Target0, out float4 b : SV_Target1)
{ a = v.color; b = float4(0.1, 0.2, 0.3, 0.4); }"""
WEIGHTS = {
    "ZERO": 0,
    "ONE": 1,
    "SRC_COLOR": SOURCE,
    "SRC_ALPHA": 0.75,
    "DEST_COLOR": DESTINATION,
    "DEST_ALPHA": 0.5,
    "SRC_ALPHA_SAT": np.array([0.5, 0.5, 0.5, 1]),
    "BLEND_FACTOR": CONSTANT,
    "ALPHA_FACTOR": 0.6,
    "SRC1_COLOR": SECOND,
    "SRC1_ALPHA": 0.4,
}


def blended(equation, format=Format.R32G32B32A32_FLOAT, source=SOURCE, **fields):
    scene = Scene(1, 1, format).pipeline(
        TWO_OUTPUTS, blend=Blend(True, equation, equation, **fields)
    )
    scene.r.clear(scene.target, DESTINATION)
    scene.r.set_blend_factor(CONSTANT)
    return scene.fill(source).image()[0, 0]


@pytest.mark.parametrize("factor", BlendFactor, ids=lambda factor: factor.name)
def test_blend_factors(factor):
    name = factor.name.removeprefix("INV_")
    weight = WEIGHTS[name] if name == factor.name else 1 - WEIGHTS[name]
    np.testing.assert_allclose(
        blended(Equation(factor, factor)), (SOURCE + DESTINATION) * weight, 1e-6
    )


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (BlendOp.SUBTRACT, SOURCE * 0.75 - DESTINATION),
        (BlendOp.REV_SUBTRACT, DESTINATION - SOURCE * 0.75),
        (BlendOp.MIN, np.minimum(SOURCE, DESTINATION)),
        (BlendOp.MAX, np.maximum(SOURCE, DESTINATION)),
    ],
)
def test_blend_ops(op, expected):
    assert list(blended(Equation(BlendFactor.SRC_ALPHA, BlendFactor.ONE, op))) == list(expected)


def test_blend_inputs_are_clamped_to_the_target_and_the_write_mask_holds():
    over = Equation(BlendFactor.SRC_ALPHA, BlendFactor.INV_SRC_ALPHA)
    color = blended(over, Format.R8G8B8A8_UNORM, [4, np.nan, 0, 0.5], write_mask=0b0011)
    assert list(np.round(color * 255)) == [160, 128, 128, 128]


def test_srgb_targets_blend_in_linear_light():
    scene = Scene(1, 1, Format.R8G8B8A8_UNORM_SRGB)
    scene.r.clear(scene.target, (1, 1, 1, 1))
    scene.pipeline(blend=Blend(True, Equation(BlendFactor.ONE, BlendFactor.SRC_ALPHA))).fill(
        [0, 0, 0, 0.2]
    )
    assert round(scene.image(scene.target.view(format=Format.R8G8B8A8_UNORM))[0, 0, 0] * 255) == 124


def test_logic_ops():
    truth_tables = [0, 15, 12, 3, 10, 5, 8, 7, 14, 1, 6, 9, 4, 2, 13, 11]  # Of 1100 and 1010.
    scene = Scene(16, 1, Format.R8_UINT)
    scene.r.clear(scene.target, (0b1010, 0, 0, 0))
    for op in LogicOp:
        scene.r.set_scissors((op, 0, op + 1, 1))
        scene.pipeline(
            "uint4 PSMain(V v) : SV_Target { return 12; }", blend=Blend(logic_op=op)
        ).fill()
    assert list(scene.image()[0, :, 0].astype(int) & 15) == truth_tables


def test_each_target_has_its_own_output_and_blend():
    scene = Scene(1, 1)
    other = scene.r.texture(1, 1, Format.R32G32_FLOAT)
    scene.r.set_targets(scene.target, other)
    add = Blend(True, Equation(BlendFactor.ONE, BlendFactor.ONE))
    scene.pipeline(TWO_OUTPUTS, blend=[Blend(), add]).fill(3).fill(2)
    assert scene.image()[0, 0, 0] == 2
    np.testing.assert_allclose(scene.image(other)[0, 0, :2], [0.2, 0.4])


@pytest.mark.parametrize("comparison", Comparison, ids=lambda each: each.name)
def test_depth_comparisons(comparison):
    scene = Scene(3, 1, depth=Format.D32_FLOAT).pipeline(
        depth_stencil=DepthStencil(True, False, comparison)
    )
    scene.r.clear_depth(scene.depth, 0.375)
    scene.draw([(0, 0, 0), (4, 0, 1), (0, 9, 0)])
    # The enum counts from 1 through the sets of {less, equal, greater}.
    assert list(scene.image()[0, :, 0]) == [comparison - 1 >> bit & 1 for bit in range(3)]
    assert (scene.image(scene.depth)[..., 0] == 0.375).all()


def test_depth_is_quantised_before_the_test():
    scene = Scene(1, 1, depth=Format.D16_UNORM).pipeline()
    assert scene.fill(1, z=0.250004).fill(2, z=0.25).picture() == ["1"]


def test_depth_is_clamped_to_the_viewport_when_it_is_not_clipped():
    scene = Scene(1, 1, depth=Format.D32_FLOAT).pipeline(rasterizer=Rasterizer(depth_clip=False))
    scene.r.set_viewports((0, 0, 1, 1, 0, 0.75))
    assert scene.fill(z=3.6).image(scene.depth)[0, 0, 0] == 0.75


@pytest.mark.parametrize(
    ("format", "bias", "expected"),
    [
        (Format.D16_UNORM, {"depth_bias": 655}, 655 / 65535),
        (Format.D32_FLOAT, {"depth_bias": 2**20}, 2**20 * 2.0 ** (-1 - 23)),
        (Format.D32_FLOAT, {"slope_scaled_depth_bias": 2}, 0.25),
        (Format.D32_FLOAT, {"slope_scaled_depth_bias": 2, "depth_bias_clamp": 0.1}, 0.1),
        (Format.D32_FLOAT, {"slope_scaled_depth_bias": -2, "depth_bias_clamp": -0.1}, -0.1),
    ],
)
def test_depth_bias(format, bias, expected):
    scene = Scene(4, 1, depth=format).pipeline(rasterizer=Rasterizer(**bias))
    scene.draw([(0, 0, 0.25), (4, 0, 0.75), (0, 9, 0.25)])
    assert scene.image(scene.depth)[0, 0, 0] == pytest.approx(0.3125 + expected, abs=1e-5)


def stencil_scene(start, pixel=None, **state):
    scene = Scene(1, 1, depth=Format.D24_UNORM_S8_UINT)
    scene.r.clear_depth(scene.depth, 0.5, start)
    scene.r.set_stencil_reference(0x35)
    return scene.pipeline(
        *[pixel] if pixel else [], depth_stencil=DepthStencil(stencil_test=True, **state)
    )


def stencil_of(scene):
    return scene.image(scene.depth.view(plane=Plane.STENCIL))[0, 0, :2].max()


@pytest.mark.parametrize(
    ("op", "start", "expected"),
    [
        (StencilOp.KEEP, 9, 9),
        (StencilOp.ZERO, 9, 0),
        (StencilOp.REPLACE, 9, 0x35),
        (StencilOp.INCREMENT_SATURATE, 255, 255),
        (StencilOp.DECREMENT_SATURATE, 0, 0),
        (StencilOp.INVERT, 9, 246),
        (StencilOp.INCREMENT, 255, 0),
        (StencilOp.DECREMENT, 0, 255),
    ],
)
def test_stencil_ops(op, start, expected):
    assert stencil_of(stencil_scene(start, front=StencilFace(on_pass=op)).fill(z=0.1)) == expected


@pytest.mark.parametrize(
    ("start", "z", "expected"), [(0x45, 0.1, 0x46), (0x45, 0.9, 0x44), (0x46, 0.1, 0x49)]
)
def test_stencil_outcomes_masks_and_faces(start, z, expected):
    ops = StencilOp.INVERT, StencilOp.DECREMENT, StencilOp.INCREMENT
    back = StencilFace(Comparison.EQUAL, *ops, read_mask=0x0F, write_mask=0x0F)
    scene = stencil_scene(start, back=back).fill(z=z, clockwise=False)
    assert stencil_of(scene) == expected
    assert scene.picture() == ["1" if expected == 0x46 else "."]


def test_a_discarded_fragment_changes_no_stencil_even_if_it_fails():
    pixel = "float4 PSMain(V v) : SV_Target { discard; return 1; }"
    scene = stencil_scene(9, pixel, front=StencilFace(on_depth_fail=StencilOp.ZERO))
    assert stencil_of(scene.fill(z=0.9)) == 9


def test_depth_output_replaces_the_triangles():
    pixel = """float4 PSMain(V v, out float depth : SV_Depth) : SV_Target
    { depth = v.color.y; return v.color; }"""
    scene = Scene(1, 1, depth=Format.D32_FLOAT).pipeline(pixel)
    scene.fill([1, 0.5, 0, 0], z=0.1).fill([2, 0.25, 0, 0], z=0.9).fill([3, 0.75, 0, 0], z=0)
    assert (scene.picture(), scene.image(scene.depth)[0, 0, 0]) == (["2"], 0.25)


@pytest.mark.parametrize(
    ("attribute", "runs", "depth"), [("", 2, 1), ("[earlydepthstencil]", 1, 0.25)]
)
def test_early_depth_decides_what_a_shader_with_side_effects_sees(attribute, runs, depth):
    pixel = f"""RWTexture2D<uint> counts : register(u1); {attribute}
    float4 PSMain(V v) : SV_Target
    {{ InterlockedAdd(counts[uint2(0, 0)], 1); discard; return 1; }}"""
    scene = Scene(1, 1, depth=Format.D32_FLOAT).pipeline(pixel)
    counts = scene.r.texture(1, 1, Format.R32_UINT)
    scene.r.bind(u1=counts)
    scene.fill(z=0.25).fill(z=0.5)
    assert (scene.image(counts)[0, 0, 0], scene.image(scene.depth)[0, 0, 0]) == (runs, depth)


def samples_of(scene, channel=0):
    return [scene.image(sample=sample)[0, 0, channel] for sample in range(4)]


LEFT_HALF = [(0.5, -9), (0.5, 9), (-9, 0)]  # Holds samples 0 and 2, at x = 6/16 and 2/16.


def test_multisampled_coverage_resolves_to_the_mean():
    scene = Scene(1, 1, samples=4).pipeline().draw(LEFT_HALF, 8)
    resolved = scene.r.texture(1, 1, Format.R32G32B32A32_FLOAT)
    scene.r.resolve(resolved, scene.target)
    assert (samples_of(scene), scene.image(resolved)[0, 0, 0]) == ([8, 0, 8, 0], 4)


@pytest.mark.parametrize(
    ("mode", "expected"), [("", [8, 0, 8, 0]), ("centroid", [6, 0, 6, 0]), ("sample", [6, 0, 2, 0])]
)
def test_where_multisampled_inputs_are_evaluated(mode, expected):
    scene = Scene(1, 1, samples=4).pipeline(mode=mode)
    scene.draw(LEFT_HALF, [[16 * x] for x, _ in LEFT_HALF])
    np.testing.assert_allclose(samples_of(scene), expected, atol=1e-4)


def test_the_sample_mask_and_coverage_in_and_out():
    pixel = """float4 PSMain(V v, inout uint mask : SV_Coverage) : SV_Target
    { uint had = mask; mask = 7; return had; }"""
    assert samples_of(Scene(1, 1, samples=4).pipeline(pixel, sample_mask=0b1101).fill()) == [
        13,
        0,
        13,
        0,
    ]


@pytest.mark.parametrize(("alpha", "count"), [(0, 0), (0.25, 1), (0.5, 2), (1, 4)])
def test_alpha_to_coverage(alpha, count):
    scene = Scene(1, 1, samples=4).pipeline(alpha_to_coverage=True, cull=Cull.BACK)
    assert sum(samples_of(scene.fill([1, 0, 0, alpha]))) == count
