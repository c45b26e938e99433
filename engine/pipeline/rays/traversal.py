"""Takes rays through a structure, to their next candidates or to their ends.

Rays go one at a time, and the lanes are the slots of a node, so rays that scatter cost no more than
those that stay together. A node's slots are visited nearest first, and then in their own order.
That order follows from the ray alone, so a cursor is all that traversal needs to go on: coming
back up to a node, it tests the slots again and takes the one after the cursor's. Within a turn,
a stack spares it the nodes that have no more slots to take.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import reduce
from typing import Any

import numpy as np

from engine.capture.structures import InstanceFlags
from engine.pipeline import handles
from engine.pipeline.rays import nodes
from engine.pipeline.rays.nodes import FRESH, HEADER, WIDTH, Kind, Level, offset_of
from engine.pipeline.rays.slots import FLOATS, BoxRay, Crossing, TriangleRay, enter_boxes
from hlsl import rays
from hlsl.abi import DESCRIPTOR
from hlsl.classes import dataclass
from hlsl.ir.builder import Builder
from hlsl.ir.details import Mark
from hlsl.ir.nodes import Block, Function, Operand, Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, BUFFER, F32, U32, Signature, Type, uniform
from hlsl.rays import CANDIDATE, COMMITTED, INSTANCE, Flag, Status, Word, Words

MAX_STEPS = 1 << 24  # For one wave, up to its next candidates.
MAX_CANDIDATES = 1 << 20  # For one ray of a pipeline.
# (rows, a lane, a bit for it and for each after it that takes part)
SIGNATURE = Signature(uniform(BUFFER, U32, U32))
_NONE = 0xFFFFFFFF
_DEEPEST = 64  # Each level of a tree settles at least one bit of its boxes' codes.


class Verdict(IntEnum):
    OFFERED = 0  # To the shader, as a candidate.
    COMMITTED = 1
    MASKED = 2  # An instance.
    SKIPPED = 3  # By SKIP_TRIANGLES or SKIP_PROCEDURAL_PRIMITIVES.
    TOO_NEAR = 4
    TOO_FAR = 5
    CULLED_BY_FACING = 6
    CULLED_BY_OPACITY = 7


@dataclass(eq=False, slots=True)
class Met(Mark):
    """The ray meets something. Operands: a Verdict, then the words of a `Hit`."""


@dataclass(eq=False, slots=True)
class NodeTested(Mark):
    """The ray is tested against a node's slots. Operand: whether that is for the first time."""


class _Column(Words):
    """One lane's words among rows."""

    def __init__(self, rows: Value, lane: Value, lanes: int) -> None:
        super().__init__(rows.builder)
        self._pitch = 4 * lanes
        self._bytes = self.b.window(rows, lane * 4, (len(rays.QUERY) - 1) * self._pitch + 4)

    def __getitem__(self, word: Word) -> Value:
        is_fixed = word in rays.RAY
        return self.b.load(word.type, self._bytes, 0, word.row * self._pitch, invariant=is_fixed)

    def _put(self, word: Word, value: Value) -> None:
        self.b.store(self._bytes, 0, value, word.row * self._pitch)


def build_traversal(lanes: int) -> Function:
    b = Builder("traversal", SIGNATURE)
    rows, first, taking_part = b.parameters
    waiting = b.variable(U32, taking_part)
    with b.loop() as done:
        bits = waiting.get()
        b.exit(done, bits.eq(0))
        waiting.set(bits & bits - 1)
        ray = _Column(rows, first + b.unary(Op.TRAILING_ZEROS, bits), lanes)
        ray[CANDIDATE.status] = Status.NOTHING
        with b.block() as stopped:
            b.exit(stopped, ray[rays.TOP_CURSOR].eq(rays.FINISHED))
            _Traversal(ray, stopped).top_level()
    return b.finish(lanes=WIDTH, loop_limit=MAX_STEPS)


def contribution(structure: Value, instance: Value) -> Value:
    """An instance's to the index of a hit group. The structure's handle is uniform."""
    at = rays.INSTANCES + offset_of(INSTANCE, "contribution")
    return structure.builder.load(U32, _bytes_of(structure), instance * INSTANCE.itemsize, at)


