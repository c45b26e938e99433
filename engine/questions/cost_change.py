"""The part of a diff that compares what two frames cost."""

from typing import TYPE_CHECKING, Any

from engine.replay import Replay
from engine.replay.analysis.caveats import Caveats, merged
from hlsl.classes import dataclass

if TYPE_CHECKING:
    from engine.profile.changes import Change
    from engine.profile.gpu import Gpu


@dataclass(frozen=True)
class FigureChange:
    key: str
    label: str
    before: float | None
    after: float | None
    text: str  # Both values, in their unit.


@dataclass(frozen=True)
class ShaderChange:
    """Of a shader whose machine code differs."""

    name: str
    stage: str
    event: int  # The first that runs it.
    figures: list[FigureChange]
    limiters: tuple[str, str]  # Of its occupancy, before and after.
    code: list[str]  # The instructions that have gone, after "-", and the new ones, after "+".

    @property
    def title(self) -> str:
        return f"{self.name}, the {self.stage} shader of event {self.event}"

    @property
    def limiter_text(self) -> str:
        return " → ".join(dict.fromkeys(self.limiters))

    def as_json(self) -> dict[str, Any]:
        limiter = dict(zip(("before", "after"), self.limiters, strict=True))
        isa = _by_key(self.figures) | {"limiter": limiter, "code": self.code}
        return {"name": self.name, "stage": self.stage, "event": self.event, "isa": isa}


@dataclass(frozen=True)
class CostChange:
    gpu: str
    changes: dict[str, list[FigureChange]]  # Under "counted" and "modelled".
    shaders: list[ShaderChange]
    caveats: Caveats

    def as_json(self) -> dict[str, Any]:
        by_kind = {kind: _by_key(listed) for kind, listed in self.changes.items()}
        return {"gpu": self.gpu, **by_kind, "shaders": [each.as_json() for each in self.shaders]}


def _by_key(changes: list[FigureChange]) -> dict[str, Any]:
    return {each.key: {"before": each.before, "after": each.after} for each in changes}


def _figures(changes: "list[Change]") -> list[FigureChange]:
    return [
        FigureChange(c.after.key, c.after.label, c.before.value, c.after.value, c.text)
        for c in changes
    ]


def cost_change(first: Replay, second: Replay, gpu: "Gpu | str") -> CostChange:
    from engine.profile.changes import changes, code_changes  # The profiler is slow to import.
    from engine.profile.gpu import load_gpu
    from engine.profile.profile import profile_of
    from engine.profile.shaders import uncompiled

    modelled = load_gpu(gpu) if isinstance(gpu, str) else gpu
    before, after = profile_of(first, modelled), profile_of(second, modelled)
    shaders = [
        ShaderChange(
            each.after.work.listing.name,
            each.after.work.stage.value,
            each.event,
            _figures(each.figures()),
            each.limiters,
            each.lines(),
        )
        for each in code_changes(before, after)
    ]
    return CostChange(
        modelled.name,
        {kind: _figures(listed) for kind, listed in changes(before, after).items()},
        shaders,
        merged(uncompiled(before, None), uncompiled(after, None)),
    )
