"""Which of a bare shader's inputs make its image black, by being left at zero.

It is found by trial. Every constant that is zero is set to one, and if that brings an image, they
are put back, half at a time and then in smaller parts, for as long as the image stays.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.capture.edits import Edit, OverrideConstant
from engine.capture.errors import CaptureError
from engine.capture.model import SHADING
from engine.capture.resources import TextureView
from engine.capture.values import Member
from engine.questions.answer import Answer
from engine.replay import Replay
from engine.workspace.document import Document
from engine.workspace.edits.overrides import set_member
from engine.workspace.wording import first_few
from hlsl.classes import dataclass
from hlsl.reflection import ArrayLayout, NumericLayout, Shape, StructLayout

_MOST_TRIALS = 100
_BLACK = 0.5 / 255
_DATA = (Shape.STRUCTURED, Shape.RAW, Shape.BUFFER)


class _Trial(NamedTuple):
    path: str
    value: str
    edits: list[Edit]


@dataclass(frozen=True, eq=False, kw_only=True)
class UnsetInputs(Answer):
    is_black: bool  # Or NaN, or there is no image. The rest are empty if it is not.
    cure: dict[str, str]  # Values that were seen to bring an image. Empty if none were.
    zero: list[str]  # The constants and buffers that nothing has set.
    unbound: list[str]
    _trials: list[_Trial]

    @property
    def edits(self) -> list[Edit]:
        return [edit for trial in self._trials for edit in trial.edits]

    def facts(self) -> dict[str, object]:
        return {name: value for name, value in super().facts().items() if name[0] != "_"}

    def __str__(self) -> str:
        if self.cure:
            verb = "is" if len(self.cure) == 1 else "are"
            return f"the image is black because {', '.join(self.cure)} {verb} left at 0"
        causes = [f"nothing is bound to {first_few(self.unbound)}"] if self.unbound else []
        causes += [f"nothing sets {first_few(self.zero)}"] if self.zero else []
        return f"there is nothing to see, and {' and '.join(causes)}" if causes else ""


def unset_inputs(document: Document, replay: Replay) -> UnsetInputs:
    """A capture's inputs are all set, so there it finds nothing."""
    is_absent = bool(document.shader_file) and replay.default_view() is None
    if not (is_absent or (document.shader_file and _is_black(replay))):
        return UnsetInputs(is_black=False, cure={}, zero=[], unbound=[], _trials=[], caveats=())
    event = next(n for n, call in enumerate(replay.capture.events) if call.kind in SHADING)
    bindings = [each for stage in replay.state(event).stages for each in stage.bindings]
    chosen = {e.label.partition(" =")[0] for e in replay.edits if isinstance(e, OverrideConstant)}
    chosen |= document.options.values.keys()
    trials = [each for each in _zero_constants(replay, event) if each.path not in chosen]
    needed = [] if is_absent else _needed(replay, trials)
    buffers = [b.binding for b in bindings if b.binding.shape in _DATA and not b.binding.written]
    return UnsetInputs(
        is_black=True,
        cure={each.path: each.value for each in needed},
        zero=[*(each.path for each in trials), *(each.name for each in buffers)],
        unbound=[b.binding.name for b in bindings if not any(b.descriptors)],
        _trials=needed,
        caveats=replay.frame_caveats(),
    )


def _is_black(replay: Replay) -> bool:
    view = replay.default_view()
    return isinstance(view, TextureView) and not (np.abs(replay.image()[..., :3]) > _BLACK).any()


def _zero_constants(replay: Replay, event: int) -> Iterator[_Trial]:
    for stage in replay.state(event).stages:
        for binding in (each.binding for each in stage.bindings):
            if binding.shape is Shape.CONSTANTS and binding.element and binding.count == 1:
                data = replay.constants(event, stage.stage, binding.name)
                for path, member in _numbers("", Member(binding.name, binding.element)):
                    if not np.any(member.read(data)):
                        value = _one(member)
                        yield _Trial(
                            path, value, set_member(binding.name, member, path, value, None)
                        )


def _numbers(path: str, member: Member) -> Iterator[tuple[str, Member]]:
    """Of an array, only the first element."""
    if isinstance(member.layout, StructLayout):
        for part in member.parts():
            yield from _numbers(f"{path}.{part.name}".lstrip("."), part)
    elif isinstance(member.layout, ArrayLayout):
        if first := next(member.parts(), None):
            yield from _numbers(f"{path}[0]", first)
    elif not member.bits:
        yield path, member


def _one(member: Member) -> str:
    layout = member.layout
    if isinstance(layout, NumericLayout) and layout.rows > 1:
        return ",".join(map(str, np.eye(layout.rows, layout.columns, dtype=int).flat))
    return "1"


def _needed(replay: Replay, trials: list[_Trial]) -> list[_Trial]:
    budget = iter(range(_MOST_TRIALS))

    def cures(some: list[_Trial]) -> bool:
        if not some or next(budget, None) is None:
            return False
        edits = (edit for trial in some for edit in trial.edits)
        try:
            return not _is_black(replay.with_edits([*replay.edits, *edits]))
        except CaptureError:  # A loop may no longer end.
            return False

    if not cures(trials):  # One of them may subtract, or switch the image off.
        return next(([each] for each in trials if cures([each])), [])
    size = len(trials)
    while size > 1:
        size = (size + 1) // 2
        for part in [trials[at : at + size] for at in range(0, len(trials), size)]:
            rest = [each for each in trials if each not in part]
            trials = rest if cures(rest) else trials
    return trials
