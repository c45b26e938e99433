"""Where the lines and calls of one trace stand in another, after an edit to the source."""

from typing import TypeAlias

from engine.debug.stepping.moved_lines import LineMap, line_map
from engine.debug.stepping.trace import Step, Trace

# The function, file and line at each level of the stack, from the entry point down.
Path: TypeAlias = tuple[tuple[str, str, int], ...]


class Alignment:
    """Says where the old trace's steps would stand in the new one's source."""

    def __init__(self, old: Trace, new: Trace) -> None:
        self._lines: dict[str, LineMap] = {}
        files = [{step.file for step in trace.steps} for trace in (old, new)]
        for file in files[0] & files[1]:
            before, after = (trace.subject.replay.source(file).text for trace in (old, new))
            if before != after:
                self._lines[file] = line_map(before, after)

    def path(self, step: Step) -> Path:
        return tuple(
            (name, file, self._lines[file].nearest.get(line, line) if file in self._lines else line)
            for name, file, line in path_of(step)
        )

    def deleted(self, step: Step) -> bool:
        return any(f in self._lines and n not in self._lines[f].kept for _, f, n in path_of(step))

    def inserted(self, step: Step) -> bool:
        lines = self._lines
        return any(f in lines and n not in lines[f].inherited for _, f, n in path_of(step))


def path_of(step: Step) -> Path:
    return tuple(reversed(step.stack))
