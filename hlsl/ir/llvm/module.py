"""A whole function as an LLVM module: its jumps, calls and barriers."""

from collections.abc import Sequence
from typing import NamedTuple

from hlsl.ir.flatten import Flat, flatten
from hlsl.ir.llvm import lanes, memory, tiles
from hlsl.ir.llvm.arithmetic import write_pure
from hlsl.ir.llvm.writer import Writer
from hlsl.ir.native.context import (
    LINK_BITS,
    LINK_MULTIPLIER,
    MAX_FRAME_SIZE,
    Field,
    Stop,
    caller_ports,
    port_offsets,
)
from hlsl.ir.nodes import Function, Value, Variable
from hlsl.ir.ops import OPS, Op
from hlsl.ir.types import BOOL, U32, IRError, Port, Signature

_WRITERS = lanes.WRITERS | memory.WRITERS | tiles.WRITERS
_WRITERS |= {op: write_pure for op in OPS.values() if op.is_pure}
_UNLIKELY = '!prof !{!"branch_weights", i32 1, i32 100000}'

# Probes on from a call's first slot, and asks the machine if the routine is not linked yet.
_LINK = f"""define private ptr @link(ptr %context, ptr %first, i64 %key, i64 %tag, i32 %lanes)
cold {{
start:
br label %probe
probe:
%slot = phi ptr [%first, %start], [%following, %other]
%found = load atomic i64, ptr %slot acquire, align 8
%matches = icmp eq i64 %found, %tag
br i1 %matches, label %hit, label %other
other:
%following = getelementptr i64, ptr %slot, i32 2
%empty = icmp eq i64 %found, 0
br i1 %empty, label %miss, label %probe
hit:
%cell = getelementptr i64, ptr %slot, i32 1
%linked = load ptr, ptr %cell
ret ptr %linked
miss:
%field = getelementptr i64, ptr %context, i32 {Field.RESOLVE}
%resolve = load ptr, ptr %field
%resolved = call ptr %resolve(i64 %key, i64 %tag, i32 %lanes)
ret ptr %resolved
}}"""


# Only the code knows how much LLVM has spilled.
_MEASURE = """%is_measured = icmp eq ptr %context, null
br i1 %is_measured, label %measure, label %{first}, {unlikely}
measure:
%return_address = call ptr @llvm.addressofreturnaddress()
%top = ptrtoint ptr %return_address to i64
%stack = call ptr @llvm.stacksave()
%bottom = ptrtoint ptr %stack to i64
%wide_size = sub i64 %top, %bottom
%size = trunc i64 %wide_size to i32
ret i32 %size"""


class Assembly(NamedTuple):
    text: str  # It holds no names or spans, so it changes only if the code does.
    tunables: bytes  # To be copied into the array of that name, once the code is loaded.


def write_module(function: Function, has_mask_registers: bool) -> Assembly:
    module = _Module(flatten(function), has_mask_registers)
    text = module.text()
    tunables = b"".join(constant.number.tobytes() for constant in module.w.tunables)
    return Assembly(text, tunables)


def _across_barriers(flat: Flat) -> set[Value | Variable]:
    """What is used in more than one stretch of code between barriers."""
    if flat.function.waves == 1:
        return set()
    first_seen: dict[Value | Variable, int] = dict.fromkeys(
        (flat.mask, *flat.function.parameters), 0
    )
    crossing: set[Value | Variable] = set()
    stretch = 0
    for value in flat.code:
        if value.op is Op.BARRIER or (
            value.op is Op.LABEL and value.detail in flat.resumable_loops
        ):
            stretch += 1
            crossing.add(flat.mask)
        first_seen[value] = stretch
        crossing.update(x for x in value.operands if first_seen.get(x, stretch) != stretch)
        if (
            isinstance(value.detail, Variable)
            and first_seen.setdefault(value.detail, stretch) != stretch
        ):
            crossing.add(value.detail)
    return crossing


def _is_mask(port: Port) -> bool:
    return port.type is BOOL and not port.uniform


