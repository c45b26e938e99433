"""From what a shader knows of a ray or a hit to the ray's making, and to what it hit."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from engine.debug.origins.edges import Edges, Use
from engine.debug.origins.fetches import RAY
from engine.debug.origins.origin import Input, Kind, Origin
from engine.debug.origins.parts import swizzle
from engine.debug.origins.pieces import Component
from engine.debug.origins.rays.calls import Call, call_at, call_of, payload_call_of
from engine.debug.origins.rays.geometry import shape_inputs
from engine.debug.origins.rays.payloads import stored_words
from engine.debug.origins.runs import Run
from engine.debug.origins.tape import Entry
from engine.debug.stepping.rays.calls import words_of
from engine.debug.stepping.rays.stories import Ray, State, word
from hlsl import rays
from hlsl.ir.types import F32
from hlsl.options import Stage
from hlsl.rays import CANDIDATE, COMMITTED, Hit, Status, Word

_REPORTED_T, _REPORTED_KIND = 4, 5  # Among the operands of a ReportHit.
_OF_THE_RAY = {
    "WorldRayOrigin()": rays.ORIGIN,
    "WorldRayDirection()": rays.DIRECTION,
    "RayTMin()": (rays.T_MIN,),
    "RayFlags()": (rays.FLAGS,),
    "CullMask()": (rays.MASK,),
}
_OF_THE_HIT = {
    "t": "RayTCurrent()",
    "kind": "HitKind()",
    "instance": "InstanceIndex()",
    "geometry": "GeometryIndex()",
    "primitive": "PrimitiveIndex()",
    "corners": "the hit triangle",
}
_MEASURES = {"t", "u", "v"}  # The rest of a hit only names what was hit.


def _field(row: int) -> tuple[Hit, str] | None:
    places = ((hit, name) for hit in (CANDIDATE, COMMITTED) for name in hit._fields)
    return next(((hit, name) for hit, name in places if getattr(hit, name).row == row), None)


def _ray_of(run: Run, state: State, hit: Hit) -> Ray:
    """As if that hit were the committed one."""
    state = state.copy()
    state[[each.row for each in COMMITTED]] = state[[each.row for each in hit]]
    return Ray(run.subject, state, ())


def _outcome(ray: Ray) -> str:
    return ray.outcome if ray.hit else f"it hits {ray.outcome}"


def _ray_word(call: Call, which: Word) -> Use:
    """With the leaf of the query or the RayDesc that it was copied from."""
    operands = call.entry.site.instruction.operands
    is_query = operands[0].constant == rays.Service.PROCEED
    first, leaf = (1, which.row) if is_query else (3, which.row - rays.ORIGIN[0].row)
    return Use(operands[first + which.row], call.entry.time, call.run.lane, leaf)


def _hit_inputs(call: Call, ray: Ray, is_measure: bool) -> Iterator[Input]:
    (run, entry), hit = call, ray.hit
    moving = (*rays.ORIGIN, *rays.DIRECTION) if hit else (rays.T_MAX,)
    data = [(_ray_word(call, each), 1.0) for each in moving] if is_measure else []
    uses = (_ray_word(call, each) for each in rays.RAY)
    # A literal among the flags would be taken for any variable that has its value.
    steering = [use for use in uses if use.value.type is F32 or use.value.constant is None]
    yield from run.inputs(run.operands(entry.began), Edges(data, steering))
    view = run.subject.sandbox.descriptor(int(word(ray.now, rays.STRUCTURE)))
    if hit and (structure := getattr(view, "resource", 0)):
        shape = shape_inputs(run.runs, run.event, structure, hit)
        yield from (each if is_measure else each._replace(share=None) for each in shape)


# A query.


def proceed_result(run: Run, call: Entry, results: Sequence[Component]) -> Origin:
    """The components are among `rays.PROGRESS`."""
    tape, instruction = run.tape, call.site.instruction
    given = (tape.number(each, call.time, run.lane) for each in instruction.operands[1:])
    state = np.array([each.view(np.uint32) for each in given], np.uint32)
    for result in tape.sites.results[instruction]:
        found = tape.number(result, results[0].time, run.lane)
        state[len(rays.RAY) + result.immediate] = found.view(np.uint32)
    fields = list(filter(None, (_field(len(rays.RAY) + each.number) for each in results)))
    hit, names = fields[0][0] if fields else CANDIDATE, [name for _, name in fields]
    ray = _ray_of(run, state, hit)
    whose = "the candidate" if hit is CANDIDATE else "the hit"
    name = f"{whose}'s {', '.join(names)}" if 0 < len(names) <= 3 else whose
    find = partial(_hit_inputs, Call(run, call), ray, not _MEASURES.isdisjoint(names))
    origin = run.in_statement(call.began, name, run.numbers(results), find)
    origin.is_source, origin.note = True, _outcome(ray)
    return origin


# A pipeline.


def shader_choice(call: Call) -> list[Input]:
    """What decided which shaders a TraceRay or a CallShader ran."""
    run, entry = call
    choosing = entry.site.instruction.operands[-len(rays.SHADER_CHOICE) if call.step.rays else -1 :]
    uses = [Use(each, entry.time, run.lane) for each in choosing if each.constant is None]
    found = run.inputs(run.operands(entry.began), Edges((), uses))
    for ray in call.step.rays:
        find = partial(_hit_inputs, call, ray, False)
        make = partial(
            run.in_statement, entry.began, "the ray hits", (np.bool_(bool(ray.hit)),), find
        )
        origin = run.runs.once((call, "hits"), make)
        origin.is_source, origin.note = True, _outcome(ray)
        found.append(Input(origin, None))
    return found


def ray_word_inputs(run: Run, components: Sequence[Component]) -> Iterator[Input]:
    """Each component's number is a row of the ray that the shader was given."""
    state = words_of(run.subject.start.arguments[RAY])[:, run.lane].copy()
    by_row = {each.number: each for each in components}
    for name, words in _OF_THE_RAY.items():
        if picks := [n for n, each in enumerate(words) if each.row in by_row]:
            label = name if len(picks) == len(words) else f"{name}.{swizzle(picks)}"
            own = [words[n] for n in picks]
            values, find = tuple(word(state, e) for e in own), partial(_as_traced, run, own)
            make = partial(Origin, Kind.ATTRIBUTE, label, values, run.event, find, site=label)
            yield Input(run.runs.once((run, label), make), len(picks))
    for row, component in by_row.items():
        if field := _field(row):
            make = partial(_hit_fact, run, state, *field, run.numbers([component]))
            yield Input(run.runs.once((run, component), make), 1.0)
    if rows := [each.row for each in rays.ATTRIBUTES if each.row in by_row]:
        yield from _attribute_inputs(run, state, rows)


