"""Gives each virtual register a real one, and joins the instructions into code.

Within a section the future is known, so the register to give up is the one whose next use is
furthest off (Belady's rule). A value with a home is stored there as soon as it is made.

A pass of a run takes two octets, so that the processor need not wait for each result. Registers are
then given out in pairs, and only encoding knows that each instruction is really two.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

from hlsl.ir.x86.encoding import (
    R8,
    R9,
    R10,
    R11,
    R13,
    RCX,
    RDI,
    RSI,
    Address,
    Condition,
    Place,
    address,
    do_while,
    int32,
)
from hlsl.ir.x86.instructions import (
    FETCHES,
    OCTET,
    OCTET_BYTES,
    SAVES,
    SPARE_VECTOR,
    Form,
    assign,
    immediate,
)
from hlsl.ir.x86.selection import Area, Instruction, Register, Section

_GENERAL = (R13, R11, R10, R9, R8, RDI, RSI, RCX)
_PAIR = 16  # Added to an even register's number, it stands for that and the next.
_KEPT_ENCODINGS = 1 << 14  # Most instructions have been seen before, above all after an edit.


class Assembler:
    def __init__(self, spill_area: Area, octets: int, in_haste: bool) -> None:
        """In haste, a pass of a run takes one octet and not two."""
        self._code = bytearray()
        self._labels: dict[object, int] = {}
        self._references: list[tuple[int, object]] = []  # Where each distance ends, and its label.
        self._spill_area, self._row_size = spill_area, octets * OCTET_BYTES
        self._spare_slots: list[Address] = []
        self._released_slots: list[Address] = []  # The present instruction may still read these.
        self._pairs_runs = octets > 1 and not in_haste
        step = OCTET_BYTES * (2 if self._pairs_runs else 1)
        advance = immediate("add", OCTET, step) + immediate("cmp", OCTET, self._row_size)
        self._next_pass = advance if step < self._row_size else b""
        # The rest is of the section that is being added.
        self._encoded: Callable[..., bytes] = _once
        self._pair = 0  # What a varying value adds to its register's number.
        self._vectors, self._general = _File([]), _File(list(_GENERAL))

    def label(self, label: object) -> None:
        self._labels[label] = len(self._code)

    def add(self, code: bytes, target: object = None) -> None:
        """With a target, the distance to that label follows."""
        self._code += code
        if target is not None:
            self._code += bytes(4)
            self._references.append((len(self._code), target))

    def align(self, size: int) -> None:
        self._code += bytes(-len(self._code) % size)

    def finish(self) -> bytes:
        for end, label in self._references:
            self._code[end - 4 : end] = int32(self._labels[label] - end)
        return bytes(self._code)

    def add_section(self, section: Section) -> None:
        if section.label is not None:
            self.label(section.label)
        if not section.instructions:
            return
        start = len(self._code)
        if section.is_run and self._pairs_runs:
            self._encoded, self._pair = _twice, _PAIR
            self._vectors.free = list(range(0, SPARE_VECTOR - section.gathers, 2))
        else:
            self._encoded, self._pair = _once, 0
            self._vectors.free = list(range(SPARE_VECTOR))
        self._vectors.holders.clear()
        self._add_instructions(_with_uses(section.instructions))
        if section.is_run and self._next_pass:
            body = bytes(self._code[start:]) + self._next_pass
            self._code[start:] = do_while(body, Condition.NOT_EQUAL) + assign(OCTET, 0)

    def _add_instructions(self, instructions: Sequence[Instruction]) -> None:
        """Every operand's next use is now, so none of them is given up to load another."""
        code, encoded = self._code, self._encoded
        for form, result, operands in instructions:
            if len(operands) != 2 or result is None or form.overwrites:
                self._add_any(form, result, operands)
                continue
            # The same as that, for three instructions in four, in half the time.
            a, b = operands
            if a.number is None and form.commutes and _is_better_first(b, a):
                a, b = b, a
            first = self._load(a) if a.number is None else a.number
            second: Place | None = b.number
            if second is None:
                second = b.home if b.kind.size == form.memory else self._load(b)
            a.uses.pop()
            if not a.uses:
                self._release(a)
            b.uses.pop()
            if not b.uses:
                self._release(b)
            number = self._take(result)
            code += encoded(form, number, first, second)
            if result.home:
                self._send_home(result)

    def _add_any(self, form: Form, result: Register | None, operands: Sequence[Register]) -> None:
        if not operands:
            self.add(form.encode(), form.target)
            return
        if form.commutes and operands[0].number is None and _is_better_first(*operands[::-1]):
            operands = operands[::-1]
        places: list[Place | None] = []
        for x in operands[1:] if form.overwrites else operands:
            if x.number is not None:
                places.append(x.number)
            elif x.kind.size == form.memory and x is operands[-1] and operands.count(x) == 1:
                places.append(x.home)
            else:
                places.append(self._load(x))
        if result and form.overwrites:
            self._start_as(result, operands[0])
        for x in operands:
            x.uses.pop()
            if not x.uses:
                self._release(x)
        if result:
            number = self._take(result) if result.number is None else result.number
            self._code += self._encoded(form, number, *places)
            if result.home:
                self._send_home(result)
        elif form.target is None:
            self._code += self._encoded(form, *places)
        else:
            self.add(form.encode(*places), form.target)

    def _start_as(self, result: Register, first: Register) -> None:
        source = first.home if first.number is None else first.number
        if len(first.uses) == 1 and first.number is not None:
            self._release(first)  # It is the next to be taken.
        number = self._take(result)
        if number != source:
            self._code += self._encoded(FETCHES[first.kind], number, source)

    def _load(self, x: Register) -> int:
        number = self._take(x)
        self._code += self._encoded(FETCHES[x.kind], number, x.home)
        return number

    def _send_home(self, x: Register) -> None:
        self._code += self._encoded(SAVES[x.kind], x.number, x.home)
        if not x.uses:
            self._release(x)

    def _take(self, x: Register) -> int:
        file = self._vectors if x.kind.is_vector else self._general
        number = file.free.pop() if file.free else self._spill(file)
        file.holders[number] = x
        x.number = number = number + self._pair if x.varies else number
        return number

    def _spill(self, file: "_File") -> int:
        furthest = -1 << 62
        for each, holder in file.holders.items():
            if holder.uses[-1] > furthest:
                furthest, number = holder.uses[-1], each
        x = file.holders[number]
        if x.home is None:
            slots = self._spare_slots
            slot = slots.pop() if slots else self._spill_area.take(self._row_size, OCTET)
            x.home, x.is_spilled = slot, True
            self._send_home(x)
            slots += self._released_slots
            self._released_slots.clear()
        x.number = None
        return number

    def _release(self, x: Register) -> None:
        if x.number is not None:
            (self._vectors if x.kind.is_vector else self._general).free.append(x.number % _PAIR)
            x.number = None
        if x.is_spilled and x.home:
            self._released_slots.append(x.home)
            x.is_spilled = False


