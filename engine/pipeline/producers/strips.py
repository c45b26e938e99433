"""Cuts the strips that a geometry shader appends into a list, while they are still in the cache.

Each invocation has a *slot* for each vertex of its [maxvertexcount].
"""

import numpy as np
from numpy.typing import NDArray

from engine.pipeline import handles
from engine.pipeline.assembly import Words
from hlsl import abi
from hlsl.classes import dataclass
from hlsl.ir.machine import Machine
from hlsl.ir.nodes import Value
from hlsl.ir.types import U8, U32


@dataclass(frozen=True)
class Strips:
    slots: int  # Of an invocation.
    words: int  # In a slot.
    corners: int
    streams: tuple[int, ...]
    last_provokes: bool

    def clear(self, invocation: Value) -> None:
        """Before the shader runs."""
        b = invocation.builder
        with b.for_range(0, b.constant(U32, self.slots)) as number:
            offset = (invocation * self.slots + number) * (4 * self.words)
            b.store(b.buffer(handles.EMITTED), offset, b.constant(U32, 0))

    def cut(self, invocation: Value) -> None:
        """After it. A primitive is noted at the slot that completes it."""
        for stream in self.streams:
            self._cut_stream(invocation, stream)

    def _cut_stream(self, invocation: Value, stream: int) -> None:
        b = invocation.builder
        length, *earlier = (b.variable(U32, 0) for _ in range(self.corners))
        with b.block() as ended, b.for_range(0, b.constant(U32, self.slots)) as number:
            slot = invocation * self.slots + number
            flags = b.load(U32, b.buffer(handles.EMITTED), slot * (4 * self.words))
            b.exit(ended, ~b.any((flags & abi.IS_EMITTED).ne(0)))
            with b.if_((flags & (abi.IS_EMITTED | abi.STREAM_BITS)).eq(abi.IS_EMITTED | stream)):
                length.set(b.select((flags & abi.STARTS_STRIP).ne(0), 1, length.get() + 1))
                latest = [*(each.get() for each in earlier), slot]
                for variable, following in zip(earlier, latest[1:], strict=True):
                    variable.set(following)
                with b.if_(length.get() >= self.corners):
                    b.store(b.buffer(handles.STRIP_ENDS), slot, b.constant(U8, 1 + stream))
                    offset = slot * (4 * self.corners)
                    for at, corner in enumerate(self._wound(latest, length.get())):
                        b.store(b.buffer(handles.STRIP_CORNERS), offset, corner, 4 * at)

    def _wound(self, corners: list[Value], length: Value) -> list[Value]:
        """Every other triangle of a strip is turned over, and keeps its provoking vertex."""
        if len(corners) < 3:
            return corners
        b, (first, second, third) = length.builder, corners
        turned = [second, first, third] if self.last_provokes else [first, third, second]
        return [b.select((length & 1).eq(0), *pair) for pair in zip(turned, corners, strict=True)]


class Appended:
    """Room for what so many invocations append, bound to the machine."""

    def __init__(self, machine: Machine, strips: Strips, invocations: int) -> None:
        slots = invocations * strips.slots
        self._slots = np.empty((slots, strips.words), np.uint32)
        self._ends = np.zeros(slots, np.uint8)
        self._corners = np.empty((slots, strips.corners), np.uint32)
        machine.bind(handles.EMITTED, self._slots)
        machine.bind(handles.STRIP_ENDS, self._ends)
        machine.bind(handles.STRIP_CORNERS, self._corners)

    def vertices(self, words: int) -> Words:
        """A row for each slot. Those that were not filled are left as they come."""
        return self._slots[:, 1 : 1 + words]

    def primitives(self, stream: int) -> tuple[NDArray[np.intp], Words]:
        """The last slot of each, and its corners."""
        ends = np.flatnonzero(self._ends == 1 + stream)
        return ends, self._corners.take(ends, axis=0)
