"""An event at which a local is overridden runs a shader of its own, under a number that the capture
does not use. So planning, caching and every tool take it for any other shader."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import asdict, replace

from engine.capture.edits import Edit, OverrideLocal
from engine.capture.pipelines import Pipeline, RayPipeline, ShaderGroup
from engine.replay.job import Job
from engine.replay.session import Session
from engine.replay.shaders.catalog import ShaderInfo, Shaders
from engine.replay.shaders.compilations import Compilation
from hlsl.diagnostics import CompileError
from hlsl.options import RAY_STAGES

if TYPE_CHECKING:
    from hlsl.compiler import Compiled

_P = TypeVar("_P", bound=Pipeline | ShaderGroup)
_Overrides = tuple[OverrideLocal, ...]


class _Numbers:
    """The same for all of a session's replays, since they share plans."""

    def __init__(self, session: Session) -> None:
        self.meanings: dict[int, tuple[int, _Overrides]] = {}
        self._numbers: dict[tuple[int, _Overrides], int] = {}
        self._first = max(session.capture.shaders, default=0) + 1
        self._lock = threading.Lock()

    def of(self, shader: int, overrides: _Overrides) -> int:
        with self._lock:
            number = self._numbers.setdefault((shader, overrides), self._first + len(self._numbers))
            self.meanings[number] = shader, overrides
        return number


def with_overridden_shaders(session: Session, pipeline: _P, edits: Sequence[Edit]) -> _P:
    overrides = [edit for edit in edits if isinstance(edit, OverrideLocal)]
    if overrides and isinstance(pipeline, RayPipeline):
        groups = (with_overridden_shaders(session, each, overrides) for each in pipeline.groups)
        return replace(pipeline, groups=tuple(groups))
    for field, number in asdict(pipeline).items() if overrides else ():
        is_shader = field.endswith("shader") or field in RAY_STAGES
        shader = session.capture.shaders.get(number) if is_shader else None
        if shader and (own := tuple(each for each in overrides if each.stage is shader.stage)):
            pipeline = replace(pipeline, **{field: session.kept(_Numbers).of(number, own)})
    return pipeline


def captured_number(session: Session, number: int) -> int:
    if number in session.capture.shaders:
        return number
    return session.kept(_Numbers).meanings.get(number, (number, ()))[0]


class ShadersWithOverrides(Shaders):
    def __init__(self, session: Session, edits: Sequence[Edit]) -> None:
        super().__init__(session.originals, session.compiler, edits, session.unedited_shaders)
        self._meanings = session.kept(_Numbers).meanings
        self._overridden: dict[int, ShaderInfo] = {}

    def get(self, shader: int, job: Job) -> ShaderInfo:
        if shader not in self._meanings:
            return super().get(shader, job)
        if shader not in self._overridden:
            captured, overrides = self._meanings[shader]
            found = _overridden(super().get(captured, job), overrides)
            self._overridden.setdefault(shader, dataclasses.replace(found, id=shader))
        return self._overridden[shader]


def _overridden(shader: ShaderInfo, overrides: _Overrides) -> ShaderInfo:
    if not (shader.reflection and (plain := shader.compilation)):
        return shader
    if shader.stage in RAY_STAGES:  # A pipeline has many of a stage, and only some have the line.
        lines = {each.span[:2] for each in plain.compiled().debug_info.statements}
        overrides = tuple(each for each in overrides if (each.path, each.line) in lines)
        if not overrides:
            return shader
    try:
        compiled = _compiled(plain, overrides)
    except CompileError as error:
        return dataclasses.replace(shader, broken=True, diagnostics=error.diagnostics)
    return dataclasses.replace(shader, compilation=plain.variant(overrides, compiled))


def _compiled(plain: Compilation, overrides: _Overrides) -> "Compiled":
    from hlsl.lower.overrides import VariableOverride

    return plain.compiled().overridden(
        VariableOverride(e.path, e.line, e.statement, e.name, e.value, e.visit, e.identity)
        for e in overrides
    )
