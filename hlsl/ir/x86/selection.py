"""The state of one function's instructions: virtual registers, sections, homes and constants."""

import struct
from collections.abc import Iterable

from hlsl.ir.denormals import needed_flushes
from hlsl.ir.flatten import Flat
from hlsl.ir.nodes import Value, Variable
from hlsl.ir.ops import Op
from hlsl.ir.types import BOOL, BUFFER, F64, Type
from hlsl.ir.x86.encoding import Address, address
from hlsl.ir.x86.instructions import (
    ADDRESS_OF,
    BROADCASTS,
    CONSTANTS,
    FETCHES,
    OCTET,
    OCTET_BYTES,
    OCTET_LANES,
    SAVES,
    SHARED_FRAME,
    VECTOR,
    WAVE_FRAME,
    WIDE,
    WORD,
    Form,
    Kind,
)
from hlsl.ir.x86.stores import needed_stores

SPARE_SIZE = 256  # The longest row: 32 doubles.


class Unsupported(Exception):
    """The function is left to LLVM."""


class Register:
    """A virtual register. One instruction gives it its value, or else its home holds that.

    Every lane takes 32 bits, with narrower integers extended and true as all ones. Doubles take two
    registers, of four lanes each. A vector that does not vary is the same for each octet.
    """

    __slots__ = ("home", "is_spilled", "kind", "number", "section", "twin", "uses", "varies")

    def __init__(
        self,
        kind: Kind,
        varies: bool = False,
        home: Address | None = None,
        section: "Section | None" = None,
    ) -> None:
        self.kind, self.varies, self.home, self.section = kind, varies, home, section
        self.twin: Register | None = None  # The same uniform value, in the other register file.
        # The rest is the allocator's.
        self.is_spilled = False
        self.number: int | None = None
        self.uses: list[int] = []


Registers = tuple[Register, ...]  # One; or two for varying doubles, or a buffer and its length.
Instruction = tuple[Form, Register | None, Registers]


class Section:
    __slots__ = ("gathers", "instructions", "is_run", "label")

    def __init__(self, is_run: bool = False, label: object = None) -> None:
        self.instructions: list[Instruction] = []
        self.is_run, self.label = is_run, label
        self.gathers = False  # Those need the spare vector register.


class Area:
    """Memory that one register points at."""

    def __init__(self, base: int) -> None:
        self.base, self.size = base, 0

    def take(self, size: int, index: int | None = None) -> Address:
        start = self.size + -self.size % min(size or 1, OCTET_BYTES)
        self.size = start + size
        return address(self.base, start, index)


def scalar_kind(type: Type) -> Kind:
    return WIDE if type.size == 8 else WORD