def _bytes_of(structure: Value) -> Value:
    b = structure.builder
    return b.buffer(b.load(U32, b.buffer(handles.DESCRIPTORS), structure * DESCRIPTOR.itemsize))


def _field(layout: np.dtype[Any], name: str, data: Value, index: Operand = 0) -> Value:
    b, type = data.builder, Type(layout[name].base.name)
    return b.load(type, data, b.value(index, U32) * 4, offset_of(layout, name), invariant=True)


def _is_finite(*values: Value) -> Value:
    return reduce(Value.__add__, (each * 0 for each in values)).eq(0)


class _Visit:
    """The node at a cursor, and the order of its slots."""

    def __init__(self, level: Value, cursor: Value) -> None:
        self._b = b = level.builder
        self.offset, self._last = cursor & ~nodes.CURSOR_BITS, cursor & nodes.CURSOR_BITS
        self.node = b.slice(level, self.offset, nodes.TRIANGLE_NODE.itemsize)
        self.is_fresh = self._last.eq(FRESH)

    def field(self, name: str, slot: Operand = 0) -> Value:
        return _field(nodes.BOX_NODE, name, self.node, slot)

    def keys(self, met: Value, distance: Value) -> Value:
        """They sort as the slots are visited. Those not met, or visited already, have _NONE."""
        b = self._b
        bits = b.select(distance > 0, distance, 0).bitcast(U32)
        keys = bits & -WIDTH | b.lane()
        waiting = b.variable(U32, b.select(met, keys, _NONE))
        with b.if_(~self.is_fresh):
            waiting.set(b.select(keys > b.read_lane(keys, self._last), waiting.get(), _NONE))
        return waiting.get()


class _Path:
    """A cursor in one level, and the way back up from it."""

    def __init__(self, level: Value, cursor: Variable) -> None:
        self._b = b = level.builder
        self._level, self.cursor = level, cursor
        self._stack, self._depth = b.scratch(4 * _DEEPEST), b.variable(U32, 0)
        self._above = b.variable(U32, self.visit().field("parent"))  # All that the stack holds.

    def visit(self) -> _Visit:
        return _Visit(self._level, self.cursor.get())

    def descend(self, visit: _Visit, slot: Value, is_last: Value) -> None:
        depth = self._depth.get()
        self._b.store(self._stack, depth * 4, visit.offset | slot)
        self._depth.set(depth + (~is_last).to(U32))
        self.cursor.set(visit.field("links", slot))

    def ascend(self) -> None:
        b, depth = self._b, self._depth.get()
        with b.if_(depth.ne(0)):
            self._depth.set(depth - 1)
            self.cursor.set(b.load(U32, self._stack, (depth - 1) * 4))
        with b.else_():
            self.cursor.set(self._above.get())
            self._above.set(self.visit().field("parent"))


