"""The wave or group that is being debugged, and the names of what it uses."""

from bisect import bisect_right
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from engine.capture.findings import Invocation, Pixel, PrimitiveInvocation, Thread, Vertex
from engine.capture.resources import Sampler
from engine.debug.stepping.recording import Lane, Recording, Start
from engine.pipeline import handles
from engine.replay import Replay
from engine.replay.running.sandbox import Sandbox
from hlsl.abi import BINDING, DESCRIPTOR
from hlsl.addresses import ADDRESSED
from hlsl.classes import dataclass
from hlsl.handle_trees import bound_handles
from hlsl.ir.debug_info import ThreadId
from hlsl.ir.machine import NO_BYTES, Bytes
from hlsl.keeping import Keeper
from hlsl.options import Stage
from hlsl.reflection import Binding, Shape

if TYPE_CHECKING:
    from hlsl.compiler import Compiled


@dataclass(frozen=True)
class Subject(Keeper):
    replay: Replay
    sandbox: Sandbox
    event: int
    shader: int
    compiled: "Compiled"
    start: Start
    invocations: Sequence[Invocation | None]  # In each lane of each wave. None where it is idle.

    def describe(self, handle: int) -> str:
        """The resource or sampler behind a descriptor's handle."""
        descriptor = self.sandbox.descriptor(handle)
        if isinstance(descriptor, Sampler):
            return f"{descriptor.min_filter.name} {descriptor.address_u.name} sampler".lower()
        if descriptor is None or not descriptor.resource:
            return "constants" if self.bytes_behind(handle).size else "unbound"
        return self.replay.capture.resource_name(descriptor.resource)

    def bound_handles(self, binding: int, most: int | None = None) -> Sequence[int]:
        """Those of the elements of one of the reflection's bindings, or of its first few."""
        table = self.start.arguments[1][binding * BINDING.itemsize :][: BINDING.itemsize]
        first, count = table.view(BINDING)[0].tolist()
        return bound_handles(self.start.arguments[0], first, min(count, most or count))

    def binding_of(self, name: str, handle: int) -> Binding | None:
        """By name, or for a parameter or a local, by the handle that it holds."""
        bindings = self.compiled.reflection.bindings
        holding = [each for at, each in enumerate(bindings) if handle in self.bound_handles(at)]
        return min(holding, key=lambda each: each.name != name, default=None)

    @property
    def vertices_given(self) -> float:
        """A Vulkan hull or domain shader declares the largest patch, whatever it is given."""
        stage = self.compiled.reflection.stage
        if stage is Stage.HULL:
            return self.replay.bound(self.event).control_points
        if stage is Stage.DOMAIN:
            program = self.sandbox.programs[self.sandbox.calls[self.sandbox.start].program]
            if hull := program.shaders[Stage.HULL].reflection.tessellation:
                return hull.control_points
        return inf

    @property
    def follows_pointers(self) -> bool:
        return any(each.shape is Shape.ADDRESSES for each in self.compiled.reflection.bindings)

    def resolve(self, address: int) -> tuple[int, int] | None:
        """The handle and offset that `hlsl.addresses.resolve` gives, if there is a buffer."""
        records = self.start.arguments[0].view(ADDRESSED)
        for index, binding in enumerate(self.compiled.reflection.bindings):
            if binding.shape is Shape.ADDRESSES:
                own = self.bound_handles(index)
                count = bisect_right(own, address, key=lambda at: int(records[at]["address"]))
                for handle in own[:count][-1:]:
                    offset = address - int(records[handle]["address"])
                    return (handle, offset) if offset < records[handle]["size"] else None
        return None

    def bytes_behind(self, handle: int, buffers: Sequence[Bytes] = ()) -> Bytes:
        """Among a machine's buffers; by default, as the shader first finds them."""
        buffers = buffers or self.sandbox.machine.buffers
        record = buffers[handles.DESCRIPTORS].view(DESCRIPTOR)[handle]
        buffer = buffers[record["buffer"]] if record["buffer"] < len(buffers) else NO_BYTES
        return buffer[int(record["offset"]) :][: int(record["size"])]


def threads_in(recording: Recording, like: Thread) -> list[Thread | None]:
    """Who is in each lane of each wave of a group that holds this thread."""
    threads: list[Thread | None] = [None] * (recording.lanes * recording.start.function.waves)
    for wave, instruction, operands, active in recording.log:
        if type(instruction.detail) is ThreadId:
            for index in np.flatnonzero(active).tolist():
                x, y, z = (Lane(wave, index).of(each).item() for each in operands)
                threads[wave * recording.lanes + index] = replace(like, id=(x, y, z))
    return threads


def narrowed_by(pixel: Pixel) -> dict[str, int]:
    """What it asks of a fragment, beyond its place."""
    names = "call", "instance", "primitive", "sample", "slice"
    asked = {name: getattr(pixel, name) for name in names}
    return {name: value for name, value in asked.items() if value is not None}


def narrowing(pixel: Pixel) -> str:
    """Such as " with primitive 3", or nothing."""
    unnamed = narrowed_by(replace(pixel, slice=None))
    asked = ", ".join(f"{name} {value}" for name, value in unnamed.items())
    return asked and f" with {asked}"


def name_of(invocation: Invocation) -> str:
    match invocation:
        case Pixel(x=x, y=y, slice=slice):
            return f"pixel {x},{y}" + (f" of slice {slice}" if slice else "")
        case Vertex(index=index, instance=instance):
            return f"vertex {index}" + (f" of instance {instance}" if instance else "")
        case PrimitiveInvocation(Stage.MESH, group, vertex):
            return f"vertex {vertex} of group {group}"
        case PrimitiveInvocation(stage, primitive, part, instance):
            name = f"{'primitive' if stage is Stage.GEOMETRY else 'patch'} {primitive}"
            if stage is Stage.DOMAIN or part:
                name = f"{'point' if stage is Stage.DOMAIN else 'invocation'} {part} of {name}"
            return name + (f" of instance {instance}" if instance else "")
        case Thread(id, call, stage, parent):
            name = f"{stage} " * (stage is not Stage.COMPUTE) + f"thread {','.join(map(str, id))}"
            name += "" if parent is None else f" of parent {parent}"
            return name + (f" of call {call}" if call else "")
