"""What an amplification or mesh shader's group takes and gives.

The payload and the output arrays live in the group's own memory, as groupshared variables do. The
first wave brings the payload in, and the last to end takes the outputs out.
"""

from collections.abc import Sequence

from hlsl import abi
from hlsl.check import tree
from hlsl.check.types import Array
from hlsl.classes import dataclass
from hlsl.ir.debug_info import SharedCell, Slot, Space, Use
from hlsl.ir.nodes import Operand, Value
from hlsl.ir.types import U32
from hlsl.lower.context import Context
from hlsl.lower.describe import placement
from hlsl.lower.places import Addressed, Place, Store, Translate
from hlsl.lower.scalars import IR_TYPE, Kinds, Leaves
from hlsl.lower.stores import AliasedGroupshared, VariableStore
from hlsl.reflection import Scalar


@dataclass
class _Outputs(VariableStore):
    """An output array. Each leaf is held as it passes between stages."""

    buffer: Value
    space: Space
    unit = 4
    by_reference = True

    def load(self, context: Context, place: Addressed, kinds: Kinds) -> Leaves:
        start = self.begin(context, place, Use.READ)
        return [
            context.b.load(abi.port_type(kind), self.buffer, start, address).to(IR_TYPE[kind])
            for address, kind in zip(place.addresses, kinds, strict=True)
        ]

    def store(self, context: Context, place: Addressed, kinds: Kinds, values: Leaves) -> None:
        start = self.begin(context, place, Use.WRITE)
        for address, kind, value in zip(place.addresses, kinds, values, strict=True):
            context.b.store(self.buffer, start, value.to(abi.port_type(kind)), address)

    def slot(self, context: Context, address: int, kind: Scalar) -> Slot:
        return SharedCell(self.buffer, address, abi.port_type(kind))

    def translated(self, translate: Translate) -> Store:
        return _Outputs(translate(self.buffer), self.space)


class _Payload(AliasedGroupshared):
    space = Space.PAYLOAD
    writable = False

    def store(self, context: Context, place: Addressed, kinds: Kinds, values: Leaves) -> None:
        raise context.error("a mesh shader cannot change its payload")


class MeshGroup:
    """It is made where the shader starts."""

    def __init__(self, context: Context, launch: abi.Launch[Value]) -> None:
        assert context.program.mesh
        self._context, self._b, self._launch = context, context.b, launch
        self._row = 4 * context.lanes  # The bytes that a wave copies at once.
        self._parameters = parameters = context.program.mesh
        self.places: dict[tree.Variable, Place] = {}  # Of the entry point's parameters.
        context.launch, context.counts = launch, self._b.scratch(abi.GROUP_HEADER)
        self._counts = context.counts
        ports, meshing = context.program.outputs, parameters.meshing
        of_vertices = [(p.variable, p.slots) for p in ports if not p.parameter.per_primitive]
        of_primitives = [(p.variable, p.slots) for p in ports if p.parameter.per_primitive]
        of_primitives.insert(0, (parameters.indices, tuple(range(meshing.corners))))
        self._vertices = self._table(of_vertices, meshing.max_vertices, Space.VERTICES)
        self._primitives = self._table(of_primitives, meshing.max_primitives, Space.PRIMITIVES)
        if parameters.payload and meshing.payload:
            memory = self._received_payload(abi.payload_bytes(meshing))
            addresses = placement(parameters.payload.type, meshing.payload).addresses
            store = _Payload(parameters.payload.name, memory)
            self.places[parameters.payload] = Addressed(store, addresses)

    def _table(
        self,
        columns: Sequence[tuple[tree.Variable | None, Sequence[int]]],
        length: int,
        space: Space,
    ) -> tuple[Value, int]:
        """Memory with a row for each element, which holds those leaves of those arrays in turn.
        Also returns the size of a row."""
        leaves = [(array, slot) for array, slots in columns for slot in slots]
        offsets, stride = {leaf: 4 * word for word, leaf in enumerate(leaves)}, 4 * len(leaves)
        memory = self._b.scratch(max(length * stride, 4))
        for array in dict(columns):
            if array and isinstance(array.type, Array):
                first = [offsets[array, slot] for slot in range(array.type.element.size)]
                addresses = [row * stride + at for row in range(length) for at in first]
                self.places[array] = Addressed(_Outputs(memory, space), addresses)
        return memory, stride

    def _received_payload(self, size: int) -> Value:
        b, memory = self._b, self._b.scratch(max(size, 4))
        given = b.slice(b.buffer(abi.PAYLOADS), self._launch.payload, size)
        with b.if_(b.wave().eq(0)), b.for_range(0, b.constant(U32, size), self._row) as at:
            self._copy_part(given, memory, at, size)
        return memory

    def finish(self) -> None:
        """Where every lane of each wave arrives."""
        b, launch, meshing = self._b, self._launch, self._parameters.meshing
        ended = b.scratch(4)
        b.store(ended, 0, b.load(U32, ended, 0) + 1)
        with b.if_(b.load(U32, ended, 0).eq(self._context.waves)):
            results = b.buffer(abi.GROUP_RESULTS)
            counts = [b.load(U32, self._counts, 0, at) for at in range(0, abi.GROUP_HEADER, 4)]
            for word, count in enumerate(counts):
                b.store(results, launch.results, count, 4 * word)
            if meshing.corners:
                vertices = b.min(counts[0], meshing.max_vertices)
                primitives = b.min(counts[1], meshing.max_primitives)
                self._copy(*self._vertices, vertices, b.buffer(abi.EMITTED), launch.vertices)
                self._copy(*self._primitives, primitives, results, launch.results, abi.GROUP_HEADER)

    def _copy(
        self, table: Value, stride: int, rows: Value, to: Value, start: Value, skip: Operand = 0
    ) -> None:
        b, size = self._b, rows * stride
        whole, target = size - size % self._row, b.slice(to, start + skip, size)
        with b.for_range(0, whole, self._row) as at:
            b.store_row(target, at, b.load_row(U32, table, at))
        self._copy_part(table, target, whole, size)

    def _copy_part(self, source: Value, target: Value, start: Value, end: Operand) -> None:
        """Up to a word for each lane. Unlike the store of a row, debuggers see this one."""
        b, at = self._b, start + self._b.lane() * 4
        with b.if_(at < end):
            b.store(target, at, b.load(U32, source, at))
