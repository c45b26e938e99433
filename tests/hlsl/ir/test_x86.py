"""The x86 code generator, held to the interpreter bit for bit on random programs."""

import random

import numpy as np
import pytest

from hlsl.ir.builder import Builder
from hlsl.ir.interpreter import Interpreter
from hlsl.ir.jit import Jit
from hlsl.ir.machine import Routine
from hlsl.ir.native import direct
from hlsl.ir.nodes import Value, walk
from hlsl.ir.ops import OPS, Op
from hlsl.ir.types import BOOL, F32, F64, I8, I16, I32, U8, U16, U32, Signature, varying
from hlsl.ir.x86 import function

pytestmark = pytest.mark.skipif(not direct.processor_features(), reason="it needs Linux and AVX2")

WORDS = [F32, I32, U32]
NUMBERS = [*WORDS, *WORDS, F64, I8, U8, I16, U16]
BINARY = [Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MIN, Op.MAX]
ON_INTEGERS = [Op.REM, Op.AND, Op.OR, Op.XOR, Op.SHL, Op.SHR]
REDUCTIONS = [Op.ADD, Op.MUL, Op.MIN, Op.MAX, Op.XOR]
UNARY = {
    True: [Op.NEG, Op.ABS, Op.SQRT, Op.FLOOR, Op.CEIL, Op.TRUNC, Op.ROUND],
    False: [Op.NEG, Op.ABS, Op.NOT, Op.POPCOUNT, Op.LEADING_ZEROS, Op.TRAILING_ZEROS],
}
BLOCKS = [(1, 1), (1, 2), (2, 2), (4, 1), (7, 2)]  # Words, and rows.
MEMORY_BYTES, OUTPUT_BYTES = 1021, 1 << 16
CALLEE = Signature(varying(F32, BOOL), varying(U32, BOOL))


