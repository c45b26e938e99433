"""The ray at the paused statement: what it met, and what it hit."""

from collections.abc import Iterator
from functools import partial

from engine.debug.stepping.debugger import Debugger
from engine.debug.stepping.rays.stories import MOST_CANDIDATES, Candidate, Ray
from engine.debug.stepping.trace import Step, Trace
from tui.cells import aligned, numbers
from tui.interface.tool import Query, Report, Row, Tool
from tui.interface.ui import Ui
from tui.model import Topic
from tui.text import Line, Run, width_of, wrap

_FATES = {True: ("kept", "good"), False: ("dropped", "warning"), None: ("waiting", "note")}


def _load(query: Query) -> Report:
    step = query.paused().step
    if (ray := step.ray) is None:
        text = "No ray has been traced yet. Run until the next statement that traces one."
        return Report("Ray", query.paragraph(text, "dim"))
    rows = [*_about(ray, query), *_candidates(ray, query), *_shaders(step, ray)]
    return Report(f"Ray{ray.query and ' query ' + ray.query} through {ray.structure}", rows)


def _about(ray: Ray, query: Query) -> Iterator[Row]:
    origin, direction, (near, far) = (
        [numbers(float(x), None) for x in each] for each in (ray.origin, ray.direction, ray.extents)
    )
    facts = {
        "Origin": " ".join(origin),
        "Direction": " ".join(direction),
        "Extents": " · ".join([f"{near} to {far}", f"mask {ray.mask:#04x}", *ray.flags]),
        "Hit": ray.outcome,
    }
    if (hit := ray.hit) and hit.barycentrics:
        side = "front" if hit.front_facing else "back"
        facts["Barycentrics"] = f"{numbers(hit.barycentrics, None)} · on its {side}"
    for name, text in facts.items():
        lines = wrap([(f" {name:<13}", "dim"), (text, "")], query.size[0], 14)
        yield from (Row(line, detail=f"{name}: {text}") for line in lines)


def _candidates(ray: Ray, query: Query) -> Iterator[Row]:
    """A reason that does not fit beside its candidate goes under it."""
    if not ray.candidates:
        return
    titles: list[Line | Run] = [(each, "heading") for each in ("", "t", "instance", "primitive")]
    heading, *lines = aligned([titles, *map(_cells, ray.candidates)])
    yield Row(heading)
    for line, each in zip(lines, ray.candidates, strict=True):
        if width_of(line) + len(each.reason) < query.size[0]:
            yield Row([*line, (each.reason, "dim")], detail=each.text)
        else:
            yield Row(line, detail=each.text)
            yield from query.paragraph(f"  {each.reason}", "dim")
    if len(ray.candidates) >= MOST_CANDIDATES:
        yield from query.paragraph(f"Only the first {MOST_CANDIDATES} are listed.", "dim")


def _cells(each: Candidate) -> list[Line | Run]:
    geometry = f" of geometry {each.geometry}" if each.geometry else ""
    primitive = "" if each.primitive is None else f"{each.kind} {each.primitive}{geometry}"
    return [_FATES[each.kept], (numbers(each.t), ""), (str(each.instance), ""), (primitive, "")]


def _shaders(step: Step, ray: Ray) -> Iterator[Row]:
    """Those of the TraceRay that the step makes, has come back from, or is run for."""
    tracing: Step | None = step
    while tracing:
        earlier = tracing.trace.steps[tracing.index :: -1]
        if own := next((each for each in earlier if ray in each.rays), None):
            yield from [Row([(" Shaders that it runs", "heading")])] if own.callees else ()
            for callee in own.callees:
                lead = " ▶ " if callee is step.trace else "   "
                name, stage = callee.steps[0].stack[0].function, f" {callee.stage}"
                line = [(lead, "warning"), (name, "function"), (stage, "dim")]
                yield Row(line, partial(_enter, callee))
            return
        tracing = tracing.trace.caller


def _enter(callee: Trace, ui: Ui) -> None:
    def move(debugger: Debugger) -> None:
        debugger.move_to(callee.steps[0])

    ui.debugging.move(move)


RAY: Tool = Tool(
    "Ray",
    "The ray that the paused statement traces, else the latest, else the one that led to this "
    "shader. Its candidates are in the order that it met them, each with why it was kept or "
    "dropped. {open} on a shader steps into it, and {run_until} finds the next ray.",
    _load,
    (Topic.PAUSE,),
    ("step_into", "step_over", "run_until"),
    opens="step into it",
)