def _as_traced(run: Run, words: Sequence[Word]) -> list[Input]:
    caller, entry = call = payload_call_of(run)
    data = [(_ray_word(call, each), 1.0) for each in words]
    return caller.inputs(caller.operands(entry.began), Edges(data))


def _hit_fact(
    run: Run, state: State, hit: Hit, field: str, values: tuple[np.generic, ...]
) -> Origin:
    ray, name = _ray_of(run, state, hit), _OF_THE_HIT.get(field, f"the hit's {field}")

    def find() -> Iterator[Input]:
        report = _report_of(run, state, hit) if field in ("t", "kind") else None
        if report:
            operand = report.entry.site.instruction.operands[
                _REPORTED_T if field == "t" else _REPORTED_KIND
            ]
            use = Use(operand, report.entry.time, report.run.lane)
            yield from _reported(report, [use])
        else:
            yield from _hit_inputs(payload_call_of(run), ray, field in _MEASURES)

    return Origin(Kind.ATTRIBUTE, name, values, run.event, find, _outcome(ray), site=name)


def _attribute_inputs(run: Run, state: State, rows: Sequence[int]) -> Iterator[Input]:
    hit = COMMITTED if run.traced.stage is Stage.CLOSEST_HIT else CANDIDATE
    if report := _report_of(run, state, hit):
        buffer = report.run.subject.start.function.parameters[RAY]
        yield from _reported(
            report, list(stored_words(report.run, buffer, report.entry.time, rows))
        )
        return
    values = word(state, hit.u), word(state, hit.v)
    ray, name = _ray_of(run, state, hit), "the hit's barycentrics"
    find = partial(_hit_inputs, payload_call_of(run), ray, True)
    make = partial(
        Origin, Kind.INTERPOLANT, name, values, run.event, find, _outcome(ray), site=name
    )
    yield Input(run.runs.once((run, name), make), 1.0)


def _reported(report: Call, uses: Sequence[Use]) -> list[Input]:
    run, entry = report
    operands = run.operands(entry.began)
    return run.inputs(
        operands, Edges([(e, 1.0) for e in uses], operands.governing(entry.time, run.lane))
    )


def _report_of(run: Run, state: State, hit: Hit) -> Call | None:
    """The ReportHit that made this hit, if one did."""
    stage = run.traced.stage
    if word(state, hit.status) != Status.PROCEDURAL or stage is Stage.INTERSECTION:
        return None
    if stage is Stage.ANY_HIT:
        return call_of(run)
    callees = (
        each for each in payload_call_of(run).step.callees if each.stage is Stage.INTERSECTION
    )
    for trace in reversed(list(callees)):
        reporter = run.runs.run_of(trace)
        for step in reversed(trace.steps[:-1]):
            calls = step.end > step.time and step.end - 1 in trace.recording.service_calls
            if calls and _was_accepted(call := call_at(reporter, step)):
                return call
    return None


def _was_accepted(report: Call) -> bool:
    run, entry = report
    [result] = run.tape.sites.results[entry.site.instruction]
    following = next(each for each in run.tape.since(entry.time + 1, run.lane))
    return bool(run.tape.number(result, following.time, run.lane))
