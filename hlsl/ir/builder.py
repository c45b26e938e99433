"""Builds IR functions.

b = Builder("sum", Signature(uniform(BUFFER, U32), varying(F32)))
data, count = b.parameters
total = b.variable(F32)
with b.for_range(0, count) as i:
    with b.if_(i > b.lane()):
        total.set(total.get() + b.load(F32, data, i * 4))
function = b.finish(total.get())
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hlsl.ir.arithmetic import ArithmeticBuilder
from hlsl.ir.details import BlockShape, Mark, Reduction, Swizzle, TexelWord
from hlsl.ir.nodes import Block, Exit, Function, If, Loop, Operand, Region, Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, BUFFER, U32, U64, VOID, IRError, Signature, Type

DEFAULT_LANES = 16


class _Inside:
    """A class takes a quarter of the time that a generator would."""

    __slots__ = ("_builder", "_inner", "_outer")

    def __init__(self, builder: "Builder", region: Region) -> None:
        self._builder, self._inner, self._outer = builder, region, builder.region

    def __enter__(self) -> None:
        self._builder.region = self._inner

    def __exit__(self, *_: object) -> None:
        self._inner.is_open = False
        self._builder.region = self._outer


class Builder(ArithmeticBuilder):
    def __init__(self, name: str, signature: Signature) -> None:
        super().__init__()
        self.name = name
        self.signature = signature
        self.parameters = tuple(
            Value(Op.PARAMETER, port.type, (), index, self.span, self.root, port.uniform, self)
            for index, port in enumerate(signature.parameters)
        )
        self.deepest = 0  # The nesting of its regions.
        self.loops = 0  # How many it has.
        self._loop: Loop | None = None
        # What each variable is known to hold, and the region and loop where that is so.
        self._known: dict[Variable, tuple[Value, Region, Loop | None]] = {}

    def finish(
        self,
        *results: Operand,
        lanes: int = DEFAULT_LANES,
        waves: int = 1,
        loop_limit: int | None = None,
    ) -> Function:
        """`lanes` is a power of two from 4 to 128."""
        ports = self.signature.results
        values = tuple(self.value(r, port.type) for r, port in zip(results, ports, strict=True))
        if not all(value.region.is_open for value in values):
            raise IRError(f"a result of {self.name} comes from an inner region")
        self._shared.clear()  # Its values keep the builder alive, and these are half its objects.
        self._known.clear()
        return Function(
            self.name, self.signature, self.parameters, self.root, values, lanes, waves, loop_limit
        )

    # Variables.

    def variable(
        self, type: Type, initial: Operand = 0, *, uniform: bool = False, fixed: bool = False
    ) -> Variable:
        variable = Variable(type, self.region, self, None, uniform or type is BUFFER, fixed)
        value = self.value(initial, type)
        self.emit(Op.DECLARE, VOID, (value,), variable)
        self._known[variable] = (value, self.region, self._loop)
        return variable

    def array(self, type: Type, length: int) -> Variable:
        """An array of numbers for each lane, which a value can index. It starts as zeros."""
        if not (type.is_float or type.is_integer):
            raise IRError(f"an array cannot hold {type.name}")
        variable = Variable(type, self.region, self, length)
        self.emit(Op.DECLARE, VOID, (), variable)
        return variable

    def get(self, variable: Variable, index: Operand | None = None) -> Value:
        if known := self._known.get(variable):
            value, region, loop = known
            if region.is_open and (loop is self._loop or variable.fixed):
                return value
        value = self.emit(Op.GET, variable.type, self._index(variable, index), variable)
        value.surely_uniform = variable.uniform
        if index is None:
            self._known[variable] = (value, self.region, self._loop)
        return value

    def set(self, variable: Variable, operand: Operand, index: Operand | None = None) -> None:
        value = self.value(operand, variable.type)
        self.emit(Op.SET, VOID, (value, *self._index(variable, index)), variable)
        if index is None:
            self._known[variable] = (value, self.region, self._loop)

    def _index(self, variable: Variable, index: Operand | None) -> tuple[Value, ...]:
        if not variable.region.is_open or (index is None) != (variable.length is None):
            raise IRError("a variable is out of scope, or has the wrong number of indices")
        return () if index is None else (self.value(index, U32),)

    # Control flow.

    def _new_region(self) -> Region:
        self.deepest = max(self.deepest, self.region.depth + 1)
        return Region(self.region.depth + 1)

    def _condition(self, operand: Operand) -> Value:
        condition = self.value(operand, BOOL)
        if not condition.region.is_open:
            raise IRError(f"{condition} is used outside its region: carry it in a variable")
        return condition

    @contextmanager
    def if_(self, condition: Operand) -> Iterator[None]:
        node = If(self._condition(condition), self._new_region())
        self.region.nodes.append(node)
        with _Inside(self, node.then):
            yield

    @contextmanager
    def else_(self) -> Iterator[None]:
        node = self.region.nodes[-1]
        if not isinstance(node, If) or node.otherwise:
            raise IRError("else_ must come straight after an if_")
        node.otherwise = self._new_region()
        with _Inside(self, node.otherwise):
            yield

    @contextmanager
    def block(self) -> Iterator[Block]:
        """`break`, `continue` and `return` are each an `exit` from a block."""
        node = Block(self._new_region())
        self.region.nodes.append(node)
        with _Inside(self, node.body):
            yield node

    def exit(self, block: Block, when: Operand = True) -> None:
        if not block.body.is_open:
            raise IRError("an exit must be inside its block")
        self.region.nodes.append(Exit(block, self._condition(when)))

    @contextmanager
    def repeat(self, unroll: bool | None = None) -> Iterator[None]:
        """A bare loop. A counter that is declared between it and the block that ends it stays
        uniform, even if lanes leave at different times."""
        node = Loop(self._new_region(), self.span, unroll)
        self.region.nodes.append(node)
        self.loops += 1
        outer, self._loop = self._loop, node
        try:
            with _Inside(self, node.body):
                yield
        finally:
            self._loop = outer

    @contextmanager
    def loop(self) -> Iterator[Block]:
        """Repeats until every lane has exited the block that it yields."""
        with self.block() as done, self.repeat():
            yield done

    @contextmanager
    def for_range(self, start: Operand, stop: Value, step: Operand = 1) -> Iterator[Value]:
        first, stride = self.value(start, stop.type), self.value(step, stop.type)
        with self.block() as done:
            uniform = first.surely_uniform and stride.surely_uniform
            counter = self.variable(stop.type, first, uniform=uniform)
            with self.repeat():
                index = counter.get()
                self.exit(done, index >= stop)
                yield index
                counter.set(index + stride)

    @contextmanager
    def each_lane(self, condition: Operand = True) -> Iterator[Value]:
        """Yields the index of each active lane where the condition holds, in order. The same
        lanes stay active throughout."""
        with self.block() as done:
            waiting = self.variable(BOOL, condition)
            with self.repeat():
                self.exit(done, ~self.any(waiting.get()))
                lane = self.first_lane(waiting.get())
                waiting.set(waiting.get() & self.lane().ne(lane))
                yield lane

    @contextmanager
    def each_distinct(self, *values: Value) -> Iterator[tuple[Value, ...]]:
        """Yields uniform copies of these integers, once for each group of active lanes that
        agree on them. Only that group is active."""
        if all(value.surely_uniform for value in values):
            yield values
            return
        with self.loop() as done:
            leader = self.first_lane()
            chosen = tuple(self.read_lane(value, leader) for value in values)
            agrees = self.constant(BOOL, True)
            for value, choice in zip(values, chosen, strict=True):
                agrees &= value.eq(choice)
            with self.if_(agrees):
                yield chosen
                self.exit(done)

    def call(self, key: Operand, signature: Signature, *arguments: Operand) -> tuple[Value, ...]:
        """Calls the routine that the machine has for this uniform U64 key."""
        ports = signature.parameters
        values = (self.value(a, port.type) for a, port in zip(arguments, ports, strict=True))
        call = self.emit(Op.CALL, VOID, (self.value(key, U64), *values), signature)
        results = []
        for index, port in enumerate(signature.results):
            results.append(self.emit(Op.RESULT, port.type, (call,), index))
            results[-1].surely_uniform = port.uniform
        return tuple(results)

    def barrier(self) -> None:
        self.emit(Op.BARRIER, VOID, ())

    def halt(self) -> None:
        self.emit(Op.HALT, VOID, ())

    def mark(self, detail: Mark, *values: Value) -> None:
        self.emit(Op.MARK, VOID, values, detail)

    # Lanes.

    def lane(self) -> Value:
        return self.share(Op.LANE, U32, ())

    def lane_count(self) -> Value:
        return self.share(Op.LANE_COUNT, U32, ())

    def wave(self) -> Value:
        return self.share(Op.WAVE, U32, ())

    def active(self) -> Value:
        return self.emit(Op.ACTIVE, BOOL, ())

    def any(self, condition: Value) -> Value:
        return self.emit(Op.ANY, BOOL, (self.value(condition, BOOL),))

    def first_lane(self, condition: Operand = True) -> Value:
        return self.emit(Op.FIRST_LANE, U32, (self.value(condition, BOOL),))

    def ballot(self, condition: Operand, word: int = 0) -> Value:
        return self.emit(Op.BALLOT, U32, (self.value(condition, BOOL),), word)

    def reduce(self, op: Op, x: Value) -> Value:
        """ADD, MUL, MIN, MAX, AND, OR or XOR, of an integer in the active lanes."""
        if not x.type.is_integer:
            raise IRError("floats have no order-free reduction: use each_lane")
        return self.emit(Op.REDUCE, x.type, (x,), Reduction(op))

    def read_lane(self, x: Value, lane: Operand) -> Value:
        if x.surely_uniform:
            return x
        index = self.value(lane, U32)
        value = self.share(Op.READ_LANE, x.type, (x, index))
        value.surely_uniform = index.surely_uniform
        return value

    def swizzle(self, x: Value, *, keep: int = ~0, flip: int = 0) -> Value:
        """Lane i gets x from lane (i & keep) ^ flip. In a quad, bit 0 is x and bit 1 is y."""
        return x if x.surely_uniform else self.share(Op.SWIZZLE, x.type, (x,), Swizzle(keep, flip))

    def in_quad(self, condition: Value) -> Value:
        """Whether it holds in any of the four lanes of each lane's quad, active or not."""
        in_pair = condition | self.swizzle(condition, flip=1)
        return in_pair | self.swizzle(in_pair, flip=2)

    # Memory. Offsets are U32s, in bytes; `at` is a constant added to one, without wrapping.

    def buffer(self, handle: Operand) -> Value:
        return self.share(Op.BUFFER, BUFFER, (self.value(handle, U32),))

    def table(self, data: bytes) -> Value:
        return self.share(Op.TABLE, BUFFER, (), data)

    def scratch(self, size: int) -> Value:
        """Zeroed once for each call, wherever it stands."""
        return self.emit(Op.SCRATCH, BUFFER, (), size)

    def slice(self, buffer: Value, offset: Operand, length: Operand) -> Value:
        return self.share(Op.SLICE, BUFFER, (*self._place(buffer, offset), self.value(length, U32)))

    def window(self, buffer: Value, offset: Operand, size: int) -> Value:
        """For our own records: checked once, so that constant offsets into it need no check."""
        return self.share(Op.WINDOW, BUFFER, self._place(buffer, offset), size)

    def confine(self, buffer: Value, offsets: Value, size: int) -> Value:
        """As `window`, where each quad has its own record. Returns the offsets to load it by."""
        return self.share(Op.CONFINE, U32, self._place(buffer, offsets), size)

    def length(self, buffer: Value) -> Value:
        return self.share(Op.LENGTH, U32, (self.value(buffer, BUFFER),))

    def load(
        self, type: Type, buffer: Value, offset: Operand, at: int = 0, *, invariant: bool = False
    ) -> Value:
        """`invariant` promises that these bytes do not change during the call."""
        add = self.share if invariant else self.emit
        return add(Op.LOAD, type, self._place(buffer, offset), at)

    def store(self, buffer: Value, offset: Operand, value: Value, at: int = 0) -> None:
        self.emit(Op.STORE, VOID, (*self._place(buffer, offset), value), at)

    def load_block(
        self, buffer: Value, offset: Value, words: int, rows: int = 1, pitch: Operand = 0
    ) -> list[Value]:
        operands = (*self._place(buffer, pitch), self.value(offset, U32))
        block = self.emit(Op.LOAD_BLOCK, VOID, operands, BlockShape(rows, words))
        return [self.emit(Op.RESULT, U32, (block,), index) for index in range(rows * words)]

    def load_row(self, type: Type, buffer: Value, offset: Operand, at: int = 0) -> Value:
        return self.emit(Op.LOAD_ROW, type, self._place(buffer, offset), at)

    def store_row(self, buffer: Value, offset: Operand, value: Value, at: int = 0) -> None:
        self.emit(Op.STORE_ROW, VOID, (*self._place(buffer, offset), value), at)

    def load_tile(
        self, type: Type, words: int, buffer: Value, offset: Operand, pitch: Operand
    ) -> list[Value]:
        """Each lane's texel, as `words` elements."""
        operands = (*self._place(buffer, offset), self.value(pitch, U32))
        return [
            self.emit(Op.LOAD_TILE, type, operands, TexelWord(words, word)) for word in range(words)
        ]

    def store_tile(
        self, buffer: Value, offset: Operand, pitch: Operand, words: Sequence[Value]
    ) -> None:
        operands = (*self._place(buffer, offset), self.value(pitch, U32), *words)
        self.emit(Op.STORE_TILE, VOID, operands)

    def load_quads(
        self, type: Type, words: int, buffer: Value, offsets: Value, pitch: Operand
    ) -> list[Value]:
        operands = (*self._place(buffer, pitch), self.value(offsets, U32))
        details = (TexelWord(words, word) for word in range(words))
        return [self.emit(Op.LOAD_QUADS, type, operands, detail) for detail in details]

    def store_quads(
        self, buffer: Value, offsets: Value, pitch: Operand, words: Sequence[Value]
    ) -> None:
        operands = (*self._place(buffer, pitch), self.value(offsets, U32), *words)
        self.emit(Op.STORE_QUADS, VOID, operands)

    def prefetch(self, buffer: Value, offset: Value) -> None:
        self.emit(Op.PREFETCH, VOID, self._place(buffer, offset))

    def fetch_add(self, buffer: Value, offset: Operand, amount: Value) -> Value:
        """Returns what was there. The offset is rounded down to a multiple of the size."""
        aligned = self.value(offset, U32) & -amount.type.size
        return self.emit(Op.FETCH_ADD, amount.type, (*self._place(buffer, aligned), amount), 0)

    def _place(self, buffer: Value, offset: Operand) -> tuple[Value, Value]:
        return self.value(buffer, BUFFER), self.value(offset, U32)
