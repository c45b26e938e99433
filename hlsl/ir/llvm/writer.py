"""The state of one function's LLVM text: names, types, blocks and storage."""

import math
import struct
from collections.abc import Iterable
from typing import Any

from hlsl.ir.denormals import needed_flushes
from hlsl.ir.flatten import Flat
from hlsl.ir.llvm.masks import BitMasks, WordMasks
from hlsl.ir.native.context import Field, Stop
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, BUFFER, F32, F64, I32, Type

SCALARS = {type: f"i{type.bits}" for type in Type}
SCALARS |= {BOOL: "i1", F32: "float", F64: "double", BUFFER: "{ptr, i64}"}


def literal(type: Type, number: Any) -> str:
    if type is F64:
        return f"0x{struct.pack('>d', number).hex()}"
    if type is F32:  # Through an integer, so that a NaN keeps its bits.
        return f"bitcast (i32 {type.dtype.type(number).view('int32')} to float)"
    return str(int(number))


def _is_tunable(constant: Value) -> bool:
    """Most float constants are left out of the code and filled in when it is loaded. Processors
    read them from memory either way, and an edit that only changes one then needs no compiling.
    Zero and powers of two stay, since LLVM can do better with those."""
    return constant.type is F32 and abs(math.frexp(constant.constant)[0]) not in (0, 0.5, math.inf)


