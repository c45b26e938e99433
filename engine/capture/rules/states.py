"""Direct3D 12's resource states, with implicit promotion and decay.

Only a resource whose capture gives it a state is tracked.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field

from engine.capture.commands import Transition
from engine.capture.model import Capture, QueueKind
from engine.capture.resources import Buffer, Resource, Subresource, Texture, TextureView
from engine.capture.resources import ResourceState as State
from engine.capture.rules.problems import Problem, error, warning
from engine.formats.table import STENCIL_VIEWS, info
from hlsl.classes import dataclass

Part = TextureView | Subresource | None  # None is the whole resource.

_MAX_SUBRESOURCES = 1 << 16
_SHADER_READ = State.NON_PIXEL_SHADER_RESOURCE | State.PIXEL_SHADER_RESOURCE
_READ_ONLY = int(State.GENERIC_READ | State.DEPTH_READ | State.RESOLVE_SOURCE)
_TEXTURE_PROMOTIONS = int(_SHADER_READ | State.COPY_SOURCE | State.COPY_DEST)
_NEVER_PROMOTED = int(State.DEPTH_READ | State.DEPTH_WRITE)


@dataclass
class _Tracked:
    resource: Resource
    states: list[int]  # By subresource.
    promoted: set[int] = field(default_factory=set)

    @property
    def simultaneous(self) -> bool:
        return isinstance(self.resource, Buffer) or self.resource.simultaneous_access

    def promote(self, index: int, needed: int) -> bool:
        """A subresource that was promoted to a read state can gain others."""
        state = self.states[index]
        gains = index in self.promoted and not (state | needed) & ~_READ_ONLY
        allowed = ~_NEVER_PROMOTED if self.simultaneous else _TEXTURE_PROMOTIONS
        if (state and not gains) or needed & ~allowed:
            return False
        self.states[index] |= needed
        self.promoted.add(index)
        return True

    def decay(self, everything: bool) -> None:
        if everything or self.simultaneous:
            self.states = [0] * len(self.states)
        for index in self.promoted:
            if not self.states[index] & ~_READ_ONLY:
                self.states[index] = 0
        self.promoted.clear()


class ResourceStates:
    def __init__(self, objects: Capture) -> None:
        self._objects = objects
        self._tracked: dict[int, _Tracked] = {}
        self._touched: dict[int, set[int]] = defaultdict(set)  # By queue, in this submission.
        self._unflushed: dict[int, set[int]] = defaultdict(set)  # Written as UAVs, likewise.

    def tracks(self, resource: int) -> bool:
        found = self._objects.resources.get(resource)
        return bool(found and found.states)

    def require(
        self, queue: int, resource: int, part: Part, role: str, *accepted: State
    ) -> Iterator[Problem]:
        """`role` completes "is used as". The first of the states is the one to advise."""
        tracked = self._track(queue, resource)
        if tracked is None:
            return
        wanted = [int(state) for state in accepted]
        for index in _indices(tracked, part):
            state = tracked.states[index]
            if any(state & each == each for each in wanted) or tracked.promote(index, wanted[0]):
                continue
            yield error(
                "resource-state",
                f"{self._name(resource, index)} is used as {role} while in the state "
                f"{_spell(state)}: add a barrier to {_spell(wanted[0])}",
            )
            return

    def require_presentable(self, queue: int, resource: int) -> Iterator[Problem]:
        tracked = self._track(queue, resource)
        if tracked and tracked.states[0]:
            yield error(
                "resource-state",
                f"{self._name(resource, 0)} is presented while in the state "
                f"{_spell(tracked.states[0])}: add a barrier to PRESENT",
            )

    def transition(self, queue: int, barrier: Transition) -> Iterator[Problem]:
        self.flush(queue, barrier.resource)
        tracked = self._track(queue, barrier.resource)
        if tracked is None:
            return
        indices: Sequence[int] = range(len(tracked.states))
        if barrier.subresource is not None:
            if barrier.subresource not in indices:
                name = self._objects.resource_name(barrier.resource)
                advice = f"name one below {len(indices)}, or all of them"
                yield error(
                    "resource-state", f"{name} has no subresource {barrier.subresource}: {advice}"
                )
                return
            indices = [barrier.subresource]
        wrong = [index for index in indices if not _leaves(tracked, index, int(barrier.before))]
        if wrong:
            actual = _spell(tracked.states[wrong[0]])
            yield error(
                "resource-state",
                f"the barrier takes {self._name(barrier.resource, wrong[0])} from "
                f"{_spell(barrier.before)}, but it is in {actual}: make that the state before",
            )
        for index in indices:
            tracked.states[index] = int(barrier.after)
        tracked.promoted.difference_update(indices)

    def unordered_access(
        self, queue: int, used: Iterable[int], written: Iterable[int]
    ) -> Iterator[Problem]:
        """It is only a warning, since two writers may be known not to meet."""
        for resource in sorted(self._unflushed[queue].intersection(used)):
            yield warning(
                "missing-barrier",
                f"{self._objects.resource_name(resource)} is used as a UAV while earlier writes "
                "to it may still be running: add a UAV barrier between them",
            )
        self._unflushed[queue].update(each for each in written if each in self._tracked)

    def flush(self, queue: int, resource: int) -> None:
        """Resource 0 is every one."""
        self._unflushed[queue] -= {resource} if resource else self._unflushed[queue].copy()

    def end_submission(self, queue: int) -> None:
        kind = self._objects.queues[queue].kind if queue in self._objects.queues else None
        for resource in self._touched.pop(queue, ()):
            self._tracked[resource].decay(everything=kind is QueueKind.COPY)
        self.flush(queue, 0)

    def _track(self, queue: int, number: int) -> _Tracked | None:
        if number not in self._tracked:
            resource = self._objects.resources.get(number)
            if resource is None or not resource.states:
                return None
            count = 1
            if isinstance(resource, Texture):
                count = resource.mips * resource.slices * info(resource.format).planes
            if not 0 < count <= _MAX_SUBRESOURCES:
                return None
            given = [int(state) for state in resource.states[:count]]
            self._tracked[number] = _Tracked(resource, given + given[-1:] * (count - len(given)))
        self._touched[queue].add(number)
        return self._tracked[number]

    def _name(self, resource: int, index: int) -> str:
        name, states = self._objects.resource_name(resource), self._tracked[resource].states
        return name if len(set(states)) == 1 else f"subresource {index} of {name}"


def _leaves(tracked: _Tracked, index: int, before: int) -> bool:
    """A barrier may start from a state that promotion would give, or from the one it left."""
    if tracked.states[index] == before:
        return True
    return tracked.promote(index, before) or (index in tracked.promoted and not before)


def _indices(tracked: _Tracked, part: Part) -> Iterable[int]:
    texture, count = tracked.resource, len(tracked.states)
    if part is None or isinstance(texture, Buffer):
        return range(count)
    if isinstance(part, Subresource):
        mips, slices = _span(part.mip, 1, texture.mips), _span(part.slice, 1, texture.slices)
        plane = int(part.plane)
    else:
        layers = part.slices if "array" in part.shape else 6 if part.shape == "cube" else 1
        mips = _span(part.first_mip, part.mips, texture.mips)
        slices = _span(part.first_slice if texture.depth == 1 else 0, layers, texture.slices)
        plane = int(part.plane or part.format in STENCIL_VIEWS)
    every = (mip + texture.mips * (s + texture.slices * plane) for s in slices for mip in mips)
    return [index for index in every if index < count]


def _span(first: int, count: int | None, available: int) -> range:
    return range(max(first, 0), available if count is None else min(first + count, available))


def _spell(state: int) -> str:
    return (State(state & 0xFFFFFFFF).name or hex(state)).replace("|", " | ")
