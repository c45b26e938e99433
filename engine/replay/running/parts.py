"""A few pixels of a version, for questions that would spend their time on making all the rest."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from engine.capture.commands import Rect, TextureLocation
from engine.capture.resources import Texture
from engine.pipeline.pages import sparse
from engine.pipeline.rects import bytes_within, whole_waves
from engine.pipeline.texture import regions
from engine.pipeline.texture.stored import Stored, TextureError, checked_layout
from engine.pipeline.texture.transfer import PlaneFill, initial_texel
from engine.replay.job import Job
from engine.replay.planning.plan import Plan
from engine.replay.planning.tasks import Task, Version
from engine.replay.planning.work import Draws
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
    level = regions.level_at(checked_layout(texture), place)
    if version.fills:
        return _cleared_texel(version.fills, level.offset)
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
    cleared = {each.owner: each.fills for each in sources if each.owner in targets and each.fills}
    found = Evaluation(plan, job).run(each for each in sources if each.owner not in cleared)
    whole = {version.owner: array for version, array in found.items()} | outputs
    copies = {owner: sparse(resources.require(owner).size) for owner in targets}
    waves = whole_waves(region, work.framebuffer)
    for surface in work.framebuffer.surfaces:
        if (owner := resources.owner_of(surface.buffer)) not in copies:
            continue
        part = partial(bytes_within, waves, work.framebuffer, surface)
        into = part(copies[owner])
        if owner in cleared:
            texel = _cleared_texel(cleared[owner], surface.offset)
            into[...] = np.tile(texel, into.shape[-1] // len(texel))
        else:
            into[...] = part(whole[owner])
    memory = Memory(whole | copies, {})
    if start < calls:
        Runner(plan.session, job).draw(task, memory, start, calls, region)
    return memory


def _cleared_texel(fills: Sequence[PlaneFill], offset: int) -> Bytes:
    """In the plane that holds this byte."""
    return next(f.texel for f in reversed(fills) if f.level.offset <= offset < f.level.end)
