"""What an event binds at the registers of resources that its shader declares but never uses.

A replay leaves those out of a machine's memory. This adds them, for a debugger's watches.
"""

from collections.abc import Callable, Sequence

from engine.capture.errors import CaptureError
from engine.pipeline import handles
from engine.replay.binding.descriptors import Binder, Demand
from engine.replay.binding.locators import locator
from engine.replay.events.timeline import Action
from engine.replay.memory.paging import Pager
from engine.replay.memory.resources import CONSTANTS, Role
from engine.replay.planning.binding_tables import TableBuilder
from engine.replay.planning.plan import Plan
from engine.replay.planning.work import Owners, accesses
from engine.replay.shaders.catalog import ShaderInfo
from hlsl.ir.machine import Bytes, Machine
from hlsl.reflection import Binding

_MOST_RESOURCES = 64  # Each is read whole, and an array may span a heap.


class UnusedBindings:
    """`machine` is one that runs the action, and `live` what to read from that. `contents` gives
    any other resource's bytes just before it."""

    def __init__(
        self,
        plan: Plan,
        action: Action,
        shader: ShaderInfo,
        bindings: Sequence[Binding],
        machine: Machine,
        live: Owners,
        contents: Callable[[int], Bytes],
    ) -> None:
        self._session = session = plan.session
        builder = TableBuilder(session, {})
        builder.add_block(machine.buffers[CONSTANTS].tobytes())  # The shader's own stay in place.
        binders = [_binder(plan, action, shader, binding) for binding in bindings]
        lookups, _ = builder.lookups(binders, shader.stage, plan.overrides.at(action.event))
        builder.add(lookups, action)
        reads, _, _, self._paged = accesses(session.resources, builder.entries, {})
        self.resources = {*reads, *self._paged}
        if len(self.resources) > _MOST_RESOURCES:
            raise CaptureError(
                f"a watch can read {_MOST_RESOURCES} resources that the shader does not use, "
                f"and this reaches {len(self.resources):,}"
            )
        tables = builder.finish()
        for binding, entry in zip(bindings, builder.entries, strict=True):
            if not any(entry.row):
                raise CaptureError(f"nothing is bound to '{binding.name}'")
        readable = {owner: contents(owner).copy() for owner in self.resources}
        self.rows = tables.rows
        self._constants = tables.filled(readable)
        self._contents = {owner: data for owner, data in readable.items() if owner not in live}

    def bind(self, machine: Machine, pager: Pager) -> None:
        machine.bind(handles.DESCRIPTORS, self._session.descriptions.array)
        machine.bind(CONSTANTS, self._constants)
        for owner, data in self._contents.items():
            for role in (Role.SHRUNK, Role.READ, Role.WRITE):
                machine.bind(self._session.resources.handle(owner) + role, data)
        pager.bind(machine, self._paged, self._contents)


def _binder(plan: Plan, action: Action, shader: ShaderInfo, binding: Binding) -> Binder:
    timeline, compute = plan.session.timeline, not action.draws
    pipeline = timeline.capture.pipelines[action.state.pipeline(compute)]
    signature = action.state.root(compute)[0] or pipeline.root_signature
    return Binder(binding, locator(binding, shader, signature, timeline), Demand.of(binding), {})
