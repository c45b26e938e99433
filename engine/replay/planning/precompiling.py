"""Has other processes compile a frame's shaders before the plan comes to them.

Nothing happens until a segment needs a shader that is not cached. If enough others are missing too,
a pool starts on the stages that all draws share, and then on the shaders in the frame's order.
Whatever is being planned goes to the front of the queue. A shader that needs LLVM is left as
assembly until a task that runs it has been given a key, which is also when the task's own pipeline
stages are started.
"""

import weakref
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from engine.capture.pipelines import every_shader
from engine.pipeline.fixed_stages import compile_to_disk, fixed_stages
from engine.replay.events.segments import Segment
from engine.replay.planning.tasks import Task
from engine.replay.planning.work import Draws
from engine.replay.session import Session
from engine.replay.shaders.catalog import ShaderInfo, Shaders
from engine.replay.shaders.compilations import can_be_kept
from hlsl.options import Stage
from hlsl.processes import Call, pool

if TYPE_CHECKING:
    from hlsl.ir.native.library import Library

# Starting a process takes as long as compiling several small shaders does.
MIN_SHADERS = 12
_SHADERS_PER_PROCESS = 4
_SMALL_SHADER_BYTES = 16 << 10  # A larger one counts as several.
_PAIRS_FROM = 8  # Shaders for each process. With fewer, the last pairs would leave cores idle.


class Precompiler:
    def __init__(self, session: Session, shaders: Shaders) -> None:
        self._session = session
        self._shaders = shaders
        self._may_start = session.threads > 1 and len(session.capture.shaders) > 2
        self._has_started = False
        self._stages: list[Hashable] = []  # The keys of their requests.

    def expect_segment(self, segment: Segment) -> None:
        if segment.pipelines and (self._may_start or pool().size):
            self.expect(self._used_by([segment]))

    def expect(self, numbers: Sequence[int]) -> None:
        """These shaders are about to be asked for, in this order."""
        if self._may_start and not all(map(self._shaders.is_compiled, numbers)):
            self._may_start = False
            self._start([*numbers, *self._used_by(self._session.segments)])
        pool().hurry([*self._stages, *map(self._shaders.request_key, numbers)])

    def expect_code(self, shader: ShaderInfo) -> None:
        """Loads it now, in time that would be spent waiting for the next shader."""
        if self._has_started and shader.compilation and (library := self._library()):
            library.load_if_ready(shader.compilation.routine)

    def expect_task(self, task: Task) -> None:
        """It is likely to run."""
        if isinstance(task.work, Draws) and (library := self._library()):
            for routine in task.work.batch.likely_routines(task.programs):
                library.summary(routine)

    def _library(self) -> "Library | None":
        """None unless processes are running, and the replay needs native code."""
        settings = self._session.settings
        if not pool().size or settings.executor != "jit":
            return None
        from hlsl.ir.native.library import library

        return library(settings.baseline)

    def _start(self, numbers: Iterable[int]) -> None:
        shaders = self._shaders
        missing = [number for number in dict.fromkeys(numbers) if not shaders.is_compiled(number)]
        # After an edit, this process has the rest of a large shader checked already.
        weight = len(missing) if shaders.tree.edited else sum(map(self._weight, missing))
        if len(missing) > 2 and weight >= MIN_SHADERS and can_be_kept():
            pool().grow(min(self._session.threads, len(missing), weight // _SHADERS_PER_PROCESS))
            self._has_started = True
            self._request_stages(missing)
            for group in self._grouped(missing):
                request = partial(_request, weakref.ref(shaders), group)
                pool().submit(shaders.share_request(group), request)

    def _request_stages(self, numbers: Iterable[int]) -> None:
        shaders, baseline = self._session.capture.shaders, self._session.settings.baseline
        draws = any(shaders[number].stage in (Stage.VERTEX, Stage.PIXEL) for number in numbers)
        if draws and (library := self._library()):
            for index, routine in enumerate(fixed_stages()):
                if not library.has(routine):
                    self._stages.append(routine)
                    pool().submit(routine, partial(_stage_request, baseline, index))

    def _grouped(self, numbers: Sequence[int]) -> Iterator[list[int]]:
        """Entry points of one text go in pairs, so that one process parses and checks it."""
        size = 2 if len(numbers) >= _PAIRS_FROM * pool().size else 1
        for _, same_text in groupby(numbers, self._text):
            alike = list(same_text)
            yield from (alike[first : first + size] for first in range(0, len(alike), size))

    def _text(self, number: int) -> Hashable:
        source = self._session.capture.shaders[number].source
        return (source.main, source.options.defines) if source else number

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


def _stage_request(baseline: bool, index: int) -> Call:
    return partial(compile_to_disk, baseline, index)


def _request(shaders: "weakref.ref[Shaders]", numbers: Sequence[int]) -> Call | None:
    """None once the frame has been closed, or its edits have been left behind."""
    alive = shaders()
    return alive.portable(numbers) if alive else None