class _File:
    """The real registers of one sort. A free one still has its last holder."""

    __slots__ = ("free", "holders")

    def __init__(self, free: list[int]) -> None:
        self.free = free
        self.holders: dict[int, Register] = {}


@lru_cache(_KEPT_ENCODINGS)
def _once(form: Form, *places: Place) -> bytes:
    return form.encode(*places)


@lru_cache(_KEPT_ENCODINGS)
def _twice(form: Form, *places: Place) -> bytes:
    """The first octet is in the odd register of a pair. What does not vary is in an even one, so
    the second instruction can still read it, though the result has taken its pair."""
    first: list[Place] = []
    second: list[Place] = []
    for place in places:
        if isinstance(place, int):
            first.append(place % _PAIR + place // _PAIR)
            second.append(place % _PAIR)
        else:
            first.append(place)
            is_row = place.index == OCTET
            second.append(
                address(place.base, place.displacement + OCTET_BYTES, OCTET) if is_row else place
            )
    if first == second and not form.for_next_octet:  # It fetches what does not vary.
        return form.encode(*first)
    return form.encode(*first) + (form.for_next_octet or form).encode(*second)


def _with_uses(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Drops those whose results nothing wants, and lists each register's uses, the nearest last."""
    needed: list[Instruction] = []
    position = 0
    for instruction in reversed(instructions):
        _, result, operands = instruction
        if result is None or result.uses or result.home:
            position -= 1
            for x in operands:
                x.uses.append(position)
            needed.append(instruction)
    needed.reverse()
    return needed


def _is_better_first(x: Register, unloaded: Register) -> bool:
    """Only the second operand can stay in memory."""
    return x.number is not None or x.kind.size < unloaded.kind.size
