"""The editor's breakpoints. Each keeps the text that it was set in, and so can be placed in any
other, whether the editor sends it again after a save or not."""

from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from engine.capture.errors import CaptureError
from engine.debug.stepping.breakpoints import Breakpoint, parse_hits
from engine.debug.stepping.debugger import Debugger
from engine.debug.stepping.moved_lines import moved_line
from framestep.dap.arguments import SetBreakpoints, SourceBreakpoint
from framestep.dap.client import Client
from framestep.dap.connection import Json
from framestep.dap.sources import Sources


class _Asked(NamedTuple):
    id: int
    path: str
    text: str
    wanted: SourceBreakpoint


class Breakpoints:
    def __init__(self, client: Client, sources: Sources) -> None:
        self._client = client
        self._sources = sources
        self._ids = count(1)
        self._asked: list[_Asked] = []
        self._placed: dict[int, Breakpoint] = {}
        self._told: dict[int, Json] = {}

    def set(self, request: SetBreakpoints, debugger: Debugger) -> list[Json]:
        """In place of the source's others."""
        if (path := self._sources.path_of(request.source)) is None:
            why = "This file stands for none of the capture's sources: see shaderDirs"
            return [{"verified": False, "message": why} for _ in request.breakpoints]
        text = self._sources.shown_text(path)
        new = [_Asked(next(self._ids), path, text, each) for each in request.breakpoints]
        self._asked = [each for each in self._asked if each.path != path] + new
        self.place(debugger)
        return [self._told[each.id] for each in new]

    def place(self, debugger: Debugger) -> None:
        """Gives the debugger those that work in its shader, and tells the editor what changed."""
        before, self._told, self._placed = self._told, {}, {}
        for asked in self._asked:
            try:
                state = self._place(asked, debugger)
            except CaptureError as error:
                state = {"verified": False, "message": str(error)}
            self._told[asked.id] = told = {"id": asked.id} | state
            if before.get(asked.id, told) != told:
                self._client.tell("breakpoint", reason="changed", breakpoint=told)
        debugger.breakpoints = list(self._placed.values())

    def hit(self, debugger: Debugger) -> list[int]:
        here = debugger.step.index
        return [id for id, b in self._placed.items() if not b.log and here in debugger.stops(b)]

    def _place(self, asked: _Asked, debugger: Debugger) -> Json:
        replay, wanted = debugger.trace.subject.replay, asked.wanted
        running = replay.source(asked.path).text
        line = moved_line(asked.text, running, self._client.our_line(wanted.line))
        rules = (wanted.condition or "").strip(), *parse_hits(wanted.hit_condition or "")
        breakpoint = Breakpoint(asked.path, line, *rules, wanted.log_message or "")
        if (acting := debugger.line_of(breakpoint)) is None:
            raise CaptureError(f"This line is not in the {debugger.trace.stage} shader")
        breakpoint = replace(breakpoint, line=acting)
        debugger.stops(breakpoint)  # Its condition may not compile.
        self._placed[asked.id] = breakpoint
        return {"verified": True} | self._sources.place(replay, asked.path, acting)