class Selection:
    def __init__(self, flat: Flat) -> None:
        self.flat, self.varying = flat, flat.varying
        self.flushes = needed_flushes(flat.code, flat.function.results)
        # The instructions that need more than their own operation.
        self.with_extras = {user for user, _ in self.flushes.operands}
        self.with_extras |= self.flushes.results | flat.canonical
        self.needed_stores, self.stores_first_mask = needed_stores(flat)
        self.lanes = flat.function.lanes
        self.octets, self.row_size = self.lanes // OCTET_LANES, self.lanes * 4
        self.shared_frame, self.wave_frame = Area(SHARED_FRAME), Area(WAVE_FRAME)
        self.sink = self.shared_frame.take(SPARE_SIZE)
        self.to_zero: list[tuple[Address, int]] = []  # As the function starts.
        self.constants = bytearray()
        self.sections: list[Section] = []
        self.values: dict[Value, Registers] = {}
        self.lane_bits: dict[Value, Register] = {}  # For each ANY, what it compared with zero.
        self._section, self._run = Section(), Section(is_run=True)
        self._constants: dict[tuple[bytes, bool], Register] = {}
        self._splats: dict[tuple[int, int], Register] = {}
        self._variables: dict[Variable, Registers] = {}
        self._arrays: dict[Variable, Address] = {}
        # These two hold as far as the next label.
        self._computed: dict[tuple[object, ...], Register] = {}
        self._known: dict[Variable, Registers] = {}

    # Instructions. One that is uniform goes ahead of the run that is being built.

    def let(self, form: Form, *operands: Register) -> Register:
        """The result of an instruction that depends on its operands alone."""
        key = (form, operands)
        result = self._computed.get(key)
        if result is None:
            result = self._computed[key] = self.read(form, *operands)
        return result

    def read(self, form: Form, *operands: Register) -> Register:
        """The result of one that reads memory."""
        section = self._section_for(form, operands)
        assert form.result
        result = Register(form.result, section is self._run, None, section)
        section.instructions.append((form, result, operands))
        return result

    def combine(self, form: Form, a: Register, b: Register) -> Register:
        """As `read`, in half the time, for plain arithmetic on two vectors."""
        varies = a.varies or b.varies
        section = self._run if varies else self._section
        if a.section is not section and a.home is None:
            self.home(a)
        if b.section is not section and b.home is None:
            self.home(b)
        result = Register(VECTOR, varies, None, section)
        section.instructions.append((form, result, (a, b)))
        return result

    def do(self, form: Form, *operands: Register) -> None:
        self._section_for(form, operands).instructions.append((form, None, operands))

    def verbatim(self, code: bytes, target: object = None) -> None:
        self.do(Form(lambda: code, target=target))

    def _section_for(self, form: Form, operands: Registers) -> Section:
        section = self._run if form.varies else self._section
        for operand in operands:
            if operand.varies:
                section = self._run
        for operand in operands:
            if operand.section is not section and operand.home is None:
                self.home(operand)
        return section

    def end_run(self) -> None:
        """What follows must come after all that is in it."""
        if self._run.instructions:
            self.end_section()

    def end_section(self, label: object = None) -> None:
        """No register lives on into the next."""
        self.sections += self._section, self._run
        self._section, self._run = Section(label=label), Section(is_run=True)

    def label(self, label: object) -> None:
        self.end_section(label)
        self._computed.clear()
        self._known.clear()

    # Homes.

    def home(self, register: Register) -> Address:
        if register.home is None:
            size, index = (self.row_size, OCTET) if register.varies else (register.kind.size, None)
            register.home = self.wave_frame.take(size, index)
        return register.home

    def place(self, kind: Kind, varies: bool = False) -> Register:
        """A home to `save` to."""
        place = Register(kind, varies)
        self.home(place)
        return place

    def save(self, place: Register, x: Register) -> None:
        self.do(SAVES[place.kind], x, place)
        place.section = self._run if place.varies else None

    def zeroed(self, size: int) -> Address:
        """Memory that the waves share."""
        size += OCTET_BYTES - size % OCTET_BYTES
        self.to_zero.append((self.shared_frame.take(size), size))
        return self.to_zero[-1][0]

    def pointer(self, address: Address) -> Register:
        return self.let(ADDRESS_OF, Register(WIDE, home=address))

    def row(self, x: Register) -> Address:
        """Where all of its lanes lie, from now on."""
        if not x.varies:
            self.save(copy := self.place(VECTOR, varies=True), x)
            x = copy
        if x.section is self._run:
            self.end_run()
        home = self.home(x)
        return Address(home.base, home.displacement)

    def gather(self, form: Form, pointer: Register, offsets: Register) -> Register:
        self._run.gathers = True
        return self.read(form, pointer, Register(VECTOR, offsets.varies, self.home(offsets)))

    def each_octet(self, x: Register) -> list[Register]:
        """For use between runs."""
        if not x.varies:
            return [x] * self.octets
        row = self.row(x)
        starts = range(row.displacement, row.displacement + self.row_size, OCTET_BYTES)
        return [Register(VECTOR, home=address(row.base, start)) for start in starts]

    def from_octets(self, octets: Iterable[Register]) -> Register:
        whole = self.place(VECTOR, varies=True)
        for place, octet in zip(self.each_octet(whole), octets, strict=True):
            self.save(place, octet)
        return whole

    # Constants.

    def table(self, data: bytes, varies: bool = False) -> Register:
        found = self._constants.get((data, varies))
        if found is None:
            home = address(CONSTANTS, len(self.constants), OCTET if varies else None)
            self.constants += data + bytes(-len(data) % OCTET_BYTES)
            found = self._constants[data, varies] = Register(VECTOR, varies, home)
        return found

    def words(self, numbers: Iterable[int], varies: bool = False) -> Register:
        """One for each lane of an octet or, if it varies, of the wave."""
        return self.table(b"".join(struct.pack("<i", number) for number in numbers), varies)

    def splat(self, number: int, size: int = 4) -> Register:
        """An integer's bits, in every lane."""
        found = self._splats.get((number, size))
        if found is None:
            lane = (number % (1 << 8 * size)).to_bytes(size, "little")
            found = self._splats[number, size] = self.table(lane * (OCTET_BYTES // size))
        return found

    def real(self, number: float, type: Type) -> Register:
        return self.table(
            struct.pack("<d", number) * 4 if type is F64 else struct.pack("<f", number) * 8
        )

    def integer(self, number: int, kind: Kind = WORD) -> Register:
        return Register(kind, home=self.splat(number, kind.size).home)

    # Values.

    def registers(self, value: Value) -> Registers:
        found = self.values.get(value)
        if found is None:
            assert value.op is Op.CONSTANT
            if value.type.is_float:
                constant = self.table(value.number.tobytes() * (OCTET_BYTES // value.type.size))
            else:
                number = -value.constant if value.type is BOOL else value.constant
                constant = self.splat(number, max(value.type.size, 4))
            found = self.values[value] = (constant,)
        return found

    def scalar(self, value: Value) -> Register:
        """A uniform value, in a general register."""
        (x,) = self.registers(value)
        if not x.kind.is_vector:
            return x
        kind = scalar_kind(value.type)
        if x.twin is None or x.twin.kind is not kind:  # Constants of two sizes may share bytes.
            x.twin = Register(kind, home=self.home(x))
        return x.twin

    def vector(self, value: Value, half: int = 0) -> Register:
        """`half` chooses between the registers of a double."""
        x = (self.values.get(value) or self.registers(value))[-half]
        return x if x.kind.is_vector else self.broadcast(x)

    def broadcast(self, x: Register) -> Register:
        if x.twin is None:
            x.twin = Register(BROADCASTS[x.kind], home=self.home(x))
        return x.twin

    def shaped(self, value: Value, varying: bool) -> Registers:
        """As a variable or a port holds it."""
        if not varying:
            return self.values[value] if value.type is BUFFER else (self.scalar(value),)
        if value.type.size < 8:
            return (self.vector(value),)
        if value.type is not F64:
            raise Unsupported
        return self.vector(value), self.vector(value, 1)

    # Variables.

    def get(self, variable: Variable) -> Registers:
        known = self._known.get(variable)
        if known is None:
            known = ()
            for place in self._places(variable):
                known += (self.read(FETCHES[place.kind], place),)
            self._known[variable] = known
        return known

    def set(self, variable: Variable, new: Registers, is_stored: bool) -> None:
        self._known[variable] = new
        if is_stored:
            for place, x in zip(self._places(variable), new, strict=True):
                self.save(place, x)

    def mask(self) -> Register:
        """The active lanes, for use at once: it may be the variable itself, and not a copy."""
        if known := self._known.get(self.flat.mask):
            return known[0]
        return Register(VECTOR, True, self._places(self.flat.mask)[0].home)

    def array(self, variable: Variable) -> Address:
        """A row of lanes for each element, then one that stays zero for reads out of range, then
        one that takes the writes out of range."""
        if variable.type.size == 8:
            raise Unsupported
        if variable not in self._arrays:
            rows = (variable.length or 0) + 2
            self._arrays[variable] = self.wave_frame.take(rows * self.row_size)
        return self._arrays[variable]

    def _places(self, variable: Variable) -> Registers:
        if variable not in self._variables:
            type, varies = variable.type, variable in self.varying
            count = 2 if type is BUFFER or (varies and type is F64) else 1
            kind = VECTOR if varies else scalar_kind(type)
            self._variables[variable] = tuple(self.place(kind, varies) for _ in range(count))
        return self._variables[variable]
