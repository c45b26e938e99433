"""Has other processes compile a frame's shaders before the plan comes to them.

Nothing happens until a segment needs a shader that is not cached. If enough others are missing too,
a pool starts on them all, in the frame's order, and leaves each as LLVM assembly. Whatever is being
planned goes to the front of the queue. Assembly becomes native code only once a task that runs it
has been given a key, which is also when the task's pipeline stages are started.
"""

import weakref
from collections.abc import Iterable, Sequence
from functools import partial

from engine.capture.pipelines import every_shader
from engine.replay.events.segments import Segment
from engine.replay.planning.tasks import Task
from engine.replay.planning.work import Draws
from engine.replay.session import Session
from engine.replay.shaders.catalog import Shaders
from engine.replay.shaders.compilations import can_be_kept
from hlsl.processes import Call, pool

# Starting a process takes as long as compiling several small shaders does.
MIN_SHADERS = 12
_SHADERS_PER_PROCESS = 4
_SMALL_SHADER_BYTES = 16 << 10  # A larger one counts as several.


class Precompiler:
    def __init__(self, session: Session, shaders: Shaders) -> None:
        self._session = session
        self._shaders = shaders
        self._may_start = session.threads > 1 and len(session.capture.shaders) > 2

    def expect_segment(self, segment: Segment) -> None:
        if segment.pipelines and (self._may_start or pool().size):
            self.expect(self._used_by([segment]))

    def expect(self, numbers: Sequence[int]) -> None:
        """These shaders are about to be asked for, in this order."""
        if self._may_start and not all(map(self._shaders.is_compiled, numbers)):
            self._may_start = False
            self._start([*numbers, *self._used_by(self._session.segments)])
        pool().hurry([self._shaders.request_key(number) for number in numbers])

    def expect_task(self, task: Task) -> None:
        """It is likely to run."""
        settings = self._session.settings
        if pool().size and isinstance(task.work, Draws) and settings.executor == "jit":
            from hlsl.ir.native.library import library

            for routine in task.work.batch.likely_routines(task.programs):
                library(settings.baseline).summary(routine)

    def _start(self, numbers: Iterable[int]) -> None:
        shaders = self._shaders
        missing = [number for number in dict.fromkeys(numbers) if not shaders.is_compiled(number)]
        # After an edit, this process has the rest of a large shader checked already.
        weight = len(missing) if shaders.tree.edited else sum(map(self._weight, missing))
        if len(missing) > 2 and weight >= MIN_SHADERS and can_be_kept():
            pool().grow(min(self._session.threads, len(missing), weight // _SHADERS_PER_PROCESS))
            for number in missing:
                request = partial(_request, weakref.ref(shaders), number)
                pool().submit(shaders.request_key(number), request)

    def _weight(self, number: int) -> int:
        shader, files = self._session.capture.shaders[number], self._session.capture.files
        if shader.source:
            size = sum(len(files[path].data) for path in shader.source.files if path in files)
        else:
            size = shader.bytecode.size if shader.bytecode else 0
        return 1 + size // _SMALL_SHADER_BYTES

    def _used_by(self, segments: Iterable[Segment]) -> list[int]:
        capture = self._session.capture
        pipelines = dict.fromkeys(each for segment in segments for each in segment.pipelines)
        known = filter(None, map(capture.pipelines.get, pipelines))
        numbers = (number for pipeline in known for number in every_shader(pipeline))
        return [number for number in dict.fromkeys(numbers) if number in capture.shaders]


def _request(shaders: "weakref.ref[Shaders]", number: int) -> Call | None:
    """None once the frame has been closed, or its edits have been left behind."""
    alive = shaders()
    return alive.portable(number) if alive else None
