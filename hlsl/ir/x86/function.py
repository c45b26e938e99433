"""A whole function as machine code: its jumps, calls, barriers and frame.

The code starts at its first byte, needs no relocation, and is called as `native/context.py` says.
"""

from typing import NamedTuple

from hlsl.collector import collector_paused
from hlsl.ir.flatten import Flat, flatten
from hlsl.ir.native.context import (
    LINK_BITS,
    LINK_MULTIPLIER,
    MAX_FRAME_SIZE,
    Field,
    Stop,
    caller_ports,
    port_offsets,
)
from hlsl.ir.nodes import Function, Value
from hlsl.ir.ops import OPS, Op
from hlsl.ir.types import BOOL, BUFFER, Port, Signature
from hlsl.ir.x86 import instructions as x86
from hlsl.ir.x86 import lanes, memory, tiles
from hlsl.ir.x86.allocation import Assembler
from hlsl.ir.x86.encoding import (
    R12,
    R13,
    R14,
    R15,
    RAX,
    RBP,
    RBX,
    RCX,
    RDI,
    RDX,
    RSI,
    RSP,
    Address,
    Condition,
    address,
    do_while,
    unless,
)
from hlsl.ir.x86.instructions import (
    ARGUMENTS,
    CONSTANTS,
    CONTEXT,
    OCTET,
    VECTOR,
    WAVE_FRAME,
    WIDE,
    WORD,
    assign,
    immediate,
    load_address,
    move_wide,
    save_wide,
)
from hlsl.ir.x86.memory import field
from hlsl.ir.x86.scalars import comparison
from hlsl.ir.x86.selection import Register, Registers, Selection, Unsupported, scalar_kind
from hlsl.ir.x86.vectors import select_pure

_SELECTORS = lanes.SELECTORS | memory.SELECTORS | tiles.SELECTORS
_SELECTORS |= {op: select_pure for op in OPS.values() if op.is_pure}
_KEPT_FOR_THE_CALLER = (RBX, RBP, R12, R13, R14, R15)
_HUGE_FUNCTION = 20_000  # Instructions.
_PAGE, _CACHE_LINE = 4096, 64


class MachineCode(NamedTuple):
    code: bytes
    frame_size: int


def machine_code(function: Function) -> MachineCode | None:
    """None if it has to be left to LLVM."""
    if function.lanes not in (8, 16, 32):
        return None
    try:
        with collector_paused():
            return _Function(flatten(function)).assembled()
    except Unsupported:
        return None


