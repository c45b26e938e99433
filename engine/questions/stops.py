"""A debug session run from end to end: each place that it stops, and what is to be seen there."""

from contextlib import suppress
from dataclasses import field
from typing import Any, Literal

from engine.capture.errors import CaptureError
from engine.debug.readings import Reading
from engine.debug.stepping.debugger import Debugger
from engine.debug.stepping.samples import TextureUse, texture_uses
from engine.debug.stepping.subject import name_of
from engine.debug.stepping.trace import Step, Trace
from engine.questions.answer import Answer
from engine.questions.debug_session import DebugSession
from hlsl.classes import dataclass

Reach = Literal["quad", "wave", "group"]


@dataclass(frozen=True, eq=False)
class Stop:
    """All of it is from before the step runs."""

    step: Step
    variables: dict[str, Reading]  # The locals, at a breakpoint that has no message.
    watches: dict[str, Reading]
    samples: list[TextureUse]
    logged: list[str]

    def as_json(self) -> dict[str, Any]:
        seen = {
            "variables": values_of(self.variables),
            "watches": values_of(self.watches),
            "samples": self.samples,
            "logged": self.logged,
        }
        return self.step.as_json() | {name: value for name, value in seen.items() if value}


@dataclass(frozen=True, eq=False, kw_only=True)
class Stops(Answer):
    trace: Trace = field(repr=False)
    stops: list[Stop] = field(repr=False)

    def facts(self) -> dict[str, Any]:
        return self.trace.as_json() | {"steps": [stop.as_json() for stop in self.stops]}


def stops(session: DebugSession, *, across: Reach | None = None, texels: bool = False) -> Stops:
    """Without breakpoints, every step is one. A watch is left out where its names are not in
    scope, but must work somewhere."""
    debugger, trace = session.debugger, session.trace
    at_breakpoints = {step for each in debugger.breakpoints for step in debugger.hits(each)}
    halts, found, unread = debugger.halts(), [], list(session.watches)
    hits = filter(at_breakpoints.__contains__, trace.root.every_step())
    for step in hits if debugger.breakpoints else trace.every_step():
        debugger.move_to(step)
        watched = dict[str, Reading]()
        for text in session.watches:
            if readings := _read(debugger, text, across):
                watched |= readings
                unread = [other for other in unread if other != text]
        groups = dict(step.trace.variables(step)) if step in halts else {}
        variables = {reading.name: reading for reading in groups.get("Locals", ())}
        logged = [each.text for each in session.logged([step])]
        found.append(Stop(step, variables, watched, texture_uses(step) if texels else [], logged))
    for text in unread if found else ():
        debugger.watch(text)  # It knows how to say what is wrong.
    return Stops(trace=trace, stops=found, caveats=session.caveats)


def values_of(readings: dict[str, Reading]) -> dict[str, Any]:
    return {name: reading.value for name, reading in readings.items()}


def _read(debugger: Debugger, text: str, across: Reach | None) -> dict[str, Reading]:
    with suppress(CaptureError):
        if not across:
            return {text: debugger.watch(text)}
        lanes = debugger.across(text, across)
        return {f"{text} @ {name_of(who)}": value for _, who, value in lanes if value}
    return {}
