"""What a shader of a ray pipeline is given, and how it hands a struct to another."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

from hlsl.check.types import Array, Numeric, Struct, Type
from hlsl.classes import dataclass
from hlsl.ir.nodes import Value
from hlsl.ir.types import BUFFER, U32, U64
from hlsl.lower.scalars import MEMORY_TYPE, Leaves, from_memory, kinds_of, to_memory
from hlsl.options import Options
from hlsl.rays import SIZE, Outcome, Rows, Word, thread_of


@dataclass
class RayFrame:
    thread: Leaves  # DispatchRaysIndex().
    size: Leaves
    launch: Rows | None = None
    ray: Rows | None = None  # A raygen shader has none of the rest.
    payload: Rows | None = None
    leave: Callable[[Outcome], None] | None = None  # Ends the shader, from any depth of calls.

    @classmethod
    def of(cls, arguments: Sequence[Value]) -> "RayFrame":
        """From what a shader takes after the two tables."""
        if arguments[0].type is not BUFFER:
            return cls(thread_of(arguments), list(arguments[3:]))
        launch, ray, payload = map(Rows, arguments)
        return cls(thread_of(arguments), launch.read(SIZE), launch, ray, payload)


class Packing:
    """A struct as words: one for each leaf's bits, or two for a leaf of 64.

    Shaders that were compiled apart must agree on it, and bytecode no longer says what was a
    matrix. So a matrix goes in the order that its compiler stores it: by rows in SPIR-V.
    """

    def __init__(self, type_: Type, options: Options) -> None:
        self._kinds = kinds_of(type_)
        self._order = list(_stored_leaves(type_, 0, True, options.spirv))
        self.words = sum(1 + (MEMORY_TYPE[kind].size == 8) for kind in self._kinds)

    def store(self, rows: Rows, leaves: Leaves, first: int = 0) -> None:
        words = (Word(row, U32) for row in count(first))
        for leaf in self._order:
            stored = to_memory(leaves[leaf], self._kinds[leaf])
            bits = stored.bitcast(stored.type.unsigned)
            rows[next(words)] = bits.to(U32)
            if bits.type is U64:
                rows[next(words)] = (bits >> 32).to(U32)

    def load(self, rows: Rows, first: int = 0) -> Leaves:
        words, found = (Word(row, U32) for row in count(first)), {}
        for leaf in self._order:
            type_ = MEMORY_TYPE[self._kinds[leaf]]
            bits = rows[next(words)].to(type_.unsigned)
            if bits.type is U64:
                bits |= rows[next(words)].to(U64) << 32
            found[leaf] = from_memory(bits.bitcast(type_), self._kinds[leaf])
        return [found[leaf] for leaf in range(len(found))]


def _stored_leaves(type_: Type, first: int, row_major: bool, spirv: bool) -> Iterator[int]:
    match type_:
        case Numeric(rows=rows, columns=columns) if not (row_major or spirv):
            yield from (first + r * columns + c for c in range(columns) for r in range(rows))
        case Array(element=element) if element.size:
            for start in range(first, first + type_.size, element.size):
                yield from _stored_leaves(element, start, row_major, spirv)
        case Struct():
            for member in (m for m in type_.members if m.bits is None or m.bits[0] == 0):
                yield from _stored_leaves(member.type, first + member.slot, member.row_major, spirv)
        case _:
            yield from range(first, first + type_.size)
