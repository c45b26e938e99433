"""Edits and the place go from one frame of a program to the next."""

from contextlib import nullcontext

import numpy as np
import pytest
from msgspec.structs import replace

from engine.capture.bookmarks import Bookmark
from engine.capture.edits import OverrideState, ReplaceSource, Shelved, SkipEvent
from engine.workspace.document import open_document
from engine.workspace.edits.journal import Position
from engine.workspace.next_frame import carry_over
from engine.workspace.workspace import Workspace
from framestep import Recorder

SHADER = """float4 VSMain(uint i : SV_VertexID) : SV_Position { return i; }



float4 PSMain() : SV_Target { return 0.25; }
"""


def frame(*counts, source=SHADER):
    """It has a draw of each count, and gives their events by count."""
    recorder = Recorder()
    recorder.add_source("a.hlsl", source)
    recorder.set_targets(recorder.texture(2, 2))
    recorder.set_pipeline(recorder.graphics_pipeline("a.hlsl"))
    draws = {count: recorder.draw(count) for count in counts}
    return Workspace(open_document(recorder.finish())), draws


def test_edits_and_the_place_follow_their_draws():
    (old, was), (new, now) = frame(3, 6, 9), frame(12, 15, 3, 9)
    brighter = ReplaceSource("a.hlsl", SHADER.replace("0.25", "0.5"))
    culled = OverrideState("rasterizer.cull", 1, (was[3], was[9]))
    old.apply([brighter, SkipEvent(was[6]), culled, Shelved(SkipEvent(was[9]), off=True)])
    old.set_draft("a.hlsl", "typed")
    old.set_position(Position(was[9], "a.hlsl", 5, (1, 1)))
    assert carry_over(old, new) == [SkipEvent(was[6])]
    assert new.edits == (
        brighter,
        OverrideState("rasterizer.cull", 1, (now[3], now[9])),
        Shelved(SkipEvent(now[9]), off=True),
    )
    assert (new.position, new.drafts) == (Position(now[9], "a.hlsl", 5, (1, 1)), old.drafts)


def test_a_place_that_is_gone_gives_way_to_the_one_before():
    (old, was), (new, now) = frame(3, 6), frame(9, 3)
    old.set_position(Position(was[6]))
    carry_over(old, new)
    assert new.position.event == now[3]


@pytest.mark.parametrize(("was", "now", "stays"), [("i; }", "-i; }", False), ("0.25", "1", True)])
def test_a_source_that_has_changed_is_merged_unless_it_conflicts(was, now, stays):
    rebuilt = SHADER.replace(was, now)
    (old, _), (new, _) = frame(3), frame(3, source=rebuilt)
    old.edit_source("a.hlsl", SHADER.replace("0.25", "0.5"))
    assert bool(carry_over(old, new)) == stays
    assert new.text("a.hlsl") == rebuilt.replace("0.25", "0.5")


def alike(*objects, earlier=0):
    """A draw for each, which differ only in their vertex buffer. A name also gives it a marker."""
    recorder = Recorder()
    recorder.add_source("a.hlsl", SHADER)
    recorder.set_targets(recorder.texture(2, 2))
    recorder.set_pipeline(recorder.graphics_pipeline("a.hlsl"))
    meshes = {each: recorder.buffer(bytes(16)) for each in range(4)}
    draws = []
    for each in objects:
        with recorder.marker(each) if type(each) is str else nullcontext():
            recorder.set_vertex_buffers(meshes.get(each, meshes[0]).view(stride=4))
            draws.append(recorder.draw(3))
    capture = replace(recorder.finish(), first_event=earlier and draws[earlier])
    return Workspace(open_document(capture)), draws


@pytest.mark.parametrize(
    ("before", "after", "goes_to"),
    [
        ((0, 0, 0), (0, 0, 0), 1),
        ((0, 0, 0), (0, 0), None),  # Nothing says which has gone.
        ((0, 1, 2), (1, 0, 2), None),  # They are in another order.
        (("tree", "rock", "bush"), ("rock", "bush"), 0),
        (("tree", "rock"), ("tree", "bush"), None),
    ],
)
def test_an_edit_never_goes_to_another_draw_that_looks_the_same(before, after, goes_to):
    (old, was), (new, now) = alike(*before), alike(*after)
    old.apply([SkipEvent(was[1])])
    old.set_bookmarks([Bookmark(was[1], "here")])
    carry_over(old, new)
    events = [] if goes_to is None else [now[goes_to]]
    assert new.edits == tuple(map(SkipEvent, events))
    assert new.bookmarks == tuple(Bookmark(event, "here") for event in events)


def placed(*objects):
    """A draw for each position and texture, which are all that tells them apart."""
    recorder = Recorder()
    shade = "float4 at; Texture2D skin; float4 PSMain() : SV_Target { return at + skin[0..xx]; }"
    recorder.add_source("a.hlsl", f"{SHADER.splitlines()[0]}\n{shade}")
    recorder.set_targets(recorder.texture(2, 2))
    recorder.set_pipeline(recorder.graphics_pipeline("a.hlsl"))
    skins, draws = [recorder.texture(1, 1) for _ in range(3)], []
    for at, skin in objects:
        recorder.bind(b0=recorder.buffer(np.float32([at, 0, np.nan, 1])), t0=skins[skin])
        draws.append(recorder.draw(3))
    return Workspace(open_document(recorder.finish())), draws


@pytest.mark.parametrize(
    ("after", "goes_over"),
    [
        ([(0, 0), (10, 0), (20, 1)], True),
        ([(50.5, 0), (59, 0), (70, 1)], True),  # The camera has moved further than they are apart.
        ([(10, 0), (0, 0), (20, 1)], False),
        ([(59, 0), (50.5, 0), (70, 1)], False),
        ([(0, 0), (15, 1), (15, 0)], False),
    ],
)
def test_nor_to_one_that_differs_only_in_its_constants_or_textures(after, goes_over):
    (old, was), (new, now) = placed((0, 0), (10, 0), (20, 1)), placed(*after)
    old.apply([SkipEvent(was[1])])
    carry_over(old, new)
    assert new.edits == (SkipEvent(now[1]),) * goes_over


def test_an_edit_does_not_go_to_the_work_of_an_earlier_frame():
    (old, was), (new, now) = alike(0), alike(0, 0, earlier=1)
    old.apply([SkipEvent(was[0])])
    carry_over(old, new)
    assert new.edits == (SkipEvent(now[1]),)
