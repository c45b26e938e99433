"""A few pixels of a version, for questions that would spend their time on making all the rest."""

from contextlib import suppress
from functools import partial

import numpy as np

from engine.capture.commands import Rect, TextureLocation
from engine.capture.resources import Texture
from engine.pipeline.pages import sparse
from engine.pipeline.rects import bytes_within, whole_waves
from engine.pipeline.texture import regions
from engine.pipeline.texture.stored import Stored, TextureError, checked_layout
from engine.pipeline.texture.transfer import initial_texel
from engine.replay.job import Job
from engine.replay.planning.plan import Plan
from engine.replay.planning.tasks import Task, Version
from engine.replay.planning.work import Draws, Transfer
from engine.replay.running.checkpoints import checkpoint_before, evaluate
from engine.replay.running.evaluation import Evaluation
from engine.replay.running.runner import Memory, Runner
from hlsl.ir.machine import Bytes


def texel_of(
    plan: Plan, version: Version, place: TextureLocation, sample: int, job: Job, *, browsing: bool
) -> Bytes:
    """The bytes of one that exists, in an uncompressed texture."""
    texture = plan.session.resources.require(version.owner).resource
    assert isinstance(texture, Texture)
    level, work = regions.level_at(checked_layout(texture), place), _clear_of(version)
    if work:
        return next(fill.texel for fill in reversed(work.fills) if fill.level == level)
    if version.task is None and plan.session.store.get(plan.key(version, job)) is None:
        with suppress(TextureError):  # Unpacking it all has the words for this.
            if (texel := initial_texel(texture, place, sample)) is not None:
                return texel
    stored = Stored(texture, evaluate(plan, version, job, browsing=browsing))
    return regions.texture_box(stored, place, (1, 1, 1))[:, sample].reshape(-1)


def is_separable(task: Task) -> bool:
    """Whether it is draws of which a few pixels are quick to make, and need no others."""
    return (
        isinstance(task.work, Draws)
        and task.work.writes.isdisjoint(task.work.reads)
        and not any(each.writes_memory or each.lists_primitives for each in task.programs.values())
    )


def memory_within(plan: Plan, task: Task, calls: int, region: Rect, job: Job) -> Memory:
    """As `memory_at` a separable task, with copies of the targets that it writes. Those are right
    only within the region's waves."""
    work, resources = task.work, plan.session.resources
    assert isinstance(work, Draws)
    start, outputs = checkpoint_before(plan, task, calls, job)
    sources = [each for each in plan.sources(task, job) if each.owner not in outputs]
    targets = work.writes & {resources.owner_of(each.buffer) for each in work.framebuffer.surfaces}
    cleared = {each.owner: _clear_of(each) for each in sources if each.owner in targets}
    found = Evaluation(plan, job).run(each for each in sources if not cleared.get(each.owner))
    whole = {version.owner: array for version, array in found.items()} | outputs
    copies = {owner: sparse(resources.require(owner).size) for owner in targets}
    for surface in work.framebuffer.surfaces:
        if (owner := resources.owner_of(surface.buffer)) not in copies:
            continue
        part = partial(
            bytes_within, whole_waves(region, work.framebuffer), work.framebuffer, surface
        )
        if clear := cleared.get(owner):
            fills = (
                f for f in reversed(clear.fills) if f.level.offset <= surface.offset < f.level.end
            )
            texel, into = next(fills).texel, part(copies[owner])
            into[...] = np.tile(texel, into.shape[-1] // len(texel))
        else:
            part(copies[owner])[...] = part(whole[owner])
    memory = Memory(whole | copies, {})
    if start < calls:
        Runner(plan.session, job).draw(task, memory, start, calls, region)
    return memory


def _clear_of(version: Version) -> Transfer | None:
    """The work that makes it, if that sets every byte."""
    work = version.task and version.task.work
    return work if isinstance(work, Transfer) and work.fills else None