class _Module:
    def __init__(self, flat: Flat, has_mask_registers: bool) -> None:
        self.flat, self.function = flat, flat.function
        self.iterations = Variable(U32, flat.mask.region, flat.mask.builder)
        spilled = _across_barriers(flat)
        self.w = Writer(flat, spilled and spilled | {self.iterations}, has_mask_registers)
        self.barriers = 0
        self.blocks: dict[Signature, list[str]] = {}  # For the arguments and results of calls.

    def text(self) -> str:
        w, function = self.w, self.function
        w.label("start")
        arguments = self.load_ports("%arguments", caller_ports(function.signature))
        active = arguments.pop(0) if function.signature.shares_lanes else w.masks.all
        w.do(f"store {w.masks.type} {active}, ptr {w.home(self.flat.mask)}")
        w.do(f"store i32 0, ptr {w.home(self.iterations)}")
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            w.keep(parameter, argument)
        for value in self.flat.code:
            writer = _WRITERS.get(value.op)
            if name := writer(w, value) if writer else self.control(value):
                w.define(value, name)
        if function.waves == 1:
            ports = function.signature.results
            self.store_ports("%results", ports, self.shaped(function.results, ports))
            w.do("ret i32 1")
        else:
            self.schedule_waves()
        w.label("bad_window")
        w.stop(Stop.BAD_WINDOW)
        w.label("abandon")
        w.do("ret i32 0")
        if w.stack_size + w.frame_size * function.waves > MAX_FRAME_SIZE:
            raise IRError(f"{function.name} needs more than {MAX_FRAME_SIZE >> 20} MB of stack")
        return "\n".join(
            [
                f"@zeros = private constant [{memory.SPARE_SIZE} x i8] zeroinitializer, align 64",
                f"@tunables = dso_local global [{len(w.tunables) + 1} x float] zeroinitializer",
                *w.globals,
                "define i32 @main(ptr %context, ptr noalias %arguments, ptr noalias %results)",
                "#0 {\nentry:",
                f"%sink = alloca [{memory.SPARE_SIZE} x i8], align 64",
                *w.entry,
                _MEASURE.format(
                    first="start" if function.waves == 1 else "round", unlikely=_UNLIKELY
                ),
                *w.lines,
                "}",
                _LINK if self.blocks else "",
            ]
        )

    def shaped(self, values: Sequence[Value], ports: Sequence[Port]) -> list[str]:
        """As those ports keep them."""
        return [
            self.w.mask_of(x) if _is_mask(port) else self.w.use(x, not port.uniform)
            for x, port in zip(values, ports, strict=True)
        ]

    def port_places(self, block: str, ports: Sequence[Port]) -> list[str]:
        starts = port_offsets(ports, self.w.lanes)[:-1]
        addresses = (self.w.let(f"getelementptr i8, ptr {block}, i32 {at}") for at in starts)
        return [f"ptr {address}, align 1" for address in addresses]

    def load_ports(self, block: str, ports: Sequence[Port]) -> list[str]:
        w, names = self.w, []
        for port, place in zip(ports, self.port_places(block, ports), strict=True):
            type = w.shaped(U32 if port.type is BOOL else port.type, not port.uniform)
            x = w.let(f"load {type}, {place}")
            if port.type is BOOL:
                x = w.let(f"icmp slt i32 {x}, 0") if port.uniform else w.masks.of_words(x)
            names.append(x)
        return names

    def store_ports(self, block: str, ports: Sequence[Port], names: Sequence[str]) -> None:
        w = self.w
        for port, place, x in zip(ports, self.port_places(block, ports), names, strict=True):
            type = w.shaped(U32 if port.type is BOOL else port.type, not port.uniform)
            if port.type is BOOL:
                x = w.let(f"sext i1 {x} to i32") if port.uniform else w.masks.words(x)
            w.do(f"store {type} {x}, {place}")

    def control(self, value: Value) -> str | None:
        w = self.w
        match value.op:
            case Op.LABEL:
                w.do(f"br label %label{value.immediate}")
                w.label(f"label{value.immediate}")
            case Op.JUMP:
                w.do(f"br label %label{value.immediate}")
                w.label(w.fresh("unreachable"))
            case Op.BRANCH:
                (condition,) = value.operands
                is_mask = w.is_mask(condition)
                name = w.masks.any(w.mask_of(condition)) if is_mask else w.use(condition)
                w.continue_if(name, f"label{value.immediate}")
            case Op.POLL:
                self.poll(value.immediate)
            case Op.HALT:
                w.stop(Stop.HALTED)
                w.label(w.fresh("unreachable"))
            case Op.BARRIER if self.function.waves > 1:
                self.barriers += 1
                self.suspend(self.barriers)
                w.label(f"resume{self.barriers}")
            case Op.WAVE:
                return w.let("load i32, ptr %wave") if self.function.waves > 1 else "0"
            case Op.CALL:
                self.call(value)
            case Op.RESULT:
                w.keep(value, w.results[value.operands[0]][value.immediate])
        return None

    def poll(self, loop: int) -> None:
        w, limit = self.w, self.function.loop_limit
        stop = w.let(f"load volatile i64, ptr {w.field(Field.STOP)}")
        w.continue_if(w.let(f"icmp eq i64 {stop}, 0"), "abandon")
        if limit is None:
            return
        counter = w.home(self.iterations)
        count = w.let(f"add i32 {w.let(f'load i32, ptr {counter}')}, 1")
        w.do(f"store i32 {count}, ptr {counter}")
        exceeded = w.let(f"icmp ugt i32 {count}, {limit}")
        w.do(f"br i1 {exceeded}, label %endless{loop}, label %iterate{loop}, {_UNLIKELY}")
        w.label(f"endless{loop}")
        w.do(f"store volatile ptr @main, ptr {w.field(Field.STOPPED_CODE)}")
        w.do(f"store volatile i64 {loop}, ptr {w.field(Field.STOPPED_LOOP)}")
        w.stop(Stop.LOOP_LIMIT)
        w.label(f"iterate{loop}")

    def call(self, value: Value) -> None:
        w, signature, (key, *operands) = self.w, value.detail_as(Signature), value.operands
        ports = caller_ports(signature)
        if signature not in self.blocks:
            sizes = (port_offsets(each, w.lanes)[-1] for each in (ports, signature.results))
            self.blocks[signature] = [w.allocate(f"[{size} x i8]", size) for size in sizes]
        arguments, results = self.blocks[signature]
        active = [w.active_mask()] if signature.shares_lanes else []
        self.store_ports(arguments, ports, active + self.shaped(operands, signature.parameters))
        code = self.linked(w.use(key), signature.fingerprint(w.lanes))
        finished = w.let(f"call i32 {code}(ptr %context, ptr {arguments}, ptr {results})")
        w.continue_if(w.let(f"icmp ne i32 {finished}, 0"), "abandon")
        w.results[value] = self.load_ports(results, signature.results)

    def linked(self, key: str, fingerprint: int) -> str:
        """The address of the routine with this key and signature."""
        w = self.w
        tag = w.let(f"xor i64 {key}, {fingerprint}")
        index = w.let(f"lshr i64 {w.let(f'mul i64 {tag}, {LINK_MULTIPLIER}')}, {64 - LINK_BITS}")
        links = w.load_field(Field.LINKS, "ptr")
        slot = w.let(f"getelementptr [2 x i64], ptr {links}, i64 {index}")
        found = w.let(f"load atomic i64, ptr {slot} acquire, align 8")
        code = w.let(f"load ptr, ptr {w.let(f'getelementptr i64, ptr {slot}, i32 1')}")
        before, missed, ready = w.block, w.fresh("missed"), w.fresh("linked")
        differs = w.let(f"icmp ne i64 {found}, {tag}")
        w.do(f"br i1 {differs}, label %{missed}, label %{ready}, {_UNLIKELY}")
        w.label(missed)
        late = w.let(
            f"call ptr @link(ptr %context, ptr {slot}, i64 {key}, i64 {tag}, i32 {w.lanes})"
        )
        w.do(f"br i1 {w.let(f'icmp eq ptr {late}, null')}, label %abandon, label %{ready}")
        w.label(ready)
        return w.let(f"phi ptr [{code}, %{before}], [{late}, %{missed}]")

    def resume_point(self) -> str:
        return self.w.let(
            f"getelementptr i32, ptr %resume, i32 {self.w.let('load i32, ptr %wave')}"
        )

    def suspend(self, barrier: int) -> None:
        """Barrier 0 is the start of the function, and -1 its end."""
        self.w.do(f"store i32 {barrier}, ptr {self.resume_point()}")
        if barrier > 0:
            self.w.do("store i1 1, ptr %waiting")
        self.w.do("br label %next_wave")

    def schedule_waves(self) -> None:
        """Takes the waves in turn, each from where it stopped, until none waits at a barrier."""
        w, waves = self.w, self.function.waves
        alignment = w.lanes * 8
        frame = f"[{-(-w.frame_size // alignment) * alignment} x i8]"
        w.entry += [
            f"%frames = alloca [{waves} x {frame}], align {alignment}",
            "%frame = alloca ptr\n%wave = alloca i32\n%waiting = alloca i1",
            f"%resume = alloca [{waves} x i32]",
            f"call void @llvm.memset(ptr %resume, i8 0, i64 {4 * waves}, i1 0)",
        ]
        self.suspend(-1)
        w.label("round")
        w.do("store i32 0, ptr %wave\nstore i1 0, ptr %waiting\nbr label %run_wave")
        w.label("run_wave")
        own = w.let(f"getelementptr {frame}, ptr %frames, i32 {w.let('load i32, ptr %wave')}")
        w.do(f"store ptr {own}, ptr %frame")
        cases = "".join(f" i32 {n}, label %resume{n}" for n in range(1, self.barriers + 1))
        point = w.let(f"load i32, ptr {self.resume_point()}")
        w.do(f"switch i32 {point}, label %next_wave [i32 0, label %start{cases}]")
        w.label("next_wave")
        following = w.let(f"add i32 {w.let('load i32, ptr %wave')}, 1")
        w.do(f"store i32 {following}, ptr %wave")
        w.continue_if(w.let(f"icmp eq i32 {following}, {waves}"), "run_wave")
        w.do(f"br i1 {w.let('load i1, ptr %waiting')}, label %round, label %finished")
        w.label("finished")
        w.do("ret i32 1")
