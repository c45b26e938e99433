"""The state of a device context, and the calls that bind it and draw with it."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import zip_longest

from msgspec.structs import replace

from engine.capture import commands
from engine.capture.bound import MAX_STREAM_TARGETS, MAX_TARGETS, is_predicated
from engine.capture.commands import Command, IndirectArgument, IndirectKind, Rect, SlotBinding
from engine.capture.pipelines import Slot
from engine.capture.resources import (
    Address,
    AddressMode,
    BufferView,
    Descriptor,
    Sampler,
    TextureView,
    Usage,
)
from engine.formats.dxgi import Format
from engine.importers.apis import direct3d
from engine.importers.apis.builder import INDIRECT_BYTES, Commands, Unsupported
from engine.importers.apis.call_stream import Fields
from engine.importers.apis.contents import word
from engine.importers.apis.d3d11.pipelines import Combination, Pipelines
from engine.importers.apis.d3d11.queries import Queries, resolving
from engine.importers.apis.d3d11.resources import REMAINING, Resources, View
from hlsl.classes import dataclass
from hlsl.options import STAGES_BY_PREFIX, Stage
from hlsl.reflection import RegisterClass

STAGES = {name: STAGES_BY_PREFIX[name.lower()] for name in ("VS", "HS", "DS", "GS", "PS", "CS")}

_KEEP = 0xFFFFFFFF
_SAMPLER_SLOTS, _UAV_SLOTS, _MAX_SLOTS = 16, 64, 128
_MAX_CONSTANTS = 4096
_EVERYWHERE = Rect(0, 0, 32768, 32768)
_DEFAULT_SAMPLER = Sampler(
    address_u=AddressMode.CLAMP, address_v=AddressMode.CLAMP, address_w=AddressMode.CLAMP
)


@dataclass
class State:
    combination: Combination = field(default_factory=Combination)
    compute_shader: int = 0
    scissors: tuple[Rect, ...] = ()
    viewports: int = 0
    predicate: commands.Predicate | None = None
    targets: commands.SetTargets = field(default_factory=lambda: commands.SetTargets(()))
    slots: dict[tuple[Stage, Slot], Descriptor] = field(default_factory=dict)
    # The last command that set each of the other pieces, by which they can be restored.
    rest: dict[object, Command] = field(default_factory=dict)


class Context:
    def __init__(self, resources: Resources, pipelines: Pipelines) -> None:
        self.state = State()
        self.queries = Queries()
        self._resources = resources
        self._pipelines = pipelines

    def restore(self, state: State) -> Iterator[Command]:
        self.state = state
        yield commands.Reset()
        defaults = (Slot(RegisterClass.SAMPLER, index) for index in range(_SAMPLER_SLOTS))
        bindings = tuple(SlotBinding(slot, (_DEFAULT_SAMPLER,)) for slot in defaults)
        yield commands.Bind(tuple(Stage), bindings)
        yield from (state.targets, *state.rest.values())
        if state.predicate:
            yield commands.SetPredication(state.predicate)
        for (stage, slot), descriptor in state.slots.items():
            yield commands.Bind((stage,), (SlotBinding(slot, (descriptor,)),))

    def clear_state(self, call: Fields) -> Commands:
        return self.restore(State())

    def _set(self, command: Command, part: object = None) -> list[Command]:
        """Returns the command, unless it changes nothing."""
        key = (type(command), part)
        if self.state.rest.get(key) == command:
            return []
        self.state.rest[key] = command
        return [command]

    def _combine(self, **parts: int) -> None:
        self.state.combination = self.state.combination._replace(**parts)

    def set_shader(self, stage: str, call: Fields) -> None:
        if stage == "CS":
            self.state.compute_shader = call["pShader"]
        else:
            self._combine(**{stage: call["pShader"]})

    def set_input_layout(self, call: Fields) -> None:
        self._combine(layout=call["pInputLayout"])

    def set_rasterizer(self, call: Fields) -> None:
        self._combine(rasterizer=call["pRasterizerState"])

    def set_blend(self, call: Fields) -> Commands:
        self._combine(blend=call["pBlendState"], sample_mask=call["SampleMask"])
        return self._set(commands.SetBlendFactor(direct3d.float4(call["BlendFactor"] or [1.0] * 4)))

    def set_depth_stencil(self, call: Fields) -> Commands:
        self._combine(depth_stencil=call["pDepthStencilState"])
        reference = call["StencilRef"] & 0xFF
        return self._set(commands.SetStencilReference(reference, reference))

    def set_topology(self, call: Fields) -> Commands:
        return self._set(direct3d.set_topology(call["Topology"]))

    def set_vertex_buffers(self, call: Fields) -> Iterator[Command]:
        views = zip(call["ppVertexBuffers"], call["pOffsets"], call["pStrides"], strict=False)
        for slot, (buffer, offset, stride) in enumerate(views, _first_slot(call)):
            if buffer or (commands.SetVertexBuffers, slot) in self.state.rest:
                view = BufferView(buffer, offset, stride=stride) if buffer else None
                yield from self._set(commands.SetVertexBuffers(slot, (view,)), slot)

    def set_stream_targets(self, call: Fields) -> Iterator[Command]:
        """A target without an offset is appended to."""
        buffers = (*call["ppSOTargets"], *[0] * MAX_STREAM_TARGETS)[:MAX_STREAM_TARGETS]
        views = tuple(
            BufferView(buffer, counter=self._resources.filled_size(buffer)) if buffer else None
            for buffer in buffers
        )
        yield from self._evict(views)
        for view, offset in zip(views, call.get("pOffsets", ()), strict=False):
            if view and view.counter and offset != _KEEP:
                yield commands.WriteBuffer(view.counter, word(offset))
        if any(views) or (commands.SetStreamTargets, None) in self.state.rest:
            yield from self._set(commands.SetStreamTargets(0, views))

    def set_index_buffer(self, call: Fields) -> Commands:
        buffer = call["pIndexBuffer"]
        view = BufferView(buffer, call["Offset"], format=Format(call["Format"])) if buffer else None
        return self._set(commands.SetIndexBuffer(view))

    def set_viewports(self, call: Fields) -> Commands:
        given = call["pViewports"][: call["NumViewports"]]
        self.state.viewports = len(given)
        return self._set(
            commands.SetViewports(tuple(commands.Viewport(*v.values()) for v in given))
        )

    def set_predication(self, call: Fields) -> Commands:
        predicate = self.state.predicate = self.queries.predicate(call)
        return [*(resolving(predicate) if predicate else ()), commands.SetPredication(predicate)]

    def predicating(self, covers: commands.Predicated, work: Commands) -> Commands:
        """For calls of which a predicate leaves out more, or less, than their commands suggest."""
        own, work = self.state.predicate, list(work)
        if own is None:
            return work
        other = replace(own, covers=covers)
        if all(is_predicated(each, own) == is_predicated(each, other) for each in work):
            return work
        return [commands.SetPredication(other), *work, commands.SetPredication(own)]

    def set_scissors(self, call: Fields) -> None:
        given = call["pRects"][: call["NumRects"]]
        self.state.scissors = tuple(Rect(*rect.values()) for rect in given)

    def _bind(
        self, stage: Stage, kind: RegisterClass, first: int, items: Sequence[Descriptor | None]
    ) -> Iterator[Command]:
        slots, changed = self.state.slots, []
        empty = _DEFAULT_SAMPLER if kind == RegisterClass.SAMPLER else None
        for register, item in enumerate(items, first):
            slot = Slot(kind, register)
            if slots.pop((stage, slot), None) != item:
                changed.append(SlotBinding(slot, (item or empty,)))
            if item:
                slots[stage, slot] = item
        if changed:
            yield commands.Bind((stage,), tuple(changed))

    def set_constants(self, stage: Stage, call: Fields) -> Commands:
        ranges = (call.get("pFirstConstant", ()), call.get("pNumConstants", ()))
        views = [
            BufferView(buffer, 16 * (first or 0), _constant_bytes(count), Usage.CBV)
            if buffer
            else None
            for buffer, first, count in zip_longest(call["ppConstantBuffers"], *ranges)
        ]
        return self._bind(stage, RegisterClass.CBV, _first_slot(call), views)

    def set_samplers(self, stage: Stage, call: Fields) -> Commands:
        samplers = [self._pipelines.samplers.get(number) for number in call["ppSamplers"]]
        return self._bind(stage, RegisterClass.SAMPLER, _first_slot(call), samplers)

    def set_inputs(self, stage: Stage, call: Fields) -> Commands:
        """The runtime refuses to bind what is bound for writing."""
        outputs = self._outputs()
        views = [
            None if view and any(_conflict(view, output) for output in outputs) else view
            for view in map(self._resources.views.get, call["ppShaderResourceViews"])
        ]
        return self._bind(stage, RegisterClass.SRV, _first_slot(call), views)

    def _outputs(self) -> list[View]:
        views = (*self.state.targets.colors, self.state.targets.depth, *self.state.slots.values())
        return [
            view
            for view in views
            if isinstance(view, View) and view.usage not in (Usage.SRV, Usage.CBV)
        ]

    def _evict(self, outputs: Sequence[View | None]) -> Iterator[Command]:
        """The runtime unbinds what is about to be written from wherever else it is bound."""

        def is_written(view: Descriptor | None) -> bool:
            return isinstance(view, View) and any(o and _conflict(view, o) for o in outputs)

        for (stage, slot), view in list(self.state.slots.items()):
            if is_written(view):
                yield from self._bind(stage, slot.register_class, slot.register, [None])
        if any(map(is_written, colors := self.state.targets.colors)):
            kept = tuple(None if is_written(view) else view for view in colors)
            self.state.targets = commands.SetTargets(kept, self.state.targets.depth)
            yield self.state.targets

    def set_targets(self, call: Fields) -> Iterator[Command]:
        if call.get("NumRTVs") != _KEEP:
            numbers = (call["pDepthStencilView"], *call["ppRenderTargetViews"][:MAX_TARGETS])
            self.state.targets = commands.SetTargets(())
            depth, *colors = (self._resources.texture_view(n) if n else None for n in numbers)
            while colors and colors[-1] is None:
                colors.pop()
            yield from self._evict([depth, *colors])
            self.state.targets = commands.SetTargets(tuple(colors), depth)
            self._combine(targets=len(colors))
            yield self.state.targets
        if call.get("NumUAVs") != _KEEP:
            yield from self._bind(Stage.PIXEL, RegisterClass.UAV, 0, [None] * _UAV_SLOTS)
            yield from self.set_unordered(Stage.PIXEL, call)

    def set_unordered(self, stage: Stage, call: Fields) -> Iterator[Command]:
        numbers = call.get("ppUnorderedAccessViews", ())
        views = [self._resources.views.get(number) for number in numbers]
        yield from self._evict(views)
        yield from self._bind(stage, RegisterClass.UAV, _first_slot(call), views)
        for number, count in zip(numbers, call.get("pUAVInitialCounts", ()), strict=False):
            if count != _KEEP and (counter := self._resources.counter(number)):
                yield commands.WriteBuffer(counter, word(count))

    def load(self, call: Fields) -> list[Command]:
        """Replaces all state by a snapshot."""
        state = call["state"]
        done = list(self.restore(State()))
        self.set_input_layout(state["IA"])
        self.set_rasterizer(state["RS"])
        self.set_scissors(state["RS"])
        for part, setters in {
            "IA": (self.set_topology, self.set_vertex_buffers, self.set_index_buffer),
            "SO": (self.set_stream_targets,),
            "RS": (self.set_viewports,),
            "OM": (self.set_blend, self.set_depth_stencil),
        }.items():
            done += (command for setter in setters for command in setter(state[part]))
        # The snapshot names views that the frame never used, which are not in the capture.
        known, merger = self._resources.views, state["OM"]
        colors = [view if view in known else 0 for view in merger["ppRenderTargetViews"]]
        depth = merger["pDepthStencilView"] if merger["pDepthStencilView"] in known else 0
        done += self.set_targets(
            merger | {"ppRenderTargetViews": colors, "pDepthStencilView": depth}
        )
        done += self.set_unordered(Stage.COMPUTE, {"ppUnorderedAccessViews": state["CSUAVs"]})
        for name, stage in STAGES.items():
            self.set_shader(name, state[name])
            for bind in (self.set_constants, self.set_samplers, self.set_inputs):
                done += bind(stage, state[name])
        if state["pPredicate"]:
            done += self.set_predication(state)
        return done

    def _before_draw(self) -> list[Command]:
        state = self.state
        pipeline = commands.SetPipeline(self._pipelines.graphics(state.combination))
        rects = (_EVERYWHERE,) * state.viewports
        if self._pipelines.scissors(state.combination.rasterizer):
            rects = (*state.scissors, *(Rect(0, 0, 0, 0),) * state.viewports)[: state.viewports]
        return self._set(pipeline, "graphics") + self._set(commands.SetScissors(rects))

    def _before_dispatch(self) -> list[Command]:
        pipeline = self._pipelines.compute(self.state.compute_shader)
        return self._set(commands.SetPipeline(pipeline), "compute")

    def draw(self, call: Fields) -> Commands:
        indexed = "IndexCount" in call
        draw = commands.Draw(
            call["IndexCount" if indexed else "VertexCount"],
            call.get("InstanceCount", 1),
            call["StartIndexLocation" if indexed else "StartVertexLocation"],
            call.get("BaseVertexLocation", 0),
            call.get("StartInstanceLocation", 0),
            indexed,
        )
        return [*self._before_draw(), draw]

    def draw_auto(self, call: Fields) -> Commands:
        """Draws what stream output has put in the first vertex buffer."""
        bound = self.state.rest.get((commands.SetVertexBuffers, 0))
        if not (isinstance(bound, commands.SetVertexBuffers) and (view := bound.views[0])):
            return [*self._before_draw(), commands.Draw(0)]
        item = IndirectArgument(
            IndirectKind.DRAW_AUTO, skipped_bytes=view.offset, vertex_stride=view.stride
        )
        filled = self._resources.filled_size(view.resource)
        return [*self._before_draw(), commands.ExecuteIndirect((item,), 4, 1, filled)]

    def dispatch(self, call: Fields) -> Commands:
        x, y, z = (call[f"ThreadGroupCount{axis}"] for axis in "XYZ")
        return [*self._before_dispatch(), commands.Dispatch((x, y, z))]

    def indirect(self, kind: IndirectKind, call: Fields) -> Commands:
        before = self._before_dispatch() if kind == IndirectKind.DISPATCH else self._before_draw()
        arguments = Address(call["pBufferForArgs"], call["AlignedByteOffsetForArgs"])
        signature = (IndirectArgument(kind),)
        return [*before, commands.ExecuteIndirect(signature, INDIRECT_BYTES[kind], 1, arguments)]


def _first_slot(call: Fields) -> int:
    first: int = call.get("StartSlot", 0)
    if first > _MAX_SLOTS:
        raise Unsupported(f"uses slot {first}, which does not exist")
    return first


def _constant_bytes(count: int | None) -> int | None:
    return 16 * count if count and count != _MAX_CONSTANTS else None


def _conflict(view: View, output: View) -> bool:
    """Whether they share a subresource that `output` may write."""
    if view.resource != output.resource:
        return False
    if not isinstance(view, TextureView) or not isinstance(output, TextureView):
        return True
    if output.read_only_stencil if view.plane else output.read_only_depth:
        return False
    share_mips = _meet(view.first_mip, view.mips, output.first_mip, output.mips)
    return share_mips and _meet(view.first_slice, view.slices, output.first_slice, output.slices)


def _meet(first: int, count: int | None, other_first: int, other_count: int | None) -> bool:
    end, other_end = first + (count or REMAINING), other_first + (other_count or REMAINING)
    return first < other_end and other_first < end
