"""The replay that starts before the UI does."""

import threading
from contextlib import closing

import pytest

from engine.capture.edits import SkipEvent
from engine.replay import Job, Replay
from engine.replay.running.runner import Runner
from engine.workspace.document import open_document
from engine.workspace.workspace import Workspace
from hlsl.ir.machine import Cancelled
from tests.framestep.scenes import two_quads
from tui.head_start import HeadStart

PATIENCE = 60


@pytest.fixture
def scene():
    return two_quads()


@pytest.fixture
def workspace(scene):
    return Workspace(open_document(scene.capture))


@pytest.fixture
def endless(workspace, monkeypatch):
    """A head start that is in its pass, which ends only when it is cancelled."""
    entered, cancelled = threading.Event(), threading.Event()

    def texels(replay, *arguments, **options):
        entered.set()
        while not replay.job.cancelled:
            replay.job.report("Replaying")
            cancelled.wait(0.01)

    monkeypatch.setattr(Replay, "texels", texels)
    with closing(HeadStart(workspace, None)) as head_start:
        assert entered.wait(PATIENCE)
        yield head_start
        head_start._thread.join(PATIENCE)
        assert not head_start._thread.is_alive()


def test_the_ui_finds_its_first_image_made(workspace, scene, monkeypatch):
    with closing(HeadStart(workspace, None)) as head_start:
        head_start._thread.join(PATIENCE)
        head_start.hand_over(Job(), scene.right)
    for method in ("run", "start"):
        monkeypatch.setattr(Runner, method, lambda *_, **__: pytest.fail("a task ran again"))
    assert workspace.refresh(event=scene.right).problem == ""


def test_an_earlier_event_does_not_wait_for_it(endless, scene):
    endless.hand_over(Job(), scene.left)


def test_other_edits_do_not_wait_for_it(endless, workspace, scene):
    workspace.apply([SkipEvent(scene.left)])
    endless.hand_over(Job(), scene.right)


def test_cancelling_the_job_that_waits_cancels_it(endless, scene):
    job = Job(lambda progress: job.cancel())
    with pytest.raises(Cancelled):
        endless.hand_over(job, scene.right)