class Writer:
    def __init__(
        self, flat: Flat, spilled: set[Value | Variable], has_mask_registers: bool
    ) -> None:
        """What is `spilled` lives across a barrier, and so in its wave's frame."""
        self.flat = flat
        self.lanes = flat.function.lanes
        self.varying = flat.varying
        self.flushes = needed_flushes(flat.code, flat.function.results)
        self.globals: list[str] = []
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.stack_size = self.frame_size = 0
        self.vectors = {type: f"<{self.lanes} x {name}>" for type, name in SCALARS.items()}
        self.conditions = self.vectors[BOOL]
        self.masks = BitMasks(self) if has_mask_registers else WordMasks(self)
        self.block = "start"
        self.tunables: dict[Value, int] = {}
        self.results: dict[Value, list[str]] = {}  # Of the instructions that have several.
        self._spilled = spilled
        self._names: dict[Value, str] = {}
        self._homes: dict[object, str | int] = {}
        self._in_block: dict[str, str] = {}
        self._count = 0

    # Text.

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def let(self, instruction: str) -> str:
        self._count += 1
        name = f"%{self._count}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def once(self, instruction: str) -> str:
        """As `let`, reusing the result of the same pure instruction in this basic block."""
        name = self._in_block.get(instruction)
        if name is None:
            name = self._in_block[instruction] = self.let(instruction)
        return name

    def know(self, instruction: str, name: str) -> None:
        """Tells `once` what an instruction would give."""
        self._in_block[instruction] = name

    def fenced(self, type: str, floats: str) -> str:
        """The same floats, of which LLVM can assume nothing. It costs no instruction."""
        return self.once(f"call {type} @llvm.arithmetic.fence({type} {floats})")

    def select(self, condition: str, type: str, if_true: object, if_false: object) -> str:
        shape = self.conditions if type[0] == "<" else "i1"
        return self.let(f"select {shape} {condition}, {type} {if_true}, {type} {if_false}")

    def intrinsic(self, name: str, type: str, *arguments: str) -> str:
        """A call whose arguments all have the type of its result."""
        return self.let(f"call {type} @llvm.{name}({', '.join(f'{type} {a}' for a in arguments)})")

    def shuffle(self, type: str, first: str, second: str, indices: Iterable[int]) -> str:
        picks = [f"i32 {index}" for index in indices]
        order = f"<{len(picks)} x i32> <{', '.join(picks)}>"
        return self.let(f"shufflevector {type} {first}, {type} {second}, {order}")

    # Blocks.

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")
        self.block = name
        self._in_block.clear()

    def continue_if(self, condition: str, otherwise: str) -> None:
        following = self.fresh("next")
        self.do(f"br i1 {condition}, label %{following}, label %{otherwise}")
        self.lines.append(f"{following}:")  # Its only predecessor's results still hold.
        self.block = following

    def field(self, field: Field) -> str:
        return self.once(f"getelementptr i64, ptr %context, i32 {field}")

    def load_field(self, field: Field, type: str) -> str:
        return self.once(f"load {type}, ptr {self.field(field)}, !invariant.load !{{}}")

    def stop(self, reason: Stop) -> None:
        self.do(f"store volatile i64 {reason}, ptr {self.field(Field.STOP)}")
        self.do("br label %abandon")

    # Values.

    def type_of(self, item: Value | Variable) -> str:
        return (self.vectors if item in self.varying else SCALARS)[item.type]

    def is_mask(self, item: Value | Variable) -> bool:
        return item.type is BOOL and item in self.varying

    def kept_type(self, item: Value | Variable) -> str:
        return self.masks.type if self.is_mask(item) else self.type_of(item)

    def shaped(self, type: Type, wide: bool) -> str:
        return (self.vectors if wide else SCALARS)[type]

    def number(self, type: Type, number: Any, wide: bool) -> str:
        text = literal(type, number)
        return f"splat ({SCALARS[type]} {text})" if wide else text

    def use(self, value: Value, wide: bool = False) -> str:
        """The value's name; with `wide`, as a vector even if it is uniform."""
        if value.op is Op.CONSTANT:
            if not _is_tunable(value):
                return self.number(value.type, value.number, wide)
            slot = self.tunables.setdefault(value, len(self.tunables))
            address = f"getelementptr (float, ptr @tunables, i32 {slot})"
            name = self.once(f"load float, ptr {address}, !invariant.load !{{}}")
        elif self.is_mask(value):
            return self.masks.condition(self.kept(value))
        else:
            name = self.kept(value)
        return self.splat(value.type, name) if wide and value not in self.varying else name

    def mask_of(self, value: Value) -> str:
        return self.kept(value) if value in self.varying else self.masks.of(self.use(value, True))

    def kept(self, value: Value) -> str:
        if value in self._spilled:
            return self.once(f"load {self.kept_type(value)}, ptr {self.home(value)}")
        return self._names[value]

    def splat(self, type: Type, name: str) -> str:
        vector = self.vectors[type]
        first = self.once(f"insertelement {vector} poison, {SCALARS[type]} {name}, i32 0")
        zeros = f"<{self.lanes} x i32> zeroinitializer"
        return self.once(f"shufflevector {vector} {first}, {vector} poison, {zeros}")

    def define(self, value: Value, name: str) -> None:
        self.keep(value, self.masks.of(name) if self.is_mask(value) else name)

    def keep(self, value: Value, name: str) -> None:
        """As `define`, for a name that has the value's kept type."""
        self._names[value] = name
        if value in self._spilled:
            self.do(f"store {self.kept_type(value)} {name}, ptr {self.home(value)}")

    def active_mask(self) -> str:
        return self.let(f"load {self.masks.type}, ptr {self.home(self.flat.mask)}")

    def active(self) -> str:
        return self.masks.condition(self.active_mask())

    # Storage.

    def allocate(self, type: str, size: int) -> str:
        name = self.fresh("%slot")
        self.entry.append(f"{name} = alloca {type}, align {64 if size >= 64 else 16}")
        self.stack_size += size
        return name

    def home(self, item: Value | Variable, rows: int = 1) -> str:
        """The address of a variable, or of a spilled value."""
        home = self._homes.get(item)
        if home is None:
            element = I32 if self.is_mask(item) else item.type
            size = rows * (self.lanes * element.size if item in self.varying else 16)
            if item in self._spilled:
                alignment = min(size // rows, self.lanes * 8)
                home = -(-self.frame_size // alignment) * alignment
                self.frame_size = home + size
            else:
                type = self.kept_type(item)
                home = self.allocate(type if rows == 1 else f"[{rows} x {type}]", size)
            self._homes[item] = home
        if isinstance(home, str):
            return home
        return self.once(f"getelementptr i8, ptr {self.once('load ptr, ptr %frame')}, i32 {home}")
