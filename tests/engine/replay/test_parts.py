"""A few pixels of a version are those that the whole of it has."""

from itertools import product

import numpy as np
import pytest

from engine.capture.commands import Rect, TextureLocation
from engine.capture.edits import ReplaceSource
from engine.capture.pipelines import Cull
from engine.capture.recorder.recorder import Recorder
from engine.capture.resources import Footprint, Image, Plane, Subresource, Texture, TextureView
from engine.formats.dxgi import Format
from engine.formats.storage import layout_of
from engine.importers.apis.call_stream import Data
from engine.pipeline.texture.transfer import initial_contents, initial_texel
from tests.engine.replay.frames import ADDITIVE, DOUBLE, FLAT, full_screen, ran, replayed, stored

RANDOM = np.random.default_rng(1)


def image(size, footprint, *subresource, sample=None):
    return Image(Subresource(*subresource), Data.of(RANDOM.bytes(size)).blob(), footprint, sample)


TEXTURES = {
    "slices, one missing and one cut short": Texture(
        Format.R8G8_UNORM,
        *(3, 4),
        slices=3,
        mips=2,
        contents=(
            image(99, Footprint(5, 8), 0, 0),
            image(15, Footprint(0, 6), 0, 2),
            image(4, Footprint(0, 0), 1, 2),
        ),
    ),
    "a volume, written twice": Texture(
        Format.R8_UNORM,
        *(2, 2, 3),
        contents=(image(20, Footprint(0, 3, 7), 0, 0), image(4, Footprint(0, 2), 0, 1)),
    ),
    "samples and stencil": Texture(
        Format.D24_UNORM_S8_UINT,
        *(2, 2),
        samples=2,
        contents=(
            image(16, Footprint(0, 8), 0, 0),
            image(16, Footprint(0, 8), 0, 0, sample=1),
            image(4, Footprint(0, 2), 0, 0, Plane.STENCIL, sample=0),
        ),
    ),
}


@pytest.mark.parametrize("texture", TEXTURES.values(), ids=TEXTURES)
def test_an_initial_texel_is_read_alone(texture):
    whole, planes = initial_contents(texture), list(Plane)[: texture.samples]
    for mip, plane in product(range(texture.mips), planes):
        texels = layout_of(texture).mip(mip, plane).texels(whole)
        for layer, sample, y, x in np.ndindex(texels.shape[:4]):
            place = TextureLocation(0, Subresource(mip, layer, plane), (x, y, 0))
            assert (initial_texel(texture, place, sample) == texels[layer, sample, y, x]).all()


def test_a_cleared_texel_needs_no_clear():
    recorder = Recorder()
    depth = recorder.texture(16, 8, Format.D32_FLOAT_S8X24_UINT)
    recorder.clear_depth(depth, 0.5, 7)
    replay, found = replayed(recorder), []
    places = [TextureLocation(depth.id, Subresource(0, 0, plane), (3, 2, 0)) for plane in Plane]
    assert not ran(replay, lambda: found.extend(replay.texel(each, 0) for each in places))
    assert [each.tobytes() for each in found] == [np.float32(0.5).tobytes(), b"\7"]


def texels_after(sandbox, target):
    sandbox.run(region=Rect(20, 9, 21, 10))
    return stored(sandbox, target.id).view(np.float32).reshape(16, 32, 4)


@pytest.mark.parametrize("is_cleared", [False, True])
def test_a_region_starts_from_what_the_draws_before_it_left(is_cleared):
    recorder = Recorder()
    target = recorder.texture_from(np.full((16, 32, 4), 10, np.float32))
    if is_cleared:
        recorder.clear(target, (10, 10, 10, 10))
    recorder.set_targets(target)
    recorder.set_pipeline(full_screen(recorder, FLAT, blend=ADDITIVE))
    recorder.bind(b0=np.ones(4, np.float32))
    draws = [recorder.draw(3) for _ in range(4)]
    replay = replayed(recorder)
    for _ in range(2):  # The second time, from a checkpoint.
        sandbox = replay.sandbox(draws[2]).again(Rect(20, 9, 21, 10))
        assert (texels_after(sandbox, target)[8:, 16:] == 13).all()
        assert (replay.image(target.id, draws[0]) == 11).all()
    assert (replay.image(target.id) == 14).all()


def test_a_draw_that_reads_its_target_gets_all_of_it():
    recorder = Recorder(validate=False)
    target = recorder.texture(32, 16, Format.R32G32B32A32_FLOAT)
    recorder.clear(target, (3, 3, 3, 3))
    recorder.set_targets(target)
    recorder.set_pipeline(full_screen(recorder, DOUBLE.replace("at.xy", "0, 0")))
    recorder.bind(t0=target)
    draw = recorder.draw(3)
    sandbox = replayed(recorder).sandbox(draw).again(Rect(20, 9, 21, 10))
    sandbox.run(region=Rect(20, 9, 21, 10))
    written = sandbox.machine.buffers[sandbox.framebuffer.colors[0].buffer]
    assert written.view(np.float32).reshape(16, 32, 4)[[0, 9], [0, 20], 0].tolist() == [3, 6]


PLACED = """
cbuffer Place : register(b0) { float left; };
float4 VSMain(uint id : SV_VertexID) : SV_Position
{
    return float4(left + 0 + (id == 1 ? 0.5 : 0), id == 2 ? -3 : 1, 0.5, 1);
}
float4 PSMain() : SV_Target { return 1; }
"""
PLACING = """
RWStructuredBuffer<float> place : register(u0);
[numthreads(1, 1, 1)] void CSMain() { place[0] = -1 + 0; }
"""


@pytest.mark.parametrize(
    "path, old, new, column",
    [
        ("draw", "return 1", "return 2", 0),
        ("draw", "+ 0 +", "+ 1 +", 4),
        ("place", "+ 0", "+ 1", 4),
    ],
    ids=["the pixel shader", "the vertex shader", "what the vertex shader reads"],
)
def test_a_preview_leaves_out_only_clusters_that_an_edit_cannot_have_moved(path, old, new, column):
    recorder, texts = Recorder(), {"draw": PLACED, "place": PLACING}
    sources = {name: recorder.add_source(f"{name}.hlsl", text) for name, text in texts.items()}
    place, target = recorder.buffer(np.zeros(4, np.float32)), recorder.texture(64, 8)
    recorder.set_pipeline(recorder.compute_pipeline(sources["place"]))
    recorder.bind(u0=place)
    recorder.dispatch(1)
    recorder.set_targets(target)
    recorder.set_pipeline(recorder.graphics_pipeline(sources["draw"], cull=Cull.NONE))
    recorder.bind(b0=place)
    draw = recorder.draw(3)
    replay = replayed(recorder)
    replay.image(target.id)
    edits = {"draw": PLACED + "\n", path: texts[path].replace(old, new)}
    edited = replay.with_edits(ReplaceSource(f"{name}.hlsl", text) for name, text in edits.items())
    right = Rect(column * 8, 0, 64, 8)
    _, texels = edited.preview(TextureView(target.id), draw, right, 8)
    assert texels[0, :3, 0].tolist() == [255, 255, 0]
    shares = edited.sandbox(draw).footprints is replay.sandbox(draw).footprints
    assert shares == (column == 0)
