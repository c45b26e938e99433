"""A capture under a set of edits."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.capture.bound import BoundState
from engine.capture.commands import Rect, TextureLocation
from engine.capture.edits import Edit
from engine.capture.errors import CaptureError
from engine.capture.findings import Finding
from engine.capture.model import Capture
from engine.capture.resources import Subresource, Texture, TextureView
from engine.formats.dxgi import Format
from engine.pipeline.rects import area
from engine.pipeline.texture.readback import decode_array, display_array, read_texels
from engine.replay.analysis import predication as conditions
from engine.replay.analysis import usage
from engine.replay.analysis.caveats import CaveatFinder, CaveatKind, Caveats, Incomplete
from engine.replay.analysis.state import BoundBinding, EventState, How, Use, state_at
from engine.replay.events.timeline import Action
from engine.replay.job import Job
from engine.replay.memory.resources import View
from engine.replay.planning.binding_tables import constants_size
from engine.replay.planning.overrides import constant_edits, patched
from engine.replay.planning.plan import Plan
from engine.replay.planning.rebinding import with_brought
from engine.replay.planning.transfers import prepare_replacement
from engine.replay.running.checkpoints import evaluate, prepare
from engine.replay.running.parts import texel_of
from engine.replay.running.preview import spacing_for, sparsely_drawn
from engine.replay.running.sandbox import Sandbox, sandboxes
from engine.replay.session import Session, Settings
from engine.replay.shaders.catalog import ShaderInfo
from engine.replay.shaders.sources import Source
from hlsl.diagnostics import CompileError
from hlsl.ir.machine import Bytes, Machine
from hlsl.options import Stage

if TYPE_CHECKING:
    from hlsl.compiler import Compiled


class Replay:
    """Immutable, and safe to use from several threads. Nothing is worked out until it is asked for.

    An `event` of None is the end of the frame. Calls raise CaptureError for a question that has no
    answer, EndlessLoop (one of those) for a shader that does not end, CompileError for one that an
    edit has broken, and Cancelled once the job is.
    """

    def __init__(
        self,
        capture: Capture,
        edits: Iterable[Edit] = (),
        settings: Settings | None = None,
        find_strays: "Callable[[Replay, list[int]], Caveats]" = lambda replay, events: (),
    ) -> None:
        """`find_strays` watches these events for pointers that miss, which takes a debugger."""
        self._find_strays = find_strays
        self.settings = settings or Settings()
        self.edits = tuple(edits)
        self.job = Job()
        self.session = Session(capture, self.settings)
        self.capture = with_brought(self.session, self.edits)
        self._plan = Plan(self.session, self.edits, evaluate)
        self._caveats = CaveatFinder(self._plan, self._strays)

    def with_edits(self, edits: Iterable[Edit]) -> "Replay":
        """These edits in place of the present ones. It shares this replay's caches and job."""
        other = copy.copy(self)
        other.edits = tuple(edits)
        other.capture = with_brought(self.session, other.edits)
        other._plan = Plan(self.session, other.edits, evaluate)
        other._caveats = CaveatFinder(other._plan, other._strays)
        return other

    def with_job(self, job: Job) -> "Replay":
        """The same replay, reporting its progress to a job that can cancel it."""
        other = copy.copy(self)
        other.job = job
        return other

    # State.

    @property
    def order(self) -> Sequence[int]:
        """The events as they run, which fences can make differ from how they were submitted."""
        return self.session.timeline.order

    def bound(self, event: int) -> BoundState:
        """What a draw or dispatch sees, or the state after any other event. Compiles nothing."""
        return self.session.timeline.view_from(event).state

    def state(self, event: int) -> EventState:
        return state_at(self._plan, self.session.timeline.view_from(event), self.job)

    def constants(self, event: int, stage: Stage, name: str, element: int = 0) -> bytes:
        """A constant buffer as its shader sees it: after overrides, and zero past its view."""
        bound = self.state(event).binding(stage, name)
        if bound is None:
            raise CaptureError(f"at event {event}, no {stage} shader binds {name}")
        return self.constants_of(event, stage, bound, element)

    def constants_of(
        self, event: int, stage: Stage, bound: BoundBinding, element: int = 0
    ) -> bytes:
        """As `constants`, for a binding of the event's `state`."""
        name = bound.binding.name
        size, data = constants_size(bound.binding), bound.data or b""
        if extent := self.session.resources.extent(next(iter(bound.descriptors[element:]), None)):
            declared = extent._replace(part=extent.part[:size])
            data = declared.of(self.contents(extent.owner, event, before=True))
        if bound.binding.count == 1:
            data = patched(data, constant_edits(self._plan.overrides.at(event), stage, name))
        return data[:size].ljust(size, b"\0")

    def predication(self, event: int) -> conditions.Predication | None:
        """The predicate that decides whether the event runs, with its value."""
        return conditions.predication(self._plan, event, self.job)

    def query_results(self, event: int) -> list[conditions.QueryResult]:
        """Of the queries that the event ends or resolves."""
        return conditions.query_results(self._plan, event, self.job)

    def query_caveats(self, event: int) -> Caveats:
        outcomes = [outcome for *_, outcome in conditions.query_outcomes(self._plan, event)]
        counts = self._plan.sample_counts(outcomes, self.job)
        return self._caveats.of_versions(counts, self.session.timeline.rank(event), self.job)

    # Contents.

    def contents(self, resource: int, event: int | None = None, *, before: bool = False) -> Bytes:
        """Its bytes, read-only. A texture's lie as engine.formats.storage describes."""
        data = self._contents(resource, self._rank(event, before), event is not None)
        data.flags.writeable = False
        return data

    def texel(
        self, place: TextureLocation, sample: int, event: int | None = None, *, before: bool = False
    ) -> Bytes:
        """The bytes of one that exists in an uncompressed texture, often without the others."""
        self.job.check()
        owner = self.session.resources.require(place.resource).owner
        version = self._plan.version(owner, self._rank(event, before), self.job)
        return texel_of(self._plan, version, place, sample, self.job, browsing=event is not None)

    def structure(self, resource: int, event: int | None = None, *, before: bool = False) -> Bytes:
        """An acceleration structure's bytes, which `engine.pipeline.rays.contents` reads."""
        owner = self.session.resources.require(resource).owner
        version = self._plan.version(owner, self._rank(event, before), self.job)
        return evaluate(self._plan, version, self.job)

    def default_view(self, event: int | None = None) -> View | None:
        """The presented image, else the last colour target drawn to, else what was last written.
        An event that writes a texture shows that."""
        found = usage.default_view(self._plan, event, self.job)
        return found[0] if found else None

    def image(
        self,
        resource: int | TextureView | None = None,
        event: int | None = None,
        *,
        before: bool = False,
        mip: int = 0,
        slice: int = 0,
        sample: int = 0,
        rect: Rect | None = None,
    ) -> NDArray[np.float32]:
        """Height × width × 4, as a shader would load it. Mips and slices count from the view's."""
        values = self.values(resource, event, before, mip, slice, sample, rect)
        return values.astype(np.float32, copy=False)

    def values(
        self,
        resource: int | TextureView | None = None,
        event: int | None = None,
        before: bool = False,
        mip: int = 0,
        slice: int = 0,
        sample: int = 0,
        rect: Rect | None = None,
    ) -> NDArray[Any]:
        """As `image`, but integers stay integers: a float holds only 24 of their bits."""
        texels = self.texels(
            resource, event, before=before, mip=mip, slice=slice, sample=sample, rect=rect
        )
        return decode_array(self.machine(), *texels)

    def displayed(
        self,
        resource: int | TextureView | None = None,
        event: int | None = None,
        *,
        before: bool = False,
        sample: int = 0,
    ) -> Bytes:
        """Height × width × 4 bytes, as a screen would show them."""
        texels = self.texels(resource, event, before=before, sample=sample)
        return display_array(self.machine(), *texels)

    def texels(
        self,
        resource: int | TextureView | None = None,
        event: int | None = None,
        *,
        before: bool = False,
        mip: int = 0,
        slice: int = 0,
        sample: int = 0,
        rect: Rect | None = None,
        browsing: bool = True,
    ) -> tuple[Format, Bytes]:
        """As they are stored: by row, column and byte. The array must not be written. `browsing`
        spends a little now, to be quick for the draws near this event."""
        view, texture, data = self._shown(resource, event, before, browsing)
        part = Subresource(view.first_mip + mip, view.first_slice + slice, view.plane)
        return read_texels(texture, data, part, format=view.format, sample=sample, rect=rect)

    def preview(
        self, view: TextureView, event: int, rect: Rect, pixels_a_dot: float, sample: int = 0
    ) -> tuple[Format, Bytes] | None:
        """As `texels`, but only some, evenly spaced: enough for a picture of this scale. None
        unless an edited draw makes them, and that is quicker than asking for them all."""
        block, spacing = self.session.resources.require(view.resource), spacing_for(pixels_a_dot)
        texture = block.resource
        if not isinstance(texture, Texture):
            return None
        if spacing == 1 and 2 * area(rect) > texture.width * texture.height >> 2 * view.first_mip:
            return None
        version = self._plan.version(block.owner, self._rank(event, False), self.job)
        left, top = (edge - edge % spacing for edge in (rect.left, rect.top))
        first = Rect(left, top, rect.right, rect.bottom)
        data = sparsely_drawn(self._plan, version, first, spacing, self.job)
        if data is None:
            return None
        part = Subresource(view.first_mip, view.first_slice, view.plane)
        format, texels = read_texels(
            texture, block.within(data).data, part, format=view.format, sample=sample, rect=first
        )
        return format, texels[::spacing, ::spacing]

    def prepare(self, event: int) -> None:
        """Call it in idle time after selecting an event: it leaves little to do for debugging the
        event, or for moving to the draws near it."""
        prepare(self._plan, self.session.timeline.rank(event), self.job)

    def machine(self) -> Machine:
        """A machine with nothing bound, for converting texels."""
        return self.session.machine(self.job)

    # Usage.

    def uses_at(self, event: int) -> list[Use]:
        rank = self.session.timeline.rank(event)
        return usage.uses_between(self._plan, rank, rank + 1, self.job)

    def uses(self, resource: int) -> list[Use]:
        """In the order that they run, with those of any buffer that shares its memory."""
        return usage.uses_of_resource(self._plan, resource, self.job)

    def uses_by_action(self) -> Iterator[tuple[Action, list[Use]]]:
        """Of the whole frame, in order. Draws that bind the same share one list."""
        return usage.uses_by_action(self._plan, self.job)

    def writers(self, resource: int) -> list[int]:
        """The events that run and may change it, in order. Quicker than `uses`."""
        return list(dict.fromkeys(chain.from_iterable(self.writers_by_task(resource))))

    def writers_by_task(self, resource: int) -> list[list[int]]:
        """The same, with a batch's draws together. An event comes once for each of its calls."""
        tasks = self._plan.writers(self.session.resources.require(resource).owner, self.job)
        return [task.work.events for task in tasks if task.calls]

    # What is lacking.

    def skipped(self) -> list[Finding]:
        """Why each event that cannot be replayed is skipped. This compiles every shader in use."""
        from engine.replay.validation.validate import skipped

        return skipped(self._plan, self.job)

    def caveats(self, resource: int | None = None, event: int | None = None) -> Caveats:
        """What these contents may lack."""
        rank = self._rank(event, False)
        if resource is None:
            found = usage.default_view(self._plan, event, self.job)
            if found is None:
                return self.frame_caveats()
            resource, rank = found[0].resource, found[1]
        self.session.resources.require(resource)
        return self._caveats.of_contents(resource, rank, self.job)

    def caveats_so_far(self, resource: int, event: int | None = None) -> Caveats:
        """What its contents have lacked up to this event, though a clear may have hidden it."""
        self.session.resources.require(resource)
        return self._caveats.of_history(resource, self._rank(event, False), self.job)

    def caveats_at(self, *events: int, needs: Callable[[Use], bool] = lambda use: True) -> Caveats:
        """What these events may lack as they run. `needs` chooses among their inputs."""
        return self._caveats.of_events(events, needs, self.job)

    def frame_caveats(self) -> Caveats:
        """All that the frame lacks. This compiles every shader in use."""
        return self._caveats.of_frame(self.job)

    def findings(self) -> list[Finding]:
        """What a debug layer would report, and what is skipped, in the order of their events."""
        from engine.replay.validation.validate import findings

        return findings(self._plan, self.job)

    # Shaders.

    def source(self, path: str) -> Source:
        return self._plan.shaders.tree.source(path)

    def sources(self, *, compiled: bool = False) -> dict[str, Source]:
        """By relative path. With `compiled`, every shader is compiled first, so that those whose
        source has to be passed over are sure to have their lifted text here."""
        shaders, originals = self._plan.shaders, self.session.originals
        for number in self.capture.shaders if compiled else ():
            self.shader(number)
        lifted = [originals.lifted_path(number) for number in shaders.lifted_so_far()]
        liftable = [path for path in lifted if originals.text(path) is not None]
        paths = [*self.capture.files, *liftable, *shaders.tree.edited]
        return {path: self.source(path) for path in paths}

    def shader(self, shader: int) -> ShaderInfo:
        """Does not raise CompileError: see its `broken` and `diagnostics`."""
        return self._plan.shaders.get(shader, self.job)

    def compiled(self, shader: int) -> "Compiled":
        """With its debug information. Its spans name keys of `sources`."""
        found = self.shader(shader)
        assert found.code and found.compilation
        return found.compilation.compiled()

    def check_edits(self) -> None:
        """Raises now what replaying might raise later, with the errors of every broken shader."""
        self._plan.overrides.check()
        for output in self._plan.overrides.outputs:
            prepare_replacement(self.session, output)
        numbers = self._plan.shaders.touched()
        self._plan.precompiler.expect(numbers)
        touched = map(self.shader, numbers)
        if errors := [each for found in touched if found.broken for each in found.diagnostics]:
            raise CompileError(dict.fromkeys(errors))
        self._plan.check_locals(self.job)

    # Sandboxes.

    def sandboxes(
        self, events: Iterable[int] | None = None, *, writable: bool = True
    ) -> Iterator[Sandbox]:
        """One for each dispatch, and each run of draws in a batch, among these events or in the
        whole frame. Each starts from memory as the plain replay has it."""
        return sandboxes(self._plan, events, self.job, writable)

    def sandbox(self, event: int, *, writable: bool = True) -> Sandbox:
        """The event's draws, or its first dispatch. If it has none that run, says why."""
        if found := next(self.sandboxes([event], writable=writable), None):
            return found
        caveats = self.caveats_at(
            event, needs=lambda use: use.how in (How.ARGUMENTS, How.PREDICATE)
        )
        for caveat in caveats:
            if caveat.event == event and caveat.kind is CaveatKind.SKIPPED:
                raise Incomplete(f"event {event} is skipped: {caveat.message}", caveats)
        if (decided := self.predication(event)) and decided.skips:
            reason = f"its predicate is {decided.value}, which leaves it out"
            raise Incomplete(f"event {event} does not run: {reason}", caveats)
        raise CaptureError(f"event {event} ({self.capture.events[event].name}) runs no shader")

    def _rank(self, event: int | None, before: bool) -> int:
        if event is None:
            return 0 if before else len(self.order)
        return self.session.timeline.rank(event) + (not before)

    def _contents(self, resource: int, rank: int, browsing: bool) -> Bytes:
        self.job.check()
        block = self.session.resources.require(resource)
        if history := self._plan.histories.get(block.owner):
            return block.within(history.before(rank)).data
        version = self._plan.version(block.owner, rank, self.job)
        return block.within(evaluate(self._plan, version, self.job, browsing=browsing)).data

    def _strays(self, events: list[int], job: Job) -> Caveats:
        return self._find_strays(self.with_job(job), events)

    def _shown(
        self, resource: int | TextureView | None, event: int | None, before: bool, browsing: bool
    ) -> tuple[TextureView, Texture, Bytes]:
        rank = self._rank(event, before)
        view: View
        if resource is None:
            found = usage.default_view(self._plan, event, self.job)
            if found is None:
                when = "in this frame" if event is None else f"by event {event}"
                raise CaptureError(f"nothing is drawn or presented {when}")
            view, rank = found[0], rank if before else found[1]
        else:
            view = TextureView(resource) if isinstance(resource, int) else resource
        texture = self.session.resources.require(view.resource).resource
        if not (isinstance(texture, Texture) and isinstance(view, TextureView)):
            raise CaptureError(f"{self.capture.resource_name(view.resource)} is not a texture")
        return view, texture, self._contents(view.resource, rank, browsing and event is not None)
