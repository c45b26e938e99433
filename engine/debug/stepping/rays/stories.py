"""One ray's story: what it met, in order, and why each was kept or dropped.

A ray goes in *legs*, each from one candidate to the next. Only its words before and after each leg
are recorded. What lay between is found by running that leg again, with the traversal's marks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.debug.stepping.subject import Subject
from engine.pipeline.rays import services
from engine.pipeline.rays.traversal import Met, Verdict
from hlsl import rays
from hlsl.abi import DESCRIPTOR
from hlsl.classes import dataclass
from hlsl.ir.evaluate import Lanes
from hlsl.ir.interpreter import Interpreter
from hlsl.ir.nodes import Value
from hlsl.options import Stage
from hlsl.rays import CANDIDATE, COMMITTED, INSTANCE, Flag, Hit, Status, Word

State = NDArray[np.uint32]  # One lane's words.
MOST_CANDIDATES = 200

_DROPPED = {
    Verdict.MASKED: "its mask shares no bit with the ray's",
    Verdict.SKIPPED: "the ray skips primitives of this kind",
    Verdict.TOO_NEAR: "it is not beyond TMin",
    Verdict.TOO_FAR: "it is not before TMax",
    Verdict.CULLED_BY_FACING: "the ray culls {facing}-facing triangles",
    Verdict.CULLED_BY_OPACITY: "the ray culls what is {opacity}",
}
# By the shader that decided: why it was kept, and why it was not.
_DECIDED = {
    None: ("the shader committed it", "the shader did not commit it"),
    Stage.ANY_HIT: ("its any-hit shader accepted it", "its any-hit shader ignored it"),
    Stage.INTERSECTION: (
        "its intersection shader reported a hit that was accepted",
        "its intersection shader reported no hit that was accepted",
    ),
}
_UNOPPOSED = ("it has no any-hit shader", "it has no intersection shader")


def word(state: State, which: Word) -> Any:
    return state[which.row : which.row + 1].view(which.type.dtype)[0]


class Leg(NamedTuple):
    before: State
    after: State
    shader: Stage | None = None  # That a pipeline ran for its candidate.


class Candidate(NamedTuple):
    kind: str  # "triangle", "box" or "instance".
    t: float  # For a box or an instance that was not hit, where the ray enters its bounds.
    instance: int
    instance_id: int
    bottom_level: str
    geometry: int | None  # An instance has none of these.
    primitive: int | None
    barycentrics: tuple[float, float] | None
    front_facing: bool | None
    kept: bool | None = True  # None while a query's shader has yet to say.
    reason: str = ""

    @property
    def place(self) -> str:
        whole = f"instance {self.instance} (id {self.instance_id}, {self.bottom_level})"
        part = f"{self.kind} {self.primitive} of geometry {self.geometry} of "
        return f"{whole if self.primitive is None else part + whole} at t = {self.t:.6g}"

    @property
    def text(self) -> str:
        fate = {True: "kept", False: "dropped", None: "waiting"}[self.kept]
        return f"{fate}: {self.place}: {self.reason}"


class _Marks:
    """A tracer."""

    def __init__(self) -> None:
        self.met: list[tuple[Verdict, State]] = []

    def mark(self, wave: int, mark: Value, operands: Sequence[Lanes], active: Lanes) -> None:
        if type(mark.detail) is Met:
            state = np.zeros(len(rays.QUERY), np.uint32)
            state[CANDIDATE[0].row :][: len(CANDIDATE)] = [x.view(np.uint32) for x in operands[1:]]
            self.met.append((Verdict(int(operands[0])), state))

    def store(self, *_: object) -> None:
        pass


@dataclass(frozen=True, eq=False)
class Ray:
    """As far as it has gone. `now` is its latest words."""

    subject: Subject = field(repr=False)
    now: State = field(repr=False)
    legs: Sequence[Leg] = field(repr=False)
    query: str = ""  # Its name. Empty for TraceRay.
    shader: str = ""  # The closest-hit or miss shader that ran.

    @property
    def structure(self) -> str:
        return self.subject.describe(int(word(self.now, rays.STRUCTURE)))

    @property
    def origin(self) -> list[np.float32]:
        return [word(self.now, each) for each in rays.ORIGIN]

    @property
    def direction(self) -> list[np.float32]:
        return [word(self.now, each) for each in rays.DIRECTION]

    @property
    def extents(self) -> list[np.float32]:
        """TMin and TMax."""
        return [word(self.now, rays.T_MIN), word(self.now, rays.T_MAX)]

    @property
    def flags(self) -> list[str]:
        return [f"RAY_FLAG_{each.name}" for each in Flag if word(self.now, rays.FLAGS) & each]

    @property
    def mask(self) -> int:
        return int(word(self.now, rays.MASK))

    @property
    def is_finished(self) -> bool:
        return bool(word(self.now, rays.TOP_CURSOR) == rays.FINISHED)

    @property
    def hit(self) -> Candidate | None:
        is_hit = word(self.now, COMMITTED.status) != Status.NOTHING
        return self._candidate(self.now, COMMITTED) if is_hit else None

    @property
    def outcome(self) -> str:
        if hit := self.hit:
            return hit.place
        near, far = self.extents
        if not (np.isfinite([*self.origin, *self.direction]).all() and near <= far):
            return "nothing, since it is not finite or its TMin is not at most its TMax"
        return "nothing" if self.is_finished else "nothing yet"

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The first MOST_CANDIDATES. A miss also has the nearest triangles outside its extents."""
        found = [each for _, each in zip(range(MOST_CANDIDATES), self._along_legs(), strict=False)]
        if self.legs and self.is_finished and not self.hit:
            known = {each[:7] for each in found}
            found += (each for each in self._outside_extents() if each[:7] not in known)
        return found

    def as_json(self) -> dict[str, Any]:
        origin, direction, (near, far) = (
            [float(x) for x in each] for each in (self.origin, self.direction, self.extents)
        )
        return {
            "structure": self.structure,
            "origin": origin,
            "direction": direction,
            "t_min": near,
            "t_max": far,
            "flags": self.flags,
            "mask": self.mask,
            "candidates": [each._asdict() for each in self.candidates],
            "hit": (hit := self.hit) and hit._asdict(),
            "shader": self.shader or None,
        }

    def _along_legs(self) -> Iterator[Candidate]:
        nexts = [*(leg.before for leg in self.legs[1:]), self.now]
        for leg, following in zip(self.legs, nexts, strict=False):
            for verdict, state in self._met(leg.before):
                if verdict is Verdict.OFFERED:
                    yield self._decided(leg, following)
                elif verdict is Verdict.COMMITTED:
                    reason = "it is opaque, and the closest so far"
                    yield self._candidate(state, CANDIDATE)._replace(reason=reason)
                else:
                    yield self._dropped(verdict, state)

    def _decided(self, leg: Leg, following: State) -> Candidate:
        rows = [each.row for each in COMMITTED]
        kept = bool((following[rows] != leg.after[rows]).any())
        found = self._candidate(*(following, COMMITTED) if kept else (leg.after, CANDIDATE))
        if self.query and not (kept or self.is_finished) and following is self.now:
            return found._replace(kept=None, reason="the shader may commit it")
        reasons = _DECIDED[leg.shader] if self.query or leg.shader else _UNOPPOSED
        return found._replace(kept=kept, reason=reasons[not kept])

    def _dropped(self, verdict: Verdict, state: State) -> Candidate:
        found = self._candidate(state, CANDIDATE)
        reason = _DROPPED[verdict].format(
            facing="front" if found.front_facing else "back",
            opacity="opaque" if word(state, CANDIDATE.opaque) else "not opaque",
        )
        if verdict is Verdict.TOO_FAR and found.t < self.extents[1]:
            reason = "it is no closer than the hit so far"
        return found._replace(kept=False, reason=reason)

    def _outside_extents(self) -> Iterator[Candidate]:
        near, far = self.extents
        for verdict, ends in ((Verdict.TOO_NEAR, (0, near)), (Verdict.TOO_FAR, (far, np.inf))):
            state = self.legs[0].before.copy()
            state[[rays.T_MIN.row, COMMITTED.t.row]] = np.array(ends, np.float32).view(np.uint32)
            state[rays.FLAGS.row] = Flag.FORCE_OPAQUE | Flag.SKIP_PROCEDURAL_PRIMITIVES
            hits = [met for kind, met in self._met(state) if kind is Verdict.COMMITTED]
            yield from (self._dropped(verdict, met) for met in hits[-1:] if near <= far)

    def _met(self, before: State) -> list[tuple[Verdict, State]]:
        known: dict[bytes, list[tuple[Verdict, State]]] = self.subject.kept(_legs_run)
        if (key := before[: len(rays.QUERY)].tobytes()) not in known:
            machine, marks = self.subject.sandbox.new_machine("interpreter"), _Marks()
            assert isinstance(machine, Interpreter)
            rows = np.frombuffer(bytearray(key), np.uint8)
            machine.call(services.traversal_routine(1), (rows, 0, 1), tracer=marks)
            known[key] = marks.met
        return known[key]

    def _candidate(self, state: State, hit: Hit) -> Candidate:
        status, t, u, v, kind, _, instance, geometry, primitive, _ = (
            word(state, each).item() for each in hit
        )
        record = self._instance(instance)
        name = self.subject.replay.capture.resource_name(int(record["resource"]))
        whole = t, instance, int(record["id"]), name
        if status == Status.TRIANGLE:
            return Candidate(
                "triangle", *whole, geometry, primitive, (u, v), kind == rays.FRONT_FACE
            )
        if status == Status.PROCEDURAL:
            return Candidate("box", *whole, geometry, primitive, None, None)
        return Candidate("instance", *whole, None, None, None, None)

    def _instance(self, index: int) -> np.void:
        descriptors = self.subject.start.arguments[0].view(DESCRIPTOR)
        handles = descriptors["buffer"][word(self.now, rays.STRUCTURE) :][:1]
        data = self.subject.sandbox.machine.buffers[handles[0] if len(handles) else 0]
        own = data[rays.INSTANCES + index * INSTANCE.itemsize :][: INSTANCE.itemsize].tobytes()
        record: np.void = np.frombuffer(own.ljust(INSTANCE.itemsize, b"\0"), INSTANCE)[0]
        return record


def _legs_run(_: Subject) -> dict[bytes, list[tuple[Verdict, State]]]:
    return {}
