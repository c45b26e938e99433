"""The function that is being lifted: what each id stands for, and where statements go."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from hlsl.bytecode.spirv.declarations import Declarations
from hlsl.bytecode.spirv.expressions.operation import Operation
from hlsl.bytecode.spirv.expressions.places import Place, Root, pointed_to
from hlsl.bytecode.spirv.expressions.types import Pointer, Type, expect
from hlsl.bytecode.spirv.expressions.values import POSTFIX, Value, reference, reinterpreted
from hlsl.bytecode.spirv.functions.statements import Block, Simple, Symbol
from hlsl.bytecode.spirv.module import Instruction, unsupported
from hlsl.bytecode.spirv.variables import Variables

_MAX_REPEATED = 96  # Characters of an expression that is written out at each use.


class Body:
    def __init__(self, declarations: Declarations, variables: Variables) -> None:
        self.declarations = declarations
        self.module = declarations.module
        self.symbols: dict[int, Symbol] = {}
        self.block: Block = []
        self.comment = ""  # The source line that the current instruction came from.
        self.used: set[int] = set()  # At least every id that some instruction takes.
        self.float_variables: set[int] = set()  # Declared as integers.
        self.variables = variables
        self.early_return = "return"  # For where its result no longer matters.
        self._meanings: dict[int, Value | Place] = {}
        self._pointer_types: dict[int, Pointer] = {}

    def meaning(self, number: int) -> Value | Place:
        if number in self._meanings:
            return self._meanings[number]
        if number in self.variables:
            return self.variables.place(number)
        return self.declarations.constant(number)

    def value(self, number: int) -> Value:
        found = self.meaning(number)
        if isinstance(found, Value):
            return found
        if number not in self._pointer_types:
            raise unsupported("a variable pointer, or a choice between resources")
        return found.as_pointer(self._pointer_types[number])

    def place(self, number: int) -> Place:
        found = self.meaning(number)
        return found if isinstance(found, Place) else pointed_to(found)

    def operation(self, item: Instruction, first: int = 2) -> Operation:
        type_, number = item.operands[:2]
        declarations, marks = self.declarations, self.module.decorations(number)
        words = item.operands[first:]
        return Operation(
            declarations.type(type_), words, marks, declarations.definitions, self.value
        )

    def stand_for(self, number: int, meaning: Value | Place, type_: Type | None = None) -> None:
        """`type_` is that of the pointer, if this is a place."""
        self._meanings[number] = meaning
        if isinstance(type_, Pointer):
            self._pointer_types[number] = expect(type_, Pointer)

    def symbol(self, symbol: Symbol) -> tuple[int, Value]:
        number = len(self.symbols) + 1
        self.symbols[number] = symbol
        return number, Value(symbol.type, reference(number), is_cheap=True)

    def variable(self, symbol: Symbol) -> Place:
        number, _ = self.symbol(symbol)
        return Place(symbol.type, reference(number, POSTFIX), number)

    def statement(
        self, text: str, reads: Iterable[Root] = (), writes: Iterable[Root] = ()
    ) -> Simple:
        statement = Simple(text, frozenset(reads), frozenset(writes), comment=self.comment)
        self.block.append(statement)
        return statement

    def assign(
        self, symbol: int, value: Value, reads: Iterable[Root] = (), writes: Iterable[Root] = ()
    ) -> None:
        statement = self.statement(value.text, reads, writes)
        statement.defines, statement.precedence = symbol, value.precedence
        statement.is_cheap = value.is_cheap and len(value.text) <= _MAX_REPEATED

    def held(
        self, value: Value, reads: Iterable[Root] = (), writes: Iterable[Root] = (), name: str = ""
    ) -> Value:
        """Computes it here, and gives what stands for it from now on."""
        symbol, held = self.symbol(Symbol(value.type, name, is_set_once=True))
        self.assign(symbol, value, reads, writes)
        if reads or writes or name:
            return held
        is_short = sum(len(part.text) for part in value.parts) <= 8 * _MAX_REPEATED
        cast_from = value.cast_from if value.cast_from and value.cast_from.is_cheap else None
        return replace(held, parts=value.parts if is_short else (), cast_from=cast_from)

    def define(
        self, number: int, value: Value, reads: Iterable[Root] = (), writes: Iterable[Root] = ()
    ) -> None:
        name = self.module.name(number)
        source = value.cast_from
        if source and not source.is_cheap and source.numeric.kind == "float" and not name:
            self._meanings[number] = reinterpreted(
                self.held(source, reads, writes), value.numeric.kind
            )
            return
        if reads or writes or name or not value.is_cheap or len(value.text) > _MAX_REPEATED:
            value = self.held(value, reads, writes, name)
        self._meanings[number] = value