class _Traversal:
    def __init__(self, ray: _Column, stopped: Block) -> None:
        """Leaving the block `stopped` ends the ray's turn."""
        self.b = b = ray.b
        self.ray, self.stopped = ray, stopped
        self.top = _bytes_of(ray[rays.STRUCTURE])
        self.origin, self.direction = ray.read(rays.ORIGIN), ray.read(rays.DIRECTION)
        self.t_min = ray[rays.T_MIN]
        self.t_max = b.variable(F32, ray[COMMITTED.t])
        self.top_cursor = b.variable(U32, ray[rays.TOP_CURSOR])
        self.bottom_cursor = b.variable(U32, ray[rays.BOTTOM_CURSOR])

    def top_level(self) -> None:
        b, cursor = self.b, self.top_cursor
        self.ray[rays.TOP_CURSOR] = rays.FINISHED
        b.exit(self.stopped, _field(HEADER, "level", self.top).ne(Level.TOP))
        is_valid = _is_finite(*self.origin, *self.direction) & (self.t_min <= self.t_max.get())
        b.exit(self.stopped, ~is_valid)
        with b.if_(cursor.get().eq(rays.STARTING)):
            cursor.set(_field(HEADER, "root", self.top))
        box_ray = BoxRay.of(self.origin, self.direction)
        path, was_last = _Path(self.top, cursor), b.variable(BOOL, False)
        with b.repeat():
            with b.if_(self.bottom_cursor.get().ne(0)):
                self._bottom_level()
            with b.if_(was_last.get()):
                path.ascend()
            b.exit(self.stopped, cursor.get().eq(0))
            was_last.set(self._among_boxes(path.visit(), path, box_ray, self._instance))

    def _among_boxes(
        self, visit: _Visit, path: _Path, ray: BoxRay, at_leaf: Callable[..., None]
    ) -> Value:
        """Moves the cursor down, or to a slot of a leaf. Gives whether it should next go up."""
        b = self.b
        b.mark(NodeTested(), visit.is_fresh)
        met, distance = enter_boxes(visit.node, ray, self.t_min, self.t_max.get())
        keys = visit.keys(met, distance)
        waiting = b.ballot(keys.ne(_NONE), 0)
        is_last = (waiting & waiting - 1).eq(0)
        is_done = b.variable(BOOL, is_last)
        with b.if_(waiting.ne(0)):
            slot = b.reduce(Op.MIN, keys) & WIDTH - 1
            with b.if_(visit.field("kind").eq(Kind.INNER)):
                path.descend(visit, slot, is_last)
                is_done.set(False)
            with b.else_():
                path.cursor.set(visit.offset | slot)
                at_leaf(visit, slot, distance)
        return is_done.get()

    def _instance_record(self, index: Value) -> Value:
        return self.b.slice(self.top, index * INSTANCE.itemsize + rays.INSTANCES, INSTANCE.itemsize)

    def _instance(self, visit: _Visit, slot: Value, distance: Value) -> None:
        b, index = self.b, visit.field("links", slot)
        record = self._instance_record(index)
        with b.if_((_field(INSTANCE, "mask", record) & self.ray[rays.MASK]).eq(0)):
            hit = dict.fromkeys(CANDIDATE, b.constant(U32, 0))
            hit |= {CANDIDATE.instance: index, CANDIDATE.t: b.read_lane(distance, slot)}
            b.mark(Met(), b.constant(U32, Verdict.MASKED), *hit.values())
        with b.else_():
            bottom = b.slice(self.top, _field(INSTANCE, "bottom", record), -1)
            self.bottom_cursor.set(_field(HEADER, "root", bottom))

    def _bottom_level(self) -> None:
        """Of the instance at the top cursor."""
        b, cursor, at = self.b, self.bottom_cursor, self.top_cursor.get()
        self.instance = _Visit(self.top, at).field("links", at & WIDTH - 1)
        record = self._instance_record(self.instance)
        self.instance_flags, self.start = (_field(INSTANCE, n, record) for n in ("flags", "bottom"))
        bottom = b.slice(self.top, self.start, -1)
        matrix = [_field(INSTANCE, "to_object", record, index) for index in range(12)]
        origin = rays.transformed(matrix, self.origin, moves=True)
        direction = rays.transformed(matrix, self.direction, moves=False)
        box_ray, triangle_ray = BoxRay.of(origin, direction), TriangleRay.of(origin, direction)
        cursor.set(b.select(_is_finite(*origin, *direction), cursor.get(), 0))
        path = _Path(bottom, cursor)
        with b.loop() as done:
            b.exit(done, cursor.get().eq(0))
            visit = path.visit()
            with b.if_(visit.field("kind").eq(Kind.TRIANGLES)):
                self._among_triangles(visit, triangle_ray)
                path.ascend()
            with b.else_(), b.if_(self._among_boxes(visit, path, box_ray, self._box)):
                path.ascend()

    def _box(self, visit: _Visit, slot: Value, distance: Value) -> None:
        b, zero = self.b, self.b.constant(F32, 0)
        refusals = {Verdict.SKIPPED: self.ray.has(Flag.SKIP_PROCEDURAL_PRIMITIVES)}
        shape = [b.read_lane(distance, slot), zero, zero, b.constant(U32, 0)]
        self._judge(visit, slot, Status.PROCEDURAL, shape, refusals)

    def _among_triangles(self, visit: _Visit, triangle_ray: TriangleRay) -> None:
        b, ray = self.b, self.ray
        b.mark(NodeTested(), visit.is_fresh)
        crossing = Crossing(visit.node, triangle_ray)
        with b.if_(b.any(crossing.inside)), b.block() as done:
            met, *numbers, clockwise = crossing.solve(b)
            waiting = b.variable(U32, visit.keys(met, numbers[0]))
            with b.repeat():
                key = b.reduce(Op.MIN, waiting.get())
                b.exit(done, key.eq(_NONE))
                waiting.set(b.select(waiting.get().eq(key), _NONE, waiting.get()))
                slot = key & WIDTH - 1
                t, u, v = (b.read_lane(each, slot) for each in numbers)
                is_flipped = self._instance_has(InstanceFlags.TRIANGLE_FRONT_COUNTERCLOCKWISE)
                is_front = b.read_lane(clockwise.to(U32), slot).ne(is_flipped.to(U32))
                is_culled = b.select(
                    is_front,
                    ray.has(Flag.CULL_FRONT_FACING_TRIANGLES),
                    ray.has(Flag.CULL_BACK_FACING_TRIANGLES),
                )
                refusals = {
                    Verdict.SKIPPED: ray.has(Flag.SKIP_TRIANGLES),
                    Verdict.TOO_NEAR: t <= self.t_min,
                    Verdict.TOO_FAR: t >= self.t_max.get(),
                    Verdict.CULLED_BY_FACING: is_culled
                    & ~self._instance_has(InstanceFlags.TRIANGLE_CULL_DISABLE),
                }
                kind = rays.BACK_FACE - is_front.to(U32)
                self._judge(visit, slot, Status.TRIANGLE, [t, u, v, kind], refusals)

    def _instance_has(self, flag: InstanceFlags) -> Value:
        return (self.instance_flags & flag).ne(0)

    def _is_opaque(self, geometry: Value) -> Value:
        """The ray overrides the instance, which overrides the geometry."""
        opaque = (geometry >= nodes.OPAQUE) & ~self._instance_has(InstanceFlags.FORCE_NON_OPAQUE)
        opaque |= self._instance_has(InstanceFlags.FORCE_OPAQUE)
        return opaque & ~self.ray.has(Flag.FORCE_NON_OPAQUE) | self.ray.has(Flag.FORCE_OPAQUE)

    def _judge(
        self,
        visit: _Visit,
        slot: Value,
        status: Status,
        shape: list[Value],
        refusals: dict[Verdict, Value],
    ) -> None:
        """`shape` is the hit's t, barycentrics and kind. The first refusal that holds counts."""
        b, ray, geometry = self.b, self.ray, visit.field("geometries", slot)
        opaque = self._is_opaque(geometry)
        culled = b.select(opaque, ray.has(Flag.CULL_OPAQUE), ray.has(Flag.CULL_NON_OPAQUE))
        commits = opaque if status is Status.TRIANGLE else b.constant(BOOL, False)
        verdict = commits.to(U32)
        for reason, holds in reversed((refusals | {Verdict.CULLED_BY_OPACITY: culled}).items()):
            verdict = b.select(holds, reason, verdict)
        indices = self.instance, geometry & nodes.OPAQUE - 1, visit.field("links", slot)
        corners = self.start + visit.offset + slot * 4 + FLOATS
        hit = [b.constant(U32, status), *shape, opaque.to(U32), *indices, corners]
        b.mark(Met(), verdict, *hit)
        with b.if_(verdict.eq(Verdict.COMMITTED)):
            ray.write(COMMITTED, hit)
            self.t_max.set(shape[0])
            b.exit(self.stopped, ray.has(Flag.ACCEPT_FIRST_HIT_AND_END_SEARCH))
        with b.if_(verdict.eq(Verdict.OFFERED)):
            ray.write(CANDIDATE, hit)
            ray[rays.TOP_CURSOR] = self.top_cursor.get()
            ray[rays.BOTTOM_CURSOR] = visit.offset | slot
            b.exit(self.stopped)