class RandomProgram:
    """Its accesses often miss their buffers, and it keeps more values alive than there are
    registers."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lanes, self.waves = self.random.choice([8, 16, 16, 32]), self.random.choice([1, 1, 3])
        self.b = b = Builder("random", Signature())
        b.flushed_widths = self.random.choice([(), (32,), (16, 32, 64)])
        self.callee, self.blocks, self.written = self._callee(), [], 0
        self.buffers = [b.buffer(1), b.slice(b.buffer(1), 3, 700), b.scratch(300), b.buffer(99)]
        self.table = b.table(self.random.randbytes(300))
        self.values = [b.lane(), b.wave(), b.lane_count(), b.length(self.buffers[1])]
        self.values += (b.load_row(type, b.buffer(1), 0) for type in (F32, U32, F64))
        self.variables = [b.variable(type, self.value(type)) for type in (*WORDS, F64, U8, BOOL)]
        self.arrays = [b.array(type, 5) for type in (F32, I16)]
        for _ in range(3):
            self.statements(depth=0)
            b.barrier()
        for variable in self.variables:
            self.show(variable.get())
        self.routine = Routine.of(b.finish(lanes=self.lanes, waves=self.waves))

    def _callee(self):
        b = Builder("callee", CALLEE)
        x, flag = b.parameters
        bits = b.select(flag, x.bitcast(U32), b.ballot(True))
        return Routine.of(b.finish(bits, b.active(), lanes=self.lanes))

    def value(self, type, *, uniform=False):
        if self.random.random() < 0.15:
            return self.b.constant(type, self.random.choice([0, 1, 2, 7, 16, 255]))
        known = [x for x in self.values if x.region.is_open]
        x = self.random.choice(self.random.choice([known, known[-6:]]))
        if type is BOOL and x.type is not BOOL:
            x = self.b.binary(
                self.random.choice([Op.LT, Op.LE, Op.EQ, Op.NE]), x, self.value(x.type)
            )
        if uniform and not x.surely_uniform:
            x = self.b.read_lane(x.to(F32) if x.type is F64 else x, self.random.randrange(40))
        return x.to(type)

    def offset(self, uniform):
        return self.value(U32, uniform=uniform) & self.random.choice([63, 255, 1023, -1])

    def texel(self):
        return self.random.choice([U8, U16, U32, F32]), self.random.randint(1, 4)

    def expression(self):
        b, pick, type = self.b, self.random.choice, self.random.choice(NUMBERS)
        word, flag, value = pick(WORDS), self.value(BOOL), self.value
        buffer, x = pick([*self.buffers, self.table]), self.value(type)
        binary, texel = pick(BINARY + ([] if type.is_float else ON_INTEGERS)), self.texel()
        pitch = self.offset(True)
        first = self.buffers[0]
        makers = [
            *[lambda: b.binary(binary, x, value(type))] * 6,
            lambda: b.unary(pick(UNARY[type.is_float]), x),
            lambda: b.select(flag, x, value(type)),
            lambda: pick([flag & ~value(BOOL), flag | b.active(), b.any(flag), b.in_quad(flag)]),
            lambda: b.half_to_float(b.float_to_half(value(F32)) ^ value(U32)),
            lambda: value(word).bitcast(pick(WORDS)),
            lambda: b.first_lane(flag) + b.ballot(flag),
            lambda: b.reduce(pick(REDUCTIONS), value(pick([I32, U32, I8]))),
            lambda: b.read_lane(value(word), value(U32)),
            lambda: b.swizzle(value(word), keep=pick([~0, ~3, 7]), flip=pick([0, 1, 2, 5, 8])),
            lambda: b.load(type, buffer, self.offset(pick([False, True])), pick([0, 5])),
            lambda: pick(b.load_block(buffer, self.offset(False), *pick(BLOCKS), pitch)),
            lambda: b.load_row(type, buffer, self.offset(True), pick([0, 5])),
            lambda: pick(b.load_tile(*texel, buffer, self.offset(True), 130)),
            lambda: pick(b.load_quads(*texel, buffer, self.offset(pick([False, True])), 130)),
            lambda: b.load(type, first, b.confine(first, self.offset(False), 12), pick([0, 5])),
            lambda: b.load(U32, b.window(self.buffers[0], self.offset(True) & 255, 16), 4),
            lambda: b.fetch_add(pick(self.buffers), self.offset(True), value(U32, uniform=True)),
            lambda: pick(self.variables).get(),
            lambda: pick(self.arrays).get(value(U32, uniform=pick([False, True])) & 7),
            lambda: pick(b.call(self.callee.key, CALLEE, value(F32), flag)),
        ]  # fmt: skip
        self.values.append(pick(makers)())

    def effect(self):
        b, pick, value = self.b, self.random.choice, self.value
        buffer, variable, array = pick(self.buffers), pick(self.variables), pick(self.arrays)
        type, words = self.texel()
        effects = [
            lambda: variable.set(value(variable.type)),
            lambda: array.set(value(array.type), value(U32, uniform=pick([False, True])) & 7),
            lambda: b.store(buffer, self.offset(pick([False, True])), value(type), pick([0, 5])),
            lambda: b.store_row(buffer, self.offset(True), value(pick([type, F64]))),
            lambda: b.store_tile(buffer, self.offset(True), 130, [*map(value, [type] * words)]),
            lambda: b.store_quads(buffer, self.offset(False), 130, [*map(value, [type] * words)]),
            lambda: b.prefetch(buffer, self.offset(True)),
            lambda: self.blocks and b.exit(pick(self.blocks), value(BOOL)),
        ]  # fmt: skip
        pick(effects)()

    def show(self, x):
        if x.region.is_open:
            start = self.b.wave() * (OUTPUT_BYTES // 3) + self.written
            self.b.store_row(self.b.buffer(2), start, x.to(U32) if x.type is BOOL else x)
            self.written += self.lanes * max(x.type.size, 4)

    def statements(self, depth):
        b, first = self.b, len(self.values)
        for _ in range(self.random.randrange(4, 30 >> depth) if depth < 3 else 3):
            chance = self.random.random()
            if chance < 0.7 or depth == 3:
                self.expression()
            elif chance < 0.9:
                self.effect()
            elif chance < 0.95:
                with b.if_(self.value(BOOL)):
                    self.statements(depth + 1)
                with b.else_():
                    self.statements(depth + 1)
            else:
                with b.block() as done, b.for_range(0, self.value(U32) & 3) as index:
                    self.values.append(index)
                    self.blocks.append(done)
                    self.statements(depth + 1)
                    self.blocks.pop()
        for x in self.values[first:]:
            self.show(x)

    def run_on(self, machine):
        numbers = np.random.default_rng(self.lanes).integers(0, 256, MEMORY_BYTES, np.uint8)
        memory = numbers, np.zeros(OUTPUT_BYTES, np.uint8)
        for handle, array in enumerate(memory, 1):
            machine.bind(handle, array)
        machine.run(self.routine)
        return [array.tobytes() for array in memory]


def check(seed):
    program = RandomProgram(seed)
    assert function.machine_code(program.routine.function), f"seed {seed} was left to LLVM"
    assert program.run_on(Jit()) == program.run_on(Interpreter()), f"seed {seed}"
    return {node.op for node in walk(program.routine.function.body) if isinstance(node, Value)}


def test_random_programs_with_every_operation_give_the_interpreters_bytes():
    used = set().union(*map(check, range(16)))
    leaves, jumps = {Op.CONSTANT, Op.PARAMETER}, {Op.LABEL, Op.JUMP, Op.BRANCH, Op.POLL}
    assert set(OPS.values()) - used == {*leaves, *jumps, Op.HALT, Op.MARK}


def test_so_do_those_that_are_compiled_in_haste(monkeypatch):
    monkeypatch.setattr(function, "_HUGE_FUNCTION", 0)
    for seed in range(16, 20):
        check(seed)