class _Function:
    def __init__(self, flat: Flat) -> None:
        self.function = flat.function
        self.s = s = Selection(flat)
        self.caller_stack, self.results, self.is_waiting = (
            s.shared_frame.take(8) for _ in range(3)
        )
        self.iterations, self.wave, self.resume_point = (s.wave_frame.take(8) for _ in range(3))
        self.argument_blocks: dict[Signature, Address] = {}
        self.call_results: dict[Value, list[Registers]] = {}

    def assembled(self) -> MachineCode:
        s = self.s
        code = Assembler(s.shared_frame, s.octets, in_haste=len(s.flat.code) > _HUGE_FUNCTION)
        self.select()
        code.label("main")
        code.add(x86.JUMP, "prologue")  # Spills decide the frame's size, so that is made last.
        for section in s.sections:
            code.add_section(section)
            section.instructions.clear()  # Their registers refer back to it.
        self.add_next_wave(code)
        self.add_exits(code)
        self.add_prologue(code)
        self.add_link(code)
        code.align(_CACHE_LINE)
        code.label("constants")
        code.add(bytes(s.constants))
        return MachineCode(code.finish(), self.wave_frames()[1].displacement)

    def select(self) -> None:
        s, function = self.s, self.function
        s.label("start")
        arguments = self.ports(Address(ARGUMENTS), caller_ports(function.signature))
        active = arguments.pop(0) if function.signature.shares_lanes else (s.splat(-1),)
        s.set(s.flat.mask, active, s.stores_first_mask)
        s.values.update(zip(function.parameters, arguments, strict=True))
        values = s.values
        for value in s.flat.code:
            select = _SELECTORS.get(value.op)
            if found := select(s, value) if select else self.control(value):
                values[value] = found
        if function.waves == 1:
            self.return_results()
        else:
            self.suspend("next wave")
        s.end_section()

    def ports(self, block: Address, ports: tuple[Port, ...]) -> list[Registers]:
        """The homes that a block of arguments or results gives them."""
        found: list[Registers] = []
        for port, offset in zip(ports, port_offsets(ports, self.s.lanes), strict=False):
            if (
                port.type.size != 4
                and port.type not in (BOOL, BUFFER)
                and (port.type.size < 4 or not port.uniform)
            ):
                raise Unsupported
            start, kind = block.displacement + offset, scalar_kind(port.type)
            if not port.uniform:
                found.append((Register(VECTOR, True, address(block.base, start, OCTET)),))
            else:
                starts = (start, start + 8) if port.type is BUFFER else (start,)
                found.append(
                    tuple(Register(kind, home=address(block.base, at, None)) for at in starts)
                )
        return found

    def return_results(self) -> None:
        s, ports = self.s, self.function.signature.results
        block = Register(WIDE, home=self.results)
        homes = self.ports(Address(RAX), ports)
        for result, port, places in zip(self.function.results, ports, homes, strict=True):
            for x, place in zip(s.shaped(result, not port.uniform), places, strict=True):
                at = s.home(place).displacement
                form = x86.store_at(x.kind.store, at) if port.uniform else x86.store_octet_at(at)
                s.do(form, x, block)

    def control(self, value: Value) -> Registers | None:
        s = self.s
        match value.op:
            case Op.LABEL:
                s.label(("label", value.immediate))
            case Op.JUMP:
                s.end_run()
                s.verbatim(x86.JUMP, ("label", value.immediate))
            case Op.BRANCH:
                (condition,), label = value.operands, ("label", value.immediate)
                s.end_run()
                if condition in s.varying:
                    s.do(x86.jump_if_none(label), lanes.folded(s, x86.V_OR, s.vector(condition)))
                else:
                    comparison(s, condition).jump_unless(s, label)
            case Op.POLL:
                self.poll(value.immediate)
            case Op.HALT:
                s.end_run()
                s.verbatim(x86.JUMP, Stop.HALTED)
            case Op.BARRIER if self.function.waves > 1:
                s.verbatim(assign(self.is_waiting, 1))
                self.suspend(value)
                s.verbatim(x86.JUMP, "next wave")
                s.label(value)
            case Op.WAVE:
                return (
                    Register(WORD, home=self.wave) if self.function.waves > 1 else s.integer(0),
                )
            case Op.CALL:
                self.call(value)
            case Op.RESULT if value.operands[0].op is Op.LOAD_BLOCK:
                return (s.values[value.operands[0]][value.immediate],)
            case Op.RESULT:
                return self.call_results[value.operands[0]][value.immediate]
        return None

    def poll(self, loop: int) -> None:
        s, limit = self.s, self.function.loop_limit
        s.verbatim(immediate("cmp", field(Field.STOP), 0) + Condition.NOT_EQUAL.jump, "abandon")
        if limit is not None:
            count = immediate("add", self.iterations, 1) + immediate("cmp", self.iterations, limit)
            s.verbatim(assign(RDX, loop) + count + Condition.ABOVE.jump, Stop.LOOP_LIMIT)

    def call(self, value: Value) -> None:
        s, signature, (key, *operands) = self.s, value.detail_as(Signature), value.operands
        ports = caller_ports(signature)
        if signature not in self.argument_blocks:
            self.argument_blocks[signature] = s.shared_frame.take(port_offsets(ports, s.lanes)[-1])
        arguments = self.argument_blocks[signature]
        results = s.wave_frame.take(port_offsets(signature.results, s.lanes)[-1])
        self.call_results[value] = self.ports(results, signature.results)
        given: list[Registers] = [(s.mask(),)] if signature.shares_lanes else []
        given += (
            s.shaped(x, not p.uniform) for x, p in zip(operands, signature.parameters, strict=True)
        )
        for places, registers in zip(self.ports(arguments, ports), given, strict=True):
            for place, x in zip(places, registers, strict=True):
                s.save(place, x)
        s.end_run()
        s.do(x86.TO_RAX, s.scalar(key))
        s.end_section()
        s.verbatim(x86.assign_wide(RSI, signature.fingerprint(s.lanes)) + x86.CALL, "link")
        s.verbatim(x86.test(RAX, RAX) + Condition.EQUAL.jump, "abandon")
        blocks = load_address(RSI, arguments) + load_address(RDX, results)
        s.verbatim(move_wide(RDI, CONTEXT) + blocks + x86.call_through(RAX))
        s.verbatim(x86.test_word(RAX, RAX) + Condition.EQUAL.jump, "abandon")

    def suspend(self, resume_at: object) -> None:
        self.s.end_run()
        self.s.verbatim(x86.address_of_label(RAX), resume_at)
        self.s.verbatim(save_wide(RAX, self.resume_point))

    def wave_frames(self) -> tuple[Address, Address, int]:
        """Where they start and end, above the shared one, and the size of each."""
        start, size = (
            a.size + -a.size % _CACHE_LINE for a in (self.s.shared_frame, self.s.wave_frame)
        )
        return Address(RSP, start), Address(RSP, start + size * self.function.waves), size

    def add_next_wave(self, code: Assembler) -> None:
        """Takes the waves in turn, each from where it stopped, until none waits at a barrier."""
        if self.function.waves == 1:
            return
        first, end, size = self.wave_frames()
        resume = x86.jump_through(self.resume_point)
        code.label("next wave")
        code.add(immediate("add", WAVE_FRAME, size) + load_address(RAX, end))
        code.add(x86.compare_wide(WAVE_FRAME, RAX) + unless(Condition.EQUAL, resume))
        again = assign(self.is_waiting, 0) + load_address(WAVE_FRAME, first) + resume
        code.add(immediate("cmp", self.is_waiting, 0) + unless(Condition.EQUAL, again))

    def add_exits(self, code: Assembler) -> None:
        leave = move_wide(RSP, self.caller_stack) + x86.CLEAR_HIGH_HALVES
        leave += b"".join(map(x86.pop, reversed(_KEPT_FOR_THE_CALLER))) + x86.RETURN
        code.add(assign(RAX, 1) + leave)
        for reason in (Stop.HALTED, Stop.BAD_WINDOW, Stop.LOOP_LIMIT):
            code.label(reason)
            if reason is Stop.LOOP_LIMIT:
                code.add(
                    save_wide(RDX, field(Field.STOPPED_LOOP)) + x86.address_of_label(RAX), "main"
                )
                code.add(save_wide(RAX, field(Field.STOPPED_CODE)))
            code.add(assign(field(Field.STOP), reason) + x86.JUMP, "abandon")
        code.label("abandon")
        code.add(assign(RAX, 0) + leave)

    def add_prologue(self, code: Assembler) -> None:
        first, end, size = self.wave_frames()
        if end.displacement > MAX_FRAME_SIZE:
            raise Unsupported
        code.label("prologue")
        code.add(b"".join(map(x86.push, _KEPT_FOR_THE_CALLER)) + move_wide(RCX, RSP))
        pages, rest = divmod(end.displacement, _PAGE)
        if pages:  # Each is touched, so that the stack's guard page cannot be stepped over.
            touch = immediate("sub", RSP, _PAGE) + x86.test(RAX, Address(RSP))
            code.add(
                assign(RAX, pages) + do_while(touch + immediate("sub", RAX, 1), Condition.NOT_EQUAL)
            )
        code.add(immediate("sub", RSP, rest) + immediate("and", RSP, -_CACHE_LINE))
        code.add(save_wide(RCX, self.caller_stack) + save_wide(RDX, self.results))
        code.add(move_wide(CONTEXT, RDI) + move_wide(ARGUMENTS, RSI) + assign(OCTET, 0))
        for start, length in self.s.to_zero:
            code.add(x86.zero_fill(start, length))
        code.add(x86.address_of_label(CONSTANTS), "constants")
        if self.function.waves == 1:
            code.add(
                load_address(WAVE_FRAME, first) + assign(self.iterations, 0) + x86.JUMP, "start"
            )
            return
        code.add(assign(self.is_waiting, 0) + x86.address_of_label(RDX), "start")
        # From the last wave to the first, which then runs.
        one = (
            immediate("sub", WAVE_FRAME, size)
            + immediate("sub", RAX, 1)
            + save_wide(RAX, self.wave)
        )
        one += assign(self.iterations, 0) + save_wide(RDX, self.resume_point)
        code.add(load_address(WAVE_FRAME, end) + assign(RAX, self.function.waves))
        code.add(do_while(one, Condition.NOT_EQUAL) + x86.JUMP, "start")

    def add_link(self, code: Assembler) -> None:
        """From a key in RAX and a fingerprint in RSI, to a routine's address or null in RAX."""
        code.label("link")
        code.add(move_wide(RDI, RAX) + x86.XOR[WIDE].encode(RSI, RAX))
        code.add(x86.assign_wide(RAX, LINK_MULTIPLIER) + x86.MULTIPLY[WIDE].encode(RAX, RSI))
        code.add(assign(RCX, 64 - LINK_BITS - 4) + x86.SHIFT_RIGHT[WIDE].encode(RAX, RCX, RAX))
        code.add(immediate("and", RAX, -16) + x86.ADD[WIDE].encode(RAX, field(Field.LINKS)))
        hit = unless(Condition.NOT_EQUAL, move_wide(RAX, Address(RAX, 8)) + x86.RETURN)
        probe = move_wide(RCX, Address(RAX)) + x86.compare_wide(RCX, RSI) + hit
        code.add(
            do_while(probe + immediate("add", RAX, 16) + x86.test(RCX, RCX), Condition.NOT_EQUAL)
        )
        code.add(assign(RDX, self.s.lanes) + x86.CLEAR_HIGH_HALVES)
        code.add(x86.jump_through(field(Field.RESOLVE)))
