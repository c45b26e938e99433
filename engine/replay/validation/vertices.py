"""Whether a draw's vertices lie within its vertex buffer views."""

from collections.abc import Iterator, Sequence

import numpy as np

from engine.capture.commands import Draw
from engine.capture.pipelines import GraphicsPipeline, InputElement
from engine.capture.rules.draws import index_size
from engine.capture.rules.problems import Problem, error, warning
from engine.formats.table import info
from engine.replay.checkpoints import evaluate
from engine.replay.job import Job
from engine.replay.plan import Plan
from engine.replay.timeline import Action


def vertex_problems(
    plan: Plan, action: Action, pipeline: GraphicsPipeline, used: Sequence[InputElement], job: Job
) -> Iterator[Problem]:
    draw, views, session = action.command, action.state.vertex_buffers, plan.session
    assert isinstance(draw, Draw)
    last_vertex = _last_vertex(plan, action, draw, pipeline.strip_cut, job) if used else None
    reported = set()
    for element in used:
        view = views[element.slot] if 0 <= element.slot < len(views) else None
        last = _last_instance(draw, element) if element.per_instance else last_vertex
        if element.slot in reported or last is None:
            continue
        if view is None or not view.resource:
            reported.add(element.slot)
            message = (
                f"no vertex buffer is bound in slot {element.slot}, which reads as 0: bind one"
            )
            yield warning("unbound", message)
            continue
        size = len(session.resources.byte_range(view))
        needed = last * view.stride + element.offset + info(element.format).block_bytes
        if needed > size:
            reported.add(element.slot)
            yield error(
                "out-of-bounds",
                f"the draw reads {'instance' if element.per_instance else 'vertex'} {last} from "
                f"slot {element.slot}, but the view of {session.capture.resource_name(view.resource)} "
                f"has {size} bytes; the rest read as 0: make it at least {needed}, or draw less",
            )


def _last_instance(draw: Draw, element: InputElement) -> int:
    steps = (draw.instances - 1) // element.step_rate if element.step_rate > 0 else 0
    return draw.first_instance + steps


def _last_vertex(plan: Plan, action: Action, draw: Draw, cuts: bool, job: Job) -> int | None:
    if not draw.indexed:
        return draw.first + draw.count - 1
    view, resources = action.state.index_buffer, plan.session.resources
    block = resources.find(view.resource) if view else None
    if view is None or block is None:
        return None
    size = index_size(view)
    part = resources.byte_range(view)[draw.first * size : (draw.first + draw.count) * size]
    data = evaluate(plan, plan.version(block.owner, action.rank, job), job)
    indices = data[part.start :][: len(part) // size * size].view(f"<u{size}")
    if cuts:
        indices = indices[indices != np.iinfo(indices.dtype).max]
    return int(indices.max()) + draw.base_vertex if len(indices) else None
