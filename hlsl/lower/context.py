"""The state of one lowering that places, intrinsics and methods all work with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from operator import attrgetter
from typing import NamedTuple, TypeVar

from hlsl import abi, addresses, handle_trees
from hlsl.check import tree
from hlsl.check.types import Resource
from hlsl.diagnostics import CompileError, error
from hlsl.ir import debug_info
from hlsl.ir.builder import Builder
from hlsl.ir.details import Mark
from hlsl.ir.nodes import Operand, Region, Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.records import Record
from hlsl.ir.types import BOOL, U32, VOID, Type
from hlsl.lower.footprint import Footprint
from hlsl.lower.rays.frame import RayFrame
from hlsl.lower.scalars import Leaves
from hlsl.lower.streams import Emitter
from hlsl.options import Stage
from hlsl.reflection import Layout, Parameter, RegisterClass, Shape

MAX_WORK = 1_000_000  # Leaves and statements, after inlining.

_is_uniform = attrgetter("surely_uniform")
_Entered = TypeVar("_Entered")


class Input(NamedTuple):
    """One component of a pixel shader's input."""

    row: Parameter
    component: int


class Context:
    def __init__(
        self,
        b: Builder,
        program: tree.Program,
        tables: Sequence[Value],
        lanes: int,
        marking: bool = False,
    ) -> None:
        self.b = b
        self.program = program
        self.options = program.unit.options
        b.flushed_widths = self.options.flushed_widths
        self.bindings = program.bindings
        self.descriptors, self.binding_table = tables
        self.lanes = lanes
        self.marking = marking  # Whether to leave marks and a variable table for debuggers.
        self.waves = 1
        self.live: Variable | None = None  # In a pixel shader: false in a helper.
        self.discards = False
        self.emitter: Emitter | None = None  # In a geometry shader.
        # In an amplification or mesh shader: its arguments, its GROUP_HEADER, and what it sends.
        self.launch: abi.Launch[Value] | None = None
        self.counts: Value | None = None
        self.payload: Layout | None = None
        self.ray_frame: RayFrame | None = None  # In a ray pipeline.
        self.inputs: dict[Input, Value] = {}
        self.footprint = Footprint()
        # The slots that began without a value, and the region where each is surely set, if any.
        self.unset: dict[Variable, Region | None] = {}
        self._guard: Value | None = None
        self._binding_index = {variable: index for index, variable in enumerate(self.bindings)}
        self._origins: dict[Value, tree.Variable] = {}
        self._built: dict[tuple[object, ...], Value] = {}
        self._work = 0

    def error(self, message: str) -> CompileError:
        return error(self.b.span, message)

    def require_stage(self, what: str, *stages: Stage) -> None:
        if self.program.stage not in stages:
            article = "an" if self.program.stage[0] in "ai" else "a"
            raise self.error(f"{what} cannot be used in {article} {self.program.stage} shader")

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise self.error(
                f"the shader is too large: over {MAX_WORK:,} operations with its calls inlined"
            )

    # Marks.

    def mark(self, detail: Mark, *values: Value) -> None:
        if not self.marking:
            return
        if self._guard is None or self._guard.constant is True:
            self.b.emit(Op.MARK, VOID, values, detail)
        else:
            with self.b.if_(self._guard):
                self.b.mark(detail, *values)

    @contextmanager
    def guarded(self, wanted: Value) -> Iterator[None]:
        """Every lane computes what follows, but only these use it, so only they see its marks."""
        outer = self._guard
        self._guard = wanted if outer is None else outer & wanted
        yield
        self._guard = outer

    def mark_operation(self, name: str, arguments: Sequence[Leaves], results: Leaves) -> None:
        if not self.marking:
            return
        operands: Leaves = []
        for leaves in (*arguments, results):
            inputs = len(operands)
            for x in leaves:
                if x.type.is_float:
                    operands.append(x)
        if len(operands) > inputs:
            self.mark(debug_info.Operation(name, inputs), *operands)

    # Helper pixels.

    def is_live(self) -> Value:
        return self.live.get() if self.live else self.b.constant(BOOL, True)

    def without_helpers(self) -> AbstractContextManager[None]:
        return self.b.if_(self.live.get()) if self.live else nullcontext()

    def discard(self, condition: Operand) -> None:
        self.require_stage("discard", Stage.PIXEL)
        if self.live:
            discarded = self.b.value(condition, BOOL)
            self.mark(debug_info.Discard(), discarded)
            self.live.set(self.live.get() & ~discarded)
            self.discards = True

    # Resources.

    def handle(self, resource: tree.Variable, index: Operand = 0) -> Value:
        """An element of a binding. A binding that is not an array has just the one."""
        element, count = self.b.value(index, U32), self.bindings[resource].count
        handle = consecutive = self._once(self._element_handle, resource, element)
        if count is None or count > handle_trees.LONGEST_WITHOUT_TREE:
            first = Record(abi.BINDING, self.binding_table, self._binding_index[resource])["first"]
            handle = handle_trees.element_handle(self.descriptors, first, element, consecutive)
        if count != 1:
            binding = self._binding_index[resource]
            self.mark(debug_info.ArrayElement(binding), element, consecutive, handle)
        self._origins[handle] = resource
        return handle

    def as_uav(self, handle: Value) -> Value:
        """A heap holds views of every kind. One that is no UAV becomes a null descriptor."""
        assert abi.DESCRIPTOR.fields
        record, at = handle * abi.DESCRIPTOR.itemsize, abi.DESCRIPTOR.fields["counter_offset"][1]
        marker = self.b.load(U32, self.descriptors, record, at, invariant=True)  # It may vary.
        checked = self.b.select(marker.ne(abi.READ_ONLY), handle, 0)
        self._origins[checked] = self._origins[handle]
        return checked

    def _element_handle(self, resource: tree.Variable, element: Value) -> Value:
        binding = Record(abi.BINDING, self.binding_table, self._binding_index[resource])
        return self.b.select(element < binding["count"], binding["first"] + element, 0)

    def resolve(self, table: tree.Variable, address: Value) -> addresses.Pointee:
        binding = Record(abi.BINDING, self.binding_table, self._binding_index[table])
        found = addresses.resolve(self.descriptors, binding["first"], binding["count"], address)
        self._origins[found.handle] = table
        return found

    def _once(self, build: Callable[..., Value], *arguments: object) -> Value:
        """The builder would share each instruction, but asking it for them all takes time."""
        key = (build, *arguments)
        value = self._built.get(key)
        if value is None or not value.region.is_open:
            value = self._built[key] = build(*arguments)
        return value

    def descriptor(self, handle: Value) -> Record:
        return Record(abi.DESCRIPTOR, self.descriptors, handle)

    def routine_key(self, access: abi.Access, view: Value, sampler: Value) -> Value:
        return self._once(abi.Access.key, access, self.variant(view), self.variant(sampler))

    def variant(self, handle: Value) -> Value:
        return handle if is_constant(handle) else self._once(self._variant, handle)

    def _variant(self, handle: Value) -> Value:
        return self.descriptor(handle)["variant"]

    def view(self, handle: Value) -> Value:
        """The bytes of a buffer view, given a uniform handle."""
        return self._once(self._view, handle)

    def _view(self, handle: Value) -> Value:
        record = self.descriptor(handle)
        return self.b.slice(self.b.buffer(record["buffer"]), record["offset"], record["size"])

    def view_size(self, handle: Value) -> Value:
        """In bytes. The handle may vary."""
        return self.for_distinct([handle], [U32], lambda each: [self.b.length(self.view(each))])[0]

    def is_static(self, handle: Value) -> bool:
        """Whether this is the handle of a binding that is not an array."""
        return handle in self._origins and self.bindings[self._origins[handle]].count == 1

    def note_access(
        self, handle: Value, type_: Resource, at: Sequence[Value], extent: int, writes: bool
    ) -> None:
        if type_.register_class is not RegisterClass.UAV:
            return
        if handle in self._origins:
            candidates = [self._origins[handle]]
        else:
            candidates = [
                variable
                for variable, binding in self.bindings.items()
                if binding.register_class is RegisterClass.UAV
                and binding.shape in (type_.shape, Shape.HEAP)
            ]
        self.footprint.note(candidates, at, extent, writes)

    def for_distinct(
        self,
        handles: Sequence[Value],
        results: Sequence[Type],
        body: Callable[..., Sequence[Value]],
    ) -> Leaves:
        """Runs `body` with uniform handles, once for each group of lanes that agree on them."""
        if all(map(_is_uniform, handles)):
            return list(body(*handles))
        return self.gathered(results, self.b.each_distinct(*handles), lambda h: body(*h))

    def gathered(
        self,
        types: Sequence[Type],
        region: AbstractContextManager[_Entered],
        body: Callable[[_Entered], Sequence[Value]],
    ) -> Leaves:
        """Carries what `body` gives out of a region. The lanes that do not enter it get 0."""
        slots = [self.b.variable(type_) for type_ in types]
        with region as entered:
            for slot, value in zip(slots, body(entered), strict=True):
                slot.set(value)
        return [slot.get() for slot in slots]


def is_constant(x: Value) -> bool:
    return x.op is Op.CONSTANT
